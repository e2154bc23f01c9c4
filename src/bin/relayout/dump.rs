//! `relayout dump`

use std::io::{self, IsTerminal, Write};

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::failure::{Failure, Outcome, Status};
use crate::input::Input;
use crate::output::{self, Json};
use crate::path::Path;
use crate::progress;
use crate::select::select;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Msgpack,
}

/// MessagePack holds strings raw, so it could steer a terminal.
pub fn check_target(format: Format) -> Outcome {
    if format == Format::Msgpack && io::stdout().is_terminal() {
        return Err(Failure::trouble("MessagePack is not written to a terminal; redirect it to a file or a pipe"));
    }
    Ok(())
}

pub fn run(input: &Input, path: Option<&Path>, format: Format, compact: bool) -> Outcome<Status> {
    progress::begin("dumping");
    let mut out = output::stdout();
    match (format, compact) {
        (Format::Json, true) => write(input, path, &mut serde_json::Serializer::new(Json(&mut out)))?,
        (Format::Json, false) => write(input, path, &mut serde_json::Serializer::pretty(Json(&mut out)))?,
        (Format::Msgpack, _) => write(input, path, &mut rmp_serde::Serializer::new(&mut out))?,
    }
    if format == Format::Json {
        writeln!(out)?;
    }
    out.flush()?;
    Ok(Status::Success)
}

fn write<S: Serializer<Ok = (), Error: Into<Failure>>>(input: &Input, path: Option<&Path>, out: S) -> Outcome {
    let archive = input.archive()?;
    if let Some(path) = path {
        let manager = archive.manager(&path.manager).map_err(|error| input.fault(&error))?;
        return input.with_value(manager, |value| select(value, path)?.serialize(out).map_err(Into::into));
    }
    let mut map = out.serialize_map(Some(archive.managers().len())).map_err(Into::into)?;
    for manager in archive.managers() {
        input.with_value(manager, |value| map.serialize_entry(manager.name(), &value).map_err(Into::into))?;
    }
    map.end().map_err(Into::into)
}
