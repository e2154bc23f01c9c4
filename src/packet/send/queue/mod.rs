//! The waiting messages.
//!
//! Messages are stored in the order of their pushes, and named by their index in that order. The
//! `schedule` knows in which order to send them. A message that leaves is only marked as gone, and a
//! later push sweeps such messages away once there are many.

mod message;
mod schedule;
mod spans;
mod transfers;

use std::collections::HashMap;
use std::mem;

pub(super) use self::message::{Content, QueuedMessage, Score};
use self::message::{NEVER, NO_MESSAGE};
use self::schedule::Schedule;
pub(super) use self::spans::SendOrder;
use self::transfers::Transfers;
use super::encode::Cell;
use super::outbox::MessageId;
use crate::error::{Error, Result};
use crate::packet::config::{Config, Options};

/// The space of removed messages is reclaimed once it is twice that of the waiting ones, plus this many cells
/// or messages.
const SLACK: usize = 1024;

/// How the caller pushed a message.
#[derive(Clone, Copy)]
pub(crate) struct Push {
    pub channel: u8,
    pub priority: f32,
    pub options: Options,
}

#[derive(Clone, Copy)]
struct ChannelState {
    weight: f64,
    is_ordered: bool,
    queued: usize,
    last_rank: Score,
}

/// The queued message with some key.
#[derive(Clone, Copy)]
struct KeyedMessage {
    id: MessageId,
    /// The flush at which the key began to wait. A replacement inherits it.
    since: u64,
}

#[derive(Default)]
pub(crate) struct Queue {
    pub messages: Vec<QueuedMessage>,
    schedule: Schedule,
    pub cells: Vec<Cell>,
    spare_cells: Vec<Cell>,
    pub transfers: Transfers,
    keys: HashMap<(u8, u64), KeyedMessage>,
    channels: Vec<ChannelState>,
    /// How many messages are not gone.
    len: usize,
    /// The bytes that count against `Config::queue`.
    bytes: usize,
    next_id: u64,
    /// The id of the first push since the last flush.
    first_new_id: u64,
    flushes: u64,
    /// A lower bound on the cells in any waiting message. It is 0 if one of them may be a transfer.
    pub fewest_cells: u32,
}

impl Queue {
    pub fn new(config: &Config) -> Queue {
        let mut channels = vec![ChannelState { weight: 1.0, is_ordered: false, queued: 0, last_rank: Score::MAX }; 256];
        config.weights.iter().for_each(|&(channel, weight)| channels[usize::from(channel)].weight = weight.into());
        config.ordered.iter().for_each(|&channel| channels[usize::from(channel)].is_ordered = true);
        let schedule = Schedule::new((0..=u8::MAX).filter(|&channel| channels[usize::from(channel)].is_ordered));
        Queue { channels, schedule, fewest_cells: u32::MAX, ..Queue::default() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether a message was pushed since the last flush.
    #[inline]
    pub fn is_new(&self, message: &QueuedMessage) -> bool {
        message.id.0 >= self.first_new_id
    }

    #[inline]
    fn bytes_of(&self, content: Content) -> usize {
        match content {
            Content::Cells { len, .. } => len as usize * size_of::<Cell>(),
            Content::Transfer(index) => self.transfers[index].payload.bytes.len(),
            Content::Gone => 0,
        }
    }

    /// Queues a message. On failure the queue is unchanged.
    #[inline(always)]
    pub fn insert(&mut self, push: Push, content: Content, weight: u32, config: &Config) -> Result<MessageId> {
        let Push { channel, priority, options } = push;
        let bytes = self.bytes_of(content);
        let (since, refusals) = match options.key.and_then(|key| self.keys.get(&(channel, key))) {
            Some(&rival) => (rival.since, self.evict(rival.id, bytes, config)?),
            None if self.len >= config.queue_messages || self.bytes + bytes > config.queue_bytes => {
                return Err(self.full(bytes));
            }
            None => (self.flushes, 0),
        };

        let state = &mut self.channels[usize::from(channel)];
        let priority = f64::from(priority) * state.weight;
        let mut rank = Score::new(priority - f64::from(config.aging) * since as f64);
        // Ranks never rise along an ordered channel, so sorting by rank keeps the channel in order.
        if state.is_ordered && state.queued > 0 {
            rank = rank.min(state.last_rank);
        }
        (state.last_rank, state.queued) = (rank, state.queued + 1);
        let id = MessageId(self.next_id);
        if let Some(key) = options.key {
            self.keys.insert((channel, key), KeyedMessage { id, since });
        }
        self.fewest_cells = self.fewest_cells.min(if let Content::Cells { len, .. } = content { len } else { 0 });
        let message = QueuedMessage {
            priority: Score::new(priority),
            rank,
            id,
            key: options.key.unwrap_or(0),
            expires: options.flushes.map_or(NEVER, |flushes| self.flushes + u64::from(flushes)),
            content,
            weight,
            next_in_channel: NO_MESSAGE,
            channel,
            is_ordered: state.is_ordered,
            is_keyed: options.key.is_some(),
            refusals,
        };
        self.schedule.before_append(&mut self.messages, &message);
        self.messages.push(message);
        (self.next_id, self.len, self.bytes) = (self.next_id + 1, self.len + 1, self.bytes + bytes);
        Ok(id)
    }

    /// Removes a keyed message to make way for a replacement of `bytes` bytes, unless the replacement would
    /// not fit. Returns the old message's `refusals`.
    #[inline(never)]
    fn evict(&mut self, rival: MessageId, bytes: usize, config: &Config) -> Result<u8> {
        let index = self.index_of(rival);
        if self.bytes - self.bytes_of(self.messages[index as usize].content) + bytes > config.queue_bytes {
            return Err(self.full(bytes));
        }
        self.messages[index as usize].is_keyed = false;
        self.remove(index);
        Ok(self.messages[index as usize].refusals)
    }

    /// Removes the message that has this key. Returns whether there was one.
    pub fn cancel(&mut self, channel: u8, key: u64) -> bool {
        let Some(&KeyedMessage { id, .. }) = self.keys.get(&(channel, key)) else { return false };
        self.remove(self.index_of(id));
        true
    }

    #[cold]
    fn full(&self, more: usize) -> Error {
        Error::limit(format_args!(
            "the queue holds {} messages in {} bytes, and has no room for one of {more} bytes; see `Config::queue`",
            self.len, self.bytes
        ))
    }

    /// Returns the index of a message that is waiting.
    pub fn index_of(&self, id: MessageId) -> u32 {
        self.messages.partition_point(|message| message.id < id) as u32
    }

    /// Marks a waiting message as gone.
    pub fn remove(&mut self, index: u32) {
        let message = &mut self.messages[index as usize];
        if message.is_keyed {
            self.keys.remove(&(message.channel, message.key));
        }
        let content = mem::replace(&mut message.content, Content::Gone);
        self.channels[usize::from(message.channel)].queued -= 1;
        (self.len, self.bytes) = (self.len - 1, self.bytes - self.bytes_of(content));
        if let Content::Transfer(transfer) = content {
            self.transfers.release(transfer);
        }
    }

    /// Marks the messages of a batch as gone, and appends their ids to `ids`. This is a faster `remove` for
    /// messages that are not transfers.
    pub fn remove_batch(&mut self, indices: &[u32], ids: &mut Vec<MessageId>) {
        let (messages, channels, mut cells) = (&mut self.messages[..], &mut self.channels[..256], 0);
        ids.extend(indices.iter().map(|&index| {
            let message = &mut messages[index as usize];
            if let Content::Cells { len, .. } = mem::replace(&mut message.content, Content::Gone) {
                cells += len as usize;
            }
            if message.is_keyed {
                self.keys.remove(&(message.channel, message.key));
            }
            channels[usize::from(message.channel)].queued -= 1;
            message.id
        }));
        (self.len, self.bytes) = (self.len - indices.len(), self.bytes - cells * size_of::<Cell>());
    }

    /// Replaces the cells of a queued message by a transfer that was made from them.
    pub fn convert(&mut self, index: u32, transfer: u32) {
        self.fewest_cells = 0;
        let old = mem::replace(&mut self.messages[index as usize].content, Content::Transfer(transfer));
        self.bytes = self.bytes - self.bytes_of(old) + self.bytes_of(Content::Transfer(transfer));
    }

    /// Keeps a message from being replaced or expired. A transfer is pinned by its first fragment, because
    /// otherwise a large value that changes on every tick would never arrive.
    pub fn pin(&mut self, index: u32) {
        let message = &mut self.messages[index as usize];
        message.expires = NEVER;
        if mem::take(&mut message.is_keyed) {
            self.keys.remove(&(message.channel, message.key));
        }
    }

    /// Starts to line up the waiting messages in this order.
    pub fn begin_flush(&mut self, order: SendOrder) {
        self.schedule.begin_flush(&mut self.messages, order);
    }

    /// Returns the position in the lineup at which the search for a packet's messages starts.
    pub fn lineup_start(&self) -> usize {
        self.schedule.lineup_start
    }

    /// Returns the message at a position of the lineup, which is at most one past those seen so far.
    #[inline(always)]
    pub fn lined_up(&mut self, position: usize) -> Option<u32> {
        self.schedule.lined_up(&mut self.messages, position)
    }

    /// Returns the lineup as far as it has been drawn.
    pub fn lineup(&self) -> &[u32] {
        self.schedule.lineup()
    }

    /// Closes the gaps that a packet left in the lineup, up to position `end`.
    pub fn close_gaps(&mut self, end: usize) {
        self.schedule.close_gaps(&self.messages, end);
    }

    /// Ends the lineup of a flush.
    pub fn end_lineup(&mut self) {
        self.schedule.end_flush(&mut self.messages);
    }

    /// Returns the message that would be sent first in this order. Call it after `end_lineup`, before
    /// any push.
    pub fn first_waiting(&mut self, order: SendOrder) -> Option<&QueuedMessage> {
        if self.len == 0 {
            return None;
        }
        self.schedule.first_waiting(&self.messages, order).map(|index| &self.messages[index as usize])
    }

    /// Counts a flush, and drops the messages that expire with it.
    pub fn expire(&mut self) {
        (self.flushes, self.first_new_id) = (self.flushes + 1, self.next_id);
        while let Some(indices) = self.schedule.next_expired(self.flushes) {
            for index in indices {
                let message = &self.messages[index as usize];
                if !message.is_gone() && message.expires <= self.flushes {
                    self.remove(index);
                }
            }
        }
        if self.len == 0 {
            self.messages.clear();
            self.cells.clear();
            self.schedule.clear();
            self.fewest_cells = u32::MAX;
        }
    }

    /// Reclaims the space of removed messages if there is much of it. Call this before appending cells.
    #[inline]
    pub fn tidy(&mut self) {
        if self.cells.len() > 3 * self.bytes / size_of::<Cell>() + SLACK || self.messages.len() > 3 * self.len + SLACK {
            self.sweep();
        }
    }

    #[cold]
    fn sweep(&mut self) {
        self.spare_cells.clear();
        self.schedule.clear();
        // Messages whose cells are adjacent in memory are copied in one call.
        let (mut kept, mut pending) = (0, 0..0);
        for index in 0..self.messages.len() {
            if self.messages[index].is_gone() {
                continue;
            }
            let mut message = self.messages[index];
            if let Content::Cells { start, len } = &mut message.content {
                if pending.end != *start as usize {
                    self.spare_cells.extend(&self.cells[pending]);
                    pending = *start as usize..*start as usize;
                }
                *start = (self.spare_cells.len() + pending.len()) as u32;
                pending.end += *len as usize;
            }
            self.schedule.before_append(&mut self.messages[..kept], &message);
            self.messages[kept] = message;
            kept += 1;
        }
        self.spare_cells.extend(&self.cells[pending]);
        self.messages.truncate(kept);
        mem::swap(&mut self.cells, &mut self.spare_cells);
    }
}
