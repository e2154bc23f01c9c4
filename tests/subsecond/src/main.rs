//! Runs a game of each ECS, and hands its state over after each patch as `docs/hot-patching.md` describes.
//!
//! Each line of input is answered with one line for each game. An empty line runs a frame, and any other names a file
//! with a jump table to apply.

mod games;

use relayout::reload::Game;
use relayout::{Archive, Report, Result, Writer};
use subsecond::JumpTable;

fn hand_over(game: &mut Box<dyn Game>, mut next: Box<dyn Game>) -> Result<Report> {
    let saved = game.save_mut(Writer::new())?;
    let report = next.restore(Archive::from_owned(saved)?)?;
    *game = next;
    Ok(report)
}

/// The file has the path of the patch, and then pairs of an old and a new address. The first pair is that of `main`.
fn read_table(path: &str) -> JumpTable {
    let text = std::fs::read_to_string(path).unwrap();
    let (lib, pairs) = text.split_once('\n').unwrap();
    let numbers = Vec::from_iter(pairs.split_whitespace().map(|number| number.parse::<u64>().unwrap()));
    let map = numbers.chunks(2).map(|pair| (pair[0], pair[1])).collect();
    JumpTable { lib: lib.into(), map, aslr_reference: numbers[0], new_base_address: numbers[1], ifunc_count: 0 }
}

fn main() {
    let mut running = subsecond::call(games::start);
    for line in std::io::stdin().lines().map(Result::unwrap) {
        if line.is_empty() {
            for game in &mut running {
                let mut output = Vec::new();
                game.call(&[], &mut output).unwrap();
                println!("{}", String::from_utf8(output).unwrap());
            }
            continue;
        }
        // SAFETY: the script linked the patch for this very process, and paired functions of the same name. The only
        // one that is called through the table is `start`, whose signature no edit changes.
        unsafe { subsecond::apply_patch(read_table(&line)).unwrap() };
        for (game, next) in running.iter_mut().zip(subsecond::call(games::start)) {
            match hand_over(game, next) {
                Ok(report) => println!("{:?}", report.to_string()),
                Err(error) => println!("refused: {:?}", error.to_string()),
            }
        }
    }
}
