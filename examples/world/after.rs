//! The same managers after a day of edits. A real game keeps only this version.

use std::collections::BTreeMap;

use relayout::Relayout;

pub struct World {
    pub tracks: Tracks,
    pub people: Vec<Person>,
    /// Another kind of map, with wider keys.
    pub index: BTreeMap<u64, u32>,
}

/// Two columns are wider, and one is new.
#[derive(Relayout)]
pub struct Tracks {
    pub frames: Vec<u64>,
    pub ids: Vec<u64>,
    pub positions: Vec<Position>,
    #[relayout(len_of = ids, default = true)]
    pub visible: Vec<bool>,
}

/// `z` is new, and comes from the struct's `Default`.
#[derive(Relayout, Default, Debug, PartialEq)]
pub struct Position {
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

/// The fields are reordered; one is renamed, one is new, and `first_frame` is gone.
#[derive(Relayout, Debug, PartialEq)]
pub struct Person {
    pub gait: Gait,
    pub name: String,
    #[relayout(alias = "height")]
    pub height_cm: f32,
    #[relayout(default = 100)]
    pub stamina: u8,
}

/// The variants are reordered; one is renamed, and one is new.
#[derive(Relayout, Debug, PartialEq)]
pub enum Gait {
    Running,
    Walking {
        distance: f64,
    },
    #[relayout(alias = "Standing")]
    Idle,
}
