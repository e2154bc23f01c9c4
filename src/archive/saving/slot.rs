//! A save file and its backups.

use std::path::{Path, PathBuf};

use super::SaveOutcome;
use super::backups::{self, is_lost, open_whole};
use crate::archive::file::{Replacement, follow_links, settle};
use crate::archive::order::Ticket;
use crate::archive::{Archive, temporary};
use crate::error::{Error, Result};

/// The path of a save, and how many of its earlier saves are kept beside it.
///
/// The backups of `slot1.rly` are `slot1.rly.1`, which is the newest, `slot1.rly.2` and so on. Each is an ordinary
/// archive. [Autosave and backups](crate::manual::autosave) has the details.
///
/// ```
/// use relayout::SaveSlot;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("slot1.rly");
/// let slot = SaveSlot::new(&path).backups(2);
/// slot.save(&relayout::to_bytes(&100u32)?)?;
/// slot.save(&relayout::to_bytes(&250u32)?)?;
///
/// std::fs::write(&path, "ruined")?;
/// let opened = slot.open()?;
/// assert_eq!(opened.archive.load::<u32>("root")?, 100);
/// assert_eq!(opened.passed_over.len(), 1);
/// # Ok::<(), relayout::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SaveSlot {
    path: PathBuf,
    backups: u8,
}

/// The newest whole save of a [`SaveSlot`].
#[derive(Debug)]
#[non_exhaustive]
pub struct OpenedSlot<'a> {
    /// The save.
    pub archive: Archive<'a>,
    /// The file that it was read from.
    pub path: PathBuf,
    /// Each newer file, newest first, and why it was not used. If there is any, the save is a backup: tell the player.
    pub passed_over: Vec<(PathBuf, Error)>,
}

impl SaveSlot {
    /// A slot with no backups. This does not touch the disk.
    pub fn new(path: impl Into<PathBuf>) -> SaveSlot {
        SaveSlot { path: path.into(), backups: 0 }
    }

    /// Sets how many earlier saves are kept, and are tried by [`open`](SaveSlot::open).
    #[must_use]
    pub fn backups(self, count: u8) -> SaveSlot {
        SaveSlot { backups: count, ..self }
    }

    /// The path of the newest save.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a finished archive to the slot atomically, and syncs it. The save that it replaces becomes the newest
    /// backup, unless that is damaged. Temporary files that a dead process left in the folder are deleted.
    ///
    /// Fails as [`Archive::from_bytes`] does if `archive` is not a whole archive, and with
    /// [`Io`](crate::ErrorKind::Io) as [`Writer::finish`](crate::Writer::finish) does.
    pub fn save(&self, archive: &[u8]) -> Result<()> {
        let ticket = Ticket::new();
        backups::check(&Archive::from_bytes(archive)?)?;
        let mut file = self.create()?;
        file.write(archive)?;
        file.sync()?;
        self.commit(file, ticket).map(drop)
    }

    /// Reads the newest save that is whole, and checks all its checksums. Using a backup is logged as a warning.
    ///
    /// Only a file that is missing or damaged is passed over. Any other error is returned, such as
    /// [`TooNew`](crate::ErrorKind::TooNew) or a lack of permission, since an older save would hide the player's
    /// progress. If every file is damaged, the error is [`Damaged`](crate::ErrorKind::Damaged) and names them all.
    /// Only a slot with no file at all gives an [`Io`](crate::ErrorKind::Io) error that converts to `NotFound`.
    pub fn open<'a>(&self) -> Result<OpenedSlot<'a>> {
        let target = follow_links(&self.path).map_err(|error| Error::io("open", &self.path, error))?;
        let beside = if self.path.is_symlink() { &target } else { &self.path };
        let mut passed_over = Vec::new();
        for number in 0..=self.backups {
            let path = if number == 0 { self.path.clone() } else { backups::path(beside, number) };
            match open_whole(&path) {
                Ok(archive) => {
                    if number > 0 {
                        log::warn!("using the backup {path:?}: {}", reasons(&passed_over));
                    }
                    return Ok(OpenedSlot { archive, path, passed_over });
                }
                Err(error) if number > 0 && error.is_not_found() => {}
                Err(error) if is_lost(&error) => passed_over.push((path, error)),
                Err(error) if number == 0 => return Err(error),
                Err(error) => {
                    return Err(error.with_advice(&format!("It was tried because: {}", reasons(&passed_over))));
                }
            }
        }
        match <[_; 1]>::try_from(passed_over) {
            Ok([(_, error)]) if error.is_not_found() => Err(error),
            Ok(one) => Err(no_whole_save(&one)),
            Err(several) => Err(no_whole_save(&several)),
        }
    }

    /// Deletes the backups, oldest first, and then the save. If only the save were deleted,
    /// [`open`](SaveSlot::open) would bring back a backup. A save that waits in a [`Saver`](crate::Saver) is dropped.
    ///
    /// Fails with [`Io`](crate::ErrorKind::Io), but not because a file is missing.
    pub fn delete(&self) -> Result<()> {
        let ticket = Ticket::new();
        let target = follow_links(&self.path).map_err(|error| Error::io("delete", &self.path, error))?;
        let backups = (1..=self.backups).rev().map(|number| backups::path(&target, number));
        let delete = || backups.chain([target.clone()]).try_for_each(|path| backups::remove(&path));
        ticket.in_turn(&target, delete).map(drop)
    }

    /// The same slot, by a path that does not depend on the current folder.
    pub(super) fn absolute(&self) -> Result<SaveSlot> {
        let path = std::path::absolute(&self.path).map_err(|error| Error::io("save", &self.path, error))?;
        Ok(SaveSlot { path, ..*self })
    }

    /// Starts a save. Stale files are deleted first, since they may be what fills the disk.
    pub(super) fn create(&self) -> Result<Replacement> {
        if let Some(folder) = follow_links(&self.path).ok().as_deref().and_then(Path::parent) {
            temporary::remove_stale(folder);
        }
        Replacement::create(&self.path)
    }

    /// Puts a synced file in the slot, unless a newer save is there.
    pub(super) fn commit(&self, file: Replacement, ticket: Ticket) -> Result<SaveOutcome> {
        let target = file.target().to_owned();
        let replace = || backups::rotate(&target, self.backups).and_then(|()| file.rename(&target));
        let outcome = if ticket.in_turn(&target, replace)? { SaveOutcome::Written } else { SaveOutcome::Superseded };
        settle(&target, &self.path).map(|()| outcome)
    }
}

fn reasons(passed_over: &[(PathBuf, Error)]) -> String {
    passed_over.iter().map(|(_, error)| error.to_string()).collect::<Vec<_>>().join("; ")
}

fn no_whole_save(passed_over: &[(PathBuf, Error)]) -> Error {
    Error::damaged(format_args!("the slot has no whole save: {}", reasons(passed_over)))
}
