//! relayout as a contender.

use relayout::{Archive, Bytes, Relayout, Writer};

use crate::Race;

/// The name of our contender, or how the name starts where a race has several.
pub const OURS: &str = "relayout";

/// Saves `value` as the only manager of an archive, in the memory of `buffer`.
pub fn save<T: Relayout>(buffer: Bytes, value: &T, checksums: bool) -> Bytes {
    let mut writer = Writer::reusing(buffer).checksums(checksums);
    writer.add("root", value).unwrap();
    writer.finish().unwrap()
}

/// Adds a save into a reused buffer.
pub fn add_our_save<'a, T: Relayout + PartialEq>(race: &mut Race<'a>, name: &str, value: &'a T, checksums: bool) {
    race.add_reusing(
        name,
        Bytes::new(),
        move |buffer| *buffer = save(std::mem::take(buffer), value, checksums),
        move |buffer, ()| relayout::from_bytes::<T>(buffer).unwrap() == *value,
    );
}

/// Adds a load into a new value.
pub fn add_our_load<'a, T: Relayout + PartialEq>(race: &mut Race<'a>, name: &str, bytes: &'a [u8], expected: &'a T) {
    race.add(name, || relayout::from_bytes::<T>(bytes).unwrap(), move |loaded| loaded == expected);
}

/// Adds a `load_into`. `target` starts with other values than `expected`.
pub fn add_our_load_into<'a, T: Relayout + PartialEq>(
    race: &mut Race<'a>,
    name: &str,
    bytes: &'a [u8],
    target: T,
    expected: &'a T,
) {
    let load = |target: &mut T| Archive::from_bytes(bytes).unwrap().load_into("root", target).unwrap();
    race.add_reusing(name, target, load, move |target, _| target == expected);
}
