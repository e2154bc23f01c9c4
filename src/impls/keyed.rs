//! Sets and maps.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, Hash};
use std::mem;

use super::lookup::*;
use super::prelude::*;
use crate::typed::{AHEAD, Table, memory_of, prefetch, table_cost};

/// An element of a set, or an entry of a map, as borrowed from its collection.
trait Element: Copy {
    /// The element that is stored: the key, or the pair.
    type Owned: Relayout;
    type Key: Relayout;

    fn key(&self) -> &Self::Key;

    /// Starts to fetch the element itself.
    fn prefetch(self);

    /// # Safety
    /// The contract is that of [`Relayout::__write`] for `Owned`.
    unsafe fn write(self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()>;

    fn visit<V: Visitor + ?Sized>(self, walk: &mut LiveWalk<'_, V>) -> Result<()>;
}

impl<K: Relayout> Element for &K {
    type Owned = K;
    type Key = K;

    fn key(&self) -> &K {
        self
    }

    #[inline(always)]
    fn prefetch(self) {
        prefetch(self);
    }

    #[inline]
    unsafe fn write(self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
        // SAFETY: `Owned` is `K`, so the caller's contract is that of `K::__write`.
        out.key(|out| unsafe { K::__write(self, slot, out) })
    }

    fn visit<V: Visitor + ?Sized>(self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
        K::__visit(self, walk)
    }
}

impl<K: Relayout, T: Relayout> Element for (&K, &T) {
    type Owned = (K, T);
    type Key = K;

    fn key(&self) -> &K {
        self.0
    }

    #[inline(always)]
    fn prefetch(self) {
        prefetch(self.0);
        prefetch(self.1);
    }

    #[inline]
    unsafe fn write(self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
        let mut cursor = Cursor::new(slot, 0);
        // SAFETY: the caller promises a zeroed slot for the pair. The cursor gives the key and the value their own
        // parts of it, which are zeroed and in the same frame.
        unsafe {
            out.key(|out| out.field(self.0, cursor.field::<K>(), "key"))?;
            out.field(self.1, cursor.field::<T>(), "value")
        }
    }

    fn visit<V: Visitor + ?Sized>(self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
        K::__visit(self.0, walk)?;
        T::__visit(self.1, walk)
    }
}

/// # Safety
/// `slot` must meet the contract of [`Relayout::__write`] for a collection of the kind `seq`, with these entries.
unsafe fn write<E: Element>(
    seq: Seq,
    table: Table,
    entries: &[E],
    slot: *mut u8,
    out: &mut Serializer<'_>,
) -> Result<()> {
    let len = entries.len();
    let order = out.order(len, |index| entries[index].key())?;
    out.charge(table_cost::<E::Owned>(table, len));
    // SAFETY: `each` gives the closure a slot for an `Owned`, as `Element::write` needs. The caller's slot is in
    // the innermost frame. Its first 8 bytes are the list of entries, which were just written at `start`. If the
    // kind has an index, 8 more zeroed bytes follow, which are the slot for a list of `u32`s.
    unsafe {
        let start = out.each::<E::Owned>(len, |row, slot, out| {
            // In the order of their keys, the entries lie all over memory. Three pointers lead to the text of a key.
            if !seq.has_index() && row + 3 * AHEAD < len {
                let ahead = |steps: usize| &entries[order[row + steps * AHEAD] as usize];
                prefetch(ahead(3));
                ahead(2).prefetch();
                E::Key::__prefetch(ahead(1).key());
            }
            let index = if seq.has_index() { row } else { order[row] as usize };
            entries[index].write(slot, out).map_err(|error| error.in_row(row))
        })?;
        out.link_list(slot, start, len);
        if seq.has_index() {
            Relayout::__write(&order, slot.add(8), out)?;
        }
    }
    Ok(())
}

/// # Safety
/// `at` must meet the contract of [`Relayout::__check`] for a collection of the kind `seq`, whose elements are
/// `T`s.
unsafe fn check<T: Relayout, K: Relayout>(
    seq: Seq,
    table: Table,
    at: *const u8,
    validator: &mut Validator<'_>,
    key: impl Fn(&T::Archived) -> &K::Archived,
) -> Checked {
    // SAFETY: the caller promises an aligned collection in the blob, and each kind starts with a list: 8 bytes
    // aligned to 4.
    let entries = unsafe { validator.list::<T>(at)? };
    validator.charge(table_cost::<T>(table, entries.len()));
    let ascends = |a, b| K::__compare(key(a), key(b)).is_lt();
    let sorted = if seq.has_index() {
        // SAFETY: this kind has an index, so the caller's value has a second list in its next 8 bytes.
        let index = unsafe { validator.list::<u32>(at.add(8))? };
        let entry = |position: &rkyv::rend::u32_le| entries.get(position.to_native() as usize);
        index.len() == entries.len()
            && index.iter().all(|position| entry(position).is_some())
            && index.iter().filter_map(entry).is_sorted_by(|&a, &b| ascends(a, b))
    } else {
        entries.array_windows().all(|[a, b]| ascends(a, b))
    };
    if sorted { Ok(()) } else { Err(Invalid) }
}

fn visit<E: Element, V: Visitor + ?Sized>(seq: Seq, entries: &[E], walk: &mut LiveWalk<'_, V>) -> Result<()> {
    let len = entries.len();
    let order = if seq.has_index() { None } else { Some(walk.order(len, |index| entries[index].key())?) };
    walk.deeper::<E::Owned>(|walk| {
        walk.begin(if seq.is_map() { Group::Map { len } } else { Group::Set { len } })?;
        for row in 0..len {
            entries[order.as_ref().map_or(row, |order| order[row] as usize)].visit(walk)?;
        }
        walk.end()
    })
}

/// Moves elements from a list into their set or map, within the memory limit.
#[inline]
fn collect<T: Relayout, C: FromIterator<T>>(table: Table, elements: Vec<T>, reader: &Reader<'_>) -> Result<C> {
    reader.charge(table_cost::<T>(table, elements.len()))?;
    reader.building::<T, _>(|| Ok(C::from_iter(elements)))
}

/// Whether elements go straight from a blob into their table. Reading any others into a list first is faster, or leaves
/// the collection unchanged after an error.
const fn goes_straight<T: Relayout>(table: Table) -> bool {
    matches!(table, Table::Hash) && T::SHAPE.stored.flat && !T::SHAPE.fallible
}

/// Reads elements into an empty set or map, which learns their number first and so grows only once.
#[inline]
fn read_straight<T: Relayout>(into: &mut impl Extend<T>, stored: &[T::Archived], reader: &Reader<'_>) -> Result<()> {
    struct Counted<I>(I, usize);
    impl<I: Iterator> Iterator for Counted<I> {
        type Item = I::Item;

        #[inline(always)]
        fn next(&mut self) -> Option<I::Item> {
            self.1 = self.1.saturating_sub(1);
            self.0.next()
        }

        fn size_hint(&self) -> (usize, Option<usize>) {
            (self.1, None)
        }
    }
    reader.building::<T, _>(|| {
        let mut outcome = Ok(());
        let read =
            stored.iter().map_while(|stored| T::__read(stored, reader).map_err(|error| outcome = Err(error)).ok());
        into.extend(Counted(read, stored.len()));
        outcome
    })
}

#[cold]
fn keys_became_equal(lost: usize) -> Error {
    Error::custom(format_args!(
        "{lost} of the stored keys became equal to another; check the key type's `Eq` and `Ord`, or \
         load the entries as a `Vec` of pairs and merge them"
    ))
}

macro_rules! keyed {
    ([$($generics:tt)*] $type:ty, $archived:ty, $seq:expr, $table:ident, $element:ty, |$entry:ident| $key:expr, $drain:expr) => {
        // SAFETY: each archived type in `lookup` is an `ArchivedVec` of the elements, followed by one of `u32`s if
        // the kind has an index. That is the format's layout for `$seq`, which `write` writes and `check` checks.
        unsafe impl<$($generics)*> Relayout for $type {
            type Archived = $archived;
            const SHAPE: &'static Shape = &Shape { fallible: !K::DISTINCT, ..Shape::seq::<Self, $element>($seq) };

            unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
                // SAFETY: the caller promises a slot for `Self`, which is a collection of the kind `$seq` with
                // these entries.
                unsafe { write($seq, Table::$table, &Vec::from_iter(this), slot, out) }
            }

            unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
                // SAFETY: the caller promises an aligned value of `Self` in the blob, which is a collection of the
                // kind `$seq` whose elements are `$element`.
                unsafe { check::<$element, K>($seq, Table::$table, at, validator, |$entry| $key) }
            }

            fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
                let collection = if const { goes_straight::<$element>(Table::$table) } {
                    // The limit is the same as if there were a list in between.
                    let len = stored.entries.len();
                    reader.charge(memory_of::<$element>(len).saturating_add(table_cost::<$element>(Table::$table, len)))?;
                    let mut collection = Self::default();
                    read_straight::<$element>(&mut collection, &stored.entries, reader)?;
                    collection
                } else {
                    collect(Table::$table, reader.rows::<$element>(&stored.entries)?, reader)?
                };
                match stored.len() - collection.len() {
                    0 => Ok(collection),
                    lost => Err(keys_became_equal(lost)),
                }
            }

            fn __read_into(this: &mut Self, stored: &Self::Archived, reader: &Reader<'_>) -> Result<()> {
                if const { goes_straight::<$element>(Table::$table) } {
                    reader.charge(memory_of::<$element>(stored.entries.len()))?;
                    this.clear();
                    return read_straight::<$element>(this, &stored.entries, reader);
                }
                reader.building::<$element, _>(|| {
                    // The old entries lend their allocations to the new ones.
                    let drain: fn(&mut Self) -> Vec<$element> = $drain;
                    let mut entries = if const { <$element>::SHAPE.stored.flat } { Vec::new() } else { drain(this) };
                    reader.rows_into::<$element>(&mut entries, &stored.entries)?;
                    this.clear();
                    this.extend(entries);
                    Ok(())
                })
            }

            fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
                compare_rows::<$element>(&a.entries, &b.entries)
            }

            unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
                // SAFETY: the caller promises a step that was planned for `Self`, which is a collection of
                // `$element`.
                let entries = unsafe { old.elements::<$element>()? };
                let len = entries.len();
                let collection: Self = collect(Table::$table, entries, old.reader())?;
                match len - collection.len() {
                    0 => {}
                    lost if $seq.is_map() => return Err(keys_became_equal(lost)),
                    lost => old.deduplicated(lost)?,
                }
                Ok(collection)
            }

            fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
                visit($seq, &Vec::from_iter(this), walk)
            }

            fn __default() -> Option<fn() -> Self> {
                Some(Self::default)
            }
        }
    };
}

keyed!([K: Relayout + Hash + Eq, S: BuildHasher + Default + 'static]
    HashSet<K, S>, ArchivedSet<K>, Seq::Set, Hash, K, |key| key,
    |all| all.drain().collect());
keyed!([K: Relayout + Ord] BTreeSet<K>, ArchivedSet<K>, Seq::Set, Tree, K, |key| key,
    |all| Vec::from_iter(mem::take(all)));
keyed!([K: Relayout + Hash + Eq, T: Relayout, S: BuildHasher + Default + 'static]
    HashMap<K, T, S>, ArchivedMap<K, T>, Seq::Map, Hash, (K, T), |entry| &entry.0,
    |all| all.drain().collect());
keyed!([K: Relayout + Ord, T: Relayout] BTreeMap<K, T>, ArchivedMap<K, T>, Seq::Map, Tree, (K, T), |entry| &entry.0,
    |all| Vec::from_iter(mem::take(all)));
#[cfg(feature = "indexmap-2")]
keyed!([K: Relayout + Hash + Eq, S: BuildHasher + Default + 'static]
    indexmap::IndexSet<K, S>, ArchivedIndexSet<K>, Seq::OrderedSet, Hash, K, |key| key,
    |all| all.drain(..).collect());
#[cfg(feature = "indexmap-2")]
keyed!([K: Relayout + Hash + Eq, T: Relayout, S: BuildHasher + Default + 'static]
    indexmap::IndexMap<K, T, S>, ArchivedIndexMap<K, T>, Seq::OrderedMap, Hash, (K, T), |entry| &entry.0,
    |all| all.drain(..).collect());

#[cfg(any(feature = "hashbrown-0_16", feature = "hashbrown-0_17"))]
macro_rules! hashbrown {
    ($hashbrown:ident) => {
        keyed!([K: Relayout + Hash + Eq, S: BuildHasher + Default + 'static]
            $hashbrown::HashSet<K, S>, ArchivedSet<K>, Seq::Set, Hash, K, |key| key,
    |all| all.drain().collect());
        keyed!([K: Relayout + Hash + Eq, T: Relayout, S: BuildHasher + Default + 'static]
            $hashbrown::HashMap<K, T, S>, ArchivedMap<K, T>, Seq::Map, Hash, (K, T), |entry| &entry.0,
    |all| all.drain().collect());
    };
}

#[cfg(feature = "hashbrown-0_16")]
hashbrown!(hashbrown_0_16);
#[cfg(feature = "hashbrown-0_17")]
hashbrown!(hashbrown_0_17);
