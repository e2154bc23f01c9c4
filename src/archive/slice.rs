//! Shows the rows of a manager as a native slice.

use std::fmt;
use std::ops::Deref;

use super::native::reading;
use super::{Archive, Manager};
use crate::error::Result;
use crate::stored::{Body, NodeId, Schema, Seq};
use crate::typed::{Archived, Obstacle, Relayout, Uncast, cast_rows, copy_rows, described};
use crate::upgrade::{HintKind, Report, Settings, Value};

/// Native rows, from [`Archive::slice`] or [`Slice::from_archived`]. Derefs to `[Row]`.
///
/// The rows are used where they lie if they can be, and are copied otherwise. [The manual](crate::manual::views) says
/// when each happens.
pub struct Slice<'a, Row> {
    rows: Rows<'a, Row>,
    pub(super) report: Report,
}

enum Rows<'a, Row> {
    /// Invariant: `Row` is castable.
    InPlace(&'a [Row]),
    Copied(Vec<Row>),
}

impl Archive<'_> {
    /// Gives the rows of a list or an array as a native slice.
    ///
    /// They are validated and used in place if they were stored as `Row`, and if `Row` is laid out in memory as it is
    /// stored. A `#[repr(C)]` struct of [plain](crate::manual::views#plain-rows) fields is. Otherwise they are loaded as
    /// a `Vec<Row>`, upgraded if need be, and a hint in the [`report`](Slice::report) says why.
    ///
    /// Fails as [`load`](Archive::load) does.
    ///
    /// ```
    /// #[derive(relayout::Relayout)]
    /// #[repr(C)]
    /// struct Particle { height: f32, alive: bool }
    ///
    /// fn count_alive(particles: &[Particle]) -> usize {
    ///     particles.iter().filter(|particle| particle.alive).count()
    /// }
    ///
    /// let bytes = relayout::to_bytes(&vec![Particle { height: 2.0, alive: true }])?;
    /// let archive = relayout::Archive::from_bytes(&bytes)?;
    /// let particles = archive.slice::<Particle>("root")?;
    /// assert!(particles.is_in_place());
    /// assert_eq!(count_alive(&particles), 1);
    /// # Ok::<(), relayout::Error>(())
    /// ```
    pub fn slice<Row: Relayout>(&self, name: &str) -> Result<Slice<'_, Row>> {
        if const { Row::SHAPE.castable } {
            let stored = self.stored_rows::<Row>(self.manager(name)?);
            let slice = stored.and_then(|stored| stored.map(|rows| Slice::new(rows, name, &self.settings)).transpose());
            if let Some(slice) = slice.map_err(|error| error.in_field(name))? {
                if !slice.is_in_place() {
                    self.check_copied(name)?;
                }
                return Ok(slice);
            }
        }
        let (rows, mut report) = self.load_with::<Vec<Row>>(name, self.settings.policy)?;
        report.log_losses();
        if const { Row::SHAPE.castable } {
            report.hint(name.to_owned(), HintKind::Outdated);
        } else {
            explain::<Row>(Uncast::Type, name, &mut report);
        }
        Ok(Slice { rows: Rows::Copied(rows), report })
    }

    /// Checks the checksum of a manager whose rows are copied. A mapped archive skips it only to leave pages unread.
    pub(super) fn check_copied(&self, name: &str) -> Result<()> {
        self.manager(name)?.blob().map(drop)
    }

    /// Validates and returns the rows of a manager, if it is a list or an array of exactly the stored type of `Row`.
    #[allow(unsafe_code)]
    fn stored_rows<'a, Row: Relayout>(&self, manager: Manager<'a>) -> Result<Option<&'a [Archived<Row>]>> {
        let own = described(Vec::<Row>::SHAPE);
        if manager.digest() == own.digest {
            return Ok(Some(manager.access::<Vec<Row>>(&own, self.checks_content)?.root));
        }
        let schema = manager.parsed_schema()?;
        let root = if let Body::Boxed(inner) = schema.node(NodeId::ROOT).body { inner } else { NodeId::ROOT };
        let (Body::Array(row, _) | Body::Seq(Seq::List, row)) = schema.node(root).body else { return Ok(None) };
        if !schema.has_type(row, &Schema::of::<Row>()?) {
            return Ok(None);
        }
        let (root, budget) = manager.unvalidated(self.checks_content)?;
        Ok(Value::validated(root, manager.settings, budget)?.raw.rows().map(|rows| {
            // SAFETY: the rows have been validated by their schema, so they are aligned, lie in the blob, and are valid
            // values of their stored type. That is the stored type of `Row`, and the validator accepts nothing that the
            // one for `Archived<Row>` refuses. The blob is borrowed for `'a`, and never changes.
            unsafe { std::slice::from_raw_parts(rows.bytes().as_ptr().cast(), rows.len) }
        }))
    }
}

impl<'a, Row: Relayout> Slice<'a, Row> {
    /// Gives a list or an array inside a [`View`](crate::View) as a native slice.
    ///
    /// Rows that cannot be used in place are copied as by [`from_archived`](crate::from_archived), and only that can fail.
    ///
    /// ```
    /// #[derive(relayout::Relayout)]
    /// struct Terrain { name: String, heights: Vec<f32> }
    ///
    /// let bytes = relayout::to_bytes(&Terrain { name: "Dunes".into(), heights: vec![0.5, 2.0] })?;
    /// let archive = relayout::Archive::from_bytes(&bytes)?;
    /// let terrain = archive.view::<Terrain>("root")?;
    /// let heights = relayout::Slice::<f32>::from_archived(&terrain.heights)?;
    /// assert_eq!(heights.in_place(), Some(&[0.5, 2.0][..]));
    /// # Ok::<(), relayout::Error>(())
    /// ```
    #[inline]
    pub fn from_archived(stored: &'a [Archived<Row>]) -> Result<Self> {
        Slice::new(stored, "", &Settings::default())
    }

    #[inline]
    fn new(stored: &'a [Archived<Row>], name: &str, settings: &Settings<'_>) -> Result<Self> {
        let reason = match cast_rows::<Row>(stored) {
            Ok(rows) => return Ok(Slice { rows: Rows::InPlace(rows), report: Report::default() }),
            Err(reason) => reason,
        };
        let (rows, mut report) = reading::<Row, _>(settings, size_of_val(stored), |reader| reader.loose_rows(stored))?;
        report.log_losses();
        explain::<Row>(reason, name, &mut report);
        Ok(Slice { rows: Rows::Copied(rows), report })
    }

    /// Whether the rows are used where they are stored. If not, a hint in the [`report`](Slice::report) says why.
    pub fn is_in_place(&self) -> bool {
        self.in_place().is_some()
    }

    /// The rows, if they are in place. They are then borrowed from the archive and not from this value, so that a
    /// function can return them.
    pub fn in_place(&self) -> Option<&'a [Row]> {
        if let Rows::InPlace(rows) = self.rows { Some(rows) } else { None }
    }

    /// What an upgrade did, and why the rows were copied. It has no change and no hint for rows that are in place.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Returns the rows in a vector. They are copied only if they were in place.
    pub fn into_vec(self) -> Vec<Row> {
        match self.rows {
            Rows::InPlace(rows) => copy_rows(rows),
            Rows::Copied(rows) => rows,
        }
    }
}

/// Adds the hint that says why rows of the manager `name` were copied.
#[cold]
fn explain<Row: Relayout>(reason: Uncast, name: &str, report: &mut Report) {
    let mut path = format!("{name}[]");
    let kind = match reason {
        Uncast::Misaligned => HintKind::Misaligned,
        Uncast::Type => match Row::SHAPE.obstacle(&mut path) {
            Obstacle::Layout => HintKind::NativeLayout,
            Obstacle::NotPlain => HintKind::NotPlain,
        },
    };
    report.hint(path, kind);
}

impl<Row> Deref for Slice<'_, Row> {
    type Target = [Row];

    #[inline]
    fn deref(&self) -> &[Row] {
        match &self.rows {
            Rows::InPlace(rows) => rows,
            Rows::Copied(rows) => rows,
        }
    }
}

/// Implements for a type that derefs to `[Row]` what a deref does not give it.
macro_rules! like_a_slice {
    ($type:ty) => {
        impl<Row> AsRef<[Row]> for $type {
            fn as_ref(&self) -> &[Row] {
                self
            }
        }

        impl<'s, Row> IntoIterator for &'s $type {
            type Item = &'s Row;
            type IntoIter = std::slice::Iter<'s, Row>;

            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }

        impl<Row: fmt::Debug> fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }
    };
}
pub(super) use like_a_slice;

like_a_slice!(Slice<'_, Row>);
