//! Reads the values of one column, in its form.

use crate::packet::wire::bits::BitReader;
use crate::packet::wire::codes::{read_header, read_plain, read_rice};
use crate::packet::wire::column::{ColumnForm, ColumnType, unzigzag};

/// How the next value is read. The forms are split into the cases that need few checks for each value.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Next {
    /// It is `base`.
    Constant,
    /// It is `base` plus a number of `bits` bits. Every such number up to `span` gives a value within the column.
    Offset,
    /// It is `base` plus the next digit of `number`.
    Digit,
    Plain,
    Rice,
    /// It is in the plain code, and the later values are differences.
    First,
    /// It is `base`, which is the previous value, plus a difference.
    Difference,
}

/// Reads the values of one column of one batch.
#[derive(Clone, Copy)]
pub(crate) struct ColumnReader {
    next: Next,
    column: ColumnType,
    /// The bits of a range's number, or the parameter of the Rice code.
    bits: u32,
    base: i64,
    span: u64,
    /// The column's values run from `least` to `extent` above it.
    least: i64,
    extent: u64,
    /// How many digits a number of a range has, and how many are unread. `number` holds the unread ones.
    digits: u8,
    digits_left: u8,
    number: u64,
}

impl ColumnReader {
    /// Makes the reader for a column of a plain batch.
    pub fn plain(column: ColumnType) -> ColumnReader {
        let extent = !u64::MAX.unbounded_shl(column.width);
        let least = if column.signed { unzigzag(extent) } else { 0 };
        let next = if column.signed || column.width > column.piece.min(32) { Next::Plain } else { Next::Offset };
        let (bits, span) = (column.width, extent);
        ColumnReader { next, column, bits, base: 0, span, least, extent, digits: 1, digits_left: 0, number: 0 }
    }

    /// Reads a column's header. Returns `None` if the header is not valid.
    pub fn start(column: ColumnType, input: &mut BitReader<'_>) -> Option<ColumnReader> {
        let plain = ColumnReader::plain(column);
        Some(match read_header(column, input)? {
            ColumnForm::Plain => plain,
            ColumnForm::Constant(base) => ColumnReader { next: Next::Constant, base, ..plain },
            ColumnForm::Range { min, span, digits, bits } => {
                let is_within = span <= plain.extent - min.wrapping_sub(plain.least).cast_unsigned();
                let next = if digits == 1 && bits <= 32 && is_within { Next::Offset } else { Next::Digit };
                ColumnReader { next, bits, base: min, span, digits: digits as u8, ..plain }
            }
            ColumnForm::Values(bits) => ColumnReader { next: Next::Rice, bits, ..plain },
            ColumnForm::Differences(bits) => ColumnReader { next: Next::First, bits, ..plain },
        })
    }

    /// Reads a value. Returns `None` if the value lies outside the range of its form or its column.
    #[inline(always)]
    pub fn read(&mut self, input: &mut BitReader<'_>) -> Option<i64> {
        let value = match self.next {
            Next::Constant => return Some(self.base),
            Next::Offset => {
                let offset = input.take_short(self.bits);
                return (offset <= self.span).then(|| self.base.wrapping_add_unsigned(offset));
            }
            Next::Digit => {
                if self.digits_left == 0 {
                    (self.digits_left, self.number) = (self.digits, input.take(self.bits));
                }
                self.digits_left -= 1;
                let mut digit = self.number;
                if self.digits_left != 0 {
                    // When a number has several digits, both it and the base are below 2^32.
                    let (number, base) = (self.number as u32, self.span as u32 + 1);
                    (digit, self.number) = ((number % base).into(), (number / base).into());
                }
                (digit <= self.span).then(|| self.base.wrapping_add_unsigned(digit))?
            }
            Next::Plain => return Some(self.column.value(read_plain(self.column, input))),
            Next::Rice => {
                let magnitude = read_rice(self.bits, input)?;
                return (magnitude <= self.extent).then(|| self.column.value(magnitude));
            }
            Next::First => {
                (self.next, self.base) = (Next::Difference, self.column.value(read_plain(self.column, input)));
                return Some(self.base);
            }
            Next::Difference => {
                self.base = self.base.wrapping_add(unzigzag(read_rice(self.bits, input)?));
                self.base
            }
        };
        (value.wrapping_sub(self.least).cast_unsigned() <= self.extent).then_some(value)
    }
}
