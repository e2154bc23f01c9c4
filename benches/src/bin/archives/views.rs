//! Native slices of a mapped file, and one row of a manager that needs an upgrade.
#![allow(unsafe_code)]

use std::ops::Range;
use std::path::Path;

use relayout::Archive;
use relayout_bench::workloads::{Edited, Transform, transforms};
use relayout_bench::{Race, Results, Table};
use rkyv::rancor::Failure;

use crate::contenders::CHECKED;
use crate::files::{add_peer_loads, map, write};
use crate::transforms::ROWS;

const SLICE: &str = "relayout, `slice`";
const SLICE_MUT: &str = "relayout, `slice_mut`";

fn map_archive(path: &Path) -> Archive<'static> {
    // SAFETY: nothing else knows the temporary folder, and no race writes to a file.
    unsafe { Archive::map(path) }.unwrap()
}

pub fn run(table: &mut Table) {
    let [few, many] = [(ROWS, "transforms"), (10 * ROWS, "10 million transforms")].map(|(len, label)| {
        let (folder, rows) = (tempfile::tempdir().unwrap(), transforms(len));
        let path = |name: &str| folder.path().join(name);
        relayout::save(path(CHECKED), &rows).unwrap();
        write(&path("rkyv"), &rkyv::to_bytes::<Failure>(&rows).unwrap());
        write(&path("savefile"), &savefile_bytes(&rows));
        write(&path("bitcode"), &bitcode::encode(&rows));

        let opened = read_a_row(label, folder.path(), &rows);
        let summed = sum_a_field(label, &path(CHECKED), &rows);
        for name in [SLICE, SLICE_MUT] {
            table.compare(&opened, name, "rkyv", Some(3.0));
            table.compare(&summed, name, "`Vec`", Some(1.05));
        }
        let resumed = resume(label, folder.path(), &rows);
        table.compare(&resumed, CHECKED, resumed.fastest(&["rkyv", "savefile", "bitcode"]), Some(0.05));
        if len == ROWS {
            table.compare(&one_old_row(&path(CHECKED), &rows), CHECKED, "loading them all", Some(0.01));
        }
        opened
    });
    for name in [SLICE, SLICE_MUT] {
        let [few, many] = [&few, &many].map(|results| results.seconds(name) * 1e6);
        let work = format!("{name} of ten million transforms");
        table.add(&work, &format!("{many:.1}µs"), &format!("of a million: {few:.1}µs"), many / few, None);
    }
}

fn savefile_bytes(rows: &Vec<Transform>) -> Vec<u8> {
    let mut bytes = Vec::new();
    savefile::save_noschema(&mut bytes, 0, rows).unwrap();
    bytes
}

/// Each contender opens, maps and unmaps its file on the clock.
fn read_a_row(label: &str, folder: &Path, rows: &[Transform]) -> Results {
    let (ours, theirs, middle) = (folder.join(CHECKED), folder.join("rkyv"), rows.len() / 2);
    let mut race = Race::new(format!("{label}: open, map, read a row")).repeats(20);
    let is_right = |x: &f32| *x == rows[middle].position[0];
    race.add(SLICE, || map_archive(&ours).slice::<Transform>("root").unwrap()[middle].position[0], is_right);
    race.add(SLICE_MUT, || map_archive(&ours).slice_mut::<Transform>("root").unwrap()[middle].position[0], is_right);
    let access =
        || rkyv::access::<rkyv::Archived<Vec<Transform>>, Failure>(&map(&theirs)).unwrap()[middle].position[0].into();
    race.add("rkyv", access, is_right);
    race.run()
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
