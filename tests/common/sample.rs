//! A value with every stored kind, which serde can write too.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use relayout::Relayout;
use serde::Serialize;
use serde_json::json;

macro_rules! stored {
    ($($item:item)*) => { $(#[derive(Relayout, Serialize, Debug, PartialEq)] $item)* };
}

stored! {
    pub struct Marker;
    pub struct Metres(pub f32);
    pub struct Pair(pub u8, pub u64);
    pub struct NoFields();
    pub struct NoNames {}
    pub enum Order { Idle, Wait(u8), Move(u8, u32), Say { loud: bool, text: String } }
    pub struct Tree { pub value: u8, pub children: Vec<Tree> }

    pub struct Sample {
        pub unsigned: (u8, u16, u32, u64, usize, NonZero<u16>),
        pub signed: (i8, i16, i32, i64, NonZero<i64>),
        pub floats: (f32, f32, f32, f64, f64),
        pub others: (bool, char, Duration, ()),
        pub text: [String; 4],
        pub styles: (Marker, Metres, Pair, NoFields, NoNames, (u8,)),
        pub orders: Vec<Order>,
        pub options: (Option<u8>, Option<String>, Result<u8, String>),
        pub ranges: (Range<u8>, RangeInclusive<u8>),
        pub boxed: Box<Tree>,
        pub lists: (Vec<u8>, Vec<Vec<f64>>, Vec<()>, [u64; 0]),
        pub set: BTreeSet<i16>,
        pub names: BTreeMap<String, Order>,
        pub special: Special,
    }

    /// What has a documented form of its own.
    pub struct Special {
        #[serde(skip)]
        pub wide: (u128, i128, NonZero<u128>),
        #[serde(skip)]
        pub infinite: (f32, f64),
        #[serde(skip)]
        pub by_number: BTreeMap<i32, String>,
        #[serde(skip)]
        pub by_pair: BTreeMap<(u8, bool), u8>,
        #[serde(skip)]
        pub nested: Vec<Option<Option<Vec<Option<u8>>>>>,
        #[serde(skip)]
        pub units: [Option<()>; 2],
    }
}

pub fn sample() -> Sample {
    let tree = |value, children| Tree { value, children };
    let say = || Order::Say { loud: true, text: "hold the line".into() };
    Sample {
        unsigned: (254, 0x0102, 0x0102_0304, u64::MAX - 1, 4_000_000_000, NonZero::<u16>::MAX),
        signed: (i8::MIN, -2, -3, i64::MIN, NonZero::<i64>::MIN),
        // The third is the `f32` whose shortest text rounds wrongly by way of an `f64`.
        floats: (0.1, -0.0, f32::from_bits(0x15ae_43fd), 0.1 + 0.2, f64::MIN_POSITIVE),
        others: (true, '🦀', Duration::new(5, 999_999_999), ()),
        text: ["", "8 bytes!", "nine byte", &"é\"\n\u{7f}\u{9b}\u{202e}".repeat(9)].map(String::from),
        styles: (Marker, Metres(2.5), Pair(1, 2), NoFields(), NoNames {}, (7,)),
        orders: vec![say(), Order::Idle, Order::Wait(1), Order::Move(2, 3)],
        options: (None, Some("some".into()), Err("no".into())),
        ranges: (1..2, 3..=4),
        boxed: Box::new(tree(1, vec![tree(2, vec![tree(3, vec![])]), tree(4, vec![])])),
        lists: (vec![0, 255], vec![vec![1.0], vec![]], vec![(); 2], []),
        set: BTreeSet::from([256, -1, 1]),
        names: BTreeMap::from([("a.b".into(), say()), ("Z".into(), Order::Idle)]),
        special: Special {
            wide: (u128::MAX, i128::MIN, NonZero::<u128>::MIN),
            infinite: (f32::INFINITY, f64::NEG_INFINITY),
            by_number: BTreeMap::from([(-1, "a".into()), (10, "b".into())]),
            by_pair: BTreeMap::from([((1, true), 2)]),
            nested: vec![None, Some(None), Some(Some(vec![None]))],
            units: [None, Some(())],
        },
    }
}

/// What serde_json writes for the sample, with the documented forms added by hand.
pub fn expected_json() -> serde_json::Value {
    let mut json: serde_json::Value = serde_json::from_str(&serde_json::to_string(&sample()).unwrap()).unwrap();
    json["special"] = json!({
        "wide": ["340282366920938463463374607431768211455", "-170141183460469231731687303715884105728", "1"],
        "infinite": ["inf", "-inf"],
        "by_number": [[-1, "a"], [10, "b"]],
        "by_pair": [[[1, true], 2]],
        "nested": [null, [null], [[null]]],
        "units": [null, [null]],
    });
    json
}
