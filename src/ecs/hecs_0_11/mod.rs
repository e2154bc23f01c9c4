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

mod restore;

use std::mem;

use ::hecs_0_11::{ColumnBatchBuilder, ColumnBatchType, Component, Entity, TypeInfo, World};

use super::codec::{Adapted, Codec, Direct, stored_as};
use super::column::ColumnReader;
use super::groups::{EntityGroup, Grouping, group};
use super::names::{Fate, Names, StoredAs};
use super::output::{Destination, Draft, WorldWriter};
use super::runs::{Run, Spans};
use super::spare::Spare;
use super::table::{Ecs, Member, Table, budget, damaged};
use super::{EntityId, Unknown};
use crate::archive::{Archive, Compression, Manager, Writer, report_as};
use crate::error::{Error, Result};
use crate::impls::Adapter;
use crate::typed::{Relayout, with_room_for};
use crate::upgrade::Report;

/// The component types that are saved, each under a name that must stay the same.
#[derive(Clone, Debug, Default)]
pub struct Registry {
    types: Names<Registered>,
    compression: Compression,
    draft: Spare<Draft>,
    restorer: Spare<restore::Restorer>,
}

/// What a restore gives, besides the world.
#[derive(Debug)]
#[non_exhaustive]
pub struct Restored {
    /// What was done to fit the stored components to today's types.
    pub report: Report,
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
    stored: StoredAs,
    pending: fn() -> Box<dyn restore::Pending>,
    save: fn(&World, &str, &mut WorldWriter<'_, '_>) -> Result<()>,
    fill: fn(Manager<'_>, &Spans, &[&PendingArchetype], &mut Report) -> Result<()>,
}

/// A stored column that a registered type will be loaded from.
struct KnownColumn<'a> {
    /// The registered name, which differs from the manager's if an alias applies.
    name: &'a str,
    manager: Manager<'a>,
    spans: Spans,
    registered: &'a Registered,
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

    /// Declares that the registered `name` was once called `old_name`. A world that lacks `name` then
    /// loads `old_name` in its place, and the report says that it was renamed.
    ///
    /// A name may have several aliases. An old name may be in use again: it keeps its own data if the
    /// world has both names.
    ///
    /// Fails with [`Missing`](crate::ErrorKind::Missing) if `name` is not registered, and with
    /// [`Misuse`](crate::ErrorKind::Misuse) if `old_name` is reserved or is the alias of another
    /// name, or if aliases would form a circle.
    pub fn alias(&mut self, name: &str, old_name: &str) -> Result<&mut Registry> {
        self.types.alias(name, old_name)?;
        Ok(self)
    }

    /// Declares that `name` is new, and not an unknown component under another name. A world
    /// that lacks it then never gives a [possible rename](crate::Action::PossiblyRenamed).
    pub fn added(&mut self, name: &str) -> &mut Registry {
        self.types.renames.declare_added(name);
        self
    }

    /// Declares that the component `name` was removed on purpose. A load drops it instead
    /// of keeping it as [`Unknown`], and that is no loss. This does not affect a registered name.
    pub fn removed(&mut self, name: &str) -> &mut Registry {
        self.types.renames.declare_removed(name);
        self
    }

    /// Sets how the managers are compressed; by default they are not. Some are left uncompressed if
    /// the archive would otherwise be too small for the [memory limit](crate::Limits::memory) to
    /// allow its world.
    pub fn compression(&mut self, compression: Compression) -> &mut Registry {
        self.compression = compression;
        self
    }

    /// Adds every entity to an archive, with its registered components and its `unknown` ones.
    ///
    /// The world is mutable so that its reserved entities can be flushed, and are saved too.
    ///
    /// Fails as [`Writer::add`] does. That includes a world that a load under the writer's limits
    /// would refuse. No part of the world has been added then.
    pub fn save(&self, world: &mut World, unknown: &Unknown, writer: &mut Writer<'_>) -> Result<()> {
        self.write(world, unknown, &mut Draft::default(), Destination::Writer(writer, self.compression))
    }

    /// Replaces the managers of `archive` with a snapshot of the world, for [`restore`](Registry::restore).
    ///
    /// It is a [`save`](Registry::save) with no checksums, no compression and no unknown components, under the
    /// archive's limits and context. It uses the archive's memory again, so start with `Archive::default()` and
    /// keep that archive for later snapshots.
    ///
    /// Fails as [`Writer::add`] does. The archive has no managers then.
    pub fn snapshot(&self, world: &mut World, archive: &mut Archive<'_>) -> Result<()> {
        self.draft.with(|draft| self.write(world, &Unknown::default(), draft, Destination::Snapshot(archive)))
    }

    /// Makes `world` equal again to a [`snapshot`](Registry::snapshot) or a [`save`](Registry::save) of it, by
    /// changing only what differs. The archive's policy, limits and context apply.
    ///
    /// Entities that still exist keep their unregistered components. Those spawned since are despawned, and those
    /// despawned since come back under their own ids. [The manual](crate::manual::rollback) has the details.
    ///
    /// Fails as [`load`](Registry::load) does. Then `world` is unchanged, but for its reserved entities being flushed.
    ///
    /// ```
    /// # use hecs_0_11 as hecs;
    /// let mut registry = relayout::ecs::hecs_0_11::Registry::new();
    /// registry.component::<u16>("health")?;
    /// let (mut world, mut snapshot) = (hecs::World::new(), relayout::Archive::default());
    /// let knight = world.spawn((80u16,));
    ///
    /// registry.snapshot(&mut world, &mut snapshot)?;
    /// world.despawn(knight).unwrap();
    /// registry.restore(&mut world, &snapshot)?;
    /// assert_eq!(*world.get::<&u16>(knight).unwrap(), 80);
    /// # Ok::<(), relayout::Error>(())
    /// ```
    pub fn restore(&self, world: &mut World, archive: &Archive<'_>) -> Result<Restored> {
        self.restorer.with(|restorer| restorer.restore(self, world, archive)).map(|report| Restored { report })
    }

    /// Replaces `world` with the one in an archive, under that archive's policy, limits and context.
    ///
    /// Fails as [`Archive::load`] does, and on a [possible rename](crate::Action::PossiblyRenamed)
    /// under [`Policy::Strict`](crate::Policy::Strict). Then `world` is unchanged.
    pub fn load(&self, world: &mut World, archive: &Archive<'_>) -> Result<Loaded> {
        let Table { ecs: Ecs::Hecs { free, archetypes }, entities: ids, members } = Table::read(archive)? else {
            return Err(not_hecs());
        };
        check_ids(&ids, &free, &mut Vec::new())?;

        let mut report = Report::default();
        let fates = self.types.assign(archive, &members, &mut report)?;
        let (mut columns, mut column_of, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        for (member, fate) in members.into_iter().zip(fates) {
            let runs = runs_of(&member)?;
            column_of.push(matches!(fate, Fate::Load(..)).then_some(columns.len()));
            match fate {
                Fate::Load(name, registered) => {
                    let (manager, spans) = (archive.manager(&member.name)?, Spans::new(runs, ids.len())?);
                    columns.push(KnownColumn { name, manager, spans, registered });
                }
                Fate::Carry => unknown.push(member),
                Fate::Drop => {}
            }
        }
        let sized = Vec::from_iter(columns.iter().map(|it| (&it.spans, it.registered.info.layout().size())));
        let grouping = Grouping::Hecs(known_parts(&archetypes, &column_of)?);
        let (groups, _) = group(ids.len(), &sized, grouping, budget(archive)?)?;
        let batches = Vec::from_iter(groups.into_iter().map(|group| {
            let mut types = ColumnBatchType::new();
            for &column in &group.columns {
                types.add_dynamic(columns[column].registered.info);
            }
            let builder = types.into_batch(group.len as u32);
            (group, builder)
        }));

        for (column, KnownColumn { name, manager, spans, registered }) in columns.iter().enumerate() {
            let batches = Vec::from_iter(batches.iter().filter(|(group, _)| group.has(column)));
            let mut changes = Report::default();
            manager.briefly(|manager| (registered.fill)(manager, spans, &batches, &mut changes))?;
            report.append(report_as(name, manager.name(), changes));
        }
        let unknown = Unknown::copy(archive, unknown, ids.iter().copied())?;
        *world = assemble(batches, &ids, &free);
        Ok(Loaded { report, unknown })
    }

    fn write(&self, world: &mut World, unknown: &Unknown, draft: &mut Draft, to: Destination<'_, '_>) -> Result<()> {
        world.flush();
        let Table { ecs, entities, .. } = &mut draft.table;
        let (mut free, mut archetypes) = match mem::take(ecs) {
            Ecs::Hecs { free, archetypes } => (free, archetypes),
            Ecs::Bevy => Default::default(),
        };
        let highest = list_entities(world, entities);
        free.clear();
        free.extend(world.freelist().map(EntityId::from));
        if free.iter().fold(highest, |highest, id| id.index.max(highest)) as usize
            >= (entities.len() + free.len()).max(1)
        {
            return Err(Error::custom("the world has ids that are neither alive nor free; see `World::set_freelist`"));
        }

        archetypes.resize_with(world.archetypes().len(), Vec::new);
        for (archetype, members) in world.archetypes().zip(&mut archetypes) {
            let all = self.types.iter().zip(0..);
            members.clear();
            members.extend(all.filter(|((_, id, _), _)| archetype.has_dynamic(*id)).map(|(_, member)| member));
        }
        *ecs = Ecs::Hecs { free, archetypes };
        draft.save(to, &mut |entities, out| {
            self.types.iter().try_for_each(|(name, _, registered)| (registered.save)(world, name, out))?;
            unknown.write(entities, &|id| id, out)
        })
    }

    fn add<T: Component, C: Codec<T>>(&mut self, name: &str) -> Result<&mut Registry> {
        let (info, stored, pending) = (TypeInfo::of::<T>(), StoredAs::column::<C::Row>(), restore::pending::<T, C>);
        self.types.add::<T>(
            name,
            stored,
            Registered { info, stored, pending, save: save::<T, C>, fill: fill::<T, C> },
        )?;
        self.restorer = Spare::default();
        Ok(self)
    }
}

/// Sets `ids` to the entities of the world, archetype after archetype. Returns the highest index among them.
fn list_entities(world: &mut World, ids: &mut Vec<EntityId>) -> u32 {
    ids.clear();
    for archetype in world.archetypes() {
        // SAFETY: the id must be that of a live entity, and an archetype lists only those.
        #[allow(unsafe_code)]
        ids.extend(archetype.ids().iter().map(|&id| EntityId::from(unsafe { world.find_entity_from_id(id) })));
    }
    world
        .archetypes()
        .map(|archetype| archetype.ids().iter().fold(0, |highest, &id| id.max(highest)))
        .max()
        .unwrap_or(0)
}

fn not_hecs() -> Error {
    Error::custom("the archive's world is not one of hecs")
}

fn runs_of(member: &Member) -> Result<&[Run]> {
    let runs = member.runs.as_deref().filter(|_| member.references.is_none());
    runs.ok_or_else(|| damaged(format_args!("`{}` is not a column of hecs", member.name)))
}

impl From<Entity> for EntityId {
    #[inline]
    fn from(entity: Entity) -> EntityId {
        EntityId { index: entity.id(), generation: (entity.to_bits().get() >> 32) as u32 }
    }
}

stored_as!([] Entity, EntityId, is_handle: true, |entity| EntityId::from(*entity),
    |id, _| entity(id).ok_or_else(|| Error::custom("no entity of hecs has generation 0")));

#[inline]
fn entity(id: EntityId) -> Option<Entity> {
    Entity::from_bits(u64::from(id.generation) << 32 | u64::from(id.index))
}

/// The entity of an id that is known to be sound.
fn checked(id: &EntityId) -> Entity {
    entity(*id).expect("`check_ids` saw the generation")
}

fn save<T: Component, C: Codec<T>>(world: &World, name: &str, out: &mut WorldWriter<'_, '_>) -> Result<()> {
    // The entities were listed in this order of archetypes, so the positions match.
    let archetypes = (0..world.archetypes().len()).filter_map(|index| world.archetypes().nth(index));
    let parts = archetypes.scan(0, |end, archetype| Some((mem::replace(end, *end + archetype.len()), archetype)));
    let parts = parts.filter_map(|(position, archetype)| Some((position, archetype.get::<&T>()?)));
    out.component(name, parts, |column| C::wrap(column))
}

fn fill<T: Component, C: Codec<T>>(
    manager: Manager<'_>,
    spans: &Spans,
    batches: &[&PendingArchetype],
    report: &mut Report,
) -> Result<()> {
    with_room_for::<C::Row, _>(|| {
        let mut column = ColumnReader::<T, C>::open(manager, spans, report)?;
        for (group, builder) in batches {
            let mut writer = builder.writer::<T>().expect("the batch was made with this type");
            let mut push = |component| assert!(writer.push(component).is_ok(), "the batch has room for its group");
            group.ranges.iter().try_for_each(|range| column.take(range, &mut push))?;
        }
        Ok(())
    })?
}

/// Checks that the indices of all ids are exactly the numbers below their count. hecs allocates a slot
/// for every index up to the highest, so a forged index could otherwise exhaust memory.
fn check_ids(alive: &[EntityId], free: &[EntityId], seen: &mut Vec<bool>) -> Result<()> {
    seen.clear();
    seen.resize(alive.len() + free.len(), false);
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

/// Builds the world as hecs documents it: each entity is spawned at its id, and then the free list is
/// set, once the live entities are those that it was saved with.
fn assemble(batches: Vec<PendingArchetype>, ids: &[EntityId], free: &[EntityId]) -> World {
    let without_components =
        |len: usize| ColumnBatchType::new().into_batch(len as u32).build().expect("it has no column");
    let mut world = World::new();
    // Spawning at an id searches the free list, which would make the load quadratic. So the free list
    // is kept empty: every id starts as a live placeholder, and the real entity replaces that.
    world.spawn_column_batch(without_components(ids.len() + free.len()));
    let (mut handles, mut bare) = (Vec::new(), Vec::new());
    for (group, builder) in batches {
        handles.clear();
        group.ranges.into_iter().for_each(|range| handles.extend(ids[range].iter().map(checked)));
        if group.columns.is_empty() {
            bare.append(&mut handles);
        } else {
            world.spawn_column_batch_at(&handles, builder.build().expect("every column was filled"));
        }
    }
    // Entities with no components share their archetype with the placeholders, and removing an entity
    // moves the last one into its place. So they go in last, followed by the free ids, which are then
    // despawned from the end. That keeps the saved order.
    let free = Vec::from_iter(free.iter().map(checked));
    bare.extend(&free);
    world.spawn_column_batch_at(&bare, without_components(bare.len()));
    free.iter().rev().for_each(|&entity| world.despawn(entity).expect("it was just spawned"));
    world.set_freelist(&free);
    world
}
