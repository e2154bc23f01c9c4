//! Reads a list row by row, so that an ECS can move each row straight into its own storage.

use std::ops::Range;

use super::Manager;
use crate::error::Result;
use crate::typed::{Probe, Reader, Relayout, described};
use crate::upgrade::{Report, Settings, upgrade};

/// The rows of a manager that loads as a `Vec<T>`, or the one value of a manager that loads as a `T`.
pub(crate) struct RowReader<'a, T: Relayout> {
    rows: Rows<'a, T>,
    is_list: bool,
    settings: &'a Settings<'a>,
}

enum Rows<'a, T: Relayout> {
    /// The rows lie in the blob. The number is the stack to keep free for the user's code.
    InPlace(&'a [T::Archived], Reader<'a>, usize),
    Upgraded(Vec<Option<T>>),
}

impl<'a> Manager<'a> {
    /// The policy, limits and context of the manager's archive.
    pub(crate) fn settings(&self) -> &'a Settings<'a> {
        self.settings
    }

    /// Returns the same manager, to be read under other settings.
    #[cfg(feature = "bevy-0_20")]
    pub(crate) fn under(self, settings: &'a Settings<'a>) -> Manager<'a> {
        Manager { settings, ..self }
    }

    /// Loads the manager through the upgrade pass, which also accepts a layout that has not changed.
    fn upgraded<T: Relayout>(&self) -> Result<(T, Report)> {
        self.briefly(|manager| upgrade(manager.validated()?, self.settings.policy, self.name()))
    }

    /// Validates the manager, and upgrades it if it was not stored as a `Vec<T>`.
    pub(crate) fn open_rows<T: Relayout>(&self) -> Result<(RowReader<'a, T>, Report)> {
        let own = described(Vec::<T>::SHAPE);
        let (rows, report) = if own.loads_directly(self.digest()) {
            let (found, reader) = self.loadable::<Vec<T>>(&own)?;
            (Rows::InPlace(found.root, reader, own.reserve.reading), Report::default())
        } else {
            let (rows, report) = self.upgraded::<Vec<T>>()?;
            (Rows::Upgraded(rows.into_iter().map(Some).collect()), report)
        };
        Ok((RowReader { rows, is_list: true, settings: self.settings }, report))
    }

    /// Does what [`open_rows`](Self::open_rows) does, for a manager that is one `T`.
    #[cfg(feature = "bevy-0_20")]
    pub(crate) fn open_value<T: Relayout>(&self) -> Result<(RowReader<'a, T>, Report)> {
        let own = described(T::SHAPE);
        let (rows, report) = if own.loads_directly(self.digest()) {
            let (found, reader) = self.loadable::<T>(&own)?;
            (Rows::InPlace(std::slice::from_ref(found.root), reader, own.reserve.reading), Report::default())
        } else {
            let (value, report) = self.upgraded::<T>()?;
            (Rows::Upgraded(vec![Some(value)]), report)
        };
        Ok((RowReader { rows, is_list: false, settings: self.settings }, report))
    }
}

impl<T: Relayout> RowReader<'_, T> {
    pub fn len(&self) -> usize {
        match &self.rows {
            Rows::InPlace(rows, ..) => rows.len(),
            Rows::Upgraded(rows) => rows.len(),
        }
    }

    /// Passes each row in `range` to `receive`. The caller must not ask for a row twice.
    #[inline]
    pub fn take(&mut self, range: Range<usize>, mut receive: impl FnMut(T)) -> Result<()> {
        match &mut self.rows {
            Rows::InPlace(rows, reader, reserve) => reader.reserving::<T, _>(*reserve, || {
                for (stored, index) in rows[range.clone()].iter().zip(range) {
                    let row = T::__read(stored, reader);
                    receive(row.map_err(|error| if self.is_list { error.in_row(index) } else { error })?);
                }
                Ok(())
            })?,
            Rows::Upgraded(rows) => rows[range].iter_mut().filter_map(Option::take).for_each(receive),
        }
        Ok(())
    }

    /// Compares `live` with the rows from `first` on, and passes each row that differs to `receive`, with its index
    /// in `live`. With `reads_all`, each row is loaded before it is compared. A recursive type needs that.
    #[inline]
    pub fn take_differing(
        &mut self,
        first: usize,
        live: &[T],
        reads_all: bool,
        probe: &mut Probe,
        mut receive: impl FnMut(usize, T),
    ) -> Result<()> {
        let (range, Settings { limits, context, .. }) = (first..first + live.len(), self.settings);
        if let (Rows::InPlace(rows, ..), false) = (&self.rows, reads_all) {
            let stored = &rows[range];
            let take = |index: usize| self.take(first + index..first + index + 1, |row| receive(index, row));
            // SAFETY: rows that are in place lie in the manager's blob.
            #[allow(unsafe_code)]
            return unsafe { probe.differing(live, stored, *limits, context, take) };
        }
        let mut index = 0;
        self.take(range, |row| {
            if !probe.are_alike([&live[index], &row], *limits, context) {
                receive(index, row);
            }
            index += 1;
        })
    }
}
