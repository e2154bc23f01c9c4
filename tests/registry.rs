//! Managers held as trait objects: snapshots, restores, and what is carried.

use std::panic::{AssertUnwindSafe, catch_unwind};

use relayout::visit::Scalar;
use relayout::{
    Adapter, Archive, Bytes, Context, ErrorKind, Persist, Policy, Registry, Relayout, Report, Result, Visitor, Writer,
};

trait System: Persist {
    fn step(&mut self);
}

#[derive(Relayout, Debug, PartialEq)]
struct Clock {
    ticks: u32,
}

impl Default for Clock {
    fn default() -> Clock {
        Clock { ticks: 1000 }
    }
}

impl System for Clock {
    fn step(&mut self) {
        self.ticks += 1;
    }
}

impl System for Vec<u8> {
    fn step(&mut self) {
        self.push(9);
    }
}

fn engine() -> Registry<dyn System> {
    let mut registry = Registry::<dyn System>::new();
    registry.insert("clock", Box::new(Clock { ticks: 5 })).unwrap();
    registry.insert("ammo", Box::new(vec![1u8, 2])).unwrap();
    registry
}

fn archive_of(managers: &[(&str, &dyn Persist)]) -> Archive<'static> {
    let mut writer = Writer::new();
    managers.iter().for_each(|(name, manager)| manager.save_as(name, &mut writer).unwrap());
    Archive::from_owned(writer.finish().unwrap()).unwrap()
}

fn restore<M: Persist + ?Sized>(registry: &mut Registry<M>, snapshot: &Bytes) -> Report {
    registry.restore(&Archive::from_bytes(snapshot).unwrap()).unwrap()
}

fn carried(registry: &Registry<dyn System>) -> Vec<&str> {
    registry.carried().collect()
}

#[test]
fn a_restore_undoes_what_came_after_the_snapshot() {
    let mut registry = engine();
    let snapshot = registry.snapshot().unwrap();
    registry.iter_mut().for_each(|(_, system)| system.step());
    assert_eq!(registry.get::<Vec<u8>>("ammo").unwrap(), &[1, 2, 9]);

    assert!(restore(&mut registry, &snapshot).is_empty());
    let (clock, ammo) = registry.get_pair_mut::<Clock, Vec<u8>>("clock", "ammo").unwrap();
    assert_eq!((clock.ticks, &ammo[..]), (5, &[1, 2][..]));
    assert_eq!(registry.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["clock", "ammo"]);
}

#[test]
fn a_failed_restore_changes_nothing() {
    let mut registry = engine();
    registry.restore(&archive_of(&[("clock", &Clock { ticks: 6 }), ("old", &1u8)])).unwrap();
    let before = registry.snapshot().unwrap();

    let bad = archive_of(&[("clock", &Clock { ticks: 99 }), ("ammo", &vec![300u16]), ("other", &2u8)]);
    let error = registry.restore(&bad).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Incompatible, "ammo[0]"));
    assert_eq!(registry.snapshot().unwrap(), before);

    assert!(registry.restore(&bad.policy(Policy::Lenient)).unwrap().has_loss());
    assert_eq!(registry.get::<Vec<u8>>("ammo").unwrap(), &[0]);
    assert_eq!(carried(&registry), ["other"]);
}

#[test]
fn a_panic_in_a_restore_changes_nothing() {
    #[derive(Relayout, Default)]
    struct Alarm {
        ticks: u32,
        #[relayout(default = "soon".parse::<u32>().unwrap())]
        at: u32,
    }
    let mut registry: Registry = Registry::new();
    registry.insert("first", Box::new(1u8)).unwrap();
    registry.insert("second", Box::new(Alarm::default())).unwrap();
    let archive = archive_of(&[("first", &2u8), ("second", &Clock::default())]);
    assert!(catch_unwind(AssertUnwindSafe(|| registry.restore(&archive))).is_err());
    assert_eq!(registry.get::<u8>("first").unwrap(), &1);
}

#[test]
fn a_new_manager_starts_from_its_default() {
    let mut registry = engine();
    let report = registry.restore(&archive_of(&[("ammo", &vec![4u8])]).policy(Policy::Strict)).unwrap();
    assert_eq!(report.to_string(), "1 change, no loss:\n  clock: added, with the default of its type (1 value)");
    assert_eq!(registry.get::<Clock>("clock").unwrap(), &Clock::default());
}

#[test]
fn an_unknown_manager_is_carried_until_its_type_returns() {
    let mut between = Registry::<dyn System>::new();
    let mut snapshot = engine().snapshot().unwrap();
    for _ in 0..2 {
        restore(&mut between, &snapshot);
        assert_eq!(carried(&between), ["clock", "ammo"]);
        snapshot = between.snapshot().unwrap();
    }
    assert_eq!(snapshot, engine().snapshot().unwrap());

    let error = between.insert("ammo", Box::new(Clock::default())).unwrap_err();
    assert_eq!((error.kind(), carried(&between)), (ErrorKind::Incompatible, vec!["clock", "ammo"]));
    between.insert("clock", Box::new(Clock::default())).unwrap();
    assert_eq!((between.get::<Clock>("clock").unwrap().ticks, carried(&between)), (5, vec!["ammo"]));

    between.discard("ammo").unwrap();
    between.discard("clock").unwrap();
    assert_eq!(between.discard("clock").unwrap_err().kind(), ErrorKind::Missing);
    assert_eq!(Archive::from_owned(between.snapshot().unwrap()).unwrap().managers().len(), 0);
}

#[test]
fn a_wrong_name_or_type_is_an_error() {
    let mut registry = engine();
    let error = registry.insert("clock", Box::new(vec![0u8])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Misuse);
    assert!(error.to_string().contains("Clock") && error.to_string().contains("Vec<u8>"), "{error}");
    assert_eq!(registry.insert("relayout.x", Box::new(vec![0u8])).unwrap_err().kind(), ErrorKind::Misuse);

    assert_eq!(registry.get::<u8>("clock").unwrap_err().kind(), ErrorKind::Misuse);
    assert_eq!(registry.get_mut::<u8>("clock").unwrap_err().kind(), ErrorKind::Misuse);
    assert_eq!(registry.get_pair_mut::<Clock, Clock>("clock", "clock").unwrap_err().kind(), ErrorKind::Misuse);
    let error = registry.get::<Clock>("clok").unwrap_err();
    assert_eq!(error.to_string(), "no manager is registered as `clok`; there are: `clock`, `ammo`");
    assert_eq!(registry.snapshot().unwrap(), engine().snapshot().unwrap());
}

#[test]
fn the_context_of_the_writer_and_of_the_archive_applies() {
    struct Assets([&'static str; 2]);
    struct ByName;
    impl Adapter<usize> for ByName {
        type Stored = String;

        fn store(handle: &usize, context: &Context) -> Result<String> {
            Ok(context.get::<Assets>()?.0[*handle].to_owned())
        }

        fn load(name: String, context: &Context) -> Result<usize> {
            Ok(context.get::<Assets>()?.0.iter().position(|known| *known == name).unwrap())
        }
    }
    #[derive(Relayout, Default)]
    struct Sprite(#[relayout(with = ByName)] usize);

    let mut registry: Registry = Registry::new();
    registry.insert("sprite", Box::new(Sprite(0))).unwrap();
    assert_eq!(registry.snapshot().unwrap_err().kind(), ErrorKind::Incompatible);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("save");
    let mut writer = Writer::create(&path).unwrap().context(&Assets(["cat", "dog"]));
    registry.save(&mut writer).unwrap();
    writer.finish().unwrap();
    registry.restore(&Archive::open(&path).unwrap().context(&Assets(["dog", "cat"]))).unwrap();
    assert_eq!(registry.get::<Sprite>("sprite").unwrap().0, 1);
}

#[test]
fn a_trait_object_is_visited() {
    struct Log(Vec<String>);
    impl Visitor for Log {
        fn scalar(&mut self, value: Scalar<'_>) -> Result<()> {
            self.field(&format!("{value:?}"))
        }

        fn field(&mut self, name: &str) -> Result<()> {
            self.0.push(name.to_owned());
            Ok(())
        }
    }
    let mut log = Log(Vec::new());
    engine().iter().try_for_each(|(_, system)| system.accept(&mut log)).unwrap();
    assert_eq!(log.0, ["ticks", "U32(5)", "U8(1)", "U8(2)"]);
}
