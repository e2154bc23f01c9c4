//! The kinds of stored type, and the number that the format gives each. Both stored schemas and the shapes of
//! Rust types use them.

use super::Measure;

/// A stored number type. The discriminant is the number of its kind in a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Num {
    U8 = 1,
    U16,
    U32,
    U64,
    U128,
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
}

impl Num {
    pub(crate) fn from_code(code: u8) -> Option<Num> {
        use Num::*;
        let all = [U8, U16, U32, U64, U128, I8, I16, I32, I64, I128, F32, F64];
        all.get(usize::from(code).checked_sub(1)?).copied()
    }

    pub(crate) const fn size(self) -> usize {
        match self {
            Num::U8 | Num::I8 => 1,
            Num::U16 | Num::I16 => 2,
            Num::U32 | Num::I32 | Num::F32 => 4,
            Num::U64 | Num::I64 | Num::F64 => 8,
            Num::U128 | Num::I128 => 16,
        }
    }

    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Num::F32 | Num::F64)
    }

    /// True for the signed integers only.
    pub(crate) const fn is_signed(self) -> bool {
        matches!(self, Num::I8 | Num::I16 | Num::I32 | Num::I64 | Num::I128)
    }

    pub(crate) fn name(self) -> &'static str {
        ["u8", "u16", "u32", "u64", "u128", "i8", "i16", "i32", "i64", "i128", "f32", "f64"][self as usize - 1]
    }
}

/// A stored type with no other type inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Leaf {
    Num(Num),
    NonZero(Num),
    Bool,
    Char,
    Str,
    Duration,
}

impl Leaf {
    pub(crate) const fn code(self) -> u8 {
        match self {
            Leaf::Num(num) => num as u8,
            Leaf::NonZero(num) => code::NON_ZERO + num as u8,
            Leaf::Bool => 13,
            Leaf::Char => 14,
            Leaf::Str => 15,
            Leaf::Duration => 16,
        }
    }

    pub(crate) fn from_code(code: u8) -> Option<Leaf> {
        let non_zero = code.checked_sub(code::NON_ZERO).and_then(Num::from_code);
        let others = [Leaf::Bool, Leaf::Char, Leaf::Str, Leaf::Duration];
        (Num::from_code(code).map(Leaf::Num))
            .or(non_zero.filter(|num| !num.is_float()).map(Leaf::NonZero))
            .or(others.into_iter().find(|leaf| leaf.code() == code))
    }

    pub(crate) const fn measure(self) -> Measure {
        match self {
            Leaf::Num(num) => Measure::scalar(num.size(), num.size(), true),
            Leaf::NonZero(num) => Measure::scalar(num.size(), num.size(), false),
            Leaf::Bool => Measure::scalar(1, 1, false),
            Leaf::Char => Measure::scalar(4, 4, false),
            Leaf::Str => Measure::pointer(8),
            Leaf::Duration => Measure::scalar(16, 8, false),
        }
    }

    pub(crate) fn name(self) -> String {
        match self {
            Leaf::Num(num) => num.name().to_owned(),
            Leaf::NonZero(num) => format!("NonZero<{}>", num.name()),
            Leaf::Bool => "bool".to_owned(),
            Leaf::Char => "char".to_owned(),
            Leaf::Str => "String".to_owned(),
            Leaf::Duration => "Duration".to_owned(),
        }
    }
}

/// A kind of collection. The discriminant is the number of that kind in a schema. Each element of a map is a
/// pair of a key and a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Seq {
    List = 35,
    Set,
    Map,
    OrderedSet,
    OrderedMap,
}

impl Seq {
    pub(crate) fn from_code(code: u8) -> Option<Seq> {
        let all = [Seq::List, Seq::Set, Seq::Map, Seq::OrderedSet, Seq::OrderedMap];
        all.into_iter().find(|&seq| seq as u8 == code)
    }

    pub(crate) const fn is_map(self) -> bool {
        matches!(self, Seq::Map | Seq::OrderedMap)
    }

    /// Whether the elements keep their insertion order, with a sorted index beside them.
    pub(crate) const fn has_index(self) -> bool {
        matches!(self, Seq::OrderedSet | Seq::OrderedMap)
    }

    pub(crate) const fn measure(self) -> Measure {
        Measure::pointer(if self.has_index() { 16 } else { 8 })
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Seq::List => "Vec",
            Seq::Set => "Set",
            Seq::Map => "Map",
            Seq::OrderedSet => "OrderedSet",
            Seq::OrderedMap => "OrderedMap",
        }
    }
}

/// How the fields of a struct or variant are written. The discriminant is its byte in a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// No fields, and no brackets.
    Unit,
    /// One unnamed field, in a struct or variant.
    Newtype,
    /// Unnamed fields.
    Tuple,
    /// Named fields.
    Named,
    /// The named fields of a range that includes its end. This style gives `a..=b` another digest than
    /// `a..b`.
    Inclusive,
}

impl Style {
    pub(crate) fn from_code(code: u8) -> Option<Style> {
        let all = [Style::Unit, Style::Newtype, Style::Tuple, Style::Named, Style::Inclusive];
        all.get(usize::from(code)).copied()
    }

    pub(crate) const fn is_named(self) -> bool {
        matches!(self, Style::Named | Style::Inclusive)
    }
}

/// The numbers of the kinds that are not discriminants of [`Num`] or [`Seq`], nor given by [`Leaf::code`].
pub(crate) mod code {
    /// The kind of a non-zero integer is this number plus the kind of the integer.
    pub(crate) const NON_ZERO: u8 = 16;
    pub(crate) const OPTION: u8 = 32;
    pub(crate) const BOX: u8 = 33;
    pub(crate) const ARRAY: u8 = 34;
    pub(crate) const STRUCT: u8 = 40;
    pub(crate) const ENUM: u8 = 41;
}

/// The most variants that an enum may have.
pub(crate) const MAX_VARIANTS: usize = 1 << 16;

/// Returns the size in bytes of the tag of an enum with this many variants.
pub(crate) const fn tag_size(variants: usize) -> usize {
    if variants <= 256 { 1 } else { 2 }
}
