//! Finds entities and components in the storage of a world.

use std::alloc::Layout;
use std::any::type_name;
use std::ops::Range;
use std::{ptr, slice};

use bevy_ecs_0_20::archetype::{Archetype, ArchetypeId};
use bevy_ecs_0_20::component::{ComponentId, StorageType};
use bevy_ecs_0_20::prelude::{Component, Observer, World};
use bevy_ecs_0_20::resource::IsResource;
use bevy_ecs_0_20::system::SystemIdMarker;

use super::{Registry, Role};
use crate::archive::RESERVED;
use crate::error::{Error, ErrorKind, Result};

pub(super) type FindId = fn(&World) -> Result<Option<ComponentId>>;

/// Returns the id of `T`, if the world knows that type.
///
/// Fails if the world knows it by another layout. A hot patch keeps the `TypeId` of a type when only a type inside it
/// changes, and Bevy then goes on storing it in rows of the old size.
pub(super) fn find_id<T: Component>(world: &World) -> Result<Option<ComponentId>> {
    let Some(info) = world.component_id::<T>().and_then(|id| world.components().get_info(id)) else { return Ok(None) };
    let (known, own) = ((info.layout(), info.drop().is_some()), (Layout::new::<T>(), std::mem::needs_drop::<T>()));
    if known == own {
        return Ok(world.component_id::<T>());
    }
    let [known, own] = [known, own].map(|(layout, has_drop)| {
        let dropped = if has_drop { "something" } else { "nothing" };
        format!("{} bytes, aligned to {}, with {dropped} to drop", layout.size(), layout.align())
    });
    let message = format_args!(
        "the world knows `{}` as {known}, but it is now {own}; after a hot patch that edits a type, load into a new world",
        type_name::<T>()
    );
    Err(Error::new(ErrorKind::Misuse, message))
}

/// Tells which archetypes hold the entities that a registry saves.
#[derive(Default)]
pub(super) struct Scope {
    machinery: [Option<ComponentId>; 3],
    /// It is `Some(None)` if the registry has a marker that the world does not know.
    marker: Option<Option<ComponentId>>,
    /// The components and relationships that the user has registered.
    registered: Vec<ComponentId>,
}

impl Scope {
    /// Looks the types up in a world. Fails if it knows one of them by another layout.
    pub fn refill(&mut self, registry: &Registry, world: &World) -> Result<()> {
        self.machinery = [
            world.component_id::<IsResource>(),
            world.component_id::<Observer>(),
            world.component_id::<SystemIdMarker>(),
        ];
        self.marker = registry.marker.map(|marker| (marker.id)(world)).transpose()?;
        self.registered.clear();
        for (name, _, registered) in registry.types.iter() {
            let id = (registered.id)(world).map_err(|error| error.in_field(name))?;
            self.registered
                .extend(id.filter(|_| !matches!(registered.role, Role::Resource) && !name.starts_with(RESERVED)));
        }
        Ok(())
    }

    /// Whether its entities are resources, observers or systems.
    pub fn is_machinery(&self, archetype: &Archetype) -> bool {
        self.machinery.iter().flatten().any(|&id| archetype.contains(id))
    }

    /// Whether the registry has a marker, and the archetype lacks it.
    pub fn is_unmarked(&self, archetype: &Archetype) -> bool {
        self.marker.is_some_and(|id| id.is_none_or(|id| !archetype.contains(id)))
    }

    /// Whether its entities look like saved ones: they have the marker, or with no marker, a registered component.
    pub fn looks_saved(&self, archetype: &Archetype) -> bool {
        match self.marker {
            Some(_) => !self.is_unmarked(archetype),
            None => self.registered.iter().any(|&id| archetype.contains(id)),
        }
    }
}

/// Entities at consecutive positions of an entity table.
#[derive(Clone)]
pub(super) struct Segment {
    pub positions: Range<usize>,
    /// The archetype that they lie in side by side, and the row of the first. They lie side by side in its table
    /// too. It is `None` if they are not spawned.
    pub place: Option<(ArchetypeId, usize)>,
}

impl Segment {
    /// Divides the segment into pieces whose components of one type lie side by side. Each comes with those components,
    /// or with `None` if its entities have none.
    pub fn pieces<'w, T: Component>(
        &self,
        column: LiveColumn<'w, T>,
    ) -> impl Iterator<Item = (Range<usize>, Option<&'w [T]>)> + Clone + use<'w, T> {
        let (LiveColumn { world, id, .. }, Range { start, end }) = (column, self.positions.clone());
        let found = self.place.zip(id).and_then(|((archetype, row), id)| {
            let archetype = world.archetypes().get(archetype).filter(|archetype| archetype.contains(id))?;
            Some((archetype, &archetype.entities()[row..][..end - start], id))
        });
        let len = if found.is_some() && T::STORAGE_TYPE == StorageType::SparseSet { 1 } else { (end - start).max(1) };
        (start..end).step_by(len).map(move |position| {
            let components = found.and_then(|(archetype, entities, id)| {
                let first = &entities[position - start];
                if T::STORAGE_TYPE == StorageType::SparseSet {
                    return world.get::<T>(first.id()).map(slice::from_ref);
                }
                let table = world.storages().tables.get(archetype.table_id())?;
                // SAFETY: `T` must be the type of the component `id`. `LiveColumn::new` found that id for `T` in this
                // world, and checked its layout. An `UnsafeCell<T>` has the layout of a `T`, and nothing writes to a
                // component while the world is borrowed immutably, as it is for `'w`.
                #[allow(unsafe_code)]
                let all = unsafe { &*(ptr::from_ref(table.get_data_slice_for::<T>(id)?) as *const [T]) };
                Some(&all[first.table_row().index()..][..len])
            });
            (position..position + len, components)
        })
    }
}

/// The components of the type `T` in a world.
pub(super) struct LiveColumn<'w, T> {
    world: &'w World,
    id: Option<ComponentId>,
    component: std::marker::PhantomData<fn() -> T>,
}

impl<'w, T: Component> LiveColumn<'w, T> {
    pub fn new(world: &'w World) -> Result<Self> {
        Ok(LiveColumn { world, id: find_id::<T>(world)?, component: std::marker::PhantomData })
    }
}

impl<T> Clone for LiveColumn<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for LiveColumn<'_, T> {}
