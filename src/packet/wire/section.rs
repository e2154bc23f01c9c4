//! The kinds of section in a packet. Kind 3 is reserved.

/// How many bits at the start of a section give its kind.
pub(crate) const BITS: u32 = 2;
pub(crate) const PLAIN_BATCH: u64 = 0;
pub(crate) const FORMED_BATCH: u64 = 1;
pub(crate) const FRAGMENT: u64 = 2;
