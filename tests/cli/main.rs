//! The `relayout` command, run as a process.

mod diff;
mod dump;
mod explore;
mod inspect;
mod large;
#[path = "../common/process.rs"]
mod process;
mod python;
mod repair;
#[path = "../common/sample.rs"]
mod sample;
mod set;
mod support;
