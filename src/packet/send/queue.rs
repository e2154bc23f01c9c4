//! The waiting messages, in the order in which they should be sent.
//!
//! All messages gain priority at the same rate, so their order never changes. Each therefore has a fixed
//! rank: its priority, less what it would have gained had it waited since the first flush. A flush only has
//! to merge the newly pushed messages in.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::mem;
use std::ops::Range;

use super::encode::{Cell, KEPT_CAPACITY, Payload};
use super::outbox::MessageId;
use crate::error::{Error, Result};
use crate::packet::config::{Config, Options};

/// The space of removed messages is reclaimed once it is twice that of the waiting ones, plus this many cells
/// or entries.
const SLACK: usize = 1024;
const NEVER: u64 = u64::MAX;

/// Where a message is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Cells { start: u32, len: u32 },
    Transfer(u32),
    Gone,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct QueuedMessage {
    rank: f64,
    pub id: MessageId,
    key: u64,
    /// The message is dropped when the count of flushes reaches this.
    expires: u64,
    pub content: Content,
    pub weight: u32,
    pub channel: u8,
    is_keyed: bool,
    /// How many flushes could not send the message although it had their whole budget to itself.
    pub refusals: u8,
}

/// A payload, and how much of it has left.
#[derive(Default)]
pub(crate) struct OutgoingTransfer {
    pub payload: Payload,
    pub sent: usize,
}

#[derive(Clone, Copy)]
struct ChannelState {
    weight: f64,
    is_ordered: bool,
    queued: usize,
    last_rank: f64,
}

/// The queued message with some key.
#[derive(Clone, Copy)]
struct KeyedMessage {
    rank: f64,
    id: MessageId,
    /// The flush at which the key began to wait. A replacement inherits it.
    since: u64,
}

#[derive(Default)]
pub(crate) struct Queue {
    /// The entries before `head` are gone. Those from there to `sorted` are in the order of sending. The rest
    /// were pushed since the last flush, and are in the order of their ids.
    pub entries: Vec<QueuedMessage>,
    pub head: usize,
    sorted: usize,
    spare_entries: Vec<QueuedMessage>,
    pub cells: Vec<Cell>,
    spare_cells: Vec<Cell>,
    pub transfers: Vec<OutgoingTransfer>,
    free_transfers: Vec<u32>,
    /// How many transfers are partly sent, and their memory at the receiver.
    pub in_flight: (usize, u64),
    keys: HashMap<(u8, u64), KeyedMessage>,
    channels: Vec<ChannelState>,
    len: usize,
    /// The bytes that count against `Config::queue`.
    bytes: usize,
    next_id: u64,
    next_sequence: u16,
    flushes: u64,
    /// A lower bound on the cells in any waiting message. It is 0 if one of them may be a transfer.
    pub fewest_cells: u32,
    /// No message expires before this.
    next_expiry: u64,
}

impl Queue {
    pub fn new(config: &Config) -> Queue {
        let mut channels = vec![ChannelState { weight: 1.0, is_ordered: false, queued: 0, last_rank: 0.0 }; 256];
        config.weights.iter().for_each(|&(channel, weight)| channels[usize::from(channel)].weight = weight.into());
        config.ordered.iter().for_each(|&channel| channels[usize::from(channel)].is_ordered = true);
        Queue { channels, fewest_cells: u32::MAX, next_expiry: NEVER, ..Queue::default() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_ordered(&self, channel: u8) -> bool {
        self.channels[usize::from(channel)].is_ordered
    }

    /// Returns an empty transfer. The caller fills it in, and then either inserts or releases it.
    pub fn new_transfer(&mut self) -> u32 {
        self.free_transfers.pop().unwrap_or_else(|| {
            self.transfers.push(OutgoingTransfer::default());
            self.transfers.len() as u32 - 1
        })
    }

    pub fn release_transfer(&mut self, index: u32) {
        let transfer = &mut self.transfers[index as usize];
        transfer.payload.bytes.clear();
        transfer.payload.bytes.shrink_to(KEPT_CAPACITY);
        transfer.sent = 0;
        self.free_transfers.push(index);
    }

    #[inline]
    fn bytes_of(&self, content: Content) -> usize {
        match content {
            Content::Cells { len, .. } => len as usize * size_of::<Cell>(),
            Content::Transfer(index) => self.transfers[index as usize].payload.bytes.len(),
            Content::Gone => 0,
        }
    }

    /// Queues a message. On failure the queue is unchanged.
    #[inline(always)]
    pub fn insert(&mut self, push: Push, content: Content, weight: u32, config: &Config) -> Result<MessageId> {
        let Push { channel, priority, options } = push;
        let bytes = self.bytes_of(content);
        let (since, refusals) = match options.key.and_then(|key| self.keys.get(&(channel, key))) {
            Some(&rival) => (rival.since, self.evict(rival, bytes, config)?),
            None if self.len >= config.queue_messages || self.bytes + bytes > config.queue_bytes => {
                return Err(self.full(bytes));
            }
            None => (self.flushes, 0),
        };

        let lane = &mut self.channels[usize::from(channel)];
        // Adding zero turns -0 into 0, so that the two rank equally.
        let mut rank = f64::from(priority) * lane.weight - f64::from(config.aging) * since as f64 + 0.0;
        if lane.is_ordered && lane.queued > 0 {
            rank = rank.min(lane.last_rank);
        }
        (lane.last_rank, lane.queued) = (rank, lane.queued + 1);
        let id = MessageId(self.next_id);
        if let Some(key) = options.key {
            self.keys.insert((channel, key), KeyedMessage { rank, id, since });
        }
        let expires = options.flushes.map_or(NEVER, |flushes| self.flushes + u64::from(flushes));
        self.next_expiry = self.next_expiry.min(expires);
        self.fewest_cells = self.fewest_cells.min(if let Content::Cells { len, .. } = content { len } else { 0 });
        if self.sorted == self.entries.len() && self.entries[self.head..].last().is_none_or(|last| last.rank >= rank) {
            self.sorted += 1;
        }
        let (key, is_keyed) = (options.key.unwrap_or(0), options.key.is_some());
        self.entries.push(QueuedMessage { rank, id, key, expires, content, weight, channel, is_keyed, refusals });
        (self.next_id, self.len, self.bytes) = (self.next_id + 1, self.len + 1, self.bytes + bytes);
        Ok(id)
    }

    /// Removes a keyed message to make way for a replacement of `bytes` bytes, unless the replacement would
    /// not fit. Returns the old message's `refusals`.
    #[inline(never)]
    fn evict(&mut self, rival: KeyedMessage, bytes: usize, config: &Config) -> Result<u8> {
        let index = self.find(rival);
        if self.bytes - self.bytes_of(self.entries[index].content) + bytes > config.queue_bytes {
            return Err(self.full(bytes));
        }
        self.entries[index].is_keyed = false;
        self.remove(index);
        Ok(self.entries[index].refusals)
    }

    #[cold]
    fn full(&self, more: usize) -> Error {
        Error::limit(format_args!(
            "the queue holds {} messages in {} bytes, and has no room for one of {more} bytes; see `Config::queue`",
            self.len, self.bytes
        ))
    }

    fn find(&self, keyed: KeyedMessage) -> usize {
        let newcomer = self.entries[self.sorted..].binary_search_by_key(&keyed.id, |entry| entry.id);
        let found = newcomer.map(|index| self.sorted + index).or_else(|_| {
            let sorted = &self.entries[self.head..self.sorted];
            sorted.binary_search_by(|entry| entry.order(keyed.rank, keyed.id)).map(|index| self.head + index)
        });
        found.expect("a key is forgotten when its message leaves")
    }

    /// Marks a queued message as gone.
    #[inline]
    pub fn remove(&mut self, index: usize) {
        self.forget_key(index);
        let entry = &mut self.entries[index];
        let content = mem::replace(&mut entry.content, Content::Gone);
        self.channels[usize::from(entry.channel)].queued -= 1;
        (self.len, self.bytes) = (self.len - 1, self.bytes - self.bytes_of(content));
        if let Content::Transfer(transfer) = content {
            self.release_transfer(transfer);
        }
    }

    /// Removes a range of messages that were sent. None is a transfer, and together they have `cells` cells.
    pub fn remove_sent(&mut self, range: Range<usize>, cells: usize) {
        (self.len, self.bytes) = (self.len - range.len(), self.bytes - cells * size_of::<Cell>());
        for entry in &mut self.entries[range.clone()] {
            entry.content = Content::Gone;
            self.channels[usize::from(entry.channel)].queued -= 1;
            if entry.is_keyed {
                self.keys.remove(&(entry.channel, entry.key));
            }
        }
        if range.start == self.head {
            self.head = range.end;
        }
    }

    #[inline]
    fn forget_key(&mut self, index: usize) {
        let entry = &mut self.entries[index];
        if mem::take(&mut entry.is_keyed) {
            self.keys.remove(&(entry.channel, entry.key));
        }
    }

    /// Replaces the cells of a queued message by a transfer that was made from them.
    pub fn convert(&mut self, index: usize, transfer: u32) {
        self.fewest_cells = 0;
        let old = mem::replace(&mut self.entries[index].content, Content::Transfer(transfer));
        self.bytes = self.bytes - self.bytes_of(old) + self.bytes_of(Content::Transfer(transfer));
    }

    /// Prepares a transfer for its first fragment. From then on it is neither replaced nor expired, because
    /// otherwise a large value that changes on every tick would never arrive.
    pub fn start_transfer(&mut self, index: usize, transfer: u32) {
        self.forget_key(index);
        self.entries[index].expires = NEVER;
        let identity = &mut self.transfers[transfer as usize].payload.identity;
        (identity.channel, identity.sequence) = (self.entries[index].channel, self.next_sequence);
        self.next_sequence = self.next_sequence.wrapping_add(1);
    }

    /// Merges the newly pushed messages in. It works from the back, so only the entries that rank behind them
    /// move.
    pub fn begin_flush(&mut self) {
        self.spare_entries.clear();
        self.spare_entries.extend(&self.entries[self.sorted..]);
        self.spare_entries.sort_unstable_by(|a, b| a.order(b.rank, b.id));
        let mut end = self.sorted;
        for (before, newcomer) in self.spare_entries.iter().enumerate().rev() {
            while end > self.head && self.entries[end - 1].order(newcomer.rank, newcomer.id).is_gt() {
                self.entries[end + before] = self.entries[end - 1];
                end -= 1;
            }
            self.entries[end + before] = *newcomer;
        }
        self.sorted = self.entries.len();
    }

    /// Closes the gaps that a packet left among the entries up to `end`.
    pub fn close_gaps(&mut self, end: usize) {
        let mut head = end;
        for index in (self.head..end).rev() {
            if self.entries[index].content != Content::Gone {
                head -= 1;
                self.entries[head] = self.entries[index];
            }
        }
        self.head = head;
    }

    pub fn end_flush(&mut self) {
        self.flushes += 1;
        if self.next_expiry <= self.flushes {
            self.next_expiry = NEVER;
            for index in self.head..self.entries.len() {
                match self.entries[index] {
                    QueuedMessage { content: Content::Gone, .. } => {}
                    QueuedMessage { expires, .. } if expires <= self.flushes => self.remove(index),
                    QueuedMessage { expires, .. } => self.next_expiry = self.next_expiry.min(expires),
                }
            }
        }
        if self.len == 0 {
            self.entries.clear();
            self.cells.clear();
            (self.head, self.sorted, self.fewest_cells) = (0, 0, u32::MAX);
        }
    }

    /// Reclaims the space of removed messages if there is much of it. Call this before appending cells.
    #[inline]
    pub fn tidy(&mut self) {
        if self.cells.len() > 3 * self.bytes / size_of::<Cell>() + SLACK || self.entries.len() > 3 * self.len + SLACK {
            self.sweep();
        }
    }

    #[cold]
    fn sweep(&mut self) {
        self.spare_cells.clear();
        // Messages whose cells are adjacent in memory are copied in one call.
        let (mut kept, mut sorted, mut pending) = (0, 0, 0..0);
        for index in self.head..self.entries.len() {
            let mut entry = self.entries[index];
            match &mut entry.content {
                Content::Gone => continue,
                Content::Transfer(_) => {}
                Content::Cells { start, len } => {
                    if pending.end != *start as usize {
                        self.spare_cells.extend(&self.cells[pending]);
                        pending = *start as usize..*start as usize;
                    }
                    *start = (self.spare_cells.len() + pending.len()) as u32;
                    pending.end += *len as usize;
                }
            }
            self.entries[kept] = entry;
            (kept, sorted) = (kept + 1, sorted + usize::from(index < self.sorted));
        }
        self.spare_cells.extend(&self.cells[pending]);
        self.entries.truncate(kept);
        (self.head, self.sorted) = (0, sorted);
        mem::swap(&mut self.cells, &mut self.spare_cells);
    }
}

/// How the caller pushed a message.
#[derive(Clone, Copy)]
pub(crate) struct Push {
    pub channel: u8,
    pub priority: f32,
    pub options: Options,
}

impl QueuedMessage {
    #[inline]
    fn order(&self, rank: f64, id: MessageId) -> Ordering {
        rank.total_cmp(&self.rank).then(self.id.cmp(&id))
    }
}
