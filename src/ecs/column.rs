//! Writes and reads the manager of one component type.

use std::ops::Range;

use super::codec::Codec;
use super::table::{Member, Run};
use crate::archive::Rows;
use crate::error::{Error, Result};
use crate::{Compression, Manager, Relayout, Report, Writer};

/// Where the managers of a world go.
pub(super) struct Output<'w, 'a> {
    pub writer: &'w mut Writer<'a>,
    pub compression: Compression,
    pub members: Vec<Member>,
}

impl Output<'_, '_> {
    /// Adds a column. It is added even if it is empty, so that it can always be viewed.
    pub fn column<T: Relayout>(&mut self, name: &str, slices: &[&[T]], runs: Vec<Run>) -> Result<()> {
        self.writer.add_blob(name, Vec::<T>::SHAPE, self.compression, &mut |out| out.root_of_slices(slices))?;
        self.members.push(Member { name: name.to_owned(), runs: Some(runs), references: None });
        Ok(())
    }
}

/// A column's runs, checked, to be looked up by position.
pub(super) struct Spans {
    /// The positions of each run that has some, and its first row. Sorted, and disjoint.
    owned: Vec<(Range<usize>, usize)>,
    pub rows: usize,
}

impl Spans {
    pub fn new(runs: &[Run], entities: usize) -> Result<Spans> {
        let (mut owned, mut rows) = (Vec::new(), 0u32);
        for run in runs {
            if run.len == 0 {
                return Err(Error::damaged("the entity table gives it an empty run"));
            }
            owned.extend(run.positions().map(|positions| (positions, rows as usize)));
            rows =
                rows.checked_add(run.len).ok_or_else(|| Error::damaged("the entity table gives it too many rows"))?;
        }
        owned.sort_by_key(|(positions, _)| positions.start);
        if owned.array_windows().any(|[(a, _), (b, _)]| a.end > b.start) {
            return Err(Error::damaged("the entity table gives two of its rows to one entity"));
        } else if owned.last().is_some_and(|(positions, _)| positions.end > entities) {
            return Err(Error::damaged("the entity table gives a row of it to an entity past the last"));
        }
        Ok(Spans { owned, rows: rows as usize })
    }

    /// The positions at which a run starts or ends.
    pub fn edges(&self) -> impl Iterator<Item = usize> {
        self.owned.iter().flat_map(|(positions, _)| [positions.start, positions.end])
    }

    /// The row of the entity at a position.
    pub fn row(&self, position: usize) -> Option<usize> {
        let (positions, row) =
            self.owned.get(self.owned.partition_point(|(positions, _)| positions.end <= position))?;
        Some(row + position.checked_sub(positions.start)?)
    }
}

/// A column that is being loaded.
pub(super) struct Column<'a, T, C: Codec<T>> {
    name: &'a str,
    spans: &'a Spans,
    rows: Rows<'a, C::Row>,
}

impl<'a, T, C: Codec<T>> Column<'a, T, C> {
    /// Checks the manager, and upgrades it if need be.
    pub fn open(manager: Manager<'a>, spans: &'a Spans, report: &mut Report) -> Result<Self> {
        let name = manager.name();
        let (rows, changes) = manager.open_rows().map_err(|error| error.in_field(name))?;
        if rows.len() != spans.rows {
            let message = format_args!("it has {} rows, but the entity table gives it {}", rows.len(), spans.rows);
            return Err(Error::damaged(message).in_field(name));
        }
        report.append(changes);
        Ok(Column { name, spans, rows })
    }

    /// Hands over the components at some positions, which lie in one run.
    #[inline]
    pub fn take(&mut self, positions: &Range<usize>, mut receive: impl FnMut(T)) -> Result<()> {
        let first = self.spans.row(positions.start).expect("the positions came from this column's runs");
        let taken = self.rows.take(first..first + positions.len(), |row| receive(C::unwrap(row)));
        taken.map_err(|error| error.in_field(self.name))
    }
}
