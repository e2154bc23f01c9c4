//! Builds one batch of messages. The caller adds some messages on trial, measures the exact size, and then
//! keeps or undoes them. The batch is written once, at the end.

use super::cell::{Cell, Holds, spelling};
use super::column_writer::ColumnWriter;
use super::grid::{Grid, write_grid};
use super::tally::{BitCost, Tally};
use crate::packet::protocol::program::Program;
use crate::packet::wire::bits::{BitWriter, Code, bit_len, with_bit_instructions};
use crate::packet::wire::codes::write_plain;
use crate::packet::wire::column::{ColumnForm, ColumnType, MESSAGE_COUNT};
use crate::packet::wire::section;

/// A batch of a single message never takes more bytes than this for each of its cells.
pub(crate) const MAX_BYTES_PER_CELL: usize = 10;

const NONE: u32 = u32::MAX;
const BUCKET_BITS: u32 = 9;
/// The most earlier strings that are compared with a new one. If the search misses an equal string, the new
/// one is simply spelt out again.
const MAX_PROBES: usize = 16;

/// A column that has values in this batch.
#[derive(Clone)]
struct BatchColumn {
    column: u32,
    tally: Tally,
    form: ColumnForm,
    cost: BitCost,
}

/// A string that was spelt out in this batch.
struct SpeltString {
    hash: u64,
    /// The index in `values` of the cell that holds its length. Its bytes follow that cell.
    start: usize,
    number: u32,
    /// The index of the previous string in the same hash bucket.
    next: u32,
}

/// The state of a batch when messages were last kept, to which `undo` returns.
#[derive(Clone, Copy, Default)]
struct Checkpoint {
    messages: u32,
    slots: usize,
    values: usize,
    words: usize,
    cost: BitCost,
}

pub(crate) struct BatchBuilder {
    columns: Vec<ColumnType>,
    /// The number of cells in each message, if messages hold only numbers. A message has more cells only if
    /// one of its floats cannot be rounded.
    known_width: Option<usize>,
    /// For each column of the program, its index in `slots`, or `NONE` if it has no value yet.
    slot_of: Vec<u32>,
    /// Like `slot_of`, but `NONE` for the columns that have not changed since the checkpoint.
    changed_slot_of: Vec<u32>,
    changed: Vec<u32>,
    slots: Vec<BatchColumn>,
    /// Copies of the slots that changed since the checkpoint, as they were at the checkpoint.
    saved: Vec<BatchColumn>,
    /// The cells in the order in which they are written. The hash of each string is replaced by the number of
    /// an equal earlier string, or by 0. The length and bytes of a repeated string stay here, but are neither
    /// tallied nor written.
    values: Vec<Cell>,
    words: Vec<SpeltString>,
    buckets: Vec<u32>,
    messages: u32,
    cost: BitCost,
    checkpoint: Checkpoint,
    writers: Vec<ColumnWriter>,
    codes: Vec<Code>,
    stream: Vec<u64>,
}

impl BatchBuilder {
    pub fn new(program: &Program) -> BatchBuilder {
        let (columns, message) = (&program.columns, &program.routines[0]);
        BatchBuilder {
            columns: columns.clone(),
            known_width: message.is_numbers.then_some(1 + message.ops.len()),
            slot_of: vec![NONE; columns.len()],
            changed_slot_of: vec![NONE; columns.len()],
            changed: Vec::new(),
            slots: Vec::new(),
            saved: Vec::new(),
            values: Vec::new(),
            words: Vec::new(),
            buckets: vec![NONE; 1 << BUCKET_BITS],
            messages: 0,
            cost: BitCost::default(),
            checkpoint: Checkpoint::default(),
            writers: Vec::new(),
            codes: Vec::new(),
            stream: Vec::new(),
        }
    }

    /// Adds one message, using `head` in place of the message's own first cell.
    pub fn add_as(&mut self, head: Cell, body: &[Cell]) {
        self.add(&[head], 0);
        self.add(body, 1);
    }

    /// Adds the cells of some messages, on trial until [`keep`](Batch::keep) or [`undo`](Batch::undo).
    pub fn add(&mut self, cells: &[Cell], messages: u32) {
        let mut done = self.values.len();
        self.values.extend_from_slice(cells);
        self.messages += messages;
        with_bit_instructions(
            #[inline(always)]
            || {
                if let Some(grid) = Grid::of(cells, messages, self.known_width) {
                    for (index, cell) in grid.first_row().iter().enumerate() {
                        self.changing(*cell).add_all(grid.column(index), messages);
                    }
                    return;
                }
                loop {
                    done = tally(&mut self.slots, &self.changed_slot_of, &self.values, done);
                    match self.values.get(done) {
                        Some(Cell { holds: Holds::TEXT, .. }) => done = self.refer(done),
                        Some(&cell) => _ = self.change(cell),
                        None => return,
                    }
                }
            },
        );
    }

    /// Returns the tally of the cell's column, having saved its old state for `undo`.
    #[inline(always)]
    fn changing(&mut self, cell: Cell) -> &mut Tally {
        let slot = match self.changed_slot_of[cell.column as usize] {
            NONE => self.change(cell),
            slot => slot,
        };
        &mut self.slots[slot as usize].tally
    }

    #[cold]
    fn change(&mut self, cell: Cell) -> u32 {
        let (column, (value, _)) = (cell.column, cell.split_first());
        let slot = &mut self.slot_of[column as usize];
        if *slot == NONE {
            *slot = self.slots.len() as u32;
            let tally = Tally::new(self.columns[column as usize], value);
            self.slots.push(BatchColumn { column, tally, form: ColumnForm::Plain, cost: BitCost::default() });
        } else {
            self.saved.push(self.slots[*slot as usize].clone());
        }
        self.changed.push(column);
        self.changed_slot_of[column as usize] = *slot;
        *slot
    }

    /// Replaces the string hash at index `at` by the number of an equal string in the same column, or by 0 if
    /// there is none. Returns the index of the next cell to tally.
    #[inline(always)]
    fn refer(&mut self, at: usize) -> usize {
        let (cell, spelling) = (self.values[at], spelling(&self.values[at..]));
        let (hash, lengths) = (cell.value.cast_unsigned(), self.slot_of[cell.column as usize + 1]);
        let first = self.buckets[bucket(hash)];
        let chain = std::iter::successors(self.words.get(first as usize), |word| self.words.get(word.next as usize));
        let is_equal = |word: &&SpeltString| word.hash == hash && self.values[word.start..].starts_with(spelling);
        let (number, end) =
            (chain.take(MAX_PROBES).find(is_equal).map_or(0, |word| word.number), at + 1 + spelling.len());
        let reference = Cell::number(cell.column, number.into());
        self.changing(reference).add(&[reference]);
        self.values[at].value = reference.value;
        if number != 0 {
            return end;
        }
        let earlier = self.slots.get(lengths as usize).map_or(0, |slot| slot.tally.count);
        self.buckets[bucket(hash)] = self.words.len() as u32;
        self.words.push(SpeltString { hash, start: at + 1, number: earlier + 1, next: first });
        at + 1
    }

    /// Returns the exact size of the batch in bits, including the messages on trial.
    pub fn measure(&mut self) -> u64 {
        with_bit_instructions(
            #[inline(always)]
            || {
                for &column in &self.changed {
                    let slot = &mut self.slots[self.slot_of[column as usize] as usize];
                    let (form, cost) = slot.tally.cheapest();
                    self.cost.plain = self.cost.plain - slot.cost.plain + cost.plain;
                    self.cost.formed = self.cost.formed - slot.cost.formed + cost.formed;
                    (slot.form, slot.cost) = (form, cost);
                }
            },
        );
        self.bits()
    }

    /// Returns the size in bits that was last measured, which is 0 for an empty batch.
    pub fn bits(&self) -> u64 {
        self.bits_with(self.cost.plain.min(self.cost.formed))
    }

    /// Returns the size in bits that the batch would have as a plain batch, as last measured.
    pub fn plain_bits(&self) -> u64 {
        self.bits_with(self.cost.plain)
    }

    fn bits_with(&self, columns: u64) -> u64 {
        let more = self.messages.checked_sub(1);
        more.map_or(0, |more| u64::from(section::BITS) + MESSAGE_COUNT.plain_bits(bit_len(more.into())) + columns)
    }

    /// Keeps the messages on trial. They must have been measured first.
    pub fn keep(&mut self) {
        self.forget_changes();
        let (slots, values, words) = (self.slots.len(), self.values.len(), self.words.len());
        self.checkpoint = Checkpoint { messages: self.messages, slots, values, words, cost: self.cost };
    }

    /// Takes back the messages on trial.
    pub fn undo(&mut self) {
        for saved in &self.saved {
            self.slots[self.slot_of[saved.column as usize] as usize].clone_from(saved);
        }
        self.forget_changes();
        for slot in &self.slots[self.checkpoint.slots..] {
            self.slot_of[slot.column as usize] = NONE;
        }
        self.slots.truncate(self.checkpoint.slots);
        for word in self.words.drain(self.checkpoint.words..).rev() {
            self.buckets[bucket(word.hash)] = word.next;
        }
        self.values.truncate(self.checkpoint.values);
        (self.messages, self.cost) = (self.checkpoint.messages, self.checkpoint.cost);
    }

    pub fn clear(&mut self) {
        self.checkpoint = Checkpoint::default();
        self.undo();
    }

    /// Frees the memory that a very large message made the batch allocate.
    pub fn shrink_to(&mut self, cells: usize) {
        self.values.shrink_to(cells);
        self.words.shrink_to(cells);
    }

    fn forget_changes(&mut self) {
        self.changed.drain(..).for_each(|column| self.changed_slot_of[column as usize] = NONE);
        self.saved.clear();
    }

    /// Appends the measured batch to `out`, in [`bits`](Batch::bits) bits.
    pub fn write(&mut self, out: &mut Vec<u8>) {
        self.write_as(self.cost.plain <= self.cost.formed, self.bits(), out);
    }

    /// Appends the measured batch to `out`, in [`plain_bits`](Batch::plain_bits) bits.
    pub fn write_plain(&mut self, out: &mut Vec<u8>) {
        self.write_as(true, self.plain_bits(), out);
    }

    fn write_as(&mut self, is_plain: bool, bits: u64, out: &mut Vec<u8>) {
        let Some(more) = self.messages.checked_sub(1) else { return };
        let mut stream = BitWriter::new(&mut self.stream, bits as usize);
        stream.put(if is_plain { section::PLAIN_BATCH } else { section::FORMED_BATCH }, section::BITS);
        write_plain(MESSAGE_COUNT, more.into(), &mut stream);
        let forms = self.slots.iter().map(|slot| (slot.tally.column, (!is_plain).then_some(slot.form)));
        let (grid, cells) = (Grid::of(&self.values, self.messages, self.known_width), &self.values[..]);
        stream.position = with_bit_instructions(
            #[inline(always)]
            || {
                let mut stream = stream.reborrow();
                // The slots of a grid were created in the order of its columns, so `forms` lines up with
                // them.
                if !grid.is_some_and(|grid| write_grid(grid, forms.clone(), &mut self.codes, &mut stream)) {
                    self.writers.clear();
                    self.writers.extend(forms.map(|(column, form)| ColumnWriter::new(column, form)));
                    write_cells(&mut self.writers, &self.slot_of, cells, &mut stream);
                }
                stream.position
            },
        );
        debug_assert_eq!(stream.position as u64, bits, "the written size is not the predicted one");
        stream.finish(out);
    }
}

/// Tallies the cells from index `done` on. Stops at a string, or at a column that has not changed since the
/// checkpoint, and returns the index reached.
#[inline(always)]
fn tally(slots: &mut [BatchColumn], changed_slot_of: &[u32], cells: &[Cell], done: usize) -> usize {
    let mut rest = &cells[done..];
    while let Some(cell) = rest.first()
        && cell.holds != Holds::TEXT
        && let Some(slot) = slots.get_mut(changed_slot_of[cell.column as usize] as usize)
    {
        rest = &rest[slot.tally.add(rest)..];
    }
    cells.len() - rest.len()
}

#[inline(always)]
fn write_cells(writers: &mut [ColumnWriter], slot_of: &[u32], mut cells: &[Cell], stream: &mut BitWriter<'_>) {
    while let Some(cell) = cells.first() {
        let writer = &mut writers[slot_of[cell.column as usize] as usize];
        let count = match cell.holds {
            Holds::TEXT => match writer.write(&[Cell::number(cell.column, cell.value)], stream) {
                1 if cell.value != 0 => 1 + spelling(cells).len(),
                count => count,
            },
            _ => writer.write(cells, stream),
        };
        cells = &cells[count..];
    }
}

fn bucket(hash: u64) -> usize {
    (hash >> (64 - BUCKET_BITS)) as usize
}
