//! Starts the examples.

use std::process::Command;

/// `cargo run` of an example. Under `--all-features` it asks for the same, to reuse what is built.
pub fn command(name: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(["run", "--quiet", "--offline", "--example", name]);
    if cfg!(all(feature = "cli", feature = "bevy-0_20")) {
        command.arg("--all-features");
    }
    command
}
