//! Adds the managers of a world to an archive, so that a reader with the same limits can load it.

use super::groups::{Grouping, group};
use super::id::EntityId;
use super::runs::{Run, Spans};
use super::table::{Ecs, Member, Reference, Table};
use crate::archive::{Compression, WriteBlob, Writer};
use crate::error::Result;
use crate::limits::over_budget;
use crate::typed::{Relayout, Shape};

/// Adds every member of a world. It gets the entities of the table, and may be called twice.
pub(super) type WriteMembers<'f> = &'f dyn Fn(&[EntityId], &mut WorldWriter<'_, '_>) -> Result<()>;

/// Adds the members of a world and its entity table to an archive. After an error it has added none.
///
/// The memory that a reader may spend on a world grows with the size of the archive. If compression
/// makes the archive too small for its world, the world is written again with its first members
/// uncompressed. If that is too small as well, this fails with the error that a reader would give.
pub(super) fn save_world(
    writer: &mut Writer<'_>,
    compression: Compression,
    ecs: Ecs,
    entities: Vec<EntityId>,
    write_members: WriteMembers<'_>,
) -> Result<()> {
    let (mut start, mut table) = (writer.checkpoint()?, Table { ecs, entities, members: Vec::new() });
    let mut write = |writer: &mut Writer<'_>, wanted_budget| {
        let mut out = WorldWriter {
            writer,
            compression,
            wanted_budget,
            members: Vec::new(),
            sizes: Vec::new(),
            blobs: Vec::new(),
        };
        write_members(&table.entities, &mut out)?;
        out.finish(&mut table)
    };
    let written = write(writer, 0).and_then(|costs| {
        let wanted = costs.to_load.max(costs.to_carry);
        if wanted > writer.budget() && compression != Compression::None {
            writer.roll_back(&mut start)?;
            write(writer, wanted)?;
        }
        writer.note_world(wanted);
        let budget = writer.budget();
        if costs.to_load > budget { Err(over_budget(budget).in_field(Table::NAME)) } else { Ok(()) }
    });
    if written.is_err() {
        // If this fails too, the writer refuses every later call. The first error is the one to show.
        let _ = writer.roll_back(&mut start);
    }
    written
}

/// What a reader will count against the memory limit of the world.
struct WorldCosts {
    /// The cost for a reader that has every type registered.
    to_load: u64,
    /// The most that it costs a reader to carry the members along without knowing their types. It is
    /// 0 if not even an uncompressed archive would be large enough for that.
    to_carry: u64,
}

/// Adds the managers of a world to an archive, and collects their entries for the entity table.
pub(super) struct WorldWriter<'w, 'a> {
    pub writer: &'w mut Writer<'a>,
    compression: Compression,
    /// No manager is compressed until the archive is large enough to give a reader this budget.
    wanted_budget: u64,
    pub members: Vec<Member>,
    /// The index in `members` of each column that is part of an archetype, and the size of its type.
    sizes: Vec<(usize, usize)>,
    /// The uncompressed length of each member that was written and not just carried.
    blobs: Vec<u64>,
}

impl WorldWriter<'_, '_> {
    /// Adds the column of a component. It is added even if it is empty, so that it can always be viewed.
    pub fn component<T: Relayout>(&mut self, name: &str, slices: &[&[T]], runs: Vec<Run>) -> Result<()> {
        self.sizes.push((self.members.len(), size_of::<T>()));
        self.column(name, slices, runs)
    }

    /// Adds a column without counting it as part of any archetype, as is done for a relationship.
    pub fn column<T: Relayout>(&mut self, name: &str, slices: &[&[T]], runs: Vec<Run>) -> Result<()> {
        self.member(name, Vec::<T>::SHAPE, Some(runs), &mut |out| out.root_of_slices(slices))
    }

    /// Adds a member: a column if it has `runs`, and otherwise a resource.
    pub fn member(
        &mut self,
        name: &str,
        shape: &'static Shape,
        runs: Option<Vec<Run>>,
        write: WriteBlob<'_>,
    ) -> Result<()> {
        let blob_len = self.writer.add_blob(name, shape, self.next_compression(), write)?;
        self.blobs.push(blob_len);
        self.members.push(Member { name: name.to_owned(), runs, references: None });
        Ok(())
    }

    fn next_compression(&self) -> Compression {
        let is_too_small = self.wanted_budget > 0 && self.writer.budget() < self.wanted_budget;
        if is_too_small { Compression::None } else { self.compression }
    }

    /// Puts the members into the entity table, adds that, and returns what the world costs a reader.
    fn finish(self, table: &mut Table) -> Result<WorldCosts> {
        let compression = self.next_compression();
        table.members = self.members;
        self.writer.add_blob(Table::NAME, Table::SHAPE, compression, &mut |out| out.root(&*table))?;

        let entities = table.entities.len();
        let spans = |member: usize| Spans::new(table.members[member].runs.as_deref().unwrap_or_default(), entities);
        let spans = self.sizes.iter().map(|&(member, _)| spans(member)).collect::<Result<Vec<_>>>()?;
        let columns = Vec::from_iter(spans.iter().zip(&self.sizes).map(|(spans, &(_, size))| (spans, size)));
        let (grouping, to_carry) = match &table.ecs {
            // The registered columns of hecs come first, so their indices are those of their members.
            Ecs::Hecs { archetypes, .. } => {
                let as_columns = |members: &Vec<u32>| members.iter().map(|&member| member as usize).collect();
                (Grouping::Hecs(archetypes.iter().map(as_columns).collect()), 0)
            }
            Ecs::Bevy => {
                let most_references = |len: u64| (len / size_of::<EntityId>() as u64).min(entities as u64);
                (Grouping::Bevy, self.blobs.iter().map(|&len| Reference::search_cost(len, most_references(len))).sum())
            }
        };
        let (_, archetypes) = group(entities, &columns, grouping, u64::MAX)?;
        let is_reachable = to_carry <= self.writer.budget_at(self.blobs.iter().sum());
        Ok(WorldCosts { to_load: archetypes.max(table.cost()), to_carry: if is_reachable { to_carry } else { 0 } })
    }
}
