//! arrayvec and hashbrown.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::RandomState;

use arrayvec::{ArrayString, ArrayVec};
use relayout::{Policy, digest, to_bytes};

use crate::common::round_trip;
use crate::support::*;

#[test]
fn hashbrown_has_the_bytes_of_std() {
    let map = HashMap::<_, _>::from_iter((0..50u16).map(|key| (key.to_string(), key)));
    let set = HashSet::<_>::from_iter(0..50u8);
    macro_rules! check {
        ($($hashbrown:ident),+) => {$(
            let theirs = (
                $hashbrown::HashMap::<_, _, RandomState>::from_iter(map.clone()),
                $hashbrown::HashSet::<_, RandomState>::from_iter(set.clone()),
            );
            assert_eq!(*to_bytes(&theirs).unwrap(), *to_bytes(&(map.clone(), set.clone())).unwrap());
            round_trip(theirs);
            assert_eq!(kept::<$hashbrown::HashMap<u32, f32, RandomState>>(&BTreeMap::from([(1u8, 2u8)]))[&1], 2.0);
        )+};
    }
    check!(hashbrown_0_16, hashbrown_0_17);
}

#[test]
fn arrayvec_is_stored_as_a_list_or_a_string() {
    let (names, word) =
        (ArrayVec::from(["a long name".to_owned(), String::new()]), ArrayString::<4>::from("éé").unwrap());
    round_trip((names.clone(), word, ArrayVec::<u8, 0>::new()));
    assert_eq!(digest::<(ArrayVec<u8, 3>, ArrayString<3>)>(), digest::<(Vec<u8>, String)>());
    let archive = archive(&(names, word));
    let view = archive.view::<(ArrayVec<String, 2>, ArrayString<4>)>("root").unwrap();
    assert!(view.0[0] == "a long name" && view.1 == "éé");
    assert_eq!(*kept::<ArrayVec<u32, 4>>(&[1u8, 2]), [1, 2]);
    assert_eq!(&kept::<ArrayString<2>>(&'é'), "é");
}

#[test]
fn what_passes_the_capacity_is_refused() {
    let words = "3 elements do not fit in a capacity of 2";
    let lists = vec![vec![1u8], vec![1, 2, 3]];
    assert_fails(upgrade::<Vec<ArrayVec<u8, 2>>>(&lists, Policy::Standard), "root[1]", words);
    assert_fails(upgrade::<Vec<ArrayVec<u16, 2>>>(&lists, Policy::Standard), "root[1]", words);
    assert_fails(upgrade::<[ArrayString<3>; 1]>(&["éé".to_owned()], Policy::Standard), "root[0]", "4 bytes of text");

    let mut target = vec![ArrayVec::from([8u8, 9])];
    assert_fails(archive(&lists).load_into("root", &mut target), "root[1]", words);
    assert_eq!(target, [ArrayVec::from([8, 9])]);

    let (reset, report) = upgrade::<Vec<ArrayVec<u16, 2>>>(&lists, Policy::Lenient).unwrap();
    assert_eq!((&*reset[0], &*reset[1], losses(&report)), (&[1][..], &[][..], vec!["root[]"]));
}

#[test]
#[cfg(feature = "serde")]
fn they_load_from_what_serde_stores_for_a_list_or_a_map() {
    assert_eq!(*after_serde::<ArrayVec<u8, 2>>(vec![7u8]), [7]);
    assert_eq!(after_serde::<hashbrown_0_17::HashMap<u8, u8, RandomState>>(BTreeMap::from([(1u8, 2u8)]))[&1], 2);
    let long = ThroughSerde { value: vec![1u8, 2, 3] };
    assert_fails(upgrade::<Direct<ArrayVec<u8, 2>>>(&long, Policy::Standard), "root.value", "capacity of 2");
}
