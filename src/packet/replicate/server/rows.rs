//! The part of a table that does not depend on the type of its values.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::history::History;
use crate::error::{Error, Result};
use crate::packet::config::NATIVE_FACTOR;
use crate::packet::protocol::Protocol;
use crate::packet::protocol::program::RowCursor;
use crate::packet::replicate::format::ROW_WEIGHT;
use crate::packet::replicate::format::heads::Identity;
use crate::packet::replicate::format::row::{Row, split};
use crate::packet::send::{Cell, Holds, flatten, for_run};

/// A key keeps between these many versions, as the links ask for.
const MIN_DEPTH: u32 = 8;
const MAX_DEPTH: u32 = 64;

/// What a link looks at for every seat in every flush.
#[derive(Clone, Copy, Default)]
pub(super) struct Occupant {
    pub key: u64,
    /// It rises with each change, and wraps. It goes on from one key of the seat to the next.
    pub version: u32,
    /// How many versions this key has had, or 0 if the seat is vacant.
    pub versions: u32,
}

impl Occupant {
    /// Whether a version of the seat belongs to its present key.
    #[inline(always)]
    pub fn owns(&self, version: u32) -> bool {
        self.version.wrapping_sub(version) < self.versions
    }
}

/// What a link looks at only for the seats that it sends.
#[derive(Default)]
pub(super) struct Contents {
    pub history: History,
    /// The weight of the newest version.
    pub weight: u32,
    generation: u32,
}

pub(super) struct Rows {
    pub protocol: Protocol,
    /// Links tell one table from another by the address of this.
    pub mark: Arc<()>,
    pub occupants: Vec<Occupant>,
    pub contents: Vec<Contents>,
    pub seats: HashMap<u64, u32>,
    /// The lowest vacant seat is taken first, which keeps the gaps between rows small.
    vacant: BinaryHeap<Reverse<u32>>,
    depth: AtomicU32,
    shared_lanes: Arc<[u32]>,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    cells: Vec<Cell>,
    suspended: Vec<RowCursor>,
    lanes: Vec<u32>,
    words: Vec<u32>,
}

impl Rows {
    pub fn new(mut protocol: Protocol) -> Rows {
        protocol.program.round_ties();
        let (mark, occupants, contents, seats, vacant, shared_lanes, buffers) = Default::default();
        Rows { protocol, mark, occupants, contents, seats, vacant, depth: MIN_DEPTH.into(), shared_lanes, buffers }
    }

    /// Sets a key's value, given its blob and the memory that it takes in a replica.
    pub fn set(&mut self, key: u64, blob: &[u8], native: u64) -> Result<()> {
        let weight = self.take_apart(blob).map(|weight| native.div_ceil(NATIVE_FACTOR).max(weight.into()));
        let weight = weight.filter(|&weight| weight <= ROW_WEIGHT.into()).ok_or_else(|| {
            Error::limit(format_args!(
                "the value of key {key} takes more than {ROW_WEIGHT} bytes, or {NATIVE_FACTOR} times that in memory; \
                 divide it among several keys"
            ))
        })?;
        let seat = match self.seats.get(&key) {
            Some(&seat) => seat,
            None => self.seat(key)?,
        };
        let (occupant, contents) = (&mut self.occupants[seat as usize], &mut self.contents[seat as usize]);
        let row = Row { lanes: &self.buffers.lanes, words: &self.buffers.words };
        if contents.history.push(row, &mut self.shared_lanes, *self.depth.get_mut()) {
            (occupant.version, occupant.versions) =
                (occupant.version.wrapping_add(1), occupant.versions.saturating_add(1));
            contents.weight = weight as u32;
        }
        Ok(())
    }

    /// Fills the buffers with the lanes and words of a value. Returns its weight, or `None` if that is too high.
    fn take_apart(&mut self, blob: &[u8]) -> Option<u32> {
        let Buffers { cells, suspended, lanes, words } = &mut self.buffers;
        cells.clear();
        lanes.clear();
        words.clear();
        let weight = flatten(&self.protocol, blob, ROW_WEIGHT as usize, cells, suspended).ok()?;
        for cell in cells.iter().filter(|cell| cell.holds != Holds::TEXT) {
            let lane = 2 * cell.column;
            if self.protocol.program.columns[cell.column as usize].width > 32 {
                lanes.extend([lane, lane + 1]);
                words.extend(split(cell.value));
            } else {
                for_run(std::slice::from_ref(cell), |value| {
                    lanes.push(lane);
                    words.push(value as u32);
                });
            }
        }
        Some(weight)
    }

    fn seat(&mut self, key: u64) -> Result<u32> {
        let seat = match self.vacant.pop() {
            Some(Reverse(seat)) => seat,
            None => {
                let seat = i32::try_from(self.occupants.len()).map_err(|_| Error::limit("a table holds 2^31 keys"))?;
                self.occupants.push(Occupant::default());
                self.contents.push(Contents::default());
                seat.cast_unsigned()
            }
        };
        self.occupants[seat as usize].key = key;
        self.seats.insert(key, seat);
        Ok(seat)
    }

    pub fn remove(&mut self, key: u64) -> bool {
        let Some(seat) = self.seats.remove(&key) else { return false };
        let contents = &mut self.contents[seat as usize];
        *contents = Contents { generation: contents.generation.wrapping_add(1), ..Contents::default() };
        self.occupants[seat as usize].versions = 0;
        self.vacant.push(Reverse(seat));
        true
    }

    pub fn identity(&self, seat: u32) -> Identity {
        Identity { key: self.occupants[seat as usize].key, generation: self.contents[seat as usize].generation }
    }

    /// Makes the keys keep enough versions from now on for a baseline of this age, if that is within the limit.
    pub fn ask_for_age(&self, age: u32) {
        if age < MAX_DEPTH && age >= self.depth.load(Ordering::Relaxed) {
            self.depth.fetch_max((age + 1).next_power_of_two(), Ordering::Relaxed);
        }
    }
}
