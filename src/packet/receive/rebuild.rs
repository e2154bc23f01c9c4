//! Rebuilds a blob that holds a list of messages, from untrusted values. That blob is then validated like any other.
//! Every row is charged against the limit before it is built, so a forged count cannot claim much memory or time.

use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::limits::{Limits, too_deep};
use crate::packet::protocol::program::{
    ESCAPES, HEAD, MESSAGE_WEIGHT, Program, Routine, RowCursor, WireOp, WireOpKind, stepped,
};
use crate::packet::wire::column::ColumnType;
use crate::packet::wire::fault;
use crate::stored::text::{MAX_INLINE, inline_slot, long_slot_head};

/// Gives the values of messages, in the order in which the program asks for them.
pub(crate) trait Source {
    /// Returns the next value of the column with this index. Returns `None` if it is not valid.
    fn value(&mut self, index: u32, column: ColumnType) -> Option<i64>;

    /// Returns the next string of the field whose first column has this index, after charging `left` for it.
    fn text(&mut self, index: u32, program: &Program, left: &mut u64) -> Result<&[u8]>;

    /// Whether more was read than the packet holds.
    fn is_overrun(&self) -> bool;

    /// Returns the next value of a column, or an error if it is not valid.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(&mut self, index: u32, program: &Program) -> Result<i64> {
        self.value(index, program.columns[index as usize]).ok_or_else(outside)
    }

    /// Reads the length and the bytes of a string, and appends the bytes to `out`.
    fn spell(&mut self, index: u32, program: &Program, left: &mut u64, out: &mut Vec<u8>) -> Result<()> {
        let len = self.read(index + 1, program)?.cast_unsigned();
        charge(left, len)?;
        for _ in 0..len {
            out.push(self.read(index + 2, program)? as u8);
        }
        Ok(())
    }
}

/// Staged rows that a pointer leads to.
#[derive(Clone, Copy, Default)]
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

/// The buffers for rebuilding, and the latest result.
#[derive(Default)]
pub(crate) struct Workshop {
    pub blob: Bytes,
    /// The rows that are still being built. In a blob, a value comes before the row that points to it, so a
    /// row waits here until everything that it points to has been written.
    stage: Vec<u8>,
    /// For each pointer in `stage`, its position there and the position of its target in the blob.
    links: Vec<(usize, usize)>,
    /// The innermost comes last. The depth limit bounds their number.
    unfinished: Vec<Unfinished>,
}

/// Builds one blob. Call [`message`](Self::message) for each message in turn, and then [`finish`](Self::finish).
pub(crate) struct Rebuilder<'a, S> {
    pub source: S,
    /// The weight that the messages may still take.
    pub left: u64,
    out: &'a mut Workshop,
    program: &'a Program,
    messages: StagedRows,
    count: u64,
    levels: u32,
    escapes: bool,
}

impl<'a, S: Source> Rebuilder<'a, S> {
    /// Starts a blob of `count` messages, which may weigh `left` in all.
    pub fn new(out: &'a mut Workshop, program: &'a Program, source: S, count: u64, left: u64) -> Result<Self> {
        out.blob.truncate(0);
        out.stage.clear();
        out.stage.resize(8, 0);
        out.links.clear();
        out.unfinished.clear();
        let (levels, messages) = (Limits::DEFAULT_DEPTH + 1, StagedRows::default());
        let mut this = Rebuilder { source, left, out, program, messages, count, levels, escapes: false };
        charge(&mut this.left, count.saturating_mul(MESSAGE_WEIGHT))?;
        this.messages = this.open(0, count as usize, 0)?;
        Ok(this)
    }

    /// Returns the source, and the staged rows of all the messages. The caller may fill those itself if they hold no
    /// pointer.
    pub fn rows(&mut self) -> (&mut S, &mut [u8]) {
        (&mut self.source, &mut self.out.stage[self.messages.start..])
    }

    /// Completes the blob.
    pub fn finish(&mut self) -> Result<()> {
        self.close(self.messages)?;
        store(&mut self.out.stage, 4, 4, self.count);
        self.append((0, 0), 4).map(drop)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(&mut self, index: u32) -> Result<i64> {
        self.source.read(index, self.program)
    }

    /// Stages `len` rows of zeros, for the pointer that is staged at position `pointer`.
    fn open(&mut self, index: usize, len: usize, pointer: usize) -> Result<StagedRows> {
        let routine = &self.program.routines[index];
        charge(&mut self.left, routine.weight.saturating_mul(len as u64))?;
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
        let Workshop { blob, stage, links, .. } = &mut *self.out;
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

    /// Decodes the message with this index, and returns its head.
    pub fn message(&mut self, index: usize) -> Result<i64> {
        let head = self.read(HEAD)?;
        self.escapes = head & ESCAPES != 0;
        let mut cursor = RowCursor::new(0, self.messages.start + index * self.program.routines[0].size, 1);
        loop {
            if self.source.is_overrun() {
                return Err(fault("a batch ends early"));
            }
            if self.rest_of_row(&mut cursor)? || cursor.next_row(&self.program.routines[cursor.routine]) {
                continue;
            }
            cursor = loop {
                match self.out.unfinished.pop() {
                    Some(Unfinished::Close(staged)) => self.close(staged)?,
                    Some(Unfinished::Resume(outer)) => break outer,
                    None => return Ok(head),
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
        store(&mut self.out.stage, at, size, bits);
        Ok(bits as usize)
    }

    #[inline]
    fn float(&mut self, column: u32, at: usize, size: usize, step: f64) -> Result<()> {
        if self.escapes && self.read(column + 1)? == 1 {
            return self.integer(column, at, size).map(drop);
        }
        let bits = float_bits(self.read(column + 2)?, step, size);
        store(&mut self.out.stage, at, size, bits);
        Ok(())
    }

    fn text(&mut self, column: u32, at: usize) -> Result<()> {
        let text = self.source.text(column, self.program, &mut self.left)?;
        let Workshop { blob, stage, links, .. } = &mut *self.out;
        let slot = &mut stage[at..at + 8];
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
}

/// Returns the bits of the float of `size` bytes that a number of steps stands for.
#[inline(always)]
pub(super) fn float_bits(steps: i64, step: f64, size: usize) -> u64 {
    let value = stepped(steps as f64, step, size);
    if size == 4 { (value as f32).to_bits().into() } else { value.to_bits() }
}

/// Writes the lowest `size` bytes of `bits` at position `at`.
#[inline(always)]
pub(super) fn store(stage: &mut [u8], at: usize, size: usize, bits: u64) {
    let bytes = bits.to_le_bytes();
    // Each arm copies a fixed number of bytes, and so compiles to one store and not to a call.
    match size {
        4 => stage[at..at + 4].copy_from_slice(&bytes[..4]),
        1 => stage[at] = bytes[0],
        2 => stage[at..at + 2].copy_from_slice(&bytes[..2]),
        _ => stage[at..at + 8].copy_from_slice(&bytes),
    }
}

/// Subtracts `weight` from `left`, or fails if there is not that much.
#[inline(always)]
pub(super) fn charge(left: &mut u64, weight: u64) -> Result<()> {
    *left = left.checked_sub(weight).ok_or_else(too_heavy)?;
    Ok(())
}

#[cold]
pub(super) fn outside() -> Error {
    fault("a value is outside its column or its form")
}

#[cold]
fn too_heavy() -> Error {
    Error::limit("the packet decodes to more bytes than the limit; see `Config::message_bytes`")
}
