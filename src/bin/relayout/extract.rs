//! `relayout extract`, which copies some managers into a new archive.

use crate::failure::{Outcome, Status};
use crate::input::Input;
use crate::new_file::NewFile;

pub fn run(input: &Input, names: &[String], mut out: NewFile) -> Outcome<Status> {
    let archive = input.archive()?;
    for name in names {
        archive.manager(name).map_err(|error| input.fault(&error))?;
    }
    for manager in archive.managers().filter(|manager| names.iter().any(|name| name == manager.name())) {
        input.copy(manager, &mut out)?;
    }
    out.finish(&[]).map(|()| Status::Success)
}
