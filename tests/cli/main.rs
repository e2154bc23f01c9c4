//! The `relayout` command, run as a process.

mod diff;
mod dump;
mod inspect;
mod large;
#[path = "../common/process.rs"]
mod process;
mod python;
#[path = "../common/sample.rs"]
mod sample;
mod support;
