//! The state of a sender, and how a pushed message gets into its queue.

use std::ops::Range;

use super::encode::{BatchBuilder, Cell, Compressor, KEPT_CAPACITY, MAX_BYTES_PER_CELL, Payload, flatten, too_heavy};
use super::outbox::{MessageId, Outbox};
use super::queue::{Content, Push, Queue};
use crate::error::{Error, ErrorKind, Result};
use crate::packet::config::Config;
use crate::packet::protocol::Protocol;
use crate::packet::wire::HEADER;

/// The part of a sender that does not depend on the message type. It is not generic, so a game's dev build
/// can use an optimised copy of it.
pub(crate) struct SenderCore {
    pub protocol: Protocol,
    pub config: Config,
    pub queue: Queue,
    /// The batch is empty except while a packet is being filled.
    pub batch: BatchBuilder,
    pub outbox: Outbox,
    /// The average size of a cell in the latest batch, which is used to estimate how many more will fit.
    pub bits_per_cell: f32,
    pub compressor: Compressor,
}

impl SenderCore {
    pub fn new(protocol: Protocol, config: Config) -> Result<SenderCore> {
        config.check()?;
        let (queue, batch) = (Queue::new(&config), BatchBuilder::new(&protocol.program));
        let (outbox, compressor) = Default::default();
        Ok(SenderCore { protocol, config, queue, batch, outbox, bits_per_cell: 16.0, compressor })
    }

    pub fn push_blob(&mut self, push: Push, blob: &[u8]) -> Result<MessageId> {
        let start = self.begin_push(push)?;
        let weight = flatten(&self.protocol, blob, self.config.message_bytes, &mut self.queue.cells)?;
        self.push_tail(push, start, weight)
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
        let identity = self.queue.transfers[transfer as usize].payload.identity;
        (identity.check_memory(self.config.partial_bytes))
            .and_then(|()| self.queue.insert(push, Content::Transfer(transfer), weight, &self.config))
            .inspect_err(|_| self.queue.release_transfer(transfer))
    }

    /// Encodes the message in these cells of the queue as a transfer, and returns the transfer's index.
    pub fn encode(&mut self, cells: Range<usize>) -> u32 {
        let transfer = self.queue.new_transfer();
        let payload = &mut self.queue.transfers[transfer as usize].payload;
        self.compressor.encode(&self.queue.cells[cells], &mut self.batch, self.config.message_bytes, payload);
        transfer
    }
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
