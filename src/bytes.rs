//! An aligned byte buffer, and large allocations.
#![allow(unsafe_code)]

mod pages;
mod threads;

use std::fmt;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::{ptr, slice};

pub(crate) use pages::{Prefault, STEP};
pub(crate) use threads::{SHARE, Shared, share};

use crate::error::Result;
use crate::limits::out_of_memory;

/// The alignment of every blob. It is the alignment of the widest stored number.
pub(crate) const ALIGN: usize = 16;

/// An allocation of this many bytes or more asks for huge pages, and returns an error instead of aborting if
/// memory runs out.
const LARGE: usize = 4 << 20;

/// A byte buffer that is aligned to 16, so that an archive in it can be read without a copy. It derefs to
/// `[u8]`.
#[derive(Default)]
pub struct Bytes {
    /// The memory of the buffer. The length of this vector is the buffer's capacity, so that every byte that
    /// the buffer may write lies inside an element.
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
        // The extra 1/256 leaves room for the archive's directory after a large manager, so that adding the
        // directory does not copy the manager again.
        let roomy = wanted.saturating_add(wanted / 256).max(self.capacity().saturating_mul(2));
        let mut blocks = allocate(roomy.div_ceil(ALIGN)).or_else(|_| allocate(wanted.div_ceil(ALIGN)))?;
        blocks.extend_from_slice(&self.blocks[..self.len.div_ceil(ALIGN)]);
        // SAFETY: the new length equals the vector's capacity, so it does not exceed it. The elements are
        // `MaybeUninit`, which is valid without being initialised.
        unsafe { blocks.set_len(blocks.capacity()) };
        self.blocks = blocks;
        Ok(())
    }

    #[inline]
    pub(crate) fn extend(&mut self, bytes: &[u8]) -> Result<()> {
        self.reserve(bytes.len())?;
        let end = self.start().wrapping_add(self.len);
        // SAFETY: `bytes` is a slice, so it can be read for its length. `reserve` made room for that many
        // bytes at `end`, and `start` may write them. The two do not overlap, because `self` is borrowed
        // mutably while `bytes` is alive. Bytes need no alignment.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), end, bytes.len()) };
        self.len += bytes.len();
        Ok(())
    }

    /// Appends `count` zeros and returns them.
    #[inline]
    pub(crate) fn extend_zeroed(&mut self, count: usize) -> Result<&mut [u8]> {
        self.reserve(count)?;
        let from = self.len;
        // SAFETY: `reserve` made room for `count` bytes after the first `from`, and `start` may write them.
        // Bytes need no alignment.
        unsafe { self.start().wrapping_add(from).write_bytes(0, count) };
        self.len += count;
        Ok(&mut self[from..])
    }

    /// Returns a pointer that may write anywhere in the capacity. It is valid until the buffer grows.
    #[inline]
    pub(crate) fn start(&mut self) -> *mut u8 {
        self.blocks.as_mut_ptr().cast()
    }

    /// # Safety
    /// `len` must not exceed the capacity, and the first `len` bytes must be initialised.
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
        // SAFETY: the first `len` bytes lie in the one allocation of `blocks` and are initialised, by the
        // invariant on `len`. A vector's pointer is never null. The slice borrows `self`, so nothing changes
        // or frees the bytes while it lives.
        unsafe { slice::from_raw_parts(self.blocks.as_ptr().cast(), self.len) }
    }
}

impl DerefMut for Bytes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the first `len` bytes lie in the one allocation of `blocks` and are initialised, by the
        // invariant on `len`. `start` is never null and may write them. The slice borrows `self` mutably, so
        // nothing else reaches the bytes while it lives.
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

/// Returns an empty vector with room for `len` elements. See [`LARGE`] for how a large one is treated.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn allocate<T>(len: usize) -> Result<Vec<T>> {
    if len.saturating_mul(size_of::<T>()) < LARGE { Ok(Vec::with_capacity(len)) } else { allocate_large(len) }
}

#[cold]
fn allocate_large<T>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    let mut vec = Vec::<T>::new();
    vec.try_reserve_exact(len).map_err(|_| out_of_memory(bytes))?;
    pages::advise_huge_pages(vec.as_mut_ptr().cast(), bytes);
    Ok(vec)
}
