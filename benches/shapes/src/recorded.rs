//! Rows that were recorded from real games and crowds, read from CSV files. Like `data.rs`, this file is compiled for
//! the peers and for relayout.

use std::path::Path;

storable! {
    pub struct Car {
        frame: u32,
        actor: u32,
        sleeping: bool,
        position: [f32; 3],
        rotation: [f32; 4],
        velocity: [f32; 3],
        spin: [f32; 3],
    }

    pub struct Person { frame: u32, id: u32, x: f32, y: f32, height: f32 }
}

pub fn cars(folder: &Path) -> Result<Vec<Car>, csv::Error> {
    let car = |(frame, actor, sleeping, position, rotation, velocity, spin): (_, _, u8, _, _, _, _)| Car {
        frame,
        actor,
        sleeping: sleeping != 0,
        position,
        rotation,
        velocity,
        spin,
    };
    csv::Reader::from_path(folder.join("cars.csv"))?.into_deserialize().map(|row| row.map(car)).collect()
}

pub fn crowd(folder: &Path) -> Result<Vec<Person>, csv::Error> {
    let person = |(frame, id, x, y, height)| Person { frame, id, x, y, height };
    csv::Reader::from_path(folder.join("crowd.csv"))?.into_deserialize().map(|row| row.map(person)).collect()
}
