//! The bodies of the fuzz targets. Each takes any bytes, and panics if relayout breaks a promise.
//!
//! The test `fuzz_replay` includes this file as a module, so paths here start with `super`.

mod adapter;
mod columns;
mod container;
mod document;
mod edits;
mod forge;
mod into_columns;
mod large;
mod link;
pub mod memory;
mod model;
mod observe;
mod path;
mod receiver;
mod replica;
mod replication;
mod round_trip;
mod rows;
mod slots;
mod standard;
mod typed;
mod upgrade;
mod value;
mod world;

#[cfg(all(
    feature = "arrayvec-0_7",
    feature = "bitflags-2",
    feature = "bitvec-1",
    feature = "enum-map-3",
    feature = "hashbrown-0_17",
    feature = "mint-0_5"
))]
mod foreign;
/// Another model takes its place, so that the bytes that pick a model keep their meaning.
#[cfg(not(all(
    feature = "arrayvec-0_7",
    feature = "bitflags-2",
    feature = "bitvec-1",
    feature = "enum-map-3",
    feature = "hashbrown-0_17",
    feature = "mint-0_5"
)))]
mod foreign {
    pub use super::standard::Standard as Foreign;
}

use std::cell::RefCell;
use std::path::Path;
use std::{env, fs};

use corosensei::stack::DefaultStack;

/// The stack that every input runs on. It is that of a main thread on Windows.
const STACK: usize = 1 << 20;

/// One fuzz target. The first byte of an input picks the check that gets the rest.
pub struct Target {
    /// The name of its binary, and of its folders of inputs.
    pub name: &'static str,
    checks: &'static [Check],
}

struct Check {
    run: fn(&[u8]),
    /// Makes the inputs to start from, the same each time.
    seeds: fn() -> Vec<Vec<u8>>,
}

macro_rules! target {
    ($name:ident: $($module:ident),+) => {
        Target { name: stringify!($name), checks: &[$(Check { run: $module::run, seeds: $module::seeds }),+] }
    };
}

/// Every fuzz target.
pub const TARGETS: &[Target] = &[
    target!(container: container, value),
    target!(typed: typed, round_trip, rows),
    target!(upgrade: upgrade, large),
    target!(document: document, adapter, path),
    target!(world: world),
    target!(receiver: receiver),
    target!(replica: replica),
    target!(link: link),
    target!(columns: columns, into_columns),
];

impl Target {
    /// The target of that name. It panics if there is none.
    pub fn named(name: &str) -> &'static Target {
        TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| panic!("`{name}` is not in `TARGETS`"))
    }

    /// Checks one input.
    pub fn run(&self, input: &[u8]) {
        thread_local! {
            // Switching to a stack is far quicker than starting a thread for each input.
            static SMALL_STACK: RefCell<DefaultStack> = DefaultStack::new(STACK).expect("cannot map a stack").into();
        }
        let Some((&choice, rest)) = input.split_first() else { return };
        let check = &self.checks[usize::from(choice) % self.checks.len()];
        SMALL_STACK.with_borrow_mut(|stack| corosensei::on_stack(stack, || (check.run)(rest)));
    }

    /// The inputs to start from.
    pub fn seeds(&self) -> Vec<Vec<u8>> {
        let of = |(check, choice): (&Check, u8)| {
            let seeds = (check.seeds)();
            assert!(!seeds.is_empty(), "check {choice} of {} has no seeds", self.name);
            seeds.into_iter().map(move |seed| [vec![choice], seed].concat())
        };
        self.checks.iter().zip(0..).flat_map(of).collect()
    }

    /// Writes the seeds into the folder that `RELAYOUT_FUZZ_SEEDS` names, if it is set.
    ///
    /// A target calls this as it starts, before libFuzzer reads its corpus.
    pub fn write_seeds(&self) {
        let Some(folder) = env::var_os("RELAYOUT_FUZZ_SEEDS") else { return };
        for (index, seed) in self.seeds().iter().enumerate() {
            fs::write(Path::new(&folder).join(format!("seed-{index}")), seed).expect("cannot write a seed");
        }
    }
}
