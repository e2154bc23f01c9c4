//! enum-map.

use std::num::NonZero;

use enum_map::{Enum, EnumMap};
use relayout::{Policy, Relayout, digest, to_bytes};

use crate::common::round_trip;
use crate::support::*;

macro_rules! keys {
    ($($item:item)*) => { $(#[derive(Relayout, Enum, Debug)] $item)* };
}

keys! {
    #[derive(serde::Serialize, serde::Deserialize)]
    enum Good { Wood, Stone, Iron }
    enum Reordered { Iron, Gold, #[relayout(alias = "Wood")] Timber, Stone }
    enum Replaced { Wood, Stone, Steel }
    enum Only { Wood }
    enum Never {}
    enum Many { A0, A1, A2, A3, A4, A5, A6, A7, A8, A9, B0, B1, B2, B3, B4, B5, B6, B7, B8, B9, C0, C1, C2, C3, C4, C5, C6, C7, C8, C9, D0, D1, D2, Stone }
}

fn stock() -> EnumMap<Good, u16> {
    EnumMap::from_array([1, 2, 300])
}

#[test]
fn a_map_is_stored_as_a_struct_and_viewed_as_a_map() {
    #[derive(Relayout)]
    #[allow(non_snake_case)]
    struct Fields {
        Wood: u16,
        Stone: u16,
        Iron: u16,
    }
    assert_eq!(digest::<EnumMap<Good, u16>>(), digest::<Fields>());
    assert_eq!(archive(&stock()).view::<EnumMap<Good, u16>>("root").unwrap()[Good::Iron], 300);
    round_trip(vec![stock(); 300]);
    round_trip(vec![EnumMap::<Good, _>::from_array([(1u8, 2u32), (3, 4), (5, 6)]); 300]);
    round_trip(EnumMap::<Many, _>::from_fn(|key| format!("the value of {key:?}")));
    round_trip((EnumMap::<Never, u8>::default(), EnumMap::<Only, u8>::from_array([7])));
}

#[test]
fn values_follow_the_names_of_the_variants() {
    for rows in [1, 300] {
        let upgraded = kept::<Vec<EnumMap<Reordered, u32>>>(&vec![stock(); rows]);
        assert_eq!(upgraded, vec![EnumMap::from_array([300, 0, 1, 2]); rows]);
    }
    assert_eq!(kept::<EnumMap<Good, u8>>(&EnumMap::<Only, u8>::from_array([7])).into_array(), [7, 0, 0]);
    assert_eq!(kept::<EnumMap<Good, u16>>(&[1u32, 2, 300]), stock());
    assert_eq!(kept::<[u16; 3]>(&stock()), [1, 2, 300]);
}

#[test]
fn the_value_of_a_removed_variant_is_a_loss() {
    let (replaced, report) = upgrade::<EnumMap<Replaced, u16>>(&stock(), Policy::Standard).unwrap();
    assert_eq!((replaced.into_array(), losses(&report)), ([1, 2, 0], vec!["root.Iron"]));
    // The usual hint would advise `removed`, which a key cannot have.
    assert!(report.hints().is_empty());
    assert_fails(upgrade::<EnumMap<Replaced, u16>>(&stock(), Policy::Strict), "root.Iron", "a loss");
    assert_eq!(upgrade::<EnumMap<Many, u16>>(&stock(), Policy::Standard).unwrap().0[Many::Stone], 2);
}

#[test]
fn an_error_names_the_variant() {
    assert_fails(upgrade::<EnumMap<Good, u8>>(&stock(), Policy::Standard), "root.Iron", "300 does not fit");
    assert_fails(upgrade::<EnumMap<Reordered, NonZero<u16>>>(&stock(), Policy::Standard), "root.Gold", "no default");
    let cells = stock().map(|_, count| std::cell::RefCell::new(count));
    let _borrow = cells[Good::Stone].borrow_mut();
    assert_fails(to_bytes(&cells), "root.Stone", "borrowed");
}

#[test]
fn a_key_with_no_names_makes_an_array() {
    assert_eq!(digest::<(EnumMap<bool, u8>, EnumMap<u8, u8>)>(), digest::<([u8; 2], [u8; 256])>());
    round_trip((EnumMap::<u8, _>::from_fn(|key| key.to_string()), EnumMap::<bool, _>::from_array([1u32, 2])));
    assert_eq!(kept::<EnumMap<bool, u32>>(&[1u8, 2])[true], 2);
}

#[test]
#[cfg(feature = "serde")]
fn a_map_loads_from_the_serde_adapter_by_position() {
    assert_eq!(after_serde::<EnumMap<Good, u16>>(stock()), stock());
}
