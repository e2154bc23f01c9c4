//! What surrounds an upgrade: digests, values, reports, warnings, failures and unknown managers.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use relayout::visit::Scalar;
use relayout::{Action, Archive, ErrorKind, Kind, Policy, Relayout, Writer, digest};

use crate::harness::*;

#[test]
fn an_inner_change_of_equal_size_changes_the_outer_digest() {
    types! {
        struct Outer<T> { inner: Vec<T> }
        struct Whole { n: u32 }
        struct Real { n: f32 }
    }
    assert_ne!(digest::<Outer<Whole>>(), digest::<Outer<Real>>());
    keeps(Outer { inner: vec![Whole { n: 21 }] }, Outer { inner: vec![Real { n: 21.0 }] }, &[".inner[].n: converted"]);
}

#[test]
fn a_type_moved_to_another_module_reads_in_place() {
    mod here {
        types! { pub struct Actor { pub health: u8 } }
    }
    mod there {
        types! { pub struct Actor { pub health: u8 } }
    }
    let bytes = save(&here::Actor { health: 9 });
    let archive = open(&bytes, Policy::Strict);
    let view = archive.view::<there::Actor>("root").unwrap();
    assert!(view.is_in_place() && view.health == 9);
}

#[test]
fn a_value_shows_stored_data_with_no_type() {
    types! {
        enum State { Walk { speed: f32 } }
        struct Actor { name: Rc<String>, state: State, pet: Option<u8>, bag: BTreeMap<u8, bool>, path: Vec<u16> }
    }
    let (name, state) = (Rc::new("Ada".into()), State::Walk { speed: 1.5 });
    let bytes = save(&Actor { name, state, pet: Some(3), bag: [(1, true)].into(), path: vec![4, 300] });
    let archive = open(&bytes, Policy::Standard);
    let actor = archive.value("root").unwrap();
    let field = |name| actor.field(name).unwrap();

    let kinds = Vec::from_iter(actor.fields().map(|(_, value)| value.kind()));
    assert_eq!(kinds, [Kind::Scalar, Kind::Enum, Kind::Option, Kind::Map, Kind::List]);
    assert_eq!((field("name").as_str(), field("state").variant()), (Some("Ada"), Some("Walk")));
    assert_eq!(field("state").field("speed").unwrap().load::<f64>().unwrap(), 1.5);
    assert_eq!(field("pet").some().unwrap().scalar(), Some(Scalar::U8(3)));
    let entries = Vec::from_iter(field("bag").entries().map(|(key, value)| (key.scalar(), value.scalar())));
    assert_eq!(entries, [(Some(Scalar::U8(1)), Some(Scalar::Bool(true)))]);
    assert_eq!((field("path").len(), field("name").len()), (Some(2), None));
    assert_eq!(field("path").element(2).unwrap_err().kind(), ErrorKind::Missing);
    assert_eq!(actor.field("nope").unwrap_err().kind(), ErrorKind::Missing);
    assert_eq!(field("path").load::<Vec<u8>>().unwrap_err().path(), "[1]");
    assert_eq!(field("path").load_with::<Vec<u8>>(Policy::Lenient).unwrap().0, [4, 0]);
}

types! {
    struct Before { id: u8, mana: u16, tags: Vec<u8> }
    struct After { id: u32, tags: Vec<u8>, #[relayout(default)] heat: f32 }
}
const BEFORE: Before = Before { id: 1, mana: 2, tags: Vec::new() };

#[test]
fn a_report_is_data_reads_well_and_does_not_grow_with_the_rows() {
    let report = |rows| upgrade::<Vec<After>>(&vec![BEFORE; rows], Policy::Standard).unwrap().1;
    assert_eq!(report(0).to_string(), "no changes");
    assert_eq!(report(1).changes().len(), 3);
    let report = report(10_000);
    assert!(report.losses().map(|change| (&change.action, change.count)).eq([(&Action::Removed, 10_000)]));
    let lines = [
        "3 changes, 1 with loss:",
        "  root[].heat: added, with its default (10000 values)",
        "  LOSS root[].mana: removed, and its data dropped (10000 values)",
        "  root[].id: converted from u8 to u32 (10000 values)",
    ];
    let hint = "  hint: root[].heat: if it was renamed from `mana`, write `#[relayout(alias = \"mana\")]`, and if not, \
                write `#[relayout(removed = \"mana\")]` on the struct or variant";
    assert_eq!(report.to_string(), format!("{}\n{hint}", lines.join("\n")));
}

#[test]
fn only_a_call_that_returns_no_report_logs_its_losses() {
    struct Warnings(Mutex<Vec<String>>);
    impl log::Log for Warnings {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }
        fn log(&self, record: &log::Record<'_>) {
            // Other tests log too.
            if std::thread::current().name() == Some("listener") && record.level() == log::Level::Warn {
                self.0.lock().unwrap().push(record.args().to_string());
            }
        }
        fn flush(&self) {}
    }
    static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()));
    log::set_logger(&WARNINGS).unwrap();
    log::set_max_level(log::LevelFilter::Warn);

    let calls = || {
        let bytes = save(&BEFORE);
        let archive = open(&bytes, Policy::Standard);
        let (mut after, _) = archive.load_with::<After>("root", Policy::Standard).unwrap();
        archive.load_into("root", &mut after).unwrap();
        archive.view::<After>("root").unwrap();
        archive.load::<After>("root").unwrap();
        relayout::from_bytes::<After>(&bytes).unwrap();
        archive.value("root").unwrap().load::<After>().unwrap();
    };
    std::thread::Builder::new().name("listener".into()).spawn(calls).unwrap().join().unwrap();
    let warning = |path| format!("LOSS {path}: removed, and its data dropped (1 value)");
    assert_eq!(*WARNINGS.0.lock().unwrap(), ["root.mana", "root.mana", "mana"].map(warning));
}

#[test]
fn an_error_midway_drops_all_that_was_built() {
    static ALIVE: AtomicIsize = AtomicIsize::new(0);
    struct Token;
    impl Default for Token {
        fn default() -> Token {
            ALIVE.fetch_add(1, Relaxed);
            Token
        }
    }
    impl Drop for Token {
        fn drop(&mut self) {
            ALIVE.fetch_sub(1, Relaxed);
        }
    }
    #[derive(Relayout)]
    struct Counted {
        n: u8,
        #[relayout(skip)]
        _token: Token,
    }
    types! { struct Wide { n: u32 } }
    type Row<T> = (Box<T>, [T; 3], BTreeMap<u8, T>, Option<T>);

    for bad in 0..60 {
        let mut numbers = (0..).map(|at| Wide { n: if at == bad { 300 } else { 1 } });
        let mut next = || numbers.next().unwrap();
        let row = |_| (Box::new(next()), [next(), next(), next()], [(0, next())].into(), Some(next()));
        let old: Vec<Row<Wide>> = (0..10).map(row).collect();
        assert!(upgrade::<Vec<Row<Counted>>>(&old, Policy::Standard).is_err());
        assert_eq!(ALIVE.load(Relaxed), 0);
        let loaded = upgrade::<Vec<Row<Counted>>>(&old, Policy::Lenient).unwrap();
        assert_eq!(ALIVE.load(Relaxed), 60);
        drop(loaded);
    }
}

#[test]
fn keep_rest_carries_unknown_managers_with_their_original_checksums() {
    let mut writer = Writer::new();
    writer.add("score", &1u32).unwrap();
    writer.add("mod", &String::from("only the mod knows this")).unwrap();
    let mut old = writer.finish().unwrap().to_vec();
    let resave = |old: &[u8]| {
        let mut writer = Writer::new();
        writer.add("score", &2u64).unwrap();
        writer.keep_rest(&Archive::from_bytes(old).unwrap()).unwrap();
        Archive::from_owned(writer.finish().unwrap()).unwrap()
    };
    let new = resave(&old);
    new.verify().unwrap();
    assert_eq!(new.load::<u64>("score").unwrap(), 2);
    assert_eq!(new.load::<String>("mod").unwrap(), "only the mod knows this");

    let text = old.windows(5).position(|bytes| bytes == b"knows").unwrap();
    old[text] = b'K';
    assert_eq!(resave(&old).load::<String>("mod").unwrap_err().kind(), ErrorKind::Damaged);
}
