//! The pages of the specification, against both the library and the independent reader.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::num::NonZero;
use std::time::Duration;

use relayout::{Archive, ErrorKind, Relayout};

use crate::golden_values::GOLDENS;
use crate::reader::{self, Rule, Schema};

const EXAMPLE: &[u8] = include_bytes!("../../format-spec/golden/example.rly");

/// The cells of the rows of the table under `heading`.
pub fn table<const N: usize>(page: &'static str, heading: &str) -> Vec<[&'static str; N]> {
    let section = page.split_once(heading).unwrap().1.split("\n## ").next().unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix('|')?.strip_suffix('|')).skip(2);
    let cells = |row: &'static str| Vec::from_iter(row.split('|').map(|cell| cell.trim().trim_matches('`')));
    let rows = Vec::from_iter(rows.map(|row| cells(row).try_into().unwrap()));
    assert!(!rows.is_empty(), "{heading}");
    rows
}

pub fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

fn crc(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}

/// Mends the checksums in the header.
fn seal(bytes: &mut [u8], directory_at: usize) {
    let directory = crc(&bytes[directory_at..]);
    bytes[64..68].copy_from_slice(&directory);
    let header = crc(&bytes[..68]);
    bytes[68..72].copy_from_slice(&header);
}

/// An archive of one manager, written by the C rules.
fn wrap(schema: &[u8], blob: &[u8]) -> Vec<u8> {
    wrap_encoded(schema, blob, 0, blob.len())
}

/// The same, for a content in any encoding.
pub fn wrap_encoded(schema: &[u8], content: &[u8], encoding: u8, blob_len: usize) -> Vec<u8> {
    let digest = Schema::parse(schema).map_or([0; 32], |schema| schema.digest.into());
    let long = |number: usize| (number as u64).to_le_bytes();
    let padding = vec![0; (72 + schema.len()).next_multiple_of(16) - 72 - schema.len()];
    let body = [schema, &padding, content].concat();
    let (lens, schema_len) = ([long(content.len()), long(blob_len)].concat(), (schema.len() as u32).to_le_bytes());
    let entry =
        [&digest[..], &lens, &crc(content), &schema_len, &crc(schema), &[encoding], &hex("00 0001 0400"), b"root"]
            .concat();
    let (at, whole) = (72 + body.len(), reader::archive_digest(vec![("root", &digest)]));
    let start = [&reader::MAGIC[..], &hex("0100 01 04 01000000"), &long(at + entry.len()), &long(at)].concat();
    let mut bytes = [&start[..], whole.as_bytes(), &[0; 8], &body, &entry].concat();
    seal(&mut bytes, at);
    bytes
}

pub fn decode(bytes: &[u8]) -> Result<Vec<String>, Rule> {
    reader::open(bytes)?.1.iter().map(reader::Manager::decode).collect()
}

pub fn verify(bytes: &[u8]) -> Result<(), ErrorKind> {
    Archive::from_bytes(bytes).and_then(|archive| archive.verify()).map_err(|error| error.kind())
}

pub fn schema_of<T: Relayout>(sample: &T) -> Vec<u8> {
    reader::open(&relayout::to_bytes(sample).unwrap()).unwrap().1[0].schema.to_vec()
}

#[test]
fn the_independent_reader_decodes_every_golden() {
    // The values in columns are too long to pin as text, so `columns.rs` checks them.
    for golden in GOLDENS.iter().filter(|golden| golden.name != "columns") {
        let (digest, managers) = reader::open(golden.bytes).unwrap();
        assert_eq!(digest.to_string(), golden.digest);
        let line = |manager: &reader::Manager<'_>| {
            format!("{}/{} = {}", golden.name, manager.name, manager.decode().unwrap_or_else(String::from))
        };
        let pinned = include_str!("decoded.txt").lines().filter(|line| line.split('/').next() == Some(golden.name));
        assert_eq!(Vec::from_iter(managers.iter().map(line)), Vec::from_iter(pinned));
    }
}

#[test]
fn the_goldens_cover_every_kind_and_style() {
    let (mut kinds, mut styles) = (BTreeSet::new(), BTreeSet::new());
    for manager in GOLDENS.iter().flat_map(|golden| reader::open(golden.bytes).unwrap().1) {
        for node in Schema::parse(manager.schema).unwrap().nodes {
            kinds.insert(node.kind);
            styles.extend(node.variants.iter().map(|variant| variant.style));
        }
    }
    let in_this_build = |kind: &usize| cfg!(feature = "indexmap-2") || !matches!(kind, 38 | 39);
    assert_eq!(kinds, (1..=26).chain(32..=41).filter(in_this_build).collect());
    assert_eq!(styles, (0..=4).collect());
}

#[test]
fn the_worked_example_is_the_golden_archive() {
    let mut dump = Vec::new();
    for [offset, bytes, _] in table(include_str!("../../format-spec/example.md"), "## Bytes") {
        assert_eq!(offset.parse(), Ok(dump.len()));
        dump.extend(hex(bytes));
    }
    assert_eq!(dump, EXAMPLE);
}

#[test]
fn s8_types_that_no_walk_tells_apart_merge() {
    let recursion = GOLDENS.iter().find(|golden| golden.name == "recursion").unwrap();
    let managers = reader::open(recursion.bytes).unwrap().1;
    let nodes = hex("03000000 28 00000000 03 01000000 046e657874 01000000 20 02000000 21 00000000");
    assert_eq!(managers[1].schema, [&nodes[..], b"\x04Link"].concat());
    assert_eq!(managers[2].schema, [&nodes[..], b"\x08Unrolled"].concat());
}

#[test]
fn the_table_of_schemas_holds() {
    for [case, schema, outcome, rule] in table(include_str!("../../format-spec/schema.md"), "## Accepted") {
        let schema = hex(schema);
        assert_eq!(Schema::parse(&schema).err(), (outcome != "accepted").then_some(rule), "{case}");
        let found = verify(&wrap(&schema, &[0; 8])).map_or_else(|kind| format!("{kind:?}"), |()| "accepted".into());
        assert_eq!(found, outcome, "{case}");
    }
}

/// Checks a row of the table of blobs three ways: as a `T`, by its schema, and independently.
fn check_blob<T: Relayout + Debug>(sample: T, row: [&'static str; 4]) {
    let [_, blob, outcome, rule] = row;
    let bytes = wrap(&schema_of(&sample), &hex(blob));
    let fault = [ErrorKind::Damaged, ErrorKind::Limit].into_iter().find(|kind| format!("{kind:?}") == outcome);
    assert_eq!(verify(&bytes).err(), fault, "{row:?}");
    assert_eq!(decode(&bytes), if fault.is_some() { Err(rule) } else { Ok(vec![outcome.to_owned()]) }, "{row:?}");
    let loaded = match relayout::from_bytes::<T>(&bytes) {
        Ok(value) => format!("{value:?}").replace('{', "[").replace('}', "]"),
        Err(error) => format!("{:?}", error.kind()),
    };
    assert_eq!(loaded, outcome, "{row:?}");
}

#[test]
fn the_table_of_blobs_holds() {
    for row in table(include_str!("../../format-spec/blob.md"), "## Accepted") {
        match row[0] {
            "(u8, u16)" => check_blob((0u8, 0u16), row),
            "Option<bool>" => check_blob(None::<bool>, row),
            "Result<u8, u32>" => check_blob(Ok::<u8, u32>(0), row),
            "char" => check_blob('a', row),
            "NonZero<u8>" => check_blob(NonZero::<u8>::MIN, row),
            "Duration" => check_blob(Duration::ZERO, row),
            "String" => check_blob(String::new(), row),
            "Box<u8>" => check_blob(Box::new(0u8), row),
            "Vec<u16>" => check_blob(vec![0u16], row),
            "Vec<()>" => check_blob(vec![()], row),
            "[Box<u8>; 2]" => check_blob([0u8, 0].map(Box::new), row),
            "BTreeSet<i8>" => check_blob(BTreeSet::from([0i8]), row),
            "IndexSet<u8>" => {
                #[cfg(feature = "indexmap-2")]
                check_blob(indexmap::IndexSet::from([0u8]), row);
            }
            other => panic!("no Rust type for {other}"),
        }
    }
}

#[test]
fn each_container_rule_gives_its_error() {
    use ErrorKind::*;
    let entry = EXAMPLE.len() - 66 - "units".len();
    let content = entry - usize::from(EXAMPLE[entry + 32]);
    // Each case flips some bits of one byte, and mends the header's checksums or not.
    let cases = [
        ("C1", NotAnArchive, 1, 0xff, true),
        ("C2", TooNew, 8, 3, false),
        ("C3", Damaged, 8, 1, true),
        ("C3", Damaged, 68, 1, false),
        ("C4", TooNew, 11, 0x0c, true),
        ("C5", Limit, 14, 1, true),
        ("C6", Damaged, 16, 1, true),
        ("C7", Damaged, entry, 1, false),
        ("C7", Damaged, 12, 3, true),
        ("C8", Damaged, entry + 66, 0x80, true),
        ("C9", Damaged, entry + 33, 1, true),
        ("C10", Damaged, 32, 1, true),
        ("C11", TooNew, entry + 62, 1, true),
        ("C12", Damaged, 72, 1, true),
        ("C14", Damaged, content, 1, true),
        ("C15", Damaged, content - 1, 1, true),
        ("C15", Damaged, entry + 63, 1, true),
        ("C16", TooNew, entry + 60, 4, true),
        ("C17", Damaged, entry + 40, 1, true),
        ("L1", Limit, entry + 43, 0x80, true),
    ];
    let altered = |at: usize, bits: u8, mend: bool| {
        let mut bytes = EXAMPLE.to_vec();
        bytes[at] ^= bits;
        if mend {
            seal(&mut bytes, entry);
        }
        bytes
    };
    for (rule, kind, at, bits, mend) in cases {
        let bytes = altered(at, bits, mend);
        assert_eq!((decode(&bytes), verify(&bytes)), (Err(rule), Err(kind)), "byte {at}");
    }

    let optional_flag = altered(entry + 63, 0x80, true);
    assert_eq!((decode(&optional_flag), verify(&optional_flag)), (decode(EXAMPLE), Ok(())), "C11");

    let mut other_digest = altered(entry, 1, false);
    let whole = reader::archive_digest(vec![("units", &other_digest[entry..entry + 32])]);
    other_digest[32..64].copy_from_slice(whole.as_bytes());
    seal(&mut other_digest, entry);
    assert_eq!((decode(&other_digest), verify(&other_digest)), (Err("C13"), Err(Damaged)));
}

/// `count` lists, each the only element of the next.
fn nested_lists(count: usize) -> Vec<u8> {
    [vec![0; 8], hex("f8ffffff 01000000").repeat(count - 1)].concat()
}

#[test]
fn l2_a_tall_type_costs_more_levels() {
    // A list of itself inside `height` arrays of one element, and how many such lists may nest.
    for (height, most) in [(0u32, 256), (3, 256), (4, 127), (7, 84)] {
        let arrays = (1..=height).flat_map(|child| [&hex("22 01000000")[..], &child.to_le_bytes()].concat());
        let schema = [(height + 1).to_le_bytes().to_vec(), arrays.collect(), hex("23 00000000")].concat();
        let (at_limit, past) = (wrap(&schema, &nested_lists(most)), wrap(&schema, &nested_lists(most + 1)));
        // The independent reader spends no care on its stack.
        let thread = std::thread::Builder::new().stack_size(32 << 20);
        let both = move |bytes: &[u8]| (decode(bytes).err(), verify(bytes).err());
        let outcomes = thread.spawn(move || [both(&at_limit), both(&past)]).unwrap().join().unwrap();
        assert_eq!(outcomes, [(None, None), (Some("L2"), Some(ErrorKind::Limit))], "height {height}");
    }
}

#[test]
fn l3_values_of_no_size_spend_the_budget() {
    // Each array has 3 empties: its two elements and itself.
    let bytes = relayout::to_bytes(&vec![[(); 2]; 5]).unwrap();
    let with_budget =
        |base| Archive::from_bytes(&bytes).unwrap().limits(relayout::Limits::new().memory(base, 1)).verify();
    let (spent, content_len) = (8 * 3 * 5, 8);
    with_budget(spent - content_len).unwrap();
    assert_eq!(with_budget(spent - content_len - 1).unwrap_err().kind(), ErrorKind::Limit);
}
