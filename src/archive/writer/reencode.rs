//! Writes the managers of an archive again, with other checksums and compression.

use super::{RESERVED, Writer};
use crate::archive::compress::{Compression, RAW};
use crate::archive::file::Replacement;
use crate::archive::format::{DirectoryEntry, HAS_CHECKSUM};
use crate::archive::{Archive, Manager};
use crate::bytes::{ALIGN, Bytes};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::stored::{Body, NodeId, Schema, Seq};

/// A finished archive in memory, with what its writer knew about the cost of loading it.
pub(in crate::archive) struct Snapshot {
    pub bytes: Bytes,
    limits: Limits,
    /// The cost of each manager, in order. That of a manager that was copied from another archive is unknown.
    costs: Vec<Option<u64>>,
    world_cost: u64,
}

/// Stops an archive from becoming too small for its world. What a reader may spend on a world grows with the size
/// of the whole archive.
struct Floor {
    /// The size of the archive, less what compression has saved so far.
    len: usize,
    world_cost: u64,
}

impl Floor {
    /// Whether content of `old` bytes may become `new` bytes. If so, the change is counted.
    fn allows(&mut self, old: usize, new: usize, limits: &Limits) -> bool {
        let Some(saved @ 1..) = old.checked_sub(new) else { return true };
        // The padding after a manager may shrink too.
        let len = self.len.saturating_sub(saved.saturating_add(ALIGN));
        let can_spare = limits.budget(len) >= self.world_cost;
        if can_spare {
            self.len = len;
        }
        can_spare
    }
}

impl Writer<'_> {
    /// Adds every manager of `old` whose name has not been added, with this writer's
    /// [`checksums`](Writer::checksums) and with the compression that `choose` gives for its name.
    ///
    /// Each manager is checked and validated first, so damage never gets a right checksum. This fails as
    /// [`Manager::value`] does, and the managers before the one that failed stay added.
    ///
    /// A reader's [memory limit](Limits::memory) grows with the stored size, and the Rust types are not known here.
    /// So a manager is stored uncompressed where it might otherwise be too small to load. The loaded value is taken to
    /// need at most 2 times its uncompressed size if it is flat rows, 32 times if it holds a set or map, and otherwise
    /// 8 times. An archive that holds an ECS world is not made smaller at all. A [`Saver`](crate::Saver) knows the true
    /// costs, and has neither restriction.
    ///
    /// ```
    /// use relayout::{Archive, Compression, Writer};
    ///
    /// let mut snapshot = Writer::new().checksums(false);
    /// snapshot.add("gold", &250u32)?;
    /// let snapshot = Archive::from_owned(snapshot.finish()?)?;
    ///
    /// let mut writer = Writer::new();
    /// writer.reencode(&snapshot, |_name| Compression::None)?;
    /// assert!(Archive::from_owned(writer.finish()?)?.manager("gold")?.has_checksum());
    /// # Ok::<(), relayout::Error>(())
    /// ```
    pub fn reencode(&mut self, old: &Archive<'_>, mut choose: impl FnMut(&str) -> Compression) -> Result<()> {
        let (len, has_world) = (old.as_bytes().len(), old.managers().any(|old| old.name().starts_with(RESERVED)));
        let mut floor = Floor { len, world_cost: if has_world { self.limits.budget(len) } else { 0 } };
        self.world_cost = self.world_cost.max(floor.world_cost);
        for manager in old.managers() {
            if !self.has(manager.name()) {
                self.reencode_one(manager, choose(manager.name()), None, &mut floor)?;
            }
        }
        Ok(())
    }

    /// Finishes a writer to memory, and keeps what is needed to compress its archive later.
    pub(in crate::archive) fn into_snapshot(self) -> Result<Snapshot> {
        if self.file.is_some() {
            let message =
                "a `Saver` takes a writer to memory, and this one writes to a file; get one from `Saver::writer`";
            return Err(Error::new(ErrorKind::Misuse, message));
        }
        let costs = self.managers.iter().map(|&(.., cost)| cost).collect();
        let (limits, mut world_cost) = (self.limits, self.world_cost);
        let has_copied_world = self.managers.iter().any(|(name, _, cost)| name.starts_with(RESERVED) && cost.is_none());
        let bytes = self.finish()?;
        if has_copied_world {
            world_cost = limits.budget(bytes.len());
        }
        Ok(Snapshot { bytes, limits, costs, world_cost })
    }

    /// Adds one manager. `cost` is what loading it takes, if this process has just written it and so knows.
    fn reencode_one(
        &mut self,
        manager: Manager<'_>,
        compression: Compression,
        cost: Option<u64>,
        floor: &mut Floor,
    ) -> Result<()> {
        manager.briefly(|manager| {
            let cost = cost.map_or_else(|| estimated_cost(manager), Ok)?;
            let (blob, old) = (manager.blob()?, manager.content());
            self.attempt(manager.name(), |writer| {
                let packed = compression.pack(manager.schema_bytes(), blob, &writer.limits, cost)?;
                let (encoding, content) = match &packed {
                    None => (RAW, blob),
                    Some((encoding, packed)) if floor.allows(old.len(), packed.len(), &writer.limits) => {
                        (*encoding, &packed[..])
                    }
                    Some(_) => (manager.entry().encoding, old),
                };
                writer.put_content(manager, encoding, content)
            })
        })
    }

    /// Writes the schema of `manager` with other content, which unpacks to a blob of the same length.
    fn put_content(&mut self, manager: Manager<'_>, encoding: u16, content: &[u8]) -> Result<DirectoryEntry> {
        self.put_schema(manager.schema_bytes())?;
        self.put(content)?;
        Ok(DirectoryEntry {
            encoding,
            content_len: content.len() as u64,
            content_checksum: if self.checksums { crc32fast::hash(content) } else { 0 },
            flags: manager.entry().flags & !HAS_CHECKSUM | if self.checksums { HAS_CHECKSUM } else { 0 },
            ..*manager.entry()
        })
    }
}

impl Snapshot {
    /// Writes the archive to `file` with checksums, compresses the managers that are not compressed yet, and syncs it.
    pub fn write(&self, file: Replacement, choose: &dyn Fn(&str) -> Compression) -> Result<Replacement> {
        let archive = Archive::from_bytes(&self.bytes)?.limits(self.limits);
        let mut writer = Writer { file: Some(file), limits: self.limits, ..Writer::new() };
        let mut floor = Floor { len: self.bytes.len(), world_cost: self.world_cost };
        for (manager, &cost) in archive.managers().zip(&self.costs) {
            let (name, encoding) = (manager.name(), manager.entry().encoding);
            // A copied manager may be beyond this build or its limits. It is then carried along as it is.
            let checked = if cost.is_none() { manager.verify() } else { Ok(()) };
            match checked {
                Err(error) if error.kind() == ErrorKind::Damaged => return Err(error),
                Err(_) => writer.keep(manager)?,
                Ok(()) if encoding == RAW => writer.reencode_one(manager, choose(name), cost, &mut floor)?,
                Ok(()) => writer.attempt(name, |writer| writer.put_content(manager, encoding, manager.content()))?,
            }
        }
        writer.seal()?;
        Ok(writer.file.expect("a writer keeps its file until it is finished"))
    }
}

/// An archive of one manager with the name and the schema of `manager`, and this blob. Nothing is checked.
#[cfg(feature = "cli")]
pub(crate) fn with_blob(manager: Manager<'_>, blob: &[u8]) -> Result<Archive<'static>> {
    let mut writer = Writer::new().checksums(false);
    writer.attempt(manager.name(), |writer| {
        Ok(DirectoryEntry { blob_len: blob.len() as u64, ..writer.put_content(manager, RAW, blob)? })
    })?;
    Archive::from_owned(writer.finish()?)
}

/// Validates a manager, and guesses from its schema what loading it costs at most.
fn estimated_cost(manager: Manager<'_>) -> Result<u64> {
    let left = manager.value()?.origin.budget;
    let spent = manager.settings.limits.budget(manager.content().len()).saturating_sub(left);
    let unpacking = if manager.entry().encoding == RAW { 0 } else { manager.unpacked_len() };
    let loading = manager.unpacked_len().saturating_mul(growth(manager.schema()?));
    Ok(loading.saturating_add(spent.saturating_sub(unpacking)))
}

/// How many times larger than its blob a loaded value of this schema is taken to be.
fn growth(schema: &Schema) -> u64 {
    let row = if let Body::Seq(Seq::List, row) = schema.node(NodeId::ROOT).body { row } else { NodeId::ROOT };
    let is_keyed = |index| matches!(schema.node(NodeId::new(index)).body, Body::Seq(seq, _) if seq != Seq::List);
    if schema.node(row).measure.flat {
        2
    } else if (0..schema.node_count()).any(is_keyed) {
        32
    } else {
        8
    }
}
