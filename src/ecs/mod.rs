//! Whole worlds of an entity component system, as archives.
//!
//! Each component type is a *column*: a manager of its own, stored as a `Vec` of that type, so it
//! upgrades on its own and [`Archive::view`] shows it with no world. One more manager, the *entity
//! table*, says which entity each row belongs to.
//!
//! There is a module for each supported version of each crate, behind the feature of its name.

#[cfg(feature = "bevy-0_20")]
pub mod bevy_0_20;
mod changes;
mod checksum;
mod codec;
mod column;
mod groups;
#[cfg(feature = "hecs-0_11")]
pub mod hecs_0_11;
mod id;
mod names;
mod output;
mod runs;
mod spare;
mod table;
mod unknown;

pub use checksum::{Difference, checksum, first_difference};
pub use id::EntityId;
pub use unknown::Unknown;

use crate::archive::Archive;
use crate::error::Result;
use table::Table;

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
