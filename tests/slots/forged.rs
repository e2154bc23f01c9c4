//! Archives that are valid, and hold what no slot map would have written.

use std::collections::BTreeMap;

use relayout::{ErrorKind, Limits, Relayout, digest};
use slotmap::{DefaultKey, DenseSlotMap, Key, SecondaryMap, SlotMap, SparseSecondaryMap};

use crate::{POLICIES, UnitId, assert_refused, keep, key, reload, save};

#[derive(Relayout)]
struct Slot {
    value: Option<u8>,
    version: u32,
}

#[derive(Relayout, PartialEq, Eq, PartialOrd, Ord)]
struct RawKey {
    idx: u32,
    version: u32,
}

fn slots(slots: &[(Option<u8>, u32)]) -> Vec<Slot> {
    slots.iter().map(|&(value, version)| Slot { value, version }).collect()
}

fn entries(keys: &[(u32, u32)]) -> BTreeMap<RawKey, u8> {
    keys.iter().map(|&(idx, version)| (RawKey { idx, version }, 0)).collect()
}

#[test]
fn the_forgeries_have_the_digests_of_the_maps() {
    assert_eq!(digest::<Vec<Slot>>(), digest::<SlotMap<UnitId, u8>>());
    assert_eq!(digest::<BTreeMap<RawKey, u8>>(), digest::<SecondaryMap<UnitId, u8>>());
}

#[test]
fn a_slot_that_contradicts_itself_is_named() {
    for (forged, path, words) in [
        (slots(&[]), "root", "empty"),
        (slots(&[(Some(1), 1)]), "root[0]", "first slot"),
        (slots(&[(None, 2)]), "root[0]", "first slot"),
        (slots(&[(None, 0), (Some(1), 1), (Some(1), 4)]), "root[2]", "has a value"),
        (slots(&[(None, 0), (None, 3)]), "root[1]", "has no value"),
    ] {
        for policy in POLICIES {
            assert_refused(reload::<SlotMap<UnitId, u8>>(&forged, policy), path, words);
            assert_refused(reload::<DenseSlotMap<UnitId, u8>>(&forged, policy), path, words);
            assert_refused(reload::<SlotMap<UnitId, u64>>(&forged, policy), path, words);
        }
    }
}

#[test]
fn a_view_takes_such_a_slot_as_vacant_and_a_failed_load_changes_nothing() {
    let archive = save(&slots(&[(None, 0), (None, 1), (Some(1), 2)]));
    let view = archive.view::<SlotMap<UnitId, u8>>("root").unwrap();
    assert!(view.is_empty() && [key(1, 1), key(2, 1), key(2, 3)].iter().all(|&key| view.get(key).is_none()));

    let mut map = SlotMap::<UnitId, u8>::with_key();
    let kept = map.insert(7);
    assert!(archive.load_into("root", &mut map).is_err() && map[kept] == 7);
}

#[test]
fn the_highest_versions_load_at_once_and_wrap_around() {
    let mut map: SlotMap<UnitId, u8> = keep(&slots(&[(None, 0), (Some(1), u32::MAX), (None, u32::MAX - 1)]));
    assert_eq!(map.insert(2), key(2, u32::MAX));
    assert_eq!(map.remove(key(1, u32::MAX)), Some(1));
    assert_eq!(keep::<SlotMap<UnitId, u8>>(&map).insert(3), key(1, 1));
}

#[test]
fn numbers_that_no_key_has_are_named() {
    for (idx, version) in [(1, 0), (1, 2), (u32::MAX, 3)] {
        let archive = save(&vec![RawKey { idx, version }]);
        assert_refused(archive.load::<Vec<DefaultKey>>("root"), "root[0]", "no key of a slot map");
        assert_eq!(archive.view::<Vec<DefaultKey>>("root").unwrap()[0].to_native(), DefaultKey::null().data());
    }
}

#[test]
fn an_entry_that_a_secondary_map_would_drop_is_named() {
    for (forged, words) in [
        (entries(&[(1, 1), (1, 3)]), "two keys have the index 1"),
        (entries(&[(1, 1), (u32::MAX, 1)]), "null key"),
        (entries(&[(1, 1), (2, 2)]), "no key of a slot map"),
    ] {
        for policy in POLICIES {
            assert_refused(reload::<SecondaryMap<UnitId, u8>>(&forged, policy), "root[1].key", words);
            assert_refused(reload::<SparseSecondaryMap<UnitId, u8>>(&forged, policy), "root[1].key", words);
            assert_refused(reload::<SecondaryMap<UnitId, u64>>(&forged, policy), "root[1].key", words);
        }
    }
}

#[test]
fn a_huge_index_passes_the_memory_limit() {
    let archive = save(&entries(&[(u32::MAX - 1, 1)]));
    let same = archive.load::<SecondaryMap<UnitId, u8>>("root").unwrap_err();
    let upgraded = archive.load::<SecondaryMap<UnitId, u64>>("root").unwrap_err();
    for error in [same, upgraded] {
        assert_eq!((error.kind(), error.path()), (ErrorKind::Limit, "root"));
    }
}

#[test]
fn the_writer_and_the_reader_agree_on_the_memory_limit() {
    fn check<T: Relayout>(value: T) {
        let bytes = relayout::to_bytes(&value).unwrap();
        let outcomes = Vec::from_iter((0..4000).step_by(8).map(|memory| {
            let limits = Limits::new().memory(memory, 0);
            let loads = relayout::Archive::from_bytes(&bytes).unwrap().limits(limits).load::<T>("root").is_ok();
            assert_eq!(relayout::Writer::new().limits(limits).add("root", &value).is_ok(), loads, "{memory}");
            loads
        }));
        assert!(outcomes.contains(&true) && outcomes.contains(&false));
    }
    let forged = slots(&[(None, 0), (Some(1), 1), (None, 2)]);
    check(keep::<SlotMap<UnitId, u64>>(&forged));
    check(keep::<DenseSlotMap<UnitId, u64>>(&forged));
    check(keep::<SecondaryMap<UnitId, u64>>(&entries(&[(1, 1), (90, 1)])));
    check(keep::<SparseSecondaryMap<UnitId, u64>>(&entries(&[(1, 1), (90, 1)])));
}
