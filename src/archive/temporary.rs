//! Creates temporary files.
//!
//! The `tempfile` crate is not used, because it names its files through `thread::current`. In a
//! hot-reloaded library that registers a destructor for the calling thread, and the host crashes
//! when the thread exits after the library has been unloaded.

use std::fs::{self, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};

use super::sharing::retry_while_held;

/// How many random names are tried before giving up.
const ATTEMPTS: u32 = 16;

/// The path of a temporary file. Dropping it deletes the file, unless that was renamed.
pub(crate) struct TemporaryPath {
    path: PathBuf,
    is_renamed: bool,
}

impl TemporaryPath {
    /// Creates a file with an unused name in `folder`, and opens it for writing with `options`.
    pub fn create(folder: &Path, mut options: OpenOptions) -> io::Result<(File, TemporaryPath)> {
        options.write(true).create_new(true);
        for attempt in 0..ATTEMPTS {
            // The keys of a `RandomState` are random, and their thread-local has no destructor.
            let path = folder.join(format!(".relayout-{:016x}.tmp", RandomState::new().hash_one(attempt)));
            match options.open(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                opened => return opened.map(|file| (file, TemporaryPath { path, is_renamed: false })),
            }
        }
        Err(io::Error::new(io::ErrorKind::AlreadyExists, "every name for a temporary file was taken"))
    }

    /// Renames the file to `target`, replacing any file there. After an error the file is deleted.
    pub fn rename(mut self, target: &Path) -> io::Result<()> {
        retry_while_held(|| fs::rename(&self.path, target))?;
        self.is_renamed = true;
        Ok(())
    }
}

impl Drop for TemporaryPath {
    fn drop(&mut self) {
        if !self.is_renamed {
            // A destructor cannot report an error, and the leftover file does no harm.
            let _ = retry_while_held(|| fs::remove_file(&self.path));
        }
    }
}
