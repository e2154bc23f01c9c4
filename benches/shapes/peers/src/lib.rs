//! The other formats in the benchmark of shapes, and the stopwatch.
//!
//! This crate does not depend on relayout, and its entry points are not generic. So a change to relayout neither
//! compiles the peers again nor changes their machine code.

/// Declares types that every peer can store.
macro_rules! storable {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, savefile::prelude::Savefile, wincode::SchemaWrite, wincode::SchemaRead)]
        #[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize, bitcode::Encode, bitcode::Decode)]
        $item
    )*};
}

#[macro_use]
#[path = "../../src/declare.rs"]
mod declare;

#[path = "../../../src/allocator.rs"]
pub mod allocator;
#[path = "../../../src/cached.rs"]
mod cached;
#[path = "../../src/data.rs"]
mod data;
mod formats;
#[path = "../../../src/race.rs"]
mod race;
#[path = "../../src/recorded.rs"]
mod recorded;
#[path = "../../../src/wincode_setup.rs"]
mod wincode_setup;
#[path = "../../../src/workloads.rs"]
pub mod workloads;

use std::path::Path;

pub use cached::{map, write};
pub use formats::PEERS;
pub use race::{Race, Results, Table};

/// The seed of the values that are saved and loaded.
pub const SEED: u64 = 1;

/// What the peers do in a race.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// They save into a buffer that they reuse.
    Save,
    /// They validate bytes in memory, and load them into a new value.
    Load,
    /// They do the same from a file, which is written to this folder under the peer's name.
    LoadFile(&'a Path),
}

/// Adds every peer to a race, on `len` rows of a shape.
pub type Enter = fn(&mut Race<'_>, Work<'_>, usize);

macro_rules! entries {
    ($($shape:ident)*) => {$(
        /// The [`Enter`] of this shape.
        pub fn $shape(race: &mut Race<'_>, work: Work<'_>, len: usize) {
            formats::enter(race, work, || data::$shape(len, SEED));
        }
    )*};
}

entries!(log mesh players updates map_by_u64 map_by_string voxels);

/// The [`Enter`] of the transforms.
pub fn transforms(race: &mut Race<'_>, work: Work<'_>, len: usize) {
    formats::enter(race, work, || workloads::transforms(len));
}

/// The bytes that bitcode takes, with Zstandard at level 3, for the data of each shape.
pub mod bitcode_size {
    use std::path::Path;

    use crate::{SEED, data, recorded};

    fn of<T: bitcode::Encode>(value: &T) -> usize {
        zstd::bulk::compress(&bitcode::encode(value), 3).unwrap().len()
    }

    macro_rules! sizes {
        ($($shape:ident)*) => {$(
            /// For `len` rows of this shape.
            pub fn $shape(len: usize) -> usize {
                of(&data::$shape(len, SEED))
            }
        )*};
    }

    sizes!(log mesh players updates map_by_u64 map_by_string voxels);

    /// For the two recordings in `folder`: the cars, and then the crowd.
    pub fn recordings(folder: &Path) -> Result<[usize; 2], csv::Error> {
        Ok([of(&recorded::cars(folder)?), of(&recorded::crowd(folder)?)])
    }
}
