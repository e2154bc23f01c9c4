//! A value as a row of 32-bit words. Each word belongs to a *lane*: the low or the high half of a column.

use crate::packet::wire::column::ColumnType;

/// The code of each half of a column that is wider than a word.
const HALF: ColumnType = ColumnType::integer(32, true);
const NONE: u32 = u32::MAX;

/// The words of one value, and the lane of each.
#[derive(Clone, Copy, Default)]
pub(crate) struct Row<'a> {
    pub lanes: &'a [u32],
    pub words: &'a [u32],
}

/// Returns the plain code of the words that a column's values are split into.
#[inline(always)]
pub(crate) fn word_type(column: ColumnType) -> ColumnType {
    if column.width > 32 { HALF } else { column }
}

/// Returns the value that a word of this type stands for.
#[inline(always)]
pub(crate) fn widen(word: u32, word_type: ColumnType) -> i64 {
    if word_type.signed { word.cast_signed().into() } else { word.into() }
}

/// Splits a value of a wide column. The low word is signed, so the high one is zero for any small value.
#[inline(always)]
pub(crate) fn split(value: i64) -> [u32; 2] {
    [value as u32, (value.wrapping_sub(widen(value as u32, HALF)) >> 32) as u32]
}

#[inline(always)]
pub(crate) fn join([low, high]: [u32; 2]) -> i64 {
    (i64::from(high) << 32).wrapping_add(widen(low, HALF))
}

/// Finds the counterparts of a row's words in a baseline. The counterpart of a lane's nth word is the nth word of
/// that lane in the baseline, so a list that grows or a variant that changes disturbs no other field.
#[derive(Default)]
pub(crate) struct Aligner {
    /// How many words have matched in order, or `None` once the row has departed from the baseline.
    in_step: Option<usize>,
    /// After that, the position of the next unused word of each lane, and for each word that of the next in its lane.
    first: Vec<u32>,
    next: Vec<u32>,
    /// The lanes for which `first` may hold a position.
    chained: Vec<u32>,
}

impl Aligner {
    /// Starts on a new row.
    pub fn restart(&mut self) {
        self.in_step = Some(0);
    }

    /// Returns the counterpart of the row's next word, which is in this lane.
    #[inline(always)]
    pub fn counterpart(&mut self, baseline: Row<'_>, lane: u32) -> Option<u32> {
        if let Some(at) = self.in_step {
            if *baseline.lanes.get(at)? == lane {
                self.in_step = Some(at + 1);
                return Some(baseline.words[at]);
            }
            self.chain(baseline.lanes, at);
        }
        let first = self.first.get_mut(lane as usize).filter(|first| **first != NONE)?;
        let at = *first as usize;
        *first = self.next[at];
        Some(baseline.words[at])
    }

    /// Links the words from position `start` on to the others of their lanes.
    #[cold]
    fn chain(&mut self, lanes: &[u32], start: usize) {
        self.in_step = None;
        self.chained.drain(..).for_each(|lane| self.first[lane as usize] = NONE);
        self.next.resize(lanes.len(), NONE);
        for (at, &lane) in lanes.iter().enumerate().skip(start).rev() {
            if self.first.len() <= lane as usize {
                self.first.resize(lane as usize + 1, NONE);
            }
            self.next[at] = std::mem::replace(&mut self.first[lane as usize], at as u32);
            if self.next[at] == NONE {
                self.chained.push(lane);
            }
        }
    }
}
