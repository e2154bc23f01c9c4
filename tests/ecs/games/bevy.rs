use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::prelude::*;
use bevy_ecs_0_20 as bevy_ecs;
use relayout::ecs::bevy_0_20::Registry;
use relayout::{Archive, Relayout};

#[derive(Component, Default)]
struct Rollback;

#[derive(Component, Relayout)]
#[require(Rollback)]
struct Fighter {
    number: u32,
    health: u32,
    heat: f32,
}

#[derive(Component, Relayout)]
#[component(immutable)]
struct Hunts {
    prey: Entity,
    grudges: EntityHashMap<u8>,
}

#[derive(Component, Relayout)]
#[component(storage = "SparseSet")]
struct Stunned;

#[derive(Resource, Relayout, Default)]
struct Score {
    seed: u64,
    births: u32,
    deaths: u32,
    newest: Option<Entity>,
}

/// It is not registered, and holds the entity that it was made for.
#[derive(Component)]
struct Mesh(Entity);

pub struct Arena {
    world: World,
    registry: Registry,
    /// It is not saved, but saved entities stand on it.
    platform: Entity,
}

impl super::Game for Arena {
    fn new(skipped_ids: usize) -> Arena {
        let (mut world, mut registry) = (World::new(), Registry::new());
        registry.marker::<Rollback>().component::<Fighter>("fighter").unwrap().component::<Hunts>("hunts").unwrap();
        registry.component::<Stunned>("stunned").unwrap().resource::<Score>("score").unwrap();
        world.spawn_batch(vec![(); skipped_ids]).for_each(drop);
        world.init_resource::<Score>();
        world.add_observer(|_: On<Remove<Fighter>>, mut score: ResMut<Score>| score.deaths += 1);
        Arena { platform: world.spawn_empty().id(), world, registry }
    }

    fn advance(&mut self, inputs: [u8; 2]) {
        let world = &mut self.world;
        let mut score = world.resource_mut::<Score>();
        let mut random = fastrand::Rng::with_seed(score.seed ^ u64::from(u16::from_le_bytes(inputs)));
        score.seed = random.u64(..);
        // Neither the order of a query nor that of ids is part of the state.
        let mut query = world.query::<(Entity, &Fighter)>();
        let all =
            Vec::from_iter(query.iter(world).sort_by_key::<&Fighter, _>(|it| it.number).map(|(entity, _)| entity));
        for (index, &entity) in all.iter().enumerate() {
            let (other, elder) = (all[random.usize(..all.len())], all[..index].last().copied());
            let first_child = world.get::<Children>(entity).map(|children| children[0]);
            let prey = world.get::<Hunts>(entity).map(|hunts| hunts.prey).or(first_child);
            if let Some(mut fighter) = world.get_mut::<Fighter>(prey.unwrap_or(entity)) {
                fighter.health = fighter.health.saturating_sub(random.u32(..3));
                fighter.heat = if random.u8(..) < 9 { f32::NAN } else { random.f32() };
            }
            let mut fighter = world.entity_mut(entity);
            match random.u8(..32) {
                0 => fighter.insert(Stunned),
                1 => fighter.remove::<Stunned>(),
                2 => fighter.remove::<(Hunts, ChildOf)>(),
                3 => fighter.insert(Hunts { prey: other, grudges: [(entity, 1), (other, 2)].into() }),
                4 => fighter.insert(ChildOf(elder.unwrap_or(self.platform))),
                5 | 6 => fighter.insert(ChildOf(if index > 3 { all[index % 3] } else { self.platform })),
                _ => &mut fighter,
            };
        }
        for &entity in &all {
            match world.get::<Fighter>(entity).map(|fighter| fighter.health) {
                Some(0) => world.entity_mut(entity).despawn(),
                Some(_) => drop(world.entity_mut(entity).insert_if_new(Mesh(entity))),
                None => {}
            }
        }
        for _ in 0..if all.len() < 24 { random.u8(..3) } else { 0 } {
            let number = world.resource::<Score>().births;
            let newest = world.spawn(Fighter { number, health: random.u32(1..30), heat: 0.0 }).id();
            let mut score = world.resource_mut::<Score>();
            (score.births, score.newest) = (number + 1, Some(newest));
        }
        world.clear_trackers();
    }

    fn snapshot(&mut self, archive: &mut Archive<'_>) {
        self.registry.snapshot(&self.world, archive).unwrap();
    }

    fn restore(&mut self, archive: &Archive<'_>) {
        let world = &mut self.world;
        let meshed =
            Vec::from_iter(world.query::<(&Mesh, &Fighter)>().iter(world).map(|(mesh, it)| (mesh.0, it.number)));
        assert!(self.registry.restore(world, archive).unwrap().report.is_empty());
        let births = world.resource::<Score>().births;
        for (entity, number) in meshed {
            assert_eq!(world.get::<Mesh>(entity).map(|mesh| mesh.0), (number < births).then_some(entity));
        }
        assert!(world.get_entity(self.platform).is_ok());
    }

    fn deaths(&mut self) -> u32 {
        self.world.resource::<Score>().deaths
    }
}
