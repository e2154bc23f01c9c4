//! Saving and loading 100,000 entities, beside the serialisation of hecs and of Bevy with postcard.

mod bevy_world;
mod components;
mod hecs_world;

use relayout_bench::{Results, Table};

const OURS: &str = "relayout";
const UNCHECKED: &str = "relayout, no checksums";

fn main() {
    let mut table = Table::default();
    hecs_world::run(&mut table);
    bevy_world::run(&mut table);
    println!("\n{table}");
}

fn compare(table: &mut Table, results: &Results, peer: &str, target: f64) {
    table.compare(results, OURS, peer, Some(target));
    table.compare(results, UNCHECKED, peer, None);
}
