//! From an untrusted batch to the blob of a list of its messages, which is then validated as any
//! other blob is. Every row is charged before it is made, so no count can claim much memory or time.

use std::ops::Range;

use super::batch::COUNT;
use super::bits::BitReader;
use super::coder::{Reader, read_plain};
use super::program::{ESCAPES, HEAD, Kind, MESSAGE_WEIGHT, Op, Program, Routine, stepped};
use super::section;
use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::limits::{Limits, too_deep};

const MAX_INLINE_TEXT: usize = 8;

/// One column of the batch that is being read.
#[derive(Clone, Default)]
struct State {
    reader: Option<Reader>,
    /// For the first column of a string: where its earlier strings lie in `texts`.
    words: Vec<Range<usize>>,
}

/// The buffers for decoding, and the latest result.
#[derive(Default)]
pub(super) struct Decoder {
    pub blob: Bytes,
    pub channels: Vec<u8>,
    states: Vec<State>,
    started: Vec<u32>,
    texts: Vec<u8>,
    /// The rows whose children are not all in the blob yet, since children come first.
    stage: Vec<u8>,
    /// The pointers on the stage, and their targets in the blob.
    links: Vec<(usize, usize)>,
}

impl Decoder {
    /// Decodes the batch that starts `bytes`, taking its weight from `left`. Returns the bytes after it.
    pub fn decode<'b>(&mut self, program: &Program, bytes: &'b [u8], left: &mut u64) -> Result<&'b [u8]> {
        self.states.resize(program.columns.len(), State::default());
        self.started.drain(..).for_each(|column| {
            let state = &mut self.states[column as usize];
            state.reader = None;
            state.words.clear();
            // Kept at any size, these could add up to the cap for each column.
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
        let mut walk = Walk { out: self, program, input, left: *left, levels, is_plain, escapes: false };
        walk.messages()?;
        *left = walk.left;
        walk.input.finish().ok_or_else(|| fault("a batch ends early, or its padding is not zero"))
    }
}

struct Walk<'a, 'b> {
    out: &'a mut Decoder,
    program: &'a Program,
    input: BitReader<'b>,
    left: u64,
    levels: u32,
    is_plain: bool,
    escapes: bool,
}

impl Walk<'_, '_> {
    fn messages(&mut self) -> Result<()> {
        let (count, routine) = (read_plain(COUNT, &mut self.input) + 1, &self.program.routines[0]);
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
        let reader = if self.is_plain { Reader::default() } else { Reader::start(column, &mut self.input)? };
        self.out.started.push(index);
        self.out.states[index as usize].reader.insert(reader).read(column, &mut self.input)
    }

    #[inline(always)]
    fn store(&mut self, at: usize, size: usize, bits: u64) {
        let (stage, bytes) = (&mut self.out.stage, bits.to_le_bytes());
        // Each arm has a fixed size, and so makes no call.
        match size {
            4 => stage[at..at + 4].copy_from_slice(&bytes[..4]),
            1 => stage[at] = bytes[0],
            2 => stage[at..at + 2].copy_from_slice(&bytes[..2]),
            _ => stage[at..at + 8].copy_from_slice(&bytes),
        }
    }

    /// Stages `len` rows of zeros. Returns where they and their links start.
    fn open(&mut self, routine: &Routine, len: usize) -> Result<(usize, usize)> {
        self.charge(routine.weight.saturating_mul(len as u64))?;
        self.levels = self.levels.checked_sub(routine.levels).ok_or_else(|| too_deep(Limits::DEFAULT_DEPTH))?;
        let start = self.out.stage.len();
        self.out.stage.resize(start + len * routine.size, 0);
        Ok((start, self.out.links.len()))
    }

    /// Moves the innermost rows to the blob, for the pointer that is staged `at`.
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
            [op @ Op { kind: Kind::Integer { size, .. }, .. }] => {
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
                Kind::Integer { size, .. } | Kind::Float { size, step: 0.0, .. } => {
                    self.integer(column, at, size).map(drop)
                }
                Kind::Float { size, step, .. } => self.float(column, at, size, step),
                Kind::Text => self.text(column, at),
                Kind::Choice { size, first, variants } => match self.integer(column, at, size)? {
                    tag if tag < variants => self.row(&routines[first + tag], at),
                    _ => Err(fault("a tag names no variant")),
                },
                Kind::Array { routine, len } => self.rows(&routines[routine], at, len),
                Kind::Boxed { routine } => self.block(&routines[routine], 1, at),
                Kind::List { routine } => {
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
            // The offset counts from the string, 4 bytes before the link.
            links.push((at + 4, blob.len() + 4));
            return blob.extend(text);
        }
        // Checked here, as a stray byte could pass for the end of the text or for a pointer.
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
pub(super) fn fault(what: &str) -> Error {
    Error::damaged(format_args!("the packet is not valid: {what}"))
}

#[cold]
fn too_heavy() -> Error {
    Error::limit("the packet decodes to more bytes than the limit; see `Config::message_bytes`")
}
