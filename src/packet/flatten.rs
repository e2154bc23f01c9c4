//! Takes the blob of a message apart into cells, once, when it is pushed.

use super::program::{ESCAPES, HEAD, Kind, MESSAGE_WEIGHT, Op, Program, Routine, stepped, steps_width};
use super::protocol::Protocol;
use crate::error::{Error, Result};
use crate::value::Raw;

/// One value for one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cell {
    pub value: i64,
    pub column: u32,
    /// Not 0 at the start of a string, whose hash is the value: how many cells spell it out next.
    pub spelling: u32,
}

/// Calls `each` with the value of the first cell, and of those after it that are of the same
/// column. Returns how many there were.
#[inline(always)]
pub(super) fn for_run(cells: &[Cell], mut each: impl FnMut(i64)) -> usize {
    let (mut cell, mut count) = (&cells[0], 0);
    loop {
        each(cell.value);
        count += 1;
        match cells.get(count) {
            Some(next) if next.column == cell.column => cell = next,
            _ => return count,
        }
    }
}

/// Appends the cells of a message on channel 0, and returns its weight against `cap`.
#[inline(always)]
pub(super) fn flatten(protocol: &Protocol, blob: &[u8], cap: usize, cells: &mut Vec<Cell>) -> Result<u32> {
    let (program, start) = (&protocol.program, cells.len());
    let root = &program.routines[0];
    let raw = Raw { schema: &protocol.schema, bytes: blob, node: protocol.message, at: blob.len() - root.size };
    let mut walk = Walk { program, cells, left: cap as u64, escapes: false };
    loop {
        walk.push(HEAD, if walk.escapes { ESCAPES } else { 0 });
        let outcome = walk.charge(MESSAGE_WEIGHT).and_then(|()| walk.block(root, &raw, raw.at, 1));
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

impl Walk<'_> {
    #[inline(always)]
    fn push(&mut self, column: u32, value: i64) {
        self.cells.push(Cell { value, column, spelling: 0 });
    }

    #[inline(always)]
    fn charge(&mut self, weight: u64) -> Result<(), Stop> {
        self.left = self.left.checked_sub(weight).ok_or(Stop::TooHeavy)?;
        Ok(())
    }

    /// Rows behind a pointer.
    #[inline(always)]
    fn block(&mut self, routine: &Routine, blob: &Raw<'_>, at: usize, len: usize) -> Result<(), Stop> {
        self.charge(routine.weight.saturating_mul(len as u64))?;
        self.rows(routine, blob, at, len)
    }

    #[inline(always)]
    fn rows(&mut self, routine: &Routine, blob: &Raw<'_>, at: usize, len: usize) -> Result<(), Stop> {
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
        self.cells.extend(bytes.iter().map(|&byte| Cell { value: byte.into(), column, spelling: 0 }));
    }

    fn row(&mut self, routine: &Routine, blob: &Raw<'_>, row: usize) -> Result<(), Stop> {
        let routines = &self.program.routines;
        for op in &routine.ops {
            let (raw, column) = (Raw { at: row + op.at, ..*blob }, op.column);
            match op.kind {
                Kind::Integer { size, signed } => self.push(column, integer(raw, size, signed)),
                Kind::Float { size, step: 0.0, .. } => self.push(column, integer(raw, size, false)),
                Kind::Float { size: 4, step, inverse, .. } => {
                    self.float(column, round(f32::from_bits(raw.u32(0)).into(), step, inverse, 4), raw, 4)?;
                }
                Kind::Float { step, inverse, .. } => {
                    self.float(column, round(f64::from_le_bytes(raw.read(0)), step, inverse, 8), raw, 8)?;
                }
                Kind::Text => self.text(column, raw.text_bytes())?,
                Kind::Choice { size, first, .. } => {
                    let tag = integer(raw, size, false);
                    self.push(column, tag);
                    self.row(&routines[first + tag as usize], blob, raw.at)?;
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

    #[inline(always)]
    fn float(&mut self, column: u32, steps: Option<i64>, raw: Raw<'_>, size: usize) -> Result<(), Stop> {
        match steps {
            Some(steps) if !self.escapes => self.push(column + 2, steps),
            _ if !self.escapes => return Err(Stop::NeedsEscapes),
            _ => self.flagged(column, steps, integer(raw, size, false)),
        }
        Ok(())
    }

    #[cold]
    fn flagged(&mut self, column: u32, steps: Option<i64>, bits: i64) {
        self.push(column + 1, steps.is_none().into());
        self.push(if steps.is_some() { column + 2 } else { column }, steps.unwrap_or(bits));
    }

    fn text(&mut self, column: u32, text: &[u8]) -> Result<(), Stop> {
        self.charge(text.len() as u64)?;
        let mix = |hash: u64, &byte: &u8| (hash.rotate_left(5) ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = text.iter().fold(mix(column.into(), &0), mix);
        self.cells.push(Cell { value: hash.cast_signed(), column, spelling: text.len() as u32 + 1 });
        self.push(column + 1, text.len() as i64);
        self.bytes(column + 2, text);
        Ok(())
    }
}

#[inline(always)]
fn integer(raw: Raw<'_>, size: usize, signed: bool) -> i64 {
    let bits: u64 = match size {
        4 => raw.u32(0).into(),
        1 => u8::from_le_bytes(raw.read(0)).into(),
        2 => u16::from_le_bytes(raw.read(0)).into(),
        _ => u64::from_le_bytes(raw.read(0)),
    };
    let unused = if signed { 64 - 8 * size } else { 0 };
    bits.cast_signed() << unused >> unused
}

/// A number of steps that the receiver turns into a float within half a step of `value`.
#[inline(always)]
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
