//! Whole worlds, saved and loaded.
// Either feature is enough, which `required-features` cannot say.
#![cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]

#[cfg(feature = "bevy-0_20")]
mod bevy;
#[cfg(feature = "hecs-0_11")]
mod hecs;
#[cfg(feature = "hecs-0_11")]
mod hecs_names;
mod limits;
mod tools;
