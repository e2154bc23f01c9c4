//! Chooses the style of each lane, from samples of the deltas that a link sends.

use std::collections::BTreeMap;

use super::code::Delta;
use crate::packet::replicate::format::row::Aligner;
use crate::packet::replicate::format::tuning::{MAX_CHANGES, Style, error_of};
use crate::packet::wire::bits::bit_len;

/// The styles are reviewed after this many sampled rows. The number doubles from the first to the last.
const FIRST_REVIEW: u32 = 8;
const LAST_REVIEW: u32 = 512;
/// A word of a quiet lane that is not as predicted counts for this many more bits, since its row cannot be calm.
const ALARM_BITS: u32 = 32;
/// A new style must have saved this many bits on the samples, which is more than it takes to send.
const WORTHWHILE_BITS: u32 = 16;

/// How many errors of each bit length a lane had, without and with linear prediction.
type Lengths = [[u16; 33]; 2];

pub(super) struct Tuner {
    /// The styles that both ends have committed.
    pub styles: Vec<Style>,
    /// Better styles, by lane. They wait to be sent, or are in flight.
    pub proposal: Vec<(u32, Style)>,
    pub is_in_flight: bool,
    samples: BTreeMap<u32, Box<Lengths>>,
    rows: u32,
    review: u32,
}

impl Tuner {
    pub fn new(lanes: usize) -> Tuner {
        let (styles, proposal, samples) = (vec![Style::default(); lanes], Vec::new(), BTreeMap::new());
        Tuner { styles, proposal, is_in_flight: false, samples, rows: 0, review: FIRST_REVIEW }
    }

    /// Counts the errors of a row, and returns how many words it has.
    pub fn sample(&mut self, delta: &Delta<'_>, aligners: &mut [Aligner; 2]) -> usize {
        let mut words = 0;
        delta.for_each(aligners, |lane, word, counterparts| {
            words += 1;
            let Some(counterparts) = counterparts else { return };
            let lengths = self.samples.entry(lane).or_insert_with(|| Box::new([[0; _]; _]));
            for (counts, is_linear) in lengths.iter_mut().zip([false, true]) {
                let error = error_of(word, Style::new(0, is_linear, false).predict(counterparts, delta.stretch));
                let count = &mut counts[bit_len(error.into()) as usize];
                *count = count.saturating_add(1);
            }
        });
        self.rows = self.rows.saturating_add(1);
        words
    }

    /// If a review is due, makes a proposal that takes about a quarter of a packet of `room` bytes at most.
    pub fn review(&mut self, room: usize) {
        if self.is_in_flight {
            return;
        }
        if self.rows >= self.review {
            (self.rows, self.review) = (0, (2 * self.review).min(LAST_REVIEW));
            self.proposal.clear();
            for (&lane, lengths) in &mut self.samples {
                let (best, now) = (best_style(lengths), bits(lengths, self.styles[lane as usize]));
                if bits(lengths, best) + WORTHWHILE_BITS + now / 64 < now {
                    self.proposal.push((lane, best));
                }
                lengths.as_flattened_mut().iter_mut().for_each(|count| *count /= 2);
            }
        }
        self.proposal.truncate((room / 8).min(MAX_CHANGES));
    }

    /// Notes the fate of the packet that held the proposal. A lost one is sent again.
    pub fn settle(&mut self, has_arrived: bool) {
        self.is_in_flight = false;
        if has_arrived {
            self.proposal.drain(..).for_each(|(lane, style)| self.styles[lane as usize] = style);
        }
    }
}

fn best_style(lengths: &Lengths) -> Style {
    let styles = [false, true].into_iter().flat_map(|is_linear| {
        // The best parameter is close to the median length.
        let counts = &lengths[usize::from(is_linear)];
        let mut above = counts.iter().map(|&count| i32::from(count)).sum::<i32>() / 2;
        let median = counts.iter().take_while(|&&count| {
            above -= i32::from(count);
            above > 0
        });
        let median = median.count() as u32;
        let busy = (median.saturating_sub(2)..(median + 2).min(32)).map(move |k| Style::new(k, is_linear, false));
        [Style::new(0, is_linear, true)].into_iter().chain(busy)
    });
    styles.min_by_key(|&style| bits(lengths, style)).unwrap_or_default()
}

/// Returns the bits that the samples would have taken in a style.
fn bits(lengths: &Lengths, style: Style) -> u32 {
    let parameter = style.parameter();
    let each = |len: u32| match (len, style.is_quiet()) {
        (0, true) => 0,
        (_, is_quiet) => (2 * len).saturating_sub(parameter).max(parameter + 1) + if is_quiet { ALARM_BITS } else { 0 },
    };
    lengths[usize::from(style.is_linear())].iter().zip(0..).map(|(&count, len)| u32::from(count) * each(len)).sum()
}
