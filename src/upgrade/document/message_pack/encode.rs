//! Writes any serde value as MessagePack.

use std::any::type_name;
use std::hash::{DefaultHasher, Hash, Hasher};

use rmp::Marker;
use serde::ser::{self, Error as _, Serialize, Serializer};

use super::{Encoding, Failure, Hint, MARK, MAX_CONTAINERS, Nesting, collection_name, too_many_containers};
use crate::error::{Error, Result};
use crate::limits::Limits;

type Written = Result<(), Failure>;

pub(crate) struct Encoded {
    pub bytes: Vec<u8>,
    /// The value holds a `Some` that only a mark can tell from `None`.
    pub needs_marks: bool,
}

/// Encodes a value in about `limit` bytes at most.
pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, encoding: Encoding, limit: u64) -> Result<Encoded> {
    let mut encoder = Encoder::new(encoding, limit);
    value.serialize(&mut encoder).map_err(|Failure(error)| error)?;
    Ok(Encoded { bytes: encoder.out, needs_marks: encoder.needs_marks })
}

/// A hash of the types, variants and field names in a value, and of how often each occurs at each depth.
///
/// It leaves out numbers, text and the order of elements, which a load may rightly change. It covers
/// both the compact and the readable form of the value, since two types may look alike in one of them.
pub(crate) fn outline<T: Serialize>(value: &T) -> [Option<u64>; 2] {
    [Encoding::Marked, Encoding::Readable].map(|encoding| {
        let mut encoder = Encoder { outline: Some(0), ..Encoder::new(encoding, Limits::MAX_MANAGER_BYTES as u64) };
        value.serialize(&mut encoder).ok().and(encoder.outline)
    })
}

struct Encoder {
    out: Vec<u8>,
    encoding: Encoding,
    limit: u64,
    levels: u32,
    containers: usize,
    needs_marks: bool,
    /// The sum so far, if the caller wants an [`outline`].
    outline: Option<u64>,
}

impl Nesting for Encoder {
    fn levels(&mut self) -> &mut u32 {
        &mut self.levels
    }
}

impl Encoder {
    fn new(encoding: Encoding, limit: u64) -> Encoder {
        let mut out = Vec::with_capacity(64);
        if encoding != Encoding::Standard {
            out.extend([MARK, encoding as u8]);
        }
        Encoder { out, encoding, limit, levels: 0, containers: 0, needs_marks: false, outline: None }
    }

    /// Adds the name of a type, variant or field to the outline.
    fn note(&mut self, name: &str) {
        if let Some(sum) = &mut self.outline {
            let mut hasher = DefaultHasher::new();
            (self.levels, name).hash(&mut hasher);
            *sum = sum.wrapping_add(hasher.finish());
        }
    }

    fn leaves(&mut self) -> rmp_serde::Serializer<&mut Vec<u8>> {
        rmp_serde::Serializer::new(&mut self.out)
    }

    fn name(&mut self, name: &str) -> Written {
        self.note(name);
        self.leaves().serialize_str(name).map_err(Failure::custom)
    }

    /// Writes a value that is inside another.
    fn part<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        self.nested(|this| value.serialize(this))?;
        if self.out.len() as u64 > self.limit {
            let limit = format_args!("the serde value takes more than the {} bytes that are left for it", self.limit);
            return Err(Error::limit(limit).into());
        }
        Ok(())
    }

    fn enter_container(&mut self) -> Written {
        self.containers += 1;
        if self.containers > MAX_CONTAINERS { Err(too_many_containers().into()) } else { Ok(()) }
    }

    /// Starts the map of one entry that holds a variant's content.
    fn enter_variant(&mut self, variant: &str) -> Written {
        self.enter_container()?;
        self.out.push(Marker::FixMap(1).to_u8());
        self.name(variant)
    }

    fn open(&mut self, name: &str, is_map: bool, len: Option<usize>) -> Result<Container<'_>, Failure> {
        self.note(name);
        let (outer, start, announced) = (self.containers, self.out.len(), len.unwrap_or(0));
        self.enter_container()?;
        put_header(&mut self.out, is_map, announced)?;
        Ok(Container { header: start..self.out.len(), encoder: self, is_map, announced, len: 0, outer })
    }

    fn open_variant(&mut self, name: &str, variant: &str, is_map: bool, len: usize) -> Result<Container<'_>, Failure> {
        let outer = self.containers;
        self.enter_variant(variant)?;
        Ok(Container { outer, ..self.open(name, is_map, Some(len))? })
    }

    /// Writes the items of a collection of the type `I`. Those of a hash table are sorted by their
    /// bytes, so that equal tables give equal bytes. All others keep their order.
    fn collect<I: IntoIterator>(
        &mut self,
        items: I,
        is_map: bool,
        put: impl Fn(&mut Container<'_>, I::Item) -> Written,
    ) -> Written {
        let (sorts, items) = (matches!(collection_name(type_name::<I>()), "HashMap" | "HashSet"), items.into_iter());
        let mut container = self.open(if is_map { "map" } else { "seq" }, is_map, Some(items.size_hint().0))?;
        let mut ends = Vec::new();
        for item in items {
            put(&mut container, item)?;
            ends.extend(sorts.then_some(container.encoder.out.len()));
        }
        if ends.len() > 1 {
            sort_items(&mut container.encoder.out, container.header.end, &ends);
        }
        container.close()
    }
}

/// Sorts the items that lie side by side from `start` to the end of `out`.
fn sort_items(out: &mut Vec<u8>, start: usize, ends: &[usize]) {
    let unsorted = out.split_off(start);
    let starts = std::iter::once(&start).chain(ends);
    let mut items = Vec::from_iter(starts.zip(ends).map(|(from, to)| &unsorted[from - start..to - start]));
    items.sort_unstable();
    items.into_iter().for_each(|item| out.extend(item));
}

fn put_header(out: &mut Vec<u8>, is_map: bool, len: usize) -> Written {
    let len = u32::try_from(len).map_err(|_| Error::limit("a serde collection must have under 2^32 elements"))?;
    let written = if is_map { rmp::encode::write_map_len(out, len) } else { rmp::encode::write_array_len(out, len) };
    written.map(drop).map_err(Failure::custom)
}

/// An array or map that is being written.
struct Container<'a> {
    encoder: &'a mut Encoder,
    is_map: bool,
    /// Where its header is, and the length in that header.
    header: std::ops::Range<usize>,
    announced: usize,
    len: usize,
    /// How many containers are open once this one is closed.
    outer: usize,
}

impl Container<'_> {
    /// Writes an element, or the value of an entry.
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        self.len += 1;
        self.encoder.part(value)
    }

    fn close(self) -> Written {
        self.encoder.containers = self.outer;
        if self.len != self.announced {
            let mut header = Vec::new();
            put_header(&mut header, self.is_map, self.len)?;
            self.encoder.out.splice(self.header, header);
        }
        Ok(())
    }
}

macro_rules! leaves {
    ($($method:ident $type:ty),*) => {$(
        fn $method(self, value: $type) -> Written {
            self.note(stringify!($type));
            self.leaves().$method(value).map_err(Failure::custom)
        }
    )*};
}

impl<'a> Serializer for &'a mut Encoder {
    type Ok = ();
    type Error = Failure;
    type SerializeSeq = Container<'a>;
    type SerializeTuple = Container<'a>;
    type SerializeTupleStruct = Container<'a>;
    type SerializeTupleVariant = Container<'a>;
    type SerializeMap = Container<'a>;
    type SerializeStruct = Container<'a>;
    type SerializeStructVariant = Container<'a>;

    leaves! {
        serialize_bool bool, serialize_char char, serialize_str &str, serialize_bytes &[u8],
        serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64, serialize_u128 u128,
        serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64, serialize_i128 i128,
        serialize_f32 f32, serialize_f64 f64
    }

    fn is_human_readable(&self) -> bool {
        self.encoding == Encoding::Readable
    }

    fn serialize_unit(self) -> Written {
        self.note("()");
        self.out.push(Marker::Null.to_u8());
        Ok(())
    }

    fn serialize_none(self) -> Written {
        self.note("None");
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        self.note("Some");
        let start = self.out.len();
        self.part(value)?;
        if self.out.get(start).is_some_and(|&first| first == MARK || first == Marker::Null.to_u8()) {
            self.needs_marks = true;
            if self.encoding != Encoding::Standard {
                self.out.insert(start, MARK);
            }
        }
        Ok(())
    }

    fn serialize_unit_struct(self, name: &'static str) -> Written {
        // An untagged enum finds a unit struct in a nil, but not in an empty array.
        if self.encoding == Encoding::Readable {
            self.note(name);
            return self.serialize_unit();
        }
        self.open(name, false, Some(0))?.close()
    }

    fn serialize_unit_variant(self, name: &'static str, _: u32, variant: &'static str) -> Written {
        self.note(name);
        self.name(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Written {
        self.note(name);
        if name == rmp_serde::MSGPACK_EXT_STRUCT_NAME {
            return self.leaves().serialize_newtype_struct(name, value).map_err(Failure::custom);
        }
        let start = self.out.len();
        self.part(value)?;
        if let Some((shortest, header)) = Hint::named(name).map(Hint::headers) {
            self.out.splice(start..self.out.len().min(start + shortest), header);
        }
        Ok(())
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Written {
        self.note(name);
        self.enter_variant(variant)?;
        self.part(value).map(|()| self.containers -= 1)
    }

    fn serialize_seq(self, len: Option<usize>) -> Result<Container<'a>, Failure> {
        self.open("seq", false, len)
    }

    fn serialize_tuple(self, len: usize) -> Result<Container<'a>, Failure> {
        self.open("tuple", false, Some(len))
    }

    fn serialize_tuple_struct(self, name: &'static str, len: usize) -> Result<Container<'a>, Failure> {
        self.open(name, false, Some(len))
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Container<'a>, Failure> {
        self.open_variant(name, variant, false, len)
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Container<'a>, Failure> {
        self.open("map", true, len)
    }

    fn serialize_struct(self, name: &'static str, len: usize) -> Result<Container<'a>, Failure> {
        self.open(name, true, Some(len))
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Container<'a>, Failure> {
        self.open_variant(name, variant, true, len)
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, elements: I) -> Written {
        self.collect(elements, false, |list, element| list.item(&element))
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(self, entries: I) -> Written {
        self.collect(entries, true, |map, (key, value)| map.encoder.part(&key).and_then(|()| map.item(&value)))
    }
}

macro_rules! containers {
    ($($trait:ident $method:ident($($name:ident)?) $({ $($more:tt)* })?;)*) => {$(
        impl ser::$trait for Container<'_> {
            type Ok = ();
            type Error = Failure;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Written {
                $(self.encoder.name($name)?;)?
                self.item(value)
            }

            fn end(self) -> Written {
                self.close()
            }

            $($($more)*)?
        }
    )*};
}

containers! {
    SerializeSeq serialize_element();
    SerializeTuple serialize_element();
    SerializeTupleStruct serialize_field();
    SerializeTupleVariant serialize_field();
    SerializeStruct serialize_field(name);
    SerializeStructVariant serialize_field(name);
    SerializeMap serialize_value() {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Written {
            self.encoder.part(key)
        }
    };
}
