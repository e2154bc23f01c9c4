//! Putting the `Serde` adapter on a field, and taking it off.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::CString;
use std::fmt::Debug;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use relayout::{Archive, ErrorKind, Limits, Policy, Relayout, Result, Serde, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Adapted, Plain, changes, upgrade};

/// Checks that a value survives both edits under the strict policy.
#[track_caller]
fn switches<T: Relayout + Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
    let saved = Adapted::new(value);
    let (plain, _) = upgrade::<Plain<T>>(&saved, Policy::Strict).unwrap();
    assert_eq!(plain.value, saved.value);
    assert_eq!(upgrade::<Adapted<T>>(&plain, Policy::Strict).unwrap().0.value, saved.value);
}

/// Takes the adapter off, and returns the value and all changes but that one.
#[track_caller]
fn taken_off<T: Relayout>(
    old: impl Serialize + DeserializeOwned + 'static,
    policy: Policy,
) -> Result<(T, Vec<String>)> {
    let (new, report) = upgrade::<Plain<T>>(&Adapted::new(old), policy)?;
    Ok((new.value, changes(&report).into_iter().filter(|change| !change.contains("from MessagePack")).collect()))
}

both! {
    struct Marker;
    struct Id(u16);
    #[derive(Clone)]
    struct Purse { gold: u32, gems: u32 }
    struct Only { ids: Vec<u8> }
    enum Order { Idle, Go(Id), Move(i8, i8), Buy { purse: Purse } }
}

const PURSE: Purse = Purse { gold: 300, gems: 40 };

#[test]
fn every_kind_of_value_survives_both_edits() {
    switches(vec![1u32, 2, 300]);
    switches(vec![0x93u8, 1, 2, 3]);
    switches((7u8, -7i64, u64::MAX, u128::MAX, i128::MIN, 0.1f32, 0.1f64, f32::INFINITY, 'é', true, ()));
    switches(("12".to_owned(), Duration::new(u64::MAX, 5), [1u8; 3], 1u8..4, 1u8..=4, Ok::<u8, String>(1)));
    switches((Marker, Id(9), Box::new(PURSE), std::num::NonZero::<u8>::MAX));
    switches(Only { ids: vec![1] });
    switches(vec![Order::Idle, Order::Go(Id(1)), Order::Move(-1, 1), Order::Buy { purse: PURSE }]);
    switches(vec![None, Some(None), Some(Some(vec![1u8]))]);
    switches((Some(()), Some(Marker), None::<Marker>));
    switches(Some(PURSE));
    switches(None::<Purse>);
    switches(BTreeMap::from([((1u8, 'a'), BTreeSet::from([2i8, -2]))]));
    switches(HashMap::from([("a".to_owned(), 1u8), (String::new(), 2)]));
    switches(String::from("a text of some length"));
    switches(5u8);
}

#[test]
fn stored_bytes_become_a_list_or_an_array() {
    let bytes = || CString::from(c"abc");
    assert_eq!(taken_off::<Vec<u8>>(bytes(), Policy::Strict).unwrap().0, b"abc");
    assert_eq!(taken_off::<[u16; 3]>(bytes(), Policy::Strict).unwrap().0, [97, 98, 99]);
}

#[test]
fn taking_it_off_follows_the_rules_and_reports_under_the_right_path() {
    stored! {
        struct New { #[relayout(alias = "gold")] coins: u64, #[relayout(default = 2)] keys: u8 }
    }
    let (new, changes) = taken_off::<Vec<New>>(vec![PURSE; 2], Policy::Standard).unwrap();
    assert_eq!(new[1], New { coins: 300, keys: 2 });
    let expected = ["LOSS value[].gems: removed x2", "value[].coins: renamed from `gold` x2", "value[].keys: added x2"];
    assert_eq!(changes, expected);
    assert_eq!(taken_off::<Vec<New>>(vec![PURSE], Policy::Strict).unwrap_err().path(), "root.value[0].gems");

    let rounded = taken_off::<Vec<f32>>(vec![0.5f64, 0.1], Policy::Standard).unwrap();
    assert_eq!(rounded, (vec![0.5, 0.1], vec!["LOSS value[]: rounded to the nearest f32 x1".to_owned()]));
    assert!(taken_off::<Vec<f32>>(vec![0.1f64], Policy::Strict).is_err());
}

#[test]
fn a_value_that_does_not_fit_is_refused_or_reset() {
    stored! {
        struct Small { gold: u8, gems: u8 }
    }
    let error = taken_off::<Small>(PURSE, Policy::Standard).unwrap_err();
    assert_eq!(error.to_string(), "root.value.gold: 300 does not fit in u8");
    let (small, changes) = taken_off::<Small>(PURSE, Policy::Lenient).unwrap();
    assert_eq!(
        (small, changes),
        (Small { gold: 0, gems: 40 }, vec!["LOSS value.gold: reset to its default x1".to_owned()])
    );
    assert_eq!(taken_off::<u8>(PURSE, Policy::Lenient).unwrap().1, ["LOSS value: reset to its default x1"]);
    assert!(taken_off::<u8>(String::from("12"), Policy::Standard).is_err());
}

#[test]
fn the_lenient_policy_does_not_empty_a_column() {
    stored! {
        struct Columns { hp: Vec<u8> }
        struct Small { gold: u8, gems: u8 }
    }
    foreign! {
        struct OldColumns { hp: Vec<u32> }
    }
    assert_eq!(taken_off::<Vec<u8>>(vec![5u32, 300], Policy::Lenient).unwrap_err().path(), "root.value[1]");
    let error = taken_off::<Columns>(OldColumns { hp: vec![5, 300] }, Policy::Lenient).unwrap_err();
    assert_eq!(error.path(), "root.value.hp[1]");
    assert_eq!(taken_off::<Vec<Small>>(vec![PURSE], Policy::Lenient).unwrap().0, [Small { gold: 0, gems: 40 }]);
}

#[test]
fn putting_it_on_keeps_the_end_of_a_range_and_the_sign_of_a_number() {
    fn refusal<T: Serialize + DeserializeOwned + 'static>(old: impl Relayout) -> String {
        upgrade::<Adapted<T>>(&Plain::new(old), Policy::Standard).err().unwrap().to_string()
    }
    assert!(refusal::<RangeInclusive<u8>>(1u8..5).contains("does not include its end"));
    assert!(
        refusal::<(Range<u8>, Range<u8>)>((1u8..5, 1u8..=5)).starts_with("root.value[1]: the stored range includes")
    );
    assert!(refusal::<u128>(-1i128).contains("does not fit in u128"));
    assert!(refusal::<Vec<i128>>(vec![u128::MAX]).contains("does not fit in i128"));
    assert_eq!(upgrade::<Adapted<u128>>(&Plain::new(i128::MAX), Policy::Strict).unwrap().0.value, u128::MAX / 2);
}

#[test]
fn putting_it_on_reports_what_the_serde_type_drops() {
    foreign! {
        struct Smaller { gold: u32 }
    }
    let (new, report) = upgrade::<Adapted<Smaller>>(&Plain::new(PURSE), Policy::Standard).unwrap();
    assert_eq!((new.value.gold, &*report.losses().next().unwrap().path), (300, "root.value.gems"));
    // These bytes are the MessagePack of the number 5, and must not be read as that.
    assert!(upgrade::<Adapted<u8>>(&Plain::new(vec![5u8]), Policy::Standard).is_err());
}

#[test]
fn the_adapter_moves_between_a_collection_and_its_parts() {
    stored! {
        struct Each { id: u8, #[relayout(with = Vec<Serde>)] value: Vec<Purse> }
        struct Maybe { id: u8, #[relayout(with = Option<Serde>)] value: Option<Purse> }
        struct Fields { #[relayout(with = Serde)] gold: u32, gems: u32 }
        struct Pairs { id: u8, #[relayout(with = Vec<Serde>)] value: Vec<(u8, u8)> }
        struct Required { id: u8, #[relayout(with = Serde, default = PURSE)] value: Purse }
    }
    #[track_caller]
    fn load<New: Relayout>(old: &impl Relayout) -> New {
        upgrade(old, Policy::Strict).unwrap().0
    }
    let each = Each { id: 1, value: vec![PURSE; 2] };
    assert_eq!(load::<Each>(&load::<Plain<Vec<Purse>>>(&each)), each);
    assert_eq!(load::<Each>(&load::<Adapted<Vec<Purse>>>(&each)), each);
    for maybe in [None, Some(PURSE)].map(|value| Maybe { id: 1, value }) {
        assert_eq!(load::<Maybe>(&load::<Plain<Option<Purse>>>(&maybe)), maybe);
        assert_eq!(load::<Maybe>(&load::<Adapted<Option<Purse>>>(&maybe)), maybe);
    }
    let fields = load::<Plain<Fields>>(&Adapted::new(PURSE));
    assert_eq!(load::<Adapted<Purse>>(&fields).value, PURSE);

    // A value that keeps the adapter can be wrapped and unwrapped as any other can.
    assert_eq!(load::<Each>(&Adapted::new(PURSE)).value, [PURSE]);
    assert_eq!(load::<Maybe>(&Adapted::new(PURSE)).value, Some(PURSE));
    assert_eq!(load::<Required>(&Maybe { id: 1, value: Some(PURSE) }).value, PURSE);
    assert_eq!(upgrade::<Required>(&Maybe { id: 1, value: None }, Policy::Standard).unwrap().0.value, PURSE);
    assert_eq!(load::<Pairs>(&Adapted::new((1u8, 2u8))).value, [(1, 2)]);
}

#[test]
fn a_struct_of_one_adapted_field_is_not_peeled_down_to_its_bytes() {
    stored! {
        struct Ids(#[relayout(with = Serde)] Vec<u8>);
        struct Bare(Vec<u8>);
    }
    let ids = Ids(vec![1, 200]);
    assert_eq!(upgrade::<Vec<u8>>(&ids, Policy::Strict).unwrap().0, ids.0);
    assert_eq!(upgrade::<Bare>(&ids, Policy::Strict).unwrap().0.0, ids.0);
    assert_eq!(upgrade::<Option<Box<Vec<u16>>>>(&ids, Policy::Strict).unwrap().0.unwrap()[..], [1, 200]);
    assert_eq!(upgrade::<Ids>(&ids.0, Policy::Strict).unwrap().0, ids);
    assert_eq!(upgrade::<Ids>(&Bare(vec![1, 200]), Policy::Strict).unwrap().0, ids);
}

#[test]
fn a_hook_can_still_take_the_adapter_off_by_itself() {
    fn total(old: Value<'_>) -> Result<u32> {
        old.field("value")?.load::<Purse>().map(|purse| purse.gold + purse.gems)
    }
    stored! {
        struct New { id: u8, #[relayout(from_old = total)] value: u32 }
    }
    assert_eq!(upgrade::<New>(&Adapted::new(PURSE), Policy::Strict).unwrap().0.value, 340);
}

#[test]
fn both_edits_stay_within_the_limits() {
    fn load<T: Relayout>(old: &impl Relayout, limits: Limits) -> Result<(), ErrorKind> {
        let archive = Archive::from_owned(relayout::to_bytes(old).unwrap()).unwrap().limits(limits);
        archive.load::<T>("root").map(drop).map_err(|error| error.kind())
    }
    let memory = |bytes| Limits::new().memory(bytes, 0);
    let nones = Adapted::new(vec![None::<u8>; 1000]);
    assert_eq!(load::<Plain<Vec<Option<u8>>>>(&nones, memory(100_000)), Ok(()));
    assert_eq!(load::<Plain<Vec<Option<u8>>>>(&nones, memory(20_000)), Err(ErrorKind::Limit));
    assert_eq!(load::<Plain<Vec<Option<[u64; 100]>>>>(&nones, memory(100_000)), Err(ErrorKind::Limit));
    let purses = Plain::new(vec![PURSE; 1000]);
    assert_eq!(load::<Adapted<Vec<Purse>>>(&purses, memory(100_000)), Ok(()));
    assert_eq!(load::<Adapted<Vec<Purse>>>(&purses, memory(20_000)), Err(ErrorKind::Limit));
    let nested = Adapted::new(vec![vec![vec![1u8]]]);
    assert_eq!(load::<Plain<Vec<Vec<Vec<u8>>>>>(&nested, Limits::new().depth(3)), Ok(()));
    assert_eq!(load::<Plain<Vec<Vec<Vec<u8>>>>>(&nested, Limits::new().depth(2)), Err(ErrorKind::Limit));
}

#[test]
fn a_name_that_is_in_use_again_is_refused_when_the_adapter_comes_off() {
    stored! {
        struct Reused { #[relayout(alias = "gold", default)] coins: u32, #[relayout(default)] gold: u32, gems: u32 }
        struct Swapped { #[relayout(alias = "gems")] gold: u32, #[relayout(alias = "gold")] gems: u32 }
        enum Orders { #[relayout(alias = "Idle")] Wait, Idle }
    }
    stored! {
        struct Undefaulted { #[relayout(alias = "gold")] coins: u32, #[relayout(default)] gold: u32, gems: u32 }
    }
    for policy in [Policy::Strict, Policy::Standard] {
        for error in [taken_off::<Reused>(PURSE, policy).err(), taken_off::<Undefaulted>(PURSE, policy).err()] {
            assert!(error.unwrap().to_string().contains("may be today's `gold`"));
        }
    }
    for error in [
        taken_off::<Swapped>(PURSE, Policy::Standard).unwrap_err(),
        taken_off::<Orders>(Order::Idle, Policy::Standard).unwrap_err(),
    ] {
        assert!(error.to_string().contains("is both a name and an alias today"), "{error}");
    }
}

#[test]
fn plain_bytes_in_a_dump_are_not_read_as_message_pack() {
    let load = |value| relayout::from_serde::<Adapted<u8>>(serde_json::json!({"id": 1, "value": value}));
    assert_eq!(load(serde_json::json!({"message_pack": [5]})).unwrap().value, 5);
    for plain in [serde_json::json!([[5]]), serde_json::json!([5])] {
        assert!(load(plain).unwrap_err().to_string().contains("a field with the `Serde` adapter"));
    }
}
