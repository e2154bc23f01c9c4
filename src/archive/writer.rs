//! Writes an archive to memory or to a file.

mod reencode;

use std::any::Any;
use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub(super) use reencode::Snapshot;
#[cfg(feature = "cli")]
pub(crate) use reencode::with_blob;

use super::compress::{Compression, RAW};
use super::file::Replacement;
use super::format::{DirectoryEntry, ENTRY_LEN, HAS_CHECKSUM, HEADER_LEN, Header, too_many_managers};
use super::{Archive, Manager, ROOT, Storable};
use crate::bytes::{ALIGN, Bytes};
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::stored::Digest;
use crate::typed::{Described, Serializer, Shape, Sink, described};

/// Writes an archive of named managers, to memory or to a file.
///
/// A manager that fails to be added is left out, and the writer carries on. After an I/O error or
/// a panic it refuses to go on instead. Dropped unfinished, it leaves the old file as it was.
///
/// ```
/// use relayout::{Archive, Writer};
///
/// let mut writer = Writer::new();
/// writer.add("health", &vec![100u8, 85])?;
/// writer.add("level", &String::from("docks"))?;
/// let bytes = writer.finish()?;
///
/// let archive = Archive::from_bytes(&bytes)?;
/// assert_eq!(archive.view::<Vec<u8>>("health")?[1], 85);
/// # Ok::<(), relayout::Error>(())
/// ```
#[must_use = "nothing is saved until `finish` is called"]
pub struct Writer<'a> {
    /// The archive so far. When writing to a file, this is only the part that is not in the file yet.
    buffer: Bytes,
    file: Option<Replacement>,
    /// How many bytes have been written to the file.
    written: u64,
    /// The name and the entry of each manager, and what loading it costs against the memory limit if that is known.
    managers: Vec<(Box<str>, DirectoryEntry, Option<u64>)>,
    /// The memory that a reader has to allow for the archive as a whole, so that a world in it loads.
    world_cost: u64,
    /// The names of the managers after the first `FEW`. Those first ones are searched in `managers`, so
    /// that a small archive needs no set.
    later_names: BTreeSet<Box<str>>,
    last_type: Option<Arc<Described>>,
    broken: bool,
    checksums: bool,
    limits: Limits,
    context: Context<'a>,
}

/// The start of the names that are kept for the library's own managers.
pub(crate) const RESERVED: &str = "relayout.";
const FEW: usize = 8;

/// Writes a blob, and returns what loading it costs against the memory limit.
pub(crate) type WriteBlob<'w> = &'w mut dyn FnMut(Serializer<'_>) -> Result<u64>;

impl<'a> Writer<'a> {
    /// A writer to memory.
    pub fn new() -> Writer<'a> {
        Writer::reusing(Bytes::new())
    }

    /// A writer to memory that overwrites `buffer`, and so allocates little if it is large enough.
    pub fn reusing(mut buffer: Bytes) -> Writer<'a> {
        buffer.truncate(0);
        Writer {
            buffer,
            file: None,
            written: 0,
            managers: Vec::new(),
            world_cost: 0,
            later_names: BTreeSet::new(),
            last_type: None,
            broken: false,
            checksums: true,
            limits: Limits::new(),
            context: Context::default(),
        }
    }

    /// A writer that streams to a temporary file beside `path`, which
    /// [`finish`](Writer::finish) puts in its place. A symbolic link is followed, and an existing
    /// file's permissions are kept.
    ///
    /// Fails with [`Io`](ErrorKind::Io) if the folder is missing or cannot be written to.
    pub fn create(path: impl AsRef<Path>) -> Result<Writer<'a>> {
        Ok(Writer { file: Some(Replacement::create(path.as_ref())?), ..Writer::new() })
    }

    /// Whether the managers added from now on get a checksum of their content; they do by default.
    /// Without one, damage may go unnoticed and give wrong values, though never unsafe ones.
    pub fn checksums(self, checksums: bool) -> Writer<'a> {
        Writer { checksums, ..self }
    }

    /// Sets the limits for the managers added from now on.
    pub fn limits(self, limits: Limits) -> Writer<'a> {
        Writer { limits, ..self }
    }

    /// Lends a value to adapters, which find it by its type.
    pub fn context<T: Any + Sync>(mut self, value: &'a T) -> Writer<'a> {
        self.context.lend(value);
        self
    }

    /// Adds a manager: a value of any [`Relayout`](crate::Relayout) type, or a slice of them.
    ///
    /// Fails with [`Misuse`](ErrorKind::Misuse) if the name is taken or starts with `relayout.`,
    /// [`Limit`](ErrorKind::Limit) if a reader would refuse the value, and
    /// [`Incompatible`](ErrorKind::Incompatible) if part of it cannot be stored.
    pub fn add<T: Storable + ?Sized>(&mut self, name: &str, value: &T) -> Result<()> {
        self.add_compressed(name, value, Compression::None)
    }

    /// Adds a manager, compressed. It is stored as it is where that is no larger, or where it
    /// would shrink so far that a reader's memory limit would refuse to unpack it.
    pub fn add_compressed<T: Storable + ?Sized>(
        &mut self,
        name: &str,
        value: &T,
        compression: Compression,
    ) -> Result<()> {
        check_name(name)?;
        self.add_blob(name, T::__ROOT_SHAPE, compression, &mut |out| value.__write_root(out)).map(drop)
    }

    /// Copies every manager of `old` whose name has not been added, with its schema and its
    /// original checksum. Nothing is read or checked, so a build can carry along what it does not
    /// know. Call it last.
    pub fn keep_rest(&mut self, old: &Archive<'_>) -> Result<()> {
        for manager in old.managers() {
            if !self.has(manager.name()) {
                self.keep(manager)?;
            }
        }
        Ok(())
    }

    /// Copies one manager of another archive, as [`keep_rest`](Writer::keep_rest) does. Use it to
    /// choose which are carried along.
    pub fn keep(&mut self, manager: Manager<'_>) -> Result<()> {
        self.keep_as(manager.name(), manager)
    }

    /// Completes the archive. A writer to memory returns it. A writer to a file syncs it, puts it
    /// in place atomically, and returns an empty buffer.
    ///
    /// After an [`Io`](ErrorKind::Io) error the old file is as it was, unless only the last step
    /// failed, the sync of the folder: then the new one is in place, but may not outlast a power cut.
    pub fn finish(mut self) -> Result<Bytes> {
        self.seal()?;
        self.file.map_or(Ok(()), Replacement::commit)?;
        Ok(self.buffer)
    }

    /// Writes the directory and the header. A file is then whole and synced, but not yet in its place.
    #[inline]
    fn seal(&mut self) -> Result<()> {
        self.begin()?;
        let directory_at = self.written + self.buffer.len() as u64;
        let start = self.buffer.len();
        self.managers.iter().try_for_each(|(name, entry, _)| entry.write(name, &mut self.buffer))?;

        self.managers.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let digest = || Digest::of_archive(self.managers.iter().map(|(name, entry, _)| (&**name, entry.digest)));
        let header = Header {
            managers: self.managers.len(),
            total_len: self.written + self.buffer.len() as u64,
            directory_at,
            digest: match (&self.managers[..], &self.last_type) {
                ([(name, ..)], Some(described)) if **name == *ROOT => *described.lone_digest.get_or_init(digest),
                _ => digest(),
            },
            directory_checksum: crc32fast::hash(&self.buffer[start..]),
        };
        match &mut self.file {
            Some(file) => {
                file.write(&self.buffer)?;
                file.write_header(&header.to_bytes())?;
                file.sync()?;
                self.buffer.truncate(0);
            }
            None => self.buffer[..HEADER_LEN].copy_from_slice(&header.to_bytes()),
        }
        Ok(())
    }

    /// Copies one manager of another archive under `name`, which may differ from its own.
    pub(crate) fn keep_as(&mut self, name: &str, manager: Manager<'_>) -> Result<()> {
        self.attempt(name, |writer| {
            writer.put_schema(manager.schema_bytes())?;
            writer.put(manager.content())?;
            Ok(*manager.entry())
        })
    }

    /// Adds a manager whose blob `write` writes, and returns the uncompressed length of that blob.
    pub(crate) fn add_blob(
        &mut self,
        name: &str,
        shape: &'static Shape,
        compression: Compression,
        write: WriteBlob<'_>,
    ) -> Result<u64> {
        let (described, mut blob_len, mut cost) = (described(shape), 0, None);
        let write: WriteBlob<'_> = &mut |out| write(out).inspect(|&counted| cost = Some(counted));
        self.attempt(name, |writer| {
            writer.limits.check_schema(described.bytes.len())?;
            writer.put_schema(&described.bytes)?;
            let mut entry = DirectoryEntry {
                digest: described.digest,
                content_len: 0,
                blob_len: 0,
                content_checksum: 0,
                schema_len: described.bytes.len() as u32,
                schema_checksum: described.checksum,
                encoding: RAW,
                flags: if writer.checksums { HAS_CHECKSUM } else { 0 },
            };
            if compression == Compression::None {
                writer.put_raw(&mut entry, write)?;
            } else {
                writer.put_compressed(&mut entry, &described.bytes, compression, write)?;
            }
            blob_len = entry.blob_len;
            Ok(entry)
        })?;
        if let Some(added) = self.managers.last_mut() {
            added.2 = cost;
        }
        self.last_type = Some(described);
        Ok(blob_len)
    }

    /// Calls `put` to write one manager, and removes what it wrote if it fails.
    fn attempt(&mut self, name: &str, put: impl FnOnce(&mut Self) -> Result<DirectoryEntry>) -> Result<()> {
        self.begin()?;
        if self.has(name) {
            return Err(Error::new(
                ErrorKind::Misuse,
                format_args!("the archive already has a manager named `{name}`"),
            ));
        } else if self.managers.len() == Limits::MAX_MANAGERS {
            return Err(too_many_managers());
        }
        check_name_len(name)?;
        let (written, buffered) = (self.written, self.buffer.len());
        // If `put` panics, this flag stays set and the writer refuses further calls.
        self.broken = true;
        match put(self) {
            Ok(entry) => {
                self.later_names.extend((self.managers.len() >= FEW).then(|| name.into()));
                self.managers.push((name.into(), entry, None));
                self.broken = false;
                Ok(())
            }
            Err(error) => {
                self.broken = error.kind() == ErrorKind::Io || self.rewind(written, buffered).is_err();
                Err(error.in_field(name))
            }
        }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.managers.iter().take(FEW).any(|(taken, ..)| **taken == *name) || self.later_names.contains(name)
    }

    fn begin(&mut self) -> Result<()> {
        if self.broken {
            return Err(Error::new(
                ErrorKind::Misuse,
                "the writer cannot go on after an I/O error or a panic; nothing was saved",
            ));
        }
        if self.written == 0 && self.buffer.is_empty() {
            self.buffer.reserve(512)?;
            self.buffer.extend_zeroed(HEADER_LEN)?;
        }
        Ok(())
    }

    fn rewind(&mut self, written: u64, buffered: usize) -> Result<()> {
        match &mut self.file {
            Some(file) if self.written != written => {
                self.written = written + buffered as u64;
                self.buffer.truncate(0);
                file.truncate(self.written)
            }
            _ => {
                self.buffer.truncate(buffered);
                Ok(())
            }
        }
    }

    fn put_schema(&mut self, schema: &[u8]) -> Result<()> {
        self.buffer.extend(schema)?;
        let end = self.written + self.buffer.len() as u64;
        self.buffer.extend_zeroed((end.wrapping_neg() % ALIGN as u64) as usize).map(drop)
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(file) = &mut self.file else { return self.buffer.extend(bytes) };
        self.written += (self.buffer.len() + bytes.len()) as u64;
        file.write(&self.buffer)?;
        self.buffer.truncate(0);
        file.write(bytes)
    }

    fn put_raw(&mut self, entry: &mut DirectoryEntry, write: WriteBlob<'_>) -> Result<()> {
        self.put(&[])?;
        let (written, start) = (self.written, self.buffer.len());
        let mut hasher = self.checksums.then(crc32fast::Hasher::new);
        let mut to_file = self.file.as_mut().map(|file| {
            |bytes: &[u8]| {
                self.written += bytes.len() as u64;
                file.write(bytes)
            }
        });
        let sink = to_file.as_mut().map(|sink| sink as Sink<'_>);
        write(Serializer::new(&mut self.buffer, sink, self.limits, &self.context).summing(hasher.as_mut()))?;
        entry.blob_len = self.written - written + (self.buffer.len() - start) as u64;
        entry.content_len = entry.blob_len;
        entry.content_checksum = hasher.map_or(0, crc32fast::Hasher::finalize);
        Ok(())
    }

    fn put_compressed(
        &mut self,
        entry: &mut DirectoryEntry,
        schema: &[u8],
        compression: Compression,
        write: WriteBlob<'_>,
    ) -> Result<()> {
        let mut blob = Bytes::new();
        let cost = write(Serializer::new(&mut blob, None, self.limits, &self.context))?;
        let packed = compression.pack(schema, &blob, &self.limits, cost)?;
        let (encoding, content) = packed.as_ref().map_or((RAW, &*blob), |(encoding, packed)| (*encoding, packed));
        (entry.encoding, entry.blob_len, entry.content_len) = (encoding, blob.len() as u64, content.len() as u64);
        entry.content_checksum = if self.checksums { crc32fast::hash(content) } else { 0 };
        self.put(content)
    }
}

/// A state of a [`Writer`] that it can be rolled back to.
#[cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]
pub(crate) struct Checkpoint {
    written: u64,
    buffered: usize,
    managers: usize,
}

/// A world is several managers that share one memory limit, and these methods serve to write it.
#[cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]
impl Writer<'_> {
    pub(crate) fn checkpoint(&mut self) -> Result<Checkpoint> {
        self.begin()?;
        Ok(Checkpoint { written: self.written, buffered: self.buffer.len(), managers: self.managers.len() })
    }

    /// Removes every manager that was added since the checkpoint. Some of what the checkpoint saw in
    /// the buffer may be in the file by now, so the checkpoint is updated for another use.
    pub(crate) fn roll_back(&mut self, to: &mut Checkpoint) -> Result<()> {
        self.begin()?;
        for (name, ..) in self.managers.drain(to.managers..) {
            self.later_names.remove(&name);
        }
        self.last_type = None;
        self.rewind(to.written, to.buffered).inspect_err(|_| self.broken = true)?;
        *to = self.checkpoint()?;
        Ok(())
    }

    /// Notes what a world costs a reader, so that the archive is not made too small for it by compressing it later.
    pub(crate) fn note_world(&mut self, cost: u64) {
        self.world_cost = self.world_cost.max(cost);
    }

    /// The memory that a reader with the same limits would allow for the whole archive, if it were
    /// finished now.
    pub(crate) fn budget(&self) -> u64 {
        let directory: usize = self.managers.iter().map(|(name, ..)| ENTRY_LEN + name.len()).sum();
        self.budget_at(self.written + (self.buffer.len() + directory) as u64)
    }

    /// The memory that a reader with the same limits would allow for an archive of `len` bytes.
    pub(crate) fn budget_at(&self, len: u64) -> u64 {
        self.limits.budget(usize::try_from(len).unwrap_or(usize::MAX))
    }
}

/// Fails unless the user may give a manager this name.
#[inline]
pub(crate) fn check_name(name: &str) -> Result<()> {
    if name.starts_with(RESERVED) {
        let message =
            format_args!("`{name}` cannot name a manager, as names that start with `{RESERVED}` are reserved");
        return Err(Error::new(ErrorKind::Misuse, message));
    }
    check_name_len(name)
}

#[inline]
pub(super) fn check_name_len(name: &str) -> Result<()> {
    if name.len() > usize::from(u16::MAX) {
        return Err(Error::limit("a manager's name may take at most 65,535 bytes"));
    }
    Ok(())
}

/// Copies one manager into an archive of its own, without reading or checking it.
pub(crate) fn copy_alone(manager: Manager<'_>) -> Result<Archive<'static>> {
    let mut buffer = Bytes::new();
    let parts = [manager.schema_bytes(), manager.content(), manager.name().as_bytes()];
    buffer.reserve(HEADER_LEN + ALIGN + ENTRY_LEN + parts.iter().map(|part| part.len()).sum::<usize>())?;
    let mut writer = Writer::reusing(buffer);
    writer.keep(manager)?;
    Archive::from_owned(writer.finish()?)
}

impl Default for Writer<'_> {
    fn default() -> Self {
        Writer::new()
    }
}

impl fmt::Debug for Writer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("managers", &self.managers.len()).finish_non_exhaustive()
    }
}
