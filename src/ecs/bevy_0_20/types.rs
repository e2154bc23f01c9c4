//! The stored forms of Bevy's own types, and the check that a hierarchy has no cycle.

use std::any::TypeId;
use std::collections::{HashMap, HashSet};

use bevy_ecs_0_20::entity::{EntityHash, EntityHashMap, EntityHashSet};
use bevy_ecs_0_20::entity_disabling::Disabled;
use bevy_ecs_0_20::prelude::{ChildOf, Entity, Name};

use super::map::load_entity;
use crate::ecs::EntityId;
use crate::ecs::codec::stored_as;

impl From<Entity> for EntityId {
    #[inline]
    fn from(entity: Entity) -> EntityId {
        EntityId { index: entity.index_u32(), generation: entity.generation().to_bits() }
    }
}

stored_as!([] Entity, EntityId, is_handle: true, |entity| EntityId::from(*entity),
    |id, context| load_entity(id, context));
stored_as!([] ChildOf, Entity, |link| link.0, |parent, _| Ok(ChildOf(parent)));
stored_as!([] Disabled, (), |_| (), |(), _| Ok(Disabled));
stored_as!([] Name, String, |name| name.as_str().to_owned(), |name, _| Ok(Name::new(name)), Name::default);
stored_as!([] EntityHashSet, HashSet<Entity, EntityHash>,
    |set| set.iter().copied().collect(), |set, _| Ok(set.into_iter().collect()), EntityHashSet::new);
stored_as!([T: Relayout + Clone] EntityHashMap<T>, HashMap<Entity, T, EntityHash>,
    |map| map.iter().map(|(key, value)| (*key, value.clone())).collect(),
    |map, _| Ok(map.into_iter().collect()), EntityHashMap::new);

/// Whether `R` is `ChildOf` and these links, from child to parent, make an entity its own ancestor.
/// Bevy accepts such a cycle and later loops forever on it. Other relationships may have cycles.
pub(super) fn is_cyclic_hierarchy<R: 'static>(links: impl Iterator<Item = (Entity, Entity)> + Clone) -> bool {
    if TypeId::of::<R>() != TypeId::of::<ChildOf>() {
        return false;
    }
    let mut parents: EntityHashMap<_> = links.clone().map(|(child, parent)| (child, (parent, None))).collect();
    links.into_iter().any(|(start, _)| {
        let mut at = start;
        while let Some((parent, first_walk)) = parents.get_mut(&at) {
            match *first_walk {
                Some(walk) => return walk == start,
                None => (*first_walk, at) = (Some(start), *parent),
            }
        }
        false
    })
}
