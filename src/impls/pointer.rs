//! `Box`, `Rc` and `Arc` of one value. Sharing is not kept: each pointer stores its own copy.

use std::rc::Rc;
use std::sync::Arc;

use rkyv::boxed::ArchivedBox;

use super::prelude::*;
use crate::typed::{COUNTS_COST, with_room_for};

/// `$unique` gives the value to change, if nothing shares it. `$extra` is what the pointer allocates
/// beyond the value.
macro_rules! pointer {
    ($pointer:ident, $unique:expr, $extra:expr) => {
        // SAFETY: rkyv's `ArchivedBox` of a sized type is one relative pointer.
        unsafe impl<T: Relayout> Relayout for $pointer<T> {
            type Archived = ArchivedBox<T::Archived>;
            const SHAPE: &'static Shape = &Shape::boxed::<Self, T>($extra);

            #[inline]
            unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                out.charge($extra);
                let target = out.boxed::<T>(this)?;
                // SAFETY: the slot is for a pointer.
                unsafe { out.link(slot, target) };
                Ok(())
            }

            #[inline]
            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                validator.charge($extra);
                // SAFETY: the caller's contract.
                unsafe { validator.boxed::<T>(at) }
            }

            #[inline]
            fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
                reader.charge($extra)?;
                reader.boxed::<T>(stored).map(Self::from)
            }

            fn __read_into(this: &mut Self, stored: &Self::Archived, reader: &Reader<'_>) -> Result<()> {
                match $unique(this) {
                    Some(value) => reader.building::<T, _>(|| T::__read_into(value, stored, reader)),
                    None => Self::__read(stored, reader).map(|value| *this = value),
                }
            }

            fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
                T::__compare(a, b)
            }

            unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                old.reader().charge($extra)?;
                // SAFETY: the step is for `Self`, which is a pointer to a `T`.
                unsafe { old.boxed::<T>() }.map(Self::from)
            }

            fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                walk.deeper::<T>(|walk| T::__visit(this, walk))
            }

            fn __default() -> Option<fn() -> Self> {
                T::__default().and(Some(|| Self::from(boxed_default::<T>())))
            }
        }
    };
}

/// Like `Box::new`, it does not return if memory runs out.
fn boxed_default<T: Relayout>() -> Box<T> {
    let made = with_room_for::<T, _>(|| Box::new(default_of::<T>()));
    made.unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::new::<T>()))
}

fn always<T>(value: &mut T) -> Option<&mut T> {
    Some(value)
}

pointer!(Box, always::<T>, 0);
pointer!(Rc, Rc::get_mut, COUNTS_COST);
pointer!(Arc, Arc::get_mut, COUNTS_COST);
