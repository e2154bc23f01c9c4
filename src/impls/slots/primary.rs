//! `SlotMap` and `DenseSlotMap`, which are stored as the list of all their slots.

use slotmap::{DenseSlotMap, Key, SlotMap};

use super::bridge::{self, Primary};
use super::slot::Slot;
use super::view::ArchivedSlotMap;
use crate::impls::prelude::*;

/// The value in the slot at `index`, which has this version.
#[inline]
fn value_at<M: Primary>(map: &M, index: usize, version: u32) -> Result<Option<&M::Value>> {
    if version.is_multiple_of(2) {
        return Ok(None);
    }
    // A slot map has fewer than `u32::MAX` slots.
    let value = map.value(bridge::key_from_parts(index as u32, version)?);
    value.map(Some).ok_or_else(|| Error::custom("the slot map does not find the value of this slot by its key"))
}

/// Makes a map of `len` slots, within the memory limit. It checks all that slotmap does, so that an error has a path.
#[inline]
fn build<M: Primary<Value: Relayout>>(
    len: usize,
    growth: u64,
    reader: &Reader<'_>,
    mut slot: impl FnMut(usize) -> Result<Slot<M::Value>>,
) -> Result<M> {
    if len == 0 {
        return Err(Error::custom("a slot map starts with a vacant slot, and this list is empty"));
    }
    reader.charge(growth.saturating_add((len as u64).saturating_mul(size_of::<Slot<M::Value>>() as u64)))?;
    reader.building::<Slot<M::Value>, _>(|| {
        bridge::build(len, |index| {
            let Slot { value, version } = slot(index)?;
            if value.is_some() == version.is_multiple_of(2) || (index == 0 && version != 0) {
                return Err(bad_slot(index, version));
            }
            Ok((value, version))
        })
    })
}

#[cold]
fn bad_slot(index: usize, version: u32) -> Error {
    let error = match (index, version.is_multiple_of(2)) {
        (0, _) => Error::custom("the first slot of a slot map must be vacant, with the version 0"),
        (_, true) => {
            Error::custom(format_args!("this slot has a value, but its version {version} says that it is vacant"))
        }
        (_, false) => Error::custom(format_args!("this slot has no value, but its version {version} says that it has")),
    };
    error.in_row(index)
}

/// What building a map allocates beyond one list of its slots. `dense` says that it is a `DenseSlotMap`.
///
/// slotmap collects the slots in a vector that starts with room for 4 and doubles. While it moves, it holds less than
/// 3 times its final length. A dense map then fills three more such vectors: values, keys, and 8 bytes for each slot.
fn growth<V>(len: usize, dense: bool) -> u64 {
    let (len, slot) = (len as u64, size_of::<Slot<V>>() as u64);
    let each = if dense { slot + size_of::<V>() as u64 + 16 } else { slot };
    len.max(2).saturating_mul(3).saturating_mul(each).saturating_sub(len.saturating_mul(slot))
}

macro_rules! primary {
    ($map:ident, dense: $dense:literal) => {
        // SAFETY: `ArchivedSlotMap` is transparent over an `ArchivedVec` of the archived type of `Slot<T>`.
        unsafe impl<K: Key + 'static, T: Relayout> Relayout for $map<K, T> {
            type Archived = ArchivedSlotMap<K, T>;
            // Even an empty map allocates its first slot.
            const SHAPE: &'static Shape =
                &Shape { boxed_size: size_of::<Slot<T>>() as u64, ..Shape::seq::<Self, Slot<T>>(Seq::List).fallible() };

            unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                let versions = bridge::versions(this, this.capacity() + 1)?;
                out.charge(growth::<T>(versions.len(), $dense));
                // SAFETY: the caller's slot is that of a list, and the slot of each row is for a `Slot<T>`.
                unsafe {
                    let start = out.each::<Slot<T>>(versions.len(), |index, slot, out| {
                        value_at(this, index, versions[index])
                            .and_then(|value| Slot::write(value, versions[index], slot, out))
                            .map_err(|error| error.in_row(index))
                    })?;
                    out.link_list(slot, start, versions.len());
                }
                Ok(())
            }

            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                // SAFETY: the caller gives the address of a list.
                let slots = unsafe { validator.list::<Slot<T>>(at)? };
                validator.charge(growth::<T>(slots.len(), $dense));
                Ok(())
            }

            fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
                let slots = stored.slots.as_slice();
                build(slots.len(), growth::<T>(slots.len(), $dense), reader, |index| {
                    Slot::__read(&slots[index], reader).map_err(|error| error.in_row(index))
                })
            }

            fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
                compare_rows::<Slot<T>>(&a.slots, &b.slots)
            }

            unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                // SAFETY: the step is for `Self`, which is a list of these slots.
                let mut slots = unsafe { old.elements::<Slot<T>>()? }.into_iter();
                build(slots.len(), growth::<T>(slots.len(), $dense), old.reader(), |_| {
                    slots.next().ok_or_else(|| old.unplanned())
                })
            }

            fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                let versions = bridge::versions(this, this.capacity() + 1)?;
                walk.deeper::<Slot<T>>(|walk| {
                    walk.begin(Group::List { len: versions.len() })?;
                    for (index, &version) in versions.iter().enumerate() {
                        Slot::visit(value_at(this, index, version)?, version, walk)?;
                    }
                    walk.end()
                })
            }

            fn __default() -> Option<fn() -> Self> {
                Some(Self::default)
            }
        }
    };
}

primary!(SlotMap, dense: false);
primary!(DenseSlotMap, dense: true);
