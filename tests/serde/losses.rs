//! What a type inside the `Serde` adapter drops is in the report.

use std::collections::{BTreeMap, HashMap, HashSet};

use relayout::{Adapter, Archive, AsIs, Context, FromSerde, Policy, Registry, Relayout, Result, Serde, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Adapted, Plain, changes, upgrade};

/// The changes from loading one serde type as another. `Strict` must fail exactly if one is a loss.
#[track_caller]
fn losses<New: Serialize + DeserializeOwned + 'static>(
    old: impl Serialize + DeserializeOwned + 'static,
) -> Vec<String> {
    let old = Adapted::new(old);
    let (_, report) = upgrade::<Adapted<New>>(&old, Policy::Standard).unwrap();
    assert_eq!(upgrade::<Adapted<New>>(&old, Policy::Strict).is_err(), report.has_loss());
    changes(&report)
}

const NONE: [&str; 0] = [];
const PURSE: Purse = Purse { gold: 1, gems: 40 };

foreign! {
    #[derive(Clone, Eq, Hash)]
    struct Purse { gold: u32, gems: u32 }
    #[derive(Clone, Eq, Hash, Default)]
    struct Smaller { gold: u32 }
    struct Renamed { gold: u32, #[serde(alias = "gems")] jewels: u64, #[serde(default)] keys: u8 }
    #[serde(tag = "kind")]
    enum Tagged<T> { Held { purse: T }, Inline(T) }
    struct Flat<T> { id: u8, #[serde(flatten)] rest: T }
}

#[test]
fn a_dropped_field_is_a_loss_at_its_path() {
    assert_eq!(losses::<Smaller>(PURSE), ["LOSS value.gems: removed x1"]);
    assert_eq!(losses::<Vec<Option<Smaller>>>(vec![Some(PURSE), None, Some(PURSE)]), ["LOSS value[].gems: removed x2"]);
    let by_name = HashMap::from([("a".to_owned(), PURSE), ("b".to_owned(), PURSE)]);
    assert_eq!(losses::<HashMap<String, Smaller>>(by_name), ["LOSS value[].value.gems: removed x2"]);
    assert_eq!(losses::<Result<Smaller, ()>>(Ok::<_, ()>(PURSE)), ["LOSS value.Ok.gems: removed x1"]);
    assert_eq!(losses::<BTreeMap<u8, u8>>(BTreeMap::from([(1u8, 2u8)])), NONE);
    assert_eq!(losses::<Renamed>(PURSE), NONE);

    let error = upgrade::<Adapted<Smaller>>(&Adapted::new(PURSE), Policy::Strict).unwrap_err();
    assert_eq!(error.path(), "root.value.gems");
}

#[test]
fn a_field_dropped_from_the_key_of_a_map_is_a_loss() {
    let old = HashMap::from([(PURSE, 1u8)]);
    assert_eq!(losses::<HashMap<Smaller, u8>>(old), ["LOSS value[].key.gems: removed x1"]);
}

#[test]
fn a_dropped_field_is_found_in_what_serde_buffers() {
    foreign! {
        #[serde(untagged)]
        enum Untagged<T> { Count(u8), Purse(T) }
        struct Nested { gold: u32, inner: Purse }
        struct Swapped { gold: u32, #[serde(default)] keys: u32 }
        #[serde(tag = "kind")]
        enum Moved { Held { #[serde(alias = "purse")] bag: Smaller } }
    }
    assert_eq!(losses::<Tagged<Smaller>>(Tagged::Held { purse: PURSE }), ["LOSS value.purse.gems: removed x1"]);
    assert_eq!(losses::<Tagged<Smaller>>(Tagged::Inline(PURSE)), ["LOSS value.gems: removed x1"]);
    assert_eq!(losses::<Flat<Smaller>>(Flat { id: 1, rest: PURSE }), ["LOSS value.gems: removed x1"]);
    let mixed = vec![Untagged::Purse(PURSE), Untagged::Count(1), Untagged::Purse(PURSE)];
    assert_eq!(losses::<Vec<Untagged<Smaller>>>(mixed), ["LOSS value[].gems: removed x2"]);
    // A new field that happens to have the dropped one's value is no rename.
    assert_eq!(losses::<Tagged<Swapped>>(Tagged::Inline(Purse { gold: 1, gems: 0 })), ["LOSS value.gems: removed x1"]);
    assert_eq!(losses::<Moved>(Tagged::Held { purse: PURSE }), ["LOSS value.purse.gems: removed x1"]);
    assert_eq!(
        losses::<Flat<Smaller>>(Flat { id: 1, rest: Nested { gold: 1, inner: PURSE } }),
        ["LOSS value.inner: removed x1"]
    );
}

#[test]
fn what_is_read_or_left_out_on_purpose_is_no_loss() {
    foreign! {
        struct Sparse { gold: u32, #[serde(skip_serializing_if = "is_forty")] gems: u32 }
        struct Cached { gold: u32, #[serde(skip_deserializing)] gems: u32 }
        #[serde(tag = "type")]
        struct Labelled { ids: HashSet<u32> }
        #[serde(untagged)]
        enum Versions { Old(Purse), New { worth: u32 } }
        #[serde(from = "Versions")]
        struct Worth { worth: u32 }
    }
    fn is_forty(gems: &u32) -> bool {
        *gems == 40
    }
    impl From<Versions> for Worth {
        fn from(stored: Versions) -> Worth {
            match stored {
                Versions::Old(Purse { gold, gems }) => Worth { worth: gold + gems },
                Versions::New { worth } => Worth { worth },
            }
        }
    }
    assert_eq!(losses::<Tagged<Renamed>>(Tagged::Inline(PURSE)), NONE);
    assert_eq!(losses::<Flat<Sparse>>(Flat { id: 1, rest: PURSE }), NONE);
    assert_eq!(losses::<Cached>(PURSE), ["value.gems: removed x1"]);
    assert_eq!(losses::<Cached>(Cached { gold: 1, gems: 0 }), NONE);
    assert_eq!(losses::<Worth>(PURSE), NONE);
    assert_eq!(losses::<Labelled>(Labelled { ids: HashSet::from_iter(0..50) }), NONE);
    let rest = HashMap::<_, _>::from_iter((0..50).map(|key| (format!("key {key}"), PURSE)));
    assert_eq!(losses::<Flat<HashMap<String, Purse>>>(Flat { id: 1, rest }), NONE);
}

#[test]
fn rounding_a_repeat_in_a_set_and_a_replaced_variant_are_losses() {
    foreign! {
        enum Old { Sword, Wand }
        enum New { #[serde(alias = "Sword")] Blade, #[serde(other)] Junk }
    }
    assert_eq!(losses::<Vec<f32>>(vec![0.5f64, 0.1]), ["LOSS value[]: rounded to the nearest f32 x1"]);
    assert_eq!(losses::<Vec<f64>>(vec![1, u64::MAX]), ["LOSS value[]: rounded to the nearest f64 x1"]);
    assert_eq!(losses::<HashSet<u8>>(vec![2u8, 1, 2, 2]), ["LOSS value[]: duplicate elements dropped x2"]);
    assert_eq!(losses::<HashSet<u8>>(vec![2u8, 1]), NONE);
    assert_eq!(
        losses::<Vec<New>>(vec![Old::Sword, Old::Wand]),
        ["LOSS value[]: removed variant `Wand` replaced by `Junk` x1"]
    );
}

#[test]
fn keys_that_become_equal_are_a_loss() {
    foreign! {
        #[derive(Eq, PartialOrd, Ord, Hash)]
        enum Old { Wood, Plank, Stone }
        #[derive(Eq, PartialOrd, Ord, Hash)]
        enum New { #[serde(alias = "Plank")] Wood, Stone }
    }
    const MERGED: [&str; 1] = ["LOSS value[]: duplicate elements dropped x1"];
    let stock = || BTreeMap::from([(Old::Wood, 50u32), (Old::Plank, 6), (Old::Stone, 1)]);
    assert_eq!(losses::<BTreeMap<New, u32>>(stock()), MERGED);
    assert_eq!(losses::<HashMap<New, u32>>(stock()), MERGED);
    assert_eq!(losses::<HashMap<Old, u32>>(stock()), NONE);
    assert_eq!(losses::<HashSet<(u8, New)>>(vec![(1, Old::Wood), (1, Old::Plank), (2, Old::Plank)]), MERGED);
    assert_eq!(losses::<HashSet<New>>(vec![Old::Stone, Old::Plank, Old::Stone]), MERGED);
    assert_eq!(losses::<BTreeMap<New, u32>>(BTreeMap::from([(Old::Plank, 6), (Old::Stone, 1)])), NONE);
}

#[test]
fn a_number_that_is_read_as_a_variant_is_a_loss() {
    foreign! {
        enum Tile { Grass = 1, Water = 2 }
        #[derive(Clone)]
        #[serde(into = "u8")]
        enum Numbered { Grass, Water }
    }
    impl From<Numbered> for u8 {
        fn from(tile: Numbered) -> u8 {
            tile as u8
        }
    }
    assert_eq!(losses::<Tile>(1u8), ["LOSS value: removed variant `1` replaced by `Water` x1"]);
    assert!(upgrade::<Adapted<Tile>>(&Plain::new(1u8), Policy::Strict).is_err());
    assert_eq!(losses::<Vec<Numbered>>(vec![Numbered::Grass, Numbered::Water]), NONE);
}

#[test]
fn an_error_names_the_path_inside_the_adapter() {
    foreign! {
        struct Small { gold: u32, gems: bool }
    }
    let error = upgrade::<Adapted<Vec<Small>>>(&Adapted::new(vec![PURSE]), Policy::Standard).unwrap_err();
    assert_eq!(error.path(), "root.value[0].gems");
    let error = upgrade::<Adapted<u128>>(&Adapted::new(-1i8), Policy::Standard).unwrap_err();
    assert_eq!(error.to_string(), "root.value: -1 does not fit in u128");
}

#[test]
fn nested_adapters_give_the_whole_path() {
    /// An adapter of the user's that calls `Serde`.
    enum Delegate {}
    impl<T: Serialize + DeserializeOwned> Adapter<T> for Delegate {
        type Stored = <Serde as Adapter<T>>::Stored;
        fn store(value: &T, context: &Context<'_>) -> Result<Self::Stored> {
            Serde::store(value, context)
        }
        fn load(stored: Self::Stored, context: &Context<'_>) -> Result<T> {
            Serde::load(stored, context)
        }
    }
    #[derive(Relayout)]
    #[relayout(bound = "")]
    struct Bank<T: Serialize + DeserializeOwned + 'static> {
        #[relayout(with = Vec<Option<Serde>>)]
        list: Vec<Option<T>>,
        #[relayout(with = BTreeMap<AsIs, (Serde, Delegate)>)]
        map: BTreeMap<u8, (Purse, T)>,
        boxed: Option<Box<Bank<T>>>,
    }
    let bank = |boxed| Bank { list: vec![Some(PURSE); 3], map: BTreeMap::from([(1, (PURSE, PURSE))]), boxed };
    let (_, report) = upgrade::<Bank<Smaller>>(&bank(Some(Box::new(bank(None)))), Policy::Standard).unwrap();
    assert_eq!(changes(&report), ["LOSS list[].gems: removed x6", "LOSS map[].value.1.gems: removed x2"]);
}

#[test]
fn every_way_of_loading_sees_the_loss() {
    type New = Vec<Adapted<Smaller>>;
    let rows = || Vec::from_iter((0..9).map(|_| Adapted::new(PURSE)));
    let expected = ["LOSS [].value.gems: removed x9"];
    let archive = Archive::from_owned(relayout::to_bytes(&rows()).unwrap()).unwrap();
    assert_eq!(changes(&archive.load_into("root", &mut New::new()).unwrap()), expected);
    let value = archive.value("root").unwrap();
    assert_eq!(changes(&value.load_with::<New>(Policy::Standard).unwrap().1), expected);
    assert_eq!(changes(&FromSerde::new().load::<New>(serde_json::to_value(value).unwrap()).unwrap().1), expected);

    let strict = archive.policy(Policy::Strict);
    assert_eq!(strict.load::<New>("root").unwrap_err().path(), "root[0].value.gems");
    assert!(strict.load_into("root", &mut New::new()).is_err());
    assert!(strict.value("root").unwrap().load::<New>().is_err());

    let mut registry: Registry = Registry::new();
    registry.insert("root", Box::new(New::new())).unwrap();
    assert!(registry.restore(&strict).is_err());
    assert_eq!(changes(&registry.restore(&strict.policy(Policy::Standard)).unwrap()), expected);
}

#[test]
fn a_load_in_a_hook_sees_the_loss() {
    #[derive(Relayout)]
    struct Old {
        id: u8,
        held: Adapted<Purse>,
    }
    #[derive(Relayout)]
    struct New {
        id: u8,
        #[relayout(from_old = gold)]
        gold: u32,
    }
    fn gold(old: Value<'_>) -> Result<u32> {
        Ok(old.field("held")?.load::<Adapted<Smaller>>()?.value.gold)
    }
    let (new, report) = upgrade::<New>(&Old { id: 1, held: Adapted::new(PURSE) }, Policy::Standard).unwrap();
    assert_eq!(new.gold, 1);
    assert!(matches!(&Vec::from_iter(report.losses())[..], [loss] if loss.path.ends_with(".value.gems")), "{report}");
}

#[cfg(feature = "packet")]
#[test]
fn a_receiver_sees_the_loss() {
    use relayout::packet::{Config, Receiver, Sender};
    let mut sender = Sender::<Adapted<Purse>>::new(Config::default()).unwrap();
    sender.push(0, 1.0, &Adapted::new(PURSE)).unwrap();
    let packet = sender.flush(1200).next().unwrap();
    let mut receiver = Receiver::<Adapted<Smaller>>::new(Config::default()).unwrap();
    assert_eq!(receiver.receive(packet.bytes()).unwrap()[0].1.value.gold, 1);
    assert_eq!(changes(receiver.report()), ["LOSS [].value.gems: removed x1"]);
}

#[cfg(feature = "hecs-0_11")]
#[test]
fn a_world_sees_the_loss() {
    use relayout::ecs::{Unknown, hecs_0_11::Registry};
    let (mut old, mut new) = (Registry::new(), Registry::new());
    old.component::<Adapted<Purse>>("purse").unwrap();
    new.component::<Adapted<Smaller>>("purse").unwrap();
    let (mut world, mut writer) = (hecs_0_11::World::new(), relayout::Writer::new());
    world.spawn((Adapted::new(PURSE),));
    old.save(&mut world, &Unknown::default(), &mut writer).unwrap();
    let archive = Archive::from_owned(writer.finish().unwrap()).unwrap();
    assert!(new.load(&mut hecs_0_11::World::new(), &archive).is_ok());
    let error = new.load(&mut hecs_0_11::World::new(), &archive.policy(Policy::Strict)).map(drop).unwrap_err();
    assert!(error.path().ends_with("[0].value.gems"), "{error}");
}

#[test]
fn a_loss_in_a_value_that_is_given_up_is_not_counted() {
    stored! {
        #[derive(Default)]
        struct Inner { #[relayout(with = Serde)] purse: Smaller, level: std::ops::Range<u8>, mood: Mood }
        #[derive(Default)]
        enum Mood { #[default] Calm }
        struct OldInner { #[relayout(with = Serde)] purse: Purse, level: std::ops::Range<u8>, mood: u32 }
    }
    fn attempt(old: Value<'_>) -> Result<u8> {
        Ok(u8::from(old.field("value")?.load::<Inner>().is_ok()))
    }
    stored! {
        struct New { id: u8, #[relayout(from_old = attempt)] loaded: u8 }
    }
    let old = Plain::new(OldInner { purse: PURSE, level: 0..1, mood: 7 });
    let (new, report) = upgrade::<New>(&old, Policy::Standard).unwrap();
    assert_eq!((new.loaded, Vec::from_iter(report.losses().map(|loss| &*loss.path))), (0, vec!["root.value"]));
}

#[test]
fn an_unchanged_type_around_the_adapter_is_not_taken_for_an_edit() {
    stored! {
        struct Swapped { #[relayout(alias = "b")] a: u8, #[relayout(alias = "a")] b: u8, side: Side }
        enum Side { #[relayout(alias = "Right")] Left(Held), #[relayout(alias = "Left")] Right }
        struct Held(#[relayout(with = Serde)] Purse);
        #[relayout(revision = 2)]
        struct Wrapped(Option<Box<(Swapped,)>>, [Held; 1], BTreeMap<u8, Held>);
    }
    let swapped = Swapped { a: 1, b: 2, side: Side::Left(Held(PURSE)) };
    let old = Wrapped(Some(Box::new((swapped,))), [Held(PURSE)], BTreeMap::from([(1, Held(PURSE))]));
    let (new, report) = upgrade::<Wrapped>(&old, Policy::Strict).unwrap();
    assert_eq!((new, changes(&report)), (old, vec![]));
}
