//! Validates a blob by its stored schema.
//!
//! An upgrade reads the unchanged parts of a blob as their archived types, with no further check. That is
//! sound only if this validator accepts nothing that the typed validator in `typed/check.rs` refuses.

mod screen;
mod walk;

use screen::Screen;
use walk::Validation;
pub(super) use walk::{invalid, stray_pointer};

use super::raw::{Raw, Rows};
use super::schema::{NodeId, Schema};
use crate::bytes::ALIGN;
use crate::error::{Error, Result};

/// Validates a blob, which must be aligned. Returns its root value, and the part of the memory budget that
/// validation did not spend.
#[cfg(any(feature = "packet", feature = "serde"))]
pub(crate) fn validate<'a>(schema: &'a Schema, bytes: &'a [u8], depth: u32, budget: u64) -> Result<(Raw<'a>, u64)> {
    let root = root_of(schema, bytes)?;
    Ok((root, validate_part(root, depth, budget)?))
}

/// Finds the root value of a blob, without validating it.
pub(crate) fn root_of<'a>(schema: &'a Schema, bytes: &'a [u8]) -> Result<Raw<'a>> {
    let size = schema.node(NodeId::ROOT).measure.size;
    let at = bytes
        .len()
        .checked_sub(size)
        .ok_or_else(|| Error::damaged(format_args!("{} bytes cannot hold a value of {size} bytes", bytes.len())))?;
    Ok(Raw { schema, bytes, node: NodeId::ROOT, at })
}

/// Validates one value of an aligned blob, and all that it points to. Returns the part of the memory budget that
/// validation did not spend.
pub(crate) fn validate_part(value: Raw<'_>, depth: u32, budget: u64) -> Result<u64> {
    validate_values(value.array(value.node, 1), depth, budget)
}

/// Validates rows that hold no pointer, in aligned bytes. The caller has applied the limits.
pub(crate) fn validate_rows(rows: Rows<'_>) -> Result<()> {
    validate_values(rows, u32::MAX, u64::MAX).map(drop)
}

fn validate_values(values: Rows<'_>, depth: u32, budget: u64) -> Result<u64> {
    let value = values.first;
    assert!(value.bytes.as_ptr().addr().is_multiple_of(ALIGN));
    let start = || Validation::new(value.bytes.len(), depth, budget);
    if let Some(screen) = Screen::new(value) {
        let mut quick = start();
        if quick.screen(&screen, value, values.len).is_ok() {
            return Ok(quick.work_left);
        }
    }
    let mut walk = start();
    walk.pointee(values, false)?;
    Ok(walk.work_left)
}
