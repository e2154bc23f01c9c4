//! Gives the rows of a manager to a game that will change them.
#![allow(unsafe_code)]

use std::fmt;
use std::ops::{Deref, DerefMut};

use memmap2::MmapRaw;

use super::Archive;
use super::slice::like_a_slice;
use crate::error::Result;
use crate::typed::{Relayout, copy_rows, try_copy_rows};
use crate::upgrade::{HintKind, Report};

/// Native rows that can be changed, from [`Archive::slice_mut`]. Derefs to `[Row]`, and outlives the archive.
///
/// No change reaches the file. To keep the rows, pass them to a [`Writer`](crate::Writer).
pub struct SliceMut<Row> {
    rows: Rows<Row>,
    is_in_place: bool,
    report: Report,
}

enum Rows<Row> {
    /// A private mapping, and the number of rows that fill it. Invariant: `Row` is castable, the rows are aligned and
    /// valid, and nothing but this value reaches or changes them.
    Mapped(MmapRaw, usize),
    Copied(Vec<Row>),
}

impl Archive<'_> {
    /// Gives the rows of a list or an array as native rows of the caller's own.
    ///
    /// If the archive is [mapped](Archive::map) and [`slice`](Archive::slice) would be in place, they are a private
    /// mapping of the file: a page is read when it is first used, and copied when it is first changed. Otherwise they
    /// are a copy, and a hint in the [`report`](SliceMut::report) says why. The file never changes.
    ///
    /// Fails as [`load`](Archive::load) does.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("heights.rly");
    /// relayout::save(&path, &vec![0.0f32; 100_000])?;
    ///
    /// // SAFETY: nothing writes to the file in place while `heights` lives.
    /// let mut heights = unsafe { relayout::Archive::map(&path)? }.slice_mut::<f32>("root")?;
    /// heights[7] = 1.5;
    /// assert_eq!(relayout::load::<Vec<f32>>(&path)?[7], 0.0);
    /// # Ok::<(), relayout::Error>(())
    /// ```
    pub fn slice_mut<Row: Relayout>(&self, name: &str) -> Result<SliceMut<Row>> {
        let mut slice = self.slice::<Row>(name)?;
        let mut report = std::mem::take(&mut slice.report);
        let Some(stored) = slice.in_place() else {
            return Ok(SliceMut { rows: Rows::Copied(slice.into_vec()), is_in_place: false, report });
        };
        // Rows of no bytes need no mapping.
        let is_in_place = self.mapping().is_some() && size_of_val(stored) == 0;
        let map = self.mapping().filter(|_| !is_in_place).and_then(|mapping| mapping.private_copy(stored));
        if let Some(map) = map.filter(|map| map.as_ptr().cast::<Row>().is_aligned()) {
            // The mapping has the bytes of `stored`, which are valid rows of a castable type.
            return Ok(SliceMut { rows: Rows::Mapped(map, stored.len()), is_in_place: true, report });
        }
        if !is_in_place {
            self.check_copied(name)?;
            report.hint(name.to_owned(), HintKind::NotMapped);
        }
        Ok(SliceMut { rows: Rows::Copied(try_copy_rows(stored)?), is_in_place, report })
    }
}

impl<Row: Relayout> SliceMut<Row> {
    /// Whether the rows are a mapping of the file. If not, a hint in the [`report`](SliceMut::report) says why.
    pub fn is_in_place(&self) -> bool {
        self.is_in_place
    }

    /// What an upgrade did, and why the rows were copied. It has no change and no hint for rows that are in place.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Returns the rows in a vector, which can grow and does not depend on the file. They are copied only if they were
    /// in place.
    pub fn into_vec(self) -> Vec<Row> {
        match self.rows {
            Rows::Mapped(..) => copy_rows(&self),
            Rows::Copied(rows) => rows,
        }
    }
}

impl<Row> Deref for SliceMut<Row> {
    type Target = [Row];

    #[inline]
    fn deref(&self) -> &[Row] {
        match &self.rows {
            // SAFETY: by the invariant of `Mapped`, the mapping holds `len` aligned, valid rows that only `self` can
            // change. The slice borrows `self`, which owns the mapping.
            Rows::Mapped(map, len) => unsafe { std::slice::from_raw_parts(map.as_ptr().cast(), *len) },
            Rows::Copied(rows) => rows,
        }
    }
}

impl<Row> DerefMut for SliceMut<Row> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Row] {
        match &mut self.rows {
            // SAFETY: as in `deref`. The mapping is writable, and `self` is borrowed mutably, so nothing else reaches
            // the rows. They are never read as bytes again, so a write may leave their padding uninitialised.
            Rows::Mapped(map, len) => unsafe { std::slice::from_raw_parts_mut(map.as_mut_ptr().cast(), *len) },
            Rows::Copied(rows) => rows,
        }
    }
}

like_a_slice!(SliceMut<Row>);

impl<Row> AsMut<[Row]> for SliceMut<Row> {
    fn as_mut(&mut self) -> &mut [Row] {
        self
    }
}

impl<'s, Row> IntoIterator for &'s mut SliceMut<Row> {
    type Item = &'s mut Row;
    type IntoIter = std::slice::IterMut<'s, Row>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}
