//! Times a snapshot plus a restore of 10,000 entities, of which 1% change in between, beside hand-written queries.
//!
//! There are two hand-written versions. One clones each component out with its entity, and writes it back to that
//! entity. The other leaves the entities out and writes back in the order of the query, so it is right only while no
//! entity is spawned, despawned or moved to another archetype.

use std::time::{Duration, Instant};

use bevy_ecs::prelude::{Component, QueryState};
use bevy_ecs_0_20 as bevy_ecs;
use hecs_0_11 as hecs;
use relayout::{Archive, Relayout};

const ENTITIES: usize = 10_000;
const ROUNDS: usize = 1001;

#[derive(Component, Relayout, Clone, Default, PartialEq)]
struct Transform {
    position: [f32; 3],
    rotation: [f32; 4],
    scale: [f32; 3],
}

#[derive(Component, Relayout, Clone)]
struct Velocity([f32; 3]);

#[derive(Component, Relayout, Clone)]
struct Health {
    now: u32,
    most: u32,
}

/// A way to save a world and to roll it back.
trait Method<W> {
    fn save(&mut self, world: &mut W);
    fn roll_back(&mut self, world: &mut W);
}

/// Makes a method from the type of its state and its two bodies.
macro_rules! method {
    ($world:ty, $state:ty, [$($generics:tt)*], |$this:ident, $in:ident| $save:expr, $roll_back:expr) => {
        impl<$($generics)*> Method<$world> for $state {
            fn save(&mut self, $in: &mut $world) {
                let $this = self;
                $save;
            }

            fn roll_back(&mut self, $in: &mut $world) {
                let $this = self;
                $roll_back;
            }
        }
    };
}

type Bevy = bevy_ecs::world::World;
struct Ours<R>(R, Archive<'static>);
struct ByEntity<E, T, Q>(Vec<(E, T)>, Q);
struct InOrder<T, Q>(Vec<T>, Q);
type Queries<T> = (QueryState<(bevy_ecs::entity::Entity, &'static T)>, QueryState<&'static mut T>);
trait Mutable: Component<Mutability = bevy_ecs::component::Mutable> + Clone {}
impl<T: Component<Mutability = bevy_ecs::component::Mutable> + Clone> Mutable for T {}

method!(
    hecs::World,
    Ours<relayout::ecs::hecs_0_11::Registry>,
    [],
    |this, world| this.0.snapshot(world, &mut this.1).unwrap(),
    this.0.restore(world, &this.1).unwrap()
);
method!(
    Bevy,
    Ours<relayout::ecs::bevy_0_20::Registry>,
    [],
    |this, world| this.0.snapshot(world, &mut this.1).unwrap(),
    this.0.restore(world, &this.1).unwrap()
);
method!(hecs::World, ByEntity<hecs::Entity, T, ()>, [T: Mutable], |this, world| {
    this.0.clear();
    this.0.extend(world.query_mut::<(hecs::Entity, &T)>().into_iter().map(|(entity, value)| (entity, value.clone())));
}, {
    let mut view = world.view_mut::<&mut T>();
    this.0.iter().for_each(|(entity, value)| view.get_mut(*entity).unwrap().clone_from(value));
});
method!(hecs::World, InOrder<T, ()>, [T: Mutable], |this, world| {
    this.0.clear();
    this.0.extend(world.query_mut::<&T>().into_iter().cloned());
}, world.query_mut::<&mut T>().into_iter().zip(&this.0).for_each(|(live, value)| live.clone_from(value)));
method!(Bevy, ByEntity<bevy_ecs::entity::Entity, T, Queries<T>>, [T: Mutable], |this, world| {
    this.0.clear();
    this.0.extend(this.1.0.iter(world).map(|(entity, value)| (entity, value.clone())));
}, {
    let mut query = this.1.1.query_mut(world);
    this.0.iter().for_each(|(entity, value)| *query.get_mut(*entity).unwrap() = value.clone());
});
method!(Bevy, InOrder<T, Queries<T>>, [T: Mutable], |this, world| {
    this.0.clear();
    this.0.extend(this.1.0.iter(world).map(|(_, value)| value.clone()));
}, this.1.1.iter_mut(world).zip(&this.0).for_each(|(mut live, value)| *live = value.clone()));

/// Runs the contenders in turns, and prints the median time of each. A contender is one method or several.
fn race<W>(
    name: &str,
    world: &mut W,
    mut contenders: [Vec<Box<dyn Method<W>>>; 3],
    at: impl Fn(&mut W, usize) -> &mut Transform,
) {
    let (mut random, mut times) = (fastrand::Rng::with_seed(1), [const { Vec::<Duration>::new() }; 3]);
    for _ in 0..ROUNDS {
        for (methods, times) in contenders.iter_mut().zip(&mut times) {
            let start = Instant::now();
            methods.iter_mut().for_each(|method| method.save(world));
            let saving = start.elapsed();
            let changed = random.choose_multiple(0..ENTITIES, ENTITIES / 100);
            changed.iter().for_each(|&entity| at(world, entity).position[1] += 1.0);
            let start = Instant::now();
            methods.iter_mut().for_each(|method| method.roll_back(world));
            times.push(saving + start.elapsed());
            assert!(changed.iter().all(|&entity| *at(world, entity) == Transform::default()));
        }
    }
    let [ours, by_entity, in_order] =
        times.map(|mut times| times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64() * 1e6);
    println!(
        "{name}: relayout {ours:.0} µs; by entity {by_entity:.0} µs ({:.2} x); in order {in_order:.0} µs ({:.2} x)",
        ours / by_entity,
        ours / in_order
    );
}

/// Fills a world with four archetypes, and races in it. Both ECSs take the same code, apart from the arguments.
macro_rules! race_in {
    ($name:literal, $world:ident: $type:ty, $ecs:ident, $id:expr, $queries:expr, $transform:expr) => {
        let mut $world = <$type>::new();
        let (velocity, health) = (|| Velocity([1.0; 3]), || Health { now: 5, most: 9 });
        let entities = Vec::from_iter((0..ENTITIES).map(|number| match number % 4 {
            0 => $id($world.spawn((Transform::default(),))),
            1 => $id($world.spawn((Transform::default(), velocity()))),
            2 => $id($world.spawn((Transform::default(), health()))),
            _ => $id($world.spawn((Transform::default(), velocity(), health()))),
        }));
        let mut registry = relayout::ecs::$ecs::Registry::new();
        registry
            .component::<Transform>("transform")?
            .component::<Velocity>("velocity")?
            .component::<Health>("health")?;
        let contenders: [Vec<Box<dyn Method<$type>>>; 3] = [
            vec![Box::new(Ours(registry, Archive::default()))],
            vec![
                Box::new(ByEntity::<_, Transform, _>(Vec::new(), $queries)),
                Box::new(ByEntity::<_, Velocity, _>(Vec::new(), $queries)),
                Box::new(ByEntity::<_, Health, _>(Vec::new(), $queries)),
            ],
            vec![
                Box::new(InOrder::<Transform, _>(Vec::new(), $queries)),
                Box::new(InOrder::<Velocity, _>(Vec::new(), $queries)),
                Box::new(InOrder::<Health, _>(Vec::new(), $queries)),
            ],
        ];
        race($name, &mut $world, contenders, |world, number| $transform(world, entities[number]));
    };
}

fn in_hecs(world: &mut hecs::World, entity: hecs::Entity) -> &mut Transform {
    world.query_one_mut::<&mut Transform>(entity).unwrap()
}

fn in_bevy(world: &mut Bevy, entity: bevy_ecs::entity::Entity) -> &mut Transform {
    world.get_mut::<Transform>(entity).unwrap().into_inner()
}

fn main() -> relayout::Result<()> {
    race_in!("hecs", world: hecs::World, hecs_0_11, std::convert::identity, (), in_hecs);
    let id = |entity: bevy_ecs::world::EntityWorldMut<'_>| entity.id();
    race_in!("Bevy", world: Bevy, bevy_0_20, id, (world.query(), world.query()), in_bevy);
    Ok(())
}
