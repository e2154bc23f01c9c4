//! Splits a blob into columns, and checks that a reader will rebuild exactly this blob from them.

use super::body::reserve;
use crate::error::{Error, Result};
use crate::limits::too_deep;
use crate::stack::{Pass, Room};
use crate::stored::columns::long_slot;
use crate::stored::columns::plan::{Kind, Link, Plan, stack_for, tag};
use crate::stored::columns::sweep::{BATCH, LONG_RUN, Mover, Spots, sweep};
use crate::stored::columns::word::Word;
use crate::stored::text::{MAX_INLINE, inline_text_len, is_long, long_text_len, long_text_offset};

/// The values of one column.
pub(super) enum Values {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    U64(Vec<u64>),
    /// The slots of strings. A long one has the position of its text in the blob.
    Slots(Vec<u64>),
}

impl Values {
    pub fn len(&self) -> usize {
        match self {
            Values::U8(values) => values.len(),
            Values::U16(values) => values.len(),
            Values::U32(values) => values.len(),
            Values::U64(values) | Values::Slots(values) => values.len(),
        }
    }
}

/// Returns how many rows each table has, and the values of each column.
pub(super) fn split(plan: &Plan, blob: &[u8], depth: u32) -> Result<(Vec<usize>, Vec<Values>)> {
    let empty = |kind: &Kind| match kind {
        Kind::Text => Values::Slots(Vec::new()),
        Kind::Integer(1) => Values::U8(Vec::new()),
        Kind::Integer(2) => Values::U16(Vec::new()),
        Kind::Integer(4) | Kind::Float(4) => Values::U32(Vec::new()),
        _ => Values::U64(Vec::new()),
    };
    let mut splitter = Splitter {
        plan,
        gather: Gather { blob, columns: plan.columns.iter().map(empty).collect(), expected: 0 },
        rows: vec![0; plan.tables.len()],
        queues: vec![Vec::new(); plan.tables.len()],
        end: 0,
        levels: depth.saturating_add(1),
        depth,
        room: Room::new(),
    };
    let root = blob.len().checked_sub(plan.tables[0].measure.size).ok_or_else(unusual)?;
    splitter.block(0, root, 1, blob.len())?;
    (0..plan.tables.len()).try_for_each(|table| splitter.sweep_rows(table, 0, 0))?;
    Ok((splitter.rows, splitter.gather.columns))
}

struct Splitter<'a> {
    plan: &'a Plan,
    gather: Gather<'a>,
    rows: Vec<usize>,
    /// For each table, the positions of rows from short blocks, which are swept together.
    queues: Vec<Vec<u32>>,
    /// The end of the last block that was finished.
    end: usize,
    /// How many levels of the depth limit are left.
    levels: u32,
    /// The depth limit, for error messages.
    depth: u32,
    room: Room,
}

impl Pass for Splitter<'_> {
    #[inline(always)]
    fn room(&self) -> &Room {
        &self.room
    }
}

impl Splitter<'_> {
    /// Takes a block of `count` rows, which must end at or before `ceiling`, and all that it points to.
    fn block(&mut self, index: usize, start: usize, count: usize, ceiling: usize) -> Result<()> {
        let table = &self.plan.tables[index];
        let levels = self.levels.checked_sub(table.levels()).ok_or_else(|| too_deep(self.depth))?;
        let (size, len) = (table.measure.size, count.saturating_mul(table.measure.size));
        if start < self.end || start.saturating_add(len) > ceiling {
            return Err(unusual());
        }
        if len > 0 {
            self.rows[index] += count;
            if count >= LONG_RUN {
                self.sweep_rows(index, start, count)?;
            } else {
                self.queues[index].extend((0..count).map(|row| (start + row * size) as u32));
                if self.queues[index].len() > BATCH - LONG_RUN {
                    self.sweep_rows(index, 0, 0)?;
                }
            }
            if !table.links.is_empty() {
                let outer = std::mem::replace(&mut self.levels, levels);
                self.descend(stack_for(table.measure), |splitter| {
                    (0..count).try_for_each(|row| splitter.children(&table.links, start + row * size, start))
                })?;
                self.levels = outer;
            }
        }
        let align = table.measure.align;
        if start != (self.end + align - 1) & !(align - 1) || self.gather.blob[self.end..start].iter().any(|&b| b != 0) {
            return Err(unusual());
        }
        self.end = start + len;
        Ok(())
    }

    #[inline]
    fn children(&mut self, links: &[Link], row: usize, ceiling: usize) -> Result<()> {
        let blob = self.gather.blob;
        for link in links {
            match *link {
                Link::Text { at, .. } => {
                    let slot = u64::read(blob, row + at);
                    let len = if is_long(slot) { long_text_len(slot) } else { 0 };
                    let is_next = (row + at).wrapping_add_signed(long_text_offset(slot)) == self.end;
                    self.end += len;
                    if is_long(slot) & !(is_next & (len > MAX_INLINE) & (self.end <= ceiling)) {
                        return Err(unusual());
                    }
                }
                Link::Rows { at, table, is_counted } => {
                    let start = (row + at).wrapping_add_signed(u32::read(blob, row + at).signed() as isize);
                    let count = if is_counted { u32::read(blob, row + at + 4) as usize } else { 1 };
                    self.block(table, start, count, ceiling)?;
                }
                Link::Variants { at, ref variants } => {
                    let links = variants.get(tag(blob, row + at, variants.len())).ok_or_else(unusual)?;
                    self.children(links, row, ceiling)?;
                }
                Link::Repeat { at, len, stride, ref links } => {
                    for index in 0..len {
                        self.children(links, row + at + index * stride, ceiling)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Moves the queued rows of a table to its columns, and then the `count` rows at `start`.
    #[inline(never)]
    fn sweep_rows(&mut self, index: usize, start: usize, count: usize) -> Result<()> {
        let table = &self.plan.tables[index];
        self.descend(stack_for(table.measure), |Splitter { gather, queues, .. }| {
            if !queues[index].is_empty() {
                sweep(gather, &table.parts, Spots::Listed { starts: &queues[index], offset: 0 })?;
                queues[index].clear();
            }
            gather.expected = count;
            for batch in Spots::batches(start, table.measure.size, count) {
                sweep(gather, &table.parts, batch)?;
                gather.expected = 0;
            }
            Ok(())
        })
    }
}

/// Moves values from rows to columns.
struct Gather<'a> {
    blob: &'a [u8],
    columns: Vec<Values>,
    /// How many rows are about to be swept. A column that every row adds to makes room for them all at once.
    expected: usize,
}

impl Mover for Gather<'_> {
    fn bytes(&self) -> &[u8] {
        self.blob
    }

    fn values(&mut self, column: usize, spots: Spots<'_>) -> Result<()> {
        let (blob, expected) = (self.blob, if matches!(spots, Spots::Even { .. }) { self.expected } else { 0 });
        match &mut self.columns[column] {
            Values::U8(values) => gather(values, blob, spots, expected),
            Values::U16(values) => gather(values, blob, spots, expected),
            Values::U32(values) => gather(values, blob, spots, expected),
            Values::U64(values) => gather(values, blob, spots, expected),
            Values::Slots(slots) => {
                let (from, mut is_filled) = (slots.len(), true);
                gather(slots, blob, spots, expected)?;
                spots.zip(&mut slots[from..], |at, slot| {
                    let filler = u64::MAX.unbounded_shl(8 * inline_text_len(*slot) as u32);
                    is_filled &= is_long(*slot) | (*slot & filler == filler);
                    let long = long_slot(long_text_len(*slot), at.wrapping_add_signed(long_text_offset(*slot)));
                    *slot = std::hint::select_unpredictable(is_long(*slot), long, *slot);
                });
                if is_filled { Ok(()) } else { Err(unusual()) }
            }
        }
    }

    fn padding(&mut self, len: usize, spots: Spots<'_>) -> Result<()> {
        let (blob, mut seen) = (self.blob, 0);
        // The last word may overlap the one before it.
        match len {
            1 => spots.for_each(|at| seen |= u64::from(blob[at])),
            2..4 => spots.for_each(|at| seen |= u64::from(u16::read(blob, at) | u16::read(blob, at + len - 2))),
            4..8 => spots.for_each(|at| seen |= u64::from(u32::read(blob, at) | u32::read(blob, at + len - 4))),
            _ => spots.for_each(|at| {
                seen |= u64::read_all(&blob[at..at + len]).fold(u64::read(blob, at + len - 8), |a, b| a | b);
            }),
        }
        if seen == 0 { Ok(()) } else { Err(unusual()) }
    }
}

fn gather<T: Word>(values: &mut Vec<T>, blob: &[u8], spots: Spots<'_>, expected: usize) -> Result<()> {
    reserve(values, spots.len().max(expected))?;
    match (spots.adjoining(T::SIZE), spots) {
        (Some(start), _) => values.extend(T::read_all(&blob[start..start + spots.len() * T::SIZE])),
        (_, Spots::Even { start, stride, len }) => {
            values.extend((0..len).map(|row| T::read(blob, start + row * stride)))
        }
        (_, Spots::Listed { starts, offset }) => {
            values.extend(starts.iter().map(|&start| T::read(blob, start as usize + offset)));
        }
    }
    Ok(())
}

#[cold]
fn unusual() -> Error {
    Error::damaged("the blob is not laid out as a writer lays it out")
}
