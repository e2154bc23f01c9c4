//! An aligned byte buffer, and large allocations.
#![allow(unsafe_code)]

use std::fmt;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::{ptr, slice};

use crate::error::Result;
use crate::limits::out_of_memory;

/// The alignment of every blob: that of the widest stored number.
pub(crate) const ALIGN: usize = 16;

/// From this size on, an allocation may fail with an error and is given huge pages.
const LARGE: usize = 4 << 20;

/// Bytes aligned to 16, so that an archive in them is read without a copy. Derefs to `[u8]`.
#[derive(Default)]
pub struct Bytes {
    /// Its length is the capacity of the buffer, so that growing keeps every byte.
    blocks: Vec<MaybeUninit<Block>>,
    /// Invariant: the first `len` bytes of `blocks` exist and are initialised.
    len: usize,
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Block([u8; ALIGN]);

impl Bytes {
    /// An empty buffer, which allocates nothing.
    pub const fn new() -> Bytes {
        Bytes { blocks: Vec::new(), len: 0 }
    }

    /// The bytes it can hold without allocating.
    pub fn capacity(&self) -> usize {
        self.blocks.len() * ALIGN
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Result<Bytes> {
        let mut copy = Bytes::new();
        copy.extend(bytes)?;
        Ok(copy)
    }

    #[inline]
    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    #[inline]
    pub(crate) fn reserve(&mut self, additional: usize) -> Result<()> {
        if additional > self.capacity() - self.len {
            return self.grow(self.len.saturating_add(additional));
        }
        Ok(())
    }

    fn grow(&mut self, wanted: usize) -> Result<()> {
        // The slack lets a directory follow a big manager without moving it.
        let roomy = wanted.saturating_add(wanted / 256).max(self.capacity().saturating_mul(2));
        let mut blocks = allocate(roomy.div_ceil(ALIGN)).or_else(|_| allocate(wanted.div_ceil(ALIGN)))?;
        blocks.extend_from_slice(&self.blocks[..self.len.div_ceil(ALIGN)]);
        // SAFETY: the length is within the capacity, and `MaybeUninit` needs no initialising.
        unsafe { blocks.set_len(blocks.capacity()) };
        self.blocks = blocks;
        Ok(())
    }

    #[inline]
    pub(crate) fn extend(&mut self, bytes: &[u8]) -> Result<()> {
        self.reserve(bytes.len())?;
        let end = self.start().wrapping_add(self.len);
        // SAFETY: `reserve` made room at `end`, and `&mut self` rules out overlap with `bytes`.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), end, bytes.len()) };
        self.len += bytes.len();
        Ok(())
    }

    /// Appends `count` zeros and returns them.
    #[inline]
    pub(crate) fn extend_zeroed(&mut self, count: usize) -> Result<&mut [u8]> {
        self.reserve(count)?;
        let from = self.len;
        // SAFETY: `reserve` made room for `count` bytes after `from`.
        unsafe { self.start().wrapping_add(from).write_bytes(0, count) };
        self.len += count;
        Ok(&mut self[from..])
    }

    /// A pointer that may write the whole capacity, until the buffer grows.
    #[inline]
    pub(crate) fn start(&mut self) -> *mut u8 {
        self.blocks.as_mut_ptr().cast()
    }

    /// # Safety
    /// The first `len` bytes are within the capacity and initialised.
    #[inline]
    pub(crate) unsafe fn set_len(&mut self, len: usize) {
        debug_assert!(len <= self.capacity());
        self.len = len;
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the invariant on `len`.
        unsafe { slice::from_raw_parts(self.blocks.as_ptr().cast(), self.len) }
    }
}

impl DerefMut for Bytes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the invariant on `len`.
        unsafe { slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<&[u8]> for Bytes {
    /// Copies the bytes. Like `Vec`, it does not return if memory runs out.
    fn from(bytes: &[u8]) -> Bytes {
        Bytes::copy_of(bytes).unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::for_value(bytes)))
    }
}

impl Clone for Bytes {
    fn clone(&self) -> Bytes {
        Bytes::from(&**self)
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Bytes) -> bool {
        **self == **other
    }
}

impl Eq for Bytes {}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// An empty vector with room for `len` elements.
#[inline]
pub(crate) fn allocate<T>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    if bytes < LARGE {
        return Ok(Vec::with_capacity(len));
    }
    let mut vec = Vec::<T>::new();
    vec.try_reserve_exact(len).map_err(|_| out_of_memory(bytes))?;
    advise_huge_pages(vec.as_mut_ptr().cast(), bytes);
    Ok(vec)
}

/// Page faults, not copying, dominate the filling of a big new allocation.
#[cfg(target_os = "linux")]
fn advise_huge_pages(start: *mut u8, len: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    let whole = len.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    // SAFETY: this advice changes neither the content nor the protection of any page. A kernel
    // without huge pages returns an error, which costs only speed.
    unsafe { libc::madvise(start.wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages(_: *mut u8, _: usize) {}
