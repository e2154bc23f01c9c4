//! Reads any serde type from MessagePack, and notes where the type may have let data go.

use std::any::type_name;
use std::collections::BTreeSet;

use rmp_serde::decode::ReadRefReader;
use serde::de::value::BytesDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Error as _, Unexpected, Visitor};

use super::token::{Token, Tokens};
use super::{Encoding, Failure, Hint, Nesting, Packed, collection_name};
use crate::error::Result;
use crate::stored::{Num, Number, Outcome};

/// What a type did with a part of its stored value.
#[derive(Clone, Copy)]
pub(crate) enum Reading {
    /// It skipped the value.
    Ignored = 1,
    /// It asked for the value without naming a type. For `flatten`, `tag` and `untagged`, serde
    /// copies such a value to a buffer, and what it then does with it cannot be seen from here.
    Buffered = 2,
    /// It read the number as an `f32` that could not hold it exactly.
    Rounded = 4,
    /// It read a variant whose name its enum does not list, or a number as a variant.
    UnknownVariant = 8,
    /// It read a map whose keys are data, and not the names of fields.
    Map = 16,
    /// It read the value into a set that already had an equal one.
    Repeated = 32,
    /// It read a set or map in which two keys may have become equal, although they are stored differently.
    MayMerge = 64,
    /// It read an integer as an `f64` that could not hold it exactly.
    RoundedToF64 = 128,
}

/// How a type read its stored value.
pub(crate) struct Trace {
    /// For each [offset](super::Span::at), the bits of its readings. It is empty until there is one.
    readings: Vec<u8>,
    /// The length of the stored value.
    len: usize,
    /// The bits of all readings.
    all: u8,
}

impl Trace {
    fn add(&mut self, at: usize, reading: Reading) {
        self.readings.resize(self.len, 0);
        self.readings.get_mut(at).into_iter().for_each(|bits| *bits |= reading as u8);
        self.all |= reading as u8;
    }

    fn remove(&mut self, at: usize, reading: Reading) {
        self.readings.get_mut(at).into_iter().for_each(|bits| *bits &= !(reading as u8));
    }

    pub fn has(&self, at: usize, reading: Reading) -> bool {
        self.readings.get(at).is_some_and(|bits| bits & reading as u8 != 0)
    }

    pub fn has_buffered(&self) -> bool {
        self.all & Reading::Buffered as u8 != 0
    }

    pub fn may_have_lost(&self) -> bool {
        self.all & !(Reading::Map as u8) != 0
    }
}

impl<'de> Packed<'de> {
    /// Reads the value. Each buffered part that `spoiled` lists, in rising order, is replaced by
    /// a value that no type accepts.
    pub fn decode<S: DeserializeSeed<'de>>(&self, seed: S, spoiled: &[usize]) -> Result<(S::Value, Trace)> {
        let mut decoder = Decoder {
            tokens: self.root.tokens(),
            encoding: self.encoding,
            has_hints: self.has_hints,
            levels: 0,
            trace: Trace { readings: Vec::new(), len: self.root.bytes.len(), all: 0 },
            is_buffering: false,
            last_map: None,
            spoiled,
        };
        let value = self.with_room(|| seed.deserialize(&mut decoder).map_err(|Failure(error)| error))?;
        Ok((value, decoder.trace))
    }
}

struct Decoder<'de, 'a> {
    tokens: Tokens<'de>,
    encoding: Encoding,
    has_hints: bool,
    levels: u32,
    trace: Trace,
    /// The value at hand is part of one that is [`Reading::Buffered`].
    is_buffering: bool,
    /// The offsets of the last [`Reading::Map`], and of its first key.
    last_map: Option<(usize, usize)>,
    spoiled: &'a [usize],
}

impl Nesting for Decoder<'_, '_> {
    fn levels(&mut self) -> &mut u32 {
        &mut self.levels
    }
}

/// What the type asked for, where that changes how a value is shown to it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    Anything,
    /// A list, tuple or struct, which takes stored bytes as a list of numbers.
    Parts,
}

impl<'de> Decoder<'de, '_> {
    /// Lets `rmp-serde` read the next value.
    fn leaf<R>(
        &mut self,
        read: impl FnOnce(&mut rmp_serde::Deserializer<ReadRefReader<'de, [u8]>>) -> Result<R, rmp_serde::decode::Error>,
    ) -> Result<R, Failure> {
        read(&mut rmp_serde::Deserializer::from_read_ref(self.tokens.value()?.bytes)).map_err(Failure::custom)
    }

    fn value<V: Visitor<'de>>(&mut self, visitor: V, wanted: Wanted) -> Result<V::Value, Failure> {
        let mut inside = self.tokens;
        match inside.next()? {
            Token::Some => self.some(inside, visitor),
            Token::Array(len) => self.container(inside, len, |items| visitor.visit_seq(items)),
            Token::Map(len) => self.container(inside, len, |items| visitor.visit_map(items)),
            Token::Bytes(_) if wanted == Wanted::Parts => self.leaf(|leaf| leaf.deserialize_seq(visitor)),
            _ => self.leaf(|leaf| leaf.deserialize_any(visitor)),
        }
    }

    fn float<V: Visitor<'de>>(&mut self, num: Num, visitor: V) -> Result<V::Value, Failure> {
        if matches!(self.tokens.peek()?, Token::Number(number) if !matches!(number.to(num), Outcome::Exact(_))) {
            self.trace.add(self.tokens.at, if num == Num::F32 { Reading::Rounded } else { Reading::RoundedToF64 });
        }
        self.value(visitor, Wanted::Anything)
    }

    fn some<V: Visitor<'de>>(&mut self, inside: Tokens<'de>, visitor: V) -> Result<V::Value, Failure> {
        self.tokens = inside;
        self.nested(|this| visitor.visit_some(this))
    }

    fn container<R>(
        &mut self,
        inside: Tokens<'de>,
        len: u32,
        visit: impl FnOnce(&mut Items<'_, 'de, '_>) -> Result<R, Failure>,
    ) -> Result<R, Failure> {
        let at = std::mem::replace(&mut self.tokens, inside).at;
        self.nested(|decoder| {
            let mut items = Items { decoder, at, len, read: 0, key: inside };
            let value = visit(&mut items)?;
            if items.read < len {
                return Err(Failure::custom(format_args!(
                    "{len} values are stored, and the type takes {}",
                    items.read
                )));
            }
            Ok(value)
        })
    }

    /// Notes each element of the array at `start` that has the same bytes as an earlier one.
    fn find_repeats(&mut self, mut start: Tokens<'de>) -> Result<()> {
        let mut seen = BTreeSet::new();
        for repeated in start.value()?.parts().filter(|element| !seen.insert(element.bytes)) {
            self.trace.add(repeated.at, Reading::Repeated);
        }
        Ok(())
    }

    /// Fails if the next value has this hint.
    fn refuse(&self, hint: Hint) -> Result<(), Failure> {
        if self.has_hints && hint.is_on(self.tokens.rest) { Err(Failure::custom(hint.misfit())) } else { Ok(()) }
    }

    /// Reads the next value if it is the 16 bytes of a 128-bit number. `rmp-serde` would refuse them after a hint.
    fn wide_number(&mut self) -> Result<Option<[u8; 16]>> {
        let bytes = if let Token::Bytes(bytes) = self.tokens.peek()? { bytes.try_into().ok() } else { None };
        bytes.map(|bytes| self.tokens.next().map(|_| bytes)).transpose()
    }

    /// The text of the next value, if it is a string.
    fn next_name(tokens: Tokens<'de>) -> Option<&'de str> {
        if let Ok(Token::Text(text)) = tokens.peek() { str::from_utf8(text).ok() } else { None }
    }
}

/// Whether the set or map with this type name has keys other than integers and text, which are equal only if they
/// are stored alike.
fn may_merge_keys(collection: &str) -> bool {
    let key = collection.split(['<', ',', '>']).nth(1).unwrap_or_default();
    let is_integer = key.strip_prefix(['u', 'i']).is_some_and(|bits| bits == "size" || bits.parse::<u8>().is_ok());
    !(is_integer || key == "char" || key == type_name::<String>())
}

macro_rules! forward {
    ($wanted:ident: $($method:ident($($type:ty),*)),*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $type,)* visitor: V) -> Result<V::Value, Failure> {
            self.value(visitor, Wanted::$wanted)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Decoder<'de, '_> {
    type Error = Failure;

    forward! {
        Anything: deserialize_bool(), deserialize_char(), deserialize_str(), deserialize_string(),
        deserialize_u8(), deserialize_u16(), deserialize_u32(), deserialize_u64(),
        deserialize_i8(), deserialize_i16(), deserialize_i32(), deserialize_i64(),
        deserialize_bytes(), deserialize_byte_buf(), deserialize_unit()
    }

    forward! {
        Parts: deserialize_tuple(usize), deserialize_tuple_struct(&'static str, usize)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Failure> {
        match name {
            "Range" => self.refuse(Hint::Inclusive)?,
            "RangeInclusive" => self.refuse(Hint::Exclusive)?,
            _ => {}
        }
        self.value(visitor, Wanted::Parts)
    }

    fn is_human_readable(&self) -> bool {
        self.encoding == Encoding::Readable
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        if self.spoiled.binary_search(&self.tokens.at).is_ok() {
            self.tokens.value()?;
            return visitor.visit_newtype_struct(BytesDeserializer::new(&[0xff]));
        }
        let was_buffering = std::mem::replace(&mut self.is_buffering, true);
        if !was_buffering {
            self.trace.add(self.tokens.at, Reading::Buffered);
        }
        let value = self.value(visitor, Wanted::Anything);
        self.is_buffering = was_buffering;
        value
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        self.trace.add(self.tokens.value()?.at, Reading::Ignored);
        visitor.visit_unit()
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        self.float(Num::F32, visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        self.float(Num::F64, visitor)
    }

    fn deserialize_i128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        self.refuse(Hint::Huge)?;
        match self.wide_number()? {
            Some(bytes) => visitor.visit_i128(i128::from_be_bytes(bytes)),
            None => self.leaf(|leaf| leaf.deserialize_i128(visitor)),
        }
    }

    fn deserialize_u128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        if let Token::Number(negative @ Number::Negative(_)) = self.tokens.peek()? {
            return Err(Failure::custom(format_args!("{negative} does not fit in u128")));
        }
        self.refuse(Hint::Negative)?;
        match self.wide_number()? {
            Some(bytes) => visitor.visit_u128(u128::from_be_bytes(bytes)),
            None => self.leaf(|leaf| leaf.deserialize_u128(visitor)),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        let start = self.tokens;
        let value = self.value(visitor, Wanted::Parts)?;
        if matches!(collection_name(type_name::<V::Value>()), "HashSet" | "BTreeSet" | "IndexSet") {
            self.find_repeats(start)?;
            if matches!(start.peek()?, Token::Array(2..)) && may_merge_keys(type_name::<V::Value>()) {
                self.trace.add(start.at, Reading::MayMerge);
            }
        }
        Ok(value)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        let mut inside = self.tokens;
        if let Token::Map(len @ 1..) = inside.next()? {
            let name = type_name::<V::Value>();
            if len > 1 && matches!(collection_name(name), "HashMap" | "BTreeMap" | "IndexMap") && may_merge_keys(name) {
                self.trace.add(self.tokens.at, Reading::MayMerge);
            }
            self.trace.add(self.tokens.at, Reading::Map);
            self.last_map = Some((self.tokens.at, inside.at));
        }
        self.value(visitor, Wanted::Anything)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        // A struct with a flattened field asks for a map, and only its keys show that it is a struct.
        if let Some((map, _)) = self.last_map.filter(|&(_, first_key)| first_key == self.tokens.at) {
            self.trace.remove(map, Reading::Map);
        }
        self.value(visitor, Wanted::Anything)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        let mut after = self.tokens;
        match after.next()? {
            Token::Nil => {
                self.tokens = after;
                visitor.visit_none()
            }
            Token::Some => self.some(after, visitor),
            _ => self.some(self.tokens, visitor),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Failure> {
        if let Token::Array(0) = self.tokens.peek()? {
            self.tokens.next()?;
            return visitor.visit_unit();
        }
        self.value(visitor, Wanted::Anything)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Failure> {
        if name == rmp_serde::MSGPACK_EXT_STRUCT_NAME {
            return self.leaf(|leaf| leaf.deserialize_newtype_struct(name, visitor));
        }
        self.nested(|this| visitor.visit_newtype_struct(this))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Failure> {
        let (at, mut inside) = (self.tokens.at, self.tokens);
        let has_content = match inside.next()? {
            Token::Map(1) => true,
            Token::Map(len) => {
                return Err(Failure::custom(format_args!("expected a variant of {name}, and found a map of {len}")));
            }
            _ => false,
        };
        if has_content {
            self.tokens = inside;
        }
        let variant = Decoder::next_name(self.tokens);
        if variant.is_none_or(|variant| !variants.contains(&variant)) {
            self.trace.add(at, Reading::UnknownVariant);
        }
        self.nested(|decoder| visitor.visit_enum(Choice { decoder, name: variant.unwrap_or_default(), has_content }))
    }
}

/// The elements of an array, or the entries of a map.
struct Items<'d, 'de, 'a> {
    decoder: &'d mut Decoder<'de, 'a>,
    /// The offset of the array or map.
    at: usize,
    len: u32,
    read: u32,
    /// Where the last key starts.
    key: Tokens<'de>,
}

impl<'de> Items<'_, 'de, '_> {
    /// Reads an element or a key.
    fn next<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Failure> {
        if self.read == self.len {
            return Ok(None);
        }
        (self.read, self.key) = (self.read + 1, self.decoder.tokens);
        seed.deserialize(&mut *self.decoder).map(Some)
    }

    fn left(&self) -> Option<usize> {
        usize::try_from(self.len - self.read).ok()
    }

    #[cold]
    fn in_row(&self, Failure(error): Failure) -> Failure {
        Failure(error.in_row(self.read.saturating_sub(1) as usize))
    }

    #[cold]
    fn in_value(&self, Failure(error): Failure) -> Failure {
        match Decoder::next_name(self.key).filter(|_| !self.decoder.trace.has(self.at, Reading::Map)) {
            Some(name) => Failure(error.in_field(&name[..name.floor_char_boundary(255)])),
            None => self.in_row(Failure(error.in_field("value"))),
        }
    }
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de, '_> {
    type Error = Failure;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Failure> {
        self.next(seed).map_err(|failure| self.in_row(failure))
    }

    fn size_hint(&self) -> Option<usize> {
        self.left()
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, 'de, '_> {
    type Error = Failure;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Failure> {
        self.next(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Failure> {
        seed.deserialize(&mut *self.decoder).map_err(|failure| self.in_value(failure))
    }

    fn size_hint(&self) -> Option<usize> {
        self.left()
    }
}

/// A stored variant: a bare name, or a map from the name to the content.
struct Choice<'d, 'de, 'a> {
    decoder: &'d mut Decoder<'de, 'a>,
    name: &'de str,
    has_content: bool,
}

impl<'d, 'de, 'a> Choice<'d, 'de, 'a> {
    fn content<R>(self, read: impl FnOnce(&'d mut Decoder<'de, 'a>) -> Result<R, Failure>) -> Result<R, Failure> {
        let content = match self.has_content {
            true => read(self.decoder),
            false => Err(Failure::invalid_type(Unexpected::UnitVariant, &"a variant with content")),
        };
        content.map_err(|Failure(error)| Failure(error.in_field(self.name)))
    }
}

impl<'de> de::EnumAccess<'de> for Choice<'_, 'de, '_> {
    type Error = Failure;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Failure> {
        Ok((seed.deserialize(&mut *self.decoder)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Choice<'_, 'de, '_> {
    type Error = Failure;

    fn unit_variant(self) -> Result<(), Failure> {
        if self.has_content { self.content(de::Deserialize::deserialize) } else { Ok(()) }
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Failure> {
        self.content(|decoder| seed.deserialize(decoder))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Failure> {
        self.content(|decoder| decoder.value(visitor, Wanted::Parts))
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &'static [&'static str], visitor: V) -> Result<V::Value, Failure> {
        self.content(|decoder| decoder.value(visitor, Wanted::Parts))
    }
}
