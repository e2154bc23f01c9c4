//! Writes new managers over those of an open archive, in the memory that it already has.

use std::mem;

use super::{Archive, Storage};
use crate::archive::WriteBlob;
use crate::archive::compress::RAW;
use crate::archive::format::{DirectoryEntry, ENTRY_LEN, HEADER_LEN, Header, Located, too_many_managers};
use crate::archive::manager::ManagerState;
use crate::archive::writer::check_name_len;
use crate::bytes::{ALIGN, Bytes};
use crate::error::Result;
use crate::limits::Limits;
use crate::stored::Digest;
use crate::typed::{Serializer, Shape, described};
use crate::upgrade::Settings;

/// Adds managers to an archive that is being rewritten. They are not compressed, and have no checksum.
pub(crate) struct Rewriter<'a> {
    bytes: Bytes,
    /// The first `count` are the new managers. Until the end, their names are ranges of `directory`.
    slots: Vec<ManagerState>,
    count: usize,
    directory: &'a mut Bytes,
    settings: &'a Settings<'a>,
}

impl Archive<'_> {
    /// Replaces all managers with those that `write` adds, which must have different names. After an error there
    /// are none. `directory` is a buffer to work in.
    pub(crate) fn rewrite(
        &mut self,
        directory: &mut Bytes,
        write: impl FnOnce(&mut Rewriter<'_>) -> Result<()>,
    ) -> Result<()> {
        // The archive has no manager from here until the end, so it stays sound if `write` panics.
        let (slots, mut by_name) = (mem::take(&mut self.slots), mem::take(&mut self.by_name));
        let mut bytes = match mem::replace(&mut self.storage, Storage::Borrowed(&[])) {
            Storage::Owned(bytes, _) => bytes,
            Storage::Borrowed(_) | Storage::Mapped(_) => Bytes::new(),
        };
        bytes.truncate(0);
        bytes.extend_zeroed(HEADER_LEN)?;
        directory.truncate(0);
        let mut rewriter = Rewriter { bytes, slots, count: 0, directory, settings: &self.settings };
        let written = write(&mut rewriter);
        let Rewriter { mut bytes, mut slots, mut count, directory, .. } = rewriter;
        if written.is_err() {
            count = 0;
            bytes.truncate(HEADER_LEN);
            directory.truncate(0);
        }

        let directory_at = bytes.len();
        bytes.extend(directory)?;
        slots.truncate(count);
        for ManagerState { located: Located { name, .. }, .. } in &mut slots {
            *name = directory_at + name.start..directory_at + name.end;
        }
        let name = |index: usize| str::from_utf8(&bytes[slots[index].located.name.clone()]).unwrap_or_default();
        by_name.clear();
        by_name.extend(0..count);
        by_name.sort_unstable_by_key(|&index| name(index));
        let header = Header {
            managers: count,
            total_len: bytes.len() as u64,
            directory_at: directory_at as u64,
            digest: Digest::of_archive(by_name.iter().map(|&index| (name(index), slots[index].located.entry.digest))),
            directory_checksum: crc32fast::hash(directory),
        };
        bytes[..HEADER_LEN].copy_from_slice(&header.to_bytes());
        (self.storage, self.digest, self.slots, self.by_name) =
            (Storage::Owned(bytes, 0), header.digest, slots, by_name);
        self.checks_content = true;
        written
    }
}

impl Rewriter<'_> {
    /// Adds a manager whose blob `write` writes. After an error, the whole rewrite must fail.
    pub fn add_blob(&mut self, name: &str, shape: &'static Shape, write: WriteBlob<'_>) -> Result<()> {
        if self.count == Limits::MAX_MANAGERS {
            return Err(too_many_managers());
        }
        check_name_len(name)?;
        let (described, Settings { limits, context, .. }) = (described(shape), self.settings);
        limits.check_schema(described.bytes.len()).map_err(|error| error.in_field(name))?;
        let schema = self.bytes.len()..self.bytes.len() + described.bytes.len();
        let start = schema.end.next_multiple_of(ALIGN);
        self.bytes.extend(&described.bytes)?;
        self.bytes.extend_zeroed(start - schema.end)?;
        write(Serializer::new(&mut self.bytes, None, *limits, context)).map_err(|error| error.in_field(name))?;

        let content = start..self.bytes.len();
        let entry = DirectoryEntry::raw(&described, content.len() as u64);
        let name_at = self.directory.len() + ENTRY_LEN;
        entry.write(name, self.directory)?;
        let located = Located { entry, name: name_at..name_at + name.len(), schema, content };
        match self.slots.get_mut(self.count) {
            Some(slot) => slot.relocate(located),
            None => self.slots.push(ManagerState::new(located)),
        }
        self.count += 1;
        Ok(())
    }
}

impl DirectoryEntry {
    fn raw(described: &crate::typed::Described, len: u64) -> DirectoryEntry {
        DirectoryEntry {
            digest: described.digest,
            content_len: len,
            blob_len: len,
            content_checksum: 0,
            schema_len: described.bytes.len() as u32,
            schema_checksum: described.checksum,
            encoding: RAW,
            flags: 0,
        }
    }
}

impl ManagerState {
    /// Makes this the state of another manager. The parsed schema is kept if that manager has the same one.
    fn relocate(&mut self, located: Located) {
        let schema_of = |entry: &DirectoryEntry| (entry.digest, entry.schema_len, entry.schema_checksum);
        let old = mem::replace(self, ManagerState::new(located));
        if schema_of(&old.located.entry) == schema_of(&self.located.entry) {
            self.schema = old.schema;
        }
    }
}
