//! Uses stored rows as native ones, where the two have the same bytes.

use std::alloc::{Layout, handle_alloc_error};
use std::ptr::NonNull;

use super::relayout::Relayout;
use crate::bytes::allocate;
use crate::error::Result;

/// Why stored rows could not be used as native ones.
pub(crate) enum Uncast {
    /// The type is not castable.
    Type,
    /// The native type needs more alignment than the rows happen to have.
    Misaligned,
}

/// Returns the same rows as native ones.
#[inline]
pub(crate) fn cast_rows<T: Relayout>(stored: &[T::Archived]) -> Result<&[T], Uncast> {
    if const { !T::SHAPE.castable } {
        return Err(Uncast::Type);
    }
    let first = if size_of_val(stored) == 0 { NonNull::dangling().as_ptr() } else { stored.as_ptr().cast::<T>() };
    if !first.is_aligned() {
        return Err(Uncast::Misaligned);
    }
    // SAFETY: `stored` is a reference, so its rows are valid archived values. `T` is castable, so each has the size of
    // a `T` and is a valid `T`, and neither type has interior mutability. `first` is aligned for `T`, and it points to
    // the rows unless they take no bytes. The result borrows from `stored`.
    Ok(unsafe { std::slice::from_raw_parts(first, stored.len()) })
}

/// Does what [`try_copy_rows`] does. Like `to_vec`, it does not return if memory runs out.
pub(crate) fn copy_rows<T: Relayout>(rows: &[T]) -> Vec<T> {
    try_copy_rows(rows).unwrap_or_else(|_| handle_alloc_error(Layout::for_value(rows)))
}

/// Copies rows whose type need not be `Clone`. Panics unless it is castable.
pub(crate) fn try_copy_rows<T: Relayout>(rows: &[T]) -> Result<Vec<T>> {
    assert!(const { T::SHAPE.castable });
    let mut copy = allocate::<T>(rows.len())?;
    // SAFETY: the vector is new, so it does not overlap `rows`, and it has room for all of them. A castable value owns
    // nothing, and any load could make another with the same bytes, so a copy of its bytes is a value of its own.
    unsafe {
        copy.as_mut_ptr().copy_from_nonoverlapping(rows.as_ptr(), rows.len());
        copy.set_len(rows.len());
    }
    Ok(copy)
}
