//! A fast path for messages that all have one number in each of the same columns, as those of a plain struct
//! or of a single variant do. Such messages form a grid, which is processed one column at a time so that the
//! column's state stays in registers.

use super::cell::{Cell, Holds};
use crate::packet::wire::bits::{BitWriter, Code};
use crate::packet::wire::codes::{plain_code, rice_code, write_header};
use crate::packet::wire::column::{ColumnForm, ColumnType, fold_sign, zigzag};

/// The cells of messages that form a grid. Each message is one row.
#[derive(Clone, Copy)]
pub(crate) struct Grid<'a> {
    cells: &'a [Cell],
    width: usize,
    rows: usize,
}

impl<'a> Grid<'a> {
    /// With fewer rows than this, setting up each column costs more than it saves.
    const MIN_ROWS: usize = 4;

    /// Returns these messages as a grid, if they form one. Messages of `known_width` cells each always form a
    /// grid.
    #[inline(always)]
    pub fn of(cells: &'a [Cell], messages: u32, known_width: Option<usize>) -> Option<Grid<'a>> {
        let rows = messages as usize;
        if rows < Self::MIN_ROWS || !cells.len().is_multiple_of(rows) {
            return None;
        }
        let width = cells.len() / rows;
        let (first, rest) = cells.split_at(width);
        // A column holds only one kind of cell. So if the first row is all numbers, then so is every row that
        // has the same columns.
        let is_grid = known_width == Some(width)
            || first.iter().all(|cell| cell.holds == Holds::NUMBER)
                && first.is_sorted_by(|a, b| a.column < b.column)
                && rest.iter().zip(cells).all(|(a, b)| a.column == b.column);
        is_grid.then_some(Grid { cells, width, rows })
    }

    #[inline(always)]
    pub fn first_row(self) -> &'a [Cell] {
        &self.cells[..self.width]
    }

    /// Returns the values of one column. This does not use `step_by`, which compiles to a slower loop.
    #[inline(always)]
    pub fn column(self, mut index: usize) -> impl Iterator<Item = i64> + Clone + 'a {
        std::iter::from_fn(move || {
            let value = self.cells.get(index)?.value;
            index += self.width;
            Some(value)
        })
    }
}

/// Writes the same bits as a [`ColumnWriter`](super::column_writer::ColumnWriter) for each column would. If
/// any value takes more than 64 bits, it writes nothing and returns false.
#[inline(always)]
pub(crate) fn write_grid(
    grid: Grid<'_>,
    forms: impl Iterator<Item = (ColumnType, Option<ColumnForm>)> + Clone,
    codes: &mut Vec<Code>,
    out: &mut BitWriter<'_>,
) -> bool {
    let takes_bits = |form: Option<ColumnForm>| !matches!(form, Some(ColumnForm::Constant(_)));
    let width = forms.clone().filter(|&(_, form)| takes_bits(form)).count();
    codes.resize(width * grid.rows, Code::default());
    let varying = forms.clone().enumerate().filter(|&(_, (_, form))| takes_bits(form));
    for (place, (index, (column, form))) in varying.enumerate() {
        if encode(column, form.unwrap_or_default(), grid.column(index), &mut codes[place..], width) > 64 {
            return false;
        }
    }
    let mut rest = codes.iter();
    for (column, form) in forms {
        if let Some(form) = form {
            write_header(column, form, out);
        }
        if takes_bits(form)
            && let Some(code) = rest.next()
        {
            out.put(code.bits, code.len);
        }
    }
    out.put_all(rest.as_slice());
    true
}

/// Encodes one column into every `stride`th element of `codes`. Returns the length of the longest code.
#[inline(always)]
fn encode(
    column: ColumnType,
    form: ColumnForm,
    mut values: impl Iterator<Item = i64>,
    codes: &mut [Code],
    stride: usize,
) -> u32 {
    let (mut longest, mut at) = (0, 0);
    let mut put = |at: &mut usize, code: Code| (codes[*at], longest, *at) = (code, longest.max(code.len), *at + stride);
    match form {
        ColumnForm::Constant(_) => {}
        ColumnForm::Plain => {
            for value in values {
                put(&mut at, plain_code(column, column.magnitude(value)));
            }
        }
        ColumnForm::Values(parameter) => {
            for value in values {
                put(&mut at, rice_code(parameter, fold_sign(value, column.signed.into())));
            }
        }
        ColumnForm::Differences(parameter) => {
            let mut last = values.next().unwrap_or(0);
            put(&mut at, plain_code(column, column.magnitude(last)));
            for value in values {
                put(&mut at, rice_code(parameter, zigzag(value.wrapping_sub(last))));
                last = value;
            }
        }
        ColumnForm::Range { min, span, digits, bits } => {
            // The code of the first digit holds the whole number, and the other digits get empty codes.
            while let Some(value) = values.next() {
                let (mut first, mut number, mut scale) = (at, value.wrapping_sub(min).cast_unsigned(), 1);
                at += stride;
                for _ in 1..digits {
                    let Some(value) = values.next() else { break };
                    scale *= span + 1;
                    number += value.wrapping_sub(min).cast_unsigned() * scale;
                    put(&mut at, Code::default());
                }
                put(&mut first, Code { bits: number, len: bits });
            }
        }
    }
    longest
}
