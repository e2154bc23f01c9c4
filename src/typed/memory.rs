//! Quick ways to move a few bytes, and to have them in the processor's cache in time.

use std::ptr;

/// How many rows ahead of its work a loop asks for memory.
pub(crate) const AHEAD: usize = 12;

/// Starts to fetch the memory at `address` into the cache. Any address is allowed.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch reads nothing that the program can see and never faults, and every x86-64 processor has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Copies `len` bytes. The few bytes of a typical name need no call to `memcpy`.
///
/// # Safety
/// `from` must be readable and `to` must be writable for `len` bytes, and the two must not overlap.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn copy_short(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: every arm passes a `width` of at most `len`, so both `0..width` and `len - width..len` lie within the
    // `len` bytes that the caller promises. Bytes need no alignment.
    unsafe {
        let ends = |width: usize| {
            ptr::copy_nonoverlapping(from, to, width);
            ptr::copy_nonoverlapping(from.add(len - width), to.add(len - width), width);
        };
        match len {
            33.. => ptr::copy_nonoverlapping(from, to, len),
            17.. => ends(16),
            8.. => ends(8),
            4.. => ends(4),
            2.. => ends(2),
            1 => ends(1),
            0 => {}
        }
    }
}
