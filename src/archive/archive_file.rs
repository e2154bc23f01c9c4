//! Reads single managers from a file, and leaves the rest of it on the disk.

use std::any::Any;
use std::fmt;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::file;
use super::format::{HEADER_LEN, Header, Located, sort_by_name};
use super::manager::{Manager, ManagerState};
use super::reader::{Archive, no_such_manager};
use super::stream::is_list;
use crate::bytes::{ALIGN, Bytes};
use crate::error::{Error, Result};
use crate::limits::{Limits, out_of_memory};
use crate::stored::Digest;
use crate::typed::{Relayout, Source, Stream, described};
use crate::upgrade::{Policy, Report, Settings};

/// An archive in a file, of which only the managers that you ask for are read.
///
/// Opening reads the header and the directory, so a title comes out of a large save as fast as out of a small one.
/// A large list of rows that hold no pointer is read straight into its `Vec`, with no second copy in memory.
///
/// The file stays open. If a [`Writer`](crate::Writer) saves over it, reads go on from the old file. If it is changed
/// in place, they fail with [`Damaged`](crate::ErrorKind::Damaged). Threads may share an `ArchiveFile`.
///
/// ```
/// use relayout::{ArchiveFile, Writer};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("slot1.rly");
/// let mut writer = Writer::create(&path)?;
/// writer.add("title", &String::from("The docks"))?;
/// writer.add("heights", &vec![0.5f32; 1000])?;
/// writer.finish()?;
///
/// let file = ArchiveFile::open(&path)?;
/// assert_eq!(file.load::<String>("title")?, "The docks");
/// assert_eq!(file.read(["heights"])?.view::<Vec<f32>>("heights")?.len(), 1000);
/// # Ok::<(), relayout::Error>(())
/// ```
pub struct ArchiveFile<'a> {
    input: Input,
    directory: Bytes,
    /// The names are ranges of `directory`. The schemas and contents are ranges of the file.
    managers: Vec<Located>,
    /// The indices of `managers`, sorted by name.
    by_name: Vec<usize>,
    settings: Settings<'a>,
}

/// An open file, and its path for error messages.
struct Input {
    path: PathBuf,
    kind: InputKind,
}

enum InputKind {
    /// A regular file, and its stamp when it was opened.
    File(File, Stamp),
    /// All that a pipe gave, since a pipe cannot be read out of order, and the offset at which the archive starts.
    Piped(Bytes, usize),
}

/// The length of a file and the time of its last change.
type Stamp = (u64, Option<SystemTime>);

fn stamp(file: &File) -> io::Result<Stamp> {
    file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

impl<'a> ArchiveFile<'a> {
    /// Opens a file, and checks its header and its directory. A pipe is read whole.
    ///
    /// Fails as [`Archive::open`] does.
    pub fn open(path: impl AsRef<Path>) -> Result<ArchiveFile<'a>> {
        let path = path.as_ref();
        let (file, len) = file::open(path)?;
        ArchiveFile::new(path, file, len)
    }

    /// Takes what [`file::open`] returned.
    pub(super) fn new(path: &Path, file: File, len: Option<u64>) -> Result<ArchiveFile<'a>> {
        let (len, kind) = if len.is_some() {
            let stamp = stamp(&file).map_err(|error| Error::io("open", path, error))?;
            (stamp.0, InputKind::File(file, stamp))
        } else {
            let (bytes, offset) = file::read(path, file, None)?;
            ((bytes.len() - offset) as u64, InputKind::Piped(bytes, offset))
        };
        let (input, in_file) = (Input { path: path.to_owned(), kind }, |error: Error| error.in_file(path));
        let (mut start, mut directory) = (Bytes::new(), Bytes::new());
        input.append(&mut start, 0..len.min(HEADER_LEN as u64) as usize, 1)?;
        let header = Header::parse(&start).map_err(in_file)?;
        header.check_len(len).map_err(in_file)?;
        let len = usize::try_from(len).map_err(|_| out_of_memory(usize::MAX))?;
        let at = header.directory_start(len).map_err(in_file)?;
        input.append(&mut directory, at..len, 1)?;
        input.check_unchanged()?;
        let named_in_directory =
            |located: Located| Located { name: located.name.start - at..located.name.end - at, ..located };
        let managers = header.entries(&directory, at, named_in_directory).map_err(in_file)?;
        let by_name = sort_by_name(managers.len(), |index| &directory[managers[index].name.clone()]);
        Ok(ArchiveFile {
            by_name: by_name.map_err(in_file)?,
            input,
            directory,
            managers,
            settings: Settings::default(),
        })
    }

    /// Sets the policy for later reads; the default is [`Policy::Standard`].
    #[must_use]
    pub fn policy(mut self, policy: Policy) -> ArchiveFile<'a> {
        self.settings.policy = policy;
        self
    }

    /// Sets the limits for later reads.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> ArchiveFile<'a> {
        self.settings.limits = limits;
        self
    }

    /// Lends a value to hooks, adapters and defaults, which find it by its type.
    #[must_use]
    pub fn context<T: Any + Sync>(mut self, value: &'a T) -> ArchiveFile<'a> {
        self.settings.context.lend(value);
        self
    }

    /// Lets each later read use up to `count` threads, as [`Archive::threads`] does. They read the file too.
    #[must_use]
    pub fn threads(mut self, count: usize) -> ArchiveFile<'a> {
        self.settings.threads = count;
        self
    }

    /// Whether there is a manager of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The names of the managers, in the order they were added.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.managers.len()).map(|index| self.name(index))
    }

    /// Reads and loads a manager, upgrading it if `T` has changed. Each loss is logged as a warning.
    ///
    /// Fails as [`read`](ArchiveFile::read) and [`Archive::load`] do.
    pub fn load<T: Relayout>(&self, name: &str) -> Result<T> {
        if const { is_list::<T>() }
            && let Some((list, report)) = self.streamed(name, self.settings.policy)
        {
            report.log_losses();
            return Ok(list);
        }
        self.read([name])?.load(name)
    }

    /// Reads and loads a manager under a policy, and reports what the upgrade did. Fails as
    /// [`load`](ArchiveFile::load) does.
    pub fn load_with<T: Relayout>(&self, name: &str, policy: Policy) -> Result<(T, Report)> {
        if const { is_list::<T>() }
            && let Some(loaded) = self.streamed(name, policy)
        {
            return Ok(loaded);
        }
        self.read([name])?.load_with(name, policy)
    }

    /// Reads some managers into memory, as an archive that holds only those and has the settings of this file. Use it
    /// for views, slices, parts and `load_into`.
    ///
    /// Fails with [`Missing`](crate::ErrorKind::Missing), with [`Io`](crate::ErrorKind::Io), with
    /// [`Limit`](crate::ErrorKind::Limit) if memory runs out, or with [`Damaged`](crate::ErrorKind::Damaged) if the
    /// file has changed. As in any archive, a manager is checked when it is first used.
    pub fn read(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Archive<'a>> {
        let index = |name: &str| self.find(name).ok_or_else(|| no_such_manager(name, self.names()));
        let mut chosen = names.into_iter().map(|name| index(name.as_ref())).collect::<Result<Vec<_>>>()?;
        chosen.sort_unstable();
        chosen.dedup();
        self.extract(chosen)
    }

    /// Builds an archive of the managers with these indices.
    fn extract(&self, mut chosen: Vec<usize>) -> Result<Archive<'a>> {
        let (mut bytes, mut directory, mut size) = (Bytes::new(), Bytes::new(), HEADER_LEN);
        for &index in &chosen {
            let Located { entry, schema, content, .. } = &self.managers[index];
            entry.write(self.name(index), &mut directory)?;
            size = size.saturating_add(schema.len() + content.len()).saturating_add(ALIGN);
        }
        bytes.reserve(size.saturating_add(directory.len()))?;
        bytes.extend_zeroed(HEADER_LEN)?;
        for &index in &chosen {
            let Located { schema, content, .. } = &self.managers[index];
            self.input.append(&mut bytes, schema.clone(), 1)?;
            bytes.extend_zeroed(bytes.len().wrapping_neg() % ALIGN)?;
            self.input.append(&mut bytes, content.clone(), self.settings.threads)?;
        }
        self.input.check_unchanged()?;
        let directory_at = bytes.len() as u64;
        bytes.extend(&directory)?;
        chosen.sort_unstable_by_key(|&index| self.name(index));
        let header = Header {
            managers: chosen.len(),
            total_len: bytes.len() as u64,
            directory_at,
            digest: Digest::of_archive(chosen.iter().map(|&at| (self.name(at), self.managers[at].entry.digest))),
            directory_checksum: crc32fast::hash(&directory),
        };
        bytes[..HEADER_LEN].copy_from_slice(&header.to_bytes());
        let mut archive = Archive::from_owned(bytes)?;
        archive.settings = self.settings.clone();
        Ok(archive)
    }

    /// Loads a large list straight from the file. Returns `None` if the manager has to be read into memory first.
    fn streamed<T: Relayout>(&self, name: &str, policy: Policy) -> Option<(T, Report)> {
        let Located { entry, schema, content, .. } = &self.managers[self.find(name)?];
        let InputKind::File(..) = self.input.kind else { return None };
        self.settings.limits.check_schema(schema.len()).ok().filter(|()| content.len() >= Stream::MIN_LEN)?;
        let mut head = Bytes::copy_of(name.as_bytes()).ok()?;
        self.input.append(&mut head, schema.clone(), 1).ok()?;
        let located = Located { entry: *entry, name: 0..name.len(), schema: name.len()..head.len(), content: 0..0 };
        let manager = Manager { archive: &head, slot: &ManagerState::new(located), settings: &self.settings };
        let is_unchanged = || self.input.check_unchanged().is_ok();
        manager.streamed(&described(T::SHAPE), policy, self.input.source().skip(content.start), &is_unchanged)
    }

    fn name(&self, index: usize) -> &str {
        str::from_utf8(&self.directory[self.managers[index].name.clone()]).unwrap_or_default()
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.by_name.binary_search_by_key(&name, |&index| self.name(index)).ok().map(|rank| self.by_name[rank])
    }
}

impl Input {
    fn source(&self) -> Source<'_> {
        match &self.kind {
            InputKind::File(file, _) => Source::File(file, 0),
            InputKind::Piped(bytes, offset) => Source::Memory(&bytes[*offset..]),
        }
    }

    /// Appends a range of the file to `bytes`.
    fn append(&self, bytes: &mut Bytes, range: Range<usize>, threads: usize) -> Result<()> {
        file::append(&self.path, self.source().skip(range.start), bytes, range.len(), threads)
    }

    /// Fails if the file has been written to since it was opened. Call it after reading, and before using the bytes.
    fn check_unchanged(&self) -> Result<()> {
        let InputKind::File(file, opened) = &self.kind else { return Ok(()) };
        let now = stamp(file).map_err(|error| Error::io("read", &self.path, error))?;
        if now == *opened { Ok(()) } else { Err(file::changed(&self.path)) }
    }
}

impl fmt::Debug for ArchiveFile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("ArchiveFile");
        fields.field("path", &self.input.path).field("names", &self.names().collect::<Vec<_>>());
        fields.finish_non_exhaustive()
    }
}
