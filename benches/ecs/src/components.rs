//! The world that every contender saves.

use bevy_ecs::prelude::{Component, ReflectComponent};
use bevy_reflect::{Reflect, ReflectDeserialize, ReflectSerialize};
use relayout::Relayout;
use serde::{Deserialize, Serialize};

macro_rules! components {
    ($($item:item)*) => {$(
        // With these, Bevy hands a whole component to serde, and need not reflect on each field.
        #[derive(Component, Reflect, Relayout, Serialize, Deserialize, Clone, Debug, PartialEq)]
        #[reflect(Component, Serialize, Deserialize, Clone, no_auto_register)]
        $item
    )*};
}

components! {
    pub struct Transform { pub position: [f32; 3], pub rotation: [f32; 4], pub scale: [f32; 3] }
    pub struct Velocity(pub [f32; 3]);
    pub struct Health { pub now: u32, pub most: u32 }
    pub struct Label(pub String);
    pub struct Hostile;
}

/// One entity, in either ECS.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub transform: Transform,
    pub velocity: Option<Velocity>,
    pub health: Option<Health>,
    pub label: Option<Label>,
    pub hostile: Option<Hostile>,
    /// The row that it refers to, which is an earlier one.
    pub target: Option<usize>,
}

impl Transform {
    /// The number of its row, by which a loaded entity is recognised.
    pub fn row(&self) -> usize {
        self.position[0] as usize
    }
}

/// 100,000 entities in six archetypes, one archetype after another. That is hecs's best case: its
/// loader searches a list for each id that comes out of order.
pub fn rows() -> Vec<Row> {
    let mut random = fastrand::Rng::with_seed(1);
    let row = |row: usize| {
        let percent = row / 1000;
        Row {
            transform: Transform {
                position: [row as f32, random.f32(), random.f32()],
                rotation: [(); 4].map(|()| random.f32()),
                scale: [1.0; 3],
            },
            velocity: (percent >= 40).then(|| Velocity([(); 3].map(|()| random.f32()))),
            health: matches!(percent, 30..40 | 65..).then(|| Health { now: random.u32(..1000), most: 1000 }),
            label: (percent >= 98).then(|| Label(format!("captain number {row}"))),
            hostile: (percent >= 80).then_some(Hostile),
            target: (percent >= 80).then(|| random.usize(..row)),
        }
    };
    (0..100_000).map(row).collect()
}

/// Whether these are the rows, in any order.
pub fn are_all(found: impl Iterator<Item = Row>, expected: &[Row]) -> bool {
    let mut found: Vec<Row> = found.collect();
    found.sort_by_key(|row| row.transform.row());
    found == expected
}
