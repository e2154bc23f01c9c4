//! Maps stored entity ids to the entities that a load spawns.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use bevy_ecs_0_20::entity::{Entity, EntityGeneration, EntityIndex};

use crate::archive::Manager;
use crate::context::Context;
use crate::ecs::EntityId;
use crate::ecs::table::{Reference, damaged};
use crate::error::{Error, Result};
use crate::stored::{Numbers, Scalar, Visitor};

/// The entity that a load spawned for each saved one, or that a restore spawned for each despawned one.
///
/// Lend it with [`Archive::context`](crate::Archive::context) to map each `Entity` in a manager of
/// your own that was saved with the world. Without it, an `Entity` loads as the id that was stored.
#[derive(Debug)]
pub struct EntityMap {
    /// The pairs are sorted by id. A hash map would let a forged file choose ids that all collide.
    pairs: Vec<(EntityId, Entity)>,
    /// What becomes of the other ids in a load. In a restore it is `None`, and they stay as they are.
    others: Option<Others>,
}

#[derive(Debug)]
struct Others {
    dangling: Mutex<BTreeMap<EntityId, Entity>>,
    shared: Arc<Shared>,
}

/// What the maps of one load have in common.
#[derive(Debug, Default)]
struct Shared {
    /// How many dead entities they have handed out.
    dead: AtomicU32,
    /// The sorted ids of entities that were alive but not saved.
    unsaved: Vec<EntityId>,
    /// How many references to those have been read since the last count.
    cut: AtomicU64,
}

impl EntityMap {
    /// What a saved entity became, or `None` if it was not saved. After a restore, it is also `None` for an
    /// entity that has kept its id.
    pub fn get(&self, saved: impl Into<EntityId>) -> Option<Entity> {
        let saved = saved.into();
        self.pairs.binary_search_by_key(&saved, |&(id, _)| id).ok().map(|index| self.pairs[index].1)
    }

    /// Every saved entity, in order of id, with what it became.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (EntityId, Entity)> {
        self.pairs.iter().copied()
    }

    /// Makes the map of a load. `unsaved` lists the entities that were alive but not saved.
    pub(super) fn new(ids: &[EntityId], spawned: &[Entity], mut unsaved: Vec<EntityId>) -> Result<EntityMap> {
        unsaved.sort_unstable();
        let shared = Arc::new(Shared { unsaved, ..Shared::default() });
        EntityMap::of(ids.iter().copied().zip(spawned.iter().copied()).collect(), shared)
    }

    /// Makes the map of a restore, from the entities whose ids have changed.
    pub(super) fn of_moved(mut pairs: Vec<(EntityId, Entity)>) -> EntityMap {
        pairs.sort_unstable();
        pairs.dedup_by_key(|&mut (id, _)| id);
        EntityMap { pairs, others: None }
    }

    /// Makes the map for a carried member, whose stored ids are those of an earlier save of the world.
    pub(super) fn for_carried(&self, references: &[Reference], spawned: &[Entity]) -> Result<EntityMap> {
        let pairs = references.iter().map(|reference| (reference.id, spawned[reference.position as usize]));
        EntityMap::of(
            pairs.collect(),
            self.others.as_ref().map(|others| Arc::clone(&others.shared)).unwrap_or_default(),
        )
    }

    /// Notes which entity each of these saved ones is now.
    pub(super) fn update(&mut self, ids: &[EntityId], entities: &[Entity]) {
        for (id, &entity) in ids.iter().zip(entities) {
            if let Ok(index) = self.pairs.binary_search_by_key(id, |&(id, _)| id) {
                self.pairs[index].1 = entity;
            }
        }
    }

    /// Whether lending this map would change no id.
    pub(super) fn is_identity(&self) -> bool {
        self.pairs.is_empty() && self.others.is_none()
    }

    /// How many references to unsaved entities have been cut since the last call.
    pub(super) fn take_cut(&self) -> u64 {
        self.others.as_ref().map_or(0, |others| others.shared.cut.swap(0, Ordering::Relaxed))
    }

    fn of(mut pairs: Vec<(EntityId, Entity)>, shared: Arc<Shared>) -> Result<EntityMap> {
        pairs.sort_by_key(|&(id, _)| id);
        match pairs.array_windows().find(|[(a, _), (b, _)]| a.index == b.index) {
            Some([(id, _), _]) => Err(listed_twice(*id)),
            None => Ok(EntityMap { pairs, others: Some(Others { dangling: Mutex::default(), shared }) }),
        }
    }

    /// Returns the entity for a stored id, or `None` if the id stays as it is. In a load, each id that was not saved
    /// gets a different dead entity, because two such ids may be keys of the same map.
    fn resolve(&self, id: EntityId) -> Option<Entity> {
        if id == Entity::PLACEHOLDER.into() {
            return None;
        }
        self.get(id).or_else(|| {
            let Others { dangling, shared } = self.others.as_ref()?;
            shared.cut.fetch_add(shared.unsaved.binary_search(&id).is_ok().into(), Ordering::Relaxed);
            let mut dangling = dangling.lock().unwrap_or_else(PoisonError::into_inner);
            Some(*dangling.entry(id).or_insert_with(|| dead_entity(shared.dead.fetch_add(1, Ordering::Relaxed))))
        })
    }
}

pub(super) fn listed_twice(id: EntityId) -> Error {
    damaged(format_args!("entity {} is listed twice", id.index))
}

/// Makes an entity that is never alive: a world would need four billion entities at once to use its
/// index. The index varies with `number`, because Bevy's hasher picks a bucket by the index alone.
fn dead_entity(number: u32) -> Entity {
    const INDICES: u32 = 1 << 20;
    let index = EntityIndex::from_raw_u32(Entity::PLACEHOLDER.index_u32() - number % INDICES);
    let generation = EntityGeneration::from_bits(1 + number / INDICES);
    Entity::from_index_and_generation(index.expect("it is at most the placeholder's"), generation)
}

pub(super) fn load_entity(id: EntityId, context: &Context<'_>) -> Result<Entity> {
    context.find::<EntityMap>().and_then(|map| map.resolve(id)).map_or_else(|| entity(id), Ok)
}

/// The entity that has exactly this id.
#[inline]
pub(super) fn entity(id: EntityId) -> Result<Entity> {
    let index = EntityIndex::from_raw_u32(id.index);
    let index = index.ok_or_else(|| Error::custom(format_args!("no entity of Bevy has index {}", id.index)))?;
    Ok(Entity::from_index_and_generation(index, EntityGeneration::from_bits(id.generation)))
}

/// Finds which of a table's entities each unknown member refers to.
pub(super) struct ReferenceFinder {
    /// A reference to every entity, sorted by id.
    all: Vec<Reference>,
}

impl ReferenceFinder {
    pub fn new(entities: &[EntityId]) -> ReferenceFinder {
        let mut all = Vec::from_iter(entities.iter().zip(0..).map(|(&id, position)| Reference { id, position }));
        all.sort_unstable_by_key(|reference| reference.id);
        ReferenceFinder { all }
    }

    /// Returns the entities whose ids occur in a manager, in order of position. If this build cannot
    /// read the manager, it returns all entities.
    pub fn find(&self, manager: Manager<'_>) -> Vec<Reference> {
        let mut mentions = Mentions::default();
        let mut found = match manager.briefly(|manager| manager.value().and_then(|value| value.visit(&mut mentions))) {
            Ok(()) => {
                mentions.found.sort_unstable();
                mentions.found.dedup();
                let index_of = |id| self.all.binary_search_by_key(id, |reference| reference.id).ok();
                mentions.found.iter().filter_map(index_of).map(|index| self.all[index]).collect()
            }
            Err(_) => self.all.clone(),
        };
        found.sort_unstable_by_key(|reference| reference.position);
        found
    }
}

/// Collects each stored [`EntityId`]. It recognises one by the name of its second field.
#[derive(Default)]
struct Mentions {
    found: Vec<EntityId>,
    previous: u32,
    is_generation: bool,
}

impl Visitor for Mentions {
    fn field(&mut self, name: &str) -> Result<()> {
        self.is_generation = name == "entity_generation";
        Ok(())
    }

    fn scalar(&mut self, value: Scalar<'_>) -> Result<()> {
        if let Scalar::U32(number) = value {
            if std::mem::take(&mut self.is_generation) {
                self.found.push(EntityId { index: self.previous, generation: number });
            }
            self.previous = number;
        }
        Ok(())
    }

    fn numbers(&mut self, _: Numbers<'_>) -> Result<()> {
        Ok(())
    }
}
