use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs_0_20 as bevy_ecs;
use relayout::ecs::bevy_0_20::Registry;
use relayout::ecs::{Unknown, checksum, first_difference};
use relayout::{Action, Archive, ErrorKind, Relayout};

use crate::bevy::{Knows, Leader, Likes, Stunned, VILLAGE, describe, named, names_only, registry, save, village};
use crate::bevy_load::changes;
use crate::tools::{archived, forgeries, open, replaced};

/// It is not registered.
#[derive(Component)]
struct Mesh;

#[derive(Component, Default)]
struct Saved;

pub fn snapshot(registry: &Registry, world: &World) -> Archive<'static> {
    let mut archive = Archive::default();
    registry.snapshot(world, &mut archive).unwrap();
    archive
}

/// Runs `work`, and returns how many components and resources it marked as changed.
fn count_written(world: &mut World, work: impl FnOnce(&mut World)) -> usize {
    let before = world.increment_change_tick();
    work(world);
    let now = world.change_tick();
    let written = |entity: EntityRef<'_>| {
        let ticks = entity.archetype().iter_components().filter_map(|id| entity.get_change_ticks_by_id(id));
        ticks.filter(|ticks| ticks.is_changed(before, now)).count()
    };
    world.iter_entities().map(written).sum()
}

#[test]
fn a_snapshot_is_an_archive_like_a_save() {
    let (world, mut archive) = (village(), snapshot(&names_only(), &World::new()));
    registry().snapshot(&world, &mut archive).unwrap();
    archive.verify().unwrap();
    assert!(archive.as_bytes() == &save(&registry(), &world)[..]);
    Archive::default().verify().unwrap();
}

#[test]
fn every_kind_of_change_is_undone_and_survivors_keep_what_is_not_registered() {
    let (registry, mut world) = (registry(), village());
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| named(&world, name));
    let before = snapshot(&registry, &world);
    world.entity_mut(a).insert((Mesh, Stunned)).get_mut::<Knows>().unwrap().all.clear();
    world.entity_mut(d).remove::<Disabled>().insert((Mesh, Likes(a)));
    world.despawn(b);
    // `c` would be despawned along with its new parent.
    let newcomer = world.spawn(Name::new("n")).add_child(c).id();
    world.remove_resource::<Leader>();

    let restored = registry.restore(&mut world, &before).unwrap();
    assert_eq!(describe(&world), VILLAGE);
    assert!(restored.report.is_empty() && world.get_entity(newcomer).is_err());
    assert_eq!(["a", "c", "d"].map(|name| named(&world, name)), [a, c, d]);
    assert!(world.entity(a).contains::<Mesh>() && world.entity(d).contains::<Mesh>());
    assert!(restored.entities.iter().eq([(b.into(), named(&world, "b"))]));
    assert_eq!(first_difference(&before, &snapshot(&registry, &world)).unwrap(), None);
}

#[test]
fn snapshots_that_know_an_entity_by_different_ids_restore_in_any_order() {
    let (registry, mut world) = (registry(), village());
    let mut snapshots = vec![snapshot(&registry, &world)];
    for _ in 0..3 {
        let last = named(&world, "a");
        world.despawn(last);
        let restored = registry.restore(&mut world, &snapshots[0]).unwrap();
        assert_eq!(restored.entities.get(last), Some(named(&world, "a")));
        snapshots.push(snapshot(&registry, &world));
    }
    let b = named(&world, "b");
    for index in [0, 0, 2, 1, 3, 0] {
        let written = count_written(&mut world, |world| drop(registry.restore(world, &snapshots[index]).unwrap()));
        assert_eq!((written, named(&world, "b")), (0, b));
        assert_eq!(describe(&world), VILLAGE);
    }
}

#[test]
fn an_entity_whose_former_ids_were_forgotten_still_comes_back() {
    let (registry, mut world) = (registry(), village());
    let first = snapshot(&registry, &world);
    world.despawn(named(&world, "a"));
    registry.restore(&mut world, &first).unwrap();
    let second = snapshot(&registry, &world);
    world.despawn(named(&world, "a"));
    let crowd = Vec::from_iter(world.spawn_batch(vec![(); 4200]));
    let crowded = snapshot(&registry, &world);
    crowd.into_iter().for_each(|entity| assert!(world.despawn(entity)));
    for archive in [&crowded, &second, &first] {
        registry.restore(&mut world, archive).unwrap();
    }
    assert_eq!(describe(&world), VILLAGE);
}

#[test]
fn only_what_would_be_stored_differently_is_written() {
    #[derive(Component, Relayout)]
    struct Heat(f32);
    #[derive(Component, Relayout)]
    struct Path {
        steps: Vec<f32>,
        #[relayout(skip)]
        cache: u8,
    }
    let (mut registry, mut world) = (registry(), village());
    registry.component::<Heat>("heat").unwrap().component::<Path>("path").unwrap();
    let [same, other] = [f32::NAN, 0.0].map(|it| world.spawn((Heat(it), Path { steps: vec![it], cache: 7 })).id());
    let before = snapshot(&registry, &world);
    world.entity_mut(other).insert((Heat(-0.0), Path { steps: vec![-0.0], cache: 8 }));
    world.get_mut::<Path>(same).unwrap().cache = 8;

    assert_eq!(count_written(&mut world, |world| drop(registry.restore(world, &before).unwrap())), 2);
    assert!(world.get::<Heat>(other).unwrap().0.is_sign_positive());
    assert_eq!([same, other].map(|entity| world.get::<Path>(entity).unwrap().cache), [8, 0]);
}

#[test]
fn an_immutable_component_is_inserted_and_what_observers_do_to_saved_state_is_undone() {
    #[derive(Component, Relayout)]
    #[component(immutable)]
    struct Team(u8);
    #[derive(Resource, Relayout)]
    struct Transfers(u8);
    #[derive(Resource, Default)]
    struct Seen(Vec<u8>);
    let (mut registry, mut world) = (Registry::new(), World::new());
    registry.component::<Team>("team").unwrap().resource::<Transfers>("transfers").unwrap();
    let [player, _] = [1, 2].map(|team| world.spawn(Team(team)).id());
    world.insert_resource(Transfers(0));
    world.init_resource::<Seen>();
    world.add_observer(
        |on: On<Insert<Team>>, teams: Query<&Team>, mut seen: ResMut<Seen>, mut count: ResMut<Transfers>| {
            seen.0.push(teams.get(on.entity).unwrap().0);
            count.0 += 1;
        },
    );
    let before = snapshot(&registry, &world);
    world.entity_mut(player).insert(Team(3));
    registry.restore(&mut world, &before).unwrap();
    assert_eq!((&world.resource::<Seen>().0[..], world.resource::<Transfers>().0), (&[3, 1][..], 0));
}

#[test]
fn what_observers_do_while_their_own_work_is_undone_is_undone_too() {
    #[derive(Resource, Relayout)]
    struct Deaths(u8);
    let (mut registry, mut world) = (registry(), World::new());
    registry.resource::<Deaths>("deaths").unwrap();
    world.insert_resource(Deaths(0));
    world.add_observer(|_: On<Despawn<Name>>, mut deaths: ResMut<Deaths>| deaths.0 += 1);
    world.add_observer(|_: On<Despawn<Stunned>>, mut commands: Commands| _ = commands.spawn(Name::new("loot")));
    let before = snapshot(&registry, &world);
    world.spawn(Stunned);
    registry.restore(&mut world, &before).unwrap();
    assert_eq!(first_difference(&before, &snapshot(&registry, &world)).unwrap(), None);
}

#[test]
fn entities_that_a_filter_left_out_stay_and_so_do_the_links_to_them() {
    let (registry, mut world) = (registry(), World::new());
    let [platform, camera] = ["platform", "camera"].map(|name| world.spawn(Name::new(name)).id());
    let knows = Knows { best: Some(camera), ..Knows::default() };
    let [hero, dog] =
        ["hero", "dog"].map(|name| world.spawn((Name::new(name), Saved, ChildOf(platform), knows.clone())).id());
    let bytes = archived(|writer| registry.save(&world, |it| it.contains::<Saved>(), &Unknown::default(), writer));
    let expected = describe(&world);
    world.despawn(hero);
    world.entity_mut(dog).remove::<ChildOf>();
    world.spawn((Name::new("enemy"), Saved));
    let sound = world.spawn(Mesh).id();

    assert!(registry.restore(&mut world, &open(&bytes)).unwrap().report.is_empty());
    assert_eq!(describe(&world), expected);
    assert!(world.get_entity(sound).is_ok());

    world.despawn(platform);
    let restored = registry.restore(&mut world, &open(&bytes)).unwrap();
    assert_eq!(changes(&restored.report), [("relayout.child_of", Action::LinkCut, true, 2)]);
    assert_eq!(describe(&world), ["camera", "dog knows:camera//", "hero knows:camera//"]);
}

#[test]
fn a_marker_says_which_entities_are_despawned_and_unsaved_children_keep_their_places() {
    let (mut registry, mut world) = (names_only(), World::new());
    registry.marker::<Saved>();
    let [p, x, y] = ["p", "x", "y"].map(|name| world.spawn((Name::new(name), Saved)).id());
    let before = snapshot(&registry, world.entity_mut(p).add_children(&[x, y]).world());
    let m = world.spawn(Name::new("m")).id();
    world.entity_mut(p).replace_children(&[y, m, x]);
    world.entity_mut(x).remove::<Saved>();
    world.spawn((Name::new("enemy"), Saved)).with_child(Name::new("its mesh"));

    registry.restore(&mut world, &before).unwrap();
    assert_eq!(describe(&world), ["m parent:p", "p children:xmy", "x parent:p", "y parent:p"]);
    assert!(world.entity(x).contains::<Saved>());
}

#[test]
fn a_parent_and_child_that_swapped_places_swap_back() {
    let (registry, mut world) = (registry(), village());
    let (before, [a, b]) = (snapshot(&registry, &world), ["a", "b"].map(|name| named(&world, name)));
    world.entity_mut(b).remove::<ChildOf>().add_child(a);
    registry.restore(&mut world, &before).unwrap();
    assert_eq!(describe(&world), VILLAGE);
}

#[test]
fn a_resource_made_since_is_removed_unless_it_was_declared_as_added() {
    let (mut world, before) = (village(), snapshot(&registry(), &World::new()));
    let restored = registry().added("leader").restore(&mut world, &before).unwrap();
    assert_eq!(changes(&restored.report), [("leader", Action::Kept, false, 1)]);
    assert!(world.contains_resource::<Leader>());
    registry().restore(&mut world, &before).unwrap();
    assert!(!world.contains_resource::<Leader>());
}

#[test]
fn unknown_members_follow_an_entity_that_came_back() {
    let mut world = World::new();
    let loaded = names_only().load(&mut world, &open(&save(&registry(), &village()))).unwrap();
    let with_unknown = |world: &World| archived(|writer| names_only().save(world, |_| true, &loaded.unknown, writer));
    let before = with_unknown(&world);
    world.despawn(named(&world, "a"));
    names_only().restore(&mut world, &open(&before)).unwrap();
    let mut other = World::new();
    registry().load(&mut other, &open(&with_unknown(&world))).unwrap();
    assert_eq!(describe(&other), VILLAGE);
    // A registry that knows the types gives them to the same entities.
    registry().restore(&mut world, &open(&before)).unwrap();
    assert_eq!(describe(&world), VILLAGE);
}

#[test]
fn a_failure_leaves_the_world_unchanged() {
    let (registry, mut world) = (registry(), village());
    let bytes = save(&registry, &world);
    world.despawn(named(&world, "b"));
    world.get_mut::<Name>(named(&world, "c")).unwrap().set("z");
    world.spawn(Name::new("n"));
    let expected = save(&registry, &world);
    let damaged = replaced(&bytes, "stunned", &Vec::<Stunned>::new());
    assert_eq!(registry.restore(&mut world, &open(&damaged)).unwrap_err().kind(), ErrorKind::Damaged);
    assert!(save(&registry, &world) == expected);
    registry.restore(&mut world, &open(&bytes)).unwrap();
    assert_eq!(describe(&world), VILLAGE);

    let error = registry.restore(&mut World::new(), &open(&bytes)).unwrap_err();
    assert!(error.kind() == ErrorKind::Misuse && error.to_string().contains("use `load`"), "{error}");
}

#[test]
fn a_cycle_through_an_unsaved_entity_is_refused() {
    let (mut registry, mut world) = (names_only(), World::new());
    let platform = world.spawn_empty().id();
    let hero = world.spawn((Saved, ChildOf(platform))).id();
    let before = snapshot(registry.marker::<Saved>(), &world);
    world.entity_mut(hero).remove::<ChildOf>().add_child(platform);
    let error = registry.restore(&mut world, &before).unwrap_err();
    assert_eq!(error.to_string(), "relayout.child_of: an entity is its own ancestor");
}

#[test]
fn no_word_of_the_entity_table_can_break_a_restore_or_a_checksum() {
    let (registry, bytes) = (registry(), save(&registry(), &village()));
    for forgery in forgeries(&bytes) {
        let mut world = village();
        world.despawn(named(&world, "b"));
        let before = describe(&world);
        if registry.restore(&mut world, &open(&forgery)).is_err() {
            assert_eq!(describe(&world), before);
        }
        if let Ok(sum) = checksum(&open(&forgery)) {
            let differs = first_difference(&open(&forgery), &open(&bytes)).unwrap().is_some();
            assert_eq!(differs, sum != checksum(&open(&bytes)).unwrap());
        }
    }
}
