//! The maps and keys of the crate `slotmap`.

mod forged;
#[cfg(feature = "serde")]
mod from_serde;
mod keys;
mod maps;
mod upgrades;

use std::fmt::Debug;

use relayout::{Archive, ErrorKind, Policy, Relayout, Report, Result};
use slotmap::{Key, KeyData, SlotMap};

slotmap::new_key_type! {
    #[derive(Relayout)] struct UnitId;
    #[derive(Relayout)] struct TownId;
}

const POLICIES: [Policy; 3] = [Policy::Strict, Policy::Standard, Policy::Lenient];

fn save(value: &impl Relayout) -> Archive<'static> {
    Archive::from_owned(relayout::to_bytes(value).unwrap()).unwrap()
}

fn reload<New: Relayout>(old: &impl Relayout, policy: Policy) -> Result<(New, Report)> {
    save(old).load_with("root", policy)
}

/// Loads with no loss.
#[track_caller]
fn keep<New: Relayout>(old: &impl Relayout) -> New {
    reload(old, Policy::Strict).unwrap().0
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, path: &str, words: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Incompatible, path), "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

fn key<K: Key>(index: u32, version: u32) -> K {
    KeyData::from_ffi(u64::from(version) << 32 | u64::from(index)).into()
}

/// A map whose slots 1 and 3 hold these values, and whose slot 2 is vacant.
fn with_hole<V>(first: V, removed: V, last: V) -> SlotMap<UnitId, V> {
    let mut map = SlotMap::with_key();
    let [_, removed, _] = [first, removed, last].map(|value| map.insert(value));
    map.remove(removed);
    map
}
