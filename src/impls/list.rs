//! Lists and arrays.

use std::any::TypeId;
use std::collections::{BinaryHeap, VecDeque};
use std::mem::{self, MaybeUninit};
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;

use rkyv::vec::ArchivedVec;

use super::prelude::*;
use crate::typed::{COUNTS_COST, RowSupply};

/// Implements `Relayout` for a kind of list. `$parts` gives the rows as two slices, and `$make` builds the list
/// from a `Vec`. `$extra` gives the memory that `$make` allocates for a number of rows.
///
/// A list with a `$capacity` refuses more rows than that.
macro_rules! list {
    ([$($generics:tt)*] $type:ty, $row:ty, |$this:ident| $parts:expr, $make:expr, $extra:expr
     $(; capacity: $capacity:expr)? $(, $reuse:item)*) => {
        // SAFETY: rkyv's `ArchivedVec` is a relative pointer and then a `u32` length, which is the format's layout
        // of a list. `link_list` writes that layout, and `Validator::list` checks it and every row.
        unsafe impl<$($generics)*> Relayout for $type {
            type Archived = ArchivedVec<<$row as Relayout>::Archived>;
            const SHAPE: &'static Shape =
                &Shape { fallible: false $(|| $capacity < usize::MAX)?, ..Shape::seq::<Self, $row>(Seq::List) };

            #[cfg_attr(not(debug_assertions), inline(always))]
            unsafe fn __write($this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                out.charge($extra($this.len()));
                // SAFETY: the caller promises the slot of a list. A list is not flat, so these are 8 writable bytes
                // in the innermost frame.
                unsafe { write::<$row>($parts, slot, out) }
            }

            #[inline]
            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                // SAFETY: the caller promises an aligned `ArchivedVec` in the blob, which is 8 bytes aligned to 4.
                unsafe { validator.list::<$row>(at) }.map(|rows| validator.charge($extra(rows.len())))
            }

            #[inline]
            fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
                $(fits(stored.len(), $capacity, "elements")?;)?
                convert(reader.rows::<$row>(stored)?, $make, $extra, reader)
            }

            $($reuse)*

            fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
                compare_rows::<$row>(a, b)
            }

            unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                // SAFETY: the caller promises a step that was planned for `Self`, which is a list of `$row`.
                let rows = unsafe { old.elements::<$row>()? };
                $(fits(rows.len(), $capacity, "elements")?;)?
                convert(rows, $make, $extra, old.reader())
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
/// `slot` must point to 8 writable bytes in the serializer's innermost frame.
#[inline(always)]
unsafe fn write<T: Relayout>((front, back): (&[T], &[T]), slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
    let len = front.len() + back.len();
    let row = |index: usize| front.get(index).unwrap_or_else(|| &back[index - front.len()]);
    // SAFETY: the closure passes the slot that `each` gives it to `T::__write`, and does nothing else with it.
    // `link_list` gets the 8 bytes that the caller promises, and `len` rows were just written at `start`.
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
    // Building a `BinaryHeap` sorts its rows, and that moves each of them through the stack.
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

/// The cost of an `Rc` or `Arc` of a slice, which allocates a copy of its `Vec` behind two reference counts.
fn shared_copy<T>(len: usize) -> u64 {
    (size_of::<T>() as u64).saturating_mul(len as u64).saturating_add(COUNTS_COST)
}

/// Implements `__read_into` for a list that turns into a `Vec` and back without allocating.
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
            },
            fn __from_rows(rows: &RowSupply<'_>) -> Option<Self> {
                convert(Vec::<T>::__from_rows(rows)?, Self::from, nothing, rows.reader()).ok()
            }
        );
    };
}

list!([T: Relayout] Vec<T>, T, |this| (this, &[]), Self::from, nothing,
    #[inline]
    fn __read_into(this: &mut Self, stored: &Self::Archived, reader: &Reader<'_>) -> Result<()> {
        reader.rows_into(this, stored)
    },
    #[inline]
    fn __from_rows(rows: &RowSupply<'_>) -> Option<Self> {
        // SAFETY: the supply was given to this list, or to another list of `T` that is made from it.
        unsafe { rows.collect::<T>() }
    }
);
reusable_list!([T: Relayout] VecDeque<T>, |this| this.as_slices());
reusable_list!([T: Relayout] Box<[T]>, |this| (this, &[]));
// A heap is stored in its internal order, so that equal priorities pop in the same order after a load.
reusable_list!([T: Relayout + Ord] BinaryHeap<T>, |this| (this.as_slice(), &[]));
list!([T: Relayout] Rc<[T]>, T, |this| (this, &[]), Self::from, shared_copy::<T>);
list!([T: Relayout] Arc<[T]>, T, |this| (this, &[]), Self::from, shared_copy::<T>);
#[cfg(feature = "smallvec-1")]
list!([A: smallvec::Array<Item: Relayout> + 'static] smallvec::SmallVec<A>, A::Item, |this| (this, &[]), Self::from_vec, nothing);
#[cfg(feature = "arrayvec-0_7")]
list!([T: Relayout, const N: usize] arrayvec::ArrayVec<T, N>, T, |this| (this, &[]), Self::from_iter, nothing; capacity: N);
#[cfg(feature = "arrayvec-0_7")]
super::transparent::converted!([const N: usize] arrayvec::ArrayString<N>, String, rkyv::string::ArchivedString,
    |this| &this.to_string(),
    |text| fits(text.len(), N, "bytes of text").and_then(|()| Self::from(&text).map_err(Error::custom)),
    fallible: true, default: Some(Self::new));

/// Refuses what is too long for a fixed capacity. The capacity is no part of the digest, so a load may have no
/// report in which to say that it dropped the rest.
#[cfg(feature = "arrayvec-0_7")]
fn fits(len: usize, capacity: usize, what: &str) -> Result<()> {
    if len > capacity {
        return Err(Error::refusal(format_args!(
            "{len} {what} do not fit in a capacity of {capacity}; use a type that holds them"
        )));
    }
    Ok(())
}

// SAFETY: an array of archived values has the format's layout of an array. Each element is written and checked by
// `T`'s own impl, unless its bytes can be copied or are always valid.
unsafe impl<T: Relayout, const N: usize> Relayout for [T; N] {
    type Archived = [T::Archived; N];
    const SHAPE: &'static Shape = &Shape::array::<Self>(T::SHAPE, N);
    const DISTINCT: bool = T::DISTINCT;

    #[inline]
    unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
        if const { T::SHAPE.castable && T::SHAPE.dense } {
            // SAFETY: `T` is castable and dense, so the array has the size of the slot that the caller promises, has
            // no padding, and is its own stored form. The slot belongs to the serializer, so the two do not
            // overlap.
            unsafe { slot.copy_from_nonoverlapping(this.as_ptr().cast(), size_of::<Self>()) };
            return Ok(());
        }
        let mut cursor = Cursor::new(slot, 0);
        for (index, element) in this.iter().enumerate() {
            // SAFETY: the cursor gives the part of the caller's slot that holds this element. That part is still
            // zeroed, and is in the same frame.
            unsafe { T::__write(element, cursor.field::<T>(), out) }.map_err(|error| error.in_row(index))?;
        }
        Ok(())
    }

    #[inline]
    unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
        if const { !T::SHAPE.stored.any_bytes } {
            let mut cursor = Cursor::new(at, 0);
            for _ in 0..N {
                // SAFETY: the caller promises an aligned array in the blob, and the cursor gives the address of one
                // of its `N` elements, which is therefore aligned and in the blob too.
                unsafe { T::__check(cursor.field::<T>(), validator)? };
            }
        }
        Ok(())
    }

    #[inline]
    fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
        if const { T::SHAPE.castable } {
            // SAFETY: `T` is castable, so `stored` has the size of `Self` and its bytes are a valid `Self`. The native
            // type may have a larger alignment, but this read needs none.
            return Ok(unsafe { ptr::from_ref(stored).cast::<Self>().read_unaligned() });
        }
        try_array(|index| T::__read(&stored[index], reader).map_err(|error| error.in_row(index)))
    }

    #[inline]
    fn __read_into(this: &mut Self, stored: &Self::Archived, reader: &Reader<'_>) -> Result<()> {
        if const { T::SHAPE.castable } {
            // SAFETY: `T` is castable, so `stored` has the size of `Self`, its bytes are a valid `Self`, and the old
            // value has nothing to drop. `this` is borrowed mutably, so the two do not overlap.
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
        // SAFETY: `elements` belongs to a step that the caller promises was planned for `Self`, an array of `T`s.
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

/// Does what `array::from_fn` does, for elements that can fail. After an error or a panic, the elements made so far
/// are dropped.
#[inline]
fn try_array<T, const N: usize>(mut element: impl FnMut(usize) -> Result<T>) -> Result<[T; N]> {
    struct Partial<'a, T>(&'a mut [MaybeUninit<T>], usize);

    impl<T> Drop for Partial<'_, T> {
        fn drop(&mut self) {
            // SAFETY: the count is raised only after an element is written. The guard is forgotten before the array
            // is returned, so nothing else owns these elements.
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
