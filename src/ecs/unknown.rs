//! Carries the members of a world that this build has no type for, from a load to a save.
//!
//! The bytes of such a member are never rewritten. Only its entry in the entity table changes.

use std::fmt;

use super::id::EntityId;
use super::output::WorldWriter;
use super::runs::Run;
use super::table::{Member, Positions, Reference};
use crate::archive::{Archive, Writer};
use crate::bytes::Bytes;
use crate::error::Result;

/// The components and resources of a loaded world that the registry had no type for.
///
/// Give it to each later save of that same world, and they return when their types do. A row
/// stays with its entity, and is gone with it. Give `Unknown::default()` for a world that was not
/// loaded, or to drop them.
#[derive(Default)]
pub struct Unknown {
    /// An archive that holds the manager of each member.
    managers: Bytes,
    members: Vec<Member>,
    /// The entity that the load made for each position that the members refer to.
    entities: Vec<EntityId>,
}

impl Unknown {
    /// The names that they are stored under.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.members.iter().map(|member| &*member.name)
    }

    /// Whether the registry knew everything.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub(super) fn copy(
        archive: &Archive<'_>,
        members: Vec<Member>,
        entities: impl Iterator<Item = EntityId>,
    ) -> Result<Unknown> {
        if members.is_empty() {
            return Ok(Unknown::default());
        }
        let mut writer = Writer::new();
        members.iter().try_for_each(|member| writer.keep(archive.manager(&member.name)?))?;
        Ok(Unknown { managers: writer.finish()?, members, entities: entities.collect() })
    }

    /// Adds the members to a world that is being saved. `entities` is the new entity table's list, and
    /// `today` gives the id that an entity has now.
    pub(super) fn write(
        &self,
        entities: &[EntityId],
        today: &dyn Fn(EntityId) -> EntityId,
        out: &mut WorldWriter<'_, '_>,
    ) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let (archive, mut positions) = (Archive::from_bytes(&self.managers)?, Positions::default());
        positions.refill(entities);
        let moved = |position: usize| positions.get(entities, today(self.entities[position]));
        for Member { name, runs, references } in &self.members {
            let runs = runs.as_ref().map(|old| {
                let mut runs = Vec::new();
                for run in old {
                    match run.positions() {
                        Some(range) => range.for_each(|position| Run::push(&mut runs, moved(position), 1)),
                        None => Run::push(&mut runs, None, run.len),
                    }
                }
                runs
            });
            let follow = |old: &Reference| Some(Reference { id: old.id, position: moved(old.position as usize)? });
            let references = references.as_ref().map(|old| old.iter().filter_map(follow).collect());
            out.carry(archive.manager(name)?, Member { name: name.clone(), runs, references })?;
        }
        Ok(())
    }
}

impl fmt::Debug for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Unknown").field(&Vec::from_iter(self.names())).finish()
    }
}
