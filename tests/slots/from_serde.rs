//! Maps and keys that were stored through the `Serde` adapter.

#[path = "adapted.rs"]
mod adapted;

use std::collections::HashMap;

use relayout::{Archive, Policy, Relayout, Serde};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use slotmap::{DefaultKey, DenseSlotMap, Key, SecondaryMap, SlotMap, SparseSecondaryMap};

use crate::{POLICIES, TownId, UnitId, assert_refused, keep, key, reload, save, with_hole};

const RELEASED: &[u8] = include_bytes!("adapted.rly");

#[derive(Relayout, Debug)]
struct Adapted<T: Serialize + DeserializeOwned + 'static> {
    #[relayout(with = Serde)]
    it: T,
}

#[derive(Relayout, Debug)]
struct Plain<T> {
    it: T,
}

#[derive(Relayout, Debug, PartialEq)]
struct Person {
    name: String,
    #[relayout(alias = "age")]
    years: u32,
    friend: UnitId,
}

#[derive(Relayout)]
struct Town {
    people: SlotMap<UnitId, Person>,
    houses: DenseSlotMap<TownId, f32>,
    wages: SecondaryMap<UnitId, u32>,
    titles: SparseSecondaryMap<UnitId, String>,
    unused: SecondaryMap<UnitId, u8>,
    mayor: DefaultKey,
    queue: Vec<UnitId>,
    debts: HashMap<UnitId, u8>,
}

#[test]
fn what_the_release_stored_loads_with_no_loss() {
    assert!(save(&adapted::town()).as_bytes() == RELEASED);
    let (mut town, _) = Archive::from_bytes(RELEASED).unwrap().load_with::<Town>("root", Policy::Strict).unwrap();
    let (bo, ada) = (key(1, 3), key(3, 1));
    let person = |name: &str, years, friend| Person { name: name.into(), years, friend };
    assert!(town.people.iter().eq([(bo, &person("Bo", 7, ada)), (ada, &person("Ada", 36, UnitId::null()))]));
    assert!(town.houses.iter().eq([(key(2, 1), &2.5)]));
    assert!(town.wages.iter().eq([(bo, &10), (ada, &300)]));
    assert!(town.titles.iter().eq([(ada, &"mayor".to_owned())]) && town.unused.is_empty());
    assert_eq!((town.mayor, town.queue, town.debts), (key(3, 1), vec![key(2, 1), bo], [(key(1, 1), 4)].into()));
    assert_eq!(town.people.insert(person("Cy", 0, bo)), key(2, 3));
    assert_eq!(town.houses.insert(0.0), key(1, 3));
}

#[test]
fn values_that_look_like_none_keep_their_keys() {
    let values = [None, Some(None), Some(Some(7u8))];
    let marks = SecondaryMap::<UnitId, _>::from_iter((1..).map(|index| key(index, 3)).zip(values));
    let set = SecondaryMap::<UnitId, _>::from_iter([(key(2, 1), ())]);
    type State = (SecondaryMap<UnitId, Option<Option<u8>>>, SecondaryMap<UnitId, ()>, SlotMap<UnitId, ()>);
    let Plain::<State> { it } = keep(&Adapted { it: (marks.clone(), set.clone(), with_hole((), (), ())) });
    assert!(it.0 == marks && it.1 == set && it.2.keys().eq([key(1, 1), key(3, 1)]));
}

#[test]
fn the_adapter_goes_back_on_a_slot_map_or_key_and_not_on_a_secondary_map() {
    type State = (SlotMap<UnitId, u8>, UnitId);
    let Adapted::<State> { it } = keep(&Plain::<State> { it: (with_hole(1, 2, 3), key(2, 1)) });
    assert!(it.0.iter().eq([(key(1, 1), &1), (key(3, 1), &3)]) && it.1 == key(2, 1));
    let it = SecondaryMap::<UnitId, u8>::from_iter([(key(1, 1), 1)]);
    assert_refused(reload::<Adapted<SecondaryMap<UnitId, u8>>>(&Plain { it }, Policy::Standard), "root.it", "map");
}

#[test]
fn adapted_numbers_never_become_keys() {
    #[derive(Serialize, Deserialize)]
    struct Versioned {
        version: u32,
    }
    #[track_caller]
    fn check(it: impl Serialize + DeserializeOwned + 'static) {
        let archive = save(&Adapted { it });
        assert_refused(archive.load::<Plain<DefaultKey>>("root"), "root.it", "the key of a slot map");
        assert!(archive.load::<Plain<UnitId>>("root").unwrap_err().to_string().contains("the key of a slot map"));
    }
    check(1u64 << 32 | 1);
    check((1u32, 1u32));
    check(Versioned { version: 1 });
}

#[test]
fn an_adapted_slot_that_contradicts_itself_is_named() {
    #[derive(Serialize, Deserialize)]
    struct Slot {
        value: Option<u8>,
        version: u32,
    }
    let forged = Adapted { it: vec![Slot { value: None, version: 0 }, Slot { value: Some(1), version: 2 }] };
    for policy in POLICIES {
        assert_refused(reload::<Plain<SlotMap<UnitId, u8>>>(&forged, policy), "root.it[1]", "has a value");
    }
    assert_refused(reload::<Plain<SecondaryMap<UnitId, u8>>>(&forged, Policy::Standard), "root.it[1]", "a slot with");
}
