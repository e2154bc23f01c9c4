use std::num::Wrapping;

use hecs_0_11::{Entity, EntityBuilder, World};
use relayout::ecs::hecs_0_11::Registry;
use relayout::ecs::{Unknown, owners};
use relayout::{Bytes, ErrorKind, Limits, Policy, Relayout, Writer};

use crate::tools::{Scaled, archived, assert_golden, forged, forgeries, open, replaced};

/// Padded, so that it is not saved by one plain copy.
#[derive(Relayout, Clone, Debug, PartialEq)]
struct Place {
    floor: u8,
    x: f32,
}

#[derive(Relayout, Clone, Debug, PartialEq)]
struct Hunts {
    name: String,
    prey: Vec<Entity>,
}

#[derive(Relayout, Clone, Debug, PartialEq)]
struct Asleep;

fn registry() -> Registry {
    let mut registry = without_hunts();
    registry.component::<Hunts>("hunts").unwrap();
    registry
}

fn without_hunts() -> Registry {
    let mut registry = Registry::new();
    registry.component::<Place>("place").unwrap().component::<Asleep>("asleep").unwrap();
    registry
}

fn save(registry: &Registry, world: &mut World) -> Bytes {
    archived(|writer| registry.save(world, &Unknown::default(), writer))
}

fn load(registry: &Registry, bytes: &[u8]) -> (World, Unknown) {
    let mut world = World::new();
    let unknown = registry.load(&mut world, &open(bytes)).unwrap().unknown;
    (world, unknown)
}

type Row = (Entity, Option<Place>, Option<Hunts>, bool);

/// In the order of a query.
fn rows(world: &mut World) -> Vec<Row> {
    let all = world.query_mut::<(Entity, Option<&Place>, Option<&Hunts>, Option<&Asleep>)>().into_iter();
    all.map(|(entity, place, hunts, asleep)| (entity, place.cloned(), hunts.cloned(), asleep.is_some())).collect()
}

/// Spawns, despawns and moves entities, in a way that depends on the order of a query.
fn play(world: &mut World, seed: u64, steps: usize, with_hunts: bool) {
    let mut random = fastrand::Rng::with_seed(seed);
    for step in 0..steps {
        let alive = Vec::from_iter(world.query_mut::<Entity>());
        match (random.u8(..5), random.choice(alive)) {
            (0, Some(entity)) => world.despawn(entity).unwrap(),
            (1, Some(entity)) => world.insert_one(entity, Asleep).unwrap(),
            (_, prey) => {
                let mut builder = EntityBuilder::new();
                if random.bool() {
                    builder.add(Place { floor: random.u8(..), x: random.f32() });
                }
                if random.bool() && with_hunts {
                    builder.add(Hunts { name: format!("the hunter of step {step}"), prey: Vec::from_iter(prey) });
                }
                world.spawn(builder.build());
            }
        }
    }
}

fn small_world() -> World {
    let mut world = World::new();
    let [gone, reused, _] = [(); 3].map(|()| world.spawn(()));
    world.despawn(reused).unwrap();
    let deer = world.spawn((Place { floor: 1, x: 0.5 }, Asleep));
    world.spawn((Place { floor: 2, x: -3.0 }, Hunts { name: "wolf".into(), prey: vec![deer, gone] }));
    world.despawn(gone).unwrap();
    world
}

#[test]
fn a_replay_after_a_load_goes_exactly_as_the_original() {
    for seed in 0..60 {
        let mut original = World::new();
        play(&mut original, seed, seed as usize * 2, true);
        let bytes = save(&registry(), &mut original);
        let (mut copy, _) = load(&registry(), &bytes);
        assert!(save(&registry(), &mut copy) == bytes);
        for world in [&mut original, &mut copy] {
            play(world, !seed, 40, true);
        }
        assert_eq!(rows(&mut copy), rows(&mut original), "seed {seed}");
        assert!(copy.freelist().eq(original.freelist()));
    }
}

#[test]
fn a_large_world_streams_to_a_file() {
    let mut world = World::new();
    for index in 0..100_000 {
        let place = Place { floor: index as u8, x: index as f32 };
        _ = if index % 3 == 0 { world.spawn((place, Asleep)) } else { world.spawn((place,)) };
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("world.rly");
    let mut writer = Writer::create(&path).unwrap();
    registry().save(&mut world, &Unknown::default(), &mut writer).unwrap();
    writer.finish().unwrap();
    assert!(rows(&mut load(&registry(), &std::fs::read(path).unwrap()).0) == rows(&mut world));
}

#[test]
fn reserved_entities_and_those_with_only_unregistered_components_are_kept() {
    let mut world = small_world();
    let kept = [world.spawn((1.5f64,)), world.reserve_entity(), world.reserve_entity()];
    let (copy, _) = load(&registry(), &save(&registry(), &mut world));
    assert_eq!(kept.map(|entity| copy.entity(entity).unwrap().len()), [0; 3]);
}

#[test]
fn unknown_components_stay_with_their_entities_through_builds_that_lack_them() {
    for seed in 0..20 {
        let mut world = World::new();
        play(&mut world, seed, 60, true);
        let before = rows(&mut world);
        let mut bytes = save(&registry(), &mut world);
        for round in 0..2 {
            let unknown;
            (world, unknown) = load(&without_hunts(), &bytes);
            assert!(unknown.names().eq(["hunts"]));
            play(&mut world, seed + round, 40, false);
            bytes = archived(|writer| without_hunts().save(&mut world, &unknown, writer));
        }
        let mut expected = rows(&mut world);
        for row in &mut expected {
            row.2 = before.iter().find(|old| old.0 == row.0).and_then(|old| old.2.clone());
        }
        let mut found = rows(&mut load(&registry(), &bytes).0);
        [&mut expected, &mut found].into_iter().for_each(|rows| rows.sort_by_key(|row| row.0));
        assert_eq!(found, expected);
    }
}

#[test]
fn a_column_that_keep_rest_copied_is_no_part_of_the_world() {
    let old = save(&registry(), &mut small_world());
    let new = archived(|writer| {
        without_hunts().save(&mut small_world(), &Unknown::default(), writer)?;
        writer.keep_rest(&open(&old))
    });
    assert!(open(&new).contains("hunts"));
    assert!(rows(&mut load(&registry(), &new).0).iter().all(|row| row.2.is_none()));
}

#[test]
fn a_column_is_viewed_in_place_beside_its_owners() {
    let mut world = small_world();
    let bytes = save(&registry(), &mut world);
    let archive = open(&bytes);
    let view = archive.view::<Vec<Place>>("place").unwrap();
    assert!(view.is_in_place());
    let found = owners(&archive, "place").unwrap().into_iter().zip(view.iter().map(|place| place.floor));
    let expected = world.query_mut::<(Entity, &Place)>().into_iter();
    assert!(found.eq(expected.map(|(entity, place)| (Some(entity.into()), place.floor))));
    assert_eq!(owners(&archive, "mana").unwrap_err().kind(), ErrorKind::Missing);
}

#[test]
fn an_edited_component_is_upgraded_under_the_archives_policy() {
    #[derive(Relayout)]
    struct Edited {
        x: f64,
    }
    let mut edited = Registry::new();
    edited.component::<Edited>("place").unwrap();
    let (bytes, mut world) = (save(&registry(), &mut small_world()), World::new());
    let error = edited.load(&mut world, &open(&bytes).policy(Policy::Strict)).unwrap_err();
    assert_eq!((error.kind(), world.len()), (ErrorKind::Incompatible, 0));

    let report = edited.load(&mut world, &open(&bytes)).unwrap().report;
    assert!(report.losses().map(|loss| (&*loss.path, loss.count)).eq([("place[].floor", 2)]));
    assert!(world.query_mut::<&Edited>().into_iter().map(|place| place.x).eq([0.5, -3.0]));
}

#[test]
fn an_integer_never_becomes_an_entity() {
    #[derive(Relayout)]
    struct Target(Entity);
    let bits = relayout::to_bytes(&(1u64 << 32)).unwrap();
    assert_eq!(relayout::from_bytes::<Entity>(&bits).unwrap_err().kind(), ErrorKind::Incompatible);
    assert!(relayout::from_bytes::<Target>(&bits).is_err() && relayout::from_bytes::<Option<Entity>>(&bits).is_err());
    for pair in [relayout::to_bytes(&(0u32, 1u32)), relayout::to_bytes(&[0u8, 1])] {
        let error = relayout::from_bytes::<Entity>(&pair.unwrap()).unwrap_err();
        assert!(error.to_string().contains("it was not saved as a reference"), "{error}");
    }

    let entity = World::new().spawn(());
    assert_eq!(relayout::from_bytes::<Target>(&relayout::to_bytes(&entity).unwrap()).unwrap().0, entity);
}

#[test]
fn an_adapter_gets_the_lent_context() {
    let mut registry = Registry::new();
    registry.component_with::<u32, Scaled>("coins").unwrap();
    let mut world = World::new();
    let entity = world.spawn((7u32,));
    let mut writer = Writer::new().context(&10u32);
    registry.save(&mut world, &Unknown::default(), &mut writer).unwrap();
    let bytes = writer.finish().unwrap();
    assert_eq!(registry.load(&mut world, &open(&bytes)).unwrap_err().path(), "coins[0]");
    registry.load(&mut world, &open(&bytes).context(&2u32)).unwrap();
    assert_eq!(*world.get::<&u32>(entity).unwrap(), 35);
}

#[cfg(feature = "lz4")]
#[test]
fn a_world_can_be_compressed() {
    let mut world = World::from_iter((0..1000).map(|_| (Place { floor: 1, x: 2.0 },)));
    let bytes = save(registry().compression(relayout::Compression::Lz4), &mut world);
    assert_eq!(open(&bytes).manager("place").unwrap().compression(), Some("lz4"));
    assert_eq!(rows(&mut load(&registry(), &bytes).0), rows(&mut world));
}

#[test]
fn a_name_and_a_type_are_registered_once() {
    let errors = [
        registry().component::<Place>("spot").map(drop),
        registry().component::<Wrapping<u8>>("place").map(drop),
        registry().component::<u8>("relayout.world").map(drop),
    ];
    for (error, cause) in errors.map(Result::unwrap_err).iter().zip(["as `place`", "Place`", "reserved"]) {
        assert!(error.kind() == ErrorKind::Misuse && error.to_string().ends_with(cause), "{error}");
    }
}

#[test]
fn a_world_that_could_not_be_loaded_is_not_saved() {
    let mut world = small_world();
    world.set_freelist(&[]);
    let error = registry().save(&mut world, &Unknown::default(), &mut Writer::new()).unwrap_err();
    assert!(error.to_string().contains("neither alive nor free"), "{error}");
}

#[test]
fn each_forgery_is_named_and_leaves_the_world_alone() {
    let bytes = save(&registry(), &mut small_world());
    let lacking = archived(|writer| {
        open(&bytes).managers().filter(|manager| manager.name() != "hunts").try_for_each(|manager| writer.keep(manager))
    });
    // Two ids; and the last id with the run behind it, which is the sleeper's: `Some`, first, length.
    let (deer, sleepers) = ([1, 2, 3, 1], [3, 1, 1, 1, 1]);
    for (forgery, cause) in [
        (forged(&bytes, &deer, &[3, 2, 3, 1]), "entity 3 is listed twice"),
        (forged(&bytes, &deer, &[0, 2, 3, 1]), "entity 0 is listed twice"),
        (forged(&bytes, &deer, &[1 << 31, 2, 3, 1]), "is past the number of entities"),
        (forged(&bytes, &deer, &[1, 0, 3, 1]), "has generation 0"),
        (forged(&bytes, &sleepers, &[3, 1, 1, 3, 1]), "an entity past the last"),
        (replaced(&bytes, "asleep", &vec![Asleep; 2]).to_vec(), "it has 2 rows, but the entity table gives it 1"),
        (lacking.to_vec(), "`hunts`, which the archive lacks"),
    ] {
        let mut world = small_world();
        let error = registry().load(&mut world, &open(&forgery)).unwrap_err();
        assert!(error.kind() == ErrorKind::Damaged && error.to_string().contains(cause), "{cause}: {error}");
        assert!(save(&registry(), &mut world) == bytes);
    }
}

#[test]
fn no_word_of_the_entity_table_can_break_a_world() {
    let bytes = save(&registry(), &mut small_world());
    for (forgery, registry) in forgeries(&bytes).flat_map(|it| [(it.clone(), registry()), (it, without_hunts())]) {
        let mut world = small_world();
        match registry.load(&mut world, &open(&forgery)) {
            Ok(loaded) => {
                play(&mut world, 1, 5, false);
                let again = archived(|writer| registry.save(&mut world, &loaded.unknown, writer));
                assert_eq!(rows(&mut load(&registry, &again).0), rows(&mut world));
            }
            Err(_) => assert_eq!(rows(&mut world), rows(&mut small_world())),
        }
    }
}

#[test]
fn archetypes_count_against_the_memory_limit() {
    let bytes = save(&registry(), &mut small_world());
    let archive = open(&bytes).limits(Limits::new().memory(2000, 0));
    assert!(owners(&archive, "place").is_ok() && archive.load::<Vec<Hunts>>("hunts").is_ok());
    assert_eq!(registry().load(&mut World::new(), &archive).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn the_golden_world_is_written_and_read() {
    let golden = include_bytes!("../../format-spec/golden/hecs.rly");
    let (mut world, mut writer) = (small_world(), Writer::new());
    registry().save(&mut world, &Unknown::default(), &mut writer).unwrap();
    assert_golden("hecs.rly", &writer.finish().unwrap(), golden);
    open(golden).verify().unwrap();
    let (mut loaded, _) = load(&registry(), golden);
    assert_eq!(rows(&mut loaded), rows(&mut world));
    assert_eq!(loaded.spawn(()), world.spawn(()));
}
