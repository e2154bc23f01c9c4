//! Slot maps whose values are larger than the stack, or hold slot maps in turn.

use relayout::{Policy, Relayout};
use slotmap::{DefaultKey, DenseSlotMap, SecondaryMap, SlotMap, SparseSecondaryMap};

use crate::{convert, keep, on_large_stack};

const CELLS: usize = 600 << 10;

#[derive(Relayout)]
struct Chunk<T> {
    name: String,
    cells: [T; CELLS],
}

#[derive(Relayout)]
struct Maps<T> {
    plain: SlotMap<DefaultKey, Chunk<T>>,
    dense: DenseSlotMap<DefaultKey, Chunk<T>>,
    secondary: SecondaryMap<DefaultKey, Chunk<T>>,
    sparse: SparseSecondaryMap<DefaultKey, Chunk<T>>,
}

#[test]
fn large_values_stay_off_the_stack() {
    let (old, key) = on_large_stack(|| {
        let chunk = || Chunk { name: "docks".into(), cells: [7u8; CELLS] };
        let (mut plain, mut dense) = (SlotMap::new(), DenseSlotMap::new());
        let key = plain.insert(chunk());
        dense.insert(chunk());
        let (secondary, sparse) =
            (FromIterator::from_iter([(key, chunk())]), FromIterator::from_iter([(key, chunk())]));
        (Maps { plain, dense, secondary, sparse }, key)
    });
    assert_eq!(keep::<Maps<u8>>(&old).dense[key].cells[9], 7);
    let new: Maps<u16> = keep(&old);
    let chunks = [&new.plain[key], &new.dense[key], &new.secondary[key], &new.sparse[key]];
    assert_eq!(chunks.map(|chunk| chunk.cells[CELLS - 1]), [7; 4]);
}

#[test]
fn an_added_map_of_large_values_is_made_off_the_stack() {
    #[derive(Relayout)]
    struct Old {
        turn: u8,
    }
    #[derive(Relayout)]
    struct New {
        turn: u8,
        plain: SlotMap<DefaultKey, Chunk<u8>>,
        secondary: SecondaryMap<DefaultKey, Chunk<u8>>,
    }
    let (new, _) = convert::<_, New>(&Old { turn: 3 }, Policy::Strict).unwrap();
    assert!(new.turn == 3 && new.plain.is_empty() && new.secondary.is_empty());
}

#[test]
fn maps_nest_deeply() {
    #[derive(Relayout)]
    struct Node<T> {
        value: T,
        children: SlotMap<DefaultKey, Node<T>>,
    }
    let mut root = Node { value: 0u8, children: SlotMap::new() };
    for value in 1..=120 {
        let child = std::mem::replace(&mut root, Node { value, children: SlotMap::new() });
        root.children.insert(child);
    }
    assert_eq!(keep::<Node<u8>>(&root).value, 120);
    let new: Node<u16> = keep(&root);
    let nodes = std::iter::successors(Some(&new), |node| node.children.values().next());
    assert!(nodes.map(|node| node.value).eq((0..=120).rev()));
}
