//! Converts a number to another type, and says whether it stayed the same.

use std::fmt;

use super::schema::Num;

/// A stored number of any type.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Unsigned(u128),
    Negative(i128),
    F32(f32),
    F64(f64),
}

/// The result of converting a number. The `u128` holds the bits of the new type in its low bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Exact(u128),
    /// An `f64` had no exact `f32`, and these are the bits of the nearest one.
    Rounded(u128),
    DoesNotFit,
}

impl Number {
    /// Decodes a number of the type `num`. `bits` must hold it in its low bytes, with zeros above.
    #[inline]
    pub fn from_bits(num: Num, bits: u128) -> Number {
        let unused = 128 - 8 * num.size();
        let signed = (bits << unused).cast_signed() >> unused;
        match num {
            Num::F32 => Number::F32(f32::from_bits(bits as u32)),
            Num::F64 => Number::F64(f64::from_bits(bits as u64)),
            _ if num.is_signed() && signed < 0 => Number::Negative(signed),
            _ => Number::Unsigned(bits),
        }
    }

    #[inline]
    pub fn to(self, num: Num) -> Outcome {
        let fits = |fits: bool, bits: u128| if fits { Outcome::Exact(bits) } else { Outcome::DoesNotFit };
        match (self, num) {
            (Number::F32(value), Num::F32) => Outcome::Exact(value.to_bits().into()),
            (Number::F32(value), _) => Number::F64(value.into()).to(num),
            (Number::F64(value), Num::F64) => Outcome::Exact(value.to_bits().into()),
            (Number::F64(value), Num::F32) => {
                let nearest = value as f32;
                if value.is_nan() || f64::from(nearest) == value {
                    Outcome::Exact(nearest.to_bits().into())
                } else if nearest.is_finite() {
                    Outcome::Rounded(nearest.to_bits().into())
                } else {
                    Outcome::DoesNotFit
                }
            }
            (Number::F64(value), _) => Number::whole(value).map_or(Outcome::DoesNotFit, |whole| whole.to(num)),
            (Number::Unsigned(value), Num::F32) => fits(digits(value) <= 24, (value as f32).to_bits().into()),
            (Number::Unsigned(value), Num::F64) => fits(digits(value) <= 53, (value as f64).to_bits().into()),
            (Number::Negative(value), Num::F32) => {
                fits(digits(value.unsigned_abs()) <= 24, (value as f32).to_bits().into())
            }
            (Number::Negative(value), Num::F64) => {
                fits(digits(value.unsigned_abs()) <= 53, (value as f64).to_bits().into())
            }
            (Number::Unsigned(value), _) => {
                fits(value <= u128::MAX >> (128 - 8 * num.size() + usize::from(num.is_signed())), value)
            }
            (Number::Negative(value), _) => {
                fits(num.is_signed() && value >= i128::MIN >> (128 - 8 * num.size()), value.cast_unsigned())
            }
        }
    }

    /// Returns the float as an integer, if it is a whole number that fits in an `i128` or a `u128`.
    fn whole(value: f64) -> Option<Number> {
        const TWO_TO_127: f64 = (1u128 << 127) as f64;
        if value.fract() != 0.0 || !(-TWO_TO_127..2.0 * TWO_TO_127).contains(&value) {
            None
        } else if value < 0.0 {
            Some(Number::Negative(value as i128))
        } else {
            Some(Number::Unsigned(value as u128))
        }
    }
}

/// Counts the bits from the highest set bit to the lowest set bit. A float holds the integer exactly if its
/// significand has that many bits.
fn digits(value: u128) -> u32 {
    128u32.saturating_sub(value.leading_zeros() + value.trailing_zeros())
}

impl Num {
    /// Whether every value of this type is exactly a value of `other`.
    pub(crate) fn always_fits(self, other: Num) -> bool {
        let wider = other.size() > self.size();
        self == other
            || match (self.is_float(), other.is_float()) {
                (true, false) => false,
                (_, true) => wider,
                (false, false) => wider && (other.is_signed() || !self.is_signed()),
            }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Unsigned(value) => write!(f, "{value}"),
            Number::Negative(value) => write!(f, "{value}"),
            Number::F32(value) => write!(f, "{value:?}"),
            Number::F64(value) => write!(f, "{value:?}"),
        }
    }
}
