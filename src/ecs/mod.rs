//! Whole worlds of an entity component system, as archives.
//!
//! Each component type is a *column*: a manager of its own, stored as a `Vec` of that type, so it
//! upgrades on its own and [`Archive::view`] shows it with no world. One more manager, the *entity
//! table*, says which entity each row belongs to.
//!
//! There is a module for each supported version of each crate, behind the feature of its name.

#[cfg(feature = "bevy-0_20")]
pub mod bevy_0_20;
mod codec;
mod column;
mod groups;
#[cfg(feature = "hecs-0_11")]
pub mod hecs_0_11;
mod names;
mod table;
mod unknown;

pub use unknown::Unknown;

use crate::error::Result;
use crate::{Archive, Relayout};
use table::Table;

/// How an entity is stored, and so what a [`View`](crate::View) shows in its place.
///
/// Having two fields, it is never made from an integer by an upgrade.
#[derive(Relayout, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[relayout(crate = crate)]
pub struct EntityId {
    /// Its slot in the world that was saved.
    #[relayout(rename = "entity_index")]
    pub index: u32,
    /// What tells it from the other entities that have had this slot.
    #[relayout(rename = "entity_generation")]
    pub generation: u32,
}

/// The entity that each row of a column belongs to, with no world built.
///
/// A row has none if its entity was despawned while the column was [`Unknown`].
///
/// Fails with [`Missing`](crate::ErrorKind::Missing) if the archive has no world or the world has
/// no such column, and with [`Damaged`](crate::ErrorKind::Damaged) if the entity table is unsound.
pub fn owners(archive: &Archive<'_>, column: &str) -> Result<Vec<Option<EntityId>>> {
    let table = Table::read(archive)?;
    let mut owners = Vec::new();
    for run in table.runs_of(column)? {
        match run.positions() {
            Some(positions) => owners.extend(table.entities[positions].iter().copied().map(Some)),
            None => owners.resize(owners.len() + run.len as usize, None),
        }
    }
    Ok(owners)
}
