//! Shared by the test binaries, each of which uses only part of it.
#![allow(dead_code)]

use std::fmt::Debug;

use relayout::{Archive, Relayout, Writer};

/// Checks that `value` comes back by every path, and that equal values give equal bytes.
#[track_caller]
pub fn round_trip<T: Relayout + PartialEq + Debug>(value: T) {
    let bytes = relayout::to_bytes(&value).unwrap();
    let archive = Archive::from_bytes(&bytes).unwrap();
    archive.verify().unwrap();
    assert!(archive.view::<T>("root").unwrap().is_in_place());

    let mut loaded: T = archive.load("root").unwrap();
    assert_eq!(loaded, value);
    assert!(archive.load_into("root", &mut loaded).unwrap().is_empty());
    assert_eq!(loaded, value);
    assert_eq!(archive.value("root").unwrap().load::<T>().unwrap(), value);

    let mut writer = Writer::reusing(vec![0xaa; bytes.len() + 64][..].into());
    writer.add("root", &loaded).unwrap();
    assert!(writer.finish().unwrap() == bytes, "saving the loaded value gave other bytes");
}

/// The archive of `old`, loaded as a `New`.
pub fn reload<New: Relayout>(old: &impl Relayout) -> relayout::Result<New> {
    relayout::from_bytes(&relayout::to_bytes(old).unwrap())
}
