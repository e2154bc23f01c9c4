//! Finds the fields of a stored struct or variant from their types.

use super::relayout::Relayout;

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
