//! A message that is too big for a packet: its payload, and the fragments of that.

use lz4_flex::block::{CompressTable, compress_into_with_table, decompress_into, get_maximum_output_size};

use super::batch::Batch;
use super::cell::Cell;
use super::program::ESCAPES;
use super::section;
use crate::error::{Error, ErrorKind, Result};
use crate::stored::Input;

/// The bytes before the data of a fragment.
pub(super) const FRAGMENT_HEADER: usize = 18;
/// The most fragments in a packet that are not a whole payload. Each may complete a message.
pub(super) const MAX_PIECES: usize = 2;
/// A buffer that grew past this many elements for one large message is not kept at that size.
pub(super) const KEPT: usize = 1 << 16;

const COMPRESSED: u8 = 1 << section::BITS;
/// No LZ4 block grows by more than this.
const MAX_LZ4_RATIO: usize = 255;

/// What all the fragments of one message share. With the checksum in it, a stale fragment cannot
/// join a later message that has its sequence number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Identity {
    pub is_compressed: bool,
    pub channel: u8,
    pub sequence: u16,
    pub checksum: u32,
    pub len: u32,
}

impl Identity {
    /// What the message counts for against `Config::partials`: its bytes, and a bit for each.
    pub fn memory(&self) -> u64 {
        u64::from(self.len) + u64::from(self.len).div_ceil(8)
    }

    pub fn check_memory(&self, cap: usize) -> Result<()> {
        if self.memory() > cap as u64 {
            return Err(Error::limit(format_args!(
                "the message takes {} bytes to reassemble, and the limit is {cap}; see `Config::partials`",
                self.memory()
            )));
        }
        Ok(())
    }
}

pub(super) struct Fragment<'a> {
    pub identity: Identity,
    pub offset: u32,
    pub data: &'a [u8],
}

impl<'a> Fragment<'a> {
    pub fn is_whole(&self) -> bool {
        self.data.len() == self.identity.len as usize
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let Identity { is_compressed, channel, sequence, checksum, len } = self.identity;
        out.extend([section::FRAGMENT as u8 | if is_compressed { COMPRESSED } else { 0 }, channel]);
        out.extend(sequence.to_le_bytes());
        out.extend([checksum, len, self.offset].iter().flat_map(|word| word.to_le_bytes()));
        out.extend((self.data.len() as u16).to_le_bytes());
        out.extend(self.data);
    }

    /// The fragment that starts `bytes`, and the bytes after it.
    pub fn parse(bytes: &'a [u8]) -> Result<(Fragment<'a>, &'a [u8])> {
        let mut input = Input::new(bytes, "fragment");
        let flags = input.u8()?;
        if flags & !COMPRESSED != section::FRAGMENT as u8 {
            return Err(Error::new(ErrorKind::TooNew, "the fragment has flags that need a newer version of relayout"));
        }
        let (channel, sequence, checksum, len) = (input.u8()?, input.u16()?, input.u32()?, input.u32()?);
        let identity = Identity { is_compressed: flags & COMPRESSED != 0, channel, sequence, checksum, len };
        let (offset, size) = (input.u32()?, input.u16()?);
        if size == 0 || offset.checked_add(size.into()).is_none_or(|end| end > len) {
            return Err(input.fault("is empty, or lies outside its message"));
        }
        let (data, rest) = input.rest.split_at_checked(size.into()).ok_or_else(|| input.fault("ends early"))?;
        Ok((Fragment { identity, offset, data }, rest))
    }
}

/// One message as a batch, perhaps compressed.
#[derive(Clone, Debug, Default)]
pub(super) struct Payload {
    pub identity: Identity,
    pub bytes: Vec<u8>,
}

impl Payload {
    /// Whether a receiver with this limit will unpack it.
    pub fn suits(&self, message_bytes: usize) -> bool {
        let unpacked = self.bytes.first_chunk().filter(|_| self.identity.is_compressed);
        unpacked.is_none_or(|&len| u32::from_le_bytes(len) as usize <= max_unpacked(message_bytes))
    }
}

/// The buffers for making payloads.
#[derive(Default)]
pub(super) struct Compressor {
    table: Option<CompressTable>,
    plain: Vec<u8>,
    packed: Vec<u8>,
}

impl Compressor {
    /// Encodes a message, for any channel, with the help of an empty batch.
    pub fn encode(&mut self, cells: &[Cell], batch: &mut Batch, message_bytes: usize, payload: &mut Payload) {
        batch.add_as(Cell { value: cells[0].value & ESCAPES, ..cells[0] }, &cells[1..]);
        let formed = batch.measure().div_ceil(8) as usize;
        // LZ4 finds repeats in the plain code, where equal values are equal bytes, and few in forms.
        let packed = (batch.plain_bits().div_ceil(8) <= max_unpacked(message_bytes) as u64).then(|| {
            self.plain.clear();
            batch.write_plain(&mut self.plain);
            self.packed.resize(get_maximum_output_size(self.plain.len()), 0);
            compress_into_with_table(&self.plain, &mut self.packed, self.table.get_or_insert_with(CompressTable::large))
        });
        let packed = packed.and_then(Result::ok).filter(|len| len + 4 < formed);
        payload.bytes.clear();
        match packed {
            Some(len) => {
                payload.bytes.extend((self.plain.len() as u32).to_le_bytes());
                payload.bytes.extend(&self.packed[..len]);
            }
            None => batch.write(&mut payload.bytes),
        }
        let (checksum, len) = (crc32fast::hash(&payload.bytes), payload.bytes.len() as u32);
        payload.identity = Identity { is_compressed: packed.is_some(), checksum, len, ..Identity::default() };
        batch.clear();
        batch.shrink_to(KEPT);
    }
}

fn max_unpacked(message_bytes: usize) -> usize {
    2 * message_bytes
}

/// The batch in a complete payload.
pub(super) fn unpack(identity: Identity, payload: Vec<u8>, message_bytes: usize) -> Result<Vec<u8>> {
    let mut input = Input::new(&payload, "reassembled message");
    if crc32fast::hash(&payload) != identity.checksum {
        return Err(input.fault("has the wrong checksum"));
    }
    if !identity.is_compressed {
        return Ok(payload);
    }
    let len = input.u32()? as usize;
    if len > max_unpacked(message_bytes) {
        return Err(Error::limit(format_args!("a message unpacks to {len} bytes; see `Config::message_bytes`")));
    }
    let mut batch = vec![0; len.min(input.rest.len().saturating_mul(MAX_LZ4_RATIO))];
    match decompress_into(input.rest, &mut batch) {
        Ok(written) if written == len => Ok(batch),
        _ => Err(input.fault("is not an LZ4 block of the length that it claims")),
    }
}
