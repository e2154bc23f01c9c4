//! The public interface of the client's end.

use std::collections::{BTreeMap, VecDeque, btree_map};
use std::fmt;
use std::iter::FusedIterator;

use super::state::{ReplicaCore, Values};
use crate::error::{Error, Result};
use crate::packet::config::Config;
use crate::packet::protocol::{Protocol, ProtocolAllowance};
use crate::packet::receive::{Loader, peer_protocol};
use crate::stack::with_room;
use crate::stored::Digest;
use crate::typed::{Relayout, stack_to_move};
use crate::upgrade::Report;

/// A client's copy of a [`Table`](crate::packet::Table), which has an example.
///
/// It holds only values that the table held, and a key never goes back to an earlier value. Once the table stops
/// changing, the replica comes to equal the part of it that this client may see.
pub struct Replica<T> {
    core: ReplicaCore,
    loader: Loader<T>,
    /// Values are boxed, so that the map never moves a large one.
    values: BTreeMap<u64, Box<T>>,
    refusals: BTreeMap<u64, Error>,
    report: Report,
}

/// What a packet did to one key of a [`Replica`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KeyChange {
    /// The key now has a value.
    Added(u64),
    /// The key has a newer value.
    Changed(u64),
    /// The key has gone, and its value with it. If it was removed and set again, `Added` follows.
    Removed(u64),
    /// An upgrade or an adapter refused the key's newest value, for the reason that [`Replica::refusal`] gives. The
    /// key keeps the value that it had, if any.
    Refused(u64),
}

impl KeyChange {
    /// The key that changed.
    pub fn key(self) -> u64 {
        let (KeyChange::Added(key) | KeyChange::Changed(key) | KeyChange::Removed(key) | KeyChange::Refused(key)) =
            self;
        key
    }
}

impl<T: Relayout> Replica<T> {
    /// An empty replica, for a link of the same type and steps. It fails as
    /// [`Sender::new`](crate::packet::Sender::new) does.
    pub fn new(config: Config) -> Result<Replica<T>> {
        let mut allowance = ProtocolAllowance::unlimited();
        Replica::with(Protocol::of(T::SHAPE, Vec::<T>::SHAPE, &mut allowance)?, &config, &mut allowance)
    }

    /// An empty replica for the link, perhaps of another build, that gave this
    /// [`description`](crate::packet::Link::description). Its values are upgraded to `T` as an archive's are, under
    /// [`Config::policy`]. It fails as [`Receiver::for_peer`](crate::packet::Receiver::for_peer) does.
    pub fn for_peer(config: Config, description: &[u8]) -> Result<Replica<T>> {
        let (protocol, mut allowance) = peer_protocol::<T>(&config, description)?;
        Replica::with(protocol, &config, &mut allowance)
    }

    fn with(protocol: Protocol, config: &Config, allowance: &mut ProtocolAllowance) -> Result<Replica<T>> {
        let loader = Loader::new(&protocol, config.policy);
        let core = ReplicaCore::new(protocol, config, size_of::<T>(), allowance)?;
        Ok(Replica { core, loader, values: BTreeMap::new(), refusals: BTreeMap::new(), report: Report::default() })
    }

    /// Applies a packet, and says which keys it added, changed or removed, in the order to act on them.
    ///
    /// A packet that comes twice, or after a later one, is ignored. The link sends again whatever that leaves missing.
    ///
    /// Fails with [`Damaged`](crate::ErrorKind::Damaged) if the packet was altered or is of another protocol or
    /// epoch, and with [`Limit`](crate::ErrorKind::Limit) if it passes [`Config::replica`]. The replica is then
    /// unchanged, and stays usable. A value that cannot be loaded is no error: see [`KeyChange::Refused`].
    pub fn receive(&mut self, packet: &[u8]) -> Result<Vec<KeyChange>> {
        let Replica { core, loader, values, refusals, .. } = self;
        let (loaded, changes, report) = Default::default();
        let mut arrival = Arrival { loader, values, refusals, loaded, changes, report };
        core.receive(packet, &mut arrival)?;
        self.report = arrival.report;
        Ok(arrival.changes)
    }
}

impl<T> Replica<T> {
    /// A few bytes for the link's [`acknowledge`](crate::packet::Link::acknowledge). Send them unreliably, once a
    /// tick. Each tells all that the earlier ones did.
    #[must_use]
    pub fn acknowledgement(&self) -> Vec<u8> {
        self.core.acknowledgement()
    }

    /// The value of a key.
    pub fn get(&self, key: u64) -> Option<&T> {
        self.values.get(&key).map(|value| &**value)
    }

    /// How many keys have a value.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether no key has a value.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The keys and their values, in rising order of the keys.
    pub fn iter(&self) -> Entries<'_, T> {
        Entries(self.values.iter())
    }

    /// Which of the link's flushes made the newest packet, counting from 1. It is 0 before any packet. The changes that
    /// [`receive`](Replica::receive) has just given are those of this tick, though a row that was sent again or in
    /// pieces was set earlier.
    pub fn tick(&self) -> u64 {
        self.core.newest().1
    }

    /// Why the newest value of a key was [refused](KeyChange::Refused), if it was.
    pub fn refusal(&self, key: u64) -> Option<&Error> {
        self.refusals.get(&key)
    }

    /// What the upgrade did to the values of the last packet that was received without an error.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The digest of the protocol that it accepts: its link's [`digest`](crate::packet::Link::digest).
    pub fn digest(&self) -> Digest {
        self.core.protocol.digest
    }
}

/// One packet on its way into a replica.
struct Arrival<'a, T> {
    loader: &'a Loader<T>,
    values: &'a mut BTreeMap<u64, Box<T>>,
    refusals: &'a mut BTreeMap<u64, Error>,
    loaded: VecDeque<Result<Box<T>>>,
    changes: Vec<KeyChange>,
    report: Report,
}

impl<T: Relayout> Values for Arrival<'_, T> {
    fn load(&mut self, protocol: &Protocol, blob: &[u8], budget: u64) -> Result<()> {
        let batch = self.loader.load(protocol, blob, budget, &mut self.report)?;
        let boxed = || self.loaded.extend(batch.into_iter().map(|value| Ok(Box::new(value))));
        with_room(const { stack_to_move(size_of::<T>()).saturating_mul(4) }, boxed)
    }

    fn refuse(&mut self, error: Error) {
        self.loaded.push_back(Err(error));
    }

    fn place(&mut self, key: Option<u64>) {
        let Some((key, loaded)) = key.zip(self.loaded.pop_front()) else { return };
        self.changes.push(match loaded {
            Ok(value) => {
                self.refusals.remove(&key);
                self.values.insert(key, value).map_or(KeyChange::Added(key), |_| KeyChange::Changed(key))
            }
            Err(error) => {
                self.refusals.insert(key, error);
                KeyChange::Refused(key)
            }
        });
    }

    fn remove(&mut self, key: u64) {
        self.refusals.remove(&key);
        self.changes.extend(self.values.remove(&key).map(|_| KeyChange::Removed(key)));
    }
}

impl<T> fmt::Debug for Replica<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Replica");
        fields.field("digest", &self.digest()).field("tick", &self.tick()).field("len", &self.len());
        fields.finish_non_exhaustive()
    }
}

impl<'a, T> IntoIterator for &'a Replica<T> {
    type Item = (u64, &'a T);
    type IntoIter = Entries<'a, T>;

    fn into_iter(self) -> Entries<'a, T> {
        self.iter()
    }
}

/// The keys and values of a [`Replica`], in rising order of the keys.
#[derive(Debug)]
pub struct Entries<'a, T>(btree_map::Iter<'a, u64, Box<T>>);

impl<'a, T> Iterator for Entries<'a, T> {
    type Item = (u64, &'a T);

    fn next(&mut self) -> Option<(u64, &'a T)> {
        self.0.next().map(|(&key, value)| (key, &**value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<T> ExactSizeIterator for Entries<'_, T> {}
impl<T> FusedIterator for Entries<'_, T> {}
