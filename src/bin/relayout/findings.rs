//! Prints the differences that `relayout diff` finds.

use std::fmt::{Display, Write as _};
use std::io::Write as _;

use crate::failure::Outcome;
use crate::output::{self, Output};

/// Prints and counts differences, and tracks the path that is being compared.
pub struct Findings {
    out: Output,
    path: String,
    count: u64,
}

impl Findings {
    pub fn new() -> Findings {
        Findings { out: output::stdout(), path: String::new(), count: 0 }
    }

    /// How many differences have been printed.
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn flush(&mut self) -> Outcome {
        Ok(self.out.flush()?)
    }

    /// Prints a difference at the current path.
    pub fn note(&mut self, sign: char, what: impl Display) -> Outcome {
        self.count += 1;
        Ok(output::line(&mut self.out, format_args!("{sign} {}: {what}", self.path))?)
    }

    /// Prints a difference at the current path extended by `step`.
    pub fn note_at(&mut self, step: impl Display, sign: char, what: impl Display) -> Outcome {
        let outer = self.enter(step);
        self.note(sign, what).map(|()| self.leave(outer))
    }

    /// Extends the path by `step`, and returns its old length for `leave` to restore.
    pub fn enter(&mut self, step: impl Display) -> usize {
        let outer = self.path.len();
        let _ = write!(self.path, "{step}");
        outer
    }

    pub fn leave(&mut self, outer: usize) {
        self.path.truncate(outer);
    }
}
