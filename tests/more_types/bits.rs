//! bitvec.

use bitvec::prelude::*;
use relayout::{Policy, Relayout, Result, Value, to_bytes};

use crate::common::round_trip;
use crate::support::*;

/// Has the digest of a `BitVec`, and any content.
#[derive(Relayout)]
struct Forged {
    bit_count: u64,
    bit_bytes: Vec<u8>,
}

#[test]
fn every_word_type_and_order_gives_the_same_bytes() {
    let mut random = fastrand::Rng::with_seed(1);
    for len in 0..140 {
        let bools = Vec::from_iter((0..len).map(|_| random.bool()));
        let (words, bytes) = (BitVec::<usize, Lsb0>::from_iter(&bools), BitVec::<u8, Msb0>::from_iter(&bools));
        // This one starts in the middle of a word, between bits that are set.
        let padded = BitVec::<u16, Lsb0>::from_iter([&[true; 3], &bools[..], &[true; 3]].concat());
        let inner = BitBox::from_bitslice(&padded[3..3 + len]);
        let archive = archive(&words);
        assert!([to_bytes(&bytes), to_bytes(&inner)].into_iter().all(|saved| *saved.unwrap() == *archive.as_bytes()));

        let view = archive.view::<BitVec>("root").unwrap();
        assert!(view.iter().eq(bools.iter().copied()));
        assert_eq!((view.len(), view.get(len / 2), view.get(len)), (len, bools.get(len / 2).copied(), None));
        round_trip((words, bytes, inner));
    }
}

#[test]
fn an_array_takes_exactly_its_length() {
    let array = BitArray::<[u8; 2], Msb0>::new([0x80, 0x03]);
    round_trip(array);
    assert_eq!(kept::<BitArray<u16, Lsb0>>(&array).data, 0xc001);
    assert_eq!(kept::<BitVec>(&array), array.as_bitslice());
    assert_fails(
        upgrade::<BitArray<u8>>(&array, Policy::Standard),
        "root",
        "16 bits are stored, and this `BitArray` has 8",
    );
    assert_fails(upgrade::<BitArray<u32>>(&array, Policy::Standard), "root", "has 32");
}

#[test]
fn a_count_that_disagrees_with_the_bytes_is_an_error() {
    let cases = [
        (9, vec![1], "take 2 bytes, not 1", 8),
        (0, vec![0], "not 1", 0),
        (2, vec![4], "past the end", 2),
        (u64::MAX, vec![], "more than", 0),
    ];
    for (bit_count, bit_bytes, words, shown) in cases {
        let archive = archive(&[Forged { bit_count, bit_bytes }]);
        assert_fails(archive.load::<[BitVec; 1]>("root"), "root[0]", words);
        assert_eq!(archive.view::<[BitVec; 1]>("root").unwrap()[0].iter().count(), shown);
    }
}

#[test]
fn a_list_of_bools_is_refused_and_a_hook_converts_it() {
    #[derive(Relayout)]
    struct Hooked {
        #[relayout(from_old = pack)]
        value: BitVec,
    }
    fn pack(old: Value<'_>) -> Result<BitVec> {
        Ok(BitVec::from_iter(old.field("value")?.load::<Vec<bool>>()?))
    }
    let old = Direct { value: vec![true, false] };
    assert_fails(upgrade::<Direct<BitVec>>(&old, Policy::Standard), "root.value", "");
    assert_eq!(kept::<Hooked>(&old).value, bits![1, 0]);
}

#[test]
#[cfg(feature = "serde")]
fn what_serde_stores_for_bits_is_refused() {
    // The fields that bitvec's own `Serialize` writes.
    let value = serde_json::json!({ "order": "bitvec::order::Lsb0", "head": { "width": 8, "index": 0 }, "bits": 2, "data": [1] });
    assert_fails(upgrade::<Direct<BitVec>>(&ThroughSerde { value }, Policy::Standard), "root.value", "");
}
