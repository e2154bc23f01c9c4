//! `Serialize` for a stored value.
//!
//! serde wants `'static` names for structs and variants, so they go out as the maps and strings
//! that JSON shows. Each sort of value has a function of its own, which keeps the frames of this
//! recursion small in a dev build.

use serde::ser::{Error as _, Serialize, SerializeMap, SerializeSeq, SerializeTuple, Serializer};

use super::float::{spell_f32, spell_f64};
use super::message_pack::{Hint, Hinted, Packed, Span, Token};
use crate::error::Error;
use crate::stack::{Pass, Room};
use crate::stored::{Body, Case, Leaf, Member, NodeId, Number, Raw, Record, Scalar, Seq, Style};
use crate::upgrade::Value;

type Done<S> = Result<<S as Serializer>::Ok, <S as Serializer>::Error>;

/// Writes the value as `serde_json` shows the Rust type's own `Serialize`, except where that would
/// lose something:
///
/// | Value | Form |
/// |---|---|
/// | A float that is not finite | `"inf"`, `"-inf"`, `"NaN"`, or with other bits `"NaN:0xffc00001"` |
/// | `u128`, `i128` | A string of decimal digits |
/// | A map whose keys are not strings or `char`s | A list of `[key, value]` pairs |
/// | `Some(x)`, if the type of `x` can be null | `[x]` |
///
/// [`from_serde`](crate::from_serde) reads all of them back.
impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Done<S> {
        self.dump(Spelling::Dump { safe_numbers: false, decodes: false }, out)
    }
}

/// A [`Value`] that is written so that its dump survives a tool that holds every number as an
/// `f64`, as JavaScript does. [`Value::with_safe_numbers`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct SafeNumbers<'a>(Value<'a>);

impl Serialize for SafeNumbers<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Done<S> {
        self.0.dump(Spelling::Dump { safe_numbers: true, decodes: false }, out)
    }
}

impl<'a> Value<'a> {
    /// The value, to be serialized for JavaScript and other tools that hold every number as an `f64`.
    ///
    /// Integers of 2^53 or more, and of -2^53 or less, become strings of digits, and negative zero
    /// becomes `"-0"`. A map that keeps its order becomes a list of pairs, since JavaScript moves keys
    /// that look like numbers to the front. [`from_serde`](crate::from_serde) reads all of them back.
    ///
    /// ```
    /// let bytes = relayout::to_bytes(&[7, u64::MAX])?;
    /// let archive = relayout::Archive::from_bytes(&bytes)?;
    /// let json = serde_json::to_string(&archive.value("root")?.with_safe_numbers())?;
    /// assert_eq!(json, r#"[7,"18446744073709551615"]"#);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with_safe_numbers(self) -> SafeNumbers<'a> {
        SafeNumbers(self)
    }

    fn dump<S: Serializer>(&self, spelling: Spelling, out: S) -> Done<S> {
        Stored(self.raw, spelling, &self.room()).serialize(out).inspect(|_| self.take_whole())
    }
}

/// A [`Value`] that is written with the content of each `Serde` adapter as data.
#[cfg(feature = "cli")]
pub(crate) struct Decoded<'a> {
    pub value: Value<'a>,
    pub safe_numbers: bool,
}

#[cfg(feature = "cli")]
impl Serialize for Decoded<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Done<S> {
        self.value.dump(Spelling::Dump { safe_numbers: self.safe_numbers, decodes: true }, out)
    }
}

/// How the values that JSON cannot hold are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    /// `decodes` shows the content of a `Serde` adapter as data. Such a dump cannot be loaded.
    Dump { safe_numbers: bool, decodes: bool },
    /// As the type's own `Serialize` writes them, for the `Serde` adapter.
    Serde,
}

/// The largest integer that no other integer rounds to as an `f64`.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// The stack for writing one struct, enum, option or collection, with the frames of the format.
const FRAME: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Stored<'a>(pub Raw<'a>, pub Spelling, pub &'a Room);

/// The fields of a struct or variant.
struct Fields<'a>(&'a Stored<'a>, &'a Record);

/// A value that has no parts, or a duration.
struct Spelt<'a>(Scalar<'a>, Spelling);

impl Serialize for Stored<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Done<S> {
        let Stored(raw, spelling, mut room) = *self;
        if let Body::Leaf(leaf) = raw.body() {
            return Spelt(raw.scalar(*leaf), spelling).serialize(out);
        }
        room.descend(FRAME, |_| Ok::<_, Error>(self.parts(out))).map_err(S::Error::custom)?
    }
}

impl Stored<'_> {
    fn parts<S: Serializer>(&self, out: S) -> Done<S> {
        let Stored(raw, spelling, room) = self;
        match raw.body() {
            Body::Leaf(_) | Body::Boxed(_) => Stored(raw.unboxed(), *spelling, room).serialize(out),
            Body::Option(inner) => self.option(*inner, out),
            Body::Array(..) => self.array(out),
            Body::Seq(seq, entry) if self.is_written_as_map(*seq, *entry) => self.map(out),
            Body::Seq(..) => self.list(out),
            Body::Struct(record) => {
                if *spelling == Spelling::Serde
                    && let Some(bytes) = raw.message_pack()
                {
                    return Packed::parse(bytes).map_err(S::Error::custom)?.root.serialize(out);
                }
                if let Spelling::Dump { decodes: true, .. } = spelling
                    && let Some(Ok(packed)) = raw.message_pack().map(Packed::parse)
                {
                    return Shown(packed.root, *spelling).serialize(out);
                }
                if *spelling == Spelling::Serde && record.names().eq(["start", "end"]) {
                    let hint = if record.style == Style::Inclusive { Hint::Inclusive } else { Hint::Exclusive };
                    return Hinted(hint, Fields(self, record)).serialize(out);
                }
                Fields(self, record).serialize(out)
            }
            Body::Enum(cases) => self.variant(raw.case(cases).1, out),
        }
    }
}

/// The MessagePack of a `Serde` adapter, with the forms of a dump for what JSON cannot hold.
struct Shown<'a>(Span<'a>, Spelling);

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Done<S> {
        let Shown(span, spelling) = *self;
        let show = |part| Shown(part, spelling);
        let entries = || span.entries().map(|(key, value)| (show(key), show(value)));
        let scalar = match span.token() {
            Token::Array(_) | Token::Some => return out.collect_seq(span.parts().map(show)),
            Token::Map(_) if span.entries().all(|(key, _)| key.text().is_some()) => return out.collect_map(entries()),
            Token::Map(_) => return out.collect_seq(entries()),
            Token::Text(bytes) if span.text().is_none() => return out.serialize_bytes(bytes),
            Token::Number(Number::Unsigned(value)) => Scalar::U64(value as u64),
            Token::Number(Number::Negative(value)) => Scalar::I64(value as i64),
            Token::Number(Number::F32(value)) => Scalar::F32(value),
            Token::Number(Number::F64(value)) => Scalar::F64(value),
            token => return token.serialize(out),
        };
        Spelt(scalar, spelling).serialize(out)
    }
}

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Done<S> {
        match self.1.style {
            Style::Unit => out.serialize_unit(),
            Style::Newtype => self.0.member(&self.1.members[0]).serialize(out),
            Style::Tuple => self.0.tuple(self.1, out),
            Style::Named | Style::Inclusive => self.0.named(self.1, out),
        }
    }
}

impl Serialize for Spelt<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Done<S> {
        let (is_dump, is_safe) =
            (self.1 != Spelling::Serde, matches!(self.1, Spelling::Dump { safe_numbers: true, .. }));
        let needs_text = |value: f64| (is_dump && !value.is_finite()) || (is_safe && value.to_bits() == 1 << 63);
        match self.0 {
            Scalar::U64(value) if is_safe && value > MAX_SAFE_INTEGER => out.collect_str(&value),
            Scalar::I64(value) if is_safe && value.unsigned_abs() > MAX_SAFE_INTEGER => out.collect_str(&value),
            Scalar::U128(value) if is_dump => out.collect_str(&value),
            Scalar::I128(value) if is_dump => out.collect_str(&value),
            Scalar::U128(value) if value > i128::MAX.unsigned_abs() => Hinted(Hint::Huge, value).serialize(out),
            Scalar::I128(value @ ..0) => Hinted(Hint::Negative, value).serialize(out),
            Scalar::F32(value) if needs_text(value.into()) => out.serialize_str(&spell_f32(value)),
            Scalar::F64(value) if needs_text(value) => out.serialize_str(&spell_f64(value)),
            Scalar::U8(value) => out.serialize_u8(value),
            Scalar::U16(value) => out.serialize_u16(value),
            Scalar::U32(value) => out.serialize_u32(value),
            Scalar::U64(value) => out.serialize_u64(value),
            Scalar::U128(value) => out.serialize_u128(value),
            Scalar::I8(value) => out.serialize_i8(value),
            Scalar::I16(value) => out.serialize_i16(value),
            Scalar::I32(value) => out.serialize_i32(value),
            Scalar::I64(value) => out.serialize_i64(value),
            Scalar::I128(value) => out.serialize_i128(value),
            Scalar::F32(value) => out.serialize_f32(value),
            Scalar::F64(value) => out.serialize_f64(value),
            Scalar::Bool(value) => out.serialize_bool(value),
            Scalar::Char(value) => out.serialize_char(value),
            Scalar::Str(value) => out.serialize_str(value),
            Scalar::None => out.serialize_none(),
            Scalar::Duration(value) => {
                let mut map = out.serialize_map(Some(2))?;
                map.serialize_entry("secs", &Spelt(Scalar::U64(value.as_secs()), self.1))?;
                map.serialize_entry("nanos", &value.subsec_nanos())?;
                map.end()
            }
        }
    }
}

impl<'a> Stored<'a> {
    fn option<S: Serializer>(&self, inner: NodeId, out: S) -> Done<S> {
        match self.0.payload(inner).map(|payload| Stored(payload, self.1, self.2)) {
            None => out.serialize_none(),
            Some(payload) if self.1 != Spelling::Serde && can_be_null(payload.0) => out.serialize_some(&(payload,)),
            Some(payload) => out.serialize_some(&payload),
        }
    }

    /// A dump writes a map as one only if its keys are strings or `char`s, perhaps in newtypes.
    fn is_written_as_map(&self, seq: Seq, entry: NodeId) -> bool {
        let schema = self.0.schema;
        let mut key = schema.key_of(seq, entry);
        // This ends, since a type holds itself only through a pointer.
        while let Body::Struct(Record { style: Style::Newtype, members }) = &schema.node(key).body {
            key = members[0].node;
        }
        let has_text_keys = matches!(schema.node(key).body, Body::Leaf(Leaf::Str | Leaf::Char));
        seq.is_map()
            && match self.1 {
                Spelling::Dump { safe_numbers, .. } => has_text_keys && !(safe_numbers && seq.has_index()),
                Spelling::Serde => true,
            }
    }

    fn array<S: Serializer>(&self, out: S) -> Done<S> {
        let mut tuple = out.serialize_tuple(self.len())?;
        for index in 0..self.len() {
            tuple.serialize_element(&self.element(index))?;
        }
        tuple.end()
    }

    fn list<S: Serializer>(&self, out: S) -> Done<S> {
        let mut list = out.serialize_seq(Some(self.len()))?;
        for index in 0..self.len() {
            list.serialize_element(&self.element(index))?;
        }
        list.end()
    }

    fn map<S: Serializer>(&self, out: S) -> Done<S> {
        let mut map = out.serialize_map(Some(self.len()))?;
        for index in 0..self.len() {
            map.serialize_entry(&self.half(index, 0), &self.half(index, 1))?;
        }
        map.end()
    }

    fn tuple<S: Serializer>(&self, record: &Record, out: S) -> Done<S> {
        let mut tuple = out.serialize_tuple(record.members.len())?;
        for member in &record.members {
            tuple.serialize_element(&self.member(member))?;
        }
        tuple.end()
    }

    fn named<S: Serializer>(&self, record: &Record, out: S) -> Done<S> {
        let mut map = out.serialize_map(Some(record.members.len()))?;
        for member in &record.members {
            map.serialize_entry(&*member.name, &self.member(member))?;
        }
        map.end()
    }

    fn variant<S: Serializer>(&self, case: &Case, out: S) -> Done<S> {
        if case.record.style == Style::Unit {
            return out.serialize_str(&case.name);
        }
        let mut map = out.serialize_map(Some(1))?;
        map.serialize_entry(&*case.name, &Fields(self, &case.record))?;
        map.end()
    }

    #[inline]
    fn member(&self, member: &Member) -> Stored<'a> {
        Stored(self.0.member(member), self.1, self.2)
    }

    #[inline]
    fn len(&self) -> usize {
        self.0.rows().map_or(0, |rows| rows.len)
    }

    #[inline]
    fn element(&self, index: usize) -> Stored<'a> {
        Stored(self.0.rows().expect("only arrays and collections have a length").at(index), self.1, self.2)
    }

    /// The key or the value of a map's entry.
    fn half(&self, index: usize, half: usize) -> Stored<'a> {
        let entry = self.element(index);
        entry.member(&entry.0.record().expect("a schema's map entries are pairs").members[half])
    }
}

/// Whether some value of this one's type is written as null.
fn can_be_null(mut raw: Raw<'_>) -> bool {
    loop {
        raw = raw.unboxed();
        match raw.body() {
            Body::Struct(Record { style: Style::Newtype, members }) => raw = raw.member(&members[0]),
            body => return matches!(body, Body::Option(_) | Body::Struct(Record { style: Style::Unit, .. })),
        }
    }
}
