//! A document of any self-describing format, in memory and within the limits.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::error::{Error, Result};
use crate::limits::{Limits, too_big, too_deep};
use crate::stored::Number;

pub(super) enum Tree {
    Null,
    Bool(bool),
    Unsigned(u64),
    Negative(i64),
    F32(f32),
    F64(f64),
    /// Rare, and boxed to keep every other value small.
    Wide(Box<Number>),
    Text(Box<str>),
    List(Vec<Tree>),
    /// Keys and values in turn.
    Map(Vec<Tree>),
}

/// Returns the document and the bytes that it takes.
pub(super) fn read<'de>(deserializer: impl Deserializer<'de>, limits: &Limits) -> Result<(Tree, usize)> {
    // A struct around a list, the usual level of a type, is two levels of a document.
    let nesting = limits.depth.saturating_add(4).saturating_mul(2);
    let mut reader = TreeReader { limits, nesting, size: 0, passed: None };
    match reader.deserialize(deserializer) {
        Ok(tree) => Ok((tree, reader.size)),
        Err(error) => Err(reader.passed.unwrap_or_else(|| Error::custom(error))),
    }
}

impl Tree {
    pub fn number(&self) -> Option<Number> {
        match *self {
            Tree::Unsigned(value) => Some(Number::Unsigned(value.into())),
            Tree::Negative(value) => Some(Number::Negative(value.into())),
            Tree::F32(value) => Some(Number::F32(value)),
            Tree::F64(value) => Some(Number::F64(value)),
            Tree::Wide(ref number) => Some(**number),
            _ => None,
        }
    }

    /// The error for finding this where something else belongs.
    #[cold]
    pub fn is_not(&self, expected: impl fmt::Display) -> Error {
        let found = match self {
            Tree::Null => "null".to_owned(),
            Tree::Bool(value) => value.to_string(),
            Tree::Text(text) => format!("the string \"{text:.64}\""),
            Tree::List(items) => format!("a list of {}", items.len()),
            Tree::Map(items) => format!("a map of {}", items.len() / 2),
            number => number.number().map(|number| number.to_string()).unwrap_or_default(),
        };
        Error::custom(format_args!("expected {expected}, and found {found}"))
    }
}

struct TreeReader<'a> {
    limits: &'a Limits,
    nesting: u32,
    size: usize,
    /// The limit that ended the read, which a format's own error cannot carry.
    passed: Option<Error>,
}

impl TreeReader<'_> {
    fn charge<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        self.size = self.size.saturating_add(bytes);
        if self.size > self.limits.manager_bytes { Err(self.stop(too_big(self.limits.manager_bytes))) } else { Ok(()) }
    }

    /// Enters a value that holds others.
    fn open<E: de::Error>(&mut self) -> Result<(), E> {
        self.nesting = self.nesting.checked_sub(1).ok_or_else(|| self.stop(too_deep(self.limits.depth)))?;
        Ok(())
    }

    fn close<E: de::Error>(&mut self, tree: Tree) -> Result<Tree, E> {
        self.nesting += 1;
        Ok(tree)
    }

    fn push<E: de::Error>(&mut self, items: &mut Vec<Tree>, item: Tree) -> Result<(), E> {
        if items.len() == items.capacity() {
            let more = items.len().max(2);
            self.charge(more.saturating_mul(size_of::<Tree>()))?;
            items.reserve_exact(more);
        }
        items.push(item);
        Ok(())
    }

    fn stop<E: de::Error>(&mut self, limit: Error) -> E {
        E::custom(self.passed.insert(limit))
    }
}

impl<'de> DeserializeSeed<'de> for &mut TreeReader<'_> {
    type Value = Tree;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Tree, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut TreeReader<'_> {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("null, a bool, a number, a string, a list or a map")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Tree, E> {
        Ok(Tree::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Tree, E> {
        Ok(Tree::Null)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Tree, E> {
        Ok(Tree::Bool(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Tree, E> {
        Ok(Tree::Unsigned(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Tree, E> {
        Ok(u64::try_from(value).map_or(Tree::Negative(value), Tree::Unsigned))
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Tree, E> {
        self.charge(size_of::<Number>()).map(|()| Tree::Wide(Box::new(Number::Unsigned(value))))
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<Tree, E> {
        let number = u128::try_from(value).map_or(Number::Negative(value), Number::Unsigned);
        self.charge(size_of::<Number>()).map(|()| Tree::Wide(Box::new(number)))
    }

    fn visit_f32<E: de::Error>(self, value: f32) -> Result<Tree, E> {
        Ok(Tree::F32(value))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Tree, E> {
        Ok(Tree::F64(value))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Tree, E> {
        self.charge(text.len()).map(|()| Tree::Text(text.into()))
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Tree, E> {
        self.charge(bytes.len().saturating_mul(size_of::<Tree>()))?;
        Ok(Tree::List(bytes.iter().map(|&byte| Tree::Unsigned(byte.into())).collect()))
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Tree, D::Error> {
        self.visit_newtype_struct(inner)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Tree, D::Error> {
        self.open()?;
        inner.deserialize_any(&mut *self).and_then(|tree| self.close(tree))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Tree, A::Error> {
        self.open()?;
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(&mut *self)? {
            self.push(&mut items, item)?;
        }
        self.close(Tree::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Tree, A::Error> {
        self.open()?;
        let mut items = Vec::new();
        while let Some(key) = map.next_key_seed(&mut *self)? {
            self.push(&mut items, key)?;
            map.next_value_seed(&mut *self).and_then(|value| self.push(&mut items, value))?;
        }
        self.close(Tree::Map(items))
    }
}
