//! Stores types that do not derive `Relayout`: those of the ECS crates, and components with an adapter.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr;

use crate::impls::{Adapter, With};
use crate::typed::Relayout;

/// How a component or resource `T` is stored.
pub(super) trait Codec<T>: 'static {
    type Row: Relayout;

    fn wrap(values: &[T]) -> &[Self::Row];
    fn unwrap(row: Self::Row) -> T;
}

/// Stores a type as itself.
pub(super) enum Direct {}

impl<T: Relayout> Codec<T> for Direct {
    type Row = T;

    fn wrap(values: &[T]) -> &[T] {
        values
    }

    fn unwrap(row: T) -> T {
        row
    }
}

/// Stores a type through the adapter `A`.
pub(super) struct Adapted<A>(PhantomData<A>);

impl<T: 'static, A: Adapter<T>> Codec<T> for Adapted<A> {
    type Row = With<T, A>;

    fn wrap(values: &[T]) -> &[With<T, A>] {
        // SAFETY: `With<T, A>` is `repr(transparent)` over `T` and has no invariant of its own, so a
        // slice of `T` is a valid slice of it with the same length. The result keeps the lifetime of
        // `values`.
        unsafe { &*(ptr::from_ref(values) as *const [With<T, A>]) }
    }

    fn unwrap(row: With<T, A>) -> T {
        row.0
    }
}

/// Implements `Relayout` for another crate's type, by converting it to and from `$stored`.
macro_rules! stored_as {
    (
        [$($generics:tt)*] $type:ty, $stored:ty, $(is_handle: $is_handle:literal,)? $(on_write: $on_write:path,)?
        |$value:pat_param| $store:expr, |$loaded:pat_param, $context:pat_param| $load:expr $(, $default:expr)?
    ) => {
        #[allow(unsafe_code)]
        const _: () = {
            use $crate::impls::{Adapter, With};
            use $crate::typed::{Archived, Checked, LiveWalk, Reader, Relayout, Serializer, Shape, Validator};
            use $crate::{context::Context, error::Result, stored::Visitor, upgrade::Old};

            enum Convert {}

            impl<$($generics)*> Adapter<$type> for Convert {
                type Stored = $stored;

                #[inline]
                fn store($value: &$type, _: &Context<'_>) -> Result<$stored> {
                    Ok($store)
                }

                #[inline]
                fn load($loaded: $stored, $context: &Context<'_>) -> Result<$type> {
                    $load
                }
            }

            // SAFETY: the trait requires that `Archived`, `SHAPE`, `__write` and `__check` agree on one
            // stored layout. All four forward to `$stored`, directly or through `With`, and `$stored`
            // implements the trait.
            unsafe impl<$($generics)*> Relayout for $type {
                type Archived = Archived<$stored>;
                const SHAPE: &'static Shape =
                    &Shape { $(is_handle: $is_handle,)? ..Shape::via::<Self>(With::<Self, Convert>::SHAPE).fallible() };

                #[inline]
                unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                    $($on_write(this, out);)?
                    // SAFETY: `With<Self, Convert>` has the same `Archived` type as `Self`, so the
                    // `slot` that the caller provides for `Self` meets the same requirements for it.
                    unsafe { With::<Self, Convert>::__write(With::from_ref(this), slot, out) }
                }

                #[inline]
                unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                    // SAFETY: `$stored` has the same `Archived` type as `Self`, so the `at` that the
                    // caller provides for `Self` meets the same requirements for it.
                    unsafe { <$stored>::__check(at, validator) }
                }

                #[inline]
                fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
                    With::<Self, Convert>::__read(stored, reader).map(|with| with.0)
                }

                fn __compare(a: &Self::Archived, b: &Self::Archived) -> std::cmp::Ordering {
                    <$stored>::__compare(a, b)
                }

                unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                    // SAFETY: the step is for `Self`, whose shape holds that of `With`.
                    unsafe { old.inner::<With<Self, Convert>>() }.map(|with| with.0)
                }

                fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                    With::<Self, Convert>::__visit(With::from_ref(this), walk)
                }

                $(fn __default() -> Option<fn() -> Self> {
                    Some($default)
                })?
            }
        };
    };
}

pub(super) use stored_as;
