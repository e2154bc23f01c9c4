//! Edits that nobody listed: random types and edits to them are written as Rust source, compiled and
//! run. `predicted` compares each load with what the rules say. `traced` knows no rules, and checks
//! that no stored leaf is misplaced, or lost without the report saying so.
//!
//! `RELAYOUT_EDITS_SEED=7 cargo test --test edits` tries other edits, and `7..12` tries five seeds.
#![cfg(not(miri))]

mod predicted;
mod project;
mod traced;

use std::ops::Range;

const SEED: u64 = 1;

fn seeds() -> Range<u64> {
    let Ok(chosen) = std::env::var("RELAYOUT_EDITS_SEED") else { return SEED..SEED + 1 };
    let number = |text: &str| text.parse().expect("RELAYOUT_EDITS_SEED must be a whole number or a range of them");
    let seeds = match chosen.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&chosen)..number(&chosen) + 1,
    };
    assert!(!seeds.is_empty(), "RELAYOUT_EDITS_SEED is an empty range");
    seeds
}
