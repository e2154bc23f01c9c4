//! Loads a world in two steps. The first reads everything and may fail; only the second changes the world.

use std::alloc::Layout;
use std::vec;

use bevy_ecs_0_20::bundle::{BundleScratch, BundleWriter};
use bevy_ecs_0_20::component::ComponentId;
use bevy_ecs_0_20::prelude::{Component, Entity, Resource, World};
use bevy_ecs_0_20::ptr::OwningPtr;
use bevy_ecs_0_20::relationship::Relationship;

use super::map::{EntityMap, references};
use super::types::is_cyclic_hierarchy;
use super::{Loaded, Registry};
use crate::archive::{Archive, Manager};
use crate::ecs::Unknown;
use crate::ecs::codec::{Codec, Direct};
use crate::ecs::column::ColumnReader;
use crate::ecs::groups::{EntityGroup, group};
use crate::ecs::runs::{Run, Spans};
use crate::ecs::table::{Ecs, Member, Table, budget};
use crate::error::{Error, Result};
use crate::limits::over_budget;
use crate::typed::Relayout;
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
    match stage(registry, archive, &table, &spawned) {
        Ok((staged, loaded)) => {
            staged.apply(world, &spawned);
            Ok(loaded)
        }
        Err(error) => {
            spawned.reverse();
            world.entity_allocator_mut().free_many(&spawned);
            Err(error)
        }
    }
}

fn stage(registry: &Registry, archive: &Archive<'_>, table: &Table, spawned: &[Entity]) -> Result<(Staged, Loaded)> {
    let entities = EntityMap::new(&table.entities, spawned)?;
    let source = MemberReader { archive, entities: &entities, spawned };
    let mut report = Report::default();
    let (mut components, mut inserts, mut resources, mut unknown) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (budget, mut spent) = (budget(archive)?, 0u64);
    for member in &table.members {
        match (registry.types.get(&member.name).map(|registered| registered.read), &member.runs) {
            (Some(Read::Component(size, read)), Some(runs)) => {
                components.push((member, Spans::new(runs, spawned.len())?, size, read));
            }
            (Some(Read::Relationship(read)), Some(runs)) => {
                inserts.push(source.read(member, |manager| read(manager, runs, spawned, &mut report))?);
            }
            (Some(Read::Resource(read)), None) => {
                resources.push(source.read(member, |manager| read(manager, &mut report))?)
            }
            (Some(_), runs) => {
                let [stored, now] = if runs.is_some() { ["component", "resource"] } else { ["resource", "component"] };
                let message = format_args!("it was saved as a {stored} and is registered as a {now}; use a new name");
                return Err(Error::custom(message).in_field(&member.name));
            }
            (None, _) => {
                let (mut member, manager) = (member.clone(), archive.manager(&member.name)?);
                if member.references.is_none() {
                    // Finding a member's references scans all entities, and a member that cannot be
                    // read refers to all of them. So both the work and the list count against the
                    // limit.
                    let found = member.references.insert(references(manager, &table.entities));
                    let cost = (size_of_val(&found[..]) + table.entities.len()) as u64;
                    spent = spent.saturating_add(cost).saturating_add(manager.unpacked_len().min(i32::MAX as u64));
                    if spent > budget {
                        return Err(over_budget(budget).in_field(&member.name));
                    }
                }
                unknown.push(member);
            }
        }
    }
    inserts.append(&mut resources);

    let sized = Vec::from_iter(components.iter().map(|(_, spans, size, _)| (spans, *size)));
    let groups = group(spawned.len(), &sized, Vec::new(), budget)?;
    let mut columns = Vec::new();
    for (column, (member, spans, _, read)) in components.iter().enumerate() {
        let groups = Vec::from_iter(groups.iter().filter(|group| group.has(column)));
        columns.push(source.read(member, |manager| read(manager, spans, &groups, &mut report))?);
    }
    let unknown = Unknown::copy(archive, unknown, spawned.iter().map(|&entity| entity.into()))?;
    Ok((Staged { groups, columns, inserts }, Loaded { report, unknown, entities }))
}

/// Reads the members of an archive, mapping their stored entities to the spawned ones.
struct MemberReader<'a> {
    archive: &'a Archive<'a>,
    entities: &'a EntityMap,
    spawned: &'a [Entity],
}

impl MemberReader<'_> {
    /// Calls `read` with a member's manager, whose context holds the entity map for that member.
    fn read<R>(&self, member: &Member, read: impl FnOnce(Manager<'_>) -> Result<R>) -> Result<R> {
        let manager = self.archive.manager(&member.name)?;
        let carried = member.references.as_ref().map(|references| self.entities.for_carried(references, self.spawned));
        let carried = carried.transpose()?;
        let mut settings = manager.settings().clone();
        settings.context.lend(carried.as_ref().unwrap_or(self.entities));
        read(manager.under(&settings))
    }
}

impl Staged {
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
    let mut column = ColumnReader::<T, C>::open(manager, spans, report)?;
    let mut components = crate::bytes::allocate(spans.rows)?;
    for range in groups.iter().flat_map(|group| &group.ranges) {
        column.take(range, |component| components.push(component))?;
    }
    Ok(Box::new(components.into_iter()))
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
    let (row, changes) = manager.upgraded::<C::Row>().map_err(|error| error.in_field(manager.name()))?;
    report.append(changes);
    Ok(Box::new(move |world| world.insert_resource(C::unwrap(row))))
}
