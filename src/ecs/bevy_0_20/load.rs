//! Loads a world in two steps. The first reads everything and may fail; only the second changes the world.

use std::alloc::Layout;
use std::vec;

use bevy_ecs_0_20::bundle::{BundleScratch, BundleWriter};
use bevy_ecs_0_20::component::ComponentId;
use bevy_ecs_0_20::prelude::{Component, Entity, Resource, World};
use bevy_ecs_0_20::ptr::OwningPtr;
use bevy_ecs_0_20::relationship::Relationship;

use super::map::{EntityMap, ReferenceFinder};
use super::types::is_cyclic_hierarchy;
use super::{Loaded, Registry};
use crate::archive::{Archive, Manager, report_as};
use crate::ecs::Unknown;
use crate::ecs::codec::{Codec, Direct};
use crate::ecs::column::ColumnReader;
use crate::ecs::groups::{EntityGroup, Grouping, group};
use crate::ecs::names::Fate;
use crate::ecs::runs::{Run, Spans};
use crate::ecs::table::{Ecs, Member, Reference, Table, budget};
use crate::error::{Error, Result};
use crate::limits::over_budget;
use crate::stack::with_room;
use crate::typed::{Relayout, stack_to_move, with_room_for};
use crate::upgrade::Report;

/// Reads the manager of one type.
#[derive(Clone, Copy)]
pub(super) enum Read {
    /// The number is the size of the component type.
    Component(usize, ReadComponent),
    Relationship(fn(Manager<'_>, &[Run], &[Entity], &mut Report) -> Result<Insert>),
    Resource(fn(Manager<'_>, &mut Report) -> Result<Insert>),
}

type ReadComponent = fn(Manager<'_>, &Spans, &[&EntityGroup], &mut Report) -> Result<Box<dyn Components>>;
type Insert = Box<dyn FnOnce(&mut World)>;

/// Everything that was read from the archive and is waiting to go into the world.
struct Staged {
    groups: Vec<EntityGroup>,
    columns: Vec<Box<dyn Components>>,
    /// Closures that insert the relationships, followed by those that insert the resources.
    inserts: Vec<Insert>,
}

/// The components of one type, in the order in which their entities are built.
pub(super) trait Components {
    fn register(&self, world: &mut World) -> ComponentId;

    fn component_size(&self) -> usize;

    /// Moves the next component into a bundle.
    ///
    /// # Safety
    /// `id` must be what `register` returned for the world that the bundle will be written to.
    #[allow(unsafe_code)]
    unsafe fn move_next(&mut self, id: ComponentId, bundle: &mut BundleWriter<'_>);

    fn drop_next(&mut self);
}

impl<T: Component> Components for vec::IntoIter<T> {
    fn register(&self, world: &mut World) -> ComponentId {
        world.register_component::<T>()
    }

    fn component_size(&self) -> usize {
        size_of::<T>()
    }

    #[allow(unsafe_code)]
    unsafe fn move_next(&mut self, id: ComponentId, bundle: &mut BundleWriter<'_>) {
        let component = self.next().expect("there is one for each entity of its groups");
        // SAFETY: `push_component_by_id` requires that the pointer, the layout and the id are all of
        // one component type. The pointer owns a `T`, the layout is that of `T`, and the caller
        // promises that `id` is the id of `T` in the world that the bundle will be written to.
        OwningPtr::make(component, |pointer| unsafe { bundle.push_component_by_id(id, pointer, Layout::new::<T>()) });
    }

    fn drop_next(&mut self) {
        self.next();
    }
}

pub(super) fn world(registry: &Registry, world: &mut World, archive: &Archive<'_>) -> Result<Loaded> {
    let table = Table::read(archive)?;
    if !matches!(table.ecs, Ecs::Bevy) {
        return Err(Error::custom("the archive's world is not one of Bevy"));
    }
    // References are mapped as they are read, so the ids must be known before anything is spawned.
    let mut spawned: Vec<Entity> = world.entity_allocator().alloc_many(table.entities.len() as u32).collect();
    let loaded = stage(registry, archive, &table, &spawned).and_then(|(staged, loaded)| {
        // Bevy takes components and resources by value, so each of them passes through the stack.
        let largest = staged.largest();
        with_room(stack_to_move(largest), || staged.apply(world, &spawned)).map(|()| loaded)
    });
    if loaded.is_err() {
        spawned.reverse();
        world.entity_allocator_mut().free_many(&spawned);
    }
    loaded
}

fn stage(registry: &Registry, archive: &Archive<'_>, table: &Table, spawned: &[Entity]) -> Result<(Staged, Loaded)> {
    let entities = EntityMap::new(&table.entities, spawned)?;
    let source = MemberReader { archive, entities: &entities, spawned };
    let mut report = Report::default();
    let (mut components, mut inserts, mut resources, mut unknown) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let fates = registry.types.assign(archive, &table.members, &mut report)?;
    for (member, fate) in table.members.iter().zip(fates) {
        let Fate::Load(name, registered) = fate else {
            unknown.extend(matches!(fate, Fate::Carry).then(|| member.clone()));
            continue;
        };
        match (registered.read, &member.runs) {
            (Read::Component(size, read), Some(runs)) => {
                components.push((name, member, Spans::new(runs, spawned.len())?, size, read));
            }
            (Read::Relationship(read), Some(runs)) => {
                let read = |manager: Manager<'_>, changes: &mut Report| read(manager, runs, spawned, changes);
                inserts.push(source.read(name, member, &mut report, read)?);
            }
            (Read::Resource(read), None) => resources.push(source.read(name, member, &mut report, read)?),
            (_, runs) => {
                let [stored, now] = if runs.is_some() { ["component", "resource"] } else { ["resource", "component"] };
                let message = format_args!("it was saved as a {stored} and is registered as a {now}; use a new name");
                return Err(Error::custom(message).in_field(&member.name));
            }
        }
    }
    inserts.append(&mut resources);
    find_references(archive, table, &mut unknown)?;

    let sized = Vec::from_iter(components.iter().map(|(_, _, spans, size, _)| (spans, *size)));
    let (groups, _) = group(spawned.len(), &sized, Grouping::Bevy, budget(archive)?)?;
    let mut columns = Vec::new();
    for (column, (name, member, spans, _, read)) in components.iter().enumerate() {
        let groups = Vec::from_iter(groups.iter().filter(|group| group.has(column)));
        columns
            .push(source.read(name, member, &mut report, |manager, changes| read(manager, spans, &groups, changes))?);
    }
    let unknown = Unknown::copy(archive, unknown, spawned.iter().map(|&entity| entity.into()))?;
    Ok((Staged { groups, columns, inserts }, Loaded { report, unknown, entities }))
}

/// Gives each unknown member its references, unless an earlier save did. The entities are about to
/// get new ids, while the ids inside these members stay as they are.
fn find_references(archive: &Archive<'_>, table: &Table, unknown: &mut [Member]) -> Result<()> {
    let (budget, mut spent, mut finder) = (budget(archive)?, 0u64, None);
    for member in unknown.iter_mut().filter(|member| member.references.is_none()) {
        let manager = archive.manager(&member.name)?;
        let found = finder.get_or_insert_with(|| ReferenceFinder::new(&table.entities)).find(manager);
        spent = spent.saturating_add(Reference::search_cost(manager.unpacked_len(), found.len() as u64));
        if spent > budget {
            return Err(over_budget(budget).in_field(&member.name));
        }
        member.references = Some(found);
    }
    Ok(())
}

/// Reads the members of an archive, mapping their stored entities to the spawned ones.
struct MemberReader<'a> {
    archive: &'a Archive<'a>,
    entities: &'a EntityMap,
    spawned: &'a [Entity],
}

impl MemberReader<'_> {
    /// Calls `read` with a member's manager, whose context holds the entity map for that member. What
    /// `read` reports is added to `report` under the registered `name`.
    fn read<R>(
        &self,
        name: &str,
        member: &Member,
        report: &mut Report,
        read: impl FnOnce(Manager<'_>, &mut Report) -> Result<R>,
    ) -> Result<R> {
        let manager = self.archive.manager(&member.name)?;
        let carried = member.references.as_ref().map(|references| self.entities.for_carried(references, self.spawned));
        let carried = carried.transpose()?;
        let mut settings = manager.settings().clone();
        settings.context.lend(carried.as_ref().unwrap_or(self.entities));
        let mut changes = Report::default();
        let value = manager.under(&settings).briefly(|manager| read(manager, &mut changes))?;
        report.append(report_as(name, &member.name, changes));
        Ok(value)
    }
}

impl Staged {
    /// Returns the size of the largest component or resource. A resource lies inside its closure.
    fn largest(&self) -> usize {
        let components = self.columns.iter().map(|column| column.component_size());
        components.chain(self.inserts.iter().map(|insert| size_of_val(&**insert))).max().unwrap_or(0)
    }

    #[allow(unsafe_code)]
    fn apply(mut self, world: &mut World, spawned: &[Entity]) {
        let ids = Vec::from_iter(self.columns.iter().map(|column| column.register(world)));
        let world_id = world.id();
        // Every entity is spawned before any component hook runs, so that a hook can follow a reference.
        for &entity in spawned {
            world.spawn_empty_at(entity).expect("the id was allocated for this");
        }
        let mut scratch = BundleScratch::default();
        for group in self.groups.iter().filter(|group| !group.columns.is_empty()) {
            for position in group.ranges.iter().cloned().flatten() {
                assert!(world.id() == world_id, "a hook replaced the world while it was being loaded");
                // The hook of an earlier component may have despawned this entity.
                let Ok(mut entity) = world.get_entity_mut(spawned[position]) else {
                    group.columns.iter().for_each(|&column| self.columns[column].drop_next());
                    continue;
                };
                // All components go in as one bundle. Otherwise Bevy would construct a required
                // component, only for the stored one to replace it.
                let mut bundle = scratch.writer();
                for &column in &group.columns {
                    // SAFETY: `move_next` requires the id that this column's `register` returned for
                    // the bundle's world. `ids[column]` is that id, and the assertion above shows that
                    // no hook has replaced the world since.
                    unsafe { self.columns[column].move_next(ids[column], &mut bundle) };
                }
                // SAFETY: `write` requires that every id in the bundle belongs to the entity's world.
                // They all come from `ids`, which were registered in `world`, and `entity` is of
                // `world`.
                unsafe { bundle.write(&mut entity) };
            }
        }
        self.inserts.into_iter().for_each(|insert| insert(world));
    }
}

pub(super) fn component<T: Component, C: Codec<T>>(
    manager: Manager<'_>,
    spans: &Spans,
    groups: &[&EntityGroup],
    report: &mut Report,
) -> Result<Box<dyn Components>> {
    with_room_for::<C::Row, _>(|| {
        let mut column = ColumnReader::<T, C>::open(manager, spans, report)?;
        let mut components = crate::bytes::allocate(spans.rows)?;
        for range in groups.iter().flat_map(|group| &group.ranges) {
            column.take(range, |component| components.push(component))?;
        }
        Ok(Box::new(components.into_iter()) as Box<dyn Components>)
    })?
}

/// Reads the source side of a relationship. Bevy's own hooks build the target side from it, so the two
/// sides agree whatever the archive holds.
pub(super) fn relationship<R: Relationship + Relayout>(
    manager: Manager<'_>,
    runs: &[Run],
    spawned: &[Entity],
    report: &mut Report,
) -> Result<Insert> {
    let spans = Spans::new(runs, spawned.len())?;
    let (mut column, mut links) = (ColumnReader::<R, Direct>::open(manager, &spans, report)?, Vec::new());
    for positions in runs.iter().filter_map(|run| run.positions()) {
        let mut sources = spawned[positions.clone()].iter().copied();
        column.take(&positions, |link| links.extend(sources.next().map(|source| (source, link))))?;
    }
    if is_cyclic_hierarchy::<R>(links.iter().map(|(source, link)| (*source, link.get()))) {
        return Err(Error::damaged("an entity is its own ancestor").in_field(manager.name()));
    }
    Ok(Box::new(move |world| {
        for (source, link) in links {
            if world.get_entity(link.get()).is_ok()
                && let Ok(mut source) = world.get_entity_mut(source)
            {
                source.insert(link);
            }
        }
    }))
}

pub(super) fn resource<R: Resource, C: Codec<R>>(manager: Manager<'_>, report: &mut Report) -> Result<Insert> {
    with_room_for::<C::Row, _>(|| {
        let (row, changes) = manager.upgraded::<C::Row>().map_err(|error| error.in_field(manager.name()))?;
        report.append(changes);
        Ok(Box::new(move |world: &mut World| world.insert_resource(C::unwrap(row))) as Insert)
    })?
}
