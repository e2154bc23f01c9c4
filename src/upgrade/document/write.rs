//! `Serialize` for a stored value.
//!
//! serde wants `'static` names for structs and variants, so they go out as the maps and strings
//! that JSON shows. Each sort of value has a function of its own, which keeps the frames of this
//! recursion small in a dev build.

use serde::ser::{Serialize, SerializeMap, SerializeSeq, SerializeTuple, Serializer};

use super::float::{spell_f32, spell_f64};
use crate::stored::{Body, Case, Leaf, NodeId, Raw, Record, Scalar, Seq, Style};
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
        Stored(self.raw).serialize(out).inspect(|_| self.take_whole())
    }
}

struct Stored<'a>(Raw<'a>);

/// The fields of a variant.
struct Fields<'a>(&'a Raw<'a>, &'a Record);

impl Serialize for Stored<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Done<S> {
        let raw = &self.0;
        match raw.body() {
            Body::Leaf(leaf) => scalar(raw, *leaf, out),
            Body::Boxed(_) => Stored(raw.unboxed()).serialize(out),
            Body::Option(inner) => option(raw, *inner, out),
            Body::Array(..) => array(raw, out),
            Body::Seq(seq, entry) if has_text_keys(raw, *seq, *entry) => map(raw, out),
            Body::Seq(..) => list(raw, out),
            Body::Struct(record) => Fields(raw, record).serialize(out),
            Body::Enum(cases) => variant(raw, raw.case(cases).1, out),
        }
    }
}

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Done<S> {
        match self.1.style {
            Style::Unit => out.serialize_unit(),
            Style::Newtype => Stored(self.0.member(&self.1.members[0])).serialize(out),
            Style::Tuple => tuple(self.0, self.1, out),
            Style::Named | Style::Inclusive => named(self.0, self.1, out),
        }
    }
}

fn scalar<S: Serializer>(raw: &Raw<'_>, leaf: Leaf, out: S) -> Done<S> {
    match raw.scalar(leaf) {
        Scalar::U8(value) => out.serialize_u8(value),
        Scalar::U16(value) => out.serialize_u16(value),
        Scalar::U32(value) => out.serialize_u32(value),
        Scalar::U64(value) => out.serialize_u64(value),
        Scalar::U128(value) => out.collect_str(&value),
        Scalar::I8(value) => out.serialize_i8(value),
        Scalar::I16(value) => out.serialize_i16(value),
        Scalar::I32(value) => out.serialize_i32(value),
        Scalar::I64(value) => out.serialize_i64(value),
        Scalar::I128(value) => out.collect_str(&value),
        Scalar::F32(value) if value.is_finite() => out.serialize_f32(value),
        Scalar::F32(value) => out.serialize_str(&spell_f32(value)),
        Scalar::F64(value) if value.is_finite() => out.serialize_f64(value),
        Scalar::F64(value) => out.serialize_str(&spell_f64(value)),
        Scalar::Bool(value) => out.serialize_bool(value),
        Scalar::Char(value) => out.serialize_char(value),
        Scalar::Str(value) => out.serialize_str(value),
        Scalar::None => out.serialize_none(),
        Scalar::Duration(value) => {
            let mut map = out.serialize_map(Some(2))?;
            map.serialize_entry("secs", &value.as_secs())?;
            map.serialize_entry("nanos", &value.subsec_nanos())?;
            map.end()
        }
    }
}

fn option<S: Serializer>(raw: &Raw<'_>, inner: NodeId, out: S) -> Done<S> {
    match raw.payload(inner) {
        None => out.serialize_none(),
        Some(payload) if can_be_null(payload) => out.serialize_some(&(Stored(payload),)),
        Some(payload) => out.serialize_some(&Stored(payload)),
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

/// Whether it is a map with keys that are strings or `char`s, perhaps in newtypes.
fn has_text_keys(raw: &Raw<'_>, seq: Seq, entry: NodeId) -> bool {
    let mut key = raw.schema.key_of(seq, entry);
    // This ends, since a type holds itself only through a pointer.
    while let Body::Struct(Record { style: Style::Newtype, members }) = &raw.schema.node(key).body {
        key = members[0].node;
    }
    seq.is_map() && matches!(raw.schema.node(key).body, Body::Leaf(Leaf::Str | Leaf::Char))
}

fn array<S: Serializer>(raw: &Raw<'_>, out: S) -> Done<S> {
    let mut tuple = out.serialize_tuple(len(raw))?;
    for index in 0..len(raw) {
        tuple.serialize_element(&element(raw, index))?;
    }
    tuple.end()
}

fn list<S: Serializer>(raw: &Raw<'_>, out: S) -> Done<S> {
    let mut list = out.serialize_seq(Some(len(raw)))?;
    for index in 0..len(raw) {
        list.serialize_element(&element(raw, index))?;
    }
    list.end()
}

fn map<S: Serializer>(raw: &Raw<'_>, out: S) -> Done<S> {
    let mut map = out.serialize_map(Some(len(raw)))?;
    for index in 0..len(raw) {
        map.serialize_entry(&half(raw, index, 0), &half(raw, index, 1))?;
    }
    map.end()
}

fn tuple<S: Serializer>(raw: &Raw<'_>, record: &Record, out: S) -> Done<S> {
    let mut tuple = out.serialize_tuple(record.members.len())?;
    for member in &record.members {
        tuple.serialize_element(&Stored(raw.member(member)))?;
    }
    tuple.end()
}

fn named<S: Serializer>(raw: &Raw<'_>, record: &Record, out: S) -> Done<S> {
    let mut map = out.serialize_map(Some(record.members.len()))?;
    for member in &record.members {
        map.serialize_entry(&*member.name, &Stored(raw.member(member)))?;
    }
    map.end()
}

fn variant<S: Serializer>(raw: &Raw<'_>, case: &Case, out: S) -> Done<S> {
    if case.record.style == Style::Unit {
        return out.serialize_str(&case.name);
    }
    let mut map = out.serialize_map(Some(1))?;
    map.serialize_entry(&*case.name, &Fields(raw, &case.record))?;
    map.end()
}

#[inline]
fn len(raw: &Raw<'_>) -> usize {
    raw.rows().map_or(0, |rows| rows.len)
}

#[inline]
fn element<'a>(raw: &Raw<'a>, index: usize) -> Stored<'a> {
    Stored(raw.rows().expect("only arrays and collections have a length").at(index))
}

/// The key or the value of a map's entry.
fn half<'a>(raw: &Raw<'a>, index: usize, half: usize) -> Stored<'a> {
    let Stored(entry) = element(raw, index);
    Stored(entry.member(&entry.record().expect("a schema's map entries are pairs").members[half]))
}
