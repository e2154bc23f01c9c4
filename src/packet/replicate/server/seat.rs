//! What a link knows about one seat of the table.

use super::rows::Occupant;

/// What was last sent for a seat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Told {
    /// A removal, or nothing at all.
    Gone,
    /// The row of version [`Seat::sent`].
    Row,
    /// The client may have any row or none, so whatever the seat holds must be sent.
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) struct Seat {
    /// The version of the last row that was sent, and that of the last whose packet is no longer in flight.
    pub sent: u32,
    pub settled: u32,
    /// The versions of the baselines, and the ticks of their packets, the newer first. `baselines` of them are valid.
    /// The replica has at least those.
    pub versions: [u32; 2],
    pub ticks: [u32; 2],
    pub baselines: u8,
    /// The priority that the seat has gathered while it waited.
    pub credit: f32,
    pub told: Told,
    pub is_confirmed: bool,
    /// The tick from which the wait for a confirmation is counted.
    since: u32,
    /// Whether what `told` says has been sent more than once.
    pub is_retried: bool,
    /// How many packets in flight have a row for this seat, and how many of the last of those say what `told` does.
    in_flight: u16,
    repeats: u16,
    pub is_in_transfer: bool,
    /// Whether the row was found too large for any packet, and waits for a track.
    pub is_large: bool,
}

impl Seat {
    pub const NEW: Seat = Seat {
        sent: 0,
        settled: 0,
        versions: [0; 2],
        ticks: [0; 2],
        baselines: 0,
        credit: 0.0,
        told: Told::Gone,
        is_confirmed: true,
        since: 0,
        is_retried: false,
        in_flight: 0,
        repeats: 0,
        is_in_transfer: false,
        is_large: false,
    };

    /// Whether the last thing sent was this version, or a removal for `None`.
    #[inline(always)]
    pub fn was_told(&self, version: Option<u32>) -> bool {
        version.map_or(self.told == Told::Gone, |version| self.told == Told::Row && self.sent == version)
    }

    /// Whether the client may still have a key that was in this seat before its present one.
    #[inline(always)]
    pub fn may_show_earlier(&self, occupant: &Occupant) -> bool {
        if self.told == Told::Gone { !self.is_confirmed } else { !occupant.owns(self.sent) }
    }

    /// Whether this version or removal must be sent: because it is new, was lost, or has had no answer in time.
    #[inline(always)]
    pub fn needs(&self, version: Option<u32>, tick: u32, timeout: u32) -> bool {
        !self.was_told(version) || !self.is_confirmed && (self.repeats == 0 || tick.wrapping_sub(self.since) >= timeout)
    }

    /// Notes that a version or a removal has gone into a packet.
    #[inline(always)]
    pub fn send(&mut self, version: Option<u32>, tick: u32) {
        self.in_flight += 1;
        if !self.was_told(version) {
            (self.told, self.sent) = version.map_or((Told::Gone, self.sent), |version| (Told::Row, version));
            (self.is_confirmed, self.is_retried, self.repeats, self.since) = (false, false, 1, tick);
            return;
        }
        self.repeats += 1;
        // The first retry gets a round trip of its own. After that, it is sent in every flush.
        if !std::mem::replace(&mut self.is_retried, true) {
            self.since = tick;
        }
    }

    /// Notes the fate of the oldest packet in flight that has a row for this seat.
    #[inline(always)]
    pub fn settle(&mut self, has_arrived: bool) {
        self.in_flight -= 1;
        if self.in_flight < self.repeats {
            self.repeats = self.in_flight;
            self.is_confirmed |= has_arrived;
        }
    }

    /// Makes the settled version the newer baseline.
    #[inline(always)]
    pub fn commit(&mut self, tick: u32) {
        (self.versions, self.ticks) = ([self.settled, self.versions[0]], [tick, self.ticks[0]]);
        self.baselines = (self.baselines + 1).min(2);
    }

    /// Makes the seat need whatever it holds, however the packets in flight fare.
    pub fn doubt(&mut self) {
        (self.told, self.is_confirmed, self.repeats) = (Told::Unknown, false, 0);
    }
}
