//! `relayout inspect`, which reads the directory and the schemas, and no content.

use std::io::Write;

use relayout::{Archive, Manager};
use serde_json::json;

use crate::failure::{Outcome, Status};
use crate::input::Input;
use crate::output::{self, Json, Output, escape, line};
use crate::path::Name;

/// The widest that a column gets. A longer name shifts its own row instead of widening the whole table.
const MAX_COLUMN: usize = 40;

pub fn run(input: &Input, with_schemas: bool, as_json: bool) -> Outcome<Status> {
    let (archive, mut out) = (input.archive()?, output::stdout());
    if as_json {
        json(&archive, with_schemas, &mut out)?;
    } else {
        table(&archive, &mut out)?;
        if with_schemas {
            schemas(&archive, &mut out)?;
        }
    }
    out.flush()?;
    let faults = archive.managers().filter_map(|manager| manager.schema().err());
    Ok(faults.map(|fault| input.fault(&fault).report()).fold(Status::Success, Status::max))
}

fn table(archive: &Archive<'_>, out: &mut Output) -> Outcome {
    let heading = ["MANAGER", "ROWS", "BYTES", "UNPACKED", "COMPRESSION", "DIGEST", "TYPE"].map(String::from);
    let rows = || [heading.clone()].into_iter().chain(archive.managers().map(row));
    let mut widths = [0; 7];
    for row in rows() {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().min(MAX_COLUMN).max(*width);
        }
    }
    let (count, bytes) = (archive.managers().len(), archive.as_bytes().len());
    let plural = if count == 1 { "" } else { "s" };
    writeln!(out, "{count} manager{plural}, {bytes} bytes, digest {}\n", archive.digest())?;
    let [a, b, c, d, e, f, _] = widths;
    for [name, rows, bytes, unpacked, compression, digest, of] in rows() {
        line(
            out,
            format_args!("{name:a$}  {rows:>b$}  {bytes:>c$}  {unpacked:>d$}  {compression:e$}  {digest:f$}  {of}"),
        )?;
    }
    Ok(())
}

fn row(manager: Manager<'_>) -> [String; 7] {
    [
        escape(&Name(manager.name()).to_string()).into_owned(),
        manager.rows().map_or("-".to_owned(), |rows| rows.to_string()),
        manager.stored_len().to_string(),
        manager.unpacked_len().to_string(),
        manager.compression().unwrap_or("?").to_owned(),
        manager.digest().to_string().chars().take(16).collect(),
        manager.schema().map_or("?".to_owned(), |schema| schema.root().to_string()),
    ]
}

fn schemas(archive: &Archive<'_>, out: &mut Output) -> Outcome {
    for manager in archive.managers() {
        let Ok(schema) = manager.schema() else { continue };
        writeln!(out)?;
        line(out, format_args!("// {}", Name(manager.name())))?;
        schema.to_string().lines().try_for_each(|text| line(out, text))?;
    }
    Ok(())
}

fn json(archive: &Archive<'_>, with_schemas: bool, out: &mut Output) -> Outcome {
    let managers = archive.managers().map(|manager| {
        let schema = manager.schema().ok();
        let mut entry = json!({
            "name": manager.name(),
            "type": schema.map(|schema| schema.root().to_string()),
            "rows": manager.rows(),
            "bytes": manager.stored_len(),
            "unpacked_bytes": manager.unpacked_len(),
            "compression": manager.compression(),
            "checksum": manager.has_checksum(),
            "digest": manager.digest().to_string(),
        });
        if with_schemas {
            entry["schema"] = json!(schema.map(ToString::to_string));
        }
        entry
    });
    let whole = json!({
        "bytes": archive.as_bytes().len(),
        "digest": archive.digest().to_string(),
        "managers": Vec::from_iter(managers),
    });
    serde_json::to_writer_pretty(Json(out), &whole)?;
    Ok(writeln!(out)?)
}
