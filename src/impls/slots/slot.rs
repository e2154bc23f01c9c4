//! One slot of a `SlotMap` or `DenseSlotMap`: the row of the list that the map is stored as.

use rkyv::option::ArchivedOption;
use rkyv::rend::u32_le;
use rkyv::tuple::ArchivedTuple2;

use crate::impls::prelude::*;
use crate::typed::Fill;

/// Its fields have the names that slotmap gives them in serde, so what the `Serde` adapter stored loads as it is.
pub(super) struct Slot<V> {
    pub value: Option<V>,
    /// It is odd while the slot holds a value.
    pub version: u32,
}

pub(super) type ArchivedSlot<V> = ArchivedTuple2<ArchivedOption<<V as Relayout>::Archived>, u32_le>;

impl<T: Relayout> Slot<T> {
    /// # Safety
    /// That of [`Relayout::__write`] for `Self`.
    #[inline]
    pub unsafe fn write(value: Option<&T>, version: u32, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
        let mut cursor = Cursor::new(slot, 0);
        let option = cursor.field::<Option<T>>();
        // SAFETY: the cursors give the option's tag, its content and the version their own parts of the caller's
        // slot. That slot is zeroed, so the option is `None` unless its tag is written.
        unsafe {
            if let Some(value) = value {
                option.write(1);
                out.field(value, Cursor::new(option, 1).field::<T>(), "value")?;
            }
            u32::__write(&version, cursor.field::<u32>(), out)
        }
    }

    pub fn visit<V: Visitor + ?Sized>(value: Option<&T>, version: u32, walk: &mut LiveWalk<'_, V>) -> Result<()> {
        walk.record(Style::Named, 2)?;
        walk.name("value")?;
        if let Some(value) = value {
            walk.begin(Group::Some)?;
            T::__visit(value, walk)?;
            walk.end()?;
        } else {
            walk.scalar(Scalar::None)?;
        }
        walk.field(Style::Named, "version", &version)?;
        walk.end()
    }
}

// SAFETY: the shape is a struct of an `Option<T>` and a `u32`. So is the pair that checks and compares the stored
// bytes, and whose archived type this is.
unsafe impl<T: Relayout> Relayout for Slot<T> {
    type Archived = ArchivedSlot<T>;
    const SHAPE: &'static Shape = &Shape::record::<Self>(
        "Slot",
        Style::Named,
        // When `Policy::Lenient` resets a value, its key must stay live. So the default is that of `T`, not `None`.
        // No version is ever made up.
        const {
            &[
                Field::new("value", Option::<T>::SHAPE, 0).type_default(
                    || T::__default().is_some(),
                    || false,
                    |fill| fill.with(|_| Fill::default_of(T::__default()).map(Some)),
                ),
                Field::new("version", u32::SHAPE, 0).type_default(
                    || false,
                    || false,
                    |fill| fill.with(|_| Fill::default_of::<u32>(None)),
                ),
            ]
        },
        false,
    );

    unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
        // SAFETY: the caller's contract is that of `write`.
        unsafe { Self::write(this.value.as_ref(), this.version, slot, out) }
    }

    #[inline]
    unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
        // SAFETY: the pair has the same archived type, so the caller's address suits it.
        unsafe { <(Option<T>, u32)>::__check(at, validator) }
    }

    #[inline]
    fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
        Ok(Slot { value: reader.field(&stored.0, "value")?, version: stored.1.to_native() })
    }

    fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
        <(Option<T>, u32)>::__compare(a, b)
    }

    unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
        // SAFETY: the step is for `Self`, whose shape has these two fields at these indices.
        unsafe { Ok(Slot { value: old.field(0)?, version: old.field(1)? }) }
    }

    fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
        Self::visit(this.value.as_ref(), this.version, walk)
    }
}
