//! A map from names to values that remembers the order of insertion.

use std::collections::BTreeMap;

/// Finding, adding and removing a value each take logarithmic time.
pub(super) struct OrderedMap<V> {
    /// The names and values, under serial numbers that grow with each insertion.
    entries: BTreeMap<u64, (String, V)>,
    serials: BTreeMap<String, u64>,
}

impl<V> OrderedMap<V> {
    pub const fn new() -> OrderedMap<V> {
        OrderedMap { entries: BTreeMap::new(), serials: BTreeMap::new() }
    }

    /// Adds a value after all others. The caller has checked that the name is not taken.
    pub fn push(&mut self, name: &str, value: V) {
        let serial = self.entries.last_key_value().map_or(0, |(last, _)| last + 1);
        self.serials.insert(name.to_owned(), serial);
        self.entries.insert(serial, (name.to_owned(), value));
    }

    pub fn remove(&mut self, name: &str) -> Option<V> {
        self.entries.remove(&self.serials.remove(name)?).map(|(_, value)| value)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.serials.contains_key(name)
    }

    pub fn get(&self, name: &str) -> Option<&V> {
        self.entries.get(self.serials.get(name)?).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut V> {
        self.entries.get_mut(self.serials.get(name)?).map(|(_, value)| value)
    }

    /// Returns two values at once, or `None` if either is missing or the names are the same.
    pub fn get_pair_mut(&mut self, a: &str, b: &str) -> Option<(&mut V, &mut V)> {
        let (a, b) = (*self.serials.get(a)?, *self.serials.get(b)?);
        let mut between = self.entries.range_mut(a.min(b)..=a.max(b)).map(|(_, (_, value))| value);
        let (earlier, later) = (between.next()?, between.next_back()?);
        Some(if a < b { (earlier, later) } else { (later, earlier) })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &V)> {
        self.entries.values().map(|(name, value)| (&**name, value))
    }

    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = (&str, &mut V)> {
        self.entries.values_mut().map(|(name, value)| (&**name, value))
    }
}
