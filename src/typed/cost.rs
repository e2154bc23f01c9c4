//! What values cost against the memory limit. The writer, the validator and the reader all count
//! with these functions, so that what was saved under some limits loads under them.

use super::relayout::Relayout;
use crate::limits::EMPTY_VALUE_COST;

/// What `len` values cost against the memory limit, for their values of no size.
#[inline(always)]
pub(super) fn work_of<T: Relayout>(len: usize) -> u64 {
    const { T::SHAPE.stored.empties.saturating_mul(EMPTY_VALUE_COST) }.saturating_mul(len as u64)
}

/// What `len` native values cost against the memory limit.
#[inline(always)]
pub(super) fn memory_of<T>(len: usize) -> u64 {
    (size_of::<T>() as u64).saturating_mul(len as u64)
}

/// What the table of a set or map costs, beyond the list that it is built from.
#[inline]
pub(crate) fn table_cost<T>(len: usize) -> u64 {
    (2 * size_of::<T>() as u64 + 16).saturating_mul(len as u64)
}
