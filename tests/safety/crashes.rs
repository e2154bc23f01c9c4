//! A saving process whose system calls strace watches, makes fail, or cuts off by a kill.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::{self, Output};
use std::thread;

use relayout::{ErrorKind, SaveSlot, Saver};

use crate::support::{
    autosave, backup, child, damage, generation, generation_bytes, kept, litter, save_generation, slot,
};

/// strace counts each thread's calls apart, and fails the nth of all of them. So the saving thread
/// first makes more writes than the harness's thread ever does.
const IDLE_WRITES: usize = 20;
const SAVE_FAILED: i32 = 7;
const TRACED_TEST: &str = "crashes::a_save_writes_then_syncs_then_renames_then_syncs_the_folder";

fn save_in_child(path: &Path) -> ! {
    let saved = thread::scope(|scope| {
        let save = || {
            let mut null = File::options().write(true).open("/dev/null").unwrap();
            (0..IDLE_WRITES).for_each(|_| null.write_all(b".").unwrap());
            save_generation(path, 2)
        };
        scope.spawn(save).join().unwrap()
    });
    exit_with(saved)
}

fn exit_with(saved: relayout::Result<()>) -> ! {
    let Err(error) = saved else { process::exit(0) };
    // In one write, so that strace does not fail this too.
    io::stderr().write_all(error.to_string().as_bytes()).unwrap();
    process::exit(if error.kind() == ErrorKind::Io { SAVE_FAILED } else { 1 })
}

/// Saves generation 2 under strace, and returns the calls that touched the folder of `path`.
fn traced_save(path: &Path, options: &[&str]) -> (Output, Vec<String>) {
    trace(TRACED_TEST, "trace=/^(p?write.*|f(data)?sync|rename.*|unlink.*|f?truncate)$", path, options).0
}

/// Runs a test under strace. Also returns, for each call on the folder, how many of its name its thread had made by then.
fn trace(test: &str, calls: &str, path: &Path, options: &[&str]) -> ((Output, Vec<String>), Vec<usize>) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let strace = [&["strace", "-f", "-qq", "-y", "-e", calls, "-o", log.path().to_str().unwrap()], options].concat();
    // The loader would make many calls in a search of the folders that Cargo lists.
    let output = child::command(&strace, test, path).env_remove("LD_LIBRARY_PATH").output().unwrap();
    let folder = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
    let log = fs::read_to_string(log.path()).unwrap();
    let (mut counts, mut calls, mut ranks) = (HashMap::new(), Vec::new(), Vec::new());
    for (thread, call) in log.lines().map(|line| line.split_once(' ').unwrap()) {
        let call = call.trim_start();
        if call.starts_with(char::is_alphabetic) {
            let count = counts.entry((thread, name(call))).or_insert(0);
            *count += 1;
            if call.contains(folder) {
                calls.push(call.to_owned());
                ranks.push(*count);
            }
        }
    }
    ((output, calls), ranks)
}

fn name(call: &str) -> &str {
    call.split_once('(').unwrap().0
}

#[test]
#[cfg_attr(emulated, ignore = "strace would watch the emulator")]
fn a_save_writes_then_syncs_then_renames_then_syncs_the_folder() {
    if let Some(path) = child::argument() {
        save_in_child(&path);
    } else if child::lacks("strace") {
        return;
    }
    let (_folder, path) = slot();
    save_generation(&path, 1).unwrap();
    let (output, calls) = traced_save(&path, &[]);
    assert!(output.status.success(), "{output:?}");
    assert_eq!(generation(&path), 2);

    let [writes @ .., sync, rename, sync_folder] = &calls[..] else { panic!("{calls:#?}") };
    let on_temporary = |call: &str| call.contains("/.relayout-");
    assert!(writes.len() > 2 && writes.iter().all(|call| name(call) == "write" && on_temporary(call)), "{calls:#?}");
    assert!(name(sync) == "fsync" && on_temporary(sync), "{calls:#?}");
    assert!(rename.starts_with("rename") && on_temporary(rename) && rename.contains("/slot.rly"), "{calls:#?}");
    assert!(name(sync_folder) == "fsync" && !on_temporary(sync_folder), "{calls:#?}");
}

#[test]
#[cfg_attr(emulated, ignore = "strace would watch the emulator")]
fn failing_or_dying_at_each_call_leaves_the_old_save_or_the_new() {
    if child::lacks("strace") {
        return;
    }
    let (_folder, path) = slot();
    let (_, calls) = traced_save(&path, &[]);
    assert!(calls.len() > 5, "{calls:#?}");
    for (index, call) in calls.iter().map(|call| name(call)).enumerate() {
        let idle = if call == "write" { IDLE_WRITES } else { 0 };
        let nth = idle + calls[..=index].iter().filter(|other| name(other) == call).count();
        // Only the folder's sync comes after the rename.
        let expected = if index == calls.len() - 1 { 2 } else { 1 };
        for fault in ["error=ENOSPC", "signal=KILL"] {
            let (_folder, path) = slot();
            save_generation(&path, 1).unwrap();
            let (output, _) = traced_save(&path, &["-e", &format!("inject={call}:{fault}:when={nth}")]);
            assert_eq!(generation(&path), expected, "{call} {nth} {fault}");
            if fault == "signal=KILL" {
                assert_eq!(output.status.code(), None, "{call} {nth}: {output:?}");
            } else {
                assert_eq!(output.status.code(), Some(SAVE_FAILED), "{call} {nth}: {output:?}");
                assert!(String::from_utf8_lossy(&output.stderr).contains(path.to_str().unwrap()), "{output:?}");
                assert!(litter(&path).is_empty(), "{call} {nth}");
            }
        }
    }
}

#[test]
#[cfg_attr(emulated, ignore = "strace would watch the emulator")]
fn a_folder_that_cannot_be_synced_does_not_fail_the_save() {
    if child::lacks("strace") {
        return;
    }
    for error in ["EOPNOTSUPP", "EINVAL"] {
        let (_folder, path) = slot();
        let (output, calls) = traced_save(&path, &["-e", &format!("inject=fsync:error={error}:when=2")]);
        assert!(output.status.success() && calls.last().unwrap().contains(error), "{output:?}\n{calls:#?}");
        assert_eq!(generation(&path), 2);
    }
}

const SAVER_TEST: &str = "crashes::failing_or_dying_at_each_call_of_a_saver_loses_no_finished_save";
const FILE_CALLS: &str = "trace=%file,%desc";

/// Saves generation 5 in the background. Before that, the saver's thread makes more of each call than the other threads
/// ever do, so that a fault that is meant for it hits no other.
fn autosave_in_child(path: &Path) -> ! {
    let saver = Saver::new().compression(|name| {
        for _ in (0..40).filter(|_| name == "idle") {
            let mut null = File::options().read(true).write(true).open("/dev/null").unwrap();
            assert_eq!((null.write(b".").unwrap(), io::Read::read(&mut null, &mut [0]).unwrap()), (1, 0));
            null.metadata().and_then(|_| fs::read_dir("/")).unwrap();
            std::os::unix::fs::FileExt::read_at(&null, &mut [0], 0).unwrap();
        }
        relayout::Compression::None
    });
    let (idle, mut writer) = (SaveSlot::new(path.parent().unwrap().with_file_name("idle.rly")), saver.writer());
    writer.add("idle", &0u8).unwrap();
    saver.save(&idle, writer).wait().unwrap();
    exit_with(autosave(&saver, &SaveSlot::new(path).backups(3), 5).wait().map(drop))
}

/// A folder with generations 4 to 1 in a slot. It lies in another folder, which takes the child's idle save.
fn full_slot() -> (tempfile::TempDir, SaveSlot) {
    let (outer, _) = slot();
    let path = outer.path().join("traced-folder/slot.rly");
    fs::create_dir(path.parent().unwrap()).unwrap();
    fs::write(&path, generation_bytes(4)).unwrap();
    (1..=3).for_each(|number| fs::write(backup(&path, number), generation_bytes(4 - u64::from(number))).unwrap());
    (outer, SaveSlot::new(path).backups(3))
}

/// Makes each call of a save on its folder fail in turn, and kills the process at each. `check` gets the slot, and
/// whether the save said that it had finished. `always` are further options of strace.
fn break_each_call(prepare: fn(&Path), always: &[&str], check: fn(&SaveSlot, bool)) {
    let run = |options: &[&str]| {
        let (folder, slot) = full_slot();
        prepare(slot.path());
        (trace(SAVER_TEST, FILE_CALLS, slot.path(), &[always, options].concat()), slot, folder)
    };
    let (((output, calls), ranks), slot, _folder) = run(&[]);
    assert!(output.status.success() && calls.len() > 20, "{output:?}\n{calls:#?}");
    check(&slot, true);
    // A dev build of std checks each descriptor with `fcntl` before it closes it, and panics if `closedir` fails.
    let is_of_std = |call: &str| name(call) == "fcntl" || (name(call) == "close" && call.contains("folder>"));
    let mut runs = 0;
    for (call, nth) in calls.iter().zip(ranks).filter(|(call, _)| !call.contains("INJECTED")) {
        // A kill at a call that changes nothing leaves what a kill at the next call does.
        let changes = ["write", "fsync", "rename", "link", "unlink", "fch"].iter().any(|start| call.starts_with(start));
        let faults = [(!is_of_std(call)).then_some("error=EIO"), changes.then_some("signal=KILL")];
        for fault in faults.into_iter().flatten() {
            let (((output, hit), _), slot, _folder) =
                run(&["-e", &format!("inject={}:{fault}:when={nth}", name(call))]);
            let is_hit = hit.iter().any(|other| name(other) == name(call) && other.contains("EIO"));
            let expected: &[_] = if fault == "signal=KILL" { &[None] } else { &[Some(0), Some(SAVE_FAILED)] };
            println!("{fault} at {call}");
            assert!(expected.contains(&output.status.code()) && (is_hit || fault == "signal=KILL"), "{output:?}");
            check(&slot, output.status.success());
            runs += 1;
        }
    }
    println!("{runs} faults at {} calls", calls.len());
}

fn has_the_old_save_or_the_new(slot: &SaveSlot, has_finished: bool) {
    assert!(slot.open().unwrap().passed_over.is_empty());
    let mut left = kept(slot.path());
    left.dedup();
    assert!(left == [5, 4, 3, 2] || (!has_finished && left.starts_with(&[4, 3, 2])), "{left:?}");
    slot.save(&generation_bytes(6)).unwrap();
    assert_eq!(kept(slot.path())[1..], left[..3]);
}

#[test]
#[cfg_attr(emulated, ignore = "strace would watch the emulator")]
fn failing_or_dying_at_each_call_of_a_saver_loses_no_finished_save() {
    if let Some(path) = child::argument() {
        autosave_in_child(&path);
    } else if !child::lacks("strace") {
        break_each_call(|_| {}, &[], has_the_old_save_or_the_new);
    }
}

/// `.ci/kills` breaks each call. Otherwise only the save without a fault is checked.
#[test]
#[cfg_attr(emulated, ignore = "strace would watch the emulator")]
fn a_saver_copes_with_no_hard_links_and_with_a_damaged_save() {
    if child::lacks("strace") {
        return;
    }
    let no_links = ["-e", "inject=linkat:error=EPERM"];
    let (_folder, slot) = full_slot();
    assert!(trace(SAVER_TEST, FILE_CALLS, slot.path(), &no_links).0.0.status.success());
    has_the_old_save_or_the_new(&slot, true);
    if std::env::var_os("RELAYOUT_TEST_KILLS").is_some() {
        break_each_call(|_| {}, &no_links, has_the_old_save_or_the_new);
        break_each_call(damage, &[], |slot, has_finished| {
            assert_eq!([1, 2, 3].map(|number| generation(&backup(slot.path(), number))), [3, 2, 1]);
            let found: u64 = slot.open().unwrap().archive.load("generation").unwrap();
            assert!(found == 5 || (found == 3 && !has_finished));
        });
    }
}

#[test]
#[cfg_attr(emulated, ignore = "strace would watch the emulator")]
fn a_save_that_may_not_be_read_is_not_passed_over() {
    if let Some(path) = child::argument() {
        exit_with(SaveSlot::new(path).backups(3).open().map(drop));
    } else if !child::lacks("strace") {
        let (_folder, slot) = full_slot();
        let denied = ["-P", slot.path().to_str().unwrap(), "-e", "inject=openat:error=EACCES"];
        let ((output, _), _) =
            trace("crashes::a_save_that_may_not_be_read_is_not_passed_over", FILE_CALLS, slot.path(), &denied);
        assert_eq!(output.status.code(), Some(SAVE_FAILED), "{output:?}");
    }
}

#[test]
#[cfg_attr(emulated, ignore = "strace would watch the emulator")]
fn a_saver_that_gets_no_thread_saves_at_once() {
    if let Some(path) = child::argument() {
        exit_with(autosave(&Saver::new(), &SaveSlot::new(path), 5).poll().unwrap().map(drop));
    } else if !child::lacks("strace") {
        let ((_folder, path), no_threads) = (slot(), ["-e", "inject=/^clone:error=EAGAIN"]);
        let ((output, _), _) =
            trace("crashes::a_saver_that_gets_no_thread_saves_at_once", "trace=/^clone", &path, &no_threads);
        assert!(output.status.success(), "{output:?}");
        assert_eq!(generation(&path), 5);
    }
}
