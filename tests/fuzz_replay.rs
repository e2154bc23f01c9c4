//! Runs each fuzz target on its seeds, and on the inputs that are kept in `fuzz/regressions`.

#[path = "../fuzz/src/lib.rs"]
#[allow(dead_code, reason = "only the fuzzers write seeds to files")]
mod harness;

use std::path::{Path, PathBuf};
use std::{fs, panic};

use harness::{TARGETS, Target};

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn fuzz_folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz").join(name)
}

/// The target that a file or folder is named for.
fn target(path: &Path) -> &'static Target {
    let found = TARGETS.iter().find(|target| path.file_stem().is_some_and(|stem| stem == target.name));
    found.unwrap_or_else(|| panic!("{} is named for no target in `TARGETS`", path.display()))
}

#[test]
fn seeds_pass() {
    for file in entries(&fuzz_folder("fuzz_targets")) {
        let Target { name, run, seeds } = target(&file);
        let seeds = seeds();
        assert!(!seeds.is_empty(), "{name} has no seeds");
        for (index, seed) in seeds.iter().enumerate() {
            assert!(panic::catch_unwind(|| run(seed)).is_ok(), "{name} fails on seed {index}");
        }
    }
}

#[test]
fn regressions_pass() {
    let mut replayed = Vec::new();
    for folder in entries(&fuzz_folder("regressions")).iter().filter(|path| path.is_dir()) {
        let Target { name, run, .. } = target(folder);
        for file in entries(folder) {
            let input = fs::read(&file).unwrap();
            assert!(panic::catch_unwind(|| run(&input)).is_ok(), "{} fails", file.display());
            replayed.push(name);
        }
    }
    for Target { name, .. } in TARGETS {
        assert!(replayed.contains(&name), "fuzz/regressions/{name} has no input; copy one from fuzz/corpus/{name}");
    }
}
