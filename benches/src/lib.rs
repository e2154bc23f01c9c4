//! What the benchmarks share: the stopwatch, the allocator, the workloads and the chart.

/// Declares types that every contender can store.
#[macro_export]
macro_rules! storable {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, relayout::Relayout, savefile::prelude::Savefile)]
        #[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
        #[derive(bitcode::Encode, bitcode::Decode, serde::Serialize, serde::Deserialize)]
        #[derive(wincode::SchemaWrite, wincode::SchemaRead)]
        $item
    )*};
}

pub mod allocator;
pub mod cached;
pub mod chart;
pub mod edits;
pub mod ours;
mod race;
pub mod wincode_setup;
pub mod workloads;

pub use race::{Race, Results, Table};
