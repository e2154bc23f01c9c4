//! The `relayout` command: looks inside archives, with none of the game's types.

mod diff;
mod diff_values;
mod dump;
mod failure;
mod findings;
mod input;
mod inspect;
mod output;
mod path;
mod progress;
mod select;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;

use clap::{Parser, Subcommand};
use relayout::Limits;

use crate::failure::{Failure, Outcome, Status};
use crate::input::Input;

/// The stack that one level of nesting may take, with room to spare in a dev build.
const STACK_PER_LEVEL: usize = 32 << 10;

/// Looks inside relayout archives, with none of the game's types.
#[derive(Parser)]
#[command(name = "relayout", version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// How deep values may nest
    #[arg(long, global = true, value_name = "LEVELS", default_value_t = Limits::DEFAULT_DEPTH)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=16_384))]
    depth: u32,
    /// The memory that unpacking a manager may take, beyond 64 times its stored size
    #[arg(long, global = true, value_name = "MIB", default_value_t = Limits::DEFAULT_MEMORY_BASE >> 20)]
    memory: u64,
}

const AFTER_HELP: &str = "\
A FILE of `-` is standard input. Files are mapped: do not write to one in place while it is read.

Exit status: 0 for success or no difference, 1 for damage or a difference, 2 for misuse or I/O.";

#[derive(Subcommand)]
enum Command {
    /// List the managers, with their rows, sizes and digests
    Inspect {
        /// The archive
        file: PathBuf,
        /// Print each manager's types as Rust-like source
        #[arg(long)]
        schema: bool,
        /// Print JSON, for scripts
        #[arg(long)]
        json: bool,
    },
    /// Write an archive, a manager or a part of one as JSON or MessagePack
    Dump {
        /// The archive
        file: PathBuf,
        /// What to write, such as `actors`, `actors[41].items`, `transforms[0..10]` or `"a.b".c`
        path: Option<path::Path>,
        /// The format to write
        #[arg(long, value_enum, default_value = "json")]
        format: dump::Format,
        /// Write JSON on one line
        #[arg(long)]
        compact: bool,
        /// Write integers past 2^53 as strings, so that they survive JavaScript and like tools
        #[arg(long)]
        safe_numbers: bool,
    },
    /// Check every checksum and structure, and name what is damaged
    Verify {
        /// The archives
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// List the managers and fields that were added, removed or retyped
    Diff {
        /// The archive before
        old: PathBuf,
        /// The archive after
        new: PathBuf,
        /// Also list the paths whose values differ
        #[arg(long)]
        values: bool,
    },
}

fn main() -> ExitCode {
    let Arguments { command, depth, memory } = Arguments::parse();
    let limits = Limits::new().depth(depth).memory(memory.saturating_mul(1 << 20), Limits::DEFAULT_MEMORY_FACTOR);
    // The work runs on a new thread, because the stack of the main thread cannot be made larger.
    let stack = STACK_PER_LEVEL * depth.max(Limits::DEFAULT_DEPTH) as usize;
    let status = match thread::Builder::new().stack_size(stack).spawn(move || run(command, limits)) {
        Ok(worker) => progress::watch(worker).unwrap_or_else(Failure::report),
        Err(error) => Failure::trouble(format_args!("cannot start a thread: {error}")).report(),
    };
    ExitCode::from(status as u8)
}

fn run(command: Command, limits: Limits) -> Outcome<Status> {
    let once = |files: &[&PathBuf]| match files.iter().filter(|file| input::is_stdin(file)).count() {
        0 | 1 => Ok(()),
        _ => Err(Failure::trouble("standard input can be read only once")),
    };
    match command {
        Command::Inspect { file, schema, json } => inspect::run(&Input::open(&file, limits)?, schema, json),
        Command::Dump { file, path, format, compact, safe_numbers } => {
            dump::check_target(format)?;
            dump::run(&Input::open(&file, limits)?, path.as_ref(), format, compact, safe_numbers)
        }
        Command::Verify { files } => once(&Vec::from_iter(&files)).map(|()| verify::run(&files, limits)),
        Command::Diff { old, new, values } => {
            once(&[&old, &new])?;
            diff::run(&Input::open(&old, limits)?, &Input::open(&new, limits)?, values)
        }
    }
}
