//! Registers types on an `App`.

use bevy_app_0_20::App;
use bevy_ecs_0_20 as bevy_ecs;
use bevy_ecs_0_20::prelude::{Component, Resource};
use bevy_state_0_20::state::FreelyMutableState;

use super::Saved;
use super::states::{StateType, StoredState};
use crate::ecs::bevy_0_20::Registry;
use crate::error::Result;
use crate::typed::Relayout;

/// What the app saves.
#[derive(Resource)]
pub(super) struct Types {
    pub registry: Registry,
    pub states: Vec<StateType>,
}

impl Default for Types {
    fn default() -> Types {
        let mut registry = Registry::new();
        registry.marker::<Saved>();
        Types { registry, states: Vec::new() }
    }
}

/// Registers the types that [`SavePlugin`](super::SavePlugin) saves, each under a name that must stay the same. The
/// methods can be called before or after the plugin is added. Only `App` implements this trait.
///
/// # Panics
/// As is usual while an app is built, a mistake is a panic. Each method panics where the [`Registry`] gives an error,
/// such as for a name that is registered twice.
pub trait SaveApp: Sealed {
    /// Saves this component of each entity that is [`Saved`].
    #[track_caller]
    fn save_component<T: Component + Relayout>(&mut self, name: &str) -> &mut Self {
        self.save_with(|registry| registry.component::<T>(name))
    }

    /// Saves this resource.
    #[track_caller]
    fn save_resource<R: Resource + Relayout>(&mut self, name: &str) -> &mut Self {
        self.save_with(|registry| registry.resource::<R>(name))
    }

    /// Saves the current value of a state or a sub-state. If a load changes it, `OnExit` and `OnEnter` run.
    ///
    /// The state must also be added to the app, or each load fails with [`Misuse`](crate::ErrorKind::Misuse).
    fn save_state<S: FreelyMutableState + Relayout>(&mut self, name: &str) -> &mut Self;

    /// Lends the plugin's registry, for adapters, relationships and renames. Its marker must stay [`Saved`].
    fn save_with(&mut self, register: impl FnOnce(&mut Registry) -> Result<&mut Registry>) -> &mut Self;
}

pub trait Sealed {}

impl Sealed for App {}

impl SaveApp for App {
    #[track_caller]
    fn save_state<S: FreelyMutableState + Relayout>(&mut self, name: &str) -> &mut App {
        self.save_with(|registry| registry.resource_with::<StoredState<S>, StoredState<S>>(name));
        self.world_mut().resource_mut::<Types>().states.push(StateType::of::<S>());
        self
    }

    #[track_caller]
    fn save_with(&mut self, register: impl FnOnce(&mut Registry) -> Result<&mut Registry>) -> &mut App {
        if let Err(error) = register(&mut self.world_mut().get_resource_or_init::<Types>().registry) {
            panic!("cannot register a type for saving: {error}");
        }
        self
    }
}
