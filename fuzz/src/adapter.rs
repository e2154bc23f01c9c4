//! The `Serde` adapter: kept on a type, kept on an edited type, moved, taken off, and put on.
//!
//! The input is a byte that picks the type, and the MessagePack that the adapter is to find.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::net::Ipv4Addr;
use std::time::Duration;

use relayout::{Archive, ErrorKind, Policy, Relayout, Result, Serde, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::forge::{NAME, budget, limits, take_apart};
use super::memory::{UPGRADE_OVERHEAD, within};
use super::observe::{POLICIES, assert_policies_agree, kind, print};
use super::slots::{self, Slots};

/// What a `Deserialize` here may allocate for each stored byte, which the memory limit does not cover.
/// serde buffers a value of one byte in 32, and the search for losses holds a second copy.
const DESERIALIZE_FACTOR: usize = 128;

/// A type that can be stored with the adapter and without it.
#[derive(Relayout, Serialize, Deserialize, Debug, Default)]
#[serde(default)]
struct Unit {
    id: u16,
    speed: f32,
    wide: i128,
    name: String,
    wait: Duration,
    cap: Option<Option<u8>>,
    orders: Vec<Order>,
    seen: BTreeMap<(char, u8), BTreeSet<i8>>,
    escort: Escort,
}

#[derive(Relayout, Serialize, Deserialize, Debug, Default)]
struct Escort(Option<Box<Unit>>);

#[derive(Relayout, Serialize, Deserialize, Debug)]
enum Order {
    Idle,
    Not(Box<Order>),
    Go([u8; 2], ()),
    Buy { gold: u64, gems: bool },
}

/// A [`Unit`] after edits inside the adapter, with each way in which serde can hide a loss.
#[derive(Serialize, Deserialize, Debug)]
struct Edited {
    #[serde(alias = "id")]
    number: f32,
    #[serde(default)]
    orders: Vec<EditedOrder>,
    seen: Option<BTreeMap<(char, u8), BTreeSet<i8>>>,
    escort: Option<Either>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Serialize, Deserialize, Debug)]
enum EditedOrder {
    Not(Box<EditedOrder>),
    Go([u8; 2], ()),
    Buy {
        gold: f64,
    },
    #[serde(other)]
    Other,
}

#[derive(Serialize, Deserialize, Debug)]
#[serde(untagged)]
enum Either {
    Named { name: String, cap: Option<Option<u8>> },
    Address(Ipv4Addr),
}

#[derive(Serialize, Deserialize, Debug)]
struct Rest {
    #[serde(alias = "name", default)]
    title: String,
}

/// A [`Unit`] after edits without the adapter, apart from on its orders.
#[derive(Relayout, Debug)]
struct Moved {
    #[relayout(alias = "id")]
    number: u8,
    #[relayout(from_old = pace)]
    pace: f64,
    #[relayout(with = Vec<Serde>)]
    orders: Vec<EditedOrder>,
    #[relayout(with = Serde, default)]
    cap: Option<Option<u8>>,
    escort: Option<Box<Moved>>,
}

fn pace(old: Value<'_>) -> Result<f64> {
    old.field("speed")?.load()
}

#[derive(Relayout, Debug)]
struct Plain<T> {
    value: T,
}

#[derive(Relayout, Debug)]
struct Adapted<T: Serialize + DeserializeOwned + 'static> {
    #[relayout(with = Serde)]
    value: T,
}

#[derive(Relayout, Debug)]
struct EachAdapted {
    #[relayout(with = Vec<Serde>)]
    value: Vec<Edited>,
}

/// The struct that the adapter stores.
#[derive(Relayout)]
struct Stored {
    message_pack: Vec<u8>,
}

const CHECKS: [fn(&Archive<'_>); 6] = [
    |archive| load::<Adapted<Vec<Unit>>>(archive).into_iter().for_each(|units| assert_survives_both_edits(&units)),
    |archive| load::<Adapted<Vec<Edited>>>(archive).into_iter().for_each(|edited| assert_comes_back(&edited)),
    |archive| drop(load::<Plain<Vec<Unit>>>(archive)),
    |archive| drop(load::<Plain<Vec<Moved>>>(archive)),
    |archive| drop(load::<EachAdapted>(archive)),
    |archive| drop(load::<Plain<Slots<u64>>>(archive)),
];

/// Checks one input.
pub fn run(input: &[u8]) {
    let Some((&choice, message_pack)) = input.split_first() else { return };
    let archive = save(&Plain { value: Stored { message_pack: message_pack.into() } }).expect("bytes cannot be saved");
    CHECKS[usize::from(choice) % CHECKS.len()](&archive.limits(limits()));
}

/// Puts the adapter on whatever a forged archive holds. It is one of the types of the upgrade target.
pub fn put_on(archive: Archive<'_>, _: &[u8]) {
    load::<Adapted<Vec<Edited>>>(&archive);
}

fn save(value: &impl Relayout) -> Result<Archive<'static>> {
    Archive::from_owned(relayout::to_bytes(value)?)
}

/// Loads under each policy, and returns what the most lenient one gave.
fn load<T: Relayout + Debug>(archive: &Archive<'_>) -> Option<T> {
    // A document has a schema, a plan and a report of its own.
    let stored = archive.manager(NAME).map_or(0, |manager| manager.unpacked_len().min(32 << 10) as usize);
    let limit = budget(archive) + 2 * UPGRADE_OVERHEAD + DESERIALIZE_FACTOR * stored;
    let loads = POLICIES.map(|policy| within(limit, || archive.load_with::<T>(NAME, policy)));
    assert_policies_agree(loads.each_ref().map(|loaded| match loaded {
        Ok((value, report)) => {
            print(format_args!("{report}"));
            (Ok(print(format_args!("{value:?}"))), report.has_loss())
        }
        Err(error) => (Err(kind(error)), false),
    }));
    let [.., lenient] = loads;
    lenient.ok().map(|(value, _)| value)
}

/// Loads with no loss, and asserts that a `part` of the result prints as `expected`.
#[track_caller]
fn reload<T: Relayout>(archive: &Archive<'_>, part: fn(&T) -> &dyn Debug, expected: &dyn Debug) -> T {
    let (loaded, _) = archive.load_with::<T>(NAME, Policy::Strict).expect("what was saved does not load");
    assert_eq!(format!("{:?}", part(&loaded)), format!("{expected:?}"));
    loaded
}

fn assert_comes_back<T: Serialize + DeserializeOwned + Debug>(adapted: &Adapted<T>) {
    match save(adapted) {
        Ok(archive) => drop(reload::<Adapted<T>>(&archive, |loaded| &loaded.value, &adapted.value)),
        // A value may grow past the limit on nesting when it gains the fields that were not stored.
        Err(error) => assert_eq!(kind(&error), ErrorKind::Limit, "{error}"),
    }
}

fn assert_survives_both_edits(units: &Adapted<Vec<Unit>>) {
    assert_comes_back(units);
    let Ok(archive) = save(units) else { return };
    let plain = reload::<Plain<Vec<Unit>>>(&archive, |loaded| &loaded.value, &units.value);
    let archive = save(&plain).expect("a plain value cannot be saved");
    reload::<Adapted<Vec<Unit>>>(&archive, |loaded| &loaded.value, &units.value);
}

fn samples() -> [Vec<Unit>; 3] {
    let orders = || {
        vec![Order::Not(Box::new(Order::Idle)), Order::Go([1, 200], ()), Order::Buy { gold: 1 << 60 | 1, gems: true }]
    };
    let escort = |unit| Escort(Some(Box::new(unit)));
    let full = Unit {
        id: 300,
        speed: 0.1,
        wide: -5,
        name: "more than eight".into(),
        wait: Duration::new(1, 2),
        cap: Some(Some(7)),
        orders: orders(),
        seen: BTreeMap::from([(('é', 1), BTreeSet::from([-1, 2]))]),
        escort: escort(Unit::default()),
    };
    let marked = Unit { cap: Some(None), orders: orders(), ..Unit::default() };
    [vec![full], vec![Unit::default(), Unit { escort: escort(marked), ..Unit::default() }], vec![]]
}

/// What the adapter stores for some units, in each encoding, for each type.
pub fn seeds() -> Vec<Vec<u8>> {
    let stored = |value| save(&Adapted { value })?.load::<Plain<Stored>>(NAME);
    let mut stored = Vec::from(samples().map(|units| stored(units).expect("no seed").value.message_pack));
    stored.push(b"\xc1\x02\x91\x82\xa2id\x01\xa6escort\xa810.0.0.1".into());
    let slots = save(&Adapted { value: slots::sample() }).and_then(|archive| archive.load::<Plain<Stored>>(NAME));
    stored.push(slots.expect("no seed").value.message_pack);
    let of = |choice| stored.iter().map(move |bytes| [&[choice], &bytes[..]].concat());
    (0..CHECKS.len() as u8).flat_map(of).collect()
}

/// The mode, schema and content of some units that were stored without the adapter.
pub fn plain_seeds() -> Vec<Vec<u8>> {
    let parts = samples().map(|value| take_apart(&Plain { value }, 0).expect("a seed cannot be written"));
    parts.map(|(mode, schema, content)| [vec![mode], schema, content].concat()).into()
}
