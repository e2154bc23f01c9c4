//! The struct to edit between two runs.

use bevy_ecs_0_20 as bevy_ecs;
use bevy_ecs_0_20::prelude::Component;
use relayout::Relayout;

#[derive(Component, Relayout, Default, Debug)]
pub struct Hero {
    pub coins: u8,
}
