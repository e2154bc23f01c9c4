//! Decodes messages that hold only numbers. This is faster than running their program, because each field's reader is
//! at hand, and the position in the input stays in a register.

use super::column_reader::ColumnReader;
use super::rebuild::{float_bits, store};
use crate::error::Result;
use crate::packet::protocol::ProtocolAllowance;
use crate::packet::protocol::program::{ESCAPES, HEAD, Program, WireOpKind};
use crate::packet::wire::bits::{BitReader, with_bit_instructions};

/// A message with more fields runs its program, so that a peer's description cannot claim much memory here.
const MAX_FIELDS: usize = 256;

/// What a field's value becomes in a row.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Target {
    SteppedF32,
    SteppedF64,
    Bits,
}

struct Field {
    reader: ColumnReader,
    target: Target,
    size: u8,
    at: u32,
    step: f64,
    /// For a float with a step, the readers of its escape flag and of its bits.
    escape: [ColumnReader; 2],
}

pub(super) struct FlatDecoder {
    heads: ColumnReader,
    fields: Vec<Field>,
    row_size: usize,
}

impl FlatDecoder {
    /// Returns `None` if the program's messages are empty or very wide, or hold anything but numbers.
    pub fn new(program: &Program, allowance: &mut ProtocolAllowance) -> Result<Option<FlatDecoder>> {
        let root = &program.routines[0];
        if !root.is_numbers || root.ops.is_empty() || root.ops.len() > MAX_FIELDS {
            return Ok(None);
        }
        allowance.spend((root.ops.len() * size_of::<Field>()) as u64)?;
        let reader = |column: u32| ColumnReader::new(program.columns[column as usize]);
        let fields = root.ops.iter().map(|op| {
            let (own, at) = (reader(op.column), op.at as u32);
            let plain =
                |size| Field { reader: own, target: Target::Bits, size: size as u8, at, step: 0.0, escape: [own; 2] };
            match op.kind {
                WireOpKind::Integer { size, .. } | WireOpKind::Float { size, step: 0.0, .. } => plain(size),
                WireOpKind::Float { size, step, .. } => {
                    let target = if size == 4 { Target::SteppedF32 } else { Target::SteppedF64 };
                    Field {
                        reader: reader(op.column + 2),
                        target,
                        step,
                        escape: [reader(op.column + 1), own],
                        ..plain(size)
                    }
                }
                _ => unreachable!("the message holds only numbers"),
            }
        });
        Ok(Some(FlatDecoder { heads: reader(HEAD), fields: fields.collect(), row_size: root.size }))
    }

    /// Decodes a message for each of `channels`, into `rows`. Returns `None` if a header or a value is not valid.
    pub fn decode(
        &mut self,
        input: &mut BitReader<'_>,
        is_plain: bool,
        rows: &mut [u8],
        channels: &mut [u8],
    ) -> Option<()> {
        let FlatDecoder { heads, fields, row_size } = self;
        heads.restart(is_plain);
        for field in &mut *fields {
            field.reader.restart(is_plain);
            field.escape.iter_mut().for_each(|reader| reader.restart(is_plain));
        }
        with_bit_instructions(
            #[inline(always)]
            || {
                let (mut own, fields) = (input.clone(), &mut fields[..]);
                for (row, channel) in rows.chunks_exact_mut(*row_size).zip(channels) {
                    let head = heads.read(&mut own)?;
                    *channel = head as u8;
                    if head & ESCAPES == 0 {
                        for field in &mut *fields {
                            field.decode(&mut own, row)?;
                        }
                    } else {
                        input.catch_up(&own);
                        escaped_message(fields, input, row)?;
                        own.catch_up(input);
                    }
                }
                input.catch_up(&own);
                Some(())
            },
        )
    }
}

/// Decodes a message in which a flag comes before each float that has a step.
#[inline(never)]
fn escaped_message(fields: &mut [Field], input: &mut BitReader<'_>, row: &mut [u8]) -> Option<()> {
    for field in fields {
        let [flags, bits] = &mut field.escape;
        if field.target != Target::Bits && flags.read(input)? == 1 {
            store(row, field.at as usize, field.size.into(), bits.read(input)?.cast_unsigned());
        } else {
            field.decode(input, row)?;
        }
    }
    Some(())
}

impl Field {
    #[inline(always)]
    fn decode(&mut self, input: &mut BitReader<'_>, row: &mut [u8]) -> Option<()> {
        let (value, at) = (self.reader.read(input)?, self.at as usize);
        match self.target {
            Target::SteppedF32 => store(row, at, 4, float_bits(value, self.step, 4)),
            Target::SteppedF64 => store(row, at, 8, float_bits(value, self.step, 8)),
            Target::Bits => store(row, at, self.size.into(), value.cast_unsigned()),
        }
        Some(())
    }
}
