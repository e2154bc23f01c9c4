//! Counts the memory that a protocol takes, so that a forged description cannot claim much.

use crate::error::{Error, Result};

/// A growing vector holds up to this many times its contents, at the moment when it moves them.
const GROWTH: u64 = 3;

/// The memory that building a protocol has taken, and the most that it may take.
pub(crate) struct ProtocolAllowance {
    pub spent: u64,
    limit: u64,
}

impl ProtocolAllowance {
    pub fn new(limit: u64) -> ProtocolAllowance {
        ProtocolAllowance { spent: 0, limit }
    }

    /// An allowance for the protocol of one of the program's own types, which is trusted.
    pub fn unlimited() -> ProtocolAllowance {
        ProtocolAllowance::new(u64::MAX)
    }

    /// Counts bytes that are about to be allocated. Fails if they pass the limit.
    pub fn spend(&mut self, bytes: u64) -> Result<()> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > self.limit {
            return Err(Error::limit(format_args!(
                "a peer's protocol may take at most {} bytes of memory, and this one takes more; see \
                 `Config::message_bytes`",
                self.limit
            )));
        }
        Ok(())
    }

    /// Counts `count` values that are about to be added to a growing vector.
    pub fn spend_on<T>(&mut self, count: usize) -> Result<()> {
        self.spend((GROWTH * size_of::<T>() as u64).saturating_mul(count as u64))
    }
}
