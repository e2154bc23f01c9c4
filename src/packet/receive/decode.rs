//! Decodes an untrusted batch into a blob that holds a list of its messages. That blob is then validated like
//! any other. Every row is charged against the limit before it is built, so a forged count cannot claim much
//! memory or time.

use std::ops::Range;

use super::column_reader::ColumnReader;
use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::limits::{Limits, too_deep};
use crate::packet::protocol::ProtocolAllowance;
use crate::packet::protocol::program::{
    ESCAPES, HEAD, MESSAGE_WEIGHT, Program, Routine, RowCursor, WireOp, WireOpKind, stepped,
};
use crate::packet::wire::bits::BitReader;
use crate::packet::wire::codes::read_plain;
use crate::packet::wire::column::MESSAGE_COUNT;
use crate::packet::wire::section;
use crate::stored::text::{MAX_INLINE, inline_slot, long_slot_head};

/// Between batches, the columns together keep room for at most this many strings.
const KEPT_STRINGS: usize = 1 << 14;

/// Staged rows that a pointer leads to.
#[derive(Clone, Copy)]
struct StagedRows {
    routine: usize,
    /// Where the rows start in `stage`.
    start: usize,
    /// Where their own pointers start in `links`.
    first_link: usize,
    /// Where the pointer to them is in `stage`.
    pointer: usize,
}

/// What is left to do for an outer value once the current rows are decoded.
enum Unfinished {
    Resume(RowCursor),
    Close(StagedRows),
}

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
    /// The innermost comes last. The depth limit bounds their number.
    unfinished: Vec<Unfinished>,
}

impl Decoder {
    /// Makes a decoder for the batches of this program.
    pub fn new(program: &Program, allowance: &mut ProtocolAllowance) -> Result<Decoder> {
        let columns = program.columns.len();
        allowance.spend(columns as u64 * size_of::<ColumnState>() as u64)?;
        Ok(Decoder { states: vec![ColumnState::default(); columns], ..Decoder::default() })
    }

    /// Decodes the batch at the start of `bytes`, and subtracts its weight from `left`. Returns the bytes
    /// after the batch.
    pub fn decode<'b>(&mut self, program: &Program, bytes: &'b [u8], left: &mut u64) -> Result<&'b [u8]> {
        let kept_strings = KEPT_STRINGS / program.columns.len();
        self.started.drain(..).for_each(|column| {
            let state = &mut self.states[column as usize];
            state.reader = None;
            state.words.clear();
            // Without shrinking, every column could keep a list as large as the limit allows.
            state.words.shrink_to(kept_strings);
        });
        self.blob.truncate(0);
        self.channels.clear();
        self.texts.clear();
        self.stage.clear();
        self.links.clear();
        self.unfinished.clear();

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
        let staged = self.open(0, count as usize, 0)?;
        for row in 0..count as usize {
            let head = self.read(HEAD)?;
            self.out.channels.push(head as u8);
            self.escapes = head & ESCAPES != 0;
            self.message(staged.start + row * routine.size)?;
        }
        self.close(staged)?;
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

    /// Stages `len` rows of zeros, for the pointer that is staged at position `pointer`.
    fn open(&mut self, index: usize, len: usize, pointer: usize) -> Result<StagedRows> {
        let routine = &self.program.routines[index];
        self.charge(routine.weight.saturating_mul(len as u64))?;
        self.levels = self.levels.checked_sub(routine.levels).ok_or_else(|| too_deep(Limits::DEFAULT_DEPTH))?;
        let start = self.out.stage.len();
        self.out.stage.resize(start + len * routine.size, 0);
        Ok(StagedRows { routine: index, start, first_link: self.out.links.len(), pointer })
    }

    /// Moves the most recently opened rows to the blob, and makes them the target of their pointer.
    fn close(&mut self, staged: StagedRows) -> Result<()> {
        let routine = &self.program.routines[staged.routine];
        self.levels += routine.levels;
        let target = self.append((staged.start, staged.first_link), routine.align)?;
        self.out.links.push((staged.pointer, target));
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

    /// Decodes one message into the staged row at position `row`.
    fn message(&mut self, row: usize) -> Result<()> {
        let mut cursor = RowCursor::new(0, row, 1);
        loop {
            if self.input.is_overrun() {
                return Err(fault("a batch ends early"));
            }
            if self.rest_of_row(&mut cursor)? || cursor.next_row(&self.program.routines[cursor.routine]) {
                continue;
            }
            cursor = loop {
                match self.out.unfinished.pop() {
                    Some(Unfinished::Close(staged)) => self.close(staged)?,
                    Some(Unfinished::Resume(outer)) => break outer,
                    None => return Ok(()),
                }
            };
        }
    }

    /// Runs the remaining operations of the cursor's row. If one of them leads to other rows that are not
    /// simple, this moves the cursor to those and returns true.
    #[inline(always)]
    fn rest_of_row(&mut self, cursor: &mut RowCursor) -> Result<bool> {
        let routine = &self.program.routines[cursor.routine];
        let mut ops = routine.ops[cursor.next_op..].iter();
        while let Some(op) = ops.next() {
            let Some((inner, len)) = self.operation(op, cursor.row + op.at)? else { continue };
            let staged = match op.kind {
                WireOpKind::Boxed { .. } | WireOpKind::List { .. } => {
                    Some(self.open(inner, len, cursor.row + op.at)?)
                }
                _ => None,
            };
            let at = staged.map_or(cursor.row + op.at, |staged| staged.start);
            if self.simple_rows(&self.program.routines[inner], at, len)? {
                staged.map_or(Ok(()), |staged| self.close(staged))?;
                continue;
            }
            cursor.next_op = routine.ops.len() - ops.len();
            if !cursor.is_finished(routine) {
                self.out.unfinished.push(Unfinished::Resume(*cursor));
            }
            if let Some(staged) = staged {
                self.out.unfinished.push(Unfinished::Close(staged));
            }
            *cursor = RowCursor::new(inner, at, len);
            return Ok(true);
        }
        Ok(false)
    }

    /// Runs one operation on the value staged at position `at`. If it leads to more rows, returns their routine
    /// and their count.
    #[inline(always)]
    fn operation(&mut self, op: &WireOp, at: usize) -> Result<Option<(usize, usize)>> {
        match op.kind {
            WireOpKind::Integer { size, .. } | WireOpKind::Float { size, step: 0.0, .. } => {
                self.integer(op.column, at, size).map(|_| None)
            }
            WireOpKind::Float { size, step, .. } => self.float(op.column, at, size, step).map(|()| None),
            WireOpKind::Text => self.text(op.column, at).map(|()| None),
            WireOpKind::Choice { size, first, variants } => match self.integer(op.column, at, size)? {
                tag if tag < variants => Ok(Some((first + tag, 1))),
                _ => Err(fault("a tag names no variant")),
            },
            WireOpKind::Array { routine, len } => Ok(Some((routine, len))),
            WireOpKind::Boxed { routine } => Ok(Some((routine, 1))),
            WireOpKind::List { routine } => Ok(Some((routine, self.integer(op.column, at + 4, 4)?))),
        }
    }

    /// Decodes `len` rows at once if each holds at most one integer, or there are none. Returns whether it did.
    #[inline(always)]
    fn simple_rows(&mut self, routine: &Routine, at: usize, len: usize) -> Result<bool> {
        match routine.ops[..] {
            [] => Ok(true),
            [op @ WireOp { kind: WireOpKind::Integer { size, .. }, .. }] => {
                for row in 0..len {
                    self.integer(op.column, at + row * routine.size + op.at, size)?;
                }
                Ok(true)
            }
            _ => Ok(len == 0),
        }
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
        if text.len() > MAX_INLINE {
            slot[..4].copy_from_slice(&long_slot_head(text.len() as u32).to_le_bytes());
            // The offset is relative to the start of the string's slot, which is 4 bytes before the link.
            links.push((at + 4, blob.len() + 4));
            return blob.extend(text);
        }
        // An inline string is checked here, because the validator could mistake an invalid byte for the end
        // of the text or for the mark of a long string.
        str::from_utf8(text).map_err(|_| fault("a string is not UTF-8"))?;
        slot.copy_from_slice(&inline_slot(text).to_le_bytes());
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
