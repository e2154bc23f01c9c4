//! The shapes, and their seeded generators.
//!
//! This file is compiled three times: for the peers, for relayout, and for relayout with a field added to each shape.
//! Each time has its own `storable!`, which derives the traits, and `growing!`, which declares a struct with a
//! constructor, with or without the field after `adds`. A seed gives the same values all three times.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use fastrand::Rng;

growing! {
    pub struct Request {
        address: [u8; 4], user: String, date: String, method: String, path: String, agent: String, status: u16, size: u64
    }
    adds #[relayout(default)] latency: u32 = 0
}

growing! {
    #[repr(C)]
    pub struct Triangle { a: Point, b: Point, c: Point, normal: Point }
    adds #[relayout(default = 1.0)] opacity: f32 = 1.0
}

growing! {
    pub struct Item { name: String, count: u8, slot: u8, wear: Option<u16> }
    adds #[relayout(default)] charges: u32 = 0
}

growing! {
    pub struct Update {
        entity: u32, position: Option<[f32; 3]>, health: Option<u16>, action: Action, effects: Vec<u16>, grounded: bool
    }
    adds #[relayout(default)] stamina: u32 = 0
}

growing! {
    #[repr(C)]
    pub struct Marker { position: [f32; 3], owner: u32 }
    adds #[relayout(default)] flags: u32 = 0
}

growing! {
    pub struct Chunk { origin: [i32; 3], blocks: Vec<u16> }
    adds #[relayout(default)] biome: u32 = 0
}

storable! {
    #[repr(C)]
    pub struct Point { x: f32, y: f32, z: f32 }

    pub enum Mode { Survival, Creative, Adventure, Spectator }

    pub struct Body {
        position: (f64, f64, f64),
        velocity: (f32, f32, f32),
        look: (f32, f32),
        air: u16,
        burning: bool,
        title: Option<String>,
    }

    pub struct Mount { id: [u32; 4], body: Body, bags: Vec<Item> }

    pub struct Journal { recipes: Vec<String>, quests_done: Vec<bool>, pinned: Option<(u16, String)> }

    pub struct Player {
        name: String,
        mode: Mode,
        earlier_mode: Option<Mode>,
        level: u32,
        score: i64,
        body: Body,
        home: Option<(i32, i32, i32)>,
        held: Item,
        inventory: Vec<Item>,
        chest: Vec<Item>,
        abilities: Vec<bool>,
        mount: Option<Mount>,
        journal: Journal,
    }

    pub enum Action { Idle, Walk { heading: f32 }, Attack { target: u32, damage: u16 }, Emote(u8) }

    pub struct Frame { tick: u64, updates: Vec<Update> }
}

fn list<T>(random: &mut Rng, len: RangeInclusive<usize>, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..random.usize(len)).map(|_| make(random)).collect()
}

fn sometimes<T>(random: &mut Rng, percent: u8, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (random.u8(..100) < percent).then(|| make(random))
}

/// One of the words, which spaces separate.
fn word(random: &mut Rng, words: &str) -> String {
    words.split(' ').nth(random.usize(..words.split(' ').count())).unwrap().to_owned()
}

fn name(random: &mut Rng) -> String {
    (0..random.usize(4..=14)).map(|_| random.lowercase()).collect()
}

fn position(random: &mut Rng) -> [f32; 3] {
    [(); 3].map(|()| random.f32() * 1000.0)
}

/// A web server's log: five short strings to a row, mostly from small vocabularies.
pub fn log(len: usize, seed: u64) -> Vec<Request> {
    list(&mut Rng::with_seed(seed), len..=len, |random| {
        let (day, hour, minute, second) = (random.u8(1..=28), random.u8(..24), random.u8(..60), random.u8(..60));
        Request::new(
            [(); 4].map(|()| random.u8(..)),
            word(random, "- - - ada brendan carmen dmitri eleanor farouk guest administrator"),
            format!("2024-03-{day:02}T{hour:02}:{minute:02}:{second:02}Z"),
            word(random, "GET GET GET POST PUT DELETE OPTIONS"),
            word(
                random,
                "/ /login /favicon.ico /api/v2/scores /api/v2/matches/recent /assets/textures/atlas-large.png",
            ),
            word(random, "curl/8.5.0 Mozilla/5.0 launcher/1.12.3-windows-x64 okhttp/4.12.0 probe"),
            [200, 200, 200, 204, 301, 404, 500][random.usize(..7)],
            random.u64(..1_000_000),
        )
    })
}

/// Triangles of twelve random numbers.
pub fn mesh(len: usize, seed: u64) -> Vec<Triangle> {
    list(&mut Rng::with_seed(seed), len..=len, |random| {
        let mut point = || Point { x: random.f32(), y: random.f32(), z: random.f32() };
        Triangle::new(point(), point(), point(), point())
    })
}

const THINGS: &str = "axe rope torch bread shield lantern iron_ingot healing_potion enchanted_longbow map_of_the_north";

fn item(random: &mut Rng) -> Item {
    Item::new(word(random, THINGS), random.u8(1..=64), random.u8(..40), sometimes(random, 30, |random| random.u16(..)))
}

fn body(random: &mut Rng) -> Body {
    Body {
        position: position(random).map(f64::from).into(),
        velocity: (random.f32(), random.f32(), random.f32()),
        look: (random.f32(), random.f32()),
        air: random.u16(..300),
        burning: random.bool(),
        title: sometimes(random, 50, name),
    }
}

fn mode(random: &mut Rng) -> Mode {
    random.choice([Mode::Survival, Mode::Creative, Mode::Adventure, Mode::Spectator]).unwrap()
}

/// Deeply nested records.
pub fn players(len: usize, seed: u64) -> Vec<Player> {
    list(&mut Rng::with_seed(seed), len..=len, |random| Player {
        name: name(random),
        mode: mode(random),
        earlier_mode: sometimes(random, 50, mode),
        level: random.u32(..100),
        score: random.i64(-1000..1_000_000),
        body: body(random),
        home: sometimes(random, 70, |random| position(random).map(|x| x as i32).into()),
        held: item(random),
        inventory: list(random, 0..=40, item),
        chest: list(random, 0..=27, item),
        abilities: list(random, 8..=8, Rng::bool),
        mount: sometimes(random, 40, |random| Mount {
            id: [(); 4].map(|()| random.u32(..)),
            body: body(random),
            bags: list(random, 0..=9, item),
        }),
        journal: Journal {
            recipes: list(random, 0..=30, |random| word(random, THINGS)),
            quests_done: list(random, 20..=200, Rng::bool),
            pinned: sometimes(random, 50, |random| (random.u16(..200), name(random))),
        },
    })
}

/// Frames of small structs that hold options, enums and short lists.
pub fn updates(len: usize, seed: u64) -> Vec<Frame> {
    let update = |random: &mut Rng| {
        Update::new(
            random.u32(..5000),
            sometimes(random, 70, position),
            sometimes(random, 20, |random| random.u16(..1000)),
            match random.u8(..4) {
                0 => Action::Idle,
                1 => Action::Walk { heading: random.f32() },
                2 => Action::Attack { target: random.u32(..5000), damage: random.u16(..200) },
                _ => Action::Emote(random.u8(..16)),
            },
            list(random, 0..=3, |random| random.u16(..64)),
            random.bool(),
        )
    };
    let mut random = Rng::with_seed(seed);
    (0..len as u64).map(|tick| Frame { tick, updates: list(&mut random, 20..=100, update) }).collect()
}

fn marker(random: &mut Rng) -> Marker {
    Marker::new(position(random), random.u32(..64))
}

/// Small plain values by random keys.
pub fn map_by_u64(len: usize, seed: u64) -> HashMap<u64, Marker> {
    let mut random = Rng::with_seed(seed);
    (0..len).map(|_| (random.u64(..), marker(&mut random))).collect()
}

/// The same values by names, many of which start alike.
pub fn map_by_string(len: usize, seed: u64) -> HashMap<String, Marker> {
    let mut random = Rng::with_seed(seed);
    let entry =
        |n| (format!("{}_{n}", word(&mut random, "npc door chest spawn waypoint quest/marker")), marker(&mut random));
    (0..len).map(entry).collect()
}

/// Chunks of 32 × 32 × 32 blocks, in layers, of which one block in fifty is random.
pub fn voxels(len: usize, seed: u64) -> Vec<Chunk> {
    let mut random = Rng::with_seed(seed);
    let chunk = |n| {
        let ground = random.u16(8..28);
        let block = |index: u16| {
            let layer = ground.saturating_sub(index / (32 * 32)).div_ceil(4);
            sometimes(&mut random, 2, |random| random.u16(..64)).unwrap_or(layer)
        };
        Chunk::new([n % 8, 0, n / 8], (0..32 * 32 * 32).map(block).collect())
    };
    (0..len as i32).map(chunk).collect()
}
