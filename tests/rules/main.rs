//! The rules of an upgrade, numbered as in docs/upgrading.md.

#[macro_use]
mod harness;

mod fields;
mod numbers;
