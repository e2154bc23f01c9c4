//! What the benchmarks share: the stopwatch, the allocator and the workloads.

pub mod allocator;
mod race;
pub mod workloads;

pub use race::{Race, Results, Table};
