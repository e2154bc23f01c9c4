//! Adds the managers of a world to an archive, so that a reader with the same limits can load it.

use super::groups::{Grouping, group};
use super::id::EntityId;
use super::runs::{Run, Spans};
use super::table::{Ecs, Member, Reference, Table};
use crate::archive::{Archive, Compression, Manager, Rewriter, WriteBlob, Writer};
use crate::bytes::Bytes;
use crate::error::Result;
use crate::limits::over_budget;
use crate::typed::{Buffers, Relayout, Shape};

/// Adds every member of a world. It gets the entities of the table, and may be called twice.
pub(super) type WriteMembers<'f> = &'f mut dyn FnMut(&[EntityId], &mut WorldWriter<'_, '_>) -> Result<()>;

/// Where a world is saved to.
pub(super) enum Destination<'w, 'a> {
    Writer(&'w mut Writer<'a>, Compression),
    /// An archive whose managers are all replaced.
    Snapshot(&'w mut Archive<'a>),
}

/// The entity table of a world that is being saved, and the buffers for writing it. It can be used again.
#[derive(Default)]
pub(super) struct Draft {
    /// The caller sets the ECS and the entities, and a save sets the members.
    pub table: Table,
    buffers: Buffers,
    directory: Bytes,
}

impl Draft {
    /// Adds the members of the world and its entity table.
    pub fn save(&mut self, destination: Destination<'_, '_>, write_members: WriteMembers<'_>) -> Result<()> {
        let Draft { table, buffers, directory } = self;
        let archive = match destination {
            Destination::Writer(writer, compression) => {
                return save_world(writer, compression, table, buffers, write_members);
            }
            Destination::Snapshot(archive) => archive,
        };
        archive.rewrite(directory, |rewriter| {
            write_world(Output::Snapshot(rewriter), table, buffers, write_members).map(drop)
        })?;
        table.check_cost(archive).or_else(|error| archive.rewrite(directory, |_| Err(error)))
    }
}

/// Adds the members of a world and its entity table to an archive. After an error it has added none.
///
/// The memory that a reader may spend on a world grows with the size of the archive. If compression
/// makes the archive too small for its world, the world is written again with its first members
/// uncompressed. If that is too small as well, this fails with the error that a reader would give.
fn save_world(
    writer: &mut Writer<'_>,
    compression: Compression,
    table: &mut Table,
    buffers: &mut Buffers,
    write_members: WriteMembers<'_>,
) -> Result<()> {
    let mut start = writer.checkpoint()?;
    let mut write = |writer: &mut Writer<'_>, wanted_budget| {
        let output = Output::Writer { writer: &mut *writer, compression, wanted_budget };
        write_world(output, table, buffers, write_members)?.costs(table, writer)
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

enum Output<'w, 'a> {
    /// No manager is compressed until the archive is large enough to give a reader `wanted_budget`.
    Writer {
        writer: &'w mut Writer<'a>,
        compression: Compression,
        wanted_budget: u64,
    },
    Snapshot(&'w mut Rewriter<'a>),
}

impl Output<'_, '_> {
    /// Adds a manager. A writer returns its uncompressed length.
    fn add(&mut self, name: &str, shape: &'static Shape, write: WriteBlob<'_>) -> Result<Option<u64>> {
        match self {
            Output::Writer { writer, compression, wanted_budget } => {
                let is_too_small = *wanted_budget > 0 && writer.budget() < *wanted_budget;
                writer
                    .add_blob(name, shape, if is_too_small { Compression::None } else { *compression }, write)
                    .map(Some)
            }
            Output::Snapshot(rewriter) => rewriter.add_blob(name, shape, write).map(|()| None),
        }
    }
}

/// Adds the members, puts them into the entity table, and adds that.
fn write_world(
    output: Output<'_, '_>,
    table: &mut Table,
    buffers: &mut Buffers,
    write_members: WriteMembers<'_>,
) -> Result<Written> {
    let mut out = WorldWriter {
        output,
        buffers,
        members: std::mem::take(&mut table.members),
        count: 0,
        written: Written::default(),
    };
    write_members(&table.entities, &mut out)?;
    let WorldWriter { mut output, buffers, members, count, written } = out;
    table.members = members;
    table.members.truncate(count);
    output.add(Table::NAME, Table::SHAPE, &mut |out| out.root_reusing(&*table, buffers))?;
    Ok(written)
}

/// Adds the managers of a world to an archive, and collects their entries for the entity table.
pub(super) struct WorldWriter<'w, 'a> {
    output: Output<'w, 'a>,
    pub buffers: &'w mut Buffers,
    /// The first `count` are those of this world. The others are left from an earlier one, and lend their memory.
    members: Vec<Member>,
    count: usize,
    written: Written,
}

/// What has been added to a writer. It stays empty for a snapshot.
#[derive(Default)]
struct Written {
    /// The index of each member that is part of an archetype, and the size of its type.
    sizes: Vec<(usize, usize)>,
    /// The uncompressed length of each member that was written and not just carried.
    blobs: Vec<u64>,
}

impl WorldWriter<'_, '_> {
    /// Adds the column of a component. It is added even if it is empty, so that it can always be viewed.
    ///
    /// Each of `parts` is the position of an entity, and something in which `rows_of` finds the rows of the entities
    /// from that position on.
    pub fn component<T: Relayout, P>(
        &mut self,
        name: &str,
        parts: impl Iterator<Item = (u32, P)> + Clone,
        rows_of: impl Fn(&P) -> &[T],
    ) -> Result<()> {
        if matches!(self.output, Output::Writer { .. }) {
            self.written.sizes.push((self.count, size_of::<T>()));
        }
        self.column(name, parts, rows_of)
    }

    /// Adds a column without counting it as part of any archetype, as is done for a relationship.
    pub fn column<T: Relayout, P>(
        &mut self,
        name: &str,
        parts: impl Iterator<Item = (u32, P)> + Clone,
        rows_of: impl Fn(&P) -> &[T],
    ) -> Result<()> {
        let (runs, mut len) = (self.next_member(name).runs.get_or_insert_default(), 0);
        runs.clear();
        for (position, part) in parts.clone() {
            Run::push(runs, Some(position), rows_of(&part).len() as u32);
            len += rows_of(&part).len();
        }
        let blob_len = self.output.add(name, Vec::<T>::SHAPE, &mut |out| {
            out.root_of_parts(len, parts.clone().map(|(_, part)| part), &rows_of, self.buffers)
        })?;
        self.written.blobs.extend(blob_len);
        Ok(())
    }

    #[cfg(feature = "bevy-0_20")]
    pub fn resource<T: Relayout>(&mut self, name: &str, value: &T) -> Result<()> {
        self.next_member(name).runs = None;
        let blob_len = self.output.add(name, T::SHAPE, &mut |out| out.root_reusing(value, self.buffers))?;
        self.written.blobs.extend(blob_len);
        Ok(())
    }

    /// Adds a member whose manager is copied as it is.
    pub fn carry(&mut self, manager: Manager<'_>, member: Member) -> Result<()> {
        let Output::Writer { writer, .. } = &mut self.output else { unreachable!("a snapshot takes no `Unknown`") };
        writer.keep(manager)?;
        *self.next_member("") = member;
        Ok(())
    }

    /// Returns the entry for one more member. The caller sets its runs.
    fn next_member(&mut self, name: &str) -> &mut Member {
        self.count += 1;
        self.members.resize_with(self.members.len().max(self.count), Member::default);
        let member = &mut self.members[self.count - 1];
        name.clone_into(&mut member.name);
        member.references = None;
        member
    }
}

impl Written {
    /// Returns what the world costs a reader.
    fn costs(self, table: &Table, writer: &Writer<'_>) -> Result<WorldCosts> {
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
        let is_reachable = to_carry <= writer.budget_at(self.blobs.iter().sum());
        Ok(WorldCosts { to_load: archetypes.max(table.cost()), to_carry: if is_reachable { to_carry } else { 0 } })
    }
}
