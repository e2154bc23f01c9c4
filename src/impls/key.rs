//! Compares stored values with native ones and with each other, as a search in a stored set or map does.

use std::any::TypeId;
use std::convert::Infallible;
use std::mem::MaybeUninit;
use std::ptr;

use rkyv::boxed::ArchivedBox;
use rkyv::net::{ArchivedIpAddr, ArchivedIpv4Addr, ArchivedIpv6Addr, ArchivedSocketAddr};
use rkyv::option::ArchivedOption;
use rkyv::rend::*;
use rkyv::string::ArchivedString;
use rkyv::time::ArchivedDuration;
use rkyv::tuple::*;
use rkyv::vec::ArchivedVec;

use super::lookup::{ArchivedIndexMap, ArchivedIndexSet, ArchivedMap, ArchivedSet};
use super::prelude::*;
use crate::bytes::Bytes;
use crate::context::Context;
use crate::limits::Limits;
use crate::stack::SMALL;

/// What a stored `K` can be compared with, and what a stored set or map with keys of type `K` can be searched by: a
/// `K`, an [`Archived<K>`](crate::Archived), or a `str` where `K` is text.
///
/// Two values match when they are stored alike, and the type's own `PartialEq` plays no part. So skipped fields are
/// ignored, and floats are compared by their bits: a NaN matches itself, and `0.0` does not match `-0.0`. A native value
/// that cannot be stored under the default [`Limits`] and with an empty [`Context`] matches nothing.
///
/// Like a derived `PartialEq`, a comparison recurses on the caller's stack, as deep as both values nest.
pub trait Key<K: Relayout>: Search<K> {}

impl<K: Relayout, Q: Search<K> + ?Sized> Key<K> for Q {}

/// How a [`Key`] is looked for. The provided method is for `K::Archived`, and finds nothing for any other type.
pub trait Search<K: Relayout>: 'static {
    /// Searches `len` sorted keys for this one, and returns its position.
    fn __search<'k>(&self, len: usize, key: impl Fn(usize) -> &'k K::Archived) -> Option<usize> {
        if TypeId::of::<Self>() != TypeId::of::<K::Archived>() {
            return None;
        }
        // SAFETY: the two types are the same.
        let wanted = unsafe { &*ptr::from_ref(self).cast() };
        find(len, |index| K::__compare(key(index), wanted))
    }
}

/// Whether a view, or any part of one, holds what `native` would be stored as. [`Key`] says what that means.
///
/// ```
/// let names = vec!["Ada".to_owned(), "Grace".to_owned()];
/// let bytes = relayout::to_bytes(&names)?;
/// let archive = relayout::Archive::from_bytes(&bytes)?;
/// let view = archive.view::<Vec<String>>("root")?;
/// assert!(relayout::stored_alike(&*view, &names));
/// assert!(!relayout::stored_alike(&view[0], &names[1]));
/// # Ok::<(), relayout::Error>(())
/// ```
#[inline]
pub fn stored_alike<T: Relayout>(stored: &crate::typed::Archived<T>, native: &T) -> bool {
    is_stored_alike::<T, T>(stored, native)
}

/// Whether `other` matches a stored value.
#[inline]
pub fn is_stored_alike<K: Relayout, Q: Search<K> + ?Sized>(stored: &K::Archived, other: &Q) -> bool {
    other.__search(1, |_| stored).is_some()
}

impl<K: Relayout<Archived = ArchivedString>> Search<K> for str {
    fn __search<'k>(&self, len: usize, key: impl Fn(usize) -> &'k K::Archived) -> Option<usize> {
        find(len, |index| key(index).as_str().cmp(self))
    }
}

impl<K: Relayout> Search<K> for K {
    fn __search<'k>(&self, len: usize, key: impl Fn(usize) -> &'k K::Archived) -> Option<usize> {
        let (mut scratch, context) = (Bytes::new(), Context::default());
        let mut out = Serializer::new(&mut scratch, None, Limits::new(), &context);
        let search = |wanted: &K::Archived| find(len, |index| K::__compare(key(index), wanted));
        if const { K::SHAPE.stored.flat && K::SHAPE.stored.size.saturating_add(K::SHAPE.frames.borrowing) <= SMALL } {
            // SAFETY: `K` is flat.
            return unsafe { with_stored(self, &mut out, search) };
        }
        search(out.into_archived(1, |_| self).ok()?.first()?)
    }
}

/// Stores a value on the stack, and passes it to `search`. This is a function of its own so that a value which is too
/// large for the stack never has a place in the caller's frame.
///
/// # Safety
/// `K` must be flat.
#[inline]
unsafe fn with_stored<K: Relayout>(
    value: &K,
    out: &mut Serializer<'_>,
    search: impl FnOnce(&K::Archived) -> Option<usize>,
) -> Option<usize> {
    let mut slot = MaybeUninit::<K::Archived>::zeroed();
    // SAFETY: `slot` is zeroed room for a `K::Archived`. The caller promises that `K` is flat, so its slot need not be
    // in a frame. Once `__write` has succeeded, the slot holds a valid value.
    search(unsafe {
        K::__write(value, slot.as_mut_ptr().cast(), out).ok()?;
        slot.assume_init_ref()
    })
}

/// Lets each archived type be a key for the types that are stored as it.
macro_rules! archived_keys {
    ($([$($generics:tt)*] $archived:ty),* $(,)?) => {$(
        impl<Native: Relayout<Archived = Self>, $($generics)*> $crate::impls::key::Search<Native> for $archived {}
    )*};
}
#[cfg(any(feature = "glam-0_33", feature = "glam-0_34", feature = "mint-0_5", feature = "slotmap-1"))]
pub(super) use archived_keys;

/// The same for archived numbers, and arrays of them. A number of one byte is its own archived type.
macro_rules! number_keys {
    ($($archived:ty),*) => {
        archived_keys!($([] $archived, [const N: usize] [$archived; N]),*);
    };
}

number_keys!(u16_le, u32_le, u64_le, u128_le, i16_le, i32_le, i64_le, i128_le, f32_le, f64_le, char_le);
number_keys!(NonZeroU16_le, NonZeroU32_le, NonZeroU64_le, NonZeroU128_le);
number_keys!(NonZeroI16_le, NonZeroI32_le, NonZeroI64_le, NonZeroI128_le);

archived_keys! {
    [] ArchivedString, [] ArchivedDuration, [] super::ArchivedSystemTime,
    [] ArchivedIpAddr, [] ArchivedIpv4Addr, [] ArchivedIpv6Addr, [] ArchivedSocketAddr,
    [A: 'static] ArchivedOption<A>, [A: 'static] ArchivedVec<A>, [A: 'static] ArchivedBox<A>,
    [A: 'static] ArchivedTuple1<A>,
    [A: 'static, B: 'static] ArchivedTuple2<A, B>,
    [A: 'static, B: 'static, C: 'static] ArchivedTuple3<A, B, C>,
    [A: 'static, B: 'static, C: 'static, D: 'static] ArchivedTuple4<A, B, C, D>,
    [K: Relayout] ArchivedSet<K>, [K: Relayout] ArchivedIndexSet<K>,
    [K: Relayout, V: Relayout] ArchivedMap<K, V>, [K: Relayout, V: Relayout] ArchivedIndexMap<K, V>,
}

/// Lets each archived type be compared with the native types that are stored as it.
macro_rules! equal_to_native {
    ($([$($generics:tt)*] $archived:ty),* $(,)?) => {$(
        impl<Native: Relayout<Archived = Self>, $($generics)*> PartialEq<Native> for $archived {
            fn eq(&self, other: &Native) -> bool {
                $crate::impls::is_stored_alike::<Native, Native>(self, other)
            }
        }
    )*};
}
#[cfg(any(feature = "glam-0_33", feature = "glam-0_34", feature = "mint-0_5", feature = "slotmap-1"))]
pub(super) use equal_to_native;

equal_to_native! {
    [] super::ArchivedSystemTime, [S, E] super::ArchivedRange<S, E>,
    [K: Relayout] ArchivedSet<K>, [K: Relayout] ArchivedIndexSet<K>,
    [K: Relayout, V: Relayout] ArchivedMap<K, V>, [K: Relayout, V: Relayout] ArchivedIndexMap<K, V>,
}

fn find(len: usize, compare: impl Fn(usize) -> Ordering) -> Option<usize> {
    let Ok(found) = bisect(len, |index| Ok::<_, Infallible>(compare(index)));
    found
}

/// Searches `len` sorted values. `compare` says how the one at an index compares with the one that is wanted.
pub(crate) fn bisect<E>(len: usize, compare: impl Fn(usize) -> Result<Ordering, E>) -> Result<Option<usize>, E> {
    let (mut low, mut high) = (0, len);
    while low < high {
        let middle = low + (high - low) / 2;
        match compare(middle)? {
            Ordering::Less => low = middle + 1,
            Ordering::Greater => high = middle,
            Ordering::Equal => return Ok(Some(middle)),
        }
    }
    Ok(None)
}
