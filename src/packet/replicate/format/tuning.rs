//! How words are predicted and coded. A connection's *tuning* is two [`Style`]s for each lane: one for the words that
//! have a counterpart in a baseline, and one for the others.

use super::sink::{Sink, rice_up_to};
use crate::error::Result;
use crate::packet::protocol::program::Program;
use crate::packet::wire::bits::BitReader;
use crate::packet::wire::fault;

/// A stretch is a fixed-point number with this many bits of fraction.
const STRETCH_BITS: u32 = 8;
pub(crate) const STRETCH_ONE: u32 = 1 << STRETCH_BITS;
/// One packet changes at most this many styles.
pub(crate) const MAX_CHANGES: usize = 64;

/// Returns how many styles a program has. The columns that fit a word leave those of their second lane unused.
pub(crate) fn style_count(program: &Program) -> usize {
    4 * program.columns.len()
}

#[inline(always)]
pub(crate) fn style_index(lane: u32, has_counterpart: bool) -> usize {
    2 * lane as usize + usize::from(!has_counterpart)
}

/// How some words are written. At first every style is quiet and not linear, with a parameter of 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Style(u8);

impl Style {
    const BITS: u32 = 7;
    const LINEAR: u8 = 1 << 5;
    const BUSY: u8 = 1 << 6;

    pub fn new(parameter: u32, is_linear: bool, is_quiet: bool) -> Style {
        Style(parameter as u8 | if is_linear { Style::LINEAR } else { 0 } | if is_quiet { 0 } else { Style::BUSY })
    }

    /// The parameter of the Rice code, below 32.
    #[inline(always)]
    pub fn parameter(self) -> u32 {
        (self.0 % Style::LINEAR).into()
    }

    /// Whether a word is expected to go on changing as it did between the baselines, and not to stay as it was.
    #[inline(always)]
    pub fn is_linear(self) -> bool {
        self.0 & Style::LINEAR != 0
    }

    /// Whether a calm row leaves the words out. For words with no counterpart, whether they take the plain code.
    #[inline(always)]
    pub fn is_quiet(self) -> bool {
        self.0 & Style::BUSY == 0
    }

    /// Predicts a word from its counterparts in the newer and the older baseline.
    #[inline(always)]
    pub fn predict(self, counterparts: [u32; 2], stretch: u32) -> u32 {
        let stretch = if self.is_linear() { stretch } else { 0 };
        extrapolate(counterparts, stretch)
    }
}

/// Goes on from the newer word by `stretch` times the change from the older one, rounded. The change is multiplied in
/// two parts, so that 32 bits are enough.
#[inline(always)]
pub(crate) fn extrapolate([newer, older]: [u32; 2], stretch: u32) -> u32 {
    let change = newer.wrapping_sub(older);
    let whole = (change.cast_signed() >> STRETCH_BITS).cast_unsigned().wrapping_mul(stretch);
    let fraction = (change % STRETCH_ONE * stretch + STRETCH_ONE / 2) >> STRETCH_BITS;
    newer.wrapping_add(whole).wrapping_add(fraction)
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

/// Writes new styles, whose indices rise.
pub(crate) fn write_changes(changes: &[(u32, Style)], out: &mut impl Sink) {
    out.rice(2, changes.len() as u64);
    let mut next = 0;
    for &(index, style) in changes {
        out.rice(3, (index - next).into());
        out.bits(style.0.into(), Style::BITS);
        next = index + 1;
    }
}

pub(crate) fn read_changes(styles: usize, input: &mut BitReader<'_>) -> Result<Vec<(u32, Style)>> {
    let (mut changes, mut next) = (Vec::new(), 0);
    for _ in 0..rice_up_to(MAX_CHANGES as u64, 2, input)? {
        let index = next + rice_up_to(styles as u64, 3, input)?;
        if index >= styles as u64 {
            return Err(fault("it tunes a lane that the type does not have"));
        }
        changes.push((index as u32, Style(input.take(Style::BITS) as u8)));
        next = index + 1;
    }
    Ok(changes)
}
