//! A game's types and the code that stores them, compiled once with each version of the library.
//!
//! Only bytes pass between the two builds. The values follow from a seed, so the build that reads
//! can make the values that it expects.

pub mod archives;
pub mod bevy_worlds;
pub mod hecs_worlds;
pub mod packets;
pub mod upgrades;

use std::any::TypeId;

use fastrand::Rng;
use relayout::{Archive, Compression, Writer};

/// The names of the compressions, as `Manager::compression` gives them.
pub const COMPRESSIONS: [&str; 3] = ["none", "lz4", "zstd"];

/// Identifies the version of the library that this build is linked with.
pub fn library() -> TypeId {
    TypeId::of::<relayout::Error>()
}

fn compression(name: &str) -> Compression {
    match name {
        "none" => Compression::None,
        "lz4" => Compression::Lz4,
        "zstd" => Compression::Zstd(3),
        _ => panic!("there is no compression `{name}`"),
    }
}

fn written(write: impl FnOnce(&mut Writer<'_>) -> relayout::Result<()>) -> Vec<u8> {
    let mut writer = Writer::new();
    write(&mut writer).unwrap();
    writer.finish().unwrap().to_vec()
}

fn verified(bytes: &[u8]) -> Archive<'_> {
    let archive = Archive::from_bytes(bytes).unwrap();
    archive.verify().unwrap();
    archive
}

/// Makes a text that is short enough to be stored inline about half of the time.
fn text(rng: &mut Rng) -> String {
    (0..rng.usize(..11)).map(|_| rng.choice(['a', 'b', 'Z', ' ', '\0', 'é', '🦀']).unwrap()).collect()
}

/// Makes a collection from as many items as the seed says.
fn several<T, C: FromIterator<T>>(seed: u64, mut item: impl FnMut(&mut Rng) -> T) -> C {
    let mut rng = Rng::with_seed(seed);
    (0..seed * 3).map(|_| item(&mut rng)).collect()
}
