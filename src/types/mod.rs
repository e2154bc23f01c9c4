//! The [`Relayout`] trait, and its impls for other crates' types.
#![allow(unsafe_code)]

mod adapter;
#[cfg(any(feature = "glam-0_33", feature = "glam-0_34"))]
pub mod glam;
mod keyed;
mod list;
mod lookup;
mod option;
mod pointer;
mod record;
mod scalar;
#[cfg(feature = "serde")]
mod serde;
mod transparent;

use std::cmp::Ordering;
use std::fmt::Debug;

pub use adapter::{Adapter, AsIs, With};
pub use lookup::{ArchivedIndexMap, ArchivedIndexSet, ArchivedMap, ArchivedSet, Key};
pub use record::ArchivedRange;
#[cfg(feature = "serde")]
pub use serde::Serde;

use crate::blob::{Checked, Reader, Serializer, Validator};
use crate::error::Result;
use crate::schema::Shape;
use crate::upgrade::Old;
use crate::visit::Walk;

/// The stored form of `T`: what a [`View`](crate::View) derefs to.
///
/// For a derived type it has the same fields or variants, each in its own stored form. Numbers
/// wider than a byte are little-endian wrappers with `to_native`; see [`archived`](crate::archived).
pub type Archived<T> = <T as Relayout>::Archived;

/// A type that can be archived. Get it with [`#[derive(Relayout)]`](macro@crate::Relayout), and use
/// an [`Adapter`] for a type that cannot derive it.
///
/// # Safety
/// Do not implement this by hand: its hidden items are no part of the public API, and may change.
//
// What every impl upholds:
// - `SHAPE` is made for `Self`, and is true of `Self` and of `Archived`, which has the layout that
//   the format gives that shape and no interior mutability.
// - `__check` accepts only valid values of `Archived`, and the same ones as the walk by schema.
// - `__write` writes a valid value of `Archived`, and no uninitialised byte.
// - `__compare` is the format's order.
// - `__upgrade` asks `Old` for the types that `SHAPE` names.
//
// The names have a prefix so that they never clash with a user's methods.
#[diagnostic::on_unimplemented(
    message = "relayout cannot store `{Self}`",
    label = "not `Relayout`",
    note = "if the type is yours, add `#[derive(Relayout)]` to it",
    note = "otherwise mark the field `#[relayout(with = YourAdapter)]` to store it as another type, or `#[relayout(skip)]` to leave it out"
)]
pub unsafe trait Relayout: Sized + 'static {
    /// The stored form. Write it as [`Archived<T>`].
    type Archived: Debug + 'static;

    #[doc(hidden)]
    const SHAPE: &'static Shape;

    /// Values that are stored differently are never equal or of equal order.
    #[doc(hidden)]
    const DISTINCT: bool = false;

    /// # Safety
    /// `slot` is room for an `Archived`, zeroed and perhaps unaligned. Unless the type is flat, it
    /// is in the serializer's innermost frame. For a flat type, nothing is claimed from `out`.
    #[doc(hidden)]
    unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()>;

    /// # Safety
    /// `at` is an aligned `Archived`, valid or not, in the validator's blob.
    #[doc(hidden)]
    unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked;

    #[doc(hidden)]
    fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self>;

    #[doc(hidden)]
    #[inline]
    fn __read_into(this: &mut Self, stored: &Self::Archived, reader: &Reader<'_>) -> Result<()> {
        *this = Self::__read(stored, reader)?;
        Ok(())
    }

    #[doc(hidden)]
    fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering;

    #[doc(hidden)]
    fn __upgrade(old: Old<'_>) -> Result<Self>;

    #[doc(hidden)]
    fn __visit<V: crate::visit::Visitor + ?Sized>(this: &Self, walk: &mut Walk<'_, V>) -> Result<()>;

    /// The type's default, unevaluated.
    #[doc(hidden)]
    #[inline]
    fn __default() -> Option<fn() -> Self> {
        None
    }
}

/// The default of a type that has one.
fn default_of<T: Relayout>() -> T {
    T::__default().expect("the caller saw that there is a default")()
}

/// Compares two lists by their first difference, and then by length.
fn compare_rows<T: Relayout>(a: &[T::Archived], b: &[T::Archived]) -> Ordering {
    let compared = if size_of::<T::Archived>() == 0 { 0 } else { a.len() };
    let difference = a.iter().zip(b).take(compared).map(|(a, b)| T::__compare(a, b)).find(|order| order.is_ne());
    difference.unwrap_or(a.len().cmp(&b.len()))
}

/// What every file of impls uses.
mod prelude {
    pub(super) use std::cmp::Ordering;

    pub(super) use super::{Relayout, compare_rows, default_of};
    pub(super) use crate::blob::{Checked, Cursor, Invalid, Reader, Serializer, Validator};
    pub(super) use crate::error::{Error, Result};
    pub(super) use crate::schema::{Field, Leaf, Num, Seq, Shape, Style, Variant};
    pub(super) use crate::upgrade::Old;
    pub(super) use crate::visit::{Group, Scalar, Visitor, Walk};
}
