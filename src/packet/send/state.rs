//! The state of a sender, and how a pushed message gets into its queue.

use std::ops::Range;

use super::encode::{BatchBuilder, Cell, Compressor, KEPT_CAPACITY, MAX_BYTES_PER_CELL, Payload, flatten, too_heavy};
use super::fairness::Fairness;
use super::outbox::{MessageId, Outbox};
use super::queue::{Content, Push, Queue};
use crate::error::{Error, ErrorKind, Result};
use crate::packet::config::{Config, NATIVE_FACTOR};
use crate::packet::protocol::Protocol;
use crate::packet::protocol::program::RowCursor;
use crate::packet::wire::HEADER;

/// The part of a sender that does not depend on the message type. It is not generic, so a game's dev build
/// can use an optimised copy of it.
pub(crate) struct SenderCore {
    pub protocol: Protocol,
    pub config: Config,
    pub queue: Queue,
    /// The batch is empty except while a packet is being filled.
    pub batch: BatchBuilder,
    /// The indices in the queue of the messages in the batch, in the order in which they were chosen.
    pub batched: Vec<u32>,
    /// A buffer for sorting `batched`.
    pub sorted: Vec<u32>,
    pub fairness: Fairness,
    pub outbox: Outbox,
    /// The average size of a cell in the latest batch, which is used to estimate how many more will fit.
    pub bits_per_cell: f32,
    pub compressor: Compressor,
    /// A buffer for [`flatten`].
    pub suspended: Vec<RowCursor>,
}

impl SenderCore {
    pub fn new(mut protocol: Protocol, config: Config) -> Result<SenderCore> {
        config.check()?;
        if config.round_ties {
            protocol.program.round_ties();
        }
        let (queue, batch) = (Queue::new(&config), BatchBuilder::new(&protocol.program));
        let (batched, sorted, outbox, compressor, suspended) = Default::default();
        let fairness = Fairness::new();
        Ok(SenderCore {
            protocol,
            config,
            queue,
            batch,
            batched,
            sorted,
            fairness,
            outbox,
            bits_per_cell: 16.0,
            compressor,
            suspended,
        })
    }

    /// Queues a message, given its blob and its [`least_weight`].
    pub fn push_blob(&mut self, push: Push, blob: &[u8], least_weight: u32) -> Result<MessageId> {
        let start = self.begin_push(push)?;
        let weight =
            flatten(&self.protocol, blob, self.config.message_bytes, &mut self.queue.cells, &mut self.suspended)?;
        self.push_tail(push, start, weight.max(least_weight))
    }

    pub fn push_cells(
        &mut self,
        push: Push,
        cells: &[Cell],
        weight: u32,
        large: &Option<(usize, Payload)>,
    ) -> Result<MessageId> {
        let start = self.begin_push(push)?;
        if weight as usize > self.config.message_bytes {
            return Err(too_heavy(self.config.message_bytes));
        }
        match large {
            Some((bytes, payload)) if HEADER + bytes > self.config.mtu && payload.suits(self.config.message_bytes) => {
                let transfer = self.queue.transfers.allocate();
                let own = &mut self.queue.transfers[transfer].payload;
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

    /// Checks the arguments of a push, and returns the index at which the message's cells will start.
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
            if len > KEPT_CAPACITY {
                self.queue.cells.shrink_to(2 * start + KEPT_CAPACITY);
            }
            return self.push_transfer(push, transfer, weight);
        }
        let content = Content::Cells { start: start as u32, len: len as u32 };
        self.queue.insert(push, content, weight, &self.config).inspect_err(|_| self.queue.cells.truncate(start))
    }

    fn push_transfer(&mut self, push: Push, transfer: u32, weight: u32) -> Result<MessageId> {
        let identity = self.queue.transfers[transfer].payload.identity;
        (identity.check_memory(self.config.partial_bytes))
            .and_then(|()| self.queue.insert(push, Content::Transfer(transfer), weight, &self.config))
            .inspect_err(|_| self.queue.transfers.release(transfer))
    }

    /// Encodes the message in these cells of the queue as a transfer, and returns the transfer's index.
    pub fn encode(&mut self, cells: Range<usize>) -> u32 {
        let transfer = self.queue.transfers.allocate();
        let payload = &mut self.queue.transfers[transfer].payload;
        self.compressor.encode(&self.queue.cells[cells], &mut self.batch, self.config.message_bytes, payload);
        transfer
    }
}

/// Returns the least weight for a message that takes `native` bytes of the receiver's memory. Weights add up
/// to at most `Config::message_bytes` in a packet, so its native values then stay within their own limit.
#[inline(always)]
pub(super) fn least_weight(native: u64, config: &Config) -> Result<u32> {
    let limit = NATIVE_FACTOR * config.message_bytes as u64;
    if native > limit { Err(too_much_memory(native, limit)) } else { Ok(native.div_ceil(NATIVE_FACTOR) as u32) }
}

#[cold]
fn too_much_memory(native: u64, limit: u64) -> Error {
    Error::limit(format_args!(
        "the message takes {native} bytes of the receiver's memory, and the limit is {limit}; see `Config::message_bytes`"
    ))
}

/// If no packet can hold this message, returns the size in bytes of a batch of it alone.
#[inline(always)]
pub(super) fn excess(cells: &[Cell], batch: &mut BatchBuilder, config: &Config) -> Option<usize> {
    let space = config.mtu - HEADER;
    if cells.len() * MAX_BYTES_PER_CELL <= space {
        return None;
    }
    batch.add(cells, 1);
    let bytes = batch.measure().div_ceil(8) as usize;
    batch.clear();
    (bytes > space).then_some(bytes)
}
