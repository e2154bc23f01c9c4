//! The events that ask for a save or a load, and those that give the result.

use std::path::PathBuf;

use bevy_ecs_0_20 as bevy_ecs;
use bevy_ecs_0_20::prelude::Event;

use crate::archive::SaveOutcome;
use crate::error::{Error, Result};
use crate::upgrade::Report;

/// Trigger this to save the game as it is at the end of the frame. A [`SaveFinished`] follows.
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct SaveGame {
    /// The file to write. Its folder must exist.
    pub path: PathBuf,
}

impl SaveGame {
    /// A request to save to `path`.
    pub fn new(path: impl Into<PathBuf>) -> SaveGame {
        SaveGame { path: path.into() }
    }
}

/// Trigger this to load a save before the next frame. A [`LoadFinished`] follows.
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct LoadGame {
    /// The file to read. If it is missing or damaged, its newest whole backup is read.
    pub path: PathBuf,
}

impl LoadGame {
    /// A request to load from `path`.
    pub fn new(path: impl Into<PathBuf>) -> LoadGame {
        LoadGame { path: path.into() }
    }
}

/// The plugin triggers this when a save is on the disk, or has failed.
#[derive(Event, Debug)]
#[non_exhaustive]
pub struct SaveFinished {
    /// The path of the request.
    pub path: PathBuf,
    /// How the save ended. An error is also logged.
    pub result: Result<SaveOutcome>,
}

/// The plugin triggers this after a load, before any system of the frame runs.
#[derive(Event, Debug)]
#[non_exhaustive]
pub struct LoadFinished {
    /// The path of the request.
    pub path: PathBuf,
    /// What was done to fit the save to today's types. After an error, which is also logged, the game is unchanged.
    pub result: Result<Report>,
    /// Each newer file, and why it was not used. If there is any, a backup was read: tell the player.
    pub passed_over: Vec<(PathBuf, Error)>,
}
