//! Sends rows that no packet can hold, in pieces.
//!
//! A transfer sweeps over the bytes that have not been acknowledged, waits for a round trip, and sweeps again. It
//! keeps the version that it began with, or a large row that changes on every tick would never arrive.

use std::ops::Range;

use super::code::{Coder, Delta};
use super::ledger::{Ledger, Load};
use super::pack::Stream;
use super::rows::Rows;
use super::seat::{Seat, Told};
use crate::packet::replicate::format::header::Cargo;
use crate::packet::replicate::format::heads::{Form, Spacing};
use crate::packet::replicate::format::piece::{Piece, TRACKS};
use crate::packet::replicate::format::sink::measure;
use crate::packet::replicate::format::storage;
use crate::packet::wire::HEADER;
use crate::packet::wire::coverage::Coverage;

struct Transfer {
    seat: u32,
    version: u32,
    words: usize,
    bytes: Vec<u8>,
    acknowledged: Coverage,
    /// Where the sweep has got to, and the tick of its latest piece.
    cursor: usize,
    last_tick: u64,
}

#[derive(Default)]
struct Track {
    /// The number of the latest transfer, unless that was cancelled.
    number: Option<u32>,
    /// That transfer, until it is complete.
    transfer: Option<Box<Transfer>>,
}

#[derive(Default)]
pub(super) struct Transfers {
    tracks: [Track; TRACKS],
    started: u32,
}

impl Transfers {
    /// Starts to transfer the newest row of a seat. Returns false if no track is free.
    pub fn start(&mut self, rows: &Rows, index: u32, seat: &mut Seat, coder: &mut Coder, stream: &mut Stream) -> bool {
        let mut numbers = (0..TRACKS as u32).map(|later| self.started.wrapping_add(later));
        let Some(number) = numbers.find(|&number| self.tracks[number as usize % TRACKS].transfer.is_none()) else {
            return false;
        };
        // The styles may change before the row is complete, so it uses none.
        coder.tape.position = 0;
        coder.words(&Delta::whole(rows, index), false, &rows.protocol.program, &[]);
        let identity = || rows.identity(index);
        let bits = coder.tape.position + measure(|out| Spacing::write_lone(index, Form::Named, identity, out));
        let bytes = stream.write(bits, |out| {
            Spacing::write_lone(index, Form::Named, identity, out);
            coder.tape.copy(0..coder.tape.position, out);
        });
        let transfer = Transfer {
            seat: index,
            version: rows.occupants[index as usize].version,
            words: rows.contents[index as usize].history.width() as usize,
            acknowledged: Coverage::new(bytes.len()),
            bytes: bytes.clone(),
            cursor: 0,
            last_tick: 0,
        };
        self.tracks[number as usize % TRACKS] = Track { number: Some(number), transfer: Some(Box::new(transfer)) };
        self.started = number.wrapping_add(1);
        seat.doubt();
        (seat.is_in_transfer, seat.is_large, seat.credit) = (true, false, 0.0);
        true
    }

    /// How many bytes the sweeps have still to pass over.
    pub fn unswept(&self) -> usize {
        let transfers = self.tracks.iter().filter_map(|track| track.transfer.as_ref());
        transfers.map(|transfer| transfer.bytes.len() - transfer.cursor).sum()
    }

    /// Cancels the transfers for whose seat and version `is_obsolete` holds.
    pub fn cancel(&mut self, seats: &mut [Seat], is_obsolete: impl Fn(u32, u32) -> bool) {
        for track in &mut self.tracks {
            if let Some(transfer) = track.transfer.take_if(|transfer| is_obsolete(transfer.seat, transfer.version)) {
                (track.number, seats[transfer.seat as usize].is_in_transfer) = (None, false);
            }
        }
    }

    /// Sends pieces that take at most `budget` bytes in all, and returns their bytes.
    pub fn send(&mut self, ledger: &mut Ledger, stream: &mut Stream, mtu: usize, budget: usize) -> usize {
        let mut left = budget;
        // The oldest transfer goes first, so that rows are completed one after another.
        for later in 0..TRACKS {
            let track = &mut self.tracks[(self.started as usize % TRACKS + later) % TRACKS];
            let Track { number: Some(number), transfer: Some(transfer) } = track else { continue };
            while let Some(offset) = transfer.next_offset(ledger) {
                let (header, size) = (ledger.header(0, Cargo::Piece), transfer.bytes.len());
                let piece = Piece { number: *number, size, offset };
                let bits = measure(|out| header.write(out)) + measure(|out| piece.write(out));
                let room = mtu.min(left).saturating_sub(HEADER + bits.div_ceil(8));
                let len = (offset..size).take(room).take_while(|&at| !transfer.acknowledged.has(at)).count();
                // Any piece may complete the row, but only one does, so each counts for its share of it.
                let stored = storage(0) + (storage(transfer.words) * len).div_ceil(size);
                if len == 0 || !ledger.admits(stored) {
                    return budget - left;
                }
                let body = stream.write(bits, |out| {
                    header.write(out);
                    piece.write(out);
                });
                body.extend(&transfer.bytes[offset..offset + len]);
                left -= HEADER + body.len();
                let range = offset as u32..(offset + len) as u32;
                ledger.send(body, stored, Load::Piece { number: *number, seat: transfer.seat, range });
                (transfer.cursor, transfer.last_tick) = (offset + len, ledger.tick);
            }
        }
        budget - left
    }

    /// Notes that a piece, which was sent at `tick`, has arrived.
    pub fn arrive(&mut self, number: u32, range: Range<usize>, seat: &mut Seat, tick: u32) {
        let track = &mut self.tracks[number as usize % TRACKS];
        if track.number != Some(number) {
            // The piece may have completed a row, which would now be the replica's newer baseline.
            seat.baselines = 0;
        } else if let Some(done) =
            track.transfer.take_if(|transfer| transfer.acknowledged.is_completed_by(range.clone()))
        {
            (seat.sent, seat.settled, seat.told) = (done.version, done.version, Told::Row);
            (seat.is_confirmed, seat.is_in_transfer) = (true, false);
            seat.commit(tick);
        } else if let Some(transfer) = &mut track.transfer {
            transfer.acknowledged.add_all(range);
        }
    }
}

impl Transfer {
    /// Returns where the next piece starts, or `None` while the transfer waits for answers.
    fn next_offset(&self, ledger: &Ledger) -> Option<usize> {
        let missing_from = |start: usize| (start..self.bytes.len()).find(|&at| !self.acknowledged.has(at));
        let is_overdue = ledger.tick - self.last_tick >= ledger.timeout().into();
        missing_from(self.cursor).or_else(|| is_overdue.then(|| missing_from(0)).flatten())
    }
}
