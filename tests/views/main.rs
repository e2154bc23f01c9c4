//! Native slices, resuming from a mapped file, archived values, and single parts of a manager.

mod archived;
mod mapped;
mod parts;
mod slices;

use relayout::{Archive, Bytes, Relayout, Storable, Writer};

#[derive(Relayout, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[relayout(compare)]
#[repr(u8)]
enum Mood {
    Calm,
    Angry,
    Asleep,
}

/// A row with padding, and with fields that need validating.
#[derive(Relayout, Clone, Copy, Debug, PartialEq)]
#[relayout(compare, copy)]
#[repr(C)]
struct Unit {
    alive: bool,
    position: [f32; 3],
    mood: Mood,
    id: u64,
}

fn units(len: u64) -> Vec<Unit> {
    let mood = |id: u64| [Mood::Calm, Mood::Angry, Mood::Asleep][id as usize % 3];
    (0..len).map(|id| Unit { alive: id % 2 == 0, position: [id as f32, 1.0, 2.0], mood: mood(id), id }).collect()
}

fn archive_of(value: &(impl Storable + ?Sized)) -> Archive<'static> {
    Archive::from_owned(relayout::to_bytes(value).unwrap()).unwrap()
}

/// Archives a value with no checksum, and lets `damage` change its blob.
fn damaged(value: &impl Relayout, damage: impl FnOnce(&mut [u8])) -> Bytes {
    let mut writer = Writer::new().checksums(false);
    writer.add("root", value).unwrap();
    let mut bytes = writer.finish().unwrap();
    let archive = Archive::from_bytes(&bytes).unwrap();
    let blob = archive.manager("root").unwrap().blob().unwrap();
    let start = blob.as_ptr().addr() - bytes.as_ptr().addr();
    let range = start..start + blob.len();
    drop(archive);
    damage(&mut bytes[range]);
    bytes
}
