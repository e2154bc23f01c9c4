//! Maps a file for reading, and parts of it for private changes.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{Mmap, MmapOptions, MmapRaw};

use super::file;
use crate::error::{Error, Result};

/// The most files that mappings keep open. A process may map many thousands of files, but on some systems it may have
/// only 256 open.
const MAX_OPEN_FILES: usize = 64;

static OPEN_FILES: AtomicUsize = AtomicUsize::new(0);

/// A whole file in memory. Invariant: no process changes or shortens the file while this lives, or while anything
/// that [`private_copy`](Mapping::private_copy) returned does.
pub(super) struct Mapping {
    map: Mmap,
    /// The file is kept open for later mappings, because by then its path may name another.
    file: Option<File>,
}

impl Mapping {
    /// # Safety
    /// The caller must uphold the invariant of the type.
    pub unsafe fn new(path: &Path) -> Result<Mapping> {
        let (file, len) = file::open(path)?;
        let mut options = MmapOptions::new();
        // With the length at hand, memmap2 need not ask the system for it again.
        if let Some(len) = len.and_then(|len| usize::try_from(len).ok()) {
            options.len(len);
        }
        // SAFETY: `map` requires that the file is neither changed nor shortened while it is mapped, and the caller
        // promises that. The length is the file's own.
        let map = unsafe { options.map(&file) }.map_err(|error| Error::io("map", path, error))?;
        let count_in = |count| (count < MAX_OPEN_FILES).then_some(count + 1);
        let is_kept = OPEN_FILES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, count_in).is_ok();
        Ok(Mapping { map, file: is_kept.then_some(file) })
    }

    /// Maps the bytes of `part` again, so that a change to them copies its page and never reaches the file. Returns
    /// `None` if `part` is not in this mapping, or if the file cannot be mapped again.
    pub fn private_copy<T>(&self, part: &[T]) -> Option<MmapRaw> {
        let (offset, len) = (part.as_ptr().addr().checked_sub(self.map.as_ptr().addr())?, size_of_val(part));
        let file = self.file.as_ref().filter(|_| len <= self.map.len().saturating_sub(offset))?;
        // SAFETY: the range lies inside the file, which by the invariant is neither changed nor shortened while the
        // new mapping lives.
        unsafe { MmapOptions::new().offset(offset as u64).len(len).map_copy(file) }.ok().map(MmapRaw::from)
    }
}

impl Deref for Mapping {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.map
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.file.is_some() {
            OPEN_FILES.fetch_sub(1, Ordering::Relaxed);
        }
    }
}
