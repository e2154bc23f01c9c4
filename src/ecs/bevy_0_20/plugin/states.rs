//! Saves a state through a resource that stands in for it. A load must not write `State<S>` itself, because Bevy runs
//! `OnExit` and `OnEnter` only for a change that comes through `NextState<S>`.

use std::any::type_name;

use bevy_ecs_0_20 as bevy_ecs;
use bevy_ecs_0_20::prelude::{Resource, World};
use bevy_state_0_20::state::{FreelyMutableState, NextState, State};

use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::impls::Adapter;
use crate::typed::Relayout;

/// The stand-in, which is in the world only during a save or a load. It is its own adapter, and is stored as `S`.
#[derive(Resource)]
pub(super) struct StoredState<S: FreelyMutableState>(S);

impl<S: FreelyMutableState + Relayout> Adapter<StoredState<S>> for StoredState<S> {
    type Stored = S;

    fn store(state: &StoredState<S>, _: &Context<'_>) -> Result<S> {
        Ok(state.0.clone())
    }

    fn load(state: S, _: &Context<'_>) -> Result<StoredState<S>> {
        Ok(StoredState(state))
    }
}

/// What the plugin does with one type of state.
pub(super) struct StateType {
    /// Fails if the state was never added to the app.
    pub check: fn(&World) -> Result<()>,
    /// Inserts the stand-in, if the state exists at present.
    pub insert: fn(&mut World),
    /// Removes the stand-in.
    pub remove: fn(&mut World),
    /// Removes the stand-in, and makes its value the next state in place of any that was pending.
    pub enter: fn(&mut World),
}

impl StateType {
    pub fn of<S: FreelyMutableState>() -> StateType {
        StateType {
            check: |world| {
                if world.contains_resource::<NextState<S>>() {
                    return Ok(());
                }
                let message =
                    format_args!("the state `{}` is saved, but the app lacks it; call `init_state`", type_name::<S>());
                Err(Error::new(ErrorKind::Misuse, message))
            },
            insert: |world| {
                if let Some(state) = world.get_resource::<State<S>>() {
                    world.insert_resource(StoredState(state.get().clone()));
                }
            },
            remove: |world| drop(world.remove_resource::<StoredState<S>>()),
            enter: |world| {
                let stored = world.remove_resource::<StoredState<S>>();
                world.insert_resource(
                    stored.map_or(NextState::Unchanged, |stored| NextState::PendingIfDifferent(stored.0)),
                );
            },
        }
    }
}
