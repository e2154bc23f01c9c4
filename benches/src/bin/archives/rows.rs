//! Other shapes of data: rows that need validating, one small struct, and a world from a recording.

use std::path::Path;

use relayout_bench::workloads::transforms;
use relayout_bench::{Race, Table, storable};
use rkyv::rancor::Failure;

use crate::contenders::*;
use crate::transforms::ROWS;

storable! {
    #[derive(Copy)]
    pub enum Team { Red, Green, Blue }

    /// A component as games have them: not every byte is a number.
    #[derive(Copy)]
    pub struct Flagged { entity: u32, position: [f32; 3], rotation: [f32; 4], visible: bool, team: Team }

    pub struct Small { tick: u64, entity: u32, flags: u32, position: [f32; 4], rotation: [f32; 4], velocity: [f32; 4] }

    #[derive(Copy, Default)]
    #[repr(C)]
    pub struct Sighting { frame: u32, id: u32, x: f32, y: f32 }

    pub struct Person { name: String, height: f32, path: Vec<[f32; 2]> }

    pub struct Crowd { sightings: Vec<Sighting>, people: Vec<Person> }
}

impl Storable for Vec<Flagged> {}
impl Storable for Crowd {}

pub fn flagged(table: &mut Table) {
    let mut random = fastrand::Rng::with_seed(3);
    let rows = Vec::from_iter(transforms(ROWS).iter().map(|row| Flagged {
        entity: row.entity,
        position: row.position,
        rotation: row.rotation,
        visible: random.bool(),
        team: [Team::Red, Team::Green, Team::Blue][random.usize(..3)],
    }));
    for results in save_view_load("rows with a `bool` and an enum", &rows, 1) {
        table.compare(&results, UNCHECKED, "rkyv", Some(1.0));
    }
}

pub fn small(table: &mut Table) {
    let value = Small { tick: 9, entity: 7, flags: 3, position: [1.0; 4], rotation: [0.5; 4], velocity: [2.0; 4] };
    assert_eq!(size_of_val(&value), 64);
    let mut race = Race::new("a 64-byte struct: `to_bytes`, `from_bytes`").repeats(10_000);
    let ours = |value: &mut Small| relayout::from_bytes::<Small>(&relayout::to_bytes(value).unwrap()).unwrap();
    race.add_reusing(CHECKED, value.clone(), ours, |value, loaded| value == loaded);
    let theirs = |value: &mut Small| {
        rkyv::from_bytes::<Small, Failure>(std::hint::black_box(&rkyv::to_bytes::<Failure>(value).unwrap())).unwrap()
    };
    race.add_reusing("rkyv", value, theirs, |value, loaded| value == loaded);
    table.compare(&race.run(), CHECKED, "rkyv", Some(10.0));
}

pub fn crowd(table: &mut Table, path: &Path) -> Result<(), csv::Error> {
    #[derive(serde::Deserialize)]
    struct Record {
        frame: u32,
        id: u32,
        x: f32,
        y: f32,
        height: f32,
    }
    let (mut sightings, mut people) = (Vec::new(), std::collections::BTreeMap::new());
    for record in csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(path)?.deserialize() {
        let Record { frame, id, x, y, height } = record?;
        sightings.push(Sighting { frame, id, x, y });
        people
            .entry(id)
            .or_insert_with(|| Person { name: format!("person {id}"), height, path: Vec::new() })
            .path
            .push([x, y]);
    }
    let [save, view, load] = save_view_load("crowd", &Crowd { sightings, people: people.into_values().collect() }, 5);
    table.compare(&view, UNCHECKED, "rkyv", None);
    for results in [save, load] {
        table.compare(&results, UNCHECKED, results.fastest(PEERS), None);
        table.compare(&results, CHECKED, results.fastest(PEERS), None);
    }
    Ok(())
}
