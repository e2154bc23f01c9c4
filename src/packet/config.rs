//! What the caller chooses for a connection, and for one message.

use crate::error::{Error, ErrorKind, Result};
use crate::upgrade::Policy;

/// The native values of one batch may take this many times `Config::message_bytes`. That leaves room for
/// types that are much larger in memory than stored, such as a set of bytes.
pub(super) const NATIVE_FACTOR: u64 = 32;

/// The settings of one end of a connection. That end's `new` fails with [`Misuse`](ErrorKind::Misuse) if one is out
/// of range.
///
/// A [`Link`](super::Link) and a [`Replica`](super::Replica) use [`mtu`](Config::mtu), [`policy`](Config::policy),
/// [`epoch`](Config::epoch) and [`replica`](Config::replica). A [`Sender`](super::Sender) and a
/// [`Receiver`](super::Receiver) use all but the last two. [`message_bytes`](Config::message_bytes) also bounds
/// [`Replica::for_peer`](super::Replica::for_peer).
///
/// Give both ends the same [`message_bytes`](Config::message_bytes), [`partials`](Config::partials)
/// and [`partial_age`](Config::partial_age). The sender then makes nothing that a receiver of the same
/// type refuses or drops for a limit.
///
/// ```
/// use relayout::packet::{Config, Sender};
///
/// const CHAT: u8 = 2;
/// let config = Config::default().mtu(1000).weight(CHAT, 0.5).ordered(CHAT);
/// let sender = Sender::<String>::new(config)?;
/// # Ok::<(), relayout::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub(super) mtu: usize,
    pub(super) weights: Vec<(u8, f32)>,
    pub(super) ordered: Vec<u8>,
    pub(super) aging: f32,
    pub(super) queue_messages: usize,
    pub(super) queue_bytes: usize,
    pub(super) message_bytes: usize,
    pub(super) partials: usize,
    pub(super) partial_bytes: usize,
    pub(super) partial_age: u64,
    pub(super) policy: Policy,
    pub(super) round_ties: bool,
    pub(super) epoch: u64,
    pub(super) replica_keys: usize,
    pub(super) replica_bytes: usize,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            mtu: 1200,
            weights: Vec::new(),
            ordered: Vec::new(),
            aging: 1.0,
            queue_messages: 1 << 18,
            queue_bytes: 64 << 20,
            message_bytes: 1 << 20,
            partials: 64,
            partial_bytes: 8 << 20,
            partial_age: 1 << 14,
            policy: Policy::Standard,
            round_ties: false,
            epoch: 0,
            replica_keys: 1 << 18,
            replica_bytes: 256 << 20,
        }
    }
}

impl Config {
    /// Sets the most bytes in a packet that is sent, header included: 64 to 65,535. Default 1200.
    #[must_use]
    pub fn mtu(self, bytes: usize) -> Config {
        Config { mtu: bytes, ..self }
    }

    /// Multiplies the priorities on a channel by a finite number above zero. Default 1.
    #[must_use]
    pub fn weight(mut self, channel: u8, weight: f32) -> Config {
        self.weights.retain(|entry| entry.0 != channel);
        self.weights.push((channel, weight));
        self
    }

    /// Makes the messages of a channel leave in the order of their pushes, whatever their
    /// priorities and sizes. They arrive so if the transport keeps packets in order.
    #[must_use]
    pub fn ordered(mut self, channel: u8) -> Config {
        self.ordered.push(channel);
        self
    }

    /// Sets the priority that a message gains with each flush that it waits. Default 1; with 0, a
    /// low priority can starve.
    ///
    /// Waiting wins a message only a share of the budget. If old messages make a higher priority wait
    /// for one flush, the next three go by priority alone.
    #[must_use]
    pub fn aging(self, per_flush: f32) -> Config {
        Config { aging: per_flush, ..self }
    }

    /// Caps the sender's queue. A queued message takes 16 bytes for each number in it and for each
    /// 8 bytes of a string or byte list, or its encoded size if it is to be fragmented. Default
    /// 262,144 messages and 64 MiB; at most 1 GiB.
    #[must_use]
    pub fn queue(self, messages: usize, bytes: usize) -> Config {
        Config { queue_messages: messages, queue_bytes: bytes, ..self }
    }

    /// Caps the decoded size of one message, and of all the messages in one packet. Default 1 MiB; at
    /// most 64 MiB.
    ///
    /// The decoded size of a message is about its size in an archive, plus 16 bytes. If the message
    /// takes over 32 times that in memory, as it may with skipped fields, it counts for a 32nd of its
    /// memory instead. This setting also bounds the memory of [`Receiver::for_peer`](super::Receiver::for_peer).
    #[must_use]
    pub fn message_bytes(self, bytes: usize) -> Config {
        Config { message_bytes: bytes, ..self }
    }

    /// Caps the messages that are partly sent or received, and their memory, which is 9/8 of their
    /// encoded size. Past either cap, a receiver drops the one that has been idle longest. Default
    /// 64 messages and 8 MiB; at least 1 and twice the MTU.
    #[must_use]
    pub fn partials(self, messages: usize, bytes: usize) -> Config {
        Config { partials: messages, partial_bytes: bytes, ..self }
    }

    /// Makes a receiver drop a partial message after this many packets with no fragment of it.
    /// A sender never leaves a partial message without a fragment for that long. Default 16,384.
    #[must_use]
    pub fn partial_age(self, packets: u64) -> Config {
        Config { partial_age: packets, ..self }
    }

    /// Sets the policy under which a receiver upgrades the messages of another build.
    #[must_use]
    pub fn policy(self, policy: Policy) -> Config {
        Config { policy, ..self }
    }

    /// Lets a sender round a float that lies halfway between two steps, so that it arrives within 0.51 steps.
    /// Default `false`: where neither neighbour is within exactly half a step, all the bits of the float are sent.
    ///
    /// Turn it on if your floats often lie on such ties, as those with two decimals do for a step of 0.1. The
    /// receiver needs no setting. A [`Table`](super::Table) always rounds ties.
    #[must_use]
    pub fn round_ties(self, is_on: bool) -> Config {
        Config { round_ties: is_on, ..self }
    }

    /// Sets a number that tells this connection from earlier ones, such as the transport's id for it. A replica and
    /// a link refuse the packets and acknowledgements of another epoch. Default 0.
    #[must_use]
    pub fn epoch(self, epoch: u64) -> Config {
        Config { epoch, ..self }
    }

    /// Caps the keys of a replica, and its memory. Default 262,144 keys and 256 MiB; at least 1 and 1 MiB.
    ///
    /// The memory counts the values, and the earlier rows that deltas refer to. A link with the same setting keeps
    /// its unacknowledged rows within a quarter of it.
    #[must_use]
    pub fn replica(self, keys: usize, bytes: usize) -> Config {
        Config { replica_keys: keys, replica_bytes: bytes, ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let rules = [
            ((64..=65_535).contains(&self.mtu), "`mtu` must be from 64 to 65,535"),
            (self.weights.iter().all(|(_, w)| w.is_finite() && *w > 0.0), "a `weight` must be finite and above zero"),
            (self.aging.is_finite() && self.aging >= 0.0, "`aging` must be finite and not negative"),
            (self.queue_messages > 0, "`queue` must allow a message"),
            ((1..=1 << 30).contains(&self.queue_bytes), "`queue` must allow from 1 byte to 1 GiB"),
            ((1..=64 << 20).contains(&self.message_bytes), "`message_bytes` must be from 1 byte to 64 MiB"),
            (self.partials > 0, "`partials` must allow a message"),
            (self.partial_bytes / 2 >= self.mtu, "`partials` must allow twice the bytes of the MTU"),
            (self.replica_keys > 0 && self.replica_bytes >= 1 << 20, "`replica` must allow a key and 1 MiB"),
        ];
        match rules.into_iter().find(|(holds, _)| !holds) {
            Some((_, rule)) => Err(Error::new(ErrorKind::Misuse, format_args!("in `Config`, {rule}"))),
            None => Ok(()),
        }
    }
}

/// How one message waits in the queue. Neither setting affects a message once its first fragment
/// has left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub(super) key: Option<u64>,
    pub(super) flushes: Option<u32>,
}

impl Options {
    /// Makes the message replace the queued one that has this key on the same channel. The new message
    /// inherits the time that the old one has waited, so a value that changes on every tick is still sent.
    #[must_use]
    pub fn key(self, key: u64) -> Options {
        Options { key: Some(key), ..self }
    }

    /// Drops the message if none of the next `flushes` flushes sends it. Pushing fails if that is 0.
    #[must_use]
    pub fn expires_after(self, flushes: u32) -> Options {
        Options { flushes: Some(flushes), ..self }
    }
}
