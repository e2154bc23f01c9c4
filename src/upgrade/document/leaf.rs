//! Reads a value with no parts from a document.

use super::Dialect;
use super::blob::Item;
use super::float::{narrow, parse_f32, parse_f64};
use super::tree::Tree;
use crate::error::{Error, Result};
use crate::stored::{Leaf, Num, Number, Outcome};

/// Checks a value against the type of a leaf.
pub(super) fn leaf(tree: Tree, leaf: Leaf, dialect: Dialect) -> Result<Item> {
    let is_dump = matches!(dialect, Dialect::Dump { .. });
    let bits = match (leaf, tree) {
        (Leaf::Str, Tree::Text(text)) => return Ok(Item::Text(text)),
        (Leaf::Str, tree) if is_dump && tree.number().is_some() => {
            return Err(with_cause(tree.is_not("String"), "put it in quotes"));
        }
        (Leaf::Bool, Tree::Bool(value)) => value.into(),
        // JSON spells the keys of a map as strings.
        (Leaf::Bool, Tree::Text(text)) if is_dump && matches!(&*text, "true" | "false") => (&*text == "true").into(),
        (Leaf::Char, Tree::Text(text)) if text.chars().count() == 1 => text.chars().map(u128::from).sum(),
        // The schema has an `f64` here: see `Drafts::widen_floats`.
        (Leaf::Num(Num::F32), tree) if !is_dump => number(&tree, Num::F64, dialect)?,
        (Leaf::Num(num), tree) => number(&tree, num, dialect)?,
        (Leaf::NonZero(num), tree) => match number(&tree, num, dialect)? {
            0 => return Err(tree.is_not(leaf.name())),
            bits => bits,
        },
        (Leaf::Duration, tree) => duration(&tree, dialect)?,
        (_, tree) => return Err(tree.is_not(leaf.name())),
    };
    Ok(Item::Bits(u128::to_le_bytes(bits)))
}

fn number(tree: &Tree, num: Num, dialect: Dialect) -> Result<u128> {
    let number = match (tree, dialect) {
        // MessagePack has no 128-bit numbers, so serde stores them as 16 bytes, and not whether they are signed.
        (Tree::Bytes(bytes), _) if !num.is_float() => {
            let wide = if num.is_signed() { Num::I128 } else { Num::U128 };
            let bytes = bytes.as_array().ok_or_else(|| tree.is_not(num.name()))?;
            Number::from_bits(wide, u128::from_be_bytes(*bytes))
        }
        (_, Dialect::Dump { .. }) => edited_number(tree, num)?,
        (_, Dialect::Adapter(_)) => tree.number().ok_or_else(|| tree.is_not(num.name()))?,
    };
    match number.to(num) {
        Outcome::Exact(bits) | Outcome::Rounded(bits) => Ok(bits),
        Outcome::DoesNotFit => Err(Error::custom(format_args!("{number} does not fit in {}", num.name()))),
    }
}

/// The number that a value in a dump means for a `num`, however a JSON tool has spelt it.
fn edited_number(tree: &Tree, num: Num) -> Result<Number> {
    if let Tree::Text(text) = tree {
        return quoted_number(text, num).ok_or_else(|| match text.trim().parse::<f64>() {
            Ok(value) if value.is_finite() => {
                with_cause(tree.is_not(num.name()), "this is a number in quotes, so remove them")
            }
            _ => tree.is_not(num.name()),
        });
    }
    Ok(match (tree.number().ok_or_else(|| tree.is_not(num.name()))?, num) {
        (Number::F64(value), Num::F32) if narrow(value).is_finite() => Number::F32(narrow(value)),
        // A tool may write the float 123456790.0 as 123456790. Both mean the nearest float.
        (Number::Unsigned(value), Num::F32) if (value as f32).is_finite() => Number::F32(value as f32),
        (Number::Negative(value), Num::F32) => Number::F32(value as f32),
        (Number::Unsigned(value), Num::F64) => Number::F64(value as f64),
        (Number::Negative(value), Num::F64) => Number::F64(value as f64),
        // JSON reads an integer of over 64 bits as a float, whose last digits are then already lost.
        (number @ Number::F64(value), _) if !num.is_float() && value.abs() >= (1u64 << 53) as f64 => {
            let advice = "write it in digits, and in quotes if it has over 64 bits; if a tool rounded it, \
                          give the tool a dump with safe numbers";
            return Err(Error::custom(format_args!("{number} is not exact enough for {}; {advice}", num.name())));
        }
        (number, _) => number,
    })
}

/// The strings that stand for numbers: integers, which are too large for JSON or are the keys of a
/// map, and the floats that JSON cannot hold.
fn quoted_number(text: &str, num: Num) -> Option<Number> {
    match num {
        Num::F32 => parse_f32(text).map(|bits| Number::F32(f32::from_bits(bits))),
        Num::F64 => parse_f64(text).map(|bits| Number::F64(f64::from_bits(bits))),
        _ => (text.parse().map(Number::Unsigned).ok())
            .or_else(|| text.parse().ok().filter(|&value| value < 0).map(Number::Negative)),
    }
}

fn with_cause(error: Error, cause: &str) -> Error {
    Error::custom(format_args!("{}; {cause}", error.message()))
}

fn duration(tree: &Tree, dialect: Dialect) -> Result<u128> {
    let is = |key: &Tree, name: &str| matches!(key, Tree::Text(text) if **text == *name);
    let parts = match tree {
        Tree::List(items) => items.as_array().map(|[secs, nanos]| (secs, nanos)),
        Tree::Map(items) => match &items[..] {
            [a, secs, b, nanos] if is(a, "secs") && is(b, "nanos") => Some((secs, nanos)),
            [a, nanos, b, secs] if is(a, "nanos") && is(b, "secs") => Some((secs, nanos)),
            _ => None,
        },
        _ => None,
    };
    let (secs, nanos) = parts.ok_or_else(|| tree.is_not("a map of `secs` and `nanos`"))?;
    let secs = number(secs, Num::U64, dialect).map_err(|error| error.in_field("secs"))?;
    match number(nanos, Num::U32, dialect).map_err(|error| error.in_field("nanos"))? {
        bits @ ..1_000_000_000 => Ok(secs | bits << 64),
        _ => Err(nanos.is_not("less than a second").in_field("nanos")),
    }
}
