//! Divides coded rows among packets, and writes those.

use super::choose::Order;
use super::ledger::{Ledger, Load};
use super::rows::Rows;
use crate::packet::replicate::format::header::Cargo;
use crate::packet::replicate::format::heads::{Form, Spacing, max_unnamed_head};
use crate::packet::replicate::format::sink::{Sink, measure};
use crate::packet::replicate::format::tuning::{Style, write_changes};
use crate::packet::replicate::format::{PACKET_WEIGHT, storage};
use crate::packet::wire::HEADER;
use crate::packet::wire::bits::{BitWriter, Code};

/// The count of a packet's rows takes at most this many bits.
const MAX_COUNT_BITS: usize = 40;

/// A row or a removal that is ready to be packed.
#[derive(Clone, Copy)]
pub(super) struct Coded {
    pub order: Order,
    pub seat: u32,
    pub form: Form,
    /// Where its codes start and end, and the bits that they take.
    pub codes: (u32, u32),
    pub bits: u32,
    pub words: u32,
    pub weight: u32,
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
        write(&mut out);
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
    storage: usize,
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
        let span = coded.first().zip(coded.last()).map_or(0, |(first, last)| (last.seat - first.seat) as usize + 1);
        Layout { rows, coded, changes, spacing: Spacing::suiting(coded.len(), span - coded.len()) }
    }

    /// Fills packets one after another, and returns the bytes that they take in all. Each row must fit a packet
    /// of its own.
    #[inline(always)]
    pub fn plan(&self, ledger: &Ledger, mtu: usize, packets: &mut Vec<Planned>) -> usize {
        packets.clear();
        let (mut start, mut total) = (0, 0);
        while start < self.coded.len() {
            let preamble = |count| measure(|out| self.preamble(ledger, packets.len(), packets.is_empty(), count, out));
            // Every row takes a bit at least, which bounds the size of the count.
            let room = (8 * (mtu - HEADER)).saturating_sub(preamble((self.coded.len() - start).min(8 * mtu)));
            let (mut count, mut bits, mut weight, mut stored, mut next) = (0, 0, 0, storage(0), 0);
            for row in &self.coded[start..] {
                let more = row.bits as usize + measure(|out| self.head(row, next, out));
                if bits + more > room || weight + row.weight > PACKET_WEIGHT {
                    break;
                }
                (count, bits, weight, next) = (count + 1, bits + more, weight + row.weight, row.seat + 1);
                stored += storage(row.words as usize);
            }
            assert!(count > 0 || packets.is_empty() && !self.changes.is_empty(), "a row fits a packet of its own");
            bits += preamble(count);
            (start, total) = (start + count, total + HEADER + bits.div_ceil(8));
            packets.push(Planned { end: start, bits, storage: stored });
        }
        total
    }

    /// Sends the planned packets, as far as the ledger admits them. Returns how many rows they held.
    #[inline(always)]
    pub fn send(&self, packets: &[Planned], codes: &[Code], ledger: &mut Ledger, stream: &mut Stream) -> usize {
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
                    let mut next = 0;
                    for row in coded {
                        self.head(row, next, out);
                        next = row.seat + 1;
                    }
                    for row in coded {
                        out.put_all(&codes[row.codes.0 as usize..row.codes.1 as usize]);
                    }
                },
            );
            let version =
                |row: &Coded| (row.form != Form::Removed).then(|| self.rows.occupants[row.seat as usize].version);
            let notes = ledger.note(coded.iter().map(|row| (row.seat, version(row))));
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

    /// Writes a row's head. `next` is the seat after that of the previous row.
    #[inline(always)]
    fn head(&self, row: &Coded, next: u32, out: &mut impl Sink) {
        self.spacing.write_head(row.seat - next, row.form, || self.rows.identity(row.seat), out);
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
        let rest = header(0) + max_unnamed_head(ledger.seats.len());
        // Each number in a header is at its longest either in the first packet or in the last that the window allows.
        let in_packet = (8 * (mtu - HEADER)).saturating_sub(rest + header(ledger.free_packets()) + MAX_COUNT_BITS);
        Room { in_packet, in_budget: in_packet.min((8 * budget.saturating_sub(HEADER)).saturating_sub(rest)) }
    }
}
