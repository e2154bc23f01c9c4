//! Finds the next messages to send or to expire, without looking at the rest of the backlog.
//!
//! Messages are named by their index in the queue. Those of ordinary channels are in two priority
//! queues, one for each [`SendOrder`]. Those of an ordered channel form a linked list, of which only
//! the first competes with other messages. A flush draws from these into its *lineup*, only as far as
//! it looks, and afterwards puts back what it did not send.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::message::{NEVER, NO_MESSAGE, QueuedMessage};
use super::spans::{MessageSpan, SendOrder, SpanQueue};

/// The most messages that join the lineup at once.
const STRIDE: u32 = 64;

/// The ends of the linked list of an ordered channel. Either may be a message that is gone.
#[derive(Clone, Copy)]
struct OrderedChannel {
    channel: u8,
    first: u32,
    last: u32,
}

#[derive(Default)]
pub(super) struct Schedule {
    /// A queue for each `SendOrder`.
    unordered: [SpanQueue; 2],
    /// The ordered channels, sorted by their numbers.
    ordered: Vec<OrderedChannel>,
    /// When each range of messages expires, the soonest first.
    expiries: BinaryHeap<Reverse<(u64, u32, u32)>>,
    /// How many of the queue's messages have been entered above.
    entered: usize,
    /// The order of the current flush.
    order: SendOrder,
    /// During a flush, the first message of each ordered channel that is not in the lineup yet.
    next_ordered: BinaryHeap<MessageSpan>,
    /// The messages that the current flush has reached, in its order.
    lineup: Vec<u32>,
    /// The messages before this position in the lineup are gone.
    pub lineup_start: usize,
}

impl Schedule {
    pub fn new(ordered_channels: impl Iterator<Item = u8>) -> Schedule {
        let ordered = ordered_channels.map(|channel| OrderedChannel { channel, first: NO_MESSAGE, last: NO_MESSAGE });
        Schedule { ordered: ordered.collect(), ..Schedule::default() }
    }

    /// Forgets all messages. Call this when their indices change.
    pub fn clear(&mut self) {
        if self.entered == 0 {
            return;
        }
        self.unordered.iter_mut().for_each(SpanQueue::clear);
        self.ordered.iter_mut().for_each(|list| (list.first, list.last) = (NO_MESSAGE, NO_MESSAGE));
        self.expiries.clear();
        self.entered = 0;
    }

    /// Enters the messages that were appended to `messages` since the last call, if they cannot share
    /// a span with the message that is about to follow them.
    #[inline(always)]
    pub fn before_append(&mut self, messages: &mut [QueuedMessage], next: &QueuedMessage) {
        let standing = |message: &QueuedMessage| {
            (message.priority, message.rank, message.expires, message.is_ordered.then_some(message.channel))
        };
        if messages.get(self.entered).is_some_and(|first| standing(first) != standing(next)) {
            self.enter_span(messages);
        }
    }

    /// Enters the messages that were appended since the last call, as one span.
    fn enter_span(&mut self, messages: &mut [QueuedMessage]) {
        let Some(&first) = messages.get(self.entered) else { return };
        let (start, end) = (self.entered as u32, messages.len() as u32);
        self.entered = messages.len();
        if first.expires != NEVER {
            self.expiries.push(Reverse((first.expires, start, end)));
        }
        let Ok(position) = self.ordered.binary_search_by_key(&first.channel, |list| list.channel) else {
            for order in [SendOrder::ByPriority, SendOrder::ByRank] {
                self.unordered[order as usize].push(MessageSpan::new(order, &first, start, end));
            }
            return;
        };
        let list = &mut self.ordered[position];
        for index in start..end {
            match messages.get_mut(list.last as usize) {
                Some(last) => last.next_in_channel = index,
                None => list.first = index,
            }
            messages[index as usize].next_in_channel = NO_MESSAGE;
            list.last = index;
        }
    }

    pub fn begin_flush(&mut self, messages: &mut [QueuedMessage], order: SendOrder) {
        self.order = order;
        // A few equal messages and no backlog are the usual case. They are entered only if some are left over.
        if self.entered == 0 && messages.len() <= STRIDE as usize {
            return self.lineup.extend(0..messages.len() as u32);
        }
        self.enter_span(messages);
        for list in &mut self.ordered {
            if let Some(first) = list.first_waiting(messages, order) {
                self.next_ordered.push(first);
            }
        }
    }

    /// Returns the message at a position of the lineup, which is at most one past those seen so far.
    #[inline(always)]
    pub fn lined_up(&mut self, messages: &mut [QueuedMessage], position: usize) -> Option<u32> {
        match self.lineup.get(position) {
            Some(&index) => Some(index),
            None if self.entered == 0 => None,
            None => self.extend_lineup(messages),
        }
    }

    /// Adds some messages to the lineup, and returns the first of them.
    #[inline(never)]
    fn extend_lineup(&mut self, messages: &mut [QueuedMessage]) -> Option<u32> {
        let (unordered, len) = (&mut self.unordered[self.order as usize], self.lineup.len());
        while self.lineup.len() == len {
            if unordered.peek() > self.next_ordered.peek() {
                let span = unordered.pop()?;
                let end = span.end.min(span.start.0 + STRIDE);
                if messages[span.start.0 as usize..end as usize].iter().any(QueuedMessage::is_gone) {
                    self.lineup.extend((span.start.0..end).filter(|&index| !messages[index as usize].is_gone()));
                } else {
                    self.lineup.extend(span.start.0..end);
                }
                if end < span.end {
                    let mut rest = span;
                    rest.start = Reverse(end);
                    unordered.put_back(rest);
                }
            } else {
                let index = self.next_ordered.pop()?.start.0;
                self.lineup.push(index);
                let next = skip_gone(messages, messages[index as usize].next_in_channel);
                messages[index as usize].next_in_channel = next;
                if let Some(next) = span_if_waiting(messages, next, self.order) {
                    self.next_ordered.push(next);
                }
            }
        }
        Some(self.lineup[len])
    }

    /// Returns the lineup as far as it has been drawn.
    pub fn lineup(&self) -> &[u32] {
        &self.lineup
    }

    /// Removes the messages that are gone from the lineup, up to position `end`. Later positions keep
    /// their messages.
    pub fn close_gaps(&mut self, messages: &[QueuedMessage], end: usize) {
        let mut start = end;
        for position in (self.lineup_start..end).rev() {
            if !messages[self.lineup[position] as usize].is_gone() {
                start -= 1;
                self.lineup[start] = self.lineup[position];
            }
        }
        self.lineup_start = start;
    }

    /// Puts back the messages of the lineup that were not sent.
    pub fn end_flush(&mut self, messages: &mut [QueuedMessage]) {
        let rest = &self.lineup[self.lineup_start..];
        if self.entered != 0 {
            for &index in rest.iter().rev() {
                let message = &messages[index as usize];
                if !message.is_gone() && !message.is_ordered {
                    self.unordered[self.order as usize].put_back(MessageSpan::new(
                        self.order,
                        message,
                        index,
                        index + 1,
                    ));
                }
            }
        } else if !rest.is_empty() {
            self.enter_span(messages);
        }
        self.lineup.clear();
        self.lineup_start = 0;
        self.next_ordered.clear();
    }

    /// Returns the message that would be sent first in this order. Call it only at the end of a flush.
    pub fn first_waiting(&mut self, messages: &[QueuedMessage], order: SendOrder) -> Option<u32> {
        let unordered = self.unordered[order as usize].first_waiting(messages);
        let ordered = self.ordered.iter_mut().filter_map(|list| list.first_waiting(messages, order));
        ordered.chain(unordered).max().map(|span| span.start.0)
    }

    /// Takes a range of messages that were to expire once there had been this many flushes.
    pub fn next_expired(&mut self, flushes: u64) -> Option<Range<u32>> {
        let &Reverse((_, start, end)) = self.expiries.peek().filter(|Reverse((expires, ..))| *expires <= flushes)?;
        self.expiries.pop();
        Some(start..end)
    }
}

impl OrderedChannel {
    /// Drops the messages at the front that are gone, and returns the first one that is waiting.
    fn first_waiting(&mut self, messages: &[QueuedMessage], order: SendOrder) -> Option<MessageSpan> {
        self.first = skip_gone(messages, self.first);
        span_if_waiting(messages, self.first, order)
    }
}

/// Follows an ordered channel from `index` to a message that is waiting. It never goes past the last
/// message, because the next push is linked to that one.
fn skip_gone(messages: &[QueuedMessage], mut index: u32) -> u32 {
    while let Some(message) = messages.get(index as usize)
        && message.is_gone()
        && message.next_in_channel != NO_MESSAGE
    {
        index = message.next_in_channel;
    }
    index
}

fn span_if_waiting(messages: &[QueuedMessage], index: u32, order: SendOrder) -> Option<MessageSpan> {
    let message = messages.get(index as usize).filter(|message| !message.is_gone())?;
    Some(MessageSpan::new(order, message, index, index + 1))
}
