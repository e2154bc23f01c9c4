//! Tuples, ranges and the types with nothing in them.

use std::marker::PhantomData;
use std::mem::offset_of;
use std::ops::{Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use rkyv::tuple::*;

use super::prelude::*;

/// Implements `Relayout` for a type with fields. Each field is given as a variable name, its index, its stored
/// name, its type, its member in the archived type, a reference to it in `$this`, and its native offset. `$fetch`
/// names the function that upgrades a field.
macro_rules! record {
    ([$($generics:tt)*] $type:ty, $archived:ty, $name:expr, $style:expr, whole: $whole:expr, |$this:ident| {
        $($var:ident $index:tt $label:expr, $field:ty, .$member:tt, $get:expr, $offset:expr;)*
    } => $build:expr, default: $default:expr, fetch: $fetch:ident, lends: $lends:expr, { $($extra:item)* }) => {
        // SAFETY: each use of the macro names a `repr(C)` struct of these fields' archived types, in this order,
        // which is the format's layout of a struct. It passes `whole: true` only if the fields are all that the
        // type has, at the offsets given. Each field is written and checked by its own impl.
        #[allow(unused_variables, unused_mut, unused_unsafe)]
        unsafe impl<$($generics)*> Relayout for $type {
            type Archived = $archived;
            const SHAPE: &'static Shape = &{
                let fields = const { &[$(Field::new($label, <$field>::SHAPE, $offset)),*] };
                Shape { lends_default: $lends, ..Shape::record::<Self>($name, $style, fields, $whole) }
            };
            const DISTINCT: bool = true $(&& <$field>::DISTINCT)*;

            #[inline]
            unsafe fn __write($this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                let mut cursor = Cursor::new(slot, 0);
                // SAFETY: the caller promises a zeroed slot for the struct. The cursor gives each field its own
                // part of it, which is zeroed and in the same frame.
                unsafe { $(out.field::<$field>($get, cursor.field::<$field>(), $label)?;)* }
                Ok(())
            }

            #[inline]
            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                let mut cursor = Cursor::new(at, 0);
                // SAFETY: the caller promises an aligned struct in the blob, and the cursor gives the address of
                // each field, which is therefore aligned and in the blob too.
                unsafe { $(<$field>::__check(cursor.field::<$field>(), validator)?;)* }
                Ok(())
            }

            #[inline]
            fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
                $(let $var = reader.field::<$field>(&stored.$member, $label)?;)*
                Ok($build)
            }

            #[inline]
            fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
                Ordering::Equal $(.then_with(|| <$field>::__compare(&a.$member, &b.$member)))*
            }

            unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                // SAFETY: the caller promises a step that was planned for `Self`, whose shape has these field types
                // at these indices.
                #[allow(clippy::unused_unit, reason = "a record may have no fields")]
                let ($($var,)*) = unsafe { ($($fetch::<Self, $field>(old, $index, |$this| Ok($get))?,)*) };
                Ok($build)
            }

            #[inline]
            fn __visit<V: Visitor + ?Sized>($this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                walk.record($style, <[usize]>::len(&[$($index),*]))?;
                $(walk.field::<$field>($style, $label, $get)?;)*
                walk.end()
            }

            fn __default() -> Option<fn() -> Self> {
                $default
            }

            $($extra)*
        }
    };
}
#[cfg(any(
    feature = "bitflags-2",
    feature = "glam-0_33",
    feature = "glam-0_34",
    feature = "mint-0_5",
    feature = "slotmap-1"
))]
pub(super) use record;

/// Upgrades a field that is never taken from the type's default.
///
/// # Safety
/// The contract is that of [`Old::field`].
#[inline]
pub(super) unsafe fn upgraded<T, F: Relayout>(old: Old<'_>, index: usize, _: fn(&T) -> Result<&F>) -> Result<F> {
    // SAFETY: the caller's contract.
    unsafe { old.field(index) }
}

macro_rules! tuples {
    ($($archived:ident: $($var:ident $type:ident $index:tt),+;)*) => {$(
        record!([$($type: Relayout),+] ($($type,)+), $archived<$($type::Archived),+>, "", Style::Tuple, whole: true, |this| {
            $($var $index stringify!($index), $type, .$index, &this.$index, offset_of!(Self, $index);)+
        } => ($($var,)+),
        default: Some::<fn() -> Self>(|| ($(default_of::<$type>(),)+)).filter(|_| $($type::__default().is_some())&&+),
        fetch: upgraded, lends: false,
        {
            #[inline(always)]
            fn __prefetch(this: &Self) {
                $($type::__prefetch(&this.$index);)+
            }

            #[inline]
            fn __read_into(this: &mut Self, stored: &Self::Archived, reader: &Reader<'_>) -> Result<()> {
                $($type::__read_into(&mut this.$index, &stored.$index, reader)?;)+
                Ok(())
            }
        });
    )*};
}

tuples! {
    ArchivedTuple1: a A 0;
    ArchivedTuple2: a A 0, b B 1;
    ArchivedTuple3: a A 0, b B 1, c C 2;
    ArchivedTuple4: a A 0, b B 1, c C 2, d D 3;
    ArchivedTuple5: a A 0, b B 1, c C 2, d D 3, e E 4;
    ArchivedTuple6: a A 0, b B 1, c C 2, d D 3, e E 4, f F 5;
    ArchivedTuple7: a A 0, b B 1, c C 2, d D 3, e E 4, f F 5, g G 6;
    ArchivedTuple8: a A 0, b B 1, c C 2, d D 3, e E 4, f F 5, g G 6, h H 7;
    ArchivedTuple9: a A 0, b B 1, c C 2, d D 3, e E 4, f F 5, g G 6, h H 7, i I 8;
    ArchivedTuple10: a A 0, b B 1, c C 2, d D 3, e E 4, f F 5, g G 6, h H 7, i I 8, j J 9;
    ArchivedTuple11: a A 0, b B 1, c C 2, d D 3, e E 4, f F 5, g G 6, h H 7, i I 8, j J 9, k K 10;
    ArchivedTuple12: a A 0, b B 1, c C 2, d D 3, e E 4, f F 5, g G 6, h H 7, i I 8, j J 9, k K 10, l L 11;
}

macro_rules! units {
    ($([$($generics:tt)*] $type:ty, $name:expr, $value:expr;)*) => {$(
        record!([$($generics)*] $type, (), $name, Style::Unit, whole: true, |this| {} => $value,
            default: Some(|| $value), fetch: upgraded, lends: false, {});
    )*};
}

units! {
    [] (), "", ();
    [T: ?Sized + 'static] PhantomData<T>, "PhantomData", PhantomData;
    [] RangeFull, "RangeFull", ..;
}

/// The stored form of a range. An end that it lacks is `()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ArchivedRange<S, E = S> {
    /// The lower bound.
    pub start: S,
    /// The upper bound, which is part of the range if the Rust type says so.
    pub end: E,
}

record!([T: Relayout] Range<T>, ArchivedRange<T::Archived>, "Range", Style::Named, whole: true, |this| {
    start 0 "start", T, .start, &this.start, offset_of!(Self, start);
    end 1 "end", T, .end, &this.end, offset_of!(Self, end);
} => start..end, default: T::__default().and(Some(|| default_of()..default_of())), fetch: upgraded, lends: false, {});

/// Returns the end of a range. Fails if the range was iterated to its end, because it keeps that in a private flag,
/// which a load could not set.
fn included_end<T>(range: &RangeInclusive<T>) -> Result<&T> {
    match range.end_bound() {
        Bound::Included(end) => Ok(end),
        _ => Err(Error::custom(
            "this `RangeInclusive` was iterated to its end, and would load with its last value to come again; \
             keep a `Range` instead, or replace it with an empty range such as `1..=0`",
        )),
    }
}

record!([T: Relayout] RangeInclusive<T>, ArchivedRange<T::Archived>, "RangeInclusive", Style::Inclusive, whole: false, |this| {
    start 0 "start", T, .start, this.start(), 0;
    end 1 "end", T, .end, included_end(this)?, 0;
} => start..=end, default: None, fetch: upgraded, lends: false, {});

record!([T: Relayout] RangeFrom<T>, ArchivedRange<T::Archived, ()>, "RangeFrom", Style::Named, whole: false, |this| {
    start 0 "start", T, .start, &this.start, 0;
} => start.., default: None, fetch: upgraded, lends: false, {});

record!([T: Relayout] RangeTo<T>, ArchivedRange<(), T::Archived>, "RangeTo", Style::Named, whole: false, |this| {
    end 0 "end", T, .end, &this.end, 0;
} => ..end, default: None, fetch: upgraded, lends: false, {});

record!([T: Relayout] RangeToInclusive<T>, ArchivedRange<(), T::Archived>, "RangeToInclusive", Style::Inclusive, whole: false, |this| {
    end 0 "end", T, .end, &this.end, 0;
} => ..=end, default: None, fetch: upgraded, lends: false, {});
