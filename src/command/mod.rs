//! What the `relayout` command needs beyond the public API. Nothing here is part of that API.

mod sizes;

use serde::{Deserializer, Serialize};
pub use sizes::{Size, sizes};

use crate::archive::{Archive, Manager, with_blob};
use crate::error::Result;
use crate::limits::Limits;
use crate::upgrade::{Value, document};

/// Lets later reads of the manager skip the checksum of its content. They still validate it.
pub fn ignore_checksum(manager: Manager<'_>) {
    manager.mark_checked();
}

/// An archive of only this manager, uncompressed and with no checksum.
pub fn unpacked(manager: Manager<'_>) -> Result<Archive<'static>> {
    with_blob(manager, manager.blob()?)
}

/// As [`unpacked`], with each of `targets` replaced by the value of a dump. They must be parts of the manager's value.
pub fn edited<'de>(
    manager: Manager<'_>,
    targets: &[Value<'_>],
    dump: impl Deserializer<'de>,
    limits: Limits,
) -> Result<Archive<'static>> {
    with_blob(manager, &document::edit::replace(manager.value()?, targets, dump, &limits)?)
}

/// A value, to be serialized with the content of each `Serde` adapter as data and not as bytes.
pub fn decoded(value: Value<'_>, safe_numbers: bool) -> impl Serialize {
    document::Decoded { value, safe_numbers }
}
