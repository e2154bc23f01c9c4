//! Validates a blob as a known type, with rkyv's window and bytecheck's leaves.
//!
//! It only says yes or no, which keeps it fast. The walk by schema accepts the same blobs, and is
//! asked for the reason.

use std::alloc::Layout;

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

/// The bytes are not a valid value, or pass a limit.
#[derive(Debug)]
pub struct Invalid;

impl From<Error> for Invalid {
    fn from(_: Error) -> Invalid {
        Invalid
    }
}

/// The outcome of a validation.
pub type Checked = Result<(), Invalid>;

/// What a leaf is checked with.
pub(crate) type Window<'a> = Strategy<ArchiveValidator<'a>, Failure>;

/// The state of validating one blob.
pub struct Validator<'a> {
    window: ArchiveValidator<'a>,
    /// Every pointer is derived from this one, which may read the whole blob.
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
    /// What is left of the budget after the work of walking it.
    pub budget: u64,
    /// At least what reading it charges to the budget.
    pub memory: u64,
    /// Reading it may fail for another reason than memory.
    pub fallible: bool,
}

#[inline]
pub(crate) fn access<T: Relayout>(blob: &[u8], depth: u32, budget: u64) -> Result<Accessed<'_, T>, Invalid> {
    let root = blob.as_ptr().wrapping_add(blob.len().checked_sub(size_of::<T::Archived>()).ok_or(Invalid)?);
    let mut validator = Validator {
        window: ArchiveValidator::new(blob),
        start: blob.as_ptr(),
        levels: depth.saturating_add(1),
        work_left: budget,
        memory: 0,
        fallible: false,
        room: Room::new(),
    };
    validator.rows::<T>(root, 1)?;
    Ok(Accessed {
        // SAFETY: `rows` found a valid, aligned value there, inside the blob.
        root: unsafe { &*root.cast() },
        budget: validator.work_left,
        memory: validator.memory,
        fallible: validator.fallible,
    })
}

impl<'a> Validator<'a> {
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
                for index in 0..len {
                    // SAFETY: the claim showed that all `len` values are in the blob and aligned.
                    unsafe { T::__check(first.add(index * size_of::<T::Archived>()), validator)? };
                }
                validator.levels = levels;
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn claim(&mut self, first: *const u8, layout: Layout, inside: impl FnOnce(&mut Self) -> Checked) -> Checked {
        let invalid = |_: Failure| Invalid;
        self.window.check_subtree_ptr(first, &layout).map_err(invalid)?;
        // SAFETY: both ends were just found to be in the blob.
        let outer = unsafe { self.window.push_subtree_range(first, first.wrapping_add(layout.size())) };
        let outer = outer.map_err(invalid)?;
        inside(self)?;
        // SAFETY: the range is the one that this window just returned.
        unsafe { self.window.pop_subtree_range(outer) }.map_err(invalid)
    }

    /// Checks a list, and returns its rows.
    ///
    /// # Safety
    /// `at` is 8 aligned bytes of the blob.
    #[inline]
    pub(crate) unsafe fn list<T: Relayout>(&mut self, at: *const u8) -> Result<&'a [T::Archived], Invalid> {
        // SAFETY: the caller's contract.
        let (first, len) = unsafe { (target(at), at.add(4).cast::<u32>().read() as usize) };
        self.rows::<T>(first, len)?;
        // SAFETY: `rows` found `len` valid values there.
        Ok(unsafe { std::slice::from_raw_parts(first.cast(), len) })
    }

    /// # Safety
    /// `at` is 4 aligned bytes of the blob.
    #[inline]
    pub(crate) unsafe fn boxed<T: Relayout>(&mut self, at: *const u8) -> Checked {
        // SAFETY: the caller's contract.
        self.rows::<T>(unsafe { target(at) }, 1)
    }

    /// # Safety
    /// `at` is an aligned `A` of the blob, valid or not.
    #[inline]
    pub(crate) unsafe fn leaf<A: CheckBytes<Window<'a>>>(&mut self, at: *const u8) -> Checked {
        // SAFETY: the caller's contract.
        unsafe { A::check_bytes(at.cast(), Strategy::wrap(&mut self.window)) }.map_err(|_| Invalid)
    }

    /// Checks a string. Short ASCII, as most names are, is accepted without bytecheck.
    ///
    /// # Safety
    /// `at` is 8 aligned bytes of the blob.
    #[inline]
    pub(crate) unsafe fn text(&mut self, at: *const u8) -> Checked {
        // SAFETY: the caller's contract.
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
            // SAFETY: the window holds all `len` bytes.
            if is_short_ascii(unsafe { std::slice::from_raw_parts(first, len) }) {
                return self.claim(first, layout, |_| Ok(()));
            }
        }
        // SAFETY: the caller's contract.
        unsafe { self.leaf::<ArchivedString>(at) }
    }

    /// Counts memory that reading will allocate.
    #[inline(always)]
    pub(crate) fn charge(&mut self, bytes: u64) {
        self.memory = self.memory.saturating_add(bytes);
    }
}

/// # Safety
/// `at` is 4 aligned, readable bytes.
#[inline(always)]
unsafe fn target(at: *const u8) -> *const u8 {
    // SAFETY: the caller's contract.
    at.wrapping_offset(unsafe { at.cast::<i32>().read() } as isize)
}
