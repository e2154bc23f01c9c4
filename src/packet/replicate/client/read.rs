//! Decodes the words of rows against their baselines, and rebuilds a blob of their values.

use super::store::{Store, StoredRow};
use crate::error::{Error, Result};
use crate::packet::protocol::program::{MESSAGE_WEIGHT, Program};
use crate::packet::receive::{Rebuilder, Source, Workshop};
use crate::packet::replicate::format::heads::{Form, Head, Identity};
use crate::packet::replicate::format::row::{Aligner, Row, join, widen, word_type};
use crate::packet::replicate::format::tuning::{Style, stretch, style_index};
use crate::packet::replicate::format::{PACKET_WEIGHT, ROW_WEIGHT};
use crate::packet::wire::bits::BitReader;
use crate::packet::wire::codes::{read_plain, read_rice};
use crate::packet::wire::column::{ColumnType, unzigzag};
use crate::packet::wire::fault;

/// What the words of one row are predicted from.
#[derive(Clone, Copy, Default)]
pub(super) struct Basis<'a> {
    identity: Identity,
    /// A baseline that the row does not use is empty.
    baselines: [Row<'a>; 2],
    stretch: u32,
    is_calm: bool,
}

impl<'a> Basis<'a> {
    /// Finds the baselines of a row that is not a removal.
    pub fn of(head: &Head, store: &'a Store, tick: u32) -> Result<Basis<'a>> {
        if let Some(identity) = head.identity {
            return Ok(Basis { identity, ..Basis::default() });
        }
        let missing = || fault("a row refers to a baseline that its seat does not have");
        let baselines = store.baselines.get(head.seat).ok_or_else(missing)?;
        let (newer, newer_tick) = &baselines.newer;
        let mut basis = Basis { identity: newer.identity, is_calm: head.form.is_calm(), ..Basis::default() };
        if head.form != Form::Whole {
            basis.baselines[0] = newer.row();
        }
        if head.form.baselines() == 2 {
            let (older, older_tick) = baselines.older.as_ref().ok_or_else(missing)?;
            (basis.baselines[1], basis.stretch) = (older.row(), stretch(tick, [*newer_tick, *older_tick]));
        }
        Ok(basis)
    }
}

pub(super) struct Decoded {
    pub row: StoredRow,
    pub weight: u64,
    /// Whether this build could not load the row's value.
    pub is_refused: bool,
}

/// The buffers for decoding rows. The workshop holds the latest blob.
#[derive(Default)]
pub(super) struct RowReader {
    pub workshop: Workshop,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    aligners: [Aligner; 2],
    lanes: Vec<u32>,
    words: Vec<u32>,
    text: Vec<u8>,
}

impl RowReader {
    /// Decodes a row for each basis. A style that `styles` lacks has its first value.
    pub fn read(
        &mut self,
        program: &Program,
        styles: &[Style],
        bases: &[Basis<'_>],
        input: &mut BitReader<'_>,
    ) -> Result<Vec<Decoded>> {
        let source = Words { buffers: &mut self.buffers, styles, basis: Basis::default(), input };
        let mut rebuilder =
            Rebuilder::new(&mut self.workshop, program, source, bases.len() as u64, PACKET_WEIGHT.into())?;
        let mut rows = Vec::with_capacity(bases.len());
        for (index, &basis) in bases.iter().enumerate() {
            let left = rebuilder.left;
            rebuilder.source.start(basis);
            rebuilder.message(index)?;
            let weight = MESSAGE_WEIGHT + program.routines[0].weight + (left - rebuilder.left);
            if weight > ROW_WEIGHT.into() {
                return Err(Error::limit(format_args!("a row takes {weight} bytes, and the limit is {ROW_WEIGHT}")));
            }
            let Buffers { lanes, words, .. } = &mut *rebuilder.source.buffers;
            lanes.append(words);
            let packed = lanes[..].into();
            rows.push(Decoded { row: StoredRow { identity: basis.identity, packed }, weight, is_refused: false });
        }
        rebuilder.finish()?;
        Ok(rows)
    }
}

/// The values of the row that is being decoded. It records their words.
struct Words<'a, 'b> {
    buffers: &'a mut Buffers,
    styles: &'a [Style],
    basis: Basis<'a>,
    input: &'a mut BitReader<'b>,
}

impl<'a> Words<'a, '_> {
    fn start(&mut self, basis: Basis<'a>) {
        self.basis = basis;
        self.buffers.aligners.iter_mut().for_each(Aligner::restart);
        self.buffers.lanes.clear();
        self.buffers.words.clear();
    }

    /// Reads a word. Returns `None` if its code is not valid.
    fn word(&mut self, lane: u32, code: ColumnType) -> Option<u32> {
        let (Buffers { aligners, lanes, words, .. }, basis) = (&mut *self.buffers, &self.basis);
        let newer = aligners[0].counterpart(basis.baselines[0], lane);
        let older = aligners[1].counterpart(basis.baselines[1], lane);
        let style = self.styles.get(style_index(lane, newer.is_some())).copied().unwrap_or_default();
        let number = match newer {
            None if style.is_quiet() => read_plain(code, self.input),
            Some(_) if style.is_quiet() && basis.is_calm => 0,
            _ => read_rice(style.parameter(), self.input).filter(|number| number >> 32 == 0)?,
        };
        let word = newer.map_or(code.value(number) as u32, |newer| {
            style.predict([newer, older.unwrap_or(newer)], basis.stretch).wrapping_add(unzigzag(number) as u32)
        });
        lanes.push(lane);
        words.push(word);
        Some(word)
    }
}

impl Source for Words<'_, '_> {
    fn value(&mut self, index: u32, column: ColumnType) -> Option<i64> {
        let code = word_type(column);
        let low = self.word(2 * index, code)?;
        let value = if column.width > 32 { join([low, self.word(2 * index + 1, code)?]) } else { widen(low, code) };
        (column.magnitude(value).unbounded_shr(column.width) == 0).then_some(value)
    }

    fn text(&mut self, index: u32, program: &Program, left: &mut u64) -> Result<&[u8]> {
        let mut text = std::mem::take(&mut self.buffers.text);
        text.clear();
        self.spell(index, program, left, &mut text)?;
        self.buffers.text = text;
        Ok(&self.buffers.text)
    }

    fn is_overrun(&self) -> bool {
        self.input.is_overrun()
    }
}
