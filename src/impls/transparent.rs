//! Types that are stored exactly as one other value: the one inside them, or one that they convert to.

use std::cell::{Cell, Ref, RefCell};
use std::cmp::Reverse;
use std::num::{Saturating, Wrapping};

use super::prelude::*;
use super::{Adapted, Adapter, With};
use crate::stored::Digest;

/// Implements `Relayout` for a type that is stored as `$inner`.
///
/// `$get` gives a reference to the `$inner`, and may fail with `?`. `$make` turns a loaded `$inner` into a
/// `Result` of the type, and `fallible` says whether that can be an error. The optional `$guard` is called with
/// the serializer before each write.
///
/// A view shows `$archived`. The caller must name a type that has the same fields as the archived type of
/// `$inner`, in the same layout, and that has no interior mutability and no invariant of its own.
macro_rules! converted {
    (
        [$($generics:tt)*] $type:ty, $inner:ty, $archived:ty, |$this:ident| $get:expr, $make:expr,
        fallible: $fallible:expr, default: $default:expr $(, guard: $guard:expr)? $(, keeps_length: $keeps_length:expr)?
    ) => {
        // SAFETY: writing, checking and comparing are left to `$inner`, whose layout the shape takes over.
        // The caller of the macro names an `$archived` with that layout and the same valid values.
        unsafe impl<$($generics)*> Relayout for $type {
            type Archived = $archived;
            const SHAPE: &'static Shape = &Shape {
                fallible: $fallible || <$inner>::SHAPE.fallible,
                $(keeps_length: $keeps_length,)?
                ..Shape::via::<Self>(<$inner>::SHAPE)
            };
            const DISTINCT: bool = !$fallible && <$inner>::DISTINCT;

            #[inline]
            unsafe fn __write($this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                $($guard(out)?;)?
                // SAFETY: the caller's slot is for `Self`, which has the stored layout of `$inner`.
                unsafe { <$inner>::__write($get, slot, out) }
            }

            #[inline]
            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                // SAFETY: the caller's value is a stored `Self`, which has the stored layout of `$inner`.
                unsafe { <$inner>::__check(at, validator) }
            }

            #[inline]
            fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
                // SAFETY: the two archived types have one layout and the same valid values.
                <$inner>::__read(unsafe { &*std::ptr::from_ref(stored).cast() }, reader).and_then($make)
            }

            #[inline]
            fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
                // SAFETY: the two archived types have one layout and the same valid values.
                unsafe { <$inner>::__compare(&*std::ptr::from_ref(a).cast(), &*std::ptr::from_ref(b).cast()) }
            }

            unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                // SAFETY: the step is for `Self`, whose shape holds that of `$inner`.
                unsafe { old.inner::<$inner>() }.and_then($make)
            }

            #[inline]
            fn __visit<V: Visitor + ?Sized>($this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                <$inner>::__visit($get, walk)
            }

            fn __default() -> Option<fn() -> Self> {
                $default
            }
        }
    };
}
pub(super) use converted;

/// [`converted`] for a type that `$wrap` makes from any `$inner`. It has the view and the default of `$inner`.
macro_rules! transparent {
    ([$($generics:tt)*] $type:ty, $inner:ty, |$this:ident| $get:expr, $wrap:expr $(, guard: $guard:expr)?) => {
        $crate::impls::transparent::converted!([$($generics)*] $type, $inner, <$inner as Relayout>::Archived,
            |$this| $get, |inner| Ok($wrap(inner)), fallible: false,
            default: <$inner>::__default().and(Some(|| $wrap(default_of::<$inner>()))) $(, guard: $guard)?);
    };
}
pub(super) use transparent;

fn borrow<T>(cell: &RefCell<T>) -> Result<Ref<'_, T>> {
    cell.try_borrow().map_err(|_| Error::custom("the `RefCell` is mutably borrowed, so it cannot be read"))
}

transparent!([T: Relayout + Copy] Cell<T>, T, |this| &this.get(), Cell::new);
transparent!([T: Relayout] RefCell<T>, T, |this| &*borrow(this)?, RefCell::new);
transparent!([T: Relayout] Reverse<T>, T, |this| &this.0, Reverse);
transparent!([T: Relayout] Wrapping<T>, T, |this| &this.0, Wrapping);
transparent!([T: Relayout] Saturating<T>, T, |this| &this.0, Saturating);
transparent!([T: 'static, A: Adapter<T>] Adapted<T, A>, With<T, A>, |this| &this.0, Adapted);
transparent!([] Digest, [u8; 32], |this| this.as_bytes(), Digest::from_bytes);
#[cfg(feature = "uuid-1")]
transparent!([] uuid::Uuid, [u8; 16], |this| this.as_bytes(), uuid::Uuid::from_bytes);
