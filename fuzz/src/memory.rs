//! Counts what each thread has allocated, so that a call can be held to its memory limit.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// What any call may allocate beyond its limit: the description of a type at its first use, an
/// archive's directory, and the text of an error. The limit does not cover these.
pub const SLACK: usize = 64 << 10;

/// What an upgrade may allocate beyond that. The limit leaves the first 256 KiB each of the stored
/// schema, the plan and the report uncounted.
pub const UPGRADE_OVERHEAD: usize = 3 * (256 << 10);

thread_local! {
    /// It can be negative, since a thread may free what another has allocated.
    static LIVE: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: both calls go to the system's allocator unchanged. The counters have no destructor and need
// no allocation, so using them neither unwinds nor comes back here. The default `realloc` calls these
// two, and so counts the old block and the new one together.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE.set(LIVE.get().wrapping_add_unsigned(layout.size()));
        PEAK.set(PEAK.get().max(LIVE.get()));
        // SAFETY: the caller's contract is the same as that of the system's allocator.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.set(LIVE.get().wrapping_sub_unsigned(layout.size()));
        // SAFETY: the caller says that `alloc` gave this pointer for this layout, so the system did.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Makes a call, and panics if the memory that it held at any moment passed `limit` and [`SLACK`].
#[track_caller]
pub fn within<R>(limit: usize, call: impl FnOnce() -> R) -> R {
    let before = LIVE.get();
    let outer_peak = PEAK.replace(before);
    let result = call();
    let peak = PEAK.get().abs_diff(before);
    PEAK.set(PEAK.get().max(outer_peak));
    assert!(peak <= limit + SLACK, "the call held {peak} bytes, and may hold {limit} and a slack of {SLACK}");
    result
}
