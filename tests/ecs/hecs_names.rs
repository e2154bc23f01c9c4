//! Components of hecs that were renamed, added or removed.

use hecs_0_11::World;
use relayout::ecs::Unknown;
use relayout::ecs::hecs_0_11::Registry;
use relayout::{Action, Bytes, ErrorKind, Policy};

use crate::tools::{archived, open};

/// A world of one entity, whose `u8` is 7 and is stored as "coins". No entity has the `u16` "gems".
fn old_world() -> Bytes {
    let mut registry = Registry::new();
    registry.component::<u8>("coins").unwrap().component::<u16>("gems").unwrap();
    archived(|writer| registry.save(&mut World::from_iter([(7u8,)]), &Unknown::default(), writer))
}

fn with_gold() -> Registry {
    let mut registry = Registry::new();
    registry.component::<u32>("gold").unwrap();
    registry
}

#[test]
fn a_rename_without_an_alias_is_a_loss() {
    let (bytes, mut world) = (old_world(), World::new());
    let error = with_gold().load(&mut world, &open(&bytes).policy(Policy::Strict)).unwrap_err();
    assert_eq!((error.kind(), error.path(), world.len()), (ErrorKind::Incompatible, "gold", 0));

    let loaded = with_gold().load(&mut world, &open(&bytes)).unwrap();
    let rename = Action::PossiblyRenamed { from: vec!["coins".into()] };
    assert!(loaded.report.losses().map(|loss| (&*loss.path, &loss.action)).eq([("gold", &rename)]));
    assert!(loaded.unknown.names().eq(["coins", "gems"]));
}

#[test]
fn each_declaration_satisfies_strict() {
    let bytes = old_world();
    let load = |registry: &Registry| {
        let mut world = World::new();
        let loaded = registry.load(&mut world, &open(&bytes).policy(Policy::Strict)).unwrap();
        let gold = Vec::from_iter(world.query_mut::<&u32>().into_iter().copied());
        (gold, Vec::from_iter(loaded.unknown.names()).join(" "))
    };
    assert_eq!(load(with_gold().alias("gold", "coins").unwrap()), (vec![7], "gems".into()));
    assert_eq!(load(with_gold().added("gold")), (vec![], "coins gems".into()));
    assert_eq!(load(with_gold().removed("coins")), (vec![], "gems".into()));
    assert_eq!(with_gold().alias("glod", "coins").unwrap_err().kind(), ErrorKind::Missing);
}

#[test]
fn an_old_name_may_be_used_again() {
    let (mut registry, mut world) = (with_gold(), World::new());
    registry.alias("gold", "coins").unwrap().component::<u8>("coins").unwrap();
    let report = registry.load(&mut world, &open(&old_world()).policy(Policy::Strict)).unwrap().report;
    assert!(report.changes().iter().map(|change| &*change.path).eq(["gold", "gold[]"]), "{report}");

    world.spawn((3u8,));
    let bytes = archived(|writer| registry.save(&mut world, &Unknown::default(), writer));
    assert!(registry.load(&mut world, &open(&bytes)).unwrap().report.is_empty());
    let rows = world.query_mut::<(Option<&u32>, Option<&u8>)>().into_iter();
    assert!(rows.eq([(Some(&7), None), (None, Some(&3))]));
}

#[test]
fn two_stored_aliases_are_refused_until_one_is_declared_removed() {
    let (bytes, mut registry, mut world) = (old_world(), with_gold(), World::new());
    registry.alias("gold", "gems").unwrap().alias("gold", "coins").unwrap();
    assert_eq!(registry.load(&mut world, &open(&bytes)).unwrap_err().path(), "gold");
    registry.removed("gems").load(&mut world, &open(&bytes)).unwrap();
    assert!(world.query_mut::<&u32>().into_iter().eq([&7]));
}
