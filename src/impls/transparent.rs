//! Types that are stored exactly as the one value inside them.

use std::cell::{Cell, Ref, RefCell};
use std::cmp::Reverse;
use std::num::{Saturating, Wrapping};

use super::prelude::*;
use super::{Adapted, Adapter, With};
use crate::stored::Digest;

/// Implements `Relayout` for a wrapper. `$get` gives a reference to the inner value, and `$wrap` wraps one.
macro_rules! transparent {
    ([$($generics:tt)*] $type:ty, $inner:ty, |$this:ident| $get:expr, $wrap:expr) => {
        // SAFETY: the archived type and the stored layout are those of `$inner`, whose impl writes, checks and
        // compares every stored byte.
        unsafe impl<$($generics)*> Relayout for $type {
            type Archived = <$inner as Relayout>::Archived;
            const SHAPE: &'static Shape = &Shape::via::<Self>(<$inner>::SHAPE);
            const DISTINCT: bool = <$inner>::DISTINCT;

            #[inline]
            unsafe fn __write($this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                // SAFETY: `$inner` has the same archived type and layout as `Self`, so the caller's slot suits it
                // too.
                unsafe { <$inner>::__write($get, slot, out) }
            }

            #[inline]
            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                // SAFETY: `$inner` has the same archived type as `Self`, so the caller's `at` suits it too.
                unsafe { <$inner>::__check(at, validator) }
            }

            #[inline]
            fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
                <$inner>::__read(stored, reader).map($wrap)
            }

            #[inline]
            fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
                <$inner>::__compare(a, b)
            }

            unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                // SAFETY: the caller promises a step that was planned for `Self`, whose shape holds one `$inner`.
                unsafe { old.inner::<$inner>() }.map($wrap)
            }

            #[inline]
            fn __visit<V: Visitor + ?Sized>($this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                <$inner>::__visit($get, walk)
            }

            fn __default() -> Option<fn() -> Self> {
                <$inner>::__default().and(Some(|| $wrap(default_of::<$inner>())))
            }
        }
    };
}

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
