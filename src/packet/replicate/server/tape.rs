//! The coded words of all the rows of a flush, end to end. Packets copy their parts from it.

use std::ops::Range;

use crate::packet::wire::bits::{BitReader, BitWriter, Code};

/// The longest code that [`Tape::put_short`] takes.
pub(super) const SHORT_CODE: u32 = 56;

#[derive(Default)]
pub(super) struct Tape {
    /// Whatever lies after `position` is left over from earlier rows.
    bytes: Vec<u8>,
    /// The bits that have been written. Lowering it takes the later ones back.
    pub position: usize,
}

impl Tape {
    /// Appends up to four codes of at most [`SHORT_CODE`] bits each, with no branch on their lengths.
    #[inline(always)]
    pub fn put_short<const N: usize>(&mut self, codes: [Code; N]) {
        let start = self.position / 8;
        if self.bytes.len() < start + 40 {
            self.grow(start + 40);
        }
        let window = &mut self.bytes[start..start + 40];
        let (mut at, mut used) = (0, (self.position % 8) as u32);
        let mut pending = u64::from(window[0]) & !(u64::MAX << used);
        for code in codes {
            (pending, used) = (pending | code.bits << used, used + code.len);
            window[at % 32..][..8].copy_from_slice(&pending.to_le_bytes());
            (at, pending, used) = (at + used as usize / 8, pending >> (used & 56), used % 8);
        }
        self.position = 8 * (start + at) + used as usize;
    }

    /// Appends a code of at most 64 bits.
    #[inline(always)]
    pub fn put(&mut self, Code { bits, len }: Code) {
        let low = len.min(32);
        self.put_short([
            Code { bits: bits & u64::from(u32::MAX), len: low },
            Code { bits: bits >> 32, len: len - low },
        ]);
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.bytes.resize(len + len / 2, 0);
    }

    /// Appends some bits of the tape to a packet.
    #[inline(always)]
    pub fn copy(&self, bits: Range<usize>, out: &mut BitWriter<'_>) {
        let mut input = BitReader::new(&self.bytes[bits.start / 8..]);
        input.skip((bits.start % 8) as u32);
        let mut left = bits.len();
        while left > 0 {
            let count = left.min(SHORT_CODE as usize) as u32;
            out.put(input.take_short(count), count);
            left -= count as usize;
        }
    }
}
