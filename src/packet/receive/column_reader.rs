//! Reads the values of one column, in its form.

use crate::packet::wire::bits::BitReader;
use crate::packet::wire::codes::{read_header, read_plain, read_rice};
use crate::packet::wire::column::{ColumnForm, ColumnType, unzigzag};

/// How the next value is read. The forms are split into cases that need few checks for each value.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Next {
    /// The column's header comes first.
    Header,
    Plain,
    /// It is `base`.
    Constant,
    /// It is `base` plus a number of at most 32 bits, and any up to `span` gives a value within the column.
    Offset,
    /// The same, but the offset is the next digit of such a number.
    Digit,
    /// It is of a range that is wider, or that does not lie within the column.
    AnyRange,
    Rice,
    SignedRice,
    /// It is `base`, which is the previous value, plus a difference.
    Difference,
}

/// Reads the values of one column of a batch.
#[derive(Clone, Copy)]
pub(crate) struct ColumnReader {
    next: Next,
    column: ColumnType,
    /// The column's values run from `least` to `extent` above it.
    least: i64,
    extent: u64,
    /// The bits of a range's number, or the parameter of the Rice code.
    bits: u32,
    base: i64,
    span: u64,
    /// How many digits a number of a range has, and how many are unread. `number` holds the unread ones.
    digits: u8,
    digits_left: u8,
    number: u32,
}

impl ColumnReader {
    pub fn new(column: ColumnType) -> ColumnReader {
        let extent = !u64::MAX.unbounded_shl(column.width);
        let least = if column.signed { unzigzag(extent) } else { 0 };
        let (bits, base, span, digits, digits_left, number) = Default::default();
        ColumnReader { next: Next::Header, column, least, extent, bits, base, span, digits, digits_left, number }
    }

    /// Prepares for a batch. Only a batch with forms has headers.
    #[inline(always)]
    pub fn restart(&mut self, is_plain: bool) {
        self.next = if is_plain { Next::Plain } else { Next::Header };
    }

    /// Reads a value, after the header if it is the first. Returns `None` if either is not valid.
    #[inline(always)]
    pub fn read(&mut self, input: &mut BitReader<'_>) -> Option<i64> {
        Some(match self.next {
            Next::Plain => self.column.value(read_plain(self.column, input)),
            Next::Constant => self.base,
            Next::Offset => self.offset(input.take_short(self.bits))?,
            Next::Digit => {
                let digit = self.digit(input);
                self.offset(digit)?
            }
            Next::Rice => self.magnitude(input)?.cast_signed(),
            Next::SignedRice => unzigzag(self.magnitude(input)?),
            Next::Difference => {
                self.base = self.base.wrapping_add(unzigzag(read_rice(self.bits, input)?));
                self.within(self.base)?
            }
            Next::Header | Next::AnyRange => {
                // The copy lets the caller's reader stay in registers.
                let mut copy = input.clone();
                let value = self.read_seldom(&mut copy)?;
                input.catch_up(&copy);
                value
            }
        })
    }

    #[cold]
    #[inline(never)]
    fn read_seldom(&mut self, input: &mut BitReader<'_>) -> Option<i64> {
        if self.next == Next::Header {
            self.start(read_header(self.column, input)?);
        }
        match self.next {
            Next::Difference => {
                self.base = self.column.value(read_plain(self.column, input));
                Some(self.base)
            }
            Next::AnyRange => {
                let offset = if self.digits == 1 { input.take(self.bits) } else { self.digit(input) };
                self.within(self.offset(offset)?)
            }
            _ => self.read(input),
        }
    }

    #[inline(always)]
    fn magnitude(&self, input: &mut BitReader<'_>) -> Option<u64> {
        read_rice(self.bits, input).filter(|&magnitude| magnitude <= self.extent)
    }

    #[inline(always)]
    fn start(&mut self, form: ColumnForm) {
        match form {
            ColumnForm::Plain => self.next = Next::Plain,
            ColumnForm::Constant(value) => (self.next, self.base) = (Next::Constant, value),
            ColumnForm::Range { min, span, digits, bits } => {
                (self.base, self.span, self.bits, self.digits, self.digits_left) = (min, span, bits, digits as u8, 0);
                self.next = match digits {
                    _ if bits > 32 || span > self.extent - min.wrapping_sub(self.least).cast_unsigned() => {
                        Next::AnyRange
                    }
                    1 => Next::Offset,
                    _ => Next::Digit,
                };
            }
            ColumnForm::Values(parameter) if self.column.signed => {
                (self.next, self.bits) = (Next::SignedRice, parameter)
            }
            ColumnForm::Values(parameter) => (self.next, self.bits) = (Next::Rice, parameter),
            ColumnForm::Differences(parameter) => (self.next, self.bits) = (Next::Difference, parameter),
        }
    }

    /// Returns the next digit of a range whose numbers have several. Both those and their base are below 2^32.
    #[inline(always)]
    fn digit(&mut self, input: &mut BitReader<'_>) -> u64 {
        let (number, left) = match self.digits_left {
            1 => {
                self.digits_left = 0;
                return self.number.into();
            }
            0 => (input.take_short(self.bits) as u32, self.digits),
            left => (self.number, left),
        };
        let base = self.span as u32 + 1;
        (self.number, self.digits_left) = (number / base, left - 1);
        (number % base).into()
    }

    #[inline(always)]
    fn offset(&self, offset: u64) -> Option<i64> {
        (offset <= self.span).then(|| self.base.wrapping_add_unsigned(offset))
    }

    #[inline(always)]
    fn within(&self, value: i64) -> Option<i64> {
        (value.wrapping_sub(self.least).cast_unsigned() <= self.extent).then_some(value)
    }
}
