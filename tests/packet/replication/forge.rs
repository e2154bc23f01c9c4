//! Writes packets and acknowledgements from the specification alone.

use relayout::Digest;

use crate::support::bits;

pub const NAMED: u64 = 5;
pub const REMOVED: u64 = 6;

/// A stream of bits: values and their widths.
#[derive(Clone, Default)]
pub struct Forge(Vec<(u64, u32)>);

impl Forge {
    /// A long header (R6), whose tick is its sequence number if that of the reference is.
    pub fn header(sequence: u64, reference: u64, floor: u64, cargo: u64) -> Forge {
        let start = Forge::default().bits(1, 1).plain(sequence);
        start.rice(2, sequence - reference - 1).rice(2, sequence - floor).rice(0, 0).rice(0, cargo)
    }

    /// A header, and the start of `count` rows (R13).
    pub fn rows(sequence: u64, reference: u64, count: u64) -> Forge {
        Forge::header(sequence, reference, reference + 1, 0).count(count)
    }

    /// A spacing with no runs and a parameter of 0 for gaps, and the count.
    pub fn count(self, count: u64) -> Forge {
        self.rice(0, 0).rice(1, 0).rice(3, count)
    }

    /// The head of the first row.
    pub fn head(self, seat: u64, form: u64) -> Forge {
        self.rice(3, seat).form(form)
    }

    pub fn form(self, form: u64) -> Forge {
        if form == 0 { self.bits(1, 1) } else { self.bits(0, 1).bits(form - 1, 3) }
    }

    /// The head of a first row that is named, with generation 0.
    pub fn named(self, seat: u64, key: u64) -> Forge {
        self.head(seat, NAMED).plain(key).bits(0, 4)
    }

    /// The head column's 0, which starts the words of a whole row.
    pub fn whole(self) -> Forge {
        self.bits(0, 5)
    }

    pub fn bits(mut self, value: u64, count: u32) -> Forge {
        self.0.push((value, count));
        self
    }

    /// The plain code with pieces of 7 bits, for a number that leaves the last piece of its width unused.
    pub fn plain(self, number: u64) -> Forge {
        if number < 128 { self.bits(number, 8) } else { self.bits(number & 127 | 128, 8).plain(number >> 7) }
    }

    pub fn rice(self, parameter: u32, number: u64) -> Forge {
        match 64 - number.leading_zeros() {
            len if len <= parameter => self.bits(1, 1).bits(number, parameter),
            len => self.bits(0, len - parameter).bits(1, 1).bits(number, len - 1),
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        bits(&self.0)
    }
}

/// Puts the checksum of R5 before a body, for epoch 0.
pub fn seal(digest: Digest, sequence: u64, body: &[u8]) -> Vec<u8> {
    let input = [digest.as_bytes(), &b"replication"[..], &[0; 8], &sequence.to_le_bytes(), body].concat();
    [&crc32fast::hash(&input).to_le_bytes(), body].concat()
}
