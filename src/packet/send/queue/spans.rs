//! A priority queue of messages, in which consecutive pushes of equal standing share one element.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::message::{QueuedMessage, Score};

/// An order in which a flush can take messages. In both, equals leave in the order of their pushes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum SendOrder {
    /// The highest priority comes first, and among equal priorities the one that has waited longest.
    #[default]
    ByPriority,
    /// The highest rank comes first, which is priority plus what the message gained by waiting.
    ByRank,
}

/// Consecutive messages of the queue that have the same standing. The greater span is sent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MessageSpan {
    standing: i128,
    pub start: Reverse<u32>,
    pub end: u32,
}

impl MessageSpan {
    /// Makes the span from `start` to `end`, whose first message is `first`.
    #[inline(always)]
    pub fn new(order: SendOrder, first: &QueuedMessage, start: u32, end: u32) -> MessageSpan {
        let standing = match order {
            SendOrder::ByPriority => first.priority.then(first.rank),
            SendOrder::ByRank => first.rank.then(Score::MIN),
        };
        MessageSpan { standing, start: Reverse(start), end }
    }
}

/// Gives out spans, the greatest first. A message that leaves the queue is not searched for here. It
/// is skipped when its turn comes.
#[derive(Default)]
pub(super) struct SpanQueue {
    heap: BinaryHeap<MessageSpan>,
    /// More spans, the greatest first. Those that come in descending order, as with a steady priority, and
    /// those that a flush puts back go here, which is cheaper than the heap.
    sorted: VecDeque<MessageSpan>,
}

impl SpanQueue {
    pub fn clear(&mut self) {
        self.heap.clear();
        self.sorted.clear();
    }

    #[inline]
    pub fn push(&mut self, span: MessageSpan) {
        if self.sorted.back().is_none_or(|last| span < *last) {
            self.sorted.push_back(span)
        } else {
            self.heap.push(span)
        }
    }

    #[inline]
    pub fn peek(&self) -> Option<&MessageSpan> {
        self.heap.peek().max(self.sorted.front())
    }

    #[inline]
    pub fn pop(&mut self) -> Option<MessageSpan> {
        if self.heap.peek() > self.sorted.front() { self.heap.pop() } else { self.sorted.pop_front() }
    }

    /// Puts back messages that were taken. Those that were taken last must be put back first.
    #[inline]
    pub fn put_back(&mut self, span: MessageSpan) {
        match self.sorted.front_mut() {
            Some(next) if next.start.0 == span.end && next.standing == span.standing => next.start = span.start,
            _ => self.sorted.push_front(span),
        }
    }

    /// Drops the messages at the front that are gone, and returns the span that then comes first.
    pub fn first_waiting(&mut self, messages: &[QueuedMessage]) -> Option<MessageSpan> {
        loop {
            let span = self.pop()?;
            if let Some(start) = (span.start.0..span.end).find(|&index| !messages[index as usize].is_gone()) {
                let rest = MessageSpan { start: Reverse(start), ..span };
                self.put_back(rest);
                return Some(rest);
            }
        }
    }
}
