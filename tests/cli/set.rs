//! `relayout set`, and the rule that no command replaces a file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use relayout::{Archive, Compression, to_bytes};

use crate::sample::sample;
use crate::support::{Folder, Mood, actors};

/// Sets a value, and returns the new archive.
#[track_caller]
fn set(folder: &Folder, file: &str, path: &str, value: &str) -> Archive<'static> {
    folder.run(&["set", file, path, value, "-o", "new.rly"]).output(0);
    let new = folder.0.path().join("new.rly");
    let archive = Archive::open(&new).unwrap();
    archive.verify().unwrap();
    fs::remove_file(new).unwrap();
    archive
}

#[test]
fn the_result_has_the_bytes_that_the_game_would_write() {
    let folder = Folder::new();
    folder.save("a.rly", |writer| writer.add("root", &actors()));
    type Edit = fn(&mut Vec<crate::support::Actor>);
    let edits: [(&str, &str, Edit); 10] = [
        ("root[0].items[1]", "500", |all| all[0].items[1] = 500),
        ("root[0].name", "Ada of the docks", |all| all[0].name = "Ada of the docks".into()),
        ("root[0].name", r#""12""#, |all| all[0].name = "12".into()),
        ("root[1].items", "[9, 8]", |all| all[1].items = vec![9, 8]),
        ("root[1].mood", "Calm", |all| all[1].mood = Mood::Calm),
        ("root[0].mood", r#"{"Hunting": {"target": 2}}"#, |all| all[0].mood = Mood::Hunting { target: 2 }),
        ("root[1].leader", "null", |all| all[1].leader = None),
        ("root[*].items", "[1]", |all| all.iter_mut().for_each(|actor| actor.items = vec![1])),
        ("root[*].mood.Hunting.target", "0", |all| all[1].mood = Mood::Hunting { target: 0 }),
        ("root", "[]", Vec::clear),
    ];
    for (path, value, edit) in edits {
        let mut expected = actors();
        edit(&mut expected);
        assert!(set(&folder, "a.rly", path, value).as_bytes() == &*to_bytes(&expected).unwrap(), "{path}");
    }
}

#[test]
fn a_dump_of_any_kind_of_value_sets_the_same_bytes() {
    let folder = Folder::new();
    folder.save("sample.rly", |writer| writer.add("root", &sample()));
    let goldens = ["collections", "leaves", "ordered", "records", "recursion", "serde", "slots", "hecs"];
    let goldens = goldens.map(|name| format!("{}/format-spec/golden/{name}.rly", env!("CARGO_MANIFEST_DIR")));
    for file in goldens.iter().map(String::as_str).chain(["sample.rly"]) {
        let bytes = folder.read(file);
        for manager in Archive::from_bytes(&bytes).unwrap().managers() {
            let path = serde_json::to_string(manager.name()).unwrap();
            let dump = "\u{feff}".to_owned() + &folder.run(&["dump", file, &path]).output(0).replace('\n', "\r\n");
            folder.feed(&["set", file, &path, "-", "-o", "new.rly"], dump.as_bytes()).output(0);
            assert!(folder.read("new.rly") == bytes, "{file}: {path}");
            fs::remove_file(folder.0.path().join("new.rly")).unwrap();
        }
    }
}

#[test]
fn keys_are_sorted_and_other_managers_and_compression_are_kept() {
    let folder = Folder::new();
    let scores = set(&folder, "world.rly", r#""ui.scores[0]""#, r#"{"z": {"3": 1, "-4": 2}, "a": []}"#);
    let expected =
        BTreeMap::from([("a".to_owned(), [].into()), ("z".to_owned(), BTreeMap::from([(-4i8, 2u8), (3, 1)]))]);
    assert_eq!(scores.load::<BTreeMap<String, BTreeMap<i8, u8>>>("ui.scores[0]").unwrap(), expected);

    let tiles = set(&folder, "world.rly", "tiles[5]", "1");
    assert_eq!(tiles.load::<Vec<u8>>("tiles").unwrap()[4..7], [7, 1, 7]);
    assert!(tiles.managers().map(|manager| manager.compression().unwrap()).eq(["none", "none", "lz4"]));

    folder.save("c.rly", |writer| writer.add_compressed("ids", &Vec::from_iter(0..9000u32), Compression::Columns));
    let ids = set(&folder, "c.rly", "ids[1]", "7");
    assert_eq!(ids.load::<Vec<u32>>("ids").unwrap()[..3], [0, 7, 2]);
    assert_eq!(ids.manager("ids").unwrap().compression(), Some("columns"));

    folder.save("n.rly", |writer| writer.add("root", &(0i8, 0f32)));
    assert_eq!(set(&folder, "n.rly", "root.0", "-5").load::<(i8, f32)>("root").unwrap().0, -5);
    assert_eq!(set(&folder, "n.rly", "root.1", "-inf").load::<(i8, f32)>("root").unwrap().1, f32::NEG_INFINITY);
}

#[test]
fn a_value_that_does_not_fit_the_schema_writes_nothing() {
    let folder = Folder::new();
    folder.save("world.rly", |writer| {
        writer.add("actors", &actors())?;
        writer.add("ids", &BTreeSet::from([1u8, 2]))
    });
    for (path, value, words) in [
        ("actors[0].items[0]", "70000", "70000 does not fit in u16"),
        ("actors[0].items[0]", "1,5", "expected u16, and found the string \"1,5\""),
        ("actors[0].name", "12", "put it in quotes"),
        ("actors[0].name", "\"Ada", "not JSON"),
        ("actors[0].mood", "Clam", "one of the variants `Calm`, `Hunting`"),
        ("actors[0].mood", r#"{"Hunting": {}}"#, "Hunting.target: the field is missing"),
        ("actors[0].mood", r#"{"Hunting": {"target": 1, "prey": 2}}"#, "one of the fields `target`"),
        ("actors[0].mood", r#"{"Hunting": {"target": 1, "target": 2}}"#, "given twice"),
        ("actors[*].nmae", "Ada", "nmae"),
        ("actors[0..1]", "[]", "a range cannot be set"),
        ("ids", "[3, 3]", "the key is given twice"),
        ("ids[0]", "9", "set the whole set or map"),
        ("gold", "9", "no manager `gold`"),
    ] {
        let message = folder.run(&["set", "world.rly", path, value, "-o", "new.rly"]).message(2);
        assert!(message.contains(words), "{message}");
        assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
    }
}

#[test]
fn no_command_replaces_its_input_or_any_other_file() {
    let folder = Folder::new();
    let (before, path) = (folder.read("world.rly"), |name| folder.0.path().join(name));
    fs::hard_link(path("world.rly"), path("hard.rly")).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink("world.rly", path("soft.rly")).unwrap();
    for output in ["world.rly", "./world.rly", "hard.rly", "soft.rly"].into_iter().filter(|name| path(name).exists()) {
        for command in
            [&["set", "world.rly", "tiles[0]", "1"][..], &["repair", "world.rly"], &["extract", "world.rly", "tiles"]]
        {
            assert!(folder.run(&[command, &["-o", output]].concat()).message(2).contains("exists"));
            assert!(folder.read("world.rly") == before && folder.read(output) == before);
        }
    }
}
