//! The forms that a column can take, and what each costs.
//!
//! [`Tally::cheapest`] is the one cost function: filling a packet asks it for the size, and writing
//! the packet uses the form that it chose.

use super::bits::bit_len;
use super::flatten::{Cell, for_run};

/// The type of a column's values. A value is held as an `i64`, wrapping if it is a large `u64`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    /// The most bits in a magnitude.
    pub width: u32,
    /// The bits in one piece of the plain code; at least 1.
    pub piece: u32,
    pub signed: bool,
}

/// How the values of one column are written in one batch.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Form {
    /// Each in the plain code of its column.
    #[default]
    Plain,
    Constant(i64),
    /// Offsets from `min`, as digits in base `span + 1`, `digits` of them to a number of `bits`.
    Range {
        min: i64,
        span: u64,
        digits: u32,
        bits: u32,
    },
    /// Magnitudes in the Rice code with this parameter.
    Values(u32),
    /// The first value plain, and then differences in the Rice code with this parameter.
    Differences(u32),
}

/// The bits that name a form other than the plain one, which takes 1.
pub(super) const SELECTOR_BITS: u32 = 3;
pub(super) const DIGITS_BITS: u32 = 3;
pub(super) const RICE_BITS: u32 = 6;

impl Column {
    /// A column whose plain code is always `width` bits.
    pub const fn fixed(width: u32) -> Column {
        Column { width, piece: if width == 0 { 1 } else { width }, signed: false }
    }

    pub const fn varying(width: u32, piece: u32) -> Column {
        Column { width, piece, signed: false }
    }

    pub const fn integer(width: u32, signed: bool) -> Column {
        Column { width, piece: if width == 8 { 8 } else { 7 }, signed }
    }

    #[inline(always)]
    pub fn magnitude(self, value: i64) -> u64 {
        if self.signed { zigzag(value) } else { value.cast_unsigned() }
    }

    #[inline(always)]
    pub fn value(self, magnitude: u64) -> i64 {
        if self.signed { unzigzag(magnitude) } else { magnitude.cast_signed() }
    }

    /// The size of the plain code for a magnitude of `len` bits.
    #[inline]
    pub fn plain_bits(self, len: u32) -> u64 {
        let pieces = len.div_ceil(self.piece).max(1);
        u64::from(if pieces * self.piece >= self.width { self.width + pieces - 1 } else { pieces * (self.piece + 1) })
    }

    fn plain_bits_of(self, value: i64) -> u64 {
        self.plain_bits(bit_len(self.magnitude(value)))
    }
}

#[inline(always)]
pub(super) fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63).cast_unsigned()
}

/// [`zigzag`] if `sign` is 1, and the same bits if it is 0, with no branch.
#[inline(always)]
pub(super) fn fold_sign(value: i64, sign: u32) -> u64 {
    (value << sign ^ (value >> 63 & -i64::from(sign))).cast_unsigned()
}

#[inline(always)]
pub(super) fn unzigzag(magnitude: u64) -> i64 {
    (magnitude >> 1).cast_signed() ^ (magnitude & 1).cast_signed().wrapping_neg()
}

/// The bits of a number of `digits` digits in base `span + 1`. Several digits must fit in 32 bits.
#[inline]
pub(super) fn number_bits(span: u64, digits: u32) -> Option<u32> {
    if digits == 1 {
        return Some(bit_len(span));
    }
    let numbers = span.checked_add(1)?.checked_pow(digits)?;
    Some(bit_len(numbers - 1)).filter(|&bits| bits <= 32)
}

/// All that the size of a column depends on, in any form.
#[derive(Clone)]
pub(super) struct Tally {
    pub column: Column,
    pub count: u32,
    first: i64,
    last: i64,
    min: i64,
    max: i64,
    /// How many magnitudes have each bit length.
    values: [u32; 65],
    /// The same for differences, with a difference of 0 for the first value.
    differences: [u32; 65],
}

/// The size of one column, or of several.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    /// In a batch with no forms.
    pub plain: u64,
    /// In the cheapest form, with its header.
    pub formed: u64,
}

impl Tally {
    /// A tally to which `first` is about to be added.
    pub fn new(column: Column, first: i64) -> Tally {
        Tally { column, count: 0, first, last: first, min: first, max: first, values: [0; 65], differences: [0; 65] }
    }

    /// Adds the first of `cells`, and those after it that are of the same column. Returns how many.
    #[inline(always)]
    pub fn add(&mut self, cells: &[Cell]) -> usize {
        let (mut min, mut max, mut last) = (self.min, self.max, self.last);
        let sign = u32::from(self.column.signed);
        let count = for_run(cells, |value| {
            self.values[bit_len(fold_sign(value, sign)) as usize] += 1;
            self.differences[bit_len(zigzag(value.wrapping_sub(last))) as usize] += 1;
            (min, max, last) = (min.min(value), max.max(value), value);
        });
        (self.min, self.max, self.last, self.count) = (min, max, last, self.count + count as u32);
        count
    }

    /// The smallest form, the earliest of equals, and the exact size of the column.
    pub fn cheapest(&self) -> (Form, Cost) {
        let (column, count) = (self.column, u64::from(self.count));
        let span = self.max.wrapping_sub(self.min).cast_unsigned();
        let longest = bit_len(column.magnitude(self.min) | column.magnitude(self.max));
        let values = &self.values[..=longest as usize];
        // The plain code grows only where a length passes a whole number of pieces.
        let pieces = values[1..].chunks(column.piece as usize).zip((1..).step_by(column.piece as usize));
        let sizes = pieces.map(|(counts, len)| u64::from(counts.iter().sum::<u32>()) * column.plain_bits(len));
        let plain = u64::from(values[0]) * column.plain_bits(0) + sizes.sum::<u64>();

        let mut best = (Form::Plain, plain + 1);
        let mut offer = |form: Form, bits: u64| {
            if bits + u64::from(SELECTOR_BITS) < best.1 {
                best = (form, bits + u64::from(SELECTOR_BITS));
            }
            best.1
        };
        if span == 0 {
            offer(Form::Constant(self.min), column.plain_bits_of(self.min));
        }
        let (parameter, bits) = cheapest_rice(values, 0, count);
        offer(Form::Values(parameter), u64::from(RICE_BITS) + bits);
        if span != 0 {
            let differences = &self.differences[..=(bit_len(span) as usize + 1).min(64)];
            let (parameter, bits) = cheapest_rice(differences, 1, count - 1);
            let header = u64::from(RICE_BITS) + column.plain_bits_of(self.first);
            let least = offer(Form::Differences(parameter), header + bits);

            let header = column.plain_bits_of(self.min) + column.plain_bits(bit_len(span)) + u64::from(DIGITS_BITS);
            // No number of digits saves a whole bit for each.
            let may_win = header + count * u64::from(bit_len(span) - 1) < least;
            for digits in (1..=1 << DIGITS_BITS).take_while(|_| may_win) {
                let Some(bits) = number_bits(span, digits) else { break };
                let numbers = u64::from(self.count.div_ceil(digits));
                offer(Form::Range { min: self.min, span, digits, bits }, header + numbers * u64::from(bits));
            }
        }
        (best.0, Cost { plain, formed: best.1 })
    }
}

/// The best parameter for `count` numbers with these bit lengths, less `uncoded` zeros, and their size.
///
/// With parameter `k`, a number of `b` bits takes `k + 1` bits if `b <= k`, and else `2b - k`. So
/// raising `k` costs a bit for each `b <= k` and saves one for each `b > k + 1`, which is convex.
fn cheapest_rice(lengths: &[u32], uncoded: u64, count: u64) -> (u32, u64) {
    let mut short = u64::from(lengths[0]) - uncoded;
    let mut bits = short + lengths.iter().zip(0..).map(|(&count, len)| 2 * len * u64::from(count)).sum::<u64>();
    let mut parameter = 0;
    for &next in &lengths[1..] {
        let long = count - short - u64::from(next);
        if long <= short {
            break;
        }
        (bits, short, parameter) = (bits + short - long, short + u64::from(next), parameter + 1);
    }
    (parameter, bits)
}
