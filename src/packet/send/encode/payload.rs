//! Encodes a message that is too big for a packet, and compresses it if that helps.

use lz4_flex::block::{CompressTable, compress_into_with_table, get_maximum_output_size};

use super::batch::BatchBuilder;
use super::cell::Cell;
use crate::packet::protocol::program::ESCAPES;
use crate::packet::wire::fragment::{PayloadId, max_unpacked};

/// A buffer that grew past this many elements for one large message is shrunk again afterwards.
pub(crate) const KEPT_CAPACITY: usize = 1 << 16;

/// One message encoded as a batch of its own, and perhaps compressed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Payload {
    pub identity: PayloadId,
    pub bytes: Vec<u8>,
}

impl Payload {
    /// Whether a receiver whose `Config::message_bytes` is this accepts the unpacked size.
    pub fn suits(&self, message_bytes: usize) -> bool {
        let unpacked = self.bytes.first_chunk().filter(|_| self.identity.is_compressed);
        unpacked.is_none_or(|&len| u32::from_le_bytes(len) as usize <= max_unpacked(message_bytes))
    }
}

/// The buffers for making payloads.
#[derive(Default)]
pub(crate) struct Compressor {
    table: Option<CompressTable>,
    plain: Vec<u8>,
    packed: Vec<u8>,
}

impl Compressor {
    /// Encodes a message into `payload`, leaving out its channel. `batch` must be empty, and is left empty.
    pub fn encode(&mut self, cells: &[Cell], batch: &mut BatchBuilder, message_bytes: usize, payload: &mut Payload) {
        batch.add_as(Cell { value: cells[0].value & ESCAPES, ..cells[0] }, &cells[1..]);
        let formed = batch.measure().div_ceil(8) as usize;
        // LZ4 is given the plain code, where equal values have equal bytes. It finds few repeats in the other
        // forms.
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
        payload.identity = PayloadId { is_compressed: packed.is_some(), checksum, len, ..PayloadId::default() };
        batch.clear();
        batch.shrink_to(KEPT_CAPACITY);
    }
}
