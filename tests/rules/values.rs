//! Rules 13 to 18.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use relayout::{ErrorKind, Policy, Relayout};

use crate::harness::*;

const CONVERTED: &[&str] = &[": converted"];

types! {
    struct Maybe { n: Option<u32> }
    struct Id(u32);
}

#[test]
fn rule_13_a_value_enters_and_leaves_an_option() {
    keeps(5u32, Some(5u64), &[": converted from u32 to Option<u64>"]);
    keeps(Some(5u32), 5u32, CONVERTED);
    resets(None::<u32>, 0u32, "", "give the field a `#[relayout(default = …)]`");
}

#[test]
fn rule_13_none_takes_only_an_explicit_default() {
    types! {
        struct Chosen { #[relayout(default = 8)] n: u32 }
        #[derive(Default)] struct Unchosen { n: u32 }
    }
    let changes = [".n: converted", "LOSS .n: `None` replaced"];
    loses(Maybe { n: None }, Chosen { n: 8 }, &changes, ".n", "keep the `Option`");
    resets(Maybe { n: None }, Unchosen { n: 0 }, ".n", "a stored `None`");
}

#[test]
fn rule_14_wrappers_come_and_go() {
    types! { struct Metres { value: f64 } }
    keeps(5u32, Id(5), CONVERTED);
    keeps(Id(5), 5u32, CONVERTED);
    keeps(Id(5), Metres { value: 5.0 }, &[": converted", ".value: converted from u32 to f64"]);
    keeps(5u32, Rc::new(5u32), CONVERTED);
    keeps(Arc::new(5u32), RefCell::new(5u64), CONVERTED);
    keeps(Cell::new(5u32), 5u32, &[]);
    keeps(Box::new(5u32), Rc::new(5u32), &[]);
    types! { struct Ids(Vec<u32>); }
    keeps(Ids(vec![1, 2]), vec![Id(1), Id(2)], &[": converted", "[] x2: converted"]);
}

#[test]
fn rule_14_a_wrapped_struct_still_matches_by_name() {
    types! {
        struct Xy { x: u32, y: u32 }
        struct Yx { y: u32, x: u32 }
        struct Position(Yx);
    }
    keeps(Xy { x: 1, y: 2 }, Position(Yx { y: 2, x: 1 }), &[": converted", ": reordered"]);
    keeps(Position(Yx { y: 2, x: 1 }), Xy { x: 1, y: 2 }, &[": converted", ": reordered"]);
}

#[test]
fn rule_14_a_type_that_only_wraps_itself_is_refused() {
    types! { struct Endless(Vec<Endless>); }
    for policy in [Policy::Strict, Policy::Standard] {
        assert_eq!(upgrade::<Endless>(&5u32, policy).unwrap_err().kind(), ErrorKind::Incompatible);
    }
}

#[test]
fn rule_15_lists_arrays_and_sets_convert_element_by_element() {
    keeps(VecDeque::from([1u32, 2]), Box::<[u64]>::from([1, 2]), &["[] x2: converted"]);
    keeps([2u32, 1], BTreeSet::from([1u32, 2]), CONVERTED);
    keeps(BTreeSet::from([1u32, 2]), vec![1u32, 2], CONVERTED);
    keeps([1u32, 2], [1u32, 2, 0, 0], &[": converted", " x2: extended"]);
    loses(vec![1u32, 2, 3, 4], [1u32, 2], &[": converted", "LOSS  x2: elements past"], "", "load it as a `Vec`");
    loses(vec![1u32, 1], BTreeSet::from([1u32]), &[": converted", "LOSS : duplicate"], "", "duplicate elements");
    loses([1u32, 2], [0u32; 0], &[": converted", "LOSS  x2: elements past"], "", "load it as a `Vec`");
    refuses::<[Id; 2]>(vec![1u32], "[1]", "has no default");
}

#[test]
fn rule_15_lenient_never_changes_a_length() {
    types! { struct Byte(std::num::NonZero<u8>); }
    resets(vec![1u32, 300, 3], vec![1u8, 0, 3], "[1]", "300 does not fit");
    refuses::<Vec<Byte>>(vec![1u32, 300], "[1]", "300 does not fit");
    refuses::<BTreeSet<u8>>(vec![1u32, 300], "[1]", "300 does not fit");
}

#[test]
fn rule_16_one_value_becomes_a_list_of_one() {
    keeps(5u32, vec![5u32], CONVERTED);
    keeps(Some(5u32), vec![5u32], CONVERTED);
    keeps(None::<u32>, Vec::<u32>::new(), CONVERTED);
    keeps(Some(vec![5u32, 6]), vec![5u32, 6], CONVERTED);
    keeps('é', String::from("é"), &[": converted from char to String"]);
}

#[test]
fn rule_17_maps_are_rebuilt_so_that_every_key_is_found() {
    let pairs = vec![(-1i8, 1u32), (1, 2)];
    keeps(pairs.clone(), BTreeMap::from_iter(pairs.clone()), CONVERTED);
    keeps(BTreeMap::from_iter(pairs.clone()), pairs, CONVERTED);

    let bytes = save(&HashMap::<u16, u32>::from_iter((0..500).map(|key| (key, u32::from(key) * 2))));
    let archive = open(&bytes, Policy::Strict);
    let (map, view) = (archive.load::<HashMap<i64, u32>>("root").unwrap(), archive.view::<HashMap<i64, u32>>("root"));
    let view = view.unwrap();
    for key in 0..500 {
        assert_eq!((map[&key], view.get(&key).unwrap().to_native()), (key as u32 * 2, key as u32 * 2));
    }
}

#[test]
fn rule_17_equal_keys_are_refused_and_no_key_is_invented() {
    refuses::<BTreeMap<i8, u32>>(vec![(1i8, 1u32), (1, 2)], "", "keys became equal");
    refuses::<BTreeMap<i8, u32>>(BTreeMap::from([(300u32, 1u32)]), "[0].key", "300 does not fit");
    resets(BTreeMap::from([(1i8, -1i32)]), BTreeMap::from([(1i8, 0u32)]), "[0].value", "-1 does not fit");
}

#[test]
fn rule_17_equal_keys_are_refused_under_an_equal_digest() {
    types! {
        #[derive(Eq, PartialOrd, Ord)] struct Old { id: u8, generation: u8 }
    }
    #[derive(Relayout, Clone, Debug, Eq)]
    struct New {
        id: u8,
        generation: u8,
    }
    impl PartialEq for New {
        fn eq(&self, other: &Self) -> bool {
            self.id == other.id
        }
    }
    impl std::hash::Hash for New {
        fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
            self.id.hash(state);
        }
    }
    let bytes = save(&BTreeMap::from([0, 1].map(|generation| (Old { id: 1, generation }, 0u8))));
    assert_eq!(relayout::digest::<BTreeMap<Old, u8>>(), relayout::digest::<HashMap<New, u8>>());
    for policy in POLICIES {
        let error = open(&bytes, policy).load::<HashMap<New, u8>>("root").unwrap_err();
        assert_error(&error, ErrorKind::Incompatible, "root", "keys became equal");
    }
}

#[test]
fn rule_18_anything_else_is_refused_naming_both_types() {
    resets(String::from("21"), 0u32, "", "the stored String cannot become u32; convert it in a `from_old` hook");
    resets(vec![1u32], 0u32, "", "the stored Vec<u32> cannot become u32");
    resets('a', 0u32, "", "the stored char cannot become u32");
    keeps(Vec::<String>::new(), Vec::<u32>::new(), &[]);
}

#[test]
fn rules_hold_in_options_maps_boxes_and_recursive_types() {
    types! {
        struct Old { n: u32, next: Option<Box<Old>>, named: BTreeMap<u8, Old> }
        struct New { n: u8, next: Option<Box<New>>, named: BTreeMap<u8, New> }
    }
    let old = |n| {
        let leaf = Old { n, next: None, named: BTreeMap::new() };
        Old { n: 1, next: Some(Box::new(Old { n: 2, next: None, named: [(4, leaf)].into() })), named: [].into() }
    };
    let new = |n| {
        let leaf = New { n, next: None, named: BTreeMap::new() };
        New { n: 1, next: Some(Box::new(New { n: 2, next: None, named: [(4, leaf)].into() })), named: [].into() }
    };
    keeps(old(3), new(3), &[".n x3: converted"]);
    resets(old(300), new(0), ".next.named[0].value.n", "300 does not fit");
}

#[test]
fn a_recursive_type_may_be_generic_over_a_hasher() {
    use std::collections::HashMap;
    use std::hash::RandomState;

    #[derive(relayout::Relayout)]
    struct Tree<T, S> {
        value: T,
        branches: HashMap<u8, Tree<T, S>, S>,
    }
    let leaf = Tree::<u8, RandomState> { value: 2, branches: HashMap::new() };
    let old = Tree { value: 1, branches: HashMap::from([(7, leaf)]) };
    let (new, _) = upgrade::<Tree<u32, RandomState>>(&old, relayout::Policy::Strict).unwrap();
    assert_eq!((new.value, new.branches[&7].value), (1, 2));
}
