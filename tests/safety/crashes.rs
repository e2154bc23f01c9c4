//! A saving process whose system calls strace watches, makes fail, or cuts off by a kill.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::{self, Output};
use std::thread;

use relayout::ErrorKind;

use crate::support::{child, generation, litter, save_generation, slot};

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
    let Err(error) = saved else { process::exit(0) };
    // In one write, so that strace does not fail this too.
    io::stderr().write_all(error.to_string().as_bytes()).unwrap();
    process::exit(if error.kind() == ErrorKind::Io { SAVE_FAILED } else { 1 })
}

/// Saves generation 2 under strace, and returns the calls that touched the folder of `path`.
fn traced_save(path: &Path, options: &[&str]) -> (Output, Vec<String>) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let calls = "trace=/^(p?write.*|f(data)?sync|rename.*|unlink.*|f?truncate)$";
    let strace = [&["strace", "-f", "-qq", "-y", "-e", calls, "-o", log.path().to_str().unwrap()], options].concat();
    let output = child::command(&strace, TRACED_TEST, path).output().unwrap();
    let folder = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
    let log = fs::read_to_string(log.path()).unwrap();
    let calls = log.lines().filter(|line| line.contains(folder));
    (output, calls.map(|line| line.split_once(' ').unwrap().1.trim_start().to_owned()).collect())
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
