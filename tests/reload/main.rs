//! Real dynamic libraries, built from successive versions of one game and reloaded in one process.
#![cfg(any(target_os = "linux", windows))]
#![allow(unsafe_code)]

mod builds;
mod policy;
#[path = "../common/process.rs"]
mod process;
mod thread_locals;

use std::env;
use std::ffi::{OsStr, c_void};
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use builds::{Builds, load, mapped, open};
use libloading::Library;
use relayout::reload::{Entry, Host};
use relayout::{Archive, Bytes, ErrorKind};

const EDITS: [&str; 6] = ["added", "reordered", "widened", "inserted", "weather", "no_score"];

/// Mappings and resident memory belong to the whole process, so the tests take turns.
fn builds() -> MutexGuard<'static, Builds> {
    static BUILDS: LazyLock<Mutex<Builds>> = LazyLock::new(|| Mutex::new(Builds::new()));
    BUILDS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn ask(host: &mut Host<Library>, question: &str) -> String {
    String::from_utf8(host.call(question.as_bytes()).unwrap().to_vec()).unwrap()
}

/// A host that runs the first version, one step in.
fn playing(builds: &Builds) -> Host<Library> {
    let mut host = Host::new();
    assert_eq!(load(&mut host, &builds.get(&[])).unwrap().to_string(), "a new game");
    ask(&mut host, "spawn");
    ask(&mut host, "step");
    host
}

/// Reloads, sees that no other build is left in the process, and takes a step.
#[track_caller]
fn advance(host: &mut Host<Library>, path: &Path, expected: &str) {
    let summary = load(host, path).unwrap();
    has(&summary, expected);
    assert!(!summary.has_loss(), "{summary}");
    assert_eq!(mapped(), [path]);
    ask(host, "step");
}

#[track_caller]
fn has(text: &impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// Runs one test of this program in a new process, with these environment variables.
fn run_alone(test: &str, variables: &[(&str, &OsStr)]) {
    let mut alone = process::command(env::current_exe().unwrap());
    let output = alone.args(["--exact", "--nocapture", test]).envs(variables.iter().copied()).output().unwrap();
    let (printed, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && printed.contains("1 passed"), "{}\n{errors}\n{printed:.2000}", output.status);
    println!("{printed:.2000}");
}

#[test]
fn the_state_outlives_every_edit() {
    let builds = builds();
    let mut host = playing(&builds);
    assert_eq!(
        ask(&mut host, "units"),
        r#"[Unit { id: 7, steps: 1, state: Idle }, Unit { id: 65535, steps: -19, state: Chase("the player") }]"#
    );

    advance(&mut host, &builds.get(&EDITS[..1]), "units[].health: added, with its default (2 values)");
    assert_eq!(
        ask(&mut host, "units"),
        "[Unit { id: 7, health: 100, steps: 2, state: Idle }, \
          Unit { id: 65535, health: 100, steps: -18, state: Chase(\"the player\") }]"
    );

    let units = |steps: i32| {
        format!(
            "[Unit {{ state: Idle, id: 7, health: 100, steps: {steps} }}, \
              Unit {{ state: Chase(\"the player\"), id: 65535, health: 100, steps: {} }}]",
            steps - 20
        )
    };
    for (edits, expected) in [
        (2, "units[]: reordered"),
        (3, "units[].id: converted from u16 to u64"),
        (4, "units[].state"),
        (5, "weather: added, with the default of its type"),
        (6, "score: unknown to this build, and carried"),
    ] {
        advance(&mut host, &builds.get(&EDITS[..edits]), expected);
        assert_eq!(ask(&mut host, "units"), units(edits as i32 + 1));
    }
    assert_eq!(ask(&mut host, "weather"), "Weather { rain: 2 }");
    has(&host.call(b"score").unwrap_err(), "no such manager");

    let refusing = builds.get(&[&EDITS[..], &["refuses"]].concat());
    let error = load(&mut host, &refusing).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Incompatible, "units[0].team"), "{error}");
    assert_eq!(mapped(), [builds.get(&EDITS)]);
    assert_eq!(ask(&mut host, "units"), units(7));

    // The score had six steps before it was removed, and has one more now.
    advance(&mut host, &builds.get(&EDITS[..5]), "no changes");
    assert_eq!(ask(&mut host, "score"), "70");
    assert_eq!(ask(&mut host, "units"), units(8));

    let summary = load(&mut host, &builds.get(&[&EDITS[..5], &["retyped"]].concat())).unwrap();
    has(&summary, "LOSS weather.rain: reset to its default");
    assert!(summary.has_loss());
    assert_eq!(ask(&mut host, "weather"), r#"Weather { rain: "" }"#);

    drop(host);
    assert!(mapped().is_empty());
}

#[test]
fn a_renamed_manager_is_a_loss_until_it_has_an_alias() {
    let builds = builds();
    let mut host = playing(&builds);
    let snapshot = Bytes::from(host.snapshot().unwrap());
    let summary = load(&mut host, &builds.get(&["no_score", "points"])).unwrap();
    has(&summary, "LOSS points: not stored, but the unknown `score` would fit it");
    assert!(summary.has_loss());

    host = Host::resuming(snapshot);
    advance(&mut host, &builds.get(&["no_score", "points", "aliased"]), "points: renamed from `score`");
    assert_eq!(ask(&mut host, "points"), "20");
}

#[test]
fn a_refused_snapshot_waits_for_the_next_build() {
    let builds = builds();
    let mut host = playing(&builds);
    host.unload().unwrap();
    assert!(mapped().is_empty());
    let snapshot = Bytes::from(host.snapshot().unwrap());
    assert_eq!(Archive::from_bytes(&snapshot).unwrap().load::<u32>("score").unwrap(), 10);

    for (edits, kind, why) in [
        ([&EDITS[..], &["refuses"]].concat(), ErrorKind::Incompatible, "team"),
        (vec!["added", "panics"], ErrorKind::Incompatible, "the library panicked: a default gone wrong"),
        (vec!["twice"], ErrorKind::Misuse, "`units` names a"),
    ] {
        let error = load(&mut host, &builds.get(&edits)).unwrap_err();
        has(&error, why);
        assert_eq!(error.kind(), kind);
        assert!(mapped().is_empty());
        assert_eq!(host.call(b"step").unwrap_err().kind(), ErrorKind::Misuse);
        assert_eq!(host.snapshot().unwrap(), &*snapshot);
    }

    for mut host in [host, Host::resuming(snapshot)] {
        advance(&mut host, &builds.get(&EDITS[..1]), "health");
        assert_eq!(ask(&mut host, "score"), "20");
    }
}

#[test]
fn bytes_that_are_no_snapshot_are_refused() {
    let builds = builds();
    let mut host = Host::resuming(b"some other file"[..].into());
    assert_eq!(load(&mut host, &builds.get(&[])).unwrap_err().kind(), ErrorKind::NotAnArchive);
    assert_eq!(Host::<Library>::new().snapshot().unwrap_err().kind(), ErrorKind::Missing);
}

#[test]
fn a_panic_stays_in_the_library_and_does_not_pin_it() {
    let builds = builds();
    let (first, second) = (builds.get(&[]), builds.get(&EDITS[..1]));
    let mut host = playing(&builds);
    has(&host.call(b"panic").unwrap_err(), "the library panicked: as asked, with 3 managers");
    host.snapshot().unwrap();

    ask(&mut host, "step");
    ask(&mut host, "blow");
    has(&load(&mut host, &second).unwrap_err(), "the fuse is blown");
    has(&host.unload().unwrap_err(), "the fuse is blown");
    assert_eq!(mapped(), [first]);
    assert_eq!(ask(&mut host, "score"), "20");

    host.abandon();
    assert!(mapped().is_empty());
    load(&mut host, &second).unwrap();
    assert_eq!(ask(&mut host, "score"), "10");
}

#[test]
fn another_version_of_the_hand_over_is_refused() {
    static REAL: OnceLock<Entry> = OnceLock::new();
    unsafe extern "C" fn from_a_later_host(version: u32, _: *mut c_void) -> u32 {
        // SAFETY: the library is loaded, and must not touch the request of an unknown version.
        unsafe { REAL.get().unwrap()(version + 1, std::ptr::null_mut()) }
    }

    let builds = builds();
    let mut host = playing(&builds);
    let (library, entry) = open(&builds.get(&EDITS[..1]));
    REAL.set(entry).unwrap();
    // SAFETY: it forwards to the exported function, which `library` keeps loaded.
    let error = unsafe { host.load(library, from_a_later_host) }.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooNew, "{error}");
    assert_eq!(ask(&mut host, "score"), "10");
}

#[test]
#[cfg_attr(any(windows, emulated), ignore = "it reads the resident memory of a native process from Linux's /proc")]
fn a_thousand_reloads_leave_resident_memory_flat() {
    fn resident_kib() -> i64 {
        // Unlike `/proc/self/status`, this counts the pages exactly.
        let rollup = std::fs::read_to_string("/proc/self/smaps_rollup").unwrap();
        let line = rollup.lines().find(|line| line.starts_with("Rss:")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    // The other tests leave free memory in the heap, where a leak could hide, so this one runs
    // itself again in a new process.
    let Some(paths) = env::var_os("GAME_BUILDS") else {
        let builds = builds();
        let paths = [&EDITS[..], &[], &[&EDITS[..], &["refuses"]].concat()].map(|edits| builds.get(edits));
        let paths = env::join_paths(paths).unwrap();
        return run_alone("a_thousand_reloads_leave_resident_memory_flat", &[("GAME_BUILDS", &paths)]);
    };
    let paths: Vec<_> = env::split_paths(&paths).collect();
    let mut host = Host::new();
    load(&mut host, &paths[1]).unwrap();
    ask(&mut host, "spawn");
    let mut reload = |times: usize| {
        for turn in 0..times {
            load(&mut host, &paths[turn % 2]).unwrap();
            ask(&mut host, "step");
            if turn % 10 == 0 {
                load(&mut host, &paths[2]).unwrap_err();
            }
        }
        resident_kib()
    };
    // The first measurement faults in the code that parses it, which would otherwise count as growth.
    resident_kib();
    let (before, after) = (reload(50), reload(1000));
    println!("resident: {before} KiB, then {after} KiB");
    assert!(after - before < 256, "resident memory grew from {before} KiB to {after} KiB");
    assert_eq!(mapped(), paths[1..2]);
    has(&ask(&mut host, "units"), "id: 7, steps: 1050,");
}
