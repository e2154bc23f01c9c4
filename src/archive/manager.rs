//! One manager of an open archive.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::compress;
use super::format::{DirectoryEntry, HAS_CHECKSUM, Located, REQUIRED_FLAGS};
use crate::bytes::Bytes;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{over_budget, too_big};
use crate::stored::{Body, Digest, NodeId, Raw, Schema, root_of};
use crate::typed::{Accessed, Described, Reader, Relayout, access, checksum};
use crate::upgrade::{Settings, Value};

/// A schema of more bytes than this is parsed again for each load, and not kept in the archive.
const MAX_KEPT_SCHEMA: usize = 16 << 10;

/// The directory entry of a manager, and the results that are kept from earlier reads of it.
pub(super) struct ManagerState {
    pub located: Located,
    content_checked: AtomicBool,
    pub schema: OnceLock<Schema>,
    unpacked: OnceLock<Bytes>,
}

/// One manager of an [`Archive`](crate::Archive), with no Rust type.
#[derive(Clone, Copy)]
pub struct Manager<'a> {
    pub(super) archive: &'a [u8],
    pub(super) slot: &'a ManagerState,
    pub(super) settings: &'a Settings<'a>,
}

impl ManagerState {
    pub fn new(located: Located) -> ManagerState {
        ManagerState {
            located,
            content_checked: AtomicBool::new(false),
            schema: OnceLock::new(),
            unpacked: OnceLock::new(),
        }
    }
}

impl<'a> Manager<'a> {
    /// The name that the manager was added under.
    pub fn name(&self) -> &'a str {
        str::from_utf8(&self.archive[self.slot.located.name.clone()]).unwrap_or_default()
    }

    /// The layout digest of the type that it was stored as.
    pub fn digest(&self) -> Digest {
        self.entry().digest
    }

    /// The bytes that its content takes in the archive.
    pub fn stored_len(&self) -> u64 {
        self.entry().content_len
    }

    /// The bytes of its content when that is not compressed.
    pub fn unpacked_len(&self) -> u64 {
        self.entry().blob_len
    }

    /// How it is compressed: "none", "lz4", "zstd" or "columns", or `None` for a way that is newer than this build.
    pub fn compression(&self) -> Option<&'static str> {
        compress::name(self.entry().encoding)
    }

    /// Whether its content has a checksum.
    pub fn has_checksum(&self) -> bool {
        self.entry().flags & HAS_CHECKSUM != 0
    }

    /// Its stored schema. Fails if that is damaged, too new or past a limit.
    pub fn schema(&self) -> Result<&'a Schema> {
        self.parsed_schema().map_err(|error| error.in_field(self.name()))
    }

    /// How many elements it claims to have, if it is an uncompressed array or collection. This
    /// takes constant time, and checks nothing of the content.
    pub fn rows(&self) -> Option<usize> {
        let (schema, bytes) = (self.parsed_schema().ok()?, self.content());
        let root = schema.node(NodeId::ROOT);
        let at = bytes.len().checked_sub(root.measure.size).filter(|_| self.entry().encoding == compress::RAW)?;
        matches!(root.body, Body::Array(..) | Body::Seq(..))
            .then(|| Raw { schema, bytes, node: NodeId::ROOT, at }.rows())?
            .map(|rows| rows.len)
    }

    /// The bytes of its value, unpacked and checked against their checksum but not validated.
    ///
    /// Most types are laid out as in rkyv, so that `rkyv::access` can read them. Sets, maps, `usize` and a few others
    /// are not: the manual has [the list](crate::manual::format::rust_types#reading-a-blob-with-rkyv).
    pub fn blob(&self) -> Result<&'a [u8]> {
        self.open(true).map(|(blob, _)| blob).map_err(|error| error.in_field(self.name()))
    }

    /// Its content as a [`Value`], after checking and validating all of it.
    pub fn value(&self) -> Result<Value<'a>> {
        self.validated().map_err(|error| error.in_field(self.name()))
    }

    /// Checks its checksums, its schema, the padding after that, and every value.
    pub fn verify(&self) -> Result<()> {
        self.validate_once()?;
        let Located { schema, content, entry, .. } = &self.slot.located;
        let stray_checksum = !self.has_checksum() && entry.content_checksum != 0;
        if stray_checksum || self.archive[schema.end..content.start].iter().any(|&byte| byte != 0) {
            return Err(Error::damaged("bytes that must be zero are not").in_field(self.name()));
        }
        Ok(())
    }

    /// Checks its checksums without unpacking it. Content that has no checksum is validated instead.
    pub(super) fn check_intact(&self) -> Result<()> {
        if !self.has_checksum() {
            return self.verify();
        }
        self.check_schema(None).and_then(|()| self.check_content()).map_err(|error| error.in_field(self.name()))
    }

    #[inline]
    fn check_content(&self) -> Result<()> {
        if let Some(expected) = self.unchecked_checksum() {
            if checksum(self.content(), self.settings.threads) != expected {
                return Err(Error::damaged("its content is damaged: the checksum is wrong"));
            }
            self.mark_checked();
        }
        Ok(())
    }

    /// Calls `read` with this manager, and then frees any content that was unpacked for the call, and any
    /// large schema that was parsed for it. Use it when the result borrows nothing. Otherwise they are
    /// kept as long as the archive, and the memory of many managers adds up.
    #[inline]
    pub(crate) fn briefly<R>(self, read: impl FnOnce(Manager<'_>) -> R) -> R {
        let is_packed = self.entry().encoding != compress::RAW && self.slot.unpacked.get().is_none();
        let has_large_schema = self.slot.located.schema.len() > MAX_KEPT_SCHEMA && self.slot.schema.get().is_none();
        let scratch = (is_packed || has_large_schema).then(|| Box::new(ManagerState::new(self.slot.located.clone())));
        read(Manager { slot: scratch.as_deref().unwrap_or(self.slot), ..self })
    }

    /// Validates the manager and keeps nothing that it allocated, not even a small schema.
    fn validate_once(&self) -> Result<()> {
        let scratch = ManagerState::new(self.slot.located.clone());
        Manager { slot: &scratch, ..*self }.value()?;
        self.mark_checked();
        Ok(())
    }

    /// The checksum of the content, unless it has none or an earlier read has checked it.
    pub(super) fn unchecked_checksum(&self) -> Option<u32> {
        let is_due = self.has_checksum() && !self.slot.content_checked.load(Ordering::Relaxed);
        is_due.then_some(self.entry().content_checksum)
    }

    pub(crate) fn mark_checked(&self) {
        self.slot.content_checked.store(true, Ordering::Relaxed);
    }

    pub(super) fn entry(&self) -> &'a DirectoryEntry {
        &self.slot.located.entry
    }

    pub(super) fn schema_bytes(&self) -> &'a [u8] {
        &self.archive[self.slot.located.schema.clone()]
    }

    pub(super) fn content(&self) -> &'a [u8] {
        &self.archive[self.slot.located.content.clone()]
    }

    /// Validates the manager as a `T`. The caller has checked that it has the digest of `T`.
    #[inline]
    pub(super) fn access<T: Relayout>(&self, own: &Described, check_content: bool) -> Result<Accessed<'a, T>> {
        self.check_schema(Some(own))?;
        let (blob, budget) = self.open(check_content)?;
        access::<T>(blob, self.settings.limits.depth, budget).map_err(|_| self.fault())
    }

    /// Validates the manager as [`access`](Manager::access) does, checks that loading it fits in the
    /// memory limit, and returns a reader for that load.
    #[inline]
    pub(super) fn loadable<T: Relayout>(&self, own: &Described) -> Result<(Accessed<'a, T>, Reader<'a>)> {
        let found = self.access::<T>(own, true)?;
        if found.memory > found.budget {
            return Err(over_budget(found.budget));
        }
        let reader = Reader::new(&self.settings.context, found.budget).with_threads(self.settings.threads);
        Ok((found, reader))
    }

    /// Explains why the typed validator refused the content. That validator gives no reason, so this
    /// runs the slower one that follows the schema.
    #[cold]
    fn fault(&self) -> Error {
        self.validated().err().unwrap_or_else(|| Error::damaged("its content is not valid for its digest"))
    }

    pub(super) fn validated(&self) -> Result<Value<'a>> {
        self.unvalidated(true).and_then(|(root, budget)| Value::validated(root, self.settings, budget))
    }

    /// Returns the root value with nothing of it validated, and how many bytes reading it may allocate.
    pub(super) fn unvalidated(&self, check_content: bool) -> Result<(Raw<'a>, u64)> {
        let (schema, (blob, budget)) = (self.parsed_schema()?, self.open(check_content)?);
        let budget = budget.checked_sub(schema.cost).ok_or_else(|| over_budget(budget))?;
        Ok((root_of(schema, blob)?, budget))
    }

    /// Checks the flags, the encoding, and the size and checksum of the schema. If the schema's bytes
    /// equal those of `known`, its checksum is reused, because comparing is quicker than hashing.
    pub(super) fn check_schema(&self, known: Option<&Described>) -> Result<()> {
        let unknown = self.entry().flags & REQUIRED_FLAGS;
        if unknown != 0 {
            let message = format_args!("it has flags ({unknown:#04x}) that need a newer version of relayout");
            return Err(Error::new(ErrorKind::TooNew, message));
        }
        compress::unpacker(self.entry().encoding)
            .map(drop)
            .or_else(|error| self.compression().map(drop).ok_or(error))?;
        self.settings.limits.check_schema(self.schema_bytes().len())?;
        let known = known.filter(|known| known.bytes == self.schema_bytes());
        if known.map_or_else(|| crc32fast::hash(self.schema_bytes()), |known| known.checksum)
            != self.entry().schema_checksum
        {
            return Err(Error::damaged("its schema is damaged: the checksum is wrong"));
        }
        Ok(())
    }

    pub(super) fn parsed_schema(&self) -> Result<&'a Schema> {
        if let Some(schema) = self.slot.schema.get() {
            return self.settings.limits.check_schema(self.schema_bytes().len()).map(|()| schema);
        }
        self.check_schema(None)?;
        let budget = self.settings.limits.budget(usize::try_from(self.stored_len()).unwrap_or(usize::MAX));
        let schema = Schema::parse_within(self.schema_bytes(), budget)?;
        if schema.digest() != self.digest() {
            return Err(Error::damaged("its schema does not have the digest that the directory gives"));
        }
        Ok(self.slot.schema.get_or_init(|| schema))
    }

    /// Returns the aligned blob, unpacked if need be, and how many bytes reading it may still allocate.
    fn open(&self, check_content: bool) -> Result<(&'a [u8], u64)> {
        let (entry, content, limits) = (self.entry(), self.content(), &self.settings.limits);
        let unpacker = compress::unpacker(entry.encoding)?;
        let len = usize::try_from(entry.blob_len).ok().filter(|&len| len <= limits.manager_bytes);
        let len = len.ok_or_else(|| too_big(limits.manager_bytes))?;
        if check_content || unpacker.is_some() {
            self.check_content()?;
        }
        let budget = limits.budget(content.len());
        let Some(unpacker) = unpacker else {
            let agrees = len == content.len();
            return agrees
                .then_some((content, budget))
                .ok_or_else(|| Error::damaged("the directory gives it two lengths"));
        };
        let left = budget.checked_sub(entry.blob_len).ok_or_else(|| over_budget(budget))?;
        let blob = match self.slot.unpacked.get() {
            Some(blob) => blob,
            None => {
                let blob = compress::unpack(unpacker, content, len, || self.parsed_schema(), limits.depth, left)?;
                self.slot.unpacked.get_or_init(|| blob)
            }
        };
        Ok((blob, left))
    }
}

impl fmt::Debug for Manager<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Manager");
        fields.field("name", &self.name()).field("digest", &self.digest()).field("stored_len", &self.stored_len());
        fields.finish_non_exhaustive()
    }
}
