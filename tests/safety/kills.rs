//! A saving process that is killed at random moments.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::support::{child, generation, litter, save_generation, slot};

/// The exit code of a process that `Child::kill` has ended.
const KILLED: Option<i32> = if cfg!(windows) { Some(1) } else { None };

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
        let mut command = child::command(&[], "kills::two_hundred_kills_lose_no_finished_save", &path);
        let mut saver = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(saver.stderr.take().unwrap()).lines();
        let mut begun = lines.map(|line| line.unwrap().parse::<u64>().unwrap());
        let first = begun.next().unwrap();
        thread::sleep(one_save.mul_f64(2.0 * random.f64()));
        saver.kill().unwrap();
        assert_eq!(saver.wait().unwrap().code(), KILLED);

        // The kill may have cut the last line short.
        let last = begun.fold(first, u64::max);
        assert!((last - 1..=last).contains(&generation(&path)));
        for temporary in litter(&path) {
            fs::remove_file(temporary).unwrap();
            midway += 1;
        }
    }
    assert!(midway > 0, "no kill came in the middle of a save");
}
