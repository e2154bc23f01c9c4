//! Which blobs rkyv can read, as `format-spec/rust-types.md` lists them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;
use std::num::NonZero;
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use relayout::{Archive, Bytes, Relayout};
use rkyv::rancor::Error;

fn blob(value: &impl Relayout) -> Bytes {
    let archive = Archive::from_owned(relayout::to_bytes(value).unwrap()).unwrap();
    Bytes::from(archive.manager("root").unwrap().blob().unwrap())
}

/// Checks that rkyv validates the blob of `$ours` as the type `$theirs`, and reads `$expected` from it.
macro_rules! reads {
    ($ours:expr => $theirs:ty = $expected:expr) => {
        assert_eq!(rkyv::from_bytes::<$theirs, Error>(&blob(&$ours)).unwrap(), $expected)
    };
}

/// Checks that rkyv reads the blob of a value as the same type and value.
macro_rules! same {
    ($type:ty = $value:expr) => {{
        let value: $type = $value;
        reads!(value => $type = value)
    }};
}

#[derive(Relayout, rkyv::Archive, rkyv::Deserialize, Debug, PartialEq)]
enum Order {
    Wait,
    Say(u8, String),
    Follow { target: u64 },
}

#[test]
fn rkyv_reads_the_listed_types_as_themselves() {
    type Numbers = (u8, i16, u128, NonZero<u32>, f32, f64, bool, char, Duration);
    same!(Numbers = (1, -2, 3, NonZero::<u32>::MAX, 0.5, -1.5, true, 'é', Duration::new(4, 5)));
    same!([String; 3] = ["", "inline", "too long to be inline"].map(String::from));
    same!((Vec<u16>, VecDeque<u8>, Box<u64>, Box<[u32]>) = (vec![], [1, 2].into(), Box::new(3), [4, 5].into()));
    same!((Option<u32>, Result<u8, u64>, (), PhantomData<u8>) = (Some(1), Err(2), (), PhantomData));
    same!((Range<u8>, RangeInclusive<u16>, RangeFrom<u32>) = (1..2, 3..=4, 5..));
    same!((RangeTo<u8>, RangeToInclusive<u64>, RangeFull) = (..6, ..=7, ..));
    same!(Vec<Order> = vec![Order::Wait, Order::Say(1, "follow me, all".into()), Order::Follow { target: 2 }]);
}

#[test]
fn rkyv_reads_other_types_as_their_stand_ins() {
    #[derive(Relayout)]
    struct Skipping(u8, #[relayout(skip)] (), u8);

    reads!(HashSet::from([2u8, 1]) => Vec<u8> = [1, 2]);
    reads!(BTreeSet::from([2u8, 1]) => Vec<u8> = [1, 2]);
    reads!(HashMap::from([(2u8, 20u32), (1, 10)]) => Vec<(u8, u32)> = [(1, 10), (2, 20)]);
    reads!(BTreeMap::from([(2u8, 20u32), (1, 10)]) => Vec<(u8, u32)> = [(1, 10), (2, 20)]);
    reads!((1usize, -2isize) => (u64, i64) = (1, -2));
    reads!((Box::<str>::from("a"), Rc::<str>::from("b")) => (String, String) = ("a".into(), "b".into()));
    reads!((Rc::new(1u8), Arc::<[u8]>::from([2])) => (Box<u8>, Box<[u8]>) = (Box::new(1), [2].into()));
    reads!(Skipping(1, (), 2) => (u8, u8) = (1, 2));
    #[cfg(feature = "indexmap-2")]
    reads!(indexmap::IndexMap::from([(9u8, 1u8), (5, 2)])
        => (Vec<(u8, u8)>, Vec<u32>) = (vec![(9, 1), (5, 2)], vec![1, 0]));
}

#[test]
fn rkyv_rejects_or_misreads_other_types_as_themselves() {
    #[derive(Relayout, rkyv::Archive, rkyv::Deserialize, Debug, PartialEq)]
    enum Numbered {
        First = 1,
        Second = 0,
    }

    let map = blob(&HashMap::from([(1u32, 10u32), (2, 20)]));
    assert!(rkyv::from_bytes::<HashMap<u32, u32>, Error>(&map).is_err());
    assert!(rkyv::from_bytes::<BTreeMap<u32, u32>, Error>(&map).is_err());
    reads!(7usize => usize = 0);
    reads!(Numbered::First => Numbered = Numbered::Second);
}
