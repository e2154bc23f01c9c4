//! Turns a blob into a content.

mod body;
mod dictionary;
mod estimate;
mod numbers;
mod split;
mod strings;

use body::Body;
use split::Values;

use super::plan::{Choices, Kind, Plan, Table};
use crate::error::Result;
use crate::stored::schema::{Measure, NodeId, Schema};

/// Once there are this many tables, a type that has one gets no other.
const MANY_TABLES: usize = 256;

pub(crate) struct Packed {
    pub content: Vec<u8>,
    /// What a reader needs, beside the blob, while it unpacks the content.
    pub working_memory: u64,
}

/// Fails unless the blob is laid out exactly as a writer lays it out, and nests no deeper than `depth`.
pub(crate) fn pack(schema: &Schema, blob: &[u8], depth: u32) -> Result<Packed> {
    let mut body = Body::new(blob.len())?;
    let plan = Plan::new(schema, &mut Chooser { body: &mut body, first_tables: Vec::new() }, true, u64::MAX)?;
    body.working_memory += schema.cost + plan.cost;
    let (rows, columns) = split::split(&plan, blob, depth)?;
    for (table, rows) in plan.tables.iter().zip(rows) {
        body.count(rows);
        body.working_memory += table.window_cost(rows);
    }
    for (&kind, values) in plan.columns.iter().zip(columns) {
        let is_float = matches!(kind, Kind::Float(_));
        body.count(values.len());
        match values {
            Values::U8(values) => numbers::write(&mut body, values, is_float)?,
            Values::U16(values) => numbers::write(&mut body, values, is_float)?,
            Values::U32(values) => numbers::write(&mut body, values, is_float)?,
            Values::U64(values) => numbers::write(&mut body, values, is_float)?,
            Values::Slots(slots) => strings::write(&mut body, &slots, blob)?,
        }
    }
    body.finish()
}

/// Chooses the tables and columns, and records each choice in the body.
struct Chooser<'a> {
    body: &'a mut Body,
    /// The first table that a pointer got for each type, by the number of its node.
    first_tables: Vec<Option<usize>>,
}

impl Choices for Chooser<'_> {
    /// A short array is usually a vector or a matrix, whose elements each have their own meaning. A longer one, a run
    /// of bytes, or the row of a grid is usually a sequence.
    fn splits(&mut self, len: usize, element: Measure, is_in_repeat: bool) -> Result<bool> {
        let most = if is_in_repeat || element.size == 1 { 4 } else { 16 };
        let splits = len <= most && len * element.size <= 128;
        self.body.byte(splits.into());
        Ok(splits)
    }

    /// A recursive type goes back to the table that it started in.
    fn table(&mut self, tables: &[Table], from: usize, node: NodeId) -> Result<Option<usize>> {
        if self.first_tables.len() <= node.index() {
            self.first_tables.resize(node.index() + 1, None);
        }
        let first = &mut self.first_tables[node.index()];
        let mut ancestors = std::iter::successors(Some(from), |&table| tables[table].parent).take(MANY_TABLES);
        let shared = ancestors.find(|&table| tables[table].node == Some(node));
        let shared = shared.or(first.filter(|_| tables.len() >= MANY_TABLES));
        first.get_or_insert(shared.unwrap_or(tables.len()));
        self.body.count(shared.map_or(0, |table| table + 1));
        Ok(shared)
    }
}
