//! Writes the chosen entities and the resources of a world.

use std::any::TypeId;
use std::slice;

use bevy_ecs_0_20::prelude::{ChildOf, Component, Entity, Resource, World};
use bevy_ecs_0_20::relationship::{Relationship, RelationshipTarget};
use relayout_derive::Relayout;

use super::Registry;
use super::hierarchy::Depths;
use super::lineage::Lineage;
use super::storage::{LiveColumn, Scope, Segment};
use crate::archive::Archive;
use crate::ecs::codec::Codec;
use crate::ecs::output::{Destination, Draft, WorldWriter};
use crate::ecs::table::{CheckedTable, Positions, Table};
use crate::ecs::{EntityId, Unknown};
use crate::error::{Error, Result};
use crate::typed::Relayout;

/// Adds the manager of one type.
pub(super) type Save = fn(&mut Chosen<'_>, &str, &mut WorldWriter<'_, '_>) -> Result<()>;

/// What a save tells of the live entities that it left out. The name of this type is stored, so it must not change.
#[derive(Relayout, Default)]
#[relayout(crate = crate)]
pub(super) struct Unsaved {
    /// Whether an entity with any component was left out.
    pub is_partial: bool,
    /// Those that a saved value refers to, and those that [look saved](Scope::looks_saved), in order of id.
    pub left_out: Vec<EntityId>,
}

impl Unsaved {
    /// Reads the record of a stored world. One that an older build carried along is out of date, and is ignored.
    pub fn read(&mut self, archive: &Archive<'_>, stored: &CheckedTable) -> Result<()> {
        self.is_partial = false;
        self.left_out.clear();
        if stored.find(Table::UNSAVED).is_some_and(|member| stored.table.members[member].references.is_none()) {
            archive.load_into(Table::UNSAVED, self)?;
            self.left_out.sort_unstable();
        }
        Ok(())
    }
}

/// The buffers of a save.
#[derive(Default)]
pub(super) struct Saver {
    draft: Draft,
    scope: Scope,
    segments: Vec<Segment>,
    unsaved: Unsaved,
    links: Links,
}

/// The buffers for following references.
#[derive(Default)]
struct Links {
    positions: Positions,
    /// Whether `positions` is that of the world at hand. It is filled only if it is needed.
    is_indexed: bool,
    /// The position of each source of a relationship, and its entity, in the order of their rows.
    rows: Vec<(u32, Entity)>,
    is_listed: Vec<bool>,
    unsaved_targets: Vec<Entity>,
    depths: Depths,
}

/// The entities that are saved.
pub(super) struct Chosen<'a> {
    world: &'a World,
    ids: &'a [EntityId],
    segments: &'a [Segment],
    links: &'a mut Links,
}

impl Saver {
    pub fn save(
        &mut self,
        registry: &Registry,
        world: &World,
        filter: impl FnMut(Entity) -> bool,
        unknown: &Unknown,
        to: Destination<'_, '_>,
    ) -> Result<()> {
        let scope = self.scope.refill(registry, world);
        if scope.is_ok() {
            self.choose(world, filter);
        }
        let Saver { draft, segments, unsaved, links, .. } = self;
        links.is_indexed = false;
        // The error is given from inside the save, so that a snapshot is left empty by it.
        let mut refusal = scope.err();
        draft.save(to, &mut |ids, out| {
            refusal.take().map_or(Ok(()), Err)?;
            let mut chosen = Chosen { world, ids, segments, links };
            out.buffers.mentions.clear();
            registry.types.iter().try_for_each(|(name, _, registered)| (registered.save)(&mut chosen, name, out))?;
            unknown.write(ids, &|id| Lineage::of(world).map_or(id, |lineage| lineage.today(id)), out)?;

            let mentioned = out.buffers.mentions.iter().map(|&bits| Entity::from_bits(bits));
            let left_out =
                mentioned.filter(|&it| chosen.position(it).is_none() && world.entities().contains_spawned(it));
            unsaved.left_out.extend(left_out.map(EntityId::from));
            unsaved.left_out.sort_unstable();
            unsaved.left_out.dedup();
            if unsaved.is_partial || !unsaved.left_out.is_empty() {
                out.resource(Table::UNSAVED, unsaved)
            } else {
                Ok(())
            }
        })
    }

    /// Lists the entities that are saved, and notes those that are not.
    fn choose(&mut self, world: &World, mut filter: impl FnMut(Entity) -> bool) {
        let Saver { draft, scope, segments, unsaved, .. } = self;
        let ids = &mut draft.table.entities;
        ids.clear();
        segments.clear();
        unsaved.is_partial = false;
        unsaved.left_out.clear();
        for archetype in world.archetypes().iter().filter(|it| !it.is_empty() && !scope.is_machinery(it)) {
            let (entities, has_components, mut row) = (archetype.entities(), archetype.component_count() > 0, 0);
            if scope.is_unmarked(archetype) {
                unsaved.is_partial |= has_components;
                continue;
            }
            let looks_saved = scope.looks_saved(archetype);
            while let Some(first) = entities.get(row) {
                let mut refused = None;
                let run = entities[row..].iter().zip(first.table_row().index()..).take_while(|&(entity, table_row)| {
                    let is_next = entity.table_row().index() == table_row;
                    refused = (is_next && !filter(entity.id())).then(|| EntityId::from(entity.id()));
                    is_next && refused.is_none()
                });
                let len = run.count();
                if len > 0 {
                    segments
                        .push(Segment { positions: ids.len()..ids.len() + len, place: Some((archetype.id(), row)) });
                    ids.extend(entities[row..][..len].iter().map(|entity| EntityId::from(entity.id())));
                }
                unsaved.is_partial |= has_components && refused.is_some();
                unsaved.left_out.extend(refused.filter(|_| looks_saved));
                row += len + usize::from(refused.is_some());
            }
        }
    }
}

impl<'a> Chosen<'a> {
    /// Lists the `T` of the chosen entities that have one, in slices. Each comes with the position of its first entity.
    fn slices<T: Component>(&self) -> Result<impl Iterator<Item = (u32, &'a [T])> + Clone + use<'a, T>> {
        let column = LiveColumn::<T>::new(self.world)?;
        let pieces = self.segments.iter().flat_map(move |segment| segment.pieces(column));
        Ok(pieces.filter_map(|(positions, components)| Some((positions.start as u32, components?))))
    }

    #[inline]
    fn position(&mut self, entity: Entity) -> Option<u32> {
        if !std::mem::replace(&mut self.links.is_indexed, true) {
            self.links.positions.refill(self.ids);
        }
        self.links.positions.get(self.ids, entity.into())
    }

    /// Gives rows to the chosen entities in the collection of a target.
    fn list_sources<R: Relationship>(&mut self, target: &R::RelationshipTarget) {
        for source in target.iter() {
            // A collection that was edited by hand may list a source twice, or an entity that is not a source.
            if let (Some(position), Some(_)) = (self.position(source), self.world.get::<R>(source))
                && !std::mem::replace(&mut self.links.is_listed[position as usize], true)
            {
                self.links.rows.push((position, source));
            }
        }
    }
}

pub(super) fn component<T: Component, C: Codec<T>>(
    chosen: &mut Chosen<'_>,
    name: &str,
    out: &mut WorldWriter<'_, '_>,
) -> Result<()> {
    out.component(name, chosen.slices::<T>()?, |components| C::wrap(components))
}

/// Adds the column of a relationship. The rows follow the order of each target's collection, and those whose target
/// is not saved come last.
pub(super) fn relationship<R: Relationship + Relayout>(
    chosen: &mut Chosen<'_>,
    name: &str,
    out: &mut WorldWriter<'_, '_>,
) -> Result<()> {
    let (world, links) = (chosen.world, chosen.slices::<R>()?.flat_map(|(_, links)| links));
    chosen.links.rows.clear();
    if links.clone().next().is_some() {
        chosen.links.is_listed.clear();
        chosen.links.is_listed.resize(chosen.ids.len(), false);
        let targets = chosen.slices::<R::RelationshipTarget>()?.flat_map(|(_, targets)| targets);
        targets.for_each(|target| chosen.list_sources::<R>(target));

        let mut unsaved = std::mem::take(&mut chosen.links.unsaved_targets);
        unsaved.extend(links.map(R::get).filter(|&target| chosen.position(target).is_none()));
        unsaved.sort_unstable();
        unsaved.dedup();
        unsaved.drain(..).filter_map(|target| world.get(target)).for_each(|target| chosen.list_sources::<R>(target));
        chosen.links.unsaved_targets = unsaved;
    }
    let Links { rows, depths, positions, .. } = chosen.links;
    if TypeId::of::<R>() == TypeId::of::<ChildOf>() {
        let is_saved = |entity: &Entity| positions.get(chosen.ids, (*entity).into()).is_some();
        let parent = |child| world.get::<R>(child).map(R::get).filter(is_saved);
        if !depths.refill(rows.iter().map(|&(_, source)| source), parent) {
            return Err(Error::custom("an entity is its own ancestor").in_field(name));
        }
    }
    let parts = rows.iter().filter_map(|&(position, source)| Some((position, world.get::<R>(source)?)));
    out.column(name, parts, |link| slice::from_ref(*link))
}

pub(super) fn resource<R: Resource, C: Codec<R>>(
    chosen: &mut Chosen<'_>,
    name: &str,
    out: &mut WorldWriter<'_, '_>,
) -> Result<()> {
    let resource = chosen.world.get_resource::<R>();
    resource.map_or(Ok(()), |resource| out.resource(name, &C::wrap(slice::from_ref(resource))[0]))
}
