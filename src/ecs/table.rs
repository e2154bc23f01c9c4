//! The entity table: the manager that makes a world of the others. See `format-spec/worlds.md`.

use std::collections::BTreeSet;
use std::ops::Range;

use super::EntityId;
use super::column::Spans;
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::limits::over_budget;
use crate::{Archive, Compression, Relayout, Writer, digest};

const NAME: &str = "relayout.world";
/// What a row costs against the memory limit, even if it takes no bytes: that of naming its owner.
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
    /// An archetype is a list of indices of members.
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
    /// Whose its rows are; `None` for a resource.
    pub runs: Option<Vec<Run>>,
    /// What the ids inside it mean, if it was written under other ids than the table was.
    pub references: Option<Vec<Reference>>,
}

/// Consecutive rows that belong to consecutive positions, or to nobody.
#[derive(Relayout, Clone, Copy)]
#[relayout(crate = crate)]
pub(super) struct Run {
    pub first: Option<u32>,
    pub len: u32,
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

impl Run {
    pub fn positions(self) -> Option<Range<usize>> {
        self.first.map(|first| first as usize..(first as usize).saturating_add(self.len as usize))
    }

    /// Appends rows to a column's runs, lengthening the last run where they continue it.
    #[inline]
    pub fn push(runs: &mut Vec<Run>, first: Option<u32>, len: u32) {
        match runs.last_mut() {
            _ if len == 0 => {}
            Some(last) if last.first.map(|first| first + last.len) == first => last.len += len,
            _ => runs.push(Run { first, len }),
        }
    }
}

/// Finds the positions of a living world's entities, whose indices all differ.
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

/// The memory that the world of this archive may take.
pub(super) fn budget(archive: &Archive<'_>) -> Result<u64> {
    Ok(archive.manager(NAME)?.settings().limits.budget(archive.as_bytes().len()))
}

/// An error about the table.
pub(super) fn damaged(message: impl std::fmt::Display) -> Error {
    Error::damaged(message).in_field(NAME)
}
