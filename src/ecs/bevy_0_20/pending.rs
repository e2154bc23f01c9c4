//! The values of one type that have been read from an archive, and are waiting to go into a world.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::marker::PhantomData;
use std::slice;

use bevy_ecs_0_20::archetype::Archetype;
use bevy_ecs_0_20::bundle::BundleWriter;
use bevy_ecs_0_20::component::{ComponentId, ComponentMutability};
use bevy_ecs_0_20::prelude::{Component, Entity, EntityWorldMut, Resource, World};
use bevy_ecs_0_20::ptr::OwningPtr;
use bevy_ecs_0_20::relationship::Relationship;

use super::storage::{LiveColumn, Segment};
use crate::archive::Manager;
use crate::ecs::changes::Values;
use crate::ecs::codec::{Codec, Direct};
use crate::ecs::column::{ColumnReader, Comparing};
use crate::ecs::runs::Spans;
use crate::error::Result;
use crate::typed::{Relayout, with_room_for};
use crate::upgrade::Report;

/// A stored member, and the world to compare it with.
pub(super) struct Source<'a> {
    pub manager: Manager<'a>,
    pub spans: &'a Spans,
    pub world: &'a World,
    pub segments: &'a [Segment],
    /// Whether a resource is left alone if it has the stored value.
    pub compares_resources: bool,
}

pub(super) trait Pending: Send {
    /// Reads what differs from the world.
    fn read(&mut self, _source: Source<'_>, _comparing: Comparing<'_>, _report: &mut Report) -> Result<()> {
        Ok(())
    }

    fn register(&self, world: &mut World) -> ComponentId;

    /// Writes the resource, or the components that take the place of others. Returns whether a hook may have run.
    fn replace(&mut self, _world: &mut World, _entities: &[Entity]) -> bool {
        false
    }

    /// The target of an added component, if that is a relationship.
    fn target(&self, _index: usize) -> Option<Entity> {
        None
    }

    /// Moves an added component into a bundle.
    ///
    /// # Safety
    /// `id` must be what `register` returned for the world that the bundle will be written to, and that world must
    /// know the type by its present layout.
    unsafe fn move_into(&mut self, _index: usize, _id: ComponentId, _bundle: &mut BundleWriter<'_>) {}

    /// Inserts an added component by itself, with no bundle.
    fn insert(&mut self, _index: usize, _entity: &mut EntityWorldMut<'_>) {}

    /// Drops the values that are left.
    fn clear(&mut self) {}
}

/// # Safety
/// The contract is that of [`Pending::move_into`].
unsafe fn push<T: Component>(component: T, id: ComponentId, bundle: &mut BundleWriter<'_>) {
    // SAFETY: `push_component_by_id` requires that the pointer, the layout and the id are all of one component type.
    // The pointer owns a `T`, the layout is that of `T`, and the caller promises that `id` is the id of `T`, with
    // that layout, in the world that the bundle will be written to.
    OwningPtr::make(component, |pointer| unsafe { bundle.push_component_by_id(id, pointer, Layout::new::<T>()) });
}

struct Components<T, C> {
    values: Values<T>,
    target: Option<fn(&T) -> Entity>,
    codec: PhantomData<fn() -> C>,
}

pub(super) fn component<T: Component, C: Codec<T>>() -> Box<dyn Pending> {
    Box::new(Components::<T, C> { values: Values::new(), target: None, codec: PhantomData })
}

/// Only the source side of a relationship is read. Bevy's own hooks build the target side from it, so the two sides
/// agree whatever the archive holds.
pub(super) fn relationship<R: Relationship + Relayout>() -> Box<dyn Pending> {
    Box::new(Components::<R, Direct> { values: Values::new(), target: Some(R::get), codec: PhantomData })
}

impl<T: Component, C: Codec<T>> Pending for Components<T, C> {
    fn read(&mut self, source: Source<'_>, mut comparing: Comparing<'_>, report: &mut Report) -> Result<()> {
        with_room_for::<C::Row, _>(|| {
            let mut column = ColumnReader::<T, C>::open(source.manager, source.spans, report)?;
            let live = LiveColumn::<T>::new(source.world)?;
            for (positions, live) in source.segments.iter().flat_map(|segment| segment.pieces(live)) {
                column.compare(positions, live, &mut comparing, &mut self.values)?;
            }
            // The hooks of an immutable component count on seeing every value, so it is inserted anew.
            if !T::Mutability::MUTABLE || self.target.is_some() {
                for (position, component) in self.values.replaced.drain(..) {
                    comparing.edits.added.push(position);
                    self.values.added.push(Some(component));
                }
            }
            Ok(())
        })?
    }

    fn register(&self, world: &mut World) -> ComponentId {
        world.register_component::<T>()
    }

    fn replace(&mut self, world: &mut World, entities: &[Entity]) -> bool {
        for (position, component) in self.values.replaced.drain(..) {
            if let Ok(mut entity) = world.get_entity_mut(entities[position as usize])
                && T::Mutability::MUTABLE
                // SAFETY: `T` must be a mutable component, which the line above has checked.
                && let Some(mut live) = unsafe { entity.get_mut_assume_mutable::<T>() }
            {
                *live = component;
            }
        }
        false
    }

    fn target(&self, index: usize) -> Option<Entity> {
        Some(self.target?(self.values.added[index].as_ref()?))
    }

    unsafe fn move_into(&mut self, index: usize, id: ComponentId, bundle: &mut BundleWriter<'_>) {
        // SAFETY: `push` has the same contract as this function.
        unsafe { push(self.values.take(index), id, bundle) }
    }

    fn insert(&mut self, index: usize, entity: &mut EntityWorldMut<'_>) {
        entity.insert(self.values.take(index));
    }

    fn clear(&mut self) {
        self.values.clear();
    }
}

/// The vector holds the new value, if there is one. So a large resource is not moved through the stack to make this.
struct NewResource<R, C>(Vec<R>, PhantomData<fn() -> C>);

pub(super) fn resource<R: Resource, C: Codec<R>>() -> Box<dyn Pending> {
    Box::new(NewResource::<R, C>(Vec::new(), PhantomData))
}

impl<R: Resource, C: Codec<R>> Pending for NewResource<R, C> {
    fn read(&mut self, source: Source<'_>, comparing: Comparing<'_>, report: &mut Report) -> Result<()> {
        let read = with_room_for::<C::Row, _>(|| {
            let (mut stored, changes) = source.manager.open_value::<C::Row>()?;
            report.append(changes);
            self.0.reserve_exact(1);
            let mut keep = |row| self.0.push(C::unwrap(row));
            match source.world.get_resource::<R>().filter(|_| source.compares_resources) {
                Some(live) => {
                    let live = C::wrap(slice::from_ref(live));
                    stored.take_differing(0, live, comparing.reads_all, comparing.probe, |_, row| keep(row))
                }
                None => stored.take(0..1, keep),
            }
        });
        read?.map_err(|error| error.in_field(source.manager.name()))
    }

    fn register(&self, world: &mut World) -> ComponentId {
        world.register_component::<R>()
    }

    fn replace(&mut self, world: &mut World, _: &[Entity]) -> bool {
        let Some(resource) = self.0.pop() else { return false };
        world.insert_resource(resource);
        let holder = world.resource_entity::<R>().and_then(|entity| world.get_entity(entity).ok());
        let is_observed =
            |it: &Archetype| it.has_add_observer() || it.has_insert_observer() || it.has_discard_observer();
        R::on_add().or(R::on_insert()).or(R::on_discard()).is_some()
            || holder.is_none_or(|it| is_observed(it.archetype()))
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}

/// Makes each marker as it is needed.
struct Markers<M>(PhantomData<fn() -> M>);

pub(super) fn marker<M: Component + Default>() -> Box<dyn Pending> {
    Box::new(Markers::<M>(PhantomData))
}

impl<M: Component + Default> Pending for Markers<M> {
    fn register(&self, world: &mut World) -> ComponentId {
        world.register_component::<M>()
    }

    unsafe fn move_into(&mut self, _: usize, id: ComponentId, bundle: &mut BundleWriter<'_>) {
        // SAFETY: `push` has the same contract as this function.
        unsafe { push(M::default(), id, bundle) }
    }

    fn insert(&mut self, _: usize, entity: &mut EntityWorldMut<'_>) {
        entity.insert(M::default());
    }
}
