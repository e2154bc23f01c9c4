//! A Bevy world with a hierarchy, a relationship, a resource and references that dangle.

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use fastrand::Rng;
use relayout::Relayout;
use relayout::ecs::Unknown;
use relayout::ecs::bevy_0_20::Registry;

use crate::{verified, written};

#[derive(Component, Relayout)]
#[component(storage = "SparseSet")]
struct Allies(Vec<Entity>);

#[derive(Component, Relayout)]
#[relationship(relationship_target = Followers)]
struct Follows(Entity);

#[derive(Component)]
#[relationship_target(relationship = Follows)]
struct Followers(Vec<Entity>);

#[derive(Resource, Relayout)]
struct Leader(Entity);

fn names_only() -> Registry {
    let mut registry = Registry::new();
    registry.component::<Name>("name").unwrap();
    registry
}

fn registry() -> Registry {
    let mut registry = names_only();
    registry.component::<Allies>("allies").unwrap().relationship::<Follows>("follows").unwrap();
    registry.resource::<Leader>("leader").unwrap();
    registry
}

fn world(seed: u64) -> World {
    let (mut world, mut rng) = (World::new(), Rng::with_seed(seed));
    let dead = world.spawn_empty().id();
    let mut spawned = vec![world.spawn(Name::new("first")).id()];
    for index in 0..seed * 3 {
        let other = spawned[rng.usize(..spawned.len())];
        let mut entity = world.spawn(Name::new(format!("unit {index}")));
        match rng.u8(..4) {
            0 => entity.insert(ChildOf(other)),
            1 => entity.insert(Follows(other)),
            2 => entity.insert(Allies(vec![other, dead])),
            _ => entity.insert((ChildOf(other), Disabled)),
        };
        spawned.push(entity.id());
    }
    world.despawn(dead);
    world.insert_resource(Leader(spawned[rng.usize(..spawned.len())]));
    world
}

/// Describes each entity, and refers to others by name because a load gives them new ids.
fn describe(world: &World) -> Vec<String> {
    let name = |entity: Entity| world.get::<Name>(entity).map(Name::as_str);
    let names = |entities: &[Entity]| Vec::from_iter(entities.iter().map(|&entity| name(entity)));
    let mut lines = Vec::from_iter(world.iter_entities().filter(EntityRef::contains::<Name>).map(|entity| {
        let links = [
            entity.get::<Allies>().map(|allies| names(&allies.0)),
            entity.get::<ChildOf>().map(|parent| names(&[parent.0])),
            entity.get::<Children>().map(|children| names(children)),
            entity.get::<Follows>().map(|leader| names(&[leader.0])),
            entity.get::<Followers>().map(|followers| names(&followers.0)),
        ];
        format!("{:?} {links:?} {}", name(entity.id()), entity.contains::<Disabled>())
    }));
    lines.sort();
    lines.push(format!("led by {:?}", name(world.resource::<Leader>().0)));
    lines
}

fn save(registry: &Registry, world: &World, unknown: &Unknown) -> Vec<u8> {
    written(|writer| registry.save(world, |entity| entity.contains::<Name>(), unknown, writer))
}

/// Saves the world of a seed.
pub fn write(seed: u64, compression: &str) -> Vec<u8> {
    save(registry().compression(crate::compression(compression)), &world(seed), &Unknown::default())
}

/// Panics unless the archive holds the world of the seed.
pub fn check(seed: u64, bytes: &[u8]) {
    let mut restored = World::new();
    assert!(registry().load(&mut restored, &verified(bytes)).unwrap().report.is_empty());
    assert_eq!(describe(&restored), describe(&world(seed)));
}

/// Loads a world and saves it again, as a build that knows only the names of its entities would.
pub fn carry_unknown(bytes: &[u8]) -> Vec<u8> {
    let mut world = World::new();
    let loaded = names_only().load(&mut world, &verified(bytes)).unwrap();
    save(&names_only(), &world, &loaded.unknown)
}
