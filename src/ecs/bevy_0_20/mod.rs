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

mod load;
mod map;
mod save;
mod types;

use std::any::type_name;

use bevy_ecs_0_20::entity_disabling::Disabled;
use bevy_ecs_0_20::prelude::{ChildOf, Component, EntityRef, Resource, World};
use bevy_ecs_0_20::relationship::Relationship;

pub use map::EntityMap;

use super::Unknown;
use super::codec::{Adapted, Codec, Direct};
use super::names::{Names, StoredAs};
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
    compression: Compression,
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

#[derive(Clone, Copy)]
struct Registered {
    stored: StoredAs,
    save: save::Save,
    read: load::Read,
}

impl Registry {
    /// A registry with only `ChildOf` and `Disabled`.
    pub fn new() -> Registry {
        let mut types = Names::default();
        let (child_of, disabled) = (Registered::relationship::<ChildOf>(), Registered::component::<Disabled, Direct>());
        types.add_unchecked::<ChildOf>("relayout.child_of", child_of.stored, child_of);
        types.add_unchecked::<Disabled>("relayout.disabled", disabled.stored, disabled);
        Registry { types, compression: Compression::None }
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
    /// The filter sees disabled entities, but not those that hold a resource, observer or system.
    ///
    /// Fails as [`Writer::add`] does, or if an entity is its own ancestor. It also fails on a world
    /// that a load under the writer's limits would refuse. No part of the world has been added then.
    pub fn save(
        &self,
        world: &World,
        filter: impl FnMut(EntityRef<'_>) -> bool,
        unknown: &Unknown,
        writer: &mut Writer<'_>,
    ) -> Result<()> {
        save::world(self, world, filter, unknown, writer)
    }

    /// Spawns the entities of an archive beside those in `world`, and inserts its resources. The
    /// archive's policy, limits and context apply.
    ///
    /// Fails as [`Archive::load`] does, and on a [possible rename](crate::Action::PossiblyRenamed)
    /// under [`Policy::Strict`](crate::Policy::Strict). Then nothing was spawned or inserted, and no
    /// hook has run.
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
            save: save::component::<T, C>,
            read: load::Read::Component(size_of::<T>(), load::component::<T, C>),
        }
    }

    fn relationship<R: Relationship + Relayout>() -> Registered {
        Registered {
            stored: StoredAs::column::<R>(),
            save: save::relationship::<R>,
            read: load::Read::Relationship(load::relationship::<R>),
        }
    }

    fn resource<R: Resource, C: Codec<R>>() -> Registered {
        Registered {
            stored: StoredAs::resource::<C::Row>(),
            save: save::resource::<R, C>,
            read: load::Read::Resource(load::resource::<R, C>),
        }
    }
}
