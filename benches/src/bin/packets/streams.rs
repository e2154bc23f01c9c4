//! The three streams of messages. Peers get whole numbers of steps, and relayout the same values as floats.

use std::error::Error;
use std::path::Path;

use bitcode::{Decode, Encode};
use relayout::Relayout;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A message as relayout gets it.
pub trait Message: Relayout + PartialEq + Clone {
    /// The message as the peers get it.
    type Rounded: Encode + bitcode::DecodeOwned + Serialize + DeserializeOwned + PartialEq;

    fn rounded(&self) -> Self::Rounded;

    /// The message whose floats are exactly the rounded ones.
    fn on_the_grid(&self) -> Self;

    fn entity(&self) -> Option<u32>;
}

#[derive(Relayout, Encode, Decode, Serialize, Deserialize, PartialEq, Clone)]
pub enum Event {
    Switch(bool),
    Trail(Vec<u8>),
    Spawn { name: String, x: i16, level: i16 },
}

pub fn events() -> Vec<Event> {
    const NAMES: [&str; 8] = ["wolf", "archer", "golem", "bat", "merchant", "slime", "knight", "wisp"];
    let mut rng = fastrand::Rng::with_seed(7);
    let event = |_| match rng.u8(..10) {
        0..5 => Event::Switch(rng.u8(..10) == 0),
        5..7 => Event::Trail((0..rng.usize(1..=100)).map(|_| rng.u8(9..=14)).collect()),
        _ => Event::Spawn { name: NAMES[rng.usize(..8)].to_owned(), x: rng.i16(-100..100), level: rng.i16(0..15) },
    };
    (0..100_000).map(event).collect()
}

impl Message for Event {
    type Rounded = Event;

    fn rounded(&self) -> Event {
        self.clone()
    }

    fn on_the_grid(&self) -> Event {
        self.clone()
    }

    fn entity(&self) -> Option<u32> {
        None
    }
}

#[derive(Relayout, Deserialize, PartialEq, Clone)]
pub struct Person {
    id: u32,
    #[relayout(step = 0.1)]
    x: f32,
    #[relayout(step = 0.1)]
    y: f32,
}

pub fn crowd(folder: &Path) -> Result<Vec<Person>, Box<dyn Error>> {
    rows(&folder.join("crowd.csv"))
}

impl Message for Person {
    type Rounded = (u32, i32, i32);

    fn rounded(&self) -> Self::Rounded {
        (self.id, steps(self.x, 0.1), steps(self.y, 0.1))
    }

    fn on_the_grid(&self) -> Person {
        Person { id: self.id, x: snap(self.x, 0.1), y: snap(self.y, 0.1) }
    }

    fn entity(&self) -> Option<u32> {
        Some(self.id)
    }
}

#[derive(Relayout, PartialEq, Clone)]
pub struct Car {
    actor: u32,
    sleeping: bool,
    #[relayout(step = 0.1)]
    position: [f32; 3],
    #[relayout(step = 0.001)]
    rotation: [f32; 4],
    #[relayout(step = 1)]
    velocity: [f32; 3],
    #[relayout(step = 1)]
    spin: [f32; 3],
}

pub fn cars(folder: &Path) -> Result<Vec<Car>, Box<dyn Error>> {
    type Row = (u32, u32, u8, [f32; 3], [f32; 4], [f32; 3], [f32; 3]);
    let car = |(_frame, actor, sleeping, position, rotation, velocity, spin): Row| Car {
        actor,
        sleeping: sleeping != 0,
        position,
        rotation,
        velocity,
        spin,
    };
    Ok(rows(&folder.join("cars.csv"))?.into_iter().map(car).collect())
}

impl Message for Car {
    type Rounded = (u32, bool, (i32, i32, i32), (i16, i16, i16, i16), (i32, i32, i32), (i32, i32, i32));

    fn rounded(&self) -> Self::Rounded {
        let three = |values: [f32; 3], step| values.map(|value| steps(value, step)).into();
        let rotation = self.rotation.map(|value| steps(value, 0.001) as i16).into();
        (
            self.actor,
            self.sleeping,
            three(self.position, 0.1),
            rotation,
            three(self.velocity, 1.0),
            three(self.spin, 1.0),
        )
    }

    fn on_the_grid(&self) -> Car {
        Car {
            position: self.position.map(|value| snap(value, 0.1)),
            rotation: self.rotation.map(|value| snap(value, 0.001)),
            velocity: self.velocity.map(|value| snap(value, 1.0)),
            spin: self.spin.map(|value| snap(value, 1.0)),
            ..*self
        }
    }

    fn entity(&self) -> Option<u32> {
        Some(self.actor)
    }
}

/// Returns the frame of each row of a recording.
pub fn frames(path: &Path) -> Result<Vec<u32>, Box<dyn Error>> {
    #[derive(Deserialize)]
    struct Row {
        frame: u32,
    }
    Ok(rows(path)?.into_iter().map(|Row { frame }| frame).collect())
}

fn steps(value: f32, step: f64) -> i32 {
    (f64::from(value) / step).round() as i32
}

fn snap(value: f32, step: f64) -> f32 {
    (f64::from(steps(value, step)) * step) as f32
}

fn rows<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>, Box<dyn Error>> {
    match csv::Reader::from_path(path).and_then(|reader| reader.into_deserialize().collect::<Result<Vec<T>, _>>()) {
        Ok(rows) if rows.len() >= 1000 => Ok(rows),
        Ok(_) => Err(format!("{} has fewer than 1000 rows", path.display()).into()),
        Err(error) => Err(format!("{}: {error}", path.display()).into()),
    }
}
