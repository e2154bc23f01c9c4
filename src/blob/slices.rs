//! Writes a list whose rows lie in several slices, without gathering them first.

use std::cmp::Ordering;
use std::ptr;

use super::{Checked, Reader, Serializer, Validator};
use crate::error::Result;
use crate::schema::Shape;
use crate::types::{Archived, Relayout};
use crate::upgrade::Old;
use crate::visit::{Visitor, Walk};

impl Serializer<'_> {
    /// Writes the blob of the `Vec<T>` that has these rows. Returns what [`root`](Self::root) does.
    pub(crate) fn root_of_slices<T: Relayout>(self, slices: &[&[T]]) -> Result<u64> {
        self.root(&Slices(ptr::from_ref(slices) as *const [*const [T]]))
    }
}

/// A `&[&[T]]`, as pointers since a root must be `'static`. It exists only during the call above.
struct Slices<T>(*const [*const [T]]);

// SAFETY: it is written, checked and compared as a `Vec<T>`, and never read.
unsafe impl<T: Relayout> Relayout for Slices<T> {
    type Archived = Archived<Vec<T>>;
    const SHAPE: &'static Shape = &Shape::via::<Self>(Vec::<T>::SHAPE);

    unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
        // SAFETY: this undoes the cast in `root_of_slices`, whose borrow is still alive.
        let slices = unsafe { &*(this.0 as *const [&[T]]) };
        let len = slices.iter().map(|slice| slice.len()).sum();
        let start = match slices {
            // Plain rows have no children, so each slice lands right behind the last.
            [first, rest @ ..] if T::SHAPE.plain => {
                let start = out.rows(first)?;
                rest.iter().try_for_each(|slice| out.rows(slice).map(drop))?;
                start
            }
            _ => {
                let mut rows = slices.iter().copied().flatten();
                // SAFETY: each slot is for a `T`.
                unsafe {
                    out.each::<T>(len, |index, slot, out| {
                        let row = rows.next().expect("the rows were counted");
                        T::__write(row, slot, out).map_err(|error| error.in_row(index))
                    })?
                }
            }
        };
        // SAFETY: the caller's slot is for a list.
        unsafe { out.link_list(slot, start, len) };
        Ok(())
    }

    unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
        // SAFETY: the caller's contract.
        unsafe { Vec::<T>::__check(at, validator) }
    }

    fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
        Vec::<T>::__compare(a, b)
    }

    fn __read(_: &Self::Archived, _: &Reader<'_>) -> Result<Self> {
        unreachable!("this private type is only written")
    }

    fn __upgrade(_: Old<'_>) -> Result<Self> {
        unreachable!("this private type is only written")
    }

    fn __visit<V: Visitor + ?Sized>(_: &Self, _: &mut Walk<'_, V>) -> Result<()> {
        unreachable!("this private type is only written")
    }
}
