//! Lets one function both measure and write a part of a packet, so that the two cannot disagree.

use crate::error::Result;
use crate::packet::wire::bits::{BitReader, BitWriter};
use crate::packet::wire::codes::{plain_code, read_rice, rice_code, write_plain, write_rice};
use crate::packet::wire::column::ColumnType;
use crate::packet::wire::fault;

/// The plain codes of the numbers that are not part of a value.
pub(crate) const U32: ColumnType = ColumnType::integer(32, false);
pub(crate) const U64: ColumnType = ColumnType::integer(64, false);

pub(crate) trait Sink {
    fn bits(&mut self, value: u64, count: u32);
    fn rice(&mut self, parameter: u32, number: u64);
    fn plain(&mut self, code: ColumnType, number: u64);
}

impl Sink for BitWriter<'_> {
    #[inline(always)]
    fn bits(&mut self, value: u64, count: u32) {
        self.put(value, count);
    }

    #[inline(always)]
    fn rice(&mut self, parameter: u32, number: u64) {
        write_rice(parameter, number, self);
    }

    fn plain(&mut self, code: ColumnType, number: u64) {
        write_plain(code, number, self);
    }
}

/// Counts bits and writes none.
pub(crate) struct Counter(usize);

impl Sink for Counter {
    #[inline(always)]
    fn bits(&mut self, _: u64, count: u32) {
        self.0 += count as usize;
    }

    #[inline(always)]
    fn rice(&mut self, parameter: u32, number: u64) {
        self.0 += rice_code(parameter, number).len as usize;
    }

    fn plain(&mut self, code: ColumnType, number: u64) {
        self.0 += plain_code(code, number).len as usize;
    }
}

/// Returns how many bits `write` writes.
#[inline(always)]
pub(crate) fn measure(write: impl FnOnce(&mut Counter)) -> usize {
    let mut counter = Counter(0);
    write(&mut counter);
    counter.0
}

/// Reads a number in the Rice code, which must be at most `max`.
pub(crate) fn rice_up_to(max: u64, parameter: u32, input: &mut BitReader<'_>) -> Result<u64> {
    let number = read_rice(parameter, input).filter(|&number| number <= max && !input.is_overrun());
    number.ok_or_else(|| fault("it ends early, or a number is out of range"))
}
