//! Rules 22 and 23, on edits of the kinds that games make.

use std::collections::BTreeMap;

use relayout::{Error, ErrorKind, Result, Value};

use crate::harness::*;

types! { struct Moving { id: u8, velocity: [f32; 2] } }
const MOVING: Moving = Moving { id: 1, velocity: [3.0, 4.0] };

#[test]
fn rule_22_a_velocity_becomes_a_speed() {
    fn speed(old: Value<'_>) -> Result<f32> {
        let [x, y] = old.field("velocity")?.load::<[f32; 2]>()?;
        Ok(x.hypot(y))
    }
    types! {
        struct New { id: u8, #[relayout(from_old = speed)] speed: f32 }
        struct Narrow { id: u8, speed: u8 }
    }
    keeps(MOVING, New { id: 1, speed: 5.0 }, &[".speed: made by", ".velocity: removed, after a hook read it"]);
    // A rule converts this one, so the hook stays out.
    keeps(Narrow { id: 1, speed: 9 }, New { id: 1, speed: 9.0 }, &[".speed: converted"]);
}

#[test]
fn rule_22_a_field_that_no_hook_read_is_still_a_loss() {
    types! { struct New { id: u8, #[relayout(from_old = |_| Ok(2.0))] speed: f32 } }
    let changes = [".speed: made by", "LOSS .velocity: removed"];
    loses(MOVING, New { id: 1, speed: 2.0 }, &changes, ".velocity", "read it in a `from_old` hook");
}

#[test]
fn rule_22_a_field_moves_out_of_an_inner_struct() {
    types! {
        struct Old { body: Moving }
        struct Still { id: u8 }
        struct New { body: Still, #[relayout(from_old = |old| old.field("body")?.field("velocity")?.load())] velocity: [f32; 2] }
    }
    let changes = [".velocity: made by", ".body.velocity: removed, after a hook read it"];
    keeps(Old { body: MOVING }, New { body: Still { id: 1 }, velocity: [3.0, 4.0] }, &changes);
}

#[test]
fn rule_22_an_enum_becomes_an_id_from_a_registry() {
    fn look_up(old: Value<'_>) -> Result<Id> {
        let name = old.field("weapon")?.variant();
        let found = old.context().get::<Registry>()?.0.iter().position(|&known| Some(known) == name);
        found.map(Id).ok_or_else(|| Error::custom("no such weapon"))
    }
    types! {
        enum Weapon { Sword, Wand }
        struct Old { weapon: Weapon }
        #[derive(Default)] struct Id(usize);
        struct New { #[relayout(from_old = look_up)] weapon: Id }
    }
    let changes = [".weapon: made by", ".weapon: removed, after a hook read it"];
    keeps(Old { weapon: Weapon::Sword }, New { weapon: Id(2) }, &changes);
    refuses::<New>(Old { weapon: Weapon::Wand }, ".weapon", "no such weapon");
}

#[test]
fn rule_22_what_a_hook_loads_is_held_to_the_policy_and_reported() {
    types! {
        struct Old { id: u8, exact: f64 }
        struct New { id: u8, #[relayout(from_old = |old| old.field("exact")?.load())] near: f32 }
    }
    let changes = [".near: made by", ".exact: removed, after", ".near: converted", "LOSS .near: rounded"];
    loses(Old { id: 1, exact: 0.1 }, New { id: 1, near: 0.1 }, &changes, ".near", "rounded");
    refuses::<New>(Old { id: 1, exact: 1e300 }, ".near", "does not fit in f32");
    refuses::<New>(MOVING, ".near", "has no field `exact`; its fields: `id`, `velocity`");
}

#[test]
fn rule_22_two_hooks_that_load_the_same_types_are_reported_apart() {
    types! {
        struct Old { p: f64, q: f64 }
        struct New {
            #[relayout(from_old = |old| old.field("p")?.load())] a: f32,
            #[relayout(from_old = |old| old.field("q")?.load())] b: f32,
        }
    }
    let changes = [
        ".a: made by",
        ".b: made by",
        ".p: removed, after",
        ".q: removed, after",
        ".a: converted",
        ".b: converted",
        "LOSS .b: rounded",
    ];
    loses(Old { p: 0.5, q: 0.1 }, New { a: 0.5, b: 0.1 }, &changes, ".b", "rounded");
}

#[test]
fn rule_23_money_is_rescaled_once() {
    fn to_cents(purse: &mut Cents, _: Value<'_>, _: u32) -> Result<()> {
        purse.money = purse.money.checked_mul(100).ok_or_else(|| Error::custom("too rich"))?;
        Ok(())
    }
    types! {
        struct Whole { money: u32 }
        #[derive(Default)] #[relayout(revision = 1, migrate = to_cents)] struct Cents { money: u32 }
        #[relayout(revision = 1)] struct Short { money: u16 }
        struct Purse(Cents);
    }
    keeps(Whole { money: 3 }, Cents { money: 300 }, &[": migrated from revision 0 to 1"]);
    keeps(Short { money: 300 }, Cents { money: 300 }, &[".money: converted"]);
    keeps(Whole { money: 3 }, Purse(Cents { money: 300 }), &[": converted", ": migrated"]);
    keeps(Purse(Cents { money: 300 }), Cents { money: 300 }, &[": converted"]);
    refuses::<Cents>(Whole { money: u32::MAX }, "", "too rich");
    fails::<Whole>(Cents { money: 1 }, ErrorKind::TooNew, "", "is revision 1, and this build's Whole is revision 0");
}

#[test]
fn rule_23_seconds_become_ticks() {
    fn to_ticks(old: Value<'_>, revision: u32) -> Result<Ticks> {
        Ok(Ticks(if revision == 0 {
            (old.load::<f64>()? * 60.0).round() as u64
        } else {
            old.field("0")?.load::<u64>()? * 2
        }))
    }
    types! {
        #[relayout(revision = 1)] struct SlowTicks(u64);
        #[relayout(revision = 2, from_old = to_ticks)] struct Ticks(u64);
    }
    keeps(1.5f64, Ticks(90), &[": migrated from revision 0 to 2"]);
    keeps(SlowTicks(45), Ticks(90), &[": migrated from revision 1 to 2"]);
    keeps(Ticks(90), Some(Ticks(90)), &[": converted"]);
    keeps(Some(Ticks(90)), Ticks(90), &[": converted"]);
    keeps(Some(1.5f64), Some(Ticks(90)), &[": migrated"]);
}

#[test]
fn rule_23_a_key_is_wrapped_in_a_variant() {
    types! {
        #[derive(Eq, PartialOrd, Ord)]
        #[relayout(revision = 1, from_old = |old, _| old.load().map(Owner::Player))]
        enum Owner { World, Player(u32) }
    }
    let new = BTreeMap::from([(Owner::Player(4), 1u8), (Owner::Player(9), 2)]);
    keeps(BTreeMap::from([(4u32, 1u8), (9, 2)]), new, &["[].key x2: migrated"]);
}

#[test]
fn rule_23_a_hook_that_loads_its_own_type_meets_the_depth_limit() {
    types! { #[relayout(revision = 1, from_old = |old, _| old.load())] struct Again(u32); }
    let error = upgrade::<Again>(&1u32, relayout::Policy::Lenient).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}

#[test]
fn rule_22_the_hook_of_a_field_answers_a_try_from_that_fails() {
    types! {
        #[derive(Default)] #[relayout(try_from = u8, into = u8)] struct Percent(u8);
        struct Old<T> { id: u8, value: T }
        struct Bare { id: u8, value: Percent }
        #[relayout(revision = 1)]
        struct Capped { id: u8, #[relayout(from_old = |old| old.field("value")?.load::<u16>().map(|_| Percent(100)))] value: Percent }
        struct Listed {
            id: u8,
            #[relayout(from_old = |old| old.field("value")?.load::<Vec<u16>>().map(|_| Vec::new()))] value: Vec<Percent>,
        }
        struct Unhelpful { id: u8, #[relayout(from_old = |old| old.field("gone")?.load())] value: Percent }
    }
    impl TryFrom<u8> for Percent {
        type Error = &'static str;
        fn try_from(number: u8) -> Result<Percent, Self::Error> {
            if number <= 100 { Ok(Percent(number)) } else { Err("more than all") }
        }
    }
    impl From<Percent> for u8 {
        fn from(percent: Percent) -> u8 {
            percent.0
        }
    }
    let capped = |value| Capped { id: 1, value: Percent(value) };
    keeps(Old { id: 1, value: 50u16 }, capped(50), &[".value: converted"]);
    keeps(Old { id: 1, value: 200u16 }, capped(100), &[".value: made by"]);
    keeps(Old { id: 1, value: 200u8 }, capped(100), &[".value: made by", ".value: converted"]);
    keeps(Old { id: 1, value: vec![5u16, 200] }, Listed { id: 1, value: vec![] }, &[".value: made by"]);
    // No policy puts a default in place of such a value.
    refuses::<Bare>(Old { id: 1, value: 200u16 }, ".value", "more than all");
    refuses::<Unhelpful>(Old { id: 1, value: 200u16 }, ".value", "more than all; the field's hook failed too");
}

#[test]
fn rule_23_what_the_hook_of_a_type_loads_is_reported_under_its_stored_path() {
    fn both(old: Value<'_>) -> Result<f32> {
        Ok(old.field("exact")?.load::<f32>()? + old.field("rough")?.load::<f32>()?)
    }
    fn first(old: Value<'_>) -> Result<f32> {
        let (_, row) = old.field("rows")?.element(0)?.fields().next().unwrap();
        row.some().unwrap().load()
    }
    types! {
        struct Old { id: u8, exact: f64, rough: f64 }
        #[relayout(revision = 1, migrate = |new, old, _| both(old).map(|sum| new.sum = sum))]
        struct Migrated { id: u8, #[relayout(default)] sum: f32 }
        #[relayout(revision = 1, removed = "id", from_old = |old, _| both(old).map(Replaced))] struct Replaced(f32);
        struct Row { x: Option<f64> }
        struct Table { rows: Vec<Row> }
        #[relayout(revision = 1, from_old = |old, _| first(old).map(First))] struct First(f32);
    }
    let old = Old { id: 1, exact: 0.0, rough: 0.1 };
    let changes = [": migrated", ".exact: converted", ".rough: converted", "LOSS .rough: rounded"];
    loses(old.clone(), Replaced(0.1), &changes, ".rough", "rounded");
    let changes = [&changes[..], &[".sum: added", ".exact: removed, after", ".rough: removed, after"]].concat();
    loses(old.clone(), Migrated { id: 1, sum: 0.1 }, &changes, ".rough", "rounded");
    refuses::<Replaced>(Old { exact: 1e300, ..old }, ".exact", "does not fit");
    let changes = [": migrated", ".rows[].x: converted", "LOSS .rows[].x: rounded"];
    loses(Table { rows: vec![Row { x: Some(0.1) }] }, First(0.1), &changes, ".rows[].x", "rounded");
}
