//! Each piece of advice in an error works when it is followed.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use relayout::{Policy, Relayout, Result, Value};

use crate::harness::*;

/// Checks that `Strict` refuses to load `old` as a `Bad` with this advice, and loads it as `mended`.
#[track_caller]
fn follow<Bad: Data, Good: Data>(old: &impl Relayout, advice: &str, mended: Good) {
    let error = upgrade::<Bad>(old, Policy::Strict).unwrap_err().to_string();
    assert!(error.contains(advice), "{error}");
    assert_eq!(upgrade::<Good>(old, Policy::Strict).unwrap().0, mended);
}

fn stored<T: Relayout>(old: Value<'_>) -> Result<T> {
    old.field("value")?.load()
}

types! {
    struct One<T> { id: u8, value: T }
    struct Pair { a: u8, b: u8 }
    struct Lone(u8);
}
const PAIR: Pair = Pair { a: 1, b: 2 };

fn one<T>(value: T) -> One<T> {
    One { id: 0, value }
}

/// Checks that a hook on the field mends a refusal of `old` as a `$type`, as the error advises.
macro_rules! hook_mends {
    ($old:expr => $type:ty, $hook:expr, $expected:expr) => {{
        types! { struct Hooked { id: u8, #[relayout(from_old = $hook)] value: $type } }
        follow::<One<$type>, _>(&one($old), "`from_old` hook", Hooked { id: 0, value: $expected });
    }};
}

#[test]
fn a_hook_on_the_field_mends_a_refused_type_or_value() {
    hook_mends!(7u8 => String, |old| stored::<u8>(old).map(|n| n.to_string()), "7".into());
    hook_mends!(300u32 => u8, |old| stored::<u32>(old).map(|n| n.min(255) as u8), 255);
    hook_mends!(vec![1u32, 300] => Vec<u8>, |old| stored::<Vec<u32>>(old).map(|all| vec![all.len() as u8]), vec![2]);
    hook_mends!(None::<u8> => u8, |old| stored::<Option<u8>>(old).map(|n| n.unwrap_or(4)), 4);
    hook_mends!(vec![Some(1u8), None] => Vec<u8>,
        |old| stored::<Vec<Option<u8>>>(old).map(|all| all.into_iter().flatten().collect()), vec![1]);
    hook_mends!(1u8..5 => RangeInclusive<u8>, |old| stored::<(u8, u8)>(old).map(|(start, end)| start..=end - 1), 1..=4);
    hook_mends!([Lone(1)] => [Lone; 2], |old| stored::<[Lone; 1]>(old).map(|[first]| [first, Lone(0)]), [Lone(1), Lone(0)]);
    hook_mends!((1u8, 2u8, 3u8) => Pair, |old| stored::<[u8; 3]>(old).map(|[a, b, c]| Pair { a, b: b + c }), Pair { a: 1, b: 5 });
}

#[test]
fn the_hook_of_a_stored_field_runs_only_for_the_values_that_are_refused() {
    types! {
        struct Capped { id: u8, #[relayout(from_old = |old| stored::<u32>(old).map(|_| 255))] value: u8 }
        struct Blind { id: u8, #[relayout(from_old = |_| Ok(255))] value: u8 }
        struct Other { id: u8, #[relayout(from_old = |old| old.field("long_gone")?.load())] value: u8 }
    }
    let (rows, report) = upgrade::<Vec<Capped>>(&[7u32, 300, 8].map(one), Policy::Strict).unwrap();
    assert!(rows.iter().map(|row| row.value).eq([7, 255, 8]));
    assert!(report.to_string().contains("value: made by its `from_old` hook (1 value)"), "{report}");
    assert!(report.to_string().contains("value: converted from u32 to u8 (2 values)"), "{report}");
    loses(one(300u32), Blind { id: 0, value: 255 }, &[".value: made by", "LOSS .value: removed"], ".value", "removed");
    resets(one(300u32), Other { id: 0, value: 0 }, ".value", "300 does not fit");
}

#[test]
fn advice_about_fields() {
    types! {
        struct Unsure { a: u8, c: u8 }
        struct Aliased { a: u8, #[relayout(alias = "b")] c: u8 }
        #[relayout(removed = "b")] struct Replaced { a: u8, #[relayout(default = 7)] c: u8 }
        #[relayout(removed = "b")] struct Declared { a: u8 }
        struct Dropping { a: u8 }
        struct Added<T> { a: u8, b: u8, c: T }
        struct Chosen { a: u8, b: u8, #[relayout(default = Lone(3))] c: Lone }
        struct Stranger { x: String }
        #[relayout(removed = "a", removed = "b")] struct Successor { #[relayout(default)] x: String }
        struct Twice { #[relayout(alias = "a", alias = "b")] c: u8 }
        #[relayout(removed = "b")] struct Once { #[relayout(alias = "a")] c: u8 }
        struct Swapped { #[relayout(alias = "a")] b: u8, #[relayout(alias = "b")] a: u8 }
        struct KeptNames { #[relayout(rename = "a")] b: u8, #[relayout(rename = "b")] a: u8 }
        struct Defaulted { id: u8, #[relayout(default = 4)] value: u8 }
    }
    follow::<Unsure, _>(&PAIR, "alias = \"b\"", Aliased { a: 1, c: 2 });
    follow::<Unsure, _>(&PAIR, "removed = \"b\"", Replaced { a: 1, c: 7 });
    follow::<Dropping, _>(&PAIR, "`#[relayout(removed = …)]`", Declared { a: 1 });
    follow::<Added<Lone>, _>(&PAIR, "`#[relayout(default = …)]`", Chosen { a: 1, b: 2, c: Lone(3) });
    follow::<Added<u16>, _>(&PAIR, "`#[relayout(default = …)]`", Chosen { a: 1, b: 2, c: Lone(3) });
    follow::<Stranger, _>(&PAIR, "removed = \"old name\"", Successor { x: String::new() });
    follow::<Twice, _>(&PAIR, "remove all but one", Once { c: 1 });
    follow::<Swapped, _>(&PAIR, "`#[relayout(rename = …)]`", KeptNames { b: 1, a: 2 });
    assert_eq!(upgrade::<Defaulted>(&one(None::<u8>), Policy::Standard).unwrap().0.value, 4);
}

#[test]
fn advice_about_tuples() {
    types! {
        struct Longer { a: u8, b: u8, c: u8 }
        struct Grown { a: u8, b: u8, #[relayout(default = 3)] c: u8 }
        #[relayout(removed = "0")] struct Shrunk { a: u8, b: u8 }
    }
    follow::<Longer, _>(&(1u8, 2u8), "each added field a `#[relayout(default)]`", Grown { a: 1, b: 2, c: 3 });
    follow::<Pair, _>(&(0u8, 1u8, 2u8), "`#[relayout(removed = \"…\")]`", Shrunk { a: 1, b: 2 });
}

#[test]
fn advice_about_enums_and_collections() {
    types! {
        enum Old { Idle, Walk }
        enum Missing { Idle, Run }
        enum Aliased { Idle, #[relayout(alias = "Walk")] Run }
        enum CatchAll { #[relayout(other)] Idle }
        enum Price { Free, Fixed(u8) }
        enum Marked { Free, #[relayout(from_old)] Fixed(u8) }
    }
    follow::<Missing, _>(&Old::Walk, "`#[relayout(alias = …)]`", Aliased::Run);
    assert_eq!(upgrade::<CatchAll>(&Old::Walk, Policy::Standard).unwrap().0, CatchAll::Idle);
    follow::<CatchAll, _>(&Old::Walk, "name it in an `alias`", Aliased::Run);
    follow::<Price, _>(&7u8, "`#[relayout(from_old)]`", Marked::Fixed(7));
    follow::<[u8; 1], _>(&vec![1u8, 2], "load it as a `Vec`", vec![1u8, 2]);
    follow::<BTreeMap<u8, u8>, _>(&[(1u8, 2u8), (1, 3)], "a `Vec` of pairs", vec![(1u8, 2u8), (1, 3)]);
}

#[test]
fn advice_about_types_that_take_no_attributes() {
    types! {
        struct Grown(u8, u8, #[relayout(default)] u8);
        #[relayout(removed = "2")] struct Shrunk(u8, u8);
    }
    follow::<(u8, u8, u8), _>(&(1u8, 2u8), "use a struct of your own", Grown(1, 2, 0));
    follow::<(u8, u8), _>(&(1u8, 2u8, 3u8), "use a struct of your own", Shrunk(1, 2));
    hook_mends!((1u8, 2u8) => (u8, u8, u8), |old| stored(old).map(|(a, b)| (a, b, 9)), (1, 2, 9));
    hook_mends!((1u8, 2u8, 3u8) => (u8, u8), |old| stored::<[u8; 3]>(old).map(|[a, b, c]| (a, b + c)), (1, 5));
}

#[cfg(feature = "enum-map-3")]
#[test]
fn advice_about_enum_maps() {
    use enum_map::{Enum, EnumMap};
    types! {
        #[derive(Enum)] enum Old { Wood, Ore }
        #[derive(Enum)] enum More { Wood, Ore, Gold }
        #[derive(Enum)] enum Other { Timber, Iron }
        #[derive(Enum)] enum Aliased { #[relayout(alias = "Wood")] Timber, #[relayout(alias = "Ore")] Iron }
        #[derive(Enum)] enum Half { Wood, Iron }
        #[derive(Enum)] enum Mended { Wood, #[relayout(alias = "Ore")] Iron }
        #[derive(Default)] struct Defaulted(u8);
    }
    let old = EnumMap::<Old, _>::from_array([Lone(1), Lone(2)]);
    let defaulted = EnumMap::<More, _>::from_array([1, 2, 0].map(Defaulted));
    follow::<EnumMap<More, Lone>, _>(&old, "implement `Default` for it", defaulted);
    hook_mends!(old.clone() => EnumMap<More, Lone>,
        |old| stored::<[Lone; 2]>(old).map(|[wood, ore]| EnumMap::from_array([wood, ore, Lone(9)])),
        EnumMap::from_array([1, 2, 9].map(Lone)));

    let old = EnumMap::<Old, u8>::from_array([1, 2]);
    follow::<EnumMap<Other, u8>, _>(&old, "on the key's variant", EnumMap::<Aliased, u8>::from_array([1, 2]));
    follow::<EnumMap<Half, u8>, _>(&old, "on the key's variant", EnumMap::<Mended, u8>::from_array([1, 2]));
    hook_mends!(old => EnumMap<Other, u8>, |old| stored(old).map(EnumMap::from_array), EnumMap::from_array([1, 2]));
    let error = upgrade::<EnumMap<Half, u8>>(&old, Policy::Strict).unwrap_err().to_string();
    assert!(!error.contains("removed = "), "{error}");
}

#[test]
fn advice_about_reading_in_a_hook() {
    types! {
        struct ByElement { id: u8, #[relayout(from_old = |old| old.field("value")?.element(0)?.load())] first: u8 }
        struct ByField { id: u8, #[relayout(from_old = |old| old.field("value")?.field("0")?.load())] first: u8 }
        #[relayout(revision = 1, from_old = |old, _| old.load())] struct Endless { a: u8, b: u8 }
        #[relayout(revision = 1, from_old = |old, _| old.load_matched())] struct Matched { a: u8, b: u8 }
    }
    follow::<ByElement, _>(&one((7u8, ())), "`field(\"0\")`", ByField { id: 0, first: 7 });
    follow::<ByField, _>(&one([7u8]), "`element`", ByElement { id: 0, first: 7 });
    follow::<Endless, _>(&PAIR, "`load_matched`", Matched { a: 1, b: 2 });
}

#[test]
fn advice_about_unwrapping_a_type_that_has_a_revision() {
    types! {
        #[relayout(revision = 1)] struct Ticks(u64);
        struct Renamed { id: u8, #[relayout(from_old = |old| old.field("value")?.field("0")?.load())] ticks: u64 }
    }
    follow::<One<u64>, _>(&one(Ticks(9)), "a new name and a `from_old` hook", Renamed { id: 0, ticks: 9 });
    fails::<u64>(Ticks(9), relayout::ErrorKind::TooNew, "", "if the wrapper was taken away");
}
