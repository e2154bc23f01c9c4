//! The order, the results and the memory of saves in the background.

use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use relayout::SaveOutcome::{Superseded, Written};
use relayout::{Archive, Compression, ErrorKind, SaveHandle, SaveSlot, Saver, Writer};

use crate::support::{assert_fails, autosave, generation, generation_bytes, kept, litter, save_generation, slot};

/// A saver whose thread is stuck in a save beside `path` until the sender is dropped, as on a slow disk.
fn stuck_saver(path: &Path) -> (Saver, Sender<()>) {
    let ((release, released), (arrive, arrived)) = (mpsc::channel(), mpsc::channel());
    let released = Mutex::new(released);
    let saver = Saver::new().compression(move |name| {
        assert_ne!(name, "bomb", "the choice panics");
        if name == "gate" {
            arrive.send(()).unwrap();
            released.lock().unwrap().recv().unwrap_err();
        }
        Compression::None
    });
    let mut writer = saver.writer();
    writer.add("gate", &0u8).unwrap();
    saver.save(&SaveSlot::new(path.with_file_name("gate.rly")), writer);
    arrived.recv().unwrap();
    (saver, release)
}

#[test]
fn a_save_equals_that_of_a_writer_and_its_buffer_is_lent_again() {
    fn is_shared<T: Send + Sync>() {}
    is_shared::<(Saver, SaveHandle, SaveSlot)>();

    let ((_folder, path), saver) = (slot(), Saver::new());
    let saving = autosave(&saver, &SaveSlot::new(&path), 1);
    assert_eq!((saving.wait().unwrap(), saving.poll().unwrap().unwrap()), (Written, Written));
    assert!(std::fs::read(&path).unwrap() == *generation_bytes(1));
    assert!(saver.writer().finish().unwrap().capacity() > 320_000);
}

#[test]
fn a_waiting_save_is_superseded_only_once_the_newer_one_is_written() {
    let (_folder, path) = slot();
    let ((saver, release), slot) = (stuck_saver(&path), SaveSlot::new(&path).backups(2));
    let saves = [1, 2, 3].map(|number| autosave(&saver, &slot, number));
    assert!(saves.iter().all(|saving| saving.poll().is_none()));
    drop(release);
    assert_eq!(saves.map(|saving| saving.wait().unwrap()), [Superseded, Superseded, Written]);
    assert_eq!(kept(&path), [3]);
}

#[test]
fn a_replaced_save_has_the_error_of_the_newer_one() {
    let (folder, path) = slot();
    let ((saver, release), slot) = (stuck_saver(&path), SaveSlot::new(folder.path().join("missing/slot.rly")));
    let saves = [1, 2].map(|number| autosave(&saver, &slot, number));
    drop(release);
    for saving in saves {
        assert_fails(saving.wait(), ErrorKind::Io, "missing");
        assert_eq!(std::io::Error::from(saving.wait().unwrap_err()).kind(), std::io::ErrorKind::NotFound);
    }
}

#[test]
fn two_spellings_of_a_path_keep_their_order() {
    let (folder, path) = slot();
    std::fs::create_dir(folder.path().join("inner")).unwrap();
    let [plain, winding] = [path.clone(), folder.path().join("inner/../slot.rly")].map(SaveSlot::new);
    let (saver, release) = stuck_saver(&path);
    let saves = [autosave(&saver, &plain, 1), autosave(&saver, &winding, 2), autosave(&saver, &plain, 3)];
    drop(release);
    assert_eq!(saves.map(|saving| saving.wait().unwrap()), [Superseded, Superseded, Written]);
    assert_eq!(generation(&path), 3);
}

#[test]
fn a_waiting_save_loses_to_any_later_change_of_its_slot() {
    type Change = fn(&SaveSlot);
    let changes: [(Change, &[u64]); 4] = [
        (|slot| slot.save(&generation_bytes(2)).unwrap(), &[2]),
        (|slot| save_generation(slot.path(), 2).unwrap(), &[2]),
        (|slot| assert_eq!(autosave(&Saver::new(), slot, 2).wait().unwrap(), Written), &[2]),
        (|slot| slot.delete().unwrap(), &[]),
    ];
    for (change, expected) in changes {
        let (_folder, path) = slot();
        let ((saver, release), slot) = (stuck_saver(&path), SaveSlot::new(&path).backups(1));
        let older = autosave(&saver, &slot, 1);
        change(&slot);
        drop(release);
        assert_eq!(older.wait().unwrap(), Superseded);
        assert_eq!(kept(&path), expected);
    }
}

#[test]
fn a_full_backlog_holds_the_caller_and_dropping_finishes_the_work() {
    let (folder, path) = slot();
    let (saver, release) = stuck_saver(&path);
    let (saver, (queue, queued)) = (Arc::new(saver.backlog(800_000)), mpsc::channel());
    let paths = Vec::from_iter((0..6).map(|number| folder.path().join(number.to_string())));
    thread::scope(|scope| {
        scope.spawn(|| {
            for (path, number) in paths.iter().zip(0..) {
                autosave(&saver, &SaveSlot::new(path), number);
                queue.send(number).unwrap();
            }
        });
        assert!(queued.iter().take(2).eq([0, 1]));
        assert!(queued.recv_timeout(Duration::from_millis(100)).is_err(), "a third save of 320 kB was queued");
        drop(release);
    });
    drop(saver);
    assert!(paths.iter().map(|path| generation(path)).eq(0..6));
}

#[test]
fn a_panic_is_an_error_and_the_saver_goes_on() {
    let (_folder, path) = slot();
    let ((saver, _), slot) = (stuck_saver(&path), SaveSlot::new(&path));
    let mut writer = saver.writer();
    writer.add("bomb", &0u8).unwrap();
    assert_fails(saver.save(&slot, writer).wait(), ErrorKind::Incompatible, "the choice panics");
    assert_eq!(litter(&path).len(), 1);
    assert_eq!(autosave(&saver, &slot, 1).wait().unwrap(), Written);
}

#[test]
fn a_writer_to_a_file_is_refused() {
    let (_folder, path) = slot();
    let saving = Saver::new().save(&SaveSlot::new(&path), Writer::create(&path).unwrap());
    assert_fails(saving.poll().unwrap(), ErrorKind::Misuse, "`Saver::writer`");
    assert!(!path.exists() && litter(&path).is_empty());
}

#[test]
fn only_an_error_that_no_handle_returned_is_logged() {
    static LOGGED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    struct Logger;
    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }
        fn log(&self, record: &log::Record<'_>) {
            LOGGED.lock().unwrap().push(record.args().to_string());
        }
        fn flush(&self) {}
    }
    log::set_logger(&Logger).unwrap();
    log::set_max_level(log::LevelFilter::Error);

    let ((folder, _), saver) = (slot(), Saver::new());
    let save = |name: &str| autosave(&saver, &SaveSlot::new(folder.path().join(name).join("slot.rly")), 1);
    let (_, seen, kept) = (drop(save("early-drop")), save("seen-error"), save("late-drop"));
    seen.wait().unwrap_err();
    drop((saver, seen, kept));
    let count = |name| LOGGED.lock().unwrap().iter().filter(|line| line.contains(name)).count();
    assert_eq!(["early-drop", "seen-error", "late-drop"].map(count), [1, 0, 1]);
}

#[test]
fn damage_in_a_copied_manager_gets_no_right_checksum() {
    let ((_folder, path), saver) = (slot(), Saver::new());
    let mut bytes = generation_bytes(1);
    bytes[5000] ^= 1;
    let old = Archive::from_bytes(&bytes).unwrap();
    assert_fails(Writer::new().reencode(&old, |_| Compression::None), ErrorKind::Damaged, "rows");
    let mut writer = saver.writer();
    writer.keep_rest(&old).unwrap();
    assert_fails(saver.save(&SaveSlot::new(&path), writer).wait(), ErrorKind::Damaged, "rows");
}

#[cfg(feature = "lz4")]
mod compressed {
    use relayout::{Limits, Relayout};

    use super::*;

    fn rows_only(name: &str) -> Compression {
        if name == "rows" { Compression::Lz4 } else { Compression::None }
    }

    #[test]
    fn each_manager_gets_its_compression_and_reencoding_takes_it_off() {
        let (_folder, path) = slot();
        autosave(&Saver::new().compression(rows_only), &SaveSlot::new(&path), 1).wait().unwrap();
        let saved = Archive::open(&path).unwrap();
        assert!(saved.managers().map(|manager| manager.compression().unwrap()).eq(["none", "lz4"]));

        let reencoded = |old: &Archive<'_>, choose: fn(&str) -> Compression| {
            let mut writer = Writer::new();
            writer.reencode(old, choose).unwrap();
            Archive::from_owned(writer.finish().unwrap()).unwrap()
        };
        let plain = reencoded(&saved, |_| Compression::None);
        assert!(plain.as_bytes() == &*generation_bytes(1));
        assert!(reencoded(&plain, rows_only).as_bytes() == saved.as_bytes());
    }

    #[test]
    #[cfg(feature = "zstd")]
    fn columns_come_out_as_they_do_from_a_writer() {
        let (_folder, path) = slot();
        let rows = Vec::from_iter((0..9000u32).map(|id| (id, format!("actor number {}", id % 7))));
        let (saver, mut direct) = (Saver::new().compression(|_| Compression::Columns), Writer::new());
        let mut writer = saver.writer();
        writer.add("rows", &rows).unwrap();
        saver.save(&SaveSlot::new(&path), writer).wait().unwrap();
        direct.add_compressed("rows", &rows, Compression::Columns).unwrap();
        let saved = SaveSlot::new(&path).open().unwrap().archive;
        assert!(saved.as_bytes() == &*direct.finish().unwrap());
        assert_eq!(saved.manager("rows").unwrap().compression(), Some("columns"));
    }

    #[test]
    fn a_manager_is_not_compressed_past_the_memory_limit() {
        /// It takes 64 times as much memory as it stores, which no schema shows.
        #[derive(Relayout, Clone, Default)]
        struct Cached {
            id: u32,
            #[relayout(skip)]
            _cache: [[u32; 9]; 7],
        }
        let ((_folder, path), limits) = (slot(), Limits::new().memory(1 << 20, 64));
        let saver = Saver::new().compression(|_| Compression::Lz4);
        let mut writer = saver.writer().limits(limits);
        writer.add("cached", &vec![Cached::default(); 20_000]).unwrap();
        writer.add("small", &vec![0u32; 20_000]).unwrap();
        writer.add("large", &vec![0u32; 1 << 20]).unwrap();
        saver.save(&SaveSlot::new(&path), writer).wait().unwrap();
        let saved = Archive::open(&path).unwrap().limits(limits);
        assert!(saved.managers().map(|manager| manager.compression().unwrap()).eq(["none", "lz4", "none"]));
        assert_eq!(saved.load::<Vec<Cached>>("cached").unwrap().len(), 20_000);

        let mut writer = Writer::new().limits(limits);
        writer.reencode(&saved, |name| if name == "large" { Compression::Lz4 } else { Compression::None }).unwrap();
        let again = Archive::from_owned(writer.finish().unwrap()).unwrap().limits(limits);
        assert_eq!(again.load::<Vec<u32>>("large").unwrap().len(), 1 << 20);
    }
}
