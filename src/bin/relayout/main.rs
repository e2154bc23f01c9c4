//! The `relayout` command: looks inside archives and repairs them, with none of the game's types.

mod diff;
mod diff_values;
mod dump;
mod extract;
mod failure;
mod findings;
mod input;
mod inspect;
mod new_file;
mod output;
mod path;
mod progress;
mod repair;
mod select;
mod set;
mod sizes;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;

use clap::{Parser, Subcommand};
use relayout::Limits;

use crate::failure::{Failure, Outcome, Status};
use crate::input::Input;
use crate::new_file::NewFile;

/// The stack that one level of nesting may take, with room to spare in a dev build.
const STACK_PER_LEVEL: usize = 32 << 10;

/// Looks inside relayout archives and repairs them, with none of the game's types.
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
    /// Read a manager whose checksum is wrong, with a warning. Some of its values may be wrong
    #[arg(long, global = true)]
    ignore_checksums: bool,
}

#[derive(clap::Args)]
struct Target {
    /// The new archive, which must not exist yet
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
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
        /// What to write, such as `actors`, `actors[41].items`, `actors[*].name`, `transforms[0..10]` or `"a.b".c`
        path: Option<path::Path>,
        /// The format to write
        #[arg(long, value_enum, default_value = "json")]
        format: dump::Format,
        /// Write JSON on one line
        #[arg(long)]
        compact: bool,
        #[command(flatten)]
        style: dump::Style,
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
    /// Show how many bytes each field takes
    Sizes {
        /// The archive
        file: PathBuf,
        /// Show only this manager
        manager: Option<String>,
        /// How many levels of fields to show
        #[arg(long, default_value_t = 3)]
        levels: u32,
    },
    /// Write a new archive from the managers that are whole, and take the others from a backup
    Repair {
        /// The damaged archive
        file: PathBuf,
        /// An earlier save. Give several from the newest to the oldest
        #[arg(long, value_name = "FILE")]
        backup: Vec<PathBuf>,
        #[command(flatten)]
        target: Target,
    },
    /// Write a new archive with a value changed
    Set {
        /// The archive
        file: PathBuf,
        /// What to change, such as `gold`, `actors[41].health` or `actors[*].health`
        path: path::Path,
        /// The new value, as `dump` writes it. `-` reads it from standard input
        #[arg(allow_hyphen_values = true)]
        value: String,
        #[command(flatten)]
        target: Target,
    },
    /// Write a new archive with only some of the managers
    Extract {
        /// The archive
        file: PathBuf,
        /// The managers to copy
        #[arg(required = true, value_name = "MANAGER")]
        managers: Vec<String>,
        #[command(flatten)]
        target: Target,
    },
}

fn main() -> ExitCode {
    let Arguments { command, depth, memory, ignore_checksums } = Arguments::parse();
    let limits = Limits::new().depth(depth).memory(memory.saturating_mul(1 << 20), Limits::DEFAULT_MEMORY_FACTOR);
    // The work runs on a new thread, because the stack of the main thread cannot be made larger.
    let stack = STACK_PER_LEVEL * depth.max(Limits::DEFAULT_DEPTH) as usize;
    let status = match thread::Builder::new().stack_size(stack).spawn(move || run(command, limits, ignore_checksums)) {
        Ok(worker) => progress::watch(worker).unwrap_or_else(Failure::report),
        Err(error) => Failure::trouble(format_args!("cannot start a thread: {error}")).report(),
    };
    ExitCode::from(status as u8)
}

fn run(command: Command, limits: Limits, ignore_checksums: bool) -> Outcome<Status> {
    let open = |file: &PathBuf| Input::open(file, limits).map(|input| input.ignoring_checksums(ignore_checksums));
    let create = |target: Target| NewFile::create(&target.output, limits);
    let once = |files: &[&PathBuf]| match files.iter().filter(|file| input::is_stdin(file)).count() {
        0 | 1 => Ok(()),
        _ => Err(Failure::trouble("standard input can be read only once")),
    };
    match command {
        Command::Inspect { file, schema, json } => inspect::run(&open(&file)?, schema, json),
        Command::Dump { file, path, format, compact, style } => {
            dump::check_target(format)?;
            dump::run(&open(&file)?, path.as_ref(), format, compact, style)
        }
        Command::Verify { .. } if ignore_checksums => Err(Failure::trouble("`verify` cannot ignore checksums")),
        Command::Verify { files } => once(&Vec::from_iter(&files)).map(|()| verify::run(&files, limits)),
        Command::Diff { old, new, values } => {
            once(&[&old, &new])?;
            diff::run(&open(&old)?, &open(&new)?, values)
        }
        Command::Sizes { file, manager, levels } => sizes::run(&open(&file)?, manager.as_deref(), levels),
        Command::Repair { file, backup, target } => {
            once(&Vec::from_iter(backup.iter().chain([&file])))?;
            repair::run(&open(&file)?, &backup.iter().map(open).collect::<Outcome<Vec<_>>>()?, create(target)?)
        }
        Command::Set { file, path, value, target } => {
            once(&[&file, &PathBuf::from(&value)])?;
            set::run(&open(&file)?, &path, &value, create(target)?)
        }
        Command::Extract { file, managers, target } => extract::run(&open(&file)?, &managers, create(target)?),
    }
}
