//! Remembers which ids have stood for the same entity.
//!
//! Bevy never uses an id twice, so an entity that a restore brings back gets a new one. Other snapshots still have
//! it under the ids that it had before.

use bevy_ecs_0_20 as bevy_ecs;
use bevy_ecs_0_20::entity::EntityHashMap;
use bevy_ecs_0_20::prelude::{Entity, Resource, World};

use super::map::entity;
use crate::ecs::EntityId;

/// How many ids are kept in any case. Past that, those of despawned entities are forgotten now and then.
const KEPT: usize = 4096;

/// A resource of each world in which an entity has come back.
#[derive(Resource, Default)]
pub(super) struct Lineage {
    /// For each later id of an entity, its first one.
    first: EntityHashMap<Entity>,
    /// For the first id of an entity, its last one.
    last: EntityHashMap<Entity>,
    /// The length of `first` just after ids were last forgotten.
    survivors: usize,
}

impl Lineage {
    pub fn of(world: &World) -> Option<&Lineage> {
        world.get_resource()
    }

    /// The last id of the entity that once had this one.
    pub fn last(&self, id: Entity) -> Entity {
        self.last.get(self.first.get(&id).unwrap_or(&id)).copied().unwrap_or(id)
    }

    /// Does what [`last`](Self::last) does, for an id in its stored form.
    pub fn today(&self, id: EntityId) -> EntityId {
        entity(id).map_or(id, |entity| self.last(entity).into())
    }

    /// Notes that some entities have come back. Each pair is a former id and the new one, which is spawned.
    pub fn record(world: &mut World, returns: &[(Entity, Entity)]) {
        let mut lineage = std::mem::take(&mut *world.get_resource_or_init::<Lineage>());
        let Lineage { first, last, survivors } = &mut lineage;
        for &(former, new) in returns {
            let oldest = first.get(&former).copied().unwrap_or(former);
            first.insert(new, oldest);
            last.insert(oldest, new);
        }
        // An entity that is forgotten while it is despawned can still come back. It then counts as two, one for the
        // snapshots that have it under one id and one for the others, and each restore still gives the right state.
        if first.len() > KEPT + 2 * *survivors {
            last.retain(|_, entity| world.entities().contains_spawned(*entity));
            first.retain(|_, oldest| last.contains_key(oldest));
            *survivors = first.len();
        }
        *world.resource_mut::<Lineage>() = lineage;
    }
}
