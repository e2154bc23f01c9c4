//! Fills packets from the queue.
//!
//! Several messages are tried at once, as a run that is expected to fit, so a packet is measured only a few
//! times. An estimate decides how long a run is, but only the exact size decides what is sent. A message that
//! was tried and did not fit is called a miss.

use std::cmp::Reverse;
use std::mem;

use super::queue::{Content, QueuedMessage, Score, SendOrder};
use super::state::SenderCore;
use crate::packet::wire::HEADER;
use crate::packet::wire::fragment::{FRAGMENT_HEADER, MAX_PIECES};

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
    core.fairness.begin_flush(&mut core.queue);
    loop {
        let (sent, mtu) = (core.outbox.bytes.len(), core.config.mtu);
        let limit = mtu.min(budget - sent);
        // After a full packet, a tiny remainder of the budget is not worth another datagram.
        if limit <= HEADER
            || is_negligible(limit, sent.min(mtu))
            || core.queue.len() == 0
            || !fill(core, limit, budget - sent > limit)
        {
            break;
        }
    }
    let sent = core.outbox.bytes.len();
    let counts_as_turn = sent > 0 || budget > HEADER + FRAGMENT_HEADER;
    core.fairness.end_flush(&mut core.queue, &core.config, counts_as_turn.then_some(sent));
}

/// Whether `room` bytes are so few, compared with a packet of `len` bytes, that filling them is not worth a
/// search.
fn is_negligible(room: usize, len: usize) -> bool {
    room <= len / 128
}

/// Appends a packet of at most `limit` bytes to the outbox. Returns false if no message fits.
fn fill(core: &mut SenderCore, limit: usize, has_more_budget: bool) -> bool {
    let (start, first_message) = (core.outbox.bytes.len(), core.outbox.messages.len());
    core.outbox.bytes.extend([0; HEADER]);
    let mut filler = PacketFiller {
        limit,
        has_more_budget,
        is_closed: false,
        highest_passed: Score::MIN,
        highest_new_passed: Score::MIN,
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
    core.queue.transfers.count_packet();
    outbox.ends.push((outbox.bytes.len(), outbox.messages.len()));
    true
}

struct PacketFiller<'a> {
    core: &'a mut SenderCore,
    limit: usize,
    /// Whether the budget of the flush is more than this packet can use.
    has_more_budget: bool,
    /// Whether nothing more may be added to the packet.
    is_closed: bool,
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
    /// The highest priority of a message that was left in the queue.
    highest_passed: Score,
    /// The same, among the messages that were pushed since the last flush.
    highest_new_passed: Score,
    /// How many messages were left in the queue.
    passed: usize,
    /// A bit is set for each ordered channel that had a message skipped. Its later messages must wait.
    blocked: [u64; 4],
}

impl PacketFiller<'_> {
    /// Packs the messages that fit, and returns the position in the lineup up to which it looked.
    fn scan(&mut self) -> usize {
        let mut position = self.core.queue.lineup_start();
        if let Some(due) = self.core.queue.transfers.due_for_refresh(&self.core.config) {
            self.send_fragment(self.core.queue.index_of(due), MIN_FILLER);
            if self.is_empty() {
                // A packet without that fragment would only bring the receiver closer to dropping the message.
                return position;
            }
        }
        while let Some(index) = self.core.queue.lined_up(position) {
            let message = &self.core.queue.messages[index as usize];
            position = match message.content {
                Content::Gone => position + 1,
                _ if self.would_take_needed_budget(message) => break,
                _ if !self.is_worth_trying(message) => self.pass(position, index),
                Content::Cells { len, .. } => self.try_run(position, index, len),
                Content::Transfer(_) => self.try_transfer(position, index),
            };
            if self.is_closed || self.misses > 0 && self.is_done() {
                break;
            }
        }
        position
    }

    /// Whether this is a large or old message that would fill the packet with budget that a higher priority
    /// needs for the next packet. A small gap is filled anyway, as it costs little budget.
    #[inline]
    fn would_take_needed_budget(&self, message: &QueuedMessage) -> bool {
        let is_old = || !self.core.queue.is_new(message) && message.priority < self.highest_new_passed;
        message.priority < self.highest_passed
            && self.has_more_budget
            && self.core.fairness.order == SendOrder::ByPriority
            && (matches!(message.content, Content::Transfer(_)) || is_old())
            && !self.is_empty()
            && self.room() > self.limit / 8
    }

    /// Whether to stop looking after a miss. The less room is left, the sooner the search ends.
    fn is_done(&self) -> bool {
        let room = self.room();
        is_negligible(room, self.limit)
            || (self.shortest_miss <= self.core.queue.fewest_cells && !self.is_hopeful())
            || self.passed > if room > self.limit / 32 { LOOKAHEAD } else { LOOKAHEAD / 32 }
    }

    fn is_empty(&self) -> bool {
        self.core.outbox.messages.len() == self.first_message && self.core.batched.is_empty()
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
    fn is_worth_trying(&self, message: &QueuedMessage) -> bool {
        self.blocked[usize::from(message.channel / 64)] >> (message.channel % 64) & 1 == 0
            && !matches!(message.content, Content::Cells { len, .. } if len >= self.shortest_miss && !self.is_hopeful())
    }

    /// Leaves the message at a position of the lineup in the queue, and returns the next position.
    fn pass(&mut self, position: usize, index: u32) -> usize {
        let message @ &QueuedMessage { channel, is_ordered, priority, .. } = &self.core.queue.messages[index as usize];
        self.highest_passed = self.highest_passed.max(priority);
        if self.core.queue.is_new(message) {
            self.highest_new_passed = self.highest_new_passed.max(priority);
        }
        self.blocked[usize::from(channel / 64)] |= u64::from(is_ordered) << (channel % 64);
        self.passed += 1;
        position + 1
    }

    fn miss(&mut self, position: usize, index: u32) -> usize {
        self.misses += 1;
        self.longest_run = usize::MAX;
        self.pass(position, index)
    }

    /// Tries to pack the message at position `first` of the lineup, which has `len` cells, together with some
    /// that follow it. Returns the next position to look at.
    fn try_run(&mut self, first: usize, first_index: u32, len: u32) -> usize {
        let space = 8 * self.space() as u64;
        let expected = 0.875 * (space - self.core.batch.bits()) as f32 / self.core.bits_per_cell;
        let allowed = self.longest_run.min(expected as usize).max(len as usize);
        let (mut end, mut cells, mut weight) = (first, 0, 0);
        // Messages whose cells are adjacent in memory are added to the batch in one call.
        let (mut pending, mut messages) = (0..0, 0);
        'run: while self.core.queue.lined_up(end).is_some() {
            let queue = &self.core.queue;
            for &index in &queue.lineup()[end..] {
                let message = &queue.messages[index as usize];
                let Content::Cells { start, len } = message.content else { break 'run };
                if cells + len as usize > allowed
                    || weight + u64::from(message.weight) > self.weight_left
                    || self.misses > 0 && end > first && !self.may_follow(message, len)
                {
                    break 'run;
                }
                if pending.end != start as usize {
                    self.core.batch.add(&queue.cells[pending], mem::take(&mut messages));
                    pending = start as usize..start as usize;
                }
                (pending.end, messages) = (pending.end + len as usize, messages + 1);
                (end, cells, weight) = (end + 1, cells + len as usize, weight + u64::from(message.weight));
            }
        }

        let SenderCore { batch, batched, queue, bits_per_cell, .. } = &mut *self.core;
        batch.add(&queue.cells[pending], messages);
        if end > first && batch.measure() <= space {
            batch.keep();
            batched.extend(&queue.lineup()[first..end]);
            (self.cells, self.weight_left) = (self.cells + cells, self.weight_left - weight);
            *bits_per_cell = batch.bits() as f32 / self.cells as f32;
            return end;
        }
        batch.undo();
        if end > first + 1 {
            self.longest_run = cells / 2;
            return first;
        }
        if self.fragments_refused(first_index) {
            return first;
        }
        self.shortest_miss = self.shortest_miss.min(len);
        self.miss(first, first_index)
    }

    /// Whether a message may join a run after a miss. The exact room is unknown while the run is on trial, so
    /// this goes by the room before the run.
    fn may_follow(&self, message: &QueuedMessage, len: u32) -> bool {
        len < self.shortest_miss && self.is_worth_trying(message) && !self.would_take_needed_budget(message)
    }

    /// If the message missed although it had the whole budget to itself, counts that, and after `PATIENCE`
    /// such flushes turns it into a transfer. Returns whether it did so.
    fn fragments_refused(&mut self, index: u32) -> bool {
        if !(self.start == 0 && self.is_empty() && self.space() > FRAGMENT_HEADER) {
            return false;
        }
        let message = &mut self.core.queue.messages[index as usize];
        message.refusals = message.refusals.saturating_add(1);
        let QueuedMessage { refusals: PATIENCE.., content: Content::Cells { start, len }, .. } = *message else {
            return false;
        };
        let transfer = self.core.encode(start as usize..(start + len) as usize);
        self.core.queue.convert(index, transfer);
        true
    }

    /// Sends as much of the transfer at a position of the lineup as fits. Returns the next position to look at.
    fn try_transfer(&mut self, position: usize, index: u32) -> usize {
        let SenderCore { queue, config, .. } = &*self.core;
        // A transfer that must wait for room at the receiver gives its turn to the one that is in its way.
        if let Some((transfer, size)) = self.plan_fragment(index, usize::MAX)
            && queue.transfers[transfer].sent == 0
            && size < queue.transfers[transfer].payload.bytes.len()
            && let Some(obstacle) = queue.transfers.obstacle_to(transfer, config)
        {
            let is_out_of_the_way = self.send_fragment(queue.index_of(obstacle), usize::MAX);
            return if is_out_of_the_way { position } else { self.miss(position, index) };
        }
        if self.send_fragment(index, usize::MAX) { position + 1 } else { self.miss(position, index) }
    }

    /// Returns the transfer of a message, and how many of its bytes, up to `most`, the packet can take. Returns
    /// `None` if the packet should hold no fragment of it.
    fn plan_fragment(&self, index: u32, most: usize) -> Option<(u32, usize)> {
        let SenderCore { queue, config, .. } = &*self.core;
        let message = &queue.messages[index as usize];
        let Content::Transfer(transfer) = message.content else { return None };
        let (sent, total) = (queue.transfers[transfer].sent, queue.transfers[transfer].payload.bytes.len());
        let size = self.room().saturating_sub(FRAGMENT_HEADER).min(total - sent).min(most);
        // A payload that one packet can hold is not cut, as that would only make its loss more likely.
        let may_cut = sent > 0 || HEADER + FRAGMENT_HEADER + total > config.mtu;
        let fits = match size == total {
            true => u64::from(message.weight) <= self.weight_left,
            false if self.is_empty() => size > 0,
            false => self.pieces < MAX_PIECES && (sent + size == total || may_cut && size >= MIN_FILLER),
        };
        fits.then_some((transfer, size))
    }

    /// Sends a fragment of a message with up to `most` bytes of data, if one fits. Returns whether that
    /// completed the message.
    fn send_fragment(&mut self, index: u32, most: usize) -> bool {
        let Some((transfer, size)) = self.plan_fragment(index, most) else { return false };
        let is_whole = size == self.core.queue.transfers[transfer].payload.bytes.len();
        // Closing the batch can change its size, so the fragment is planned again. It must stay whole if it
        // was, since only then does it need no room at the receiver.
        let kept_all = self.close_batch();
        let plan = self.plan_fragment(index, most).filter(|&(_, new)| kept_all && (new == size || !is_whole));
        let Some((_, size)) = plan else {
            // Nothing but a fragment may follow a batch.
            self.is_closed = true;
            return false;
        };

        let SenderCore { queue, outbox, fairness, .. } = &mut *self.core;
        queue.pin(index);
        let message = &queue.messages[index as usize];
        let is_last = queue.transfers.write(transfer, message.id, message.channel, size, &mut outbox.bytes);
        fairness.record([message].into_iter(), FRAGMENT_HEADER + size);
        if self.pieces == 0 || !outbox.messages[self.first_message..].contains(&message.id) {
            outbox.messages.push(message.id);
        }
        if size == queue.transfers[transfer].payload.bytes.len() {
            self.weight_left -= u64::from(message.weight);
        } else {
            self.pieces += 1;
        }
        if is_last {
            queue.remove(index);
        }
        is_last
    }

    /// Writes the open batch, and removes its messages from the queue. Returns false if some of them had to
    /// stay in the queue after all.
    fn close_batch(&mut self) -> bool {
        let chosen = self.core.batched.len();
        if self.core.fairness.departs_from_rank() {
            self.sort_batch();
        }
        let SenderCore { batch, batched, queue, outbox, fairness, .. } = &mut *self.core;
        let kept_all = batched.len() == chosen;
        fairness
            .record(batched.iter().map(|&index| &queue.messages[index as usize]), batch.bits().div_ceil(8) as usize);
        queue.remove_batch(batched, &mut outbox.messages);
        batched.clear();
        batch.write(&mut outbox.bytes);
        batch.clear();
        self.cells = 0;
        kept_all
    }

    /// Puts the open batch in the order of rank. The order of a flush then decides which messages are sent,
    /// but not the order in which a batch delivers them. If sorting makes the batch too big, the messages that
    /// were chosen last are left out.
    fn sort_batch(&mut self) {
        let space = 8 * self.space() as u64;
        let SenderCore { batch, batched, sorted, queue, .. } = &mut *self.core;
        let place = |&index: &u32| (Reverse(queue.messages[index as usize].rank), index);
        if batched.is_sorted_by_key(place) {
            return;
        }
        loop {
            sorted.clone_from(batched);
            sorted.sort_unstable_by_key(place);
            batch.clear();
            for &index in &*sorted {
                if let Content::Cells { start, len } = queue.messages[index as usize].content {
                    batch.add(&queue.cells[start as usize..(start + len) as usize], 1);
                }
            }
            let bits = batch.measure();
            if bits <= space {
                return mem::swap(batched, sorted);
            }
            batched.truncate((batched.len() as u64 * space / bits) as usize);
        }
    }
}
