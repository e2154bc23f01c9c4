//! Moves a save into the backups of its slot. The save itself stays in its place all the while.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::archive::Archive;
use crate::archive::file::Replacement;
use crate::archive::sharing::{cannot_replace, retry_while_held};
use crate::error::{Error, ErrorKind, Result};

/// The path of a backup of the file `target`. Number 1 is the newest.
pub(super) fn path(target: &Path, number: u8) -> PathBuf {
    target.with_added_extension(number.to_string())
}

/// Whether an error from [`open_whole`] means that the file is missing or damaged. Any other file may be a good save.
pub(super) fn is_lost(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Damaged | ErrorKind::NotAnArchive) || error.is_not_found()
}

/// Fails if a manager is damaged. One that is too new or past a limit is not, and gives its error when it is loaded.
pub(super) fn check(archive: &Archive<'_>) -> Result<()> {
    archive.managers().filter_map(|manager| manager.check_intact().err()).find(is_lost).map_or(Ok(()), Err)
}

/// Opens a file, and fails if any of it is damaged.
pub(super) fn open_whole<'a>(path: &Path) -> Result<Archive<'a>> {
    let archive = Archive::open(path)?;
    check(&archive).map_err(|error| error.in_file(path))?;
    Ok(archive)
}

/// Makes the file `target` the newest of `count` backups, unless it is missing or damaged.
pub(super) fn rotate(target: &Path, count: u8) -> Result<()> {
    if count == 0 {
        return Ok(());
    }
    match open_whole(target) {
        Err(error) if is_lost(&error) => return Ok(()),
        // Nothing shows whether an unreadable file is good, so it may neither be dropped nor push a backup out.
        Err(error) if error.kind() == ErrorKind::Io => return Err(error),
        _ => {}
    }
    let newest = path(target, 1);
    // A save that fails after this step must not fill the backups with copies of one file when it is tried again.
    if are_equal(target, &newest).unwrap_or(false) {
        return Ok(());
    }
    let is_free = |&number: &u8| open_whole(&path(target, number)).is_err_and(|error| is_lost(&error));
    let dropped = (1..count).find(is_free).unwrap_or(count);
    for number in (1..dropped).rev() {
        let (from, to) = (path(target, number), path(target, number + 1));
        unless_missing(|| fs::rename(&from, &to)).map_err(|error| cannot_replace(&to, error))?;
    }
    if dropped == 1 {
        remove(&newest)?;
    }
    // Some file systems, such as those of memory cards, have no hard links.
    fs::hard_link(target, &newest).or_else(|_| copy(target, &newest))
}

/// Deletes a file, if there is one.
pub(super) fn remove(path: &Path) -> Result<()> {
    unless_missing(|| fs::remove_file(path)).map_err(|error| Error::io("delete", path, error))
}

fn unless_missing(call: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    retry_while_held(call).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Copies the file `target` atomically, with its permissions.
fn copy(target: &Path, to: &Path) -> Result<()> {
    let mut copy = Replacement::create(target)?;
    copy.write(&retry_while_held(|| fs::read(target)).map_err(|error| Error::io("read", target, error))?)?;
    copy.sync()?;
    copy.rename(to)
}

fn are_equal(a: &Path, b: &Path) -> io::Result<bool> {
    use io::BufRead;
    if fs::metadata(a)?.len() != fs::metadata(b)?.len() {
        return Ok(false);
    }
    let open = |path| fs::File::open(path).map(|file| io::BufReader::with_capacity(64 << 10, file));
    let (mut a, mut b) = (open(a)?, open(b)?);
    loop {
        let (ours, theirs) = (a.fill_buf()?, b.fill_buf()?);
        let len = ours.len().min(theirs.len());
        if len == 0 || ours[..len] != theirs[..len] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        a.consume(len);
        b.consume(len);
    }
}
