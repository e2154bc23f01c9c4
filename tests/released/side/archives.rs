//! An archive with a manager for each family of supported types.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::fmt::Debug;
use std::hash::RandomState;
use std::marker::PhantomData;
use std::net::Ipv4Addr;
use std::num::{NonZero, Saturating, Wrapping};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use glam::{Affine3A, BVec3, DVec2, Mat4, Quat, U16Vec4, Vec3, Vec3A};
use indexmap::{IndexMap, IndexSet};
use relayout::ecs::EntityId;
use relayout::{Adapter, Archive, Compression, Context, Relayout, Result, Writer};
use smallvec::SmallVec;

use crate::{several, text, verified, written};

#[derive(Relayout, Debug, PartialEq)]
#[repr(C)]
struct Plain {
    id: u32,
    position: [f32; 3],
}

#[derive(Relayout, Debug, PartialEq)]
#[relayout(revision = 4)]
struct Padded<T> {
    flag: bool,
    #[relayout(rename = "größe")]
    size: T,
    #[relayout(skip)]
    cache: u8,
    tail: u16,
}

#[derive(Relayout, Debug, PartialEq)]
struct Marker;

#[derive(Relayout, Debug, PartialEq, Eq, Hash)]
enum Key {
    Nothing,
    Number(i16),
    Named { name: String, rank: u8 },
}

#[derive(Relayout, Debug, PartialEq)]
enum Tree {
    Leaf(String),
    Link(Box<Tree>),
    Branches(Vec<Tree>),
}

#[derive(serde::Serialize, serde::Deserialize, Debug, PartialEq)]
enum Setting {
    Off,
    Level(i64, f32),
    Bound { keys: BTreeMap<String, Option<u8>> },
}

#[derive(Relayout, Debug, PartialEq)]
struct Adapted {
    #[relayout(with = relayout::Serde)]
    settings: Vec<Setting>,
    #[relayout(with = Vec<Option<Octets>>)]
    peers: Vec<Option<Ipv4Addr>>,
}

struct Octets;

impl Adapter<Ipv4Addr> for Octets {
    type Stored = [u8; 4];

    fn store(address: &Ipv4Addr, _: &Context<'_>) -> Result<[u8; 4]> {
        Ok(address.octets())
    }

    fn load(octets: [u8; 4], _: &Context<'_>) -> Result<Ipv4Addr> {
        Ok(octets.into())
    }
}

fn key(rng: &mut Rng) -> Key {
    match rng.u8(..3) {
        0 => Key::Nothing,
        1 => Key::Number(rng.i16(..)),
        _ => Key::Named { name: text(rng), rank: rng.u8(..) },
    }
}

fn tree(rng: &mut Rng, depth: u32) -> Tree {
    match rng.u32(..=depth.min(2)) {
        0 => Tree::Leaf(text(rng)),
        1 => Tree::Link(Box::new(tree(rng, depth - 1))),
        _ => Tree::Branches((0..rng.u8(..4)).map(|_| tree(rng, depth - 1)).collect()),
    }
}

fn adapted(rng: &mut Rng) -> Adapted {
    let keys = BTreeMap::from([(text(rng), rng.bool().then_some(7))]);
    Adapted {
        settings: vec![Setting::Off, Setting::Level(rng.i64(..), rng.f32()), Setting::Bound { keys }],
        peers: vec![None, Some(rng.u32(..).into())],
    }
}

/// What to do with each manager, so that one list of values serves every check.
enum Task<'a, 'w> {
    Write(&'a mut Writer<'w>, Compression),
    Check(&'a Archive<'a>),
    AssertLayout(&'a Path),
}

impl Task<'_, '_> {
    fn manager<T: Relayout + PartialEq + Debug>(&mut self, name: &str, value: T) {
        match self {
            Task::Write(writer, compression) => writer.add_compressed(name, &value, *compression).unwrap(),
            Task::Check(archive) => {
                assert!(archive.view::<T>(name).unwrap().is_in_place(), "`{name}` needs an upgrade");
                assert_eq!(archive.load::<T>(name).unwrap(), value, "{name}");
                assert_eq!(archive.value(name).unwrap().load::<T>().unwrap(), value, "{name}");
            }
            Task::AssertLayout(folder) => relayout::testing::assert_layout::<T>(folder.join(name)),
        }
    }

    fn rows<T: Relayout + PartialEq + Debug>(&mut self, name: &str, seed: u64, row: impl FnMut(&mut Rng) -> T) {
        self.manager::<Vec<T>>(name, several(seed, row));
    }

    fn run(mut self, seed: u64) {
        self.manager("unit", ());
        self.manager("tiles", Vec::from_iter((0..4000).map(|tile| (tile % (seed + 2)) as u16)));
        self.manager("long text", "a line of text ".repeat(seed as usize * 50));
        self.rows("unsigned", seed, |r| (r.u8(..), r.u16(..), r.u32(..), r.u64(..), r.u128(..), r.usize(..)));
        self.rows("signed", seed, |r| (r.i8(..), r.i16(..), r.i32(..), r.i64(..), r.i128(..), r.isize(..)));
        self.rows("scalars", seed, |r| (r.bool(), r.char(..), r.f32(), -r.f64(), Duration::from_nanos(r.u64(..))));
        self.rows("non-zero", seed, |r| (NonZero::new(r.u8(..3)), NonZero::new(r.i64(1..)).unwrap()));
        self.rows("text", seed, |r| {
            let pointers = (Box::<str>::from(text(r)), Rc::<str>::from(text(r)), Arc::<str>::from(text(r)));
            (text(r), pointers, Cow::<str>::Owned(text(r)), PathBuf::from(text(r)))
        });
        self.rows("wrappers", seed, |r| {
            (Cell::new(r.u8(..)), RefCell::new(text(r)), Reverse(r.i16(..)), Wrapping(r.u32(..)), Saturating(r.i8(..)))
        });
        self.rows("pointers", seed, |r| (Box::new(r.u128(..)), Rc::new(text(r)), Arc::new(Box::new(r.u8(..)))));
        self.rows("options", seed, |r| {
            let result = if r.bool() { Ok(r.u8(..)) } else { Err(text(r)) };
            (r.bool().then(|| r.bool().then(|| r.u64(..))), result)
        });
        self.rows("ranges", seed, |r| (r.u8(..)..9, 1..=r.u32(..), r.i16(..).., ..r.f32(), ..=r.u64(..), ..));
        self.rows("arrays", seed, |r| ([[r.u16(..), 1], [2, 3]], [text(r), text(r)], [0u64; 0]));
        self.rows("plain", seed, |r| Plain { id: r.u32(..), position: [r.f32(), r.f32(), f32::INFINITY] });
        self.rows("padded", seed, |r| Padded { flag: r.bool(), size: r.u128(..), cache: 0, tail: r.u16(..) });
        self.rows("empty rows", seed, |_| (Marker, PhantomData::<u8>));
        self.rows("entities", seed, |r| EntityId { index: r.u32(..), generation: r.u32(..) });
        self.rows("enums", seed, key);
        self.rows("trees", seed, |r| tree(r, 5));
        self.rows("adapters", seed, adapted);
        self.manager::<VecDeque<_>>("deque", several(seed, text));
        self.manager::<Box<[Arc<[u8]>]>>("slices", several(seed, |r| text(r).into_bytes().into()));
        self.manager::<HashSet<_>>("hash set", several(seed, key));
        self.manager::<BTreeSet<_>>("tree set", several(seed, |r| (r.i8(-2..2), Reverse(r.char(..)))));
        self.manager::<HashMap<_, _>>("hash map", several(seed, |r| (text(r), tree(r, 2))));
        self.manager::<BTreeMap<_, _>>("tree map", several(seed, |r| (r.i64(..), text(r))));
        self.manager::<IndexSet<_, RandomState>>("index set", several(seed, |r| r.i32(..)));
        self.manager::<IndexMap<_, _, RandomState>>("index map", several(seed, |r| (text(r), r.u16(..))));
        self.manager::<SmallVec<[_; 4]>>("small vec", several(seed, |r| uuid::Uuid::from_u128(r.u128(..))));
        self.rows("glam", seed, |r| {
            let vector = Vec3::new(r.f32(), r.f32(), r.f32());
            let vectors =
                (vector, Vec3A::from(vector), DVec2::splat(r.f64()), U16Vec4::Y, BVec3::new(true, false, true));
            (vectors, Quat::from_rotation_x(r.f32()), Mat4::from_scale(vector), Affine3A::from_translation(vector))
        });
    }
}

/// Writes the archive of a seed. Every fourth one has no checksums.
pub fn write(seed: u64, compression: &str) -> Vec<u8> {
    let mut writer = Writer::new().checksums(seed % 4 != 3);
    Task::Write(&mut writer, crate::compression(compression)).run(seed);
    writer.finish().unwrap().to_vec()
}

/// Panics unless the archive holds the values of the seed, and was really compressed as named.
pub fn check(seed: u64, compression: &str, bytes: &[u8]) {
    let archive = verified(bytes);
    assert_eq!(archive.manager("tiles").unwrap().compression(), Some(compression));
    Task::Check(&archive).run(seed);
}

/// Copies each manager to a new archive, as a build that knows none of their types would.
pub fn copy(bytes: &[u8]) -> Vec<u8> {
    written(|writer| writer.keep_rest(&verified(bytes)))
}

/// Writes the archive of a seed through the writer that streams to a file.
pub fn write_file(seed: u64, path: &Path) {
    let mut writer = Writer::create(path).unwrap();
    Task::Write(&mut writer, Compression::None).run(seed);
    writer.finish().unwrap();
}

/// Panics unless the file holds the values of the seed.
pub fn check_file(seed: u64, path: &Path) {
    Task::Check(&Archive::open(path).unwrap()).run(seed);
}

/// Compares the layout of each manager with its snapshot in the folder.
pub fn assert_layouts(folder: &Path) {
    Task::AssertLayout(folder).run(0);
}
