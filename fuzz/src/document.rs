//! JSON loaded into a type, as a dump that was edited by hand is.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use relayout::{Archive, ErrorKind, FromSerde, Limits, Relayout, Result, Value};

use super::memory::{UPGRADE_OVERHEAD, within};
use super::observe::POLICIES;

/// The limit on the size of the document in memory, and the limit on the memory of its load.
const LIMIT: usize = 128 << 10;

#[derive(Relayout, Default)]
struct Row {
    #[relayout(alias = "old")]
    id: u16,
    wide: i128,
    speed: f32,
    name: String,
    wait: Duration,
    job: Job,
    next: Option<Box<Row>>,
    flag: Option<Option<bool>>,
    ids: Vec<u8>,
    #[relayout(len_of = ids)]
    ages: Vec<u64>,
    keys: BTreeMap<(char, u8), BTreeSet<Job>>,
    room: Room,
}

#[derive(Relayout, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Job {
    #[default]
    #[relayout(other)]
    Idle,
    Go([u8; 2], u32),
    #[relayout(alias = "Chop")]
    Cut {
        trees: u8,
        tool: String,
    },
}

#[derive(Relayout, Default)]
struct Room {
    #[relayout(from_old = side)]
    area: u64,
}

fn side(old: Value<'_>) -> Result<u64> {
    old.field("side")?.load()
}

/// Loads the input under each policy. What loads must be dumped and load again to the same bytes.
pub fn run(input: &[u8]) {
    for policy in POLICIES {
        let loader = FromSerde::new().policy(policy).limits(Limits::new().manager_bytes(LIMIT).memory(LIMIT as u64, 0));
        let load = || loader.load::<Vec<Row>>(&mut serde_json::Deserializer::from_slice(input));
        // The document is held twice while it is fitted to the type, and the load then has its own limit.
        let rows = match within(2 * LIMIT + UPGRADE_OVERHEAD, load) {
            Ok((rows, _)) => rows,
            Err(error) => {
                assert!(matches!(error.kind(), ErrorKind::Incompatible | ErrorKind::Limit), "{error:?}");
                continue;
            }
        };
        let bytes = relayout::to_bytes(&rows).unwrap();
        let dump = serde_json::to_value(Archive::from_bytes(&bytes).unwrap().value("root").unwrap()).unwrap();
        let (again, report) = FromSerde::new().load::<Vec<Row>>(dump).unwrap();
        assert!(report.is_empty() && relayout::to_bytes(&again).unwrap() == bytes);
    }
}

/// Rows with every field, with few, and with some that the type lacks.
pub fn seeds() -> Vec<Vec<u8>> {
    let documents = [
        r#"[{"id":1,"wide":"-5","speed":"NaN:0xffc00001","name":"more than eight","wait":{"secs":1,"nanos":2}},{}]"#,
        r#"[{"old":2,"job":{"Cut":{"trees":1}},"next":{"job":{"Chop":{"tool":"axe"}},"flag":[null]}},{"job":"Fly"}]"#,
        r#"[{"ids":[1,2],"speed":0.1},{"ids":[],"ages":[3],"keys":[[["a",1],["Idle",{"Go":[[1,2],3]}]]],"typo":[]}]"#,
        r#"[{"room":{"side":3,"more":[1,-1.5,{"a":null},[true]]}},{"room":{"area":4}}]"#,
    ];
    documents.map(Vec::from).into()
}
