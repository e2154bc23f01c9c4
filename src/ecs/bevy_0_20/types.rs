//! The stored forms of Bevy's own types.

use std::collections::{HashMap, HashSet};

use bevy_ecs_0_20::entity::{EntityHash, EntityHashMap, EntityHashSet};
use bevy_ecs_0_20::entity_disabling::Disabled;
use bevy_ecs_0_20::prelude::{ChildOf, Entity, Name};

use super::map::load_entity;
use crate::ecs::EntityId;
use crate::ecs::codec::stored_as;
use crate::typed::Serializer;

impl From<Entity> for EntityId {
    #[inline]
    fn from(entity: Entity) -> EntityId {
        EntityId { index: entity.index_u32(), generation: entity.generation().to_bits() }
    }
}

stored_as!([] Entity, EntityId, is_handle: true, on_write: mention, |entity| EntityId::from(*entity),
    |id, context| load_entity(id, context));
stored_as!([] ChildOf, Entity, |link| link.0, |parent, _| Ok(ChildOf(parent)));
stored_as!([] Disabled, (), |_| (), |(), _| Ok(Disabled));
stored_as!([] Name, String, |name| name.as_str().to_owned(), |name, _| Ok(Name::new(name)), Name::default);
stored_as!([] EntityHashSet, HashSet<Entity, EntityHash>,
    |set| set.iter().copied().collect(), |set, _| Ok(set.into_iter().collect()), EntityHashSet::new);
stored_as!([T: Relayout + Clone] EntityHashMap<T>, HashMap<Entity, T, EntityHash>,
    |map| map.iter().map(|(key, value)| (*key, value.clone())).collect(),
    |map, _| Ok(map.into_iter().collect()), EntityHashMap::new);

/// Lets a save learn which entities its values refer to.
#[inline]
fn mention(entity: &Entity, out: &mut Serializer<'_>) {
    out.mention(entity.to_bits());
}
