//! A server and one client, and a network that loses, repeats and reorders.

use fastrand::Rng;
use relayout::Relayout;
use relayout::packet::{Config, KeyChange, Link, Replica, Table};

pub struct Session<T, U = T> {
    pub table: Table<T>,
    pub link: Link<T>,
    pub replica: Replica<U>,
}

impl<T: Relayout, U: Relayout> Session<T, U> {
    pub fn new(config: Config) -> Self {
        let link = Link::new(config.clone()).unwrap();
        let replica = Replica::for_peer(config, link.description()).unwrap();
        Session { table: Table::new().unwrap(), link, replica }
    }

    pub fn plain() -> Self {
        Session::new(Config::default())
    }

    pub fn set(&mut self, key: u64, value: T) {
        self.table.set(key, &value).unwrap();
    }

    pub fn flush_with(&mut self, budget: usize, priority: impl FnMut(u64) -> f32) -> Vec<Vec<u8>> {
        let packets =
            Vec::from_iter(self.link.flush(&self.table, budget, priority).map(|packet| packet.bytes().to_vec()));
        assert!(packets.iter().map(Vec::len).sum::<usize>() <= budget);
        packets
    }

    pub fn flush(&mut self) -> Vec<Vec<u8>> {
        self.flush_with(usize::MAX, |_| 1.0)
    }

    pub fn deliver(&mut self, packets: &[Vec<u8>]) -> Vec<KeyChange> {
        packets.iter().flat_map(|packet| self.replica.receive(packet).unwrap()).collect()
    }

    pub fn acknowledge(&mut self) {
        self.link.acknowledge(&self.replica.acknowledgement()).unwrap();
    }

    /// A flush whose packets all arrive, and are acknowledged at once.
    pub fn tick_with(&mut self, budget: usize, priority: impl FnMut(u64) -> f32) -> Vec<KeyChange> {
        let packets = self.flush_with(budget, priority);
        let changes = self.deliver(&packets);
        self.acknowledge();
        changes
    }

    pub fn tick(&mut self) -> Vec<KeyChange> {
        self.tick_with(usize::MAX, |_| 1.0)
    }
}

/// One direction of a network. Delays are counted in ticks.
pub struct Wire {
    pub loss: f32,
    pub duplication: f32,
    pub delay: u32,
    pub jitter: u32,
    flying: Vec<(u32, Vec<u8>)>,
}

impl Wire {
    pub fn new(loss: f32, delay: u32, jitter: u32) -> Wire {
        Wire { loss, duplication: loss / 2.0, delay, jitter, flying: Vec::new() }
    }

    /// Sends these datagrams, and returns those that arrive in this tick.
    pub fn tick(&mut self, rng: &mut Rng, datagrams: impl IntoIterator<Item = Vec<u8>>) -> Vec<Vec<u8>> {
        for datagram in datagrams {
            let copies = usize::from(rng.f32() >= self.loss) + usize::from(rng.f32() < self.duplication);
            self.flying.extend((0..copies).map(|_| (self.delay + rng.u32(..=self.jitter), datagram.clone())));
        }
        let arrived = self.flying.extract_if(.., |(wait, _)| wait.checked_sub(1).map(|less| *wait = less).is_none());
        arrived.map(|(_, datagram)| datagram).collect()
    }
}
