//! `Option`, `Result`, `Bound`, and the macro for other enums of std.

use std::ops::Bound;

use rkyv::ops::ArchivedBound;
use rkyv::option::ArchivedOption;
use rkyv::result::ArchivedResult;

use super::prelude::*;

/// # Safety
/// `slot` must meet the contract of [`Relayout::__write`] for an enum with a one-byte tag, whose variant `tag`
/// holds one `T`.
#[inline(always)]
pub(super) unsafe fn write_variant<T: Relayout>(
    tag: u8,
    value: &T,
    slot: *mut u8,
    out: &mut Serializer<'_>,
) -> Result<()> {
    // SAFETY: the caller promises a zeroed slot for such an enum. Its first byte is the tag. The cursor gives the
    // part that holds the `T`, which is still zeroed and is in the same frame.
    unsafe {
        slot.write(tag);
        T::__write(value, Cursor::new(slot, 1).field::<T>(), out)
    }
}

// SAFETY: rkyv's `ArchivedOption` is a `repr(u8)` enum of `None` and `Some(T)`, which is the format's layout of an
// option. A zeroed slot is a valid `None`, and `__check` accepts only the tags 0 and 1.
unsafe impl<T: Relayout> Relayout for Option<T> {
    type Archived = ArchivedOption<T::Archived>;
    const SHAPE: &'static Shape = &Shape::option::<Self>(T::SHAPE);
    const DISTINCT: bool = T::DISTINCT;

    #[inline]
    unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
        match this {
            // SAFETY: the caller promises the slot of an `ArchivedOption`, whose variant 1 holds one `T`.
            Some(value) => unsafe { write_variant(1, value, slot, out) },
            None => Ok(()),
        }
    }

    #[inline]
    unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
        // SAFETY: the caller promises an aligned `ArchivedOption` in the blob. Its first byte is the tag, and the
        // cursor gives the aligned payload inside it.
        unsafe {
            match at.read() {
                tag if const { T::SHAPE.stored.any_bytes } && tag <= 1 => Ok(()),
                0 => Ok(()),
                1 => T::__check(Cursor::new(at, 1).field::<T>(), validator),
                _ => Err(Invalid),
            }
        }
    }

    #[inline]
    fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
        match stored {
            ArchivedOption::Some(stored) => T::__read(stored, reader).map(Some),
            ArchivedOption::None => Ok(None),
        }
    }

    #[inline]
    fn __read_into(this: &mut Self, stored: &Self::Archived, reader: &Reader<'_>) -> Result<()> {
        if const { !T::SHAPE.stored.flat }
            && let (Some(value), ArchivedOption::Some(stored)) = (&mut *this, stored)
        {
            return T::__read_into(value, stored, reader);
        }
        Self::__read(stored, reader).map(|value| *this = value)
    }

    fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
        match (a, b) {
            (ArchivedOption::Some(a), ArchivedOption::Some(b)) => T::__compare(a, b),
            _ => a.is_some().cmp(&b.is_some()),
        }
    }

    unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
        // SAFETY: the caller promises a step that was planned for `Self`, which is `Option<T>`.
        unsafe { old.option::<T>() }
    }

    #[inline]
    fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
        let Some(value) = this else { return walk.scalar(Scalar::None) };
        walk.begin(Group::Some)?;
        T::__visit(value, walk)?;
        walk.end()
    }

    fn __default() -> Option<fn() -> Self> {
        Some(|| None)
    }
}

/// Implements `Relayout` for an enum whose variants hold one value each, perhaps followed by a unit variant.
///
/// The variants must be listed in order, each with its position. `$archived` must be a `repr(u8)` enum of the
/// same variants in that order, each holding the archived type of its value.
macro_rules! choice {
    (
        [$($generics:tt)*] $type:ty, $name:literal, $archived:ident $(<$($argument:ty),+>)?,
        { $($tag:literal $variant:ident($field:ty)),+ $(; $unit_tag:literal $unit:ident)? }
    ) => {
        // SAFETY: a `repr(u8)` enum has the layout that the format gives an enum of these variants.
        unsafe impl<$($generics)*> Relayout for $type {
            type Archived = $archived $(<$($argument),+>)?;
            const SHAPE: &'static Shape = &Shape::choice::<Self>($name);
            const __VARIANTS: &'static [Variant] = &[
                $(Variant::new(
                    stringify!($variant), Style::Newtype, const { &[Field::new("0", <$field>::SHAPE, 0)] }, &[], false,
                ),)+
                $(Variant::new(stringify!($unit), Style::Unit, &[], &[], false),)?
            ];

            unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                // SAFETY: the slot is for this enum, and each tag is written with the value of its variant.
                unsafe {
                    match this {
                        $(Self::$variant(value) => $crate::impls::option::write_variant($tag, value, slot, out),)+
                        $(Self::$unit => $crate::impls::option::write_variant($unit_tag, &(), slot, out),)?
                    }
                }
            }

            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                // SAFETY: the tag and the value of any variant are within the caller's value.
                unsafe {
                    match at.read() {
                        $($tag => <$field>::__check(Cursor::new(at, 1).field::<$field>(), validator),)+
                        $($unit_tag => Ok(()),)?
                        _ => Err(Invalid),
                    }
                }
            }

            fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
                match stored {
                    $($archived::$variant(stored) => {
                        reader.field(stored, concat!(stringify!($variant), ".0")).map(Self::$variant)
                    })+
                    $($archived::$unit => Ok(Self::$unit),)?
                }
            }

            fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
                let tag = |stored: &Self::Archived| match stored {
                    $($archived::$variant(_) => $tag,)+
                    $($archived::$unit => $unit_tag,)?
                };
                match (a, b) {
                    $(($archived::$variant(a), $archived::$variant(b)) => <$field>::__compare(a, b),)+
                    _ => u8::cmp(&tag(a), &tag(b)),
                }
            }

            unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                match old.variant() {
                    // SAFETY: the step is for `Self`, whose variant at this position holds one `$field`.
                    $($tag => unsafe { old.field::<$field>(0) }.map(Self::$variant),)+
                    $($unit_tag => Ok(Self::$unit),)?
                    _ => Err(old.unplanned()),
                }
            }

            fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                match this {
                    $(Self::$variant(value) => {
                        walk.variant(stringify!($variant), $tag, Style::Newtype, 1)?;
                        <$field>::__visit(value, walk)?;
                    })+
                    $(Self::$unit => walk.variant(stringify!($unit), $unit_tag, Style::Unit, 0)?,)?
                }
                walk.end()
            }
        }
    };
}
pub(super) use choice;

choice!([T: Relayout, E: Relayout] std::result::Result<T, E>, "Result", ArchivedResult<T::Archived, E::Archived>,
    { 0 Ok(T), 1 Err(E) });
choice!([T: Relayout] Bound<T>, "Bound", ArchivedBound<T::Archived>, { 0 Included(T), 1 Excluded(T); 2 Unbounded });
