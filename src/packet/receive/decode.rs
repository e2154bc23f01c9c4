//! Decodes an untrusted batch into a blob that holds a list of its messages.

use std::ops::Range;

use super::column_reader::ColumnReader;
use super::flat::FlatDecoder;
use super::rebuild::{Rebuilder, Source, Workshop, charge, outside};
use crate::error::Result;
use crate::packet::protocol::ProtocolAllowance;
use crate::packet::protocol::program::Program;
use crate::packet::wire::bits::BitReader;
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

/// The buffers for decoding, and the latest result.
#[derive(Default)]
pub(crate) struct Decoder {
    pub workshop: Workshop,
    pub channels: Vec<u8>,
    columns: Columns,
    flat: Option<FlatDecoder>,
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
        let count = program.columns.len();
        allowance.spend(count as u64 * size_of::<ColumnState>() as u64)?;
        let columns = Columns { states: vec![ColumnState::default(); count], ..Columns::default() };
        Ok(Decoder { columns, flat: FlatDecoder::new(program, allowance)?, ..Decoder::default() })
    }

    /// Decodes the batch at the start of `bytes`, and subtracts its weight from `left`. Returns the bytes
    /// after the batch.
    pub fn decode<'b>(&mut self, program: &Program, bytes: &'b [u8], left: &mut u64) -> Result<&'b [u8]> {
        let Decoder { workshop, channels, columns, flat } = self;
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
        if let Some(flat) = flat {
            let (batch, rows) = rebuilder.rows();
            flat.decode(&mut batch.input, is_plain, rows, channels).ok_or_else(outside)?;
        } else {
            for (index, channel) in channels.iter_mut().enumerate() {
                *channel = rebuilder.message(index)? as u8;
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
        self.columns.started.push(index);
        let reader = self.columns.states[index as usize].reader.insert(ColumnReader::new(column));
        reader.restart(self.is_plain);
        reader.read(&mut self.input)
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
