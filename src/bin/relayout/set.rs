//! `relayout set`, which writes a copy of an archive with one value changed.

use std::io::{self, Read};

use relayout::{__command, ErrorKind};
use serde::de::IgnoredAny;

use crate::failure::{Failure, Outcome, Status};
use crate::input::Input;
use crate::new_file::NewFile;
use crate::path::Path;
use crate::select::for_each_match;

pub fn run(input: &Input, path: &Path, value: &str, mut out: NewFile) -> Outcome<Status> {
    if path.range.is_some() {
        return Err(Failure::trouble(
            "a range cannot be set; name one element, the whole list, or each element with `[*]`",
        ));
    }
    let (json, archive, mut count) = (json(value)?, input.archive()?, 0);
    archive.manager(&path.manager).map_err(|error| input.fault(&error))?;
    for manager in archive.managers() {
        if manager.name() != path.manager {
            input.copy(manager, &mut out)?;
            continue;
        }
        let (root, mut targets) = (input.value(manager)?, Vec::new());
        for_each_match(root, path, &mut |_, found| {
            targets.push(found.value);
            Ok(())
        })?;
        count = targets.len();
        let edited = __command::edited(manager, &targets, &mut serde_json::Deserializer::from_str(&json), input.limits);
        let edited = edited.map_err(|error| Failure::trouble(format_args!("cannot set {path}: {error}")))?;
        out.add(edited, manager).map_err(|error| match error.kind() {
            ErrorKind::Damaged => {
                Failure::trouble(format_args!("cannot set {path}: {error}; set the whole set or map"))
            }
            _ => input.fault(&error),
        })?;
    }
    let report = format!("{path}: set {count} value{}", if count == 1 { "" } else { "s" });
    out.finish(&[report]).map(|()| Status::Success)
}

/// The value as JSON. An argument that is plainly not JSON is a string, so that a name needs no quotes.
fn json(argument: &str) -> Outcome<String> {
    let mut text = String::new();
    let json = if argument == "-" {
        let read = io::stdin().read_to_string(&mut text);
        read.map_err(|error| Failure::trouble(format_args!("cannot read the value, which must be UTF-8: {error}")))?;
        text.trim_start_matches('\u{feff}')
    } else {
        argument
    };
    match serde_json::from_str::<IgnoredAny>(json) {
        Ok(_) => Ok(json.to_owned()),
        Err(_) if argument != "-" && !json.trim_start().starts_with(['"', '\'', '[', '{']) => {
            Ok(serde_json::to_string(json)?)
        }
        Err(error) => Err(Failure::trouble(format_args!("the value is not JSON: {error}"))),
    }
}
