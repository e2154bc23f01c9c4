//! Decodes an untrusted batch into a blob that holds a list of its messages. That blob is then validated like
//! any other. Every row is charged against the limit before it is built, so a forged count cannot claim much
//! memory or time.

use std::ops::Range;

use super::column_reader::ColumnReader;
use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::limits::{Limits, too_deep};
use crate::packet::protocol::program::{ESCAPES, HEAD, MESSAGE_WEIGHT, Program, Routine, WireOp, WireOpKind, stepped};
use crate::packet::wire::bits::BitReader;
use crate::packet::wire::codes::read_plain;
use crate::packet::wire::column::MESSAGE_COUNT;
use crate::packet::wire::section;

const MAX_INLINE_TEXT: usize = 8;

/// One column of the batch that is being read.
#[derive(Clone, Default)]
struct ColumnState {
    reader: Option<ColumnReader>,
    /// If this is the first column of a string field, these are the ranges in `texts` of its earlier strings.
    words: Vec<Range<usize>>,
}

/// The buffers for decoding, and the latest result.
#[derive(Default)]
pub(crate) struct Decoder {
    pub blob: Bytes,
    pub channels: Vec<u8>,
    states: Vec<ColumnState>,
    started: Vec<u32>,
    texts: Vec<u8>,
    /// The rows that are still being built. In a blob, a value comes before the row that points to it, so a
    /// row waits here until everything that it points to has been written.
    stage: Vec<u8>,
    /// For each pointer in `stage`, its position there and the position of its target in the blob.
    links: Vec<(usize, usize)>,
}

impl Decoder {
    /// Decodes the batch at the start of `bytes`, and subtracts its weight from `left`. Returns the bytes
    /// after the batch.
    pub fn decode<'b>(&mut self, program: &Program, bytes: &'b [u8], left: &mut u64) -> Result<&'b [u8]> {
        self.states.resize(program.columns.len(), ColumnState::default());
        self.started.drain(..).for_each(|column| {
            let state = &mut self.states[column as usize];
            state.reader = None;
            state.words.clear();
            // Without shrinking, every column could keep a list as large as the limit allows.
            state.words.shrink_to(64);
        });
        self.blob.truncate(0);
        self.channels.clear();
        self.texts.clear();
        self.stage.clear();
        self.links.clear();

        let mut input = BitReader::new(bytes);
        let is_plain = match input.take(section::BITS) {
            section::PLAIN_BATCH => true,
            section::FORMED_BATCH => false,
            _ => return Err(fault("a fragmented message is not a batch")),
        };
        let levels = Limits::DEFAULT_DEPTH + 1;
        let mut walk = BatchReader { out: self, program, input, left: *left, levels, is_plain, escapes: false };
        walk.messages()?;
        *left = walk.left;
        walk.input.finish().ok_or_else(|| fault("a batch ends early, or its padding is not zero"))
    }
}

struct BatchReader<'a, 'b> {
    out: &'a mut Decoder,
    program: &'a Program,
    input: BitReader<'b>,
    left: u64,
    levels: u32,
    is_plain: bool,
    escapes: bool,
}

impl BatchReader<'_, '_> {
    fn messages(&mut self) -> Result<()> {
        let (count, routine) = (read_plain(MESSAGE_COUNT, &mut self.input) + 1, &self.program.routines[0]);
        self.charge(count * MESSAGE_WEIGHT)?;
        self.out.stage.resize(8, 0);
        let frame = self.open(routine, count as usize)?;
        for row in 0..count as usize {
            let head = self.read(HEAD)?;
            self.out.channels.push(head as u8);
            self.escapes = head & ESCAPES != 0;
            self.row(routine, frame.0 + row * routine.size)?;
        }
        self.close(routine, frame, 0)?;
        self.store(4, 4, count);
        self.append((0, 0), 4).map(drop)
    }

    #[inline(always)]
    fn charge(&mut self, weight: u64) -> Result<()> {
        self.left = self.left.checked_sub(weight).ok_or_else(too_heavy)?;
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(&mut self, index: u32) -> Result<i64> {
        let column = self.program.columns[index as usize];
        let value = match &mut self.out.states[index as usize].reader {
            Some(reader) => reader.read(column, &mut self.input),
            None => self.start(index),
        };
        value.ok_or_else(|| fault("a value is outside its column or its form"))
    }

    /// Reads the form of a column, and its first value.
    #[cold]
    fn start(&mut self, index: u32) -> Option<i64> {
        let column = self.program.columns[index as usize];
        let reader =
            if self.is_plain { ColumnReader::default() } else { ColumnReader::start(column, &mut self.input)? };
        self.out.started.push(index);
        self.out.states[index as usize].reader.insert(reader).read(column, &mut self.input)
    }

    #[inline(always)]
    fn store(&mut self, at: usize, size: usize, bits: u64) {
        let (stage, bytes) = (&mut self.out.stage, bits.to_le_bytes());
        // Each arm copies a fixed number of bytes, and so compiles to one store and not to a call.
        match size {
            4 => stage[at..at + 4].copy_from_slice(&bytes[..4]),
            1 => stage[at] = bytes[0],
            2 => stage[at..at + 2].copy_from_slice(&bytes[..2]),
            _ => stage[at..at + 8].copy_from_slice(&bytes),
        }
    }

    /// Stages `len` rows of zeros. Returns where the rows start in `stage`, and where their pointers will
    /// start in `links`.
    fn open(&mut self, routine: &Routine, len: usize) -> Result<(usize, usize)> {
        self.charge(routine.weight.saturating_mul(len as u64))?;
        self.levels = self.levels.checked_sub(routine.levels).ok_or_else(|| too_deep(Limits::DEFAULT_DEPTH))?;
        let start = self.out.stage.len();
        self.out.stage.resize(start + len * routine.size, 0);
        Ok((start, self.out.links.len()))
    }

    /// Moves the most recently opened rows to the blob, and makes them the target of the pointer that is
    /// staged at position `at`.
    fn close(&mut self, routine: &Routine, frame: (usize, usize), at: usize) -> Result<()> {
        self.levels += routine.levels;
        let target = self.append(frame, routine.align)?;
        self.out.links.push((at, target));
        Ok(())
    }

    fn append(&mut self, (staged, first_link): (usize, usize), align: usize) -> Result<usize> {
        let Decoder { blob, stage, links, .. } = &mut *self.out;
        blob.extend_zeroed(blob.len().wrapping_neg() & (align - 1))?;
        let start = blob.len();
        for (at, target) in links.drain(first_link..) {
            let offset = target.wrapping_sub(start + at - staged) as u32;
            stage[at..at + 4].copy_from_slice(&offset.to_le_bytes());
        }
        blob.extend(&stage[staged..])?;
        stage.truncate(staged);
        Ok(start)
    }

    fn block(&mut self, routine: &Routine, len: usize, at: usize) -> Result<()> {
        let frame = self.open(routine, len)?;
        self.rows(routine, frame.0, len)?;
        self.close(routine, frame, at)
    }

    fn rows(&mut self, routine: &Routine, at: usize, len: usize) -> Result<()> {
        match routine.ops[..] {
            [] => {}
            [op @ WireOp { kind: WireOpKind::Integer { size, .. }, .. }] => {
                for row in 0..len {
                    self.integer(op.column, at + row * routine.size + op.at, size)?;
                }
            }
            _ => {
                for row in 0..len {
                    self.row(routine, at + row * routine.size)?;
                }
            }
        }
        Ok(())
    }

    fn row(&mut self, routine: &Routine, row: usize) -> Result<()> {
        if self.input.is_overrun() {
            return Err(fault("a batch ends early"));
        }
        let routines = &self.program.routines;
        for op in &routine.ops {
            let (at, column) = (row + op.at, op.column);
            match op.kind {
                WireOpKind::Integer { size, .. } | WireOpKind::Float { size, step: 0.0, .. } => {
                    self.integer(column, at, size).map(drop)
                }
                WireOpKind::Float { size, step, .. } => self.float(column, at, size, step),
                WireOpKind::Text => self.text(column, at),
                WireOpKind::Choice { size, first, variants } => match self.integer(column, at, size)? {
                    tag if tag < variants => self.row(&routines[first + tag], at),
                    _ => Err(fault("a tag names no variant")),
                },
                WireOpKind::Array { routine, len } => self.rows(&routines[routine], at, len),
                WireOpKind::Boxed { routine } => self.block(&routines[routine], 1, at),
                WireOpKind::List { routine } => {
                    let len = self.integer(column, at + 4, 4)?;
                    self.block(&routines[routine], len, at)
                }
            }?;
        }
        Ok(())
    }

    /// Stages the next value of a column, and returns it for use as a tag or a length.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn integer(&mut self, column: u32, at: usize, size: usize) -> Result<usize> {
        let bits = self.read(column)?.cast_unsigned();
        self.store(at, size, bits);
        Ok(bits as usize)
    }

    #[inline]
    fn float(&mut self, column: u32, at: usize, size: usize, step: f64) -> Result<()> {
        if self.escapes && self.read(column + 1)? == 1 {
            return self.integer(column, at, size).map(drop);
        }
        let value = stepped(self.read(column + 2)? as f64, step, size);
        self.store(at, size, if size == 4 { (value as f32).to_bits().into() } else { value.to_bits() });
        Ok(())
    }

    fn text(&mut self, column: u32, at: usize) -> Result<()> {
        let word = match (self.read(column)? as usize).checked_sub(1) {
            Some(earlier) => {
                let word = self.out.states[column as usize].words.get(earlier).cloned();
                let word = word.ok_or_else(|| fault("a string refers to one that has not come"))?;
                self.charge(word.len() as u64)?;
                word
            }
            None => self.spelling(column)?,
        };
        let Decoder { blob, texts, stage, links, .. } = &mut *self.out;
        let (text, slot) = (&texts[word], &mut stage[at..at + 8]);
        if text.len() > MAX_INLINE_TEXT {
            let len = text.len() as u32;
            slot[..4].copy_from_slice(&((len & 0x3f) | 0x80 | (len & !0x3f) << 2).to_le_bytes());
            // The offset is relative to the start of the string's slot, which is 4 bytes before the link.
            links.push((at + 4, blob.len() + 4));
            return blob.extend(text);
        }
        // An inline string is checked here, because the validator could mistake an invalid byte for the end
        // of the text or for the mark of a long string.
        str::from_utf8(text).map_err(|_| fault("a string is not UTF-8"))?;
        slot.fill(0xff);
        slot[..text.len()].copy_from_slice(text);
        Ok(())
    }

    fn spelling(&mut self, column: u32) -> Result<Range<usize>> {
        let (start, len) = (self.out.texts.len(), self.read(column + 1)?.cast_unsigned());
        self.charge(len)?;
        for _ in 0..len {
            let byte = self.read(column + 2)?;
            self.out.texts.push(byte as u8);
        }
        let word = start..self.out.texts.len();
        self.out.states[column as usize].words.push(word.clone());
        Ok(word)
    }
}

#[cold]
pub(crate) fn fault(what: &str) -> Error {
    Error::damaged(format_args!("the packet is not valid: {what}"))
}

#[cold]
fn too_heavy() -> Error {
    Error::limit("the packet decodes to more bytes than the limit; see `Config::message_bytes`")
}
