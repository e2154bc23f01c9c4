//! Edits that change how values nest: fields that move, a value that becomes a variant, and a tuple that grows.

use relayout::Policy;

use crate::harness::*;

types! {
    struct Stats { health: u16, mana: u16 }
    struct Nested { id: u8, stats: Stats }
    struct Flat { id: u8, health: u16, mana: u16 }
}
const NESTED: Nested = Nested { id: 1, stats: Stats { health: 2, mana: 3 } };
const FLAT: Flat = Flat { id: 1, health: 2, mana: 3 };

#[test]
fn rule_25_a_field_moves_out_of_a_struct() {
    types! {
        struct Magic { mana: u16 }
        struct Kept { id: u8, stats: Magic, #[relayout(alias = "stats.health")] life: u32 }
        struct Dissolved { #[relayout(alias = "stats.mana")] mana: u16, #[relayout(alias = "stats.health")] health: u16, id: u8 }
        struct Partly { id: u8, #[relayout(alias = "stats.health")] health: u16 }
        #[relayout(removed = "stats.mana")] struct Meant { id: u8, #[relayout(alias = "stats.health")] health: u16 }
    }
    let kept = Kept { id: 1, stats: Magic { mana: 3 }, life: 2 };
    keeps(NESTED, kept, &[".life: renamed from `stats.health`", ".life: converted"]);
    keeps(NESTED, Dissolved { mana: 3, health: 2, id: 1 }, &[".mana: renamed", ".health: renamed"]);
    let partly = Partly { id: 1, health: 2 };
    loses(NESTED, partly, &[".health: renamed", "LOSS .stats.mana: removed"], ".stats.mana", "removed");
    keeps(NESTED, Meant { id: 1, health: 2 }, &[".health: renamed", ".stats.mana: removed"]);
    // Data from after the move has the field under its own name.
    keeps(FLAT, Dissolved { mana: 3, health: 2, id: 1 }, &[": reordered"]);
}

#[test]
fn rule_25_fields_move_into_a_new_struct() {
    types! {
        struct Pool { #[relayout(alias = "super.super.mana")] left: u16, #[relayout(default = 9)] most: u16 }
        struct Body { #[relayout(alias = "super.health")] health: u16, pool: Pool }
        struct New { id: u8, body: Body }
    }
    let new = New { id: 1, body: Body { health: 2, pool: Pool { left: 3, most: 9 } } };
    keeps(FLAT, new, &[".body.health: renamed", ".body.pool.left: renamed", ".body.pool.most: added"]);
}

#[test]
fn rule_25_a_field_moves_into_a_stored_struct_and_between_two() {
    types! {
        struct Label { name: String, rank: u8 }
        struct Old { id: u8, label: Label, stats: Stats }
        struct Rank { rank: u8 }
        struct More { health: u16, mana: u16, #[relayout(alias = "super.id")] id: u8, #[relayout(alias = "super.label.name")] name: String }
        struct New { label: Rank, stats: More }
    }
    let old = Old { id: 1, label: Label { name: "a name that is long".into(), rank: 4 }, stats: NESTED.stats };
    let new = New { label: Rank { rank: 4 }, stats: More { health: 2, mana: 3, id: 1, name: old.label.name.clone() } };
    keeps(old, new, &[".stats.id: renamed from `super.id`", ".stats.name: renamed"]);
}

#[test]
fn rule_25_the_old_name_of_a_moved_field_may_be_in_use_again() {
    types! {
        struct Reused { #[relayout(default = 7)] health: u16, mana: u16 }
        struct New { id: u8, stats: Reused, #[relayout(alias = "stats.health")] life: u16 }
    }
    let new = New { id: 1, stats: Reused { health: 7, mana: 3 }, life: 2 };
    keeps(NESTED, new, &[".life: renamed", ".stats.health: added"]);
}

#[test]
fn rule_25_a_path_does_not_lead_out_of_a_list() {
    types! {
        struct Part { #[relayout(alias = "super.id", default)] id: u8, parts: Vec<Part> }
        struct New { part: Part }
        struct OldPart { parts: Vec<OldPart> }
        struct Old { id: u8, part: OldPart }
    }
    let old = Old { id: 5, part: OldPart { parts: vec![OldPart { parts: vec![] }] } };
    let new = New { part: Part { id: 5, parts: vec![Part { id: 0, parts: vec![] }] } };
    keeps(old, new, &[".part.id: renamed", ".part.parts[].id: added"]);
}

#[test]
fn rule_25_a_path_through_a_box_is_not_followed_and_the_loss_is_reported() {
    types! {
        struct Old { id: u8, stats: Box<Stats> }
        struct New { id: u8, #[relayout(alias = "stats.health", default)] health: u16 }
    }
    let changes = [".health: added", "LOSS .stats: removed"];
    loses(Old { id: 1, stats: Box::new(NESTED.stats) }, New { id: 1, health: 0 }, &changes, ".stats", "removed");
}

#[test]
fn rule_26_a_value_becomes_a_variant() {
    types! {
        enum Price { Free, #[relayout(from_old)] Fixed(u64) }
        enum Unit { Dead, #[relayout(from_old)] Alive { mana: u16, health: u16, #[relayout(default)] shield: u8 } }
        enum Kind { None, Ore }
        enum Slot { None, #[relayout(from_old)] Item { kind: Kind } }
        enum Older { Free, Gone }
    }
    keeps(7u32, Price::Fixed(7), &[": converted from u32 to Price"]);
    keeps(Box::new(7u64), Price::Fixed(7), &[": converted"]);
    let alive = Unit::Alive { mana: 3, health: 2, shield: 0 };
    keeps(NESTED.stats, alive, &[": converted", ".Alive: reordered", ".Alive.shield: added"]);
    keeps(Kind::None, Slot::Item { kind: Kind::None }, &[": converted"]);
    // An older form of the enum itself is matched by name, as always.
    keeps(Older::Free, Price::Free, &[]);
    refuses::<Price>(String::from("seven"), "", "cannot become u64");
}

#[test]
fn rule_09_a_tuple_grows_into_a_struct() {
    types! {
        struct Point { x: u8, y: u8, #[relayout(default = 9)] z: u8 }
        struct Meters(f32);
        struct Length { value: f32, #[relayout(default)] is_exact: bool }
        struct Undecided { x: u8, y: u8, z: u8 }
    }
    keeps((1u8, 2u8), Point { x: 1, y: 2, z: 9 }, &[": converted", ".z: added"]);
    keeps([1u8, 2], Point { x: 1, y: 2, z: 9 }, &[": converted", ".z: added"]);
    keeps(Meters(2.5), Length { value: 2.5, is_exact: false }, &[": converted", ".is_exact: added"]);
    assert!(upgrade::<Undecided>(&(1u8, 2u8), Policy::Standard).is_err());
}

#[test]
fn rule_25_a_field_becomes_a_struct_that_is_migrated_from_revision_0() {
    types! {
        #[relayout(revision = 1, migrate = |pool, _, _| { pool.left *= 100; Ok(()) })]
        struct Pool { #[relayout(alias = "super.mana")] left: u16, #[relayout(default)] most: u16 }
        struct New { id: u8, health: u16, mana: Pool }
    }
    let changes = [".mana: migrated from revision 0 to 1", ".mana.left: renamed", ".mana.most: added"];
    keeps(FLAT, New { id: 1, health: 2, mana: Pool { left: 300, most: 0 } }, &changes);
}

#[test]
fn rule_25_a_move_into_a_struct_that_moves_too_is_never_dropped_in_silence() {
    types! {
        struct Old { stats: Stats, rest: Flat }
        struct Near { health: u16, mana: u16, #[relayout(alias = "super.id", default)] id: u8 }
        struct Rest { health: u16, mana: u16, #[relayout(alias = "super.stats")] stats: Near }
        struct Inward { rest: Rest }
        struct Far { health: u16, mana: u16, #[relayout(alias = "super.super.id", default)] id: u8 }
        struct Holder { #[relayout(alias = "inner.stats")] stats: Far }
        struct Outward { holder: Holder }
        struct OldHolder { inner: Nested }
        struct Older { id: u8, holder: OldHolder }
    }
    let (_, report) = upgrade::<Inward>(&Old { stats: NESTED.stats, rest: FLAT }, Policy::Standard).unwrap();
    assert!(report.losses().map(|loss| loss.path.as_str()).eq(["root.rest.id"]), "{report}");
    refuses::<Outward>(Older { id: 1, holder: OldHolder { inner: NESTED } }, ".holder.stats", "has moved");
}

#[test]
fn rule_26_the_variant_may_grow_but_a_tuple_only_at_its_end() {
    types! {
        enum Price { Free, #[relayout(from_old)] Fixed(u64, #[relayout(default = 9)] u8) }
        struct Front { #[relayout(default)] layer: u8, x: u8, #[relayout(default)] y: u8 }
    }
    keeps(7u64, Price::Fixed(7, 9), &[": converted", ".Fixed.1: added"]);
    refuses::<Front>((1u8, 2u8), "", "where they come last");
}

#[test]
fn rule_25_a_field_moves_out_of_a_struct_that_gains_a_wrapper() {
    types! {
        struct Magic { mana: u16 }
        struct Around(Magic);
        enum Caster { No, #[relayout(from_old)] Yes { mana: u16 } }
        struct New<T> { id: u8, stats: T, #[relayout(alias = "stats.health")] health: u16 }
        struct Level { #[relayout(default = 1)] level: u8, mana: u8 }
        struct Inner<T> { id: u8, stats: T }
        struct Outer<T> { hero: Option<Inner<T>>, #[relayout(alias = "hero.stats.health")] health: u16 }
        struct OldOuter { hero: Nested }
    }
    fn kept<T: Data>(stats: T) {
        keeps(NESTED, New { id: 1, stats, health: 2 }, &[".health: renamed", ".stats: converted"]);
    }
    const MAGIC: Magic = Magic { mana: 3 };
    kept(Some(MAGIC));
    kept(Box::new(MAGIC));
    kept(vec![MAGIC]);
    kept(Some(Box::new(Around(MAGIC))));
    kept(Caster::Yes { mana: 3 });
    keeps(NESTED, New { id: 1, stats: std::cell::RefCell::new(MAGIC), health: 2 }, &[".health: renamed"]);
    let outer = Outer { hero: Some(Inner { id: 1, stats: Some(MAGIC) }), health: 2 };
    keeps(OldOuter { hero: NESTED }, outer, &[".health: renamed", ".hero: converted", ".hero.stats: converted"]);
    let (_, report) = upgrade::<New<Option<Level>>>(&NESTED, Policy::Strict).unwrap();
    assert!(report.hints().is_empty(), "{report}");
}

#[test]
fn rule_25_a_field_moves_out_of_a_struct_that_a_hook_replaces() {
    types! {
        #[relayout(revision = 1, from_old = |old, _| old.field("mana")?.load().map(Mana))] struct Mana(u16);
        struct ByType { id: u8, stats: Mana, #[relayout(alias = "stats.health")] health: u16 }
        struct ByField {
            id: u8,
            #[relayout(from_old = |old| old.field("stats")?.field("mana")?.load())] stats: u16,
            #[relayout(alias = "stats.health")] health: u16,
        }
        struct Bit(bool);
        struct Flag { mana: Bit }
        struct Rescued {
            id: u8,
            #[relayout(from_old = |old| Ok(Flag { mana: Bit(old.field("stats")?.field("mana")?.load::<u16>()? > 0) }))]
            stats: Flag,
            #[relayout(alias = "stats.health")] health: u16,
        }
    }
    keeps(NESTED, ByType { id: 1, stats: Mana(3), health: 2 }, &[".health: renamed", ".stats: migrated"]);
    let changes = [".health: renamed", ".stats: made by", ".stats.mana: removed, after"];
    keeps(NESTED, ByField { id: 1, stats: 3, health: 2 }, &changes);
    keeps(NESTED, Rescued { id: 1, stats: Flag { mana: Bit(true) }, health: 2 }, &changes[..2]);
}

#[test]
fn rule_25_a_move_excuses_only_the_value_that_the_path_leads_to() {
    types! {
        struct OldTree { gold: u8, branches: Vec<OldTree> }
        struct Old { tree: OldTree }
        struct Tree { branches: Vec<Tree> }
        struct New { tree: Option<Tree>, #[relayout(alias = "tree.gold")] gold: u8 }
    }
    let old = Old { tree: OldTree { gold: 1, branches: vec![OldTree { gold: 2, branches: vec![] }] } };
    let new = New { tree: Some(Tree { branches: vec![Tree { branches: vec![] }] }), gold: 1 };
    let changes = [".gold: renamed", ".tree: converted", "LOSS .tree.branches[].gold: removed"];
    loses(old, new, &changes, ".tree.branches[0].gold", "removed");
}

#[test]
fn rule_25_a_move_combines_with_a_chain_of_renames() {
    types! {
        struct Old { health: u16, stats: Stats }
        struct Outward {
            #[relayout(alias = "health")] most: u16,
            #[relayout(alias = "stats.health")] health: u16,
            #[relayout(alias = "stats.mana")] mana: u16,
        }
        struct Pool { #[relayout(alias = "super.health")] left: u16 }
        struct Inward { id: u8, #[relayout(alias = "mana")] health: u16, pool: Pool }
    }
    let changes = [".most: renamed from `health`", ".health: renamed from `stats.health`", ".mana: renamed"];
    keeps(Old { health: 9, stats: NESTED.stats }, Outward { most: 9, health: 2, mana: 3 }, &changes);
    let changes = [".health: renamed from `mana`", ".pool.left: renamed"];
    keeps(FLAT, Inward { id: 1, health: 3, pool: Pool { left: 2 } }, &changes);
}

#[test]
fn rule_25_a_new_column_may_be_as_long_as_one_that_has_moved() {
    types! {
        struct Rows { ids: Vec<u8> }
        struct Old { ids: Vec<u8>, rows: Rows }
        struct Table {
            #[relayout(alias = "super.ids")] keys: Vec<u8>,
            #[relayout(len_of = keys)] ages: Vec<u8>,
        }
        struct Inward { rows: Table, #[relayout(alias = "rows.ids")] spare: Vec<u8>, #[relayout(len_of = spare)] marks: Vec<u8> }
    }
    let new = Inward { rows: Table { keys: vec![1, 2], ages: vec![0; 2] }, spare: vec![3], marks: vec![0] };
    let changes = [".rows.keys: renamed", ".rows.ages: added", ".spare: renamed", ".marks: added"];
    keeps(Old { ids: vec![1, 2], rows: Rows { ids: vec![3] } }, new, &changes);
}

#[test]
fn rule_25_no_field_moves_into_a_stored_tuple_and_the_refusal_says_what_to_do() {
    types! {
        struct Old { at: (u8, u8), z: u8 }
        struct Point { x: u8, y: u8, #[relayout(alias = "super.z")] z: u8 }
        struct New { at: Point }
        struct Hooked {
            #[relayout(from_old = |old| {
                let (x, y) = old.field("at")?.load()?;
                Ok(Point { x, y, z: old.field("z")?.load()? })
            })]
            at: Point,
        }
    }
    let old = Old { at: (1, 2), z: 3 };
    let error = upgrade::<New>(&old, Policy::Standard).unwrap_err().to_string();
    assert!(error.contains("a path in an alias does not apply") && error.contains("`from_old` hook"), "{error}");
    assert_eq!(upgrade::<Hooked>(&old, Policy::Strict).unwrap().0.at, Point { x: 1, y: 2, z: 3 });
}
