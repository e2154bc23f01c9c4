//! Saves entities and resources of a Bevy 0.20 world, and loads them into any world.
//!
//! ```
//! # use bevy_ecs_0_20 as bevy_ecs;
//! use bevy_ecs::prelude::*;
//! use relayout::ecs::{Unknown, bevy_0_20::Registry};
//! use relayout::{Archive, Writer};
//!
//! let mut registry = Registry::new();
//! registry.component::<Name>("name")?;
//!
//! let mut world = World::new();
//! let cart = world.spawn(Name::new("cart")).with_child(Name::new("wheel")).id();
//! let mut writer = Writer::new();
//! registry.save(&world, |entity| entity.contains::<Name>(), &Unknown::default(), &mut writer)?;
//!
//! let loaded = registry.load(&mut world, &Archive::from_owned(writer.finish()?)?)?;
//! let second_cart = loaded.entities.get(cart).unwrap();
//! assert_ne!(world.get::<Children>(second_cart).unwrap()[0], world.get::<Children>(cart).unwrap()[0]);
//! # Ok::<(), relayout::Error>(())
//! ```

mod apply;
mod hierarchy;
mod lineage;
mod load;
mod map;
mod pending;
#[cfg(feature = "bevy-app-0_20")]
pub mod plugin;
mod restore;
mod save;
mod stage;
mod storage;
mod types;

use std::any::{TypeId, type_name};

use bevy_ecs_0_20::entity_disabling::Disabled;
use bevy_ecs_0_20::prelude::{ChildOf, Component, EntityRef, Resource, World};
use bevy_ecs_0_20::relationship::Relationship;

pub use map::EntityMap;

use super::Unknown;
use super::codec::{Adapted, Codec, Direct};
use super::names::{Names, StoredAs};
use super::output::Destination;
use super::spare::Spare;
use super::table::Table;
use crate::archive::{Archive, Compression, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::impls::Adapter;
use crate::typed::Relayout;
use crate::upgrade::Report;

/// The component and resource types that are saved, each under a name that must stay the same.
///
/// `ChildOf` and `Disabled` are registered from the start. Each method that registers fails with
/// [`Misuse`](ErrorKind::Misuse) if the type or the name is already registered, or the name starts
/// with `relayout.`.
#[derive(Clone, Debug)]
pub struct Registry {
    types: Names<Registered>,
    marker: Option<Marker>,
    compression: Compression,
    saver: Spare<save::Saver>,
    restorer: Spare<restore::Restorer>,
}

/// What a load gives, besides the entities and resources.
#[derive(Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// What was done to fit the stored components and resources to today's types.
    pub report: Report,
    /// The components and resources that are not registered, for the next save.
    pub unknown: Unknown,
    /// The entities that were spawned.
    pub entities: EntityMap,
}

/// What a restore gives, besides the world.
#[derive(Debug)]
#[non_exhaustive]
pub struct Restored {
    /// What was done to fit the stored components and resources to today's types, and the links that were cut.
    pub report: Report,
    /// The entities that have come back under new ids. It finds each by its id in the snapshot, and by the id that it
    /// had last. Where it is lent, every other id stays as it is.
    pub entities: EntityMap,
}

#[derive(Clone, Copy)]
struct Registered {
    stored: StoredAs,
    role: Role,
    /// The size of the type.
    size: usize,
    id: storage::FindId,
    save: save::Save,
    pending: fn() -> Box<dyn pending::Pending>,
}

#[derive(Clone, Copy)]
enum Role {
    Component,
    Relationship(hierarchy::OrderSiblings, hierarchy::Unlink),
    Resource,
}

/// The component that marks the entities to be saved.
#[derive(Clone, Copy, Debug)]
struct Marker {
    type_id: TypeId,
    size: usize,
    id: storage::FindId,
    pending: fn() -> Box<dyn pending::Pending>,
}

impl Registry {
    /// A registry with only `ChildOf` and `Disabled`.
    pub fn new() -> Registry {
        let mut types = Names::default();
        let (child_of, disabled) = (Registered::relationship::<ChildOf>(), Registered::component::<Disabled, Direct>());
        types.add_unchecked::<ChildOf>(Table::CHILD_OF, child_of.stored, child_of);
        types.add_unchecked::<Disabled>("relayout.disabled", disabled.stored, disabled);
        Registry {
            types,
            marker: None,
            compression: Compression::None,
            saver: Spare::default(),
            restorer: Spare::default(),
        }
    }

    /// Registers a component type. Either side of a relationship is refused: see
    /// [`relationship`](Registry::relationship).
    pub fn component<T: Component + Relayout>(&mut self, name: &str) -> Result<&mut Registry> {
        self.add_component::<T, Direct>(name)
    }

    /// Registers a component type that is stored through the adapter `A`.
    pub fn component_with<T: Component, A: Adapter<T>>(&mut self, name: &str) -> Result<&mut Registry> {
        self.add_component::<T, Adapted<A>>(name)
    }

    /// Registers a relationship. Its target component is not stored, but built again, in order.
    pub fn relationship<R: Relationship + Relayout>(&mut self, name: &str) -> Result<&mut Registry> {
        self.add::<R>(name, Registered::relationship::<R>())
    }

    /// Registers a resource type.
    pub fn resource<R: Resource + Relayout>(&mut self, name: &str) -> Result<&mut Registry> {
        self.add::<R>(name, Registered::resource::<R, Direct>())
    }

    /// Registers a resource type that is stored through the adapter `A`.
    pub fn resource_with<R: Resource, A: Adapter<R>>(&mut self, name: &str) -> Result<&mut Registry> {
        self.add::<R>(name, Registered::resource::<R, Adapted<A>>())
    }

    /// Declares that only the entities with the component `M` belong to the saved world. It replaces an earlier marker.
    ///
    /// A save or a snapshot leaves the others out, and a restore does not despawn them. A load or a restore gives `M`
    /// to each saved entity, so `M` need not be registered. If it is, it is stored as any other component.
    pub fn marker<M: Component + Default>(&mut self) -> &mut Registry {
        let (type_id, size) = (TypeId::of::<M>(), size_of::<M>());
        self.marker = Some(Marker { type_id, size, id: storage::find_id::<M>, pending: pending::marker::<M> });
        self.restorer = Spare::default();
        self
    }

    /// Declares that the registered `name` was once called `old_name`. A world that lacks `name` then
    /// loads `old_name` in its place, and the report says that it was renamed.
    ///
    /// A name may have several aliases. An old name may be in use again: it keeps its own data if the
    /// world has both names. The old name of a resource is the exception, and cannot be registered.
    ///
    /// Fails with [`Missing`](crate::ErrorKind::Missing) if `name` is not registered, and with
    /// [`Misuse`](crate::ErrorKind::Misuse) if `old_name` is reserved or is the alias of another
    /// name, or if aliases would form a circle.
    pub fn alias(&mut self, name: &str, old_name: &str) -> Result<&mut Registry> {
        self.types.alias(name, old_name)?;
        Ok(self)
    }

    /// Declares that `name` is new, and not an unknown component or resource under another name. A world
    /// that lacks it then never gives a [possible rename](crate::Action::PossiblyRenamed).
    pub fn added(&mut self, name: &str) -> &mut Registry {
        self.types.renames.declare_added(name);
        self
    }

    /// Declares that the component or resource `name` was removed on purpose. A load drops it instead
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

    /// Adds to an archive the registered resources, the entities that `filter` accepts with their
    /// registered components, and what is `unknown` of both.
    ///
    /// The filter sees disabled entities, but not those that hold a resource, observer or system, nor
    /// those that lack the [`marker`](Registry::marker).
    ///
    /// Fails as [`Writer::add`] does, or if an entity is its own ancestor. It also fails on a world
    /// that a load under the writer's limits would refuse. No part of the world has been added then.
    pub fn save(
        &self,
        world: &World,
        mut filter: impl FnMut(EntityRef<'_>) -> bool,
        unknown: &Unknown,
        writer: &mut Writer<'_>,
    ) -> Result<()> {
        let to = Destination::Writer(writer, self.compression);
        save::Saver::default().save(self, world, |entity| filter(world.entity(entity)), unknown, to)
    }

    /// Replaces the managers of `archive` with a snapshot of the world, for [`restore`](Registry::restore).
    ///
    /// It is a [`save`](Registry::save) with no filter, checksums, compression or unknown types, under the archive's
    /// limits and context. It uses the archive's memory again, so start with `Archive::default()` and keep that
    /// archive for later snapshots.
    ///
    /// Fails as [`Writer::add`] does, or if an entity is its own ancestor. The archive has no managers then.
    pub fn snapshot(&self, world: &World, archive: &mut Archive<'_>) -> Result<()> {
        self.saver.with(|saver| saver.save(self, world, |_| true, &Unknown::default(), Destination::Snapshot(archive)))
    }

    /// Makes `world` equal again to a [`snapshot`](Registry::snapshot) or a [`save`](Registry::save) that was taken of
    /// this very world, by changing only what differs. The archive's policy, limits and context apply.
    ///
    /// Entities that still exist keep their ids and their unregistered components. Those spawned since are despawned,
    /// and those despawned since come back under new ids, with the saved references to them mended.
    /// [The manual](crate::manual::rollback) has the details.
    ///
    /// Fails as [`load`](Registry::load) does, and with [`Misuse`](ErrorKind::Misuse) if the ids show that the archive
    /// is of another world. Then the world is unchanged, and no hook has run.
    ///
    /// ```
    /// # use bevy_ecs_0_20::prelude::*;
    /// let mut registry = relayout::ecs::bevy_0_20::Registry::new();
    /// registry.component::<Name>("name")?;
    /// let (mut world, mut snapshot) = (World::new(), relayout::Archive::default());
    /// let cart = world.spawn(Name::new("cart")).with_child(Name::new("wheel")).id();
    ///
    /// registry.snapshot(&world, &mut snapshot)?;
    /// world.entity_mut(cart).despawn_children();
    /// registry.restore(&mut world, &snapshot)?;
    /// let wheel = world.get::<Children>(cart).unwrap()[0];
    /// assert_eq!(world.get::<Name>(wheel).unwrap().as_str(), "wheel");
    /// # Ok::<(), relayout::Error>(())
    /// ```
    pub fn restore(&self, world: &mut World, archive: &Archive<'_>) -> Result<Restored> {
        self.restorer.with(|restorer| restorer.restore(self, world, archive, None))
    }

    /// Spawns the entities of an archive beside those in `world`, and inserts its resources. The
    /// archive's policy, limits and context apply.
    ///
    /// Fails as [`Archive::load`] does, and on a [possible rename](crate::Action::PossiblyRenamed)
    /// under [`Policy::Strict`](crate::Policy::Strict). It fails with [`Misuse`](ErrorKind::Misuse) if
    /// the world knows a registered type by another layout, as it may after a hot patch. Then nothing
    /// was spawned or inserted, and no hook has run.
    pub fn load(&self, world: &mut World, archive: &Archive<'_>) -> Result<Loaded> {
        load::world(self, world, archive)
    }

    fn add_component<T: Component, C: Codec<T>>(&mut self, name: &str) -> Result<&mut Registry> {
        if T::relationship_accessor().is_some() {
            let message = format_args!(
                "`{}` is one side of a relationship; register only its source, with `Registry::relationship`",
                type_name::<T>()
            );
            return Err(Error::new(ErrorKind::Misuse, message));
        }
        self.add::<T>(name, Registered::component::<T, C>())
    }

    fn add<T: 'static>(&mut self, name: &str, registered: Registered) -> Result<&mut Registry> {
        self.types.add::<T>(name, registered.stored, registered)?;
        self.restorer = Spare::default();
        Ok(self)
    }
}

impl Default for Registry {
    fn default() -> Registry {
        Registry::new()
    }
}

impl Registered {
    fn component<T: Component, C: Codec<T>>() -> Registered {
        Registered {
            stored: StoredAs::column::<C::Row>(),
            role: Role::Component,
            size: size_of::<T>(),
            id: storage::find_id::<T>,
            save: save::component::<T, C>,
            pending: pending::component::<T, C>,
        }
    }

    fn relationship<R: Relationship + Relayout>() -> Registered {
        Registered {
            stored: StoredAs::column::<R>(),
            role: Role::Relationship(hierarchy::order_siblings::<R>, hierarchy::unlink::<R>),
            size: size_of::<R>(),
            id: |world| storage::find_id::<R::RelationshipTarget>(world).and_then(|_| storage::find_id::<R>(world)),
            save: save::relationship::<R>,
            pending: pending::relationship::<R>,
        }
    }

    fn resource<R: Resource, C: Codec<R>>() -> Registered {
        Registered {
            stored: StoredAs::resource::<C::Row>(),
            role: Role::Resource,
            size: size_of::<R>(),
            id: storage::find_id::<R>,
            save: save::resource::<R, C>,
            pending: pending::resource::<R, C>,
        }
    }
}
