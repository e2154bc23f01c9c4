//! Blobs of a known Rust type: writing, validating and reading them.
#![allow(unsafe_code)]

mod check;
mod convert;
mod copier;
mod read;
#[cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]
mod slices;
mod sweep;
mod text;
mod write;

pub(crate) use check::{Accessed, access};
pub use check::{Checked, Invalid, Validator};
pub(crate) use convert::{Number, Outcome};
pub(crate) use copier::Copier;
pub use read::Reader;
pub(crate) use sweep::Sweep;
pub(crate) use text::{inline_text_len, is_inline_ascii, is_short_ascii, long_text_len, text_of};
pub use write::Serializer;
pub(crate) use write::Sink;
#[cfg(feature = "packet")]
pub(crate) use write::scratch::Scratch;

use crate::limits::EMPTY_VALUE_COST;
use crate::types::Relayout;

/// Walks the fields of a stored struct or variant, which lie as in `repr(C)`.
pub struct Cursor {
    start: *mut u8,
    offset: usize,
}

impl Cursor {
    /// Starts at the first field, after a tag of `tag_size` bytes.
    #[inline(always)]
    pub fn new(start: *const u8, tag_size: usize) -> Cursor {
        Cursor { start: start.cast_mut(), offset: tag_size }
    }

    /// The address of the next field, which is a `T`.
    #[inline(always)]
    pub fn field<T: Relayout>(&mut self) -> *mut u8 {
        let offset = self.offset.next_multiple_of(align_of::<T::Archived>());
        self.offset = offset + size_of::<T::Archived>();
        self.start.wrapping_add(offset)
    }
}

/// What `len` values cost against the memory limit, for their values of no size.
#[inline(always)]
fn work_of<T: Relayout>(len: usize) -> u64 {
    const { T::SHAPE.stored.empties.saturating_mul(EMPTY_VALUE_COST) }.saturating_mul(len as u64)
}

/// What `len` native values cost against the memory limit.
#[inline(always)]
fn memory_of<T>(len: usize) -> u64 {
    (size_of::<T>() as u64).saturating_mul(len as u64)
}

/// What the table of a set or map costs, beyond the list that it is built from.
#[inline]
pub(crate) fn table_cost<T>(len: usize) -> u64 {
    (2 * size_of::<T>() as u64 + 16).saturating_mul(len as u64)
}
