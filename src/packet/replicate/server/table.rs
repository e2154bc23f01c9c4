//! The public interface of the server's state.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Mutex;

use super::flush::Workspace;
use super::rows::Rows;
use crate::error::Result;
use crate::packet::protocol::{Protocol, ProtocolAllowance};
use crate::packet::send::native_memory;
use crate::typed::{Relayout, Scratch};

/// The server's state: a value for each key. One table serves all clients, each through a
/// [`Link`](crate::packet::Link).
///
/// ```
/// use relayout::Relayout;
/// use relayout::packet::{Config, KeyChange, Link, Replica, Table};
///
/// #[derive(Relayout, Debug, PartialEq)]
/// struct Ship {
///     #[relayout(step = 0.25)]
///     position: [f32; 2],
///     shields: u8,
/// }
///
/// let mut table = Table::<Ship>::new()?;
/// let mut link = Link::<Ship>::new(Config::default())?;
/// let mut replica = Replica::<Ship>::new(Config::default())?;
///
/// table.set(7, &Ship { position: [1.3, -2.0], shields: 100 })?;
/// for packet in link.flush(&table, 4000, |_key| 1.0) {
///     assert_eq!(replica.receive(packet.bytes())?, [KeyChange::Added(7)]);
/// }
/// assert_eq!(replica.get(7), Some(&Ship { position: [1.25, -2.0], shields: 100 }));
///
/// link.acknowledge(&replica.acknowledgement())?;
/// assert_eq!(link.flush(&table, 4000, |_key| 1.0).len(), 0);
/// # Ok::<(), relayout::Error>(())
/// ```
pub struct Table<T> {
    pub(super) rows: Rows,
    /// Links borrow their buffers from here, so that there is one set for each thread, not for each client.
    pub(super) workspaces: Mutex<Vec<Workspace>>,
    scratch: Scratch,
    value: PhantomData<fn(&T)>,
}

impl<T: Relayout> Table<T> {
    /// An empty table. It fails for the types for which [`Sender::new`](crate::packet::Sender::new) does.
    pub fn new() -> Result<Table<T>> {
        let rows = Rows::new(Protocol::of(T::SHAPE, Vec::<T>::SHAPE, &mut ProtocolAllowance::unlimited())?);
        Ok(Table { rows, workspaces: Mutex::default(), scratch: Scratch::default(), value: PhantomData })
    }

    /// Adds a key, or replaces its value. A value that rounds to the one before is no change, and is not sent.
    ///
    /// Fails, leaving the table as it was, with the error of an adapter, or with [`Limit`](crate::ErrorKind::Limit)
    /// if the value takes more than 64 KiB in an archive or 2 MiB in memory.
    pub fn set(&mut self, key: u64, value: &T) -> Result<()> {
        let blob = self.scratch.write(value)?;
        self.rows.set(key, blob, native_memory::<T>(blob)?)
    }
}

impl<T> Table<T> {
    /// Removes a key, and returns whether the table had it. If it is set again, a client that had it is told that
    /// it was removed and added.
    pub fn remove(&mut self, key: u64) -> bool {
        self.rows.remove(key)
    }

    /// Whether the table has a key.
    pub fn contains(&self, key: u64) -> bool {
        self.rows.seats.contains_key(&key)
    }

    /// The keys, in no particular order.
    pub fn keys(&self) -> impl Iterator<Item = u64> {
        self.rows.occupants.iter().filter(|occupant| occupant.versions > 0).map(|occupant| occupant.key)
    }

    /// How many keys the table has.
    pub fn len(&self) -> usize {
        self.rows.seats.len()
    }

    /// Whether the table has no key.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T> fmt::Debug for Table<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("len", &self.len()).finish_non_exhaustive()
    }
}
