//! `relayout diff --values`: compares two values by name, whatever their layouts.

use std::collections::{HashMap, VecDeque};
use std::fmt;

use relayout::visit::Scalar;
use relayout::{Kind, Value};

use crate::failure::Outcome;
use crate::findings::Findings;
use crate::path::Name;
use crate::select::{key_name, wrapped};

pub struct Values<'f> {
    pub findings: &'f mut Findings,
    pub same_layout: bool,
}

impl Values<'_> {
    pub fn compare(&mut self, old: Value<'_>, new: Value<'_>) -> Outcome {
        use Kind::*;
        if let (Some(a), Some(b)) = (old.scalar(), new.scalar()) {
            return if is_same(a, b) { Ok(()) } else { self.changed(old, new) };
        }
        match (old.kind(), new.kind(), wrapped(old), wrapped(new)) {
            (Option, Option, Some(a), Some(b)) => self.compare(a, b),
            (Option, Option, ..) => self.changed(old, new),
            (Struct, Struct, Some(a), Some(b)) => self.at(".0", a, b),
            (_, _, Some(inner), _) => self.compare(inner, new),
            (_, _, _, Some(inner)) => self.compare(old, inner),
            (Struct, Struct, ..) => self.fields(old, new),
            (Enum, Enum, ..) if old.variant() == new.variant() => {
                let outer = self.findings.enter(format_args!(".{}", Name(old.variant().unwrap_or_default())));
                self.fields(old, new).map(|()| self.findings.leave(outer))
            }
            (Map, Map, ..) | (Set, Set | List | Array, ..) | (List | Array, Set, ..) => self.keyed(old, new),
            (Array | List | Map, Array | List | Map, ..) => self.elements(old, new),
            (Array, Struct, ..) | (Struct, Array, ..) => self.by_position(old, new),
            _ => self.changed(old, new),
        }
    }

    fn changed(&mut self, old: Value<'_>, new: Value<'_>) -> Outcome {
        self.findings.note('!', format_args!("{} -> {}", Brief(old), Brief(new)))
    }

    fn at(&mut self, step: impl fmt::Display, old: Value<'_>, new: Value<'_>) -> Outcome {
        let outer = self.findings.enter(step);
        self.compare(old, new).map(|()| self.findings.leave(outer))
    }

    /// Compares the fields that both values have. The comparison of the types has printed the others.
    fn fields(&mut self, old: Value<'_>, new: Value<'_>) -> Outcome {
        let is_tuple = |value: Value<'_>| value.fields().next().map(|(name, _)| name == "0");
        if self.same_layout || is_tuple(old).zip(is_tuple(new)).is_some_and(|(a, b)| a != b) {
            return self.by_position(old, new);
        }
        let after: HashMap<_, _> = new.fields().collect();
        let mut shared = old.fields().filter_map(|(name, a)| Some((name, a, *after.get(name)?)));
        shared.try_for_each(|(name, a, b)| self.at(format_args!(".{}", Name(name)), a, b))
    }

    fn by_position(&mut self, old: Value<'_>, new: Value<'_>) -> Outcome {
        let count = |value: Value<'_>| value.len().unwrap_or(value.fields().len());
        if count(old) != count(new) {
            return self.changed(old, new);
        }
        let mut after = new.elements().chain(new.fields().map(|(_, value)| value));
        for ((name, a), b) in old.fields().zip(&mut after) {
            self.at(format_args!(".{}", Name(name)), a, b)?;
        }
        old.elements().zip(after).enumerate().try_for_each(|(index, (a, b))| self.at(format_args!("[{index}]"), a, b))
    }

    fn elements(&mut self, old: Value<'_>, new: Value<'_>) -> Outcome {
        let (before, after) = (old.elements(), new.elements());
        if before.len() != after.len() {
            self.findings.note('!', format_args!("length {} -> {}", before.len(), after.len()))?;
        }
        before.zip(after).enumerate().try_for_each(|(index, (a, b))| self.at(format_args!("[{index}]"), a, b))
    }

    /// Compares two sets or maps by key, so that one added entry does not make all later ones differ.
    fn keyed(&mut self, old: Value<'_>, new: Value<'_>) -> Outcome {
        // A list that became a set may repeat a key.
        let mut unmatched = HashMap::<_, VecDeque<_>>::new();
        for (index, (key, value)) in entries(new).enumerate() {
            unmatched.entry(identity(key)?).or_default().push_back((index, key, value));
        }
        let (mut last, mut in_order) = (0, true);
        for (index, (key, value)) in entries(old).enumerate() {
            let Some((at, _, other)) = unmatched.get_mut(&identity(key)?).and_then(VecDeque::pop_front) else {
                self.findings.note('!', format_args!("{} removed", Brief(key)))?;
                continue;
            };
            (in_order, last) = (in_order && last <= at, at);
            match (value.zip(other), key_name(key)) {
                (Some((a, b)), Some(name)) => self.at(format_args!(".{}", Name(&name)), a, b)?,
                (Some((a, b)), None) => self.at(format_args!("[{index}].1"), a, b)?,
                (None, _) => {}
            }
        }
        let mut added = Vec::from_iter(unmatched.into_values().flatten());
        added.sort_by_key(|entry| entry.0);
        added.into_iter().try_for_each(|(_, key, _)| self.findings.note('!', format_args!("{} added", Brief(key))))?;
        // Order is compared only under the same layout, because keys of another type may sort differently.
        if self.same_layout && !in_order { self.findings.note('!', "entries reordered") } else { Ok(()) }
    }
}

/// Lists the keys and values of a map. For any other collection, it lists the elements as keys.
fn entries(value: Value<'_>) -> impl Iterator<Item = (Value<'_>, Option<Value<'_>>)> {
    let others = value.elements().take(if value.kind() == Kind::Map { 0 } else { usize::MAX });
    value.entries().map(|(key, value)| (key, Some(value))).chain(others.map(|key| (key, None)))
}

/// Returns text that is the same for equal keys, whatever the width of their numbers or the order of
/// their fields.
fn identity(key: Value<'_>) -> Outcome<(bool, String)> {
    if let Some(name) = key_name(key) {
        return Ok((true, name.into_owned()));
    }
    let mut json = serde_json::to_value(key)?;
    json.sort_all_objects();
    Ok((false, json.to_string()))
}

/// A number of any type. Two are equal only if no program could tell them apart by value.
#[derive(PartialEq)]
enum AnyNumber {
    Whole { is_negative: bool, magnitude: u128 },
    Bits(u64),
}

fn is_same(a: Scalar<'_>, b: Scalar<'_>) -> bool {
    match (a, b) {
        (Scalar::F32(a), Scalar::F32(b)) => a.to_bits() == b.to_bits(),
        (Scalar::Char(c), Scalar::Str(text)) | (Scalar::Str(text), Scalar::Char(c)) => text.chars().eq([c]),
        _ => number(a).zip(number(b)).map_or(a == b, |(a, b)| a == b),
    }
}

fn number(scalar: Scalar<'_>) -> Option<AnyNumber> {
    let signed = |value: i128| AnyNumber::Whole { is_negative: value < 0, magnitude: value.unsigned_abs() };
    let float = |value: f64| match value.fract() == 0.0 && value.abs() < u128::MAX as f64 {
        true => AnyNumber::Whole { is_negative: value.is_sign_negative(), magnitude: value.abs() as u128 },
        false => AnyNumber::Bits(value.to_bits()),
    };
    Some(match scalar {
        Scalar::U8(value) => signed(value.into()),
        Scalar::U16(value) => signed(value.into()),
        Scalar::U32(value) => signed(value.into()),
        Scalar::U64(value) => signed(value.into()),
        Scalar::U128(magnitude) => AnyNumber::Whole { is_negative: false, magnitude },
        Scalar::I8(value) => signed(value.into()),
        Scalar::I16(value) => signed(value.into()),
        Scalar::I32(value) => signed(value.into()),
        Scalar::I64(value) => signed(value.into()),
        Scalar::I128(value) => signed(value),
        Scalar::F32(value) => float(value.into()),
        Scalar::F64(value) => float(value),
        _ => return None,
    })
}

/// Displays the start of a value's JSON.
struct Brief<'a>(Value<'a>);

impl fmt::Display for Brief<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut room = std::io::Cursor::new([0; 80]);
        let is_cut = serde_json::to_writer(&mut room, &self.0).is_err();
        let written = &room.get_ref()[..room.position() as usize];
        let text = written.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        write!(f, "{text}{}", if is_cut { "…" } else { "" })
    }
}
