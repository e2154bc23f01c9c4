//! Turns the newest row of a seat into codes, against whatever baselines the client has.

use super::kernel::Kernel;
use super::rows::Rows;
use super::seat::Seat;
use super::tape::Tape;
use crate::packet::protocol::program::Program;
use crate::packet::replicate::format::heads::Form;
use crate::packet::replicate::format::row::{Aligner, Row, widen, word_type};
use crate::packet::replicate::format::tuning::{STRETCH_ONE, Style, error_of, stretch, style_index};
use crate::packet::wire::bits::with_bit_instructions;
use crate::packet::wire::codes::{plain_code, rice_code};

/// A row is not predicted further ahead than this, since an error in the slope would outweigh the slope.
const MAX_STRETCH: u32 = 16 * STRETCH_ONE;

/// A row, and the baselines to predict it from. A baseline that is not used is empty.
pub(super) struct Delta<'a> {
    row: Row<'a>,
    baselines: [Row<'a>; 2],
    pub stretch: u32,
}

impl<'a> Delta<'a> {
    /// The newest row of a seat, with no baselines.
    pub fn whole(rows: &'a Rows, index: u32) -> Delta<'a> {
        let row = rows.contents[index as usize].history.row(0).unwrap_or_default();
        Delta { row, baselines: Default::default(), stretch: 0 }
    }

    /// The newest row of a seat, with those of its baselines that the table still has.
    pub fn of(rows: &'a Rows, index: u32, seat: &Seat, tick: u32) -> Delta<'a> {
        let (occupant, history) = (&rows.occupants[index as usize], &rows.contents[index as usize].history);
        let mut delta = Delta { stretch: stretch(tick, seat.ticks), ..Delta::whole(rows, index) };
        let usable = seat.baselines.min(if delta.stretch <= MAX_STRETCH { 2 } else { 1 });
        for (baseline, &version) in delta.baselines.iter_mut().zip(&seat.versions[..usable.into()]) {
            let age = occupant.version.wrapping_sub(version);
            let Some(row) = history.row(age) else {
                if occupant.owns(version) {
                    rows.ask_for_age(age);
                }
                break;
            };
            *baseline = row;
        }
        delta
    }

    /// Calls `each` with the lane of every word, the word, and its counterparts in the baselines if it has any.
    #[inline(always)]
    pub fn for_each(&self, aligners: &mut [Aligner; 2], mut each: impl FnMut(u32, u32, Option<[u32; 2]>)) {
        let Delta { row, baselines: [newer, older], .. } = *self;
        aligners.iter_mut().for_each(Aligner::restart);
        for (&lane, &word) in row.lanes.iter().zip(row.words) {
            let (newer, older) = (aligners[0].counterpart(newer, lane), aligners[1].counterpart(older, lane));
            each(lane, word, newer.map(|newer| [newer, older.unwrap_or(newer)]));
        }
    }
}

#[derive(Default)]
pub(super) struct Coder {
    pub tape: Tape,
    pub aligners: [Aligner; 2],
    kernel: Kernel,
    /// The ticks of the last row's baselines, and the stretch for them. Most rows have the same.
    stretch: ([u32; 2], u32),
}

impl Coder {
    /// Starts on the rows of a flush.
    pub fn begin(&mut self, tick: u32) {
        self.stretch = ([0; 2], stretch(tick, [0; 2]));
        self.tape.position = 0;
        self.kernel.forget();
    }

    /// Appends the words of a seat's newest row to the tape, and returns its form.
    #[inline(always)]
    pub fn row(&mut self, rows: &Rows, index: u32, seat: &Seat, tick: u32, styles: &[Style]) -> Form {
        let (version, history) = (rows.occupants[index as usize].version, &rows.contents[index as usize].history);
        if self.stretch.0 != seat.ticks {
            self.stretch = (seat.ticks, stretch(tick, seat.ticks));
        }
        let (start, stretch) = (self.tape.position, self.stretch.1);
        let ages = [0, version.wrapping_sub(seat.versions[0]), version.wrapping_sub(seat.versions[1])];
        if seat.baselines == 2
            && stretch <= MAX_STRETCH
            && let Some(versions) = history.alike(ages)
            && self.kernel.run(versions, stretch, styles, &mut self.tape)
        {
            return Form::CalmFromTwo;
        }
        self.tape.position = start;
        self.any_row(rows, index, seat, tick, styles)
    }

    #[inline(never)]
    fn any_row(&mut self, rows: &Rows, index: u32, seat: &Seat, tick: u32, styles: &[Style]) -> Form {
        let (delta, start) = (Delta::of(rows, index, seat, tick), self.tape.position);
        let is_calm = self.words(&delta, true, &rows.protocol.program, styles);
        if !is_calm {
            self.tape.position = start;
            self.words(&delta, false, &rows.protocol.program, styles);
        }
        match delta.baselines.map(|baseline| !baseline.words.is_empty()) {
            [true, is_from_two] => Form::delta(is_from_two, is_calm),
            _ if seat.baselines > 0 && rows.occupants[index as usize].owns(seat.versions[0]) => Form::Whole,
            _ => Form::Named,
        }
    }

    /// Appends the words of a row. If it is to be calm and is not, returns false. A style that `styles` lacks has
    /// its first value.
    pub fn words(&mut self, delta: &Delta<'_>, is_calm: bool, program: &Program, styles: &[Style]) -> bool {
        let mut left_out = 0;
        let each = |lane: u32, word, counterparts: Option<[u32; 2]>| {
            let style = styles.get(style_index(lane, counterparts.is_some())).copied().unwrap_or_default();
            let number = match counterparts {
                Some(counterparts) => error_of(word, style.predict(counterparts, delta.stretch)).into(),
                None => {
                    let code = word_type(program.columns[lane as usize / 2]);
                    let magnitude = code.magnitude(widen(word, code));
                    if style.is_quiet() {
                        return self.tape.put(plain_code(code, magnitude));
                    }
                    magnitude
                }
            };
            if is_calm && style.is_quiet() {
                left_out |= number;
            } else {
                self.tape.put(rice_code(style.parameter(), number));
            }
        };
        with_bit_instructions(
            #[inline(always)]
            || delta.for_each(&mut self.aligners, each),
        );
        left_out == 0
    }
}
