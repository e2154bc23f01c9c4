//! Reads the manager of one component type.

use std::ops::Range;

use super::codec::Codec;
use super::runs::Spans;
use crate::archive::{Manager, RowReader};
use crate::error::{Error, Result};
use crate::upgrade::Report;

/// A column that is being loaded.
pub(super) struct ColumnReader<'a, T, C: Codec<T>> {
    name: &'a str,
    spans: &'a Spans,
    rows: RowReader<'a, C::Row>,
}

impl<'a, T, C: Codec<T>> ColumnReader<'a, T, C> {
    /// Checks the manager, and upgrades it if need be.
    pub fn open(manager: Manager<'a>, spans: &'a Spans, report: &mut Report) -> Result<Self> {
        let name = manager.name();
        let (rows, changes) = manager.open_rows().map_err(|error| error.in_field(name))?;
        if rows.len() != spans.rows {
            let message = format_args!("it has {} rows, but the entity table gives it {}", rows.len(), spans.rows);
            return Err(Error::damaged(message).in_field(name));
        }
        report.append(changes);
        Ok(ColumnReader { name, spans, rows })
    }

    /// Passes the component of each entity at `positions` to `receive`. The positions must lie in one run.
    #[inline]
    pub fn take(&mut self, positions: &Range<usize>, mut receive: impl FnMut(T)) -> Result<()> {
        let first = self.spans.row(positions.start).expect("the positions came from this column's runs");
        let taken = self.rows.take(first..first + positions.len(), |row| receive(C::unwrap(row)));
        taken.map_err(|error| error.in_field(self.name))
    }
}
