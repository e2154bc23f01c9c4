//! Which key each seat shows. The roster follows each packet as it arrives, whereas baselines wait for a commit.

use std::collections::BTreeMap;

use super::seat_map::SeatMap;
use super::store::StoredRow;

#[derive(Default)]
pub(super) struct Roster {
    /// The newest row of each seat, and the memory that it and its value count for.
    seats: SeatMap<(StoredRow, usize)>,
    seat_of: BTreeMap<u64, u32>,
    pub memory: usize,
}

impl Roster {
    pub fn len(&self) -> usize {
        self.seat_of.len()
    }

    /// The memory that a seat counts for, if it shows a key.
    pub fn memory_of(&self, seat: u32) -> Option<usize> {
        self.seats.get(seat).map(|(_, memory)| *memory)
    }

    /// Empties a seat, and returns the key that it showed.
    pub fn vacate(&mut self, seat: u32) -> Option<u64> {
        let (row, memory) = self.seats.replace(seat, None)?;
        self.memory -= memory;
        self.seat_of.remove(&row.identity.key);
        Some(row.identity.key)
    }

    /// Puts a row in a seat, and returns whether that changed anything. First calls `removed` with each key that
    /// the row shows to be gone: an earlier one of this seat, and an earlier self of the row's key in another seat.
    pub fn show(&mut self, seat: u32, row: &StoredRow, memory: usize, removed: &mut dyn FnMut(u64)) -> bool {
        if let Some(shown) = self.seats.get_mut(seat).filter(|(shown, _)| shown.identity == row.identity) {
            let (before, memory_before) = std::mem::replace(shown, (row.clone(), memory));
            self.memory = self.memory + memory - memory_before;
            return before != *row;
        }
        for seat in [Some(seat), self.seat_of.get(&row.identity.key).copied()].into_iter().flatten() {
            self.vacate(seat).into_iter().for_each(&mut *removed);
        }
        self.seats.replace(seat, Some((row.clone(), memory)));
        self.seat_of.insert(row.identity.key, seat);
        self.memory += memory;
        true
    }
}
