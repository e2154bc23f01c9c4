//! Reads a list row by row, so that each row can go straight to where it will live.

use std::ops::Range;

use super::Manager;
use crate::error::Result;
use crate::typed::{Reader, Relayout, described};
use crate::upgrade::{Report, Settings, upgrade};

/// The rows of a manager that loads as a `Vec<T>`.
pub(crate) enum Rows<'a, T: Relayout> {
    InPlace(&'a [T::Archived], Reader<'a>),
    Upgraded(Vec<Option<T>>),
}

impl<'a> Manager<'a> {
    /// What the caller chose for reading its archive.
    pub(crate) fn settings(&self) -> &'a Settings<'a> {
        self.settings
    }

    /// The same manager, read under other settings.
    #[cfg(feature = "bevy-0_20")]
    pub(crate) fn under(self, settings: &'a Settings<'a>) -> Manager<'a> {
        Manager { settings, ..self }
    }

    /// Loads it through the upgrade pass, which also takes a layout that has not changed.
    pub(crate) fn upgraded<T: Relayout>(&self) -> Result<(T, Report)> {
        self.briefly(|manager| upgrade(manager.validated()?, self.settings.policy, self.name()))
    }

    /// Validates it, and upgrades it if it is not a `Vec<T>`.
    pub(crate) fn open_rows<T: Relayout>(&self) -> Result<(Rows<'a, T>, Report)> {
        let own = described(Vec::<T>::SHAPE);
        if self.digest() != own.digest {
            let (rows, report) = self.upgraded::<Vec<T>>()?;
            return Ok((Rows::Upgraded(rows.into_iter().map(Some).collect()), report));
        }
        let (found, reader) = self.loadable::<Vec<T>>(&own)?;
        Ok((Rows::InPlace(found.root, reader), Report::default()))
    }
}

impl<T: Relayout> Rows<'_, T> {
    pub fn len(&self) -> usize {
        match self {
            Rows::InPlace(rows, _) => rows.len(),
            Rows::Upgraded(rows) => rows.len(),
        }
    }

    /// Hands over some of the rows, none of which was taken before.
    #[inline]
    pub fn take(&mut self, range: Range<usize>, mut receive: impl FnMut(T)) -> Result<()> {
        match self {
            Rows::InPlace(rows, reader) => {
                for (stored, index) in rows[range.clone()].iter().zip(range) {
                    receive(T::__read(stored, reader).map_err(|error| error.in_row(index))?);
                }
            }
            Rows::Upgraded(rows) => rows[range].iter_mut().filter_map(Option::take).for_each(receive),
        }
        Ok(())
    }
}
