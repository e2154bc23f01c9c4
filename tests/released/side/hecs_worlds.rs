//! A hecs world with several archetypes, reused ids, a free list and references that dangle.

use fastrand::Rng;
use hecs::{Entity, World};
use relayout::Relayout;
use relayout::ecs::Unknown;
use relayout::ecs::hecs_0_11::Registry;

use crate::{text, verified, written};

#[derive(Relayout, Debug)]
struct Health(u16);

#[derive(Relayout, Debug)]
struct Hunts {
    name: String,
    prey: Vec<Entity>,
}

#[derive(Relayout)]
struct Asleep;

fn health_only() -> Registry {
    let mut registry = Registry::new();
    registry.component::<Health>("health").unwrap();
    registry
}

fn registry() -> Registry {
    let mut registry = health_only();
    registry.component::<Hunts>("hunts").unwrap().component::<Asleep>("asleep").unwrap();
    registry
}

fn world(seed: u64) -> World {
    let (mut world, mut rng, mut spawned) = (World::new(), Rng::with_seed(seed), Vec::new());
    for _ in 0..seed * 5 {
        let entity = if rng.bool() { world.spawn((Health(rng.u16(..)),)) } else { world.spawn(()) };
        spawned.push(entity);
        let other = spawned[rng.usize(..spawned.len())];
        match rng.u8(..4) {
            0 => world.insert_one(entity, Asleep).unwrap(),
            1 => _ = world.despawn(other),
            _ => world.insert_one(entity, Hunts { name: text(&mut rng), prey: vec![other, entity] }).unwrap(),
        }
    }
    world
}

/// Describes each entity, including the next few that the world spawns.
fn describe(mut world: World) -> Vec<String> {
    for index in 0..4 {
        world.spawn((Health(index),));
    }
    let mut lines = Vec::from_iter(world.iter().map(|entity| {
        let (health, hunts) = (entity.get::<&Health>(), entity.get::<&Hunts>());
        format!("{:?} {:?} {:?} {}", entity.entity(), health.as_deref(), hunts.as_deref(), entity.has::<Asleep>())
    }));
    lines.sort();
    lines
}

/// Saves the world of a seed.
pub fn write(seed: u64, compression: &str) -> Vec<u8> {
    let compression = crate::compression(compression);
    written(|writer| registry().compression(compression).save(&mut world(seed), &Unknown::default(), writer))
}

/// Panics unless the archive holds the world of the seed.
pub fn check(seed: u64, bytes: &[u8]) {
    let mut restored = World::new();
    assert!(registry().load(&mut restored, &verified(bytes)).unwrap().report.is_empty());
    assert_eq!(describe(restored), describe(world(seed)));
}

/// Loads a world and saves it again, as a build that knows only one of its components would.
pub fn carry_unknown(bytes: &[u8]) -> Vec<u8> {
    let mut world = World::new();
    let loaded = health_only().load(&mut world, &verified(bytes)).unwrap();
    written(|writer| health_only().save(&mut world, &loaded.unknown, writer))
}
