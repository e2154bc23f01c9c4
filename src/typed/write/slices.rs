//! Writes a list whose rows lie in several slices, without gathering them first.

use super::Serializer;
use crate::error::Result;
use crate::typed::Relayout;

impl Serializer<'_> {
    /// Writes the blob of the `Vec<T>` that has these rows. Returns what [`root`](Self::root) does.
    pub(crate) fn root_of_slices<T: Relayout>(mut self, slices: &[&[T]]) -> Result<u64> {
        let len = slices.iter().map(|slice| slice.len()).sum();
        // SAFETY: the slot is for a list of `T`s, and is linked to `len` of them.
        unsafe {
            self.each::<Vec<T>>(1, |_, slot, out| out.slices(slices, len).map(|start| out.link_list(slot, start, len)))?
        };
        self.finish()
    }

    /// Writes `len` rows side by side, and returns the position of the first.
    fn slices<T: Relayout>(&mut self, slices: &[&[T]], len: usize) -> Result<usize> {
        // Plain rows have no children, so each slice lands right behind the last.
        if let [first, rest @ ..] = slices
            && const { T::SHAPE.plain && T::SHAPE.stored.size > 0 }
        {
            let start = self.rows(first)?;
            return rest.iter().try_for_each(|slice| self.rows(slice).map(drop)).map(|()| start);
        }
        let mut rows = slices.iter().copied().flatten();
        // SAFETY: each slot is for a `T`.
        unsafe {
            self.each::<T>(len, |index, slot, out| {
                let row = rows.next().expect("the rows were counted");
                T::__write(row, slot, out).map_err(|error| error.in_row(index))
            })
        }
    }
}
