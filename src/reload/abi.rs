//! The C interface between the host and the library.
//!
//! Released hosts and libraries speak it, so it grows only by new commands, each with an unused number. A library
//! answers a command that it does not know with a `Misuse` error. Any other change needs a new `VERSION`.

use std::ffi::c_void;

use crate::error::{Error, ErrorKind, Result};
use crate::upgrade::Policy;

/// The name of the function that [`export_game!`](crate::export_game) exports.
pub const SYMBOL: &str = "relayout_reload";

/// The type of that function, for [`Host::load`](super::Host::load).
///
/// It stays the same in every release. The request is private, and is not touched unless the
/// library knows the version.
pub type Entry = unsafe extern "C" fn(version: u32, request: *mut c_void) -> u32;

pub(super) const VERSION: u32 = 1;

/// One call into the library.
#[repr(C)]
pub(super) struct Request {
    pub command: u32,
    /// The library's handle to its game, which `START` sets and `STOP` frees. The host never dereferences it.
    pub game: *mut c_void,
    /// The bytes that the host sends. They stay valid until the call returns.
    pub input: *const u8,
    pub input_len: usize,
    /// The library calls this to send bytes back. The host copies them to the end of `sink`, and
    /// returns false if it is out of memory.
    pub reply: unsafe extern "C" fn(sink: *mut c_void, bytes: *const u8, len: usize) -> bool,
    pub sink: *mut c_void,
}

/// Makes a game.
pub(super) const START: u32 = 0;
/// Takes an archive. Replies with a byte that is 1 after a loss, and then the report as text.
pub(super) const RESTORE: u32 = 1;
/// Replies with an archive.
pub(super) const SNAPSHOT: u32 = 2;
/// Passes the input to `Game::call`, and replies with its output.
pub(super) const CALL: u32 = 3;
/// Drops the game, if there is one, and frees everything else that this crate allocated in the library.
pub(super) const STOP: u32 = 4;
/// Takes one byte, the policy for the game's `RESTORE`. Without this command that is `Lenient`. The libraries of the
/// first release do not know it, so a host sends it only for another policy.
pub(super) const SET_POLICY: u32 = 5;

pub(super) const DONE: u32 = 0;
/// This status means the same in every version.
pub(super) const UNKNOWN_VERSION: u32 = 1;
/// Any other status is an error's kind, and the reply is its path, a NUL and its message.
const KINDS: [(u32, ErrorKind); 8] = [
    (INCOMPATIBLE, ErrorKind::Incompatible),
    (3, ErrorKind::NotAnArchive),
    (4, ErrorKind::TooNew),
    (5, ErrorKind::Damaged),
    (6, ErrorKind::Missing),
    (7, ErrorKind::Limit),
    (8, ErrorKind::Io),
    (9, ErrorKind::Misuse),
];
/// This status is also used for a kind of error that only one side knows.
const INCOMPATIBLE: u32 = 2;

pub(super) fn encode_policy(policy: Policy) -> u8 {
    match policy {
        Policy::Lenient => 0,
        Policy::Standard => 1,
        Policy::Strict => 2,
    }
}

pub(super) fn decode_policy(input: &[u8]) -> Result<Policy> {
    match input {
        [0] => Ok(Policy::Lenient),
        [1] => Ok(Policy::Standard),
        [2] => Ok(Policy::Strict),
        _ => Err(Error::new(
            ErrorKind::TooNew,
            "the library does not know the host's policy; build it with the host's version of relayout",
        )),
    }
}

pub(super) fn encode_error(error: &Error) -> (u32, String) {
    let status = KINDS.iter().find(|(_, kind)| *kind == error.kind()).map_or(INCOMPATIBLE, |(status, _)| *status);
    let mut text = format!("{}\0{}", error.path().replace('\0', "\\0"), error.message());
    // The reply has no place for sources, so they join the message.
    text.extend(error.causes().flat_map(|cause| [": ", cause]));
    (status, text)
}

pub(super) fn decode_error(status: u32, reply: &[u8]) -> Error {
    if status == UNKNOWN_VERSION {
        let message = format_args!(
            "the library does not know version {VERSION} of the hand-over; \
             build it and the host with the same version of relayout"
        );
        return Error::new(ErrorKind::TooNew, message);
    }
    let kind = KINDS.iter().find(|(known, _)| *known == status).map_or(ErrorKind::Incompatible, |(_, kind)| *kind);
    let text = String::from_utf8_lossy(reply);
    let (path, message) = text.split_once('\0').unwrap_or(("", "the library failed, and could not say why"));
    Error::new(kind, message).in_field(path)
}
