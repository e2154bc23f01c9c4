//! What saving does to the file, its folder and its other users.

use std::panic::{self, AssertUnwindSafe};
use std::{fs, thread};

use relayout::{Adapter, Archive, Context, Error, ErrorKind, Relayout, Result, Writer};

use crate::support::{assert_fails, child, generation, litter, map, save_generation, slot};

const FAILS: u8 = 1;
const PANICS: u8 = 2;

struct Trap;

impl Adapter<u8> for Trap {
    type Stored = u8;

    fn store(value: &u8, _: &Context<'_>) -> Result<u8> {
        assert_ne!(*value, PANICS, "the adapter panics");
        if *value == FAILS { Err(Error::custom("the adapter fails")) } else { Ok(*value) }
    }

    fn load(stored: u8, _: &Context<'_>) -> Result<u8> {
        Ok(stored)
    }
}

#[derive(Relayout)]
struct Trapped {
    before: Vec<u8>,
    #[relayout(with = Trap)]
    trap: u8,
}

/// Goes wrong after `len` bytes were written.
fn trapped(len: usize, trap: u8) -> Trapped {
    Trapped { before: vec![0xee; len], trap }
}

#[test]
fn a_failed_add_leaves_no_trace() {
    let write = |mut writer: Writer<'_>, fail_after: Option<usize>| {
        for name in ["first", "second", "third"] {
            if let Some(len) = fail_after {
                assert_fails(writer.add(name, &trapped(len, FAILS)), ErrorKind::Incompatible, "the adapter fails");
            }
            if name != "third" {
                writer.add(name, &name.repeat(3)).unwrap();
                assert_fails(writer.add(name, &0u8), ErrorKind::Misuse, name);
            }
        }
        writer.finish().unwrap()
    };
    let expected = write(Writer::new(), None);
    let (_folder, path) = slot();
    // The longest has reached the file by the time it fails.
    for len in [0, 1000, 2 << 20] {
        assert!(write(Writer::new(), Some(len)) == expected);
        write(Writer::create(&path).unwrap(), Some(len));
        assert!(fs::read(&path).unwrap() == *expected, "{len}");
    }
}

#[test]
fn a_failure_a_panic_or_a_drop_keeps_the_old_save_and_leaves_no_litter() {
    let (_folder, path) = slot();
    save_generation(&path, 1).unwrap();
    let check = || assert_eq!((generation(&path), litter(&path)), (1, vec![]));

    assert_fails(relayout::save(&path, &trapped(1 << 20, FAILS)), ErrorKind::Incompatible, "root.trap");
    check();
    assert!(panic::catch_unwind(|| relayout::save(&path, &trapped(1 << 20, PANICS))).is_err());
    check();

    let mut writer = Writer::create(&path).unwrap();
    writer.add("rows", &trapped(1 << 20, 0)).unwrap();
    assert_eq!(litter(&path).len(), 1);
    drop(writer);
    check();

    let mut writer = Writer::create(&path).unwrap();
    assert!(panic::catch_unwind(AssertUnwindSafe(|| writer.add("rows", &trapped(1 << 20, PANICS)))).is_err());
    assert_fails(writer.add("more", &1u8), ErrorKind::Misuse, "cannot go on");
    assert_fails(writer.finish(), ErrorKind::Misuse, "nothing was saved");
    check();
}

#[test]
fn writers_to_one_path_leave_one_whole_archive() {
    let (_folder, path) = slot();
    let [mut first, mut second] = [(); 2].map(|()| Writer::create(&path).unwrap());
    first.add("root", &vec![1u8; 1 << 20]).unwrap();
    second.add("root", &vec![2u8]).unwrap();
    first.finish().unwrap();
    second.finish().unwrap();
    assert_eq!(relayout::load::<Vec<u8>>(&path).unwrap(), [2]);

    thread::scope(|scope| {
        for writer in 0..3 {
            let path = &path;
            scope.spawn(move || {
                for _ in 0..5 {
                    save_generation(path, writer).unwrap();
                    assert!(generation(path) < 3);
                }
            });
        }
    });
    assert!(litter(&path).is_empty());
}

#[test]
#[cfg_attr(windows, ignore = "Windows may refuse to replace a mapped file, so sharing.rs tests this there")]
fn a_mapping_keeps_its_old_values() {
    let (_folder, path) = slot();
    save_generation(&path, 1).unwrap();
    let old = map(&path).unwrap();
    let rows = old.view::<Vec<u64>>("rows").unwrap();

    let mut writer = Writer::create(&path).unwrap();
    writer.add("rows", &vec![2u64]).unwrap();
    writer.keep_rest(&old).unwrap();
    writer.finish().unwrap();

    assert!(rows.len() == 40_000 && rows.iter().all(|row| *row == 1));
    let new = Archive::open(&path).unwrap();
    assert_eq!((new.load::<Vec<u64>>("rows").unwrap(), new.load::<u64>("generation").unwrap()), (vec![2], 1));
}

#[test]
fn an_io_error_names_the_path() {
    let (folder, path) = slot();
    let lost = folder.path().join("no such folder").join("slot.rly");
    assert_fails(Archive::open(&path), ErrorKind::Io, path.to_str().unwrap());
    assert_fails(map(&path), ErrorKind::Io, path.to_str().unwrap());
    assert_fails(relayout::save(&lost, &1u8), ErrorKind::Io, lost.to_str().unwrap());
    assert_fails(relayout::save(folder.path(), &1u8), ErrorKind::Io, "it is a folder");
    assert!(litter(&path).is_empty());
}

#[test]
fn the_longest_file_name_works() {
    let (folder, _) = slot();
    let path = folder.path().join("n".repeat(255));
    save_generation(&path, 1).unwrap();
    assert_eq!(generation(&path), 1);
}

#[test]
fn a_bare_name_works_even_if_the_current_folder_changes() {
    if let Some(name) = child::argument() {
        let mut writer = Writer::create(name).unwrap();
        writer.add("root", &5u8).unwrap();
        std::env::set_current_dir("elsewhere").unwrap();
        writer.finish().unwrap();
        return;
    }
    let (folder, path) = slot();
    fs::create_dir(folder.path().join("elsewhere")).unwrap();
    let test = "saving::a_bare_name_works_even_if_the_current_folder_changes";
    child::assert_passes(child::command(&[], test, "slot.rly").current_dir(&folder));
    assert_eq!(relayout::load::<u8>(&path).unwrap(), 5);
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
    use std::path::Path;

    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().mode() & 0o7777
    }

    #[test]
    fn permissions_are_kept_and_a_new_file_gets_the_usual_ones() {
        let (_other, usual) = slot();
        fs::write(&usual, "").unwrap();
        let (_folder, path) = slot();
        save_generation(&path, 0).unwrap();
        assert_eq!(mode(&path), mode(&usual));

        for wanted in [0o600, 0o666, 0o750, 0o444] {
            fs::set_permissions(&path, PermissionsExt::from_mode(wanted)).unwrap();
            let writer = Writer::create(&path).unwrap();
            assert_eq!(mode(&litter(&path)[0]), wanted);
            writer.finish().unwrap();
            assert_eq!(mode(&path), wanted);
        }
    }

    #[test]
    fn a_symlink_keeps_pointing_at_the_save() {
        let (folder, link) = slot();
        let (middle, target) = (folder.path().join("cloud/middle"), folder.path().join("real.rly"));
        fs::create_dir(folder.path().join("cloud")).unwrap();
        symlink("cloud/middle", &link).unwrap();
        symlink("../real.rly", &middle).unwrap();
        // The links dangle at first.
        for next in [1, 2] {
            save_generation(&link, next).unwrap();
            assert!(link.is_symlink() && middle.is_symlink());
            assert_eq!((generation(&link), generation(&target)), (next, next));
        }
    }

    #[test]
    fn a_loop_of_links_or_a_pipe_is_not_replaced() {
        let (_folder, path) = slot();
        symlink("slot.rly", &path).unwrap();
        assert_fails(relayout::save(&path, &1u8), ErrorKind::Io, "symbolic links");

        let (_folder, pipe) = slot();
        assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        assert_fails(relayout::save(&pipe, &1u8), ErrorKind::Io, "not a regular file");
        thread::scope(|scope| {
            scope.spawn(|| fs::write(&pipe, relayout::to_bytes(&vec![3u8; 600_000]).unwrap()).unwrap());
            assert!(relayout::load::<Vec<u8>>(&pipe).unwrap() == vec![3; 600_000]);
        });
    }
}
