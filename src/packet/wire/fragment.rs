//! The fragments in which a message travels if it is too big for a packet. The encoded message, perhaps
//! compressed, is called the payload.

use super::section;
use crate::error::{Error, ErrorKind, Result};
use crate::stored::Input;

/// The size of a fragment's header, in bytes.
pub(crate) const FRAGMENT_HEADER: usize = 18;
/// A packet holds at most this many fragments that are less than a whole payload. Each of them may complete a
/// message, so this bounds the work that one packet can cause.
pub(crate) const MAX_PIECES: usize = 2;
const COMPRESSED: u8 = 1 << section::BITS;

/// The header fields that all fragments of one message share. They include the checksum, so that a stale
/// fragment cannot join a later message that reuses its sequence number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PayloadId {
    pub is_compressed: bool,
    pub channel: u8,
    pub sequence: u16,
    pub checksum: u32,
    pub len: u32,
}

impl PayloadId {
    /// Returns the memory that the message counts for against `Config::partials`: its bytes, plus one bit for
    /// each to record whether it has arrived.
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

pub(crate) struct Fragment<'a> {
    pub identity: PayloadId,
    pub offset: u32,
    pub data: &'a [u8],
}

impl<'a> Fragment<'a> {
    pub fn is_whole(&self) -> bool {
        self.data.len() == self.identity.len as usize
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let PayloadId { is_compressed, channel, sequence, checksum, len } = self.identity;
        out.extend([section::FRAGMENT as u8 | if is_compressed { COMPRESSED } else { 0 }, channel]);
        out.extend(sequence.to_le_bytes());
        out.extend([checksum, len, self.offset].iter().flat_map(|word| word.to_le_bytes()));
        out.extend((self.data.len() as u16).to_le_bytes());
        out.extend(self.data);
    }

    /// Parses the fragment at the start of `bytes`. Returns it and the bytes after it.
    pub fn parse(bytes: &'a [u8]) -> Result<(Fragment<'a>, &'a [u8])> {
        let mut input = Input::new(bytes, "fragment");
        let flags = input.u8()?;
        if flags & !COMPRESSED != section::FRAGMENT as u8 {
            return Err(Error::new(ErrorKind::TooNew, "the fragment has flags that need a newer version of relayout"));
        }
        let (channel, sequence, checksum, len) = (input.u8()?, input.u16()?, input.u32()?, input.u32()?);
        let identity = PayloadId { is_compressed: flags & COMPRESSED != 0, channel, sequence, checksum, len };
        let (offset, size) = (input.u32()?, input.u16()?);
        if size == 0 || offset.checked_add(size.into()).is_none_or(|end| end > len) {
            return Err(input.fault("is empty, or lies outside its message"));
        }
        let (data, rest) = input.rest.split_at_checked(size.into()).ok_or_else(|| input.fault("ends early"))?;
        Ok((Fragment { identity, offset, data }, rest))
    }
}

/// Returns the most bytes that a compressed payload may unpack to, under this `Config::message_bytes`.
pub(crate) fn max_unpacked(message_bytes: usize) -> usize {
    2 * message_bytes
}
