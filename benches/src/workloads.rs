//! The data that is saved and loaded. Every contender gets the same values.
#![allow(missing_docs, reason = "the names say it all")]

storable! {
    /// `repr(C)`, which is what lets the peers copy it in bulk.
    #[derive(Copy)]
    #[repr(C)]
    pub struct Transform {
        pub entity: u32,
        pub position: [f32; 3],
        pub rotation: [f32; 4],
        pub scale: [f32; 3],
    }

    pub enum Mood {
        Calm,
        Angry { level: u8 },
        Hunting { target: u32, since: f32 },
    }

    #[derive(Copy)]
    pub struct Item {
        pub kind: u16,
        pub count: u8,
    }

    pub struct Actor {
        pub id: u32,
        pub name: String,
        pub mood: Mood,
        pub leader: Option<u32>,
        pub items: Vec<Item>,
    }
}

pub fn transforms(len: usize) -> Vec<Transform> {
    let mut random = fastrand::Rng::with_seed(1);
    let transform = |entity| Transform {
        entity,
        position: [(); 3].map(|()| random.f32() * 1000.0),
        rotation: [(); 4].map(|()| random.f32()),
        scale: [1.0 + random.f32(); 3],
    };
    (0..len as u32).map(transform).collect()
}

/// Names of 5 to 20 bytes, and 0 to 7 items.
pub fn actors(len: usize) -> Vec<Actor> {
    let mut random = fastrand::Rng::with_seed(2);
    let actor = |id| Actor {
        id,
        name: (0..random.usize(5..=20)).map(|_| random.alphabetic()).collect(),
        mood: match random.u8(0..3) {
            0 => Mood::Calm,
            1 => Mood::Angry { level: random.u8(..) },
            _ => Mood::Hunting { target: random.u32(..), since: random.f32() },
        },
        leader: random.bool().then(|| random.u32(..)),
        items: (0..random.usize(0..=7)).map(|_| Item { kind: random.u16(..), count: random.u8(..) }).collect(),
    };
    (0..len as u32).map(actor).collect()
}
