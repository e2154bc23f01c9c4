//! Messages that each give one number to the same columns, as those of a plain struct or of one
//! variant do. They are taken a column at a time, with its state in registers.

use super::bits::{BitWriter, Code};
use super::cell::{Cell, Holds};
use super::coder::{plain_code, rice_code, write_header};
use super::form::{Column, Form, fold_sign, zigzag};

/// The cells of such messages, a row for each.
#[derive(Clone, Copy)]
pub(super) struct Grid<'a> {
    cells: &'a [Cell],
    width: usize,
    rows: usize,
}

impl<'a> Grid<'a> {
    /// A few rows would not repay setting up each column.
    const MIN_ROWS: usize = 4;

    /// These messages as a grid, if they are one. Any are that have `known_width` cells each.
    #[inline(always)]
    pub fn of(cells: &'a [Cell], messages: u32, known_width: Option<usize>) -> Option<Grid<'a>> {
        let rows = messages as usize;
        if rows < Self::MIN_ROWS || !cells.len().is_multiple_of(rows) {
            return None;
        }
        let width = cells.len() / rows;
        let (first, rest) = cells.split_at(width);
        // A column holds one kind of cell, so equal columns make the later rows numbers too.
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

    /// The values of a column. `step_by` compiles to a longer loop.
    #[inline(always)]
    pub fn column(self, mut index: usize) -> impl Iterator<Item = i64> + Clone + 'a {
        std::iter::from_fn(move || {
            let value = self.cells.get(index)?.value;
            index += self.width;
            Some(value)
        })
    }
}

/// Writes the bits that a [`Writer`](super::coder::Writer) for each column would. If a value
/// takes more than 64, it writes nothing and returns false.
#[inline(always)]
pub(super) fn write_grid(
    grid: Grid<'_>,
    forms: impl Iterator<Item = (Column, Option<Form>)> + Clone,
    codes: &mut Vec<Code>,
    out: &mut BitWriter<'_>,
) -> bool {
    let takes_bits = |form: Option<Form>| !matches!(form, Some(Form::Constant(_)));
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

/// Puts a code for each value `stride` apart in `codes`, and returns the greatest length.
#[inline(always)]
fn encode(column: Column, form: Form, mut values: impl Iterator<Item = i64>, codes: &mut [Code], stride: usize) -> u32 {
    let (mut longest, mut at) = (0, 0);
    let mut put = |at: &mut usize, code: Code| (codes[*at], longest, *at) = (code, longest.max(code.len), *at + stride);
    match form {
        Form::Constant(_) => {}
        Form::Plain => {
            for value in values {
                put(&mut at, plain_code(column, column.magnitude(value)));
            }
        }
        Form::Values(parameter) => {
            for value in values {
                put(&mut at, rice_code(parameter, fold_sign(value, column.signed.into())));
            }
        }
        Form::Differences(parameter) => {
            let mut last = values.next().unwrap_or(0);
            put(&mut at, plain_code(column, column.magnitude(last)));
            for value in values {
                put(&mut at, rice_code(parameter, zigzag(value.wrapping_sub(last))));
                last = value;
            }
        }
        Form::Range { min, span, digits, bits } => {
            // The code of the first digit stands for the whole number.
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
