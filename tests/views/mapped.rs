//! `Archive::slice_mut`, and the checksums of a mapped file.
#![allow(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use relayout::{Archive, ErrorKind, HintKind, Writer};
use tempfile::TempDir;

use crate::{Mood, Unit, units};

/// A saved file. One test at a time has one, since only so many mapped archives of a process keep their files open.
fn saved(write: impl FnOnce(&mut Writer)) -> (PathBuf, (TempDir, MutexGuard<'static, ()>)) {
    static TURN: Mutex<()> = Mutex::new(());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("world.rly");
    let mut writer = Writer::create(&path).unwrap();
    write(&mut writer);
    writer.finish().unwrap();
    (path, (folder, TURN.lock().unwrap_or_else(PoisonError::into_inner)))
}

fn world(writer: &mut Writer) {
    writer.add("name", &"docks".to_owned()).unwrap();
    writer.add("units", &units(1000)).unwrap();
    writer.add("none", &units(0)).unwrap();
}

fn map(path: &Path) -> Archive<'static> {
    // SAFETY: each test has a folder of its own, and writes to a file in place only while it is not mapped.
    unsafe { Archive::map(path) }.unwrap()
}

#[test]
fn changes_stay_private() {
    let (path, _keep) = saved(world);
    let (before, archive) = (fs::read(&path).unwrap(), map(&path));
    let (mut first, second) =
        (archive.slice_mut::<Unit>("units").unwrap(), archive.slice_mut::<Unit>("units").unwrap());
    assert!(first.is_in_place() && first.report().hints().is_empty());
    (&mut first).into_iter().for_each(|unit| unit.mood = Mood::Angry);
    assert_eq!(*archive.slice::<Unit>("units").unwrap(), units(1000));
    assert!(archive.slice_mut::<Unit>("none").is_ok_and(|none| none.is_empty() && none.is_in_place()));
    drop(archive);

    assert_eq!(second.into_vec(), units(1000));
    assert!(std::thread::spawn(move || first.iter().all(|unit| unit.mood == Mood::Angry)).join().unwrap());
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[cfg(unix)]
#[test]
fn rows_are_saved_over_their_own_file_and_live_on() {
    let (path, _keep) = saved(world);
    let archive = map(&path);
    let (mut rows, mut expected) = (archive.slice_mut::<Unit>("units").unwrap(), units(1000));
    for step in [3, 999] {
        (rows[step].id, expected[step].id) = (77, 77);
        relayout::save(&path, &rows).unwrap();
        assert_eq!(fs::read(&path).unwrap(), *relayout::to_bytes(&expected).unwrap());
    }
    // The archive still maps the file that it opened.
    let again = archive.slice_mut::<Unit>("units").unwrap();
    assert!(again.is_in_place() && *again == units(1000));
}

#[test]
fn an_archive_in_memory_gives_a_copy() {
    let (path, _keep) = saved(world);
    let rows = Archive::open(&path).unwrap().slice_mut::<Unit>("units").unwrap();
    assert_eq!((rows.is_in_place(), rows.report().hints()[0].kind), (false, HintKind::NotMapped));
    assert_eq!(*rows, units(1000));
}

#[cfg(feature = "lz4")]
#[test]
fn a_compressed_manager_is_unpacked() {
    let (path, _keep) =
        saved(|writer| writer.add_compressed("units", &units(1000), relayout::Compression::Lz4).unwrap());
    let archive = map(&path);
    assert_eq!(archive.slice::<Unit>("units").unwrap().in_place(), Some(&units(1000)[..]));
    let rows = archive.slice_mut::<Unit>("units").unwrap();
    assert_eq!((&*rows, rows.report().hints()[0].kind), (&units(1000)[..], HintKind::NotMapped));
}

#[test]
fn many_mapped_archives_do_not_use_up_file_handles() {
    let (path, _keep) = saved(world);
    let archives = Vec::from_iter((0..2000).map(|_| map(&path)));
    let last = archives[1999].slice_mut::<Unit>("units").unwrap();
    assert_eq!((&*last, last.is_in_place()), (&units(1000)[..], false));
    drop(archives);
    assert!(map(&path).slice_mut::<Unit>("units").unwrap().is_in_place());
}

#[test]
fn the_checksum_is_checked_on_request() {
    let (path, _keep) = saved(|writer| writer.add("root", &vec![0x7777_7777u32; 100]).unwrap());
    let mut bytes = fs::read(&path).unwrap();
    let first = bytes.windows(8).position(|window| window == [0x77; 8]).unwrap();
    bytes[first] = 0;
    fs::write(&path, bytes).unwrap();

    assert_eq!(map(&path).slice_mut::<u32>("root").unwrap()[0], 0x7777_7700);
    for archive in [map(&path).check_content(), Archive::open(&path).unwrap()] {
        assert_eq!(archive.slice::<u32>("root").unwrap_err().kind(), ErrorKind::Damaged);
        assert_eq!(archive.slice_mut::<u32>("root").unwrap_err().kind(), ErrorKind::Damaged);
        assert_eq!(archive.view::<Vec<u32>>("root").unwrap_err().kind(), ErrorKind::Damaged);
        assert_eq!(archive.part("root").unwrap_err().kind(), ErrorKind::Damaged);
    }
}

#[test]
fn the_checksum_is_checked_for_rows_that_are_copied() {
    #[derive(relayout::Relayout)]
    #[repr(C, align(4096))]
    struct Page([u8; 4096]);
    let (path, _kept) = saved(|writer| {
        writer.add("pages", &vec![Page([7; 4096])]).unwrap();
    });
    let mut bytes = fs::read(&path).unwrap();
    bytes[2000] ^= 1;
    fs::write(&path, bytes).unwrap();

    // The rows follow the header, so they are not aligned for a `Page`.
    assert_eq!(map(&path).slice::<Page>("pages").err().map(|error| error.kind()), Some(ErrorKind::Damaged));
}

#[test]
fn the_checksum_is_checked_for_rows_that_cannot_be_mapped_again() {
    let (path, _kept) = saved(|writer| {
        writer.add("heights", &vec![7u8; 4096]).unwrap();
    });
    let mut bytes = fs::read(&path).unwrap();
    bytes[2000] ^= 1;
    fs::write(&path, bytes).unwrap();

    let archives = Vec::from_iter((0..65).map(|_| map(&path)));
    assert!(archives[0].slice_mut::<u8>("heights").unwrap().is_in_place());
    assert_eq!(archives[64].slice_mut::<u8>("heights").err().map(|error| error.kind()), Some(ErrorKind::Damaged));
}
