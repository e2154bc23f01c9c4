//! What the queue records about one message.

use crate::packet::send::outbox::MessageId;

/// The value of [`QueuedMessage::expires`] for a message that does not expire.
pub(super) const NEVER: u64 = u64::MAX;
/// Stands in for the index of a message where there is none.
pub(super) const NO_MESSAGE: u32 = u32::MAX;

/// A priority or a rank. It is held as an integer that sorts as the float does, since integers
/// compare faster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Score(i64);

impl Score {
    /// This is below the score of every float.
    pub const MIN: Score = Score(i64::MIN);
    /// This is above the score of every float.
    pub const MAX: Score = Score(i64::MAX);

    /// Converts a float that is not NaN. Zero and negative zero get the same score.
    #[inline(always)]
    pub fn new(value: f64) -> Score {
        let magnitude = value.abs().to_bits().cast_signed();
        Score(if value < 0.0 { -magnitude } else { magnitude })
    }

    /// Returns a number that sorts by this score first, and by `tiebreak` second.
    #[inline(always)]
    pub fn then(self, tiebreak: Score) -> i128 {
        i128::from(self.0) << 64 | i128::from(tiebreak.0.abs_diff(i64::MIN))
    }
}

/// Where the data of a message is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    /// It is in this range of the queue's cells.
    Cells { start: u32, len: u32 },
    /// It is in the transfer with this index, and will be sent in fragments.
    Transfer(u32),
    /// The message was sent, replaced or expired. Its record stays until the next sweep.
    Gone,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct QueuedMessage {
    /// The priority that it was pushed with, times the weight of its channel.
    pub priority: Score,
    /// Its priority, less what it would have gained by aging had it waited since the first flush.
    /// All messages age at the same rate, so ranks compare as aged priorities do, and never change.
    pub rank: Score,
    pub id: MessageId,
    pub(super) key: u64,
    /// The message is dropped when the count of flushes reaches this.
    pub(super) expires: u64,
    pub content: Content,
    /// What it counts for against `Config::message_bytes`.
    pub weight: u32,
    /// On an ordered channel, the index of the channel's next message.
    pub(super) next_in_channel: u32,
    pub channel: u8,
    /// Whether its channel is ordered.
    pub is_ordered: bool,
    pub(super) is_keyed: bool,
    /// How many flushes could not send the message although it had their whole budget to itself.
    pub refusals: u8,
}

impl QueuedMessage {
    #[inline(always)]
    pub fn is_gone(&self) -> bool {
        matches!(self.content, Content::Gone)
    }
}
