//! Writes the chosen entities and the resources of a world.

use std::ops::Range;
use std::slice;

use bevy_ecs_0_20::archetype::Archetype;
use bevy_ecs_0_20::prelude::{Component, Entity, EntityRef, Observer, Resource, World};
use bevy_ecs_0_20::relationship::{Relationship, RelationshipTarget};
use bevy_ecs_0_20::resource::IsResource;
use bevy_ecs_0_20::system::SystemIdMarker;

use super::Registry;
use super::types::is_cyclic_hierarchy;
use crate::archive::Writer;
use crate::ecs::codec::Codec;
use crate::ecs::output::{WorldWriter, save_world};
use crate::ecs::runs::Run;
use crate::ecs::table::{Ecs, Positions};
use crate::ecs::{EntityId, Unknown};
use crate::error::{Error, Result};
use crate::typed::Relayout;

/// Adds the manager of one type.
pub(super) type Save = fn(&Chosen<'_>, &str, &mut WorldWriter<'_, '_>) -> Result<()>;

/// The entities that are saved.
pub(super) struct Chosen<'a> {
    world: &'a World,
    entities: &'a [Entity],
    /// Each archetype, with the positions of its chosen entities.
    archetypes: &'a [(&'a Archetype, Range<u32>)],
    positions: Positions<'a>,
}

impl<'a> Chosen<'a> {
    /// Lists the `T` of each chosen entity that has one, with the position of that entity.
    fn each<T: Component>(&self) -> impl Iterator<Item = (u32, &'a T)> {
        let id = self.world.component_id::<T>();
        let archetypes =
            self.archetypes.iter().filter(move |(archetype, _)| id.is_some_and(|id| archetype.contains(id)));
        archetypes
            .flat_map(|(_, positions)| positions.clone())
            .filter_map(|position| Some((position, self.world.get(self.entities[position as usize])?)))
    }
}

pub(super) fn world(
    registry: &Registry,
    world: &World,
    mut filter: impl FnMut(EntityRef<'_>) -> bool,
    unknown: &Unknown,
    writer: &mut Writer<'_>,
) -> Result<()> {
    let machinery =
        [world.component_id::<IsResource>(), world.component_id::<Observer>(), world.component_id::<SystemIdMarker>()];
    let (mut entities, mut archetypes) = (Vec::new(), Vec::new());
    for archetype in world.archetypes().iter() {
        if !machinery.iter().flatten().any(|&id| archetype.contains(id)) {
            let first = entities.len() as u32;
            let all = archetype.entities().iter().map(|entity| entity.id());
            entities.extend(all.filter(|&entity| filter(world.entity(entity))));
            archetypes.push((archetype, first..entities.len() as u32));
        }
    }
    let ids: Vec<EntityId> = entities.iter().map(|&entity| entity.into()).collect();
    let chosen = Chosen { world, entities: &entities, archetypes: &archetypes, positions: Positions::new(&ids) };
    save_world(writer, registry.compression, Ecs::Bevy, ids.clone(), &|ids, out| {
        registry.types.iter().try_for_each(|(name, _, registered)| (registered.save)(&chosen, name, out))?;
        unknown.write(ids, out)
    })
}

pub(super) fn component<T: Component, C: Codec<T>>(
    chosen: &Chosen<'_>,
    name: &str,
    out: &mut WorldWriter<'_, '_>,
) -> Result<()> {
    let (mut rows, mut runs) = (Vec::new(), Vec::new());
    chosen.each::<T>().for_each(|(position, component)| {
        rows.push(C::wrap(slice::from_ref(component)));
        Run::push(&mut runs, Some(position), 1);
    });
    out.component(name, &rows, runs)
}

/// Adds the column of a relationship. The rows follow the order of each target's collection, so a load
/// restores that order by inserting them one after another.
pub(super) fn relationship<R: Relationship + Relayout>(
    chosen: &Chosen<'_>,
    name: &str,
    out: &mut WorldWriter<'_, '_>,
) -> Result<()> {
    let (mut links, mut runs, mut is_listed) = (Vec::new(), Vec::new(), vec![false; chosen.entities.len()]);
    for source in chosen.each::<R::RelationshipTarget>().flat_map(|(_, target)| target.iter()) {
        // A collection that was edited by hand may list a source twice, or an entity that is not a source.
        if let (Some(position), Some(link)) = (chosen.positions.get(source.into()), chosen.world.get::<R>(source))
            && !std::mem::replace(&mut is_listed[position as usize], true)
        {
            links.push((source, link));
            Run::push(&mut runs, Some(position), 1);
        }
    }
    if is_cyclic_hierarchy::<R>(links.iter().map(|(source, link)| (*source, link.get()))) {
        return Err(Error::custom("an entity is its own ancestor").in_field(name));
    }
    out.column(name, &Vec::from_iter(links.iter().map(|(_, link)| slice::from_ref(*link))), runs)
}

pub(super) fn resource<R: Resource, C: Codec<R>>(
    chosen: &Chosen<'_>,
    name: &str,
    out: &mut WorldWriter<'_, '_>,
) -> Result<()> {
    if let Some(resource) = chosen.world.get_resource::<R>() {
        let row = &C::wrap(slice::from_ref(resource))[0];
        out.member(name, C::Row::SHAPE, None, &mut |out| out.root(row))?;
    }
    Ok(())
}
