//! Native slices, native values of a view, and single parts, each compared with a load.
//!
//! The input is a byte that picks the type of the rows, a byte that picks what holds them, a mode, and the content.

use std::collections::BTreeMap;
#[cfg(not(feature = "indexmap-2"))]
use std::collections::BTreeMap as IndexMap;
use std::fs;
use std::num::NonZero;
use std::sync::LazyLock;

use arbitrary::Arbitrary;
#[cfg(feature = "indexmap-2")]
use indexmap::IndexMap;
use relayout::{Archive, Archived, ErrorKind, Part, Relayout, Result, Slice, from_archived};

use super::forge::{NAME, Parts, limits, take_apart, upgrading};
use super::model::{Generated, non_zero, up_to};
use super::observe::{Outcome, assert_agree, kind, live, outcome};

/// The bits of a mode that ask for a mapped file when all are set. Few inputs should, since a file is slow.
const MAPPED: u8 = 0b0111_0000;

#[derive(Relayout, Arbitrary)]
#[repr(u8)]
enum Mood {
    Calm,
    Angry,
    Asleep,
}

/// It is used in place, and has padding and every kind of field that needs validating.
#[derive(Relayout, Arbitrary)]
#[repr(C)]
struct Padded {
    alive: bool,
    id: u64,
    moods: [Mood; 3],
    letter: char,
    #[arbitrary(with = non_zero)]
    count: NonZero<u16>,
}

/// It is in place only where its rows happen to be aligned.
#[derive(Relayout, Arbitrary)]
#[repr(C, align(32))]
struct Aligned([f32; 7], [bool; 4]);

/// The compiler reorders its fields.
#[derive(Relayout, Arbitrary)]
struct Reordered(u8, u32, i16);

/// It has the size of its stored form, but other tags.
#[derive(Relayout, Arbitrary)]
#[repr(u8)]
enum Numbered {
    First = 1,
    Second = 0,
    Third = 7,
}

#[derive(Relayout, Arbitrary)]
struct Pointing(Option<Mood>, String, BTreeMap<u8, bool>);

/// Rows in each place that a view or a part can lead to.
#[derive(Relayout, Arbitrary)]
struct Table<Row> {
    lead: u8,
    array: [Row; 2],
    #[arbitrary(with = up_to::<4, _, _>)]
    list: Vec<Row>,
    #[arbitrary(with = up_to::<4, (u16, Row), _>)]
    by_number: BTreeMap<u16, Row>,
    #[arbitrary(with = up_to::<3, (String, Box<Row>), _>)]
    by_name: IndexMap<String, Box<Row>>,
}

/// The modes, schemas and contents of some values.
type Samples = Vec<(u8, Vec<u8>, Vec<u8>)>;

/// One stored type, and how to read it.
struct Case {
    schema: Vec<u8>,
    samples: fn() -> Samples,
    check: fn(&Archive<'_>, bool),
}

fn cases<Row: Generated>() -> [Case; 3] {
    fn case<T: Generated>(check: fn(&Archive<'_>, bool)) -> Case {
        let schema = take_apart(&T::generate(&[]), 0).expect("the least value cannot be written").1;
        Case { schema, samples: T::samples, check }
    }
    [case::<Vec<Row>>(slices::<Row>), case::<[Row; 3]>(slices::<Row>), case::<Table<Row>>(table::<Row>)]
}

static CASES: LazyLock<[[Case; 3]; 6]> = LazyLock::new(|| {
    [
        cases::<Padded>(),
        cases::<Aligned>(),
        cases::<Reordered>(),
        cases::<Numbered>(),
        cases::<Pointing>(),
        cases::<[u16; 3]>(),
    ]
});

/// Checks one input.
pub fn run(input: &[u8]) {
    let &[row, holder, mode, ref content @ ..] = input else { return };
    let cases = &CASES[usize::from(row) % CASES.len()];
    let case = &cases[usize::from(holder) % cases.len()];
    let archive = Parts { mode, schema: &case.schema, content }.archive();
    if mode & MAPPED != MAPPED {
        return (case.check)(&archive, false);
    }
    let file = tempfile::NamedTempFile::new().expect("cannot make a file").into_temp_path();
    fs::write(&file, archive.as_bytes()).expect("cannot write the file");
    // SAFETY: the file is this call's own, and nothing writes to it from here on.
    #[allow(unsafe_code)]
    let mapped = unsafe { Archive::map(&file) }.expect("cannot map the file").limits(limits());
    (case.check)(&mapped, true);
    assert!(mapped.as_bytes() == archive.as_bytes(), "a change reached the file");
}

/// Reads a manager that is a list or an array.
fn slices<Row: Relayout>(archive: &Archive<'_>, is_mapped: bool) {
    let loaded = upgrading(archive, || archive.load::<Vec<Row>>(NAME));
    let expected = outcome(&loaded);

    let slice = upgrading(archive, || archive.slice::<Row>(NAME));
    let is_in_place = slice.as_ref().is_ok_and(Slice::is_in_place);
    assert_agree(outcome_of_slice(slice), expected);

    let rows = upgrading(archive, || archive.slice_mut::<Row>(NAME)).map(|mut rows| {
        assert!(rows.as_ptr().is_aligned());
        assert_eq!(rows.is_in_place(), rows.report().hints().is_empty());
        let is_raw = archive.manager(NAME).is_ok_and(|manager| manager.compression() == Some("none"));
        assert!(rows.is_empty() || rows.is_in_place() == (is_mapped && is_in_place && is_raw));
        // The rows are put back in order only in the copy, so a write that reaches the file stays there.
        rows.reverse();
        rows.into_vec().into_iter().rev().collect::<Vec<Row>>()
    });
    assert_agree(outcome(&rows), expected);

    elements(archive, || archive.part(NAME), loaded.as_deref().ok());
}

/// Reads a manager that is a [`Table`].
fn table<Row: Generated>(archive: &Archive<'_>, _is_mapped: bool) {
    let loaded = upgrading(archive, || archive.load::<Table<Row>>(NAME));
    if let Ok(view) = upgrading(archive, || archive.view::<Table<Row>>(NAME)) {
        assert_agree(outcome(&upgrading(archive, || archive.load_archived::<Table<Row>>(&view))), outcome(&loaded));
        if let Ok(loaded) = &loaded {
            assert!(relayout::stored_alike(&*view, loaded));
            archived_rows(&view.array, &loaded.array);
            archived_rows(&view.list, &loaded.list);
        }
    }

    let loaded = loaded.ok();
    let loaded = loaded.as_ref();
    let field = |name| archive.part(NAME)?.field(name);
    elements(archive, || field("array"), loaded.map(|table| &table.array[..]));
    elements(archive, || field("list"), loaded.map(|table| &table.list[..]));

    let numbers = loaded.iter().flat_map(|table| table.by_number.keys()).take(4);
    for number in numbers.flat_map(|&number| [number, number ^ 1]).chain([1]) {
        let expected = loaded.map(|table| table.by_number.get(&number));
        part(archive, || field("by_number")?.get(&number), expected);
        part(archive, || field("by_number")?.get(&u64::from(number)), expected);
    }
    for name in loaded.iter().flat_map(|table| table.by_name.keys()).take(4).map(String::as_str).chain(["a"]) {
        let expected = loaded.map(|table| table.by_name.get(name).map(|row| &**row));
        part(archive, || field("by_name")?.get(name), expected);
        part(archive, || field("by_name")?.get(&Some(name.to_owned())), expected);
    }
}

fn outcome_of_slice<Row: Relayout>(slice: Result<Slice<'_, Row>>) -> Outcome {
    outcome(&slice.map(|slice| {
        assert!(slice.as_ptr().is_aligned());
        assert_eq!(slice.is_in_place(), slice.report().hints().is_empty());
        slice.into_vec()
    }))
}

/// Compares rows in a view with the loaded ones.
fn archived_rows<Row: Relayout>(stored: &[Archived<Row>], loaded: &[Row]) {
    let slice = Slice::<Row>::from_archived(stored).expect("rows that load make no slice");
    assert!(slice.as_ptr().is_aligned() && slice.iter().map(live).eq(loaded.iter().map(live)));
    for (stored, loaded) in stored.iter().zip(loaded).take(4) {
        assert_eq!(outcome(&from_archived::<Row>(stored)), Ok(live(loaded)));
    }
}

/// Loads the first elements of a list, its last, and the one past its end. `loaded` is the list, if its manager loads.
fn elements<'a, Row: Relayout>(archive: &Archive<'_>, list: impl Fn() -> Result<Part<'a>>, loaded: Option<&[Row]>) {
    let len = upgrading(archive, || list()?.len()).map_err(|error| kind(&error));
    assert!(loaded.is_none_or(|rows| len == Ok(rows.len()) || len == Err(ErrorKind::Limit)), "{len:?}");
    let len = len.unwrap_or(0);
    for index in [0, 1, len.saturating_sub(1), len] {
        part(archive, || list()?.element(index), loaded.map(|rows| rows.get(index)));
    }
}

/// Loads one part. If its manager loads, `expected` holds the row that is there, if any. The part of a damaged manager
/// may give any row or any error.
fn part<'a, Row: Relayout>(archive: &Archive<'_>, find: impl Fn() -> Result<Part<'a>>, expected: Option<Option<&Row>>) {
    let found = outcome(&upgrading(archive, || find()?.load::<Row>()));
    if let Some(expected) = expected {
        assert_agree(found, expected.map(live).ok_or(ErrorKind::Missing));
    }
}

/// Values of each type. Every other one is mapped.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (cases, row) in CASES.iter().zip(0..) {
        for (case, holder) in cases.iter().zip(0..) {
            for ((mode, _, content), mapped) in (case.samples)().into_iter().zip([0, MAPPED].into_iter().cycle()) {
                seeds.push([vec![row, holder, mode | mapped], content].concat());
            }
        }
    }
    seeds
}
