//! Decodes an untrusted batch into a blob that holds a list of its messages.

use std::ops::Range;

use super::column_reader::ColumnReader;
use super::rebuild::{Rebuilder, Source, Workshop, charge, float_bits, outside, store};
use crate::error::Result;
use crate::packet::protocol::ProtocolAllowance;
use crate::packet::protocol::program::{ESCAPES, HEAD, Program, WireOpKind};
use crate::packet::wire::bits::{BitReader, with_bit_instructions};
use crate::packet::wire::codes::read_plain;
use crate::packet::wire::column::{ColumnType, MESSAGE_COUNT};
use crate::packet::wire::{fault, section};

/// Between batches, the columns together keep room for at most this many strings.
const KEPT_STRINGS: usize = 1 << 14;

/// One column of the batch that is being read.
#[derive(Clone, Default)]
struct ColumnState {
    reader: Option<ColumnReader>,
    /// If this is the first column of a string field, these are the ranges in `texts` of its earlier strings.
    strings: Vec<Range<usize>>,
}

/// One number of a message that holds only numbers, with all that is needed to decode it.
struct FlatField {
    reader: ColumnReader,
    /// The first of the field's columns.
    column: u32,
    at: usize,
    size: usize,
    /// The step, if the number is a float that has one.
    step: Option<f64>,
}

/// The buffers for decoding, and the latest result.
#[derive(Default)]
pub(crate) struct Decoder {
    pub workshop: Workshop,
    pub channels: Vec<u8>,
    columns: Columns,
    fields: Vec<FlatField>,
}

#[derive(Default)]
struct Columns {
    states: Vec<ColumnState>,
    started: Vec<u32>,
    texts: Vec<u8>,
}

impl Decoder {
    /// Makes a decoder for the batches of this program.
    pub fn new(program: &Program, allowance: &mut ProtocolAllowance) -> Result<Decoder> {
        let (count, root) = (program.columns.len(), &program.routines[0]);
        let fields = if root.is_numbers { root.ops.len() } else { 0 };
        allowance.spend((count * size_of::<ColumnState>() + fields * size_of::<FlatField>()) as u64)?;
        let columns = Columns { states: vec![ColumnState::default(); count], ..Columns::default() };
        Ok(Decoder { columns, fields: Vec::with_capacity(fields), ..Decoder::default() })
    }

    /// Decodes the batch at the start of `bytes`, and subtracts its weight from `left`. Returns the bytes
    /// after the batch.
    pub fn decode<'b>(&mut self, program: &Program, bytes: &'b [u8], left: &mut u64) -> Result<&'b [u8]> {
        let Decoder { workshop, channels, columns, fields } = self;
        let kept_strings = KEPT_STRINGS / program.columns.len();
        for column in columns.started.drain(..) {
            let state = &mut columns.states[column as usize];
            state.reader = None;
            state.strings.clear();
            // Without shrinking, every column could keep a list as large as the limit allows.
            state.strings.shrink_to(kept_strings);
        }
        columns.texts.clear();
        channels.clear();

        let mut input = BitReader::new(bytes);
        let is_plain = match input.take(section::BITS) {
            section::PLAIN_BATCH => true,
            section::FORMED_BATCH => false,
            _ => return Err(fault("a fragmented message is not a batch")),
        };
        let count = read_plain(MESSAGE_COUNT, &mut input) + 1;
        let mut rebuilder = Rebuilder::new(workshop, program, Batch { columns, input, is_plain }, count, *left)?;
        channels.resize(count as usize, 0);
        let is_flat = program.routines[0].is_numbers && program.routines[0].size > 0;
        for index in 0..channels.len() {
            let head = rebuilder.message(index)?;
            channels[index] = head as u8;
            // A flat message without escapes has read the header of each field's usual column.
            if is_flat && head & ESCAPES == 0 && index + 1 < channels.len() {
                let (batch, rows) = rebuilder.rows_from(index + 1);
                batch.flat_messages(program, fields, rows, &mut channels[index + 1..])?;
                break;
            }
        }
        rebuilder.finish()?;
        *left = rebuilder.left;
        rebuilder.source.input.finish().ok_or_else(|| fault("a batch ends early, or its padding is not zero"))
    }
}

/// The values of one batch.
struct Batch<'a, 'b> {
    columns: &'a mut Columns,
    input: BitReader<'b>,
    is_plain: bool,
}

impl Batch<'_, '_> {
    /// Reads the form of a column, and its first value.
    #[cold]
    fn start(&mut self, index: u32, column: ColumnType) -> Option<i64> {
        let reader =
            if self.is_plain { ColumnReader::plain(column) } else { ColumnReader::start(column, &mut self.input)? };
        self.columns.started.push(index);
        self.columns.states[index as usize].reader.insert(reader).read(&mut self.input)
    }

    /// Decodes the remaining messages, which hold only numbers, into `rows` and `channels`. This is faster than
    /// running the program, because each field's reader is at hand and the position in the input stays in a register.
    fn flat_messages(
        &mut self,
        program: &Program,
        fields: &mut Vec<FlatField>,
        rows: &mut [u8],
        channels: &mut [u8],
    ) -> Result<()> {
        let started = |index: u32| self.columns.states[index as usize].reader.expect("a message has started it");
        let root = &program.routines[0];
        fields.clear();
        fields.extend(root.ops.iter().map(|op| {
            let (size, step) = match op.kind {
                WireOpKind::Float { size, step, .. } => (size, Some(step).filter(|&step| step != 0.0)),
                WireOpKind::Integer { size, .. } => (size, None),
                _ => unreachable!("the message holds only numbers"),
            };
            let reader = started(op.column + if step.is_some() { 2 } else { 0 });
            FlatField { reader, column: op.column, at: op.at, size, step }
        }));
        let (mut heads, fields) = (started(HEAD), &mut fields[..]);
        with_bit_instructions(
            #[inline(always)]
            || {
                let mut input = self.input.clone();
                for (row, channel) in rows.chunks_exact_mut(root.size).zip(channels) {
                    let head = heads.read(&mut input).ok_or_else(outside)?;
                    *channel = head as u8;
                    if head & ESCAPES != 0 {
                        self.input = input;
                        self.escaped_message(program, fields, row)?;
                        input = self.input.clone();
                        continue;
                    }
                    for field in &mut *fields {
                        field.decode(&mut input, row)?;
                    }
                }
                self.input = input;
                Ok(())
            },
        )
    }

    /// Decodes a flat message in which a flag comes before each float that has a step.
    #[inline(never)]
    fn escaped_message(&mut self, program: &Program, fields: &mut [FlatField], row: &mut [u8]) -> Result<()> {
        for field in fields {
            if field.step.is_some() && self.read(field.column + 1, program)? == 1 {
                store(row, field.at, field.size, self.read(field.column, program)?.cast_unsigned());
            } else {
                field.decode(&mut self.input, row)?;
            }
        }
        Ok(())
    }
}

impl FlatField {
    #[inline(always)]
    fn decode(&mut self, input: &mut BitReader<'_>, row: &mut [u8]) -> Result<()> {
        let value = self.reader.read(input).ok_or_else(outside)?;
        match (self.step, self.size) {
            (Some(step), 4) => store(row, self.at, 4, float_bits(value, step, 4)),
            (Some(step), _) => store(row, self.at, 8, float_bits(value, step, 8)),
            (None, size) => store(row, self.at, size, value.cast_unsigned()),
        }
        Ok(())
    }
}

impl Source for Batch<'_, '_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, index: u32, column: ColumnType) -> Option<i64> {
        match &mut self.columns.states[index as usize].reader {
            Some(reader) => reader.read(&mut self.input),
            None => self.start(index, column),
        }
    }

    fn text(&mut self, index: u32, program: &Program, left: &mut u64) -> Result<&[u8]> {
        let range = match (self.read(index, program)? as usize).checked_sub(1) {
            Some(earlier) => {
                let range = self.columns.states[index as usize].strings.get(earlier).cloned();
                let range = range.ok_or_else(|| fault("a string refers to one that has not come"))?;
                charge(left, range.len() as u64)?;
                range
            }
            None => {
                let mut texts = std::mem::take(&mut self.columns.texts);
                let start = texts.len();
                self.spell(index, program, left, &mut texts)?;
                self.columns.states[index as usize].strings.push(start..texts.len());
                self.columns.texts = texts;
                start..self.columns.texts.len()
            }
        };
        Ok(&self.columns.texts[range])
    }

    #[inline(always)]
    fn is_overrun(&self) -> bool {
        self.input.is_overrun()
    }
}
