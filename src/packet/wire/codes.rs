//! The codes for a column's header and for single numbers, in both directions.
//!
//! All columns share one stream of bits, in the order in which the values occur in the messages. That takes
//! as many bits as writing one column after another, and needs no counts or offsets.

use std::hint::select_unpredictable;

use super::bits::{BitReader, BitWriter, Code, bit_len, low_bits};
use super::column::{ColumnForm, ColumnType, DIGITS_BITS, RICE_BITS, SELECTOR_BITS, number_bits};

const CONSTANT: u64 = 0b001;
const RANGE: u64 = 0b011;
const VALUES: u64 = 0b101;
const DIFFERENCES: u64 = 0b111;

pub(crate) fn write_header(column: ColumnType, form: ColumnForm, out: &mut BitWriter<'_>) {
    match form {
        ColumnForm::Plain => out.put(0, 1),
        ColumnForm::Constant(value) => {
            out.put(CONSTANT, SELECTOR_BITS);
            write_plain(column, column.magnitude(value), out);
        }
        ColumnForm::Range { min, span, digits, .. } => {
            out.put(RANGE, SELECTOR_BITS);
            write_plain(column, column.magnitude(min), out);
            write_plain(column, span, out);
            out.put((digits - 1).into(), DIGITS_BITS);
        }
        ColumnForm::Values(bits) => out.put(VALUES | u64::from(bits) << SELECTOR_BITS, SELECTOR_BITS + RICE_BITS),
        ColumnForm::Differences(bits) => {
            out.put(DIFFERENCES | u64::from(bits) << SELECTOR_BITS, SELECTOR_BITS + RICE_BITS)
        }
    }
}

/// Reads a column's header. Returns `None` if the header is not valid.
#[inline(always)]
pub(crate) fn read_header(column: ColumnType, input: &mut BitReader<'_>) -> Option<ColumnForm> {
    let selector = input.take_short(if input.peek_short() & 1 == 0 { 1 } else { SELECTOR_BITS });
    let form = match selector {
        CONSTANT => ColumnForm::Constant(column.value(read_plain(column, input))),
        RANGE => {
            let (min, span) = (column.value(read_plain(column, input)), read_plain(column, input));
            let digits = input.take(DIGITS_BITS) as u32 + 1;
            ColumnForm::Range { min, span, digits, bits: number_bits(span, digits)? }
        }
        VALUES => ColumnForm::Values(input.take(RICE_BITS) as u32),
        DIFFERENCES => ColumnForm::Differences(input.take(RICE_BITS) as u32),
        _ => ColumnForm::Plain,
    };
    Some(form)
}

/// Calls `put` with each piece of the plain code, lowest first. A bit after each piece says whether another
/// follows, unless the column's width is used up.
#[inline(always)]
fn plain_pieces(column: ColumnType, mut magnitude: u64, mut put: impl FnMut(u64, u32)) {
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
pub(crate) fn write_plain(column: ColumnType, magnitude: u64, out: &mut BitWriter<'_>) {
    plain_pieces(column, magnitude, |bits, len| out.put(bits, len));
}

/// Returns the code as one word. If it is longer than 64 bits, only its `len` is valid.
#[inline(always)]
pub(crate) fn plain_code(column: ColumnType, magnitude: u64) -> Code {
    let mut code = Code::default();
    plain_pieces(column, magnitude, |bits, len| {
        code = Code { bits: code.bits | bits.wrapping_shl(code.len), len: code.len + len }
    });
    code
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn read_plain(column: ColumnType, input: &mut BitReader<'_>) -> u64 {
    let (mut magnitude, mut done) = (0, 0);
    if column.width <= 32 && column.piece > 1 {
        // The whole code lies within one window.
        let (mut window, mut flags) = (input.peek_short(), 0);
        while column.width - done > column.piece {
            magnitude |= (window & !(u64::MAX << column.piece)) << done;
            (window, done, flags) = (window >> column.piece, done + column.piece, flags + 1);
            if window & 1 == 0 {
                input.skip(done + flags);
                return magnitude;
            }
            window >>= 1;
        }
        input.skip(column.width + flags);
        return magnitude | (window & !(u64::MAX << (column.width - done))) << done;
    }
    while column.width - done > column.piece {
        let piece = input.take_short(column.piece + 1);
        magnitude |= low_bits(piece, column.piece) << done;
        if piece >> column.piece == 0 {
            return magnitude;
        }
        done += column.piece;
    }
    magnitude | input.take(column.width - done) << done
}

/// Encodes a number in a Rice code whose buckets double, so that an outlier costs only twice its length. The
/// code is a zero for each significant bit beyond the parameter, then a one, then the remaining bits of the
/// number. Returns the count of zeros and the rest of the code.
#[inline(always)]
fn rice(parameter: u32, number: u64) -> (u32, Code) {
    let len = bit_len(number);
    let (zeros, len) = select_unpredictable(len > parameter, (len.wrapping_sub(parameter), len), (0, parameter + 1));
    (zeros, Code { bits: (number << 1 | 1) & u64::MAX >> (64 - len), len })
}

#[inline(always)]
pub(crate) fn write_rice(parameter: u32, number: u64, out: &mut BitWriter<'_>) {
    let (zeros, rest) = rice(parameter, number);
    out.position += zeros as usize;
    out.put(rest.bits, rest.len);
}

/// Returns the code as one word. If it is longer than 64 bits, only its `len` is valid.
#[inline(always)]
pub(crate) fn rice_code(parameter: u32, number: u64) -> Code {
    let (zeros, rest) = rice(parameter, number);
    Code { bits: rest.bits.wrapping_shl(zeros), len: zeros + rest.len }
}

#[inline(always)]
pub(crate) fn read_rice(parameter: u32, input: &mut BitReader<'_>) -> Option<u64> {
    let window = input.peek_short();
    let zeros = window.trailing_zeros();
    // After the zeros come a one and the number's bits, apart from a highest bit that any zeros imply.
    let implied = u32::from(zeros != 0);
    let (before, count) = (zeros + 1, parameter + zeros - implied);
    if before + count <= BitReader::SHORT {
        input.skip(before + count);
        return Some(window >> before & !(u64::MAX << count) | u64::from(implied) << count);
    }
    let zeros = input.peek().trailing_zeros();
    input.skip(zeros);
    let (len, count) = (parameter + zeros, parameter + zeros.max(1));
    if len > 64 {
        return None;
    }
    let code = input.take(count);
    (code & 1 == 1).then(|| code >> 1 | u64::from(zeros != 0) << (count - 1))
}
