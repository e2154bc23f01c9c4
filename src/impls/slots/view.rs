//! The stored forms of slot maps and secondary maps, which find a value by its key.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Index;

use rkyv::tuple::ArchivedTuple2;
use rkyv::vec::ArchivedVec;
use slotmap::Key;

use super::key::{ArchivedKeyData, Parts};
use super::slot::ArchivedSlot;
use crate::context::Context;
use crate::typed::{Reader, Relayout};

/// The stored form of a `SlotMap` or `DenseSlotMap`. A lookup takes constant time.
#[repr(transparent)]
pub struct ArchivedSlotMap<K, V: Relayout> {
    pub(super) slots: ArchivedVec<ArchivedSlot<V>>,
    key: PhantomData<fn(K) -> K>,
}

/// The stored form of a `SecondaryMap` or `SparseSecondaryMap`. A lookup is a binary search.
#[repr(transparent)]
pub struct ArchivedSecondaryMap<K, V: Relayout> {
    pub(super) entries: ArchivedVec<ArchivedTuple2<ArchivedKeyData, V::Archived>>,
    key: PhantomData<fn(K) -> K>,
}

impl<K: Key, V: Relayout> ArchivedSlotMap<K, V> {
    /// The value of a key, or `None` if the key is stale or null.
    #[inline]
    pub fn get(&self, key: K) -> Option<&V::Archived> {
        let Parts { idx, version } = Parts::of(key.data()).ok()?;
        self.slots.get(idx as usize).filter(|slot| slot.1 == version)?.0.as_ref()
    }

    /// The keys and their values, in the order of their slots.
    pub fn iter(&self) -> impl Iterator<Item = (K, &V::Archived)> {
        self.slots.iter().zip(0..).filter_map(|(slot, idx)| {
            let value = slot.0.as_ref()?;
            Some((Parts { idx, version: slot.1.to_native() }.to_key().ok()?.into(), value))
        })
    }

    /// The number of values. This counts them, in time proportional to the number of slots.
    pub fn len(&self) -> usize {
        self.iter().count()
    }

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }
}

impl<K: Key, V: Relayout> ArchivedSecondaryMap<K, V> {
    /// The value of a key, or `None` if the map has none for it.
    pub fn get(&self, key: K) -> Option<&V::Archived> {
        let wanted = Parts::of(key.data()).ok()?;
        let row = self.entries.binary_search_by_key(&wanted, |entry| entry.0.parts()).ok()?;
        Some(&self.entries[row].1)
    }

    /// The keys and their values, in the order of their slots.
    pub fn iter(&self) -> impl Iterator<Item = (K, &V::Archived)> {
        self.entries.iter().map(|entry| (entry.0.to_native().into(), &entry.1))
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

macro_rules! lookups {
    ($($map:ident),*) => {$(
        impl<K: Key, V: Relayout> $map<K, V> {
            /// The value of a key that is itself part of a view, such as a field of another value.
            #[inline]
            pub fn get_archived(&self, key: &K::Archived) -> Option<&V::Archived>
            where
                K: Relayout,
            {
                // Reading a key allocates nothing, so it needs no budget.
                self.get(K::__read(key, &Reader::new(&Context::default(), 0)).ok()?)
            }

            /// Whether it has a value for this key.
            pub fn contains_key(&self, key: K) -> bool {
                self.get(key).is_some()
            }

            /// The keys, in the order of their slots.
            pub fn keys(&self) -> impl Iterator<Item = K> {
                self.iter().map(|(key, _)| key)
            }

            /// The values, in the order of their slots.
            pub fn values(&self) -> impl Iterator<Item = &V::Archived> {
                self.iter().map(|(_, value)| value)
            }
        }

        impl<K: Key, V: Relayout> Index<K> for $map<K, V> {
            type Output = V::Archived;

            /// Panics if the map has no value for this key, as slotmap's maps do.
            fn index(&self, key: K) -> &V::Archived {
                self.get(key).expect("no value found for key")
            }
        }

        impl<K: Key, V: Relayout> fmt::Debug for $map<K, V> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_map().entries(self.iter().map(|(key, value)| (key.data(), value))).finish()
            }
        }
    )*};
}

lookups!(ArchivedSlotMap, ArchivedSecondaryMap);
