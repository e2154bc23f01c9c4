//! The part of a link that does not depend on the type of the values: a flush, and an acknowledgement.

use std::sync::Arc;

use super::choose::{Chooser, Waiting};
use super::code::Delta;
use super::ledger::{Ledger, Load};
use super::pack::{Coded, Layout, Planned, Room, Stream};
use super::rows::Rows;
use super::seat::{Seat, Told};
use super::select::{Estimate, Selection, Task};
use super::transfers::Transfers;
use super::tuner::Tuner;
use crate::error::{Error, Result};
use crate::packet::config::Config;
use crate::packet::protocol::Protocol;
use crate::packet::replicate::format::acknowledgement::Acknowledgement;
use crate::packet::replicate::format::header::Seal;
use crate::packet::replicate::format::heads::Form;
use crate::packet::replicate::format::row::Aligner;
use crate::packet::replicate::format::tuning::style_count;

/// A budget of at least this many bytes is halved between rows and pieces. They take turns at a smaller one.
const SHARED_BUDGET: usize = 128;
/// A budget below this starts no transfer, since it may hold no piece either.
const LEAST_FOR_PIECES: usize = 24;
/// The tuner looks at about this many words of each flush.
const SAMPLED_WORDS: usize = 64;

/// The buffers of a flush.
#[derive(Default)]
pub(super) struct Workspace {
    /// The priority of each seat of the table. The caller fills this in.
    pub priorities: Vec<f32>,
    waiting: Waiting,
    selection: Selection,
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
    estimate: Estimate,
}

impl LinkCore {
    pub fn new(protocol: &Protocol, config: &Config) -> LinkCore {
        let ledger = Ledger::new(Seal::new(protocol, config.epoch), config.replica_bytes / 4);
        let (table, chooser, transfers) = Default::default();
        let tuner = Tuner::new(style_count(&protocol.program));
        LinkCore { ledger, mtu: config.mtu, table, chooser, tuner, transfers, estimate: Estimate::FIRST }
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
        if !work.waiting.overdue.is_empty() {
            left -= self.send_overdue(rows, left, work);
        }
        let share = if left >= SHARED_BUDGET { left / 2 } else { left * (tick as usize % 2) };
        left -= self.transfers.send(&mut self.ledger, &mut work.stream, self.mtu, share);
        let may_start = left >= LEAST_FOR_PIECES;
        left -= self.send_rows(rows, left, work);
        if may_start {
            // Only as many rows start as can soon be sent, so that the others go on competing by priority.
            work.waiting.large.sort_unstable();
            for order in work.waiting.large.iter().rev() {
                let seat = &mut self.ledger.seats[order.seat() as usize];
                // The removal of an earlier key cannot be sent during a transfer, so it must have arrived.
                if seat.may_show_earlier(&rows.occupants[order.seat() as usize]) {
                    seat.is_large = true;
                } else if self.transfers.unswept() > left + share
                    || !self.transfers.start(rows, order.seat(), seat, &mut work.selection.coder, &mut work.stream)
                {
                    break;
                }
            }
        }
        self.transfers.send(&mut self.ledger, &mut work.stream, self.mtu, left);
    }

    /// Sends overdue removals in packets of their own, and returns their bytes.
    #[cold]
    fn send_overdue(&mut self, rows: &Rows, budget: usize, work: &mut Workspace) -> usize {
        let before = (self.chooser, self.estimate);
        std::mem::swap(&mut work.waiting.small, &mut work.waiting.overdue);
        let bytes = self.send_rows(rows, budget, work);
        std::mem::swap(&mut work.waiting.small, &mut work.waiting.overdue);
        (self.chooser, self.estimate) = before;
        bytes
    }

    /// Sends the best rows that fit the budget, and returns their bytes.
    fn send_rows(&mut self, rows: &Rows, budget: usize, work: &mut Workspace) -> usize {
        let Workspace { priorities, waiting, selection, packets, stream } = work;
        let (room, tick) = (Room::new(&self.ledger, self.mtu, budget), self.ledger.tick as u32);
        let task = Task { rows, seats: &mut self.ledger.seats, styles: &self.tuner.styles, tick, room };
        selection.fill(task, waiting, budget, self.estimate);
        self.tuner.review(self.mtu.min(budget));
        let mut changes = if self.tuner.is_in_flight { &[][..] } else { &self.tuner.proposal };
        let (layout, bytes) = loop {
            if selection.coded.is_empty() {
                return 0;
            }
            let layout = Layout::new(rows, &selection.coded, changes);
            let bytes = layout.plan(&self.ledger, self.mtu, packets);
            self.estimate = selection.estimate(bytes);
            // If the replica's memory holds only a share of the rows, then only that share of the bytes is allowed.
            let storage = packets.iter().map(|packet| packet.storage as u64).sum::<u64>();
            let share = bytes as u64 * storage.min(self.ledger.storage_for_flush() as u64) / storage;
            let allowed = if selection.coded.len() == 1 { budget } else { budget.min(share as usize) };
            if bytes <= allowed {
                break (layout, bytes);
            } else if selection.coded.len() == 1 && !changes.is_empty() {
                changes = &[];
            } else {
                selection.trim(bytes - allowed, self.estimate);
            }
        };
        let in_flight = self.ledger.flights.len();
        let (sent, unsent) =
            selection.coded.split_at(layout.send(packets, &selection.coder.tape, &mut self.ledger, stream));
        self.tuner.is_in_flight |= !changes.is_empty() && self.ledger.flights.len() > in_flight;
        if !sent.is_empty() {
            let passed_over = selection.passed_over.max(unsent.iter().map(|row| row.order).max());
            self.chooser.charge(&mut self.ledger.seats, priorities, sent.iter().map(|row| row.order), passed_over);
            self.sample(rows, sent, &mut selection.coder.aligners);
        }
        bytes
    }

    /// Shows the tuner some of the rows that were sent, from a different start in each flush.
    fn sample(&mut self, rows: &Rows, sent: &[Coded], aligners: &mut [Aligner; 2]) {
        let tick = self.ledger.tick as u32;
        let stride = sent.len().saturating_mul(sent[0].words as usize).div_ceil(SAMPLED_WORDS).clamp(1, sent.len());
        let (start, mut words) = ((tick.wrapping_mul(0x9e37_79b9) >> 8) as usize % stride, 0);
        for row in sent[start..].iter().step_by(stride).filter(|row| row.form != Form::Removed) {
            let delta = Delta::of(rows, row.seat(), &self.ledger.seats[row.seat() as usize], tick);
            self.tuner.sample(&delta, &rows.protocol.program, aligners);
            words += row.words as usize;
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
