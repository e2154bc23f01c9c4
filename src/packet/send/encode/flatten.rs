//! Takes the blob of a message apart into cells, once, when it is pushed.

use super::cell::{Cell, Holds};
use crate::error::{Error, Result};
use crate::packet::protocol::Protocol;
use crate::packet::protocol::program::{
    ESCAPES, HEAD, MESSAGE_WEIGHT, Program, Routine, RowCursor, WireOp, WireOpKind, stepped, steps_width,
};
use crate::stored::Raw;

/// Appends the cells of a message, with channel 0 in its head. Returns the message's weight, or fails if that
/// is above `cap`. `suspended` is a buffer.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn flatten(
    protocol: &Protocol,
    blob: &[u8],
    cap: usize,
    cells: &mut Vec<Cell>,
    suspended: &mut Vec<RowCursor>,
) -> Result<u32> {
    let (program, start) = (&protocol.program, cells.len());
    let root = &program.routines[0];
    let raw = Raw { schema: &protocol.schema, bytes: blob, node: protocol.message, at: blob.len() - root.size };
    let weight = root.weight.saturating_add(MESSAGE_WEIGHT);
    let mut escapes = false;
    // A message that holds only numbers takes a fast path, unless one of them cannot be rounded.
    if root.is_numbers && weight <= cap as u64 {
        cells.push(Cell::number(HEAD, 0));
        if numbers(&root.ops, raw, cells) {
            return Ok(weight as u32);
        }
        cells.truncate(start);
        escapes = true;
    }
    let mut walk = Flattener { program, cells, suspended, left: cap as u64, escapes };
    loop {
        walk.push(HEAD, if walk.escapes { ESCAPES } else { 0 });
        let outcome = walk.charge(weight).and_then(|()| walk.message(&raw));
        let Err(stop) = outcome else { return Ok((cap as u64 - walk.left) as u32) };
        walk.cells.truncate(start);
        walk.suspended.clear();
        match stop {
            FlattenStop::NeedsEscapes => (walk.left, walk.escapes) = (cap as u64, true),
            FlattenStop::TooHeavy => return Err(too_heavy(cap)),
        }
    }
}

#[cold]
pub(crate) fn too_heavy(cap: usize) -> Error {
    Error::limit(format_args!("the message takes more than the limit of {cap} bytes; see `Config::message_bytes`"))
}

enum FlattenStop {
    NeedsEscapes,
    TooHeavy,
}

struct Flattener<'a> {
    program: &'a Program,
    cells: &'a mut Vec<Cell>,
    /// The rows to go on with once the current ones are finished, the innermost last.
    suspended: &'a mut Vec<RowCursor>,
    left: u64,
    escapes: bool,
}

impl Flattener<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn push(&mut self, column: u32, value: i64) {
        self.cells.push(Cell::number(column, value));
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn charge(&mut self, weight: u64) -> Result<(), FlattenStop> {
        self.left = self.left.checked_sub(weight).ok_or(FlattenStop::TooHeavy)?;
        Ok(())
    }

    /// Flattens the message whose root is `blob`.
    fn message(&mut self, blob: &Raw<'_>) -> Result<(), FlattenStop> {
        let routines = &self.program.routines[..];
        let (mut cursor, mut routine) = (RowCursor::new(0, blob.at, 1), &routines[0]);
        loop {
            let Some(op) = routine.ops.get(cursor.next_op) else {
                if !cursor.next_row(routine) {
                    let Some(outer) = self.suspended.pop() else { return Ok(()) };
                    (cursor, routine) = (outer, &routines[outer.routine]);
                }
                continue;
            };
            cursor.next_op += 1;
            let Some((inner, at, len)) = self.operation(op, Raw { at: cursor.row + op.at, ..*blob })? else { continue };
            if !self.simple_rows(&routines[inner], Raw { at, ..*blob }, len)? {
                if !cursor.is_finished(routine) {
                    self.suspended.push(cursor);
                }
                (cursor, routine) = (RowCursor::new(inner, at, len), &routines[inner]);
            }
        }
    }

    /// Runs one operation. If it leads to more rows, returns their routine, their position and their count.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn operation(&mut self, op: &WireOp, raw: Raw<'_>) -> Result<Option<(usize, usize, usize)>, FlattenStop> {
        match op.kind {
            WireOpKind::Float { size, step, .. } if self.escapes && step != 0.0 => self.flagged(op, raw, size),
            WireOpKind::Integer { .. } | WireOpKind::Float { .. } => {
                self.cells.push(number(op, raw).ok_or(FlattenStop::NeedsEscapes)?)
            }
            WireOpKind::Text => self.text(op.column, raw.text_bytes())?,
            WireOpKind::Choice { size, first, .. } => {
                let tag = integer(raw, size, false);
                self.push(op.column, tag);
                return Ok(Some((first + tag as usize, raw.at, 1)));
            }
            WireOpKind::Array { routine, len } => return Ok(Some((routine, raw.at, len))),
            WireOpKind::Boxed { routine } => {
                self.charge(self.program.routines[routine].weight)?;
                return Ok(Some((routine, raw.target(raw.node).at, 1)));
            }
            WireOpKind::List { routine } => {
                let len = raw.u32(4);
                self.push(op.column, len.into());
                self.charge(self.program.routines[routine].weight.saturating_mul(len.into()))?;
                return Ok(Some((routine, raw.target(raw.node).at, len as usize)));
            }
        }
        Ok(None)
    }

    /// Flattens `len` rows at once if they hold only numbers, or there are none. Returns whether it did.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn simple_rows(&mut self, routine: &Routine, first: Raw<'_>, len: usize) -> Result<bool, FlattenStop> {
        match routine.ops[..] {
            _ if !routine.is_numbers => return Ok(len == 0),
            [] => {}
            [WireOp { column, kind: WireOpKind::Integer { signed: false, .. }, .. }] if routine.size == 1 => {
                self.bytes(column, &first.bytes[first.at..first.at + len]);
            }
            _ if self.escapes => return Ok(len == 0),
            _ => {
                for row in 0..len {
                    if !numbers(&routine.ops, Raw { at: first.at + row * routine.size, ..first }, self.cells) {
                        return Err(FlattenStop::NeedsEscapes);
                    }
                }
            }
        }
        Ok(true)
    }

    fn bytes(&mut self, column: u32, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        self.cells.extend(words.iter().map(|&word| Cell {
            value: i64::from_le_bytes(word),
            column,
            holds: Holds::bytes(8),
        }));
        if !rest.is_empty() {
            let value = bytes
                .last_chunk()
                .map_or_else(|| short_word(rest), |&last| u64::from_le_bytes(last) >> (64 - 8 * rest.len()));
            self.cells.push(Cell { value: value.cast_signed(), column, holds: Holds::bytes(rest.len()) });
        }
    }

    #[cold]
    fn flagged(&mut self, op: &WireOp, raw: Raw<'_>, size: usize) {
        let rounded = number(op, raw);
        self.push(op.column + 1, rounded.is_none().into());
        self.cells.push(rounded.unwrap_or(Cell::number(op.column, integer(raw, size, false))));
    }

    fn text(&mut self, column: u32, text: &[u8]) -> Result<(), FlattenStop> {
        self.charge(text.len() as u64)?;
        let start = self.cells.len();
        self.cells.extend([Cell { value: 0, column, holds: Holds::TEXT }, Cell::number(column + 1, text.len() as i64)]);
        self.bytes(column + 2, text);
        let mix = |hash: i64, cell: &Cell| (hash.rotate_left(29) ^ cell.value).wrapping_mul(0x1e37_79b9_7f4a_7c15);
        self.cells[start].value = self.cells[start + 1..].iter().fold(i64::from(column) << 3, mix);
        Ok(())
    }
}

/// Appends the cells of a row of integers and floats. Returns false if a float cannot be rounded.
#[cfg_attr(not(debug_assertions), inline(always))]
fn numbers(ops: &[WireOp], row: Raw<'_>, cells: &mut Vec<Cell>) -> bool {
    for op in ops {
        let Some(cell) = number(op, Raw { at: row.at + op.at, ..row }) else { return false };
        cells.push(cell);
    }
    true
}

/// Returns the cell for an integer or a float, or `None` if a float cannot be rounded to its step.
#[cfg_attr(not(debug_assertions), inline(always))]
fn number(op: &WireOp, raw: Raw<'_>) -> Option<Cell> {
    let steps = match op.kind {
        WireOpKind::Float { size: 4, step, inverse, reach, .. } if step > 0.0 => {
            round(f32::from_le_bytes(raw.read(0)).into(), step, inverse, reach, 4)
        }
        WireOpKind::Integer { size, signed } => return Some(Cell::number(op.column, integer(raw, size, signed))),
        WireOpKind::Float { step, inverse, reach, .. } if step > 0.0 => {
            round(f64::from_le_bytes(raw.read(0)), step, inverse, reach, 8)
        }
        WireOpKind::Float { size, .. } => return Some(Cell::number(op.column, integer(raw, size, false))),
        _ => None,
    };
    steps.map(|steps| Cell::number(op.column + 2, steps))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn integer(raw: Raw<'_>, size: usize, signed: bool) -> i64 {
    match (size, signed) {
        (4, false) => u32::from_le_bytes(raw.read(0)).into(),
        (4, true) => i32::from_le_bytes(raw.read(0)).into(),
        (1, false) => u8::from_le_bytes(raw.read(0)).into(),
        (1, true) => i8::from_le_bytes(raw.read(0)).into(),
        (2, false) => u16::from_le_bytes(raw.read(0)).into(),
        (2, true) => i16::from_le_bytes(raw.read(0)).into(),
        _ => i64::from_le_bytes(raw.read(0)),
    }
}

/// Reads 1 to 7 bytes as a number. It uses overlapping reads, because the processor could not predict where a
/// loop ends.
#[cfg_attr(not(debug_assertions), inline(always))]
fn short_word(bytes: &[u8]) -> u64 {
    let byte = |at: usize| u64::from(bytes[at]) << (8 * at);
    let half = |&half: &[u8; 4]| u64::from(u32::from_le_bytes(half));
    let len = bytes.len();
    match bytes.first_chunk().zip(bytes.last_chunk()) {
        Some((first, last)) => half(first) | half(last) << (8 * (len - 4)),
        None => byte(0) | byte(len / 2) | byte(len - 1),
    }
}

/// Returns a number of steps that the receiver turns into a float within `reach` of `value`, or `None` if
/// there is no such number.
#[cfg_attr(not(debug_assertions), inline(always))]
fn round(value: f64, step: f64, inverse: f64, reach: f64, size: usize) -> Option<i64> {
    // Adding this constant rounds to a whole number, as the sum has no bits left for a fraction. That is
    // faster than `f64::round`, which is a function call on baseline x86-64.
    const WHOLE: f64 = (3u64 << 51) as f64;
    let bound = (1u64 << (steps_width(size) - 1)) as f64;
    let serves = |steps: f64| steps.abs() < bound && (stepped(steps, step, size) - value).abs() <= reach;
    let shifted = value * inverse + WHOLE;
    let nearest = shifted - WHOLE;
    if serves(nearest) {
        return Some(shifted.to_bits().wrapping_sub(WHOLE.to_bits()).cast_signed());
    }
    // Near a tie, the rounding error of the float type can make the other neighbour the closer one.
    let other = nearest + (value - nearest * step).signum();
    serves(other).then_some(other as i64)
}
