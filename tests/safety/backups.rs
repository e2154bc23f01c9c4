//! The backups of a `SaveSlot`, and falling back to them.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use relayout::{ErrorKind, Limits, SaveSlot, Writer};

use crate::support::{assert_fails, backup, damage, generation, generation_bytes, kept, litter, slot, temporaries};

fn slot_after(path: &Path, backups: u8, saves: u64) -> SaveSlot {
    let slot = SaveSlot::new(path).backups(backups);
    (1..=saves).for_each(|number| slot.save(&generation_bytes(number)).unwrap());
    slot
}

fn make_too_new(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    bytes[8] = 2;
    let checksum = crc32fast::hash(&bytes[..68]);
    bytes[68..72].copy_from_slice(&checksum.to_le_bytes());
    fs::write(path, bytes).unwrap();
}

#[test]
fn the_last_saves_are_kept() {
    for (backups, expected) in [(0, &[6][..]), (1, &[6, 5]), (3, &[6, 5, 4, 3]), (255, &[6, 5, 4, 3, 2, 1])] {
        let (_folder, path) = slot();
        let opened = slot_after(&path, backups, 6).open().unwrap();
        assert!(opened.path == path && opened.passed_over.is_empty());
        assert_eq!(kept(&path), expected);
        assert_eq!(litter(&path).len(), expected.len() - 1);
    }
}

#[test]
fn opening_falls_back_and_says_why() {
    let (_folder, path) = slot();
    let slot = slot_after(&path, 4, 5);
    fs::remove_file(&path).unwrap();
    damage(&backup(&path, 1));
    fs::remove_file(backup(&path, 2)).unwrap();
    fs::write(backup(&path, 3), [0; 4096]).unwrap();

    let opened = slot.open().unwrap();
    assert_eq!((opened.archive.load::<u64>("generation").unwrap(), opened.path), (1, backup(&path, 4)));
    let reasons = Vec::from_iter(opened.passed_over.iter().map(|(path, error)| (path.clone(), error.kind())));
    let expected = [
        (path.clone(), ErrorKind::Io),
        (backup(&path, 1), ErrorKind::Damaged),
        (backup(&path, 3), ErrorKind::NotAnArchive),
    ];
    assert_eq!(reasons, expected);

    damage(&backup(&path, 4));
    assert_fails(slot.open(), ErrorKind::Damaged, "slot.rly.4");
}

#[test]
fn only_an_empty_slot_is_not_found() {
    let (_folder, path) = slot();
    let kind = |slot: &SaveSlot| io::Error::from(slot.open().unwrap_err()).kind();
    let slot = slot_after(&path, 2, 3);
    slot.delete().unwrap();
    slot.delete().unwrap();
    assert!(litter(&path).is_empty());
    assert_eq!(kind(&slot), io::ErrorKind::NotFound);
    fs::write(backup(&path, 2), "ruined").unwrap();
    assert_eq!(kind(&slot), io::ErrorKind::InvalidData);
}

#[test]
fn a_damaged_file_pushes_no_good_one_out() {
    let (_folder, path) = slot();
    let slot = slot_after(&path, 3, 4);
    damage(&path);
    slot.save(&generation_bytes(5)).unwrap();
    assert_eq!(kept(&path), [5, 3, 2, 1]);
    damage(&backup(&path, 2));
    slot.save(&generation_bytes(6)).unwrap();
    assert_eq!(kept(&path), [6, 5, 3, 1]);
}

#[test]
fn damage_is_found_without_a_checksum_if_it_breaks_the_structure() {
    let (_folder, path) = slot();
    let slot = slot_after(&path, 1, 1);
    let mut writer = Writer::new().checksums(false);
    writer.add("level", &String::from("docks")).unwrap();
    let mut bytes = writer.finish().unwrap();
    slot.save(&bytes).unwrap();
    let at = bytes.windows(5).position(|text| text == b"docks").unwrap();
    bytes[at + 1] = 0xc3;
    fs::write(&path, &bytes).unwrap();
    assert_eq!(slot.open().unwrap().path, backup(&path, 1));
}

#[test]
fn a_save_that_is_too_new_is_reported_and_kept() {
    let (_folder, path) = slot();
    let slot = slot_after(&path, 2, 2);
    make_too_new(&path);
    let too_new = fs::read(&path).unwrap();
    assert_fails(slot.open(), ErrorKind::TooNew, "format version 2");

    slot.save(&generation_bytes(3)).unwrap();
    assert!(fs::read(backup(&path, 1)).unwrap() == too_new);
    damage(&path);
    assert_fails(slot.open(), ErrorKind::TooNew, "the checksum is wrong");
}

#[test]
fn a_save_that_is_past_a_limit_or_does_not_fit_is_not_passed_over() {
    let (_folder, path) = slot();
    let slot = slot_after(&path, 1, 1);
    let mut writer = Writer::new().checksums(false).limits(Limits::new().memory(u64::MAX, 0));
    writer.add("generation", &String::from("two")).unwrap();
    writer.add("rows", &vec![(); 1 << 26]).unwrap();
    slot.save(&writer.finish().unwrap()).unwrap();

    let opened = slot.open().unwrap();
    assert_eq!(opened.path, path);
    assert_fails(opened.archive.load::<u64>("generation"), ErrorKind::Incompatible, "generation");
    assert_fails(opened.archive.load::<Vec<()>>("rows"), ErrorKind::Limit, "rows");
}

#[test]
fn bytes_that_are_no_whole_archive_are_not_saved() {
    let (_folder, path) = slot();
    let slot = slot_after(&path, 1, 2);
    let mut bytes = generation_bytes(3);
    bytes[5000] ^= 1;
    assert_fails(slot.save(&bytes), ErrorKind::Damaged, "rows");
    assert_fails(slot.save(&[]), ErrorKind::NotAnArchive, "empty");
    assert_eq!(kept(&path), [2, 1]);
}

#[test]
fn only_the_temporary_files_of_dead_writers_are_removed() {
    let (folder, path) = slot();
    let leave = |name: &str, content: &str, minutes: u64| {
        let path = folder.path().join(name);
        fs::write(&path, content).unwrap();
        let file = File::options().write(true).open(&path).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60 * minutes)).unwrap();
        path
    };
    let mut live = Writer::create(folder.path().join("other.rly")).unwrap();
    live.add("rows", &vec![7u64; 100_000]).unwrap();
    let paused = File::options().write(true).open(&temporaries(&path)[0]).unwrap();
    paused.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30)).unwrap();
    drop(paused);

    let stale = [
        leave(".relayout-save-0123456789abcdef.tmp", "half", 2),
        leave(".relayout-save-1123456789abcdef.tmp", "", 2),
        leave(".relayout-0123456789abcdef.tmp", "half", 25 * 60),
    ];
    let spared = [
        leave(".relayout-save-2123456789abcdef.tmp", "", 0),
        leave(".relayout-1123456789abcdef.tmp", "half", 2),
        leave(".relayout-notes.tmp", "mine", 25 * 60),
    ];
    slot_after(&path, 0, 1);
    assert!(stale.iter().all(|path| !path.exists()) && spared.iter().all(|path| path.exists()));
    live.finish().unwrap();
}

#[test]
#[cfg(unix)]
fn backups_lie_beside_the_file_that_a_link_names() {
    let ((_folder, path), (_other, link)) = (slot(), slot());
    std::os::unix::fs::symlink(&path, &link).unwrap();
    let slot = slot_after(&link, 1, 2);
    assert!(link.is_symlink() && litter(&link).is_empty());
    damage(&path);
    assert_eq!(slot.open().unwrap().path, backup(&path, 1));
}

/// Windows may refuse to replace a file that is open all the time, which sharing.rs tests.
#[test]
#[cfg(unix)]
fn a_reader_always_finds_the_newest_finished_save() {
    use std::sync::atomic::{AtomicU64, Ordering};
    let (_folder, path) = slot();
    let (slot, finished) = (slot_after(&path, 2, 1), AtomicU64::new(1));
    std::thread::scope(|scope| {
        let saving = scope.spawn(|| {
            for number in 2..30 {
                slot.save(&generation_bytes(number)).unwrap();
                finished.store(number, Ordering::SeqCst);
            }
        });
        while !saving.is_finished() {
            assert!(finished.load(Ordering::SeqCst) <= generation(&path));
        }
    });
}
