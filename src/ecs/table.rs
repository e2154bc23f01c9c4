//! The entity table is the manager that lists a world's entities and its other managers. See
//! `format-spec/worlds.md`.
//!
//! The names of the derived types here are stored in the schema of every world, so they must not change.

use std::collections::BTreeSet;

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

#[derive(Relayout)]
#[relayout(crate = crate)]
pub(super) struct Table {
    pub ecs: Ecs,
    /// A *position* is an index of this list.
    pub entities: Vec<EntityId>,
    pub members: Vec<Member>,
}

#[derive(Relayout)]
#[relayout(crate = crate)]
pub(super) enum Ecs {
    /// `free` is the free list. Each archetype is a list of indices into `members`.
    Hecs {
        free: Vec<EntityId>,
        archetypes: Vec<Vec<u32>>,
    },
    Bevy,
}

/// A manager that belongs to the world.
#[derive(Relayout, Clone)]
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

impl Table {
    pub const NAME: &str = "relayout.world";

    /// Reads the table, and checks that its members exist and that its positions are sound.
    pub fn read(archive: &Archive<'_>) -> Result<Table> {
        if archive.manager(Table::NAME)?.digest() != digest::<Table>() {
            return Err(
                Error::new(ErrorKind::TooNew, "its layout needs a newer version of relayout").in_field(Table::NAME)
            );
        }
        let table: Table = archive.load(Table::NAME)?;
        let mut names = BTreeSet::from([Table::NAME]);
        for member in &table.members {
            if !names.insert(&member.name) {
                return Err(damaged(format_args!("it lists `{}` twice", member.name)));
            } else if !archive.contains(&member.name) {
                return Err(damaged(format_args!("it lists `{}`, which the archive lacks", member.name)));
            }
            Spans::new(member.runs.as_deref().unwrap_or_default(), table.entities.len())
                .map_err(|error| error.in_field(&member.name))?;
            if member.references.iter().flatten().any(|reference| reference.position as usize >= table.entities.len()) {
                return Err(damaged(format_args!("`{}` refers to an entity past the last", member.name)));
            }
        }
        let budget = budget(archive)?;
        if table.cost() > budget {
            return Err(over_budget(budget).in_field(Table::NAME));
        }
        Ok(table)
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
pub(super) struct Positions<'a> {
    entities: &'a [EntityId],
    by_index: Vec<u32>,
}

impl<'a> Positions<'a> {
    pub fn new(entities: &'a [EntityId]) -> Positions<'a> {
        let mut by_index = vec![0; entities.iter().map(|id| id.index as usize + 1).max().unwrap_or(0)];
        entities.iter().zip(0..).for_each(|(id, position)| by_index[id.index as usize] = position);
        Positions { entities, by_index }
    }

    #[inline]
    pub fn get(&self, id: EntityId) -> Option<u32> {
        self.by_index.get(id.index as usize).copied().filter(|&position| self.entities[position as usize] == id)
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
