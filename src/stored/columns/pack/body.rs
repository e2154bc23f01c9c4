//! Collects the body, and compresses it in frames that each hold bytes of one kind.

use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, compress_bound};

use super::Packed;
use crate::error::{Error, Result};
use crate::limits::{Limits, out_of_memory, too_big};
use crate::stored::columns::word::Word;

/// A run of fewer bytes than this gains less from a frame of its own than the frame costs.
const MIN_FRAME: usize = 192;

/// What a run of bytes holds, which decides how hard Zstandard looks for repeats in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Run {
    /// One byte of each number. Short repeats are mostly chance here, and cost more than they save.
    Plane,
    /// Text, or whole numbers.
    Whole,
}

pub(super) struct Body {
    /// The bytes that are not compressed yet.
    pub pending: Vec<u8>,
    /// What a reader will need, apart from the body itself.
    pub working_memory: u64,
    /// How many bytes have been compressed.
    len: usize,
    content: Vec<u8>,
    zstd: Compressor<'static>,
}

impl Body {
    pub fn new(blob_len: usize) -> Result<Body> {
        let zstd = Compressor::new(1).map_err(cannot_compress)?;
        let mut content = Vec::new();
        reserve(&mut content, blob_len / 2 + 4)?;
        content.resize(4, 0);
        Ok(Body { pending: Vec::new(), working_memory: 0, len: 0, content, zstd })
    }

    pub fn byte(&mut self, byte: u8) {
        self.pending.push(byte);
    }

    pub fn number<T: Word>(&mut self, number: T) {
        self.pending.extend_from_slice(&number.widen().to_le_bytes()[..T::SIZE]);
    }

    pub fn count(&mut self, mut count: usize) {
        while count >= 0x80 {
            self.byte(count as u8 | 0x80);
            count >>= 7;
        }
        self.byte(count as u8);
    }

    /// Calls `write` to append a run of about `len` bytes to `pending`.
    pub fn run(&mut self, run: Run, len: usize, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        if len >= MIN_FRAME && self.pending.len() >= MIN_FRAME {
            self.compress(Run::Whole)?;
        }
        reserve(&mut self.pending, len)?;
        write(&mut self.pending);
        if len >= MIN_FRAME { self.compress(run) } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Packed> {
        if !self.pending.is_empty() {
            self.compress(Run::Whole)?;
        }
        let len = i32::try_from(self.len).map_err(|_| too_big(Limits::MAX_MANAGER_BYTES))?;
        self.content[..4].copy_from_slice(&len.to_le_bytes());
        Ok(Packed { content: self.content, working_memory: self.working_memory + self.len as u64 })
    }

    fn compress(&mut self, run: Run) -> Result<()> {
        let (level, min_match) = match run {
            Run::Plane => (1, 7),
            Run::Whole => (3, 0),
        };
        for parameter in [CParameter::CompressionLevel(level), CParameter::MinMatch(min_match)] {
            self.zstd.set_parameter(parameter).map_err(cannot_compress)?;
        }
        reserve(&mut self.content, compress_bound(self.pending.len()))?;
        let end = self.content.len() as u64;
        let mut after_content = std::io::Cursor::new(&mut self.content);
        after_content.set_position(end);
        self.zstd.compress_to_buffer(&self.pending, &mut after_content).map_err(cannot_compress)?;
        self.len += self.pending.len();
        self.pending.clear();
        Ok(())
    }
}

/// Makes room for `more` items, and fails instead of aborting if memory runs out.
pub(super) fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    items.try_reserve(more).map_err(|_| out_of_memory(more.saturating_mul(size_of::<T>())))
}

fn cannot_compress(error: std::io::Error) -> Error {
    Error::cannot("compress it", error)
}
