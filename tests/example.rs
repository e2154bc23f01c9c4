//! The `world` example, run as a user runs it.

#[path = "common/example.rs"]
mod example;

/// Runs the example, on a file if there is one, and returns its output or its error.
fn world(csv: Option<&[u8]>) -> Result<String, String> {
    let (input, scratch) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut command = example::command("world");
    if let Some(csv) = csv {
        let path = input.path().join("crowd.csv");
        std::fs::write(&path, csv).unwrap();
        command.arg(path);
    }
    let output = command.env(if cfg!(windows) { "TMP" } else { "TMPDIR" }, scratch.path()).output().unwrap();
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0, "the example left files behind");
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[test]
fn simulates_a_world() {
    let output = world(None).unwrap();
    has(&output, "people[].first_frame");
    has(&output, "all 200000 upgraded rows match");
    has(&output, "Slice: 500 walkers, in place");
    has(&output, "Resumed from a private mapping for 100 frames: 500 walkers");
}

#[test]
fn reads_a_file_however_it_was_saved() {
    for csv in [
        "frame,id,x,y,height\n1,7,0,0,180\n1,8,5,5,165\n2,7,30.5,400,180\n",
        "\u{feff}Corridor\r\n\r\nID; Height;x;y;note;Frame\r\n7;180;30.5;400;\"a;b\";2\r\n;;;;;\r\n8;165;5;5;;1\r\n7;180;0;0;;1",
    ] {
        let output = world(Some(csv.as_bytes())).unwrap();
        has(&output, "3 sightings of 2 people");
        has(&output, "person 7 got furthest east, to x = 30.5 in frame 2, on a walk of 401 cm");
        has(&output, "Slice: 2 walkers, in place, centred on (17.8, 202.5)");
        // One person stands still, and the other moves by (30.5, 400) in each frame.
        has(
            &output,
            "Resumed from a private mapping for 100 frames: 2 walkers, in place, centred on (1542.8, 20202.5)",
        );
    }
}

#[test]
fn says_what_is_wrong_with_a_file() {
    for (csv, error) in [
        ("", "no line names the columns"),
        ("frame,id,x,y\n", "line 1: the header has no column `height`"),
        ("frame,id,x,y,height\n", "no rows"),
        ("frame,id,x,y,height\r\n\r\n1,7,NaN,0,180\r\n", "line 3: `x` is \"NaN\""),
        ("frame,id,x,y,height\n1,7,0,5,2,180\n", "line 2: the header has 5 cells, but this row has 6"),
        ("frame,id,x,y,height\n1,7,0,0,180\n2,7,0,0,18", "line 3: person 7 has height 18, but had 180"),
    ] {
        has(&world(Some(csv.as_bytes())).unwrap_err(), error);
    }
}
