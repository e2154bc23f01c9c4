//! Starts programs that were built for the same target as the test.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

/// A command for the program. Under qemu that needs the emulator, which `.ci/platforms` names.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let Some(runner) = env::var_os("RELAYOUT_TEST_RUNNER") else { return Command::new(program) };
    let mut command = Command::new(runner);
    command.arg(program);
    command
}
