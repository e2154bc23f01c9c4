//! Only the stored data that a hook really takes counts as kept.

use relayout::{Action, Policy, Result, Value};

use crate::harness::*;

types! {
    struct Stats { health: u16, mana: u16 }
    struct Hero { id: u8, stats: Stats }
}
const HERO: Hero = Hero { id: 1, stats: Stats { health: 2, mana: 3 } };

/// The path and count of each loss.
fn losses<N: Data>(old: &impl Data) -> Vec<(String, u64)> {
    let (_, report) = upgrade::<N>(old, Policy::Standard).unwrap();
    assert_eq!(upgrade::<N>(old, Policy::Strict).is_err(), report.has_loss());
    report.losses().map(|loss| (loss.path.clone(), loss.count)).collect()
}

#[test]
fn listing_or_printing_fields_takes_nothing() {
    fn slots(old: Value<'_>) -> Result<Vec<u16>> {
        assert!(format!("{old:?}").contains("day one"));
        old.fields().filter(|(name, _)| name.starts_with("slot_")).map(|(_, slot)| slot.load()).collect()
    }
    types! {
        struct Old { id: u8, slot_a: u16, slot_b: u16, diary: String }
        struct New { id: u8, #[relayout(from_old = slots)] slots: Vec<u16> }
    }
    let old = Old { id: 1, slot_a: 2, slot_b: 3, diary: "day one".into() };
    let changes = [".slots: made by", ".slot_a: removed, after", ".slot_b: removed, after", "LOSS .diary: removed"];
    loses(old, New { id: 1, slots: vec![2, 3] }, &changes, ".diary", "removed");
}

#[test]
fn the_part_of_a_field_that_a_hook_leaves_is_a_loss() {
    types! {
        struct New { id: u8, #[relayout(from_old = |old| old.field("stats")?.field("health")?.load())] health: u16 }
        #[relayout(removed = "stats")]
        struct Meant { id: u8, #[relayout(from_old = |old| old.field("stats")?.field("health")?.load())] health: u16 }
    }
    let changes = [".health: made by", ".stats: removed, after", "LOSS .stats.mana: removed"];
    loses(HERO, New { id: 1, health: 2 }, &changes, ".stats.mana", "removed");
    keeps(HERO, Meant { id: 1, health: 2 }, &changes[..2]);
}

#[test]
fn two_hooks_may_share_a_field() {
    types! {
        struct New {
            id: u8,
            #[relayout(from_old = |old| old.field("stats")?.field("health")?.load())] health: u16,
            #[relayout(from_old = |old| old.field("stats")?.field("mana")?.load())] mana: u16,
        }
    }
    keeps(HERO, New { id: 1, health: 2, mana: 3 }, &[".health: made by", ".mana: made by", ".stats: removed, after"]);
}

#[test]
fn the_elements_that_a_hook_leaves_are_counted() {
    types! {
        struct Old { id: u8, items: Vec<u16> }
        struct First { id: u8, #[relayout(from_old = |old| old.field("items")?.element(0)?.load())] item: u16 }
        struct Count { id: u8, #[relayout(from_old = |old| Ok(old.field("items")?.len() == Some(3)))] is_full: bool }
    }
    let old = Old { id: 1, items: vec![7, 8, 9] };
    assert_eq!(losses::<First>(&old), [("root.items[]".to_owned(), 2)]);
    assert_eq!(losses::<Count>(&old), [("root.items".to_owned(), 1)]);
    assert_eq!(losses::<First>(&Old { id: 1, items: vec![7] }), []);
}

#[test]
fn the_name_of_a_variant_is_not_its_fields() {
    types! {
        enum Weapon { Fist, Bow { arrows: u8 } }
        struct Old { id: u8, weapon: Weapon }
        struct New { id: u8, #[relayout(from_old = |old| Ok(old.field("weapon")?.variant() == Some("Bow")))] armed: bool }
    }
    assert_eq!(losses::<New>(&Old { id: 1, weapon: Weapon::Fist }), []);
    let archer = Old { id: 1, weapon: Weapon::Bow { arrows: 5 } };
    assert_eq!(losses::<New>(&archer), [("root.weapon.Bow.arrows".to_owned(), 1)]);
}

#[test]
fn a_load_that_failed_took_nothing() {
    types! {
        struct Old { id: u8, gold: u16 }
        struct New { id: u8, #[relayout(from_old = |old| Ok(old.field("gold")?.load().unwrap_or(0)))] coins: u8 }
    }
    assert_eq!(losses::<New>(&Old { id: 1, gold: 200 }), []);
    assert_eq!(losses::<New>(&Old { id: 1, gold: 300 }), [("root.gold".to_owned(), 1)]);
}

#[test]
fn what_the_hook_of_a_type_leaves_is_a_loss() {
    fn health(old: Value<'_>, _: u32) -> Result<u16> {
        old.field("health")?.load()
    }
    types! {
        #[relayout(revision = 1, from_old = |old, from| health(old, from).map(Life))] struct Life(u16);
        #[relayout(revision = 1, from_old = |old, from| health(old, from).map(Meant), removed = "mana")] struct Meant(u16);
    }
    assert_eq!(losses::<Life>(&HERO.stats), [("root.mana".to_owned(), 1)]);
    assert_eq!(losses::<Meant>(&HERO.stats), []);
}

#[test]
fn a_reset_forgets_the_changes_inside_the_value_that_it_replaces() {
    types! {
        struct New { id: u8, stats: Option<(u32, Fussy)> }
        enum Fussy { Only }
    }
    let (new, report) = upgrade::<New>(&HERO, Policy::Lenient).unwrap();
    assert_eq!(new.stats, None);
    assert!(matches!(report.changes(), [change] if matches!(change.action, Action::Reset { .. })), "{report}");
}
