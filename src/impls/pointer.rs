//! `Box`, `Rc` and `Arc` of one value. Sharing is not kept: each pointer stores its own copy.

use std::rc::Rc;
use std::sync::Arc;

use rkyv::boxed::ArchivedBox;

use super::prelude::*;
use crate::stack::SMALL;
use crate::typed::{COUNTS_COST, stack_to_build, with_room_for_default};

/// Implements `Relayout` for a pointer. `$unique` gives a mutable reference to the value, if nothing shares it.
/// `$extra` is the memory that the pointer allocates beyond the value.
macro_rules! pointer {
    ($pointer:ident, $unique:expr, $extra:expr) => {
        // SAFETY: rkyv's `ArchivedBox` of a sized type is one relative pointer, which is the format's layout of a
        // box. `link` writes that pointer, and `Validator::boxed` checks it and its target.
        unsafe impl<T: Relayout> Relayout for $pointer<T> {
            type Archived = ArchivedBox<T::Archived>;
            const SHAPE: &'static Shape = &Shape::boxed::<Self, T>($extra);

            #[inline]
            unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                out.charge($extra);
                let target = out.boxed::<T>(this)?;
                // SAFETY: the caller promises the slot of a box. A box is not flat, so these are 4 writable bytes
                // in the innermost frame.
                unsafe { out.link(slot, target) };
                Ok(())
            }

            #[inline]
            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                validator.charge($extra);
                // SAFETY: the caller promises an aligned `ArchivedBox` in the blob, which is 4 bytes aligned to 4.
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
                // SAFETY: the caller promises a step that was planned for `Self`, which is a pointer to a `T`.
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
    if const { stack_to_build::<T>() <= SMALL } {
        return small_boxed_default();
    }
    let made = with_room_for_default::<T, _>(|| Box::new(default_of::<T>()));
    made.unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::new::<T>()))
}

/// This is a function of its own so that the frame of its caller never holds a large value.
#[inline]
fn small_boxed_default<T: Relayout>() -> Box<T> {
    Box::new(default_of())
}

fn always<T>(value: &mut T) -> Option<&mut T> {
    Some(value)
}

pointer!(Box, always::<T>, 0);
pointer!(Rc, Rc::get_mut, COUNTS_COST);
pointer!(Arc, Arc::get_mut, COUNTS_COST);
