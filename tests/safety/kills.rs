//! A saving process that is killed at random moments.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use relayout::{SaveSlot, Saver};

use crate::support::{autosave, child, generation, kept, litter, save_generation, slot, temporaries};

/// The exit code of a process that `Child::kill` has ended.
const KILLED: Option<i32> = if cfg!(windows) { Some(1) } else { None };

/// Runs a test as a child, and kills it `delay` after its first line. Returns the highest number that it printed.
fn kill(test: &str, path: &Path, delay: Duration) -> u64 {
    let mut saver = child::command(&[], test, path).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(saver.stderr.take().unwrap()).lines();
    let mut printed = lines.map(|line| line.unwrap().parse::<u64>().unwrap());
    let first = printed.next().unwrap();
    thread::sleep(delay);
    saver.kill().unwrap();
    assert_eq!(saver.wait().unwrap().code(), KILLED);
    // The kill may have cut the last line short.
    printed.fold(first, u64::max)
}

#[test]
fn two_hundred_kills_lose_no_finished_save() {
    if let Some(path) = child::argument() {
        // Ends by a kill, or by a panic once the parent is gone.
        for next in generation(&path) + 1.. {
            eprintln!("{next}");
            save_generation(&path, next).unwrap();
        }
    }
    let (_folder, path) = slot();
    let start = Instant::now();
    save_generation(&path, 0).unwrap();
    let one_save = start.elapsed().min(Duration::from_millis(15));
    let (mut random, mut midway) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..200 {
        let last = kill("kills::two_hundred_kills_lose_no_finished_save", &path, one_save.mul_f64(2.0 * random.f64()));
        assert!((last - 1..=last).contains(&generation(&path)));
        for temporary in litter(&path) {
            fs::remove_file(temporary).unwrap();
            midway += 1;
        }
    }
    assert!(midway > 0, "no kill came in the middle of a save");
}

/// `.ci/kills` raises the number of kills.
#[test]
fn kills_of_a_saver_with_backups_lose_no_finished_save() {
    let with_backups = |path: &Path| SaveSlot::new(path).backups(3);
    if let Some(path) = child::argument() {
        let (saver, slot) = (Saver::new(), with_backups(&path));
        // Each round starts two saves, of which the first may be superseded, and prints the newest finished one.
        for finished in (generation(&path)..).step_by(2) {
            eprintln!("{finished}");
            let older = autosave(&saver, &slot, finished + 1);
            autosave(&saver, &slot, finished + 2).wait().unwrap();
            older.poll().unwrap().unwrap();
        }
    }
    let kills = env::var("RELAYOUT_TEST_KILLS").map_or(100, |kills| kills.parse().unwrap());
    let (_folder, path) = slot();
    let (saver, slot, start) = (Saver::new(), with_backups(&path), Instant::now());
    for number in 0..4 {
        autosave(&saver, &slot, number).wait().unwrap();
    }
    let four_saves = start.elapsed().min(Duration::from_millis(60));
    let (mut random, mut midway, mut rotating) = (fastrand::Rng::with_seed(5), 0, 0);
    for _ in 0..kills {
        let test = "kills::kills_of_a_saver_with_backups_lose_no_finished_save";
        let finished = kill(test, &path, four_saves.mul_f64(random.f64()));
        assert!(slot.open().unwrap().passed_over.is_empty());
        let mut kept = kept(&path);
        assert!((finished..=finished + 2).contains(&kept[0]), "{finished}: {kept:?}");
        rotating += usize::from(kept.len() < 4 || kept[0] == kept[1]);
        kept.dedup();
        assert!(kept.len() >= 3 && kept.is_sorted_by(|newer, older| newer > older), "{kept:?}");
        midway += usize::from(!temporaries(&path).is_empty());
    }
    println!("{kills} kills: {midway} left a temporary file, and {rotating} left the backups half rotated");
    assert!(midway > 0, "no kill came in the middle of a save");
    autosave(&saver, &slot, 0).wait().unwrap();
    // An empty file, or any on Windows, is spared for a minute.
    assert!(cfg!(windows) || temporaries(&path).iter().all(|left| left.metadata().unwrap().len() == 0));
}
