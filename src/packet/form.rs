//! The forms that a column can take, and what each costs.
//!
//! [`Tally::cheapest`] is the one cost function: filling a packet asks it for the size, and writing
//! the packet uses the form that it chose.

use super::bits::bit_len;
use super::cell::{Cell, for_run};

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
        self.bits_of_pieces(len.div_ceil(self.piece).max(1))
    }

    #[inline]
    fn bits_of_pieces(self, pieces: u32) -> u64 {
        u64::from(if pieces * self.piece >= self.width { self.width + pieces - 1 } else { pieces * (self.piece + 1) })
    }

    #[inline(always)]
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
    seen: Seen,
    zeros: Zeros,
}

/// The part of a tally that stays in registers while values are added.
#[derive(Clone, Copy)]
struct Seen {
    last: i64,
    min: i64,
    max: i64,
}

#[derive(Clone)]
struct Zeros {
    /// How many magnitudes have each number of leading zeros.
    values: [u32; 65],
    /// The same for differences, with a difference of 0 for the first value.
    differences: [u32; 65],
}

impl Zeros {
    #[inline(always)]
    fn add(&mut self, seen: &mut Seen, value: i64, sign: u32) {
        self.values[fold_sign(value, sign).leading_zeros() as usize] += 1;
        self.differences[zigzag(value.wrapping_sub(seen.last)).leading_zeros() as usize] += 1;
        *seen = Seen { last: value, min: seen.min.min(value), max: seen.max.max(value) };
    }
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
        let seen = Seen { last: first, min: first, max: first };
        Tally { column, count: 0, first, seen, zeros: Zeros { values: [0; 65], differences: [0; 65] } }
    }

    /// Adds the first of `cells`, or the run of bytes that it starts. Returns how many cells that was.
    #[inline(always)]
    pub fn add(&mut self, cells: &[Cell]) -> usize {
        let (mut seen, mut count, sign) = (self.seen, self.count, self.column.signed.into());
        let taken = for_run(cells, |value| {
            self.zeros.add(&mut seen, value, sign);
            count += 1;
        });
        (self.seen, self.count) = (seen, count);
        taken
    }

    /// Adds a column of a grid, which has `count` values.
    #[inline(always)]
    pub fn add_all(&mut self, values: impl Iterator<Item = i64> + Clone, count: u32) {
        let mut seen = self.seen;
        if values.clone().all(|value| value == seen.last) {
            self.zeros.values[self.column.magnitude(seen.last).leading_zeros() as usize] += count;
            self.zeros.differences[64] += count;
        } else if self.column.signed {
            for value in values {
                self.zeros.add(&mut seen, value, 1);
            }
        } else {
            for value in values {
                self.zeros.add(&mut seen, value, 0);
            }
        }
        (self.seen, self.count) = (seen, self.count + count);
    }

    /// The smallest form, the earliest of equals, and the exact size of the column.
    #[inline(always)]
    pub fn cheapest(&self) -> (Form, Cost) {
        let (column, count, Seen { min, max, .. }) = (self.column, u64::from(self.count), self.seen);
        let span = max.wrapping_sub(min).cast_unsigned();
        let values = &self.zeros.values[(column.magnitude(min) | column.magnitude(max)).leading_zeros() as usize..];
        let plain = plain_size(column, values, count);

        let mut best = (Form::Plain, plain + 1);
        let mut offer = |form: Form, bits: u64| {
            if bits + u64::from(SELECTOR_BITS) < best.1 {
                best = (form, bits + u64::from(SELECTOR_BITS));
            }
            best.1
        };
        if span == 0 {
            offer(Form::Constant(min), column.plain_bits_of(min));
        }
        let (parameter, bits) = cheapest_rice(values, count);
        offer(Form::Values(parameter), u64::from(RICE_BITS) + bits);
        if span != 0 {
            let differences = &self.zeros.differences[span.leading_zeros().saturating_sub(1) as usize..];
            let (parameter, bits) = cheapest_rice(differences, count - 1);
            let header = u64::from(RICE_BITS) + column.plain_bits_of(self.first);
            let least = offer(Form::Differences(parameter), header + bits);

            let header = column.plain_bits_of(min) + column.plain_bits(bit_len(span)) + u64::from(DIGITS_BITS);
            // No number of digits saves a whole bit for each.
            let may_win = header + count * u64::from(bit_len(span) - 1) < least;
            for digits in (1..=1 << DIGITS_BITS).take_while(|_| may_win) {
                let Some(bits) = number_bits(span, digits) else { break };
                let numbers = u64::from(self.count.div_ceil(digits));
                offer(Form::Range { min, span, digits, bits }, header + numbers * u64::from(bits));
            }
        }
        (best.0, Cost { plain, formed: best.1 })
    }
}

/// The size of `count` numbers in the plain code. `lengths` counts those of each bit length, down to 0.
#[inline(always)]
fn plain_size(column: Column, lengths: &[u32], count: u64) -> u64 {
    let (mut size, mut longer, mut counted) = (0, 0, 0);
    let mut pieces = (lengths.len() as u32 - 1).div_ceil(column.piece);
    // The code grows only where a length passes a whole number of pieces.
    while pieces > 1 {
        let end = lengths.len() - 1 - ((pieces - 1) * column.piece) as usize;
        let these = u64::from(lengths[counted..end].iter().sum::<u32>());
        (size, longer) = (size + these * column.bits_of_pieces(pieces), longer + these);
        (counted, pieces) = (end, pieces - 1);
    }
    size + (count - longer) * column.bits_of_pieces(1)
}

/// The least of the best parameters for `count` numbers, and their size. `lengths` counts those of
/// each bit length, down to 0; that last count is not used.
///
/// With parameter `k`, a number of `b` bits takes `k + 1` bits if `b <= k`, and else `2b - k`. So
/// lowering `k` saves a bit for each `b < k` and costs one for each `b > k`, which is convex.
#[inline(always)]
fn cheapest_rice(lengths: &[u32], count: u64) -> (u32, u64) {
    let mut parameter = lengths.len() as u32 - 1;
    let (mut bits, mut long) = (count * u64::from(parameter + 1), 0);
    for &equal in &lengths[..parameter as usize] {
        let short = count - long - u64::from(equal);
        if long > short {
            break;
        }
        (bits, long, parameter) = (bits + long - short, long + u64::from(equal), parameter - 1);
    }
    (parameter, bits)
}
