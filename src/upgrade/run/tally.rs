//! Counts how often each change happens, and can take back the counts for a value that is given up.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::split::Event;
use crate::stored::{NodeId, Raw};

/// The position of a counter in the tally.
pub(super) type CounterId = usize;

/// The most parts of one dropped field that are reported separately. Any others count for the field itself.
const MAX_PARTS: usize = 64;

/// The counts of one load, for all its plans.
#[derive(Default)]
pub(super) struct Tally {
    counts: RefCell<Counts>,
    /// For each counter of resets, why its first value was refused.
    reasons: RefCell<BTreeMap<CounterId, String>>,
    /// For the counter of each dropped field, the counters for the parts that hooks left behind, by path.
    parts: RefCell<BTreeMap<CounterId, BTreeMap<String, CounterId>>>,
    /// What cannot be counted until all fields of a struct are made.
    pub pending: RefCell<Vec<Pending>>,
}

/// Something that happened to the stored value of the type `node` at `at`.
pub(super) struct Pending {
    pub at: usize,
    pub node: NodeId,
    pub event: Event,
    pub is_settled: Cell<bool>,
}

impl Pending {
    pub fn new(raw: Raw<'_>, event: Event) -> Pending {
        Pending { at: raw.at, node: raw.node, event, is_settled: Cell::new(false) }
    }

    pub fn key(&self) -> (usize, NodeId) {
        (self.at, self.node)
    }
}

#[derive(Default)]
struct Counts {
    counters: Vec<Counter>,
    /// How many attempts are open, one inside the other.
    depth: u32,
    /// The counters as they were before an open attempt first changed them.
    saved: Vec<(CounterId, Counter)>,
}

#[derive(Clone, Copy, Default)]
struct Counter {
    count: u64,
    /// The depth of the innermost open attempt that has saved it, or 0.
    saved_at: u32,
}

/// An attempt to make a value that may be given up. It must be passed to [`Tally::end`].
#[must_use]
pub(super) struct Attempt {
    first_saved: usize,
    first_pending: usize,
}

impl Tally {
    /// Adds `count` counters, and returns the first.
    pub fn extend(&self, count: usize) -> CounterId {
        let counters = &mut self.counts.borrow_mut().counters;
        counters.resize(counters.len() + count, Counter::default());
        counters.len() - count
    }

    #[inline]
    pub fn add(&self, id: CounterId, values: u64) {
        let Counts { counters, depth, saved } = &mut *self.counts.borrow_mut();
        let counter = &mut counters[id];
        if counter.saved_at != *depth {
            rarely(|| {
                saved.push((id, *counter));
                counter.saved_at = *depth;
            });
        }
        counter.count = counter.count.saturating_add(values);
    }

    pub fn count(&self, id: CounterId) -> u64 {
        self.counts.borrow().counters[id].count
    }

    #[inline]
    pub fn begin(&self) -> Attempt {
        let counts = &mut *self.counts.borrow_mut();
        counts.depth += 1;
        Attempt { first_saved: counts.saved.len(), first_pending: self.pending.borrow().len() }
    }

    /// Ends the innermost attempt. Unless its value `is_kept`, its counts are taken back.
    #[inline]
    pub fn end(&self, Attempt { first_saved, first_pending }: Attempt, is_kept: bool) {
        if !is_kept {
            self.pending.borrow_mut().truncate(first_pending);
        }
        let Counts { counters, depth, saved } = &mut *self.counts.borrow_mut();
        *depth -= 1;
        let mut still_saved = first_saved;
        for index in first_saved..saved.len() {
            let (id, before) = saved[index];
            if !is_kept {
                counters[id] = before;
                continue;
            }
            // The attempt around this one takes over the saved count, unless it has an older one.
            counters[id].saved_at = *depth;
            if before.saved_at != *depth {
                saved[still_saved] = (id, before);
                still_saved += 1;
            }
        }
        saved.truncate(still_saved);
    }

    /// Remembers why a value is reset, if it is the first that the counter counts.
    pub fn explain(&self, id: CounterId, reason: impl FnOnce() -> String) {
        if self.count(id) == 0 {
            self.reasons.borrow_mut().insert(id, reason());
        }
    }

    pub fn reason(&self, id: CounterId) -> Option<String> {
        self.reasons.borrow().get(&id).cloned()
    }

    /// The counter for a part of the dropped field that `whole` counts.
    pub fn part(&self, whole: CounterId, path: String) -> CounterId {
        let mut all = self.parts.borrow_mut();
        let parts = all.entry(whole).or_default();
        if path.is_empty() || (parts.len() >= MAX_PARTS && !parts.contains_key(&path)) {
            return whole;
        }
        *parts.entry(path).or_insert_with(|| self.extend(1))
    }

    /// The paths and counters of the parts of a dropped field.
    pub fn parts(&self, whole: CounterId) -> Vec<(String, CounterId)> {
        let parts = self.parts.borrow();
        parts.get(&whole).into_iter().flatten().map(|(path, &id)| (path.clone(), id)).collect()
    }
}

/// Runs `work`, and tells the optimiser that the calling branch is seldom taken.
#[cold]
fn rarely(work: impl FnOnce()) {
    work();
}
