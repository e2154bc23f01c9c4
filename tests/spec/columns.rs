//! The page on columns, against both the library and the independent reader.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use relayout::{Archive, Bytes, Compression, ErrorKind, Limits, Relayout, Writer};

use crate::golden_values::GOLDENS;
use crate::reader::{self, Schema};
use crate::rules::{decode, hex, schema_of, table, verify, wrap_encoded};

/// An archive whose manager has this body.
fn forged(schema: &[u8], body: &[u8], blob_len: usize) -> Vec<u8> {
    let content = [&(body.len() as u32).to_le_bytes()[..], &zstd::bulk::compress(body, 1).unwrap()].concat();
    wrap_encoded(schema, &content, 3, blob_len)
}

fn saved<T: Relayout>(value: &T, compression: Compression, limits: Limits) -> Archive<'static> {
    let mut writer = Writer::new().limits(limits);
    writer.add_compressed("root", value, compression).unwrap();
    Archive::from_owned(writer.finish().unwrap()).unwrap().limits(limits)
}

fn encoding(archive: &Archive<'_>) -> &'static str {
    archive.manager("root").unwrap().compression().unwrap()
}

/// Numbers that take next to nothing in columns, and much in any other encoding.
fn counter(len: u32) -> Vec<u32> {
    (0..len).map(|n| n * 7919).collect()
}

fn check_body<T: Relayout + Debug>(sample: T, row: [&'static str; 5]) {
    let [_, len, body, outcome, rule] = row;
    let bytes = forged(&schema_of(&sample), &hex(body), len.parse().unwrap());
    let is_fault = matches!(outcome, "Damaged" | "TooNew");
    assert_eq!(decode(&bytes), if is_fault { Err(rule) } else { Ok(vec![outcome.to_owned()]) }, "{row:?}");
    let loaded = relayout::from_bytes::<T>(&bytes);
    assert_eq!(
        loaded.map_or_else(|error| format!("{:?}", error.kind()), |value| format!("{value:?}")),
        outcome,
        "{row:?}"
    );
}

#[test]
fn the_table_of_bodies_holds() {
    for row in table(include_str!("../../format-spec/columns.md"), "## Accepted") {
        match row[0] {
            "u16" => check_body(0u16, row),
            "f32" => check_body(0f32, row),
            "[u8; 2]" => check_body([0u8; 2], row),
            "Option<u8>" => check_body(None::<u8>, row),
            "[Box<u8>; 2]" => check_body(<[Box<u8>; 2]>::default(), row),
            "Vec<u16>" => check_body(Vec::<u16>::new(), row),
            "[String; 2]" => check_body(<[String; 2]>::default(), row),
            other => panic!("no check for {other}"),
        }
    }
}

#[test]
fn the_independent_reader_rebuilds_the_golden_which_has_every_mode() {
    let golden = GOLDENS.iter().find(|golden| golden.name == "columns").unwrap();
    let (archive, mut used) = (Archive::from_bytes(golden.bytes).unwrap(), BTreeSet::new());
    for manager in reader::open(golden.bytes).unwrap().1.iter().filter(|manager| manager.name != "turn") {
        let schema = Schema::parse(manager.schema).unwrap();
        let unpacked = reader::columns::unpack(&schema, manager.content, manager.blob_len).unwrap();
        assert!(unpacked.blob == archive.manager(manager.name).unwrap().blob().unwrap(), "{}", manager.name);
        manager.decode().unwrap();
        used.extend(unpacked.used);
    }
    let all: [(_, &[usize]); 5] = [
        ("array", &[0, 1]),
        ("table", &[0, 1]),
        ("numbers", &[0, 1, 2, 3, 4, 5]),
        ("width", &[0, 1, 2, 4, 8]),
        ("strings", &[0, 1, 2]),
    ];
    assert_eq!(used, all.iter().flat_map(|&(what, modes)| modes.iter().map(move |&mode| (what, mode))).collect());
}

#[test]
fn k1_the_body_has_the_length_that_the_content_gives() {
    let (schema, packed) = (schema_of(&0u16), zstd::bulk::compress(&hex("01 01 00 0700"), 1).unwrap());
    for len in [4, 6, u32::MAX] {
        let bytes = wrap_encoded(&schema, &[&len.to_le_bytes()[..], &packed].concat(), 3, 2);
        assert_eq!((decode(&bytes), verify(&bytes)), (Err("K1"), Err(ErrorKind::Damaged)), "{len}");
    }
}

#[test]
fn k10_a_small_schema_of_very_many_leaves_is_refused() {
    // Each of 30 tuples holds the next twice, and the last holds two `u8`.
    let pair = |child: u32| [hex("28 00000000 02 02000000"), child.to_le_bytes().repeat(2)].concat();
    let schema = [hex("1f000000"), (1..=30).flat_map(pair).collect(), hex("01"), vec![0; 30]].concat();
    let bytes = forged(&schema, &[], 0);
    assert_eq!(decode(&bytes), Err("K10"));
    let archive = Archive::from_bytes(&bytes).unwrap().limits(Limits::new().memory(u64::MAX, 0));
    let error = archive.verify().unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("too many parts"), "{error}");
}

#[test]
fn k10_blocks_nest_no_deeper_than_the_limit_and_need_little_stack() {
    // This is a list of itself, 20,000 deep. Its counts are all 1 but the last, in a plane of one bit each.
    let ones = [vec![0xff; 2499], vec![0x7f]].concat();
    let body = [hex("01 a09c01 a09c01 01 00000000 01 00"), ones, hex("0000 0000 0000")].concat();
    let bytes = forged(&hex("01000000 23 00000000"), &body, 160_000);
    let check = move || {
        let unpack = |depth| {
            let archive = Archive::from_bytes(&bytes).unwrap().limits(Limits::new().depth(depth));
            archive.manager("root").unwrap().blob().map(<[u8]>::to_vec).map_err(|error| error.kind())
        };
        assert!(unpack(20_000) == Ok([vec![0; 8], hex("f8ffffff 01000000").repeat(19_999)].concat()));
        assert_eq!(unpack(19_999).err(), Some(ErrorKind::Limit));
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(check).unwrap().join().unwrap();
}

#[test]
fn k11_working_memory_is_the_sum_on_the_page() {
    let body = hex("00 01 02 01 00 0002 00 09000000 01000000 616263646566676869 21");
    let bytes = forged(&schema_of(&<[String; 2]>::default()), &body, 28);
    let (steps, height, rows, strings, text) = (2, 1, 16, 2, 12);
    let needed = 28 + body.len() as u64 + 1024 * steps + 16_384 * height + rows + 8 * strings + text;
    let with_budget = |base| Archive::from_bytes(&bytes).unwrap().limits(Limits::new().memory(base, 0)).verify();
    with_budget(needed).unwrap();
    assert_eq!(with_budget(needed - 1).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_writer_uses_columns_exactly_when_a_reader_has_the_memory_for_them() {
    let names = BTreeMap::from_iter(
        (0..200u64).map(|n| (format!("door number {n}"), [1 << 60, 77, 1 << 33][(n * n % 7 % 3) as usize])),
    );
    let runs = Vec::from_iter((0..900u16).map(|n| n / 100));
    let value: (_, _, BTreeMap<_, u64>, _) = (counter(2000), runs, names, vec!["the same text".to_owned(); 50]);
    let within = |base| Limits::new().memory(base, 0);
    let bytes = saved(&value, Compression::Columns, Limits::new()).as_bytes().to_vec();
    let bases = Vec::from_iter(0..1 << 18);
    let least =
        bases.partition_point(|&base| Archive::from_bytes(&bytes).unwrap().limits(within(base)).verify().is_err());
    for (base, expected) in [(least, "columns"), (least - 1, "zstd")] {
        let archive = saved(&value, Compression::Columns, within(base as u64));
        assert_eq!((encoding(&archive), &archive.load("root").unwrap()), (expected, &value));
    }
}

#[test]
fn columns_are_not_used_where_they_do_not_help() {
    let mut random = fastrand::Rng::with_seed(1);
    let kinds = Vec::from_iter((0..400).map(|_| [(); 12].map(|()| random.u32(..))));
    let repeated_rows = Vec::from_iter((0..20_000).map(|_| kinds[random.usize(..40)]));
    let noise = Vec::from_iter((0..50_000).map(|_| random.u8(..)));
    assert_eq!(encoding(&saved(&repeated_rows, Compression::Columns, Limits::new())), "zstd");
    assert_eq!(encoding(&saved(&noise, Compression::Columns, Limits::new())), "none");
    assert_eq!(encoding(&saved(&7u8, Compression::Columns, Limits::new())), "none");
    assert_eq!(encoding(&saved(&(), Compression::Columns, Limits::new())), "none");
}

#[test]
fn a_manager_in_columns_is_upgraded_like_any_other() {
    let archive = saved(&counter(5000), Compression::Columns, Limits::new());
    assert!(encoding(&archive) == "columns" && archive.manager("root").unwrap().stored_len() < 100);
    assert_eq!(archive.load::<Vec<u64>>("root").unwrap(), Vec::from_iter(counter(5000).into_iter().map(u64::from)));
}

#[test]
fn no_changed_byte_of_a_body_makes_the_two_readers_disagree() {
    let rows = (0..24u8).map(|n| (format!("item number {}", n % 3), (n % 2 == 0).then(|| vec![n; n as usize % 3]), n));
    let archive = saved(&(counter(400), Vec::from_iter(rows)), Compression::Columns, Limits::new());
    assert_eq!(encoding(&archive), "columns");
    let manager = reader::open(archive.as_bytes()).unwrap().1.remove(0);
    let (schema, body) = (Schema::parse(manager.schema).unwrap(), zstd::decode_all(&manager.content[4..]).unwrap());
    for (at, bit) in (0..body.len()).flat_map(|at| [1, 2, 8].map(|bit| (at, bit))) {
        let mut body = body.clone();
        body[at] ^= bit;
        let archive = Archive::from_owned(Bytes::from(&forged(manager.schema, &body, manager.blob_len)[..])).unwrap();
        let content = reader::open(archive.as_bytes()).unwrap().1[0].content;
        let independent = reader::columns::unpack(&schema, content, manager.blob_len).map(|unpacked| unpacked.blob);
        assert!(archive.manager("root").unwrap().blob().ok() == independent.as_deref().ok(), "byte {at}, bit {bit}");
    }
}
