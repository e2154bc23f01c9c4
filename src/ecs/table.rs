//! The entity table is the manager that lists a world's entities and its other managers. See
//! `format-spec/worlds.md`.
//!
//! The names of the derived types here are stored in the schema of every world, so they must not change.

use relayout_derive::Relayout;

use super::id::EntityId;
use super::runs::{Run, Spans};
use crate::archive::Archive;
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::limits::{Limits, over_budget};
use crate::typed::digest;

/// Each row counts this much against the memory limit even if its type has no size, because `owners`
/// allocates this much for it.
const ROW_COST: u64 = size_of::<Option<EntityId>>() as u64;
/// Roughly what hecs and the loader allocate for an entity, not counting its components.
const HECS_ENTITY_COST: u64 = 40;
/// Roughly what Bevy and the loader allocate for an entity, not counting its components.
const BEVY_ENTITY_COST: u64 = 64;

#[derive(Relayout, Default)]
#[relayout(crate = crate)]
pub(super) struct Table {
    pub ecs: Ecs,
    /// A *position* is an index of this list.
    pub entities: Vec<EntityId>,
    pub members: Vec<Member>,
}

#[derive(Relayout, Default)]
#[relayout(crate = crate)]
pub(super) enum Ecs {
    /// `free` is the free list. Each archetype is a list of indices into `members`.
    Hecs { free: Vec<EntityId>, archetypes: Vec<Vec<u32>> },
    #[default]
    Bevy,
}

/// A manager that belongs to the world.
#[derive(Relayout, Clone, Default)]
#[relayout(crate = crate)]
pub(super) struct Member {
    pub name: String,
    /// Which entities the rows of a column belong to. It is `None` for a resource.
    pub runs: Option<Vec<Run>>,
    /// Which entity each id inside the manager stands for. Only a carried member has this, because its
    /// ids are those of an earlier save.
    pub references: Option<Vec<Reference>>,
}

#[derive(Relayout, Clone, Copy)]
#[relayout(crate = crate)]
pub(super) struct Reference {
    pub id: EntityId,
    pub position: u32,
}

/// An entity table that has been read and checked. Reading another one into it uses its memory again.
#[derive(Default)]
pub(super) struct CheckedTable {
    pub table: Table,
    /// The spans of each member. Those of a resource are empty.
    pub spans: Vec<Spans>,
    /// The indices of the members, in order of name.
    by_name: Vec<usize>,
}

impl CheckedTable {
    /// Reads the table, and checks that its members exist and that its positions are sound.
    pub fn read(&mut self, archive: &Archive<'_>) -> Result<()> {
        if archive.manager(Table::NAME)?.digest() != digest::<Table>() {
            return Err(
                Error::new(ErrorKind::TooNew, "its layout needs a newer version of relayout").in_field(Table::NAME)
            );
        }
        archive.load_into(Table::NAME, &mut self.table)?;
        let Table { entities, members, .. } = &self.table;
        self.by_name.clear();
        self.by_name.extend(0..members.len());
        self.by_name.sort_unstable_by_key(|&index| &members[index].name);
        let twin = self.by_name.array_windows().find(|&&[a, b]| members[a].name == members[b].name);
        if let Some(twin) = twin.map(|&[twin, _]| twin).or_else(|| self.find(Table::NAME)) {
            return Err(damaged(format_args!("it lists `{}` twice", members[twin].name)));
        } else if let Some(lacking) = members.iter().find(|member| !archive.contains(&member.name)) {
            return Err(damaged(format_args!("it lists `{}`, which the archive lacks", lacking.name)));
        }
        self.spans.resize_with(members.len(), Spans::default);
        for (member, spans) in members.iter().zip(&mut self.spans) {
            let runs = member.runs.as_deref().unwrap_or_default();
            spans.refill(runs, entities.len()).map_err(|error| error.in_field(&member.name))?;
            if member.references.iter().flatten().any(|reference| reference.position as usize >= entities.len()) {
                return Err(damaged(format_args!("`{}` refers to an entity past the last", member.name)));
            }
        }
        self.table.check_cost(archive)
    }

    /// The index of the member of this name.
    pub fn find(&self, name: &str) -> Option<usize> {
        let rank = self.by_name.binary_search_by_key(&name, |&index| &self.table.members[index].name).ok()?;
        Some(self.by_name[rank])
    }
}

impl Table {
    pub const NAME: &str = "relayout.world";
    /// The column of Bevy's `ChildOf`.
    pub const CHILD_OF: &str = "relayout.child_of";
    /// The member of a Bevy world that tells of the entities that the save left out. It is no part of the world's state.
    pub const UNSAVED: &str = "relayout.unsaved";

    /// Reads the table, and checks it as [`CheckedTable::read`] does.
    pub fn read(archive: &Archive<'_>) -> Result<Table> {
        let mut checked = CheckedTable::default();
        checked.read(archive).map(|()| checked.table)
    }

    /// Fails if the entities or the rows pass the memory limit of the world in this archive.
    pub fn check_cost(&self, archive: &Archive<'_>) -> Result<()> {
        let budget = budget(archive)?;
        if self.cost() > budget { Err(over_budget(budget).in_field(Table::NAME)) } else { Ok(()) }
    }

    /// What the world counts against its memory limit, apart from its archetypes. This is the larger
    /// of two sums, one over its rows and one over its entities.
    pub fn cost(&self) -> u64 {
        let runs = self.members.iter().flat_map(|member| member.runs.iter().flatten());
        let rows: u64 = runs.map(|run| u64::from(run.len)).sum();
        let entities = match &self.ecs {
            Ecs::Hecs { free, .. } => (self.entities.len() + free.len()) as u64 * HECS_ENTITY_COST,
            Ecs::Bevy => self.entities.len() as u64 * BEVY_ENTITY_COST,
        };
        rows.saturating_mul(ROW_COST).max(entities)
    }

    pub fn runs_of(&self, column: &str) -> Result<&[Run]> {
        let columns = self.members.iter().filter_map(|member| Some((&*member.name, member.runs.as_deref()?)));
        columns.clone().find(|(name, _)| *name == column).map(|(_, runs)| runs).ok_or_else(|| {
            let names = name_list(columns.map(|(name, _)| name));
            Error::new(ErrorKind::Missing, format_args!("the world has no column `{column}`; its columns: {names}"))
        })
    }
}

impl Reference {
    /// What it counts against the memory limit to search a member of `blob_len` bytes for entity ids,
    /// and to keep the `found` references. The bytes count so that the work is bounded too.
    pub fn search_cost(blob_len: u64, found: u64) -> u64 {
        blob_len.min(Limits::MAX_MANAGER_BYTES as u64) + found * size_of::<Reference>() as u64
    }
}

/// Looks up the position of an entity by its id. The entities come from a live world, so no two share an index.
#[derive(Default)]
pub(super) struct Positions {
    by_index: Vec<u32>,
}

impl Positions {
    /// Makes this the index of `entities`.
    pub fn refill(&mut self, entities: &[EntityId]) {
        self.by_index.resize(entities.iter().fold(0, |highest, id| id.index.max(highest)) as usize + 1, 0);
        entities.iter().zip(0..).for_each(|(id, position)| self.by_index[id.index as usize] = position);
    }

    /// The position of the entity with this index, which must be among those that this was filled from.
    #[cfg(feature = "hecs-0_11")]
    #[inline]
    pub fn at_index(&self, index: u32) -> u32 {
        self.by_index[index as usize]
    }

    /// The position of `id` in `entities`, which must be the list that this was filled from.
    #[inline]
    pub fn get(&self, entities: &[EntityId], id: EntityId) -> Option<u32> {
        self.by_index.get(id.index as usize).copied().filter(|&position| entities.get(position as usize) == Some(&id))
    }
}

/// How many bytes the world in this archive may take in memory.
pub(super) fn budget(archive: &Archive<'_>) -> Result<u64> {
    Ok(archive.manager(Table::NAME)?.settings().limits.budget(archive.as_bytes().len()))
}

/// Makes the error for a damaged entity table.
pub(super) fn damaged(message: impl std::fmt::Display) -> Error {
    Error::damaged(message).in_field(Table::NAME)
}
