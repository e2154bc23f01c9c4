//! Fills packets from the queue.
//!
//! Several messages are tried at once, as a run that is expected to fit, so a packet is measured only a few
//! times. An estimate decides how long a run is, but only the exact size decides what is sent. A message that
//! was tried and did not fit is called a miss.

use std::mem;

use super::queue::{Content, QueuedMessage};
use super::state::SenderCore;
use crate::packet::wire::HEADER;
use crate::packet::wire::fragment::{FRAGMENT_HEADER, Fragment, MAX_PIECES};

/// How many more messages are looked at for a packet after its first miss.
const LOOKAHEAD: usize = 1024;
/// Until it has had this many misses, a packet with much room left still tries messages that are as long as
/// one that missed.
const HOPEFUL_MISSES: u32 = 8;
/// A message that fits the MTU but not the budget is cut into fragments after this many flushes.
const PATIENCE: u8 = 4;
/// A fragment that fills the end of a packet must carry at least this many bytes of data.
const MIN_FILLER: usize = 4;

/// Replaces the contents of the outbox by packets that take at most `budget` bytes in all.
pub(super) fn flush(core: &mut SenderCore, budget: usize) {
    core.outbox.clear();
    core.queue.begin_flush();
    loop {
        let (sent, mtu) = (core.outbox.bytes.len(), core.config.mtu);
        let limit = mtu.min(budget - sent);
        // After a full packet, a tiny remainder of the budget is not worth another datagram.
        if limit <= HEADER || is_negligible(limit, sent.min(mtu)) || core.queue.len() == 0 || !fill(core, limit) {
            break;
        }
    }
    core.queue.end_flush();
}

/// Whether `room` bytes are so few, compared with a packet of `len` bytes, that filling them is not worth a
/// search.
fn is_negligible(room: usize, len: usize) -> bool {
    room <= len / 128
}

/// Appends a packet of at most `limit` bytes to the outbox. Returns false if no message fits.
fn fill(core: &mut SenderCore, limit: usize) -> bool {
    let (start, first_message) = (core.outbox.bytes.len(), core.outbox.messages.len());
    core.outbox.bytes.extend([0; HEADER]);
    let mut filler = PacketFiller {
        limit,
        start,
        first_message,
        weight_left: core.config.message_bytes as u64,
        pieces: 0,
        cells: 0,
        longest_run: usize::MAX,
        misses: 0,
        shortest_miss: u32::MAX,
        passed: 0,
        blocked: [0; 4],
        core,
    };
    let end = filler.scan();
    filler.close_batch();
    let is_empty = filler.is_empty();
    core.queue.close_gaps(end);
    let outbox = &mut core.outbox;
    if is_empty {
        outbox.bytes.truncate(start);
        return false;
    }
    let (header, body) = outbox.bytes[start..].split_at_mut(HEADER);
    header.copy_from_slice(&core.protocol.header(body));
    outbox.ends.push((outbox.bytes.len(), outbox.messages.len()));
    true
}

struct PacketFiller<'a> {
    core: &'a mut SenderCore,
    limit: usize,
    /// Where the packet starts in the outbox.
    start: usize,
    first_message: usize,
    weight_left: u64,
    pieces: usize,
    /// How many cells the open batch holds.
    cells: usize,
    /// The most cells to try at once. It is halved whenever a run does not fit.
    longest_run: usize,
    misses: u32,
    /// The fewest cells in a message that did not fit.
    shortest_miss: u32,
    passed: usize,
    /// A bit is set for each ordered channel that had a message skipped. Its later messages must wait.
    blocked: [u64; 4],
}

impl PacketFiller<'_> {
    /// Packs the messages that fit, and returns how far into the queue it looked.
    fn scan(&mut self) -> usize {
        let mut index = self.core.queue.head;
        while let Some(&entry) = self.core.queue.entries.get(index) {
            index = match entry.content {
                Content::Gone => index + 1,
                _ if !self.is_worth_trying(&entry) => self.pass(index),
                Content::Cells { len, .. } => self.try_run(index, len),
                Content::Transfer(transfer) => self.try_transfer(index, transfer),
            };
            if self.misses > 0 && self.is_done() {
                break;
            }
        }
        index
    }

    /// Whether to stop looking after a miss. The less room is left, the sooner the search ends.
    fn is_done(&self) -> bool {
        let room = self.room();
        is_negligible(room, self.limit)
            || (self.shortest_miss <= self.core.queue.fewest_cells && !self.is_hopeful())
            || self.passed > if room > self.limit / 32 { LOOKAHEAD } else { LOOKAHEAD / 32 }
    }

    fn is_empty(&self) -> bool {
        self.core.outbox.messages.len() == self.first_message
    }

    /// Returns how many bytes the open batch may take in all.
    fn space(&self) -> usize {
        self.limit - (self.core.outbox.bytes.len() - self.start)
    }

    /// Returns how many bytes of the packet are still free after the open batch.
    fn room(&self) -> usize {
        self.space() - self.core.batch.bits().div_ceil(8) as usize
    }

    fn is_hopeful(&self) -> bool {
        self.misses < HOPEFUL_MISSES && self.room() > self.limit / 32
    }

    #[inline]
    fn is_worth_trying(&self, entry: &QueuedMessage) -> bool {
        self.blocked[usize::from(entry.channel / 64)] >> (entry.channel % 64) & 1 == 0
            && !matches!(entry.content, Content::Cells { len, .. } if len >= self.shortest_miss && !self.is_hopeful())
    }

    /// Leaves a message in the queue, and returns the index after it.
    fn pass(&mut self, index: usize) -> usize {
        let channel = self.core.queue.entries[index].channel;
        self.blocked[usize::from(channel / 64)] |= u64::from(self.core.queue.is_ordered(channel)) << (channel % 64);
        self.passed += usize::from(self.misses > 0);
        index + 1
    }

    fn miss(&mut self, index: usize) -> usize {
        self.misses += 1;
        self.longest_run = usize::MAX;
        self.pass(index)
    }

    /// Tries to pack the message at index `first`, which has `len` cells, together with some that follow it.
    /// Returns the index of the next message to look at.
    fn try_run(&mut self, first: usize, len: u32) -> usize {
        let space = 8 * self.space() as u64;
        let expected = 0.875 * (space - self.core.batch.bits()) as f32 / self.core.bits_per_cell;
        let allowed = self.longest_run.min(expected as usize).max(len as usize);
        let (mut end, mut cells, mut weight) = (first, 0, 0);
        // Messages whose cells are adjacent in memory are added to the batch in one call.
        let (mut pending, mut messages) = (0..0, 0);
        while let Some(entry) = self.core.queue.entries.get(end)
            && let Content::Cells { start, len } = entry.content
            && cells + len as usize <= allowed
            && weight + u64::from(entry.weight) <= self.weight_left
            && (end == first || self.misses == 0 && self.blocked == [0; 4] || self.may_follow(entry, len))
        {
            if pending.end != start as usize {
                self.core.batch.add(&self.core.queue.cells[pending], mem::take(&mut messages));
                pending = start as usize..start as usize;
            }
            (pending.end, messages) = (pending.end + len as usize, messages + 1);
            (end, cells, weight) = (end + 1, cells + len as usize, weight + u64::from(entry.weight));
        }

        let SenderCore { batch, queue, outbox, bits_per_cell, .. } = &mut *self.core;
        batch.add(&queue.cells[pending], messages);
        if end > first && batch.measure() <= space {
            batch.keep();
            outbox.messages.extend(queue.entries[first..end].iter().map(|entry| entry.id));
            queue.remove_sent(first..end, cells);
            (self.cells, self.weight_left) = (self.cells + cells, self.weight_left - weight);
            *bits_per_cell = batch.bits() as f32 / self.cells as f32;
            return end;
        }
        batch.undo();
        if end > first + 1 {
            self.longest_run = cells / 2;
            return first;
        }
        if self.fragments_refused(first) {
            return first;
        }
        self.shortest_miss = self.shortest_miss.min(len);
        self.miss(first)
    }

    /// Whether a message may join a run. This cannot depend on the room left, which is unknown while the run
    /// is on trial.
    fn may_follow(&self, entry: &QueuedMessage, len: u32) -> bool {
        len < self.shortest_miss && self.is_worth_trying(entry)
    }

    /// If the message missed although it had the whole budget to itself, counts that, and after `PATIENCE`
    /// such flushes turns it into a transfer. Returns whether it did so.
    fn fragments_refused(&mut self, index: usize) -> bool {
        if !(self.start == 0 && self.is_empty() && self.space() > FRAGMENT_HEADER) {
            return false;
        }
        let entry = &mut self.core.queue.entries[index];
        entry.refusals = entry.refusals.saturating_add(1);
        let QueuedMessage { refusals: PATIENCE.., content: Content::Cells { start, len }, .. } = *entry else {
            return false;
        };
        let transfer = self.core.encode(start as usize..(start + len) as usize);
        self.core.queue.convert(index, transfer);
        true
    }

    /// Writes as much of a transfer as fits. Returns the index of the next message to look at.
    fn try_transfer(&mut self, index: usize, transfer: u32) -> usize {
        let SenderCore { queue, config, .. } = &*self.core;
        let (entry, state) = (queue.entries[index], &queue.transfers[transfer as usize]);
        let (sent, total, memory) = (state.sent, state.payload.bytes.len(), state.payload.identity.memory());
        let size = self.room().saturating_sub(FRAGMENT_HEADER).min(total - sent);
        let (is_whole, is_last) = (size == total, sent + size == total);
        // A payload that one packet can hold is not cut, as that would only make its loss more likely.
        let may_cut = sent > 0 || HEADER + FRAGMENT_HEADER + total > config.mtu;
        let fits = match is_whole {
            true => u64::from(entry.weight) <= self.weight_left,
            false if self.is_empty() => size > 0,
            false => self.pieces < MAX_PIECES && (is_last || may_cut && size >= MIN_FILLER),
        };
        if !fits {
            return self.miss(index);
        }
        let (open, open_memory) = queue.in_flight;
        if sent == 0 && !is_whole && (open >= config.partials || open_memory + memory > config.partial_bytes as u64) {
            return self.pass(index);
        }

        self.close_batch();
        let SenderCore { queue, outbox, .. } = &mut *self.core;
        if sent == 0 {
            queue.start_transfer(index, transfer);
            queue.in_flight = (open + 1, open_memory + memory);
        }
        let state = &mut queue.transfers[transfer as usize];
        let data = &state.payload.bytes[sent..sent + size];
        Fragment { identity: state.payload.identity, offset: sent as u32, data }.write(&mut outbox.bytes);
        outbox.messages.push(entry.id);
        state.sent += size;
        if is_whole {
            self.weight_left -= u64::from(entry.weight);
        } else {
            self.pieces += 1;
        }
        if !is_last {
            return self.miss(index);
        }
        queue.in_flight = (queue.in_flight.0 - 1, queue.in_flight.1 - memory);
        queue.remove(index);
        index + 1
    }

    fn close_batch(&mut self) {
        self.core.batch.write(&mut self.core.outbox.bytes);
        self.core.batch.clear();
        self.cells = 0;
    }
}
