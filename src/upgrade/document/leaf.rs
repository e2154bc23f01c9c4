//! Reads a value with no parts from a document.

use super::blob::Item;
use super::float::{narrow, parse_f32, parse_f64};
use super::tree::Tree;
use crate::error::{Error, Result};
use crate::stored::{Leaf, Num, Number, Outcome};

/// Strings are taken for numbers and bools as well, since that is how JSON spells them as keys.
pub(super) fn leaf(tree: Tree, leaf: Leaf) -> Result<Item> {
    let bits = match (leaf, tree) {
        (Leaf::Str, Tree::Text(text)) => return Ok(Item::Text(text)),
        (Leaf::Bool, Tree::Bool(value)) => value.into(),
        (Leaf::Bool, Tree::Text(text)) if matches!(&*text, "true" | "false") => (&*text == "true").into(),
        (Leaf::Char, Tree::Text(text)) if text.chars().count() == 1 => text.chars().map(u128::from).sum(),
        (Leaf::Num(num), tree) => number(&tree, num)?,
        (Leaf::NonZero(num), tree) => match number(&tree, num)? {
            0 => return Err(tree.is_not(leaf.name())),
            bits => bits,
        },
        (Leaf::Duration, tree) => duration(&tree)?,
        (_, tree) => return Err(tree.is_not(leaf.name())),
    };
    Ok(Item::Bits(u128::to_le_bytes(bits)))
}

fn number(tree: &Tree, num: Num) -> Result<u128> {
    let number = match (tree, num) {
        (Tree::Text(text), Num::F32) => parse_f32(text).map(|bits| Number::F32(f32::from_bits(bits))),
        (Tree::Text(text), Num::F64) => parse_f64(text).map(|bits| Number::F64(f64::from_bits(bits))),
        (Tree::Text(text), _) => text
            .parse()
            .map(Number::Unsigned)
            .ok()
            .or_else(|| text.parse().ok().filter(|&value| value < 0).map(Number::Negative)),
        (&Tree::F64(value), Num::F32) if narrow(value).is_finite() => Some(Number::F32(narrow(value))),
        _ => tree.number(),
    };
    let number = number.ok_or_else(|| tree.is_not(num.name()))?;
    // JSON reads an integer of over 64 bits as a float, whose last digits are then already lost.
    if matches!(number, Number::F64(value) if !num.is_float() && value.abs() >= (1u64 << 53) as f64) {
        let advice = "write it in digits, and in quotes if it has over 64 bits";
        return Err(Error::custom(format_args!("{number} is not exact enough for {}; {advice}", num.name())));
    }
    match number.to(num) {
        Outcome::Exact(bits) | Outcome::Rounded(bits) => Ok(bits),
        Outcome::DoesNotFit => Err(Error::custom(format_args!("{number} does not fit in {}", num.name()))),
    }
}

fn duration(tree: &Tree) -> Result<u128> {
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
    let secs = number(secs, Num::U64).map_err(|error| error.in_field("secs"))?;
    match number(nanos, Num::U32).map_err(|error| error.in_field("nanos"))? {
        bits @ ..1_000_000_000 => Ok(secs | bits << 64),
        _ => Err(nanos.is_not("less than a second").in_field("nanos")),
    }
}
