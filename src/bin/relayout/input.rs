//! Maps a file, or a copy of a stream.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use memmap2::Mmap;
use relayout::{__command, Archive, ErrorKind, Limits, Manager, Value};

use crate::failure::{Failure, Outcome};
use crate::new_file::NewFile;
use crate::progress;

/// The mapped bytes of one file that was named on the command line.
pub struct Input {
    /// The name that messages use for the file.
    pub name: String,
    map: Mmap,
    pub limits: Limits,
    /// Whether a manager is read although its checksum is wrong.
    pub ignores_checksums: bool,
}

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

impl Input {
    pub fn open(path: &Path, limits: Limits) -> Outcome<Input> {
        progress::begin("reading");
        let name = if is_stdin(path) { "standard input".to_owned() } else { path.display().to_string() };
        match map(path) {
            Ok(map) => Ok(Input { name, map, limits, ignores_checksums: false }),
            Err(error) => Err(Failure::trouble(format_args!("cannot read {name}: {error}"))),
        }
    }

    pub fn ignoring_checksums(self, ignores_checksums: bool) -> Input {
        Input { ignores_checksums, ..self }
    }

    /// Checks the header and the directory, and touches no other page.
    pub fn archive(&self) -> Outcome<Archive<'_>> {
        Archive::from_bytes(&self.map).map(|archive| archive.limits(self.limits)).map_err(|error| self.fault(&error))
    }

    /// Checks a manager and lends its value. An archive keeps what it unpacks, so a large
    /// compressed manager is read through an archive of its own.
    pub fn with_value<R>(&self, manager: Manager<'_>, read: impl FnOnce(Value<'_>) -> Outcome<R>) -> Outcome<R> {
        let is_large = manager.compression() != Some("none") && manager.unpacked_len() > 64 << 10;
        let own = is_large.then(|| self.archive()).transpose()?;
        let own =
            own.as_ref().map(|own| own.manager(manager.name())).transpose().map_err(|error| self.fault(&error))?;
        read(self.value(own.unwrap_or(manager))?)
    }

    /// Checks a manager, and reads past a wrong checksum with a warning if that was asked for.
    pub fn value<'a>(&self, manager: Manager<'a>) -> Outcome<Value<'a>> {
        let error = match manager.value() {
            Err(error) if self.ignores_checksums && error.kind() == ErrorKind::Damaged => error,
            checked => return checked.map_err(|error| self.fault(&error)),
        };
        __command::ignore_checksum(manager);
        let value = manager.value().map_err(|error| self.fault(&error))?;
        Failure::trouble(format_args!("warning: {}: {error}, so some of its values may be wrong", self.name)).report();
        Ok(value)
    }

    /// Copies a manager that is not damaged. One that is read past a wrong checksum gets a right one.
    pub fn copy(&self, manager: Manager<'_>, out: &mut NewFile) -> Outcome {
        match manager.verify() {
            Err(error) if error.kind() == ErrorKind::Damaged && !self.ignores_checksums => Err(self.fault(&error)),
            Err(error) if error.kind() == ErrorKind::Damaged => {
                self.value(manager)?;
                __command::unpacked(manager).and_then(|new| out.add(new, manager)).map_err(|error| self.fault(&error))
            }
            _ => out.keep(manager),
        }
    }

    /// The archive that the file starts with, if other bytes follow it.
    pub fn archive_before_trailing_bytes(&self) -> Option<Archive<'_>> {
        // This is where the header gives the length of the archive. The checksum of the header covers it.
        let len = u64::from_le_bytes(*self.map.get(16..)?.first_chunk()?);
        Archive::from_bytes(self.map.get(..usize::try_from(len).ok()?)?).ok().map(|archive| archive.limits(self.limits))
    }

    pub fn fault(&self, error: &relayout::Error) -> Failure {
        Failure::in_file(&self.name, error)
    }
}

#[allow(unsafe_code)]
fn map(path: &Path) -> io::Result<Mmap> {
    let file = match (!is_stdin(path)).then(|| File::open(path)).transpose()? {
        Some(file) if file.metadata()?.is_file() => file,
        Some(stream) => spool(stream)?,
        None => spool(io::stdin())?,
    };
    // SAFETY: `Mmap::map` requires that the file is neither changed nor shortened while it is mapped. A
    // copy from `spool` has no name, so no other process can open it. For any other file this cannot be
    // enforced, so the help and the manual require it of the user. A save by relayout is harmless,
    // because it replaces the file and does not write to it.
    unsafe { Mmap::map(&file) }
}

/// Copies a stream to a temporary file with no name, so that it takes no memory.
fn spool(mut stream: impl Read) -> io::Result<File> {
    let in_copy = |error: io::Error| io::Error::other(format!("cannot keep a temporary copy: {error}"));
    let (mut copy, mut piece) = (tempfile::tempfile().map_err(in_copy)?, Vec::new());
    let mut is_first = true;
    while stream.by_ref().take(256 << 10).read_to_end(&mut piece)? > 0 {
        copy.write_all(&piece).map_err(in_copy)?;
        progress::advance(piece.len());
        // A stream that is not an archive may never end, and its first piece is enough to refuse it.
        if is_first && Archive::from_bytes(&piece).is_err_and(|error| error.kind() == ErrorKind::NotAnArchive) {
            break;
        }
        is_first = false;
        piece.clear();
    }
    Ok(copy)
}
