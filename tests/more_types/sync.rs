//! Locks and atomics.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::*;
use std::sync::{Arc, Mutex, RwLock};

use relayout::{ErrorKind, Policy, Relayout, digest, to_bytes};

use crate::support::*;

#[derive(Relayout, Default)]
struct Shared {
    names: Mutex<Vec<String>>,
    scores: Vec<RwLock<u16>>,
    turn: AtomicU32,
}

fn shared() -> Shared {
    Shared { names: Mutex::new(vec!["a long name".into()]), scores: vec![7.into(), 8.into()], turn: 9.into() }
}

#[test]
fn they_are_stored_and_viewed_as_the_value_inside() {
    type Atomics = (AtomicBool, AtomicU8, AtomicI8, AtomicU16, AtomicI16, AtomicU32, AtomicI32, AtomicU64, AtomicI64);
    let plain = (true, 1u8, -2i8, 3u16, -4i16, 5u32, -6i32, u64::MAX, i64::MIN);
    assert_eq!(*to_bytes(&kept::<Atomics>(&plain)).unwrap(), *to_bytes(&plain).unwrap());
    assert_eq!(digest::<(AtomicUsize, AtomicIsize, Mutex<String>, RwLock<u8>)>(), digest::<(u64, i64, String, u8)>());

    let archive = archive(&shared());
    let view = archive.view::<Shared>("root").unwrap();
    assert!(view.is_in_place() && view.names[0] == "a long name" && view.scores[1] == 8 && view.turn == 9);
    let mut loaded = Shared::default();
    archive.load_into("root", &mut loaded).unwrap();
    assert_eq!(*to_bytes(&loaded).unwrap(), *archive.as_bytes());
}

#[test]
fn they_upgrade_as_the_value_inside() {
    assert_eq!(kept::<AtomicU64>(&7u8).into_inner(), 7);
    assert_eq!(kept::<f32>(&AtomicI16::new(-7)), -7.0);
    assert_eq!(*kept::<Arc<RwLock<Vec<u32>>>>(&Mutex::new([1u8, 2])).read().unwrap(), [1, 2]);
    assert_fails(upgrade::<Vec<AtomicU8>>(&vec![1u32, 300], Policy::Standard), "root[1]", "300 does not fit");
}

#[test]
fn a_held_lock_fails_the_save() {
    let shared = shared();
    let reading = shared.scores[0].read().unwrap();
    to_bytes(&shared).unwrap();
    drop(reading);

    let writing = shared.scores[1].write().unwrap();
    assert_fails(to_bytes(&shared), "root.scores[1]", "the `RwLock` is locked");
    drop(writing);

    let guard = shared.names.lock().unwrap();
    assert_fails(to_bytes(&shared), "root.names", "the `Mutex` is locked");
    std::thread::scope(|scope| scope.spawn(|| assert_fails(to_bytes(&shared), "root.names", "is locked")).join())
        .unwrap();
    drop(guard);
    to_bytes(&shared).unwrap();
}

#[test]
fn a_poisoned_lock_fails_the_save_until_it_is_cleared() {
    let shared = shared();
    let poison = || {
        let _guards = (shared.names.lock(), shared.scores[0].write());
        std::panic::resume_unwind(Box::new(()));
    };
    std::thread::scope(|scope| scope.spawn(poison).join()).unwrap_err();
    assert_fails(to_bytes(&shared), "root.names", "call `clear_poison`");
    shared.names.clear_poison();
    assert_fails(to_bytes(&shared), "root.scores[0]", "the `RwLock` is poisoned");
    shared.scores[0].clear_poison();
    to_bytes(&shared).unwrap();
}

#[test]
fn a_cycle_through_a_lock_is_an_error() {
    #[derive(Relayout)]
    struct Exclusive(Mutex<Option<Arc<Exclusive>>>);
    #[derive(Relayout)]
    struct Readable(RwLock<Option<Arc<Readable>>>);

    let node = Arc::new(Exclusive(None.into()));
    *node.0.lock().unwrap() = Some(node.clone());
    assert_fails(to_bytes(&node), "root.0.0", "is locked");
    *node.0.lock().unwrap() = None;

    let node = Arc::new(Readable(None.into()));
    *node.0.write().unwrap() = Some(node.clone());
    assert_eq!(to_bytes(&node).unwrap_err().kind(), ErrorKind::Limit);
    *node.0.write().unwrap() = None;
}

/// A key that is ordered by its number alone.
#[derive(Relayout)]
struct Counted<T>(T, u8);

impl<T> Ord for Counted<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.1.cmp(&other.1)
    }
}

impl<T> PartialOrd for Counted<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Counted<T> {
    fn eq(&self, other: &Self) -> bool {
        self.1 == other.1
    }
}

impl<T> Eq for Counted<T> {}

#[test]
#[expect(clippy::mutable_key_type, reason = "such keys are what is tested")]
fn a_key_that_another_thread_could_change_fails_the_save() {
    for len in 1..=2 {
        let set = BTreeSet::from_iter((0..len).map(|id| Counted(AtomicU8::new(0), id)));
        assert_fails(to_bytes(&set), "root[0].0", "cannot hold a lock or an atomic");
        let map = BTreeMap::from_iter((0..len).map(|id| (Counted(vec![Mutex::new(0)], id), ())));
        assert_fails(to_bytes(&map), "root[0].key.0[0]", "cannot hold a lock or an atomic");
    }
    let values = (BTreeMap::from([(1, AtomicU8::new(2)), (3, AtomicU8::new(4))]), AtomicU8::new(5));
    assert_eq!(kept::<(BTreeMap<i32, u8>, u8)>(&values), ([(1, 2), (3, 4)].into(), 5));
}

#[test]
fn rows_that_change_during_the_save_load_as_values_that_they_had() {
    let rows = Vec::from_iter((0..500).map(|_| AtomicU64::new(0)));
    let saved = std::thread::scope(|scope| {
        scope.spawn(|| (0..200).for_each(|_| rows.iter().for_each(|row| _ = row.fetch_xor(u64::MAX, Relaxed))));
        Vec::from_iter((0..20).flat_map(|_| kept::<Vec<u64>>(&rows)))
    });
    assert!(saved.len() == 10_000 && saved.iter().all(|row| matches!(*row, 0 | u64::MAX)));
}

#[test]
#[cfg(feature = "serde")]
fn they_load_from_the_serde_adapter() {
    assert_eq!(after_serde::<AtomicU32>(AtomicU32::new(7)).into_inner(), 7);
    assert_eq!(after_serde::<Mutex<Vec<u8>>>(Mutex::new(vec![7u8])).into_inner().unwrap(), [7]);
    assert_eq!(after_serde::<RwLock<char>>(RwLock::new('x')).into_inner().unwrap(), 'x');
}
