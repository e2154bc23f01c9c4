//! Asks the system for the pages of a large allocation. Filling new memory otherwise spends more time on page
//! faults than on copying.

/// How many bytes are faulted in at once. The kernel zeroes them, so they should still be in the second-level cache
/// when they are filled.
pub(crate) const STEP: usize = 512 << 10;

/// Faults the pages of a range in, a step ahead of the code that fills it from front to back.
pub(crate) struct Prefault {
    start: *mut u8,
    len: usize,
    /// The bytes before this offset need no more attention.
    done: usize,
}

impl Prefault {
    /// A range that is shorter than one step is left alone.
    #[inline]
    pub fn new(start: *mut u8, len: usize) -> Prefault {
        Prefault { start, len, done: if len < STEP { len } else { 0 } }
    }

    /// Prepares a whole range at once.
    ///
    /// # Safety
    /// The range must be writable and hold nothing that is needed, and no other thread may be using it.
    #[cold]
    pub unsafe fn all(start: *mut u8, len: usize) {
        // SAFETY: this is the first call, and the caller promises what that needs.
        unsafe { Prefault::new(start, len).reach(len) };
    }

    /// Prepares the first `end` bytes for being written.
    ///
    /// # Safety
    /// The range must be writable. Its bytes from the `end` of the last call on, or all of them in the first call,
    /// must hold nothing that is needed, and no other thread may be using them.
    #[inline]
    pub unsafe fn reach(&mut self, end: usize) {
        /// Memory that the allocator has used before comes in long runs, so it is probed less often.
        const SKIP: usize = 4 * STEP;
        while self.done < end.min(self.len) {
            let count = STEP.min(self.len - self.done);
            // SAFETY: these bytes lie in the range, and there is at least one. `done` is not below the `end` of the
            // last call, so the caller promises that they may be overwritten.
            let was_new = unsafe { populate(self.start.wrapping_add(self.done), count) };
            self.done += if was_new { STEP } else { SKIP };
        }
    }
}

/// Faults pages in with one call, which is cheaper than a fault for each. That call is slow on pages that are there
/// already, so one page is tried first. Returns whether that page was new.
///
/// # Safety
/// `len` must not be 0. That many bytes at `start` must be writable and hold nothing that is needed, and no other
/// thread may be using them.
#[cfg(all(target_os = "linux", not(miri)))]
unsafe fn populate(start: *mut u8, len: usize) -> bool {
    /// `MADV_POPULATE_WRITE`, which older releases of the `libc` crate do not name for every target.
    const POPULATE_WRITE: libc::c_int = 23;
    let faults = || {
        let mut usage = std::mem::MaybeUninit::<libc::rusage>::zeroed();
        // SAFETY: `usage` is writable room for a `rusage`. That holds only integers, so it is valid even if the call
        // fails and leaves the zeros.
        unsafe {
            libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
            usage.assume_init().ru_minflt
        }
    };
    let before = faults();
    // SAFETY: `len` is not 0, so this is the last of the bytes that the caller lets this function overwrite.
    unsafe { start.add(len - 1).write_volatile(0) };
    if faults() == before {
        return false;
    }
    // SAFETY: `sysconf` has no precondition. The advice changes neither the content nor the protection of any page,
    // so it is harmless for the bytes in front of `start` too. A kernel before Linux 5.14 returns an error, which
    // costs only speed.
    unsafe {
        let page = usize::try_from(libc::sysconf(libc::_SC_PAGESIZE)).unwrap_or(1);
        let lead = start.addr().checked_rem(page).unwrap_or(0);
        libc::madvise(start.wrapping_sub(lead).cast(), lead + len, POPULATE_WRITE);
    }
    true
}

#[cfg(not(all(target_os = "linux", not(miri))))]
unsafe fn populate(_: *mut u8, _: usize) -> bool {
    false
}

/// Asks the kernel to back an allocation with huge pages.
#[cfg(target_os = "linux")]
pub(super) fn advise_huge_pages(start: *mut u8, len: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    let whole = len.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    // SAFETY: `MADV_HUGEPAGE` changes neither the content nor the protection of any page, so it is harmless
    // for any range of addresses. If the kernel has no huge pages the call returns an error, which costs only
    // speed.
    unsafe { libc::madvise(start.wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
pub(super) fn advise_huge_pages(_: *mut u8, _: usize) {}
