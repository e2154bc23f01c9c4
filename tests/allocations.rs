//! How much memory loads and registries really allocate.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use relayout::{Archive, ArchiveFile, ErrorKind, Limits, Registry, Relayout, Writer};

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
    static LIVE: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: both methods pass their arguments on to `System`, which meets the trait's requirements.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        LIVE.set(LIVE.get() + layout.size() as isize);
        PEAK.set(PEAK.get().max(LIVE.get()));
        // SAFETY: the caller promises that the layout's size is not zero.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.set(LIVE.get() - layout.size() as isize);
        // SAFETY: the caller promises that `alloc`, and so `System`, returned the pointer for this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The bytes that it takes to restore `count` unknown managers and then deal with each of them.
fn cost_of_managers(count: usize) -> usize {
    let mut writer = Writer::new();
    (0..count).for_each(|index| writer.add(&format!("old{index}"), &vec![0u32; 100]).unwrap());
    let archive = Archive::from_owned(writer.finish().unwrap()).unwrap();

    let (before, mut registry) = (ALLOCATED.get(), <Registry>::new());
    registry.restore(&archive).unwrap();
    for index in 0..count {
        let (old, new) = (format!("old{index}"), format!("new{index}"));
        let list = Box::new(Vec::<u64>::new());
        match index % 4 {
            0 => assert!(!registry.insert(&old, list).unwrap().has_loss()),
            1 => assert!(!registry.alias(&new, &old).unwrap().insert(&new, list).unwrap().has_loss()),
            2 => assert!(registry.insert(&new, list).unwrap().has_loss()),
            _ => registry.discard(&old).unwrap(),
        }
    }
    assert_eq!(registry.carried().count(), count / 4);
    ALLOCATED.get() - before
}

#[test]
fn claiming_and_discarding_carried_managers_is_linear() {
    let (few, many) = (cost_of_managers(100), cost_of_managers(800));
    assert!(many < 9 * few, "{few} bytes for 100 managers, and {many} for 800");
}

/// Returns the result of `work`, and the most bytes that it held at once.
fn peak_of<R>(work: impl FnOnce() -> R) -> (R, u64) {
    let before = LIVE.get();
    PEAK.set(before);
    (work(), (PEAK.get() - before) as u64)
}

#[test]
fn a_file_is_loaded_with_little_more_memory_than_its_value() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slot.rly");
    let mut writer = Writer::create(&path).unwrap();
    writer.add("root", &vec![(7u32, true); 400_000]).unwrap();
    writer.add("title", &String::from("docks")).unwrap();
    writer.finish().unwrap();

    let (same, peak) = peak_of(|| relayout::load::<Vec<(u32, bool)>>(&path).unwrap());
    assert!(peak < size_of_val(&*same) as u64 * 11 / 10, "{peak}");
    let (wider, peak) = peak_of(|| relayout::load::<Vec<(u64, bool)>>(&path).unwrap());
    assert!(peak < size_of_val(&*wider) as u64 * 11 / 10, "{peak}");
    let (title, peak) = peak_of(|| ArchiveFile::open(&path).unwrap().load::<String>("title").unwrap());
    assert!(title == "docks" && peak < 16 << 10, "{peak}");
}

#[test]
fn a_slice_is_saved_without_a_copy() {
    let (folder, rows) = (tempfile::tempdir().unwrap(), vec![7u64; 1 << 20]);
    let path = folder.path().join("rows.rly");
    let adapted = relayout::Adapted::<_, relayout::AsIs>::from_slice(&rows);
    for (saved, peak) in [peak_of(|| relayout::save(&path, &rows[..])), peak_of(|| relayout::save(&path, adapted))] {
        saved.unwrap();
        assert!(peak < size_of_val(&rows[..]) as u64 / 4, "{peak} bytes");
    }
}

/// What the docs allow a load to take beyond its limit, for a schema, a plan and a report.
const UNCOUNTED: u64 = 768 << 10;

/// Checks that a load is refused under any limit that is below what it really takes.
#[track_caller]
fn counts_its_memory<N: Relayout>(old: &impl Relayout) {
    let bytes = relayout::to_bytes(old).unwrap();
    let load = |limit| Archive::from_bytes(&bytes).unwrap().limits(Limits::new().memory(limit, 0)).load::<N>("root");
    let (loaded, peak) = peak_of(|| load(u64::MAX));
    assert!(loaded.is_ok() && peak > 2 * UNCOUNTED, "{peak} bytes");
    assert_eq!(load(peak - UNCOUNTED).err().map(|error| error.kind()), Some(ErrorKind::Limit), "{peak} bytes");
    assert!(load(8 * peak).is_ok(), "{peak} bytes");
}

#[test]
fn small_collections_and_shared_pointers_count_in_full() {
    type Row = [u64; 16];
    for len in [1u8, 8, 12] {
        let pairs = vec![Vec::from_iter((0..len).map(|key| (key, Row::default()))); 20_000 / (len as usize + 3)];
        let maps = Vec::from_iter(pairs.iter().map(|pairs| BTreeMap::from_iter(pairs.iter().copied())));
        counts_its_memory::<Vec<BTreeMap<u8, Row>>>(&maps);
        counts_its_memory::<Vec<HashMap<u8, Row>>>(&maps);
        counts_its_memory::<Vec<BTreeMap<u16, Row>>>(&pairs);
        counts_its_memory::<Vec<BTreeSet<(u8, Row)>>>(&pairs);
        counts_its_memory::<Vec<HashSet<(u8, Row)>>>(&pairs);
    }
    counts_its_memory::<Vec<Rc<u8>>>(&vec![Box::new(1u8); 100_000]);
    counts_its_memory::<Vec<Rc<u16>>>(&vec![1u8; 100_000]);
    counts_its_memory::<Vec<Rc<str>>>(&vec![String::from("a"); 100_000]);
}

#[cfg(feature = "slotmap-1")]
#[test]
fn slot_maps_count_in_full() {
    use slotmap::{DefaultKey, DenseSlotMap, SecondaryMap, SlotMap, SparseSecondaryMap};
    type Row = [u64; 15];
    // With its first slot, the large map is one longer than the vector that slotmap has doubled.
    for (len, copies) in [(1, 10_000), (4, 4000), (1 << 15, 1)] {
        let mut map = SlotMap::new();
        let keys = Vec::from_iter((0..len).map(|_| map.insert(Row::default())));
        let marks = SecondaryMap::from_iter(keys.iter().map(|&key| (key, Row::default())));
        let (maps, marks) = (vec![map; copies], vec![marks; copies]);
        counts_its_memory::<Vec<SlotMap<DefaultKey, Row>>>(&maps);
        counts_its_memory::<Vec<DenseSlotMap<DefaultKey, Row>>>(&maps);
        counts_its_memory::<Vec<SlotMap<DefaultKey, [u128; 15]>>>(&maps);
        counts_its_memory::<Vec<SecondaryMap<DefaultKey, Row>>>(&marks);
        counts_its_memory::<Vec<SparseSecondaryMap<DefaultKey, Row>>>(&marks);
    }
}

/// An archive of one byte under a valid schema, whose nodes are given as stored.
fn with_schema(count: u32, nodes: &[u8]) -> Vec<u8> {
    let schema = [&count.to_le_bytes(), nodes].concat();
    let template = relayout::to_bytes(&0u8).unwrap();
    let (header, entry) = (&template[..72], &template[template.len() - 70..]);
    let mut file = [header, &schema].concat();
    file.resize(file.len().next_multiple_of(16) + 1, 0);
    let directory = file.len();
    file.extend(entry);
    let mut put = |at: usize, bytes: &[u8]| file[at..at + bytes.len()].copy_from_slice(bytes);
    put(directory, blake3::Hasher::new().update(b"relayout layout 1").update(&schema).finalize().as_bytes());
    put(directory + 52, &(schema.len() as u32).to_le_bytes());
    put(directory + 56, &crc32fast::hash(&schema).to_le_bytes());
    put(16, &(directory as u64 + 70).to_le_bytes());
    put(24, &(directory as u64).to_le_bytes());
    for (at, covered) in [(64, directory..directory + 70), (68, 0..68)] {
        let checksum = crc32fast::hash(&file[covered]);
        file[at..at + 4].copy_from_slice(&checksum.to_le_bytes());
    }
    file
}

#[test]
fn a_parsed_schema_counts_against_the_limit() {
    let file = with_schema(100_000, &[1; 100_000]);
    let load = |limit| Archive::from_bytes(&file).unwrap().limits(Limits::new().memory(limit, 0)).load::<u16>("root");
    let (loaded, needed) = peak_of(|| load(u64::MAX));
    assert_eq!(loaded.unwrap(), 0);
    let (refused, peak) = peak_of(|| load(needed / 2));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Limit);
    assert!(peak <= needed / 2 + UNCOUNTED, "{peak} of {needed} bytes");
}

#[test]
fn verifying_keeps_no_schema() {
    let file = with_schema(10_000, &[1; 10_000]);
    let archive = Archive::from_bytes(&file).unwrap();
    let before = LIVE.get();
    archive.manager("root").unwrap().verify().unwrap();
    assert_eq!(LIVE.get(), before);
}

/// A snapshot and a restore of a world whose values have changed allocate nothing once they are warm.
#[cfg(all(feature = "bevy-0_20", feature = "hecs-0_11"))]
mod rollback {
    use bevy_ecs::prelude::{ChildOf, Component, Resource, World};
    use bevy_ecs_0_20 as bevy_ecs;

    use super::*;

    #[derive(Component, Relayout)]
    struct Position([f32; 3], u8, u64);

    #[derive(Component, Relayout)]
    struct Padded(u8, u64, bool, Option<u16>);

    #[derive(Resource, Relayout)]
    struct Tick(u32);

    fn assert_warm_frames_allocate_nothing(mut frame: impl FnMut(&mut Archive<'_>)) {
        let mut ring = [Archive::default(), Archive::default()];
        (0..6).for_each(|number| frame(&mut ring[number % 2]));
        let before = ALLOCATED.get();
        ring.iter_mut().for_each(frame);
        assert_eq!(ALLOCATED.get() - before, 0);
    }

    #[test]
    fn in_hecs() {
        let (mut world, mut registry) = (hecs_0_11::World::new(), relayout::ecs::hecs_0_11::Registry::new());
        registry.component::<Position>("position").unwrap().component::<Padded>("padded").unwrap();
        let all = Vec::from_iter((0..1000).map(|_| world.spawn((Position([0.0; 3], 1, 2), Padded(1, 2, true, None)))));
        assert_warm_frames_allocate_nothing(|snapshot| {
            registry.snapshot(&mut world, snapshot).unwrap();
            for &entity in all.iter().step_by(100) {
                let (position, padded) = world.query_one_mut::<(&mut Position, &mut Padded)>(entity).unwrap();
                (position.0[1], padded.3) = (1.0, Some(3));
            }
            registry.restore(&mut world, snapshot).unwrap();
            assert_eq!(world.get::<&Padded>(all[100]).unwrap().3, None);
        });
    }

    #[test]
    fn in_bevy() {
        let (mut world, mut registry) = (World::new(), relayout::ecs::bevy_0_20::Registry::new());
        registry.component::<Position>("position").unwrap().component::<Padded>("padded").unwrap();
        registry.resource::<Tick>("tick").unwrap();
        world.insert_resource(Tick(0));
        let root = world.spawn_empty().id();
        let child = || (Position([0.0; 3], 1, 2), Padded(1, 2, true, None), ChildOf(root));
        let all = Vec::from_iter((0..1000).map(|_| world.spawn(child()).id()));
        assert_warm_frames_allocate_nothing(|snapshot| {
            registry.snapshot(&world, snapshot).unwrap();
            world.resource_mut::<Tick>().0 += 1;
            for &entity in all.iter().step_by(100) {
                world.get_mut::<Position>(entity).unwrap().0[1] = 1.0;
                world.get_mut::<Padded>(entity).unwrap().3 = Some(3);
            }
            registry.restore(&mut world, snapshot).unwrap();
            assert_eq!((world.get::<Padded>(all[100]).unwrap().3, world.resource::<Tick>().0), (None, 0));
        });
    }
}
