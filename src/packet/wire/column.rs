//! The type of a column, and the forms in which its values can be written.

use super::bits::bit_len;

/// The type of a column's values. Every value is held as an `i64`, so a large `u64` wraps around.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ColumnType {
    /// The most bits in a magnitude.
    pub width: u32,
    /// The bits in one piece of the plain code; at least 1.
    pub piece: u32,
    pub signed: bool,
}

/// How the values of one column are written in one batch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum ColumnForm {
    /// Each value is written in the plain code of its column.
    #[default]
    Plain,
    Constant(i64),
    /// Each value is an offset from `min`. The offsets are digits in base `span + 1`, and each group of
    /// `digits` of them is written as one number of `bits` bits.
    Range {
        min: i64,
        span: u64,
        digits: u32,
        bits: u32,
    },
    /// The magnitude of each value is written in the Rice code with this parameter.
    Values(u32),
    /// The first value is written in the plain code. Each later one is written as its difference from the
    /// previous value, in the Rice code with this parameter.
    Differences(u32),
}

/// How many bits select a form in a column's header. The plain form takes only 1.
pub(crate) const SELECTOR_BITS: u32 = 3;
pub(crate) const DIGITS_BITS: u32 = 3;
pub(crate) const RICE_BITS: u32 = 6;

/// The code for the number of messages in a batch, which is stored less one.
pub(crate) const MESSAGE_COUNT: ColumnType = ColumnType::varying(32, 4);

impl ColumnType {
    /// A column whose plain code is always `width` bits.
    pub const fn fixed(width: u32) -> ColumnType {
        ColumnType { width, piece: if width == 0 { 1 } else { width }, signed: false }
    }

    pub const fn varying(width: u32, piece: u32) -> ColumnType {
        ColumnType { width, piece, signed: false }
    }

    pub const fn integer(width: u32, signed: bool) -> ColumnType {
        ColumnType { width, piece: if width == 8 { 8 } else { 7 }, signed }
    }

    #[inline(always)]
    pub fn magnitude(self, value: i64) -> u64 {
        if self.signed { zigzag(value) } else { value.cast_unsigned() }
    }

    #[inline(always)]
    pub fn value(self, magnitude: u64) -> i64 {
        if self.signed { unzigzag(magnitude) } else { magnitude.cast_signed() }
    }

    /// Returns the size in bits of the plain code for a magnitude of `len` significant bits.
    #[inline]
    pub fn plain_bits(self, len: u32) -> u64 {
        self.bits_of_pieces(len.div_ceil(self.piece).max(1))
    }

    #[inline]
    pub fn bits_of_pieces(self, pieces: u32) -> u64 {
        u64::from(if pieces * self.piece >= self.width { self.width + pieces - 1 } else { pieces * (self.piece + 1) })
    }

    #[inline(always)]
    pub fn plain_bits_of(self, value: i64) -> u64 {
        self.plain_bits(bit_len(self.magnitude(value)))
    }
}

#[inline(always)]
pub(crate) fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63).cast_unsigned()
}

/// Returns [`zigzag`] of the value if `sign` is 1, and the value unchanged if it is 0, without branching.
#[inline(always)]
pub(crate) fn fold_sign(value: i64, sign: u32) -> u64 {
    (value << sign ^ (value >> 63 & -i64::from(sign))).cast_unsigned()
}

#[inline(always)]
pub(crate) fn unzigzag(magnitude: u64) -> i64 {
    (magnitude >> 1).cast_signed() ^ (magnitude & 1).cast_signed().wrapping_neg()
}

/// Returns the width of a number that has `digits` digits in base `span + 1`. Returns `None` if there are
/// several digits and they do not fit in 32 bits.
#[inline]
pub(crate) fn number_bits(span: u64, digits: u32) -> Option<u32> {
    if digits == 1 {
        return Some(bit_len(span));
    }
    let numbers = span.checked_add(1)?.checked_pow(digits)?;
    Some(bit_len(numbers - 1)).filter(|&bits| bits <= 32)
}
