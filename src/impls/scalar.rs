//! Numbers, `bool`, `char`, text and `Duration`.

use std::borrow::Cow;
use std::num::NonZero;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rkyv::rend::*;
use rkyv::string::ArchivedString;
use rkyv::time::ArchivedDuration;

use super::prelude::*;
use crate::stored::text::text_of;
use crate::typed::{COUNTS_COST, prefetch};

/// Implements `Relayout` for a type that is stored as the primitive `$wire`. `$store` turns a value into a `$wire`,
/// and `$load` does that for the archived form. `$value` turns a `$wire` into a value if it fits, and `$bits` makes
/// a `$wire` from the result of a conversion.
macro_rules! scalar {
    ($type:ty, $archived:ty, $wire:ty, $shape:expr, $scalar:expr, $compare:path, $default:expr,
     store: $store:expr, load: $load:expr, value: $value:expr, bits: $bits:expr, distinct: $distinct:expr) => {
        // SAFETY: the crate builds only for little-endian machines, where `$archived` has the same bytes as
        // `$wire`, with no padding. `$store` gives only values that are valid as `$archived`, and bytecheck accepts
        // exactly those.
        unsafe impl Relayout for $type {
            type Archived = $archived;
            const SHAPE: &'static Shape = &$shape;
            const DISTINCT: bool = $distinct;

            #[inline(always)]
            unsafe fn __write(this: &Self, slot: *mut u8, _: &mut Serializer<'_>) -> Result<()> {
                // SAFETY: the caller promises writable room for an `$archived`, which has the size of `$wire`. This
                // write needs no alignment.
                unsafe { slot.cast::<$wire>().write_unaligned($store(*this)) };
                Ok(())
            }

            #[inline(always)]
            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                // SAFETY: the caller promises that `at` is aligned for an `$archived` and has that many bytes of
                // the blob.
                unsafe { validator.leaf::<$archived>(at) }
            }

            #[inline(always)]
            fn __read(stored: &$archived, _: &Reader<'_>) -> Result<Self> {
                let wire: $wire = $load(*stored);
                $value(wire).ok_or_else(|| does_not_fit(wire, stringify!($type)))
            }

            #[inline]
            fn __compare(a: &$archived, b: &$archived) -> Ordering {
                $compare(&$load(*a), &$load(*b))
            }

            #[inline]
            unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                let wire: $wire = $bits(old.number()?);
                $value(wire).ok_or_else(|| does_not_fit(wire, stringify!($type)))
            }

            #[inline(always)]
            fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                walk.scalar($scalar($store(*this)))
            }

            #[inline]
            fn __default() -> Option<fn() -> Self> {
                $default
            }
        }
    };
}

#[cold]
fn does_not_fit(value: impl std::fmt::Debug, name: &str) -> Error {
    Error::refusal(format_args!("{value:?} does not fit in {name}"))
}

macro_rules! integers {
    ($($type:ty, $wire:ty, $name:ident, $archived:ty, $non_zero:ty;)*) => {$(
        scalar!($type, $archived, $wire, Shape::number::<$type>(Num::$name), Scalar::$name, Ord::cmp, Some(|| 0),
            store: |value: $type| value as $wire,
            load: <$wire>::from,
            value: |wire: $wire| <$type>::try_from(wire).ok(),
            bits: |bits: u128| bits as $wire,
            distinct: true);
        scalar!(NonZero<$type>, $non_zero, $wire,
            Shape::primitive::<NonZero<$type>>(Leaf::NonZero(Num::$name)),
            Scalar::$name, Ord::cmp, None,
            store: |value: NonZero<$type>| value.get() as $wire,
            load: |stored: $non_zero| stored.get(),
            value: |wire: $wire| <$type>::try_from(wire).ok().and_then(NonZero::new),
            bits: |bits: u128| bits as $wire,
            distinct: true);
    )*};
}

integers! {
    u8, u8, U8, u8, NonZero<u8>;
    u16, u16, U16, u16_le, NonZeroU16_le;
    u32, u32, U32, u32_le, NonZeroU32_le;
    u64, u64, U64, u64_le, NonZeroU64_le;
    u128, u128, U128, u128_le, NonZeroU128_le;
    usize, u64, U64, u64_le, NonZeroU64_le;
    i8, i8, I8, i8, NonZero<i8>;
    i16, i16, I16, i16_le, NonZeroI16_le;
    i32, i32, I32, i32_le, NonZeroI32_le;
    i64, i64, I64, i64_le, NonZeroI64_le;
    i128, i128, I128, i128_le, NonZeroI128_le;
    isize, i64, I64, i64_le, NonZeroI64_le;
}

scalar!(f32, f32_le, f32, Shape::number::<f32>(Num::F32), Scalar::F32, f32::total_cmp, Some(|| 0.0),
    store: f32::from, load: f32::from, value: Some, bits: |bits| f32::from_bits(bits as u32), distinct: false);
scalar!(f64, f64_le, f64, Shape::number::<f64>(Num::F64), Scalar::F64, f64::total_cmp, Some(|| 0.0),
    store: f64::from, load: f64::from, value: Some, bits: |bits| f64::from_bits(bits as u64), distinct: false);
scalar!(bool, bool, bool, Shape::primitive::<bool>(Leaf::Bool), Scalar::Bool, Ord::cmp, Some(|| false),
    store: bool::from, load: bool::from, value: Some, bits: |bits| bits != 0, distinct: true);
// No other type converts to a `char`, so no plan asks for its bits.
scalar!(char, char_le, char, Shape::primitive::<char>(Leaf::Char), Scalar::Char, Ord::cmp, Some(|| '\0'),
    store: char::from, load: char::from, value: Some,
    bits: |bits| char::from_u32(bits as u32).unwrap_or_default(), distinct: true);

/// Implements `Relayout` for a kind of string. `$text` gives a value's text, or fails. `$make` builds a value from
/// a `&str`, and allocates `$extra` bytes beyond the text.
macro_rules! text {
    ($type:ty, $text:expr, $make:expr, extra: $extra:expr, distinct: $distinct:expr $(, $reuse:item)?) => {
        // SAFETY: `ArchivedString` has the format's layout of a string. `Serializer::text` writes that layout, and
        // `Validator::text` checks it, and checks that the text is UTF-8.
        unsafe impl Relayout for $type {
            type Archived = ArchivedString;
            const SHAPE: &'static Shape = &Shape::leaf::<$type>(Leaf::Str);
            const DISTINCT: bool = $distinct;

            #[inline(always)]
            fn __prefetch(this: &Self) {
                prefetch(std::ptr::from_ref(&**this).cast::<u8>());
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                out.charge($extra);
                // SAFETY: the caller promises the slot of a string. A string is not flat, so these are 8 writable
                // bytes in the innermost frame.
                unsafe { out.text(slot, $text(this)?) }
            }

            #[inline]
            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                validator.charge($extra);
                // SAFETY: the caller promises an aligned `ArchivedString` in the blob, which is 8 bytes aligned to
                // 4.
                unsafe { validator.text(at) }
            }

            #[cfg_attr(not(debug_assertions), inline)]
            fn __read(stored: &ArchivedString, reader: &Reader<'_>) -> Result<Self> {
                let text = text_of(stored);
                reader.charge(text.len() as u64 + $extra)?;
                Ok($make(text))
            }

            $($reuse)?

            #[inline]
            fn __compare(a: &ArchivedString, b: &ArchivedString) -> Ordering {
                a.as_str().cmp(b.as_str())
            }

            unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                old.reader().charge(size_of::<char>() as u64 + $extra)?;
                Ok($make(&*old.character()?.encode_utf8(&mut [0; 4])))
            }

            #[inline]
            fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                walk.scalar(Scalar::Str($text(this)?))
            }

            fn __default() -> Option<fn() -> Self> {
                Some(|| $make(""))
            }
        }
    };
}

#[inline(always)]
fn as_text<T: AsRef<str>>(value: &T) -> Result<&str> {
    Ok(value.as_ref())
}

fn path_text(path: &std::path::Path) -> Result<&str> {
    path.to_str().ok_or_else(|| Error::custom(format_args!("the path {path:?} is not UTF-8, so it cannot be stored")))
}

text!(String, as_text, String::from, extra: 0, distinct: true,
    #[cfg_attr(not(debug_assertions), inline)]
    fn __read_into(this: &mut Self, stored: &ArchivedString, _: &Reader<'_>) -> Result<()> {
        this.clear();
        this.push_str(text_of(stored));
        Ok(())
    }
);
text!(Box<str>, as_text, Box::from, extra: 0, distinct: true);
text!(Rc<str>, as_text, Rc::from, extra: COUNTS_COST, distinct: true);
text!(Arc<str>, as_text, Arc::from, extra: COUNTS_COST, distinct: true);
text!(Cow<'static, str>, as_text, |text: &str| Cow::Owned(text.to_owned()), extra: 0, distinct: true);
// Paths that are stored differently can be equal, as `a/b` and `a//b` are.
text!(PathBuf, path_text, PathBuf::from, extra: 0, distinct: false);

// SAFETY: rkyv's `ArchivedDuration` is a `repr(C)` pair of a `u64` and a `u32`, and its check
// refuses a whole second of nanoseconds.
unsafe impl Relayout for Duration {
    type Archived = ArchivedDuration;
    const SHAPE: &'static Shape = &Shape::leaf::<Duration>(Leaf::Duration);
    const DISTINCT: bool = true;

    #[inline]
    unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
        // SAFETY: the caller promises a slot for an `ArchivedDuration`, which has the layout of this flat pair.
        unsafe { <(u64, u32)>::__write(&(this.as_secs(), this.subsec_nanos()), slot, out) }
    }

    #[inline]
    unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
        // SAFETY: the caller promises that `at` is aligned for an `ArchivedDuration` and has that many bytes of the
        // blob.
        unsafe { validator.leaf::<ArchivedDuration>(at) }
    }

    #[inline]
    fn __read(stored: &ArchivedDuration, _: &Reader<'_>) -> Result<Self> {
        Ok(Duration::new(stored.as_secs(), stored.subsec_nanos()))
    }

    fn __compare(a: &ArchivedDuration, b: &ArchivedDuration) -> Ordering {
        a.cmp(b)
    }

    unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
        Err(old.unplanned())
    }

    fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
        walk.scalar(Scalar::Duration(*this))
    }

    fn __default() -> Option<fn() -> Self> {
        Some(Duration::default)
    }
}
