//! The heads of a packet's rows, which say whose row each is and how its words are written.

use super::header::too_new;
use super::sink::{Sink, U32, U64, measure, rice_up_to};
use crate::error::Result;
use crate::packet::wire::bits::{BitReader, bit_len};
use crate::packet::wire::codes::read_plain;
use crate::packet::wire::fault;

const FORM_BITS: u32 = 3;

/// How a row is sent. In a *calm* delta, the words of quiet lanes are as predicted, and are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    CalmFromTwo,
    FromTwo,
    CalmFromOne,
    FromOne,
    /// All the words are in the plain code, and the key is that of the baseline.
    Whole,
    /// All the words are in the plain code, and the head has the key.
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
        out.plain(U32, self.generation.into());
    }
}

/// How the gaps between the seats of a packet are written. With 0, a usual row in the next seat takes one bit.
/// Any other spacing is one more than the parameter of the gaps' Rice code.
#[derive(Clone, Copy)]
pub(crate) struct Spacing(u32);

impl Spacing {
    /// Chooses the spacing for `rows` rows that skip `skipped` seats in all.
    pub fn suiting(rows: usize, skipped: usize) -> Spacing {
        Spacing(if 4 * skipped < rows { 0 } else { bit_len((skipped / rows.max(1)) as u64).max(1) })
    }

    /// Writes what comes before the heads of `count` rows.
    pub fn write(self, count: usize, out: &mut impl Sink) {
        out.rice(1, self.0.into());
        out.rice(3, count as u64);
    }

    /// Writes a head. `gap` is the number of seats between this row and the previous one.
    #[inline(always)]
    pub fn write_head(self, gap: u32, form: Form, identity: impl FnOnce() -> Identity, out: &mut impl Sink) {
        let is_usual = form == Form::CalmFromTwo;
        match self.0.checked_sub(1) {
            None if is_usual && gap == 0 => return out.bits(1, 1),
            None => {
                out.bits(0, 1);
                out.rice(0, gap.into());
            }
            Some(parameter) => {
                out.rice(parameter, gap.into());
                out.bits(is_usual.into(), 1);
                if is_usual {
                    return;
                }
            }
        }
        out.bits(form as u64, FORM_BITS);
        if form == Form::Named {
            identity().write(out);
        }
    }
}

/// Returns the most bits that the spacing, a count of one and a head without a key take, in a table of this many seats.
pub(crate) fn max_unnamed_head(seats: usize) -> usize {
    let widest = Spacing::suiting(1, seats);
    let head = |spacing: Spacing| measure(|out| spacing.write_head(seats as u32, Form::Whole, Identity::default, out));
    measure(|out| widest.write(1, out)) + head(Spacing(0)).max(head(widest))
}

pub(crate) struct Head {
    pub seat: u32,
    pub form: Form,
    /// It is present if the form is [`Form::Named`].
    pub identity: Option<Identity>,
}

/// Reads the spacing, the count and the heads. Each head takes a bit of the input at least, which bounds their memory.
pub(crate) fn read_heads(input: &mut BitReader<'_>, max: u64) -> Result<Vec<Head>> {
    let spacing = rice_up_to(32, 1, input)? as u32;
    let (mut heads, mut next) = (Vec::new(), 0);
    for _ in 0..rice_up_to(max, 3, input)? {
        let (gap, is_usual) = match spacing.checked_sub(1) {
            None if input.take(1) == 1 => (0, true),
            None => (rice_up_to(u32::MAX.into(), 0, input)?, false),
            Some(parameter) => (rice_up_to(u32::MAX.into(), parameter, input)?, input.take(1) == 1),
        };
        let form = *Form::ALL.get(if is_usual { 0 } else { input.take(FORM_BITS) as usize }).ok_or_else(too_new)?;
        let identity = (form == Form::Named)
            .then(|| Identity { key: read_plain(U64, input), generation: read_plain(U32, input) as u32 });
        let seat = u32::try_from(next + gap).ok().filter(|_| !input.is_overrun());
        heads.push(Head {
            seat: seat.ok_or_else(|| fault("it ends early, or a seat is out of range"))?,
            form,
            identity,
        });
        next += gap + 1;
    }
    Ok(heads)
}
