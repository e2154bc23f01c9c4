//! Copes with files that another program holds, which Windows may refuse to open, replace or delete.
//!
//! This library never blocks a file more than it must. std opens each file with all three sharing
//! modes. When `MoveFileExW` is denied, `fs::rename` tries again with `FILE_RENAME_POSIX_SEMANTICS`,
//! which replaces a file that is open in that way. But that needs Windows 10 and a file system that
//! supports it, and virus scanners and sync clients may not share the file at all.

use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use crate::error::Error;

/// Windows also gives this for a file that is being deleted, and for a rename over an open file.
const ERROR_ACCESS_DENIED: i32 = 5;
const ERROR_SHARING_VIOLATION: i32 = 32;
const ERROR_LOCK_VIOLATION: i32 = 33;
const ERROR_USER_MAPPED_FILE: i32 = 1224;

/// The pauses double from a millisecond up to this, so together they take about a second.
const LONGEST_PAUSE: Duration = Duration::from_millis(512);

/// Whether the error may mean that the file is in use. That never stops a call on other systems.
fn may_be_held(error: &io::Error) -> bool {
    cfg!(windows)
        && matches!(
            error.raw_os_error(),
            Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION | ERROR_LOCK_VIOLATION | ERROR_USER_MAPPED_FILE)
        )
}

/// Makes a call on a file, and repeats it for about a second while the file seems to be in use.
pub(crate) fn retry_while_held<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut pause = Duration::from_millis(1);
    loop {
        match call() {
            Err(error) if may_be_held(&error) && pause <= LONGEST_PAUSE => thread::sleep(pause),
            result => return result,
        }
        pause *= 2;
    }
}

/// The error for a file that could not be opened. If the file may be in use, it says what to do.
pub(super) fn cannot_open(path: &Path, error: io::Error) -> Error {
    let advice = "Another program, such as a virus scanner or a sync client, may be using the file; try again later";
    advised("open", path, error, advice)
}

/// The error for a file that could not be replaced. If the file may be in use, it says what to do.
pub(super) fn cannot_replace(path: &Path, error: io::Error) -> Error {
    let advice = if path.metadata().is_ok_and(|file| file.permissions().readonly()) {
        "The file is read-only, and Windows does not replace such a file; clear that attribute and save again"
    } else {
        "The file may be mapped or open. Drop each `Archive` that maps it before the save finishes; if another \
         program, such as a virus scanner or a sync client, is using it, save again later"
    };
    advised("replace", path, error, advice)
}

fn advised(action: &str, path: &Path, error: io::Error, advice: &str) -> Error {
    let applies = may_be_held(&error);
    let error = Error::io(action, path, error);
    if applies { error.with_advice(advice) } else { error }
}
