//! Errors and exit statuses.

use std::fmt::Display;
use std::io::{self, Write};

use relayout::ErrorKind;

use crate::output::escape;
use crate::progress;

pub type Outcome<T = ()> = Result<T, Failure>;

/// An exit status. When a command meets several, it exits with the highest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Success = 0,
    /// The command found damage or a difference.
    Found = 1,
    /// The command could not do what it was asked.
    Trouble = 2,
}

pub enum Failure {
    /// The program that was reading standard output has closed it.
    Closed,
    Error(Status, String),
}

impl Failure {
    pub fn trouble(message: impl Display) -> Failure {
        Failure::Error(Status::Trouble, message.to_string())
    }

    pub fn in_file(file: &str, error: &relayout::Error) -> Failure {
        let is_damage = matches!(error.kind(), ErrorKind::Damaged | ErrorKind::NotAnArchive);
        let message = format!("{file}: {error}").replace("`Limits::depth`", "--depth");
        let message = message.replace("`Limits::memory`", "--memory");
        Failure::Error(if is_damage { Status::Found } else { Status::Trouble }, message)
    }

    /// Writes the message to standard error.
    pub fn report(self) -> Status {
        let Failure::Error(status, message) = self else { return Status::Success };
        // A failure to write to standard error is ignored, because there is nowhere to report it.
        let _ = progress::aside(|| writeln!(io::stderr(), "relayout: {}", escape(&message)));
        status
    }
}

/// An error in writing to standard output.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Failure::Closed,
            _ => Failure::trouble(format_args!("cannot write the output: {error}")),
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Failure {
        io::Error::from(error).into()
    }
}

impl From<rmp_serde::encode::Error> for Failure {
    fn from(error: rmp_serde::encode::Error) -> Failure {
        match error {
            rmp_serde::encode::Error::InvalidValueWrite(error) => io::Error::from(error).into(),
            error => Failure::trouble(error),
        }
    }
}
