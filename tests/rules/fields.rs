//! Rules 1 to 9.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use relayout::{Context, ErrorKind, HintKind, Policy, Relayout, Report, Result};

use crate::harness::*;

types! {
    struct A { a: u32 }
    struct Ab { a: u32, b: u32 }
    struct NoDefault { p: u16, q: u16 }
}
const A1: A = A { a: 1 };
const AB: Ab = Ab { a: 1, b: 2 };

fn hints(report: &Report) -> Vec<(&str, HintKind)> {
    report.hints().iter().map(|hint| (&*hint.path, hint.kind)).collect()
}

#[test]
fn rule_01_two_fields_of_one_type_swapped_keep_their_values() {
    types! { struct Ba { b: u32, a: u32 } }
    keeps(AB, Ba { b: 2, a: 1 }, &[": reordered"]);

    let bytes = save(&Vec::from_iter((0..5000).map(|a| Ab { a, b: !a })));
    let archive = open(&bytes, Policy::Strict);
    let view = archive.view::<Vec<Ba>>("root").unwrap();
    assert!(!view.is_in_place());
    assert!(view.iter().map(|row| (row.a.to_native(), row.b.to_native())).eq((0..5000).map(|a| (a, !a))));
}

#[test]
fn rule_02_the_attribute_comes_first_then_the_struct_then_the_type() {
    types! {
        struct New { a: u32, #[relayout(default = 5)] b: u16, #[relayout(default)] c: u8, d: f32 }
        struct Bare { a: u32, b: [f32; 40] }
    }
    impl Default for New {
        fn default() -> Self {
            New { a: 90, b: 91, c: 92, d: 93.0 }
        }
    }
    let changes = [".b: added, with its default", ".c: added, with its default", ".d: added, from the struct's"];
    keeps(A1, New { a: 1, b: 5, c: 0, d: 93.0 }, &changes);
    let lost = ["LOSS .b: added, with the default of its type"];
    loses(A1, Bare { a: 1, b: [0.0; 40] }, &lost, ".b", "choose its value with `#[relayout(default = …)]`");
}

#[test]
fn rule_02_none_and_empty_collections_are_no_loss_but_a_string_is() {
    types! {
        struct Empty { a: u32, b: Option<NoDefault>, c: Vec<NoDefault> }
        struct Named { a: u32, name: String }
    }
    keeps(A1, Empty { a: 1, b: None, c: vec![] }, &[".b: added", ".c: added"]);
    loses(A1, Named { a: 1, name: String::new() }, &["LOSS .name: added"], ".name", "`Policy::Strict` forbids");
}

#[test]
fn rule_02_a_field_with_no_default_is_refused() {
    types! { struct New { a: u32, b: NoDefault } }
    refuses::<New>(A1, ".b", "NoDefault has no default; write `#[relayout(default = …)]`");
}

#[test]
fn rule_02_a_default_is_evaluated_once_for_each_value() {
    static IDS: AtomicU32 = AtomicU32::new(0);
    static BASES: AtomicU32 = AtomicU32::new(0);
    types! { struct New { a: u16, #[relayout(default = IDS.fetch_add(1, Relaxed))] id: u32, base: u32 } }
    impl Default for New {
        fn default() -> Self {
            New { a: 0, id: 0, base: BASES.fetch_add(1, Relaxed) }
        }
    }
    for len in [1, 3, 5000] {
        IDS.store(0, Relaxed);
        BASES.store(0, Relaxed);
        let (rows, _) = upgrade::<Vec<New>>(&Vec::from_iter((0..len).map(|a| A { a })), Policy::Strict).unwrap();
        assert!(rows.into_iter().eq((0..len).map(|n| New { a: n as u16, id: n, base: n })));
    }
}

#[test]
fn rule_02_a_struct_with_drop_lends_its_default() {
    types! { struct New { a: u32, name: String } }
    impl Default for New {
        fn default() -> Self {
            New { a: 0, name: "nobody".into() }
        }
    }
    impl Drop for New {
        fn drop(&mut self) {
            assert_eq!(self.name, "nobody");
        }
    }
    keeps(A1, New { a: 1, name: "nobody".into() }, &[".name: added, from the struct's"]);
}

#[test]
fn rule_02_a_generic_default_needs_the_attribute_and_the_report_says_so() {
    types! {
        #[derive(Default)] struct Hidden<T> { a: u32, b: T }
        #[derive(Default)] #[relayout(default)] struct Shown<T> { a: u32, b: T }
    }
    let (_, report) = upgrade::<Hidden<u8>>(&A1, Policy::Standard).unwrap();
    assert!(report.has_loss());
    assert_eq!(hints(&report), [("root.b", HintKind::StructDefault)]);
    keeps(A1, Shown { a: 1, b: 0u8 }, &[".b: added, from the struct's"]);
}

fn registered(context: &Context<'_>) -> Result<usize> {
    Ok(context.get::<Registry>()?.0.len())
}

#[test]
fn rule_02_a_default_from_the_context_fails_with_its_row_and_field() {
    types! {
        struct Lent { a: u32, #[relayout(from_context = |context| Ok(registered(context)? as u32))] b: u32 }
        struct Unlent { a: u32, #[relayout(from_context = |context: &Context| context.get::<u32>().copied())] b: u32 }
    }
    keeps(A1, Lent { a: 1, b: 3 }, &[".b: added, with its default"]);
    refuses::<Unlent>(A1, ".b", "the context holds no `u32`");
}

#[test]
fn rule_03_a_removed_field_is_a_loss() {
    types! { struct Marked { a: u32, marker: () } }
    loses(AB, A1, &["LOSS .b: removed"], ".b", "keep the field, name it in an `alias`");
    keeps(Marked { a: 1, marker: () }, A1, &[".marker: removed"]);
}

#[test]
fn rule_04_an_alias_finds_the_old_name_and_rename_pins_it() {
    types! {
        struct Aliased { a: u32, #[relayout(alias = "older", alias = "b")] c: u32 }
        struct Pinned { a: u32, #[relayout(rename = "b")] c: u32 }
    }
    keeps(AB, Aliased { a: 1, c: 2 }, &[".c: renamed from `b`"]);
    keeps(AB, Pinned { a: 1, c: 2 }, &[]);
    assert_eq!(relayout::digest::<Pinned>(), relayout::digest::<Ab>());
}

#[test]
fn rule_04_the_exact_name_wins_and_two_matching_aliases_are_refused() {
    types! {
        struct Exact { #[relayout(alias = "a")] b: u32 }
        struct Both { #[relayout(alias = "a", alias = "b")] c: u32 }
    }
    loses(AB, Exact { b: 2 }, &["LOSS .a: removed"], ".a", "removed");
    resets(AB, Both { c: 0 }, ".c", "the aliases `a`, `b` each match a stored field");
}

#[test]
fn rule_05_a_possible_rename_is_never_guessed() {
    types! {
        struct Unsure { a: u32, c: u32 }
        struct Sure { a: u32, #[relayout(default)] c: u32 }
        struct Unlike { a: u32, c: Option<u32> }
    }
    let advice = "write `#[relayout(alias = \"b\")]`, and if not, write `#[relayout(removed = \"b\")]`";
    resets(AB, Unsure { a: 1, c: 0 }, ".c", advice);
    loses(AB, Sure { a: 1, c: 0 }, &[".c: added", "LOSS .b: removed"], ".b", "removed");
    loses(AB, Unlike { a: 1, c: None }, &[".c: added", "LOSS .b: removed"], ".b", "removed");
}

#[test]
fn rule_05_lenient_does_not_empty_one_column_of_several() {
    types! {
        struct Old { ids: Vec<u32>, hp: Vec<u8> }
        struct New { ids: Vec<u32>, health: Vec<u8> }
    }
    refuses::<New>(Old { ids: vec![1], hp: vec![9] }, ".health", "`#[relayout(alias = \"hp\")]`");
}

#[test]
fn rule_06_structs_that_share_no_field_are_refused() {
    types! {
        #[derive(Default)] struct Z { z: u32 }
        struct Nothing {}
    }
    refuses::<NoDefault>(AB, "", "shares no field with NoDefault (fields `p`, `q`), so it is probably the wrong type");
    resets(A1, Z { z: 0 }, "", "shares no field");
    loses(A1, Nothing {}, &["LOSS .a: removed"], ".a", "removed");
    keeps(Nothing {}, Z { z: 0 }, &[".z: added, from the struct's"]);
}

#[test]
fn rule_07_a_skipped_field_is_not_stored_and_loads_as_its_default() {
    #[derive(Clone, Debug, Default, PartialEq)]
    struct Foreign(u8);
    types! {
        struct Typed { a: u32, #[relayout(skip)] cache: Foreign }
        struct Chosen {
            a: u64,
            #[relayout(skip, default = Foreign(4))] given: Foreign,
            #[relayout(skip)] lent: Foreign,
            #[relayout(skip, from_context = registered)] found: usize,
        }
    }
    impl Default for Chosen {
        fn default() -> Self {
            Chosen { a: 9, given: Foreign(9), lent: Foreign(5), found: 9 }
        }
    }
    assert_eq!(relayout::digest::<Typed>(), relayout::digest::<A>());
    keeps(Typed { a: 1, cache: Foreign(8) }, Typed { a: 1, cache: Foreign(0) }, &[]);
    let chosen = Chosen { a: 1, given: Foreign(4), lent: Foreign(5), found: 3 };
    keeps(Chosen { a: 1, ..Chosen::default() }, chosen.clone(), &[]);
    keeps(A1, chosen, &[".a: converted"]);
    let error = relayout::from_bytes::<Chosen>(&save(&A1)).unwrap_err();
    assert!(error.kind() == ErrorKind::Incompatible && error.to_string().contains("Registry"), "{error}");
}

types! { struct Table { ids: Vec<u32> } }

#[test]
fn rule_08_a_new_column_is_as_long_as_its_sibling() {
    types! {
        struct New {
            #[relayout(len_of = ids)] heat: Vec<f32>,
            ids: Vec<u32>,
            #[relayout(len_of = heat, default = 7)] level: Vec<u8>,
        }
    }
    let changes = [".heat: added, with a default for each row", ".level: added, with a default for each row"];
    keeps(Table { ids: vec![4, 5] }, New { heat: vec![0.0; 2], ids: vec![4, 5], level: vec![7; 2] }, &changes);
}

#[test]
fn rule_08_without_len_of_it_is_empty_and_the_report_hints() {
    #[derive(Relayout)]
    struct New {
        ids: Vec<u32>,
        heat: Vec<f32>,
    }
    let (new, report) = upgrade::<New>(&Table { ids: vec![4, 5] }, Policy::Strict).unwrap();
    assert_eq!((new.ids, new.heat), (vec![4, 5], vec![]));
    assert_eq!(hints(&report), [("root.heat", HintKind::LenOf)]);
}

#[test]
fn rule_09_equal_counts_match_by_position() {
    types! { struct Pair(u32, u32); }
    keeps((1u32, 2u32), AB, &[": converted"]);
    keeps(AB, Pair(1, 2), &[": converted"]);
    keeps([1u32, 2], AB, &[": converted"]);
    keeps(AB, [1u64, 2], &[": converted", "[] x2: converted from u32 to u64"]);
}

#[test]
fn rule_09_unequal_counts_are_refused_unless_each_new_field_has_a_default() {
    types! { struct Grown(u32, u32, #[relayout(default = 3)] u32); }
    refuses::<Ab>((1u32, 2u32, 3u32), "", "has 3 fields and Ab has 2");
    refuses::<Ab>([1u32, 2, 3], "", "cannot become Ab");
    resets((1u32, 2u32), (0u32, 0u32, 0u32), "", "cannot be matched by position");
    keeps((1u32, 2u32), Grown(1, 2, 3), &[".2: added"]);
}

#[cfg(feature = "glam-0_34")]
#[test]
fn rule_09_glam_vectors_are_named_structs() {
    use glam_0_34::{Vec2, Vec3};
    keeps([1f32, 2.0, 3.0], Vec3::new(1.0, 2.0, 3.0), &[": converted"]);
    loses(Vec3::new(1.0, 2.0, 3.0), Vec2::new(1.0, 2.0), &["LOSS .z: removed"], ".z", "removed");
    let (grown, report) = upgrade::<Vec3>(&Vec2::new(1.0, 2.0), Policy::Standard).unwrap();
    assert_eq!((grown, &*report.changes()[0].path), (Vec3::new(1.0, 2.0, 0.0), "root.z"));
}
