//! Shows a manager as its archived type, without loading it.
#![allow(unsafe_code)]

use std::fmt;
use std::ops::Deref;
use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use super::Archive;
use crate::bytes::Bytes;
use crate::error::Result;
use crate::typed::{Archived, Relayout, Serializer, described, with_room_for};
use crate::upgrade::{Report, Settings};

/// A validated manager, from [`Archive::view`] or [`View::owning`]. Derefs to [`Archived<T>`].
pub struct View<'a, T: Relayout> {
    root: Root<'a, T>,
    report: Report,
}

enum Root<'a, T: Relayout> {
    InPlace(&'a Archived<T>),
    /// Invariant: these bytes are the whole blob that `Serializer::root` wrote for a `T`.
    Upgraded(Bytes),
    /// Invariant: the address is that of a valid `Archived<T>`.
    Owned(Owned),
}

/// An archive, and the address of a value in bytes that it keeps. An archive never moves, changes or frees those bytes
/// while it is shared.
struct Owned {
    root: NonNull<u8>,
    _archive: AssertUnwindSafe<Arc<Archive<'static>>>,
}

// SAFETY: an archive is `Send` and `Sync`, and the address stands for a shared reference to an archived value.
// `Root::InPlace` holds such a reference, so a view is `Send` only if that is.
unsafe impl Send for Owned {}
// SAFETY: the same holds for `Sync`.
unsafe impl Sync for Owned {}

impl Archive<'_> {
    /// Shows a manager as [`Archived<T>`]. If it has the digest of `T`, it is
    /// validated and read in place. If not, it is upgraded into a buffer of the view's own.
    ///
    /// Fails as [`load`](Archive::load) does.
    pub fn view<T: Relayout>(&self, name: &str) -> Result<View<'_, T>> {
        let (manager, own) = (self.manager(name)?, described(T::SHAPE));
        let view = if manager.digest() == own.digest {
            manager.access::<T>(&own, self.checks_content).map(|found| View::borrowing(found.root))
        } else {
            with_room_for::<T, _>(|| {
                let (value, report) = manager.briefly(|manager| self.upgrade(manager, self.settings.policy))?;
                View::upgraded(&value, report, &self.settings)
            })
            .flatten()
        };
        view.map_err(|error| error.in_field(name))
    }
}

impl<T: Relayout> View<'static, T> {
    /// Makes a view that keeps its archive alive, so that it can be stored in a struct or sent to a thread. Pass the
    /// archive itself, or an `Arc` of it that several views share. Fails as [`Archive::view`] does.
    ///
    /// ```
    /// use relayout::{Archive, View};
    ///
    /// let archive = Archive::from_owned(relayout::to_bytes(&vec!["Ada".to_owned()])?)?;
    /// let names = View::<Vec<String>>::owning(archive, "root")?;
    /// assert_eq!(std::thread::spawn(move || names[0].len()).join().unwrap(), 3);
    /// # Ok::<(), relayout::Error>(())
    /// ```
    pub fn owning(archive: impl Into<Arc<Archive<'static>>>, name: &str) -> Result<Self> {
        let archive = archive.into();
        let View { root, report } = archive.view::<T>(name)?;
        let root = match root {
            Root::InPlace(root) => {
                Root::Owned(Owned { root: NonNull::from(root).cast(), _archive: AssertUnwindSafe(archive) })
            }
            Root::Owned(owned) => Root::Owned(owned),
            Root::Upgraded(blob) => Root::Upgraded(blob),
        };
        Ok(View { root, report })
    }
}

impl<'a, T: Relayout> View<'a, T> {
    fn borrowing(root: &'a Archived<T>) -> Self {
        View { root: Root::InPlace(root), report: Report::default() }
    }

    fn upgraded(value: &T, report: Report, settings: &Settings<'_>) -> Result<Self> {
        let mut blob = Bytes::new();
        Serializer::new(&mut blob, None, settings.limits, &settings.context).root(value)?;
        Ok(View { root: Root::Upgraded(blob), report })
    }

    /// False if the stored layout differed, so that the manager had to be upgraded.
    pub fn is_in_place(&self) -> bool {
        !matches!(self.root, Root::Upgraded(_))
    }

    /// The value, borrowed from the archive and not from this view, so that a function can return a part of it. It is
    /// `None` if the view holds the bytes itself: it was upgraded, or it [owns](View::owning) its archive.
    pub fn in_place(&self) -> Option<&'a Archived<T>> {
        if let Root::InPlace(root) = self.root { Some(root) } else { None }
    }

    /// What the upgrade did; empty for a view in place.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

impl<T: Relayout> Deref for View<'_, T> {
    type Target = Archived<T>;

    #[inline]
    fn deref(&self) -> &Archived<T> {
        match &self.root {
            Root::InPlace(root) => root,
            // SAFETY: by the invariant of `Owned`, the address is that of a valid `Archived<T>` in the archive's bytes.
            // `self` keeps the archive alive, and the reference borrows `self`.
            Root::Owned(owned) => unsafe { owned.root.cast().as_ref() },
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
