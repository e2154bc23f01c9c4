//! Shares work on a large range of memory between threads.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::thread::in_parallel;

/// How many bytes a thread takes at a time. It is the size of a huge page, so that threads seldom wait for each
/// other's page faults.
pub(crate) const SHARE: usize = 2 << 20;

/// A thread is started only for this many shares, since less work is done before the thread is running.
const SHARES_PER_THREAD: usize = 2;

/// Cuts `0..len` into ranges of `step`, and calls `work` once for each, on up to `threads` threads of which the
/// caller's is one. Returns whether every call returned true, and stops early if one does not.
///
/// Every thread has ended when this returns. One that cannot be started leaves its work to the others.
pub(crate) fn share(threads: usize, len: usize, step: usize, work: &(dyn Fn(Range<usize>) -> bool + Sync)) -> bool {
    let (next, has_failed, shares) = (AtomicUsize::new(0), AtomicBool::new(false), len.div_ceil(step));
    let take_shares = || {
        while !has_failed.load(Ordering::Relaxed) {
            let index = next.fetch_add(1, Ordering::Relaxed);
            if index >= shares {
                break;
            }
            let start = index * step;
            if !work(start..start + step.min(len - start)) {
                has_failed.store(true, Ordering::Relaxed);
            }
        }
    };
    match threads.min(shares / SHARES_PER_THREAD) {
        0 | 1 => take_shares(),
        threads => in_parallel(threads - 1, &take_shares),
    }
    !has_failed.into_inner()
}

/// An address that the threads of [`share`] may all hold. Each use of it needs its own proof that no two threads
/// touch the same bytes.
#[derive(Clone, Copy)]
pub(crate) struct Shared(*mut u8);

// SAFETY: the type gives no access to memory. It only hands out a raw pointer, which takes unsafe code to use.
unsafe impl Sync for Shared {}

impl Shared {
    pub fn new(start: *const u8) -> Shared {
        Shared(start.cast_mut())
    }

    pub fn at(&self, offset: usize) -> *mut u8 {
        self.0.wrapping_add(offset)
    }
}
