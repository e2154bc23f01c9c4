//! Writes and reads the values of one column, in its form.
//!
//! Columns share one stream, in the order of the walk over the messages. That takes the same bits
//! as one column after another, and needs no counts or offsets.

use std::hint::select_unpredictable;

use super::bits::{BitReader, BitWriter, Code, bit_len, low_bits};
use super::cell::{Cell, Holds, for_run};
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
    Constant,
    Digits,
    Rice,
}

impl Writer {
    /// With no form, it is of a plain batch.
    pub fn new(column: Column, form: Option<Form>) -> Writer {
        let (stage, sign) = (if form.is_some() { Stage::Header } else { Stage::Plain }, column.signed.into());
        let (origin, follows, bits, digits, digits_left, base, scale, position) = Default::default();
        let form = form.unwrap_or_default();
        Writer { column, form, stage, origin, follows, sign, bits, digits, digits_left, base, scale, position }
    }

    /// Writes the first of `cells`, or the run of bytes that it starts. Returns how many cells that
    /// was, which is 0 if only the header was written.
    #[inline(always)]
    pub fn write(&mut self, cells: &[Cell], out: &mut BitWriter<'_>) -> usize {
        if self.stage == Stage::Constant {
            return 1;
        }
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
            let count = if cells[0].holds == Holds::NUMBER {
                let opens = digits_left == 0;
                position = select_unpredictable(opens, out.position, position);
                scale = select_unpredictable(opens, 1, scale.wrapping_mul(base));
                digits_left = select_unpredictable(opens, digits, digits_left) - 1;
                out.position += select_unpredictable(opens, bits as usize, 0);
                out.add_at(position, cells[0].value.wrapping_sub(origin).cast_unsigned() * scale);
                1
            } else {
                // Along a run of bytes, the processor does learn when a number opens.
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
        // On a copy, so that the stream's own fields can stay in registers.
        let mut copy = out.reborrow();
        let count = self.write_slowly(cells, &mut copy);
        out.position = copy.position;
        count
    }

    /// Writes the header or plain values, and returns how many cells that was.
    #[inline(never)]
    fn write_slowly(&mut self, cells: &[Cell], out: &mut BitWriter<'_>) -> usize {
        let column = self.column;
        if self.stage == Stage::Plain {
            return for_run(cells, |value| write_plain(column, column.magnitude(value), out));
        }
        write_header(column, self.form, out);
        match self.form {
            Form::Plain => self.stage = Stage::Plain,
            Form::Constant(_) => self.stage = Stage::Constant,
            Form::Range { min, span, digits, bits } => {
                *self = Writer { stage: Stage::Digits, origin: min, base: span.wrapping_add(1), digits, bits, ..*self };
            }
            Form::Values(bits) => (self.stage, self.bits) = (Stage::Rice, bits),
            Form::Differences(bits) => {
                let (first, rest) = cells[0].split_first();
                write_plain(column, column.magnitude(first), out);
                *self = Writer { stage: Stage::Rice, origin: first, follows: -1, sign: 1, bits, ..*self };
                if let Some(rest) = rest {
                    self.write(&[rest], out);
                }
                return 1;
            }
        }
        0
    }
}

pub(super) fn write_header(column: Column, form: Form, out: &mut BitWriter<'_>) {
    match form {
        Form::Plain => out.put(0, 1),
        Form::Constant(value) => {
            out.put(CONSTANT, SELECTOR_BITS);
            write_plain(column, column.magnitude(value), out);
        }
        Form::Range { min, span, digits, .. } => {
            out.put(RANGE, SELECTOR_BITS);
            write_plain(column, column.magnitude(min), out);
            write_plain(column, span, out);
            out.put((digits - 1).into(), DIGITS_BITS);
        }
        Form::Values(bits) => out.put(VALUES | u64::from(bits) << SELECTOR_BITS, SELECTOR_BITS + RICE_BITS),
        Form::Differences(bits) => out.put(DIFFERENCES | u64::from(bits) << SELECTOR_BITS, SELECTOR_BITS + RICE_BITS),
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
#[inline(always)]
fn plain_pieces(column: Column, mut magnitude: u64, mut put: impl FnMut(u64, u32)) {
    let mut left = column.width;
    while left > column.piece {
        let more = magnitude >> column.piece != 0;
        put(low_bits(magnitude, column.piece) | u64::from(more) << column.piece, column.piece + 1);
        if !more {
            return;
        }
        (magnitude, left) = (magnitude >> column.piece, left - column.piece);
    }
    put(magnitude, left);
}

#[inline]
pub(super) fn write_plain(column: Column, magnitude: u64, out: &mut BitWriter<'_>) {
    plain_pieces(column, magnitude, |bits, len| out.put(bits, len));
}

/// Past 64 bits, only the length is right.
#[inline(always)]
pub(super) fn plain_code(column: Column, magnitude: u64) -> Code {
    let mut code = Code::default();
    plain_pieces(column, magnitude, |bits, len| {
        code = Code { bits: code.bits | bits.wrapping_shl(code.len), len: code.len + len }
    });
    code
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
/// Returns how many zeros there are, and the rest.
#[inline(always)]
fn rice(parameter: u32, number: u64) -> (u32, Code) {
    let len = bit_len(number);
    let (zeros, len) = select_unpredictable(len > parameter, (len.wrapping_sub(parameter), len), (0, parameter + 1));
    (zeros, Code { bits: (number << 1 | 1) & u64::MAX >> (64 - len), len })
}

#[inline(always)]
fn write_rice(parameter: u32, number: u64, out: &mut BitWriter<'_>) {
    let (zeros, rest) = rice(parameter, number);
    out.position += zeros as usize;
    out.put(rest.bits, rest.len);
}

/// Past 64 bits, only the length is right.
#[inline(always)]
pub(super) fn rice_code(parameter: u32, number: u64) -> Code {
    let (zeros, rest) = rice(parameter, number);
    Code { bits: rest.bits.wrapping_shl(zeros), len: zeros + rest.len }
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
