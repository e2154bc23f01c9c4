//! `relayout repair` and `extract`, and reading past a wrong checksum.

use relayout::Archive;

use crate::support::Folder;

/// A folder with `old.rly`, and with `bad.rly`, in which "docks" has become "rocks".
fn damaged() -> Folder {
    let folder = Folder::new();
    for (file, level, gold) in [("old.rly", "tower", 1u32), ("bad.rly", "docks", 2)] {
        folder.save(file, |writer| {
            writer.add("level", &String::from(level))?;
            writer.add("gold", &gold)
        });
    }
    let mut bytes = folder.read("bad.rly");
    let at = bytes.windows(5).position(|text| text == b"docks").unwrap();
    bytes[at] = b'r';
    folder.write("bad.rly", &bytes);
    folder
}

fn dump(folder: &Folder, file: &str) -> String {
    folder.run(&["dump", "--compact", file]).output(0).trim_end().to_owned()
}

#[test]
fn a_damaged_manager_is_lost_restored_or_accepted() {
    let folder = damaged();
    let why = "(level: its content is damaged: the checksum is wrong)";
    let report = folder.run(&["repair", "bad.rly", "-o", "a"]).output(1);
    assert_eq!((report, &*dump(&folder, "a")), (format!("lost      level {why}\nkept      gold\n"), r#"{"gold":2}"#));

    let report = folder.run(&["repair", "bad.rly", "--backup", "bad.rly", "--backup", "old.rly", "-o", "b"]).output(0);
    assert_eq!(report, format!("restored  level from old.rly {why}\nkept      gold\n"));
    assert_eq!(dump(&folder, "b"), r#"{"level":"tower","gold":2}"#);

    let ran = folder.run(&["repair", "bad.rly", "--ignore-checksums", "-o", "c"]);
    assert!(
        ran.code == 0 && ran.out.starts_with("accepted  level, and some of its values may be wrong"),
        "{}",
        ran.out
    );
    assert_eq!(dump(&folder, "c"), r#"{"level":"rocks","gold":2}"#);
}

#[test]
fn a_file_of_the_wrong_length_is_trimmed_or_replaced() {
    let folder = damaged();
    let whole = folder.read("world.rly");
    folder.write("long.rly", &[&whole[..], &[0; 100]].concat());
    assert!(folder.run(&["repair", "long.rly", "-o", "a"]).output(0).starts_with("trimmed   long.rly: trailing bytes"));
    assert!(folder.read("a") == whole);

    folder.write("cut.rly", &whole[..200]);
    assert!(folder.run(&["repair", "cut.rly", "-o", "b"]).message(1).contains("nothing was written"));
    let report = folder.run(&["repair", "cut.rly", "--backup", "old.rly", "-o", "b"]).output(0);
    assert!(report.starts_with("unusable  cut.rly") && report.ends_with("restored  gold from old.rly\n"), "{report}");
    assert!(folder.read("b") == folder.read("old.rly"));
}

#[test]
fn a_save_that_is_too_new_or_past_a_limit_is_not_replaced_by_a_backup() {
    let folder = damaged();
    let mut bytes = folder.read("world.rly");
    bytes[8] = 2;
    folder.write("new.rly", &bytes);
    assert!(folder.run(&["repair", "new.rly", "--backup", "old.rly", "-o", "a"]).message(2).contains("version 2"));
    let report = folder.run(&["repair", "world.rly", "--depth", "0", "-o", "a"]).output(0);
    assert!(report.starts_with("kept      actors, unchecked") && folder.read("a") == folder.read("world.rly"));
}

#[test]
fn a_world_comes_from_a_backup_as_a_whole() {
    let (folder, whole) = (Folder::new(), include_bytes!("../../format-spec/golden/hecs.rly"));
    let archive = Archive::from_bytes(whole).unwrap();
    let members = archive.value("relayout.world").unwrap().field("members").unwrap().len().unwrap();
    let mut bytes = archive.as_bytes().to_vec();
    let column = archive.managers().next().unwrap().blob().unwrap();
    bytes[column.as_ptr().addr() - archive.as_bytes().as_ptr().addr()] ^= 1;
    folder.write("bad.rly", &bytes);
    folder.write("old.rly", whole);
    let report = folder.run(&["repair", "bad.rly", "--backup", "old.rly", "-o", "a"]).output(0);
    assert_eq!(report.matches("with the rest of its world").count(), members + 1, "{report}");
    assert_eq!(folder.run(&["diff", "--values", "old.rly", "a"]).output(0), "");
}

#[test]
fn a_wrong_checksum_is_passed_only_on_request_and_with_a_warning() {
    let folder = damaged();
    for command in [
        &["dump", "bad.rly", "level"][..],
        &["set", "bad.rly", "gold", "3", "-o", "a"],
        &["extract", "bad.rly", "level", "-o", "b"],
    ] {
        assert!(folder.run(command).message(1).contains("the checksum is wrong"));
        let ran = folder.run(&[command, &["--ignore-checksums"]].concat());
        assert!(ran.code == 0 && ran.err.starts_with("relayout: warning: bad.rly: level:"), "{}", ran.err);
    }
    assert_eq!([dump(&folder, "a"), dump(&folder, "b")], [r#"{"level":"rocks","gold":3}"#, r#"{"level":"rocks"}"#]);

    let mut bytes = folder.read("bad.rly");
    let at = bytes.windows(5).position(|text| text == b"rocks").unwrap();
    bytes[at + 1] = 0xc3;
    folder.write("bad.rly", &bytes);
    assert!(folder.run(&["dump", "bad.rly", "level", "--ignore-checksums"]).message(1).contains("not UTF-8"));
    folder.run(&["verify", "bad.rly", "--ignore-checksums"]).message(2);
}

#[test]
fn extract_copies_only_the_named_managers() {
    let folder = damaged();
    assert_eq!(folder.run(&["extract", "bad.rly", "gold", "gold", "-o", "a"]).output(0), "");
    assert_eq!(dump(&folder, "a"), r#"{"gold":2}"#);
    assert!(folder.run(&["extract", "bad.rly", "gems", "-o", "b"]).message(2).contains("no manager `gems`"));
}
