//! The wire format of replication, in both directions.

pub(super) mod acknowledgement;
pub(super) mod header;
pub(super) mod heads;
pub(super) mod piece;
pub(super) mod row;
pub(super) mod sink;
pub(super) mod tuning;

/// At most this many packets are sent and neither acknowledged nor abandoned.
pub(super) const WINDOW: u64 = 4096;
/// The most that one row may weigh. Weights are counted as for the messages of a `Sender`.
pub(super) const ROW_WEIGHT: u32 = 64 << 10;
/// The most that the rows of one packet may weigh together.
pub(super) const PACKET_WEIGHT: u32 = 1 << 20;

/// Returns the bytes that a replica counts for storing a row of this many words. A removal, and a packet apart from
/// its rows, count as rows of no words.
pub(super) const fn storage(words: usize) -> usize {
    128 + 8 * words
}
