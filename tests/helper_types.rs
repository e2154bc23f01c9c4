//! The small types around an archive: digests, limits, and the names of archived types.

mod common;

use std::num::NonZero;

use relayout::archived::{ArchivedTuple2, NonZeroI128_le, NonZeroU32_le};
use relayout::{Archive, Digest, ErrorKind, Limits, digest};

#[test]
fn a_digest_is_parsed_from_its_text() {
    let digest = digest::<Vec<u32>>();
    let text = digest.to_string();
    assert_eq!(text.parse::<Digest>().unwrap(), digest);
    assert_eq!(text.to_uppercase().parse::<Digest>().unwrap(), digest);
    assert_eq!(format!("0f{}", "0".repeat(62)).parse::<Digest>().unwrap().as_bytes()[..2], [15, 0]);

    for bad in ["", &text[1..], &format!("{text}0"), &format!("g{}", &text[1..]), &"é".repeat(32)] {
        let error = bad.parse::<Digest>().unwrap_err();
        assert_eq!(error.to_string(), format!("`{bad}` is not a digest, which is 64 hex digits"));
    }
}

#[test]
fn a_digest_is_stored_as_its_bytes() {
    let digest = digest::<String>();
    assert_eq!(Digest::from_bytes(*digest.as_bytes()), digest);
    assert!(relayout::to_bytes(&digest).unwrap() == relayout::to_bytes(digest.as_bytes()).unwrap());
    common::round_trip(std::collections::BTreeMap::from([(digest, 1u8), (Digest::from_bytes([7; 32]), 2)]));
}

#[test]
fn limits_can_be_a_constant() {
    const LIMITS: Limits = Limits::new().manager_bytes(64).schema_bytes(1024).depth(8).memory(4096, 2);
    const WIDEST: Limits = Limits::new().manager_bytes(usize::MAX).schema_bytes(usize::MAX);
    assert_eq!(WIDEST, Limits::new().schema_bytes(Limits::MAX_MANAGER_BYTES));

    let mut writer = relayout::Writer::new().limits(LIMITS);
    writer.add("fits", &[0u8; 64]).unwrap();
    assert_eq!(writer.add("too large", &[0u8; 65]).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn archived_tuples_and_non_zero_numbers_have_names() {
    let bytes = relayout::to_bytes(&(NonZero::<u32>::MAX, NonZero::<i128>::MIN)).unwrap();
    let archive = Archive::from_bytes(&bytes).unwrap();
    let view = archive.view::<(NonZero<u32>, NonZero<i128>)>("root").unwrap();
    let pair: &ArchivedTuple2<NonZeroU32_le, NonZeroI128_le> = &view;
    assert_eq!((pair.0.get(), pair.1.get()), (u32::MAX, i128::MIN));
}
