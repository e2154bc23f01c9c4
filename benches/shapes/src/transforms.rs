//! A million plain rows: what checksums cost, and loads into fresh memory.

use std::path::Path;

use relayout::{Archive, ArchiveFile, Bytes, Relayout, SaveHandle, SaveSlot, Saver, Writer};
use relayout_bench_peers::{self as peers, PEERS, Race, Results, Table, Work};
use rkyv::rancor::Failure;

use crate::edits::{Edited, Reordered};
use crate::options::Options;
use crate::ours::{OURS, add_our_load, add_our_load_into, add_our_save, save};
use crate::workloads::{Transform, transforms};

pub const NAME: &str = "transforms";
pub const OPERATIONS: &[&str] = &["save", "load-into", "load", "edits", "file", "file-edits", "title", "autosave"];

const UNCHECKED: &str = "relayout, no checksum";
const REORDERED: &str = "relayout, reordered";
const THREADED: &str = "relayout, two threads";
const BY_HAND: &str = "rkyv, migrated by hand";

pub fn run(options: &Options, table: &mut Table) {
    type Operation = fn(&Vec<Transform>, &Options, &mut Table) -> Option<()>;
    let races: [Operation; 8] = [save_reusing, load_into, load, edits, file, file_edits, title, autosave];
    let rows = std::cell::LazyCell::new(|| transforms(options.len(1_000_000)));
    for (_, race) in OPERATIONS.iter().zip(races).filter(|(name, _)| options.has_operation(name)) {
        race(&rows, options, table);
    }
}

/// The targets of loads into fresh memory are set for a process without huge pages.
fn target(options: &Options, ratio: f64) -> Option<f64> {
    options.no_huge_pages.then_some(ratio)
}

fn stale(rows: &[Transform]) -> Vec<Transform> {
    rows.iter().rev().copied().collect()
}

fn add_memcpy<'a>(race: &mut Race<'a>, rows: &'a [Transform]) {
    race.add_reusing("memcpy", stale(rows), |copy| copy.copy_from_slice(rows), move |copy, ()| copy == rows);
}

fn add_peers(race: &mut Race<'_>, work: Work<'_>, len: usize, options: &Options) {
    if options.has_peers() {
        peers::transforms(race, work, len);
    }
}

fn add_threaded_load<'a, T: Relayout + PartialEq>(race: &mut Race<'a>, bytes: &'a [u8], expected: &'a T) {
    let load = || Archive::from_bytes(bytes).unwrap().threads(2).load::<T>("root").unwrap();
    race.add(THREADED, load, move |loaded| loaded == expected);
}

fn add_file_loads<'a, T: Relayout + PartialEq>(race: &mut Race<'a>, path: &'a Path, expected: &'a T) {
    race.add(OURS, move || relayout::load::<T>(path).unwrap(), move |loaded| loaded == expected);
    let load = move || ArchiveFile::open(path).unwrap().threads(2).load::<T>("root").unwrap();
    race.add(THREADED, load, move |loaded| loaded == expected);
}

fn save_reusing(rows: &Vec<Transform>, options: &Options, table: &mut Table) -> Option<()> {
    let reordered = Vec::from_iter(rows.iter().map(Reordered::from));
    let mut race = Race::new("transforms: save");
    add_our_save(&mut race, OURS, rows, true);
    add_our_save(&mut race, UNCHECKED, rows, false);
    add_our_save(&mut race, REORDERED, &reordered, true);
    add_memcpy(&mut race, rows);
    add_peers(&mut race, Work::Save, rows.len(), options);
    let results = options.run(race)?;
    table.compare(&results, UNCHECKED, results.fastest(PEERS), Some(1.15));
    table.compare(&results, OURS, UNCHECKED, Some(1.3));
    table.compare(&results, REORDERED, "memcpy", Some(1.4));
    Some(())
}

/// Waits for its save when it is dropped, which is off the clock.
struct Pending(SaveHandle);

impl Drop for Pending {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

/// Times what an autosave costs the game's thread.
fn autosave(rows: &Vec<Transform>, options: &Options, table: &mut Table) -> Option<()> {
    let (folder, saver) = (tempfile::tempdir().unwrap(), Saver::new());
    let slot = SaveSlot::new(folder.path().join(OURS)).backups(2);
    let save = || {
        let mut writer = saver.writer();
        writer.add("root", rows).unwrap();
        Pending(saver.save(&slot, writer))
    };
    let is_saved =
        |saving: &Pending| saving.0.wait().is_ok() && relayout::load(slot.path()).ok().as_ref() == Some(rows);
    let mut race = Race::new("transforms: an autosave, on the game's thread");
    race.add(OURS, save, is_saved);
    add_memcpy(&mut race, rows);
    table.compare(&options.run(race)?, OURS, "memcpy", Some(1.3));
    Some(())
}

fn load_into(rows: &Vec<Transform>, options: &Options, table: &mut Table) -> Option<()> {
    let [checked, unchecked] = [true, false].map(|checksums| save(Bytes::new(), rows, checksums));
    let mut race = Race::new("transforms: `load_into`");
    add_our_load_into(&mut race, OURS, &checked, stale(rows), rows);
    add_our_load_into(&mut race, UNCHECKED, &unchecked, stale(rows), rows);
    add_memcpy(&mut race, rows);
    table.compare(&options.run(race)?, OURS, UNCHECKED, Some(1.3));
    Some(())
}

fn load(rows: &Vec<Transform>, options: &Options, table: &mut Table) -> Option<()> {
    let bytes = save(Bytes::new(), rows, true);
    let mut race = Race::new("transforms: load");
    add_our_load(&mut race, OURS, &bytes, rows);
    add_threaded_load(&mut race, &bytes, rows);
    add_peers(&mut race, Work::Load, rows.len(), options);
    let results = options.run(race)?;
    table.compare(&results, OURS, results.fastest(PEERS), target(options, 0.85));
    table.compare(&results, THREADED, results.fastest(PEERS), target(options, 0.6));
    Some(())
}

fn rkyv_bytes(len: usize) -> rkyv::util::AlignedVec {
    rkyv::to_bytes::<Failure>(&peers::workloads::transforms(len)).unwrap()
}

fn migrate_by_hand(bytes: &[u8]) -> Vec<Edited> {
    let old = rkyv::access::<rkyv::Archived<Vec<peers::workloads::Transform>>, Failure>(bytes).unwrap();
    old.iter().map(|old| Edited::by_hand(old.entity, old.position, old.rotation)).collect()
}

fn edits(rows: &Vec<Transform>, options: &Options, table: &mut Table) -> Option<()> {
    let (ours, theirs) = (save(Bytes::new(), rows, true), rkyv_bytes(rows.len()));
    let edited = Vec::from_iter(rows.iter().map(Edited::from));
    let mut race = Race::new("transforms: four edits");
    add_our_load(&mut race, OURS, &ours, &edited);
    add_threaded_load(&mut race, &ours, &edited);
    race.add(BY_HAND, || migrate_by_hand(&theirs), |loaded| *loaded == edited);
    let results = options.run(race)?;
    table.compare(&results, OURS, BY_HAND, target(options, 0.9));
    table.compare(&results, THREADED, BY_HAND, target(options, 0.6));
    Some(())
}

fn file(rows: &Vec<Transform>, options: &Options, table: &mut Table) -> Option<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(OURS);
    relayout::save(&path, rows).unwrap();
    let mut race = Race::new("transforms: load a cached file");
    add_file_loads(&mut race, &path, rows);
    add_peers(&mut race, Work::LoadFile(folder.path()), rows.len(), options);
    let results = options.run(race)?;
    table.compare(&results, OURS, "rkyv", target(options, 1.0));
    table.compare(&results, THREADED, "rkyv", target(options, 0.6));
    table.compare(&results, OURS, results.fastest(&PEERS[1..]), None);
    add_peak(table, &results, size_of_val(&rows[..]));
    Some(())
}

fn file_edits(rows: &Vec<Transform>, options: &Options, table: &mut Table) -> Option<()> {
    let (folder, edited) = (tempfile::tempdir().unwrap(), Vec::from_iter(rows.iter().map(Edited::from)));
    let (ours, theirs) = (folder.path().join(OURS), folder.path().join("rkyv"));
    relayout::save(&ours, rows).unwrap();
    peers::write(&theirs, &rkyv_bytes(rows.len()));
    let mut race = Race::new("transforms: four edits of a cached file");
    add_file_loads(&mut race, &ours, &edited);
    race.add(BY_HAND, || migrate_by_hand(&peers::map(&theirs)), |loaded| *loaded == edited);
    let results = options.run(race)?;
    table.compare(&results, OURS, BY_HAND, target(options, 1.0));
    table.compare(&results, THREADED, BY_HAND, None);
    add_peak(table, &results, size_of_val(&edited[..]));
    Some(())
}

/// Opens a save and reads its title, as a menu does. Both saves have the same managers.
fn title(_: &Vec<Transform>, options: &Options, table: &mut Table) -> Option<()> {
    const SMALL: &str = "1 MiB";
    const MANAGERS: usize = 8;
    let folder = tempfile::tempdir().unwrap();
    let mut race = Race::new("transforms: the title of a save of 1 GiB").repeats(100);
    for (name, bytes) in [(OURS, options.len(1 << 30)), (SMALL, 1 << 20)] {
        let (path, rows) = (folder.path().join(name), transforms(bytes / MANAGERS / size_of::<Transform>()));
        let mut writer = Writer::create(&path).unwrap();
        (0..MANAGERS).for_each(|index| writer.add(&format!("region {index}"), &rows).unwrap());
        writer.add("title", &String::from("The docks")).unwrap();
        writer.finish().unwrap();
        let read = move || ArchiveFile::open(&path).unwrap().load::<String>("title").unwrap();
        race.add(name, read, |title| title == "The docks");
    }
    table.compare(&options.run(race)?, OURS, SMALL, Some(2.0));
    Some(())
}

/// The peak is that of the heap, so it leaves out the pages of a mapped file.
fn add_peak(table: &mut Table, results: &Results, value: usize) {
    let [peak, value] = [results.usage(OURS).peak, value].map(|bytes| bytes as f64 / 1e6);
    let work = format!("{}, peak memory", results.title);
    table.add(&work, &format!("{peak:.1} MB"), &format!("the value: {value:.1} MB"), peak / value, Some(1.1));
}
