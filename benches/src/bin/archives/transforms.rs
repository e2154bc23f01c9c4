//! A million plain rows.

use relayout_bench::edits::{Edited, Reordered};
use relayout_bench::workloads::{Transform, transforms};
use relayout_bench::{Race, Results, Table, allocator};
use rkyv::rancor::Failure;

use crate::contenders::*;

pub const ROWS: usize = 1_000_000;
pub const REORDERED: &str = "relayout, reordered";
const REORDERED_UNCHECKED: &str = "relayout, reordered, no checksum";
const BY_HAND: &str = "rkyv, migrated by hand";

/// The work that `memcpy` bounds.
pub fn copy(table: &mut Table) {
    let rows = transforms(ROWS);
    let (reordered, saved) = (Vec::from_iter(rows.iter().map(Reordered::from)), Saved::new(&rows));
    let stale = || Vec::from_iter(rows.iter().rev().copied());

    let mut save = Race::new("transforms: save into a reused buffer");
    add_saves(&mut save, &rows, &saved);
    add_our_save(&mut save, REORDERED, &reordered, true);
    add_our_save(&mut save, REORDERED_UNCHECKED, &reordered, false);

    let mut load = Race::new("transforms: `load_into`");
    for ((name, bytes), other) in saved.ours().into_iter().zip([REORDERED, REORDERED_UNCHECKED]) {
        add_our_load_into(&mut load, name, bytes, stale(), &rows);
        add_our_load_into(&mut load, other, bytes, stale().iter().map(Reordered::from).collect(), &reordered);
    }

    for mut race in [save, load] {
        race.add_reusing("memcpy", stale(), |copy| copy.copy_from_slice(&rows), |copy, ()| *copy == rows);
        let results = race.run();
        for (name, target) in [(UNCHECKED, 1.1), (CHECKED, 1.7), (REORDERED_UNCHECKED, 1.3), (REORDERED, 1.9)] {
            table.compare(&results, name, "memcpy", Some(target));
        }
    }
}

pub fn load(table: &mut Table) {
    let results = new_vec("transforms: load into a new `Vec`");
    for name in [CHECKED, REORDERED] {
        table.compare(&results, name, results.fastest(PEERS), Some(0.5));
    }
}

fn new_vec(title: &str) -> Results {
    let rows = transforms(ROWS);
    let (reordered, saved) = (Vec::from_iter(rows.iter().map(Reordered::from)), Saved::new(&rows));
    let mut race = Race::new(title);
    add_loads(&mut race, &rows, &saved);
    add_our_load(&mut race, REORDERED, &saved.checked, &reordered);
    add_our_load(&mut race, REORDERED_UNCHECKED, &saved.unchecked, &reordered);
    race.run()
}

/// Shows how much of the lead is owed to huge pages, by giving them to the peers too.
pub fn huge_pages(table: &mut Table) {
    allocator::set_huge_pages(true);
    let results = new_vec("transforms: load into a new `Vec`, huge pages for all");
    for name in [UNCHECKED, REORDERED_UNCHECKED] {
        table.compare(&results, name, results.fastest(PEERS), Some(1.1));
    }
    table.compare(&four_edits("transforms: four edits, huge pages for all", ROWS, 1), UNCHECKED, BY_HAND, Some(1.1));
    allocator::set_huge_pages(false);
}

pub fn scaling(table: &mut Table) {
    let [few, many] = [ROWS, 10 * ROWS].map(|len| {
        let rows = transforms(len);
        let (bytes, edited) = (relayout::to_bytes(&rows).unwrap(), Vec::from_iter(rows.iter().map(Edited::from)));
        let mut race = Race::new(format!("{len} transforms: four edits"));
        add_our_load(&mut race, CHECKED, &bytes, &edited);
        race.add("clone", || rows.clone(), |clone| *clone == rows);
        race.run()
    });
    table.growth("transforms: four edits", [&few, &many], "clone");
}

pub fn upgrade(table: &mut Table) {
    let results = four_edits("transforms: four edits", ROWS, 1);
    table.compare(&results, UNCHECKED, BY_HAND, Some(1.1));
    table.compare(&results, CHECKED, BY_HAND, Some(0.6));
    table.compare(&results, CHECKED, "MessagePack", Some(0.1));
    let results = four_edits("20,000 transforms: four edits", 20_000, 10);
    table.compare(&results, UNCHECKED, BY_HAND, Some(2.0));
}

fn four_edits(title: &str, len: usize, repeats: u32) -> Results {
    let rows = transforms(len);
    let (edited, saved) = (Vec::from_iter(rows.iter().map(Edited::from)), Saved::new(&rows));
    let mut race = Race::new(title).repeats(repeats);
    saved.ours().into_iter().for_each(|(name, bytes)| add_our_load(&mut race, name, bytes, &edited));
    race.add(BY_HAND, || migrate_by_hand(&saved.rkyv), |loaded| *loaded == edited);
    race.add(
        "MessagePack",
        || rmp_serde::from_slice::<Vec<Edited>>(&saved.message_pack).unwrap(),
        |loaded| *loaded == edited,
    );
    race.run()
}

fn migrate_by_hand(bytes: &[u8]) -> Vec<Edited> {
    let old = rkyv::access::<rkyv::Archived<Vec<Transform>>, Failure>(bytes).unwrap();
    old.iter().map(|old| Edited::by_hand(old.entity, old.position, old.rotation)).collect()
}
