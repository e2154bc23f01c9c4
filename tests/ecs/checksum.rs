use bevy_ecs::prelude::*;
use bevy_ecs_0_20 as bevy_ecs;
use relayout::ecs::{Unknown, checksum, first_difference};
use relayout::{Archive, ErrorKind};

use crate::bevy::{Knows, Leader, Stunned, named, names_only, registry, save, village};
use crate::bevy_restore::snapshot;
use crate::tools::{archived, open};

/// What the first difference is called, and the name of its entity in each world.
fn difference(worlds: [&World; 2]) -> Option<String> {
    let [a, b] = worlds.map(|world| snapshot(&registry(), world));
    let difference = first_difference(&a, &b).unwrap();
    assert_eq!(difference.is_some(), checksum(&a).unwrap() != checksum(&b).unwrap());
    let difference = difference?;
    let names = [0, 1].map(|side| {
        let entity = worlds[side].iter_entities().find(|it| Some(it.id().into()) == difference.entities[side]);
        entity.map_or("-", |it| it.get::<Name>().map_or("?", Name::as_str))
    });
    Some(format!("{} {}", difference.name, names.join(" ")))
}

#[test]
fn ids_and_the_order_of_archetypes_do_not_count_nor_does_being_carried() {
    #[derive(Component)]
    struct Mesh;
    let bytes = save(&registry(), &village());
    let expected = checksum(&open(&bytes)).unwrap();
    for seed in 0..8 {
        // The freed ids are handed out in a random order, so the keys of each map are too.
        let mut world = World::new();
        let mut ids = Vec::from_iter(world.entity_allocator().alloc_many(300));
        fastrand::Rng::with_seed(seed).shuffle(&mut ids);
        world.entity_allocator_mut().free_many(&ids);
        let known = if seed % 2 == 0 { registry() } else { names_only() };
        let unknown: Unknown = known.load(&mut world, &open(&bytes)).unwrap().unknown;
        world.entity_mut(named(&world, "a")).insert(Mesh);
        let again = archived(|writer| known.save(&world, |_| true, &unknown, writer).and(writer.add("own", &seed)));
        assert_eq!(checksum(&open(&again)).unwrap(), expected);
        assert_eq!(first_difference(&open(&again), &open(&bytes)).unwrap(), None);
    }
}

#[test]
fn each_kind_of_change_is_found_and_named() {
    type Edit = fn(&mut World, [Entity; 4]);
    let edits: [(Edit, &str); 9] = [
        (|world, [_, _, c, _]| world.get_mut::<Name>(c).unwrap().set("z"), "name c z"),
        (|world, [a, b, ..]| _ = world.get_mut::<Knows>(a).unwrap().debts.insert(b, 9), "knows a a"),
        (|world, [a, b, _, d]| world.get_mut::<Knows>(a).unwrap().debts.extend([(b, 4), (d, 1)]), "knows a a"),
        (|world, [a, _, c, _]| world.get_mut::<Knows>(a).unwrap().best = Some(c), "knows a a"),
        (|world, [_, _, c, _]| _ = world.entity_mut(c).insert(Stunned), "stunned - c"),
        (|world, [a, ..]| world.get_mut::<Children>(a).unwrap().swap(1, 2), "relayout.child_of"),
        (|world, [a, ..]| world.insert_resource(Leader(a)), "leader - -"),
        (|world, _| _ = world.remove_resource::<Leader>(), "leader - -"),
        (|world, _| _ = world.spawn_empty(), "relayout.world - ?"),
    ];
    for (edit, expected) in edits {
        let mut world = village();
        let entities = ["a", "b", "c", "d"].map(|name| named(&world, name));
        edit(&mut world, entities);
        let found = difference([&village(), &world]).unwrap();
        assert!(found.starts_with(expected), "{found} is not {expected}");
    }
}

#[test]
fn a_component_on_the_wrong_entity_is_blamed_and_not_the_others_of_that_entity() {
    let mut world = village();
    world.entity_mut(named(&world, "b")).remove::<Stunned>();
    world.entity_mut(named(&world, "c")).insert(Stunned);
    assert_eq!(difference([&village(), &world]).unwrap(), "stunned b c");
}

#[test]
fn references_to_one_twin_differ_from_references_to_both() {
    let worlds = [0, 1].map(|second| {
        let mut world = World::new();
        let twins = [(); 2].map(|()| world.spawn(Stunned).id());
        world.spawn(Knows { all: vec![twins[0], twins[second]], ..Knows::default() });
        world
    });
    assert_eq!(difference(worlds.each_ref()).unwrap(), "knows ? ?");
}

#[test]
fn a_difference_prints_its_entities_and_an_archive_with_no_world_is_refused() {
    let mut world = village();
    let b = world.entity_mut(named(&world, "b")).remove::<Stunned>().id();
    let [first, second] = [&village(), &world].map(|world| snapshot(&registry(), world));
    let printed = first_difference(&first, &second).unwrap().unwrap().to_string();
    assert_eq!(printed, format!("`stunned` differs, on entity {b} of the first world"));
    assert_eq!(first.digest(), second.digest());
    assert_eq!(checksum(&Archive::default()).unwrap_err().kind(), ErrorKind::Missing);
}
