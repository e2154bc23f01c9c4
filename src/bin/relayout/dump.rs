//! `relayout dump`

use std::io::{self, IsTerminal, Write};

use relayout::{__command, Value};
use serde::ser::{Serialize, SerializeMap, SerializeSeq, Serializer};

use crate::failure::{Failure, Outcome, Status};
use crate::input::Input;
use crate::output::{self, Json};
use crate::path::{Path, Step};
use crate::progress;
use crate::select::{Selection, for_each_match};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Msgpack,
}

/// How values are written, in either format.
#[derive(Clone, Copy, clap::Args)]
pub struct Style {
    /// Write integers past 2^53 as strings, so that they survive JavaScript and like tools
    #[arg(long)]
    safe_numbers: bool,
    /// Show the fields that are stored through serde as data, and not as bytes. Such a dump cannot be loaded
    #[arg(long)]
    decode_serde: bool,
}

/// MessagePack holds strings raw, so it could steer a terminal.
pub fn check_target(format: Format) -> Outcome {
    if format == Format::Msgpack && io::stdout().is_terminal() {
        return Err(Failure::trouble("MessagePack is not written to a terminal; redirect it to a file or a pipe"));
    }
    Ok(())
}

pub fn run(input: &Input, path: Option<&Path>, format: Format, compact: bool, style: Style) -> Outcome<Status> {
    progress::begin("dumping");
    let mut out = output::stdout();
    match (format, compact) {
        (Format::Json, true) => write(input, path, style, &mut serde_json::Serializer::new(Json(&mut out)))?,
        (Format::Json, false) => write(input, path, style, &mut serde_json::Serializer::pretty(Json(&mut out)))?,
        (Format::Msgpack, _) => write(input, path, style, &mut rmp_serde::Serializer::new(&mut out))?,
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
    style: Style,
    out: S,
) -> Outcome {
    let archive = input.archive()?;
    if let Some(path) = path {
        let manager = archive.manager(&path.manager).map_err(|error| input.fault(&error))?;
        return input.with_value(manager, |value| write_matches(value, path, style, out));
    }
    let mut map = out.serialize_map(Some(archive.managers().len())).map_err(Into::into)?;
    for manager in archive.managers() {
        input.with_value(manager, |value| {
            let whole = Dumped { selection: Selection { value, range: None }, style };
            map.serialize_entry(manager.name(), &whole).map_err(Into::into)
        })?;
    }
    map.end().map_err(Into::into)
}

/// Writes what a path leads to. For a path with a wildcard, that is a map from the path of each match to its value.
fn write_matches<S: Serializer<Ok = (), Error: Into<Failure>>>(
    value: Value<'_>,
    path: &Path,
    style: Style,
    out: S,
) -> Outcome {
    let (mut count, mut last) = (0, None);
    for_each_match(value, path, &mut |_, selection| {
        (count, last) = (count + 1, Some(selection));
        Ok(())
    })?;
    if let Some(selection) = last.filter(|_| !path.steps.contains(&Step::Each)) {
        return Dumped { selection, style }.serialize(out).map_err(Into::into);
    }
    let mut map = out.serialize_map(Some(count)).map_err(Into::into)?;
    for_each_match(value, path, &mut |path, selection| {
        map.serialize_entry(&path.to_string(), &Dumped { selection, style }).map_err(Into::into)
    })?;
    map.end().map_err(Into::into)
}

/// A value, or a range of its elements, as it is written.
struct Dumped<'a> {
    selection: Selection<'a>,
    style: Style,
}

impl Serialize for Dumped<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Selection { value, range } = &self.selection;
        let Some(range) = range.clone() else {
            return match self.style {
                Style { decode_serde: true, safe_numbers } => __command::decoded(*value, safe_numbers).serialize(out),
                Style { safe_numbers: true, .. } => value.with_safe_numbers().serialize(out),
                _ => value.serialize(out),
            };
        };
        let mut list = out.serialize_seq(Some(range.len()))?;
        for index in range {
            let value = value.element(index).map_err(serde::ser::Error::custom)?;
            list.serialize_element(&Dumped { selection: Selection { value, range: None }, ..*self })?;
        }
        list.end()
    }
}
