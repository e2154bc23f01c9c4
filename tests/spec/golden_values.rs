//! The golden archives, and the types and values that they hold.
//!
//! This file stands alone and uses no file system, so that a WebAssembly check can include it.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::fmt::Debug;
use std::marker::PhantomData;
use std::num::{NonZero, Saturating, Wrapping};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use relayout::{Archive, Compression, Relayout, Writer};

/// A file of `format-spec/golden`.
pub struct Golden {
    pub name: &'static str,
    pub bytes: &'static [u8],
    /// The archive digest, which pins the layout digest of every manager.
    pub digest: &'static str,
    managers: fn(&mut Pass<'_>),
}

macro_rules! golden {
    ($name:literal, $managers:expr, $digest:literal) => {
        Golden {
            name: $name,
            bytes: include_bytes!(concat!("../../format-spec/golden/", $name, ".rly")),
            digest: $digest,
            managers: $managers,
        }
    };
}

/// Every golden archive that this build has the features for.
pub const GOLDENS: &[Golden] = &[
    golden!("example", example, "42c3138d87d79e768f6bf3f6e5eee5115c46792b91b82c5b9cb95ce3cb7b8b98"),
    golden!("empty", |_| {}, "28a6c937e4196aeab9af2895fa69fbf089ce12e8938fe2570505c9a9d80a89d7"),
    golden!("leaves", leaves, "7e15d1aadd20de616c2c88c12c5b280713b12c1557280e1e9033eabd4720858b"),
    golden!("records", records, "a591326931b75b187a2b09a357cad4add6edc7b40a86837a8997e630b4894ae8"),
    golden!("collections", collections, "35e83ff288612206f4930db3a427f735ee4bda5d657a795c023ef04c0b6e5025"),
    golden!("recursion", recursion, "fc9aaef969999d3595d8d8a57ca91ce4f65f70ab69d91da9cd32c61f68757a36"),
    golden!("unchecked", example, "42c3138d87d79e768f6bf3f6e5eee5115c46792b91b82c5b9cb95ce3cb7b8b98"),
    #[cfg(feature = "indexmap-2")]
    golden!("ordered", ordered, "5d9fc26f2b71aecb20c025d20d6985660688a6c248d791173a6a5fc4b73616e1"),
    #[cfg(feature = "glam-0_33")]
    golden!("glam", glam_values!(glam_0_33), "cda5c209db95d626439bb8c47b163b274499f4308e4fa67f62c9e12ea6ecb164"),
    #[cfg(feature = "glam-0_34")]
    golden!("glam", glam_values!(glam_0_34), "cda5c209db95d626439bb8c47b163b274499f4308e4fa67f62c9e12ea6ecb164"),
    #[cfg(feature = "serde")]
    golden!("serde", message_pack, "224846f549e24d0865930e06d0c5dde889fa8503447fa23c650abc3fdbc7665a"),
    #[cfg(feature = "serde")]
    golden!("serde_encodings", serde_encodings, "14e678117ff5a14798725768193d2713db9a875b021d3b695612363fd3251c70"),
    #[cfg(all(feature = "smallvec-1", feature = "uuid-1"))]
    golden!("foreign", foreign, "528a6a1ed6d28608e61f9838f737bfa17b1519fa7ea05c596e0df64aae1095f6"),
    golden!("std", standard, "650ab571e22819b7d2454ab4f7aeebed3b67d7916c917e7b11383ebbed4c19b9"),
    // The clock of WebAssembly has no time before 1970.
    #[cfg(not(target_family = "wasm"))]
    golden!("time", time, "5ed47cbf4b3830c38450f0a47ae0161131ce1d817df202875fcf2373921f458d"),
    #[cfg(all(
        feature = "arrayvec-0_7",
        feature = "bitflags-2",
        feature = "bitvec-1",
        feature = "enum-map-3",
        feature = "mint-0_5"
    ))]
    golden!("crates", crates, "38d295289116f1bbb9a504d831c07bba4c5301282f5faa37414810f6e2182194"),
    #[cfg(feature = "slotmap-1")]
    golden!("slots", slots, "23fc14e362bb8f0e3e0ef3a3279bb8cca7c62b4b5eb8586fe7ca24e6692ecf24"),
    #[cfg(feature = "lz4")]
    golden!(
        "lz4",
        |pass| packed(pass, Compression::Lz4),
        "6dfe19fba28bf02d1e6060071d2fd3b4eeb3cdb48c5a891973d2d208c7171a95"
    ),
    #[cfg(feature = "zstd")]
    golden!(
        "zstd",
        |pass| packed(pass, Compression::Zstd(3)),
        "6dfe19fba28bf02d1e6060071d2fd3b4eeb3cdb48c5a891973d2d208c7171a95"
    ),
    #[cfg(feature = "zstd")]
    golden!("columns", columns, "1dbff03e8673dade13d61301464b76de313b6fc6bda597ff1fa33379e94e26e8"),
];

impl Golden {
    /// A compressor may change its output, so such an archive is only read.
    pub fn is_compressed(&self) -> bool {
        matches!(self.name, "lz4" | "zstd" | "columns")
    }

    /// Panics unless the file verifies, has its digest, and holds the expected values in place.
    pub fn check_reading(&self) {
        let archive = Archive::from_bytes(self.bytes).unwrap();
        archive.verify().unwrap();
        assert_eq!(archive.digest().to_string(), self.digest, "{}", self.name);
        let mut unread = archive.managers().len();
        (self.managers)(&mut Pass::Read(&archive, &mut unread));
        assert_eq!(unread, 0, "{}", self.name);
    }

    /// What this build writes for the same values.
    pub fn write(&self) -> Vec<u8> {
        let mut writer = Writer::new().checksums(self.name != "unchecked");
        (self.managers)(&mut Pass::Write(&mut writer));
        writer.finish().unwrap().to_vec()
    }
}

/// Lets one list of values serve both directions.
enum Pass<'a> {
    Read(&'a Archive<'static>, &'a mut usize),
    Write(&'a mut Writer<'static>),
}

impl Pass<'_> {
    fn manager<T: Relayout + PartialEq + Debug>(&mut self, name: &str, value: T) {
        self.compressed(name, value, Compression::None);
    }

    fn compressed<T: Relayout + PartialEq + Debug>(&mut self, name: &str, value: T, compression: Compression) {
        match self {
            Pass::Write(writer) => writer.add_compressed(name, &value, compression).unwrap(),
            Pass::Read(archive, unread) => {
                assert!(archive.view::<T>(name).unwrap().is_in_place(), "{name}");
                assert_eq!(archive.load::<T>(name).unwrap(), value, "{name}");
                let is_raw = archive.manager(name).unwrap().compression() == Some("none");
                assert_eq!(is_raw, compression == Compression::None, "{name}");
                **unread -= 1;
            }
        }
    }
}

macro_rules! stored {
    ($($item:item)*) => { $(#[derive(Relayout, Debug, PartialEq)] $item)* };
}

stored! {
    struct Unit { id: u16, name: String, hp: Option<u8> }

    struct Marker;
    struct Metres(f32);
    struct Pair(u8, u64);
    struct NoFields();
    struct NoNames {}
    struct Padded { a: u8, b: u128, c: u16 }
    enum Never {}
    enum Order { Idle, Wait(u8), Move(u8, u32), Say { loud: bool, text: String } }
    #[relayout(revision = 3)]
    struct Revised { #[relayout(rename = "größe")] size: u8, #[relayout(skip)] cache: u32, r#type: i16 }
    #[relayout(revision = 70000)]
    enum Numbered { Low = 10, High = 5 }

    struct Tree { value: u8, children: Vec<Tree> }
    struct Link { next: Option<Box<Link>> }
    struct Unrolled { next: Option<Box<Link>> }
    enum Expr { Number(i32), Block(Box<Block>) }
    struct Block { label: String, body: Vec<Expr> }
}

macro_rules! tags {
    ($($variant:ident)*) => {
        stored! {
            enum Full { $($variant),* }
            enum Wide { $($variant,)* Last(u8) }
        }
    };
}

tags! {
    V0 V1 V2 V3 V4 V5 V6 V7 V8 V9 V10 V11 V12 V13 V14 V15 V16 V17 V18 V19 V20 V21 V22 V23 V24 V25 V26 V27 V28 V29 V30
    V31 V32 V33 V34 V35 V36 V37 V38 V39 V40 V41 V42 V43 V44 V45 V46 V47 V48 V49 V50 V51 V52 V53 V54 V55 V56 V57 V58
    V59 V60 V61 V62 V63 V64 V65 V66 V67 V68 V69 V70 V71 V72 V73 V74 V75 V76 V77 V78 V79 V80 V81 V82 V83 V84 V85 V86
    V87 V88 V89 V90 V91 V92 V93 V94 V95 V96 V97 V98 V99 V100 V101 V102 V103 V104 V105 V106 V107 V108 V109 V110 V111
    V112 V113 V114 V115 V116 V117 V118 V119 V120 V121 V122 V123 V124 V125 V126 V127 V128 V129 V130 V131 V132 V133 V134
    V135 V136 V137 V138 V139 V140 V141 V142 V143 V144 V145 V146 V147 V148 V149 V150 V151 V152 V153 V154 V155 V156 V157
    V158 V159 V160 V161 V162 V163 V164 V165 V166 V167 V168 V169 V170 V171 V172 V173 V174 V175 V176 V177 V178 V179 V180
    V181 V182 V183 V184 V185 V186 V187 V188 V189 V190 V191 V192 V193 V194 V195 V196 V197 V198 V199 V200 V201 V202 V203
    V204 V205 V206 V207 V208 V209 V210 V211 V212 V213 V214 V215 V216 V217 V218 V219 V220 V221 V222 V223 V224 V225 V226
    V227 V228 V229 V230 V231 V232 V233 V234 V235 V236 V237 V238 V239 V240 V241 V242 V243 V244 V245 V246 V247 V248 V249
    V250 V251 V252 V253 V254 V255
}

fn example(pass: &mut Pass<'_>) {
    let unit = |id, name: &str, hp| Unit { id, name: name.into(), hp };
    pass.manager("units", vec![unit(1, "Imp", Some(9)), unit(2, "Stone golem", None)]);
}

fn non_zero<T, N: TryFrom<T, Error: Debug>>(value: T) -> N {
    N::try_from(value).unwrap()
}

fn leaves(pass: &mut Pass<'_>) {
    pass.manager("unsigned", (0xfeu8, 0x0102u16, 0x0102_0304u32, u64::MAX - 1, u128::MAX - 1, 4_000_000_000usize));
    pass.manager("signed", (i8::MIN, -2i16, -3i32, i64::MIN, i128::MIN, -2_000_000_000isize));
    pass.manager("floats", (1.5f32, -0.0f32, f32::INFINITY, -2.25f64, f64::MIN_POSITIVE));
    type Six<A, B, C, D, E, F> = (NonZero<A>, NonZero<B>, NonZero<C>, NonZero<D>, NonZero<E>, NonZero<F>);
    pass.manager::<Six<u8, u16, u32, u64, u128, usize>>(
        "non-zero unsigned",
        (non_zero(1u8), non_zero(2u16), non_zero(3u32), non_zero(4u64), non_zero(5u128), non_zero(6usize)),
    );
    pass.manager::<Six<i8, i16, i32, i64, i128, isize>>(
        "non-zero signed",
        (non_zero(-1i8), non_zero(-2i16), non_zero(-3i32), non_zero(-4i64), non_zero(-5i128), non_zero(-6isize)),
    );
    pass.manager("others", (true, false, 'é', '🦀', Duration::new(5, 999_999_999)));
    pass.manager("text", ["", "é", "8 bytes!", "nine byte", &"0123456789".repeat(7)].map(String::from));
    let (boxed, counted, shared) = (Box::<str>::from("a"), Rc::<str>::from("b"), Arc::<str>::from("c"));
    pass.manager("text types", (boxed, counted, shared, Cow::Borrowed("d"), PathBuf::from("maps/e")));
    pass.manager("wrappers", (Cell::new(1u8), RefCell::new(2u8), Reverse(3u8), Wrapping(4u8), Saturating(5u8)));
}

fn records(pass: &mut Pass<'_>) {
    pass.manager("styles", (Marker, Metres(2.5), Pair(1, 2), NoFields(), NoNames {}, (7u8,), PhantomData::<u8>));
    pass.manager("padded", vec![Padded { a: 1, b: 2, c: 3 }, Padded { a: 4, b: 5, c: 6 }]);
    let say = Order::Say { loud: true, text: "hold the line".into() };
    pass.manager("variants", vec![Order::Idle, Order::Wait(1), Order::Move(2, 3), say]);
    pass.manager("tags", (Full::V255, Wide::V1, Wide::Last(7)));
    pass.manager("options", (None::<u64>, Some(1u64), Some(None::<u8>), Some(()), None::<Never>));
    pass.manager("results", [Ok(1u8), Err(2u32)]);
    pass.manager("ranges", (1u8..2, 3u8..=4, 5u8.., ..6u8, ..=7u8, ..));
    pass.manager("revisions", (Revised { size: 1, cache: 0, r#type: -2 }, Numbered::Low, Numbered::High));
    pass.manager("", ());
}

fn collections(pass: &mut Pass<'_>) {
    pass.manager("arrays", ([[1u16, 2], [3, 4]], [0u64; 0], [(); 2]));
    pass.manager("lists", (vec![vec![1u8], vec![], vec![2, 3]], Vec::<u64>::new(), vec![(); 3]));
    let slices = (Box::<[u8]>::from([2]), Rc::<[u8]>::from([3]), Arc::<[u8]>::from([4]));
    pass.manager("list types", (VecDeque::from([1u8]), slices));
    let shared = Rc::new(2u64);
    pass.manager("boxes", (Box::new(1u8), shared.clone(), shared, Arc::new(Box::new(3u16)), Box::new(())));
    pass.manager("set", HashSet::from([256i16, -1, 1, -300]));
    pass.manager("reversed set", BTreeSet::from([Reverse(1u8), Reverse(2)]));
    let names = [("é", 4u8), ("a long enough key", 3), ("a", 2), ("Z", 1)];
    pass.manager("map", HashMap::from(names.map(|(name, count)| (name.to_owned(), count))));
    let keys = [(Some(vec![2u8]), 'd'), (Some(vec![1, 9]), 'c'), (Some(vec![1]), 'b'), (None, 'a')];
    pass.manager("compound keys", BTreeMap::from(keys));
}

fn recursion(pass: &mut Pass<'_>) {
    let tree = |value, children| Tree { value, children };
    pass.manager("tree", tree(1, vec![tree(2, vec![tree(3, vec![])]), tree(4, vec![])]));
    pass.manager("link", Link { next: Some(Box::new(Link { next: None })) });
    pass.manager("unrolled", Unrolled { next: Some(Box::new(Link { next: None })) });
    pass.manager("mutual", Expr::Block(Box::new(Block { label: "outermost".into(), body: vec![Expr::Number(-1)] })));
}

#[cfg(feature = "indexmap-2")]
fn ordered(pass: &mut Pass<'_>) {
    // The comparison of an `IndexMap` ignores order, which the comparison of the bytes pins.
    type Hasher = std::hash::RandomState;
    pass.manager("set", indexmap::IndexSet::<u8, Hasher>::from_iter([30, 10, 20]));
    let entries = [("the second key".to_owned(), 1u16), ("first".to_owned(), 2)];
    pass.manager("map", indexmap::IndexMap::<_, _, Hasher>::from_iter(entries));
    pass.manager("none", indexmap::IndexSet::<u64, Hasher>::default());
}

/// Every version of glam reads and writes the one file.
#[cfg(any(feature = "glam-0_33", feature = "glam-0_34"))]
macro_rules! glam_values {
    ($glam:ident) => {
        |pass| {
            use $glam::*;
            pass.manager("vectors", (IVec2::new(1, -2), Vec3A::new(1.0, 2.0, 3.0), BVec2::new(true, false), DVec4::W));
            pass.manager("rotation", Quat::IDENTITY);
            pass.manager("matrix", Mat2::from_cols_array(&[1.0, 2.0, 3.0, 4.0]));
            pass.manager("affine", Affine3A::from_translation(Vec3::new(5.0, 6.0, 7.0)));
        }
    };
}
#[cfg(any(feature = "glam-0_33", feature = "glam-0_34"))]
use glam_values;

#[cfg(feature = "serde")]
fn message_pack(pass: &mut Pass<'_>) {
    #[derive(serde::Serialize, serde::Deserialize, Debug, PartialEq)]
    struct Settings {
        on: bool,
        n: u32,
    }
    stored! {
        struct Holder { #[relayout(with = relayout::Serde)] settings: Settings }
    }
    pass.manager("holder", Holder { settings: Settings { on: true, n: 7 } });
}

#[cfg(feature = "serde")]
fn serde_encodings(pass: &mut Pass<'_>) {
    #[derive(serde::Serialize, serde::Deserialize, Debug, PartialEq)]
    #[serde(tag = "t")]
    enum Server {
        At { ip: std::net::Ipv4Addr },
    }
    stored! {
        struct Caps(#[relayout(with = [relayout::Serde; 2])] [Option<Option<u8>>; 2]);
        struct Units(#[relayout(with = relayout::Serde)] Option<Option<()>>);
        struct Last(#[relayout(with = relayout::Serde)] Server);
    }
    pass.manager("caps", Caps([Some(Some(7)), Some(None)]));
    pass.manager("units", Units(Some(Some(()))));
    pass.manager("server", Last(Server::At { ip: [10, 0, 0, 1].into() }));
}

#[cfg(all(feature = "smallvec-1", feature = "uuid-1"))]
fn foreign(pass: &mut Pass<'_>) {
    pass.manager("smallvec", smallvec::SmallVec::<[u16; 2]>::from_slice(&[1, 2, 3]));
    pass.manager("uuid", uuid::Uuid::from_u128(0x0001_0203_0405_0607_0809_0a0b_0c0d_0e0f));
}

fn standard(pass: &mut Pass<'_>) {
    use std::net::{IpAddr, Ipv6Addr, SocketAddr, SocketAddrV6};
    use std::ops::Bound;
    let ipv6 = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0x102);
    pass.manager("ips", [IpAddr::from([192, 0, 2, 1]), ipv6.into()]);
    pass.manager("sockets", [SocketAddr::from(([192, 0, 2, 1], 258)), SocketAddrV6::new(ipv6, 513, 3, 4).into()]);
    pass.manager("bounds", [Bound::Included(1u16), Bound::Excluded(2), Bound::Unbounded]);
}

#[cfg(not(target_family = "wasm"))]
fn time(pass: &mut Pass<'_>) {
    let (epoch, distance) = (std::time::UNIX_EPOCH, Duration::new(86_400, 250_000_000));
    pass.manager("times", [epoch - distance, epoch, epoch + distance]);
}

#[cfg(all(
    feature = "arrayvec-0_7",
    feature = "bitflags-2",
    feature = "bitvec-1",
    feature = "enum-map-3",
    feature = "mint-0_5"
))]
fn crates(pass: &mut Pass<'_>) {
    bitflags::bitflags! {
        #[derive(Debug, PartialEq)]
        struct Status: u16 { const BOTH = 3; const WET = 2; const HOT = 1; const COLD = 4; }
    }
    stored! {
        struct Flags(#[relayout(with = relayout::FlagNames)] Status);
        #[derive(enum_map::Enum)]
        enum Good { Wood, Stone }
    }
    let word = arrayvec::ArrayString::<4>::from("abc").unwrap();
    pass.manager("arrayvec", (arrayvec::ArrayVec::<u16, 3>::from_iter([1, 2]), word));
    pass.manager("flags", Flags(Status::from_bits_retain(0x103)));
    let bits = [1, 1, 0, 1, 0, 0, 0, 0, 0, 1].map(|bit| bit == 1);
    pass.manager("bits", bitvec::vec::BitVec::<u32, bitvec::order::Msb0>::from_iter(bits));
    let maps = (enum_map::EnumMap::<Good, u8>::from_array([1, 2]), enum_map::EnumMap::<bool, u8>::from_array([3, 4]));
    pass.manager("enum maps", maps);
    pass.manager("mint", (mint::Point2::from([1u8, 2]), mint::Quaternion::from([3u8, 4, 5, 6])));
    pass.manager("rows", mint::RowMatrix2x3::from([[1u8, 2, 3], [4, 5, 6]]));
}

#[cfg(feature = "slotmap-1")]
fn slots(pass: &mut Pass<'_>) {
    use slotmap::{DefaultKey, DenseSlotMap, Key, SecondaryMap, SlotMap, SparseSecondaryMap};
    slotmap::new_key_type! { #[derive(Relayout)] struct Id; }

    /// A slot map has no `PartialEq`. The comparison of the bytes pins its vacant slots.
    #[derive(Relayout, Debug)]
    struct Maps(SlotMap<Id, String>, DenseSlotMap<Id, u16>);
    impl PartialEq for Maps {
        fn eq(&self, other: &Maps) -> bool {
            self.0.iter().eq(&other.0) && self.1.iter().eq(&other.1)
        }
    }

    let mut maps = Maps(SlotMap::with_key(), DenseSlotMap::with_key());
    let [first, second, third] = ["first", "second", "third"].map(|name| maps.0.insert(name.into()));
    maps.0.remove(second);
    maps.0.remove(first);
    let reused = maps.0.insert("in a reused slot".into());
    maps.1.insert(7);
    pass.manager("maps", maps);
    pass.manager("secondary", SecondaryMap::from_iter([(third, 3u8), (reused, 1)]));
    pass.manager("sparse", SparseSecondaryMap::<_, _>::from_iter([(third, 3u64), (second, 2)]));
    pass.manager("keys", (reused, reused.data(), DefaultKey::null()));
}

#[cfg(any(feature = "lz4", feature = "zstd"))]
fn packed(pass: &mut Pass<'_>, compression: Compression) {
    pass.compressed("tiles", Vec::from_iter((0..1000u32).map(|tile| tile % 7)), compression);
    pass.manager("turn", 12u8);
}

#[cfg(feature = "zstd")]
fn columns(pass: &mut Pass<'_>) {
    let noise = |n: u32| (u64::from(n) + 1).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23) % 1_000_003;
    let rows = || (0..300u32).map(|n| (n, noise(n)));
    let numbers = rows().map(|(n, x)| {
        let small = [x % 2, x % 4, x % 16, x % 256].map(|x| x as u8);
        let wide = (u128::from(x) << 60, Duration::new(n.into(), x as u32), [0.1, -7.3, 1e9][x as usize % 3]);
        let decimals = ((x % 5000) as f32 / 100.0, if n == 7 { f64::INFINITY } else { x as f64 / -1000.0 });
        (n * 1000, small, (x as i16 % 50, n / 40), wide, [x % 3 == 0; 20], decimals)
    });
    pass.compressed("numbers", Vec::<(_, _, _, (_, _, f64), _, _)>::from_iter(numbers), Compression::Columns);
    let strings = rows().map(|(n, x)| {
        let word = ["", "axe", "eight ch", "a longer piece of text", "größe"][x as usize % 5];
        (format!("quest/marker/{n:04}"), (word.to_owned(), format!("{x}")))
    });
    pass.compressed("strings", BTreeMap::from_iter(strings), Compression::Columns);
    let nested = rows().map(|(n, x)| {
        let order = match x % 4 {
            0 => Order::Idle,
            1 => Order::Wait(n as u8),
            2 => Order::Move(1, n),
            _ => Order::Say { loud: n % 3 == 0, text: "on my way now".to_owned() },
        };
        let twig =
            |value| Tree { value, children: Vec::from_iter((0..x % 3).map(|_| Tree { value: 9, children: vec![] })) };
        let tree = Tree { value: n as u8, children: (0..(x % 5) as u8).map(twig).collect() };
        (order, tree, (x % 7 < 3).then(|| Box::new(if n % 2 == 0 { Wide::V255 } else { Wide::Last(x as u8) })))
    });
    pass.compressed("nested", Vec::from_iter(nested), Compression::Columns);
    pass.manager("turn", 12u8);
}
