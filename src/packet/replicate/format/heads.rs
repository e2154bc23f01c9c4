//! The heads of a packet's rows, which say whose row each is and how its words are written.

use super::sink::{Sink, U64, rice_up_to};
use crate::error::Result;
use crate::packet::wire::bits::{BitReader, bit_len};
use crate::packet::wire::codes::read_plain;
use crate::packet::wire::column::ColumnType;
use crate::packet::wire::{fault, too_new};

const FORM_BITS: u32 = 3;
/// The parameter of the Rice code for the seat of a packet's first row.
const FIRST_SEAT: u32 = 3;
const GENERATION: ColumnType = ColumnType::varying(32, 3);
/// A spacing, a count and a first run take at most this many bits more than those of a lone row.
pub(crate) const MAX_SPACING_BITS: usize = 80;

/// How a row is sent. In a *calm* delta, the words of quiet lanes are as predicted, and are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    CalmFromTwo,
    FromTwo,
    CalmFromOne,
    FromOne,
    /// No word is predicted, and the key is that of the baseline.
    Whole,
    /// No word is predicted, and the head has the key.
    Named,
    Removed,
}

impl Form {
    const ALL: [Form; 7] =
        [Form::CalmFromTwo, Form::FromTwo, Form::CalmFromOne, Form::FromOne, Form::Whole, Form::Named, Form::Removed];

    #[inline(always)]
    pub fn delta(is_from_two: bool, is_calm: bool) -> Form {
        Form::ALL[usize::from(!is_from_two) * 2 + usize::from(!is_calm)]
    }

    /// How many baselines the words are predicted from.
    pub fn baselines(self) -> usize {
        match self {
            Form::CalmFromTwo | Form::FromTwo => 2,
            Form::CalmFromOne | Form::FromOne => 1,
            _ => 0,
        }
    }

    pub fn is_calm(self) -> bool {
        matches!(self, Form::CalmFromTwo | Form::CalmFromOne)
    }
}

/// Says whose row a seat holds. The generation tells a key that was removed and set again from its earlier self.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Identity {
    pub key: u64,
    pub generation: u32,
}

impl Identity {
    pub fn write(self, out: &mut impl Sink) {
        out.plain(U64, self.key);
        out.plain(GENERATION, self.generation.into());
    }
}

/// Whether a row needs no head of its own, if the spacing allows runs.
#[inline(always)]
pub(crate) fn continues_run(gap: u32, form: Form) -> bool {
    gap == 0 && form == Form::CalmFromTwo
}

/// The parameters of the Rice codes in the heads of a packet.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spacing {
    /// For the number of seats that are skipped before a row.
    gaps: u32,
    /// For the *run* after each head: the number of rows that follow with no heads. With `None`, there are no runs.
    runs: Option<u32>,
}

impl Spacing {
    /// Chooses the spacing for `rows` rows that skip `skipped` seats in all, of which `in_runs` continue a run.
    pub fn suiting(rows: usize, skipped: usize, in_runs: usize) -> Spacing {
        let parameter = |total: usize, count: usize| bit_len((total / count.max(1)) as u64 / 2);
        let runs = (3 * in_runs > rows).then(|| parameter(in_runs, rows - in_runs));
        Spacing { gaps: parameter(skipped, if runs.is_some() { rows - in_runs } else { rows }), runs }
    }

    pub fn has_runs(self) -> bool {
        self.runs.is_some()
    }

    /// Writes what comes before the heads of `count` rows.
    pub fn write(self, count: usize, out: &mut impl Sink) {
        out.rice(0, self.gaps.into());
        out.rice(1, self.runs.map_or(0, |runs| runs + 1).into());
        out.rice(3, count as u64);
    }

    /// Writes a head, apart from its run. `previous` is the seat of the row before it in the packet.
    #[inline(always)]
    pub fn write_head(
        self,
        seat: u32,
        previous: Option<u32>,
        form: Form,
        identity: impl FnOnce() -> Identity,
        out: &mut impl Sink,
    ) {
        match previous {
            Some(previous) => out.rice(self.gaps, (seat - previous - 1).into()),
            None => out.rice(FIRST_SEAT, seat.into()),
        }
        if form == Form::CalmFromTwo {
            return out.bits(1, 1);
        }
        out.bits((form as u64 - 1) << 1, 1 + FORM_BITS);
        if form == Form::Named {
            identity().write(out);
        }
    }

    #[inline(always)]
    pub fn write_run(self, rows: usize, out: &mut impl Sink) {
        if let Some(parameter) = self.runs {
            out.rice(parameter, rows as u64);
        }
    }

    /// Writes all that comes before the words of a row that is alone in its packet or transfer.
    pub fn write_lone(seat: u32, form: Form, identity: impl FnOnce() -> Identity, out: &mut impl Sink) {
        Spacing::default().write(1, out);
        Spacing::default().write_head(seat, None, form, identity, out);
    }
}

pub(crate) struct Head {
    pub seat: u32,
    pub form: Form,
    /// It is present if the form is [`Form::Named`].
    pub identity: Option<Identity>,
}

/// Reads the spacing and the count, and returns a head for each row, of which there may be at most `max`.
pub(crate) fn read_heads(input: &mut BitReader<'_>, max: u64) -> Result<Vec<Head>> {
    let gaps = rice_up_to(31, 0, input)? as u32;
    let runs = (rice_up_to(32, 1, input)? as u32).checked_sub(1);
    let (mut heads, mut next, mut left) = (Vec::new(), 0, rice_up_to(max, 3, input)?);
    while left > 0 {
        let seat = next + rice_up_to(u32::MAX.into(), if heads.is_empty() { FIRST_SEAT } else { gaps }, input)?;
        let form = if input.take(1) == 1 { 0 } else { input.take(FORM_BITS) as usize + 1 };
        let form = *Form::ALL.get(form).ok_or_else(too_new)?;
        let identity = (form == Form::Named)
            .then(|| Identity { key: read_plain(U64, input), generation: read_plain(GENERATION, input) as u32 });
        let run = runs.map_or(Ok(0), |parameter| rice_up_to(left - 1, parameter, input))?;
        let last = u32::try_from(seat + run).ok().filter(|_| !input.is_overrun());
        let (first, last) = (seat as u32, last.ok_or_else(|| fault("it ends early, or a seat is out of range"))?);
        heads.push(Head { seat: first, form, identity });
        heads.extend((first..last).map(|before| Head { seat: before + 1, form: Form::CalmFromTwo, identity: None }));
        (next, left) = (seat + run + 1, left - run - 1);
    }
    Ok(heads)
}
