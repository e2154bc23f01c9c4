//! Creates temporary files, and removes those that a dead process left.
//!
//! The `tempfile` crate is not used, because it names its files through `thread::current`. In a
//! hot-reloaded library that registers a destructor for the calling thread, and the host crashes
//! when the thread exits after the library has been unloaded.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::sharing::retry_while_held;

/// How many random names are tried before giving up.
const ATTEMPTS: u32 = 16;

const PREFIX: &str = ".relayout-";
/// The start of the name of a file that its writer locks before the first write.
const LOCKED_PREFIX: &str = ".relayout-save-";
const SUFFIX: &str = ".tmp";

/// How long a file is spared that its writer may be about to lock, or has closed and is about to rename.
const MINUTE: Duration = Duration::from_secs(60);
/// How long a file is spared if no lock shows whether it is in use.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// The path of a temporary file. Dropping it deletes the file, unless that was renamed.
pub(crate) struct TemporaryPath {
    path: PathBuf,
    is_renamed: bool,
}

impl TemporaryPath {
    /// Creates a file with an unused name in `folder`, and opens it for writing with `options`.
    pub fn create(folder: &Path, options: OpenOptions) -> io::Result<(File, TemporaryPath)> {
        TemporaryPath::create_named(folder, PREFIX, options)
    }

    /// Creates a file as [`create`](TemporaryPath::create) does, and locks it for as long as it is open. The system
    /// drops the lock when the process dies, which lets [`remove_stale`] tell that nobody will finish the file.
    pub fn create_locked(folder: &Path, options: OpenOptions) -> io::Result<(File, TemporaryPath)> {
        let (file, temporary) = TemporaryPath::create_named(folder, LOCKED_PREFIX, options)?;
        // Where there are no locks, `remove_stale` cannot take one either, and goes by the file's age.
        let _ = file.try_lock();
        Ok((file, temporary))
    }

    fn create_named(folder: &Path, prefix: &str, mut options: OpenOptions) -> io::Result<(File, TemporaryPath)> {
        options.write(true).create_new(true);
        for attempt in 0..ATTEMPTS {
            // The keys of a `RandomState` are random, and their thread-local has no destructor.
            let path = folder.join(format!("{prefix}{:016x}{SUFFIX}", RandomState::new().hash_one(attempt)));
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

/// Deletes the temporary files in `folder` that no writer will finish. One that cannot be deleted does no harm.
pub(super) fn remove_stale(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().map_while(Result::ok) {
        let name = entry.file_name();
        let has_prefix = |prefix| {
            let random = name.to_str().and_then(|name| name.strip_prefix(prefix)?.strip_suffix(SUFFIX));
            random.is_some_and(|random| random.len() == 16 && random.bytes().all(|byte| byte.is_ascii_hexdigit()))
        };
        let takes_lock = has_prefix(LOCKED_PREFIX);
        if (takes_lock || has_prefix(PREFIX)) && is_stale(&entry.path(), takes_lock).unwrap_or(false) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn is_stale(path: &Path, takes_lock: bool) -> io::Result<bool> {
    let metadata = fs::symlink_metadata(path)?;
    let age = metadata.modified()?.elapsed().unwrap_or_default();
    if !metadata.is_file() || (age < MINUTE && (metadata.len() == 0 || cfg!(windows))) {
        return Ok(false);
    }
    Ok(match File::open(path)?.try_lock_shared() {
        Err(TryLockError::WouldBlock) => false,
        Ok(()) if takes_lock => true,
        _ => age >= DAY,
    })
}
