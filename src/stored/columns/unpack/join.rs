//! Joins columns into rows, and lays the rows out as a blob.
//!
//! A block comes after the blocks that it points to, so its position is not known until those are written.
//! Meanwhile it waits at the far end of the blob, below its own parents. There is always room for it there, since it
//! and its parents all end up after whatever is written in the meantime.

use super::{Column, miscount, misfit};
use crate::bytes::{Bytes, allocate};
use crate::error::Result;
use crate::limits::too_deep;
use crate::stack::{Pass, Room};
use crate::stored::columns::long_text;
use crate::stored::columns::plan::{Link, Plan, Table, WINDOW, stack_for, tag};
use crate::stored::columns::sweep::{BATCH, Mover, Spots, sweep};
use crate::stored::columns::word::Word;
use crate::stored::text::{is_long, long_text_len};

/// Returns the blob of `len` bytes, given how many `rows` each table has.
pub(super) fn join(plan: &Plan, rows: &[usize], columns: Vec<Column<'_>>, len: usize, depth: u32) -> Result<Bytes> {
    let mut blob = Bytes::new();
    let mut joiner = Joiner {
        plan,
        supplies: rows.iter().map(|&unmade| Supply { unmade, window: Vec::new(), taken: 0 }).collect(),
        columns,
        batches: Box::new(([0; BATCH], [0; BATCH], [0; BATCH], [0; BATCH])),
        blob: blob.extend_zeroed(len)?,
        written: 0,
        waiting: len,
        levels: depth.saturating_add(1),
        depth,
        room: Room::new(),
    };
    joiner.block(0, 1)?;
    if joiner.written != len {
        return Err(misfit());
    }
    let is_finished = |column: &Column<'_>| match column {
        Column::Numbers(numbers) => numbers.is_finished(),
        Column::Strings(strings) => strings.is_finished(),
    };
    let is_used_up = |supply: &Supply| supply.unmade == 0 && supply.taken == supply.window.len();
    if joiner.columns.iter().all(is_finished) && joiner.supplies.iter().all(is_used_up) {
        Ok(blob)
    } else {
        Err(miscount())
    }
}

struct Joiner<'a, 'b> {
    plan: &'a Plan,
    supplies: Vec<Supply>,
    columns: Vec<Column<'b>>,
    batches: Box<Batches>,
    blob: &'a mut [u8],
    /// The end of the blocks that are in their final place.
    written: usize,
    /// The start of the blocks that wait. It is never below `written`.
    waiting: usize,
    /// How many levels of the depth limit are left.
    levels: u32,
    /// The depth limit, for error messages.
    depth: u32,
    room: Room,
}

/// The rows of a table that no block has taken yet.
struct Supply {
    /// How many are still in the columns.
    unmade: usize,
    /// Rows that were made ahead, so that short blocks need no sweep each.
    window: Vec<u8>,
    /// How many bytes of the window have been taken.
    taken: usize,
}

/// Room for a batch of values of each width.
type Batches = ([u8; BATCH], [u16; BATCH], [u32; BATCH], [u64; BATCH]);

impl Pass for Joiner<'_, '_> {
    #[inline(always)]
    fn room(&self) -> &Room {
        &self.room
    }
}

impl Joiner<'_, '_> {
    /// Writes a block of the next `count` rows of a table, after all that they point to. Returns its position.
    fn block(&mut self, index: usize, count: usize) -> Result<usize> {
        let table = &self.plan.tables[index];
        let levels = self.levels.checked_sub(table.levels()).ok_or_else(|| too_deep(self.depth))?;
        let (size, len) = (table.measure.size, count.saturating_mul(table.measure.size));
        if len == 0 || table.links.is_empty() {
            let start = self.claim(len, table.measure.align)?;
            self.take_rows(index, start, len)?;
            return Ok(start);
        }
        let held = self.waiting.checked_sub(len).filter(|&held| held >= self.written).ok_or_else(misfit)?;
        self.take_rows(index, held, len)?;
        let outer = (self.waiting, self.levels);
        (self.waiting, self.levels) = (held, levels);
        self.descend(stack_for(table.measure), |joiner| {
            (0..count).try_for_each(|row| joiner.children(&table.links, held + row * size))
        })?;
        (self.waiting, self.levels) = outer;

        let start = self.claim(len, table.measure.align)?;
        self.blob.copy_within(held..held + len, start);
        self.descend(stack_for(table.measure), |joiner| {
            (0..count).for_each(|row| make_relative(joiner.blob, &table.links, start + row * size));
            Ok(start)
        })
    }

    /// Finds the place for the next block, and clears the gap before it.
    #[inline(always)]
    fn claim(&mut self, len: usize, align: usize) -> Result<usize> {
        let start = (self.written + align - 1) & !(align - 1);
        let end = start.checked_add(len).filter(|&end| end <= self.waiting).ok_or_else(misfit)?;
        if start > self.written {
            self.blob[self.written..start].fill(0);
        }
        self.written = end;
        Ok(start)
    }

    /// Writes the blocks that a waiting row points to, and puts their positions in its pointers.
    #[inline]
    fn children(&mut self, links: &[Link], row: usize) -> Result<()> {
        for link in links {
            match *link {
                Link::Text { at, column } => {
                    let slot = u64::read(self.blob, row + at);
                    if is_long(slot) {
                        let start = self.claim(long_text_len(slot), 1)?;
                        if let Column::Strings(strings) = &self.columns[column] {
                            self.blob[start..self.written].copy_from_slice(long_text(slot, &strings.text));
                        }
                        (start as u32).write(self.blob, row + at + 4);
                    }
                }
                Link::Rows { at, table, is_counted } => {
                    let count = if is_counted { u32::read(self.blob, row + at + 4) as usize } else { 1 };
                    (self.block(table, count)? as u32).write(self.blob, row + at);
                }
                Link::Variants { at, ref variants } => {
                    self.children(&variants[tag(self.blob, row + at, variants.len())], row)?;
                }
                Link::Repeat { at, len, stride, ref links } => {
                    for index in 0..len {
                        self.children(links, row + at + index * stride)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Puts the next `len` bytes of a table's rows at `start`.
    #[inline(always)]
    fn take_rows(&mut self, index: usize, start: usize, len: usize) -> Result<()> {
        let supply = &mut self.supplies[index];
        let Some(rows) = supply.window[supply.taken..].get(..len) else {
            let stack = stack_for(self.plan.tables[index].measure);
            return self.descend(stack, |joiner| joiner.take_new_rows(index, start, len));
        };
        self.blob[start..start + len].copy_from_slice(rows);
        supply.taken += len;
        Ok(())
    }

    /// The same, where the window has too few rows.
    #[inline(never)]
    fn take_new_rows(&mut self, index: usize, start: usize, len: usize) -> Result<()> {
        let (table, supply) = (&self.plan.tables[index], &mut self.supplies[index]);
        let ready = &supply.window[supply.taken..];
        let (first, rest) = self.blob[start..start + len].split_at_mut(ready.len());
        first.copy_from_slice(ready);
        let (size, wanted) = (table.measure.size, rest.len() / table.measure.size);
        if wanted > supply.unmade {
            return Err(miscount());
        }
        let ahead = supply.unmade.min(WINDOW / size);
        if wanted >= ahead {
            (supply.unmade, supply.taken) = (supply.unmade - wanted, supply.window.len());
            return make_rows(table, &mut self.columns, &mut self.batches, rest);
        }
        if supply.window.is_empty() {
            supply.window = allocate(ahead * size)?;
        }
        supply.window.resize(ahead * size, 0);
        make_rows(table, &mut self.columns, &mut self.batches, &mut supply.window)?;
        rest.copy_from_slice(&supply.window[..rest.len()]);
        (supply.unmade, supply.taken) = (supply.unmade - ahead, rest.len());
        Ok(())
    }
}

/// Turns the positions in the pointers of a row, which is in its final place, into offsets.
#[inline]
fn make_relative(blob: &mut [u8], links: &[Link], row: usize) {
    for link in links {
        match *link {
            Link::Text { at, .. } => {
                let slot = u64::read(blob, row + at);
                let own = if is_long(slot) { (row + at) as u64 } else { 0 };
                slot.wrapping_sub(own << 32).write(blob, row + at);
            }
            Link::Rows { at, .. } => u32::read(blob, row + at).wrapping_sub((row + at) as u32).write(blob, row + at),
            Link::Variants { at, ref variants } => {
                make_relative(blob, &variants[tag(blob, row + at, variants.len())], row);
            }
            Link::Repeat { at, len, stride, ref links } => {
                (0..len).for_each(|index| make_relative(blob, links, row + at + index * stride));
            }
        }
    }
}

/// Fills `rows` with the next rows of a table, and checks their tags. Their pointers are left as 0.
fn make_rows(table: &Table, columns: &mut [Column<'_>], batches: &mut Batches, rows: &mut [u8]) -> Result<()> {
    let size = table.measure.size;
    // A batch of wide rows is cut short, so that it stays in the cache from one column to the next.
    let batch = (2 * WINDOW / size).clamp(BATCH / 16, BATCH);
    for bytes in rows.chunks_mut(size.saturating_mul(batch)) {
        bytes.fill(0);
        let spots = Spots::Even { start: 0, stride: size, len: bytes.len() / size };
        sweep(&mut Scatter { columns, batches, bytes }, &table.parts, spots)?;
    }
    Ok(())
}

/// Moves values from columns to rows.
struct Scatter<'a, 'b> {
    columns: &'a mut [Column<'b>],
    batches: &'a mut Batches,
    bytes: &'a mut [u8],
}

impl Mover for Scatter<'_, '_> {
    fn bytes(&self) -> &[u8] {
        self.bytes
    }

    fn values(&mut self, column: usize, spots: Spots<'_>) -> Result<()> {
        let (batches, bytes) = (&mut *self.batches, &mut *self.bytes);
        match &mut self.columns[column] {
            Column::Strings(strings) => scatter(&mut batches.3, |out| strings.read(out), spots, bytes),
            Column::Numbers(numbers) => match numbers.size {
                1 => scatter(&mut batches.0, |out| numbers.read(out), spots, bytes),
                2 => scatter(&mut batches.1, |out| numbers.read(out), spots, bytes),
                4 => scatter(&mut batches.2, |out| numbers.read(out), spots, bytes),
                _ => scatter(&mut batches.3, |out| numbers.read(out), spots, bytes),
            },
        }
    }

    fn padding(&mut self, _: usize, _: Spots<'_>) -> Result<()> {
        Ok(())
    }
}

fn scatter<T: Word>(
    batch: &mut [T; BATCH],
    read: impl FnOnce(&mut [T]) -> Result<()>,
    spots: Spots<'_>,
    bytes: &mut [u8],
) -> Result<()> {
    let values = &mut batch[..spots.len()];
    read(values)?;
    match spots.adjoining(T::SIZE) {
        Some(start) => T::write_all(values, &mut bytes[start..]),
        None => spots.zip(&*values, |at, value| value.write(bytes, at)),
    }
    Ok(())
}
