//! The [`Relayout`] trait, and the signatures of a type's hooks.
//!
//! These signatures name two types of the upgrade pass, so this is the one file of `typed` that
//! imports from a folder above it.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt::Debug;

use super::check::{Checked, Validator};
use super::fill::{Fill, Filled};
use super::read::Reader;
use super::shape::{Shape, Variant};
use super::stream::RowSupply;
use super::walk::LiveWalk;
use super::write::Serializer;
use crate::error::Result;
use crate::stored::Visitor;
use crate::upgrade::{Old, Value};

/// A `from_old` hook, which makes a value from the stored one and its revision.
pub type Hook = fn(Fill<'_>, Value<'_>, u32) -> Result<Filled>;
/// A `migrate` hook, which changes a loaded value, given the stored one and its revision.
pub type Migrate = fn(&mut dyn Any, Value<'_>, u32) -> Result<()>;

/// The stored form of `T`: what a [`View`](crate::View) derefs to.
///
/// For a derived type it has the same fields or variants, each in its own stored form. Numbers
/// wider than a byte are little-endian wrappers with `to_native`; see [`archived`](crate::archived).
pub type Archived<T> = <T as Relayout>::Archived;

/// A type that can be archived. Get it with [`#[derive(Relayout)]`](macro@crate::Relayout), and use
/// an [`Adapter`](crate::Adapter) for a type that cannot derive it.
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

    /// The variants of an enum.
    #[doc(hidden)]
    const __VARIANTS: &'static [Variant] = &[];

    /// Whether two values that are stored differently are sure to differ under `Eq` and `Ord` too.
    #[doc(hidden)]
    const DISTINCT: bool = false;

    /// # Safety
    /// `slot` must point to zeroed, writable room for an `Archived`, which need not be aligned. Unless the type is
    /// flat (it holds no pointer), the slot must be in the serializer's innermost frame. In return, the impl for a
    /// flat type writes nothing to the output of `out`.
    #[doc(hidden)]
    unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()>;

    /// # Safety
    /// `at` must be aligned for an `Archived`, and point to that many bytes of the validator's blob. They need not
    /// be a valid value.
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

    /// Makes a list from rows that are loaded in one pass. Returns `None` if the type is loaded only by `__read`.
    #[doc(hidden)]
    #[inline]
    fn __from_rows(_rows: &RowSupply<'_>) -> Option<Self> {
        None
    }

    #[doc(hidden)]
    fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering;

    /// # Safety
    /// The step of `old` must have been planned for `Self`.
    #[doc(hidden)]
    unsafe fn __upgrade(old: Old<'_>) -> Result<Self>;

    #[doc(hidden)]
    fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()>;

    /// Starts to fetch what the value points to, if that is quick to find.
    #[doc(hidden)]
    #[inline(always)]
    fn __prefetch(_this: &Self) {}

    /// The type's `after_load` hook. `__read` calls it itself, and an upgrade calls it after `__upgrade`.
    #[doc(hidden)]
    #[inline]
    fn __after_load(_this: &mut Self, _context: &crate::context::Context<'_>) -> Result<()> {
        Ok(())
    }

    /// Returns the function that makes the type's default, if it has one.
    #[doc(hidden)]
    #[inline]
    fn __default() -> Option<fn() -> Self> {
        None
    }
}
