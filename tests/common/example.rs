//! Starts the examples.

#[path = "process.rs"]
mod process;

use std::env;
use std::process::Command;

/// `cargo run` of an example. Under `--all-features` it asks for the same, to reuse what is built.
pub fn command(name: &str) -> Command {
    if cfg!(emulated) {
        // An emulated test cannot run cargo, so `.ci/platforms` has built the example.
        let folder = env::current_exe().unwrap().with_file_name("../examples");
        return process::command(folder.join(format!("{name}{}", env::consts::EXE_SUFFIX)));
    }
    let mut command = Command::new(env!("CARGO"));
    command.args(["run", "--quiet", "--offline", "--example", name]);
    if cfg!(all(feature = "cli", feature = "bevy-0_20")) {
        command.arg("--all-features");
    }
    command
}
