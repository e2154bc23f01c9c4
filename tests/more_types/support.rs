//! What the modules of this suite share. Which of it is used depends on the features.
#![allow(dead_code)]

use relayout::{Archive, ErrorKind, Policy, Relayout, Report, Result};

pub fn archive(value: &impl Relayout) -> Archive<'static> {
    Archive::from_owned(relayout::to_bytes(value).unwrap()).unwrap()
}

pub fn upgrade<New: Relayout>(old: &impl Relayout, policy: Policy) -> Result<(New, Report)> {
    archive(old).load_with("root", policy)
}

/// The value that `old` becomes with no loss.
#[track_caller]
pub fn kept<New: Relayout>(old: &impl Relayout) -> New {
    upgrade(old, Policy::Strict).unwrap().0
}

/// The paths of the losses in a report.
pub fn losses(report: &Report) -> Vec<&str> {
    report.changes().iter().filter(|change| change.is_loss).map(|change| &*change.path).collect()
}

/// Checks that a call failed as incompatible, at `path`, with a message that holds `words`.
#[track_caller]
pub fn assert_fails<T>(result: Result<T>, path: &str, words: &str) {
    let Err(error) = result else { panic!("it did not fail") };
    assert_eq!((error.kind(), error.path()), (ErrorKind::Incompatible, path), "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

/// A struct with one field, which has the `Serde` adapter.
#[cfg(feature = "serde")]
#[derive(Relayout)]
pub struct ThroughSerde<T> {
    #[relayout(with = relayout::Serde)]
    pub value: T,
}

/// The same struct with no adapter.
#[derive(Relayout)]
pub struct Direct<T> {
    pub value: T,
}

/// Saves a value through the `Serde` adapter, and loads it with the adapter taken off.
#[cfg(feature = "serde")]
#[track_caller]
pub fn after_serde<New: Relayout>(value: impl serde::Serialize + serde::de::DeserializeOwned + 'static) -> New {
    kept::<Direct<New>>(&ThroughSerde { value }).value
}
