//! Tells the decoder two things that a stored schema knows and MessagePack does not: whether a range includes its end,
//! and the sign of a 128-bit number.
//!
//! Hints exist only in the MessagePack that a load makes when the adapter is put on a value, and are never stored. The
//! encoder otherwise writes the shortest header for a value, so a hint is a header that is longer than it need be.

use rmp::Marker;
use serde::ser::{Serialize, Serializer};

/// What is known of a range or a 128-bit number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hint {
    /// A struct of `start` and `end` that is no `RangeInclusive`.
    Exclusive,
    Inclusive,
    Negative,
    /// A number that is too large for an `i128`.
    Huge,
}

impl Hint {
    const ALL: [Hint; 4] = [Hint::Exclusive, Hint::Inclusive, Hint::Negative, Hint::Huge];

    /// The name of the newtype that asks the encoder for this hint.
    fn name(self) -> &'static str {
        match self {
            Hint::Exclusive => "relayout hint: exclusive",
            Hint::Inclusive => "relayout hint: inclusive",
            Hint::Negative => "relayout hint: negative",
            Hint::Huge => "relayout hint: huge",
        }
    }

    pub(super) fn named(name: &str) -> Option<Hint> {
        Hint::ALL.into_iter().find(|hint| hint.name() == name)
    }

    /// The length of the shortest header of the value, and the header that replaces it.
    pub(super) fn headers(self) -> (usize, Vec<u8>) {
        match self {
            Hint::Exclusive => (1, vec![Marker::Map16.to_u8(), 0, 2]),
            Hint::Inclusive => (1, vec![Marker::Map32.to_u8(), 0, 0, 0, 2]),
            Hint::Negative => (2, vec![Marker::Bin16.to_u8(), 0, 16]),
            Hint::Huge => (2, vec![Marker::Bin32.to_u8(), 0, 0, 0, 16]),
        }
    }

    /// Whether the bytes of a value start with this hint.
    pub(super) fn is_on(self, value: &[u8]) -> bool {
        value.starts_with(&self.headers().1)
    }

    /// Why a value with this hint does not fit the other kind of range or number.
    pub(super) fn misfit(self) -> &'static str {
        match self {
            Hint::Exclusive => "the stored range does not include its end, so it cannot become a RangeInclusive",
            Hint::Inclusive => "the stored range includes its end, so it cannot become a Range",
            Hint::Negative => "the stored number is negative, so it does not fit in u128",
            Hint::Huge => "the stored number does not fit in i128",
        }
    }
}

/// Writes a value with a hint. The value must be a map of two entries or a 128-bit number, as the hint says.
pub(crate) struct Hinted<T>(pub Hint, pub T);

impl<T: Serialize> Serialize for Hinted<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_newtype_struct(self.0.name(), &self.1)
    }
}
