//! Writes a list whose rows lie in several slices, without gathering them first.

use super::Serializer;
use crate::error::Result;
use crate::typed::Relayout;

impl Serializer<'_> {
    /// Writes the blob of the `Vec<T>` that has these rows. Returns what [`root`](Self::root) does.
    pub(crate) fn root_of_slices<T: Relayout>(mut self, slices: &[&[T]]) -> Result<u64> {
        let len = slices.iter().map(|slice| slice.len()).sum();
        // SAFETY: the closure does what `Vec<T>::__write` does: it writes `len` rows and links the slot to them. A
        // list is not flat, so `each` gives it 8 bytes in the innermost frame, as `link_list` needs.
        unsafe {
            self.each::<Vec<T>>(1, |_, slot, out| out.slices(slices, len).map(|start| out.link_list(slot, start, len)))?
        };
        self.finish()
    }

    /// Writes `len` rows side by side, and returns the position of the first.
    fn slices<T: Relayout>(&mut self, slices: &[&[T]], len: usize) -> Result<usize> {
        // Plain rows point to nothing, so each slice is written directly after the one before.
        if let [first, rest @ ..] = slices
            && const { T::SHAPE.plain && T::SHAPE.stored.size > 0 }
        {
            let start = self.rows(first)?;
            return rest.iter().try_for_each(|slice| self.rows(slice).map(drop)).map(|()| start);
        }
        let mut rows = slices.iter().copied().flatten();
        // SAFETY: the closure passes the slot and the serializer to `T::__write` and does nothing else with them.
        // `each` gives it a slot that meets that function's contract.
        unsafe {
            self.each::<T>(len, |index, slot, out| {
                let row = rows.next().expect("the rows were counted");
                T::__write(row, slot, out).map_err(|error| error.in_row(index))
            })
        }
    }
}
