//! Reads the untrusted body from the front, and counts the working memory that it asks for.

use super::fault;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::over_budget;

pub(super) struct Body<'a> {
    pub rest: &'a [u8],
    /// The working memory that may still be allocated.
    pub left: u64,
    /// All the working memory, for error messages.
    budget: u64,
}

impl<'a> Body<'a> {
    /// A body that has no bytes yet.
    pub fn new(budget: u64) -> Body<'a> {
        Body { rest: &[], left: budget, budget }
    }

    pub fn spend(&mut self, cost: u64) -> Result<()> {
        self.left = self.left.checked_sub(cost).ok_or_else(|| over_budget(self.budget))?;
        Ok(())
    }

    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or_else(|| fault("end early"))
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.rest.split_off_first().copied().ok_or_else(|| fault("end early"))
    }

    /// Reads a number of `size` bytes, which is at most 8.
    pub fn number(&mut self, size: usize) -> Result<u64> {
        Ok(self.take(size)?.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Reads the length of a list inside a column of `most` values.
    pub fn count_up_to(&mut self, most: usize) -> Result<usize> {
        let count = self.count()?;
        if count <= most { Ok(count) } else { Err(fault("have a list that is longer than its column")) }
    }

    /// Reads a number below 2³¹ that is written 7 bits to a byte.
    pub fn count(&mut self) -> Result<usize> {
        let mut count = 0u64;
        for shift in [0, 7, 14, 21, 28] {
            let byte = self.byte()?;
            count |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 && count < 1 << 31 {
                return Ok(count as usize);
            } else if byte < 0x80 {
                break;
            }
        }
        Err(fault("hold a count that is too large"))
    }
}

#[cold]
pub(super) fn unknown_mode(mode: u8) -> Error {
    Error::new(
        ErrorKind::TooNew,
        format_args!("its columns have a mode ({mode}) that needs a newer version of relayout"),
    )
}
