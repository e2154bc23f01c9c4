//! The rules of an upgrade, numbered as in docs/upgrading.md.

#[macro_use]
mod harness;

mod adapters;
mod advice;
mod enums;
mod fields;
mod hooks;
mod loading;
mod moves;
mod names;
mod numbers;
mod reading;
mod splitting;
mod taking;
mod values;
