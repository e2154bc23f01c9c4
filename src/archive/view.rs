//! Shows a manager as its archived type, without loading it.

use std::fmt;
use std::ops::Deref;

use crate::bytes::Bytes;
use crate::error::Result;
use crate::typed::{Archived, Relayout, Serializer};
use crate::upgrade::{Report, Settings};

/// A validated manager, from [`Archive::view`](crate::Archive::view). Derefs to [`Archived<T>`].
pub struct View<'a, T: Relayout> {
    root: Root<'a, T>,
    report: Report,
}

enum Root<'a, T: Relayout> {
    InPlace(&'a Archived<T>),
    /// Invariant: these bytes are the whole blob that `Serializer::root` wrote for a `T`.
    Upgraded(Bytes),
}

impl<'a, T: Relayout> View<'a, T> {
    pub(super) fn in_place(root: &'a Archived<T>) -> Self {
        View { root: Root::InPlace(root), report: Report::default() }
    }

    pub(super) fn upgraded(value: &T, report: Report, settings: &Settings<'_>) -> Result<Self> {
        let mut blob = Bytes::new();
        Serializer::new(&mut blob, None, settings.limits, &settings.context).root(value)?;
        Ok(View { root: Root::Upgraded(blob), report })
    }

    /// False if the stored layout differed, so that the manager had to be upgraded.
    pub fn is_in_place(&self) -> bool {
        matches!(self.root, Root::InPlace(_))
    }

    /// What the upgrade did; empty for a view in place.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

impl<T: Relayout> Deref for View<'_, T> {
    type Target = Archived<T>;

    #[inline]
    #[allow(unsafe_code)]
    fn deref(&self) -> &Archived<T> {
        match &self.root {
            Root::InPlace(root) => root,
            // SAFETY: by the invariant of `Upgraded`, `Serializer::root` wrote `blob`, so its last
            // `size_of::<Archived<T>>()` bytes are a valid `Archived<T>` whose pointers stay inside
            // `blob`. The serializer aligned that offset, and `Bytes` starts at the largest alignment
            // of any archived type. `blob` is never changed, and the reference borrows `self`.
            Root::Upgraded(blob) => unsafe { &*blob.as_ptr().add(blob.len() - size_of::<Archived<T>>()).cast() },
        }
    }
}

impl<T: Relayout> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
