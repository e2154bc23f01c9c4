//! The checksum and the header of a packet.

use super::WINDOW;
use super::sink::{Sink, U64, rice_up_to};
use crate::error::{Error, Result};
use crate::packet::protocol::Protocol;
use crate::packet::wire::bits::{BitReader, low_bits};
use crate::packet::wire::codes::read_plain;
use crate::packet::wire::column::{unzigzag, zigzag};
use crate::packet::wire::{HEADER, fault, too_new};

/// A short header holds only this many of the lowest bits of the sequence number.
const SHORT_BITS: u32 = 15;
/// Sequence numbers stay below this, so that sums of them cannot overflow.
const SEQUENCE_END: u64 = 1 << 62;

/// Makes the checksums of one connection.
pub(crate) struct Seal(crc32fast::Hasher);

impl Seal {
    pub fn new(protocol: &Protocol, epoch: u64) -> Seal {
        let mut hasher = protocol.seeded.clone();
        hasher.update(b"replication");
        hasher.update(&epoch.to_le_bytes());
        Seal(hasher)
    }

    /// Returns the checksum of the packet with this sequence number. An acknowledgement uses 0, which no packet has.
    pub fn checksum(&self, sequence: u64, body: &[u8]) -> [u8; HEADER] {
        let mut hasher = self.0.clone();
        hasher.update(&sequence.to_le_bytes());
        hasher.update(body);
        hasher.finalize().to_le_bytes()
    }
}

/// Returns the part of a packet's checksum that an acknowledgement repeats.
pub(crate) fn echo_of([first, second, ..]: [u8; HEADER]) -> u16 {
    u16::from_le_bytes([first, second])
}

/// What follows a header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cargo {
    Rows,
    /// Changes to the tuning, and then rows.
    TunedRows,
    Piece,
}

#[derive(Clone, Copy)]
pub(crate) struct Header {
    /// Packets are numbered from 1.
    pub sequence: u64,
    /// The newest packet that the link knows to have arrived, or 0.
    pub reference: u64,
    /// The oldest packet in flight. Any between the reference and this one were abandoned.
    pub floor: u64,
    /// The packet's tick, less that of the reference.
    pub ticks: u64,
    pub cargo: Cargo,
}

impl Header {
    pub fn write(&self, out: &mut impl Sink) {
        let distance = self.sequence - self.reference;
        if self.floor == self.reference + 1 {
            out.bits(low_bits(self.sequence, SHORT_BITS) << 1, 1 + SHORT_BITS);
            out.rice(2, distance - 1);
        } else {
            out.bits(1, 1);
            out.plain(U64, self.sequence);
            out.rice(2, distance - 1);
            out.rice(2, self.sequence - self.floor);
        }
        out.rice(0, zigzag(self.ticks.wrapping_sub(distance).cast_signed()));
        out.rice(0, self.cargo as u64);
    }
}

/// A packet whose checksum is right, and whose sequence number has been read.
pub(crate) struct Opened<'a> {
    pub sequence: u64,
    pub echo: u16,
    is_long: bool,
    input: BitReader<'a>,
}

impl<'a> Opened<'a> {
    /// Checks a packet. Its sequence number is taken to be the nearest to `newest` that its header allows.
    pub fn new(packet: &'a [u8], seal: &Seal, newest: u64) -> Result<Opened<'a>> {
        let wrong =
            || Error::damaged("the packet is damaged, or is of another protocol or epoch: the checksum is wrong");
        let (&checksum, body) = packet.split_first_chunk().ok_or_else(wrong)?;
        let mut input = BitReader::new(body);
        let is_long = input.take(1) == 1;
        let sequence = if is_long {
            read_plain(U64, &mut input)
        } else {
            let least = newest.saturating_sub(1 << (SHORT_BITS - 1));
            least + low_bits(input.take(SHORT_BITS).wrapping_sub(least), SHORT_BITS)
        };
        if input.is_overrun() || !(1..SEQUENCE_END).contains(&sequence) || seal.checksum(sequence, body) != checksum {
            return Err(wrong());
        }
        Ok(Opened { sequence, echo: echo_of(checksum), is_long, input })
    }

    /// Reads the rest of the header. Also returns the input that follows it.
    pub fn header(self) -> Result<(Header, BitReader<'a>)> {
        let Opened { sequence, is_long, mut input, .. } = self;
        let distance = rice_up_to(sequence - 1, 2, &mut input)? + 1;
        let in_flight = if is_long { rice_up_to(distance - 1, 2, &mut input)? } else { distance - 1 };
        if in_flight >= WINDOW {
            return Err(fault("too many packets are in flight"));
        }
        let ticks = distance.wrapping_add_signed(unzigzag(rice_up_to(u64::MAX, 0, &mut input)?));
        let cargo = match rice_up_to(u64::MAX, 0, &mut input)? {
            0 => Cargo::Rows,
            1 => Cargo::TunedRows,
            2 => Cargo::Piece,
            _ => return Err(too_new()),
        };
        Ok((Header { sequence, reference: sequence - distance, floor: sequence - in_flight, ticks, cargo }, input))
    }
}
