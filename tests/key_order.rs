//! Large sets are sorted by radix, and must come out in the format's order for every kind of key.

use std::collections::HashSet;
use std::fmt::Debug;
use std::hash::Hash;

use relayout::{Archive, Relayout};

/// Seeded numbers, with many that are small or share their high bits.
fn numbers() -> impl Iterator<Item = u64> {
    (0..3000u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(n as u32) >> (n % 7 * 9))
}

/// For these keys, Rust's order is the format's.
#[track_caller]
fn check<K: Relayout + Hash + Ord + Debug>(key: impl Fn(u64) -> K) {
    let set = HashSet::<K>::from_iter(numbers().map(key));
    let bytes = relayout::to_bytes(&set).unwrap();
    let stored: Vec<K> = relayout::from_bytes(&bytes).unwrap();
    assert!(stored.is_sorted() && stored.len() == set.len() && stored.iter().all(|key| set.contains(key)));
}

#[derive(Relayout, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Side {
    Left,
    Right(i8),
}

#[test]
fn numbers_and_structs() {
    check(|n| n);
    check(|n| n as i16);
    check(|n| i128::from(n as i8) << 64 | i128::from(n >> 8));
    check(|n| [(n % 5) as i32 - 2, (n % 7) as i32 - 3, n as i32]);
    check(|n| (n % 2 == 0, char::from(n as u8), (), n >> 40));
    check(|n| (if n % 2 == 0 { Side::Left } else { Side::Right(n as i8 / 32) }, n));
    check(|n| (n % 3 > 0).then_some(n));
    check(|n| std::array::from_fn::<u8, 20, _>(|index| if index < 18 { 7 } else { (n >> (index % 2 * 8)) as u8 }));
}

#[test]
fn text() {
    check(|n| format!("{n}"));
    check(|n| format!("assets/textures/é{}", n % 2000));
    check(|n| "\0".repeat(n as usize % 200) + ["", "a"][n as usize / 200 % 2]);
    check(|n| (n as u8 % 2, format!("item {}", n % 20), n));
}

#[derive(Relayout, Debug, PartialEq, Eq, Hash)]
#[relayout(from = f32, into = f32)]
#[derive(Clone)]
struct Bits(u32);

impl From<f32> for Bits {
    fn from(value: f32) -> Bits {
        Bits(value.to_bits())
    }
}

impl From<Bits> for f32 {
    fn from(bits: Bits) -> f32 {
        f32::from_bits(bits.0)
    }
}

#[test]
fn floats_are_in_their_total_order() {
    let bytes = relayout::to_bytes(&HashSet::<Bits>::from_iter(numbers().map(|n| Bits(n as u32)))).unwrap();
    let stored: Vec<f32> = Archive::from_bytes(&bytes).unwrap().load("root").unwrap();
    assert!(stored.len() > 1000 && stored.is_sorted_by(|a, b| a.total_cmp(b).is_lt()));
}

#[test]
fn keys_that_are_stored_alike_are_refused() {
    #[derive(Relayout, PartialEq, Eq, Hash)]
    struct Tagged(u32, #[relayout(skip)] bool);
    let set = HashSet::<Tagged>::from_iter((0..500).map(|n| Tagged(n, false)).chain([Tagged(321, true)]));
    assert!(relayout::to_bytes(&set).unwrap_err().to_string().contains("two keys are both stored as Tagged(321)"));
}
