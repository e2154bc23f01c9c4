//! Builds native values from validated archived ones.

use std::cell::Cell;
use std::ptr;

use super::copier::Copier;
use super::cost::memory_of;
use super::frames::stack_to_build;
use super::memory::{AHEAD, copy_short};
use super::relayout::Relayout;
use super::source::steps;
use crate::bytes::{Prefault, SHARE, STEP, Shared, allocate, share};
use crate::context::Context;
use crate::error::Result;
use crate::limits::over_budget;
use crate::stack::{Pass, Room, SMALL, apart};

/// The state of one load: the context, and the memory it may still allocate.
pub struct Reader<'a> {
    context: &'a Context<'a>,
    left: Cell<u64>,
    budget: u64,
    room: Room,
    threads: usize,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn new(context: &'a Context<'a>, budget: u64) -> Self {
        Reader { context, left: Cell::new(budget), budget, room: Room::new(), threads: 1 }
    }

    /// Lets large lists of plain or castable rows be copied on up to `threads` threads.
    #[inline]
    pub(crate) fn with_threads(self, threads: usize) -> Self {
        Reader { threads, ..self }
    }

    /// Runs `work`, which builds values of `T` behind a pointer, on a stack that is large enough.
    #[inline(always)]
    pub(crate) fn building<T: Relayout, R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        if const { T::SHAPE.stored.flat && stack_to_build::<T>() <= SMALL } {
            return work();
        }
        (&self.room).descend(const { stack_to_build::<T>() }, |_| work())
    }

    /// Does what [`building`](Self::building) does, for a load that a hook starts. The stack is always counted,
    /// because hooks can recurse without following any pointer.
    #[inline(always)]
    pub(crate) fn building_for_hook<T: Relayout, R>(
        &self,
        reserve: usize,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let bytes = const { stack_to_build::<T>().saturating_add(SMALL / 2) };
        if !self.room.has_reserve(reserve) {
            return self.room.reserving(reserve, bytes, work);
        }
        (&self.room).descend(bytes, |_| apart(work))
    }

    /// Runs `work`, which is a whole load of values of `T`, with `reserve` bytes of stack free for the user's code.
    #[inline(always)]
    pub(crate) fn reserving<T: Relayout, R>(&self, reserve: usize, work: impl FnOnce() -> Result<R>) -> Result<R> {
        if self.room.has_reserve(reserve) {
            return apart(work);
        }
        self.room.reserving(reserve, const { stack_to_build::<T>() }, work)
    }

    /// Prepares the reader for a load that runs inside the load of `outer`, and so shares its stack.
    pub(crate) fn inside(self, outer: &Reader<'_>) -> Self {
        Reader { room: outer.room.nested(), ..self }
    }

    pub(crate) fn room(&self) -> &Room {
        &self.room
    }

    /// The memory that the load may still allocate.
    pub(crate) fn left(&self) -> u64 {
        self.left.get()
    }

    /// Returns the context that the caller passed to the load.
    #[inline]
    pub fn context(&self) -> &'a Context<'a> {
        self.context
    }

    /// Runs the `after_load` hook on a value that has just been loaded.
    #[inline]
    pub fn finish<T: Relayout>(&self, loaded: Result<T>) -> Result<T> {
        let mut value = loaded?;
        T::__after_load(&mut value, self.context).map_err(crate::error::Error::in_user_code)?;
        Ok(value)
    }

    /// Reads a field, and adds its name to the path of any error.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn field<T: Relayout>(&self, stored: &T::Archived, name: &str) -> Result<T> {
        match T::__read(stored, self) {
            Ok(value) => Ok(value),
            Err(error) => Err(error.in_field(name)),
        }
    }

    /// Takes `bytes` from the memory budget, or fails if too little is left. Call it before allocating them.
    #[inline]
    pub(crate) fn charge(&self, bytes: u64) -> Result<()> {
        match self.left.get().checked_sub(bytes) {
            Some(left) => self.left.set(left),
            None => return Err(over_budget(self.budget)),
        }
        Ok(())
    }

    /// Returns an empty vector with room for `len` values, and charges it to the budget.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn allocate<T>(&self, len: usize) -> Result<Vec<T>> {
        self.charge(memory_of::<T>(len))?;
        allocate(len)
    }

    #[inline]
    pub(crate) fn boxed<T: Relayout>(&self, stored: &T::Archived) -> Result<Box<T>> {
        self.charge(memory_of::<T>(1))?;
        if const { !T::SHAPE.castable } {
            return self.building::<T, _>(|| T::__read(stored, self).map(Box::new));
        }
        let mut value = Box::<T>::new_uninit();
        // SAFETY: `T` is castable, so `stored` has `size_of::<T>()` bytes and they are a valid `T`. The box is a new
        // allocation of that size, so it does not overlap them, and the copy initialises it.
        Ok(unsafe {
            value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(ptr::from_ref(stored).cast(), size_of::<T>());
            value.assume_init()
        })
    }

    #[inline]
    pub(crate) fn rows<T: Relayout>(&self, stored: &[T::Archived]) -> Result<Vec<T>> {
        let mut rows = self.allocate(stored.len())?;
        self.append(&mut rows, stored, true)?;
        Ok(rows)
    }

    /// Does what [`rows`](Self::rows) does, for rows that may have been copied out of their blob.
    pub(crate) fn loose_rows<T: Relayout>(&self, stored: &[T::Archived]) -> Result<Vec<T>> {
        let mut rows = self.allocate(stored.len())?;
        self.append(&mut rows, stored, false)?;
        Ok(rows)
    }

    /// Overwrites `rows`, keeping its allocation and those of its elements.
    #[inline]
    pub(crate) fn rows_into<T: Relayout>(&self, rows: &mut Vec<T>, stored: &[T::Archived]) -> Result<()> {
        // A row that holds no pointer has no allocation to reuse.
        let kept = if const { T::SHAPE.stored.flat } { 0 } else { rows.len().min(stored.len()) };
        rows.truncate(kept);
        if rows.capacity() < stored.len() {
            let mut larger = self.allocate(stored.len())?;
            larger.append(rows);
            *rows = larger;
        }
        let (old, new) = stored.split_at(kept);
        if const { !T::SHAPE.stored.flat } {
            self.building::<T, _>(|| {
                for (index, stored) in old.iter().enumerate() {
                    rows.get(index + AHEAD).inspect(|row| T::__prefetch(row));
                    T::__read_into(&mut rows[index], stored, self)?;
                }
                Ok(())
            })?;
        }
        self.append(rows, new, true)
    }

    /// Reads rows into the spare capacity of a vector, which must have room for them. `is_in_blob` says that their
    /// padding is initialised.
    #[inline(always)]
    fn append<T: Relayout>(&self, rows: &mut Vec<T>, stored: &[T::Archived], is_in_blob: bool) -> Result<()> {
        let start = rows.len();
        let spare = rows.spare_capacity_mut()[..stored.len()].as_mut_ptr().cast::<T>();
        if const { T::SHAPE.castable } {
            // SAFETY: the slicing above checked that `spare` is room for `stored.len()` rows, and the vector is
            // borrowed mutably, so it does not overlap `stored`. `T` is castable, so the stored rows have the size of
            // as many native rows and are valid as those. The copy therefore initialises every new row.
            unsafe {
                if size_of_val(stored) < STEP {
                    copy_short(stored.as_ptr().cast(), spare.cast(), size_of_val(stored));
                } else {
                    copy_large(None, stored.as_ptr().cast(), spare.cast(), size_of_val(stored), self.threads);
                }
                rows.set_len(start + stored.len());
            }
            return Ok(());
        }
        if const { T::SHAPE.plain }
            && is_in_blob
            && Copier::pays(size_of_val(stored))
            && let Some(copier) = Copier::for_loading(T::SHAPE)
        {
            // SAFETY: `stored` is part of a blob, whose bytes are all initialised. `spare` is room for as many
            // native rows, and does not overlap it. The copier was made for `T` and writes every number of a row,
            // which is all that a plain type needs to be initialised.
            unsafe {
                copy_large(Some(&copier), stored.as_ptr().cast(), spare.cast(), stored.len(), self.threads);
                rows.set_len(start + stored.len());
            }
            return Ok(());
        }
        if stored.len() * size_of::<T>() >= STEP {
            // SAFETY: `spare` is room for `stored.len()` rows that holds nothing yet, and the vector is borrowed
            // mutably.
            unsafe { Prefault::all(spare.cast(), stored.len() * size_of::<T>()) };
        }
        self.building::<T, _>(|| {
            let mut grown = Grown { len: start, rows };
            for (index, stored) in stored.iter().enumerate() {
                let row = T::__read(stored, self).map_err(|error| error.in_row(start + index))?;
                // SAFETY: `spare` is aligned room for `stored.len()` rows, and `index` is less than that.
                unsafe { spare.add(index).write(row) };
                grown.len += 1;
            }
            Ok(())
        })
    }
}

/// Loads `len` rows with a copier, or copies `len` bytes if there is none. It works on up to `threads` threads, and
/// faults the pages in ahead.
///
/// # Safety
/// `from` must be readable for the source, whose bytes must be initialised if there is a copier. `to` must be writable
/// for the target. The two must not overlap, and nothing else may write to either during the call.
unsafe fn copy_large(copier: Option<&Copier>, from: *const u8, to: *mut u8, len: usize, threads: usize) {
    let (from_size, to_size) = copier.map_or((1, 1), |copier| (copier.source_size(), copier.target_size()));
    let (from, to, step) = (Shared::new(from), Shared::new(to), (STEP / to_size.max(1)).max(1));
    share(threads, len, step * (SHARE / STEP), &|part| {
        let mut pages = Prefault::new(to.at(part.start * to_size), part.len() * to_size);
        for rows in steps(part.clone(), step) {
            let (from, to) = (from.at(rows.start * from_size), to.at(rows.start * to_size));
            // SAFETY: these rows lie within the source and the target that the caller promises. No other call is given
            // this part, and nothing has been written to it from these rows on.
            unsafe {
                pages.reach((rows.end - part.start) * to_size);
                match copier {
                    Some(copier) => copier.load(from, to, rows.len()),
                    None => ptr::copy_nonoverlapping(from, to, rows.len()),
                }
            }
        }
        true
    });
}

/// Sets the length of a vector when it is dropped, so that an error or a panic leaks no row that was written.
struct Grown<'a, T> {
    rows: &'a mut Vec<T>,
    len: usize,
}

impl<T> Drop for Grown<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `append` raises `len` only after it has written that row into the vector's capacity, so the first
        // `len` rows are initialised.
        unsafe { self.rows.set_len(self.len) };
    }
}
