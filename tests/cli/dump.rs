use std::io::{Read, Write};
use std::process::Command;

use relayout::{Limits, Relayout, Writer};

use crate::sample::{Sample, Tree, expected_json, sample};
use crate::support::Folder;

#[test]
fn a_dump_of_every_kind_equals_serde_json_and_loads_back() {
    let folder = Folder::new();
    folder.save("sample.rly", |writer| writer.add("sample", &sample()));
    let json = folder.run(&["dump", "sample.rly", "sample"]).output(0);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap(), expected_json());
    assert_eq!(relayout::from_serde::<Sample>(&mut serde_json::Deserializer::from_str(&json)).unwrap(), sample());

    #[derive(Relayout)]
    struct Whole {
        sample: Sample,
    }
    let packed = folder.run(&["dump", "sample.rly", "--format", "msgpack"]).bytes;
    let whole: Whole = relayout::from_serde(&mut rmp_serde::Deserializer::new(&packed[..])).unwrap();
    assert_eq!(whole.sample, sample());
}

#[test]
#[cfg_attr(all(emulated, windows), ignore = "a program under Wine cannot run the host's Node")]
fn a_dump_with_safe_numbers_survives_javascript() {
    if !Command::new("node").arg("--version").output().is_ok_and(|ran| ran.status.success()) {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "this test needs node");
        // Not `eprintln!`, which the harness would hide.
        return std::io::stderr().write_all(b"\nSKIPPED a dump through JavaScript: this test needs node\n").unwrap();
    }
    type Numbers = (Sample, Vec<(u64, i64, f32, f64)>);
    let mut random = fastrand::Rng::with_seed(1);
    let mut rows = vec![(u64::MAX, i64::MIN, 123456790.0, -0.0), ((1 << 53) + 1, 7, -0.0, 1.2345678901234567e19)];
    rows.extend((0..20_000).map(|_| {
        let (bits, shift) = (random.u64(..), random.u32(..64));
        (bits >> shift, bits.cast_signed() >> shift, f32::from_bits(bits as u32), f64::from_bits(bits))
    }));
    let (folder, numbers) = (Folder::new(), (sample(), rows));
    folder.save("a.rly", |writer| writer.add("numbers", &numbers));
    folder.write("a.json", &folder.run(&["dump", "a.rly", "numbers", "--safe-numbers"]).bytes);
    let script = "console.log(JSON.stringify(JSON.parse(require('fs').readFileSync('a.json', 'utf8'))))";
    let rewritten = Command::new("node").current_dir(&folder.0).args(["-e", script]).output().unwrap().stdout;
    let loaded: Numbers = relayout::from_serde(&mut serde_json::Deserializer::from_slice(&rewritten)).unwrap();
    assert!(relayout::to_bytes(&loaded).unwrap() == relayout::to_bytes(&numbers).unwrap());

    let first = folder.run(&["dump", "a.rly", "numbers.1[..1]", "--safe-numbers", "--compact"]).output(0);
    assert_eq!(first, "[[\"18446744073709551615\",\"-9223372036854775808\",123456790.0,\"-0\"]]\n");
}

#[test]
fn a_path_selects_a_part() {
    let folder = Folder::new();
    for (path, expected) in [
        ("actors[0].items", "[1,2,3]"),
        ("actors[0].items[1..]", "[2,3]"),
        ("actors[0].items[..1]", "[1]"),
        ("actors[0].items[2..99]", "[3]"),
        ("actors[1].mood", r#"{"Hunting":{"target":7}}"#),
        ("actors[1].mood.Hunting.target", "7"),
        ("actors[1].mood.target", "7"),
        ("actors[1].leader.0", "4"),
        (r#""ui.scores[0]"."a.b".-5"#, "1"),
        (r#""ui.scores[0]"[0]"#, r#"["a.b",[[-5,1]]]"#),
        ("tiles[99999]", "7"),
    ] {
        assert_eq!(folder.run(&["dump", "world.rly", path, "--compact"]).output(0), format!("{expected}\n"), "{path}");
    }
}

#[test]
fn a_wrong_path_is_misuse() {
    let folder = Folder::new();
    for (path, expected) in [
        ("actor", "no manager `actor`; its managers: `actors`"),
        ("actors[2]", "actors: the stored Vec<Actor> has no element 2; it has 2"),
        ("actors[0].nam", "actors[0]: the stored Actor has no field `nam`; its fields: `name`"),
        ("actors[0].leader.0", "actors[0].leader: it is `None`"),
        ("actors[0].mood.Hunting", "it is `Calm`"),
        ("actors[3..]", "the range starts at 3, and there are 2"),
        ("actors[0][..]", "the stored Actor has no elements"),
        ("actors[0", "at character 9, expected `]`"),
        ("actors[-1]", "at character 8, expected a number"),
        ("actors[2..1]", "does not end before it starts"),
        ("actors[..].name", "nothing may follow a range"),
        ("actors[99999999999999999999]", "a smaller number"),
        ("\"actors", "a whole JSON string"),
        ("", "a name"),
    ] {
        let message = folder.run(&["dump", "world.rly", path]).message(2);
        assert!(message.contains(expected), "{path}: {message}");
    }
}

#[test]
fn standard_input_is_read() {
    let folder = Folder::new();
    folder.save("long.rly", |writer| writer.add("rows", &Vec::from_iter(0..200_000u32)));
    assert_eq!(folder.feed(&["dump", "-", "rows[199999]"], &folder.read("long.rly")).output(0), "199999\n");
    assert!(folder.feed(&["dump", "-"], b"").message(1).contains("standard input: not a relayout archive"));
    assert!(folder.run(&["diff", "-", "-"]).message(2).contains("only once"));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let folder = Folder::new();
    folder.save("a.rly", |writer| writer.add("tiles", &vec![1u8; 1 << 20]));
    let runs: [(&[&str], _); 3] = [
        (&["dump", "a.rly"], 0),
        (&["dump", "a.rly", "--format", "msgpack"], 0),
        (&["diff", "--values", "a.rly", "world.rly"], 1),
    ];
    for (arguments, code) in runs {
        let mut child = folder.command(arguments).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr.len()), (Some(code), 0), "{arguments:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let output = Folder::new().command(&["dump", "world.rly", "actors"]).stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(output.stderr.starts_with(b"relayout: cannot write the output: "));
}

#[test]
fn the_depth_limit_can_be_raised() {
    let folder = Folder::new();
    let tree = (0..300).fold(Tree { value: 0, children: vec![] }, |tree, _| Tree { value: 1, children: vec![tree] });
    let mut writer = Writer::new().limits(Limits::new().depth(400));
    writer.add("tree", &tree).unwrap();
    folder.write("deep.rly", &writer.finish().unwrap());
    assert!(folder.run(&["dump", "deep.rly", "tree"]).message(2).ends_with("256 levels deep; see --depth\n"));
    assert_eq!(folder.run(&["dump", "deep.rly", "--depth", "400"]).output(0).matches("value").count(), 301);
    assert_eq!(folder.run(&["diff", "deep.rly", "deep.rly", "--values", "--depth", "400"]).output(0), "");
}
