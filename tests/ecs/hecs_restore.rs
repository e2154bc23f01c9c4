use std::alloc::Layout;
use std::any::TypeId;

use hecs::{ColumnBatchType, Entity, TypeInfo, World};
use hecs_0_11 as hecs;
use relayout::ecs::hecs_0_11::Registry;
use relayout::ecs::{Unknown, checksum};
use relayout::{Archive, ErrorKind, Limits, Relayout};

use crate::tools::{Scaled, archived, forgeries, open, replaced};

#[derive(Relayout, Clone, Debug, PartialEq)]
struct Tree(Vec<Tree>);

/// It is not registered.
struct Mesh;

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.component::<u32>("number").unwrap().component::<String>("name").unwrap();
    registry.component::<Entity>("target").unwrap().component::<Tree>("tree").unwrap();
    registry
}

fn snapshot(registry: &Registry, world: &mut World) -> Archive<'static> {
    let mut archive = Archive::default();
    registry.snapshot(world, &mut archive).unwrap();
    archive
}

/// Every entity with its registered components, in the order of a query.
fn describe(world: &mut World) -> Vec<String> {
    let all = world.query_mut::<(Entity, Option<&u32>, Option<&String>, Option<&Entity>, Option<&Tree>)>();
    all.into_iter().map(|row| format!("{row:?}")).collect()
}

fn churn(world: &mut World, random: &mut fastrand::Rng, steps: usize) {
    for _ in 0..steps {
        let all = Vec::from_iter(world.iter().map(|entity| entity.entity()));
        let [entity, other] = [(); 2].map(|()| random.choice(&all).copied().unwrap_or(Entity::DANGLING));
        match random.u8(..9) {
            0 => drop(world.spawn(())),
            1 | 2 => drop(world.spawn((random.u32(..3),))),
            3 | 4 => drop(world.despawn(entity)),
            5 => drop(world.insert(entity, (random.u32(..3), "long name".repeat(random.usize(..3))))),
            6 => drop(world.insert_one(entity, other)),
            7 => drop(world.insert_one(entity, Tree(vec![Tree(Vec::new()); random.usize(..3)]))),
            _ => drop(world.remove_one::<u32>(entity)),
        }
    }
}

#[test]
fn any_snapshot_gives_back_its_ids_its_order_and_the_next_ids() {
    let (registry, mut world, mut random) = (registry(), World::new(), fastrand::Rng::with_seed(1));
    let next_ids = |world: &mut World| [(); 40].map(|()| world.spawn(()));
    let mut history = Vec::new();
    for _ in 0..100 {
        churn(&mut world, &mut random, 25);
        history.push((snapshot(&registry, &mut world), describe(&mut world), next_ids(&mut world)));
        churn(&mut world, &mut random, 10);
        let (archive, rows, ids) = random.choice(&history).unwrap();
        assert!(registry.restore(&mut world, archive).unwrap().report.is_empty());
        assert_eq!((&describe(&mut world), &next_ids(&mut world)), (rows, ids));
        registry.restore(&mut world, archive).unwrap();
    }
}

#[test]
fn survivors_keep_their_unregistered_components_even_when_they_are_put_in_order() {
    let (registry, mut world) = (registry(), World::new());
    let all = [1u32, 2, 3, 4].map(|number| world.spawn((number, Mesh)));
    let before = snapshot(&registry, &mut world);
    world.despawn(all[0]).unwrap();
    let newcomer = world.spawn((9u32, Mesh));
    let reserved = world.reserve_entity();
    registry.restore(&mut world, &before).unwrap();
    assert!(world.query_mut::<(Entity, &Mesh)>().into_iter().map(|(entity, _)| entity).eq(all[1..].iter().copied()));
    assert_eq!(
        (*world.get::<&u32>(all[0]).unwrap(), world.contains(newcomer), world.contains(reserved)),
        (1, false, false)
    );
}

#[test]
fn an_edited_type_is_upgraded_and_a_type_that_is_not_stored_is_left_alone() {
    let mut world = World::new();
    let entity = world.spawn((7u32, String::from("unknown")));
    let before = snapshot(&registry(), &mut world);
    let mut edited = Registry::new();
    edited.component::<u64>("count").unwrap().alias("count", "number").unwrap().component::<bool>("new").unwrap();
    world.insert(entity, (9u64, true)).unwrap();
    let restored = edited.restore(&mut world, &before).unwrap();
    assert_eq!(world.query_one_mut::<(&u64, &bool)>(entity).unwrap(), (&7, &true));
    assert_eq!((restored.report.changes().len(), restored.report.has_loss()), (2, false));
}

#[test]
fn a_snapshot_uses_the_context_and_the_limits_of_its_archive() {
    let (mut registry, mut world) = (Registry::new(), World::new());
    registry.component_with::<u32, Scaled>("number").unwrap();
    let (entity, mut archive) = (world.spawn((7u32,)), Archive::default().context(&10u32));
    registry.snapshot(&mut world, &mut archive).unwrap();
    assert_eq!(archive.load::<Vec<u32>>("number").unwrap(), [70]);
    world.insert_one(entity, 8u32).unwrap();
    registry.restore(&mut world, &archive).unwrap();
    assert_eq!(*world.get::<&u32>(entity).unwrap(), 7);

    world.spawn_batch(vec![(); 200]).for_each(drop);
    let mut archive = archive.limits(Limits::new().memory(4096, 0));
    assert_eq!(registry.snapshot(&mut world, &mut archive).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!((archive.managers().len(), archive.verify().is_ok()), (0, true));
}

#[test]
fn no_damage_can_break_a_world_and_a_failure_leaves_it_unchanged() {
    let played = |steps| {
        let mut world = World::new();
        churn(&mut world, &mut fastrand::Rng::with_seed(3), steps);
        world
    };
    let registry = registry();
    let bytes = archived(|writer| registry.save(&mut played(20), &Unknown::default(), writer));
    let wrong_type = replaced(&bytes, "tree", &1u8).to_vec();
    assert!(registry.restore(&mut played(30), &open(&wrong_type)).is_err());
    for forgery in forgeries(&bytes).chain([wrong_type]) {
        let mut world = played(30);
        if registry.restore(&mut world, &open(&forgery)).is_ok() {
            let mut loaded = World::new();
            if registry.load(&mut loaded, &open(&forgery)).is_ok() {
                let [restored, loaded] = [world, loaded].map(|mut it| checksum(&snapshot(&registry, &mut it)).unwrap());
                assert_eq!(restored, loaded);
            }
        } else {
            assert_eq!(describe(&mut world), describe(&mut played(30)));
        }
    }
}

#[test]
fn a_load_does_not_use_the_storage_of_a_world_that_knows_an_older_layout() {
    let mut source = World::new();
    let entity = source.spawn((String::from("a name that is on the heap"),));
    let (archive, mut world, mut types) = (snapshot(&registry(), &mut source), World::new(), ColumnBatchType::new());
    types.add_dynamic(TypeInfo::from_parts(TypeId::of::<String>(), Layout::new::<u8>(), |_| {}));
    world.spawn_column_batch(types.into_batch(0).build().unwrap());
    registry().load(&mut world, &archive).unwrap();
    assert_eq!(*world.get::<&String>(entity).unwrap(), "a name that is on the heap");
}
