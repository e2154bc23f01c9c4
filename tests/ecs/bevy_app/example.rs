//! The example `bevy_game`, run as a user runs it, and then continued in this process with an edited hero.

#[path = "../../../examples/bevy_game/game.rs"]
#[expect(dead_code, reason = "this process starts from a save, and never with `Key::Start`")]
mod game;
#[path = "../../common/example.rs"]
mod runner;

use game::{Key, play};

mod hero {
    use bevy_ecs_0_20 as bevy_ecs;

    /// The example's hero has only `coins`, as a `u8`.
    #[derive(bevy_ecs::component::Component, relayout::Relayout, Default, Debug)]
    pub struct Hero {
        #[relayout(default = 3)]
        pub lives: u16,
        pub coins: u32,
    }
}

#[test]
fn the_example_quick_loads_and_goes_on_in_a_new_process_after_an_edit() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("quick.rly");
    let mut command = runner::command("bevy_game");
    // With the features of this test, cargo has nothing to build again.
    let features = if cfg!(feature = "hecs-0_11") { "bevy-app-0_20,hecs-0_11" } else { "bevy-app-0_20" };
    let output = command.args(["--features", features, "--"]).arg(&path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    // The quick-load neither starts the music again nor makes the camera look for the hero.
    let expected = "\
The music starts.
The camera finds a hero.
Hero { coins: 1 } has waited 500ms for a coin, and the lantern is at 6.5.
Hero { coins: 6 } has waited 500ms for a coin, and the lantern is at 26.5.
Loaded: no changes
Hero { coins: 1 } has waited 750ms for a coin, and the lantern is at 7.5.
";
    assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);

    let mut app = game::new(path);
    let seen = "Hero { lives: 3, coins: 2 } has waited 0ns for a coin, and the lantern is at 8.5.";
    assert_eq!(play(&mut app, Key::QuickLoad, 2).unwrap(), seen);
    play(&mut app, Key::QuickSave, 9).unwrap();
    let seen = "Hero { lives: 3, coins: 2 } has waited 250ms for a coin, and the lantern is at 9.5.";
    assert_eq!(play(&mut app, Key::QuickLoad, 1).unwrap(), seen);
}

#[test]
fn the_saving_of_the_example_takes_ten_lines() {
    let source = include_str!("../../../examples/bevy_game/game.rs");
    let function = source.lines().skip_while(|line| !line.starts_with("fn add_saving"));
    let lines = function.take_while(|&line| line != "}").count() + 1;
    assert!((2..=10).contains(&lines), "{lines}");
}
