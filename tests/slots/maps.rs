//! What a map keeps through a save, and how a view shows it.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use relayout::{Adapter, Context, Error, Policy, Relayout, Result, digest};
use slotmap::{DenseSlotMap, Key, SecondaryMap, SlotMap, SparseSecondaryMap};

use crate::{TownId, UnitId, assert_refused, keep, key, reload, save, with_hole};

/// It is neither `Clone` nor a serde type.
#[derive(Relayout, Debug, PartialEq)]
struct Unit {
    name: String,
    leader: UnitId,
}

macro_rules! survives_play {
    ($($test:ident: $map:ident,)*) => {$(
        #[test]
        fn $test() {
            type State = ($map<UnitId, String>, SecondaryMap<UnitId, u32>, SparseSecondaryMap<UnitId, u32>);
            let mut random = fastrand::Rng::with_seed(14);
            let mut state = State::default();
            let (mut live, mut stale) = (BTreeMap::new(), Vec::new());
            // A secondary map keeps the value of a removed key until a newer key takes its slot.
            let mut marks = SecondaryMap::new();
            for round in 0..40 {
                for step in 0..random.u32(..20) {
                    let (map, dense, sparse) = &mut state;
                    if random.bool() || live.is_empty() {
                        let name = format!("unit {step} of round {round}");
                        let key = map.insert(name.clone());
                        assert!(!stale.contains(&key) && live.insert(key, name).is_none());
                        if random.bool() {
                            marks.insert(key, step);
                            dense.insert(key, step);
                            sparse.insert(key, step);
                        }
                    } else {
                        let key = *random.choice(live.keys()).unwrap();
                        assert_eq!(map.remove(key), live.remove(&key));
                        stale.push(key);
                    }
                }
                let archive = save(&state);
                let view = archive.view::<State>("root").unwrap();
                state = archive.load("root").unwrap();
                assert!(view.is_in_place() && save(&state).as_bytes() == archive.as_bytes());
                assert_eq!([state.0.len(), view.0.len()], [live.len(); 2]);
                assert!(view.0.keys().eq(live.keys().copied()) && view.2.keys().eq(marks.keys()));
                for &key in live.keys().chain(&stale).chain([&UnitId::null()]) {
                    assert_eq!(state.0.get(key), live.get(&key));
                    assert_eq!(view.0.get(key).map(|name| name.as_str()), live.get(&key).map(String::as_str));
                    assert_eq!([state.1.get(key), state.2.get(key)], [marks.get(key); 2]);
                    let viewed = [view.1.get(key), view.2.get(key)].map(|mark| mark.map(|mark| mark.to_native()));
                    assert_eq!(viewed, [marks.get(key).copied(); 2]);
                }
            }
            assert!(stale.len() > 100);
        }
    )*};
}

survives_play! {
    live_keys_stay_live_and_stale_keys_stale: SlotMap,
    the_same_holds_for_a_dense_map: DenseSlotMap,
}

#[test]
fn vacant_slots_are_reused_from_the_highest_down() {
    let mut map = SlotMap::<UnitId, u8>::with_key();
    let keys = Vec::from_iter((0..5).map(|value| map.insert(value)));
    for index in [3, 0, 1] {
        map.remove(keys[index]);
    }
    let expected = [key(4, 3), key(2, 3), key(1, 3), key(6, 1)];
    let (mut plain, mut dense) = keep::<(SlotMap<UnitId, u8>, DenseSlotMap<UnitId, u8>)>(&(map.clone(), map));
    assert_eq!([(); 4].map(|()| plain.insert(0)), expected);
    assert_eq!([(); 4].map(|()| dense.insert(0)), expected);
}

#[test]
fn a_dense_map_loads_in_the_order_of_its_slots() {
    let mut map = DenseSlotMap::<UnitId, u8>::with_key();
    let [first, ..] = [1, 2, 3].map(|value| map.insert(value));
    map.remove(first);
    assert!(map.values().eq(&[3, 2]));
    assert!(keep::<DenseSlotMap<UnitId, u8>>(&map).values().eq(&[2, 3]));
}

#[test]
fn a_detached_key_loads_as_a_removed_one() {
    let mut map = SlotMap::<UnitId, u8>::with_key();
    let detached = map.insert(1);
    map.detach(detached);
    let mut loaded: SlotMap<UnitId, u8> = keep(&map);
    assert_eq!((loaded.insert(2), loaded.get(detached)), (key(1, 3), None));
}

#[test]
fn a_view_follows_stored_keys_with_no_copy() {
    let mut units = SlotMap::with_key();
    let gone = units.insert(Unit { name: "gone".into(), leader: UnitId::null() });
    units.remove(gone);
    let chief = units.insert(Unit { name: "the chief of them all".into(), leader: gone });
    let scout = units.insert(Unit { name: "scout".into(), leader: chief });
    let archive = save(&(units, SecondaryMap::from_iter([(chief, 7u8)])));
    let view = archive.view::<(SlotMap<UnitId, Unit>, SecondaryMap<UnitId, u8>)>("root").unwrap();
    let (units, ranks) = (&view.0, &view.1);

    let leader = units.get_archived(&units[scout].leader).unwrap();
    assert_eq!(leader.name, "the chief of them all");
    assert!(archive.as_bytes().as_ptr_range().contains(&leader.name.as_ptr()));
    assert!(units.get_archived(&leader.leader).is_none() && ranks.get_archived(&leader.leader).is_none());
    assert_eq!(ranks.get_archived(&units[scout].leader), Some(&7));
    assert_eq!(UnitId::from(leader.leader.0.to_native()), gone);
    assert!(units.contains_key(chief) && !units.is_empty() && units.values().count() == 2);
    assert_eq!(format!("{ranks:?}"), "{1v3: 7}");
}

#[test]
fn maps_that_hold_the_same_have_one_digest() {
    assert_eq!(digest::<SlotMap<UnitId, u8>>(), digest::<DenseSlotMap<TownId, u8>>());
    assert_eq!(digest::<SecondaryMap<UnitId, u8>>(), digest::<SparseSecondaryMap<UnitId, u8>>());
}

#[test]
fn a_sparse_map_takes_no_room_for_its_gaps() {
    let far = key::<UnitId>(4_000_000_000, 5);
    let archive = save(&SparseSecondaryMap::<_, _>::from_iter([(far, 1u8)]));
    assert!(archive.as_bytes().len() < 1000);
    assert_eq!(archive.load::<SparseSecondaryMap<UnitId, u8>>("root").unwrap()[far], 1);
}

#[test]
fn values_of_any_size_and_alignment_come_back() {
    fn check<V: Relayout + PartialEq>(make: fn(u8) -> V) {
        let map = with_hole(make(1), make(2), make(3));
        assert!(keep::<SlotMap<UnitId, V>>(&map).iter().eq(&map));
        assert!(keep::<DenseSlotMap<UnitId, V>>(&map).iter().eq(&map));
    }
    check(|_| ());
    check(|n| [n; 5]);
    check(u128::from);
    check(|n| (n > 1).then_some(n > 2));
    check(|n| Box::new(vec![n]));
}

#[test]
fn recursive_and_generic_types_derive() {
    #[derive(Relayout)]
    struct Node<K: Key, T> {
        value: T,
        children: SlotMap<K, Self>,
        packed: DenseSlotMap<K, Self>,
        notes: SecondaryMap<K, Self>,
        rare: SparseSecondaryMap<K, Self>,
    }
    type Tree<T> = Node<UnitId, T>;
    let leaf = |value| Tree::<u8> {
        value,
        children: Default::default(),
        packed: Default::default(),
        notes: Default::default(),
        rare: Default::default(),
    };
    let mut root = leaf(0);
    let key = root.children.insert(leaf(1));
    root.packed.insert(leaf(2));
    root.notes.insert(key, leaf(3));
    root.rare.insert(key, leaf(4));

    assert_eq!(save(&root).view::<Tree<u8>>("root").unwrap().rare[key].value, 4);
    let wide: Tree<u32> = keep(&root);
    let parts = [&wide.children[key], &wide.packed[key], &wide.notes[key], &wide.rare[key]];
    assert_eq!(parts.map(|part| part.value), [1, 2, 3, 4]);
}

#[test]
fn the_hasher_of_a_sparse_map_can_be_a_parameter() {
    #[derive(Relayout)]
    struct Marks<T, S: BuildHasher>(SparseSecondaryMap<UnitId, T, S>);
    let marks = SecondaryMap::<UnitId, u8>::from_iter([(key(2, 1), 7)]);
    assert_eq!(keep::<Marks<u8, BuildHasherDefault<DefaultHasher>>>(&marks).0[key(2, 1)], 7);
}

#[test]
fn a_failed_load_drops_each_value_once() {
    thread_local!(static OWNERS: Rc<()> = Rc::new(()));
    #[derive(Relayout, Debug)]
    #[relayout(with = Counting)]
    pub struct Counted(#[expect(dead_code, reason = "it is only held")] Rc<()>);
    pub struct Counting;
    impl Adapter<Counted> for Counting {
        type Stored = bool;

        fn store(_: &Counted, _: &Context<'_>) -> Result<bool> {
            Ok(true)
        }

        fn load(loads: bool, _: &Context<'_>) -> Result<Counted> {
            loads.then(|| Counted(OWNERS.with(Rc::clone))).ok_or_else(|| Error::custom("it does not load"))
        }
    }
    let held = || OWNERS.with(Rc::strong_count) - 1;

    let broken = with_hole(true, true, false);
    assert_refused(reload::<SlotMap<UnitId, Counted>>(&broken, Policy::Lenient), "root[3].value", "does not load");
    assert_refused(reload::<DenseSlotMap<UnitId, Counted>>(&broken, Policy::Lenient), "root[3].value", "does not load");
    assert_eq!(held(), 0);
    let loaded: SlotMap<UnitId, Counted> = keep(&with_hole(true, true, true));
    assert_eq!(held(), 2);
    drop(loaded);
    assert_eq!(held(), 0);
}

#[cfg(feature = "serde")]
#[test]
fn a_dump_loads_again() {
    type State = (SlotMap<UnitId, Option<u8>>, SecondaryMap<UnitId, u8>, UnitId);
    let state: State = (with_hole(None, None, Some(3)), SecondaryMap::from_iter([(key(3, 1), 9)]), key(2, 1));
    let archive = save(&state);
    let json = serde_json::to_string(&archive.value("root").unwrap()).unwrap();
    let loaded: State = relayout::from_serde(&mut serde_json::Deserializer::from_str(&json)).unwrap();
    assert!(save(&loaded).as_bytes() == archive.as_bytes());
}
