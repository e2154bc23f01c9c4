//! The adapter for bitflags.

use std::collections::BTreeMap;

use bitflags::{Flags, bitflags};
use relayout::{AsIs, FlagNames, Policy, Relayout, Result, Value};

use crate::common::round_trip;
use crate::support::*;

macro_rules! flags {
    ($($name:ident: $bits:ty { $($flag:tt = $value:expr),* })*) => {$(
        bitflags! {
            #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
            struct $name: $bits { $(const $flag = $value;)* }
        }
    )*};
}

flags! {
    First: u8 { ALL = 7, WET = 1, HOT = 2, CURSED = 4, MASK = 0x30, _ = 0x40 }
    Renumbered: u32 { CURSED = 1, NEW = 8, HOT = 4, WET = 1 << 20, ALL = 13 | 1 << 20, MASK = 0x300 }
    Fewer: u8 { WET = 1, BURNING = 2 }
    Mended: u8 { WET = 1, BURNING = 8, HOT = 8, CURSED = 0 }
    Crowded: u8 { WET = 0x80 }
    Nameless: i128 {}
}

#[derive(Relayout, Debug, PartialEq)]
struct Named<F> {
    #[relayout(with = FlagNames)]
    value: F,
}

fn named<F>(value: F) -> Named<F> {
    Named { value }
}

#[test]
fn every_value_comes_back_and_is_viewed() {
    for value in (0..=255).map(First::from_bits_retain) {
        round_trip(named(value));
        assert_eq!(archive(&named(value)).view::<Named<First>>("root").unwrap().value.to_native().unwrap(), value);
    }
    round_trip(named(Nameless::from_bits_retain(i128::MIN)));

    #[derive(Relayout, Debug, PartialEq)]
    struct Keys(#[relayout(with = BTreeMap<FlagNames, AsIs>)] BTreeMap<First, u8>);
    round_trip(Keys((0..=255).map(|bits| (First::from_bits_retain(bits), bits)).collect()));
}

#[test]
fn flags_follow_their_names() {
    let loaded = |old: First| kept::<Named<Renumbered>>(&named(old)).value;
    assert_eq!(loaded(First::WET | First::MASK), Renumbered::WET | Renumbered::MASK);
    assert_eq!(loaded(First::ALL), Renumbered::WET | Renumbered::HOT | Renumbered::CURSED);

    flags! { Swapped: u8 { WET = 2, BURNING = 1 } }
    assert_eq!(relayout::digest::<Named<Swapped>>(), relayout::digest::<Named<Fewer>>());
    assert_eq!(kept::<Named<Swapped>>(&named(Fewer::WET)).value, Swapped::WET);
}

#[test]
fn a_flag_that_is_gone_is_refused_and_the_advice_works() {
    assert_eq!(kept::<Named<Fewer>>(&named(First::WET)).value, Fewer::WET);
    let old = named(First::ALL);
    assert_fails(
        upgrade::<Named<Fewer>>(&old, Policy::Standard),
        "root.value.names[1]",
        "`HOT`; keep that name as a flag",
    );

    let (lenient, report) = upgrade::<Named<Fewer>>(&old, Policy::Lenient).unwrap();
    assert_eq!((lenient.value, losses(&report)), (Fewer::WET, vec!["root.value.names[]"]));

    let mended = kept::<Named<Mended>>(&old);
    assert_eq!(mended.value, Mended::WET | Mended::BURNING);
    // The old names are not stored again.
    assert_eq!(kept::<Named<Fewer>>(&mended).value, Fewer::all());
}

#[test]
fn bits_with_no_name_are_kept_but_never_set_a_flag() {
    let old = named(First::from_bits_retain(0x80 | 0x10));
    assert_eq!(kept::<Named<Renumbered>>(&old).value.bits(), 0x80 | 0x10);
    for policy in [Policy::Standard, Policy::Lenient] {
        assert_fails(upgrade::<Named<Crowded>>(&old, policy), "root.value", "would now set the flag `WET`");
    }
    let wide = named(Renumbered::from_bits_retain(1 << 30));
    assert_fails(upgrade::<Named<First>>(&wide, Policy::Standard), "root.value.unnamed", "does not fit in u8");
}

#[test]
fn a_number_is_refused_and_a_hook_converts_it() {
    #[derive(Relayout)]
    struct Hooked {
        #[relayout(with = FlagNames, from_old = by_number)]
        value: First,
    }
    fn by_number(old: Value<'_>) -> Result<First> {
        old.field("value")?.load().map(Flags::from_bits_retain)
    }
    assert_fails(upgrade::<Named<First>>(&Direct { value: 2u8 }, Policy::Standard), "root.value", "");
    assert_eq!(kept::<Hooked>(&Direct { value: 2u8 }).value, First::HOT);
    #[cfg(feature = "serde")]
    assert_eq!(kept::<Hooked>(&ThroughSerde { value: 2u8 }).value, First::HOT);
}
