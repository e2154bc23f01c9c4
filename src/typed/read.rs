//! Builds native values from validated archived ones.

use std::cell::Cell;
use std::ptr;

use super::copier::Copier;
use super::cost::memory_of;
use super::frames::stack_to_build;
use super::relayout::Relayout;
use crate::bytes::allocate;
use crate::context::Context;
use crate::error::Result;
use crate::limits::over_budget;
use crate::stack::{Pass, Room, SMALL};

/// The state of one load: the context, and the memory it may still allocate.
pub struct Reader<'a> {
    context: &'a Context<'a>,
    left: Cell<u64>,
    budget: u64,
    room: Room,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn new(context: &'a Context<'a>, budget: u64) -> Self {
        Reader { context, left: Cell::new(budget), budget, room: Room::new() }
    }

    /// Runs `work`, which builds values of `T` behind a pointer, on a stack that is large enough.
    #[inline(always)]
    pub(crate) fn building<T: Relayout, R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        if const { T::SHAPE.stored.flat && stack_to_build::<T>() <= SMALL } {
            return work();
        }
        (&self.room).descend(const { stack_to_build::<T>() }, |_| work())
    }

    /// The same for a hook's load. It can recurse with no pointer, through the hook's own frames.
    #[inline(always)]
    pub(crate) fn building_for_hook<T: Relayout, R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        (&self.room).descend(const { stack_to_build::<T>().saturating_add(SMALL / 2) }, |_| work())
    }

    /// Makes it the reader of a load that runs inside that of `outer`, and so on the same stack.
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

    /// What the caller lent.
    #[inline]
    pub fn context(&self) -> &'a Context<'a> {
        self.context
    }

    /// Reads a field.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn field<T: Relayout>(&self, stored: &T::Archived, name: &str) -> Result<T> {
        match T::__read(stored, self) {
            Ok(value) => Ok(value),
            Err(error) => Err(error.in_field(name)),
        }
    }

    /// Call before allocating.
    #[inline]
    pub(crate) fn charge(&self, bytes: u64) -> Result<()> {
        match self.left.get().checked_sub(bytes) {
            Some(left) => self.left.set(left),
            None => return Err(over_budget(self.budget)),
        }
        Ok(())
    }

    /// An empty vector with room for `len` values, within the budget.
    #[inline]
    pub(crate) fn allocate<T>(&self, len: usize) -> Result<Vec<T>> {
        self.charge(memory_of::<T>(len))?;
        allocate(len)
    }

    #[inline]
    pub(crate) fn boxed<T: Relayout>(&self, stored: &T::Archived) -> Result<Box<T>> {
        self.charge(memory_of::<T>(1))?;
        if const { !T::SHAPE.exact } {
            return self.building::<T, _>(|| T::__read(stored, self).map(Box::new));
        }
        let mut value = Box::<T>::new_uninit();
        // SAFETY: an exact type has the size of its stored form, and that form's bytes are a valid
        // value of it. The box is new, so it does not overlap them.
        Ok(unsafe {
            value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(ptr::from_ref(stored).cast(), size_of::<T>());
            value.assume_init()
        })
    }

    #[inline]
    pub(crate) fn rows<T: Relayout>(&self, stored: &[T::Archived]) -> Result<Vec<T>> {
        let mut rows = self.allocate(stored.len())?;
        self.append(&mut rows, stored)?;
        Ok(rows)
    }

    /// Overwrites `rows`, keeping its allocation and those of its elements.
    #[inline]
    pub(crate) fn rows_into<T: Relayout>(&self, rows: &mut Vec<T>, stored: &[T::Archived]) -> Result<()> {
        // A row with no pointer has nothing to reuse.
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
                for (row, stored) in rows.iter_mut().zip(old) {
                    T::__read_into(row, stored, self)?;
                }
                Ok(())
            })?;
        }
        self.append(rows, new)
    }

    /// Reads rows into the spare capacity of a vector, which must have room for them.
    #[inline(always)]
    fn append<T: Relayout>(&self, rows: &mut Vec<T>, stored: &[T::Archived]) -> Result<()> {
        let start = rows.len();
        let spare = rows.spare_capacity_mut()[..stored.len()].as_mut_ptr().cast::<T>();
        if const { T::SHAPE.exact } {
            // SAFETY: `spare` is room for the rows, and an exact type's stored bytes are its value.
            unsafe {
                spare.cast::<u8>().copy_from_nonoverlapping(stored.as_ptr().cast(), size_of_val(stored));
                rows.set_len(start + stored.len());
            }
            return Ok(());
        }
        if const { T::SHAPE.plain }
            && Copier::pays(size_of_val(stored))
            && let Some(copier) = Copier::for_loading(T::SHAPE)
        {
            // SAFETY: there is room for the rows, and a loading copier writes all their numbers.
            unsafe {
                copier.load(stored.as_ptr().cast(), spare.cast(), stored.len());
                rows.set_len(start + stored.len());
            }
            return Ok(());
        }
        self.building::<T, _>(|| {
            let mut grown = Grown { len: start, rows };
            for (index, stored) in stored.iter().enumerate() {
                let row = T::__read(stored, self).map_err(|error| error.in_row(start + index))?;
                // SAFETY: `spare` has room for all of `stored`.
                unsafe { spare.add(index).write(row) };
                grown.len += 1;
            }
            Ok(())
        })
    }
}

/// Gives a vector the rows written so far, so that an error or a panic leaks none.
struct Grown<'a, T> {
    rows: &'a mut Vec<T>,
    len: usize,
}

impl<T> Drop for Grown<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `append` counts a row only after writing it.
        unsafe { self.rows.set_len(self.len) };
    }
}
