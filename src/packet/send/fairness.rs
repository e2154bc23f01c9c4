//! Chooses the order of each flush, so that neither urgent nor old messages starve.
//!
//! Sending by priority alone can starve a low priority for ever. Sending by rank alone lets a large
//! transfer or a long backlog age past everything, and then hold urgent messages up until it is done.
//!
//! So flushes go by priority for as long as the *eldest* message, which is the one with the highest
//! rank, is served well enough by what the others leave. If it is not, the next flush goes by rank. If
//! that flush makes a higher priority wait, the three after it go by priority again.

use super::queue::{Queue, QueuedMessage, Score, SendOrder};
use crate::packet::config::Config;

/// Old messages are entitled to one part in this many of what is sent.
const SHARE: u32 = 4;

/// What a flush has sent so far.
#[derive(Clone, Copy)]
struct Served {
    /// The lowest priority that was sent, or that had the first chance to be.
    lowest_priority: Score,
    /// The bytes that went to messages of the background.
    background_bytes: usize,
    /// Whether a message of the background was sent that ranks at least as high as the eldest.
    reached_eldest: bool,
}

impl Served {
    const NOTHING: Served = Served { lowest_priority: Score::MAX, background_bytes: 0, reached_eldest: false };
}

pub(crate) struct Fairness {
    /// The order of the current flush, or between flushes that of the next.
    pub order: SendOrder,
    /// The priority and the rank of the eldest message that the previous flush left waiting.
    eldest: Option<(Score, Score)>,
    /// How many more flushes must go by priority before one may go by rank.
    turns_owed: u32,
    served: Served,
}

impl Fairness {
    pub fn new() -> Fairness {
        Fairness { order: SendOrder::ByPriority, eldest: None, turns_owed: 0, served: Served::NOTHING }
    }

    /// Whether this flush can take messages in another order than that of their ranks.
    pub fn departs_from_rank(&self) -> bool {
        self.order == SendOrder::ByPriority && self.eldest.is_some()
    }

    /// Whether a priority belongs to the *background*, which is the eldest message's priority and all below it.
    #[inline(always)]
    fn is_background(&self, priority: Score) -> bool {
        self.eldest.is_some_and(|(eldest, _)| priority <= eldest)
    }

    pub fn begin_flush(&mut self, queue: &mut Queue) {
        queue.begin_flush(self.order);
        self.served = Served::NOTHING;
        if self.order == SendOrder::ByRank
            && let Some(first) = queue.lined_up(0)
        {
            self.served.lowest_priority = queue.messages[first as usize].priority;
        }
    }

    /// Records that some messages were sent, or a part of one, in this many bytes together.
    pub fn record<'a>(&mut self, messages: impl Iterator<Item = &'a QueuedMessage>, bytes: usize) {
        let Some((_, eldest_rank)) = self.eldest else { return };
        let (mut weight, mut background_weight) = (0, 0);
        for message in messages {
            self.served.lowest_priority = self.served.lowest_priority.min(message.priority);
            weight += u64::from(message.weight);
            if self.is_background(message.priority) {
                background_weight += u64::from(message.weight);
                self.served.reached_eldest |= message.rank >= eldest_rank;
            }
        }
        // Messages share the bytes of a batch, so their weights stand in for their sizes.
        self.served.background_bytes += (bytes as u64 * background_weight).checked_div(weight).unwrap_or(0) as usize;
    }

    /// Ends a flush, and chooses the order of the next. `sent` is the bytes of the flush, or `None` if
    /// its budget was too small to count as anyone's turn.
    pub fn end_flush(&mut self, queue: &mut Queue, config: &Config, sent: Option<usize>) {
        queue.end_lineup();
        if queue.len() == 0 {
            *self = Fairness::new();
            return queue.expire();
        }
        let Served { lowest_priority, background_bytes, reached_eldest } = self.served;
        if let Some(sent) = sent {
            let held_up = |first: &QueuedMessage| first.priority > lowest_priority;
            self.turns_owed = match self.order {
                SendOrder::ByRank if queue.first_waiting(SendOrder::ByPriority).is_some_and(held_up) => SHARE - 1,
                _ => self.turns_owed.saturating_sub(1),
            };
            let is_served = reached_eldest && background_bytes >= sent / SHARE as usize;
            let is_starving = self.eldest.is_some() && !is_served && config.aging > 0.0;
            self.order = if is_starving && self.turns_owed == 0 { SendOrder::ByRank } else { SendOrder::ByPriority };
        }
        queue.expire();
        self.eldest = queue.first_waiting(SendOrder::ByRank).map(|eldest| (eldest.priority, eldest.rank));
    }
}
