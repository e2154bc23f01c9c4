//! Native slices of a mapped file, and one row of a manager that needs an upgrade.
#![allow(unsafe_code)]

use std::ops::Range;
use std::path::Path;

use relayout::Archive;
use relayout_bench::cached::{map, write};
use relayout_bench::edits::Edited;
use relayout_bench::wincode_setup::Wincode;
use relayout_bench::workloads::{Transform, transforms};
use relayout_bench::{Race, Results, Table};
use rkyv::rancor::Failure;

use crate::contenders::CHECKED;
use crate::files::add_peer_loads;
use crate::transforms::ROWS;

const SLICE: &str = "relayout, `slice`";
const SLICE_MUT: &str = "relayout, `slice_mut`";

fn map_archive(path: &Path) -> Archive<'static> {
    // SAFETY: nothing else knows the temporary folder, and no race writes to a file.
    unsafe { Archive::map(path) }.unwrap()
}

pub fn run(table: &mut Table) {
    let sizes = [(ROWS, "a million"), (10 * ROWS, "ten million")].map(|(len, size)| {
        let (folder, rows) = (tempfile::tempdir().unwrap(), transforms(len));
        let path = |name: &str| folder.path().join(name);
        relayout::save(path(CHECKED), &rows).unwrap();
        write(&path("rkyv"), &rkyv::to_bytes::<Failure>(&rows).unwrap());
        write(&path("savefile"), &savefile_bytes(&rows));
        write(&path("bitcode"), &bitcode::encode(&rows));
        write(&path("wincode"), &wincode::config::serialize(&rows, Wincode::new()).unwrap());
        (size, folder, rows)
    });

    let mut race = Race::new("transforms: open, map, read a row").repeats(20);
    sizes.iter().for_each(|(size, folder, rows)| add_reads(&mut race, size, folder.path(), rows));
    let results = race.run();
    for name in [SLICE, SLICE_MUT] {
        let [few, many] = sizes.each_ref().map(|(size, ..)| [name, "rkyv"].map(|name| format!("{name} of {size}")));
        table.compare(&results, &few[0], &few[1], Some(3.0));
        table.compare(&results, &many[0], &many[1], Some(3.0));
        table.compare(&results, &many[0], &few[0], None);
    }

    for (size, folder, rows) in &sizes {
        let (label, path) = (format!("{size} transforms"), folder.path().join(CHECKED));
        let results = sum_a_field(&label, &path, rows);
        [SLICE, SLICE_MUT].iter().for_each(|name| table.compare(&results, name, "`Vec`", Some(1.05)));
        let results = resume(&label, folder.path(), rows);
        table.compare(&results, CHECKED, results.fastest(&["rkyv", "savefile", "bitcode", "wincode"]), Some(0.05));
        if rows.len() == ROWS {
            table.compare(&one_old_row(&path, rows), CHECKED, "loading them all", Some(0.01));
        }
    }
}

fn savefile_bytes(rows: &Vec<Transform>) -> Vec<u8> {
    let mut bytes = Vec::new();
    savefile::save_noschema(&mut bytes, 0, rows).unwrap();
    bytes
}

/// Each contender opens, maps and unmaps its file on the clock.
fn add_reads(race: &mut Race<'_>, size: &str, folder: &Path, rows: &[Transform]) {
    let (middle, expected) = (rows.len() / 2, rows[rows.len() / 2].position[0]);
    let mut add = |name: &str, file: &str, read: fn(&Path, usize) -> f32| {
        let path = folder.join(file);
        race.add(&format!("{name} of {size}"), move || read(&path, middle), move |x| *x == expected);
    };
    add(SLICE, CHECKED, |path, row| map_archive(path).slice::<Transform>("root").unwrap()[row].position[0]);
    add(SLICE_MUT, CHECKED, |path, row| map_archive(path).slice_mut::<Transform>("root").unwrap()[row].position[0]);
    add("rkyv", "rkyv", |path, row| {
        rkyv::access::<rkyv::Archived<Vec<Transform>>, Failure>(&map(path)).unwrap()[row].position[0].into()
    });
}

/// The sum is of integers, so that memory sets the pace and not a chain of float additions.
#[inline(never)]
fn sum(rows: &[Transform]) -> u64 {
    rows.iter().map(|row| u64::from(row.entity)).sum()
}

fn sum_a_field(label: &str, path: &Path, rows: &[Transform]) -> Results {
    let archive = map_archive(path);
    let slice = archive.slice::<Transform>("root").unwrap();
    let slice_mut = archive.slice_mut::<Transform>("root").unwrap();
    assert!(slice.is_in_place() && slice_mut.is_in_place());
    let len = rows.len() as u64;
    let mut race = Race::new(format!("{label}: sum a field, warm"));
    for (name, rows) in [(SLICE, &slice[..]), (SLICE_MUT, &slice_mut[..]), ("`Vec`", rows)] {
        race.add_reusing(name, rows, |rows| sum(rows), move |_, total| *total == len * (len - 1) / 2);
    }
    race.run()
}

fn step(rows: &mut [Transform], changed: Range<usize>) {
    rows[changed].iter_mut().for_each(|row| row.position[1] += 1.0);
}

/// The peers only load. Every contender's rows are freed or unmapped off the clock.
fn resume(label: &str, folder: &Path, rows: &[Transform]) -> Results {
    let (ours, changed) = (folder.join(CHECKED), rows.len() / 2..rows.len() / 2 + rows.len() / 100);
    let mut stepped = rows.to_vec();
    step(&mut stepped, changed.clone());
    let mut race = Race::new(format!("{label}: resume and change 1%, beside the others' load"));
    let resume = || {
        let mut rows = map_archive(&ours).slice_mut::<Transform>("root").unwrap();
        step(&mut rows, changed.clone());
        rows
    };
    race.add(CHECKED, resume, |resumed| resumed[..] == stepped[..]);
    add_peer_loads(&mut race, folder, rows);
    race.run()
}

fn one_old_row(path: &Path, rows: &[Transform]) -> Results {
    let (edited, middle) = (Vec::from_iter(rows.iter().map(Edited::from)), rows.len() / 2);
    let mut race = Race::new("transforms: open, map, read one row after four edits");
    let one = || map_archive(path).part("root").unwrap().element(middle).unwrap().load::<Edited>().unwrap();
    race.add(CHECKED, one, |row| *row == edited[middle]);
    race.add("loading them all", || map_archive(path).load::<Vec<Edited>>("root").unwrap(), |all| *all == edited);
    race.run()
}
