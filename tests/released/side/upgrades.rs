//! An archive that is written with a game's old types, and loaded with its edited ones.

use std::collections::{BTreeMap, HashMap};

use relayout::{Policy, Relayout, Result, Value};

use crate::{several, text, verified, written};

#[derive(Relayout)]
struct OldActor {
    hp: u16,
    name: String,
    minutes: u32,
    order: OldOrder,
    items: HashMap<String, u8>,
    angle: f32,
    removed: Vec<u64>,
}

#[derive(Relayout)]
enum OldOrder {
    Wait,
    Follow { target: u16 },
    Dance,
}

#[derive(Relayout, Debug, PartialEq)]
#[relayout(revision = 1, migrate = halve_angle)]
struct Actor {
    order: Order,
    name: Box<str>,
    #[relayout(alias = "hp")]
    health: u32,
    #[relayout(from_old = seconds)]
    seconds: u64,
    items: BTreeMap<String, i32>,
    angle: f64,
    #[relayout(default = 1.5)]
    speed: f32,
}

#[derive(Relayout, Debug, PartialEq)]
enum Order {
    #[relayout(other)]
    Unknown,
    Follow {
        target: u64,
    },
    #[relayout(alias = "Wait")]
    Idle,
}

/// Rows of nothing but numbers are upgraded in blocks, by other code than the actors.
#[derive(Relayout)]
struct OldPoint {
    id: u32,
    position: [f32; 2],
}

#[derive(Relayout, Debug, PartialEq)]
struct Point {
    position: [f32; 2],
    id: u64,
    #[relayout(default = 3)]
    layer: u8,
}

fn seconds(old: Value) -> Result<u64> {
    Ok(u64::from(old.field("minutes")?.load::<u32>()?) * 60)
}

fn halve_angle(actor: &mut Actor, _: Value, _: u32) -> Result<()> {
    actor.angle /= 2.0;
    Ok(())
}

fn old_actors(seed: u64) -> Vec<OldActor> {
    several(seed, |rng| OldActor {
        hp: rng.u16(..),
        name: text(rng),
        minutes: rng.u32(..),
        order: match rng.u8(..3) {
            0 => OldOrder::Wait,
            1 => OldOrder::Follow { target: rng.u16(..) },
            _ => OldOrder::Dance,
        },
        items: (0..rng.u8(..4)).map(|count| (text(rng), count)).collect(),
        angle: rng.f32(),
        removed: vec![rng.u64(..)],
    })
}

fn old_points(seed: u64) -> Vec<OldPoint> {
    several(seed, |rng| OldPoint { id: rng.u32(..), position: [rng.f32(), rng.f32()] })
}

fn upgraded(old: OldActor) -> Actor {
    Actor {
        order: match old.order {
            OldOrder::Wait => Order::Idle,
            OldOrder::Follow { target } => Order::Follow { target: target.into() },
            OldOrder::Dance => Order::Unknown,
        },
        name: old.name.into(),
        health: old.hp.into(),
        seconds: u64::from(old.minutes) * 60,
        items: old.items.into_iter().map(|(item, count)| (item, count.into())).collect(),
        angle: f64::from(old.angle) / 2.0,
        speed: 1.5,
    }
}

/// Writes the values of a seed with the old types.
pub fn write(seed: u64) -> Vec<u8> {
    written(|writer| {
        writer.add("actors", &old_actors(seed))?;
        writer.add("points", &old_points(seed))
    })
}

/// Panics unless the edited types load the values of the seed.
pub fn check(seed: u64, bytes: &[u8]) {
    let archive = verified(bytes);
    let (actors, report) = archive.load_with::<Vec<Actor>>("actors", Policy::Standard).unwrap();
    assert_eq!(actors, Vec::from_iter(old_actors(seed).into_iter().map(upgraded)));
    assert!(actors.is_empty() || report.has_loss(), "the report omits the removed field");

    let (points, _) = archive.load_with::<Vec<Point>>("points", Policy::Strict).unwrap();
    let expected =
        old_points(seed).into_iter().map(|old| Point { position: old.position, id: old.id.into(), layer: 3 });
    assert_eq!(points, Vec::from_iter(expected));
}
