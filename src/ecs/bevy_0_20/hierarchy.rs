//! The depth of each entity in a hierarchy, and the order of siblings.

use bevy_ecs_0_20::entity::EntityHashMap;
use bevy_ecs_0_20::prelude::{Entity, World};
use bevy_ecs_0_20::relationship::{Relationship, RelationshipSourceCollection, RelationshipTarget};

/// How many ancestors some entities have.
#[derive(Default)]
pub(super) struct Depths {
    /// The depth is `None` for the entities of `path`.
    known: EntityHashMap<Option<u32>>,
    /// The entities that have been passed on the way up from one child.
    path: Vec<Entity>,
}

impl Depths {
    /// Finds the depths of `children`. Returns `false` if an entity is its own ancestor. Bevy accepts such a cycle of
    /// `ChildOf`, and later loops forever on it.
    pub fn refill(
        &mut self,
        children: impl Iterator<Item = Entity>,
        parent: impl Fn(Entity) -> Option<Entity>,
    ) -> bool {
        self.known.clear();
        self.path.clear();
        for mut at in children {
            let above = loop {
                match self.known.get(&at) {
                    Some(None) => return false,
                    Some(Some(depth)) => break *depth,
                    None => {}
                }
                let Some(next) = parent(at) else { break 0 };
                self.known.insert(at, None);
                self.path.push(std::mem::replace(&mut at, next));
            };
            self.known.extend(self.path.drain(..).rev().zip((above + 1..).map(Some)));
        }
        true
    }

    pub fn get(&self, entity: Entity) -> u32 {
        self.known.get(&entity).copied().flatten().unwrap_or(0)
    }
}

/// Takes a despawned source out of the collection of its target.
pub(super) type Unlink = fn(&mut World, Entity, Entity);

/// Bevy adds a source to the collection in a command. So if an observer despawns the source as it is inserted, it is
/// added after it should have been removed.
pub(super) fn unlink<R: Relationship>(world: &mut World, source: Entity, target: Entity) {
    let Some(mut sources) = world.get_mut::<R::RelationshipTarget>(target) else { return };
    if sources.collection_mut_risky().remove(source) && sources.is_empty() {
        world.entity_mut(target).remove::<R::RelationshipTarget>();
    }
}

/// Puts the collection of each target in the order in which the iterator gives its sources. The vector is a buffer.
pub(super) type OrderSiblings = fn(&mut World, &mut dyn Iterator<Item = Entity>, &mut Vec<Sibling>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sibling {
    target: Entity,
    row: usize,
    source: Entity,
}

/// The sources that are not given keep their places. A collection that is in order is not written to.
pub(super) fn order_siblings<R: Relationship>(
    world: &mut World,
    sources: &mut dyn Iterator<Item = Entity>,
    all: &mut Vec<Sibling>,
) {
    all.clear();
    let sibling = |(row, source)| Some(Sibling { target: world.get::<R>(source)?.get(), row, source });
    all.extend(sources.enumerate().filter_map(sibling));
    all.sort_unstable();
    for siblings in all.chunk_by(|a, b| a.target == b.target).filter(|siblings| siblings.len() > 1) {
        let Some(mut target) = world.get_mut::<R::RelationshipTarget>(siblings[0].target) else { continue };
        let is_in_order = {
            let mut rest = target.iter();
            siblings.iter().all(|sibling| rest.any(|source| source == sibling.source))
        };
        if is_in_order {
            continue;
        }
        let rows = EntityHashMap::from_iter(siblings.iter().map(|sibling| (sibling.source, sibling.row)));
        let mut saved = Vec::from_iter(target.iter().filter(|source| rows.contains_key(source)));
        saved.sort_unstable_by_key(|source| std::cmp::Reverse(rows.get(source)));
        let in_place_of = |source| if rows.contains_key(&source) { saved.pop().unwrap_or(source) } else { source };
        let mut ordered = <R::RelationshipTarget as RelationshipTarget>::Collection::with_capacity(target.len());
        ordered.extend_from_iter(target.iter().map(in_place_of));
        // A collection such as a set has an order of its own.
        if !ordered.iter().eq(target.iter()) {
            *target.collection_mut_risky() = ordered;
        }
    }
}
