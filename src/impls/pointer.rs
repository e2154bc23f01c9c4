//! `Box`, `Rc` and `Arc` of one value. Sharing is not kept: each pointer stores its own copy.

use std::rc::Rc;
use std::sync::Arc;

use rkyv::boxed::ArchivedBox;

use super::prelude::*;

macro_rules! pointer {
    ($pointer:ident, $unique:expr) => {
        // SAFETY: rkyv's `ArchivedBox` of a sized type is one relative pointer.
        unsafe impl<T: Relayout> Relayout for $pointer<T> {
            type Archived = ArchivedBox<T::Archived>;
            const SHAPE: &'static Shape = &Shape::boxed::<Self, T>();

            #[inline]
            unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                let target = out.boxed::<T>(this)?;
                // SAFETY: the slot is for a pointer.
                unsafe { out.link(slot, target) };
                Ok(())
            }

            #[inline]
            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                // SAFETY: the caller's contract.
                unsafe { validator.boxed::<T>(at) }
            }

            #[inline]
            fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
                reader.boxed::<T>(stored).map(Self::from)
            }

            fn __read_into(this: &mut Self, stored: &Self::Archived, reader: &Reader<'_>) -> Result<()> {
                match $unique(this) {
                    Some(value) => T::__read_into(value, stored, reader),
                    None => Self::__read(stored, reader).map(|value| *this = value),
                }
            }

            fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
                T::__compare(a, b)
            }

            fn __upgrade(old: Old<'_>) -> Result<Self> {
                old.boxed::<T>().map(Self::from)
            }

            fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                walk.deeper::<T>(|walk| T::__visit(this, walk))
            }

            fn __default() -> Option<fn() -> Self> {
                T::__default().and(Some(|| Self::new(default_of::<T>())))
            }
        }
    };
}

fn always<T>(value: &mut T) -> Option<&mut T> {
    Some(value)
}

pointer!(Box, always::<T>);
pointer!(Rc, Rc::get_mut);
pointer!(Arc, Arc::get_mut);
