//! The rows that a replica keeps for deltas to refer to.
//!
//! A packet can be decoded only after the packets up to its reference are committed, and may then turn out to be
//! bad. So a commit is recorded, and is undone unless the packet is kept.

use std::collections::VecDeque;
use std::sync::Arc;

use super::seat_map::SeatMap;
use crate::error::{Error, Result};
use crate::packet::replicate::format::header::Header;
use crate::packet::replicate::format::heads::Identity;
use crate::packet::replicate::format::row::Row;
use crate::packet::replicate::format::storage;
use crate::packet::replicate::format::tuning::Style;

/// A decoded row.
#[derive(Clone, PartialEq)]
pub(super) struct StoredRow {
    pub identity: Identity,
    /// The lanes, and then the words.
    pub packed: Arc<[u32]>,
}

impl StoredRow {
    pub fn row(&self) -> Row<'_> {
        let (lanes, words) = self.packed.split_at(self.packed.len() / 2);
        Row { lanes, words }
    }

    pub fn storage(&self) -> usize {
        storage(self.packed.len() / 2)
    }
}

/// The last two committed rows of a seat, and the ticks of their packets.
pub(super) struct Baselines {
    pub newer: (StoredRow, u32),
    pub older: Option<(StoredRow, u32)>,
}

impl Baselines {
    fn storage(&self) -> usize {
        self.newer.0.storage() + self.older.as_ref().map_or(0, |(row, _)| row.storage())
    }
}

/// A packet that was decoded and acknowledged, and that the link may yet refer to.
pub(super) struct StoredPacket {
    pub sequence: u64,
    pub tick: u64,
    pub changes: Vec<(u32, Style)>,
    /// Each seat, with its row or `None` for a removal.
    pub rows: Vec<(u32, Option<StoredRow>)>,
}

impl StoredPacket {
    pub fn storage(&self) -> usize {
        let rows = self.rows.iter().map(|(_, row)| row.as_ref().map_or(storage(0), StoredRow::storage));
        storage(self.changes.len()) + rows.sum::<usize>()
    }
}

pub(super) struct Store {
    pub baselines: SeatMap<Baselines>,
    pub styles: Vec<Style>,
    /// The newest committed packet, and its tick.
    reference: (u64, u64),
    /// The packets after it, the oldest first, each with its storage.
    pending: VecDeque<(StoredPacket, usize)>,
    storage: usize,
    /// What the commit that is under way has replaced, in the order in which it did.
    replaced_baselines: Vec<(u32, Option<Baselines>)>,
    replaced_styles: Vec<(u32, Style)>,
}

/// A commit that is under way.
pub(super) struct Commit {
    pub reference: (u64, u64),
    /// How many of the pending packets are committed or abandoned.
    settled: usize,
    /// The storage of all that is left after it.
    pub storage: usize,
}

impl Store {
    pub fn new(styles: usize) -> Store {
        let (baselines, reference, pending, storage, replaced_baselines, replaced_styles) = Default::default();
        let styles = vec![Style::default(); styles];
        Store { baselines, styles, reference, pending, storage, replaced_baselines, replaced_styles }
    }

    /// Commits the packets up to a header's reference. The next call undoes that, unless [`keep`](Self::keep) is
    /// called first.
    pub fn commit(&mut self, header: &Header) -> Result<Commit> {
        for (seat, baselines) in self.replaced_baselines.drain(..).rev() {
            self.baselines.replace(seat, baselines);
        }
        self.replaced_styles.drain(..).rev().for_each(|(index, style)| self.styles[index as usize] = style);

        let count = self.pending.partition_point(|(packet, _)| packet.sequence <= header.reference);
        let last = count.checked_sub(1).map(|index| &self.pending[index].0);
        let reference = last.map_or(self.reference, |packet| (packet.sequence, packet.tick));
        if reference.0 != header.reference {
            return Err(Error::damaged(
                "the packet builds on one that this replica does not have; each connection needs a new link and replica",
            ));
        }
        let mut storage = self.storage;
        for (packet, _) in self.pending.range(..count) {
            for &(index, style) in &packet.changes {
                self.replaced_styles.push((index, std::mem::replace(&mut self.styles[index as usize], style)));
            }
            for (seat, row) in &packet.rows {
                let older = self.baselines.get(*seat).map(|baselines| baselines.newer.clone());
                let new = row.clone().map(|row| Baselines { newer: (row, packet.tick as u32), older });
                storage += new.as_ref().map_or(0, Baselines::storage);
                let old = self.baselines.replace(*seat, new);
                storage -= old.as_ref().map_or(0, Baselines::storage);
                self.replaced_baselines.push((*seat, old));
            }
        }
        let settled = self.pending.partition_point(|(packet, _)| packet.sequence < header.floor);
        storage -= self.pending.range(..settled).map(|(_, storage)| storage).sum::<usize>();
        Ok(Commit { reference, settled, storage })
    }

    /// Makes a commit final, and stores the packet that asked for it.
    pub fn keep(&mut self, commit: Commit, packet: StoredPacket) {
        self.replaced_baselines.clear();
        self.replaced_styles.clear();
        self.pending.drain(..commit.settled);
        let storage = packet.storage();
        (self.reference, self.storage) = (commit.reference, commit.storage + storage);
        self.pending.push_back((packet, storage));
    }

    /// The packets that are stored and not committed, the newest first.
    pub fn pending(&self) -> impl Iterator<Item = &StoredPacket> + Clone {
        self.pending.iter().rev().map(|(packet, _)| packet)
    }
}
