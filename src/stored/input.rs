//! Reads numbers and names from untrusted bytes, with an error where they run out.

use crate::error::{Error, Result};

/// Untrusted bytes, read from the front.
pub(crate) struct Input<'a> {
    pub rest: &'a [u8],
    /// What error messages call these bytes, such as "schema".
    what: &'static str,
}

impl<'a> Input<'a> {
    pub fn new(rest: &'a [u8], what: &'static str) -> Input<'a> {
        Input { rest, what }
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or_else(|| self.fault("ends early"))?;
        self.rest = rest;
        Ok(*taken)
    }

    #[inline]
    pub fn text(&mut self, len: usize) -> Result<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(len).ok_or_else(|| self.fault("ends early"))?;
        self.rest = rest;
        str::from_utf8(taken).map_err(|_| self.fault("holds a name that is not UTF-8"))
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn finish(&self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.fault("has bytes left over")) }
    }

    #[cold]
    pub fn fault(&self, fault: &str) -> Error {
        Error::damaged(format_args!("the {} {fault}", self.what))
    }

    /// Reads the number of entries that follow. Each entry takes at least one byte, so a count above the
    /// bytes that are left is an error. That stops a forged count from causing a large allocation.
    pub fn count(&mut self) -> Result<usize> {
        let count = usize::try_from(self.u32()?).ok().filter(|&count| count <= self.rest.len());
        count.ok_or_else(|| self.fault("counts more entries than it has bytes"))
    }

    /// Reads a length of one byte, and then a name of that length.
    pub fn name(&mut self) -> Result<Box<str>> {
        let len = self.u8()?;
        self.text(len.into()).map(Box::from)
    }
}
