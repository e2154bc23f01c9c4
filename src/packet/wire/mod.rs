//! The parts of the wire format that do not depend on the message type: streams of bits, the codes
//! for numbers, the forms of a column, and fragments. `format-spec/packets.md` specifies them.

pub(crate) mod bits;
pub(crate) mod codes;
pub(crate) mod column;
pub(crate) mod coverage;
pub(crate) mod fragment;
pub(crate) mod section;

use crate::error::{Error, ErrorKind};

/// The size in bytes of a packet's header, which is its checksum.
pub(crate) const HEADER: usize = 4;

/// Returns the error for a packet that breaks a rule of the format.
#[cold]
pub(crate) fn fault(what: &str) -> Error {
    Error::damaged(format_args!("the packet is not valid: {what}"))
}

#[cold]
pub(crate) fn too_new() -> Error {
    Error::new(ErrorKind::TooNew, "the packet needs a newer version of relayout")
}
