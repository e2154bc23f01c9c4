//! Puts what has been read into the world. Hooks and observers run meanwhile, and may despawn any entity.

use bevy_ecs_0_20 as bevy_ecs;
use bevy_ecs_0_20::bundle::BundleScratch;
use bevy_ecs_0_20::component::ComponentId;
use bevy_ecs_0_20::prelude::{Component, Entity, World};

use super::lineage::Lineage;
use super::stage::{Column, Staged, child_of};
use super::{Registry, Role};
use crate::error::Result;
use crate::stack::with_room;
use crate::typed::stack_to_move;

/// A world knows this type once a panic has interrupted the writing of a bundle. No entity ever has it.
///
/// Bevy takes the storage types of a dynamic bundle out of the world while hooks and observers run, and a panic loses
/// them. Writing that bundle again would leave its components uninitialised. A type serves as the record because a world
/// never forgets one, whereas a resource could be removed.
#[derive(Component)]
struct Interrupted;

/// Registers [`Interrupted`] unless it is forgotten.
struct Writing<'w>(&'w mut World);

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        self.0.register_component::<Interrupted>();
    }
}

impl Staged {
    /// Changes the world, and returns whether a hook or an observer may have run. It fails only before it starts.
    ///
    /// `order` has the positions in the order in which the entities are built, or is empty for ascending order.
    /// `returns` has the former id and the new one of each entity that comes back.
    pub fn apply(
        &mut self,
        registry: &Registry,
        world: &mut World,
        order: Vec<usize>,
        returns: &[(Entity, Entity)],
    ) -> Result<bool> {
        // Bevy takes components and resources by value, so each of them passes through the stack.
        let sizes = registry.types.iter().map(|(.., it)| it.size).chain(registry.marker.map(|marker| marker.size));
        with_room(stack_to_move(sizes.max().unwrap_or(0)), || {
            // Every entity is spawned before any hook runs, so that a hook can follow a reference.
            for segment in self.segments.iter().filter(|segment| segment.place.is_none()) {
                for &entity in &self.entities[segment.positions.clone()] {
                    world.spawn_empty_at(entity).expect("the id was allocated for this");
                }
            }
            if !returns.is_empty() {
                Lineage::record(world, returns);
            }
            let mut has_run_hooks = false;
            for are_resources in [false, true] {
                for ((.., registered), column) in registry.types.iter().zip(&mut self.columns) {
                    if matches!(registered.role, Role::Resource) == are_resources {
                        has_run_hooks |= column.pending.replace(world, &self.entities);
                    }
                }
            }
            let has_edits = self.columns.iter().any(|column| column.is_removed || !column.edits.is_empty());
            if has_edits || !self.newcomers.is_empty() {
                self.take_away(registry, world);
                has_run_hooks |= self.build(registry, world, order)
                    || !self.newcomers.is_empty()
                    || self.columns.iter().any(|column| column.is_removed || !column.edits.removed.is_empty());
            }
            self.order_siblings(registry, world);
            has_run_hooks
        })
    }

    /// Removes the resources, components and entities that the stored world lacks.
    fn take_away(&self, registry: &Registry, world: &mut World) {
        let remove = |world: &mut World, column: &Column, positions: &[u32]| {
            for &position in positions {
                let id = column.pending.register(world);
                if let Ok(mut entity) = world.get_entity_mut(self.entities[position as usize]) {
                    entity.remove_by_id(id);
                }
            }
        };
        for ((.., registered), column) in registry.types.iter().zip(&self.columns) {
            if column.is_removed {
                let id = column.pending.register(world);
                world.remove_resource_by_id(id);
            }
            remove(world, column, &column.edits.removed);
            // An entity that is about to get another parent must not be despawned along with its present one.
            if matches!(registered.role, Role::Relationship(..)) && !self.newcomers.is_empty() {
                remove(world, column, &column.edits.added);
            }
        }
        for &entity in &self.newcomers {
            // It may have gone with its parent.
            let _ = world.try_despawn(entity);
        }
    }

    /// Inserts the added components. A parent gets its own before its children do. Returns whether it changed any entity.
    #[allow(unsafe_code)]
    fn build(&mut self, registry: &Registry, world: &mut World, mut order: Vec<usize>) -> bool {
        let Staged { stored, scope, sources, columns, entities, bundles, depths, .. } = self;
        bundles.refill(entities.len(), columns.iter().map(|column| &column.edits).enumerate());
        if order.is_empty() {
            order.extend(bundles.positions());
        }
        let spans = |column: usize| Some(&stored.spans[(*sources.get(column)?)?]);
        let parents = child_of(registry).0;
        if !columns[parents].edits.added.is_empty() {
            let row = |position| spans(parents).and_then(|spans| spans.row(position));
            order.sort_by_cached_key(|&position| (depths.get(entities[position]), row(position)));
        }
        let is_used = |index: usize| spans(index).is_some() || !columns[index].edits.added.is_empty();
        let ids = Vec::from_iter((0..columns.len()).map(|it| is_used(it).then(|| columns[it].pending.register(world))));
        // Hooks have run since the layouts were checked, and one from before a hot patch may have registered a type.
        if let Err(error) = scope.refill(registry, world) {
            panic!("a hook changed the types of the world while it was being loaded: {error}");
        }
        let marker = ids.last().copied().flatten().filter(|_| registry.marker.is_some());
        // For each column, the stored columns whose types it requires.
        let required = Vec::from_iter(ids.iter().map(|id| {
            let all =
                id.and_then(|id| world.get_required_components_by_id(id)).into_iter().flat_map(|all| all.iter_ids());
            let column_of = |id: ComponentId| Some((id, spans(ids.iter().position(|&it| it == Some(id))?)?));
            Vec::from_iter(all.filter(|&id| Some(id) != marker).filter_map(column_of))
        }));

        let (world_id, mut scratch) = (world.id(), BundleScratch::default());
        let (mut unwanted, mut links, mut has_changed) = (Vec::new(), Vec::new(), false);
        for position in order {
            assert!(world.id() == world_id, "a hook replaced the world while it was being loaded");
            if !world.entities().contains_spawned(entities[position]) {
                continue;
            }
            // All components go in as one bundle, so that an observer of any of them sees the others. Otherwise Bevy
            // would also construct a required component, only for the stored one to replace it.
            let mut bundle = world.component_id::<Interrupted>().is_none().then(|| scratch.writer());
            for (column, index) in bundles.of(position) {
                let (Column { pending, cut, .. }, id) = (&mut columns[column], ids[column].expect("it has an edit"));
                match pending.target(index) {
                    Some(target) if world.entities().contains_spawned(target) => links.push((column, target)),
                    Some(_) => {
                        *cut += 1;
                        unwanted.push(id);
                        continue;
                    }
                    None => {}
                }
                if let Some(bundle) = &mut bundle {
                    // SAFETY: `move_into` requires the id that this column's `register` returned for the bundle's
                    // world. `id` is that: the assertion above shows that no hook has replaced the world, and none runs
                    // while a bundle is filled. It also requires that the world knows the type by its present layout.
                    // `Scope::refill` checked that after `register`, and a world never changes a layout that it knows.
                    unsafe { pending.move_into(index, id, bundle) };
                } else if let Ok(mut entity) = world.get_entity_mut(entities[position]) {
                    pending.insert(index, &mut entity);
                    has_changed = true;
                }
                let lacking = required[column].iter().filter(|(_, spans)| spans.row(position).is_none());
                unwanted.extend(lacking.map(|&(id, _)| id));
            }
            if let Some(bundle) = bundle.filter(|bundle| !bundle.is_empty()) {
                let writing = Writing(world);
                // SAFETY: `write` requires that every id in the bundle belongs to the entity's world. They all come
                // from `ids`, which were registered in `world`. It also relies on no earlier write of these ids having
                // panicked. Such a panic here registers `Interrupted`, after which no bundle is made.
                unsafe { bundle.write(&mut writing.0.entity_mut(entities[position])) };
                std::mem::forget(writing);
                has_changed = true;
            }
            let is_despawned = !world.entities().contains_spawned(entities[position]);
            for (column, target) in links.drain(..).filter(|_| is_despawned) {
                if let Some(Role::Relationship(_, unlink)) = registry.types.iter().nth(column).map(|(.., it)| it.role) {
                    unlink(world, entities[position], target);
                }
            }
            for id in unwanted.drain(..) {
                if let (true, Ok(mut entity)) = (world.id() == world_id, world.get_entity_mut(entities[position])) {
                    has_changed |= entity.contains_id(id);
                    entity.remove_by_id(id);
                }
            }
        }
        has_changed
    }

    fn order_siblings(&mut self, registry: &Registry, world: &mut World) {
        for ((.., registered), &source) in registry.types.iter().zip(&self.sources) {
            if let (Role::Relationship(order, _), Some(member)) = (registered.role, source) {
                let runs = self.stored.table.members[member].runs.iter().flatten();
                let mut sources = runs.filter_map(|run| run.positions()).flatten().map(|at| self.entities[at]);
                order(world, &mut sources, &mut self.siblings);
            }
        }
    }
}
