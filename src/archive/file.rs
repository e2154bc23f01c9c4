//! Reads and replaces files.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use super::format::{HEADER_LEN, Header};
use super::order::Ticket;
use super::sharing::{cannot_open, cannot_replace, retry_while_held};
use super::temporary::TemporaryPath;
use crate::bytes::Bytes;
use crate::error::{Error, ErrorKind, Result};
use crate::typed::Source;

/// The most symbolic links that are followed in a row. Linux has the same limit.
const MAX_LINKS: usize = 40;

/// Reads a whole archive, and returns a buffer and the offset at which the archive starts in it. The
/// header is checked first, so a large file of another kind is refused without being read.
///
/// `file` and `len` are what [`open`] returned.
pub(super) fn read(path: &Path, mut file: File, len: Option<u64>) -> Result<(Bytes, usize)> {
    const CACHE_LINE: usize = 64;
    const STEP: usize = 256 << 10;
    let failed = |error| Error::io("read", path, error);
    let (mut start, mut bytes) = (Bytes::new(), Bytes::new());
    read_up_to(&mut file, &mut start, HEADER_LEN, failed)?;
    let header = Header::parse(&start).map_err(|error| error.in_file(path))?;
    // A pipe has no length to check the header against, so there the buffer grows with what arrives.
    if let Some(len) = len {
        header.check_len(len).map_err(|error| error.in_file(path))?;
        bytes.reserve(usize::try_from(len).unwrap_or(usize::MAX).saturating_add(CACHE_LINE))?;
    }
    // Some processors copy from the page cache several times slower to an address that is just past
    // a page boundary, which is where a large allocation starts.
    let offset = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
    bytes.extend_zeroed(offset)?;
    bytes.extend(&start)?;
    if let Some(len) = len {
        let rest = usize::try_from(len).unwrap_or(usize::MAX).saturating_sub(HEADER_LEN);
        append(path, Source::File(&file, HEADER_LEN as u64), &mut bytes, rest, 1)?;
        return Ok((bytes, offset));
    }
    while let Some(left) = header.total_len.checked_sub((bytes.len() - offset) as u64) {
        if !read_up_to(&mut file, &mut bytes, left.clamp(1, STEP as u64) as usize, failed)? {
            break;
        }
    }
    Ok((bytes, offset))
}

/// Appends `count` bytes from a part of the file at `path`, which had that many when it was opened.
pub(super) fn append(path: &Path, source: Source<'_>, bytes: &mut Bytes, count: usize, threads: usize) -> Result<()> {
    bytes.reserve(count)?;
    source.append_to(bytes, count, threads).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => changed(path),
        _ => Error::io("read", path, error),
    })
}

#[cold]
pub(super) fn changed(path: &Path) -> Error {
    Error::damaged("the file was changed or cut short after it was opened; open it again").in_file(path)
}

/// Appends up to `count` bytes of the file to `bytes`. Returns false if the file ended first.
fn read_up_to(file: &mut File, bytes: &mut Bytes, count: usize, failed: impl Fn(io::Error) -> Error) -> Result<bool> {
    let mut len = bytes.len();
    bytes.extend_zeroed(count)?;
    while len < bytes.len() {
        match file.read(&mut bytes[len..]) {
            Ok(0) => {
                bytes.truncate(len);
                return Ok(false);
            }
            Ok(read) => len += read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(failed(error)),
        }
    }
    Ok(true)
}

/// Opens a file for reading. Also returns its length, unless it is a pipe or a device.
pub(super) fn open(path: &Path) -> Result<(File, Option<u64>)> {
    let folder = || Error::new(ErrorKind::NotAnArchive, "not a relayout archive: it is a folder").in_file(path);
    // A folder is detected in two places, because opening one fails on Windows and succeeds on Unix.
    let opened = retry_while_held(|| match File::open(path) {
        Err(_) if path.is_dir() => Ok(None),
        opened => opened.map(Some),
    });
    let file = opened.map_err(|error| cannot_open(path, error))?.ok_or_else(folder)?;
    let metadata = file.metadata().map_err(|error| Error::io("open", path, error))?;
    if metadata.is_dir() {
        return Err(folder());
    }
    Ok((file, metadata.is_file().then_some(metadata.len())))
}

/// A temporary file that will take the place of another. It is deleted if it is dropped before that.
pub(super) struct Replacement {
    // Fields drop in order, and Windows can delete the file only after this handle is closed.
    file: File,
    temporary: TemporaryPath,
    /// The file to replace. This path is absolute, and is not a symbolic link.
    target: PathBuf,
    /// The path as the caller gave it, for error messages.
    shown: PathBuf,
}

impl Replacement {
    pub fn create(path: &Path) -> Result<Replacement> {
        Replacement::try_create(path).map_err(|error| Error::io("save", path, error))
    }

    fn try_create(path: &Path) -> io::Result<Replacement> {
        let target = follow_links(path)?;
        let existing = match retry_while_held(|| fs::metadata(&target)) {
            Ok(old) if old.is_dir() => return Err(io::Error::new(io::ErrorKind::IsADirectory, "it is a folder")),
            Ok(old) if !old.is_file() => {
                return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
            }
            Ok(old) => Some(old),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let folder = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
        #[cfg_attr(not(unix), allow(unused_mut))]
        let mut options = File::options();
        // The old file may be private, so the new one is private until it gets the old one's permissions.
        #[cfg(unix)]
        if existing.is_some() {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        let (file, temporary) = TemporaryPath::create_locked(folder, options)?;
        #[cfg(unix)]
        if let Some(old) = &existing {
            use std::os::unix::fs::MetadataExt;
            // Only root may give a file away, and some file systems have no owners or modes.
            let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| std::os::unix::fs::fchown(&file, None, Some(old.gid())));
            if file.metadata()?.permissions() != old.permissions() {
                file.set_permissions(old.permissions())?;
            }
        }
        #[cfg(not(unix))]
        let _ = existing;
        Ok(Replacement { file, temporary, target, shown: path.to_owned() })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|error| Error::io("write", &self.shown, error))
    }

    /// Drops all but the first `len` bytes.
    pub fn truncate(&mut self, len: u64) -> Result<()> {
        let cut = self.file.set_len(len).and_then(|()| self.file.seek(io::SeekFrom::Start(len)));
        cut.map(drop).map_err(|error| Error::io("write", &self.shown, error))
    }

    /// Overwrites the start of the file.
    pub fn write_header(&mut self, header: &[u8]) -> Result<()> {
        self.file.rewind().map_err(|error| Error::io("write", &self.shown, error))?;
        self.write(header)
    }

    pub fn sync(&self) -> Result<()> {
        sync(&self.file).map_err(|error| Error::io("sync", &self.shown, error))
    }

    /// The file to replace, as an absolute path that is not a symbolic link.
    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Puts the synced file in its place, where no earlier save of this process will replace it.
    pub fn commit(self) -> Result<()> {
        let (target, shown) = (self.target.clone(), self.shown.clone());
        match Ticket::if_contested() {
            Some(ticket) => ticket.in_turn(&target, || self.rename(&target)).map(drop)?,
            None => self.rename(&target)?,
        }
        settle(&target, &shown)
    }

    /// Renames the synced file to `to`, which is in the same folder.
    pub fn rename(self, to: &Path) -> Result<()> {
        let Replacement { file, temporary, shown, .. } = self;
        // The lock on the open file shows that it is in use. On Windows the lock would keep readers out of the save.
        let _locked = (!cfg!(windows)).then_some(file);
        temporary.rename(to).map_err(|error| cannot_replace(&shown, error))
    }
}

/// Syncs the folder of the file `target`, which has just been saved under the path `shown`.
pub(super) fn settle(target: &Path, shown: &Path) -> Result<()> {
    sync_folder(target).map_err(|error| Error::io("sync the folder of the newly saved", shown, error))
}

/// Follows symbolic links to the file that a write to `path` would reach. That file need not exist.
pub(super) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        let link = fs::read_link(&path)?;
        path.pop();
        path.push(link);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// Flushes a file to the disk.
///
/// On Apple's systems `sync_all` uses `F_FULLFSYNC`, which network shares refuse, so this falls back to
/// `fsync` there. No other failure is retried, because a second sync can succeed after writes were
/// lost.
fn sync(file: &File) -> io::Result<()> {
    let synced = file.sync_all();
    #[cfg(target_vendor = "apple")]
    if let Err(error) = &synced
        && is_unsupported(error)
    {
        // SAFETY: `fsync` takes no pointer and needs only an open descriptor. `file` is borrowed for
        // the whole call, so its descriptor stays open.
        #[allow(unsafe_code)]
        let status = unsafe { libc::fsync(std::os::fd::AsRawFd::as_raw_fd(file)) };
        return if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    }
    synced
}

/// Whether a sync failed only because the file system does not offer it.
#[cfg(unix)]
fn is_unsupported(error: &io::Error) -> bool {
    // std gives `Unsupported` for `EOPNOTSUPP`. On Apple's systems `ENOTSUP` is another number.
    #[cfg(target_vendor = "apple")]
    if matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY)) {
        return true;
    }
    matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported)
}

/// Syncs the folder of a file, so that a rename outlasts a power cut. It is no error if the file system
/// cannot sync folders, or if the folder is writable but not readable.
#[cfg(unix)]
fn sync_folder(file: &Path) -> io::Result<()> {
    match File::open(file.parent().unwrap_or(file)).and_then(|folder| sync(&folder)) {
        Err(error) if is_unsupported(&error) || error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        result => result,
    }
}

/// Windows has no way to sync a folder; NTFS journals the rename.
#[cfg(not(unix))]
fn sync_folder(_: &Path) -> io::Result<()> {
    Ok(())
}
