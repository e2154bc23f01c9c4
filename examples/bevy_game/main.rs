//! A Bevy game that saves and quick-loads: `cargo run --example bevy_game --features bevy-app-0_20 -- quick.rly`.
//!
//! If the file exists, the game goes on from it. Add a field to `Hero` between two runs to see the save upgraded.

mod game;
mod hero;

use std::path::PathBuf;

use game::{Key, play};

fn main() -> bevy_ecs_0_20::error::Result {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("name the file to save to")?);
    let first_key = if path.exists() { Key::QuickLoad } else { Key::Start };
    let mut app = game::new(path);
    for (key, frames) in [(first_key, 6), (Key::QuickSave, 20), (Key::QuickLoad, 1)] {
        println!("{}", play(&mut app, key, frames)?);
    }
    Ok(())
}
