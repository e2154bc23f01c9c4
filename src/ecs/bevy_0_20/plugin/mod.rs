//! A plugin that saves and loads a Bevy `App`. [The manual](crate::manual::bevy_plugin) describes it.
//!
//! ```
//! # use {bevy_app_0_20::App, bevy_ecs_0_20::prelude::*};
//! use relayout::ecs::bevy_0_20::plugin::*;
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("quick.rly");
//! let mut app = App::new();
//! app.add_plugins(SavePlugin::default()).save_component::<Name>("name");
//! let cart = app.world_mut().spawn((Saved, Name::new("cart"))).id();
//!
//! app.world_mut().trigger(SaveGame::new(&path));
//! app.update();
//! app.world_mut().entity_mut(cart).insert(Name::new("wreck"));
//! app.world_mut().trigger(LoadGame::new(&path));
//! app.update();
//! assert_eq!(app.world().get::<Name>(cart).unwrap().as_str(), "cart");
//! # Ok::<(), std::io::Error>(())
//! ```

mod events;
mod origin;
mod register;
mod session;
mod states;

use bevy_app_0_20::{App, First, Last, MainScheduleOrder, Plugin};
use bevy_ecs_0_20 as bevy_ecs;
use bevy_ecs_0_20::prelude::{Component, On, ResMut};
use bevy_ecs_0_20::schedule::ScheduleLabel;

pub use events::{LoadFinished, LoadGame, SaveFinished, SaveGame};
pub use register::SaveApp;

use crate::archive::Compression;
use crate::upgrade::Policy;
use session::{Request, Requests, Session};

/// Answers [`SaveGame`] and [`LoadGame`] between frames. Register what it saves with [`SaveApp`].
#[derive(Clone, Debug)]
pub struct SavePlugin {
    backups: u8,
    policy: Policy,
    compression: Compression,
}

/// Marks an entity that is saved, and that a load replaces. Each child that is to be saved needs it too.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Saved;

/// The plugin has schedules of its own, so that no system of the game runs on a world that is partly loaded, and none
/// needs to be ordered against the plugin's.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
enum Saving {
    BeforeFrame,
    AfterFrame,
}

impl SavePlugin {
    /// Sets how many earlier saves are kept beside each path, as [`SaveSlot::backups`](crate::SaveSlot::backups) does.
    /// The default is 2.
    #[must_use]
    pub fn backups(self, count: u8) -> SavePlugin {
        SavePlugin { backups: count, ..self }
    }

    /// Sets the policy of each load. The default is [`Policy::Standard`].
    #[must_use]
    pub fn policy(self, policy: Policy) -> SavePlugin {
        SavePlugin { policy, ..self }
    }

    /// Sets how the saver's thread compresses each save. By default it does not.
    #[must_use]
    pub fn compression(self, compression: Compression) -> SavePlugin {
        SavePlugin { compression, ..self }
    }
}

impl Default for SavePlugin {
    fn default() -> SavePlugin {
        SavePlugin { backups: 2, policy: Policy::Standard, compression: Compression::None }
    }
}

impl Plugin for SavePlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<register::Types>().init_resource::<Requests>().insert_resource(Session::new(self.clone()));
        app.add_observer(|save: On<SaveGame>, mut requests: ResMut<Requests>| {
            requests.0.push(Request::Save(save.path.clone()));
        });
        app.add_observer(|load: On<LoadGame>, mut requests: ResMut<Requests>| {
            requests.0.push(Request::Load(load.path.clone()));
        });
        app.add_systems(Saving::BeforeFrame, session::before_frame)
            .add_systems(Saving::AfterFrame, session::after_frame);
        let mut order = app.world_mut().resource_mut::<MainScheduleOrder>();
        order.insert_before(First, Saving::BeforeFrame);
        order.insert_after(Last, Saving::AfterFrame);
    }
}
