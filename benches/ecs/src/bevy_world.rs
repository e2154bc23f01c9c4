//! Beside `bevy_world_serialization`.

use std::any::TypeId;
use std::mem;

use bevy_asset::{AssetPath, LoadFromPath, UntypedHandle};
use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::prelude::*;
use bevy_reflect::{Reflect, ReflectDeserialize, ReflectSerialize, TypeRegistry};
use bevy_world_serialization::DynamicWorld;
use bevy_world_serialization::serde::{DynamicWorldSerializer, WorldDeserializer};
use relayout::ecs::{Unknown, bevy_0_20::Registry};
use relayout::{Archive, Bytes, Relayout, Writer};
use relayout_bench::{Race, Table};
use serde::de::DeserializeSeed;
use serde::{Deserialize, Serialize};

use crate::components::{Health, Hostile, Label, Row, Transform, Velocity, are_all, rows};
use crate::{OURS, UNCHECKED, compare};

const PEER: &str = "DynamicWorld, postcard";

#[derive(Component, Reflect, Relayout, Serialize, Deserialize, Clone)]
#[reflect(Component, Serialize, Deserialize, Clone, no_auto_register)]
struct Target(#[entities] Entity);

struct NoAssets;

impl LoadFromPath for NoAssets {
    fn load_from_path_erased(&mut self, _: TypeId, path: AssetPath<'static>) -> UntypedHandle {
        panic!("the world has no assets, yet names {path}")
    }
}

fn registries() -> (Registry, TypeRegistry) {
    let (mut ours, mut theirs) = (Registry::new(), TypeRegistry::new());
    macro_rules! register {
        ($($type:ident),*) => {$(
            ours.component::<$type>(stringify!($type)).unwrap();
            theirs.register::<$type>();
        )*};
    }
    register!(Transform, Velocity, Health, Label, Hostile, Target);
    (ours, theirs)
}

pub fn run(table: &mut Table) {
    let (rows, (registry, types)) = (&rows(), &registries());
    let world = &build(rows);
    let save = |buffer: Bytes, checksums: bool| {
        let mut writer = Writer::reusing(buffer).checksums(checksums);
        registry.save(world, |_| true, &Unknown::default(), &mut writer).unwrap();
        writer.finish().unwrap()
    };
    let load = |bytes: &[u8]| {
        let mut world = World::new();
        registry.load(&mut world, &Archive::from_bytes(bytes).unwrap()).unwrap();
        world
    };

    // The peer's `DynamicWorld` is part of each result, so that it is dropped off the clock.
    let mut race = Race::new("save a Bevy world");
    for (name, checksums) in [(OURS, true), (UNCHECKED, false)] {
        race.add_reusing(
            name,
            Bytes::new(),
            move |buffer| *buffer = save(mem::take(buffer), checksums),
            move |buffer, ()| holds(&load(buffer), rows),
        );
    }
    race.add_reusing(
        PEER,
        vec![0; 32 << 20],
        |buffer| peer_save(world, types, buffer),
        |buffer, &(len, _)| holds(&peer_load(&buffer[..len], types).0, rows),
    );
    compare(table, &race.run(), PEER, 0.1);

    let mut race = Race::new("load a Bevy world");
    for (name, checksums) in [(OURS, true), (UNCHECKED, false)] {
        let bytes = save(Bytes::new(), checksums);
        race.add(name, move || load(&bytes), |world| holds(world, rows));
    }
    let mut bytes = vec![0; 32 << 20];
    let (len, _) = peer_save(world, types, &mut bytes);
    race.add(PEER, move || peer_load(&bytes[..len], types), |(world, _)| holds(world, rows));
    compare(table, &race.run(), PEER, 0.1);
}

fn peer_save(world: &World, types: &TypeRegistry, buffer: &mut [u8]) -> (usize, DynamicWorld) {
    let dynamic = DynamicWorld::from_world_with(world, types);
    (postcard::to_slice(&DynamicWorldSerializer::new(&dynamic, types), buffer).unwrap().len(), dynamic)
}

fn peer_load(bytes: &[u8], types: &TypeRegistry) -> (World, DynamicWorld) {
    let seed = WorldDeserializer { type_registry: types, load_from_path: &mut NoAssets };
    let dynamic = seed.deserialize(&mut postcard::Deserializer::from_bytes(bytes)).unwrap();
    let (mut world, mut map) = (World::new(), EntityHashMap::with_capacity(dynamic.entities.len()));
    dynamic.write_to_world_with(&mut world, &mut map, types).unwrap();
    (world, dynamic)
}

fn build(rows: &[Row]) -> World {
    fn add<T: Component>(entity: &mut EntityWorldMut<'_>, component: Option<T>) {
        if let Some(component) = component {
            entity.insert(component);
        }
    }
    let (mut world, mut spawned) = (World::new(), Vec::new());
    for row in rows.iter().cloned() {
        let mut entity = world.spawn(row.transform);
        add(&mut entity, row.velocity);
        add(&mut entity, row.health);
        add(&mut entity, row.label);
        add(&mut entity, row.hostile);
        add(&mut entity, row.target.map(|target| Target(spawned[target])));
        spawned.push(entity.id());
    }
    world
}

fn holds(world: &World, rows: &[Row]) -> bool {
    let found = world.iter_entities().filter_map(|entity| {
        Some(Row {
            transform: entity.get().cloned()?,
            velocity: entity.get().cloned(),
            health: entity.get().cloned(),
            label: entity.get().cloned(),
            hostile: entity.get().cloned(),
            target: entity.get::<Target>().map(|target| world.get::<Transform>(target.0).unwrap().row()),
        })
    });
    are_all(found, rows)
}
