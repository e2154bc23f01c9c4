//! `Archive::part`.

use std::collections::{BTreeMap, HashMap};

use relayout::{Archive, ErrorKind, Part, Policy, Relayout, Result};

use crate::{Unit, archive_of, damaged, units};

#[derive(Relayout, Debug, PartialEq)]
struct Slim {
    id: u128,
    shield: Option<u8>,
}

#[derive(Relayout, Debug, PartialEq)]
#[allow(clippy::box_collection, reason = "a step must look through a box")]
enum Zone {
    Empty,
    Town { units: Option<Box<Vec<Unit>>>, prices: BTreeMap<String, (u8, String)> },
}

fn zones() -> Vec<Zone> {
    let prices = (0..9).map(|n| (format!("a long name of item {n}"), (n, "gold".to_owned()))).collect();
    vec![Zone::Empty, Zone::Town { units: Some(Box::new(units(3))), prices }]
}

#[test]
fn one_row_is_upgraded_and_reported() {
    let archive = archive_of(&zones());
    let rows = archive.part("root").unwrap().element(1).unwrap().field("units").unwrap();
    assert_eq!(rows.len().unwrap(), 3);
    let (row, report) = rows.element(2).unwrap().load_with::<Slim>(Policy::Standard).unwrap();
    assert_eq!(row, Slim { id: 2, shield: None });
    assert!(report.losses().any(|loss| loss.path == "root[1].units[2].mood" && loss.count == 1), "{report}");
    assert_eq!(rows.element(2).unwrap().load_with::<Slim>(Policy::Strict).unwrap_err().kind(), ErrorKind::Incompatible);
    assert_eq!(rows.load::<Option<Vec<Unit>>>().unwrap(), Some(units(3)));
}

#[test]
fn what_is_not_there_is_missing() {
    let archive = archive_of(&zones());
    let (root, missing) =
        (archive.part("root").unwrap(), |found: Result<Part<'_>>| found.unwrap_err().kind() == ErrorKind::Missing);
    let town = root.element(1).unwrap();
    assert!(missing(root.element(2)) && missing(root.field("units")) && missing(root.get("key")));
    assert!(missing(root.element(0).unwrap().field("units")) && missing(town.field("prices").unwrap().get("key")));
    assert_eq!(town.len().unwrap_err().path(), "root[1]");
}

#[test]
fn a_map_is_searched_by_todays_key() {
    let archive = archive_of(&HashMap::<u16, i8>::from_iter((0..50).map(|n| (n * 3, n as i8))));
    let map = archive.part("root").unwrap();
    for n in 0..160u16 {
        let expected = (n % 3 == 0 && n < 150).then_some(i32::from(n / 3));
        assert_eq!(map.get(&n).and_then(|value| value.load()).ok(), expected);
        assert_eq!(map.get(&u64::from(n)).and_then(|value| value.load()).ok(), expected);
    }
}

#[cfg(feature = "indexmap-2")]
#[test]
fn an_index_map_is_searched_through_its_index() {
    let archive = archive_of(&indexmap::IndexMap::<u32, u32>::from_iter([(9, 0), (2, 1), (5, 2)]));
    let found =
        [9u32, 2, 5, 3].map(|key| archive.part("root").unwrap().get(&key).and_then(|value| value.load::<u32>()).ok());
    assert_eq!(found, [Some(0), Some(1), Some(2), None]);
}

#[test]
fn only_the_part_is_validated() {
    let bytes = damaged(&units(2), |blob| blob[0] = 9);
    let archive = Archive::from_bytes(&bytes).unwrap();
    let row = |index| archive.part("root")?.element(index)?.load::<Unit>();
    assert_eq!(row(1).unwrap(), units(2)[1]);
    assert_eq!(row(0).unwrap_err().path(), "root[0].alive");
}

#[test]
fn any_damage_gives_a_value_or_an_error() {
    let read = |archive: &Archive<'_>| -> Result<(Slim, u8)> {
        let town = archive.part("root")?.element(1)?;
        let price = town.field("prices")?.get("a long name of item 4")?.field("0")?.load()?;
        Ok((town.field("units")?.element(2)?.load()?, price))
    };
    let archive = archive_of(&zones());
    assert_eq!(read(&archive).unwrap(), (Slim { id: 2, shield: None }, 4));
    let mut refused = 0;
    for at in 0..archive.manager("root").unwrap().unpacked_len() as usize {
        for byte in [0, 1, 2, 0x7f, 0x80, 0xfc, 0xff] {
            let bytes = damaged(&zones(), |blob| blob[at] = byte);
            let archive = Archive::from_bytes(&bytes).unwrap();
            if let Err(error) = read(&archive) {
                assert!(error.kind() == ErrorKind::Missing || archive.verify().is_err(), "{error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 100);
}

#[test]
fn a_box_that_points_to_itself_is_damage() {
    #[derive(Relayout)]
    struct Chain(Option<Box<Chain>>);
    let bytes = damaged(&Box::new(Box::new(Chain(None))), |blob| blob.fill(0));
    let archive = Archive::from_bytes(&bytes).unwrap();
    assert_eq!(archive.part("root").unwrap().field("0").unwrap_err().kind(), ErrorKind::Damaged);
}

/// If such keys were accepted, a small file could make a search read one long text once for each key.
#[test]
fn old_keys_that_share_their_text_are_damage() {
    let map = BTreeMap::from([("a".repeat(16), ()), ("b".repeat(16), ())]);
    // The two texts come first, and then two slots of 8 bytes that each end with the distance to a text.
    let bytes = damaged(&map, |blob| blob[44..48].copy_from_slice(&(-40i32).to_le_bytes()));
    let archive = Archive::from_bytes(&bytes).unwrap();
    let error = archive.part("root").unwrap().get(&Some("b".repeat(16))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Damaged);
}

#[test]
fn the_work_of_upgrading_keys_is_limited() {
    #[derive(Relayout, PartialEq, Eq, PartialOrd, Ord)]
    struct Old {
        #[relayout(rename = "a_name_that_makes_the_stored_type_of_each_key_far_larger_than_the_key_itself")]
        id: u16,
    }
    #[derive(Relayout, Clone, PartialEq)]
    struct New {
        #[relayout(alias = "a_name_that_makes_the_stored_type_of_each_key_far_larger_than_the_key_itself")]
        id: u32,
    }
    let archive = archive_of(&BTreeMap::from_iter((0..2000).map(|id| (Old { id }, id))));
    assert_eq!(archive.part("root").unwrap().get(&New { id: 7 }).unwrap().load::<u16>().unwrap(), 7);
    let archive = archive.limits(relayout::Limits::new().memory(64 << 10, 1));
    assert_eq!(archive.part("root").unwrap().get(&New { id: 1999 }).unwrap_err().kind(), ErrorKind::Limit);
}
