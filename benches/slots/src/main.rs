//! Saves and loads a slot map of 100,000 plain values, beside bincode through serde.

// These two are included as files, since the crate that they belong to builds all the other peers.
#[path = "../../src/allocator.rs"]
#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod allocator;
#[path = "../../src/race.rs"]
#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod race;

use race::{Race, Table};
use relayout::Relayout;
use serde::{Deserialize, Serialize};
use slotmap::{DefaultKey, SlotMap};

const VALUES: usize = 100_000;
const TARGET: Option<f64> = Some(0.5);

/// The same fields as the transform of the other benchmarks.
#[derive(Relayout, Serialize, Deserialize, PartialEq)]
struct Transform {
    entity: u32,
    position: [f32; 3],
    rotation: [f32; 4],
    scale: [f32; 3],
}

type Map = SlotMap<DefaultKey, Transform>;

/// A map that has been played with: some slots have been reused, and one in eleven is vacant.
fn workload() -> Map {
    let mut random = fastrand::Rng::with_seed(1);
    let mut map = Map::new();
    for _ in 0..3 {
        while map.len() < VALUES + VALUES / 10 {
            let entity = random.u32(..);
            let mut numbers = || random.f32();
            let (position, scale) = ([(); 3].map(|()| numbers()), [(); 3].map(|()| numbers()));
            map.insert(Transform { entity, position, rotation: [(); 4].map(|()| numbers()), scale });
        }
        let mut keys = Vec::from_iter(map.keys());
        random.shuffle(&mut keys);
        for &key in &keys[VALUES..] {
            map.remove(key);
        }
    }
    map
}

#[inline(never)]
fn relayout_save(map: &Map) -> relayout::Bytes {
    relayout::to_bytes(map).expect("relayout saves the map")
}

#[inline(never)]
fn relayout_load(bytes: &[u8]) -> Map {
    relayout::from_bytes(bytes).expect("relayout loads the map")
}

#[inline(never)]
fn bincode_save(map: &Map) -> Vec<u8> {
    bincode::serialize(map).expect("bincode saves the map")
}

#[inline(never)]
fn bincode_load(bytes: &[u8]) -> Map {
    bincode::deserialize(bytes).expect("bincode loads the map")
}

fn main() {
    let map = workload();
    let is_right = |loaded: &Map| loaded.iter().eq(&map);
    let (ours, theirs) = (relayout_save(&map), bincode_save(&map));
    assert!(is_right(&relayout_load(&ours)) && is_right(&bincode_load(&theirs)));
    // Each of the four functions has now run once, which is what a count of instructions needs.
    if std::env::args().any(|argument| argument == "--once") {
        return;
    }
    println!("relayout writes {} bytes, and bincode {}", ours.len(), theirs.len());

    let mut table = Table::default();
    let mut race = Race::new("save a slot map of 100,000 transforms");
    race.add("relayout", || relayout_save(&map), |bytes| **bytes == *ours);
    race.add("bincode", || bincode_save(&map), |bytes| *bytes == theirs);
    table.compare(&race.run(), "relayout", "bincode", TARGET);

    let mut race = Race::new("load a slot map of 100,000 transforms");
    race.add("relayout", || relayout_load(&ours), is_right);
    race.add("bincode", || bincode_load(&theirs), is_right);
    table.compare(&race.run(), "relayout", "bincode", TARGET);
    println!("\n{table}");
}
