//! Opens an archive and reads its managers.

#[cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]
pub(super) mod rewrite;

use std::any::Any;
use std::fmt;
use std::fs::File;
use std::path::Path;

use super::file;
use super::format::{Header, sort_by_name};
use super::manager::{Manager, ManagerState};
use super::mapping::Mapping;
use super::stream::is_list;
use crate::bytes::{ALIGN, Bytes};
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::limits::Limits;
use crate::stored::Digest;
use crate::typed::{Described, Relayout, Source, Stream, described, with_room_for};
use crate::upgrade::{Policy, Report, Settings, Value, upgrade};

/// The size of the largest value that a load returns through all its frames without boxing it.
const MAX_UNBOXED: usize = 4096;

/// An open archive: named managers, each read in place or upgraded on its own.
///
/// Opening checks the header and the directory. A manager is checked when it is read, so one that
/// is damaged or too new does not keep the others from loading. Threads may share an archive.
///
/// ```
/// use relayout::{Archive, Policy, Relayout};
///
/// #[derive(Relayout)]
/// struct Old { id: u16, mana: u8 }
/// #[derive(Relayout)]
/// struct New { id: u32 }
///
/// let bytes = relayout::to_bytes(&vec![Old { id: 7, mana: 3 }])?;
/// let archive = Archive::from_bytes(&bytes)?;
/// assert!(archive.view::<Vec<Old>>("root")?.is_in_place());
///
/// let (rows, report) = archive.load_with::<Vec<New>>("root", Policy::Standard)?;
/// assert_eq!(rows[0].id, 7);
/// assert_eq!(report.losses().next().unwrap().path, "root[].mana");
/// # Ok::<(), relayout::Error>(())
/// ```
pub struct Archive<'a> {
    storage: Storage<'a>,
    digest: Digest,
    slots: Vec<ManagerState>,
    /// The indices of `slots`, sorted by name. It is left empty for a single manager, to save an allocation.
    by_name: Vec<usize>,
    pub(super) settings: Settings<'a>,
    /// Whether a read in place checks the checksum of the content.
    pub(super) checks_content: bool,
}

/// Where the bytes of an archive are. In an open archive they are always aligned to 16.
enum Storage<'a> {
    Borrowed(&'a [u8]),
    /// A buffer, and the offset at which the archive starts in it.
    Owned(Bytes, usize),
    Mapped(Mapping),
}

impl Storage<'_> {
    #[inline]
    fn bytes(&self) -> &[u8] {
        match self {
            Storage::Borrowed(bytes) => bytes,
            Storage::Owned(bytes, offset) => &bytes[*offset..],
            Storage::Mapped(map) => map,
        }
    }
}

impl<'a> Archive<'a> {
    /// Reads a whole file into memory. An [`ArchiveFile`](crate::ArchiveFile) reads only the managers that you ask for.
    ///
    /// Fails with [`Io`](ErrorKind::Io), or as [`from_bytes`](Archive::from_bytes) does.
    pub fn open(path: impl AsRef<Path>) -> Result<Archive<'a>> {
        let path = path.as_ref();
        let (file, len) = file::open(path)?;
        Archive::read_whole(path, file, len)
    }

    /// Takes what [`file::open`] returned.
    pub(super) fn read_whole(path: &Path, file: File, len: Option<u64>) -> Result<Archive<'a>> {
        let (bytes, offset) = file::read(path, file, len)?;
        Archive::new(Storage::Owned(bytes, offset)).map_err(|error| error.in_file(path))
    }

    /// Maps a file, so that only the pages that are read are loaded. Fails as [`open`](Archive::open) does.
    ///
    /// What is then read in place, or as a [`part`](Archive::part), is validated. But the checksum of the content is
    /// skipped, because it would touch every page. [`check_content`](Archive::check_content) turns it on.
    ///
    /// # Safety
    /// No process may write to the file or shorten it while the archive lives, nor while a [`SliceMut`](crate::SliceMut)
    /// or an [owning view](crate::View::owning) that was made from it does. Those can outlive the archive.
    ///
    /// Saving over the file with a [`Writer`](crate::Writer) is fine: that replaces the file, and each mapping keeps the
    /// old one. Windows may refuse such a save with [`Io`](ErrorKind::Io), so there drop the mappings before `finish`.
    #[allow(unsafe_code)]
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Archive<'a>> {
        let path = path.as_ref();
        // SAFETY: the file must not change while the mapping lives, or a private copy of it. The archive owns the
        // mapping, a `SliceMut` owns each copy, and the caller promises this for the life of both.
        let map = unsafe { Mapping::new(path)? };
        Archive::new(Storage::Mapped(map)).map_err(|error| error.in_file(path))
    }

    /// Borrows bytes, and copies them only if they are not aligned to 16.
    ///
    /// Fails with [`NotAnArchive`](ErrorKind::NotAnArchive), [`TooNew`](ErrorKind::TooNew) or
    /// [`Damaged`](ErrorKind::Damaged), saying what the bytes seem to be.
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Archive<'a>> {
        let mut archive = Archive::new(Storage::Borrowed(bytes))?;
        if !bytes.as_ptr().addr().is_multiple_of(ALIGN) {
            archive.storage = Storage::Owned(Bytes::copy_of(bytes)?, 0);
        }
        Ok(archive)
    }

    /// Takes a buffer, for an archive that borrows nothing. Fails as
    /// [`from_bytes`](Archive::from_bytes) does.
    pub fn from_owned(bytes: Bytes) -> Result<Archive<'a>> {
        Archive::new(Storage::Owned(bytes, 0))
    }

    fn new(storage: Storage<'a>) -> Result<Archive<'a>> {
        let bytes = storage.bytes();
        let header = Header::parse(bytes)?;
        header.check_len(bytes.len() as u64)?;
        let slots = header.directory(bytes, ManagerState::new)?;
        let name = |index: usize| &bytes[slots[index].located.name.clone()];
        let by_name = if slots.len() > 1 { sort_by_name(slots.len(), name)? } else { Vec::new() };
        let checks_content = !matches!(storage, Storage::Mapped(_));
        Ok(Archive { storage, digest: header.digest, slots, by_name, settings: Settings::default(), checks_content })
    }

    /// Sets the policy for later reads; the default is [`Policy::Standard`].
    #[must_use]
    pub fn policy(mut self, policy: Policy) -> Archive<'a> {
        self.settings.policy = policy;
        self
    }

    /// Sets the limits for later reads.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Archive<'a> {
        self.settings.limits = limits;
        self
    }

    /// Lends a value to hooks, adapters and defaults, which find it by its type.
    #[must_use]
    pub fn context<T: Any + Sync>(mut self, value: &'a T) -> Archive<'a> {
        self.settings.context.lend(value);
        self
    }

    /// Lets each later read use up to `count` threads, of which the caller's is one. The default is 1.
    ///
    /// They share the checksum, and the copying of large lists whose rows hold no pointer. They end before the read
    /// returns, and run none of your hooks, adapters or defaults. If one cannot be started, the others do its work.
    #[must_use]
    pub fn threads(mut self, count: usize) -> Archive<'a> {
        self.settings.threads = count;
        self
    }

    /// Makes a [mapped](Archive::map) archive check the checksum of a manager before it gives out a view, a slice or a
    /// part of it. That reads all of the manager, once. Any other archive always does so.
    #[must_use]
    pub fn check_content(mut self) -> Archive<'a> {
        self.checks_content = true;
        self
    }

    /// All the bytes of the archive.
    pub fn as_bytes(&self) -> &[u8] {
        self.storage.bytes()
    }

    /// One digest over the name and layout digest of every manager, in whatever order they were added.
    ///
    /// It is no checksum of the data: it covers no value, so every save of the same types has the same digest. To
    /// compare the states of two ECS worlds, use `ecs::checksum`.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The managers, in the order they were added.
    pub fn managers(&self) -> impl ExactSizeIterator<Item = Manager<'_>> {
        (0..self.slots.len()).map(|index| self.nth(index))
    }

    /// Whether there is a manager of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The manager of this name. Fails with [`Missing`](ErrorKind::Missing), listing those there are.
    pub fn manager(&self, name: &str) -> Result<Manager<'_>> {
        self.find(name).ok_or_else(|| no_such_manager(name, self.managers().map(|manager| manager.name())))
    }

    /// Loads a manager, upgrading it if `T` has changed. Each loss is logged as a warning.
    ///
    /// Fails with [`Missing`](ErrorKind::Missing), [`Damaged`](ErrorKind::Damaged),
    /// [`TooNew`](ErrorKind::TooNew), [`Limit`](ErrorKind::Limit), or
    /// [`Incompatible`](ErrorKind::Incompatible) when the policy refuses a change.
    pub fn load<T: Relayout>(&self, name: &str) -> Result<T> {
        if const { size_of::<T>() > MAX_UNBOXED } {
            let (value, report) = self.load_boxed(name, self.settings.policy)?;
            report.log_losses();
            return Ok(*value);
        }
        let (value, report) = self.load_with(name, self.settings.policy)?;
        report.log_losses();
        Ok(value)
    }

    /// Loads a manager under a policy, and reports what the upgrade did. Fails as
    /// [`load`](Archive::load) does.
    pub fn load_with<T: Relayout>(&self, name: &str, policy: Policy) -> Result<(T, Report)> {
        if const { size_of::<T>() > MAX_UNBOXED } {
            let (value, report) = self.load_boxed(name, policy)?;
            return Ok((*value, report));
        }
        with_room_for::<T, _>(|| self.build(name, policy)).flatten()
    }

    /// Loads a manager into `value`, with the result that [`load`](Archive::load) gives. On an
    /// error, `value` is unchanged.
    ///
    /// Its allocations are reused when nothing can fail after validation: the digests match, and
    /// there is no adapter, no `from_context`, and no set or map whose keys might compare equal.
    pub fn load_into<T: Relayout>(&self, name: &str, value: &mut T) -> Result<Report> {
        let own = described(T::SHAPE);
        let manager = self.manager(name)?;
        let loaded = with_room_for::<T, _>(|| {
            manager.briefly(|manager| {
                if own.loads_directly(manager.digest()) {
                    manager.loadable::<T>(&own).and_then(|(found, reader)| {
                        reader.reserving::<T, _>(own.reserve.reading, || match found.fallible {
                            true => T::__read(found.root, &reader).map(|loaded| *value = loaded),
                            false => T::__read_into(value, found.root, &reader),
                        })?;
                        Ok(Report::default())
                    })
                } else if const { is_list::<T>() }
                    && let Some((upgraded, report)) = streamed(manager, &own, self.settings.policy)
                {
                    *value = upgraded;
                    Ok(report)
                } else {
                    self.upgrade(manager, self.settings.policy).map(|(upgraded, report)| {
                        *value = upgraded;
                        report
                    })
                }
            })
        });
        loaded.flatten().map_err(|error| error.in_field(name))
    }

    /// Shows a manager through its stored schema, with no Rust type.
    pub fn value(&self, name: &str) -> Result<Value<'_>> {
        self.manager(name)?.value()
    }

    /// Checks every checksum, digest, schema, value and gap, and returns the first fault. Use
    /// [`Manager::verify`] to learn of each manager.
    pub fn verify(&self) -> Result<()> {
        let sorted = (0..self.slots.len()).map(|rank| self.nth(self.by_name.get(rank).copied().unwrap_or(rank)));
        if Digest::of_archive(sorted.map(|manager| (manager.name(), manager.digest()))) != self.digest {
            return Err(Error::damaged("the header's digest is not that of the managers"));
        }
        self.managers().try_for_each(|manager| manager.verify())
    }

    pub(super) fn mapping(&self) -> Option<&Mapping> {
        if let Storage::Mapped(mapping) = &self.storage { Some(mapping) } else { None }
    }

    fn nth(&self, index: usize) -> Manager<'_> {
        Manager { archive: self.as_bytes(), slot: &self.slots[index], settings: &self.settings }
    }

    fn find(&self, name: &str) -> Option<Manager<'_>> {
        let name_of = |index: usize| &self.as_bytes()[self.slots[index].located.name.clone()];
        let index = match self.by_name.binary_search_by_key(&name.as_bytes(), |&index| name_of(index)) {
            Ok(rank) => self.by_name[rank],
            Err(_) if self.slots.len() == 1 && name_of(0) == name.as_bytes() => 0,
            Err(_) => return None,
        };
        Some(self.nth(index))
    }

    /// Loads a large value. A dev build copies a value at each return, so it travels in a box instead.
    fn load_boxed<T: Relayout>(&self, name: &str, policy: Policy) -> Result<(Box<T>, Report)> {
        with_room_for::<T, _>(|| self.build(name, policy).map(|(value, report)| (Box::new(value), report))).flatten()
    }

    /// Loads a manager on the stack at hand, which the caller has made large enough.
    #[inline]
    fn build<T: Relayout>(&self, name: &str, policy: Policy) -> Result<(T, Report)> {
        let own = described(T::SHAPE);
        let loaded = self.manager(name)?.briefly(|manager| {
            if const { is_list::<T>() }
                && let Some(loaded) = streamed(manager, &own, policy)
            {
                return Ok(loaded);
            }
            if own.loads_directly(manager.digest()) {
                let (found, reader) = manager.loadable::<T>(&own)?;
                let value = reader.reserving::<T, _>(own.reserve.reading, || T::__read(found.root, &reader))?;
                Ok((value, Report::default()))
            } else {
                self.upgrade(manager, policy)
            }
        });
        loaded.map_err(|error| error.in_field(name))
    }

    pub(super) fn upgrade<T: Relayout>(&self, manager: Manager<'_>, policy: Policy) -> Result<(T, Report)> {
        upgrade(manager.validated()?, policy, manager.name())
    }
}

#[cold]
pub(super) fn no_such_manager<'a>(name: &str, names: impl Iterator<Item = &'a str>) -> Error {
    let names = name_list(names);
    Error::new(ErrorKind::Missing, format_args!("the archive has no manager `{name}`; its managers: {names}"))
}

/// Loads a large list of flat rows in one pass, or returns `None` if the manager has to be loaded in the ordinary way.
#[inline]
fn streamed<T: Relayout>(manager: Manager<'_>, own: &Described, policy: Policy) -> Option<(T, Report)> {
    // With no checksum to check and no thread to share with, the ordinary way makes no more passes.
    let saves_work = manager.unchecked_checksum().is_some() || manager.settings.threads > 1;
    let pays = saves_work && manager.content().len() >= Stream::MIN_LEN;
    pays.then(|| manager.streamed(own, policy, Source::Memory(manager.content()), &|| true))?
}

/// An archive with no managers, such as one to take the first snapshot of an ECS world into.
impl Default for Archive<'_> {
    fn default() -> Self {
        super::Writer::new().finish().and_then(Archive::from_owned).expect("there is memory for an empty archive")
    }
}

impl fmt::Debug for Archive<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").field("managers", &self.managers().collect::<Vec<_>>()).finish_non_exhaustive()
    }
}
