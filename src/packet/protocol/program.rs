//! The program of a message type: its columns, and the operations that move a stored value to and from them.
//! The sender and the receiver run the same program.

use crate::packet::wire::column::ColumnType;

/// The column of the value that starts each message: its channel, plus [`ESCAPES`].
pub(crate) const HEAD: u32 = 0;
/// This bit of the head is set if a float in the message cannot be rounded. Each float with a step is then
/// preceded by a flag that says whether it is sent unrounded.
pub(crate) const ESCAPES: i64 = 256;
/// Each message counts for this many bytes against `Config::message_bytes`, on top of its content.
pub(crate) const MESSAGE_WEIGHT: u64 = 16;

/// The operation for one part of a row. That part lies `at` bytes into the row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WireOp {
    pub at: usize,
    /// The first of its columns, if it has any.
    pub column: u32,
    pub kind: WireOpKind,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum WireOpKind {
    Integer {
        size: usize,
        signed: bool,
    },
    /// A float has three columns: its bits, the escape flag, and the number of steps. A step of 0 means no
    /// rounding.
    Float {
        size: usize,
        index: usize,
        step: f64,
        inverse: f64,
        /// How far from a value the float that arrives may be.
        reach: f64,
    },
    /// A string has three columns: the number of an equal earlier string or 0, the length, and the bytes.
    Text,
    /// An enum or an option. The routines of its variants are consecutive, starting at `first`.
    Choice {
        size: usize,
        first: usize,
        variants: usize,
    },
    Array {
        routine: usize,
        len: usize,
    },
    Boxed {
        routine: usize,
    },
    List {
        routine: usize,
    },
}

/// The operations for one row: a message, an element, the value of a box, or a variant.
#[derive(Debug, Default)]
pub(crate) struct Routine {
    pub ops: Vec<WireOp>,
    pub size: usize,
    pub align: usize,
    pub levels: u32,
    /// The bytes that one row behind a pointer counts for against `Config::message_bytes`.
    pub weight: u64,
    /// Whether every operation is on an integer or a float.
    pub is_numbers: bool,
}

/// How the messages of one schema are taken apart. The first routine is that of a message.
#[derive(Debug, Default)]
pub(crate) struct Program {
    pub columns: Vec<ColumnType>,
    pub routines: Vec<Routine>,
    pub floats: usize,
}

impl Program {
    /// Sets the step of each float.
    pub fn set_steps(&mut self, steps: &[f64]) {
        for op in self.routines.iter_mut().flat_map(|routine| &mut routine.ops) {
            if let WireOpKind::Float { index, step, inverse, reach, .. } = &mut op.kind {
                (*step, *inverse, *reach) = (steps[*index], steps[*index].recip(), steps[*index] * 0.5);
            }
        }
    }

    /// Lets a float arrive slightly more than half a step away. A value that lies halfway between two steps is then
    /// rounded even if, as floats, both of those steps are a little further from it.
    pub fn round_ties(&mut self) {
        for op in self.routines.iter_mut().flat_map(|routine| &mut routine.ops) {
            if let WireOpKind::Float { step, reach, .. } = &mut op.kind {
                *reach = *step * 0.51;
            }
        }
    }
}

/// Returns the width of the column that holds the number of steps, for a float of `size` bytes.
pub(crate) const fn steps_width(size: usize) -> u32 {
    if size == 4 { 32 } else { 51 }
}

/// Returns the float that a number of steps stands for. An `f32` is widened to an `f64`.
#[inline(always)]
pub(crate) fn stepped(steps: f64, step: f64, size: usize) -> f64 {
    if size == 4 { f64::from((steps * step) as f32) } else { steps * step }
}

/// How far a routine has got through some rows. Both ends keep a list of these in place of recursion, so
/// that a deep message needs no more stack than a flat one.
#[derive(Clone, Copy)]
pub(crate) struct RowCursor {
    pub routine: usize,
    /// The index of the next operation for the current row.
    pub next_op: usize,
    /// Where the current row starts.
    pub row: usize,
    /// How many rows follow the current one.
    pub rows_after: usize,
}

impl RowCursor {
    /// Makes a cursor at the start of `len` rows. `len` is at least 1.
    #[inline(always)]
    pub fn new(routine: usize, row: usize, len: usize) -> RowCursor {
        RowCursor { routine, next_op: 0, row, rows_after: len - 1 }
    }

    /// Whether no operation is left in any row. `routine` is the cursor's own.
    #[inline(always)]
    pub fn is_finished(&self, routine: &Routine) -> bool {
        self.next_op == routine.ops.len() && self.rows_after == 0
    }

    /// Moves to the start of the next row. Returns false if there is none.
    #[inline(always)]
    pub fn next_row(&mut self, routine: &Routine) -> bool {
        let Some(rows_after) = self.rows_after.checked_sub(1) else { return false };
        *self = RowCursor { next_op: 0, row: self.row + routine.size, rows_after, ..*self };
        true
    }
}
