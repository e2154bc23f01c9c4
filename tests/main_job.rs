//! Save managers, map them, read them in place, and load them after an edit.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use relayout::{Archive, ErrorKind, Policy, Relayout, Writer};

thread_local!(static ALLOCATED: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocated_by<R>(work: impl FnOnce() -> R) -> usize {
    let before = ALLOCATED.get();
    work();
    ALLOCATED.get() - before
}

#[derive(Relayout, rkyv::Archive, rkyv::Serialize, Clone, Debug, PartialEq)]
struct Transform {
    entity: u32,
    position: [f32; 3],
    rotation: [f32; 4],
    scale: [f32; 3],
}

fn transforms(len: u32) -> Vec<Transform> {
    let row = |n| Transform {
        entity: n,
        position: [n as f32, 1.0, 2.0],
        rotation: [0.0, 0.5, 0.0, n as f32],
        scale: [3.0; 3],
    };
    (0..len).map(row).collect()
}

#[derive(Relayout, rkyv::Archive, rkyv::Serialize, Clone, Debug, PartialEq)]
enum Mood {
    Calm,
    Angry(u8, u64),
    Hunting { target: Box<(String,)> },
}

#[derive(Relayout, rkyv::Archive, rkyv::Serialize, Clone, Debug, PartialEq)]
struct Actor {
    name: String,
    mood: Mood,
    leader: Option<u32>,
    items: Vec<(u16, u8)>,
    wide: Vec<u128>,
    outcome: Result<char, std::time::Duration>,
}

fn actors(len: usize) -> Vec<Actor> {
    let actor = |n: usize| Actor {
        name: "n".repeat(n % 80),
        mood: [Mood::Calm, Mood::Angry(1, n as u64), Mood::Hunting { target: Box::new(("t".repeat(n % 13),)) }][n % 3]
            .clone(),
        leader: n.is_multiple_of(2).then_some(n as u32),
        items: vec![(n as u16, 2); n % 5],
        wide: vec![7; n % 2],
        outcome: if n.is_multiple_of(4) { Ok('é') } else { Err(std::time::Duration::from_millis(n as u64)) },
    };
    (0..len).map(actor).collect()
}

#[test]
fn a_mapped_view_lies_in_the_mapping_and_allocates_nothing_that_grows() {
    let folder = tempfile::tempdir().unwrap();
    let allocated = [1000, 1000, 1_000_000].map(|len| {
        let path = folder.path().join("world.rly");
        relayout::save(&path, &transforms(len)).unwrap();
        allocated_by(|| {
            // SAFETY: nothing else knows the temporary folder.
            let archive = unsafe { Archive::map(&path) }.unwrap();
            let view = archive.view::<Vec<Transform>>("root").unwrap();
            let (mapping, rows) = (archive.as_bytes().as_ptr_range(), view.as_ptr_range());
            assert!(view.is_in_place() && mapping.start <= rows.start.cast() && rows.end.cast() <= mapping.end);
            assert_eq!(view[len as usize - 1].rotation[3], (len - 1) as f32);
        })
    });
    assert_eq!(allocated[1], allocated[2]);
    assert!(allocated[2] < 4096, "{allocated:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_bytes_of_a_mapped_archive_are_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mapped.rly");
    relayout::save(&path, &transforms(10)).unwrap();
    // SAFETY: nothing else knows the temporary folder.
    let archive = unsafe { Archive::map(&path) }.unwrap();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let line = maps.lines().find(|line| line.ends_with("mapped.rly")).unwrap();
    assert_eq!(usize::from_str_radix(line.split('-').next().unwrap(), 16), Ok(archive.as_bytes().as_ptr().addr()));
}

#[test]
fn rkyv_reads_our_blobs_and_writes_the_same_bytes() {
    use rkyv::rancor::Error;
    let (transforms, actors) = (transforms(500), actors(500));
    let mut writer = Writer::new();
    writer.add("transforms", &transforms).unwrap();
    writer.add("actors", &actors).unwrap();
    let archive = Archive::from_owned(writer.finish().unwrap()).unwrap();
    let blob = |name| archive.manager(name).unwrap().blob().unwrap();

    assert_eq!(rkyv::access::<rkyv::Archived<Vec<Transform>>, Error>(blob("transforms")).unwrap()[499].entity, 499);
    assert_eq!(rkyv::access::<rkyv::Archived<Vec<Actor>>, Error>(blob("actors")).unwrap()[79].name, actors[79].name);
    assert!(blob("transforms") == &*rkyv::to_bytes::<Error>(&transforms).unwrap());
    assert!(blob("actors") == &*rkyv::to_bytes::<Error>(&actors).unwrap());
}

#[test]
fn a_file_gets_the_bytes_that_memory_does() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("world.rly");
    let write = |mut writer: Writer<'_>| {
        writer.add("", &7u8).unwrap();
        writer.add("transforms", &transforms(30_000)).unwrap();
        writer.add("actors", &actors(20_000)).unwrap();
        writer.add("flags", &vec![(true, 1u32); 100_000]).unwrap();
        writer.add("noise", &("x".repeat(700_001), vec![1u64; 100_000])).unwrap();
        writer.finish().unwrap()
    };
    write(Writer::create(&path).unwrap());
    assert!(*write(Writer::new()) == std::fs::read(&path).unwrap());
    let archive = Archive::open(&path).unwrap();
    archive.verify().unwrap();
    assert!(archive.load::<Vec<Actor>>("actors").unwrap() == actors(20_000));
}

#[test]
fn four_edits() {
    #[derive(Relayout, Debug, PartialEq)]
    struct Edited {
        rotation: [f32; 4],
        #[relayout(default = 3)]
        layer: u32,
        #[relayout(alias = "position")]
        place: [f32; 3],
        entity: u64,
    }
    for len in [1, 1000] {
        let bytes = relayout::to_bytes(&transforms(len)).unwrap();
        let archive = Archive::from_bytes(&bytes).unwrap();
        let (rows, report) = archive.load_with::<Vec<Edited>>("root", Policy::Standard).unwrap();
        let by_hand = |old: Transform| Edited {
            rotation: old.rotation,
            layer: 3,
            place: old.position,
            entity: old.entity.into(),
        };
        assert_eq!(rows, Vec::from_iter(transforms(len).into_iter().map(by_hand)));
        assert!(report.changes().iter().all(|change| change.count == u64::from(len)));
        assert_eq!(report.changes().len(), 5, "{report}");
        assert!(report.losses().map(|loss| &loss.path).eq(["root[].scale"]));

        let view = archive.view::<Vec<Edited>>("root").unwrap();
        assert_eq!((view.is_in_place(), view[0].layer.to_native(), view.report()), (false, 3, &report));
        assert_eq!(archive.load_with::<Vec<Edited>>("root", Policy::Strict).unwrap_err().path(), "root[0].scale");
    }
}

#[test]
fn load_into_reuses_allocations() {
    let bytes = relayout::to_bytes(&(transforms(5000), actors(500))).unwrap();
    let archive = Archive::from_bytes(&bytes).unwrap();
    let mut state = (transforms(6000), actors(600));
    state.1.iter_mut().for_each(|actor| actor.name.push('!'));
    assert!(allocated_by(|| archive.load_into("root", &mut state).unwrap()) < 2048);
    assert!(state == (transforms(5000), actors(500)));

    let mut short = (transforms(3), actors(3));
    archive.load_into("root", &mut short).unwrap();
    assert!(short == state);
}

#[test]
fn bytes_are_read_at_any_alignment() {
    let bytes = relayout::to_bytes(&actors(9)).unwrap();
    for shift in 0..16 {
        let shifted = [&vec![0; shift][..], &bytes].concat();
        assert_eq!(relayout::from_bytes::<Vec<Actor>>(&shifted[shift..]).unwrap(), actors(9));
    }
    assert_eq!(Archive::from_bytes(&bytes).unwrap().as_bytes().as_ptr(), bytes.as_ptr());
}

#[test]
fn bad_input_names_its_cause() {
    let bytes = relayout::to_bytes(&transforms(3)).unwrap();
    let mut flipped = bytes.clone();
    flipped[bytes.len() - 100] ^= 1;
    let load = |bytes: &[u8]| relayout::from_bytes::<Vec<Transform>>(bytes).unwrap_err();
    for (error, kind, cause) in [
        (load(b"GIF89a, and then some"), ErrorKind::NotAnArchive, "magic number"),
        (load(&bytes[..100]), ErrorKind::Damaged, "cut short"),
        (load(&flipped), ErrorKind::Damaged, "root: its content is damaged"),
        (
            Archive::from_bytes(&bytes).unwrap().load::<u8>("actors").unwrap_err(),
            ErrorKind::Missing,
            "its managers: `root`",
        ),
        (
            relayout::from_bytes::<Vec<Actor>>(&bytes).unwrap_err(),
            ErrorKind::Incompatible,
            "shares no field with Actor",
        ),
        (Writer::new().add("relayout.mine", &1u8).unwrap_err(), ErrorKind::Misuse, "reserved"),
        (relayout::load::<u8>("no/such.rly").unwrap_err(), ErrorKind::Io, "no/such.rly"),
    ] {
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
    }
}

#[test]
fn threads_may_share_what_holds_no_borrow_of_a_load() {
    fn shared<T: Send + Sync>() {}
    shared::<(relayout::Error, relayout::Report, relayout::Bytes, Archive<'_>, Writer<'_>)>();
    let archive = Archive::from_owned(relayout::to_bytes(&actors(9)).unwrap()).unwrap();
    let view = archive.view::<Vec<Actor>>("root").unwrap();
    let len = std::thread::scope(|scope| {
        scope.spawn(|| view.len() + archive.load::<Vec<Actor>>("root").unwrap().len()).join()
    });
    assert_eq!(len.unwrap(), 18);
}

#[test]
fn a_default_that_fails_midway_leaks_no_row() {
    use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
    static LIVE: AtomicIsize = AtomicIsize::new(0);

    #[derive(Relayout)]
    struct Counted(#[relayout(skip, default = LIVE.fetch_add(1, Relaxed))] isize);
    impl Drop for Counted {
        fn drop(&mut self) {
            LIVE.fetch_sub(1, Relaxed);
        }
    }
    fn counted(context: &relayout::Context<'_>) -> relayout::Result<Counted> {
        match context.get::<AtomicIsize>()?.fetch_sub(1, Relaxed) {
            1.. => Ok(Counted(LIVE.fetch_add(1, Relaxed))),
            _ => Err(relayout::Error::custom("none left")),
        }
    }
    #[derive(Relayout)]
    struct Old {
        name: String,
        kept: Counted,
    }
    #[derive(Relayout)]
    struct New {
        kept: Counted,
        #[relayout(from_context = counted)]
        added: Counted,
        name: String,
    }
    let row = |n: u32| Old { name: n.to_string().repeat(9), kept: Counted(LIVE.fetch_add(1, Relaxed)) };
    let bytes = relayout::to_bytes(&Vec::from_iter((0..500).map(row))).unwrap();
    let load = |left| Archive::from_bytes(&bytes).unwrap().context(&AtomicIsize::new(left)).load::<Vec<New>>("root");

    assert!(load(333).is_err_and(|error| error.path().ends_with("].added")));
    assert_eq!(LIVE.load(Relaxed), 0);
    let rows = load(500).unwrap();
    assert!(rows.iter().all(|row| row.kept.0 != row.added.0));
    assert_eq!((LIVE.load(Relaxed), &*rows[499].name), (1000, &*"499".repeat(9)));
}
