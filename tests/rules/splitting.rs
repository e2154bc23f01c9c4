//! Several fields may each load a part of one stored value. Only what all of them drop is lost.

use relayout::{Policy, Relayout, Result, Value};

use crate::harness::*;

types! {
    struct Item { name: String, count: u16 }
    struct Priced { name: String, count: u16, price: u8 }
    struct Old<T> { id: u8, items: T }
    struct Name { name: String }
    #[derive(Default)] struct Count<N> { count: N }
    struct Columns<N: Relayout> {
        id: u8,
        #[relayout(from_old = items)] names: Vec<Name>,
        #[relayout(from_old = items)] counts: Vec<Count<N>>,
    }
}

fn items<T: Relayout>(old: Value<'_>) -> Result<T> {
    old.field("items")?.load()
}

fn item() -> Item {
    Item { name: "axe".into(), count: 300 }
}

fn name() -> Name {
    Name { name: "axe".into() }
}

const COUNT: Count<u16> = Count { count: 300 };

#[test]
fn two_hooks_split_a_list_into_columns() {
    let new = Columns { id: 1, names: vec![name(); 5], counts: vec![COUNT; 5] };
    keeps(
        Old { id: 1, items: vec![item(); 5] },
        new,
        &[".names: made by", ".counts: made by", ".items: removed, after"],
    );
}

#[test]
fn two_hooks_split_a_struct() {
    types! {
        struct New { id: u8, #[relayout(from_old = items)] name: Name, #[relayout(from_old = items)] count: Count<u16> }
    }
    let (new, changes) =
        (New { id: 1, name: name(), count: COUNT }, [".name: made", ".count: made", ".items: removed, after"]);
    keeps(Old { id: 1, items: item() }, new.clone(), &changes);
    keeps(Old { id: 1, items: Box::new(item()) }, new, &changes);
}

#[test]
fn the_other_column_may_be_taken_row_by_row_or_kept_by_the_rules() {
    fn counts(old: Value<'_>) -> Result<Vec<u16>> {
        old.field("items")?.elements().map(|item| item.field("count")?.load()).collect()
    }
    types! {
        struct ByRow { id: u8, #[relayout(from_old = items)] names: Vec<Name>, #[relayout(from_old = counts)] counts: Vec<u16> }
        struct ByRule { id: u8, items: Vec<Count<u16>>, #[relayout(from_old = items)] names: Vec<Name> }
    }
    let old = Old { id: 1, items: vec![item(); 5] };
    let changes = [".names: made by", ".counts: made by", ".items: removed, after"];
    keeps(old.clone(), ByRow { id: 1, names: vec![name(); 5], counts: vec![300; 5] }, &changes);
    let changes = [".names: made by", ".items[].name x5: removed, after"];
    keeps(old, ByRule { id: 1, items: vec![COUNT; 5], names: vec![name(); 5] }, &changes);
}

#[test]
fn a_field_that_every_column_drops_is_a_loss() {
    types! { struct ByRule { id: u8, items: Vec<Count<u16>>, #[relayout(from_old = items)] names: Vec<Name> } }
    let old = Old { id: 1, items: vec![Priced { name: "axe".into(), count: 300, price: 9 }; 5] };
    let new = Columns { id: 1, names: vec![name(); 5], counts: vec![COUNT; 5] };
    let changes = [
        ".names: made by",
        ".counts: made by",
        ".items: removed, after",
        "LOSS .names[].price x5",
        "LOSS .counts[].price x5",
    ];
    loses(old.clone(), new, &changes, ".items[0].price", "removed");
    let changes =
        [".names: made by", ".items[].name x5: removed, after", "LOSS .names[].price x5", "LOSS .items[].price x5"];
    loses(old, ByRule { id: 1, items: vec![COUNT; 5], names: vec![name(); 5] }, &changes, ".items[0].price", "removed");
}

#[test]
fn a_load_that_failed_or_left_out_a_row_saves_nothing_there() {
    types! {
        struct Failed {
            id: u8,
            #[relayout(from_old = items)] names: Vec<Name>,
            #[relayout(from_old = |old| Ok(items(old).unwrap_or_default()))] counts: Vec<Count<u8>>,
        }
        struct First {
            id: u8,
            #[relayout(from_old = items)] names: Vec<Name>,
            #[relayout(from_old = |old| old.field("items")?.element(0)?.load())] first: Count<u16>,
        }
    }
    let old = Old { id: 1, items: vec![item(); 5] };
    let (_, report) = upgrade::<Failed>(&old, Policy::Standard).unwrap();
    assert!(report.losses().map(|loss| (&*loss.path, loss.count)).eq([("root.names[].count", 5)]), "{report}");
    let changes = [".names: made by", ".first: made by", ".items: removed, after", "LOSS .names[].count x4"];
    loses(old, First { id: 1, names: vec![name(); 5], first: COUNT }, &changes, ".items[1].count", "removed");
}

#[test]
fn a_hook_inside_one_column_does_not_count_on_what_another_column_dropped() {
    types! {
        struct Tagged { count: u16, #[relayout(from_old = |_| Ok(1))] tag: u8 }
        struct New { id: u8, #[relayout(from_old = items)] name: Name, #[relayout(from_old = items)] tagged: Tagged }
    }
    let old = Old { id: 1, items: Priced { name: "axe".into(), count: 300, price: 9 } };
    let (_, report) = upgrade::<New>(&old, Policy::Standard).unwrap();
    assert!(report.losses().any(|loss| loss.path.ends_with(".price")), "{report}");
}

#[test]
fn a_hook_that_loads_a_whole_list_keeps_what_the_rules_drop_from_it() {
    types! { struct New { id: u8, items: Vec<Count<u16>>, #[relayout(from_old = items)] all: Vec<Item> } }
    let new = New { id: 1, items: vec![COUNT; 5], all: vec![item(); 5] };
    keeps(Old { id: 1, items: vec![item(); 5] }, new, &[".all: made by", ".items[].name x5: removed, after"]);
}
