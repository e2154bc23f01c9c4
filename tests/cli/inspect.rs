//! `inspect` and `verify`, and what all the commands share.

use relayout::{Archive, Relayout};
use serde_json::json;

use crate::support::{Actor, Folder};

#[test]
fn inspect_lists_the_managers() {
    let folder = Folder::new();
    let bytes = folder.read("world.rly");
    let archive = Archive::from_bytes(&bytes).unwrap();
    let (len, digest) = (archive.manager("actors").unwrap().stored_len(), relayout::digest::<Vec<Actor>>().to_string());

    let text = folder.run(&["inspect", "world.rly", "--schema"]).output(0);
    assert!(text.starts_with(&format!("3 managers, {} bytes, digest {}\n", bytes.len(), archive.digest())), "{text}");
    let row = text.lines().nth(3).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(row, format!("actors 2 {len} {len} none {} Vec<Actor>", &digest[..16]));
    assert!(text.contains("// actors\ntype Root = Vec<Actor>;\n\nstruct Actor {\n    name: String,\n"), "{text}");

    let json: serde_json::Value =
        serde_json::from_str(&folder.run(&["inspect", "world.rly", "--json"]).output(0)).unwrap();
    let actors = json!({"name": "actors", "type": "Vec<Actor>", "rows": 2, "bytes": len, "unpacked_bytes": len,
        "compression": "none", "checksum": true, "digest": digest});
    assert_eq!((&json["managers"][0], &json["managers"][2]["compression"]), (&actors, &json!("lz4")));
}

#[test]
fn verify_names_every_damaged_manager() {
    let folder = Folder::new();
    folder.save("good.rly", |writer| {
        ["a", "b", "c"].into_iter().try_for_each(|name| writer.add(name, &format!("the text of {name}")))
    });
    let mut bytes = folder.read("good.rly");
    for text in [b"text of a", b"text of c"] {
        let at = bytes.array_windows().position(|window| window == text).unwrap();
        bytes[at] ^= 1;
    }
    folder.write("bad.rly", &bytes);

    let ran = folder.run(&["verify", "bad.rly", "good.rly"]);
    let fault = |name| format!("relayout: bad.rly: {name}: its content is damaged: the checksum is wrong\n");
    assert_eq!((ran.code, &*ran.out, ran.err), (1, "good.rly: ok\n", fault("a") + &fault("c")));
    assert_eq!(folder.run(&["dump", "bad.rly", "a"]).message(1), fault("a"));
    assert_eq!(folder.run(&["diff", "good.rly", "bad.rly", "--values"]).message(1), fault("a"));
    assert_eq!(folder.run(&["dump", "bad.rly", "b"]).output(0), "\"the text of b\"\n");
    // It reads no content, which is why the size of a file does not matter to it.
    assert!(folder.run(&["inspect", "bad.rly"]).output(0).starts_with("3 managers"));
}

#[test]
fn the_status_tells_damage_from_misuse() {
    let folder = Folder::new();
    folder.write("short.rly", &folder.read("world.rly")[..200]);
    folder.write("text.rly", b"{\"a\": 1}");
    for (arguments, code, expected) in [
        (&["verify", "short.rly"][..], 1, "short.rly: the archive is cut short"),
        (&["inspect", "text.rly"], 1, "text.rly: not a relayout archive"),
        (&["verify", "missing.rly", "short.rly"], 2, "cannot read missing.rly"),
        (&["inspect", "."], 2, "cannot read ."),
        (&["verify"], 2, "Usage"),
        (&[], 2, "Usage"),
    ] {
        let message = folder.run(arguments).message(code);
        assert!(message.contains(expected), "{message}");
    }
    assert!(folder.run(&["--help"]).output(0).contains("Exit status"));
}

#[test]
fn nothing_from_a_file_reaches_the_terminal_raw() {
    const EVIL: &str = "\u{1b}[2J\r\u{7f}\u{9b}\u{202e}\u{200f}\u{2028}";
    #[derive(Relayout)]
    enum Named {
        #[relayout(rename = "\u{1b}\u{200f}")]
        Variant {
            #[relayout(rename = "\u{9b}\u{202e}")]
            field: String,
        },
    }
    let folder = Folder::new();
    folder.save("a.rly", |writer| writer.add(EVIL, &Named::Variant { field: EVIL.into() }));
    folder.save("b.rly", |writer| writer.add(EVIL, &Named::Variant { field: String::new() }));
    let runs: [&[&str]; 7] = [
        &["inspect", "a.rly", "--schema"],
        &["inspect", "a.rly", "--schema", "--json"],
        &["dump", "a.rly"],
        &["dump", "a.rly", "other"],
        &["diff", "a.rly", "world.rly"],
        &["diff", "a.rly", "b.rly", "--values"],
        &["verify", EVIL],
    ];
    for arguments in runs {
        let ran = folder.run(arguments);
        let text = ran.out + &ran.err;
        assert!(text.contains("[2J") && text.chars().all(|c| matches!(c, '\n' | ' '..='~')), "{text:?}");
    }
    // What it prints is a path that it takes, and JSON for the same string.
    let difference = folder.run(&["diff", "a.rly", "b.rly", "--values"]).output(1);
    let path = difference[2..].split_once(": ").unwrap().0;
    assert_eq!(serde_json::from_str::<String>(&folder.run(&["dump", "a.rly", path]).output(0)).unwrap(), EVIL);
}
