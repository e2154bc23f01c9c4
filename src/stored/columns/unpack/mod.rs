//! Rebuilds a blob from an untrusted content.

mod body;
mod join;
mod numbers;
mod strings;

use body::Body;
use numbers::Numbers;
use strings::Strings;

use super::plan::{Choices, Kind, Plan, Table};
use crate::bytes::{Bytes, allocate};
use crate::error::{Error, Result};
use crate::stored::schema::{Measure, NodeId, Schema};

/// A Zstandard block takes at least 4 bytes, and unpacks to at most 128 KiB.
const MAX_RATIO: usize = 32 << 10;

/// Returns the blob of `len` bytes, which is not validated. The caller has counted those bytes against the memory
/// limit, and `budget` is what that leaves for working memory.
pub(crate) fn unpack(schema: &Schema, content: &[u8], len: usize, depth: u32, budget: u64) -> Result<Bytes> {
    let (body_len, packed) = content.split_first_chunk().ok_or_else(|| fault("end early"))?;
    let body_len = usize::try_from(i32::from_le_bytes(*body_len)).ok();
    let body_len = body_len.filter(|&len| len <= packed.len().saturating_mul(MAX_RATIO)).ok_or_else(wrong_length)?;
    let mut body = Body::new(budget);
    body.spend(schema.cost.saturating_add(body_len as u64))?;
    let mut bytes: Vec<u8> = allocate(body_len)?;
    if zstd::bulk::Decompressor::new().and_then(|mut zstd| zstd.decompress_to_buffer(packed, &mut bytes)).ok()
        != Some(body_len)
    {
        return Err(wrong_length());
    }
    body.rest = &bytes;

    let left = body.left;
    let plan = Plan::new(schema, &mut body, false, left)?;
    body.spend(plan.cost)?;

    // Every row and every value takes bytes of the blob, so its length bounds the time that they take.
    let (mut rows, mut room) = (Vec::with_capacity(plan.tables.len()), len);
    for table in &plan.tables {
        let count = body.count()?;
        take_room(&mut room, count, table.measure.size)?;
        body.spend(table.window_cost(count))?;
        rows.push(count);
    }
    let (mut columns, mut room) = (Vec::with_capacity(plan.columns.len()), len);
    for &kind in &plan.columns {
        let count = body.count()?;
        columns.push(match kind {
            Kind::Integer(size) | Kind::Float(size) => {
                take_room(&mut room, count, size)?;
                Column::Numbers(Numbers::parse(&mut body, count, size)?)
            }
            Kind::Text => {
                take_room(&mut room, count, 8)?;
                Column::Strings(Strings::parse(&mut body, count, &mut room)?)
            }
        });
    }
    if !body.rest.is_empty() {
        return Err(fault("have bytes left over"));
    }
    join::join(&plan, &rows, columns, len, depth)
}

enum Column<'a> {
    Numbers(Numbers<'a>),
    Strings(Strings<'a>),
}

/// Takes `count` values of `size` bytes from the `room` that is left in the blob.
fn take_room(room: &mut usize, count: usize, size: usize) -> Result<()> {
    *room = room.checked_sub(count.saturating_mul(size)).ok_or_else(misfit)?;
    Ok(())
}

impl Choices for Body<'_> {
    fn splits(&mut self, _: usize, _: Measure, _: bool) -> Result<bool> {
        match self.byte()? {
            0 => Ok(false),
            1 => Ok(true),
            mode => Err(body::unknown_mode(mode)),
        }
    }

    fn table(&mut self, tables: &[Table], _: usize, node: NodeId) -> Result<Option<usize>> {
        let Some(table) = self.count()?.checked_sub(1) else { return Ok(None) };
        let has_the_type = tables.get(table).is_some_and(|table| table.node == Some(node));
        if has_the_type { Ok(Some(table)) } else { Err(fault("name a table that is missing or of another type")) }
    }
}

#[cold]
fn fault(what: &str) -> Error {
    Error::damaged(format_args!("its columns {what}"))
}

#[cold]
fn wrong_length() -> Error {
    fault("do not unpack to the length that they give")
}

#[cold]
fn misfit() -> Error {
    fault("do not make a blob of the length that the directory gives")
}

#[cold]
fn miscount() -> Error {
    fault("hold more or fewer values than its value needs")
}
