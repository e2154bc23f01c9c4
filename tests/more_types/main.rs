//! Locks, atomics, times, addresses and the types of other crates: how they are stored, viewed and upgraded.

#[path = "../common/mod.rs"]
mod common;

#[cfg(feature = "bitvec-1")]
mod bits;
#[cfg(all(feature = "arrayvec-0_7", feature = "hashbrown-0_16", feature = "hashbrown-0_17"))]
mod collections;
#[cfg(feature = "enum-map-3")]
mod enum_maps;
#[cfg(feature = "bitflags-2")]
mod flags;
#[cfg(feature = "mint-0_5")]
mod math;
mod support;
mod sync;
mod values;
