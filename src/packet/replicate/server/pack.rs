//! Divides coded rows among packets, and writes those.

use super::choose::Order;
use super::ledger::{Ledger, Load};
use super::rows::Rows;
use super::tape::Tape;
use crate::packet::protocol::program::MESSAGE_WEIGHT;
use crate::packet::replicate::format::header::Cargo;
use crate::packet::replicate::format::heads::{Form, Identity, MAX_SPACING_BITS, Spacing, continues_run};
use crate::packet::replicate::format::sink::{Sink, measure};
use crate::packet::replicate::format::tuning::{Style, write_changes};
use crate::packet::replicate::format::{PACKET_WEIGHT, storage};
use crate::packet::wire::HEADER;
use crate::packet::wire::bits::{BitWriter, with_bit_instructions};

/// A row or a removal that is ready to be packed.
#[derive(Clone, Copy)]
pub(super) struct Coded {
    pub order: Order,
    pub form: Form,
    /// Where its words start on the tape, and the bits that they take.
    pub start: usize,
    pub bits: u32,
    /// The bits of its identity, if the head has that.
    pub key_bits: u8,
    pub words: u32,
    pub weight: u32,
}

impl Coded {
    /// A removal weighs as an empty row does, which bounds their number in a packet.
    pub fn removal(order: Order, start: usize) -> Coded {
        Coded { order, form: Form::Removed, start, bits: 0, key_bits: 0, words: 0, weight: MESSAGE_WEIGHT as u32 }
    }

    #[inline(always)]
    pub fn seat(&self) -> u32 {
        self.order.seat()
    }

    /// Whether the row can continue a run whose last row is in this seat.
    #[inline(always)]
    fn follows(&self, seat: u32) -> bool {
        continues_run(self.seat() - seat - 1, self.form)
    }

    #[inline(always)]
    fn end(&self) -> usize {
        self.start + self.bits as usize
    }
}

/// The buffers for writing one packet.
#[derive(Default)]
pub(super) struct Stream {
    words: Vec<u64>,
    bytes: Vec<u8>,
}

impl Stream {
    /// Returns the bytes of what `write` writes, which is at most `bits` bits.
    #[inline(always)]
    pub fn write(&mut self, bits: usize, write: impl FnOnce(&mut BitWriter<'_>)) -> &mut Vec<u8> {
        let mut out = BitWriter::new(&mut self.words, bits);
        with_bit_instructions(
            #[inline(always)]
            || write(&mut out),
        );
        self.bytes.clear();
        out.finish(&mut self.bytes);
        &mut self.bytes
    }
}

/// One packet of a layout.
pub(super) struct Planned {
    /// The index of the row after its last.
    end: usize,
    bits: usize,
    pub storage: usize,
}

/// The packets for some rows, which are sorted by seat.
pub(super) struct Layout<'a> {
    rows: &'a Rows,
    coded: &'a [Coded],
    /// The changes to the tuning that the first packet holds.
    changes: &'a [(u32, Style)],
    spacing: Spacing,
}

impl<'a> Layout<'a> {
    pub fn new(rows: &'a Rows, coded: &'a [Coded], changes: &'a [(u32, Style)]) -> Layout<'a> {
        let span = coded.first().zip(coded.last()).map_or(0, |(first, last)| (last.seat() - first.seat()) as usize + 1);
        let in_runs = coded.windows(2).filter(|pair| pair[1].follows(pair[0].seat())).count();
        Layout { rows, coded, changes, spacing: Spacing::suiting(coded.len(), span - coded.len(), in_runs) }
    }

    /// Fills packets one after another, and returns the bytes that they take in all. Each row must fit a packet
    /// of its own.
    pub fn plan(&self, ledger: &Ledger, mtu: usize, packets: &mut Vec<Planned>) -> usize {
        packets.clear();
        let (mut start, mut total) = (0, 0);
        while start < self.coded.len() {
            let preamble = |count| measure(|out| self.preamble(ledger, packets.len(), packets.is_empty(), count, out));
            let room = (8 * (mtu - HEADER)).saturating_sub(preamble((self.coded.len() - start).min(u16::MAX.into())));
            let (count, mut bits, stored) = with_bit_instructions(
                #[inline(always)]
                || self.fill(&self.coded[start..], room),
            );
            assert!(count > 0 || packets.is_empty() && !self.changes.is_empty(), "a row fits a packet of its own");
            bits += preamble(count);
            (start, total) = (start + count, total + HEADER + bits.div_ceil(8));
            packets.push(Planned { end: start, bits, storage: stored });
        }
        total
    }

    /// Returns how many of these rows fit in `room` bits, the bits that they take, and the storage of their packet.
    #[inline(always)]
    fn fill(&self, coded: &[Coded], room: usize) -> (usize, usize, usize) {
        let (mut count, mut bits, mut weight, mut stored) = (0, 0, 0, storage(0));
        // The seat of the previous row, the length of the open run, and the bits of that length.
        let (mut previous, mut run, mut run_bits) = (None, 0, 0);
        for row in coded {
            let mut with_row = bits + row.bits as usize;
            if self.spacing.has_runs() && previous.is_some_and(|seat| row.follows(seat)) {
                (run, with_row) = (run + 1, with_row - run_bits);
            } else {
                (run, with_row) = (0_usize, with_row + measure(|out| self.head(row, previous, out)));
            }
            // The code of a run's length grows only at powers of two.
            if run & run.wrapping_sub(1) == 0 {
                run_bits = measure(|out| self.spacing.write_run(run, out));
            }
            if with_row + run_bits > room || weight + row.weight > PACKET_WEIGHT {
                break;
            }
            (count, bits, weight, previous) = (count + 1, with_row + run_bits, weight + row.weight, Some(row.seat()));
            stored += storage(row.words as usize);
        }
        (count, bits, stored)
    }

    /// Sends the planned packets, as far as the ledger admits them. Returns how many rows they held.
    pub fn send(&self, packets: &[Planned], tape: &Tape, ledger: &mut Ledger, stream: &mut Stream) -> usize {
        let mut start = 0;
        for (index, packet) in packets.iter().enumerate() {
            if !ledger.admits(packet.storage) {
                break;
            }
            let coded = &self.coded[start..packet.end];
            let body = stream.write(
                packet.bits,
                #[inline(always)]
                |out| {
                    self.preamble(ledger, 0, index == 0, coded.len(), out);
                    let mut previous = None;
                    for run in coded.chunk_by(|before, row| self.spacing.has_runs() && row.follows(before.seat())) {
                        self.head(&run[0], previous, out);
                        self.spacing.write_run(run.len() - 1, out);
                        previous = run.last().map(|row| row.seat());
                    }
                    for adjacent in coded.chunk_by(|before, row| before.end() == row.start) {
                        tape.copy(adjacent[0].start..adjacent[adjacent.len() - 1].end(), out);
                    }
                },
            );
            let occupants = &self.rows.occupants[..];
            let version = |row: &Coded| (row.form != Form::Removed).then(|| occupants[row.seat() as usize].version);
            let notes = ledger.note(coded.iter().map(|row| (row.seat(), version(row))));
            ledger.send(body, packet.storage, Load::Rows { notes, is_tuned: index == 0 && !self.changes.is_empty() });
            start = packet.end;
        }
        start
    }

    /// Writes all that comes before the heads, for the packet that is `later` after the ledger's next.
    fn preamble(&self, ledger: &Ledger, later: usize, is_first: bool, count: usize, out: &mut impl Sink) {
        let is_tuned = is_first && !self.changes.is_empty();
        ledger.header(later, if is_tuned { Cargo::TunedRows } else { Cargo::Rows }).write(out);
        if is_tuned {
            write_changes(self.changes, out);
        }
        self.spacing.write(count, out);
    }

    #[inline(always)]
    fn head(&self, row: &Coded, previous: Option<u32>, out: &mut impl Sink) {
        self.spacing.write_head(row.seat(), previous, row.form, || self.rows.identity(row.seat()), out);
    }
}

/// The bits that a row's words and its key may take, so that the row is sure to fit.
pub(super) struct Room {
    /// In a packet of its own, wherever in the flush that comes.
    pub in_packet: usize,
    /// In the budget as well, if it is the only row.
    pub in_budget: usize,
}

impl Room {
    pub fn new(ledger: &Ledger, mtu: usize, budget: usize) -> Room {
        let header = |later| measure(|out| ledger.header(later, Cargo::Rows).write(out));
        let rest = header(0)
            + measure(|out| Spacing::write_lone(ledger.seats.len() as u32, Form::Whole, Identity::default, out));
        // Each number in a header is at its longest either in the first packet or in the last that the window allows.
        let in_packet = (8 * (mtu - HEADER)).saturating_sub(rest + header(ledger.free_packets()) + MAX_SPACING_BITS);
        Room { in_packet, in_budget: in_packet.min((8 * budget.saturating_sub(HEADER)).saturating_sub(rest)) }
    }
}
