//! The part of a link that does not depend on the type of the values: a flush, and an acknowledgement.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::choose::{Chooser, Order, Waiting};
use super::code::{Coder, Delta};
use super::ledger::{Ledger, Load};
use super::pack::{Coded, Layout, Planned, Room, Stream};
use super::rows::Rows;
use super::seat::{Seat, Told};
use super::transfers::Transfers;
use super::tuner::Tuner;
use crate::error::{Error, Result};
use crate::packet::config::Config;
use crate::packet::protocol::Protocol;
use crate::packet::protocol::program::MESSAGE_WEIGHT;
use crate::packet::replicate::format::acknowledgement::Acknowledgement;
use crate::packet::replicate::format::header::Seal;
use crate::packet::replicate::format::heads::Form;
use crate::packet::replicate::format::row::lane_count;
use crate::packet::replicate::format::sink::measure;
use crate::packet::wire::bits::with_bit_instructions;

/// A budget of at least this many bytes is halved between rows and pieces. They take turns at a smaller one.
const SHARED_BUDGET: usize = 128;
/// A budget below this starts no transfer, since it may hold no piece either.
const LEAST_FOR_PIECES: usize = 24;
/// The tuner looks at about this many words of each flush.
const SAMPLED_WORDS: usize = 96;

/// The buffers of a flush.
#[derive(Default)]
pub(super) struct Workspace {
    /// The priority of each seat of the table. The caller fills this in.
    pub priorities: Vec<f32>,
    waiting: Waiting,
    coder: Coder,
    coded: Vec<Coded>,
    lowest: BinaryHeap<Reverse<(Order, u32)>>,
    packets: Vec<Planned>,
    stream: Stream,
}

pub(super) struct LinkCore {
    pub ledger: Ledger,
    mtu: usize,
    /// The mark of the table that was flushed last.
    table: Arc<()>,
    chooser: Chooser,
    tuner: Tuner,
    transfers: Transfers,
    /// The mean bits of a row in the last flush, and those of them that were not its words or key. They tell how many rows
    /// are worth coding.
    row_bits: usize,
    overhead: usize,
}

impl LinkCore {
    pub fn new(protocol: &Protocol, config: &Config) -> LinkCore {
        let ledger = Ledger::new(Seal::new(protocol, config.epoch), config.replica_bytes / 4);
        let (table, chooser, transfers) = Default::default();
        let tuner = Tuner::new(lane_count(&protocol.program));
        LinkCore { ledger, mtu: config.mtu, table, chooser, tuner, transfers, row_bits: 32, overhead: 1 }
    }

    pub fn flush(&mut self, rows: &Rows, budget: usize, work: &mut Workspace) {
        self.ledger.begin(rows.occupants.len());
        if !Arc::ptr_eq(&self.table, &rows.mark) {
            self.table = Arc::clone(&rows.mark);
            self.forget_table();
        } else if self.ledger.gives_up() {
            self.abandon();
        }
        let (tick, timeout) = (self.ledger.tick as u32, self.ledger.timeout());
        let is_wanted = |seat: usize, version| work.priorities[seat] > 0.0 && rows.occupants[seat].owns(version);
        self.transfers.cancel(&mut self.ledger.seats, |seat, version| !is_wanted(seat as usize, version));
        self.chooser.scan(
            &mut self.ledger.seats,
            (&rows.occupants, &work.priorities),
            tick,
            timeout,
            &mut work.waiting,
        );

        let mut left = budget.min(self.ledger.free_packets() * self.mtu);
        let share = if left >= SHARED_BUDGET { left / 2 } else { left * (tick as usize % 2) };
        left -= self.transfers.send(&mut self.ledger, &mut work.stream, self.mtu, share);
        let may_start = left >= LEAST_FOR_PIECES;
        left -= with_bit_instructions(
            #[inline(always)]
            || self.send_rows(rows, left, work),
        );
        if may_start {
            // Only as many rows start as can soon be sent, so that the others go on competing by priority.
            work.waiting.large.sort_unstable();
            for order in work.waiting.large.iter().rev() {
                let seat = &mut self.ledger.seats[order.seat() as usize];
                if self.transfers.unswept() > left + share
                    || !self.transfers.start(rows, order.seat(), seat, &mut work.coder, &mut work.stream)
                {
                    break;
                }
            }
        }
        self.transfers.send(&mut self.ledger, &mut work.stream, self.mtu, left);
    }

    /// Sends the best rows that fit the budget, and returns their bytes.
    #[inline(always)]
    fn send_rows(&mut self, rows: &Rows, budget: usize, work: &mut Workspace) -> usize {
        let mut passed_over = self.code_best(rows, budget, work);
        self.tuner.review(self.mtu.min(budget));
        let Workspace { priorities, coder, coded, lowest, packets, stream, .. } = work;
        let mut changes = if self.tuner.is_in_flight { &[][..] } else { &self.tuner.proposal };
        let bytes = loop {
            let bytes = Layout::new(rows, coded, changes).plan(&self.ledger, self.mtu, packets);
            if coded.is_empty() {
                break bytes;
            }
            let sizes: usize = coded.iter().map(|row| row.size as usize).sum();
            (self.row_bits, self.overhead) = ((8 * bytes).div_ceil(coded.len()), (8 * bytes - sizes) / coded.len());
            if bytes <= budget {
                break bytes;
            } else if coded.len() == 1 && !changes.is_empty() {
                changes = &[];
            } else {
                passed_over = Some(drop_lowest(coded, 8 * (bytes - budget), self.overhead, lowest));
            }
        };
        let in_flight = self.ledger.flights.len();
        let sent = Layout::new(rows, coded, changes).send(packets, &coder.codes, &mut self.ledger, stream);
        self.tuner.is_in_flight |= !changes.is_empty() && self.ledger.flights.len() > in_flight;
        passed_over = passed_over.max(coded[sent..].iter().map(|row| row.order).max());
        if sent > 0 {
            self.chooser.charge(
                &mut self.ledger.seats,
                priorities,
                coded[..sent].iter().map(|row| row.order),
                passed_over,
            );
            self.sample(rows, &coded[..sent], coder);
        }
        bytes
    }

    /// Codes the best of the waiting rows, until they more than fill the budget, and sorts them by seat. Returns the
    /// best of the others.
    #[inline(always)]
    fn code_best(&mut self, rows: &Rows, budget: usize, work: &mut Workspace) -> Option<Order> {
        let Workspace { waiting, coder, coded, .. } = work;
        let (room, tick) = (Room::new(&self.ledger, self.mtu, budget), self.ledger.tick as u32);
        let (mut rest, mut left, overhead) = (&mut waiting.small[..], 8 * budget, self.overhead.clamp(1, 8));
        coded.clear();
        coder.len = 0;
        let mut count = 0;
        while left > 0 && !rest.is_empty() {
            // If the estimate keeps falling short, as it does when rows are too large, the batches grow.
            count = (left / self.row_bits * 17 / 16 + 2).max(count / 4 * 5).min(rest.len());
            if count < rest.len() {
                rest.select_nth_unstable_by_key(count, |&order| Reverse(order));
                rest[..count].sort_unstable_by_key(|order| order.seat());
            }
            for &mut order in rest.split_off_mut(..count).unwrap_or_default() {
                let (index, start) = (order.seat(), coder.len as u32);
                let mut row = Coded {
                    order,
                    seat: index,
                    form: Form::Removed,
                    codes: (0, 0),
                    bits: 0,
                    size: 0,
                    words: 0,
                    weight: MESSAGE_WEIGHT as u32,
                };
                if !order.is_removal() {
                    let (seat, contents) = (&mut self.ledger.seats[index as usize], &rows.contents[index as usize]);
                    let (form, bits) = coder.row(rows, index, seat, tick, &self.tuner.styles);
                    let named = if form == Form::Named { measure(|out| rows.identity(index).write(out)) } else { 0 };
                    if bits + named >= room.in_budget {
                        (seat.is_large, coder.len) = (bits + named >= room.in_packet, start as usize);
                        waiting.large.push(order);
                        continue;
                    }
                    let (codes, words) = ((start, coder.len as u32), contents.history.width());
                    row = Coded {
                        form,
                        codes,
                        bits: bits as u32,
                        size: (bits + named) as u32,
                        words,
                        weight: contents.weight,
                        ..row
                    };
                }
                left = left.saturating_sub(row.size as usize + overhead);
                coded.push(row);
            }
        }
        coded.sort_unstable_by_key(|row| row.seat);
        rest.iter().copied().max()
    }

    /// Shows the tuner some of the deltas that were sent, from a different start in each flush.
    fn sample(&mut self, rows: &Rows, sent: &[Coded], coder: &mut Coder) {
        let tick = self.ledger.tick as u32;
        let stride = (sent.len() * sent[0].words as usize).div_ceil(SAMPLED_WORDS).clamp(1, sent.len());
        let (start, mut words) = ((tick.wrapping_mul(0x9e37_79b9) >> 8) as usize % stride, 0);
        for row in sent[start..].iter().step_by(stride).filter(|row| row.form.baselines() > 0) {
            if let Some(delta) = Delta::of(rows, row.seat, &self.ledger.seats[row.seat as usize], tick) {
                words += self.tuner.sample(&delta, &mut coder.aligners);
            }
            if words > 2 * SAMPLED_WORDS {
                break;
            }
        }
    }

    pub fn acknowledge(&mut self, bytes: &[u8]) -> Result<()> {
        let ledger = &mut self.ledger;
        let answer = Acknowledgement::parse(&ledger.seal, bytes)?;
        let Some(index) = answer.newest.checked_sub(ledger.floor) else {
            if answer.newest > ledger.reference.0 {
                ledger.answered_late();
            }
            return Ok(());
        };
        let newest = usize::try_from(index).ok().and_then(|index| ledger.flights.get(index));
        let tick = match newest {
            Some(newest) if newest.echo == answer.echo => newest.tick,
            _ => return Err(Error::damaged("the acknowledgement is of a packet that this link has not sent")),
        };
        let oldest = (ledger.floor..).zip(&ledger.flights).find(|(sequence, _)| answer.holds(*sequence));
        ledger.answered(oldest.map_or(tick, |(_, flight)| flight.tick), tick);
        ledger.reference = (answer.newest, tick);
        (ledger.floor..=answer.newest).for_each(|sequence| self.settle(answer.holds(sequence)));
        Ok(())
    }

    /// Takes the oldest packet out of flight.
    fn settle(&mut self, has_arrived: bool) {
        let flight = self.ledger.settle(has_arrived);
        match flight.load {
            Load::Rows { is_tuned: true, .. } => self.tuner.settle(has_arrived),
            Load::Piece { number, seat, range } if has_arrived => {
                let (range, seat) = (range.start as usize..range.end as usize, &mut self.ledger.seats[seat as usize]);
                self.transfers.arrive(number, range, seat, flight.tick as u32);
            }
            _ => {}
        }
    }

    /// Counts the packets in flight as lost. Later headers tell the replica not to commit them either. The link can
    /// then not know which pieces the replica has, so transfers start again.
    fn abandon(&mut self) {
        (0..self.ledger.flights.len()).for_each(|_| self.settle(false));
        self.transfers.cancel(&mut self.ledger.seats, |_, _| true);
    }

    /// Prepares for another table, in which the same seats and versions mean other rows.
    fn forget_table(&mut self) {
        self.abandon();
        for seat in &mut self.ledger.seats {
            let is_empty = seat.told == Told::Gone && seat.is_confirmed;
            *seat = Seat::NEW;
            if !is_empty {
                seat.doubt();
            }
        }
    }
}

/// Drops the rows of lowest rank until about `excess` bits are saved, and returns the best of those dropped.
fn drop_lowest(
    coded: &mut Vec<Coded>,
    excess: usize,
    overhead: usize,
    lowest: &mut BinaryHeap<Reverse<(Order, u32)>>,
) -> Order {
    lowest.clear();
    lowest.extend(coded.iter().map(|row| Reverse((row.order, row.size))));
    // The best row is dropped only if it is too much on its own.
    let (mut saved, mut last, kept) = (0, coded[0].order, usize::from(coded.len() > 1));
    while saved < excess
        && lowest.len() > kept
        && let Some(Reverse((order, bits))) = lowest.pop()
    {
        (saved, last) = (saved + bits as usize + overhead, order);
    }
    coded.retain(|row| row.order > last);
    last
}
