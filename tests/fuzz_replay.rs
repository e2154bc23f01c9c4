//! Runs each fuzz target on its seeds, and on the inputs that are kept in `fuzz/regressions`.

#[path = "../fuzz/src/lib.rs"]
#[allow(dead_code, reason = "only the fuzzers write seeds to files")]
mod harness;

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::{fs, panic};

use harness::memory::{SLACK, within};
use harness::{TARGETS, Target};

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn fuzz_folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz").join(name)
}

/// The target that a file or folder is named for.
fn target(path: &Path) -> &'static Target {
    Target::named(path.file_stem().and_then(|stem| stem.to_str()).unwrap())
}

#[test]
fn seeds_pass() {
    for file in entries(&fuzz_folder("fuzz_targets")) {
        let target = target(&file);
        for (index, seed) in target.seeds().iter().enumerate() {
            assert!(panic::catch_unwind(|| target.run(seed)).is_ok(), "{} fails on seed {index}", target.name);
        }
    }
}

#[test]
fn regressions_pass() {
    let mut replayed = Vec::new();
    for folder in entries(&fuzz_folder("regressions")).iter().filter(|path| path.is_dir()) {
        let target = target(folder);
        for file in entries(folder) {
            let input = fs::read(&file).unwrap();
            assert!(panic::catch_unwind(|| target.run(&input)).is_ok(), "{} fails", file.display());
            replayed.push(target.name);
        }
    }
    for Target { name, .. } in TARGETS {
        assert!(replayed.contains(name), "fuzz/regressions/{name} has no input; copy one from fuzz/corpus/{name}");
    }
}

#[test]
fn the_memory_check_sees_a_peak_that_is_over_when_the_call_returns() {
    let hold = |bytes: usize| panic::catch_unwind(|| within(1000, || drop(black_box(vec![1u8; bytes]))));
    assert!(hold(1000 + SLACK).is_ok() && hold(1001 + SLACK).is_err());
}
