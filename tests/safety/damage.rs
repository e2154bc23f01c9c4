//! Archives that were cut or altered by accident, and files that are no archives.

use std::collections::BTreeMap;
use std::fs;

use relayout::{Archive, Compression, ErrorKind, Relayout, Result, Writer};

use crate::support::{assert_fails, map, slot};

const COMPRESSIONS: &[Compression] = &[
    Compression::None,
    #[cfg(feature = "lz4")]
    Compression::Lz4,
    #[cfg(feature = "zstd")]
    Compression::Zstd(3),
    #[cfg(feature = "zstd")]
    Compression::Columns,
];

#[derive(Relayout, Debug, PartialEq)]
enum Order {
    Idle,
    Say(String),
}

#[derive(Relayout, Debug, PartialEq)]
struct Unit<Id> {
    id: Id,
    order: Order,
    target: Option<Box<char>>,
    bag: BTreeMap<u8, bool>,
}

fn units<Id: From<u8>>() -> Vec<Unit<Id>> {
    let order = Order::Say("hold the line".into());
    vec![
        Unit { id: 1.into(), order, target: Some('é'.into()), bag: [(1, true), (2, false)].into() },
        Unit { id: 2.into(), order: Order::Idle, target: None, bag: [].into() },
    ]
}

fn tiles() -> Vec<u16> {
    vec![7; 40]
}

fn sample(checksums: bool) -> Vec<u8> {
    let mut writer = Writer::new().checksums(checksums);
    writer.add("units", &units::<u8>()).unwrap();
    for (index, &compression) in COMPRESSIONS.iter().enumerate() {
        writer.add_compressed(&format!("tiles{index}"), &tiles(), compression).unwrap();
    }
    writer.finish().unwrap().to_vec()
}

/// Each way to read each manager, as text.
fn reads(archive: &Archive<'_>) -> Vec<Result<String>> {
    let mut reads = vec![
        archive.view::<Vec<Unit<u8>>>("units").map(|view| format!("{view:?}")),
        archive.load::<Vec<Unit<u8>>>("units").map(|units| format!("{units:?}")),
        archive.load::<Vec<Unit<u32>>>("units").map(|units| format!("{units:?}")),
        archive.value("units").map(|value| format!("{value:?}")),
    ];
    for index in 0..COMPRESSIONS.len() {
        reads.push(archive.load::<Vec<u16>>(&format!("tiles{index}")).map(|tiles| format!("{tiles:?}")));
    }
    reads
}

fn flips(bytes: &[u8]) -> impl Iterator<Item = (usize, Vec<u8>)> {
    (0..bytes.len() * 8).map(|bit| {
        let mut flipped = bytes.to_vec();
        flipped[bit / 8] ^= 1 << (bit % 8);
        (bit, flipped)
    })
}

/// The error from bytes, from a file and from a mapping.
#[track_caller]
fn assert_named(bytes: &[u8], kind: ErrorKind, words: &str) {
    let (_folder, path) = slot();
    fs::write(&path, bytes).unwrap();
    assert_fails(Archive::from_bytes(bytes), kind, words);
    for open in [|path| Archive::open(path), map] {
        assert_fails(open(&path), kind, words);
        assert_fails(open(&path), kind, path.to_str().unwrap());
    }
}

#[test]
fn every_truncation_is_refused_with_both_lengths() {
    let bytes = sample(true);
    for len in 1..bytes.len() {
        let words = if len < 72 { "cut short".to_owned() } else { format!("has {len} of its {} bytes", bytes.len()) };
        assert_named(&bytes[..len], ErrorKind::Damaged, &words);
    }
}

#[test]
fn every_bit_flip_fails_verify_and_gives_no_wrong_value() {
    let bytes = sample(true);
    let right = Vec::from_iter(reads(&Archive::from_bytes(&bytes).unwrap()).into_iter().map(Result::unwrap));
    assert_eq!(right[2], format!("{:?}", units::<u32>()));
    for (bit, flipped) in flips(&bytes) {
        let Ok(archive) = Archive::from_bytes(&flipped) else { continue };
        assert!(archive.verify().is_err(), "bit {bit}");
        for (read, right) in reads(&archive).iter().zip(&right) {
            assert!(read.as_ref().ok().is_none_or(|read| read == right), "bit {bit}: {read:?}");
        }
        let damaged = archive.managers().filter(|manager| manager.verify().is_err());
        assert_eq!(damaged.count(), 1, "bit {bit}");
    }
}

#[test]
fn without_checksums_the_validators_agree_on_every_bit_flip() {
    for (bit, flipped) in flips(&sample(false)) {
        let Ok(archive) = Archive::from_bytes(&flipped) else { continue };
        let reads = reads(&archive);
        assert!(reads[..4].iter().all(|read| read.is_ok() == reads[0].is_ok()), "bit {bit}: {reads:#?}");
    }
}

#[test]
fn one_damaged_manager_leaves_the_others_loading() {
    let mut bytes = sample(true);
    let at = bytes.windows(4).position(|window| window == b"hold").unwrap();
    bytes[at] = b'f';
    let (_folder, path) = slot();
    fs::write(&path, bytes).unwrap();
    for archive in [Archive::open(&path).unwrap(), map(&path).unwrap()] {
        // A mapped view skips the checksum, which must not excuse a later load from it.
        drop(archive.view::<Vec<Unit<u8>>>("units"));
        assert_fails(archive.load::<Vec<Unit<u8>>>("units"), ErrorKind::Damaged, "units: its content is damaged");
        assert_eq!(archive.load::<Vec<u16>>("tiles0").unwrap(), tiles());

        // Nor does copying it make it pass for whole.
        let mut writer = Writer::new();
        writer.keep_rest(&archive).unwrap();
        assert_fails(Archive::from_owned(writer.finish().unwrap()).unwrap().verify(), ErrorKind::Damaged, "units");
    }
}

#[test]
fn near_misses_are_named() {
    let others: [(&[u8], &str); 8] = [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "Git LFS pointer"),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x03\0\0\0\0\0\0\0\0\0", "gzip"),
        (b"\x28\xb5\x2f\xfd\x20\0\x01\0\0", "zstd"),
        (b"{\"units\": []}", "JSON"),
        (b"\xef\xbb\xbf\r\n [1]", "JSON"),
        (&[0; 500], "zeros"),
        (b"\x89PNG\r\n\x1a\n", "magic number"),
    ];
    for (bytes, words) in others {
        assert_named(bytes, ErrorKind::NotAnArchive, words);
    }
    let (folder, _) = slot();
    assert_fails(Archive::open(&folder), ErrorKind::NotAnArchive, "it is a folder");
    assert_fails(map(folder.path()), ErrorKind::NotAnArchive, "it is a folder");

    let bytes = sample(true);
    assert_named(&[&bytes[..], b"\n"].concat(), ErrorKind::Damaged, "trailing bytes");
    assert_named(&[&bytes[..8], &[2], &bytes[9..]].concat(), ErrorKind::TooNew, "format version 2");
    assert_named(String::from_utf8_lossy(&bytes).as_bytes(), ErrorKind::Damaged, "re-encoded as text");

    let text = String::from_iter(bytes.iter().map(|&byte| char::from(byte)));
    let unix = text.replace("\r\n", "\n");
    let converted = [("\n", "\r\n"), ("\n", "\r"), ("\r", "\n"), ("\r", "")].map(|(from, to)| text.replace(from, to));
    for text in converted.into_iter().chain([unix.replace('\n', "\r\n"), unix.replace('\n', "\r"), unix]) {
        assert_named(&Vec::from_iter(text.chars().map(|c| c as u8)), ErrorKind::Damaged, "line endings");
    }
}

#[test]
fn a_compressed_manager_is_smaller_and_reads_on_every_path() {
    let rows = Vec::from_iter((0..20_000u16).map(|row| row % 7));
    let (_folder, path) = slot();
    for &compression in COMPRESSIONS {
        let mut writer = Writer::create(&path).unwrap();
        writer.add_compressed("rows", &rows, compression).unwrap();
        writer.add_compressed("tiny", &1u8, compression).unwrap();
        writer.finish().unwrap();

        let archive = map(&path).unwrap();
        archive.verify().unwrap();
        assert_eq!(archive.as_bytes().len() < 4000, compression != Compression::None);
        assert_eq!(archive.manager("tiny").unwrap().compression(), Some("none"));
        assert_eq!(archive.view::<Vec<u16>>("rows").unwrap()[13], 6);
        assert_eq!(archive.load::<Vec<u16>>("rows").unwrap(), rows);
        assert_eq!(archive.load::<Vec<u64>>("rows").unwrap()[13], 6);
    }
}
