//! Recursive values that are as deep as the default limit allows.

use std::collections::{BTreeMap, BTreeSet};

use relayout::{Archive, ErrorKind, Policy, Relayout, Value};

use crate::{convert, keep, on_large_stack, on_small_stack};

/// Wraps a value as often as the limit allows, and checks that one level more is refused.
fn deepest<T: Relayout + Send>(leaf: impl Fn() -> T + Sync, wrap: impl Fn(T) -> T + Sync) -> T {
    on_large_stack(|| {
        let nest = |levels: usize| (0..levels).fold(leaf(), |inner, _| wrap(inner));
        let levels = Vec::from_iter(1..300).partition_point(|&levels| relayout::to_bytes(&nest(levels)).is_ok());
        assert_eq!(relayout::to_bytes(&nest(levels + 1)).unwrap_err().kind(), ErrorKind::Limit);
        assert!(levels >= 7);
        nest(levels)
    })
}

/// Loads a value as its own type and as `N`, whose numbers are wider, and back.
fn survives<O: Relayout + Send + Sync, N: Relayout + Send + Sync>(old: O) {
    let bytes = relayout::to_bytes(&old).unwrap();
    for again in [keep::<O>(&old), keep::<O>(&keep::<N>(&old))] {
        assert!(*relayout::to_bytes(&again).unwrap() == *bytes);
    }
    on_small_stack(|| {
        let archive = Archive::from_bytes(&bytes).unwrap();
        let value = archive.value("root").unwrap();
        assert!(format!("{value:?}").len() > 100);
        #[cfg(feature = "serde")]
        assert!(serde_json::to_string(&value).unwrap().len() > 100);
    });
}

#[test]
fn a_struct_of_many_fields() {
    macro_rules! node {
        ($($field:ident)*) => {
            #[derive(Relayout, Default)]
            struct Node<T> { $($field: T,)* next: Option<Box<Node<T>>> }
        };
    }
    node!(a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4 c5 c6 c7 c8 c9
        d0 d1 d2 d3 d4 d5 d6 d7 d8 d9 e0 e1 e2 e3 e4 e5 e6 e7 e8 e9 f0 f1 f2 f3 f4 f5 f6 f7 f8 f9
        g0 g1 g2 g3 g4 g5 g6 g7 g8 g9 h0 h1 h2 h3 h4 h5 h6 h7 h8 h9 i0 i1 i2 i3 i4 i5 i6 i7 i8 i9);
    let old = deepest(Node::<u8>::default, |next| Node { a1: 1, next: Some(Box::new(next)), ..Node::default() });
    survives::<_, Node<u16>>(old);
}

#[test]
fn an_enum_of_many_variants() {
    macro_rules! tree {
        ($($variant:ident)*) => {
            #[derive(Relayout)]
            enum Tree<T> { Leaf(T), $($variant(String, [T; 24], Vec<Tree<T>>),)* }
        };
    }
    tree!(A B C D E F G H I J K L M N O P Q R S U V W X Y Z);
    survives::<_, Tree<u16>>(deepest(|| Tree::Leaf(1u8), |inner| Tree::Z("z".into(), [2; 24], vec![inner])));
}

#[test]
fn large_nodes() {
    #[derive(Relayout)]
    struct Octree<T>([T; 20_000], Option<Box<Octree<T>>>);
    let old = deepest(|| Octree([1u8; 20_000], None), |inner| Octree([2; 20_000], Some(Box::new(inner))));
    let Octree(_, Some(old)) = old else { unreachable!() };
    survives::<_, Box<Octree<u16>>>(old);
}

#[test]
fn maps_and_wrappers() {
    #[derive(Relayout)]
    struct Folder<T>(T, BTreeMap<String, Option<Folder<T>>>);
    let wrap = |inner| Folder(2, BTreeMap::from([("sub".into(), Some(inner))]));
    survives::<_, Folder<u16>>(deepest(|| Folder(1u8, BTreeMap::new()), wrap));
}

#[test]
fn keys_that_differ_only_at_their_deepest() {
    #[derive(Relayout, PartialEq, Eq, PartialOrd, Ord)]
    struct Path<T>(Option<[Box<Path<T>>; 1]>, T);
    let path = |last: u8| (0..250).fold(Path(None, last), |inner, _| Path(Some([Box::new(inner)]), 0));
    survives::<_, BTreeSet<Path<u16>>>(BTreeSet::from([path(1), path(2)]));
}

#[test]
fn a_hook_at_every_level() {
    #[derive(Relayout)]
    struct Old {
        id: u8,
        note: u8,
        child: Option<Box<Old>>,
    }
    #[derive(Relayout)]
    struct New {
        id: u8,
        #[relayout(from_old = |old: Value<'_>| old.field("child")?.load())]
        next: Option<Box<New>>,
    }
    let node = |child| Old { id: 1, note: 2, child };
    let old = deepest(|| node(None), |inner| node(Some(Box::new(inner))));
    let (new, report) = convert::<_, New>(&old, Policy::Standard).unwrap();
    let len = std::iter::successors(Some(&new), |node| node.next.as_deref()).count();
    assert_eq!(len, std::iter::successors(Some(&old), |node| node.child.as_deref()).count());
    assert_eq!(report.losses().map(|loss| loss.count).sum::<u64>(), len as u64);
}
