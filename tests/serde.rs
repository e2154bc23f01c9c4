//! Stored values to serde formats, documents back to types, and the `Serde` adapter.

#[path = "common/sample.rs"]
mod sample;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::atomic::{AtomicU32, Ordering};

use relayout::{
    Action, Adapter, Archive, Context, Error, ErrorKind, FromSerde, Limits, Policy, Relayout, Report, Result, Value,
};
use sample::{Order, Sample, Tree, expected_json, sample};
use serde_json::json;

macro_rules! stored {
    ($($item:item)*) => { $(#[derive(Relayout, Debug, PartialEq)] $item)* };
}

/// Types that have only serde's traits.
macro_rules! foreign {
    ($($item:item)*) => { $(#[derive(Serialize, Deserialize, Debug, PartialEq)] $item)* };
}

/// Types that can be stored with the `Serde` adapter and without it.
macro_rules! both {
    ($($item:item)*) => { $(#[derive(Relayout, Serialize, Deserialize, Debug, PartialEq)] $item)* };
}

#[path = "serde/losses.rs"]
mod losses;
#[path = "serde/revisions.rs"]
mod revisions;
#[path = "serde/storing.rs"]
mod storing;
#[path = "serde/switching.rs"]
mod switching;

stored! {
    struct Plain<T> { id: u8, value: T }
    struct Adapted<T: serde::Serialize + serde::de::DeserializeOwned + 'static> {
        id: u8,
        #[relayout(with = relayout::Serde)]
        value: T,
    }
}

impl<T> Plain<T> {
    fn new(value: T) -> Self {
        Plain { id: 1, value }
    }
}

impl<T: serde::Serialize + serde::de::DeserializeOwned> Adapted<T> {
    fn new(value: T) -> Self {
        Adapted { id: 1, value }
    }
}

fn upgrade<New: Relayout>(old: &impl Relayout, policy: Policy) -> Result<(New, Report)> {
    Archive::from_owned(relayout::to_bytes(old)?)?.load_with("root", policy)
}

/// The changes in short and in order, with their paths from the root.
fn changes(report: &Report) -> Vec<String> {
    let mut lines = Vec::from_iter(report.changes().iter().map(|change| {
        let (loss, action) = (if change.is_loss { "LOSS " } else { "" }, change.action.to_string());
        let path = change.path.trim_start_matches("root").trim_start_matches('.');
        format!("{loss}{path}: {} x{}", action.split(',').next().unwrap(), change.count)
    }));
    lines.sort();
    lines
}

/// The JSON and the MessagePack of a value's stored form.
fn dumps(value: &impl Relayout) -> (String, Vec<u8>) {
    let bytes = relayout::to_bytes(value).unwrap();
    let archive = Archive::from_bytes(&bytes).unwrap();
    let stored = archive.value("root").unwrap();
    (serde_json::to_string(&stored).unwrap(), rmp_serde::to_vec(&stored).unwrap())
}

fn from_json<T: Relayout>(json: &str) -> Result<T> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    deserializer.disable_recursion_limit();
    relayout::from_serde(&mut deserializer)
}

fn from_message_pack<T: Relayout>(bytes: &[u8]) -> Result<T> {
    relayout::from_serde(&mut rmp_serde::Deserializer::new(bytes))
}

/// Checks that both dumps load back to the same bits, and returns the JSON.
#[track_caller]
fn round_trip<T: Relayout>(value: &T) -> String {
    let (json, packed) = dumps(value);
    for loaded in [from_json::<T>(&json), from_message_pack(&packed)] {
        assert!(relayout::to_bytes(&loaded.unwrap()).unwrap() == relayout::to_bytes(value).unwrap(), "{json}");
    }
    json
}

#[track_caller]
fn refusal<T: Relayout + Debug>(json: &str) -> String {
    let error = from_json::<T>(json).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incompatible, "{error}");
    error.to_string()
}

#[test]
fn every_kind_is_written_as_serde_json_writes_it_and_loads_back() {
    let json = round_trip(&sample());
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap(), expected_json());
    assert_eq!(from_json::<Sample>(&json).unwrap(), sample());
    round_trip(&Box::new(Some(Box::new(()))));
    round_trip(&(Some(sample::Marker), Some(std::cell::Cell::new(None::<u8>)), 1u8.., ..=2u8, ..));
    #[cfg(feature = "indexmap-2")]
    {
        let ordered = indexmap::IndexMap::<_, u8, std::hash::RandomState>::from_iter([('z', 1), ('a', 2)]);
        assert_eq!(round_trip(&ordered), r#"{"z":1,"a":2}"#);
    }
}

#[test]
fn a_nan_keeps_its_bits() {
    let narrow = [0x7fc0_0000, 0xffc0_0000, 0x7f80_0001].map(f32::from_bits);
    let wide = [0x7ff8_0000_0000_0000, 0x7ff0_0000_0000_0abc].map(f64::from_bits);
    let expected = r#"[["NaN","NaN:0xffc00000","NaN:0x7f800001"],["NaN","NaN:0x7ff0000000000abc"]]"#;
    assert_eq!(round_trip(&(narrow, wide)), expected);
    assert_eq!(refusal::<f32>(r#""NaN:0x1""#), r#"expected f32, and found the string "NaN:0x1""#);
}

#[test]
fn what_serde_itself_writes_loads() {
    let map = BTreeMap::from([(-1i8, BTreeMap::from([(true, 7u128)]))]);
    assert_eq!(from_json::<BTreeMap<i8, BTreeMap<bool, u128>>>(&serde_json::to_string(&map).unwrap()).unwrap(), map);
    let orders = sample().orders;
    assert_eq!(from_message_pack::<Vec<Order>>(&rmp_serde::to_vec(&orders).unwrap()).unwrap(), orders);
}

static NEXT_ID: AtomicU32 = AtomicU32::new(100);

stored! {
    struct Actor {
        #[relayout(alias = "hp")]
        health: u16,
        #[relayout(default = NEXT_ID.fetch_add(1, Ordering::Relaxed))]
        id: u32,
        #[relayout(default = Some(3))]
        leader: Option<u8>,
        #[relayout(skip)]
        cache: u8,
        job: Job,
    }
    enum Job {
        #[relayout(other)]
        Idle,
        #[relayout(alias = "Chop")]
        Cut { #[relayout(default = 2)] trees: u8, #[relayout(default = "axe".into())] tool: String },
    }
    struct Point { #[relayout(default)] x: u8, #[relayout(default = 9)] y: u64 }
}

#[test]
fn each_row_takes_the_defaults_and_aliases_that_it_needs() {
    let json = json!([
        {"hp": 1, "job": "Idle"},
        {"health": 2, "id": 7, "leader": null, "job": {"Cut": {"tool": "a long handled saw"}}},
        {"job": {"Cut": {"trees": 5}}, "health": 3},
        {"health": 4, "id": 8, "leader": 1, "job": "Chop"},
        {"health": 5, "id": 9, "leader": 1, "job": {"Fish": [1, 2]}},
    ]);
    let (actors, report) = FromSerde::new().load::<Vec<Actor>>(&json).unwrap();
    let actor = |health, id, leader, job| Actor { health, id, leader, cache: 0, job };
    let cut = |trees, tool: &str| Job::Cut { trees, tool: tool.into() };
    let expected = [
        actor(1, 100, Some(3), Job::Idle),
        actor(2, 7, None, cut(2, "a long handled saw")),
        actor(3, 101, Some(3), cut(5, "axe")),
        actor(4, 8, Some(1), cut(2, "axe")),
        actor(5, 9, Some(1), Job::Idle),
    ];
    assert_eq!(actors, expected);
    let mut changes = Vec::from_iter(report.changes().iter().map(ToString::to_string));
    changes.sort();
    let expected = [
        "LOSS [].job: removed variant `Fish` replaced by `Idle` (1 value)",
        "[].health: renamed from `hp` (1 value)",
        "[].id: added, with its default (2 values)",
        "[].job.Cut.tool: added, with its default (2 values)",
        "[].job.Cut.trees: added, with its default (2 values)",
        "[].job.Cut: renamed from `Chop` (1 value)",
        "[].leader: added, with its default (2 values)",
    ];
    assert_eq!(changes, expected);
}

#[test]
fn rows_may_lack_any_of_their_fields() {
    // 512 sets of fields take the tag that tells them apart past one byte.
    stored! {
        #[derive(Default, Clone, serde::Serialize)]
        struct Row { a: u8, b: u128, c: String, d: Vec<u16>, e: Option<Box<Row>>, f: bool, g: u32, h: f64, i: i8 }
    }
    let inner = Some(Box::new(Row { a: 9, ..Row::default() }));
    let full = Row { a: 1, b: 2, c: "three and more".into(), d: vec![4], e: inner, f: true, g: 7, h: 8.5, i: -9 };
    let [full, empty] = [full, Row::default()].map(|row| serde_json::to_value(row).unwrap());
    for sets in [5, 256, 512] {
        let kept =
            |mask: usize| full.as_object().unwrap().iter().enumerate().filter(move |(bit, _)| mask >> bit & 1 == 1);
        let sparse = |mask| serde_json::Value::from_iter(kept(mask).map(|(_, (name, value))| (name, value.clone())));
        let rows: Vec<Row> = relayout::from_serde(serde_json::Value::from_iter((0..sets).map(sparse))).unwrap();
        assert_eq!(rows.len(), sets);
        for (mask, row) in rows.iter().enumerate() {
            let mut expected = empty.clone();
            kept(mask).for_each(|(_, (name, value))| expected[name] = value.clone());
            assert_eq!(serde_json::to_value(row).unwrap(), expected);
        }
    }
}

#[test]
fn a_missing_column_is_as_long_as_its_sibling() {
    stored! {
        struct Table { ids: Vec<u8>, #[relayout(len_of = ids)] ages: Vec<u16> }
    }
    let tables: Vec<Table> = from_json(r#"[{"ids": [1, 2]}, {"ids": [3], "ages": [4]}]"#).unwrap();
    assert_eq!(tables, [Table { ids: vec![1, 2], ages: vec![0, 0] }, Table { ids: vec![3], ages: vec![4] }]);
}

#[test]
fn a_misspelt_field_is_never_lost_silently() {
    let json = json!([{"x": 1, "y": 2}, {"x": 1, "why": 2}]);
    assert_eq!(refusal::<Vec<Point>>(&json.to_string()), "[1].why: Point has no such field; its fields: `x`, `y`");
    let (points, report) = FromSerde::new().load::<Vec<Point>>(&json).unwrap();
    assert_eq!(points[1], Point { x: 1, y: 9 });
    assert_eq!(Vec::from_iter(report.losses().map(|loss| (&*loss.path, &loss.action))), [("[].why", &Action::Removed)]);
    assert_eq!(FromSerde::new().policy(Policy::Strict).load::<Vec<Point>>(&json).unwrap_err().path(), "[1].why");
}

#[test]
fn an_error_names_the_path() {
    assert_eq!(refusal::<Vec<Point>>(r#"[{}, {"x": 300}]"#), "[1].x: 300 does not fit in u8");
    assert_eq!(refusal::<Point>(r#"{"x": 1.5}"#), "x: 1.5 does not fit in u8");
    assert_eq!(refusal::<Point>(r#"{"x": 1, "x": 2}"#), "x: this field is given twice");
    assert_eq!(refusal::<Order>(r#"{"Move": [1]}"#), "Move: expected a list of 2, and found a list of 1");
    assert_eq!(refusal::<f32>("1e39"), "1e39 does not fit in f32");
    assert_eq!(refusal::<char>(r#""\u001b[""#), r#"expected char, and found the string "\u{1b}[""#);
    assert!(refusal::<u128>("18446744073709551617").contains("not exact enough"));
    assert!(refusal::<Vec<Order>>(r#"["Idle", "Fly"]"#).starts_with("[1]: Order has no variant `Fly`"));
    assert!(refusal::<Actor>(r#"{"health": 1, "id": 1}"#).starts_with("job: this field is new"));
    assert!(refusal::<BTreeMap<u8, u8>>("[[1, 2], [1, 3]]").contains("keys became equal"));
    assert!(refusal::<Vec<u8>>("[1,").contains("line 1 column 3"));
    assert_eq!(from_json::<BTreeSet<u8>>("[3, 1]").unwrap(), BTreeSet::from([1, 3]));
}

#[test]
fn a_number_loads_however_a_tool_spells_it() {
    assert_eq!(from_json::<[f32; 3]>("[123456790, -123456790, 1e2]").unwrap(), [123456790.0, -123456790.0, 100.0]);
    assert_eq!(from_json::<[f64; 2]>("[12345678901234567000, 1E+300]").unwrap(), [1.2345678901234567e19, 1e300]);
    assert_eq!(from_json::<(u8, i32, f32)>("[5.0, -1e3, 0.10000000149011612]").unwrap(), (5, -1000, 0.1));
    assert_eq!(from_json::<(Vec<u8>, BTreeMap<char, u8>)>("[{}, []]").unwrap(), Default::default());
}

#[test]
fn an_error_names_the_slip_that_caused_it() {
    let twice = refusal::<BTreeMap<String, u8>>(r#"{"a": 1, "b": 2, "a": 3}"#);
    assert!(twice.starts_with(r#"the key "a" is given twice, in entries 0 and 2"#), "{twice}");
    assert!(refusal::<BTreeMap<i8, u8>>(r#"[[-1, 2], ["-1", 3]]"#).starts_with("the key -1 is given twice"));
    assert_eq!(refusal::<Order>(r#""idle""#), "Order has no variant `idle`; it is spelt `Idle`");
    assert!(refusal::<Order>(r#"{"Mvoe": [1, 2]}"#).starts_with("Order has no variant `Mvoe`; its variants: `Idle`, "));
    let quoted = r#"[0]: expected f32, and found the string "1.5"; this is a number in quotes, so remove them"#;
    assert_eq!(refusal::<Vec<f32>>(r#"["1.5"]"#), quoted);
    assert_eq!(refusal::<String>("12"), "expected String, and found 12; put it in quotes");
}

#[test]
fn safe_numbers_are_strings_only_where_an_f64_would_change_them() {
    let edge = 1i64 << 53;
    let value = ([edge - 1, edge, 1 - edge, -edge], u64::MAX, [0.0f32, -0.0], std::time::Duration::MAX);
    let archive = Archive::from_owned(relayout::to_bytes(&value).unwrap()).unwrap();
    let json = serde_json::to_value(archive.value("root").unwrap().with_safe_numbers()).unwrap();
    let (max, duration) = (u64::MAX.to_string(), json!({"secs": u64::MAX.to_string(), "nanos": 999_999_999}));
    assert_eq!(json, json!([[edge - 1, edge.to_string(), 1 - edge, (-edge).to_string()], max, [0.0, "-0"], duration]));
    let loaded: ([i64; 4], u64, [f32; 2], std::time::Duration) = relayout::from_serde(&json).unwrap();
    assert!(relayout::to_bytes(&loaded).unwrap()[..] == *archive.as_bytes());
}

#[test]
fn a_dump_is_not_migrated_again() {
    fn double(turn: &mut Turn, _: Value<'_>, _: u32) -> Result<()> {
        turn.angle *= 2;
        Ok(())
    }
    stored! {
        #[relayout(revision = 2, migrate = double)]
        struct Turn { angle: u8, #[relayout(default)] speed: u8 }
    }
    let turns: Vec<Turn> = from_json(r#"[{"angle": 1}, {"speed": 5, "angle": 2}]"#).unwrap();
    assert_eq!(turns, [Turn { angle: 1, speed: 0 }, Turn { angle: 2, speed: 5 }]);
}

#[test]
fn a_hook_reads_the_fields_that_the_type_lacks() {
    fn area(old: Value<'_>) -> Result<u32> {
        Ok(old.field("sides")?.load::<Vec<u32>>()?.iter().product())
    }
    stored! {
        struct Room { #[relayout(from_old = area)] area: u32 }
    }
    assert_eq!(
        from_json::<Vec<Room>>(r#"[{"sides": [2, 3]}, {"area": 5}]"#).unwrap(),
        [6, 5].map(|area| Room { area })
    );
    assert_eq!(
        refusal::<Room>(r#"{"area": 5, "hue": {"r": null}}"#),
        "hue: no field has this name, and no hook read it"
    );
}

#[test]
fn an_adapter_gets_the_context() {
    enum Scaled {}
    impl Adapter<u32> for Scaled {
        type Stored = u8;
        fn store(value: &u32, context: &Context<'_>) -> Result<u8> {
            u8::try_from(value / context.get::<u32>()?).map_err(Error::custom)
        }
        fn load(stored: u8, context: &Context<'_>) -> Result<u32> {
            Ok(u32::from(stored) * context.get::<u32>()?)
        }
    }
    stored! {
        struct Tile { #[relayout(with = Scaled)] height: u32 }
    }
    assert_eq!(FromSerde::new().context(&10u32).load::<Tile>(json!({"height": 4})).unwrap().0, Tile { height: 40 });
    assert!(refusal::<Tile>(r#"{"height": 4}"#).starts_with("height: the context holds no `u32`"));
}

#[test]
fn the_limits_hold() {
    stored! {
        struct Endless(Option<Box<Endless>>);
    }
    let kind = |result: Result<()>| result.unwrap_err().kind();
    assert_eq!(kind(from_json::<Endless>("1").map(drop)), ErrorKind::Limit);
    let small = FromSerde::new().limits(Limits::new().manager_bytes(10_000));
    assert_eq!(kind(small.load::<Vec<u8>>(json!(vec![0; 1000])).map(drop)), ErrorKind::Limit);
    assert_eq!(kind(small.load::<Vec<Option<[u64; 100]>>>(json!(vec![(); 20])).map(drop)), ErrorKind::Limit);
    assert_eq!(small.load::<Vec<Option<[u64; 100]>>>(json!(vec![(); 2])).unwrap().0.len(), 2);
}

#[test]
fn the_deepest_values_fit_a_1_mib_stack() {
    // As many levels of a document as one level of the limit allows.
    stored! {
        enum A { In { b: B } }
        enum B { In { a: BTreeMap<u8, A> } }
    }
    let work = || {
        let tree =
            (0..255).fold(Tree { value: 0, children: vec![] }, |tree, value| Tree { value, children: vec![tree] });
        round_trip(&tree);
        let level = |a| A::In { b: B::In { a } };
        let tall = (0..255).fold(level(BTreeMap::new()), |inner, key| level(BTreeMap::from([(key, inner)])));
        assert_eq!(dumps(&tall).0.matches("\"b\"").count(), 256);
        assert_eq!(from_json::<Tree>(&"[".repeat(100_000)).unwrap_err().kind(), ErrorKind::Limit);
        assert_eq!(from_message_pack::<Tree>(&[0x81; 100_000]).unwrap_err().kind(), ErrorKind::Limit);
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(work).unwrap().join().unwrap();
}
