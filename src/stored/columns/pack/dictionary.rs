//! Finds the distinct values of a column.

use crate::bytes::allocate;

/// A search that takes more probes than this gives up, so that no choice of values makes a save slow.
const MAX_PROBES: usize = 128;

pub(super) struct Dictionary {
    /// The distinct values, in the order of their first use.
    pub entries: Vec<u64>,
    /// For each value, its position among the entries.
    pub picks: Vec<u32>,
}

impl Dictionary {
    /// Returns `None` as soon as `is_hopeless`, given how many values were seen and how many were distinct.
    pub fn new(
        values: impl ExactSizeIterator<Item = u64>,
        hash: impl Fn(u64) -> u64,
        is_same: impl Fn(u64, u64) -> bool,
        is_hopeless: impl Fn(usize, usize) -> bool,
    ) -> Option<Dictionary> {
        let (mut entries, mut picks) = (Vec::<u64>::new(), allocate(values.len()).ok()?);
        // Each cell holds the position of an entry plus 1, or 0. At most a quarter are in use.
        let mut cells = vec![0u32; 256];
        let first_cell = |value, cells: usize| (mix(hash(value)) >> (64 - cells.trailing_zeros())) as usize;
        for value in values {
            let (mut at, mut probes) = (first_cell(value, cells.len()), 0);
            while cells[at] != 0 && !is_same(entries[cells[at] as usize - 1], value) {
                (at, probes) = ((at + 1) & (cells.len() - 1), probes + 1);
                if probes > MAX_PROBES {
                    return None;
                }
            }
            if cells[at] != 0 {
                picks.push(cells[at] - 1);
                continue;
            }
            picks.push(entries.len() as u32);
            entries.push(value);
            cells[at] = entries.len() as u32;
            if is_hopeless(picks.len(), entries.len()) {
                return None;
            }
            if entries.len() * 4 > cells.len() {
                cells = vec![0; cells.len() * 4];
                for (cell, &entry) in (1..).zip(&entries) {
                    let mut at = first_cell(entry, cells.len());
                    while cells[at] != 0 {
                        at = (at + 1) & (cells.len() - 1);
                    }
                    cells[at] = cell;
                }
            }
        }
        Some(Dictionary { entries, picks })
    }
}

/// Spreads the bits of a value, best of all over the high bits of the result.
#[inline(always)]
pub(super) fn mix(value: u64) -> u64 {
    (value ^ value >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
