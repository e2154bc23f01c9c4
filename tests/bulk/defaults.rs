//! Constant defaults are written with the copy. All other code of the user's runs after the checks, once for each
//! row, on the caller's thread.

use std::cell::Cell;

use super::*;

thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });

/// Counts the calls on this thread.
fn next() -> u32 {
    CALLS.replace(CALLS.get() + 1)
}

#[derive(Relayout, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Constants {
    #[relayout(default = -3)]
    first: i8,
    entity: u32,
    #[relayout(default = 'é')]
    letter: char,
    #[relayout(default = [1.5, -2.0, 3.0, 4.0, 5.0])]
    weights: [f32; 5],
    #[relayout(default)]
    zero: u16,
    #[relayout(default = [true; 3])]
    flags: [bool; 3],
}

#[test]
fn constants_reach_every_row() {
    /// A conversion from an integer to a float keeps the copy from being done in whole words.
    #[derive(Relayout, PartialEq)]
    struct Converted {
        entity: f64,
        #[relayout(default = 1.0)]
        weight: f32,
    }
    let weights = [1.5, -2.0, 3.0, 4.0, 5.0];
    for len in [1, 4, 5, 100, 30_000] {
        let bytes = archive_of(&transforms(len), true);
        let row = |entity| Constants { first: -3, entity, letter: 'é', weights, zero: 0, flags: [true; 3] };
        assert!(load::<Vec<Constants>>(&bytes).unwrap().into_iter().eq((0..len).map(row)));
        let row = |entity: u32| Converted { entity: entity.into(), weight: 1.0 };
        assert!(load::<Vec<Converted>>(&bytes).unwrap().into_iter().eq((0..len).map(row)));
    }
}

/// Checks that each row has its own `entity`, and the number of the call that made its other field.
fn assert_numbered<T: Relayout>(fields: impl Fn(&T) -> (u32, u32)) {
    let mut bytes = archive_of(&transforms(ROWS), true);
    let last = blob_range(&bytes, "root").end - 9;
    for is_damaged in [false, true] {
        bytes[last] ^= u8::from(is_damaged);
        let (_folder, path) = file_of(&bytes);
        let file = ArchiveFile::open(&path).unwrap().threads(2);
        let archive = Archive::from_bytes(&bytes).unwrap().threads(2);
        for load in [&(|| file.load("root")) as &dyn Fn() -> Result<Vec<T>>, &|| archive.load("root")] {
            CALLS.set(0);
            match load() {
                Ok(rows) => assert!(rows.iter().map(&fields).eq((0..ROWS).map(|index| (index, index)))),
                Err(error) => assert!(is_damaged, "{error}"),
            }
            assert_eq!(CALLS.get(), if is_damaged { 0 } else { ROWS });
        }
    }
}

#[test]
fn a_default_with_a_side_effect_runs_once_for_each_row() {
    #[derive(Relayout)]
    struct ByExpression {
        entity: u32,
        #[relayout(default = next())]
        serial: u32,
    }
    #[derive(Relayout)]
    struct Serial(u32);
    impl Default for Serial {
        fn default() -> Serial {
            Serial(next())
        }
    }
    #[derive(Relayout)]
    struct ByType {
        entity: u32,
        #[relayout(default)]
        serial: Serial,
    }
    #[derive(Relayout)]
    struct ByStruct {
        serial: u32,
        entity: u64,
    }
    impl Default for ByStruct {
        fn default() -> ByStruct {
            ByStruct { serial: next(), entity: u64::MAX }
        }
    }
    assert_numbered(|row: &ByExpression| (row.entity, row.serial));
    assert_numbered(|row: &ByType| (row.entity, row.serial.0));
    assert_numbered(|row: &ByStruct| (row.entity.try_into().unwrap(), row.serial));
}

#[test]
fn skipped_fields_and_hooks_see_only_checked_rows() {
    #[derive(Relayout)]
    #[allow(dead_code)]
    struct Skipping {
        entity: u32,
        position: [f32; 3],
        rotation: [f32; 4],
        scale: [f32; 3],
        #[relayout(skip, default = next())]
        serial: u32,
    }
    #[derive(Relayout)]
    #[relayout(after_load = number)]
    struct Hooked {
        entity: u32,
        #[relayout(default)]
        serial: u32,
    }
    fn number(row: &mut Hooked, _: &relayout::Context<'_>) -> Result<()> {
        row.serial = next();
        Ok(())
    }
    assert_numbered(|row: &Skipping| (row.entity, row.serial));
    assert_numbered(|row: &Hooked| (row.entity, row.serial));
}
