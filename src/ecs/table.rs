//! The entity table is the manager that lists a world's entities and its other managers. See
//! `format-spec/worlds.md`.
//!
//! The names of the derived types here are stored in the schema of every world, so they must not change.

use std::collections::BTreeSet;

use relayout_derive::Relayout;

use super::id::EntityId;
use super::runs::{Run, Spans};
use crate::archive::{Archive, Compression, Writer};
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::limits::over_budget;
use crate::typed::{Relayout, digest};

const NAME: &str = "relayout.world";
/// Each row counts this much against the memory limit even if its type has no size, because `owners`
/// allocates this much for it.
const ROW_COST: u64 = size_of::<Option<EntityId>>() as u64;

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
    /// Reads the table, and checks that its members exist and that its positions are sound.
    pub fn read(archive: &Archive<'_>) -> Result<Table> {
        if archive.manager(NAME)?.digest() != digest::<Table>() {
            return Err(Error::new(ErrorKind::TooNew, "its layout needs a newer version of relayout").in_field(NAME));
        }
        let table: Table = archive.load(NAME)?;
        let (mut names, mut cost, budget) = (BTreeSet::from([NAME]), 0u64, budget(archive)?);
        for member in &table.members {
            if !names.insert(&member.name) {
                return Err(damaged(format_args!("it lists `{}` twice", member.name)));
            } else if !archive.contains(&member.name) {
                return Err(damaged(format_args!("it lists `{}`, which the archive lacks", member.name)));
            }
            let rows = Spans::new(member.runs.as_deref().unwrap_or_default(), table.entities.len());
            cost = cost.saturating_add(rows.map_err(|error| error.in_field(&member.name))?.rows as u64 * ROW_COST);
            if member.references.iter().flatten().any(|reference| reference.position as usize >= table.entities.len()) {
                return Err(damaged(format_args!("`{}` refers to an entity past the last", member.name)));
            }
        }
        if cost > budget { Err(over_budget(budget).in_field(NAME)) } else { Ok(table) }
    }

    pub fn write(&self, writer: &mut Writer<'_>, compression: Compression) -> Result<()> {
        writer.add_blob(NAME, Table::SHAPE, compression, &mut |out| out.root(self))
    }

    pub fn runs_of(&self, column: &str) -> Result<&[Run]> {
        let columns = self.members.iter().filter_map(|member| Some((&*member.name, member.runs.as_deref()?)));
        columns.clone().find(|(name, _)| *name == column).map(|(_, runs)| runs).ok_or_else(|| {
            let names = name_list(columns.map(|(name, _)| name));
            Error::new(ErrorKind::Missing, format_args!("the world has no column `{column}`; its columns: {names}"))
        })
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
    Ok(archive.manager(NAME)?.settings().limits.budget(archive.as_bytes().len()))
}

/// Makes the error for a damaged entity table.
pub(super) fn damaged(message: impl std::fmt::Display) -> Error {
    Error::damaged(message).in_field(NAME)
}
