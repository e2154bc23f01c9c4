//! Assertions for your own test suite: that a value survives saving, that old saves still load, and
//! that no layout changes unseen. Each panics with a message that says what to do.

mod diff;
mod layout;
mod saves;
mod snapshot;

use std::any::{Any, type_name};
use std::fmt::Debug;

pub use layout::assert_layout;
pub use saves::OldSaves;

use crate::archive::{Archive, Writer};
use crate::error::Result;
use crate::typed::Relayout;

/// Asserts that a value can be archived, is viewed in place, and loads equal to itself.
///
/// The comparison is the type's `PartialEq`, so a NaN fails it, as does a `skip` field that does
/// not hold its default.
///
/// # Panics
/// If a step fails, or a different value comes back.
///
/// ```
/// relayout::testing::assert_round_trip(&vec![("Ada".to_owned(), 1200u32)]);
/// ```
#[track_caller]
pub fn assert_round_trip<T: Relayout + PartialEq + Debug>(value: &T) {
    assert_round_trip_with(value, &());
}

/// [`assert_round_trip`], with a value lent to adapters and defaults as their
/// [context](crate::Context).
#[track_caller]
pub fn assert_round_trip_with<T: Relayout + PartialEq + Debug>(value: &T, context: &(impl Any + Sync)) {
    let name = type_name::<T>();
    match round_trip(value, context) {
        Err(error) => panic!("`{name}` does not survive a round trip: {error}"),
        Ok(loaded) if loaded == *value => {}
        Ok(loaded) => match diff::lines(&format!("{value:#?}"), &format!("{loaded:#?}")) {
            lines if lines.is_empty() => panic!("`{name}` came back unequal, yet prints the same; does it hold a NaN?"),
            lines => panic!("`{name}` came back changed (- saved, + loaded):\n\n{lines}"),
        },
    }
}

fn round_trip<T: Relayout>(value: &T, context: &(impl Any + Sync)) -> Result<T> {
    const NAME: &str = "root";
    let mut writer = Writer::new().context(context);
    writer.add(NAME, value)?;
    let archive = Archive::from_owned(writer.finish()?)?.context(context);
    archive.verify()?;
    // The view needs no comparison of its own, because the load below reads the same bytes.
    assert!(archive.view::<T>(NAME)?.is_in_place(), "`{}` is not viewed in place", type_name::<T>());
    archive.load(NAME)
}
