//! Writes and reads the values of one column, in its form.
//!
//! Columns share one stream, in the order of the walk over the messages. That takes the same bits
//! as one column after another, and needs no counts or offsets.

use std::hint::select_unpredictable;

use super::bits::{BitReader, BitWriter, bit_len, low_bits};
use super::flatten::{Cell, for_run};
use super::form::{Column, DIGITS_BITS, Form, RICE_BITS, SELECTOR_BITS, fold_sign, number_bits, unzigzag};

const CONSTANT: u64 = 0b001;
const RANGE: u64 = 0b011;
const VALUES: u64 = 0b101;
const DIFFERENCES: u64 = 0b111;

/// One column of one batch, partly written. Forms differ in numbers rather than in code where they
/// can, as the processor cannot guess which form or digit comes next.
#[derive(Clone, Copy)]
pub(super) struct Writer {
    column: Column,
    form: Form,
    stage: Stage,
    /// What is taken from a value: the least of a range, or the value before.
    origin: i64,
    /// All ones if the origin follows the values.
    follows: i64,
    sign: u32,
    /// Of a number of a range, or the Rice parameter.
    bits: u32,
    digits: u32,
    digits_left: u32,
    base: u64,
    /// Of the next digit in the open number.
    scale: u64,
    /// Of the open number.
    position: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Header,
    Plain,
    Digits,
    Rice,
}

impl Writer {
    /// With no form, it is of a plain batch.
    pub fn new(column: Column, form: Option<Form>) -> Writer {
        let (stage, sign) = (if form.is_some() { Stage::Header } else { Stage::Plain }, column.signed.into());
        let (origin, follows, bits, digits_left, base, scale, position) = Default::default();
        let form = form.unwrap_or_default();
        Writer { column, form, stage, origin, follows, sign, bits, digits: 1, digits_left, base, scale, position }
    }

    /// Writes the first of `cells`, and those after it that are of the same column. Returns how many.
    #[inline(always)]
    pub fn write(&mut self, cells: &[Cell], out: &mut BitWriter<'_>) -> usize {
        if self.stage == Stage::Rice {
            let (mut origin, Writer { follows, sign, bits, .. }) = (self.origin, *self);
            let count = for_run(cells, |value| {
                write_rice(bits, fold_sign(value.wrapping_sub(origin), sign), out);
                origin = value & follows;
            });
            self.origin = origin;
            return count;
        }
        if self.stage == Stage::Digits {
            let Writer { origin, bits, digits, base, mut digits_left, mut scale, mut position, .. } = *self;
            let count = for_run(cells, |value| {
                let opens = digits_left == 0;
                position = select_unpredictable(opens, out.position, position);
                scale = select_unpredictable(opens, 1, scale.wrapping_mul(base));
                digits_left = select_unpredictable(opens, digits, digits_left) - 1;
                out.position += select_unpredictable(opens, bits as usize, 0);
                out.add_at(position, value.wrapping_sub(origin).cast_unsigned() * scale);
            });
            (self.digits_left, self.scale, self.position) = (digits_left, scale, position);
            return count;
        }
        // On a copy, so that the stream's own fields can stay in registers.
        let mut copy = out.reborrow();
        let count = self.write_slowly(cells[0].value, &mut copy);
        out.position = copy.position;
        count
    }

    /// Writes the header or a plain value, and returns how many values that was.
    #[inline(never)]
    fn write_slowly(&mut self, value: i64, out: &mut BitWriter<'_>) -> usize {
        let column = self.column;
        match self.form {
            _ if self.stage == Stage::Plain => {
                write_plain(column, column.magnitude(value), out);
                return 1;
            }
            Form::Plain => {
                out.put(0, 1);
                self.stage = Stage::Plain;
            }
            Form::Constant(value) => {
                out.put(CONSTANT, SELECTOR_BITS);
                write_plain(column, column.magnitude(value), out);
                (self.stage, self.origin) = (Stage::Digits, value);
            }
            Form::Range { min, span, digits, bits } => {
                out.put(RANGE, SELECTOR_BITS);
                write_plain(column, column.magnitude(min), out);
                write_plain(column, span, out);
                out.put((digits - 1).into(), DIGITS_BITS);
                *self = Writer { stage: Stage::Digits, origin: min, base: span.wrapping_add(1), digits, bits, ..*self };
            }
            Form::Values(bits) => {
                out.put(VALUES | u64::from(bits) << SELECTOR_BITS, SELECTOR_BITS + RICE_BITS);
                (self.stage, self.bits) = (Stage::Rice, bits);
            }
            Form::Differences(bits) => {
                out.put(DIFFERENCES | u64::from(bits) << SELECTOR_BITS, SELECTOR_BITS + RICE_BITS);
                write_plain(column, column.magnitude(value), out);
                *self = Writer { stage: Stage::Rice, origin: value, follows: -1, sign: 1, bits, ..*self };
                return 1;
            }
        }
        0
    }
}

/// One column of one batch, partly read. The default is one in a plain batch.
#[derive(Clone, Copy, Default)]
pub(super) struct Reader {
    form: Form,
    last: Option<i64>,
    /// How many digits are left in the open number of a range, and those digits.
    digits_left: u32,
    number: u64,
}

impl Reader {
    /// Reads the header of a form, unless it is not valid.
    pub fn start(column: Column, input: &mut BitReader<'_>) -> Option<Reader> {
        let selector = input.take(if input.peek() & 1 == 0 { 1 } else { SELECTOR_BITS });
        let form = match selector {
            CONSTANT => Form::Constant(column.value(read_plain(column, input))),
            RANGE => {
                let (min, span) = (column.value(read_plain(column, input)), read_plain(column, input));
                let digits = input.take(DIGITS_BITS) as u32 + 1;
                Form::Range { min, span, digits, bits: number_bits(span, digits)? }
            }
            VALUES => Form::Values(input.take(RICE_BITS) as u32),
            DIFFERENCES => Form::Differences(input.take(RICE_BITS) as u32),
            _ => Form::Plain,
        };
        Some(Reader { form, ..Reader::default() })
    }

    /// Reads a value, unless it is outside its form or its column.
    #[inline(always)]
    pub fn read(&mut self, column: Column, input: &mut BitReader<'_>) -> Option<i64> {
        let value = match self.form {
            Form::Plain => return Some(column.value(read_plain(column, input))),
            Form::Constant(value) => return Some(value),
            Form::Range { min, span, digits, bits } => {
                if self.digits_left == 0 {
                    (self.digits_left, self.number) = (digits, input.take(bits));
                }
                self.digits_left -= 1;
                let mut digit = self.number;
                if self.digits_left != 0 {
                    // With several digits, both are below 2^32.
                    let (number, base) = (self.number as u32, span as u32 + 1);
                    (digit, self.number) = ((number % base).into(), (number / base).into());
                }
                (digit <= span).then(|| min.wrapping_add_unsigned(digit))?
            }
            Form::Values(parameter) => column.value(read_rice(parameter, input)?),
            Form::Differences(parameter) => {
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

/// Pieces, lowest first. A bit says whether another follows, unless the width is used up.
#[inline]
pub(super) fn write_plain(column: Column, mut magnitude: u64, out: &mut BitWriter<'_>) {
    let mut left = column.width;
    while left > column.piece {
        let more = magnitude >> column.piece != 0;
        out.put(low_bits(magnitude, column.piece) | u64::from(more) << column.piece, column.piece + 1);
        if !more {
            return;
        }
        (magnitude, left) = (magnitude >> column.piece, left - column.piece);
    }
    out.put(magnitude, left);
}

#[inline]
pub(super) fn read_plain(column: Column, input: &mut BitReader<'_>) -> u64 {
    let (mut magnitude, mut done) = (0, 0);
    while column.width - done > column.piece {
        let piece = input.take(column.piece + 1);
        magnitude |= low_bits(piece, column.piece) << done;
        if piece >> column.piece == 0 {
            return magnitude;
        }
        done += column.piece;
    }
    magnitude | input.take(column.width - done) << done
}

/// A Rice code whose buckets double, so that an outlier costs only twice its length: a zero for
/// each bit beyond the parameter, a one, and the bits that this leaves unknown.
#[inline(always)]
fn write_rice(parameter: u32, number: u64, out: &mut BitWriter<'_>) {
    let len = bit_len(number);
    let count = len.max(parameter + 1);
    out.position += len.saturating_sub(parameter) as usize;
    out.put(low_bits(number << 1 | 1, count), count);
}

#[inline(always)]
fn read_rice(parameter: u32, input: &mut BitReader<'_>) -> Option<u64> {
    let zeros = input.peek().trailing_zeros();
    input.skip(zeros);
    let (len, count) = (parameter + zeros, parameter + zeros.max(1));
    if len > 64 {
        return None;
    }
    let code = input.take(count);
    (code & 1 == 1).then(|| code >> 1 | u64::from(zeros != 0) << (count - 1))
}
