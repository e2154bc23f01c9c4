//! Turns a part of a view into its native value.

use super::Archive;
use crate::error::Result;
use crate::typed::{Archived, Reader, Relayout, described, with_room_for};
#[cfg(feature = "serde")]
use crate::upgrade::document::LossSink;
use crate::upgrade::{Report, Settings};

/// Makes the native value of any part of a [`View`](crate::View): a row, a field, or a map's value.
///
/// It runs adapters and `after_load` hooks, and fails if one of them does. They get an empty context, and the value may
/// take the memory that the default [`Limits`](crate::Limits) allow a manager of no size. [`Archive::load_archived`]
/// uses an archive's context and limits instead.
///
/// ```
/// #[derive(relayout::Relayout, PartialEq, Debug)]
/// struct Actor { name: String, health: u8 }
///
/// let bytes = relayout::to_bytes(&vec![Actor { name: "Ada".into(), health: 90 }])?;
/// let archive = relayout::Archive::from_bytes(&bytes)?;
/// let actors = archive.view::<Vec<Actor>>("root")?;
/// let ada: Actor = relayout::from_archived(&actors[0])?;
/// assert_eq!(ada, Actor { name: "Ada".into(), health: 90 });
/// # Ok::<(), relayout::Error>(())
/// ```
#[inline]
pub fn from_archived<T: Relayout>(stored: &Archived<T>) -> Result<T> {
    load_one(stored, &Settings::default(), 0)
}

impl Archive<'_> {
    /// Does what [`from_archived`] does, with this archive's context, limits and policy.
    #[inline]
    pub fn load_archived<T: Relayout>(&self, stored: &Archived<T>) -> Result<T> {
        load_one(stored, &self.settings, self.as_bytes().len())
    }
}

#[inline]
fn load_one<T: Relayout>(stored: &Archived<T>, settings: &Settings<'_>, stored_len: usize) -> Result<T> {
    with_room_for::<T, _>(|| {
        let (value, report) = reading::<T, _>(settings, stored_len, |reader| T::__read(stored, reader))?;
        report.log_losses();
        Ok(value)
    })?
}

/// Runs `read`, which builds values of `T` out of a view of `stored_len` bytes, and reports what it lost.
#[inline]
pub(super) fn reading<T: Relayout, R>(
    settings: &Settings<'_>,
    stored_len: usize,
    read: impl FnOnce(&Reader<'_>) -> Result<R>,
) -> Result<(R, Report)> {
    let budget = settings.limits.budget(stored_len);
    // Such a type runs none of the user's code, so the lookup of its description can be saved.
    if const { T::SHAPE.stored.flat && !T::SHAPE.fallible && (T::SHAPE.castable || T::SHAPE.plain) } {
        return Ok((read(&Reader::new(&settings.context, budget))?, Report::default()));
    }
    let own = described(T::SHAPE);
    let read_in = |context| {
        let reader = Reader::new(context, budget);
        reader.reserving::<T, _>(own.reserve.reading, || read(&reader))
    };
    // A digest does not show what has changed inside a `Serde` adapter, so even a view in place can lose data there.
    #[cfg(feature = "serde")]
    if !own.loads_directly(own.digest) {
        let sink = LossSink::new(false);
        let value = read_in(&settings.context.clone().with(&sink))?;
        return Ok((value, sink.into_report(settings.policy == crate::upgrade::Policy::Strict)?));
    }
    Ok((read_in(&settings.context)?, Report::default()))
}
