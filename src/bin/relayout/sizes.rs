//! `relayout sizes`, which shows how many bytes each field takes.

use std::cmp::Reverse;
use std::io::Write;

use relayout::__command::{Size, sizes};

use crate::failure::{Failure, Outcome, Status};
use crate::input::Input;
use crate::output::{self, Output, line};
use crate::path::Name;
use crate::progress;

/// A manager that cannot be read is reported, and the others are still listed.
pub fn run(input: &Input, name: Option<&str>, levels: u32) -> Outcome<Status> {
    progress::begin("measuring");
    let archive = input.archive()?;
    let mut managers = match name {
        Some(name) => vec![archive.manager(name).map_err(|error| input.fault(&error))?],
        None => archive.managers().collect(),
    };
    managers.sort_by_key(|manager| Reverse(manager.stored_len()));
    let total = managers.iter().map(|manager| manager.unpacked_len()).fold(0, u64::saturating_add);
    let (mut table, mut status) = (Table { out: output::stdout(), total }, Status::Success);
    writeln!(table.out, "{:>12}  {:>12}  {:>6}  PATH", "STORED", "UNPACKED", "SHARE")?;
    for manager in managers {
        let path = Name(manager.name()).to_string();
        table.row(&manager.stored_len().to_string(), manager.unpacked_len(), &path)?;
        match input.with_value(manager, |value| Ok(table.parts(&sizes(value, levels), &path))) {
            Ok(printed) => printed?,
            Err(failure) => status = status.max(Failure::report(failure)),
        }
    }
    table.out.flush()?;
    Ok(status)
}

struct Table {
    out: Output,
    /// The unpacked bytes of all the managers that are listed.
    total: u64,
}

impl Table {
    fn row(&mut self, stored: &str, bytes: u64, path: &str) -> Outcome {
        let share = 100.0 * bytes as f64 / self.total.max(1) as f64;
        Ok(line(&mut self.out, format_args!("{stored:>12}  {bytes:>12}  {share:>5.1}%  {path}"))?)
    }

    fn parts(&mut self, size: &Size<'_>, path: &str) -> Outcome {
        let mut parts = Vec::from_iter(size.parts.values());
        parts.sort_by_key(|part| Reverse(part.bytes));
        for part in parts {
            let path = format!("{path}{}.{}", "[*]".repeat(part.lists), Name(part.name));
            self.row("", part.bytes, &path)?;
            self.parts(part, &path)?;
        }
        Ok(())
    }
}
