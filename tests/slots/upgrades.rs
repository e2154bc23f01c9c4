//! The values of a map upgrade by the ordinary rules, and keep their keys.

use std::collections::HashMap;
use std::num::NonZero;

use relayout::{Policy, Relayout, Report, Result, Value};
use slotmap::{DenseSlotMap, SecondaryMap, SlotMap, SparseSecondaryMap};

use crate::{POLICIES, UnitId, assert_refused, keep, key, reload, with_hole};

#[derive(Relayout)]
struct Old {
    hp: u16,
    mood: u8,
}

#[derive(Relayout, Debug, PartialEq)]
struct New {
    #[relayout(alias = "hp")]
    health: u8,
    #[relayout(default = 5)]
    speed: u32,
}

fn old(hp: u16) -> Old {
    Old { hp, mood: 1 }
}

fn losses(report: &Report) -> Vec<(&str, u64)> {
    report.losses().map(|loss| (&*loss.path, loss.count)).collect()
}

#[test]
fn values_upgrade_and_keep_their_keys() {
    let (mut map, report) =
        reload::<SlotMap<UnitId, New>>(&with_hole(old(1), old(2), old(3)), Policy::Standard).unwrap();
    assert!(map.iter().eq([(key(1, 1), &New { health: 1, speed: 5 }), (key(3, 1), &New { health: 3, speed: 5 })]));
    assert_eq!(losses(&report), [("root[].value.mood", 2)]);
    assert_eq!(map.insert(New { health: 0, speed: 0 }), key(2, 3));

    let marks = SecondaryMap::<UnitId, _>::from_iter([(key(6, 3), old(1))]);
    let (map, report) = reload::<SparseSecondaryMap<UnitId, New>>(&marks, Policy::Standard).unwrap();
    assert!(map.iter().eq([(key(6, 3), &New { health: 1, speed: 5 })]));
    assert_eq!(losses(&report), [("root[].value.mood", 1)]);
}

#[test]
fn a_refusal_names_the_slot() {
    let map = with_hole(old(1), old(2), old(300));
    assert_refused(reload::<DenseSlotMap<UnitId, New>>(&map, Policy::Standard), "root[3].value.health", "300");
    let marks = SecondaryMap::<UnitId, _>::from_iter([(key(6, 3), old(300))]);
    assert_refused(reload::<SecondaryMap<UnitId, New>>(&marks, Policy::Standard), "root[0].value.health", "300");
}

#[test]
fn a_value_that_lenient_resets_keeps_its_key() {
    let (map, report) = reload::<SlotMap<UnitId, u8>>(&with_hole(1u16, 2, 300), Policy::Lenient).unwrap();
    assert!(map.iter().eq([(key(1, 1), &1), (key(3, 1), &0)]));
    assert_eq!(losses(&report), [("root[].value", 1)]);
    let without_default = reload::<SlotMap<UnitId, NonZero<u8>>>(&with_hole(1u16, 2, 300), Policy::Lenient);
    assert_refused(without_default, "root[3].value", "300");
}

#[test]
fn values_gain_and_lose_an_option() {
    let map: SlotMap<UnitId, Option<u8>> = keep(&with_hole(1u8, 2, 3));
    assert!(map.values().eq(&[Some(1), Some(3)]));
    assert!(keep::<SlotMap<UnitId, u8>>(&map).values().eq(&[1, 3]));
    let with_none = with_hole(Some(1u8), None, None);
    assert_refused(reload::<SlotMap<UnitId, u8>>(&with_none, Policy::Standard), "root[3].value", "`None`");
}

#[test]
fn a_hash_map_of_keys_and_a_secondary_map_become_each_other() {
    let hashed = HashMap::<UnitId, u8>::from([(key(9, 3), 1), (key(2, 1), 2)]);
    let secondary: SecondaryMap<UnitId, u16> = keep(&hashed);
    assert!(secondary.iter().eq([(key(2, 1), &2), (key(9, 3), &1)]));
    assert_eq!(keep::<HashMap<UnitId, u8>>(&secondary), hashed);
}

#[test]
fn no_key_is_made_up() {
    #[derive(Relayout)]
    struct Valued {
        value: Option<u8>,
    }
    for policy in POLICIES {
        assert_refused(reload::<SlotMap<UnitId, u8>>(&vec![0u8, 1], policy), "root[0]", "cannot become");
        let unversioned = vec![Valued { value: None }];
        assert_refused(reload::<SlotMap<UnitId, u8>>(&unversioned, policy), "root[0].version", "no default");
        let numbered = HashMap::from([((1u32, 1u32), 1u8)]);
        assert_refused(reload::<SecondaryMap<UnitId, u8>>(&numbered, policy), "root[0].key", "reference");
        let secondary = SecondaryMap::<UnitId, u8>::from_iter([(key(1, 1), 1)]);
        assert!(reload::<SlotMap<UnitId, u8>>(&secondary, policy).is_err());
        assert!(reload::<SecondaryMap<UnitId, u8>>(&with_hole(1u8, 2, 3), policy).is_err());
    }
}

#[test]
fn a_hook_turns_a_list_into_a_map_and_an_added_map_is_empty() {
    #[derive(Relayout)]
    struct Before {
        units: Vec<u8>,
    }
    #[derive(Relayout)]
    struct After {
        #[relayout(from_old = give_keys)]
        units: SlotMap<UnitId, u8>,
        marks: SecondaryMap<UnitId, u8>,
    }
    fn give_keys(old: Value<'_>) -> Result<SlotMap<UnitId, u8>> {
        let mut units = SlotMap::with_key();
        for unit in old.field("units")?.load::<Vec<u8>>()? {
            units.insert(unit);
        }
        Ok(units)
    }
    let after: After = keep(&Before { units: vec![4, 5] });
    assert!(after.units.values().eq(&[4, 5]) && after.marks.is_empty());
}
