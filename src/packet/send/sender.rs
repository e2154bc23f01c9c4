//! The public interface of the sending end.

use std::fmt;
use std::marker::PhantomData;

use super::encode::{Cell, Payload, flatten};
use super::fill::flush;
use super::outbox::{MessageId, Packets};
use super::queue::Push;
use super::state::{SenderCore, excess, least_weight};
use crate::error::Result;
use crate::limits::{EMPTY_VALUE_COST, Limits, too_deep};
use crate::packet::config::{Config, Options};
use crate::packet::protocol::{Protocol, ProtocolAllowance};
use crate::stored::Digest;
use crate::typed::{Relayout, Scratch, access};

/// Queues messages for one client, and packs them. The [module](crate::packet) has an example.
///
/// Once its buffers have grown, it allocates only for a set, a map, an adapter that does, or a
/// message of more than 65,536 numbers.
pub struct Sender<T> {
    core: SenderCore,
    scratch: Scratch,
    message: PhantomData<fn(&T)>,
}

/// A message that was taken apart once, to be pushed to any number of senders.
///
/// ```
/// use relayout::packet::{Config, Options, Sender};
///
/// let mut clients = [Sender::<String>::new(Config::default())?, Sender::new(Config::default())?];
/// let news = clients[0].prepare(&"the bridge is out".to_owned())?;
/// for client in &mut clients {
///     client.push_prepared(0, 1.0, &news, Options::default())?;
///     assert_eq!(client.flush(1200).len(), 1);
/// }
/// # Ok::<(), relayout::Error>(())
/// ```
pub struct Prepared<T> {
    cells: Vec<Cell>,
    weight: u32,
    /// For a message that is too big for a packet, the size of its batch in bytes, and its payload.
    large: Option<(usize, Payload)>,
    message: PhantomData<fn(&T)>,
}

impl<T: Relayout> Sender<T> {
    /// A sender with an empty queue.
    ///
    /// Fails with [`Misuse`](crate::ErrorKind::Misuse) if a setting is out of range, or if a `step` is not
    /// finite and above zero or is on a field with no float. Fails with [`Limit`](crate::ErrorKind::Limit)
    /// if `T` has more than 131,072 fields and variants in all.
    pub fn new(config: Config) -> Result<Sender<T>> {
        let core =
            SenderCore::new(Protocol::of(T::SHAPE, Vec::<T>::SHAPE, &mut ProtocolAllowance::unlimited())?, config)?;
        Ok(Sender { core, scratch: Scratch::default(), message: PhantomData })
    }

    /// Queues a message. A higher priority leaves sooner, and equal ones leave in order.
    ///
    /// Fails, leaving the queue as it was, with [`Misuse`](crate::ErrorKind::Misuse) if the priority is
    /// NaN, with [`Limit`](crate::ErrorKind::Limit) if the queue is full or the message is too large ever
    /// to be sent, and with the error of an adapter.
    #[inline]
    pub fn push(&mut self, channel: u8, priority: f32, message: &T) -> Result<MessageId> {
        self.push_with(channel, priority, message, Options::default())
    }

    /// [`push`](Sender::push), with a key or an expiry.
    #[inline]
    pub fn push_with(&mut self, channel: u8, priority: f32, message: &T, options: Options) -> Result<MessageId> {
        let blob = self.scratch.write(message)?;
        let least_weight = least_weight(native_memory::<T>(blob)?, &self.core.config)?;
        self.core.push_blob(Push { channel, priority, options }, blob, least_weight)
    }

    /// Does the part of a push that is the same for every client, and queues nothing.
    ///
    /// Fails if the message is larger than [`Config::message_bytes`], or with the error of an adapter.
    pub fn prepare(&mut self, message: &T) -> Result<Prepared<T>> {
        let SenderCore { protocol, config, batch, compressor, suspended, .. } = &mut self.core;
        let mut cells = Vec::new();
        let blob = self.scratch.write(message)?;
        let least_weight = least_weight(native_memory::<T>(blob)?, config)?;
        let weight = flatten(protocol, blob, config.message_bytes, &mut cells, suspended)?.max(least_weight);
        let large = excess(&cells, batch, config).map(|bytes| {
            let mut payload = Payload::default();
            compressor.encode(&cells, batch, config.message_bytes, &mut payload);
            (bytes, payload)
        });
        Ok(Prepared { cells, weight, large, message: PhantomData })
    }

    /// [`push_with`](Sender::push_with), for a message that any sender has prepared.
    pub fn push_prepared(
        &mut self,
        channel: u8,
        priority: f32,
        message: &Prepared<T>,
        options: Options,
    ) -> Result<MessageId> {
        self.core.push_cells(Push { channel, priority, options }, &message.cells, message.weight, &message.large)
    }

    /// Drops the queued message that was pushed to `channel` with this [key](Options::key). Returns whether there
    /// was one. A message whose first fragment has left is not dropped.
    pub fn cancel(&mut self, channel: u8, key: u64) -> bool {
        self.core.queue.cancel(channel, key)
    }

    /// Packs the best messages into packets that take at most `budget` bytes in all. Call it once
    /// a tick: messages age and expire by flushes.
    ///
    /// Messages go by priority, and those that have waited long are sure of a share; see
    /// [`Config::aging`]. Any message gets through if the budgets are at least 23 bytes.
    ///
    /// On average, the time of a flush follows what it sends or expires, and not the size of the backlog.
    pub fn flush(&mut self, budget: usize) -> Packets<'_> {
        flush(&mut self.core, budget);
        self.core.outbox.packets()
    }

    /// How many messages are waiting, or partly sent.
    pub fn queued(&self) -> usize {
        self.core.queue.len()
    }

    /// The digest of the protocol: the wire version, the layout of `T`, and its steps.
    pub fn digest(&self) -> Digest {
        self.core.protocol.digest
    }

    /// The schema and steps of `T`, for [`Receiver::for_peer`](crate::packet::Receiver::for_peer) in
    /// another build. Send them once, reliably.
    pub fn description(&self) -> &[u8] {
        &self.core.protocol.description
    }
}

/// Returns what a receiver counts against its memory limit for the message in this blob.
#[inline(always)]
pub(crate) fn native_memory<T: Relayout>(blob: &[u8]) -> Result<u64> {
    if const { T::SHAPE.stored.flat } {
        return Ok(T::SHAPE.stored.empties.saturating_mul(EMPTY_VALUE_COST).saturating_add(size_of::<T>() as u64));
    }
    // The receiver's own validator does the counting. A blob that was just written is valid, and within this depth.
    let accessed = access::<T>(blob, Limits::DEFAULT_DEPTH, u64::MAX).map_err(|_| too_deep(Limits::DEFAULT_DEPTH))?;
    Ok(accessed.memory.saturating_add(u64::MAX - accessed.budget))
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SenderCore { protocol, queue, .. } = &self.core;
        f.debug_struct("Sender").field("digest", &protocol.digest).field("queued", &queue.len()).finish_non_exhaustive()
    }
}

impl<T> Clone for Prepared<T> {
    fn clone(&self) -> Self {
        Prepared { cells: self.cells.clone(), large: self.large.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Prepared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepared").finish_non_exhaustive()
    }
}
