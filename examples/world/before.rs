//! The managers, as the build that saves them has them.

use std::collections::HashMap;

use relayout::Relayout;

use crate::crowd::{Sighting, ends};
use crate::resume::{Walker, walkers};

#[derive(Default)]
pub struct World {
    pub tracks: Tracks,
    pub people: Vec<Person>,
    /// From an id to its place in `people`.
    pub index: HashMap<u32, u32>,
    pub walkers: Vec<Walker>,
}

/// A struct of arrays, with a row for each sighting.
#[derive(Relayout, Default)]
pub struct Tracks {
    pub frames: Vec<u32>,
    pub ids: Vec<u32>,
    pub positions: Vec<Position>,
}

#[derive(Relayout)]
pub struct Position {
    pub x: f32,
    pub y: f32,
}

#[derive(Relayout)]
pub struct Person {
    pub name: String,
    pub height: f32,
    pub gait: Gait,
    pub first_frame: u32,
}

#[derive(Relayout)]
pub enum Gait {
    Standing,
    Walking { distance: f32 },
}

impl World {
    pub fn new(crowd: &[Sighting]) -> World {
        let mut world = World { walkers: walkers(crowd), ..World::default() };
        for seen in crowd {
            world.tracks.frames.push(seen.frame);
            world.tracks.ids.push(seen.id);
            world.tracks.positions.push(Position { x: seen.x, y: seen.y });
        }
        for (slot, (id, (first, last))) in (0..).zip(ends(crowd)) {
            let distance = (last.x - first.x).hypot(last.y - first.y);
            world.index.insert(id, slot);
            world.people.push(Person {
                name: format!("person {id}"),
                height: first.height,
                gait: if distance < 50.0 { Gait::Standing } else { Gait::Walking { distance } },
                first_frame: first.frame,
            });
        }
        world
    }
}
