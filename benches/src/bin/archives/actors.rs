//! Rows with strings, enums and lists.

use relayout::Relayout;
use relayout_bench::workloads::{Actor, Item, Mood, actors};
use relayout_bench::{Race, Table};

use savefile::prelude::Savefile;

use crate::contenders::*;

pub const ROWS: usize = 100_000;

/// [`Actor`] with a field added.
#[derive(PartialEq, Relayout, Savefile, serde::Deserialize)]
struct Grown {
    id: u32,
    name: String,
    mood: Mood,
    leader: Option<u32>,
    items: Vec<Item>,
    #[relayout(default)]
    #[savefile_versions = "1.."]
    #[serde(default)]
    health: u32,
}

fn grown(actors: &[Actor]) -> Vec<Grown> {
    let grow = |Actor { id, name, mood, leader, items }| Grown { id, name, mood, leader, items, health: 0 };
    actors.iter().cloned().map(grow).collect()
}

pub fn run(table: &mut Table) {
    let rows = actors(ROWS);
    let (saved, grown) = (Saved::new(&rows), grown(&rows));

    for results in save_view_load("actors", &rows, 1) {
        table.compare(&results, UNCHECKED, "rkyv", Some(1.0));
    }

    let mut race = Race::new("actors: `load_into`, beside the others' load");
    let into = "relayout, checksum on";
    add_our_load_into(&mut race, into, &saved.checked, rows.iter().rev().cloned().collect(), &rows);
    add_loads(&mut race, &rows, &saved);
    let results = race.run();
    table.compare(&results, into, results.fastest(PEERS), Some(0.6));

    let mut race = Race::new("actors: add a field");
    saved.ours().into_iter().for_each(|(name, bytes)| add_our_load(&mut race, name, bytes, &grown));
    let is_right = |loaded: &Vec<Grown>| *loaded == grown;
    race.add("savefile", || savefile::load_noschema(&mut &saved.savefile[..], 1).unwrap(), is_right);
    race.add("MessagePack", || rmp_serde::from_slice(&saved.message_pack).unwrap(), is_right);
    table.compare(&race.run(), CHECKED, "savefile", Some(0.8));
}

/// An upgrade plans once, so its time follows the rows as that of `clone` does.
pub fn scaling(table: &mut Table) {
    let [few, many] = [ROWS, 10 * ROWS].map(|len| {
        let rows = actors(len);
        let (bytes, grown) = (relayout::to_bytes(&rows).unwrap(), grown(&rows));
        let mut race = Race::new(format!("{len} actors: add a field"));
        add_our_load(&mut race, CHECKED, &bytes, &grown);
        race.add("clone", || rows.clone(), |clone| *clone == rows);
        race.run()
    });
    table.growth("actors: add a field", [&few, &many], "clone");
}
