//! What a load into a running game refuses, reports, and shows to observers.

use std::alloc::Layout;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use bevy_ecs::prelude::*;
use bevy_ecs_0_20 as bevy_ecs;
use relayout::ecs::Unknown;
use relayout::ecs::bevy_0_20::Registry;
use relayout::{Action, Archive, ErrorKind, Relayout, Report, Writer};

use crate::bevy::{Knows, Leader, Likes, named, names_only, registry, save, village};
use crate::tools::{archived, open};

pub fn changes(report: &Report) -> Vec<(&str, Action, bool, u64)> {
    report.changes().iter().map(|it| (&*it.path, it.action.clone(), it.is_loss, it.count)).collect()
}

/// Leaves the world as a hot patch would: it knows `T` under the right `TypeId`, but by an older layout.
#[allow(unsafe_code)]
fn give_older_layout<T: Component>(world: &mut World, older: Layout) {
    let id = world.register_component::<T>();
    let info = world.components().get_info(id).unwrap();
    let (start, len) = (ptr::from_ref(info).expose_provenance(), size_of_val(info));
    // SAFETY: a `Layout` is two words with no padding.
    let words = unsafe { std::mem::transmute::<Layout, [usize; 2]>(info.layout()) };
    let places = (start..=start + len - size_of::<Layout>()).step_by(size_of::<usize>());
    // SAFETY: each place is aligned, and lies inside the `ComponentInfo`, which is on the heap of a world that is
    // borrowed mutably. Bevy has no way to set the layout, so this goes behind the compiler's back, as a patch does.
    // The accesses are volatile for that reason, and the world has no storage for the type yet.
    unsafe {
        let mut places = places.map(ptr::with_exposed_provenance_mut::<[usize; 2]>);
        places.find(|place| place.read_volatile() == words).unwrap().cast::<Layout>().write_volatile(older);
    }
    assert_eq!(world.components().get_info(id).unwrap().layout(), older);
}

#[test]
fn a_world_that_knows_an_older_layout_of_a_type_is_refused() {
    #[derive(Component, Relayout)]
    struct Stats([u32; 77]);
    #[derive(Resource, Relayout)]
    struct Rules([u32; 77]);
    let (mut registry, mut source) = (Registry::new(), World::new());
    registry.component::<Stats>("stats").unwrap().resource::<Rules>("rules").unwrap();
    source.spawn(Stats([1; 77]));
    source.insert_resource(Rules([1; 77]));
    let bytes = save(&registry, &source);

    for (name, patch) in
        [("stats", give_older_layout::<Stats> as fn(&mut World, Layout)), ("rules", give_older_layout::<Rules>)]
    {
        let mut world = World::new();
        patch(&mut world, Layout::new::<u32>());
        let before = world.entities().count_spawned();
        for error in [
            registry.load(&mut world, &open(&bytes)).unwrap_err(),
            registry.restore(&mut world, &open(&bytes)).unwrap_err(),
            registry.save(&world, |_| true, &Unknown::default(), &mut Writer::new()).unwrap_err(),
            registry.snapshot(&world, &mut Archive::default()).unwrap_err(),
        ] {
            let message = error.to_string();
            assert_eq!(error.kind(), ErrorKind::Misuse);
            assert!(
                message.starts_with(name) && message.contains("as 4 bytes") && message.contains("now 308 bytes"),
                "{message}"
            );
        }
        assert_eq!(world.entities().count_spawned(), before);
    }
}

#[test]
fn every_link_to_a_live_entity_that_was_not_saved_is_reported() {
    let mut world = World::new();
    let [platform, camera, dead] = [(); 3].map(|()| world.spawn_empty().id());
    let system = world.register_system(|| {}).entity();
    let knows = Knows { best: Some(camera), all: vec![dead, system, Entity::PLACEHOLDER], debts: [(camera, 1)].into() };
    world.spawn((Name::new("hero"), ChildOf(platform), Likes(camera), knows));
    world.spawn((Name::new("dog"), ChildOf(platform)));
    world.insert_resource(Leader(camera));
    world.despawn(dead);
    let bytes = archived(|writer| registry().save(&world, |it| it.contains::<Name>(), &Unknown::default(), writer));

    for mut world in [world, World::new()] {
        let loaded = registry().load(&mut world, &open(&bytes)).unwrap();
        let cuts = [("leader", 1), ("likes", 1), ("relayout.child_of", 2), ("knows", 3)];
        assert_eq!(changes(&loaded.report), cuts.map(|(name, count)| (name, Action::LinkCut, true, count)));
        assert!(loaded.unknown.is_empty());
        assert!(loaded.entities.iter().all(|(_, entity)| world.get::<ChildOf>(entity).is_none()));
    }
}

#[test]
fn a_save_that_keeps_the_rest_of_an_older_one_does_not_inherit_its_cut_links() {
    let mut world = World::new();
    let camera = world.spawn_empty().id();
    world.insert_resource(Leader(camera));
    let old = archived(|writer| registry().save(&world, |_| false, &Unknown::default(), writer));
    world.despawn(camera);
    let new = archived(|writer| {
        registry().save(&world, |_| false, &Unknown::default(), writer).and_then(|()| writer.keep_rest(&open(&old)))
    });
    assert!(registry().load(&mut world, &open(&new)).unwrap().report.is_empty());
}

#[test]
fn observers_see_the_loaded_resources_and_a_parent_that_is_complete() {
    #[derive(Resource, Default)]
    struct Seen(Vec<String>);
    let (bytes, mut world) = (save(&registry(), &village()), World::new());
    world.init_resource::<Seen>();
    world.insert_resource(Leader(Entity::PLACEHOLDER));
    world.add_observer(
        |add: On<Add<Name>>, all: Query<(&Name, Option<&ChildOf>)>, leader: Res<Leader>, mut seen: ResMut<Seen>| {
            let Ok((name, link)) = all.get(add.entity) else { return };
            let parent = link.map_or("none", |link| all.get(link.0).unwrap().0.as_str());
            seen.0.push(format!("{name} of {parent}{}", if leader.0 == add.entity { ", leader" } else { "" }));
        },
    );
    world.add_observer(|add: On<Add<Likes>>, names: Query<&Name>| assert!(names.contains(add.entity)));
    registry().load(&mut world, &open(&bytes)).unwrap();
    assert_eq!(world.resource::<Seen>().0, ["a of none", "b of a", "c of a, leader"]);
}

#[test]
fn a_required_component_that_was_removed_stays_removed() {
    #[derive(Component, Relayout, Default)]
    struct Armour(u8);
    #[derive(Component, Relayout)]
    #[require(Armour)]
    struct Knight;
    let (mut older, mut world) = (Registry::new(), World::new());
    let mut registry = older.component::<Knight>("knight").unwrap().clone();
    registry.component::<Armour>("armour").unwrap();
    let knight = world.spawn(Knight).remove::<Armour>().id();

    // A save from before the type was registered does not say that it was removed.
    for (bytes, has_armour) in [(save(&registry, &world), false), (save(&older, &world), true)] {
        let mut world = World::new();
        let loaded = registry.load(&mut world, &open(&bytes)).unwrap();
        assert_eq!(world.entity(loaded.entities.get(knight).unwrap()).contains::<Armour>(), has_armour);
    }
}

#[test]
fn a_resource_that_the_save_lacks_is_reported() {
    let (bytes, mut world) = (save(&registry(), &World::new()), village());
    let loaded = registry().load(&mut world, &open(&bytes)).unwrap();
    assert_eq!(changes(&loaded.report), [("leader", Action::Kept, false, 1)]);
    assert_eq!(world.resource::<Leader>().0, named(&world, "c"));
    assert!(registry().load(&mut World::new(), &open(&bytes)).unwrap().report.is_empty());
}

#[test]
fn only_marked_entities_are_saved_and_a_load_marks_them_again() {
    #[derive(Component, Relayout, Default)]
    struct Saved;
    let (mut unstored, mut world) = (names_only(), World::new());
    let mut stored = unstored.marker::<Saved>().clone();
    stored.component::<Saved>("saved").unwrap();
    world.spawn(Name::new("camera"));
    world.spawn((Name::new("hero"), Saved));
    for (saver, loader) in [(&unstored, &unstored), (&stored, &stored), (&unstored, &stored)] {
        let mut other = World::new();
        assert_eq!(loader.load(&mut other, &open(&save(saver, &world))).unwrap().entities.iter().len(), 1);
        assert!(other.entity(named(&other, "hero")).contains::<Saved>());
    }
}

/// Bevy forgets how to write a bundle whose insertion has panicked, and would leave its components uninitialised.
#[test]
fn a_load_after_an_observer_has_panicked_writes_every_component() {
    #[derive(Component, Relayout, Debug, PartialEq, Default)]
    struct Gold(u64);
    #[derive(Component, Relayout, Debug, PartialEq)]
    #[component(storage = "SparseSet")]
    #[require(Gold)]
    struct Rank(u64);
    fn refuse(_: On<Add<Gold>>) {
        panic!("no gold is allowed");
    }
    let (mut registry, mut source, mut world) = (Registry::new(), World::new(), World::new());
    registry.component::<Rank>("rank").unwrap().component::<Gold>("gold").unwrap();
    let [rich, poor] = [1, 2].map(|rank| source.spawn((Rank(rank), Gold(0x1234_5678_9abc))).id());
    source.entity_mut(poor).remove::<Gold>().insert(ChildOf(rich));
    let archive = Archive::from_owned(save(&registry, &source)).unwrap();

    let observer = world.add_observer(refuse).id();
    assert!(catch_unwind(AssertUnwindSafe(|| registry.load(&mut world, &archive))).is_err());
    world.despawn(observer);
    let loaded = registry.load(&mut world, &archive).unwrap();
    let [rich, poor] = [rich, poor].map(|saved| world.entity(loaded.entities.get(saved).unwrap()));
    assert_eq!((rich.get(), rich.get()), (Some(&Rank(1)), Some(&Gold(0x1234_5678_9abc))));
    assert_eq!((poor.get(), poor.get::<Gold>(), poor.get()), (Some(&Rank(2)), None, Some(&ChildOf(rich.id()))));
}

#[test]
#[should_panic(expected = "load into a new world")]
fn a_type_that_a_hook_registers_by_an_older_layout_is_not_written() {
    #[derive(Component, Relayout)]
    struct Stats([u32; 7]);
    let (mut registry, mut source, mut world) = (registry(), World::new(), World::new());
    registry.component::<Stats>("stats").unwrap();
    let leader = source.spawn(Stats([1; 7])).id();
    source.insert_resource(Leader(leader));
    world.add_observer(|_: On<Add<Leader>>, mut commands: Commands| {
        commands.queue(|world: &mut World| give_older_layout::<Stats>(world, Layout::new::<[u32; 6]>()));
    });
    registry.load(&mut world, &open(&save(&registry, &source))).unwrap();
}
