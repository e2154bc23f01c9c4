//! `relayout verify`, which checks every checksum and structure of some archives.

use std::io::Write;
use std::path::{Path, PathBuf};

use relayout::Limits;

use crate::failure::{Failure, Outcome, Status};
use crate::input::Input;
use crate::{output, progress};

/// Checks every file, even after a failure to read one or to print, so that the exit status covers them all.
pub fn run(files: &[PathBuf], limits: Limits) -> Status {
    files.iter().map(|file| verify(file, limits).unwrap_or_else(Failure::report)).fold(Status::Success, Status::max)
}

fn verify(file: &Path, limits: Limits) -> Outcome<Status> {
    let input = Input::open(file, limits)?;
    progress::begin("verifying");
    let archive = input.archive()?;
    let Err(first) = archive.verify() else {
        let unchecked = match archive.managers().filter(|manager| !manager.has_checksum()).count() {
            0 => String::new(),
            count => format!(", but {count} of {} managers have no checksum", archive.managers().len()),
        };
        let mut out = output::stdout();
        output::line(&mut out, format_args!("{}: ok{unchecked}", input.name))?;
        out.flush()?;
        return Ok(Status::Success);
    };
    // `first` may be the fault of a manager, which must not be printed twice.
    let others = archive.managers().filter_map(|manager| manager.verify().err());
    let others = others.filter(|other| other.to_string() != first.to_string());
    let status = input.fault(&first).report();
    Ok(others.map(|fault| input.fault(&fault).report()).fold(status, Status::max))
}
