//! A large blob is validated by a compiled program, which must accept just what the validator for its type accepts.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::time::Duration;

use relayout::{Archive, Limits, Relayout, Writer};

#[derive(Relayout)]
enum Order {
    Wait,
    Say(String, Option<Box<Order>>),
    Patrol { stops: Vec<[u16; 2]>, loops: Option<Option<bool>> },
}

#[derive(Relayout)]
struct Guard {
    name: String,
    awake: bool,
    orders: Vec<Order>,
    seen: Vec<bool>,
    marks: [char; 2],
    doors: [Option<u8>; 9],
    keys: BTreeMap<String, NonZero<u16>>,
    posts: BTreeSet<u32>,
    shift: Duration,
    nothing: Vec<()>,
}

fn guard(n: usize) -> Guard {
    let name = ["Al", "Zoë", "a watchman", "the watchman of the northern gate, née Smith"][n % 4].to_owned();
    let patrol = Order::Patrol { stops: vec![[1, 2]; n % 3], loops: [None, Some(None), Some(Some(true))][n % 3] };
    Guard {
        orders: vec![Order::Wait, Order::Say(name.clone(), Some(Box::new(patrol)))],
        keys: BTreeMap::from([(name.clone(), NonZero::<u16>::MIN), ("B".into(), NonZero::<u16>::MAX)]),
        name,
        awake: true,
        seen: vec![true; n % 5],
        marks: ['a', 'ß'],
        doors: [Some(1); 9],
        posts: BTreeSet::from([1, 2, 0x101]),
        shift: Duration::from_millis(999),
        nothing: vec![(); n % 2],
    }
}

#[test]
fn both_validators_agree_on_every_damaged_byte() {
    type Barracks = (Vec<Guard>, Vec<u8>);
    let mut writer = Writer::new().checksums(false);
    // The numbers at the end make the blob large, and are left alone.
    writer.add("root", &(Vec::from_iter((0..4).map(guard)), vec![0u8; 8192])).unwrap();
    let mut bytes = writer.finish().unwrap();
    let archive = Archive::from_bytes(&bytes).unwrap();
    let blob = archive.manager("root").unwrap().blob().unwrap();
    let start = blob.as_ptr().addr() - bytes.as_ptr().addr();
    let end = start + blob.len();
    drop(archive);

    let verdict = |bytes: &[u8], limits: Limits| {
        let archive = Archive::from_bytes(bytes).unwrap().limits(limits);
        let is_valid = archive.view::<Barracks>("root").is_ok();
        assert_eq!(archive.value("root").is_ok(), is_valid);
        is_valid
    };
    let by_depth = Vec::from_iter((0..10).map(|depth| verdict(&bytes, Limits::new().depth(depth))));
    assert!(!by_depth[0] && by_depth[9]);
    let mut refused = 0;
    for at in (start..end - 8192 - 16).chain(end - 16..end) {
        for flip in [1, 2, 4, 0x80, 0xff] {
            bytes[at] ^= flip;
            refused += usize::from(!verdict(&bytes, Limits::new()));
            bytes[at] ^= flip;
        }
    }
    assert!(refused > 1000, "{refused}");
}
