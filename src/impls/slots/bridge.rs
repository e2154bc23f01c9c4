//! Takes slot maps and keys apart, and puts them together, through slotmap's own serde impls.
//!
//! Those impls are the only public way to read or set the version of a vacant slot, which is what keeps a stale
//! key stale. They show a key as `{ idx, version }`, and a map as a sequence of `{ value, version }`. The serializer
//! and the deserializers here understand only that much, and no bytes are encoded on the way.

use std::fmt::Display;
use std::mem::ManuallyDrop;
use std::ptr;

use serde::de::value::{SeqAccessDeserializer, UsizeDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, SeqAccess, Visitor};
use serde::ser::{self, Impossible, SerializeSeq, SerializeStruct};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use slotmap::{DenseSlotMap, Key, KeyData, SlotMap};

use crate::error::Error;

type Step<T = ()> = Result<T, Fault>;

/// The error that serde passes along. It has no message, which keeps the loop over the slots short. The callers check
/// all that slotmap does, so only a slotmap whose serde impls have changed would cause it.
#[derive(Debug, thiserror::Error)]
#[error("this version of slotmap has other serde impls than relayout expects")]
struct Fault;

impl ser::Error for Fault {
    fn custom<T: Display>(_: T) -> Fault {
        Fault
    }
}

impl de::Error for Fault {
    fn custom<T: Display>(_: T) -> Fault {
        Fault
    }
}

#[cold]
fn unexpected(fault: Fault) -> Error {
    Error::custom(fault)
}

/// The index and the version of a key.
#[inline]
pub fn key_parts(key: KeyData) -> Result<(u32, u32), Error> {
    let (mut index, mut version) = (None, None);
    let keep = |name, number| match name {
        "idx" => index = Some(number),
        "version" => version = Some(number),
        _ => {}
    };
    key.serialize(&mut Numbers { field: "", keep }).map_err(unexpected)?;
    index.zip(version).ok_or_else(|| unexpected(Fault))
}

/// The key with this index and version. slotmap makes an even version odd, and gives a null key the version 1.
#[inline]
pub fn key_from_parts(index: u32, version: u32) -> Result<KeyData, Error> {
    KeyData::deserialize(fields(Number(index), version)).map_err(unexpected)
}

/// A value that serde can pass around although it implements none of serde's traits.
#[repr(transparent)]
pub struct Opaque<V>(V);

/// A map that hands out keys.
///
/// # Safety
/// `Twin` is the same generic type as `Self`, with `Opaque<Value>` in place of `Value`.
//
// The two types are cast to each other. That names no field of slotmap's, and no order of fields. It does rely on
// the compiler to lay out a generic type alike for `V` and for a `repr(transparent)` wrapper of `V`. rustc works
// out a layout from the type's definition and from the layouts of its fields, so it does, even under
// `-Zrandomize-layout`. The language reference does not promise this. slotmap puts no bound on `V`, so it cannot
// give the two types different fields.
pub unsafe trait Primary: Sized {
    type Value;
    type Twin: Serialize + DeserializeOwned;

    const ALIKE: () =
        assert!(size_of::<Self>() == size_of::<Self::Twin>() && align_of::<Self>() == align_of::<Self::Twin>());

    fn value(&self, key: KeyData) -> Option<&Self::Value>;
}

macro_rules! primary {
    ($($map:ident),*) => {$(
        // SAFETY: `Twin` differs only by the wrapper.
        unsafe impl<K: Key, V> Primary for $map<K, V> {
            type Value = V;
            type Twin = $map<K, Opaque<V>>;

            #[inline]
            fn value(&self, key: KeyData) -> Option<&V> {
                self.get(key.into())
            }
        }
    )*};
}

primary!(SlotMap, DenseSlotMap);

/// The version of each slot of a map, in order.
#[inline]
pub fn versions<M: Primary>(map: &M, capacity: usize) -> Result<Vec<u32>, Error> {
    let () = M::ALIKE;
    // SAFETY: the twin has the layout of the map, as the note on `Primary` explains, and `Opaque` has no invariant
    // of its own. The reference keeps the lifetime of `map`.
    let twin = unsafe { &*ptr::from_ref(map).cast::<M::Twin>() };
    let mut versions = Vec::with_capacity(capacity);
    twin.serialize(&mut Numbers { field: "", keep: |_, version| versions.push(version) }).map_err(unexpected)?;
    Ok(versions)
}

/// Makes a map of `len` slots. `slot` gives the value and the version for each index in turn.
#[inline]
pub fn build<M: Primary>(
    len: usize,
    slot: impl FnMut(usize) -> Result<(Option<M::Value>, u32), Error>,
) -> Result<M, Error> {
    let () = M::ALIKE;
    let mut failure = None;
    let slots = Slots { next: 0, len, slot, failure: &mut failure };
    match M::Twin::deserialize(SeqAccessDeserializer::new(slots)) {
        // SAFETY: the map has the layout of its twin, as the note on `Primary` explains. The twin is not dropped,
        // so the map alone owns the values and the allocations.
        Ok(twin) => Ok(unsafe { ptr::from_ref(&*ManuallyDrop::new(twin)).cast::<M>().read() }),
        Err(fault) => Err(failure.unwrap_or_else(|| unexpected(fault))),
    }
}

impl<V> Serialize for Opaque<V> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_unit()
    }
}

/// serde cannot carry a value of an arbitrary type from a deserializer to its caller, so it carries an address.
impl<'de, V> Deserialize<'de> for Opaque<V> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let address = usize::deserialize(input)?;
        // SAFETY: no code outside this module can name `Opaque`, and here it is deserialized only inside `build`, as
        // the value of a slot. So the number is the one that
        // `SlotValue` gave, which is the exposed address of an `Option` of the map's value type, and that is `V`. The
        // option lives until its slot has been deserialized, and nothing else uses it meanwhile.
        let value = unsafe { &mut *ptr::with_exposed_provenance_mut::<Option<V>>(address) };
        value.take().map(Opaque).ok_or_else(|| de::Error::custom("a value is read twice"))
    }
}

/// The slots of a map, as a sequence.
struct Slots<'a, F> {
    next: usize,
    len: usize,
    slot: F,
    /// Keeps our own error, which has a kind and a path, while serde's unwinds the call.
    failure: &'a mut Option<Error>,
}

impl<'de, V, F: FnMut(usize) -> Result<(Option<V>, u32), Error>> SeqAccess<'de> for Slots<'_, F> {
    type Error = Fault;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Step<Option<S::Value>> {
        if self.next == self.len {
            return Ok(None);
        }
        let (mut value, version) = match (self.slot)(self.next) {
            Ok(slot) => slot,
            Err(error) => {
                *self.failure = Some(error);
                return Err(Fault);
            }
        };
        self.next += 1;
        let address = value.is_some().then(|| (&raw mut value).expose_provenance());
        seed.deserialize(fields(SlotValue(address), version)).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.len - self.next)
    }
}

/// The two fields of a slot or a key, as a sequence.
struct Fields<D> {
    first: Option<D>,
    version: u32,
}

#[inline]
fn fields<D>(first: D, version: u32) -> SeqAccessDeserializer<Fields<D>> {
    SeqAccessDeserializer::new(Fields { first: Some(first), version })
}

impl<'de, D: Deserializer<'de, Error = Fault>> SeqAccess<'de> for Fields<D> {
    type Error = Fault;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Step<Option<S::Value>> {
        match self.first.take() {
            Some(first) => seed.deserialize(first).map(Some),
            None => seed.deserialize(Number(self.version)).map(Some),
        }
    }
}

/// The address of a slot's value, if it has one. It answers only a request for an option.
struct SlotValue(Option<usize>);

impl<'de> Deserializer<'de> for SlotValue {
    type Error = Fault;

    #[inline]
    fn deserialize_option<T: Visitor<'de>>(self, visitor: T) -> Step<T::Value> {
        match self.0 {
            Some(address) => visitor.visit_some(UsizeDeserializer::new(address)),
            None => visitor.visit_none(),
        }
    }

    fn deserialize_any<T: Visitor<'de>>(self, _: T) -> Step<T::Value> {
        Err(Fault)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct
        seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// An index or a version. It answers only a request for a `u32`, so it can never be taken for an address.
struct Number(u32);

impl<'de> Deserializer<'de> for Number {
    type Error = Fault;

    #[inline]
    fn deserialize_u32<T: Visitor<'de>>(self, visitor: T) -> Step<T::Value> {
        visitor.visit_u32(self.0)
    }

    fn deserialize_any<T: Visitor<'de>>(self, _: T) -> Step<T::Value> {
        Err(Fault)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u64 f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct
        seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// A serializer that passes each `u32` field to `keep` with its name. It does not look inside options.
struct Numbers<F> {
    field: &'static str,
    keep: F,
}

/// Writes the methods of a serializer for the kinds of value that slotmap never shows.
macro_rules! refuse {
    ($($method:ident $(<$value:ident>)? ($($argument:ty),*) -> $result:ty;)*) => {$(
        fn $method $(<$value: Serialize + ?Sized>)? (self, $(_: $argument),*) -> Step<$result> {
            Err(Fault)
        }
    )*};
}

type Never = Impossible<(), Fault>;

impl<F: FnMut(&'static str, u32)> Serializer for &mut Numbers<F> {
    type Ok = ();
    type Error = Fault;
    type SerializeSeq = Self;
    type SerializeStruct = Self;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStructVariant = Never;

    #[inline]
    fn serialize_u32(self, number: u32) -> Step {
        (self.keep)(self.field, number);
        Ok(())
    }

    fn serialize_none(self) -> Step {
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, _: &T) -> Step {
        Ok(())
    }

    fn serialize_seq(self, _: Option<usize>) -> Step<Self> {
        Ok(self)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Step<Self> {
        Ok(self)
    }

    refuse! {
        serialize_bool(bool) -> ();
        serialize_i8(i8) -> ();
        serialize_i16(i16) -> ();
        serialize_i32(i32) -> ();
        serialize_i64(i64) -> ();
        serialize_u8(u8) -> ();
        serialize_u16(u16) -> ();
        serialize_u64(u64) -> ();
        serialize_f32(f32) -> ();
        serialize_f64(f64) -> ();
        serialize_char(char) -> ();
        serialize_str(&str) -> ();
        serialize_bytes(&[u8]) -> ();
        serialize_unit() -> ();
        serialize_unit_struct(&'static str) -> ();
        serialize_unit_variant(&'static str, u32, &'static str) -> ();
        serialize_newtype_struct<T>(&'static str, &T) -> ();
        serialize_newtype_variant<T>(&'static str, u32, &'static str, &T) -> ();
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(&'static str, usize) -> Never;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Never;
    }
}

impl<F: FnMut(&'static str, u32)> SerializeSeq for &mut Numbers<F> {
    type Ok = ();
    type Error = Fault;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, element: &T) -> Step {
        element.serialize(&mut **self)
    }

    fn end(self) -> Step {
        Ok(())
    }
}

impl<F: FnMut(&'static str, u32)> SerializeStruct for &mut Numbers<F> {
    type Ok = ();
    type Error = Fault;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Step {
        self.field = name;
        value.serialize(&mut **self)
    }

    fn end(self) -> Step {
        Ok(())
    }
}
