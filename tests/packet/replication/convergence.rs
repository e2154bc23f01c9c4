//! Whatever the network does, a replica holds only values that were set, never goes back, and ends up equal.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use relayout::Relayout;
use relayout::packet::{Config, KeyChange};

use super::session::{Session, Wire};
use crate::support::{Message, message, noise};

#[derive(Relayout, Clone, Debug, PartialEq)]
struct Entity {
    /// Which of the test's calls of `set` made this value.
    stamp: u32,
    #[relayout(step = 0.25)]
    position: [f32; 2],
    wide: i64,
    name: String,
    extra: Option<Message>,
}

/// A game on a bad network, and a record of all that it has set.
struct Game {
    session: Session<Entity>,
    rng: Rng,
    down: Wire,
    up: Wire,
    /// The key, the life of that key, and the value, by stamp.
    log: Vec<(u64, u32, Entity)>,
    state: BTreeMap<u64, Entity>,
    lives: BTreeMap<u64, u32>,
    hidden: BTreeSet<u64>,
    /// The newest stamp that the client has had for each key, and the stamps that its changes say it has now.
    newest: BTreeMap<u64, u32>,
    shown: BTreeMap<u64, u32>,
    mtu: usize,
    packets: usize,
}

impl Game {
    fn new(seed: u64, mtu: usize, down: Wire, up: Wire) -> Game {
        let (session, rng) = (Session::new(Config::default().mtu(mtu).epoch(seed)), Rng::with_seed(seed));
        let (log, state, lives, hidden, newest, shown) = Default::default();
        Game { session, rng, down, up, log, state, lives, hidden, newest, shown, mtu, packets: 0 }
    }

    /// Removes, hides, shows or changes a key. `is_rich` allows values of many shapes and sizes.
    fn edit(&mut self, key: u64, is_rich: bool) {
        let rng = &mut self.rng;
        match rng.u8(..40) {
            0 | 1 => {
                assert_eq!(self.session.table.remove(key), self.state.remove(&key).is_some());
                *self.lives.entry(key).or_default() += 1;
            }
            2 => _ = self.hidden.insert(key),
            3..6 => _ = self.hidden.remove(&key),
            _ => {
                let fresh = || Entity { stamp: 0, position: [0.0; 2], wide: 0, name: String::new(), extra: None };
                let entity = self.state.entry(key).or_insert_with(fresh);
                entity.stamp = self.log.len() as u32;
                entity.position = [entity.position[0] + 1.25, f32::from(rng.i8(..)) / 4.0];
                match rng.u8(..if is_rich { 24 } else { 3 }) {
                    0 => entity.wide = rng.i64(..) >> rng.u32(..64),
                    3 => entity.name = (0..rng.usize(..30)).map(|_| rng.char(..)).collect(),
                    4 => entity.extra = None,
                    5 | 6 => entity.extra = Some(message(rng, key as u32)),
                    7 => entity.position[1] = f32::INFINITY,
                    8 if key.is_multiple_of(8) => entity.extra = Some(Message::Chunk(noise(key, rng.usize(..1500)))),
                    _ => {}
                }
                self.session.table.set(key, entity).unwrap();
                self.log.push((key, *self.lives.entry(key).or_default(), entity.clone()));
            }
        }
    }

    fn tick(&mut self, budget: usize) {
        let priority = |key: u64| if self.hidden.contains(&key) { 0.0 } else { 1.0 + (key % 3) as f32 };
        let packets = self.session.flush_with(budget, priority);
        assert!(packets.iter().all(|packet| packet.len() <= self.mtu));
        self.packets += packets.len();
        for packet in self.down.tick(&mut self.rng, packets) {
            self.receive(&packet);
        }
        for answer in self.up.tick(&mut self.rng, [self.session.replica.acknowledgement()]) {
            self.session.link.acknowledge(&answer).unwrap();
        }
    }

    fn receive(&mut self, packet: &[u8]) {
        let replica = &mut self.session.replica;
        for change in replica.receive(packet).unwrap() {
            let key = change.key();
            if change == KeyChange::Removed(key) {
                assert!(self.shown.remove(&key).is_some());
                continue;
            }
            let value = replica.get(key).unwrap();
            let (owner, life, set) = &self.log[value.stamp as usize];
            assert_eq!((*owner, set), (key, value));
            assert!(self.newest.insert(key, value.stamp) <= Some(value.stamp), "key {key} went back in time");
            match self.shown.insert(key, value.stamp) {
                None => assert_eq!(change, KeyChange::Added(key)),
                Some(before) => {
                    assert_eq!((change, self.log[before as usize].1), (KeyChange::Changed(key), *life));
                    assert!(before < value.stamp);
                }
            }
        }
        assert!(replica.iter().map(|(key, value)| (key, value.stamp)).eq(self.shown.clone()));
    }

    /// Runs on with no changes, until the replica is equal and the link has fallen silent.
    fn settle(&mut self, budget: usize, ticks: u32) {
        let mut silent = 0;
        for _ in 0..ticks {
            let before = self.packets;
            self.tick(budget);
            silent = if self.packets == before { silent + 1 } else { 0 };
            if silent > 40 + 2 * (self.down.delay + self.down.jitter + self.up.jitter) {
                let visible = self.state.iter().filter(|(key, _)| !self.hidden.contains(key));
                return assert!(self.session.replica.iter().eq(visible.map(|(&key, value)| (key, value))));
            }
        }
        panic!("the link is still sending");
    }
}

#[test]
fn a_replica_converges_under_loss_duplication_and_reordering() {
    let seeds = std::env::var("RELAYOUT_SEEDS").map_or(60, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(!seed);
        let mut wire = || Wire::new([0.0, 0.05, 0.3, 0.3][rng.usize(..4)], rng.u32(..6), rng.u32(..5));
        let (down, up) = (wire(), wire());
        let mut game = Game::new(seed, [64, 200, 1200][rng.usize(..3)], down, up);
        let (keys, budget) = (rng.u64(1..40), [32, 100, 700, usize::MAX][rng.usize(..4)]);
        for _ in 0..150 {
            (0..rng.u64(..=keys))
                .for_each(|_| game.edit(rng.u64(..keys).wrapping_mul(1 << (seed % 2 * 58) | 1), seed % 3 > 0));
            game.tick(if rng.u8(..8) == 0 { rng.usize(..80) } else { budget });
        }
        game.settle(budget, 20_000);
    }
}

#[test]
fn sequence_numbers_wrap() {
    let mut game = Game::new(1, 64, Wire::new(0.3, 1, 2), Wire::new(0.3, 1, 2));
    // A header holds 15 bits of the number.
    while game.packets < 34_000 {
        (0..6).for_each(|key| game.edit(key, false));
        // Each flush makes a packet, however little has changed since the last.
        (0..6).for_each(|_| game.tick(usize::MAX));
    }
    game.settle(usize::MAX, 500);
}

#[test]
fn a_connection_recovers_from_an_outage_in_either_direction() {
    for (seed, outage) in [(1.0, 0.0), (0.0, 1.0), (1.0, 1.0), (0.3, 1.0)].into_iter().enumerate() {
        let mut game = Game::new(seed as u64, 100, Wire::new(0.0, 2, 0), Wire::new(0.0, 2, 0));
        for tick in 0..500 {
            (game.down.loss, game.up.loss) = if (30..430).contains(&tick) { outage } else { (0.1, 0.1) };
            (0..9).for_each(|key| game.edit(key, true));
            game.tick(1000);
        }
        game.settle(1000, 1000);
    }
}

#[test]
fn answers_that_take_longer_than_the_link_waits_are_still_heard_in_the_end() {
    let mut game = Game::new(5, 64, Wire::new(0.05, 100, 0), Wire::new(0.05, 100, 30));
    for _ in 0..300 {
        (0..12).for_each(|key| game.edit(key, false));
        game.tick(usize::MAX);
    }
    game.settle(usize::MAX, 3000);
}
