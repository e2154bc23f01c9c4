//! `SecondaryMap` and `SparseSecondaryMap`, which are stored as a map from keys to values.
//!
//! Neither remembers anything about a vacant slot, so their entries are all that there is to store.

use std::hash::BuildHasher;

use slotmap::{Key, KeyData, SecondaryMap, SparseSecondaryMap};

use super::key::{NULL_INDEX, Parts};
use super::view::ArchivedSecondaryMap;
use crate::impls::prelude::*;
use crate::limits::out_of_memory;
use crate::typed::{Table, table_cost};

type Entry<T> = (KeyData, T);

/// What differs between the two maps.
trait Secondary<K, T>: Sized {
    /// What a map allocates for `len` entries, whose highest index is `last`.
    fn cost(len: usize, last: u32) -> u64;

    /// An empty map with room for those entries, unless there is no memory for it.
    fn with_room(len: usize, last: u32) -> Option<Self>;
}

impl<K: Key, T> Secondary<K, T> for SecondaryMap<K, T> {
    /// It has a slot for every index up to the highest, and a vector that grows has room for at least 4.
    fn cost(_: usize, last: u32) -> u64 {
        (u64::from(last) + 5).saturating_mul(size_of::<(T, u32)>() as u64)
    }

    fn with_room(_: usize, last: u32) -> Option<Self> {
        let mut map = Self::new();
        map.try_set_capacity(last as usize).ok().map(|()| map)
    }
}

impl<K: Key, T, S: BuildHasher + Default> Secondary<K, T> for SparseSecondaryMap<K, T, S> {
    fn cost(len: usize, _: u32) -> u64 {
        table_cost::<(u32, (u32, T))>(Table::Hash, len)
    }

    fn with_room(len: usize, _: u32) -> Option<Self> {
        let mut map = Self::default();
        map.try_reserve(len).ok().map(|()| map)
    }
}

/// The entries of a live map, in the format's order.
fn sorted<'a, K: Key, T>(entries: impl Iterator<Item = (K, &'a T)>) -> Result<Vec<(Parts, &'a T)>> {
    let mut entries: Vec<_> = entries.map(|(key, value)| Ok((Parts::of(key.data())?, value))).collect::<Result<_>>()?;
    entries.sort_unstable_by_key(|entry| entry.0);
    Ok(entries)
}

/// Moves entries into their map, within the memory limit. slotmap would silently drop an entry that has a null key,
/// or the index of another entry, so those are errors.
fn collect<K: Key, T: Relayout, M: Secondary<K, T> + Extend<(K, T)>>(
    entries: Vec<Entry<T>>,
    reader: &Reader<'_>,
) -> Result<M> {
    // An upgrade can give the entries in any order.
    let mut indices = reader.allocate::<(u32, u32)>(entries.len())?;
    for (entry, row) in entries.iter().zip(0..) {
        indices.push((Parts::of(entry.0)?.idx, row));
    }
    indices.sort_unstable();
    let at_key = |row: u32, error: Error| error.in_field("key").in_row(row as usize);
    let (last, last_row) = indices.last().copied().unwrap_or_default();
    if last == NULL_INDEX {
        return Err(at_key(last_row, Error::custom("a secondary map cannot hold a value for the null key")));
    }
    if let Some(&[_, (index, row)]) = indices.array_windows().find(|[a, b]| a.0 == b.0) {
        let message =
            format_args!("two keys have the index {index}, and a secondary map has room for only one of them");
        return Err(at_key(row, Error::custom(message)));
    }
    let cost = M::cost(entries.len(), last);
    reader.charge(cost)?;
    reader.building::<Entry<T>, _>(|| {
        let mut map = M::with_room(entries.len(), last).ok_or_else(|| out_of_memory(cost as usize))?;
        map.extend(entries.into_iter().map(|(key, value)| (key.into(), value)));
        Ok(map)
    })
}

/// What [`collect`] charges.
fn collecting_cost<K, T, M: Secondary<K, T>>(len: usize, last: Option<Parts>) -> u64 {
    // A null key is refused before anything is allocated for it, with a better error than that of the limit.
    let last = last.map(|key| key.idx).filter(|&index| index != NULL_INDEX).unwrap_or(0);
    M::cost(len, last).saturating_add(len as u64 * size_of::<(u32, u32)>() as u64)
}

macro_rules! secondary {
    ([$($hasher:tt)*] $type:ty, first_slot: $first_slot:expr) => {
        // SAFETY: `ArchivedSecondaryMap` is transparent over an `ArchivedVec` of the archived type of `Entry<T>`.
        unsafe impl<K: Key + 'static, T: Relayout, $($hasher)*> Relayout for $type {
            type Archived = ArchivedSecondaryMap<K, T>;
            const SHAPE: &'static Shape =
                &Shape { boxed_size: $first_slot as u64, ..Shape::seq::<Self, Entry<T>>(Seq::Map).fallible() };

            unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                let entries = sorted(this.iter())?;
                out.charge(collecting_cost::<K, T, Self>(entries.len(), entries.last().map(|entry| entry.0)));
                // SAFETY: the caller's slot is that of a map. The cursor gives the key and the value their parts of
                // an entry's slot, and `Parts` has the archived type of `KeyData`.
                unsafe {
                    let start = out.each::<Entry<T>>(entries.len(), |row, slot, out| {
                        let ((key, value), mut cursor) = (entries[row], Cursor::new(slot, 0));
                        Parts::__write(&key, cursor.field::<Parts>(), out)?;
                        out.field(value, cursor.field::<T>(), "value").map_err(|error| error.in_row(row))
                    })?;
                    out.link_list(slot, start, entries.len());
                }
                Ok(())
            }

            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                // SAFETY: the caller gives the address of a map, which is a list of its entries.
                let entries = unsafe { validator.list::<Entry<T>>(at)? };
                let last = entries.last().map(|entry| entry.0.parts());
                validator.charge(collecting_cost::<K, T, Self>(entries.len(), last));
                if entries.array_windows().all(|[a, b]| a.0 < b.0) { Ok(()) } else { Err(Invalid) }
            }

            fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
                let mut entries = reader.allocate(stored.len())?;
                reader.building::<Entry<T>, _>(|| {
                    for (row, entry) in stored.entries.iter().enumerate() {
                        let key = reader.field(&entry.0, "key").map_err(|error| error.in_row(row))?;
                        entries.push((key, reader.field(&entry.1, "value").map_err(|error| error.in_row(row))?));
                    }
                    Ok(())
                })?;
                collect::<K, T, Self>(entries, reader)
            }

            fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
                compare_rows::<Entry<T>>(&a.entries, &b.entries)
            }

            unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                // SAFETY: the step is for `Self`, which is a collection of these entries.
                collect::<K, T, Self>(unsafe { old.elements::<Entry<T>>()? }, old.reader())
            }

            fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                let entries = sorted(this.iter())?;
                walk.deeper::<Entry<T>>(|walk| {
                    walk.begin(Group::Map { len: entries.len() })?;
                    for (key, value) in entries {
                        Parts::__visit(&key, walk)?;
                        T::__visit(value, walk)?;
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

secondary!([] SecondaryMap<K, T>, first_slot: size_of::<(T, u32)>());
secondary!([S: BuildHasher + Default + 'static] SparseSecondaryMap<K, T, S>, first_slot: 0);
