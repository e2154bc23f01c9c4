//! Whole worlds, saved, loaded and restored.
// Either feature is enough, which `required-features` cannot say.
#![cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]

#[cfg(feature = "bevy-0_20")]
mod bevy;
#[cfg(feature = "bevy-app-0_20")]
mod bevy_app;
#[cfg(feature = "bevy-0_20")]
mod bevy_load;
#[cfg(feature = "bevy-0_20")]
mod bevy_restore;
#[cfg(feature = "bevy-0_20")]
mod checksum;
mod games;
#[cfg(feature = "hecs-0_11")]
mod hecs;
#[cfg(feature = "hecs-0_11")]
mod hecs_names;
#[cfg(feature = "hecs-0_11")]
mod hecs_reload;
#[cfg(feature = "hecs-0_11")]
mod hecs_restore;
mod limits;
mod rollback;
mod tools;
