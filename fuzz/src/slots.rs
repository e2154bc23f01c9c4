//! slotmap's maps and keys, as one of the models and one of the edits.

use std::collections::HashSet;

use arbitrary::{Arbitrary, Unstructured};
use relayout::{Archived, Relayout};
use serde::{Deserialize, Serialize};
use slotmap::{DenseSlotMap, Key, SecondaryMap, SlotMap, SparseSecondaryMap};

use super::edits::Edit;
use super::model::Model;

slotmap::new_key_type! {
    #[derive(Relayout)] struct Id;
}

#[derive(Relayout, Serialize, Deserialize, Debug)]
struct Unit<T> {
    hp: T,
    name: String,
    leader: Id,
}

/// Every map, after the same insertions and removals. `T` is the type of the numbers in them.
#[derive(Relayout, Serialize, Deserialize, Debug, Default)]
pub struct Slots<T> {
    units: SlotMap<Id, Unit<T>>,
    dense: DenseSlotMap<Id, T>,
    marks: SecondaryMap<Id, Option<T>>,
    sparse: SparseSecondaryMap<Id, T>,
    issued: Vec<Id>,
    /// The bytes that it was generated from.
    moves: Vec<u8>,
}

impl<T: From<u8> + Default> Slots<T> {
    /// Each byte inserts a value, or removes that of an earlier key.
    fn play(moves: Vec<u8>) -> Self {
        let mut slots = Slots { moves: moves.clone(), ..Slots::default() };
        for byte in moves {
            let earlier = slots.issued.get(usize::from(byte / 4 % 8)).copied().unwrap_or(Id::null());
            if byte % 4 == 3 {
                slots.units.remove(earlier);
                slots.dense.remove(earlier);
                continue;
            }
            let key =
                slots.units.insert(Unit { hp: byte.into(), name: "n".repeat(byte as usize % 12), leader: earlier });
            slots.dense.insert(byte.into());
            slots.marks.insert(key, (byte > 9).then(|| byte.into()));
            slots.sparse.insert(earlier, byte.into());
            slots.issued.push(key);
        }
        slots
    }
}

impl<'a, T: From<u8> + Default> Arbitrary<'a> for Slots<T> {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        super::model::up_to::<12, u8, _>(bytes).map(Slots::play)
    }
}

impl Model for Slots<u8> {
    /// A load refuses slots and keys that a view accepts.
    const EXACT: bool = false;

    fn probe(view: &Archived<Self>, loaded: &Self) {
        assert_eq!((view.units.len(), view.dense.len()), (loaded.units.len(), loaded.dense.len()));
        assert!(view.units.keys().eq(loaded.units.keys()) && view.marks.keys().eq(loaded.marks.keys()));
        assert_eq!(HashSet::<Id>::from_iter(view.sparse.keys()), HashSet::from_iter(loaded.sparse.keys()));
        for (stored, &key) in view.issued.iter().zip(&loaded.issued) {
            assert_eq!(view.units.get_archived(stored).map(|unit| unit.hp), loaded.units.get(key).map(|unit| unit.hp));
            assert_eq!(view.dense.get(key), loaded.dense.get(key));
            assert_eq!(view.marks.get(key).map(|mark| mark.as_ref()), loaded.marks.get(key).map(Option::as_ref));
            assert_eq!(view.sparse.get_archived(stored), loaded.sparse.get(key));
        }
    }
}

impl Edit for Slots<u64> {
    type Old = Slots<u8>;

    fn expected(old: Slots<u8>) -> Option<Self> {
        Some(Slots::play(old.moves))
    }
}

/// A value with live, stale and reused keys.
pub fn sample() -> Slots<u8> {
    Slots::play(vec![0, 1, 14, 3, 7, 20])
}
