//! Archives in files, which are in the page cache.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use relayout::Archive;
use relayout_bench::cached::{map, write};
use relayout_bench::edits::Reordered;
use relayout_bench::wincode_setup::Wincode;
use relayout_bench::workloads::{Transform, transforms};
use relayout_bench::{Race, Table, allocator};
use rkyv::rancor::Failure;

use crate::contenders::*;
use crate::transforms::{REORDERED, ROWS};

/// The binary peers, each loading the file of its name in `folder`. They map it or read it straight into the rows,
/// whichever is faster for them.
pub fn add_peer_loads<'a>(race: &mut Race<'a>, folder: &Path, rows: &'a [Transform]) {
    let [rkyv, savefile, bitcode, wincode] = ["rkyv", "savefile", "bitcode", "wincode"].map(|name| folder.join(name));
    let is_right = move |loaded: &Vec<Transform>| loaded == rows;
    race.add("rkyv", move || rkyv::from_bytes::<_, Failure>(&map(&rkyv)).unwrap(), is_right);
    let read = move || savefile::load_noschema(&mut BufReader::new(File::open(&savefile).unwrap()), 0).unwrap();
    race.add("savefile", read, is_right);
    race.add_reusing(
        "bitcode",
        bitcode::Buffer::new(),
        move |buffer| buffer.decode(&map(&bitcode)).unwrap(),
        move |_, loaded| is_right(loaded),
    );
    race.add("wincode", move || wincode::config::deserialize(&map(&wincode), Wincode::new()).unwrap(), is_right);
}

pub fn view(table: &mut Table) {
    for (len, label) in [(ROWS, "transforms"), (10 * ROWS, "10 million transforms")] {
        let (folder, rows) = (tempfile::tempdir().unwrap(), transforms(len));
        let (ours, theirs) = (folder.path().join("ours"), folder.path().join("theirs"));
        relayout::save(&ours, &rows).unwrap();
        write(&theirs, &rkyv::to_bytes::<Failure>(&rows).unwrap());

        let mut race = Race::new(format!("{label}: open, map, view, read a row")).repeats(20);
        let is_right = |x: &f32| *x == rows[len / 2].position[0];
        let view = || {
            // SAFETY: nothing else knows the temporary folder.
            let archive = unsafe { Archive::map(&ours) }.unwrap();
            archive.view::<Vec<Transform>>("root").unwrap()[len / 2].position[0].into()
        };
        race.add(CHECKED, view, is_right);
        let access = || {
            rkyv::access::<rkyv::Archived<Vec<Transform>>, Failure>(&map(&theirs)).unwrap()[len / 2].position[0].into()
        };
        race.add("rkyv", access, is_right);
        table.compare(&race.run(), CHECKED, "rkyv", Some(3.0));
    }
}

pub fn load(table: &mut Table) {
    let (folder, rows) = (tempfile::tempdir().unwrap(), transforms(ROWS));
    let (reordered, saved) = (Vec::from_iter(rows.iter().map(Reordered::from)), Saved::new(&rows));
    let path = |name: &str| folder.path().join(name);
    for (name, bytes) in saved.all() {
        write(&path(name), bytes);
    }

    let mut race = Race::new("transforms: from a file to a `Vec`");
    let is_right = |loaded: &Vec<Transform>| *loaded == rows;
    race.add(CHECKED, || relayout::load(path(CHECKED)).unwrap(), is_right);
    race.add(REORDERED, || relayout::load::<Vec<Reordered>>(path(CHECKED)).unwrap(), |loaded| *loaded == reordered);
    add_peer_loads(&mut race, folder.path(), &rows);
    race.add("MessagePack", || rmp_serde::from_slice(&map(&path("MessagePack"))).unwrap(), is_right);
    let results = race.run();
    for name in [CHECKED, REORDERED] {
        table.compare(&results, name, results.fastest(PEERS), Some(0.8));
    }

    let megabytes = |bytes: usize| format!("{:.2} MB", bytes as f64 / 1e6);
    let (peak, both) = (results.usage(CHECKED).peak, saved.checked.len() + size_of_val(&rows[..]));
    let beside = format!("archive and value: {}", megabytes(both));
    table.add("memory: load from a file", &megabytes(peak), &beside, peak as f64 / both as f64, Some(1.1));
    let peak = allocator::measure(|| relayout::save(path("saved"), &reordered).unwrap()).1.peak;
    table.add("memory: save to a file", &megabytes(peak), "8 MiB", peak as f64 / f64::from(8 << 20), Some(1.0));
}
