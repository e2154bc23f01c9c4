//! Saves and loads a world of hecs 0.11, with its entity ids, generations and free list.
//!
//! ```
//! # use hecs_0_11 as hecs;
//! use relayout::ecs::{Unknown, hecs_0_11::Registry};
//! use relayout::{Archive, Relayout, Writer};
//!
//! #[derive(Relayout)]
//! struct Health(u16);
//!
//! let mut registry = Registry::new();
//! registry.component::<Health>("health")?;
//!
//! let mut world = hecs::World::new();
//! let knight = world.spawn((Health(80),));
//! let mut writer = Writer::new();
//! registry.save(&mut world, &Unknown::default(), &mut writer)?;
//!
//! let mut restored = hecs::World::new();
//! registry.load(&mut restored, &Archive::from_owned(writer.finish()?)?)?;
//! assert_eq!(restored.get::<&Health>(knight).unwrap().0, 80);
//! # Ok::<(), relayout::Error>(())
//! ```

use std::mem;

use ::hecs_0_11::{ColumnBatchBuilder, ColumnBatchType, Component, Entity, TypeInfo, World};

use super::codec::{Adapted, Codec, Direct, stored_as};
use super::column::{ColumnReader, WorldWriter};
use super::groups::{EntityGroup, group};
use super::names::Names;
use super::runs::{Run, Spans};
use super::table::{Ecs, Table, budget, damaged};
use super::{EntityId, Unknown};
use crate::archive::{Archive, Compression, Manager, Writer};
use crate::error::{Error, Result};
use crate::impls::Adapter;
use crate::typed::Relayout;
use crate::upgrade::Report;

/// The component types that are saved, each under a name that must stay the same.
#[derive(Clone, Debug, Default)]
pub struct Registry {
    types: Names<Registered>,
    compression: Compression,
}

/// What a load gives, besides the world.
#[derive(Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// What was done to fit the stored components to today's types.
    pub report: Report,
    /// The components that are not registered, for the next save.
    pub unknown: Unknown,
}

#[derive(Clone)]
struct Registered {
    info: TypeInfo,
    save: fn(&World, &str, &mut WorldWriter<'_, '_>) -> Result<()>,
    fill: fn(Manager<'_>, &Spans, &[&PendingArchetype], &mut Report) -> Result<()>,
}

/// The entities of one archetype, and the builder that collects their components.
type PendingArchetype = (EntityGroup, ColumnBatchBuilder);

impl Registry {
    /// A registry with no types.
    pub fn new() -> Registry {
        Registry::default()
    }

    /// Registers a component type.
    ///
    /// Fails with [`Misuse`](crate::ErrorKind::Misuse) if the type or the name is already
    /// registered, or the name starts with `relayout.`.
    pub fn component<T: Component + Relayout>(&mut self, name: &str) -> Result<&mut Registry> {
        self.add::<T, Direct>(name)
    }

    /// Registers a component type that is stored through the adapter `A`. Fails as
    /// [`component`](Registry::component) does.
    pub fn component_with<T: Component, A: Adapter<T>>(&mut self, name: &str) -> Result<&mut Registry> {
        self.add::<T, Adapted<A>>(name)
    }

    /// Sets how the managers are compressed; by default they are not.
    pub fn compression(&mut self, compression: Compression) -> &mut Registry {
        self.compression = compression;
        self
    }

    /// Adds every entity to an archive, with its registered components and its `unknown` ones.
    ///
    /// The world is mutable so that its reserved entities can be flushed, and are saved too.
    ///
    /// Fails as [`Writer::add`] does. Some columns may have been added by then, so drop the writer.
    pub fn save(&self, world: &mut World, unknown: &Unknown, writer: &mut Writer<'_>) -> Result<()> {
        world.flush();
        let mut entities = Vec::with_capacity(world.len() as usize);
        world.query_mut::<Entity>().into_iter().for_each(|entity| entities.push(EntityId::from(entity)));
        let free: Vec<EntityId> = world.freelist().map(EntityId::from).collect();
        let highest = |ids: &[EntityId]| ids.iter().fold(0, |highest, id| id.index.max(highest)) as usize;
        if highest(&entities).max(highest(&free)) >= (entities.len() + free.len()).max(1) {
            return Err(Error::custom("the world has ids that are neither alive nor free; see `World::set_freelist`"));
        }

        let mut out = WorldWriter { writer, compression: self.compression, members: Vec::new() };
        self.types.iter().try_for_each(|(name, _, registered)| (registered.save)(world, name, &mut out))?;
        unknown.write(&entities, &mut out)?;
        let archetypes = world.archetypes().map(|archetype| {
            let members = self.types.iter().zip(0..);
            members.filter(|((_, id, _), _)| archetype.has_dynamic(*id)).map(|(_, member)| member).collect()
        });
        let ecs = Ecs::Hecs { free, archetypes: archetypes.collect() };
        Table { ecs, entities, members: out.members }.write(writer, self.compression)
    }

    /// Replaces `world` with the one in an archive, under that archive's policy, limits and context.
    ///
    /// Fails as [`Archive::load`] does, and then `world` is unchanged.
    pub fn load(&self, world: &mut World, archive: &Archive<'_>) -> Result<Loaded> {
        let Table { ecs: Ecs::Hecs { free, archetypes }, entities: ids, members } = Table::read(archive)? else {
            return Err(Error::custom("the archive's world is not one of hecs"));
        };
        check_ids(&ids, &free)?;

        let (mut columns, mut column_of, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        for member in members {
            let (Some(runs), None) = (&member.runs, &member.references) else {
                return Err(damaged(format_args!("`{}` is not a column of hecs", member.name)));
            };
            let registered = self.types.get(&member.name);
            column_of.push(registered.map(|_| columns.len()));
            match registered {
                Some(registered) => {
                    columns.push((archive.manager(&member.name)?, Spans::new(runs, ids.len())?, registered))
                }
                None => unknown.push(member),
            }
        }
        let sized = Vec::from_iter(columns.iter().map(|(_, spans, known)| (spans, known.info.layout().size())));
        let groups = group(ids.len(), &sized, known_parts(&archetypes, &column_of)?, budget(archive)?)?;
        let batches = Vec::from_iter(groups.into_iter().map(|group| {
            let mut types = ColumnBatchType::new();
            for &column in &group.columns {
                types.add_dynamic(columns[column].2.info);
            }
            let builder = types.into_batch(group.ranges.iter().map(|range| range.len() as u32).sum());
            (group, builder)
        }));

        let mut report = Report::default();
        for (column, (manager, spans, registered)) in columns.iter().enumerate() {
            let batches = Vec::from_iter(batches.iter().filter(|(group, _)| group.has(column)));
            (registered.fill)(*manager, spans, &batches, &mut report)?;
        }
        let unknown = Unknown::copy(archive, unknown, ids.iter().copied())?;
        *world = assemble(batches, &ids, &free);
        Ok(Loaded { report, unknown })
    }

    fn add<T: Component, C: Codec<T>>(&mut self, name: &str) -> Result<&mut Registry> {
        self.types.add::<T>(name, Registered { info: TypeInfo::of::<T>(), save: save::<T, C>, fill: fill::<T, C> })?;
        Ok(self)
    }
}

impl From<Entity> for EntityId {
    #[inline]
    fn from(entity: Entity) -> EntityId {
        EntityId { index: entity.id(), generation: (entity.to_bits().get() >> 32) as u32 }
    }
}

stored_as!([] Entity, EntityId, |entity| EntityId::from(*entity),
    |id, _| entity(id).ok_or_else(|| Error::custom("no entity of hecs has generation 0")));

#[inline]
fn entity(id: EntityId) -> Option<Entity> {
    Entity::from_bits(u64::from(id.generation) << 32 | u64::from(id.index))
}

fn save<T: Component, C: Codec<T>>(world: &World, name: &str, out: &mut WorldWriter<'_, '_>) -> Result<()> {
    let (mut borrows, mut runs, mut position) = (Vec::new(), Vec::new(), 0);
    // The query that listed the entities visited the archetypes in this order, so the positions match.
    for archetype in world.archetypes() {
        if let Some(borrow) = archetype.get::<&T>() {
            borrows.push(borrow);
            Run::push(&mut runs, Some(position), archetype.len());
        }
        position += archetype.len();
    }
    out.column(name, &Vec::from_iter(borrows.iter().map(|borrow| C::wrap(borrow))), runs)
}

fn fill<T: Component, C: Codec<T>>(
    manager: Manager<'_>,
    spans: &Spans,
    batches: &[&PendingArchetype],
    report: &mut Report,
) -> Result<()> {
    let mut column = ColumnReader::<T, C>::open(manager, spans, report)?;
    for (group, builder) in batches {
        let mut writer = builder.writer::<T>().expect("the batch was made with this type");
        for range in &group.ranges {
            column
                .take(range, |component| assert!(writer.push(component).is_ok(), "the batch has room for its group"))?;
        }
    }
    Ok(())
}

/// Checks that the indices of all ids are exactly the numbers below their count. hecs allocates a slot
/// for every index up to the highest, so a forged index could otherwise exhaust memory.
fn check_ids(alive: &[EntityId], free: &[EntityId]) -> Result<()> {
    let mut seen = vec![false; alive.len() + free.len()];
    for &EntityId { index, generation } in alive.iter().chain(free) {
        let fault = match seen.get_mut(index as usize).map(|seen| mem::replace(seen, true)) {
            None => "is past the number of entities",
            Some(true) => "is listed twice",
            Some(false) if generation == 0 => "has generation 0",
            Some(false) => continue,
        };
        return Err(damaged(format_args!("entity {index} {fault}")));
    }
    Ok(())
}

/// Turns each stored archetype from a list of members into a list of the registered columns among them.
fn known_parts(archetypes: &[Vec<u32>], column_of: &[Option<usize>]) -> Result<Vec<Vec<usize>>> {
    let known_part = |members: &Vec<u32>| {
        if !members.is_sorted_by(|a, b| a < b) || members.last().is_some_and(|&last| last as usize >= column_of.len()) {
            return Err(damaged("an archetype is not an ascending list of members"));
        }
        Ok(members.iter().filter_map(|&member| column_of[member as usize]).collect())
    };
    archetypes.iter().map(known_part).collect()
}

fn assemble(batches: Vec<PendingArchetype>, ids: &[EntityId], free: &[EntityId]) -> World {
    let checked = |id: &EntityId| entity(*id).expect("`check_ids` saw the generation");
    let (mut world, mut handles) = (World::new(), Vec::new());
    // A batch takes its ids from the free list, in order. `spawn_column_batch_at` would search
    // that list for each entity, which is quadratic when the ids of archetypes are interleaved.
    // The first list has the highest id, so that hecs sizes its table once.
    let highest = (ids.len() + free.len()).checked_sub(1).map(|index| EntityId { index: index as u32, generation: 1 });
    world.set_freelist(highest.as_ref().map(checked).as_slice());
    for (group, builder) in batches {
        handles.clear();
        group.ranges.into_iter().for_each(|range| handles.extend(ids[range].iter().map(checked)));
        world.set_freelist(&handles);
        world.spawn_column_batch(builder.build().expect("every column was filled"));
    }
    world.set_freelist(&Vec::from_iter(free.iter().map(checked)));
    world
}
