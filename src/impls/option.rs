//! `Option` and `Result`.

use rkyv::option::ArchivedOption;
use rkyv::result::ArchivedResult;

use super::prelude::*;

/// # Safety
/// `slot` must meet the contract of [`Relayout::__write`] for an enum with a one-byte tag, whose variant `tag`
/// holds one `T`.
#[inline(always)]
unsafe fn write_variant<T: Relayout>(tag: u8, value: &T, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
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

// SAFETY: rkyv's `ArchivedResult` is a `repr(u8)` enum of `Ok(T)` and `Err(E)`, which is the format's layout for
// the two variants below. `__check` accepts only their tags, each with a valid payload.
unsafe impl<T: Relayout, E: Relayout> Relayout for std::result::Result<T, E> {
    type Archived = ArchivedResult<T::Archived, E::Archived>;
    const SHAPE: &'static Shape = &Shape::choice::<Self>("Result");
    const __VARIANTS: &'static [Variant] = &[
        Variant::new("Ok", Style::Newtype, const { &[Field::new("0", T::SHAPE, 0)] }, &[], false),
        Variant::new("Err", Style::Newtype, const { &[Field::new("0", E::SHAPE, 0)] }, &[], false),
    ];

    unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
        // SAFETY: the caller promises the slot of an `ArchivedResult`, whose variant 0 holds one `T` and whose
        // variant 1 holds one `E`.
        unsafe {
            match this {
                Ok(value) => write_variant(0, value, slot, out),
                Err(value) => write_variant(1, value, slot, out),
            }
        }
    }

    unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
        // SAFETY: the caller promises an aligned `ArchivedResult` in the blob. Its first byte is the tag, and the
        // cursor gives the aligned payload of either variant inside it.
        unsafe {
            match at.read() {
                0 => T::__check(Cursor::new(at, 1).field::<T>(), validator),
                1 => E::__check(Cursor::new(at, 1).field::<E>(), validator),
                _ => Err(Invalid),
            }
        }
    }

    fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
        match stored {
            ArchivedResult::Ok(stored) => reader.field(stored, "Ok.0").map(Ok),
            ArchivedResult::Err(stored) => reader.field(stored, "Err.0").map(Err),
        }
    }

    fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
        match (a, b) {
            (ArchivedResult::Ok(a), ArchivedResult::Ok(b)) => T::__compare(a, b),
            (ArchivedResult::Err(a), ArchivedResult::Err(b)) => E::__compare(a, b),
            _ => a.is_err().cmp(&b.is_err()),
        }
    }

    unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
        // SAFETY: the step is for `Self`, whose first variant holds a `T` and whose second holds an `E`.
        unsafe { if old.variant() == 0 { old.field(0).map(Ok) } else { old.field(0).map(Err) } }
    }

    fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
        walk.variant(if this.is_ok() { "Ok" } else { "Err" }, this.is_err().into(), Style::Newtype, 1)?;
        match this {
            Ok(value) => T::__visit(value, walk)?,
            Err(value) => E::__visit(value, walk)?,
        }
        walk.end()
    }
}
