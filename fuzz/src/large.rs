//! A type that is far larger in memory than in an archive, so that a short input can ask for more
//! memory or stack than the slack of the harness would hide.
//!
//! The input is a mode, a schema, and the content.

use std::collections::BTreeMap;

use relayout::Relayout;

use super::forge::{NAME, Parts, take_apart, upgrading};
use super::observe::{POLICIES, assert_policies_agree, kind, live};

#[derive(Relayout, Default)]
struct Chunk {
    id: u16,
    #[relayout(skip)]
    _cache: [[u64; 32]; 32],
}

#[derive(Relayout, Default)]
struct Level<C> {
    list: Vec<C>,
    boxes: Vec<Option<Box<C>>>,
    by_id: BTreeMap<u8, C>,
}

/// Checks one input.
pub fn run(input: &[u8]) {
    let Some(parts) = Parts::split(input) else { return };
    let archive = parts.archive();
    assert_policies_agree(POLICIES.map(|policy| {
        match upgrading(&archive, || archive.load_with::<Level<Chunk>>(NAME, policy)) {
            Ok((level, report)) => (Ok(live(&level)), report.has_loss()),
            Err(error) => (Err(kind(&error)), false),
        }
    }));
}

/// Levels with few chunks and with too many, stored with today's layout and with an older one.
pub fn seeds() -> Vec<Vec<u8>> {
    #[derive(Relayout, Default)]
    struct Small<T> {
        id: T,
    }
    fn of<T: Relayout + Default>([list, boxes, by_id]: [u8; 3]) -> Vec<u8> {
        let level = Level::<Small<T>> {
            list: (0..list).map(|_| Small::default()).collect(),
            boxes: (0..boxes).map(|_| Some(Box::default())).collect(),
            by_id: (0..by_id).map(|id| (id, Small::default())).collect(),
        };
        let (mode, schema, content) = take_apart(&level, 0).expect("a seed cannot be written");
        [vec![mode], schema, content].concat()
    }
    let counts = [[1, 1, 0], [200, 0, 0], [0, 200, 0], [0, 0, 200]];
    [counts.map(of::<u16>), counts.map(of::<u8>)].concat()
}
