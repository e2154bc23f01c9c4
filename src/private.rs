//! What generated code uses. It is no part of the public API.
//!
//! Generated code calls all of this by full paths, since a method call could be captured by a trait
//! in the user's scope. The probes are the exception, as they work by method resolution. Their names
//! have a prefix, and whatever answered in their place could give only safe values.

#[path = "private/unstored.rs"]
mod unstored;

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, VecDeque};
use std::fmt;
use std::marker::PhantomData;

use crate::bytes::Bytes;
use crate::context::Context;
use crate::limits::Limits;
use crate::typed::Relayout;

pub use std::any::Any;
pub use std::cmp::Ordering;
pub use std::default::Default;
pub use std::hash::{BuildHasher, Hash};
pub use std::mem::{offset_of, swap};
pub use std::option::Option::{self, None, Some};
pub use std::primitive::{str, u8, u16, u32, usize};
pub use std::result::Result::{self, Err, Ok};

pub use crate::impls::{DirectWrite, Key, Search, With, WriteFn, is_stored_alike};
pub use crate::stored::Style;
pub use crate::typed::{
    Checked, Cursor, Field, Fill, Filled, Hook, Invalid, LiveWalk, Maker, Migrate, Reader, Serializer, Shape,
    Validator, Variant,
};
pub use crate::upgrade::Old;
pub use unstored::{HasPart, HasShape, IsOpaque};

/// Finds out by method resolution whether `T` has a `Default`: `(&Probe::<T>::NEW).__relayout_default_fn()`.
/// The impl on `Probe<T>` needs no autoref, so it wins wherever its bound is known to hold.
pub struct Probe<T>(PhantomData<T>);

impl<T> Probe<T> {
    /// The probe.
    pub const NEW: Probe<T> = Probe(PhantomData);
}

/// The answer for a type with a `Default`.
pub trait HasDefault<T> {
    /// Its `Default`.
    fn __relayout_default_fn(&self) -> Option<fn() -> T>;
    /// Never called: a skipped field of such a struct comes from the struct's `Default`.
    fn __relayout_skipped<F>(&self) -> F;
}

impl<T: Default> HasDefault<T> for Probe<T> {
    #[inline]
    fn __relayout_default_fn(&self) -> Option<fn() -> T> {
        Some(T::default)
    }

    fn __relayout_skipped<F>(&self) -> F {
        unreachable!("a struct with a `Default` is built from it")
    }
}

/// The answer for any other type.
pub trait NoDefault<T> {
    /// Nothing.
    #[inline]
    fn __relayout_default_fn(&self) -> Option<fn() -> T> {
        None
    }

    /// A skipped field's own default.
    #[inline]
    fn __relayout_skipped<F: SkippedDefault>(&self) -> F {
        F::make()
    }
}

impl<T> NoDefault<T> for &Probe<T> {}

/// Finds out in the same way whether the `Default` of a field with an adapter holds nothing.
pub trait StartsEmpty {
    /// Yes, for an `Option` or a collection.
    fn __relayout_starts_empty(&self) -> bool {
        true
    }
}

impl<T> StartsEmpty for Probe<Option<T>> {}
impl<T> StartsEmpty for Probe<Vec<T>> {}
impl<T> StartsEmpty for Probe<Box<[T]>> {}
impl<T> StartsEmpty for Probe<VecDeque<T>> {}
impl<T> StartsEmpty for Probe<BinaryHeap<T>> {}
impl<T> StartsEmpty for Probe<BTreeSet<T>> {}
impl<K, V> StartsEmpty for Probe<BTreeMap<K, V>> {}
impl<T, S> StartsEmpty for Probe<HashSet<T, S>> {}
impl<K, V, S> StartsEmpty for Probe<HashMap<K, V, S>> {}

/// The answer for any other type.
pub trait MayNotStartEmpty {
    /// No, as far as is known.
    fn __relayout_starts_empty(&self) -> bool {
        false
    }
}

impl<T> MayNotStartEmpty for &Probe<T> {}

/// Finds out in the same way whether a field of a remote type can be cloned.
pub trait CanClone<T> {
    /// The clone.
    fn __relayout_clone(&self, value: &T) -> Option<T>;
}

impl<T: Clone> CanClone<T> for Probe<T> {
    #[inline]
    fn __relayout_clone(&self, value: &T) -> Option<T> {
        Some(value.clone())
    }
}

/// The answer for any other type.
pub trait CannotClone<T> {
    /// Nothing.
    #[inline]
    fn __relayout_clone(&self, _: &T) -> Option<T> {
        None
    }
}

impl<T> CannotClone<T> for &Probe<T> {}

impl<T: Relayout> Probe<T> {
    /// Whether `T` is `Relayout`. This constant hides that of [`NotStorable`] wherever its bound holds.
    pub const __RELAYOUT_IS_STORABLE: bool = true;
}

/// The answer for any other type.
pub trait NotStorable {
    /// No.
    const __RELAYOUT_IS_STORABLE: bool = false;
}

impl<T> NotStorable for Probe<T> {}

/// Chooses between the two impls of [`ArchivedOf`].
pub struct IfStorable<const IS_STORABLE: bool>;

/// Names the stored form of a type that may have none.
pub trait ArchivedOf<T> {
    /// The stored form, or `()` in a program that does not compile anyway.
    type Archived;
}

impl<T: Relayout> ArchivedOf<T> for IfStorable<true> {
    type Archived = T::Archived;
}

impl<T> ArchivedOf<T> for IfStorable<false> {
    type Archived = ();
}

/// Copies a value that is not `Clone`, by saving it and loading it again.
pub fn copy_stored<T: Relayout>(value: &T, context: &Context<'_>) -> crate::Result<T> {
    let mut blob = Bytes::new();
    let stored = Serializer::new(&mut blob, None, Limits::new(), context).into_archived(1, |_| value)?;
    T::__read(&stored[0], &Reader::new(context, u64::MAX))
}

/// Names a type through a projection, which a `where` clause can bind to a parameter.
pub trait Is {
    /// The type itself.
    type Type;
}

impl<T> Is for T {
    type Type = T;
}

/// Gives a public name to the adapter of a type, which may be private.
pub trait HasAdapter {
    /// The adapter.
    type Adapter;
}

/// Loads a type with `try_from`.
#[inline]
pub fn try_convert<S: TryInto<T, Error: fmt::Display>, T>(stored: S) -> crate::Result<T> {
    stored.try_into().map_err(|error| crate::Error::custom(error).with_remedy(crate::error::Remedy::Hook))
}

/// `Default`, with a message that fits.
#[diagnostic::on_unimplemented(
    message = "a skipped `{Self}` has no value to be loaded as",
    label = "has no `Default`",
    note = "add `default = EXPR` or `from_context = FUNCTION` beside `skip`"
)]
pub trait SkippedDefault {
    /// The default.
    fn make() -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Default> SkippedDefault for T {
    #[inline]
    fn make() -> T {
        T::default()
    }
}

/// Stands in an archived type for a skipped field.
pub struct Skipped<T: ?Sized>(PhantomData<fn() -> PhantomData<T>>);

impl<T: ?Sized> Clone for Skipped<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Skipped<T> {}

/// The stored form of an enum with no variants. No blob that holds one is valid.
#[derive(Debug)]
#[repr(C)]
pub struct NoVariant(u8);

/// Sets a field of a struct's default, unless that is to be kept.
#[inline(always)]
pub fn put<T>(field: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *field = value;
    }
}

/// The value that a `migrate` hook works on.
#[inline]
pub fn migrated<T: Any>(value: &mut dyn Any) -> &mut T {
    value.downcast_mut().expect("a type's hook is given a value of that type")
}

/// `Debug` for an archived struct or variant. Unnamed fields have no `names`.
pub fn debug(f: &mut fmt::Formatter<'_>, name: &str, names: &[&str], values: &[&dyn fmt::Debug]) -> fmt::Result {
    if names.is_empty() {
        values.iter().fold(&mut f.debug_tuple(name), |tuple, value| tuple.field(value)).finish()
    } else {
        names
            .iter()
            .zip(values)
            .fold(&mut f.debug_struct(name), |fields, (name, value)| fields.field(name, value))
            .finish()
    }
}

/// Calls a `from_context` function.
#[inline]
pub fn with_context<T>(
    function: impl FnOnce(&crate::Context<'_>) -> crate::Result<T>,
    context: &crate::Context<'_>,
) -> crate::Result<T> {
    function(context).map_err(crate::Error::in_user_code)
}
