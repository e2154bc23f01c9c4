//! Managers of a registry that were renamed, added or removed.

use relayout::{Action, Archive, ErrorKind, Persist, Policy, Registry, Relayout, Report, Writer};

#[derive(Relayout, Debug, Default, PartialEq)]
struct Unit {
    id: u16,
    health: u8,
}

fn archive_of(managers: &[(&str, &dyn Persist)]) -> Archive<'static> {
    let mut writer = Writer::new();
    managers.iter().for_each(|(name, manager)| manager.save_as(name, &mut writer).unwrap());
    Archive::from_owned(writer.finish().unwrap()).unwrap().policy(Policy::Strict)
}

/// A registry in which each name is a `u8` that holds 99.
fn registry_of(names: &[&str]) -> Registry {
    let mut registry: Registry = Registry::new();
    names.iter().for_each(|name| drop(registry.insert(name, Box::new(99u8)).unwrap()));
    registry
}

/// Each registered name with its value, and then each carried name.
fn contents(registry: &Registry) -> String {
    let live = registry.iter().map(|(name, _)| format!("{name}={}", registry.get::<u8>(name).unwrap()));
    Vec::from_iter(live.chain(registry.carried().map(String::from))).join(" ")
}

fn losses(report: &Report) -> Vec<(&str, &Action)> {
    report.losses().map(|loss| (&*loss.path, &loss.action)).collect()
}

/// Whether a missing `New` is taken for a rename of the unknown `old`.
fn is_suspected<New: Relayout + Default>(old: &dyn Persist) -> bool {
    let mut registry: Registry = Registry::new();
    registry.insert("new", Box::<New>::default()).unwrap();
    registry.restore(&archive_of(&[("old", old)]).policy(Policy::Standard)).unwrap().has_loss()
}

#[test]
fn a_rename_without_an_alias_is_a_loss() {
    let (mut registry, archive) = (registry_of(&["gold", "lives"]), archive_of(&[("coins", &5u8), ("lives", &3u8)]));
    let error = registry.restore(&archive).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Incompatible, "gold"));
    assert!(error.to_string().contains("`coins`") && error.to_string().contains("`alias`"), "{error}");
    assert_eq!(contents(&registry), "gold=99 lives=99");

    let report = registry.restore(&archive.policy(Policy::Standard)).unwrap();
    assert_eq!(losses(&report), [("gold", &Action::PossiblyRenamed { from: vec!["coins".into()] })]);
    assert_eq!(contents(&registry), "gold=0 lives=3 coins");

    // The data is still there, and can be claimed.
    registry.alias("gold", "coins").unwrap().discard("gold").unwrap();
    registry.insert("gold", Box::new(0u8)).unwrap();
    assert_eq!(contents(&registry), "lives=3 gold=5");
}

#[test]
fn a_rename_is_noticed_through_an_edit_but_another_type_is_not_mistaken() {
    #[derive(Relayout, Default)]
    struct Grown {
        health: u32,
        id: u16,
        speed: f32,
    }
    #[derive(Relayout, Default)]
    struct Aliased {
        #[relayout(alias = "id")]
        number: u16,
        #[relayout(alias = "health")]
        life: u8,
    }
    #[derive(Relayout, Default)]
    struct Retyped {
        id: String,
        health: u8,
    }
    #[derive(Relayout, Default)]
    struct Weather {
        #[relayout(default)]
        rain: f32,
    }
    #[derive(Relayout, Default)]
    struct Paused {}

    let units = vec![Unit::default()];
    assert!(is_suspected::<Vec<Grown>>(&units) && is_suspected::<Vec<Aliased>>(&units));
    assert!(is_suspected::<Vec<Retyped>>(&units) && is_suspected::<Vec<u64>>(&vec![1u8]));
    assert!(!is_suspected::<Vec<Weather>>(&units) && !is_suspected::<Weather>(&Unit::default()));
    assert!(!is_suspected::<String>(&7u32) && !is_suspected::<Unit>(&units) && !is_suspected::<Weather>(&Paused {}));
    assert!(!is_suspected::<Vec<Unit>>(&Vec::<Unit>::new()), "an empty list has nothing to lose");
}

#[test]
fn an_insert_after_a_restore_notices_a_rename_too() {
    let (mut registry, archive) = (registry_of(&[]), archive_of(&[("coins", &5u8), ("lives", &3u8)]));
    registry.restore(&archive).unwrap();
    registry.insert("lives", Box::new(0u8)).unwrap();
    assert_eq!(registry.insert("gold", Box::new(0u8)).unwrap_err().kind(), ErrorKind::Incompatible);
    assert_eq!(contents(&registry), "lives=3 coins");
    let report = registry.alias("gold", "coins").unwrap().insert("gold", Box::new(0u8)).unwrap();
    assert_eq!(report.to_string(), "1 change, no loss:\n  gold: renamed from `coins` (1 value)");
    assert!(registry.insert("keys", Box::new(1u8)).unwrap().is_empty());
    assert_eq!(contents(&registry), "lives=3 gold=5 keys=1");

    let mut registry = registry_of(&["lives"]);
    registry.restore(&archive.policy(Policy::Standard)).unwrap();
    let report = registry.insert("gold", Box::new(0u16)).unwrap();
    assert_eq!(losses(&report), [("gold", &Action::PossiblyRenamed { from: vec!["coins".into()] })]);
}

#[test]
fn an_aliased_manager_is_upgraded_under_its_new_name_and_not_carried() {
    let mut registry: Registry = Registry::new();
    registry.alias("troops", "units").unwrap().insert("troops", Box::new(Vec::<u32>::new())).unwrap();
    let report = registry.restore(&archive_of(&[("units", &vec![1u8, 2])])).unwrap();
    assert!(report.changes().iter().map(|change| &*change.path).eq(["troops", "troops[]"]), "{report}");
    assert_eq!((&registry.get::<Vec<u32>>("troops").unwrap()[..], registry.carried().count()), (&[1, 2][..], 0));
}

#[test]
fn aliases_find_the_data_of_every_earlier_build() {
    // Each case has the registered names, the aliases as (name, old name), and the stored names. The
    // first stored manager holds 1, and the second 2.
    type Case<'a> = (&'a [&'a str], &'a [(&'a str, &'a str)], &'a [&'a str], &'a str);
    let cases: [Case<'_>; 8] = [
        (&["b"], &[("b", "a")], &["a", "b"], "b=2 a"),
        (&["a", "b"], &[("b", "a")], &["a"], "a=0 b=1"),
        (&["a", "b"], &[("b", "a")], &["a", "b"], "a=1 b=2"),
        (&["a"], &[("b", "a")], &["a"], "a=0 b"),
        (&["c"], &[("c", "b"), ("b", "a")], &["a"], "c=1"),
        (&["b", "c"], &[("c", "b"), ("b", "a")], &["a", "b"], "b=1 c=2"),
        (&["b", "c"], &[("c", "b"), ("b", "a")], &["a"], "b=1 c=0"),
        (&["a", "c"], &[("c", "a"), ("c", "b")], &["a", "b"], "a=1 c=2"),
    ];
    for (names, aliases, stored, expected) in cases {
        let mut registry = registry_of(names);
        aliases.iter().for_each(|(name, old_name)| _ = registry.alias(name, old_name).unwrap());
        let stored = Vec::from_iter(stored.iter().zip(&[1u8, 2]).map(|(name, value)| (*name, value as &dyn Persist)));
        registry.restore(&archive_of(&stored)).unwrap();
        assert_eq!(contents(&registry), expected);

        registry.restore(&Archive::from_owned(registry.snapshot().unwrap()).unwrap().policy(Policy::Strict)).unwrap();
        assert_eq!(contents(&registry), expected, "after another round");
    }
}

#[test]
fn aliases_that_could_not_be_told_apart_are_refused() {
    let mut registry = registry_of(&["a"]);
    registry.alias("b", "a").unwrap().alias("b", "a").unwrap();
    for (name, old_name) in [("a", "b"), ("c", "a"), ("c", "c"), ("c", "relayout.world")] {
        assert_eq!(registry.alias(name, old_name).unwrap_err().kind(), ErrorKind::Misuse);
    }
    assert_eq!(registry.snapshot().unwrap_err().kind(), ErrorKind::Misuse, "`a` would come back as `b`");
}

#[test]
fn declaring_a_manager_added_or_removed_satisfies_strict() {
    let archive = archive_of(&[("coins", &5u8)]);
    let mut registry = registry_of(&["gold"]);
    registry.added("gold").restore(&archive).unwrap();
    assert_eq!(contents(&registry), "gold=0 coins");
    assert_eq!(contents(registry.removed("coins")), "gold=0");

    let mut registry = registry_of(&["gold"]);
    let report = registry.removed("coins").restore(&archive).unwrap();
    assert_eq!((&*report.changes()[0].path, &report.changes()[0].action), ("coins", &Action::Removed));
    assert_eq!((report.has_loss(), &*contents(&registry)), (false, "gold=0"));
}

#[test]
fn two_stored_aliases_are_refused_until_one_is_declared_removed() {
    let archive = archive_of(&[("units", &1u8), ("troops", &2u8)]).policy(Policy::Lenient);
    for aliases in [["units", "troops"], ["troops", "units"]] {
        let alias = |registry: &mut Registry| aliases.map(|old_name| _ = registry.alias("army", old_name).unwrap());
        let mut registry = registry_of(&["army"]);
        alias(&mut registry);
        let error = registry.restore(&archive).unwrap_err();
        assert_eq!((error.kind(), error.path(), &*contents(&registry)), (ErrorKind::Incompatible, "army", "army=99"));
        registry.removed("units").restore(&archive).unwrap();
        assert_eq!(contents(&registry), "army=2");

        // The same holds for a manager that is inserted later, whenever its aliases are declared.
        for is_early in [true, false] {
            let mut registry = registry_of(&[]);
            is_early.then(|| alias(&mut registry));
            registry.restore(&archive).unwrap();
            alias(&mut registry);
            assert_eq!(registry.insert("army", Box::new(0u8)).unwrap_err().kind(), ErrorKind::Incompatible);
            assert_eq!(Archive::from_owned(registry.snapshot().unwrap()).unwrap().managers().len(), 2);
            registry.removed("units").insert("army", Box::new(0u8)).unwrap();
            assert_eq!(contents(&registry), "army=2");
        }
    }
}

#[cfg(feature = "serde")]
#[test]
fn a_type_behind_the_serde_adapter_is_not_mistaken_for_a_plain_one() {
    #[derive(Relayout, Default)]
    struct Slots(#[relayout(with = relayout::Serde)] Vec<u8>);
    #[derive(Relayout, Default)]
    struct Named {
        #[relayout(with = relayout::Serde)]
        slots: Vec<u8>,
    }
    assert!(!is_suspected::<Slots>(&Unit::default()) && !is_suspected::<Named>(&7u32));
    assert!(!is_suspected::<Vec<Slots>>(&vec![Unit::default()]) && !is_suspected::<Unit>(&Slots::default()));
    assert!(is_suspected::<Slots>(&Slots::default()) && is_suspected::<Named>(&Slots::default()));
}
