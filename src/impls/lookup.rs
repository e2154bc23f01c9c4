//! The stored forms of sets and maps, which find a key by bisection.

use std::fmt;
use std::ops::Index;

use rkyv::rend::u32_le;
use rkyv::tuple::ArchivedTuple2;
use rkyv::vec::ArchivedVec;

use super::key::Key;
use super::prelude::*;

/// The stored form of a `HashSet` or `BTreeSet`, sorted by stored value.
#[repr(C)]
pub struct ArchivedSet<K: Relayout> {
    pub(super) entries: ArchivedVec<K::Archived>,
}

/// The stored form of a `HashMap` or `BTreeMap`, sorted by stored key.
#[repr(C)]
pub struct ArchivedMap<K: Relayout, V: Relayout> {
    pub(super) entries: ArchivedVec<ArchivedTuple2<K::Archived, V::Archived>>,
}

/// The stored form of an `IndexSet`, in insertion order.
#[repr(C)]
pub struct ArchivedIndexSet<K: Relayout> {
    pub(super) entries: ArchivedVec<K::Archived>,
    index: ArchivedVec<u32_le>,
}

/// The stored form of an `IndexMap`, in insertion order.
#[repr(C)]
pub struct ArchivedIndexMap<K: Relayout, V: Relayout> {
    pub(super) entries: ArchivedVec<ArchivedTuple2<K::Archived, V::Archived>>,
    index: ArchivedVec<u32_le>,
}

/// Implements the methods that all stored sets and maps share. `$position` gives the position of the entry whose
/// key has the rank `$rank` in sorted order.
macro_rules! collection {
    ($name:ident<$($param:ident),+>, $item:ty, |$entry:ident| $key:expr, $shown:expr, |$this:ident, $rank:ident| $position:expr) => {
        impl<$($param: Relayout),+> $name<$($param),+> {
            /// The number of entries.
            pub fn len(&self) -> usize {
                self.entries.len()
            }

            /// Whether it has no entries.
            pub fn is_empty(&self) -> bool {
                self.entries.is_empty()
            }

            /// The entries, in stored order.
            pub fn iter<'a>(&'a self) -> std::iter::Map<std::slice::Iter<'a, Element!($($param),+)>, fn(&'a Element!($($param),+)) -> $item> {
                self.entries.iter().map(|$entry| $shown)
            }

            /// The position of a key in [`iter`](Self::iter).
            pub fn get_index_of<Q: Key<K> + ?Sized>(&self, key: &Q) -> Option<usize> {
                let $this = self;
                let position = |$rank: usize| $position;
                let rank = key.__search($this.len(), |rank| {
                    let $entry = &self.entries[position(rank)];
                    $key
                });
                rank.map(position)
            }
        }

        impl<'a, $($param: Relayout),+> IntoIterator for &'a $name<$($param),+> {
            type Item = $item;
            type IntoIter = std::iter::Map<std::slice::Iter<'a, Element!($($param),+)>, fn(&'a Element!($($param),+)) -> $item>;

            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }
    };
}

macro_rules! Element {
    (K) => { K::Archived };
    (K, V) => { ArchivedTuple2<K::Archived, V::Archived> };
}

macro_rules! set {
    ($name:ident, |$this:ident, $rank:ident| $position:expr) => {
        collection!($name<K>, &'a K::Archived, |key| key, key, |$this, $rank| $position);

        impl<K: Relayout> $name<K> {
            /// Whether it holds `key`.
            pub fn contains<Q: Key<K> + ?Sized>(&self, key: &Q) -> bool {
                self.get_index_of(key).is_some()
            }
        }

        impl<K: Relayout> fmt::Debug for $name<K> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_set().entries(self).finish()
            }
        }
    };
}

macro_rules! map {
    ($name:ident, |$this:ident, $rank:ident| $position:expr) => {
        collection!($name<K, V>, (&'a K::Archived, &'a V::Archived), |entry| &entry.0, (&entry.0, &entry.1),
            |$this, $rank| $position);

        impl<K: Relayout, V: Relayout> $name<K, V> {
            /// The value of `key`.
            pub fn get<Q: Key<K> + ?Sized>(&self, key: &Q) -> Option<&V::Archived> {
                self.get_index_of(key).map(|position| &self.entries[position].1)
            }

            /// Whether it has `key`.
            pub fn contains_key<Q: Key<K> + ?Sized>(&self, key: &Q) -> bool {
                self.get_index_of(key).is_some()
            }

            /// The keys, in stored order.
            pub fn keys(&self) -> impl ExactSizeIterator<Item = &K::Archived> + DoubleEndedIterator {
                self.entries.iter().map(|entry| &entry.0)
            }

            /// The values, in stored order.
            pub fn values(&self) -> impl ExactSizeIterator<Item = &V::Archived> + DoubleEndedIterator {
                self.entries.iter().map(|entry| &entry.1)
            }
        }

        impl<K: Relayout, V: Relayout, Q: Key<K> + ?Sized> Index<&Q> for $name<K, V> {
            type Output = V::Archived;

            /// Panics if the key is absent, as a `HashMap` does.
            fn index(&self, key: &Q) -> &V::Archived {
                self.get(key).expect("no entry found for key")
            }
        }

        impl<K: Relayout, V: Relayout> fmt::Debug for $name<K, V> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_map().entries(self).finish()
            }
        }
    };
}

set!(ArchivedSet, |set, rank| rank);
set!(ArchivedIndexSet, |set, rank| set.index[rank].to_native() as usize);
map!(ArchivedMap, |map, rank| rank);
map!(ArchivedIndexMap, |map, rank| map.index[rank].to_native() as usize);
