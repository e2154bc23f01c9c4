//! The archive that a command writes. It never takes the place of another file, so it cannot replace an input.

use std::io::{self, Write};
use std::path::Path;

use relayout::{Archive, Compression, Limits, Manager, Writer};

use crate::failure::{Failure, Outcome};
use crate::{input, output, progress};

pub struct NewFile {
    writer: Writer<'static>,
    limits: Limits,
}

impl NewFile {
    pub fn create(path: &Path, limits: Limits) -> Outcome<NewFile> {
        if input::is_stdin(path) {
            return Err(Failure::trouble(
                "an archive is not written to standard output; give --output the name of a file",
            ));
        }
        // This sees a link too, even one that leads nowhere.
        match path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(Failure::trouble(format_args!("cannot write {}: {error}", path.display()))),
            Ok(_) => {
                let message = format_args!("{} exists, and no file is overwritten; choose a new name", path.display());
                return Err(Failure::trouble(message));
            }
        }
        progress::begin("writing");
        Ok(NewFile { writer: Writer::create(path).map_err(Failure::trouble)?.limits(limits), limits })
    }

    /// Copies a manager as it is.
    pub fn keep(&mut self, manager: Manager<'_>) -> Outcome {
        self.writer.keep(manager).map_err(Failure::trouble)
    }

    /// Validates and adds the one manager of `new`, with a checksum. It is compressed if `old` was.
    pub fn add(&mut self, new: Archive<'_>, old: Manager<'_>) -> relayout::Result<()> {
        let compression = match old.compression() {
            Some("none") => Compression::None,
            Some("lz4") => Compression::Lz4,
            Some("columns") => Compression::Columns,
            _ => Compression::Zstd(3),
        };
        self.writer.reencode(&new.limits(self.limits), |_| compression)
    }

    /// Puts the file in its place, and then prints what was done.
    pub fn finish(self, report: &[String]) -> Outcome {
        self.writer.finish().map_err(Failure::trouble)?;
        let mut out = output::stdout();
        let printed = report.iter().try_for_each(|line| output::line(&mut out, line)).and_then(|()| out.flush());
        // A closed pipe must not hide the exit status, which says whether anything was lost.
        printed.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error.into()) })
    }
}
