//! Run in a dev build by the `dev` group. Prints each piece of work, our milliseconds and rkyv's.

use std::hint::black_box;
use std::time::Instant;

use rkyv::rancor::Failure;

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

fn compare<T: PartialEq>(work: &str, ours: impl Fn() -> T, theirs: impl Fn() -> T) {
    assert!(ours() == theirs());
    let time = |run: &dyn Fn() -> T| {
        let start = Instant::now();
        let _result = black_box(run());
        start.elapsed().as_secs_f64() * 1e3
    };
    let (mut a, mut b): (Vec<_>, Vec<_>) = (0..15).map(|_| (time(&ours), time(&theirs))).unzip();
    a.sort_by(f64::total_cmp);
    b.sort_by(f64::total_cmp);
    println!("{work}\t{:.1}\t{:.1}", a[7], b[7]);
}

fn main() {
    let row = |n| Transform { entity: n, position: [n as f32; 3], rotation: [0.5; 4], scale: [1.0; 3] };
    let rows = Vec::from_iter((0..200_000).map(row));
    let (ours, theirs) = (relayout::to_bytes(&rows).unwrap(), rkyv::to_bytes::<Failure>(&rows).unwrap());

    let load = || rkyv::from_bytes::<Vec<Transform>, Failure>(&theirs).unwrap();
    compare("load", || relayout::from_bytes(&ours).unwrap(), load);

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
    compare("four edits", || relayout::from_bytes(&ours).unwrap(), by_hand);
}
