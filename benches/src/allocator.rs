//! The system allocator, which on request counts, or gives everyone huge pages.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

static COUNTING: AtomicBool = AtomicBool::new(false);
static HUGE_PAGES: AtomicBool = AtomicBool::new(false);
static LIVE: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);
static CALLS: AtomicUsize = AtomicUsize::new(0);

/// What some work allocated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The most bytes that were live at once, beyond those that were before.
    pub peak: usize,
    /// How often memory was asked for.
    pub calls: usize,
}

/// Runs `work`, and counts what it allocates. Nothing is counted, or slowed, at other times.
pub fn measure<R>(work: impl FnOnce() -> R) -> (R, Usage) {
    LIVE.store(0, Relaxed);
    PEAK.store(0, Relaxed);
    CALLS.store(0, Relaxed);
    COUNTING.store(true, Relaxed);
    let result = work();
    COUNTING.store(false, Relaxed);
    (result, Usage { peak: PEAK.load(Relaxed).unsigned_abs(), calls: CALLS.load(Relaxed) })
}

/// Drops a value, and returns the bytes that this frees.
pub fn held_by<T>(value: T) -> usize {
    measure(|| drop(value));
    LIVE.load(Relaxed).unsigned_abs()
}

/// Whether every large allocation asks for huge pages, as relayout's own do.
pub fn set_huge_pages(on: bool) {
    HUGE_PAGES.store(on, Relaxed);
}

/// Refuses huge pages to the whole process from now on, whoever asks for them.
#[cfg(target_os = "linux")]
pub fn refuse_huge_pages() -> std::io::Result<()> {
    let (on, unused): (libc::c_ulong, libc::c_ulong) = (1, 0);
    // SAFETY: this option takes four integers and no pointer, and changes the content of no page.
    let status = unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, on, unused, unused, unused) };
    if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

/// Fails, because only Linux has this setting.
#[cfg(not(target_os = "linux"))]
pub fn refuse_huge_pages() -> std::io::Result<()> {
    Err(std::io::Error::other("only Linux can be told to refuse huge pages"))
}

struct Allocator;

#[inline]
fn note(pointer: *mut u8, old_size: usize, size: usize) -> *mut u8 {
    if COUNTING.load(Relaxed) {
        let change = size as isize - old_size as isize;
        PEAK.fetch_max(LIVE.fetch_add(change, Relaxed) + change, Relaxed);
        CALLS.fetch_add(usize::from(size > 0), Relaxed);
    }
    #[cfg(target_os = "linux")]
    if size >= 4 << 20 && HUGE_PAGES.load(Relaxed) {
        let before = pointer.addr() % 4096;
        // SAFETY: this advice changes neither the content nor the protection of any page.
        unsafe { libc::madvise(pointer.wrapping_sub(before).cast(), before + size, libc::MADV_HUGEPAGE) };
    }
    pointer
}

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        note(unsafe { System.alloc(layout) }, 0, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        note(unsafe { System.alloc_zeroed(layout) }, 0, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's contract.
        note(unsafe { System.realloc(pointer, layout, size) }, layout.size(), size)
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(note(pointer, layout.size(), 0), layout) }
    }
}
