//! The `relayout` command, run as a process.

mod diff;
mod dump;
mod inspect;
mod large;
mod python;
#[path = "../common/sample.rs"]
mod sample;
mod support;
