//! Writes the values of one column, in its form.

use std::hint::select_unpredictable;

use super::cell::{Cell, Holds, for_run};
use crate::packet::wire::bits::BitWriter;
use crate::packet::wire::codes::{write_header, write_plain, write_rice};
use crate::packet::wire::column::{ColumnForm, ColumnType, fold_sign};

/// Writes the values of one column of one batch. Where it can, it runs the same code for several forms with
/// different parameters, because the processor cannot predict which form comes next.
#[derive(Clone, Copy)]
pub(crate) struct ColumnWriter {
    column: ColumnType,
    form: ColumnForm,
    stage: WriterStage,
    /// This is subtracted from each value. It is the minimum of a range, or the previous value.
    origin: i64,
    /// A mask that is all ones if each value becomes the next origin, and zero otherwise.
    follows: i64,
    sign: u32,
    /// The width of one number of a range, or the Rice parameter.
    bits: u32,
    digits: u32,
    digits_left: u32,
    base: u64,
    /// The place value of the latest digit in the number that is being built.
    scale: u64,
    /// The bit position in the stream of the number that is being built.
    position: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WriterStage {
    Header,
    Plain,
    Constant,
    Digits,
    Rice,
}

impl ColumnWriter {
    /// Makes a writer. `form` is `None` in a plain batch, whose columns have no headers.
    pub fn new(column: ColumnType, form: Option<ColumnForm>) -> ColumnWriter {
        let (stage, sign) =
            (if form.is_some() { WriterStage::Header } else { WriterStage::Plain }, column.signed.into());
        let (origin, follows, bits, digits, digits_left, base, scale, position) = Default::default();
        let form = form.unwrap_or_default();
        ColumnWriter { column, form, stage, origin, follows, sign, bits, digits, digits_left, base, scale, position }
    }

    /// Writes the first of `cells`, or the run of bytes that it starts. Returns how many cells were written,
    /// which is 0 if only the column's header was.
    #[inline(always)]
    pub fn write(&mut self, cells: &[Cell], out: &mut BitWriter<'_>) -> usize {
        if self.stage == WriterStage::Constant {
            return 1;
        }
        if self.stage == WriterStage::Rice {
            let (mut origin, ColumnWriter { follows, sign, bits, .. }) = (self.origin, *self);
            let count = for_run(cells, |value| {
                write_rice(bits, fold_sign(value.wrapping_sub(origin), sign), out);
                origin = value & follows;
            });
            self.origin = origin;
            return count;
        }
        if self.stage == WriterStage::Digits {
            let ColumnWriter { origin, bits, digits, base, mut digits_left, mut scale, mut position, .. } = *self;
            let count = if cells[0].holds == Holds::NUMBER {
                let opens = digits_left == 0;
                position = select_unpredictable(opens, out.position, position);
                scale = select_unpredictable(opens, 1, scale.wrapping_mul(base));
                digits_left = select_unpredictable(opens, digits, digits_left) - 1;
                out.position += select_unpredictable(opens, bits as usize, 0);
                out.add_at(position, cells[0].value.wrapping_sub(origin).cast_unsigned() * scale);
                1
            } else {
                // In a run of bytes, new numbers start at regular intervals, so this branch is predictable.
                let mut number = 0;
                let count = for_run(cells, |value| {
                    scale = scale.wrapping_mul(base);
                    if digits_left == 0 {
                        out.add_at(position, number);
                        (position, number, scale, digits_left) = (out.position, 0, 1, digits);
                        out.position += bits as usize;
                    }
                    (number, digits_left) =
                        (number + value.wrapping_sub(origin).cast_unsigned() * scale, digits_left - 1);
                });
                out.add_at(position, number);
                count
            };
            (self.digits_left, self.scale, self.position) = (digits_left, scale, position);
            return count;
        }
        // The call gets a copy of the stream, so that the fields of `out` can stay in registers.
        let mut copy = out.reborrow();
        let count = self.write_slowly(cells, &mut copy);
        out.position = copy.position;
        count
    }

    /// Writes the column's header or plain values, and returns how many cells were written.
    #[inline(never)]
    fn write_slowly(&mut self, cells: &[Cell], out: &mut BitWriter<'_>) -> usize {
        let column = self.column;
        if self.stage == WriterStage::Plain {
            return for_run(cells, |value| write_plain(column, column.magnitude(value), out));
        }
        write_header(column, self.form, out);
        match self.form {
            ColumnForm::Plain => self.stage = WriterStage::Plain,
            ColumnForm::Constant(_) => self.stage = WriterStage::Constant,
            ColumnForm::Range { min, span, digits, bits } => {
                *self = ColumnWriter {
                    stage: WriterStage::Digits,
                    origin: min,
                    base: span.wrapping_add(1),
                    digits,
                    bits,
                    ..*self
                };
            }
            ColumnForm::Values(bits) => (self.stage, self.bits) = (WriterStage::Rice, bits),
            ColumnForm::Differences(bits) => {
                let (first, rest) = cells[0].split_first();
                write_plain(column, column.magnitude(first), out);
                *self = ColumnWriter { stage: WriterStage::Rice, origin: first, follows: -1, sign: 1, bits, ..*self };
                if let Some(rest) = rest {
                    self.write(&[rest], out);
                }
                return 1;
            }
        }
        0
    }
}
