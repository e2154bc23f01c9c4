//! Saving and opening on Windows while something else holds the file.
//!
//! Windows 10 on NTFS can replace a file that is open with all sharing modes. Other file systems and
//! Wine 8 cannot, so the tests of such a file accept either outcome, and check each in full.

use std::error::Error as _;
use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use relayout::{Archive, ErrorKind, Writer};

use crate::support::{assert_fails, generation, litter, map, save_generation, slot};

const ERROR_SHARING_VIOLATION: i32 = 32;
const FILE_SHARE_READ_AND_WRITE: u32 = 3;

/// Opens the file as a virus scanner may, so that nothing else can use it.
fn hold(path: &Path) -> File {
    File::options().read(true).share_mode(0).open(path).unwrap()
}

/// Runs `work`, and closes the file soon after that has begun.
fn while_briefly_held<T>(held: File, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        scope.spawn(move || {
            thread::sleep(Duration::from_millis(100));
            drop(held);
        });
        work()
    })
}

#[test]
fn opening_mapping_and_saving_wait_for_a_scanner() {
    let (_folder, path) = slot();
    save_generation(&path, 1).unwrap();
    assert_eq!(while_briefly_held(hold(&path), || generation(&path)), 1);
    assert_eq!(while_briefly_held(hold(&path), || map(&path)).unwrap().load::<u64>("generation").unwrap(), 1);
    while_briefly_held(hold(&path), || save_generation(&path, 2)).unwrap();
    assert_eq!((generation(&path), litter(&path)), (2, vec![]));
}

#[test]
fn a_file_that_stays_held_gives_advice_and_keeps_the_old_save() {
    let (_folder, path) = slot();
    save_generation(&path, 1).unwrap();
    let held = hold(&path);
    let error = Archive::open(&path).err().unwrap();
    assert_eq!(
        error.source().unwrap().downcast_ref::<io::Error>().unwrap().raw_os_error(),
        Some(ERROR_SHARING_VIOLATION)
    );
    assert_fails(Err::<(), _>(error), ErrorKind::Io, "virus scanner");
    assert_fails(save_generation(&path, 2), ErrorKind::Io, "save again later");
    drop(held);
    assert_eq!((generation(&path), litter(&path)), (1, vec![]));
}

#[test]
fn an_opened_archive_does_not_hold_its_file() {
    let (_folder, path) = slot();
    save_generation(&path, 1).unwrap();
    let old = Archive::open(&path).unwrap();
    drop(hold(&path));
    save_generation(&path, 2).unwrap();
    assert_eq!((old.load::<u64>("generation").unwrap(), generation(&path)), (1, 2));
}

#[test]
fn a_mapped_file_is_replaced_or_the_error_says_to_drop_the_archive() {
    let (_folder, path) = slot();
    save_generation(&path, 1).unwrap();
    let old = map(&path).unwrap();
    let saved = save_generation(&path, 2);
    assert_eq!(generation(&path), if saved.is_ok() { 2 } else { 1 });
    if saved.is_err() {
        assert_fails(saved, ErrorKind::Io, "Drop each `Archive` that maps it");
    }
    assert!(old.view::<Vec<u64>>("rows").unwrap().iter().all(|row| *row == 1));

    // The advice works.
    let mut writer = Writer::create(&path).unwrap();
    writer.keep_rest(&old).unwrap();
    drop(old);
    writer.finish().unwrap();
    assert_eq!((generation(&path), litter(&path)), (1, vec![]));
}

#[test]
fn a_read_only_file_is_kept_and_named_as_such() {
    let (_folder, path) = slot();
    save_generation(&path, 1).unwrap();
    let writable = fs::metadata(&path).unwrap().permissions();
    let mut read_only = writable.clone();
    read_only.set_readonly(true);
    fs::set_permissions(&path, read_only).unwrap();
    // Wine 8 would replace a read-only file, so there it is also held, which makes the rename fail.
    let held = cfg!(emulated).then(|| hold(&path));
    assert_fails(save_generation(&path, 2), ErrorKind::Io, "The file is read-only");
    drop(held);
    assert_eq!((generation(&path), litter(&path)), (1, vec![]));
    fs::set_permissions(&path, writable).unwrap();
}

#[test]
fn a_temporary_file_that_a_scanner_is_reading_is_still_deleted() {
    let (_folder, path) = slot();
    let writer = Writer::create(&path).unwrap();
    let held = File::options().read(true).share_mode(FILE_SHARE_READ_AND_WRITE).open(&litter(&path)[0]).unwrap();
    while_briefly_held(held, || drop(writer));
    assert!(litter(&path).is_empty());
}
