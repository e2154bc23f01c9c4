//! Names decide where data goes: in a struct of one field, after a name is used again, and when a drop is declared.

use relayout::{HintKind, Policy};

use crate::harness::*;

types! {
    #[derive(Default)] struct Spot { x: u8, y: u8 }
    struct Home { home: Spot }
    struct Car { id: u8, speed: u16 }
}
const SPOT: Spot = Spot { x: 3, y: 4 };
const CAR: Car = Car { id: 1, speed: 9 };

#[test]
fn rule_06_the_only_field_is_matched_by_name_too() {
    types! {
        struct Grave { #[relayout(default)] grave: Spot }
        struct Renamed { #[relayout(alias = "home")] grave: Spot }
        #[relayout(removed = "home")] struct Replaced { #[relayout(default)] grave: Spot }
        struct Hooked { #[relayout(from_old = |_| Ok(Spot { x: 8, y: 9 }))] grave: Spot }
    }
    refuses::<Grave>(Home { home: SPOT }, "", "shares no field");
    keeps(Home { home: SPOT }, Renamed { grave: SPOT }, &[".grave: renamed from `home`"]);
    keeps(Home { home: SPOT }, Replaced { grave: Spot::default() }, &[".grave: added", ".home: removed"]);
    let changes = [".grave: made by", "LOSS .home: removed"];
    loses(Home { home: SPOT }, Hooked { grave: Spot { x: 8, y: 9 } }, &changes, ".home", "removed");
}

#[test]
fn rule_04_a_field_name_that_is_in_use_again() {
    types! {
        struct New { id: u8, #[relayout(alias = "speed")] top_speed: u16, #[relayout(default = 5)] speed: u16 }
        struct Both { id: u8, top_speed: u16, speed: u8 }
    }
    keeps(CAR, New { id: 1, top_speed: 9, speed: 5 }, &[".top_speed: renamed from `speed`", ".speed: added"]);
    keeps(Both { id: 1, top_speed: 9, speed: 2 }, New { id: 1, top_speed: 9, speed: 2 }, &[".speed: converted"]);
}

#[test]
fn rule_04_a_chain_of_renames_moves_each_field_along() {
    types! {
        struct Old { a: u8, b: u8 }
        struct New { #[relayout(alias = "a")] b: u8, #[relayout(alias = "b")] c: u8 }
    }
    keeps(Old { a: 1, b: 2 }, New { b: 1, c: 2 }, &[".b: renamed from `a`", ".c: renamed from `b`"]);
}

#[test]
fn rule_04_swapped_names_are_refused() {
    types! {
        struct Old { a: u8, b: u8 }
        struct New { #[relayout(alias = "a")] b: u8, #[relayout(alias = "b")] a: u8 }
    }
    let error = upgrade::<New>(&Old { a: 1, b: 2 }, Policy::Standard).unwrap_err();
    assert_error(&error, relayout::ErrorKind::Incompatible, "root.b", "may be today's `b`, or be from before");
}

#[test]
fn rule_19_a_variant_name_that_is_in_use_again() {
    types! {
        enum Old { Idle, Walk(u8) }
        enum Both { Idle, Run(u8), Walk(u8), Gone }
        enum New { Idle, #[relayout(alias = "Walk")] Run(u8), Walk(u8) }
    }
    keeps(Old::Walk(4), New::Run(4), &[".Run: renamed from `Walk`"]);
    keeps(Both::Walk(4), New::Walk(4), &[]);
}

#[test]
fn rule_03_a_declared_drop_is_no_loss_and_no_suspected_rename() {
    types! {
        #[relayout(removed = "speed", removed = "fuel")] struct New { id: u8, grip: u16 }
        enum Before { Cast { id: u8, mana: u8 } }
        enum After { #[relayout(removed = "mana")] Cast { id: u8 } }
        #[relayout(removed = "1")] struct Shorter(u8, u8);
    }
    impl Default for New {
        fn default() -> New {
            New { id: 0, grip: 100 }
        }
    }
    keeps(CAR, New { id: 1, grip: 100 }, &[".grip: added, from the struct's", ".speed: removed"]);
    keeps(Before::Cast { id: 1, mana: 2 }, After::Cast { id: 1 }, &[".Cast.mana: removed"]);
    let (shorter, report) = upgrade::<Shorter>(&(1u8, 2u8, 3u8), Policy::Strict).unwrap();
    assert_eq!((shorter, report.changes()[0].path.as_str()), (Shorter(1, 3), "root.1"));
}

#[test]
fn rule_05_a_rename_that_is_not_refused_gets_a_hint() {
    types! {
        struct Defaulted { id: u8, #[relayout(default)] pace: u16 }
        struct Widened { id: u8, pace: f32 }
        struct Unrelated { id: u8, pace: String }
        #[relayout(removed = "speed")] struct Declared { id: u8, #[relayout(default)] pace: u16 }
    }
    fn hints<N: Data>() -> Vec<(String, HintKind)> {
        let (_, report) = upgrade::<N>(&CAR, Policy::Standard).unwrap();
        report.hints().iter().map(|hint| (hint.path.clone(), hint.kind)).collect()
    }
    assert_eq!(hints::<Defaulted>(), [("root.pace".to_owned(), HintKind::Rename)]);
    assert_eq!(hints::<Widened>(), hints::<Defaulted>());
    assert_eq!((hints::<Unrelated>(), hints::<Declared>()), (vec![], vec![]));
}

#[test]
fn rule_09_a_tuple_from_between_two_removals_is_refused() {
    types! { #[relayout(removed = "1", removed = "3")] struct Third(u8, u8); }
    assert_eq!(upgrade::<Third>(&(1u8, 2u8, 3u8, 4u8), Policy::Strict).unwrap().0, Third(1, 3));
    refuses::<Third>((1u8, 3u8, 4u8), "", "cannot be matched by position");
}
