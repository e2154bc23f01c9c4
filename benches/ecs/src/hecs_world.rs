//! Beside `hecs::serialize::column`.

use std::mem;

use hecs::serialize::column::{self, DeserializeContext, SerializeContext};
use hecs::{Archetype, ColumnBatchBuilder, ColumnBatchType, Entity, EntityBuilder, World};
use relayout::ecs::{Unknown, hecs_0_11::Registry};
use relayout::{Archive, Bytes, Relayout, Writer};
use relayout_bench::{Race, Table};
use serde::de::SeqAccess;
use serde::ser::SerializeTuple;
use serde::{Deserialize, Serialize};

use crate::components::{Health, Hostile, Label, Row, Transform, Velocity, are_all, rows};
use crate::{OURS, UNCHECKED, compare};

const PEER: &str = "hecs columns, postcard";

#[derive(Relayout, Serialize, Deserialize)]
struct Target(Entity);

/// The components of the archetype that is being read.
#[derive(Default)]
struct Columns(Vec<Id>);

macro_rules! glue {
    ($($type:ident),*) => {
        #[derive(Serialize, Deserialize)]
        enum Id { $($type),* }

        fn registry() -> Registry {
            let mut registry = Registry::new();
            $(registry.component::<$type>(stringify!($type)).unwrap();)*
            registry
        }

        impl SerializeContext for Columns {
            fn component_count(&self, archetype: &Archetype) -> usize {
                archetype.component_types().len()
            }

            fn serialize_component_ids<S: SerializeTuple>(&mut self, from: &Archetype, mut out: S) -> Result<S::Ok, S::Error> {
                $(column::try_serialize_id::<$type, _, _>(from, &Id::$type, &mut out)?;)*
                out.end()
            }

            fn serialize_components<S: SerializeTuple>(&mut self, from: &Archetype, mut out: S) -> Result<S::Ok, S::Error> {
                $(column::try_serialize::<$type, _>(from, &mut out)?;)*
                out.end()
            }
        }

        impl DeserializeContext for Columns {
            fn deserialize_component_ids<'de, A: SeqAccess<'de>>(&mut self, mut ids: A) -> Result<ColumnBatchType, A::Error> {
                self.0.clear();
                let mut types = ColumnBatchType::new();
                while let Some(id) = ids.next_element()? {
                    match id { $(Id::$type => types.add::<$type>(),)* };
                    self.0.push(id);
                }
                Ok(types)
            }

            fn deserialize_components<'de, A: SeqAccess<'de>>(
                &mut self,
                len: u32,
                mut columns: A,
                batch: &mut ColumnBatchBuilder,
            ) -> Result<(), A::Error> {
                self.0.iter().try_for_each(|id| match id {
                    $(Id::$type => column::deserialize_column::<$type, _>(len, &mut columns, batch),)*
                })
            }
        }
    };
}

glue!(Transform, Velocity, Health, Label, Hostile, Target);

pub fn run(table: &mut Table) {
    let (rows, registry) = (&rows(), &registry());
    let save = |world: &mut World, buffer: Bytes, checksums: bool| {
        let mut writer = Writer::reusing(buffer).checksums(checksums);
        registry.save(world, &Unknown::default(), &mut writer).unwrap();
        writer.finish().unwrap()
    };
    let load = |bytes: &[u8]| {
        let mut world = World::new();
        registry.load(&mut world, &Archive::from_bytes(bytes).unwrap()).unwrap();
        world
    };

    let mut race = Race::new("save a hecs world");
    for (name, checksums) in [(OURS, true), (UNCHECKED, false)] {
        race.add_reusing(
            name,
            (build(rows), Bytes::new()),
            move |(world, buffer)| *buffer = save(world, mem::take(buffer), checksums),
            move |(_, buffer), ()| holds(&load(buffer), rows),
        );
    }
    race.add_reusing(
        PEER,
        (build(rows), vec![0; 16 << 20]),
        |(world, buffer)| peer_save(world, buffer),
        |(_, buffer), &len| holds(&peer_load(&buffer[..len]), rows),
    );
    compare(table, &race.run(), PEER, 0.5);

    let mut race = Race::new("load a hecs world");
    for (name, checksums) in [(OURS, true), (UNCHECKED, false)] {
        let bytes = save(&mut build(rows), Bytes::new(), checksums);
        race.add(name, move || load(&bytes), |world| holds(world, rows));
    }
    let mut bytes = vec![0; 16 << 20];
    let len = peer_save(&build(rows), &mut bytes);
    race.add(PEER, move || peer_load(&bytes[..len]), |world| holds(world, rows));
    compare(table, &race.run(), PEER, 0.5);
}

/// Into a slice, which is postcard's fastest output. Returns the length.
fn peer_save(world: &World, buffer: &mut [u8]) -> usize {
    use postcard::ser_flavors::{Flavor, Slice};
    let mut serializer = postcard::Serializer { output: Slice::new(buffer) };
    column::serialize(world, &mut Columns::default(), &mut serializer).unwrap();
    serializer.output.finalize().unwrap().len()
}

fn peer_load(bytes: &[u8]) -> World {
    column::deserialize(&mut Columns::default(), &mut postcard::Deserializer::from_bytes(bytes)).unwrap()
}

fn build(rows: &[Row]) -> World {
    fn add<T: hecs::Component>(builder: &mut EntityBuilder, component: Option<T>) {
        if let Some(component) = component {
            builder.add(component);
        }
    }
    let (mut world, mut builder, mut spawned) = (World::new(), EntityBuilder::new(), Vec::new());
    for row in rows.iter().cloned() {
        add(&mut builder, row.velocity);
        add(&mut builder, row.health);
        add(&mut builder, row.label);
        add(&mut builder, row.hostile);
        add(&mut builder, row.target.map(|target| Target(spawned[target])));
        spawned.push(world.spawn(builder.add(row.transform).build()));
    }
    world
}

fn holds(world: &World, rows: &[Row]) -> bool {
    let found = world.iter().map(|entity| Row {
        transform: entity.get::<&Transform>().as_deref().cloned().unwrap(),
        velocity: entity.get::<&Velocity>().as_deref().cloned(),
        health: entity.get::<&Health>().as_deref().cloned(),
        label: entity.get::<&Label>().as_deref().cloned(),
        hostile: entity.get::<&Hostile>().as_deref().cloned(),
        target: entity.get::<&Target>().map(|target| world.get::<&Transform>(target.0).unwrap().row()),
    });
    are_all(found, rows)
}
