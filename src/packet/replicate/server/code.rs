//! Turns the newest row of a seat into codes, against whatever baselines the client has.

use super::rows::Rows;
use super::seat::Seat;
use crate::packet::protocol::program::Program;
use crate::packet::replicate::format::heads::Form;
use crate::packet::replicate::format::row::{Aligner, Row, widen, word_type};
use crate::packet::replicate::format::tuning::{STRETCH_ONE, Style, error_of, stretch};
use crate::packet::wire::bits::Code;
use crate::packet::wire::codes::{plain_code, rice_code};

/// A row is not predicted further ahead than this, since an error in the slope would outweigh the slope.
const MAX_STRETCH: u32 = 16 * STRETCH_ONE;

/// A row, and the baselines to predict it from. With one baseline, both are the same and the stretch is 0.
pub(super) struct Delta<'a> {
    row: Row<'a>,
    baselines: [Row<'a>; 2],
    pub stretch: u32,
    is_from_two: bool,
}

impl<'a> Delta<'a> {
    /// Returns `None` if the table no longer has any baseline of the seat.
    #[inline(always)]
    pub fn of(rows: &'a Rows, index: u32, seat: &Seat, tick: u32) -> Option<Delta<'a>> {
        let (occupant, history) = (&rows.occupants[index as usize], &rows.contents[index as usize].history);
        let baseline = |which: usize| {
            let version = *seat.versions[..seat.baselines.into()].get(which)?;
            let row = history.row(occupant.version.wrapping_sub(version));
            if row.is_none() && occupant.owns(version) {
                rows.ask_for_age(occupant.version.wrapping_sub(version));
            }
            row
        };
        let (row, newer, stretch) = (history.row(0)?, baseline(0)?, stretch(tick, seat.ticks));
        Some(match baseline(1).filter(|_| stretch <= MAX_STRETCH) {
            Some(older) => Delta { row, baselines: [newer, older], stretch, is_from_two: true },
            None => Delta { row, baselines: [newer; 2], stretch: 0, is_from_two: false },
        })
    }

    /// Calls `each` with the lane of every word, the word, and its counterparts in the baselines if it has any.
    #[inline(always)]
    pub fn for_each(&self, aligners: &mut [Aligner; 2], mut each: impl FnMut(u32, u32, Option<[u32; 2]>)) {
        let Delta { row, baselines: [newer, older], .. } = *self;
        let words = row.lanes.iter().zip(row.words);
        if std::ptr::eq(row.lanes, newer.lanes) && std::ptr::eq(row.lanes, older.lanes) {
            for ((&lane, &word), (&newer, &older)) in words.zip(newer.words.iter().zip(older.words)) {
                each(lane, word, Some([newer, older]));
            }
            return;
        }
        aligners.iter_mut().for_each(Aligner::restart);
        for (&lane, &word) in words {
            let (newer, older) = (aligners[0].counterpart(newer, lane), aligners[1].counterpart(older, lane));
            each(lane, word, newer.map(|newer| [newer, older.unwrap_or(newer)]));
        }
    }
}

/// The codes of the rows of one flush.
#[derive(Default)]
pub(super) struct Coder {
    /// Only the first `len` are in use. The others are kept so that they need not be initialised again.
    pub codes: Vec<Code>,
    pub len: usize,
    pub aligners: [Aligner; 2],
}

impl Coder {
    /// Appends the codes of a seat's newest row. Returns its form, and the bits that its words take.
    #[inline(always)]
    pub fn row(&mut self, rows: &Rows, index: u32, seat: &Seat, tick: u32, tuning: &[Style]) -> (Form, usize) {
        let Some(delta) = Delta::of(rows, index, seat, tick) else {
            let is_known = seat.baselines > 0 && rows.occupants[index as usize].owns(seat.versions[0]);
            return (if is_known { Form::Whole } else { Form::Named }, self.whole(rows, index));
        };
        let program = &rows.protocol.program;
        match self.delta::<true>(&delta, program, tuning) {
            Some(bits) => (Form::delta(delta.is_from_two, true), bits),
            None => (Form::delta(delta.is_from_two, false), self.delta::<false>(&delta, program, tuning).unwrap_or(0)),
        }
    }

    /// Appends the plain codes of a seat's newest row, and returns their bits.
    pub fn whole(&mut self, rows: &Rows, index: u32) -> usize {
        let row = rows.contents[index as usize].history.row(0).unwrap_or_default();
        let mut out = Appender::new(&mut self.codes, self.len, row.words.len());
        row.lanes.iter().zip(row.words).for_each(|(&lane, &word)| out.push(plain(&rows.protocol.program, lane, word)));
        let (count, bits) = out.finish();
        self.len += count;
        bits
    }

    /// Appends the codes of a delta, and returns their bits. If it is to be calm and is not, appends nothing.
    #[inline(always)]
    fn delta<const CALM: bool>(&mut self, delta: &Delta<'_>, program: &Program, tuning: &[Style]) -> Option<usize> {
        let (mut out, mut left_out) = (Appender::new(&mut self.codes, self.len, delta.row.words.len()), 0);
        delta.for_each(
            &mut self.aligners,
            #[inline(always)]
            |lane, word, counterparts| {
                let Some(counterparts) = counterparts else { return out.push(plain(program, lane, word)) };
                let style = tuning[lane as usize];
                let error = error_of(word, style.predict(counterparts, delta.stretch));
                if CALM && style.is_quiet() {
                    left_out |= error;
                } else {
                    out.push(rice_code(style.parameter(), error.into()));
                }
            },
        );
        let (count, bits) = out.finish();
        (left_out == 0).then(|| {
            self.len += count;
            bits
        })
    }
}

fn plain(program: &Program, lane: u32, word: u32) -> Code {
    let code = word_type(program.columns[lane as usize / 2]);
    plain_code(code, code.magnitude(widen(word, code)))
}

/// Joins short codes into ones of up to 64 bits, so that there are few to write.
struct Appender<'a> {
    codes: &'a mut [Code],
    count: usize,
    last: Code,
    bits: usize,
}

impl<'a> Appender<'a> {
    /// Starts at position `start`, with room for this many words.
    #[inline(always)]
    fn new(codes: &'a mut Vec<Code>, start: usize, words: usize) -> Appender<'a> {
        if codes.len() <= start + words {
            codes.resize(start + words + 1, Code::default());
        }
        Appender { codes: &mut codes[start..], count: 0, last: Code::default(), bits: 0 }
    }

    #[inline(always)]
    fn push(&mut self, code: Code) {
        if self.last.len + code.len > 64 {
            self.close();
        }
        self.last =
            Code { bits: self.last.bits | code.bits.wrapping_shl(self.last.len), len: self.last.len + code.len };
    }

    #[inline(always)]
    fn close(&mut self) {
        self.codes[self.count] = self.last;
        (self.count, self.bits, self.last) = (self.count + 1, self.bits + self.last.len as usize, Code::default());
    }

    /// Returns how many codes were appended, and their bits.
    #[inline(always)]
    fn finish(mut self) -> (usize, usize) {
        self.close();
        (self.count, self.bits)
    }
}
