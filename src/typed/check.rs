//! Validates a blob as a known type. rkyv's *window* tracks the bytes that no value has claimed yet, and bytecheck
//! checks the types that have no parts.
//!
//! This pass only says yes or no, which keeps it fast. The validator in `stored`, which follows a schema, accepts
//! the same blobs. It is run after a refusal to find the reason.

use std::alloc::Layout;
use std::ops::Range;

use bytecheck::CheckBytes;
use rkyv::rancor::{Failure, Strategy};
use rkyv::string::ArchivedString;
use rkyv::validation::ArchiveContext;
use rkyv::validation::archive::ArchiveValidator;

use super::cost::{memory_of, work_of};
use super::relayout::Relayout;
use crate::error::Error;
use crate::stack::{Pass, Room, SMALL};
use crate::stored::text::{inline_text_len, is_inline_ascii, is_long, is_short_ascii, long_text_len, long_text_offset};

/// The bytes are not a valid value, or they exceed a limit.
#[derive(Debug)]
pub struct Invalid;

impl From<Error> for Invalid {
    fn from(_: Error) -> Invalid {
        Invalid
    }
}

/// The outcome of a validation.
pub type Checked = Result<(), Invalid>;

/// The context that bytecheck needs to check a value.
pub(crate) type Window<'a> = Strategy<ArchiveValidator<'a>, Failure>;

/// The state of validating one blob.
pub struct Validator<'a> {
    window: ArchiveValidator<'a>,
    /// The start of the blob. Every pointer is derived from this one, because it may read the whole blob.
    start: *const u8,
    levels: u32,
    work_left: u64,
    memory: u64,
    fallible: bool,
    room: Room,
}

impl Pass for Validator<'_> {
    #[inline(always)]
    fn room(&self) -> &Room {
        &self.room
    }
}

/// A validated blob.
pub(crate) struct Accessed<'a, T: Relayout> {
    pub root: &'a T::Archived,
    /// The budget that is left after the work of validating the blob.
    pub budget: u64,
    /// An upper bound on the memory that reading the blob charges to the budget.
    pub memory: u64,
    /// Whether reading the blob can fail for a reason other than memory.
    pub fallible: bool,
}

#[inline]
pub(crate) fn access<T: Relayout>(blob: &[u8], depth: u32, budget: u64) -> Result<Accessed<'_, T>, Invalid> {
    let root = blob.as_ptr().wrapping_add(blob.len().checked_sub(size_of::<T::Archived>()).ok_or(Invalid)?);
    let mut validator = Validator::new(blob, depth, budget);
    validator.rows::<T>(root, 1)?;
    Ok(Accessed {
        // SAFETY: `rows` succeeded, so a valid, aligned `T::Archived` lies at `root`, inside the blob. The
        // reference borrows from `blob`, so the bytes cannot change.
        root: unsafe { &*root.cast() },
        budget: validator.work_left,
        memory: validator.memory,
        fallible: validator.fallible,
    })
}

/// Whether `bytes` start with `len` valid, aligned values of a flat type. The caller has applied the limits.
pub(super) fn are_valid_rows<T: Relayout>(bytes: &[u8], len: usize) -> bool {
    Validator::new(bytes, u32::MAX, u64::MAX).rows::<T>(bytes.as_ptr(), len).is_ok()
}

impl<'a> Validator<'a> {
    #[inline]
    fn new(blob: &'a [u8], depth: u32, budget: u64) -> Self {
        Validator {
            window: ArchiveValidator::new(blob),
            start: blob.as_ptr(),
            levels: depth.saturating_add(1),
            work_left: budget,
            memory: 0,
            fallible: false,
            room: Room::new(),
        }
    }

    /// Checks that `len` valid values lie at `first`, on bytes that nothing else has claimed.
    #[inline]
    pub(crate) fn rows<T: Relayout>(&mut self, first: *const u8, len: usize) -> Checked {
        if const { T::SHAPE.stored.flat && (T::SHAPE.stored.any_bytes || T::SHAPE.frames.borrowing <= SMALL) } {
            return self.check_rows::<T>(first, len);
        }
        self.descend(T::SHAPE.frames.borrowing, |validator| validator.check_rows::<T>(first, len))
    }

    #[inline]
    fn check_rows<T: Relayout>(&mut self, first: *const u8, len: usize) -> Checked {
        let first = self.start.with_addr(first.addr());
        let layout = Layout::array::<T::Archived>(len).map_err(|_| Invalid)?;
        let levels = self.levels;
        let inner_levels = levels.checked_sub(const { T::SHAPE.stored.levels() }).ok_or(Invalid)?;
        if const { T::SHAPE.stored.empties != 0 } {
            self.work_left = self.work_left.checked_sub(work_of::<T>(len)).ok_or(Invalid)?;
        }
        self.charge(memory_of::<T>(len));
        if const { T::SHAPE.fallible } {
            self.fallible = true;
        }
        self.claim(first, layout, |validator| {
            if const { !T::SHAPE.stored.any_bytes } {
                validator.levels = inner_levels;
                let mut is_valid = true;
                for index in 0..len {
                    // SAFETY: `claim` checked that all `len` values are aligned and inside the blob. `index` is
                    // less than `len`, so the offset stays in the blob and gives the aligned value that `__check`
                    // needs.
                    is_valid &= unsafe { T::__check(first.add(index * size_of::<T::Archived>()), validator) }.is_ok();
                    // Without a way out of the loop, the compiler checks many tags at once.
                    if !is_valid && const { size_of::<T::Archived>() > 2 } {
                        break;
                    }
                }
                validator.levels = levels;
                return if is_valid { Ok(()) } else { Err(Invalid) };
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn claim(&mut self, first: *const u8, layout: Layout, inside: impl FnOnce(&mut Self) -> Checked) -> Checked {
        let outer = self.enter(first, layout)?;
        inside(self)?;
        // SAFETY: `enter` has just returned `outer`.
        unsafe { self.leave(outer) }
    }

    /// Narrows the window to the bytes before a value, and returns the rest. Like the other functions here that know no
    /// type, it is not inlined in a dev build, where it would be compiled with the user's crate and not be optimised.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn enter(&mut self, first: *const u8, layout: Layout) -> Result<Range<usize>, Invalid> {
        let invalid = |_: Failure| Invalid;
        self.window.check_subtree_ptr(first, &layout).map_err(invalid)?;
        // SAFETY: `push_subtree_range` needs both ends to be inside the blob, which `check_subtree_ptr` has just
        // checked.
        unsafe { self.window.push_subtree_range(first, first.wrapping_add(layout.size())) }.map_err(invalid)
    }

    /// # Safety
    /// [`enter`](Self::enter) must have returned `outer`, for this validator.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn leave(&mut self, outer: Range<usize>) -> Checked {
        // SAFETY: `pop_subtree_range` needs a range that this same window returned, and the caller promises one.
        unsafe { self.window.pop_subtree_range(outer) }.map_err(|_: Failure| Invalid)
    }

    /// Checks a list, and returns its rows.
    ///
    /// # Safety
    /// `at` must point to 8 bytes of the blob, aligned to 4.
    #[inline]
    pub(crate) unsafe fn list<T: Relayout>(&mut self, at: *const u8) -> Result<&'a [T::Archived], Invalid> {
        // SAFETY: the caller promises 8 bytes of the blob at `at`, aligned to 4. `target` reads the first four, and
        // the length is the other four. Any bits are a valid `u32`.
        let (first, len) = unsafe { (target(at), at.add(4).cast::<u32>().read() as usize) };
        self.rows::<T>(first, len)?;
        // SAFETY: `rows` succeeded, so `len` valid, aligned values lie at `first`, inside the blob, which is
        // borrowed for `'a`.
        Ok(unsafe { std::slice::from_raw_parts(first.cast(), len) })
    }

    /// # Safety
    /// `at` must point to 4 bytes of the blob, aligned to 4.
    #[inline]
    pub(crate) unsafe fn boxed<T: Relayout>(&mut self, at: *const u8) -> Checked {
        // SAFETY: the caller promises 4 aligned bytes of the blob, and the whole blob is readable.
        self.rows::<T>(unsafe { target(at) }, 1)
    }

    /// # Safety
    /// `at` must be aligned for an `A`, and point to that many bytes of the blob. They need not be a valid `A`.
    #[inline]
    pub(crate) unsafe fn leaf<A: CheckBytes<Window<'a>>>(&mut self, at: *const u8) -> Checked {
        // SAFETY: `check_bytes` needs an aligned pointer to enough initialised bytes for an `A`. The caller
        // promises the alignment and the size, and every byte of a blob is initialised.
        unsafe { A::check_bytes(at.cast(), Strategy::wrap(&mut self.window)) }.map_err(|_| Invalid)
    }

    /// Checks a string. Short ASCII, as most names are, is accepted without bytecheck.
    ///
    /// # Safety
    /// `at` must point to 8 bytes of the blob, aligned to 4.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) unsafe fn text(&mut self, at: *const u8) -> Checked {
        // SAFETY: the caller promises 8 bytes of the blob at `at`, and this read needs no alignment.
        let word = unsafe { at.cast::<u64>().read_unaligned() };
        if !is_long(word) {
            self.charge(inline_text_len(word) as u64);
            if is_inline_ascii(word) {
                return Ok(());
            }
        } else {
            let len = long_text_len(word);
            let first = at.wrapping_offset(long_text_offset(word));
            self.charge(len as u64);
            let layout = Layout::array::<u8>(len).map_err(|_| Invalid)?;
            self.window.check_subtree_ptr(first, &layout).map_err(|_: Failure| Invalid)?;
            // SAFETY: `check_subtree_ptr` has just found all `len` bytes at `first` to be inside the blob.
            if is_short_ascii(unsafe { std::slice::from_raw_parts(first, len) }) {
                return self.claim(first, layout, |_| Ok(()));
            }
        }
        // SAFETY: an `ArchivedString` has 8 bytes and an alignment of 4, which is what the caller promises.
        unsafe { self.leaf::<ArchivedString>(at) }
    }

    /// Counts memory that reading will allocate.
    #[inline(always)]
    pub(crate) fn charge(&mut self, bytes: u64) {
        self.memory = self.memory.saturating_add(bytes);
    }
}

/// # Safety
/// `at` must point to 4 readable, initialised bytes, aligned to 4.
#[inline(always)]
unsafe fn target(at: *const u8) -> *const u8 {
    // SAFETY: the caller promises 4 aligned, initialised bytes, and any bits are a valid `i32`.
    at.wrapping_offset(unsafe { at.cast::<i32>().read() } as isize)
}
