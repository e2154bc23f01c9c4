//! `relayout dump`

use std::io::{self, IsTerminal, Write};

use serde::ser::{Serialize, SerializeMap, SerializeSeq, Serializer};

use crate::failure::{Failure, Outcome, Status};
use crate::input::Input;
use crate::output::{self, Json};
use crate::path::Path;
use crate::progress;
use crate::select::{Selection, select};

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

pub fn run(input: &Input, path: Option<&Path>, format: Format, compact: bool, safe_numbers: bool) -> Outcome<Status> {
    progress::begin("dumping");
    let mut out = output::stdout();
    match (format, compact) {
        (Format::Json, true) => write(input, path, safe_numbers, &mut serde_json::Serializer::new(Json(&mut out)))?,
        (Format::Json, false) => write(input, path, safe_numbers, &mut serde_json::Serializer::pretty(Json(&mut out)))?,
        (Format::Msgpack, _) => write(input, path, safe_numbers, &mut rmp_serde::Serializer::new(&mut out))?,
    }
    if format == Format::Json {
        writeln!(out)?;
    }
    out.flush()?;
    Ok(Status::Success)
}

fn write<S: Serializer<Ok = (), Error: Into<Failure>>>(
    input: &Input,
    path: Option<&Path>,
    safe_numbers: bool,
    out: S,
) -> Outcome {
    let archive = input.archive()?;
    if let Some(path) = path {
        let manager = archive.manager(&path.manager).map_err(|error| input.fault(&error))?;
        return input.with_value(manager, |value| {
            Dumped { selection: select(value, path)?, safe_numbers }.serialize(out).map_err(Into::into)
        });
    }
    let mut map = out.serialize_map(Some(archive.managers().len())).map_err(Into::into)?;
    for manager in archive.managers() {
        input.with_value(manager, |value| {
            let whole = Dumped { selection: Selection { value, range: None }, safe_numbers };
            map.serialize_entry(manager.name(), &whole).map_err(Into::into)
        })?;
    }
    map.end().map_err(Into::into)
}

/// A value, or a range of its elements, as it is written.
struct Dumped<'a> {
    selection: Selection<'a>,
    safe_numbers: bool,
}

impl Serialize for Dumped<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Selection { value, range } = &self.selection;
        let Some(range) = range.clone() else {
            return if self.safe_numbers { value.with_safe_numbers().serialize(out) } else { value.serialize(out) };
        };
        let mut list = out.serialize_seq(Some(range.len()))?;
        for index in range {
            let value = value.element(index).map_err(serde::ser::Error::custom)?;
            list.serialize_element(&Dumped { selection: Selection { value, range: None }, ..*self })?;
        }
        list.end()
    }
}
