//! How the words of a delta are predicted and coded. A connection's *tuning* is a [`Style`] for each lane.

use super::sink::{Sink, rice_up_to};
use crate::error::Result;
use crate::packet::wire::bits::BitReader;
use crate::packet::wire::fault;

/// A stretch is a fixed-point number with this many bits of fraction.
const STRETCH_BITS: u32 = 8;
pub(crate) const STRETCH_ONE: u32 = 1 << STRETCH_BITS;
/// One packet changes the styles of at most this many lanes.
pub(crate) const MAX_CHANGES: usize = 64;

/// How the words of one lane are written. At first every lane is quiet and not linear, with a parameter of 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Style(u8);

impl Style {
    const BITS: u32 = 7;
    const LINEAR: u8 = 1 << 5;
    const BUSY: u8 = 1 << 6;

    pub fn new(parameter: u32, is_linear: bool, is_quiet: bool) -> Style {
        Style(parameter as u8 | if is_linear { Style::LINEAR } else { 0 } | if is_quiet { 0 } else { Style::BUSY })
    }

    /// The parameter of the Rice code for the errors of prediction, below 32.
    #[inline(always)]
    pub fn parameter(self) -> u32 {
        (self.0 % Style::LINEAR).into()
    }

    /// Whether a word is expected to go on changing as it did between the baselines, and not to stay as it was.
    #[inline(always)]
    pub fn is_linear(self) -> bool {
        self.0 & Style::LINEAR != 0
    }

    /// Whether a calm row leaves the lane's words out.
    #[inline(always)]
    pub fn is_quiet(self) -> bool {
        self.0 & Style::BUSY == 0
    }

    /// Predicts a word from its counterparts in the newer and the older baseline.
    #[inline(always)]
    pub fn predict(self, [newer, older]: [u32; 2], stretch: u32) -> u32 {
        let stretch = if self.is_linear() { stretch } else { 0 };
        let change = i64::from(newer.wrapping_sub(older).cast_signed()) * i64::from(stretch);
        newer.wrapping_add(((change + i64::from(STRETCH_ONE / 2)) >> STRETCH_BITS) as u32)
    }
}

/// Returns the time from the newer baseline to `tick`, as a multiple of the time between the baselines.
#[inline(always)]
pub(crate) fn stretch(tick: u32, [newer, older]: [u32; 2]) -> u32 {
    (tick.wrapping_sub(newer).min(u16::MAX.into()) << STRETCH_BITS) / newer.wrapping_sub(older).max(1)
}

/// Returns the number that is written for a word, given its prediction.
#[inline(always)]
pub(crate) fn error_of(word: u32, predicted: u32) -> u32 {
    let error = word.wrapping_sub(predicted).cast_signed();
    (error << 1 ^ error >> 31).cast_unsigned()
}

/// Writes new styles for some lanes, which are in rising order.
pub(crate) fn write_changes(changes: &[(u32, Style)], out: &mut impl Sink) {
    out.rice(2, changes.len() as u64);
    let mut next = 0;
    for &(lane, style) in changes {
        out.rice(3, (lane - next).into());
        out.bits(style.0.into(), Style::BITS);
        next = lane + 1;
    }
}

pub(crate) fn read_changes(lanes: usize, input: &mut BitReader<'_>) -> Result<Vec<(u32, Style)>> {
    let (mut changes, mut next) = (Vec::new(), 0);
    for _ in 0..rice_up_to(MAX_CHANGES as u64, 2, input)? {
        let lane = next + rice_up_to(lanes as u64, 3, input)?;
        if lane >= lanes as u64 {
            return Err(fault("it tunes a lane that the type does not have"));
        }
        changes.push((lane as u32, Style(input.take(Style::BITS) as u8)));
        next = lane + 1;
    }
    Ok(changes)
}
