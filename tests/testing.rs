//! The assertions in `relayout::testing`: when they pass, and what they say when they fail.
#![cfg(not(miri))]

#[path = "common/process.rs"]
mod process;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Output;

use relayout::testing::{OldSaves, assert_layout, assert_round_trip, assert_round_trip_with};
use relayout::{Context, Limits, Policy, Relayout, Result, Value, Writer};

#[derive(Relayout, Debug, PartialEq)]
struct Actor {
    name: String,
    health: u16,
    mana: u8,
}

#[derive(Relayout)]
struct Renamed {
    name: String,
    health: u16,
    mana: u8,
}

mod edited {
    #[derive(relayout::Relayout)]
    pub struct Actor {
        pub name: String,
        pub health: u32,
    }
}

struct Bonus(u16);

fn bonus(context: &Context<'_>) -> Result<u16> {
    Ok(context.get::<Bonus>()?.0)
}

/// A version 1 snapshot of `Vec<Actor>`. Users have committed such files: never change it.
const SNAPSHOT: &str = include_str!("testing/actors-v1.txt");

fn ada() -> Actor {
    Actor { name: "Ada".to_owned(), health: 90, mana: 3 }
}

#[track_caller]
fn failure<R>(check: impl FnOnce() -> R) -> String {
    *catch_unwind(AssertUnwindSafe(check)).err().expect("the assertion passed").downcast().unwrap()
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "no {part:?} in:\n{message}");
    }
}

#[test]
fn a_round_trip_shows_what_changed() {
    #[derive(Relayout, Debug, PartialEq)]
    struct Cached {
        id: u8,
        #[relayout(skip)]
        cache: u8,
    }
    assert_round_trip(&vec![ada()]);
    assert_round_trip(&Cached { id: 1, cache: 0 });
    assert_says(&failure(|| assert_round_trip(&Cached { id: 1, cache: 7 })), &["-     cache: 7,\n+     cache: 0,"]);
    assert_says(&failure(|| assert_round_trip(&f32::NAN)), &["NaN"]);
}

#[test]
fn a_round_trip_lends_its_context() {
    #[derive(Relayout, Debug, PartialEq)]
    struct Boosted {
        id: u8,
        #[relayout(skip, from_context = bonus)]
        bonus: u16,
    }
    assert_round_trip_with(&Boosted { id: 1, bonus: 5 }, &Bonus(5));
    assert_says(&failure(|| assert_round_trip(&Boosted { id: 1, bonus: 5 })), &["the context holds no"]);
}

/// Two saves, of which the later has one more manager.
fn saves() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("beta")).unwrap();
    fs::write(folder.path().join(".gitattributes"), "* binary").unwrap();
    relayout::save(folder.path().join("1.0.rly"), &vec![ada()]).unwrap();
    let mut writer = Writer::create(folder.path().join("beta/1.1.rly")).unwrap();
    writer.add("root", &vec![ada(), ada()]).unwrap();
    writer.add("wind", &300u16).unwrap();
    writer.finish().unwrap();
    folder
}

#[test]
fn old_saves_load_under_the_chosen_policy() {
    let folder = saves();
    let saves = OldSaves::new(&folder).manager::<Vec<edited::Actor>>("root").optional::<u32>("wind");
    let reports = saves.assert_load(Policy::Standard);
    let losses: Vec<_> = reports.iter().map(|(path, report)| (path, report.losses().next().unwrap().count)).collect();
    assert_eq!(losses, [(&folder.path().join("1.0.rly"), 1), (&folder.path().join("beta/1.1.rly"), 2)]);
    assert_says(
        &failure(|| saves.assert_load(Policy::Strict)),
        &["2 of 2 saves", "1.1.rly: FAILED", "error: root[0].mana", "LOSS root[].mana", "from u16 to u32 (2 values)"],
    );
}

#[test]
fn every_manager_of_an_old_save_is_accounted_for() {
    let folder = saves();
    let saves = || OldSaves::new(&folder).manager::<Vec<Actor>>("root");
    let fails = |saves: OldSaves| failure(|| saves.assert_load(Policy::Standard));
    assert_says(&fails(saves()), &["1 of 2", "1.0.rly: loaded, no changes", "nothing loads the manager `wind`"]);
    assert_says(&fails(saves().manager::<u16>("wind")), &["1.0.rly: FAILED", "no manager `wind`"]);
    assert_says(&fails(saves().optional::<u8>("wind")), &["1.1.rly: FAILED", "300 does not fit in u8"]);
    assert_eq!(saves().ignore("wind").assert_load(Policy::Strict).len(), 2);
}

#[test]
fn old_saves_get_the_context_and_limits() {
    #[derive(Relayout)]
    struct Boosted {
        health: u16,
        #[relayout(from_context = bonus)]
        bonus: u16,
    }
    let folder = saves();
    let saves = || OldSaves::new(&folder).manager::<Vec<Boosted>>("root").ignore("wind");
    assert_eq!(saves().context(&Bonus(5)).assert_load(Policy::Standard).len(), 2);
    assert_says(&failure(|| saves().assert_load(Policy::Standard)), &["the context holds no"]);
    let limited = saves().context(&Bonus(5)).limits(Limits::default().manager_bytes(4));
    assert_says(&failure(|| limited.assert_load(Policy::Standard)), &["2 of 2"]);
}

#[test]
fn a_folder_with_nothing_sound_to_load_fails() {
    let folder = tempfile::tempdir().unwrap();
    let fails = |folder: &Path| failure(|| OldSaves::new(folder).ignore("root").assert_load(Policy::Lenient));
    fs::write(folder.path().join(".gitkeep"), "").unwrap();
    assert_says(&fails(folder.path()), &["holds no saves"]);
    assert_says(&fails(&folder.path().join("typo")), &["cannot list", "typo"]);

    let mut bytes = relayout::to_bytes(&ada()).unwrap().to_vec();
    let at = bytes.windows(3).position(|window| window == b"Ada").unwrap();
    bytes[at] = b'I';
    fs::write(folder.path().join("damaged.rly"), bytes).unwrap();
    fs::write(folder.path().join("notes.txt"), "not a save").unwrap();
    assert_says(&fails(folder.path()), &["2 of 2", "checksum is wrong", "notes.txt: FAILED"]);
}

/// Runs the calling test again, in a process that has `RELAYOUT_ACCEPT` and `SNAPSHOT_FILE` set.
fn rerun(accept: &str, file: &Path) -> Output {
    let mut command = process::command(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]);
    command.env("RELAYOUT_ACCEPT", accept).env("SNAPSHOT_FILE", file).output().unwrap()
}

#[test]
fn the_variable_accepts_a_layout() {
    if let Some(file) = std::env::var_os("SNAPSHOT_FILE") {
        return assert_layout::<Vec<Actor>>(file);
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("layouts/actors.txt");
    assert_says(&failure(|| assert_layout::<Vec<Actor>>(&file)), &["no such file", "RELAYOUT_ACCEPT=1"]);
    assert!(["0", "", "no"].iter().all(|accept| !rerun(accept, &file).status.success()) && !file.exists());
    assert!(rerun("1", &file).status.success());
    assert_eq!(fs::read_to_string(&file).unwrap(), SNAPSHOT);

    let crlf = SNAPSHOT.replace('\n', "\r\n");
    let (conflict, newer) = (format!("<<<<<<< HEAD\n{SNAPSHOT}"), SNAPSHOT.replace("snapshot 1", "snapshot 2"));
    for (before, passes, after) in [
        (&*snapshot::<edited::Actor>(), true, SNAPSHOT),
        (&snapshot::<Renamed>(), true, SNAPSHOT),
        (&conflict, true, SNAPSHOT),
        (&crlf, true, &crlf),
        (&newer, false, &newer),
        ("fn main() {}", false, "fn main() {}"),
    ] {
        fs::write(&file, before).unwrap();
        assert_eq!(rerun("1", &file).status.success(), passes, "{before}");
        assert_eq!(fs::read_to_string(&file).unwrap(), after);
    }
}

#[test]
#[cfg(windows)]
fn a_snapshot_that_another_program_holds_for_a_moment_is_read_and_replaced() {
    use std::os::windows::fs::OpenOptionsExt;

    if let Some(file) = std::env::var_os("SNAPSHOT_FILE") {
        // With no sharing the read must wait, and with sharing for reads only the rename must.
        for share_mode in [0, 1] {
            fs::write(&file, snapshot::<edited::Actor>()).unwrap();
            let held = fs::File::options().read(true).share_mode(share_mode).open(&file).unwrap();
            std::thread::spawn(move || {
                std::thread::sleep(std::time::Duration::from_millis(200));
                drop(held);
            });
            assert_layout::<Vec<Actor>>(&file);
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("actors.txt");
    let output = rerun("1", &file);
    assert!(output.status.success(), "{output:?}");
    assert_eq!(fs::read_to_string(&file).unwrap(), SNAPSHOT);
}

/// A snapshot of `Vec<T>`, made as the manual describes it.
fn snapshot<T: Relayout>() -> String {
    // The first manager's schema follows the header, and its length is in the directory.
    let archive = relayout::to_bytes(&Vec::<T>::new()).unwrap();
    let number = |at: usize| u32::from_le_bytes(archive[at..at + 4].try_into().unwrap()) as usize;
    let bytes = &archive[72..][..number(number(24) + 52)];
    let source = relayout::Schema::of::<Vec<T>>().unwrap().to_string();
    let checksum = crc32fast::hash(&[source.split_whitespace().collect::<String>().as_bytes(), bytes].concat());
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{source}\n// relayout-snapshot 1 {checksum:08x} {hex}\n")
}

fn check<T: Relayout>(snapshot: impl AsRef<[u8]>) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("layout.txt"), snapshot).unwrap();
    assert_layout::<T>(folder.path().join("layout.txt"));
}

#[test]
fn a_renamed_type_and_an_editors_habits_are_no_change() {
    check::<Vec<Renamed>>(SNAPSHOT);
    check::<Vec<Actor>>(format!("\u{feff}// Our notes\n{SNAPSHOT}\n\n"));
    check::<Vec<Actor>>(SNAPSHOT.trim_end());
    for (from, to) in [("\n", "\r\n"), ("\n", "\r"), ("\n", " \t\n"), ("    ", "\t")] {
        check::<Vec<Actor>>(SNAPSHOT.replace(from, to));
    }
}

#[test]
fn a_spoiled_snapshot_is_named() {
    let utf16: Vec<u8> = SNAPSHOT.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_says(&failure(|| check::<Vec<Actor>>(utf16)), &["UTF-16"]);
    for (text, cause) in [
        (SNAPSHOT.replace("    mana", "<<<<<<< HEAD\n    mana"), "line 8 is a merge conflict marker"),
        (SNAPSHOT.replace("u16", "u32"), "edited or merged"),
        (SNAPSHOT.repeat(2), "several"),
        (SNAPSHOT.replace("snapshot 1", "snapshot 2"), "needs a newer relayout"),
        (format!("{}é", SNAPSHOT.trim_end()), "line is damaged"),
        (String::new(), "empty"),
        ("fn main() {}".to_owned(), "not a layout snapshot"),
    ] {
        assert_says(&failure(|| check::<Vec<Actor>>(text)), &["layout.txt", cause]);
    }
    for len in 0..SNAPSHOT.trim_end().len() {
        assert_says(&failure(|| check::<Vec<Actor>>(&SNAPSHOT[..len])), &["does not match"]);
    }
}

#[test]
fn a_changed_layout_shows_the_difference_and_each_change() {
    let shown = "  struct Actor {
      name: String,
-     health: u16,
-     mana: u8,
+     health: u32,
  }

Old data would load with loss.
  ok      Root[].health: converted from u16 to u32
  LOSS    Root[].mana: removed, and its data dropped
";
    assert_says(&failure(|| check::<Vec<edited::Actor>>(SNAPSHOT)), &[shown, "RELAYOUT_ACCEPT=1"]);
}

const LOADS: &str = "would load, with no loss";
const LOSS: &str = "would load with loss";
const DEPENDS: &str = "depend on its values";
const REFUSED: &str = "would be refused";

#[track_caller]
fn verdict<Old: Relayout, New: Relayout>(expected: &str) {
    assert_says(&failure(|| check::<Vec<New>>(snapshot::<Old>())), &[expected]);
}

#[test]
fn verdicts_on_numbers() {
    verdict::<u8, i16>(LOADS);
    verdict::<i16, f32>(LOADS);
    verdict::<u32, f64>(LOADS);
    verdict::<f32, f64>(LOADS);
    verdict::<bool, i8>(LOADS);
    verdict::<NonZero<u8>, NonZero<u16>>(LOADS);
    verdict::<u8, i8>(DEPENDS);
    verdict::<i8, u64>(DEPENDS);
    verdict::<u32, f32>(DEPENDS);
    verdict::<f32, i128>(DEPENDS);
    verdict::<f64, f32>(DEPENDS);
    verdict::<u8, bool>(DEPENDS);
    verdict::<u8, NonZero<u16>>(DEPENDS);
    verdict::<String, u8>(REFUSED);
}

#[test]
fn verdicts_on_collections() {
    verdict::<u8, Option<Box<u8>>>(LOADS);
    verdict::<Option<u8>, Vec<u8>>(LOADS);
    verdict::<[u8; 2], [u8; 3]>(LOADS);
    verdict::<BTreeMap<u8, u8>, BTreeMap<u16, u8>>(LOADS);
    verdict::<[u8; 3], [u8; 2]>(LOSS);
    verdict::<BTreeMap<u8, [u8; 3]>, BTreeMap<u8, [u8; 2]>>(LOSS);
    verdict::<BTreeMap<[u8; 3], u8>, BTreeMap<[u8; 2], u8>>(DEPENDS);
    verdict::<Option<u8>, u8>(DEPENDS);
    verdict::<Vec<u8>, [u8; 2]>(DEPENDS);
    verdict::<Vec<u8>, BTreeSet<u8>>(DEPENDS);
    verdict::<Vec<(u8, u8)>, BTreeMap<u8, u8>>(DEPENDS);
    verdict::<[Actor; 1], [Actor; 2]>(REFUSED);
    verdict::<Vec<String>, Vec<u8>>(REFUSED);
}

#[test]
fn verdicts_on_fields_variants_and_hooks() {
    #[derive(Relayout)]
    struct Unaliased {
        name: String,
        life: u16,
        mana: u8,
    }
    #[derive(Relayout)]
    struct Hooked {
        #[relayout(from_old = name_length)]
        name: u64,
        health: u16,
        mana: u8,
    }
    fn name_length(old: Value<'_>) -> Result<u64> {
        Ok(old.field("name")?.load::<String>()?.len() as u64)
    }
    #[derive(Relayout)]
    enum Two {
        Idle,
        Walk,
    }
    #[derive(Relayout)]
    enum Three {
        Run,
        Walk,
        Idle,
    }
    #[derive(Relayout)]
    struct Tree<T> {
        value: T,
        children: Vec<Tree<T>>,
    }
    verdict::<Actor, Unaliased>(REFUSED);
    verdict::<Actor, Hooked>(DEPENDS);
    verdict::<Two, Three>(LOADS);
    verdict::<Three, Two>(DEPENDS);
    verdict::<Tree<u8>, Tree<u16>>(LOADS);
}
