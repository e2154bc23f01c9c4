//! Reads a list row by row, so that an ECS can move each row straight into its own storage.

use std::ops::Range;

use super::Manager;
use crate::error::Result;
use crate::typed::{Reader, Relayout, described};
use crate::upgrade::{Report, Settings, upgrade};

/// The rows of a manager that loads as a `Vec<T>`.
pub(crate) enum RowReader<'a, T: Relayout> {
    /// The number is the stack to keep free for the user's code.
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
    pub(crate) fn upgraded<T: Relayout>(&self) -> Result<(T, Report)> {
        self.briefly(|manager| upgrade(manager.validated()?, self.settings.policy, self.name()))
    }

    /// Validates the manager, and upgrades it if it was not stored as a `Vec<T>`.
    pub(crate) fn open_rows<T: Relayout>(&self) -> Result<(RowReader<'a, T>, Report)> {
        let own = described(Vec::<T>::SHAPE);
        if !own.loads_directly(self.digest()) {
            let (rows, report) = self.upgraded::<Vec<T>>()?;
            return Ok((RowReader::Upgraded(rows.into_iter().map(Some).collect()), report));
        }
        let (found, reader) = self.loadable::<Vec<T>>(&own)?;
        Ok((RowReader::InPlace(found.root, reader, own.reserve.reading), Report::default()))
    }
}

impl<T: Relayout> RowReader<'_, T> {
    pub fn len(&self) -> usize {
        match self {
            RowReader::InPlace(rows, ..) => rows.len(),
            RowReader::Upgraded(rows) => rows.len(),
        }
    }

    /// Passes each row in `range` to `receive`. The caller must not ask for a row twice.
    #[inline]
    pub fn take(&mut self, range: Range<usize>, mut receive: impl FnMut(T)) -> Result<()> {
        match self {
            RowReader::InPlace(rows, reader, reserve) => reader.reserving::<T, _>(*reserve, || {
                for (stored, index) in rows[range.clone()].iter().zip(range) {
                    receive(T::__read(stored, reader).map_err(|error| error.in_row(index))?);
                }
                Ok(())
            })?,
            RowReader::Upgraded(rows) => rows[range].iter_mut().filter_map(Option::take).for_each(receive),
        }
        Ok(())
    }
}
