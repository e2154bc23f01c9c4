//! The peers' files, which are in the page cache.

use std::fs::{self, File};
use std::path::Path;

/// Writes a file and syncs it, so that the system does not write it out during a race.
pub fn write(path: &Path, bytes: &[u8]) {
    fs::write(path, bytes).unwrap();
    File::options().write(true).open(path).unwrap().sync_all().unwrap();
}

/// Maps a file that a race wrote to its temporary folder.
#[allow(unsafe_code)]
pub fn map(path: &Path) -> memmap2::Mmap {
    // SAFETY: nothing else knows the temporary folder, and no race writes to a file while it runs.
    unsafe { memmap2::Mmap::map(&File::open(path).unwrap()) }.unwrap()
}
