//! What a link has sent, and what of it has arrived.

use std::collections::VecDeque;
use std::ops::Range;

use super::seat::Seat;
use crate::packet::replicate::format::WINDOW;
use crate::packet::replicate::format::header::{Cargo, Header, Seal, echo_of};
use crate::packet::send::Outbox;
use crate::packet::wire::HEADER;

/// The packets in flight are abandoned once the oldest has waited this many flushes, if there are also this many
/// of them or no more may be sent.
const PATIENCE: u64 = 64;
const MANY_IN_FLIGHT: usize = 256;
/// A row that has had no answer is sent again after at most this many flushes.
const MAX_TIMEOUT: f32 = 256.0;

/// What a packet in flight holds.
pub(super) enum Load {
    /// Rows, which take this many bytes of the notes, and perhaps the proposed tuning.
    Rows {
        notes: usize,
        is_tuned: bool,
    },
    Piece {
        number: u32,
        seat: u32,
        range: Range<u32>,
    },
}

pub(super) struct Flight {
    pub tick: u64,
    pub echo: u16,
    /// What the packet counts for in the replica's memory.
    pub storage: u32,
    pub load: Load,
}

pub(super) struct Ledger {
    pub seal: Seal,
    pub outbox: Outbox,
    pub seats: Vec<Seat>,
    /// The number of the latest flush.
    pub tick: u64,
    /// The newest packet that is known to have arrived, and its tick.
    pub reference: (u64, u64),
    /// The sequence number of the first of `flights`.
    pub floor: u64,
    pub flights: VecDeque<Flight>,
    /// The seats and versions of the rows in flight. Most rows take one byte, so that a link stays small.
    notes: Vec<u8>,
    /// How many bytes at the start of `notes` are of packets that have been settled.
    settled_notes: usize,
    /// The storage of the packets in flight, and the most that it may be.
    storage: usize,
    max_storage: usize,
    is_blocked: bool,
    /// The flushes that a round trip takes. It rises at once and falls slowly, so that few answers come later.
    round_trip: f32,
    patience: u64,
    /// Whether packets were abandoned since the patience last changed.
    has_abandoned: bool,
}

impl Ledger {
    pub fn new(seal: Seal, max_storage: usize) -> Ledger {
        Ledger {
            seal,
            outbox: Outbox::default(),
            seats: Vec::new(),
            tick: 0,
            reference: (0, 0),
            floor: 1,
            flights: VecDeque::new(),
            notes: Vec::new(),
            settled_notes: 0,
            storage: 0,
            max_storage,
            is_blocked: false,
            round_trip: 1.0,
            patience: PATIENCE,
            has_abandoned: false,
        }
    }

    /// Returns the header of the packet that comes `later` packets after the next one.
    pub fn header(&self, later: usize, cargo: Cargo) -> Header {
        let ((reference, tick), floor) = (self.reference, self.floor);
        Header {
            sequence: floor + (self.flights.len() + later) as u64,
            reference,
            floor,
            ticks: self.tick - tick,
            cargo,
        }
    }

    /// How many more packets the window has room for.
    pub fn free_packets(&self) -> usize {
        WINDOW as usize - self.flights.len()
    }

    /// How much of the replica's memory the rows of this flush may take. It is spread over a round trip, since bursts
    /// would leave flushes in which not even the most urgent row could go.
    pub fn storage_for_flush(&self) -> usize {
        self.max_storage.saturating_sub(self.storage).min(self.max_storage / self.timeout() as usize)
    }

    /// Whether a packet that takes this much of the replica's memory may be sent now.
    pub fn admits(&mut self, storage: usize) -> bool {
        let admits = self.flights.is_empty() || self.free_packets() > 0 && self.storage + storage <= self.max_storage;
        self.is_blocked |= !admits;
        admits
    }

    /// Seals the next packet, puts it in the outbox, and records it.
    pub fn send(&mut self, body: &[u8], storage: usize, load: Load) {
        let checksum = self.seal.checksum(self.floor + self.flights.len() as u64, body);
        let Outbox { bytes, ends, .. } = &mut self.outbox;
        make_room(bytes, HEADER + body.len());
        bytes.extend(checksum);
        bytes.extend(body);
        ends.push((bytes.len(), 0));
        self.storage += storage;
        self.flights.push_back(Flight { tick: self.tick, echo: echo_of(checksum), storage: storage as u32, load });
    }

    /// Records that a packet's rows, each a seat and a version or a removal, are being sent. Returns the size of
    /// their notes.
    #[inline(always)]
    pub fn note(&mut self, rows: impl ExactSizeIterator<Item = (u32, Option<u32>)>) -> usize {
        make_room(&mut self.notes, rows.len());
        let (start, mut next, seats, tick) = (self.notes.len(), 0, &mut self.seats[..], self.tick as u32);
        for (index, version) in rows {
            let seat = &mut seats[index as usize];
            let (gap, rise) = (index - next, version.map(|version| version.wrapping_sub(seat.sent)));
            match rise {
                Some(rise @ 0..8) if gap < 31 => self.notes.push((gap << 3 | rise) as u8),
                Some(rise @ 0..256) if gap < 256 => self.notes.extend([MEDIUM_NOTE, gap as u8, rise as u8]),
                _ => {
                    self.notes.push(if rise.is_some() { LONG_NOTE } else { REMOVAL_NOTE });
                    self.notes.extend([gap, rise.unwrap_or(0)].map(u32::to_le_bytes).as_flattened());
                }
            }
            seat.send(version, tick);
            next = index + 1;
        }
        self.notes.len() - start
    }

    /// Takes the oldest packet out of flight, and updates the seats of its rows.
    pub fn settle(&mut self, has_arrived: bool) -> Flight {
        let flight = self.flights.pop_front().expect("a packet is in flight");
        (self.floor, self.storage) = (self.floor + 1, self.storage - flight.storage as usize);
        let Load::Rows { notes, .. } = flight.load else { return flight };
        let (mut rest, mut next) = (&self.notes[self.settled_notes..][..notes], 0);
        self.settled_notes += notes;
        while let [first, after @ ..] = rest {
            let (gap, rise);
            (gap, rise, rest) = match (*first, after) {
                (..MEDIUM_NOTE, _) => (u32::from(first >> 3), u32::from(first & 7), after),
                (MEDIUM_NOTE, [gap, rise, after @ ..]) => ((*gap).into(), (*rise).into(), after),
                _ => {
                    let words = after.as_chunks().0;
                    (u32::from_le_bytes(words[0]), u32::from_le_bytes(words[1]), &after[8..])
                }
            };
            let seat = &mut self.seats[(next + gap) as usize];
            seat.settled = seat.settled.wrapping_add(rise);
            seat.settle(has_arrived);
            match (has_arrived, *first) {
                (false, _) => {}
                (true, REMOVAL_NOTE) => seat.baselines = 0,
                (true, _) => seat.commit(flight.tick as u32),
            }
            next += gap + 1;
        }
        flight
    }

    /// Starts a flush.
    pub fn begin(&mut self, seats: usize) {
        self.tick += 1;
        self.notes.drain(..std::mem::take(&mut self.settled_notes));
        // A burst, such as the first flush, should not set the size of the buffers for good.
        for buffer in [&mut self.notes, &mut self.outbox.bytes] {
            if buffer.capacity() > 3 * buffer.len() + SPARE_BYTES {
                buffer.shrink_to(2 * buffer.len() + SPARE_BYTES / 2);
            }
        }
        self.outbox.clear();
        if let Some(more) = seats.checked_sub(self.seats.len()) {
            make_room(&mut self.seats, more);
            self.seats.resize(seats, Seat::NEW);
        }
    }

    /// How many flushes to wait for an answer.
    pub fn timeout(&self) -> u32 {
        self.round_trip.ceil() as u32
    }

    /// Learns from an acknowledgement of the oldest packets in flight, which were sent between these ticks.
    pub fn answered(&mut self, oldest: u64, newest: u64) {
        // A lost acknowledgement or two should cause no resending, and an outage should not count as a round trip.
        let sample = ((self.tick + 1 - oldest.max(newest.saturating_sub(2))) as f32).min(MAX_TIMEOUT);
        self.round_trip = sample.max(self.round_trip - (self.round_trip - sample) / 16.0 - 0.01);
        (self.patience, self.has_abandoned) = (PATIENCE.max(4 * (self.tick - newest)), false);
        self.is_blocked = false;
    }

    /// Learns from an acknowledgement of abandoned packets that the round trip may be longer than the patience.
    pub fn answered_late(&mut self) {
        if std::mem::take(&mut self.has_abandoned) {
            self.patience = self.patience.saturating_mul(2);
        }
    }

    /// Whether the packets in flight should be abandoned now. The caller must then settle them all.
    pub fn gives_up(&mut self) -> bool {
        let is_old = self.flights.front().is_some_and(|oldest| self.tick - oldest.tick >= self.patience);
        let gives_up = is_old && (self.is_blocked || self.flights.len() >= MANY_IN_FLIGHT);
        if gives_up {
            (self.has_abandoned, self.is_blocked) = (true, false);
        }
        gives_up
    }
}

/// The first bytes of notes that take 3 and 9 bytes. A lower first byte is a whole note.
const MEDIUM_NOTE: u8 = 31 << 3;
const LONG_NOTE: u8 = MEDIUM_NOTE + 1;
const REMOVAL_NOTE: u8 = MEDIUM_NOTE + 2;
const SPARE_BYTES: usize = 16 << 10;

/// Makes room for `more` elements. The vector grows by an eighth at a time, since a server has many links.
fn make_room<T>(vector: &mut Vec<T>, more: usize) {
    if vector.capacity() - vector.len() < more {
        vector.reserve_exact(more + vector.len() / 8);
    }
}
