//! Lists and arrays.

use std::any::TypeId;
use std::collections::{BinaryHeap, VecDeque};
use std::mem::{self, MaybeUninit};
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;

use rkyv::vec::ArchivedVec;

use super::prelude::*;
use crate::typed::COUNTS_COST;

/// `$parts` gives the rows as two slices, and `$make` builds the list from a `Vec`. `$extra` gives
/// what that allocates for a number of rows.
macro_rules! list {
    ([$($generics:tt)*] $type:ty, $row:ty, |$this:ident| $parts:expr, $make:expr, $extra:expr $(, $reuse:item)?) => {
        // SAFETY: rkyv's `ArchivedVec` is a relative pointer and then a `u32` length.
        unsafe impl<$($generics)*> Relayout for $type {
            type Archived = ArchivedVec<<$row as Relayout>::Archived>;
            const SHAPE: &'static Shape = &Shape::seq::<Self, $row>(Seq::List);

            #[inline]
            unsafe fn __write($this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                out.charge($extra($this.len()));
                // SAFETY: the slot is for a list.
                unsafe { write::<$row>($parts, slot, out) }
            }

            #[inline]
            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                // SAFETY: the caller's contract.
                unsafe { validator.list::<$row>(at) }.map(|rows| validator.charge($extra(rows.len())))
            }

            #[inline]
            fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
                convert(reader.rows::<$row>(stored)?, $make, $extra, reader)
            }

            $($reuse)?

            fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
                compare_rows::<$row>(a, b)
            }

            unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                // SAFETY: the step is for `Self`, which is a list of these rows.
convert(unsafe { old.elements::<$row>()? }, $make, $extra, old.reader())
            }

            #[inline]
            fn __visit<V: Visitor + ?Sized>($this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                let (front, back): (&[$row], &[$row]) = $parts;
                let group = Group::List { len: front.len() + back.len() };
                walk.deeper::<$row>(|walk| walk.rows(group, front, back))
            }

            fn __default() -> Option<fn() -> Self> {
                Some(Self::default)
            }
        }
    };
}

/// # Safety
/// `slot` is the slot of a list.
#[inline(always)]
unsafe fn write<T: Relayout>((front, back): (&[T], &[T]), slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
    let len = front.len() + back.len();
    let row = |index: usize| front.get(index).unwrap_or_else(|| &back[index - front.len()]);
    // SAFETY: the caller's contract, and each row's slot is for a `T`.
    unsafe {
        let start = match back {
            [] => out.rows(front)?,
            _ => out.each::<T>(len, |index, slot, out| {
                T::__write(row(index), slot, out).map_err(|error| error.in_row(index))
            })?,
        };
        out.link_list(slot, start, len);
    }
    Ok(())
}

/// Turns a `Vec` into another kind of list, within the memory limit.
#[inline(always)]
fn convert<T: Relayout, L: 'static>(
    rows: Vec<T>,
    make: impl FnOnce(Vec<T>) -> L,
    extra: impl FnOnce(usize) -> u64,
    reader: &Reader<'_>,
) -> Result<L> {
    reader.charge(extra(rows.len()))?;
    // A heap sorts its rows, which passes them over the stack.
    if const { size_of::<T>() > 256 } && TypeId::of::<L>() != TypeId::of::<Vec<T>>() {
        return reader.building::<T, _>(|| Ok(make(rows)));
    }
    Ok(make(rows))
}

/// The cost of a list that takes over the allocation of its `Vec`.
#[inline(always)]
fn nothing(_: usize) -> u64 {
    0
}

/// The cost of a shared slice, which is a copy of its `Vec` behind two counts.
fn shared_copy<T>(len: usize) -> u64 {
    (size_of::<T>() as u64).saturating_mul(len as u64).saturating_add(COUNTS_COST)
}

/// `__read_into` for a list that turns into a `Vec` and back for free.
fn through_vec<L, T>(list: &mut L, stored: &[T::Archived], reader: &Reader<'_>) -> Result<()>
where
    L: Default + From<Vec<T>> + Into<Vec<T>> + 'static,
    T: Relayout,
{
    let mut rows = mem::take(list).into();
    let result = reader.rows_into(&mut rows, stored);
    *list = convert(rows, L::from, nothing, reader)?;
    result
}

macro_rules! reusable_list {
    ([$($generics:tt)*] $type:ty, |$this:ident| $parts:expr) => {
        list!([$($generics)*] $type, T, |$this| $parts, Self::from, nothing,
            fn __read_into(this: &mut Self, stored: &Self::Archived, reader: &Reader<'_>) -> Result<()> {
                through_vec::<Self, T>(this, stored, reader)
            }
        );
    };
}

list!([T: Relayout] Vec<T>, T, |this| (this, &[]), Self::from, nothing,
    #[inline]
    fn __read_into(this: &mut Self, stored: &Self::Archived, reader: &Reader<'_>) -> Result<()> {
        reader.rows_into(this, stored)
    }
);
reusable_list!([T: Relayout] VecDeque<T>, |this| this.as_slices());
reusable_list!([T: Relayout] Box<[T]>, |this| (this, &[]));
// In the heap's own order, so that equal priorities still pop in the same order after a load.
reusable_list!([T: Relayout + Ord] BinaryHeap<T>, |this| (this.as_slice(), &[]));
list!([T: Relayout] Rc<[T]>, T, |this| (this, &[]), Self::from, shared_copy::<T>);
list!([T: Relayout] Arc<[T]>, T, |this| (this, &[]), Self::from, shared_copy::<T>);
#[cfg(feature = "smallvec-1")]
list!([A: smallvec::Array<Item: Relayout> + 'static] smallvec::SmallVec<A>, A::Item, |this| (this, &[]), Self::from_vec, nothing);

// SAFETY: an array of archived values has the format's layout of an array.
unsafe impl<T: Relayout, const N: usize> Relayout for [T; N] {
    type Archived = [T::Archived; N];
    const SHAPE: &'static Shape = &Shape::array::<Self>(T::SHAPE, N);
    const DISTINCT: bool = T::DISTINCT;

    #[inline]
    unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
        if const { T::SHAPE.exact && T::SHAPE.dense } {
            // SAFETY: the array has the slot's size and no padding.
            unsafe { slot.copy_from_nonoverlapping(this.as_ptr().cast(), size_of::<Self>()) };
            return Ok(());
        }
        let mut cursor = Cursor::new(slot, 0);
        for (index, element) in this.iter().enumerate() {
            // SAFETY: the cursor gives each element its own part of the slot.
            unsafe { T::__write(element, cursor.field::<T>(), out) }.map_err(|error| error.in_row(index))?;
        }
        Ok(())
    }

    #[inline]
    unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
        if const { !T::SHAPE.stored.any_bytes } {
            let mut cursor = Cursor::new(at, 0);
            for _ in 0..N {
                // SAFETY: the cursor gives each element its own part of the value.
                unsafe { T::__check(cursor.field::<T>(), validator)? };
            }
        }
        Ok(())
    }

    #[inline]
    fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
        if const { T::SHAPE.exact } {
            // SAFETY: an exact type's stored bytes are its value.
            return Ok(unsafe { ptr::from_ref(stored).cast::<Self>().read_unaligned() });
        }
        try_array(|index| T::__read(&stored[index], reader).map_err(|error| error.in_row(index)))
    }

    #[inline]
    fn __read_into(this: &mut Self, stored: &Self::Archived, reader: &Reader<'_>) -> Result<()> {
        if const { T::SHAPE.exact } {
            // SAFETY: an exact type's stored bytes are its value, and it has nothing to drop.
            unsafe {
                this.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(stored.as_ptr().cast(), size_of::<Self>())
            };
            return Ok(());
        }
        this.iter_mut().zip(stored).try_for_each(|(element, stored)| T::__read_into(element, stored, reader))
    }

    fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
        compare_rows::<T>(a, b)
    }

    unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
        let elements = old.array(N)?;
        // SAFETY: the step is for `Self`, which is an array of `T`s.
        try_array(|index| unsafe { elements.get::<T>(index) })
    }

    #[inline]
    fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
        walk.rows(Group::Array { len: N }, this, &[])
    }

    fn __default() -> Option<fn() -> Self> {
        (N == 0 || T::__default().is_some()).then_some(|| std::array::from_fn(|_| default_of()))
    }
}

/// `array::from_fn` with errors. The elements made so far are dropped after one.
#[inline]
fn try_array<T, const N: usize>(mut element: impl FnMut(usize) -> Result<T>) -> Result<[T; N]> {
    struct Partial<'a, T>(&'a mut [MaybeUninit<T>], usize);

    impl<T> Drop for Partial<'_, T> {
        fn drop(&mut self) {
            // SAFETY: that many elements were written, and nothing else owns them.
            unsafe { self.0[..self.1].assume_init_drop() };
        }
    }

    let mut array = [const { MaybeUninit::<T>::uninit() }; N];
    let mut partial = Partial(&mut array, 0);
    for index in 0..N {
        partial.0[index].write(element(index)?);
        partial.1 += 1;
    }
    mem::forget(partial);
    // SAFETY: all `N` elements were written, and `MaybeUninit<T>` has the layout of `T`.
    Ok(unsafe { array.as_ptr().cast::<[T; N]>().read() })
}
