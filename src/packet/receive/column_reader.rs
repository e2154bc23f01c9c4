//! Reads the values of one column, in its form.

use crate::packet::wire::bits::BitReader;
use crate::packet::wire::codes::{read_header, read_plain, read_rice};
use crate::packet::wire::column::{ColumnForm, ColumnType, unzigzag};

/// Reads the values of one column of one batch. The default reader suits a plain batch.
#[derive(Clone, Copy, Default)]
pub(crate) struct ColumnReader {
    form: ColumnForm,
    last: Option<i64>,
    /// How many digits of the current number of a range are unread. `number` holds those digits.
    digits_left: u32,
    number: u64,
}

impl ColumnReader {
    /// Reads a column's header. Returns `None` if the header is not valid.
    pub fn start(column: ColumnType, input: &mut BitReader<'_>) -> Option<ColumnReader> {
        Some(ColumnReader { form: read_header(column, input)?, ..ColumnReader::default() })
    }

    /// Reads a value. Returns `None` if the value lies outside the range of its form or its column.
    #[inline(always)]
    pub fn read(&mut self, column: ColumnType, input: &mut BitReader<'_>) -> Option<i64> {
        let value = match self.form {
            ColumnForm::Plain => return Some(column.value(read_plain(column, input))),
            ColumnForm::Constant(value) => return Some(value),
            ColumnForm::Range { min, span, digits, bits } => {
                if self.digits_left == 0 {
                    (self.digits_left, self.number) = (digits, input.take(bits));
                }
                self.digits_left -= 1;
                let mut digit = self.number;
                if self.digits_left != 0 {
                    // When a number has several digits, both it and the base are below 2^32.
                    let (number, base) = (self.number as u32, span as u32 + 1);
                    (digit, self.number) = ((number % base).into(), (number / base).into());
                }
                (digit <= span).then(|| min.wrapping_add_unsigned(digit))?
            }
            ColumnForm::Values(parameter) => column.value(read_rice(parameter, input)?),
            ColumnForm::Differences(parameter) => {
                let value = match self.last {
                    Some(last) => last.wrapping_add(unzigzag(read_rice(parameter, input)?)),
                    None => column.value(read_plain(column, input)),
                };
                *self.last.insert(value)
            }
        };
        (column.magnitude(value).unbounded_shr(column.width) == 0).then_some(value)
    }
}
