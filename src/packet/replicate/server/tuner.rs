//! Chooses the styles, from samples of the rows that a link sends.

use std::collections::BTreeMap;

use super::code::Delta;
use crate::packet::protocol::program::Program;
use crate::packet::replicate::format::row::{Aligner, widen, word_type};
use crate::packet::replicate::format::tuning::{MAX_CHANGES, Style, error_of, extrapolate, style_index};
use crate::packet::wire::bits::bit_len;
use crate::packet::wire::column::ColumnType;

/// The styles are reviewed after this many sampled rows. The number doubles from the first to the last.
const FIRST_REVIEW: u32 = 8;
const LAST_REVIEW: u32 = 512;
/// A word of a quiet lane that is not as predicted counts for this many more bits, since its row cannot be calm.
const ALARM_BITS: u32 = 32;
/// A new style must have saved this many bits on the samples, which is more than it takes to send.
const WORTHWHILE_BITS: u32 = 16;

/// How many errors of each bit length a lane had, without and with linear prediction.
type Lengths = [[u16; 33]; 2];

/// The samples of the words that one style applies to.
struct Samples {
    lengths: Lengths,
    /// For words with no counterpart, their plain code. The first of `lengths` then counts their magnitudes.
    plain: Option<ColumnType>,
}

pub(super) struct Tuner {
    /// The styles that both ends have committed.
    pub styles: Vec<Style>,
    /// Better styles, by index. They wait to be sent, or are in flight.
    pub proposal: Vec<(u32, Style)>,
    pub is_in_flight: bool,
    samples: BTreeMap<u32, Box<Samples>>,
    rows: u32,
    review: u32,
}

impl Tuner {
    pub fn new(styles: usize) -> Tuner {
        let (styles, proposal, samples) = (vec![Style::default(); styles], Vec::new(), BTreeMap::new());
        Tuner { styles, proposal, is_in_flight: false, samples, rows: 0, review: FIRST_REVIEW }
    }

    /// Counts the errors of a row.
    pub fn sample(&mut self, delta: &Delta<'_>, program: &Program, aligners: &mut [Aligner; 2]) {
        delta.for_each(aligners, |lane, word, counterparts| {
            let code = word_type(program.columns[lane as usize / 2]);
            let numbers = match counterparts {
                Some(pair) => [0, delta.stretch].map(|stretch| error_of(word, extrapolate(pair, stretch)).into()),
                None => [code.magnitude(widen(word, code)); 2],
            };
            let new = || Box::new(Samples { lengths: [[0; _]; _], plain: counterparts.is_none().then_some(code) });
            let samples = self.samples.entry(style_index(lane, counterparts.is_some()) as u32).or_insert_with(new);
            for (counts, number) in samples.lengths.iter_mut().zip(numbers) {
                let count = &mut counts[bit_len(number) as usize];
                *count = count.saturating_add(1);
            }
        });
        self.rows = self.rows.saturating_add(1);
    }

    /// If a review is due, makes a proposal that takes about a quarter of a packet of `room` bytes at most.
    pub fn review(&mut self, room: usize) {
        if self.is_in_flight {
            return;
        }
        if self.rows >= self.review {
            (self.rows, self.review) = (0, (2 * self.review).min(LAST_REVIEW));
            self.proposal.clear();
            for (&index, samples) in &mut self.samples {
                let (best, now) = (samples.best_style(), samples.bits(self.styles[index as usize]));
                if samples.bits(best) + WORTHWHILE_BITS + now / 64 < now {
                    self.proposal.push((index, best));
                }
                samples.lengths.as_flattened_mut().iter_mut().for_each(|count| *count /= 2);
            }
        }
        self.proposal.truncate((room / 8).min(MAX_CHANGES));
    }

    /// Notes the fate of the packet that held the proposal. A lost one is sent again.
    pub fn settle(&mut self, has_arrived: bool) {
        self.is_in_flight = false;
        if has_arrived {
            self.proposal.drain(..).for_each(|(index, style)| self.styles[index as usize] = style);
        }
    }
}

impl Samples {
    fn best_style(&self) -> Style {
        let styles = [false, true].into_iter().zip(&self.lengths).flat_map(|(is_linear, counts)| {
            // The best parameter is close to the median length.
            let mut above = counts.iter().map(|&count| i32::from(count)).sum::<i32>() / 2;
            let below_median = counts.iter().take_while(|&&count| {
                above -= i32::from(count);
                above > 0
            });
            let median = below_median.count() as u32;
            let busy = (median.saturating_sub(2)..(median + 2).min(32)).map(move |k| Style::new(k, is_linear, false));
            [Style::new(0, is_linear, true)].into_iter().chain(busy)
        });
        styles.min_by_key(|&style| self.bits(style)).unwrap_or_default()
    }

    /// Returns the bits that the samples would have taken in a style.
    fn bits(&self, style: Style) -> u32 {
        let rice = |len: u32| (2 * len).saturating_sub(style.parameter()).max(style.parameter() + 1);
        let each = |len: u32| match self.plain {
            _ if !style.is_quiet() => rice(len),
            Some(code) => code.plain_bits(len) as u32,
            None if len == 0 => 0,
            None => rice(len) + ALARM_BITS,
        };
        let counts = self.lengths[usize::from(style.is_linear())].iter().zip(0..).filter(|(count, _)| **count > 0);
        counts.map(|(&count, len)| u32::from(count) * each(len)).sum()
    }
}
