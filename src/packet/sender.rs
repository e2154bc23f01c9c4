//! The sending end.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use super::HEADER;
use super::batch::{Batch, MAX_BYTES_PER_CELL};
use super::cell::Cell;
use super::config::{Config, Options};
use super::fill::{fill, is_negligible};
use super::flatten::flatten;
use super::fragment::{Compressor, KEPT, Payload};
use super::outbox::{MessageId, Outbox, Packets};
use super::protocol::Protocol;
use super::queue::{Content, Push, Queue};
use crate::error::{Error, ErrorKind, Result};
use crate::stored::Digest;
use crate::typed::{Relayout, Scratch};

/// Queues messages for one client, and packs them. The [module](super) has an example.
///
/// Once its buffers have grown, it allocates only for a set, a map, an adapter that does, or a
/// message of more than 65,536 numbers.
pub struct Sender<T> {
    core: Core,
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
    /// If it is too big for a packet: the bytes of its batch, and its payload.
    large: Option<(usize, Payload)>,
    message: PhantomData<fn(&T)>,
}

impl<T: Relayout> Sender<T> {
    /// A sender with an empty queue.
    ///
    /// Fails with [`Misuse`](ErrorKind::Misuse) if a setting is out of range, or if a `step` is not
    /// finite and above zero or is on a field with no float. Fails with [`Limit`](ErrorKind::Limit)
    /// if `T` has more than 131,072 fields and variants in all.
    pub fn new(config: Config) -> Result<Sender<T>> {
        let core = Core::new(Protocol::of(T::SHAPE, Vec::<T>::SHAPE)?, config)?;
        Ok(Sender { core, scratch: Scratch::default(), message: PhantomData })
    }

    /// Queues a message. A higher priority leaves sooner, and equal ones leave in order.
    ///
    /// Fails, leaving the queue as it was, with [`Misuse`](ErrorKind::Misuse) if the priority is
    /// NaN, with [`Limit`](ErrorKind::Limit) if the queue is full or the message is too large ever
    /// to be sent, and with the error of an adapter.
    #[inline]
    pub fn push(&mut self, channel: u8, priority: f32, message: &T) -> Result<MessageId> {
        self.push_with(channel, priority, message, Options::default())
    }

    /// [`push`](Sender::push), with a key or an expiry.
    #[inline]
    pub fn push_with(&mut self, channel: u8, priority: f32, message: &T, options: Options) -> Result<MessageId> {
        self.core.push_blob(Push { channel, priority, options }, self.scratch.write(message)?)
    }

    /// Does the part of a push that is the same for every client, and queues nothing.
    ///
    /// Fails if the message is larger than [`Config::message_bytes`], or with the error of an adapter.
    pub fn prepare(&mut self, message: &T) -> Result<Prepared<T>> {
        let Core { protocol, config, batch, compressor, .. } = &mut self.core;
        let mut cells = Vec::new();
        let weight = flatten(protocol, self.scratch.write(message)?, config.message_bytes, &mut cells)?;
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

    /// Packs the best messages into packets that take at most `budget` bytes in all. Call it once
    /// a tick: messages age and expire by flushes.
    ///
    /// Any message gets through if the budgets are at least 23 bytes.
    pub fn flush(&mut self, budget: usize) -> Packets<'_> {
        self.core.flush(budget)
    }

    /// How many messages are waiting, or partly sent.
    pub fn queued(&self) -> usize {
        self.core.queue.len()
    }

    /// The digest of the protocol: the wire version, the layout of `T`, and its steps.
    pub fn digest(&self) -> Digest {
        self.core.protocol.digest
    }

    /// The schema and steps of `T`, for [`Receiver::for_peer`](super::Receiver::for_peer) in
    /// another build. Send them once, reliably.
    pub fn description(&self) -> &[u8] {
        &self.core.protocol.description
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Core { protocol, queue, .. } = &self.core;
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

/// All of a sender that is not generic, and so is optimised in a game's dev build.
pub(super) struct Core {
    pub protocol: Protocol,
    pub config: Config,
    pub queue: Queue,
    /// Empty, except while a packet is being filled.
    pub batch: Batch,
    pub outbox: Outbox,
    /// In the latest batch.
    pub bits_per_cell: f32,
    compressor: Compressor,
}

impl Core {
    fn new(protocol: Protocol, config: Config) -> Result<Core> {
        config.check()?;
        let (queue, batch) = (Queue::new(&config), Batch::new(&protocol.program));
        let (outbox, compressor) = Default::default();
        Ok(Core { protocol, config, queue, batch, outbox, bits_per_cell: 16.0, compressor })
    }

    fn push_blob(&mut self, push: Push, blob: &[u8]) -> Result<MessageId> {
        let start = self.begin_push(push)?;
        let weight = flatten(&self.protocol, blob, self.config.message_bytes, &mut self.queue.cells)?;
        self.push_tail(push, start, weight)
    }

    fn push_cells(
        &mut self,
        push: Push,
        cells: &[Cell],
        weight: u32,
        large: &Option<(usize, Payload)>,
    ) -> Result<MessageId> {
        let start = self.begin_push(push)?;
        if weight as usize > self.config.message_bytes {
            return Err(super::flatten::too_heavy(self.config.message_bytes));
        }
        match large {
            Some((bytes, payload)) if HEADER + bytes > self.config.mtu && payload.suits(self.config.message_bytes) => {
                let transfer = self.queue.new_transfer();
                let own = &mut self.queue.transfers[transfer as usize].payload;
                own.identity = payload.identity;
                own.bytes.clone_from(&payload.bytes);
                self.push_transfer(push, transfer, weight)
            }
            _ => {
                self.queue.cells.extend(cells);
                self.push_tail(push, start, weight)
            }
        }
    }

    /// Returns where the cells of the message go.
    #[inline(always)]
    fn begin_push(&mut self, push: Push) -> Result<usize> {
        if push.priority.is_nan() {
            return Err(Error::new(ErrorKind::Misuse, "the priority of a message is NaN"));
        }
        if push.options.flushes == Some(0) {
            return Err(Error::new(ErrorKind::Misuse, "a message that expires after 0 flushes can never be sent"));
        }
        self.queue.tidy();
        Ok(self.queue.cells.len())
    }

    /// Queues the message whose cells were appended from `start` on.
    #[inline(always)]
    fn push_tail(&mut self, push: Push, start: usize, weight: u32) -> Result<MessageId> {
        let cells = &mut self.queue.cells[start..];
        cells[0].value += i64::from(push.channel);
        let len = cells.len();
        if excess(cells, &mut self.batch, &self.config).is_some() {
            let transfer = self.encode(start..start + len);
            self.queue.cells.truncate(start);
            if len > KEPT {
                self.queue.cells.shrink_to(2 * start + KEPT);
            }
            return self.push_transfer(push, transfer, weight);
        }
        let content = Content::Cells { start: start as u32, len: len as u32 };
        self.queue.insert(push, content, weight, &self.config).inspect_err(|_| self.queue.cells.truncate(start))
    }

    fn push_transfer(&mut self, push: Push, transfer: u32, weight: u32) -> Result<MessageId> {
        let identity = self.queue.transfers[transfer as usize].payload.identity;
        (identity.check_memory(self.config.partial_bytes))
            .and_then(|()| self.queue.insert(push, Content::Transfer(transfer), weight, &self.config))
            .inspect_err(|_| self.queue.release_transfer(transfer))
    }

    /// Makes a transfer of the message in these cells of the queue.
    pub fn encode(&mut self, cells: Range<usize>) -> u32 {
        let transfer = self.queue.new_transfer();
        let payload = &mut self.queue.transfers[transfer as usize].payload;
        self.compressor.encode(&self.queue.cells[cells], &mut self.batch, self.config.message_bytes, payload);
        transfer
    }

    fn flush(&mut self, budget: usize) -> Packets<'_> {
        self.outbox.clear();
        self.queue.begin_flush();
        loop {
            let (sent, mtu) = (self.outbox.bytes.len(), self.config.mtu);
            let limit = mtu.min(budget - sent);
            // What a full packet left of the budget is not worth a datagram.
            if limit <= HEADER || is_negligible(limit, sent.min(mtu)) || self.queue.len() == 0 || !fill(self, limit) {
                break;
            }
        }
        self.queue.end_flush();
        self.outbox.packets()
    }
}

/// The bytes of a batch of this message alone, if no packet can hold them.
#[inline(always)]
fn excess(cells: &[Cell], batch: &mut Batch, config: &Config) -> Option<usize> {
    let space = config.mtu - HEADER;
    if cells.len() * MAX_BYTES_PER_CELL <= space {
        return None;
    }
    batch.add(cells, 1);
    let bytes = batch.measure().div_ceil(8) as usize;
    batch.clear();
    (bytes > space).then_some(bytes)
}
