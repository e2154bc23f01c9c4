//! Keys as values of their own.

use std::collections::{BTreeSet, HashMap};

use relayout::Relayout;
use slotmap::{DefaultKey, Key, KeyData};

use crate::{POLICIES, TownId, UnitId, assert_refused, keep, key, reload, save};

#[test]
fn keys_are_fields_and_keys_of_maps() {
    #[derive(Relayout, Debug, PartialEq)]
    struct Links {
        homes: HashMap<UnitId, TownId>,
        seen: BTreeSet<DefaultKey>,
        target: Option<UnitId>,
        raw: KeyData,
    }
    let homes = HashMap::from([(key(300, 1), key(1, u32::MAX)), (key(2, 7), TownId::null())]);
    let links = Links { homes, seen: [key(2, 1), key(1, 9)].into(), target: Some(key(5, 3)), raw: KeyData::default() };
    assert_eq!(keep::<Links>(&links), links);

    let archive = save(&links);
    let view = archive.view::<Links>("root").unwrap();
    assert_eq!(view.homes[&key::<UnitId>(2, 7)].0.to_native(), TownId::null().data());
    assert!(view.homes.contains_key(&key::<UnitId>(300, 1)) && !view.homes.contains_key(&key::<UnitId>(300, 3)));
}

#[test]
fn every_null_key_loads_as_the_null_key() {
    assert_eq!(keep::<UnitId>(&key::<UnitId>(u32::MAX, 9)), UnitId::null());
}

#[test]
fn a_key_can_change_its_type_and_its_wrappers() {
    assert_eq!(keep::<UnitId>(&key::<DefaultKey>(4, 3)), key(4, 3));
    assert_eq!(keep::<DefaultKey>(&key::<UnitId>(4, 3)), key(4, 3));
    assert_eq!(keep::<Option<TownId>>(&key::<UnitId>(4, 3)), Some(key(4, 3)));
    assert_eq!(keep::<Vec<UnitId>>(&Some(key::<UnitId>(4, 3))), [key(4, 3)]);
}

#[test]
fn numbers_never_become_keys() {
    #[derive(Relayout)]
    struct Wider {
        idx: u64,
        version: u32,
    }
    #[track_caller]
    fn check(old: impl Relayout) {
        for policy in POLICIES {
            assert_refused(reload::<UnitId>(&old, policy), "root", "cannot become");
            assert_refused(reload::<DefaultKey>(&old, policy), "root", "not saved as a reference");
        }
    }
    check(1u64 << 32 | 1);
    check((1u32, 1u32));
    check([1u32; 2]);
    check(Wider { idx: 1, version: 1 });
}
