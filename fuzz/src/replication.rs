//! What the targets `replica` and `link` share: a type, a small game, and the checksum.

use std::collections::BTreeMap;

use relayout::packet::{Config, Link, Replica, Table};
use relayout::{Digest, Relayout};

pub const KEYS: usize = 16;
pub const MEMORY: usize = 1 << 20;

#[derive(Relayout, Clone, Debug, Default, PartialEq)]
pub struct Entity {
    #[relayout(step = 0.5)]
    pub position: [f32; 2],
    pub clock: u64,
    pub parts: Vec<Part>,
}

#[derive(Relayout, Clone, Debug, PartialEq)]
pub enum Part {
    Name(String, char),
    Scores(BTreeMap<u8, i128>, Vec<()>),
    Inner(Option<Box<Part>>, bool),
}

pub fn config() -> Config {
    Config::default().mtu(100).replica(KEYS, MEMORY)
}

/// Puts the checksum for this sequence number before a body.
pub fn seal(digest: Digest, sequence: u64, body: &[u8]) -> Vec<u8> {
    let input = [digest.as_bytes(), &b"replication"[..], &[0; 8], &sequence.to_le_bytes(), body].concat();
    [&crc32fast::hash(&input).to_le_bytes(), body].concat()
}

/// A table, and a link to one client.
pub struct Server {
    pub table: Table<Entity>,
    pub link: Link<Entity>,
    pub state: BTreeMap<u64, Entity>,
}

impl Server {
    pub fn new() -> Server {
        let (table, link) =
            (Table::new().expect("the type is valid"), Link::new(config()).expect("so are the settings"));
        Server { table, link, state: BTreeMap::new() }
    }

    /// Makes the change to one of eight keys that a byte stands for.
    pub fn edit(&mut self, choice: u8) {
        let key = u64::from(choice % 8);
        let entity = self.state.entry(key).or_default();
        entity.clock = entity.clock.wrapping_add(1 << 29);
        match choice / 8 % 12 {
            0 => {
                self.state.remove(&key);
                self.table.remove(key);
                return;
            }
            1 => entity.parts.insert(0, Part::Name("é".repeat(usize::from(choice) / 3), 'x')),
            2 => entity.parts.insert(0, Part::Scores([(choice, -1 << 90)].into(), vec![(); 3])),
            3 => entity.parts = vec![Part::Inner(None, true), Part::Inner(Some(Part::Inner(None, false).into()), true)],
            4 => entity.position[1] = f32::INFINITY,
            _ => entity.position = [entity.position[0] + 2.5, f32::from(choice)],
        }
        entity.parts.truncate(3);
        self.table.set(key, entity).expect("the value is small");
    }

    pub fn flush(&mut self, budget: usize, hidden: u8) -> Vec<Vec<u8>> {
        let packets = self.link.flush(&self.table, budget, |key| f32::from(!hidden >> key & 1) * (key + 1) as f32);
        let packets = Vec::from_iter(packets.map(|packet| packet.bytes().to_vec()));
        assert!(packets.iter().all(|packet| packet.len() <= 100) && packets.concat().len() <= budget);
        packets
    }

    /// Runs with no loss until the replica equals the table. The link may first have to give up on earlier packets.
    pub fn assert_converges(&mut self, replica: &mut Replica<Entity>) {
        let is_equal = (0..2000).any(|_| {
            for packet in self.flush(usize::MAX, 0) {
                replica.receive(&packet).expect("the link sent it");
            }
            self.link.acknowledge(&replica.acknowledgement()).expect("the replica sent it");
            replica.iter().eq(self.state.iter().map(|(&key, value)| (key, value)))
        });
        assert!(is_equal, "the replica does not converge");
    }
}
