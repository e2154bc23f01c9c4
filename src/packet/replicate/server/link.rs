//! The public interface of the server's end of one connection.

use std::fmt;
use std::marker::PhantomData;
use std::sync::PoisonError;

use super::flush::LinkCore;
use super::table::Table;
use crate::error::Result;
use crate::packet::config::Config;
use crate::packet::protocol::{Protocol, ProtocolAllowance};
use crate::packet::send::Packets;
use crate::stored::Digest;
use crate::typed::Relayout;

/// Sends a [`Table`] to one client's [`Replica`](crate::packet::Replica), as deltas against what that client has
/// acknowledged. [`Table`] has an example.
///
/// A link and a replica last for one connection. When a client reconnects, make both anew, with another
/// [`Config::epoch`].
pub struct Link<T> {
    core: LinkCore,
    digest: Digest,
    description: Vec<u8>,
    value: PhantomData<fn(&T)>,
}

impl<T: Relayout> Link<T> {
    /// A link to a client that has nothing yet. It fails as [`Sender::new`](crate::packet::Sender::new) does.
    pub fn new(config: Config) -> Result<Link<T>> {
        config.check()?;
        let protocol = Protocol::of(T::SHAPE, Vec::<T>::SHAPE, &mut ProtocolAllowance::unlimited())?;
        let core = LinkCore::new(&protocol, &config);
        Ok(Link { core, digest: protocol.digest, description: protocol.description, value: PhantomData })
    }
}

impl<T> Link<T> {
    /// Packs what the client lacks into packets that take at most `budget` bytes in all. Call it once a tick, even
    /// if nothing has changed: it also sends again what was lost. Send the packets unreliably, and in order.
    ///
    /// `priority` is called once for each key of the table. If the budget does not hold all that has changed, keys
    /// are sent at rates in the ratio of their priorities. A priority that is zero, negative or NaN hides the key
    /// from this client, so it is removed there. Removals go first.
    ///
    /// Any row gets through if the budgets are at least 32 bytes. Links on different threads may flush one table at
    /// once. If it is not the table of the last flush, the client's state is replaced by that of this one.
    pub fn flush(&mut self, table: &Table<T>, budget: usize, mut priority: impl FnMut(u64) -> f32) -> Packets<'_> {
        let workspaces = || table.workspaces.lock().unwrap_or_else(PoisonError::into_inner);
        let mut work = workspaces().pop().unwrap_or_default();
        work.priorities.clear();
        let occupants = table.rows.occupants.iter();
        work.priorities
            .extend(occupants.map(|occupant| if occupant.versions > 0 { priority(occupant.key) } else { 0.0 }));
        self.core.flush(&table.rows, budget, &mut work);
        workspaces().push(work);
        self.core.ledger.outbox.packets()
    }

    /// Takes what the client's [`acknowledgement`](crate::packet::Replica::acknowledgement) gave. Those may be lost,
    /// come twice, or come in any order.
    ///
    /// Fails with [`Damaged`](crate::ErrorKind::Damaged), and changes nothing, if the bytes were altered, are of
    /// another protocol or epoch, or name a packet that this link has not sent.
    pub fn acknowledge(&mut self, bytes: &[u8]) -> Result<()> {
        self.core.acknowledge(bytes)
    }

    /// The digest of the protocol: the wire version, the layout of `T`, and its steps.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The schema and steps of `T`, for [`Replica::for_peer`](crate::packet::Replica::for_peer) in another build.
    /// Send them once, reliably.
    pub fn description(&self) -> &[u8] {
        &self.description
    }
}

impl<T> fmt::Debug for Link<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ledger = &self.core.ledger;
        let mut fields = f.debug_struct("Link");
        fields.field("digest", &self.digest).field("tick", &ledger.tick).field("in_flight", &ledger.flights.len());
        fields.finish_non_exhaustive()
    }
}
