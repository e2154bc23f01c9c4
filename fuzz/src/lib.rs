//! The bodies of the fuzz targets. Each takes any bytes, and panics if relayout breaks a promise.
//!
//! The test `fuzz_replay` includes this file as a module, so paths here start with `super`.

pub mod container;
pub mod document;
mod edits;
mod forge;
mod model;
mod observe;
pub mod path;
pub mod receiver;
pub mod round_trip;
pub mod typed;
pub mod upgrade;
pub mod value;

use std::path::Path;
use std::{env, fs};

/// One fuzz target.
pub struct Target {
    /// The name of its binary, and of its folders of inputs.
    pub name: &'static str,
    /// Checks one input.
    pub run: fn(&[u8]),
    /// Makes the inputs to start from, the same each time.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Every fuzz target.
pub const TARGETS: &[Target] = &[
    Target { name: "container", run: container::run, seeds: container::seeds },
    Target { name: "typed", run: typed::run, seeds: typed::seeds },
    Target { name: "upgrade", run: upgrade::run, seeds: upgrade::seeds },
    Target { name: "value", run: value::run, seeds: value::seeds },
    Target { name: "round_trip", run: round_trip::run, seeds: round_trip::seeds },
    Target { name: "path", run: path::run, seeds: path::seeds },
    Target { name: "document", run: document::run, seeds: document::seeds },
    Target { name: "receiver", run: receiver::run, seeds: receiver::seeds },
];

/// Writes a target's seeds into the folder that `RELAYOUT_FUZZ_SEEDS` names, if it is set.
///
/// A target calls this as it starts, before libFuzzer reads its corpus.
pub fn write_seeds(name: &str) {
    let Some(folder) = env::var_os("RELAYOUT_FUZZ_SEEDS") else { return };
    let target = TARGETS.iter().find(|target| target.name == name).expect("the target is not in `TARGETS`");
    for (index, seed) in (target.seeds)().iter().enumerate() {
        fs::write(Path::new(&folder).join(format!("seed-{index}")), seed).expect("cannot write a seed");
    }
}
