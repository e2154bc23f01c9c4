//! A map by seat. Low seats, which are all that most tables have, index a vector. A packet may name any seat, so the
//! others are kept in a tree.

use std::collections::BTreeMap;

const LOW_SEATS: u32 = 1 << 15;

pub(super) struct SeatMap<V> {
    low: Vec<Option<Box<V>>>,
    high: BTreeMap<u32, Box<V>>,
}

impl<V> Default for SeatMap<V> {
    fn default() -> Self {
        SeatMap { low: Vec::new(), high: BTreeMap::new() }
    }
}

impl<V> SeatMap<V> {
    pub fn get(&self, seat: u32) -> Option<&V> {
        self.low.get(seat as usize).map_or_else(|| self.high.get(&seat), Option::as_ref).map(|value| &**value)
    }

    pub fn get_mut(&mut self, seat: u32) -> Option<&mut V> {
        self.low
            .get_mut(seat as usize)
            .map_or_else(|| self.high.get_mut(&seat), Option::as_mut)
            .map(|value| &mut **value)
    }

    /// Sets or removes the value of a seat, and returns the one that it had.
    pub fn replace(&mut self, seat: u32, new: Option<V>) -> Option<V> {
        match (self.get_mut(seat), new) {
            (Some(old), Some(new)) => Some(std::mem::replace(old, new)),
            (None, None) => None,
            (_, new) if seat < LOW_SEATS => {
                self.low.resize_with(self.low.len().max(seat as usize + 1), || None);
                std::mem::replace(&mut self.low[seat as usize], new.map(Box::new)).map(|old| *old)
            }
            (_, Some(new)) => self.high.insert(seat, Box::new(new)).map(|old| *old),
            (_, None) => self.high.remove(&seat).map(|old| *old),
        }
    }
}
