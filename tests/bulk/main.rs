//! Large lists of flat rows, which are read, checked and loaded in one pass, and archives that stay in their file.

mod damage;
mod defaults;
mod files;
mod rows;

use std::fmt::Debug;
use std::ops::Range;
use std::path::PathBuf;

use relayout::{Archive, ArchiveFile, Bytes, Limits, Policy, Relayout, Report, Result, Storable, Writer};
use tempfile::TempDir;

/// So many rows of the types below are enough for several threads, and do not fill the last block.
const ROWS: u32 = 200_003;

#[derive(Relayout, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Transform {
    entity: u32,
    position: [f32; 3],
    rotation: [f32; 4],
    scale: [f32; 3],
}

/// The compiler moves the fields of this row.
#[derive(Relayout, Clone, Copy, Debug, PartialEq)]
struct Reordered {
    entity: u32,
    position: [f32; 3],
    rotation: [f32; 4],
    scale: [f32; 3],
}

#[derive(Relayout, Clone, Copy, Debug, PartialEq)]
struct Edited {
    rotation: [f32; 4],
    #[relayout(default = 7)]
    layer: u32,
    position: [f32; 3],
    entity: u64,
}

#[derive(Relayout, Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
enum Mood {
    Calm,
    Angry,
}

/// A row that can be copied as it is, once it has been validated.
#[derive(Relayout, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Unit {
    alive: bool,
    mood: Mood,
    id: u64,
    home: [u64; 4],
}

/// The same stored row, which has to be built field by field.
#[derive(Relayout, Clone, Copy, Debug, PartialEq)]
struct LooseUnit {
    alive: bool,
    mood: Mood,
    id: u64,
    home: [u64; 4],
}

#[derive(Relayout, Clone, Copy, Debug, PartialEq)]
struct EditedUnit {
    mood: Mood,
    id: u32,
    #[relayout(default = true)]
    visible: bool,
}

fn transforms(len: u32) -> Vec<Transform> {
    let row = |entity: u32| {
        let x = entity as f32;
        Transform { entity, position: [x, 1.0, -x], rotation: [0.5, x, 2.0, 3.0], scale: [4.0, 5.0, x] }
    };
    (0..len).map(row).collect()
}

fn units() -> Vec<Unit> {
    let mood = |id| if id % 3 == 0 { Mood::Calm } else { Mood::Angry };
    (0..ROWS.into()).map(|id| Unit { alive: id % 2 == 0, mood: mood(id), id, home: [id + 1; 4] }).collect()
}

fn archive_of(value: &(impl Storable + ?Sized), checksums: bool) -> Bytes {
    let mut writer = Writer::new().checksums(checksums);
    writer.add("root", value).unwrap();
    writer.finish().unwrap()
}

/// Where the blob of an uncompressed manager lies in its archive.
fn blob_range(bytes: &Bytes, name: &str) -> Range<usize> {
    let archive = Archive::from_bytes(bytes).unwrap();
    let blob = archive.manager(name).unwrap().blob().unwrap();
    let start = blob.as_ptr().addr() - bytes.as_ptr().addr();
    start..start + blob.len()
}

fn file_of(bytes: &[u8]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slot.rly");
    std::fs::write(&path, bytes).unwrap();
    (folder, path)
}

/// Loads "root" from memory and from a file, with and without threads. Each way must give what a load gives that has
/// checked the whole manager first, and that result is returned.
fn load_under<T: Relayout + PartialEq>(bytes: &[u8], policy: Policy, limits: Limits) -> Result<(T, Report)> {
    fn summary<T>(loaded: &Result<(T, Report)>) -> impl PartialEq + Debug + use<T> {
        loaded.as_ref().map(|(_, report)| report.to_string()).map_err(|error| (error.kind(), error.to_string()))
    }
    let open = || Archive::from_bytes(bytes).unwrap().limits(limits);
    let checked = open();
    let _ = checked.manager("root").unwrap().blob();
    let expected = checked.load_with::<T>("root", policy);
    let (_folder, path) = file_of(bytes);
    for threads in [1, 3] {
        let file = ArchiveFile::open(&path).unwrap().limits(limits).threads(threads);
        for loaded in [open().threads(threads).load_with::<T>("root", policy), file.load_with("root", policy)] {
            assert_eq!(summary(&loaded), summary(&expected));
            assert!(loaded.ok().map(|(value, _)| value).as_ref() == expected.as_ref().ok().map(|(value, _)| value));
        }
    }
    expected
}

fn load<T: Relayout + PartialEq>(bytes: &[u8]) -> Result<T> {
    load_under(bytes, Policy::Standard, Limits::new()).map(|(value, _)| value)
}
