//! Every kind of row loads to the same values, reports and limits, whichever way it is read.

use std::collections::VecDeque;

use relayout::ErrorKind;

use super::*;

#[test]
fn plain_rows_load_in_every_layout() {
    let rows = transforms(ROWS);
    for checksums in [true, false] {
        let bytes = archive_of(&rows, checksums);
        assert!(load::<Vec<Transform>>(&bytes).unwrap() == rows);
        let moved = |&Transform { entity, position, rotation, scale }: &Transform| Reordered {
            entity,
            position,
            rotation,
            scale,
        };
        assert!(load::<VecDeque<Reordered>>(&bytes).unwrap().into_iter().eq(rows.iter().map(moved)));
        let edited = |old: &Transform| Edited {
            rotation: old.rotation,
            layer: 7,
            position: old.position,
            entity: old.entity.into(),
        };
        assert!(load::<Box<[Edited]>>(&bytes).unwrap().into_iter().eq(rows.iter().map(edited)));
    }
}

#[test]
fn rows_with_bools_and_enums_load() {
    let rows = units();
    let bytes = archive_of(&rows, true);
    assert!(load::<Vec<Unit>>(&bytes).unwrap() == rows);
    let loose = |&Unit { alive, mood, id, home }: &Unit| LooseUnit { alive, mood, id, home };
    assert!(load::<Vec<LooseUnit>>(&bytes).unwrap().into_iter().eq(rows.iter().map(loose)));
    let edited = |old: &Unit| EditedUnit { mood: old.mood, id: old.id as u32, visible: true };
    assert!(load::<Vec<EditedUnit>>(&bytes).unwrap().into_iter().eq(rows.iter().map(edited)));

    let options: Vec<_> = (0..ROWS).map(|id| (id % 3 != 0).then_some((id, 'é'))).collect();
    assert!(load::<Vec<Option<(u32, char)>>>(&archive_of(&options, true)).unwrap() == options);
}

#[test]
fn rows_of_odd_and_large_sizes_load() {
    let pixels: Vec<[u8; 3]> = (0..400_001u32).map(|n| [n as u8, (n >> 8) as u8, (n >> 16) as u8]).collect();
    let bytes = archive_of(&pixels, true);
    assert!(load::<Vec<[u8; 3]>>(&bytes).unwrap() == pixels);
    assert!(load::<Vec<[u16; 3]>>(&bytes).unwrap().into_iter().eq(pixels.iter().map(|pixel| pixel.map(u16::from))));

    let chunks: Vec<[u16; 70_001]> = (0..9).map(|n| [n; 70_001]).collect();
    assert!(load::<Vec<[u16; 70_001]>>(&archive_of(&chunks, true)).unwrap() == chunks);
}

#[test]
fn large_lists_inside_a_struct_load() {
    let columns = (transforms(ROWS), vec![9u8; 700_000], String::from("docks"));
    let bytes = archive_of(&columns, true);
    assert!(load::<(Vec<Transform>, Vec<u8>, String)>(&bytes).unwrap() == columns);
    let (moved, ..) = load::<(Vec<Reordered>, Vec<u8>, String)>(&bytes).unwrap();
    assert!(moved.iter().map(|row| (row.entity, row.scale)).eq(columns.0.iter().map(|row| (row.entity, row.scale))));
}

#[cfg(feature = "lz4")]
#[test]
fn compressed_rows_load() {
    let rows = transforms(ROWS);
    let mut writer = Writer::new();
    writer.add_compressed("root", &rows, relayout::Compression::Lz4).unwrap();
    let bytes = writer.finish().unwrap();
    assert!(bytes.len() > 1 << 20);
    assert!(load::<Vec<Transform>>(&bytes).unwrap() == rows);
}

#[test]
fn the_policy_and_the_report_see_every_row() {
    let bytes = archive_of(&transforms(ROWS), true);
    let (_, report) = load_under::<Vec<Edited>>(&bytes, Policy::Standard, Limits::new()).unwrap();
    let loss = report.losses().next().unwrap();
    assert_eq!((&*loss.path, loss.count), ("root[].scale", ROWS.into()));
    let refusal = load_under::<Vec<Edited>>(&bytes, Policy::Strict, Limits::new()).err().unwrap();
    assert_eq!(refusal.kind(), ErrorKind::Incompatible);

    let mut rows = units();
    rows[150_000].id = u64::MAX;
    assert_eq!(load::<Vec<EditedUnit>>(&archive_of(&rows, true)).err().unwrap().path(), "root[150000].id");
}

#[test]
fn limits_hold() {
    let (bytes, new) = (archive_of(&transforms(30_000), true), Limits::new());
    for limits in [new.memory(1 << 20, 0), new.manager_bytes(1 << 20), new.schema_bytes(8), new.depth(0)] {
        let same = load_under::<Vec<Transform>>(&bytes, Policy::Standard, limits).err().unwrap();
        let edited = load_under::<Vec<Edited>>(&bytes, Policy::Standard, limits).err().unwrap();
        assert_eq!([same.kind(), edited.kind()], [ErrorKind::Limit; 2], "{limits:?}");
    }
    let exact = (30_000 * size_of::<Transform>() + size_of::<Vec<Transform>>()) as u64;
    let fits = |bytes_allowed| load_under::<Vec<Transform>>(&bytes, Policy::Standard, new.memory(bytes_allowed, 0));
    assert_eq!([fits(exact - 1).is_ok(), fits(exact).is_ok()], [false, true]);
}
