//! `relayout sizes`, wildcards, and `Serde` fields as data.

use std::collections::BTreeMap;

use relayout::{Relayout, Serde};

use crate::support::Folder;

#[test]
fn sizes_add_up_each_field_over_all_rows() {
    #[derive(Relayout, Clone)]
    struct Point {
        at: [f32; 3],
        tag: (u8, u16),
    }
    let folder = Folder::new();
    let actors = "      STORED      UNPACKED   SHARE  PATH
          80            80  100.0%  actors
                        22   27.5%  actors[*].items
                        16   20.0%  actors[*].name
                        16   20.0%  actors[*].mood
                        16   20.0%  actors[*].leader
";
    assert_eq!(folder.run(&["sizes", "world.rly", "actors"]).output(0), actors);

    folder.save("a.rly", |writer| {
        writer.add("small", &0u8)?;
        writer.add("paths", &vec![vec![Point { at: [0.0; 3], tag: (0, 0) }; 100]; 10])
    });
    let rows = |levels| {
        let table = folder.run(&["sizes", "a.rly", "--levels", levels]).output(0);
        let row = |line: &str| line.split_whitespace().rev().step_by(2).collect::<Vec<_>>().join(" ");
        table.lines().skip(1).map(row).collect::<Vec<_>>()
    };
    let (whole, at, tag) = ("paths 16088", "paths[*][*].at 12000", "paths[*][*].tag 4000");
    assert_eq!(rows("1"), [whole, at, tag, "small 1"]);
    assert_eq!(rows("2"), [whole, at, tag, "paths[*][*].tag.1 2000", "paths[*][*].tag.0 1000", "small 1"]);
}

#[test]
fn a_wildcard_gives_each_match_under_its_path() {
    let folder = Folder::new();
    let dump = |path| folder.run(&["dump", "--compact", "world.rly", path]);
    for (path, expected) in [
        ("actors[*].name", r#"{"actors[0].name":"Ada","actors[1].name":"Bo"}"#),
        ("actors[*].mood.Hunting.target", r#"{"actors[1].mood.Hunting.target":7}"#),
        ("actors[*].items[*]", r#"{"actors[0].items[0]":1,"actors[0].items[1]":2,"actors[0].items[2]":3}"#),
        ("actors[*].items[1..]", r#"{"actors[0].items[1..]":[2,3]}"#),
        ("actors[1].items[*]", "{}"),
    ] {
        assert_eq!(dump(path).output(0).trim_end(), expected);
    }
    assert!(dump("actors[*].nmae").message(2).starts_with("relayout: actors[0]: "));
    assert!(dump("actors[0].name[*]").message(2).contains("has no elements"));
}

#[test]
fn serde_fields_are_shown_as_data_on_request() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Purse {
        gold: u64,
        luck: f32,
        gems: BTreeMap<(u8, u8), Option<Option<u8>>>,
    }
    #[derive(Relayout)]
    struct Hero {
        #[relayout(with = Serde)]
        purse: Purse,
    }
    let (folder, gems) = (Folder::new(), BTreeMap::from([((1, 2), Some(None))]));
    folder.save("a.rly", |writer| writer.add("hero", &Hero { purse: Purse { gold: u64::MAX, luck: f32::NAN, gems } }));
    let dump = |options: &[&str]| folder.run(&[&["dump", "--compact", "a.rly", "hero"], options].concat()).output(0);
    assert!(dump(&[]).starts_with(r#"{"purse":{"message_pack":["#));
    let expected = r#"{"purse":{"gold":"18446744073709551615","luck":"NaN","gems":[[[1,2],[null]]]}}"#;
    assert_eq!(dump(&["--decode-serde", "--safe-numbers"]).trim_end(), expected);
}
