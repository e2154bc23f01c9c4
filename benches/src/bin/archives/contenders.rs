//! How each library saves and loads, in its fastest honest set-up.

use relayout::{Archive, Bytes, Relayout};
pub use relayout_bench::ours::{OURS as CHECKED, add_our_load, add_our_load_into, add_our_save, save};
use relayout_bench::wincode_setup::Wincode;
use relayout_bench::{Race, Results};
use rkyv::api::high::{HighDeserializer, HighSerializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor::Failure;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;

pub const PEERS: &[&str] = &["rkyv", "savefile", "bitcode", "wincode", "MessagePack"];
pub const UNCHECKED: &str = "relayout, no checksum";

/// A type that every contender can store.
pub trait Storable:
    PartialEq
    + Relayout
    + rkyv::Archive<
        Archived: rkyv::Deserialize<Self, HighDeserializer<Failure>> + for<'a> CheckBytes<HighValidator<'a, Failure>>,
    > + for<'a> rkyv::Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, Failure>>
    + savefile::Serialize
    + savefile::Deserialize
    + bitcode::Encode
    + bitcode::DecodeOwned
    + wincode::SchemaWrite<Wincode, Src = Self>
    + wincode::SchemaReadOwned<Wincode, Dst = Self>
    + serde::Serialize
    + serde::de::DeserializeOwned
{
}

impl Storable for Vec<relayout_bench::workloads::Transform> {}
impl Storable for Vec<relayout_bench::workloads::Actor> {}

/// One value as each contender stores it.
pub struct Saved {
    pub checked: Bytes,
    pub unchecked: Bytes,
    pub rkyv: AlignedVec,
    pub savefile: Vec<u8>,
    pub bitcode: Vec<u8>,
    pub wincode: Vec<u8>,
    pub message_pack: Vec<u8>,
}

impl Saved {
    pub fn new<T: Storable>(value: &T) -> Saved {
        let mut savefile = Vec::new();
        savefile::save_noschema(&mut savefile, 0, value).unwrap();
        Saved {
            checked: save(Bytes::new(), value, true),
            unchecked: save(Bytes::new(), value, false),
            rkyv: rkyv::to_bytes::<Failure>(value).unwrap(),
            savefile,
            bitcode: bitcode::encode(value),
            wincode: wincode::config::serialize(value, Wincode::new()).unwrap(),
            message_pack: rmp_serde::to_vec_named(value).unwrap(),
        }
    }

    /// Each contender's bytes, by its name.
    pub fn all(&self) -> [(&'static str, &[u8]); 6] {
        [
            (CHECKED, &self.checked),
            ("rkyv", &self.rkyv),
            ("savefile", &self.savefile),
            ("bitcode", &self.bitcode),
            ("wincode", &self.wincode),
            ("MessagePack", &self.message_pack),
        ]
    }

    /// Our two archives, by the name of their contender.
    pub fn ours(&self) -> [(&'static str, &Bytes); 2] {
        [(CHECKED, &self.checked), (UNCHECKED, &self.unchecked)]
    }
}

/// Every contender, saving into a buffer that it reuses.
pub fn add_saves<'a, T: Storable>(race: &mut Race<'a>, value: &'a T, saved: &'a Saved) {
    add_our_save(race, CHECKED, value, true);
    add_our_save(race, UNCHECKED, value, false);
    let rkyv = |buffer: &mut AlignedVec| {
        buffer.clear();
        *buffer = rkyv::api::high::to_bytes_in::<_, Failure>(value, std::mem::take(buffer)).unwrap();
    };
    race.add_reusing("rkyv", AlignedVec::new(), rkyv, move |buffer, ()| {
        rkyv::from_bytes::<T, Failure>(buffer).unwrap() == *value
    });
    let savefile = |buffer: &mut Vec<u8>| {
        buffer.clear();
        savefile::save_noschema(buffer, 0, value).unwrap();
    };
    race.add_reusing("savefile", Vec::new(), savefile, move |buffer, ()| {
        savefile::load_noschema::<T>(&mut &buffer[..], 0).unwrap() == *value
    });
    race.add_reusing(
        "bitcode",
        bitcode::Buffer::new(),
        |buffer| buffer.encode(value).len(),
        |_, len| *len == saved.bitcode.len(),
    );
    let wincode =
        |buffer: &mut Vec<u8>| wincode::config::serialize_into(&mut buffer[..], value, Wincode::new()).unwrap();
    race.add_reusing("wincode", vec![0; saved.wincode.len()], wincode, |buffer, ()| *buffer == saved.wincode);
    let message_pack = |buffer: &mut Vec<u8>| {
        buffer.clear();
        rmp_serde::encode::write_named(buffer, value).unwrap();
    };
    race.add_reusing("MessagePack", Vec::new(), message_pack, |buffer, ()| *buffer == saved.message_pack);
}

/// Every contender, validating and loading into a new value.
pub fn add_loads<'a, T: Storable>(race: &mut Race<'a>, value: &'a T, saved: &'a Saved) {
    let is_right = move |loaded: &T| loaded == value;
    saved.ours().into_iter().for_each(|(name, bytes)| add_our_load(race, name, bytes, value));
    race.add("rkyv", || rkyv::from_bytes::<T, Failure>(&saved.rkyv).unwrap(), is_right);
    race.add("savefile", || savefile::load_noschema(&mut &saved.savefile[..], 0).unwrap(), is_right);
    race.add_reusing(
        "bitcode",
        bitcode::Buffer::new(),
        |buffer| buffer.decode(&saved.bitcode).unwrap(),
        move |_, loaded| is_right(loaded),
    );
    race.add("wincode", || wincode::config::deserialize(&saved.wincode, Wincode::new()).unwrap(), is_right);
    race.add("MessagePack", || rmp_serde::from_slice(&saved.message_pack).unwrap(), is_right);
}

/// Runs the races of saving, of validating for a view, and of loading.
pub fn save_view_load<T: Storable>(name: &str, value: &T, repeats: u32) -> [Results; 3] {
    let saved = Saved::new(value);
    let [mut save, mut view, mut load] =
        ["save", "validate for a view", "load"].map(|work| Race::new(format!("{name}: {work}")).repeats(repeats));
    add_saves(&mut save, value, &saved);
    for (name, bytes) in saved.ours() {
        view.add(
            name,
            || Archive::from_bytes(bytes).unwrap().view::<T>("root").is_ok_and(|view| view.is_in_place()),
            |ok| *ok,
        );
    }
    view.add("rkyv", || rkyv::access::<rkyv::Archived<T>, Failure>(&saved.rkyv).is_ok(), |ok| *ok);
    add_loads(&mut load, value, &saved);
    [save, view, load].map(Race::run)
}
