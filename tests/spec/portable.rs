//! Equal values give equal uncompressed archives on every platform.
//!
//! This file stands alone and uses no file system, so that a WebAssembly check can include it.

use std::collections::{HashMap, HashSet};

use relayout::Relayout;

/// Holds what might differ between platforms: pointer-sized and widely aligned numbers, padding, and the
/// order of hashed collections.
#[derive(Relayout, PartialEq)]
pub struct Row {
    index: usize,
    offset: isize,
    wide: (u8, u128),
    position: [f32; 3],
    name: Option<Box<str>>,
    counts: HashMap<String, usize>,
    tags: HashSet<u16>,
}

pub fn rows() -> Vec<Row> {
    let row = |index: u16| Row {
        index: index.into(),
        offset: -isize::from(index.cast_signed()),
        wide: (7, u128::MAX / (u128::from(index) + 1)),
        position: [f32::from(index) / 3.0, -0.0, f32::INFINITY],
        name: (!index.is_multiple_of(3)).then(|| "é".repeat(usize::from(index % 20)).into()),
        counts: (0..index % 9).map(|key| (format!("item {key}"), usize::from(key * index))).collect(),
        tags: (0..index % 30).map(|tag| tag.wrapping_mul(40_503)).collect(),
    };
    (0..2000).map(row).collect()
}

/// Panics unless this platform writes the bytes that the others do.
pub fn check_bytes() {
    let bytes = relayout::to_bytes(&rows()).unwrap();
    // FNV-1a. A CRC would not do, since data that ends in its own CRC always sums to the same value.
    let hash = bytes
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    assert_eq!((bytes.len(), hash), (409_614, 5_158_642_918_177_636_371));

    // Each NaN keeps its bits, so the NaNs that x86-64 and AArch64 compute for 0 / 0 are stored differently.
    let nans = [0xffc0_0000u32, 0x7fc0_0000, 0x7fc0_1234];
    let archive = relayout::Archive::from_owned(relayout::to_bytes(&nans.map(f32::from_bits)).unwrap()).unwrap();
    assert_eq!(archive.manager("root").unwrap().blob().unwrap(), nans.map(u32::to_le_bytes).as_flattened());
    assert_eq!(archive.load::<[f32; 3]>("root").unwrap().map(f32::to_bits), nans);
}
