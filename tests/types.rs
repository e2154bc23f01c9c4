//! Every type that the library stores comes back, loaded and viewed.

mod common;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::marker::PhantomData;
use std::num::{NonZero, Saturating, Wrapping};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use common::{reload, round_trip};
use relayout::{Archive, ErrorKind, Relayout, digest};

#[test]
fn numbers_at_their_extremes() {
    macro_rules! extremes {
        ($($type:ty),*) => {$(
            round_trip([<$type>::MIN, 0, <$type>::MAX]);
            round_trip([NonZero::<$type>::MIN, NonZero::<$type>::MAX]);
        )*};
    }
    extremes!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
    round_trip((f32::MIN, f64::INFINITY, true, false, '\0', char::MAX));
    let odd = [f32::from_bits(0x7fa0_0001), -0.0];
    assert_eq!(reload::<[f32; 2]>(&odd).unwrap().map(f32::to_bits), odd.map(f32::to_bits));
    assert_eq!(digest::<usize>(), digest::<u64>());
}

#[test]
fn text_of_every_length_and_owner() {
    round_trip(Vec::from_iter((0..300).flat_map(|len| ["x".repeat(len), "é".repeat(len), "x".repeat(len) + "😀"])));
    round_trip((Box::<str>::from("boxed text"), Rc::<str>::from("rc"), Arc::<str>::from(""), Cow::from("cow")));
    round_trip(PathBuf::from("levels/docks.map"));
}

#[test]
#[cfg(unix)]
fn a_path_that_is_not_utf8_fails_the_save() {
    let path: PathBuf = <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(vec![0xff]).into();
    let error = relayout::to_bytes(&vec![path]).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Incompatible, "root[0]"));
}

#[test]
fn options_tuples_arrays_and_ranges() {
    round_trip(vec![None, Some(None), Some(Some("a long string here".to_owned()))]);
    round_trip(vec![Ok::<u64, String>(7), Err("it went quite wrong".into())]);
    round_trip(((), (1u8,), (1u8, 2u64, 3u16), PhantomData::<std::fs::File>));
    round_trip((1u8, 2u16, 3u32, 4u64, 5u128, 6i8, 7i16, 8i32, 9i64, 10i128, 11f32, 12f64));
    round_trip(([0u8; 0], [[1u16; 3]; 40], [String::from("one"), String::from("the other one")]));
    round_trip((1u8..5, 1i32..=5, 2.0f32.., ..3u64, ..='z', ..));
    round_trip([Duration::ZERO, Duration::MAX]);
    assert_eq!(reload::<std::ops::RangeInclusive<u8>>(&(1u8..5)).unwrap_err().kind(), ErrorKind::Incompatible);
}

#[test]
fn lists_pointers_and_cells() {
    round_trip((Vec::<u128>::new(), vec![(); 1000], vec![vec![1u8], vec![], vec![2, 3]]));
    let mut wrapped = VecDeque::from([3u16, 4, 5]);
    wrapped.push_front(2);
    assert!(!wrapped.as_slices().1.is_empty());
    round_trip(wrapped);
    round_trip((Box::new(1u8), Rc::new(vec![2u32]), Arc::new(Box::new(()))));
    round_trip((Box::<[u8]>::from([1]), Rc::<[String]>::from(["a".into()]), Arc::<[f32]>::from([0.5])));
    round_trip((Cell::new(3u8), RefCell::new(vec![1i8]), Reverse(1u8), Wrapping(2u8), Saturating(3u8)));
}

#[test]
fn a_borrowed_cell_and_a_cycle_fail_the_save() {
    let cell = RefCell::new(1u8);
    let guard = cell.borrow_mut();
    assert_eq!(relayout::to_bytes(&cell).unwrap_err().kind(), ErrorKind::Incompatible);
    drop(guard);

    #[derive(Relayout)]
    struct Ring(RefCell<Option<Rc<Ring>>>);
    let ring = Rc::new(Ring(RefCell::new(None)));
    ring.0.replace(Some(Rc::clone(&ring)));
    assert_eq!(relayout::to_bytes(&ring).unwrap_err().kind(), ErrorKind::Limit);
    ring.0.take();
}

#[test]
fn a_heap_pops_ties_in_the_same_order_after_a_load() {
    #[derive(Relayout, Clone, Debug, PartialEq, Eq)]
    struct Job(u8, u32);
    impl Ord for Job {
        fn cmp(&self, other: &Job) -> std::cmp::Ordering {
            self.0.cmp(&other.0)
        }
    }
    impl PartialOrd for Job {
        fn partial_cmp(&self, other: &Job) -> Option<std::cmp::Ordering> {
            Some(self.cmp(other))
        }
    }
    let mut heap = BinaryHeap::new();
    (0..100).for_each(|id| heap.push(Job((id * 7 % 3) as u8, id)));
    let mut loaded: BinaryHeap<Job> = reload(&heap).unwrap();
    assert!(std::iter::from_fn(|| heap.pop()).eq(std::iter::from_fn(|| loaded.pop())));
}

#[test]
fn maps_and_sets_with_any_key_and_hasher() {
    #[derive(Relayout, Debug, PartialEq, Eq, Hash)]
    enum Unordered {
        Tile(i32, i32),
        Named { name: String },
        Nowhere,
    }
    let keys = || {
        [
            Unordered::Nowhere,
            Unordered::Tile(-1, 4),
            Unordered::Tile(3, -9),
            Unordered::Named { name: "the old harbour".into() },
        ]
    };
    let map: HashMap<_, _, BuildHasherDefault<DefaultHasher>> = keys().into_iter().zip(0u8..).collect();
    let bytes = relayout::to_bytes(&map).unwrap();
    let archive = Archive::from_bytes(&bytes).unwrap();
    let view = archive.view::<HashMap<Unordered, u8>>("root").unwrap();
    assert_eq!(keys().map(|key| view[&key]), [0, 1, 2, 3]);
    assert_eq!(view.get(&Unordered::Tile(0, 0)), None);
    round_trip(map);

    round_trip(HashSet::<[i16; 2]>::from_iter((-50..50).map(|n| [n * 7 % 11, n])));
    round_trip(BTreeMap::from_iter((0..50).map(|n| (Reverse(n.to_string().repeat(n)), vec![n; n]))));
    round_trip(BTreeSet::from([BTreeSet::from([2u8, 1]), BTreeSet::new(), BTreeSet::from([0])]));
    assert_eq!(digest::<HashMap<u8, u8>>(), digest::<BTreeMap<u8, u8>>());
    assert_ne!(digest::<Vec<(u8, u8)>>(), digest::<BTreeMap<u8, u8>>());
    assert_ne!(digest::<Vec<u8>>(), digest::<BTreeSet<u8>>());
}

#[test]
fn a_viewed_map_finds_text_keys_and_iterates_in_order() {
    let bytes =
        relayout::to_bytes(&HashMap::from(["b", "a longer key", "c"].map(|key| (key.to_owned(), key.len() as u32))))
            .unwrap();
    let archive = Archive::from_bytes(&bytes).unwrap();
    let view = archive.view::<HashMap<String, u32>>("root").unwrap();
    assert_eq!(view["a longer key"], 12);
    assert!(view.contains_key(&"c".to_owned()) && !view.contains_key("d"));
    assert!(view.iter().map(|(key, _)| key.as_str()).eq(["a longer key", "b", "c"]));
}

#[test]
fn keys_that_are_stored_alike_fail_the_save() {
    #[derive(Relayout, PartialEq, Eq, Hash)]
    struct Key(u8, #[relayout(skip)] u8);
    let error = relayout::to_bytes(&HashSet::from([Key(1, 1), Key(1, 2)])).unwrap_err();
    assert!(error.to_string().contains("both stored as Key(1)"), "{error}");
}

#[test]
fn plain_rows_of_any_layout_and_count() {
    #[derive(Relayout, Clone, Copy, Debug, PartialEq)]
    struct Inner(u8, u64, u16);
    #[derive(Relayout, Clone, Copy, Debug, PartialEq)]
    struct Row {
        a: u8,
        b: [Inner; 2],
        c: [f32; 3],
        d: u128,
        e: [u8; 71],
        f: (),
    }
    #[derive(Relayout, Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    struct Padded(u8, u32, u16);
    #[derive(Relayout, Clone, Copy, Debug, PartialEq)]
    #[repr(align(64))]
    struct Aligned(u32);

    for len in [0, 1, 25, 26, 27, 341, 342, 1025, 5000] {
        let inner = |n: u32| Inner(n as u8, u64::from(n) << 20, !n as u16);
        let row =
            |n| Row { a: n as u8, b: [inner(n), inner(n + 1)], c: [n as f32; 3], d: n.into(), e: [n as u8; 71], f: () };
        round_trip(Vec::from_iter((0..len).map(row)));
        round_trip(Vec::from_iter((0..len).map(|n| Padded(n as u8, n, n as u16))));
        round_trip(Vec::from_iter((0..len).map(Aligned)));
    }
}

#[test]
fn a_boxed_array_larger_than_the_stack() {
    let chunk: Box<[u16; 4 << 20]> = vec![7; 4 << 20].try_into().unwrap();
    let mut loaded: Box<[u16; 4 << 20]> = reload(&chunk).unwrap();
    Archive::from_bytes(&relayout::to_bytes(&chunk).unwrap()).unwrap().load_into("root", &mut loaded).unwrap();
    assert!(loaded == chunk);
}

#[cfg(all(feature = "glam-0_33", feature = "glam-0_34"))]
#[test]
fn glam_is_plain_numbers_in_both_versions() {
    use glam_0_34::*;
    #[derive(Relayout, Debug, PartialEq)]
    struct Xyz {
        x: f32,
        y: f32,
        z: f32,
    }
    for other in [digest::<Vec3A>(), digest::<glam_0_33::Vec3>(), digest::<Xyz>()] {
        assert_eq!(digest::<Vec3>(), other);
    }
    let count = |n: usize| std::array::from_fn::<f32, 16, _>(|i| (n + i) as f32);
    let rows = (0..200).map(count).map(|n| {
        let vectors = (Vec2::from_slice(&n), Vec3A::from_slice(&n), Vec4::from_slice(&n), Quat::from_slice(&n));
        (vectors, Mat2::from_cols_slice(&n), Mat3A::from_cols_slice(&n), Affine3A::from_cols_slice(&n))
    });
    round_trip(Vec::from_iter(rows));
    let plain = Vec::from_iter((0..200).map(count).map(|n| {
        (Vec3::from_slice(&n), Quat::from_slice(&n), Mat4::from_cols_array(&n), Affine2::from_cols_slice(&n))
    }));
    let bytes = relayout::to_bytes(&plain).unwrap();
    let archive = Archive::from_bytes(&bytes).unwrap();
    let view = archive.view::<Vec<(Vec3, Quat, Mat4, Affine2)>>("root").unwrap();
    assert_eq!([view[100].1.w, view[100].2.z_axis.y, view[100].3.matrix2.y_axis.x], [103.0, 109.0, 102.0]);
    round_trip(plain);
    round_trip((IVec3::NEG_ONE, U8Vec2::MAX, BVec4::TRUE, DMat3::IDENTITY));
    assert_eq!(reload::<Vec3>(&Vec2::new(1.0, 2.0)).unwrap(), Vec3::new(1.0, 2.0, 0.0));
    assert_eq!(reload::<Vec3>(&[1.0f32, 2.0, 3.0]).unwrap(), Vec3::new(1.0, 2.0, 3.0));
}

#[cfg(all(feature = "indexmap-2", feature = "smallvec-1", feature = "uuid-1"))]
#[test]
fn other_crates_collections() {
    use indexmap::{IndexMap, IndexSet};
    round_trip(vec![smallvec::SmallVec::<[u16; 2]>::from_slice(&[1]), smallvec::SmallVec::from_slice(&[1, 2, 3])]);
    round_trip(uuid::Uuid::from_u128(0x0123_4567_89ab_cdef));
    round_trip(IndexSet::<u8>::from([9, 1, 5]));

    let map = IndexMap::<String, u8>::from([("zebra".into(), 0), ("aardvark and more".into(), 1), ("mole".into(), 2)]);
    assert!(reload::<IndexMap<String, u8>>(&map).unwrap().iter().eq(&map));
    let bytes = relayout::to_bytes(&map).unwrap();
    let archive = Archive::from_bytes(&bytes).unwrap();
    let view = archive.view::<IndexMap<String, u8>>("root").unwrap();
    assert!(view.values().eq(&[0, 1, 2]));
    assert_eq!((view["mole"], view.get_index_of("zebra"), view.get("yak")), (2, Some(0), None));
    round_trip(map);
}

#[test]
fn an_exhausted_inclusive_range_is_refused_since_it_would_load_unexhausted() {
    let mut turns = 1u8..=2;
    turns.next();
    round_trip(turns.clone());
    turns.next();
    assert!(relayout::to_bytes(&turns).unwrap_err().to_string().contains("was iterated to its end"));
}
