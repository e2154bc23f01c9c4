//! Writes and reads the manager of one component type.

use std::ops::Range;

use super::codec::Codec;
use super::runs::{Run, Spans};
use super::table::Member;
use crate::archive::{Compression, Manager, RowReader, Writer};
use crate::error::{Error, Result};
use crate::typed::Relayout;
use crate::upgrade::Report;

/// Adds the managers of a world to an archive, and collects their entries for the entity table.
pub(super) struct WorldWriter<'w, 'a> {
    pub writer: &'w mut Writer<'a>,
    pub compression: Compression,
    pub members: Vec<Member>,
}

impl WorldWriter<'_, '_> {
    /// Adds a column. It is added even if it is empty, so that it can always be viewed.
    pub fn column<T: Relayout>(&mut self, name: &str, slices: &[&[T]], runs: Vec<Run>) -> Result<()> {
        self.writer.add_blob(name, Vec::<T>::SHAPE, self.compression, &mut |out| out.root_of_slices(slices))?;
        self.members.push(Member { name: name.to_owned(), runs: Some(runs), references: None });
        Ok(())
    }
}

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
