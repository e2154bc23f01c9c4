//! Takes the blob of a message apart into cells, once, when it is pushed.
//!
//! The walk recurses, so inlining is not forced in a dev build, where it makes frames of several KB.

use super::cell::{Cell, Holds};
use super::program::{ESCAPES, HEAD, Kind, MESSAGE_WEIGHT, Op, Program, Routine, stepped, steps_width};
use super::protocol::Protocol;
use crate::error::{Error, Result};
use crate::stored::Raw;

/// Appends the cells of a message on channel 0, and returns its weight against `cap`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn flatten(protocol: &Protocol, blob: &[u8], cap: usize, cells: &mut Vec<Cell>) -> Result<u32> {
    let (program, start) = (&protocol.program, cells.len());
    let root = &program.routines[0];
    let raw = Raw { schema: &protocol.schema, bytes: blob, node: protocol.message, at: blob.len() - root.size };
    let weight = root.weight.saturating_add(MESSAGE_WEIGHT);
    let mut escapes = false;
    // A message that is all numbers needs no walk, unless one of them cannot be rounded.
    if root.is_numbers && weight <= cap as u64 {
        cells.push(Cell::number(HEAD, 0));
        if numbers(&root.ops, raw, cells) {
            return Ok(weight as u32);
        }
        cells.truncate(start);
        escapes = true;
    }
    let mut walk = Walk { program, cells, left: cap as u64, escapes };
    loop {
        walk.push(HEAD, if walk.escapes { ESCAPES } else { 0 });
        let outcome = walk.charge(weight).and_then(|()| walk.any_row(root, &raw, raw.at));
        let Err(stop) = outcome else { return Ok((cap as u64 - walk.left) as u32) };
        walk.cells.truncate(start);
        match stop {
            Stop::NeedsEscapes => (walk.left, walk.escapes) = (cap as u64, true),
            Stop::TooHeavy => return Err(too_heavy(cap)),
        }
    }
}

#[cold]
pub(super) fn too_heavy(cap: usize) -> Error {
    Error::limit(format_args!("the message takes more than the limit of {cap} bytes; see `Config::message_bytes`"))
}

enum Stop {
    NeedsEscapes,
    TooHeavy,
}

struct Walk<'a> {
    program: &'a Program,
    cells: &'a mut Vec<Cell>,
    left: u64,
    escapes: bool,
}

impl<'a> Walk<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn push(&mut self, column: u32, value: i64) {
        self.cells.push(Cell::number(column, value));
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn charge(&mut self, weight: u64) -> Result<(), Stop> {
        self.left = self.left.checked_sub(weight).ok_or(Stop::TooHeavy)?;
        Ok(())
    }

    /// Rows behind a pointer.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn block(&mut self, routine: &'a Routine, blob: &Raw<'_>, at: usize, len: usize) -> Result<(), Stop> {
        self.charge(routine.weight.saturating_mul(len as u64))?;
        self.rows(routine, blob, at, len)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn rows(&mut self, routine: &'a Routine, blob: &Raw<'_>, at: usize, len: usize) -> Result<(), Stop> {
        match routine.ops[..] {
            [] => {}
            [Op { column, kind: Kind::Integer { signed: false, .. }, .. }] if routine.size == 1 => {
                self.bytes(column, &blob.bytes[at..at + len]);
            }
            _ => {
                for row in 0..len {
                    self.row(routine, blob, at + row * routine.size)?;
                }
            }
        }
        Ok(())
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

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn row(&mut self, routine: &'a Routine, blob: &Raw<'_>, row: usize) -> Result<(), Stop> {
        if !routine.is_numbers || self.escapes {
            return self.any_row(routine, blob, row);
        }
        if numbers(&routine.ops, Raw { at: row, ..*blob }, self.cells) { Ok(()) } else { Err(Stop::NeedsEscapes) }
    }

    fn any_row(&mut self, routine: &'a Routine, blob: &Raw<'_>, mut row: usize) -> Result<(), Stop> {
        let (routines, mut ops) = (&self.program.routines, routine.ops.iter());
        while let Some(op) = ops.next() {
            let (raw, column) = (Raw { at: row + op.at, ..*blob }, op.column);
            match op.kind {
                Kind::Float { size, step, .. } if self.escapes && step != 0.0 => self.flagged(op, raw, size),
                Kind::Integer { .. } | Kind::Float { .. } => {
                    self.cells.push(number(op, raw).ok_or(Stop::NeedsEscapes)?)
                }
                Kind::Text => self.text(column, raw.text_bytes())?,
                Kind::Choice { size, first, .. } => {
                    let tag = integer(raw, size, false);
                    self.push(column, tag);
                    let variant = &routines[first + tag as usize];
                    match ops.len() {
                        // No call is needed for the usual message, which is an enum.
                        0 => (ops, row) = (variant.ops.iter(), raw.at),
                        _ => self.row(variant, blob, raw.at)?,
                    }
                }
                Kind::Array { routine, len } => self.rows(&routines[routine], blob, raw.at, len)?,
                Kind::Boxed { routine } => self.block(&routines[routine], blob, raw.target(raw.node).at, 1)?,
                Kind::List { routine } => {
                    self.push(column, raw.u32(4).into());
                    self.block(&routines[routine], blob, raw.target(raw.node).at, raw.u32(4) as usize)?;
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn flagged(&mut self, op: &Op, raw: Raw<'_>, size: usize) {
        let rounded = number(op, raw);
        self.push(op.column + 1, rounded.is_none().into());
        self.cells.push(rounded.unwrap_or(Cell::number(op.column, integer(raw, size, false))));
    }

    fn text(&mut self, column: u32, text: &[u8]) -> Result<(), Stop> {
        self.charge(text.len() as u64)?;
        let start = self.cells.len();
        self.cells.extend([Cell { value: 0, column, holds: Holds::TEXT }, Cell::number(column + 1, text.len() as i64)]);
        self.bytes(column + 2, text);
        let mix = |hash: i64, cell: &Cell| (hash.rotate_left(29) ^ cell.value).wrapping_mul(0x1e37_79b9_7f4a_7c15);
        self.cells[start].value = self.cells[start + 1..].iter().fold(i64::from(column) << 3, mix);
        Ok(())
    }
}

/// Appends the cells of a row of integers and floats, or stops at one that cannot be rounded.
#[cfg_attr(not(debug_assertions), inline(always))]
fn numbers(ops: &[Op], row: Raw<'_>, cells: &mut Vec<Cell>) -> bool {
    for op in ops {
        let Some(cell) = number(op, Raw { at: row.at + op.at, ..row }) else { return false };
        cells.push(cell);
    }
    true
}

/// The cell of an integer or a float, unless it cannot be rounded to its step.
#[cfg_attr(not(debug_assertions), inline(always))]
fn number(op: &Op, raw: Raw<'_>) -> Option<Cell> {
    let steps = match op.kind {
        Kind::Float { size: 4, step, inverse, .. } if step > 0.0 => {
            round(f32::from_le_bytes(raw.read(0)).into(), step, inverse, 4)
        }
        Kind::Integer { size, signed } => return Some(Cell::number(op.column, integer(raw, size, signed))),
        Kind::Float { step, inverse, .. } if step > 0.0 => round(f64::from_le_bytes(raw.read(0)), step, inverse, 8),
        Kind::Float { size, .. } => return Some(Cell::number(op.column, integer(raw, size, false))),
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

/// From 1 to 7 bytes as a number, read in parts that overlap, as a loop would end unpredictably.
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

/// A number of steps that the receiver turns into a float within half a step of `value`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn round(value: f64, step: f64, inverse: f64, size: usize) -> Option<i64> {
    // Adding this leaves no bits for a fraction. `f64::round` is a call on baseline x86-64.
    const WHOLE: f64 = (3u64 << 51) as f64;
    let bound = (1u64 << (steps_width(size) - 1)) as f64;
    let serves = |steps: f64| steps.abs() < bound && (stepped(steps, step, size) - value).abs() <= step * 0.5;
    let shifted = value * inverse + WHOLE;
    let nearest = shifted - WHOLE;
    if serves(nearest) {
        return Some(shifted.to_bits().wrapping_sub(WHOLE.to_bits()).cast_signed());
    }
    // Near a tie, the error of the float itself can favour the other neighbour.
    let other = nearest + (value - nearest * step).signum();
    serves(other).then_some(other as i64)
}
