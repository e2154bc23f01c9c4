//! A document of any self-describing format, in memory and within the limits.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{Serialize, Serializer};

use super::message_pack::Token;
use crate::error::{Error, Result};
use crate::limits::{Limits, too_deep};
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
    Bytes(Box<[u8]>),
    /// A `Some` that the `Serde` adapter marked. All other options are just their content.
    Some(Box<Tree>),
    /// Keys and values in turn.
    Map(Vec<Tree>),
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

    /// The same value, with a string of bytes as the list of their numbers.
    pub fn without_bytes(self) -> Tree {
        let Tree::Bytes(bytes) = self else { return self };
        Tree::List(bytes.iter().map(|&byte| Tree::Unsigned(byte.into())).collect())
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
            Tree::Bytes(bytes) => format!("{} bytes", bytes.len()),
            Tree::Some(_) => "an option".to_owned(),
            number => number.number().map(|number| number.to_string()).unwrap_or_default(),
        };
        Error::custom(format_args!("expected {expected}, and found {found}"))
    }
}

/// Writes a part of what the `Serde` adapter stored as a value of its own.
impl Serialize for Tree {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Tree::Bool(value) => out.serialize_bool(*value),
            Tree::Text(text) => out.serialize_str(text),
            Tree::Bytes(bytes) => out.serialize_bytes(bytes),
            Tree::Some(inner) => out.serialize_some(inner),
            Tree::List(items) => out.collect_seq(items),
            Tree::Map(items) => out.collect_map(items.as_chunks().0.iter().map(|[key, value]| (key, value))),
            other => other.number().map_or(Token::Nil, Token::Number).serialize(out),
        }
    }
}

/// Reads a [`Tree`] from any deserializer.
pub(super) struct TreeReader {
    /// The depth limit, and how many more lists and maps may open.
    depth: u32,
    nesting: u32,
    /// The bytes that the tree takes so far, and the most that it may.
    size: u64,
    max_size: u64,
    /// The data is an adapter's, whose lengths have been checked and whose `Some`s are marks.
    is_adapter: bool,
    /// Set when the depth limit ends the read, which a format's own error cannot say.
    is_too_deep: bool,
}

impl TreeReader {
    pub fn for_dump(limits: &Limits) -> TreeReader {
        // A struct around a list, the usual level of a type, is two levels of a document.
        let (depth, nesting) = (limits.depth, limits.depth.saturating_add(4).saturating_mul(2));
        let max_size = limits.manager_bytes as u64;
        TreeReader { depth, nesting, size: 0, max_size, is_adapter: false, is_too_deep: false }
    }

    /// The adapter's decoder limits the depth itself.
    pub fn for_adapter(max_size: u64) -> TreeReader {
        TreeReader { depth: u32::MAX, nesting: u32::MAX, size: 0, max_size, is_adapter: true, is_too_deep: false }
    }

    /// Returns what was read and the bytes that it takes, or the error for the limit that ended the read.
    pub fn finish(self, read: Result<Tree>, too_large: impl FnOnce() -> Error) -> Result<(Tree, u64)> {
        match read {
            _ if self.size > self.max_size => Err(too_large()),
            _ if self.is_too_deep => Err(too_deep(self.depth)),
            read => read.map(|tree| (tree, self.size)),
        }
    }

    fn charge<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        self.size = self.size.saturating_add(bytes as u64);
        if self.size > self.max_size { Err(E::custom("the document is too large")) } else { Ok(()) }
    }

    /// An empty list, with room for `len` values if that length can be trusted.
    fn list<E: de::Error>(&mut self, len: Option<usize>) -> Result<Vec<Tree>, E> {
        let len = len.filter(|_| self.is_adapter).unwrap_or(0);
        self.charge(len.saturating_mul(size_of::<Tree>())).map(|()| Vec::with_capacity(len))
    }

    /// Enters a value that holds others.
    fn open<E: de::Error>(&mut self) -> Result<(), E> {
        self.is_too_deep |= self.nesting == 0;
        self.nesting = self.nesting.checked_sub(1).ok_or_else(|| E::custom("the document nests too deep"))?;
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
}

impl<'de> DeserializeSeed<'de> for &mut TreeReader {
    type Value = Tree;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Tree, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut TreeReader {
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
        // Most types take the bytes as a list.
        self.charge(bytes.len().saturating_mul(size_of::<Tree>())).map(|()| Tree::Bytes(bytes.into()))
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Tree, D::Error> {
        if !self.is_adapter {
            return self.visit_newtype_struct(inner);
        }
        self.charge(size_of::<Tree>())?;
        inner.deserialize_any(self).map(|tree| Tree::Some(Box::new(tree)))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Tree, D::Error> {
        self.open()?;
        inner.deserialize_any(&mut *self).and_then(|tree| self.close(tree))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Tree, A::Error> {
        self.open()?;
        let mut items = self.list(list.size_hint())?;
        while let Some(item) = list.next_element_seed(&mut *self)? {
            self.push(&mut items, item)?;
        }
        self.close(Tree::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Tree, A::Error> {
        self.open()?;
        let mut items = self.list(map.size_hint().map(|len| len.saturating_mul(2)))?;
        while let Some(key) = map.next_key_seed(&mut *self)? {
            self.push(&mut items, key)?;
            map.next_value_seed(&mut *self).and_then(|value| self.push(&mut items, value))?;
        }
        self.close(Tree::Map(items))
    }
}
