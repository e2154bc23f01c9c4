//! Codes the best of the waiting rows, and drops the lowest of them if they turn out to be too many.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::choose::{Order, Waiting};
use super::code::{Coder, Delta};
use super::pack::{Coded, Room};
use super::rows::Rows;
use super::seat::Seat;
use crate::packet::replicate::format::heads::Form;
use crate::packet::replicate::format::sink::measure;
use crate::packet::replicate::format::tuning::Style;
use crate::packet::wire::bits::with_bit_instructions;

/// The mean bits of a row in a link's last flush, which tell how many rows are worth coding.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    row: usize,
    /// The part that was neither the row's words nor its key.
    overhead: usize,
}

impl Estimate {
    pub const FIRST: Estimate = Estimate { row: 32, overhead: 1 };
}

/// What the rows of one flush are coded for.
pub(super) struct Task<'a> {
    pub rows: &'a Rows,
    pub seats: &'a mut [Seat],
    pub styles: &'a [Style],
    pub tick: u32,
    pub room: Room,
}

#[derive(Default)]
pub(super) struct Selection {
    pub coder: Coder,
    /// The rows to send, sorted by seat.
    pub coded: Vec<Coded>,
    /// The best of the rows that have to wait.
    pub passed_over: Option<Order>,
    /// The sum of the sizes of `coded`.
    size: usize,
    batch: Vec<Order>,
    lowest: BinaryHeap<Reverse<(Order, u32)>>,
}

impl Selection {
    /// Codes rows, from the best down, until they more than fill the budget.
    pub fn fill(&mut self, mut task: Task<'_>, waiting: &mut Waiting, budget: usize, estimate: Estimate) {
        self.coder.begin(task.tick);
        self.coded.clear();
        (self.size, self.passed_over) = (0, None);
        let (mut count, mut batches) = (0, 0);
        while !waiting.small.is_empty() {
            let left = (8 * budget).saturating_sub(self.size + self.coded.len() * estimate.overhead.min(8));
            if left == 0 {
                self.passed_over = self.passed_over.or_else(|| waiting.small.iter().copied().max());
                break;
            }
            // If the estimate keeps falling short, as it does when rows are too large, the batches grow.
            count = (left / estimate.row + left / estimate.row / 16 + 2).max(if batches > 1 { 2 * count } else { 0 });
            self.passed_over = take_best(&mut waiting.small, count, &mut self.batch);
            with_bit_instructions(
                #[inline(always)]
                || self.code_batch(&mut task, &mut waiting.large),
            );
            batches += 1;
        }
        if batches > 1 {
            self.coded.sort_unstable_by_key(Coded::seat);
        }
    }

    #[inline(always)]
    fn code_batch(&mut self, task: &mut Task<'_>, large: &mut Vec<Order>) {
        let (rows, mut size) = (task.rows, 0);
        for (position, &order) in self.batch.iter().enumerate() {
            if let Some(ahead) = self.batch.get(position + 4).map(|order| order.seat() as usize)
                && let (Some(occupant), Some(contents)) = (rows.occupants.get(ahead), rows.contents.get(ahead))
            {
                contents.history.prefetch(0);
                contents.history.prefetch(occupant.version.wrapping_sub(task.seats[ahead].versions[0]));
            }
            let (index, start) = (order.seat(), self.coder.tape.position);
            if order.is_removal() {
                self.coded.push(Coded::removal(order, start));
                continue;
            }
            let (seat, contents) = (&mut task.seats[index as usize], &rows.contents[index as usize]);
            let mut form = self.coder.row(rows, index, seat, task.tick, task.styles);
            if self.coder.tape.position - start >= task.room.in_budget && form.baselines() > 0 {
                // With styles that do not suit it, a delta can be larger than the whole row.
                (self.coder.tape.position, form) = (start, Form::Whole);
                self.coder.words(&Delta::whole(rows, index), false, &rows.protocol.program, task.styles);
            }
            let bits = self.coder.tape.position - start;
            let key_bits = if form == Form::Named { measure(|out| rows.identity(index).write(out)) } else { 0 };
            if bits + key_bits >= task.room.in_budget {
                (seat.is_large, self.coder.tape.position) = (bits + key_bits >= task.room.in_packet, start);
                large.push(order);
                continue;
            }
            size += bits + key_bits;
            let (bits, key_bits, words) = (bits as u32, key_bits as u8, contents.history.width());
            self.coded.push(Coded { order, form, start, bits, key_bits, words, weight: contents.weight });
        }
        self.size += size;
    }

    /// Returns the estimate that follows from the selected rows taking this many bytes. There must be some.
    pub fn estimate(&self, bytes: usize) -> Estimate {
        Estimate { row: (8 * bytes).div_ceil(self.coded.len()), overhead: (8 * bytes - self.size) / self.coded.len() }
    }

    /// Drops the rows of lowest rank until about `excess` bytes are saved. The best row is dropped only if it is the
    /// only one.
    pub fn trim(&mut self, excess: usize, estimate: Estimate) {
        self.lowest.clear();
        self.lowest.extend(self.coded.iter().map(|row| Reverse((row.order, row.bits + u32::from(row.key_bits)))));
        let (mut saved, kept) = (0, usize::from(self.coded.len() > 1));
        // The gap that a row leaves takes some of what its head did. A large cut ignores that, and is made good later.
        let head = if excess > self.size / 64 { estimate.overhead } else { estimate.overhead / 2 };
        while saved < 8 * excess
            && self.lowest.len() > kept
            && let Some(Reverse((order, size))) = self.lowest.pop()
        {
            (saved, self.size) = (saved + size as usize + head, self.size - size as usize);
            self.passed_over = Some(order);
        }
        self.coded.retain(|row| Some(row.order) > self.passed_over);
    }
}

/// Moves the best `count` of `all` to `best`, keeping the order within both. Returns the best that is left.
fn take_best(all: &mut Vec<Order>, count: usize, best: &mut Vec<Order>) -> Option<Order> {
    best.clear();
    if count >= all.len() {
        std::mem::swap(all, best);
        return None;
    }
    best.extend_from_slice(all);
    let (_, &mut first_left, _) = best.select_nth_unstable(all.len() - 1 - count);
    // Each is written to both lists and kept in one, since a branch could not be predicted.
    let mut taken = 0;
    for index in 0..all.len() {
        let order = all[index];
        (best[taken], all[index - taken]) = (order, order);
        taken += usize::from(order > first_left);
    }
    best.truncate(taken);
    all.truncate(all.len() - taken);
    Some(first_left)
}
