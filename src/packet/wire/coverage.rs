//! Records which bytes have arrived, of something that is sent in parts.

use std::ops::Range;

#[derive(Default)]
pub(crate) struct Coverage {
    /// A bit for each byte that has arrived.
    arrived: Vec<u8>,
    missing: usize,
}

impl Coverage {
    pub fn new(len: usize) -> Coverage {
        Coverage { arrived: vec![0; len.div_ceil(8)], missing: len }
    }

    #[inline]
    pub fn has(&self, at: usize) -> bool {
        self.arrived[at / 8] >> (at % 8) & 1 == 1
    }

    /// Notes that a byte has arrived. Returns whether it was missing.
    #[inline]
    pub fn add(&mut self, at: usize) -> bool {
        let was_missing = !self.has(at);
        self.arrived[at / 8] |= 1 << (at % 8);
        self.missing -= usize::from(was_missing);
        was_missing
    }

    pub fn add_all(&mut self, range: Range<usize>) {
        range.for_each(|at| _ = self.add(at));
    }

    pub fn is_complete(&self) -> bool {
        self.missing == 0
    }

    /// Whether these bytes include all that are missing.
    pub fn is_completed_by(&self, range: Range<usize>) -> bool {
        range.filter(|&at| !self.has(at)).count() == self.missing
    }
}
