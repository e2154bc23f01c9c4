//! The state that `adapted.rly` holds. Version 0.1.0 of the library wrote that file from `town()`.

use std::collections::HashMap;

use relayout::{Relayout, Serde};
use serde::{Deserialize, Serialize};
use slotmap::{DefaultKey, DenseSlotMap, Key, SecondaryMap, SlotMap, SparseSecondaryMap};

#[derive(Serialize, Deserialize)]
pub struct Person {
    pub name: String,
    pub age: u8,
    pub friend: DefaultKey,
}

#[derive(Relayout)]
pub struct Town {
    #[relayout(with = Serde)]
    pub people: SlotMap<DefaultKey, Person>,
    #[relayout(with = Serde)]
    pub houses: DenseSlotMap<DefaultKey, f32>,
    #[relayout(with = Serde)]
    pub wages: SecondaryMap<DefaultKey, u16>,
    #[relayout(with = Serde)]
    pub titles: SparseSecondaryMap<DefaultKey, String>,
    #[relayout(with = Serde)]
    pub unused: SecondaryMap<DefaultKey, u8>,
    #[relayout(with = Serde)]
    pub mayor: DefaultKey,
    #[relayout(with = Vec<Serde>)]
    pub queue: Vec<DefaultKey>,
    #[relayout(with = Serde)]
    pub debts: HashMap<DefaultKey, u8>,
}

/// Slot 1 has been reused, slot 2 is vacant, and slot 3 holds its first value.
pub fn town() -> Town {
    let person = |name: &str, age, friend| Person { name: name.into(), age, friend };
    let (mut people, mut houses) = (SlotMap::new(), DenseSlotMap::new());
    let [first, second, ada] =
        ["first", "second", "Ada"].map(|name| people.insert(person(name, 36, DefaultKey::null())));
    people.remove(second);
    people.remove(first);
    let bo = people.insert(person("Bo", 7, ada));
    let [burnt, _] = [1.5, 2.5].map(|size| houses.insert(size));
    houses.remove(burnt);
    Town {
        people,
        houses,
        wages: [(bo, 10), (ada, 300)].into_iter().collect(),
        titles: [(ada, "mayor".to_owned())].into_iter().collect(),
        unused: SecondaryMap::new(),
        mayor: ada,
        queue: vec![second, bo],
        debts: [(first, 4)].into(),
    }
}
