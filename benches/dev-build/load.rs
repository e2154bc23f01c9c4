//! Run in a dev build by the `dev` group. Prints each piece of work, our milliseconds, rkyv's, and the target.

use std::hint::black_box;
use std::time::Instant;

use rkyv::rancor::Failure;
use workloads::{Actor, Item, Mood};

macro_rules! storable {
    ($($item:item)*) => {$(
        #[derive(Clone, PartialEq, relayout::Relayout, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
        $item
    )*};
}

// The `dev` group copies the benchmark's file to this place.
#[path = "../workloads.rs"]
#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod workloads;

#[derive(PartialEq, relayout::Relayout, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
struct Transform {
    entity: u32,
    position: [f32; 3],
    rotation: [f32; 4],
    scale: [f32; 3],
}

#[derive(PartialEq, relayout::Relayout)]
struct Edited {
    rotation: [f32; 4],
    #[relayout(default)]
    layer: u32,
    position: [f32; 3],
    entity: u64,
}

#[derive(PartialEq, relayout::Relayout)]
struct Grown {
    id: u32,
    name: String,
    mood: Mood,
    leader: Option<u32>,
    items: Vec<Item>,
    #[relayout(default)]
    health: u32,
}

fn time<T: PartialEq>((work, expected): &(impl Fn() -> T, &T)) -> f64 {
    let start = Instant::now();
    let result = black_box(work());
    let time = start.elapsed();
    assert!(result == **expected);
    time.as_secs_f64() * 1e3
}

/// Each contender is its work and the result that it must give.
fn compare<A: PartialEq, B: PartialEq>(
    work: &str,
    target: f64,
    ours: (impl Fn() -> A, &A),
    theirs: (impl Fn() -> B, &B),
) {
    let (mut a, mut b): (Vec<_>, Vec<_>) = (0..15).map(|_| (time(&ours), time(&theirs))).unzip();
    a.sort_by(f64::total_cmp);
    b.sort_by(f64::total_cmp);
    println!("{work}\t{:.1}\t{:.1}\t{target}", a[7], b[7]);
}

fn main() {
    transforms();
    actors();
}

fn actors() {
    let rows = workloads::actors(100_000);
    let (ours, theirs) = (relayout::to_bytes(&rows).unwrap(), rkyv::to_bytes::<Failure>(&rows).unwrap());
    let grow = |Actor { id, name, mood, leader, items }| Grown { id, name, mood, leader, items, health: 0 };
    let grown = Vec::from_iter(rows.iter().cloned().map(grow));

    let load = (|| rkyv::from_bytes::<Vec<Actor>, Failure>(&theirs).unwrap(), &rows);
    compare("actors: load", 0.5, (|| relayout::from_bytes(&ours).unwrap(), &rows), load);
    compare("actors: add a field, beside a load", 0.5, (|| relayout::from_bytes(&ours).unwrap(), &grown), load);
}

fn transforms() {
    let row = |n| Transform { entity: n, position: [n as f32; 3], rotation: [0.5; 4], scale: [1.0; 3] };
    let rows = Vec::from_iter((0..200_000).map(row));
    let (ours, theirs) = (relayout::to_bytes(&rows).unwrap(), rkyv::to_bytes::<Failure>(&rows).unwrap());

    let load = || rkyv::from_bytes::<Vec<Transform>, Failure>(&theirs).unwrap();
    compare("200,000 transforms: load", 0.1, (|| relayout::from_bytes(&ours).unwrap(), &rows), (load, &rows));

    let edit = |old: &ArchivedTransform| {
        let ([a, b, c, d], [x, y, z]) = (old.rotation, old.position);
        Edited {
            rotation: [a.to_native(), b.to_native(), c.to_native(), d.to_native()],
            layer: 0,
            position: [x.to_native(), y.to_native(), z.to_native()],
            entity: old.entity.to_native() as u64,
        }
    };
    let by_hand =
        || Vec::from_iter(rkyv::access::<rkyv::Archived<Vec<Transform>>, Failure>(&theirs).unwrap().iter().map(edit));
    let (upgrade, edited) = (|| relayout::from_bytes(&ours).unwrap(), by_hand());
    compare("200,000 transforms: four edits", 0.1, (upgrade, &edited), (by_hand, &edited));
}
