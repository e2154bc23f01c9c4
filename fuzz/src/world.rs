//! Worlds of hecs: one is generated and saved, its archive is changed, and another build loads it.
//!
//! The input is a byte that picks the encoding, a count, and that many bytes that each spawn or
//! despawn an entity. Every three bytes after those are a position in the archive and a byte to put there.

use std::collections::BTreeSet;

use hecs_0_11::{Entity, EntityBuilder, World};
use relayout::ecs::hecs_0_11::Registry;
use relayout::ecs::{Unknown, owners};
use relayout::{Archive, Bytes, ErrorKind, Limits, Relayout, Result, Serde, Writer};

use super::forge::{budget, compression, limits, repair_entries, repair_header};
use super::memory::{UPGRADE_OVERHEAD, within};
use super::observe::{kind, print};

/// A load has the memory limit several times over: for the entity table, for the column that it is
/// reading, for the entities and for the archetypes.
const BUDGETS: usize = 4;

#[derive(Relayout, Debug)]
struct OldHealth(u8);

#[derive(Relayout, Debug)]
struct Health(u32);

#[derive(Relayout, Debug)]
struct Target(Option<Entity>);

#[derive(Relayout, Debug)]
struct Marker;

/// It is large in memory, and small in the archive.
#[derive(Relayout, Debug)]
struct Name(String, #[relayout(skip)] [u64; 24]);

/// Only the old build knows this, so the new one carries it.
#[derive(Relayout)]
struct Quest(Vec<Entity>);

fn old_build() -> Result<Registry> {
    let mut registry = Registry::new();
    registry.component::<OldHealth>("health")?.component::<Target>("foe")?.component::<Marker>("marker")?;
    registry.component::<Name>("name")?.component::<Quest>("quest")?.component_with::<Vec<i16>, Serde>("path")?;
    Ok(registry)
}

fn new_build() -> Result<Registry> {
    let mut registry = Registry::new();
    registry.component::<Health>("health")?.component::<Target>("target")?.alias("target", "foe")?;
    registry.component::<Marker>("marker")?.component::<Name>("name")?.component_with::<Vec<i16>, Serde>("path")?;
    Ok(registry)
}

/// A byte with its top bit set despawns an entity. The bits of any other say what a new one has.
fn generate(bytes: &[u8]) -> World {
    let (mut world, mut alive) = (World::new(), Vec::new());
    for &byte in bytes {
        if byte >= 0x80 && !alive.is_empty() {
            world.despawn(alive.swap_remove(usize::from(byte) % alive.len())).expect("it is alive");
            continue;
        }
        let (mut entity, has) = (EntityBuilder::new(), |bit: u8| byte >> bit & 1 != 0);
        has(0).then(|| entity.add(OldHealth(byte)));
        has(1).then(|| entity.add(Target(alive.last().copied())));
        has(2).then(|| entity.add(Marker));
        has(3).then(|| entity.add(Name("é".repeat(usize::from(byte % 8)), [0; 24])));
        has(4).then(|| entity.add(Quest(alive.iter().take(2).copied().collect())));
        has(5).then(|| entity.add(vec![-300, i16::from(byte)]));
        alive.push(world.spawn(entity.build()));
    }
    world
}

/// Each entity with the components that both builds know, as text.
fn contents(world: &World) -> BTreeSet<String> {
    let entities = world.iter().map(|entity| {
        let health = entity.get::<&Health>().map(|it| it.0).or(entity.get::<&OldHealth>().map(|it| it.0.into()));
        let (target, name) = (entity.get::<&Target>().map(|it| it.0), entity.get::<&Name>().map(|it| it.0.clone()));
        let path = entity.get::<&Vec<i16>>().map(|it| it.to_vec());
        format!("{:?}", (entity.entity(), health, target, entity.has::<Marker>(), name, path))
    });
    entities.chain([format!("{:?}", Vec::from_iter(world.freelist()))]).collect()
}

fn save(registry: &Registry, world: &mut World, unknown: &Unknown, limits: Limits) -> Result<Bytes> {
    let mut writer = Writer::new().limits(limits);
    registry.save(world, unknown, &mut writer)?;
    writer.finish()
}

/// Checks one input.
pub fn run(input: &[u8]) {
    let &[encoding, count, ref rest @ ..] = input else { return };
    let (entities, changes) = rest.split_at(usize::from(count).min(rest.len()));
    let (mut old, mut saved) = (old_build().expect("the names are sound"), generate(entities));
    let mut bytes = match save(old.compression(compression(encoding % 3)), &mut saved, &Unknown::default(), limits()) {
        Ok(bytes) => bytes,
        Err(error) => return assert_eq!(kind(&error), ErrorKind::Limit, "{error}"),
    };
    let (changes, len) = (changes.as_chunks().0, bytes.len());
    for &[low, high, byte] in changes {
        bytes[usize::from(u16::from_le_bytes([low, high])) % len] = byte;
    }
    repair_entries(&mut bytes);
    repair_header(&mut bytes);
    let Ok(archive) = Archive::from_owned(bytes).map_err(|error| kind(&error)) else { return };
    let archive = archive.limits(limits());

    let new = new_build().expect("the names are sound");
    if changes.is_empty() {
        assert_loads(&old, &archive, &saved);
        assert_loads(&new, &archive.limits(Limits::new()), &saved);
    } else {
        check_forged(&new, &archive);
    }
}

#[track_caller]
fn assert_loads(registry: &Registry, archive: &Archive<'_>, expected: &World) {
    let mut world = World::new();
    registry.load(&mut world, archive).expect("what was saved does not load");
    assert_eq!(contents(&world), contents(expected));
}

fn check_forged(registry: &Registry, archive: &Archive<'_>) {
    // An upgrade and the document of an adapter in it each have their overhead.
    let limit = BUDGETS * budget(archive) + 2 * UPGRADE_OVERHEAD;
    if let Err(error) = within(2 * budget(archive), || owners(archive, "health")) {
        kind(&error);
    }
    let mut world = generate(&[1]);
    let before = contents(&world);
    let loaded = match within(limit, || registry.load(&mut world, archive)) {
        Ok(loaded) => loaded,
        Err(error) => {
            kind(&error);
            return assert_eq!(contents(&world), before, "a failed load changed the world");
        }
    };
    print(format_args!("{} {:?}", loaded.report, loaded.unknown));

    // A world that loaded is sound: it hands out unused ids, and survives another save.
    let len = world.len();
    let spawned = BTreeSet::from_iter((0..3).map(|_| world.spawn((Marker,))));
    assert_eq!((spawned.len(), world.iter().count()), (3, len as usize + 3));
    let again = save(registry, &mut world, &loaded.unknown, Limits::new()).expect("a loaded world cannot be saved");
    assert_loads(registry, &Archive::from_owned(again).expect("cannot open"), &world);
}

/// Worlds with and without a change, in each encoding.
pub fn seeds() -> Vec<Vec<u8>> {
    let worlds: [&[u8]; 4] = [&[], &[63], &[0, 1, 3, 0x81, 12, 63, 0x80, 0x82, 18, 33], &[5; 40]];
    let of = |encoding: u8| {
        worlds.into_iter().flat_map(move |entities| {
            let changes: [&[u8]; 3] = [&[], &[12, 0, 1], &[0, 3, 2]];
            changes.map(|changes| [&[encoding, entities.len() as u8], entities, changes].concat())
        })
    };
    (0..3).flat_map(of).collect()
}
