//! Types that between them have every stored kind, and the means to generate their values.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;
use std::net::Ipv4Addr;
use std::num::NonZero;
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use std::{iter, ptr};

use arbitrary::{Arbitrary, Unstructured};
#[cfg(feature = "indexmap-2")]
use indexmap::{IndexMap, IndexSet};
use relayout::{Adapter, Archived, AsIs, Context, Error, Relayout, Result};
#[cfg(not(feature = "indexmap-2"))]
use {BTreeMap as IndexMap, BTreeSet as IndexSet};

use super::forge::take_apart;

/// A type that can be stored, and generated from bytes.
pub trait Generated: Relayout + for<'a> Arbitrary<'a> {
    /// The value that some bytes stand for.
    fn generate(bytes: &[u8]) -> Self {
        // Recursive types can use up the bytes, which fails. With no bytes, nothing recurses.
        let attempt = |bytes| Self::arbitrary(&mut Unstructured::new(bytes));
        attempt(bytes).or_else(|_| attempt(&[])).expect("no bytes give a value")
    }

    /// The modes, schemas and contents of some values, in every encoding.
    fn samples() -> Vec<(u8, Vec<u8>, Vec<u8>)> {
        let encodings = [0, 0, 1, 0, 2].into_iter().cycle();
        noise().zip(encodings).filter_map(|(bytes, to)| take_apart(&Self::generate(&bytes), to).ok()).collect()
    }
}

impl<T: Relayout + for<'a> Arbitrary<'a>> Generated for T {}

/// Bytes to generate seeds from. Most are odd, which makes a collection go on, and ASCII, which
/// makes a string.
pub fn noise() -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut byte = move || match random.u8(..8) {
        0 => 0,
        1 | 2 => random.u8(..),
        3..6 => random.u8(..16),
        _ => random.u8(..128) | 1,
    };
    (0..15).map(move |index| iter::repeat_with(&mut byte).take(index * 60).collect())
}

/// Generates up to `MAX` elements. `Arbitrary` seldom makes more than three.
pub fn up_to<'a, const MAX: u8, T: Arbitrary<'a>, C: FromIterator<T>>(
    bytes: &mut Unstructured<'a>,
) -> arbitrary::Result<C> {
    (0..bytes.int_in_range(0..=MAX)?).map(|_| bytes.arbitrary()).collect()
}

/// Generates a non-zero number, even from no bytes.
pub fn non_zero<T: From<NonZero<u8>>>(bytes: &mut Unstructured<'_>) -> arbitrary::Result<T> {
    Ok(NonZero::new(bytes.arbitrary()?).unwrap_or(NonZero::<u8>::MAX).into())
}

/// A type that is read back as itself.
pub trait Model: Generated {
    /// Whether a loaded value has the events of the stored one, whatever valid blob that was.
    const EXACT: bool = true;

    /// Uses the parts of a view that printing it does not.
    fn probe(_view: &Archived<Self>, _loaded: &Self) {}
}

#[derive(Relayout, Arbitrary)]
pub struct Leaves {
    unsigned: (u8, u16, u32, u64, u128, usize),
    signed: (i8, i16, i32, i64, i128),
    floats: (f32, f64),
    flags: [bool; 3],
    letter: char,
    #[arbitrary(with = non_zero)]
    small: NonZero<u8>,
    #[arbitrary(with = non_zero)]
    large: NonZero<i128>,
    time: Duration,
    nested: Option<Option<char>>,
    result: Result<u8, String>,
    ranges: (Range<u16>, RangeInclusive<i8>),
    cells: (Cell<u16>, RefCell<String>),
    nothing: ((), PhantomData<u64>, [u64; 0]),
    text: (Box<str>, Rc<str>, PathBuf),
}

impl Model for Leaves {}

#[derive(Relayout, Arbitrary)]
pub struct Lists {
    #[arbitrary(with = up_to::<9, _, _>)]
    padded: Vec<(u8, u32, bool)>,
    queue: VecDeque<u16>,
    shared: Arc<[Option<Box<i128>>]>,
    grid: Vec<Vec<f32>>,
    empties: Vec<[(); 3]>,
    boxed: (Box<()>, Rc<u8>),
    #[arbitrary(with = up_to::<5, _, _>)]
    names: Vec<String>,
}

impl Model for Lists {}

#[derive(Relayout, Arbitrary, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Key {
    Unit,
    Number(i16),
    Pair { letter: Option<char>, time: Duration },
    List(Vec<(Box<i8>,)>),
    Set(BTreeSet<bool>),
    Text([String; 1]),
}

#[derive(Relayout, Arbitrary)]
pub struct Keyed {
    #[arbitrary(with = up_to::<6, i32, _>)]
    numbers: BTreeSet<i32>,
    #[arbitrary(with = up_to::<5, Key, _>)]
    keys: HashSet<Key>,
    #[arbitrary(with = up_to::<4, (u8, Vec<u8>), _>)]
    sorted: BTreeMap<u8, Vec<u8>>,
    #[arbitrary(with = up_to::<4, u16, _>)]
    ordered_set: IndexSet<u16>,
    #[arbitrary(with = up_to::<4, (String, bool), _>)]
    ordered_map: IndexMap<String, bool>,
    by_name: HashMap<String, u16>,
}

impl Model for Keyed {
    fn probe(view: &Archived<Keyed>, loaded: &Keyed) {
        assert!(loaded.keys.iter().all(|key| view.keys.contains(key)));
        assert!(loaded.ordered_set.iter().all(|key| view.ordered_set.contains(key)));
        assert!(loaded.ordered_map.iter().all(|(key, value)| view.ordered_map.get(key) == Some(value)));
        assert!(loaded.sorted.iter().all(|(key, value)| view.sorted.get(key).is_some_and(|found| **found == **value)));
        assert!(
            view.by_name.iter().all(|(key, value)| view.by_name.get(key.as_str()).is_some_and(|v| ptr::eq(v, value)))
        );
        for near in loaded.numbers.iter().flat_map(|&number| [number, number ^ 1]) {
            assert_eq!(view.numbers.contains(&near), loaded.numbers.contains(&near));
        }
    }
}

#[derive(Relayout, Arbitrary)]
pub enum Tree {
    Leaf,
    Label(String),
    Pair(Box<Tree>, Option<Box<Tree>>),
    Branch { weight: u64, children: Vec<Tree> },
    Table(BTreeMap<u8, Tree>),
}

impl Model for Tree {}

/// Stores an address as a list, so that loading one can fail.
pub struct Octets;

impl Adapter<Ipv4Addr> for Octets {
    type Stored = Vec<u8>;

    fn store(address: &Ipv4Addr, _: &Context<'_>) -> Result<Vec<u8>> {
        Ok(address.octets().into())
    }

    fn load(octets: Vec<u8>, _: &Context<'_>) -> Result<Ipv4Addr> {
        <[u8; 4]>::try_from(octets).map(Ipv4Addr::from).map_err(|_| Error::custom("an address has four octets"))
    }
}

/// Types that do work of their own when they are loaded.
#[derive(Relayout, Arbitrary)]
pub struct Adapted {
    #[relayout(with = Vec<Option<Octets>>)]
    peers: Vec<Option<Ipv4Addr>>,
    #[relayout(with = BTreeMap<Octets, AsIs>)]
    pings: BTreeMap<Ipv4Addr, u8>,
    heap: BinaryHeap<u8>,
    #[relayout(skip)]
    #[arbitrary(default)]
    cache: Vec<u8>,
}

impl Model for Adapted {
    /// A heap puts a forged list in order.
    const EXACT: bool = false;

    fn probe(view: &Archived<Adapted>, loaded: &Adapted) {
        assert_eq!((view.heap.len(), view.pings.len(), 0), (loaded.heap.len(), loaded.pings.len(), loaded.cache.len()));
    }
}

/// An array of a generic function, made for each model.
macro_rules! for_each_model {
    ($function:ident) => {{
        use super::model::{Adapted, Keyed, Leaves, Lists, Tree};
        [
            $function::<Leaves>,
            $function::<Lists>,
            $function::<Keyed>,
            $function::<Tree>,
            $function::<Adapted>,
            $function::<super::standard::Standard>,
            $function::<super::foreign::Foreign>,
            $function::<super::slots::Slots<u8>>,
        ]
    }};
}
pub(super) use for_each_model;
