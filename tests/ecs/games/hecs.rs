use std::collections::HashMap;

use hecs::{Entity, World};
use hecs_0_11 as hecs;
use relayout::ecs::hecs_0_11::Registry;
use relayout::{Archive, Relayout};

#[derive(Relayout)]
struct Fighter {
    health: u32,
    heat: f32,
    name: String,
}

#[derive(Relayout)]
struct Hunts {
    prey: Entity,
    grudges: HashMap<Entity, u8>,
}

#[derive(Relayout)]
struct Stunned;

#[derive(Relayout, Default)]
struct Score {
    seed: u64,
    deaths: u32,
}

/// It is not registered, and holds the entity that it was made for.
struct Mesh(Entity);

pub struct Arena {
    world: World,
    registry: Registry,
    score: Entity,
}

impl super::Game for Arena {
    fn new(skipped_ids: usize) -> Arena {
        let (mut world, mut registry) = (World::new(), Registry::new());
        registry.component::<Fighter>("fighter").unwrap().component::<Hunts>("hunts").unwrap();
        registry.component::<Stunned>("stunned").unwrap().component::<Score>("score").unwrap();
        for _ in 0..skipped_ids {
            let entity = world.spawn(());
            world.despawn(entity).unwrap();
        }
        Arena { score: world.spawn((Score::default(),)), world, registry }
    }

    fn advance(&mut self, inputs: [u8; 2]) {
        let world = &mut self.world;
        let score = world.query_one_mut::<&mut Score>(self.score).unwrap();
        let mut random = fastrand::Rng::with_seed(score.seed ^ u64::from(u16::from_le_bytes(inputs)));
        score.seed = random.u64(..);
        // Which archetype a fighter is in depends on its mesh, so the order of the query is no part of the state.
        let mut all = Vec::from_iter(world.query_mut::<(Entity, &Fighter)>().into_iter().map(|(entity, _)| entity));
        all.sort_by_key(|entity| entity.id());
        for &entity in &all {
            let other = all[random.usize(..all.len())];
            let prey = world.get::<&Hunts>(entity).map(|hunts| hunts.prey);
            if let Ok(fighter) = world.query_one_mut::<&mut Fighter>(prey.unwrap_or(entity)) {
                fighter.health = fighter.health.saturating_sub(random.u32(..3));
                fighter.heat = if random.u8(..) < 9 { f32::NAN } else { random.f32() };
            }
            match random.u8(..24) {
                0 => drop(world.insert_one(entity, Stunned)),
                1 => drop(world.remove_one::<Stunned>(entity)),
                2 => drop(world.remove_one::<Hunts>(entity)),
                3 => drop(world.insert_one(entity, Hunts { prey: other, grudges: [(entity, 1), (other, 2)].into() })),
                _ => {}
            }
        }
        for &entity in &all {
            if world.get::<&Fighter>(entity).unwrap().health == 0 {
                world.despawn(entity).unwrap();
                world.query_one_mut::<&mut Score>(self.score).unwrap().deaths += 1;
            } else if !world.satisfies::<&Mesh>(entity) {
                world.insert_one(entity, Mesh(entity)).unwrap();
            }
        }
        for _ in 0..if all.len() < 24 { random.u8(..3) } else { 0 } {
            let name = format!("fighter number {}", random.u8(..4));
            world.spawn((Fighter { health: random.u32(1..30), heat: 0.0, name },));
        }
    }

    fn snapshot(&mut self, archive: &mut Archive<'_>) {
        self.registry.snapshot(&mut self.world, archive).unwrap();
    }

    fn restore(&mut self, archive: &Archive<'_>) {
        let meshed = Vec::from_iter(self.world.query_mut::<&Mesh>().into_iter().map(|mesh| mesh.0));
        assert!(self.registry.restore(&mut self.world, archive).unwrap().report.is_empty());
        for entity in meshed.into_iter().filter(|&entity| self.world.contains(entity)) {
            assert_eq!(self.world.get::<&Mesh>(entity).unwrap().0, entity);
        }
    }

    fn deaths(&mut self) -> u32 {
        self.world.get::<&Score>(self.score).unwrap().deaths
    }
}
