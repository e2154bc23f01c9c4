//! Reads the manager of one component type.

use std::ops::Range;

use super::changes::{Edits, Values};
use super::codec::Codec;
use super::runs::Spans;
use crate::archive::{Manager, RowReader};
use crate::error::{Error, Result};
use crate::limits::out_of_memory;
use crate::typed::Probe;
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

    /// Notes what must change for the entities at `positions` to have what the column gives them. `live` has their
    /// components, or is `None` if they have none of this type.
    #[inline]
    pub fn compare(
        &mut self,
        positions: Range<usize>,
        live: Option<&[T]>,
        comparing: &mut Comparing<'_>,
        values: &mut Values<T>,
    ) -> Result<()> {
        let Comparing { probe, reads_all, edits } = comparing;
        for (piece, row) in self.spans.split(positions.clone()) {
            let owners = piece.start as u32..piece.end as u32;
            match (live, row) {
                (Some(live), Some(row)) => {
                    let live = C::wrap(&live[piece.start - positions.start..][..piece.len()]);
                    let replace = |index, row| values.replaced.push((owners.start + index as u32, C::unwrap(row)));
                    self.rows
                        .take_differing(row, live, *reads_all, probe, replace)
                        .map_err(|error| error.in_field(self.name))?;
                }
                (Some(_), None) => edits.removed.extend(owners),
                (None, Some(_)) => {
                    let bytes = piece.len().saturating_mul(size_of::<T>());
                    values.added.try_reserve(piece.len()).map_err(|_| out_of_memory(bytes))?;
                    self.take(&piece, |component| values.added.push(Some(component)))?;
                    edits.added.extend(owners);
                }
                (None, None) => {}
            }
        }
        Ok(())
    }
}

/// What comparing a column needs, whatever its type.
pub(super) struct Comparing<'a> {
    pub probe: &'a mut Probe,
    /// Whether each row is loaded before it is compared.
    pub reads_all: bool,
    pub edits: &'a mut Edits,
}
