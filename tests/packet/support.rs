//! A game's messages, and a link with no loss.

use std::collections::BTreeMap;
use std::fmt::Debug;

use fastrand::Rng;
use relayout::packet::{Config, Receiver, Sender};
use relayout::{Digest, ErrorKind, Relayout, Result};

#[derive(Relayout, Clone, Debug, PartialEq)]
pub enum Message {
    Ping,
    Flag(bool),
    Moved {
        entity: u32,
        #[relayout(step = 0.25)]
        position: [f32; 3],
        heading: Option<i16>,
    },
    Chat {
        from: String,
        text: String,
    },
    Chunk(Vec<u8>),
    Wide(u64, i64, i128, f64),
    Scores(BTreeMap<String, Vec<i8>>),
    Nested(Vec<Message>, Option<Box<Message>>),
}

/// A message that rounding leaves as it is. A `mood` gives the numbers of a run something in common.
pub fn message(rng: &mut Rng, mood: u32) -> Message {
    let number = |rng: &mut Rng| match mood % 4 {
        0 => u64::from(mood),
        1 => u64::from(mood) * 1000 + rng.u64(..3 + u64::from(mood % 23)),
        2 => rng.u64(..) >> rng.u32(..64),
        _ => rng.u64(..),
    };
    let name = |rng: &mut Rng| ["", "Åsa", "a name of some length", "Bo"][rng.usize(..4)].to_owned();
    match rng.u32(..16) {
        0 => Message::Ping,
        1 | 2 => Message::Flag(rng.bool()),
        3..9 => Message::Moved {
            entity: number(rng) as u32,
            position: [(); 3]
                .map(|()| if rng.u8(..) == 0 { f32::INFINITY } else { f32::from(number(rng) as i16) / 4.0 }),
            heading: rng.bool().then(|| number(rng) as i16),
        },
        9 | 10 => Message::Chat { from: name(rng), text: (0..rng.usize(..20)).map(|_| rng.char(..)).collect() },
        11 => {
            let longest = if rng.u8(..8) == 0 { 3000 } else { 60 };
            Message::Chunk((0..rng.usize(..longest)).map(|_| number(rng) as u8).collect())
        }
        12 | 13 => Message::Wide(number(rng), number(rng) as i64, -i128::from(number(rng)) << 9, number(rng) as f64),
        14 => Message::Scores((0..rng.usize(..4)).map(|len| (name(rng), vec![number(rng) as i8; len])).collect()),
        _ => Message::Nested(
            (0..rng.usize(..4)).map(|_| message(rng, mood)).collect(),
            rng.bool().then(|| Box::new(message(rng, mood))),
        ),
    }
}

/// Bytes that nothing compresses.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub struct Link<T> {
    pub sender: Sender<T>,
    pub receiver: Receiver<T>,
}

impl<T: Relayout> Link<T> {
    pub fn new(config: Config) -> Self {
        Link { sender: Sender::new(config.clone()).unwrap(), receiver: Receiver::new(config).unwrap() }
    }

    pub fn plain() -> Self {
        Link::new(Config::default())
    }

    pub fn push(&mut self, channel: u8, priority: f32, message: T) {
        self.sender.push(channel, priority, &message).unwrap();
    }

    pub fn packets(&mut self, budget: usize) -> Vec<Vec<u8>> {
        let packets = Vec::from_iter(self.sender.flush(budget).map(|packet| packet.bytes().to_vec()));
        assert!(packets.iter().map(Vec::len).sum::<usize>() <= budget);
        packets
    }

    pub fn deliver<'a>(&mut self, packets: impl IntoIterator<Item = &'a Vec<u8>>) -> Vec<T> {
        let received = packets.into_iter().flat_map(|packet| self.receiver.receive(packet).unwrap());
        received.map(|(_, message)| message).collect()
    }

    pub fn tick(&mut self, budget: usize) -> Vec<T> {
        let packets = self.packets(budget);
        self.deliver(&packets)
    }
}

/// What arrives of these messages, and the bytes that they took.
pub fn carry<T: Relayout>(messages: &[T]) -> (Vec<T>, usize) {
    let mut link = Link::new(Config::default().ordered(0));
    messages.iter().for_each(|message| _ = link.sender.push(0, 1.0, message).unwrap());
    let packets = link.packets(usize::MAX);
    (link.deliver(&packets), packets.iter().map(Vec::len).sum())
}

/// A packet with this body and the right checksum.
pub fn seal(digest: Digest, body: &[u8]) -> Vec<u8> {
    [&crc32fast::hash(&[digest.as_bytes(), body].concat()).to_le_bytes(), body].concat()
}

/// The description of a protocol with this schema and these steps.
pub fn describe(version: u16, schema: &[u8], steps: &[f64]) -> Vec<u8> {
    let mut bytes = [b"RLYP", &version.to_le_bytes()[..], &(schema.len() as u32).to_le_bytes(), schema].concat();
    bytes.extend(steps.iter().flat_map(|step| step.to_le_bytes()));
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// A schema of these nodes, with an empty name for each struct.
pub fn schema(nodes: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let nodes = Vec::from_iter(nodes);
    let names = vec![0; nodes.iter().filter(|node| node[0] == node::STRUCT).count()];
    [&(nodes.len() as u32).to_le_bytes()[..], &nodes.concat(), &names].concat()
}

/// The nodes of a forged schema. Each takes the indices of the nodes inside it.
pub mod node {
    pub const U8: [u8; 1] = [1];
    pub const STRUCT: u8 = 40;

    fn with_words(head: &[u8], words: &[u32]) -> Vec<u8> {
        head.iter().copied().chain(words.iter().flat_map(|word| word.to_le_bytes())).collect()
    }

    pub fn option(inner: u32) -> Vec<u8> {
        with_words(&[32], &[inner])
    }

    pub fn boxed(inner: u32) -> Vec<u8> {
        with_words(&[33], &[inner])
    }

    pub fn list(element: u32) -> Vec<u8> {
        with_words(&[35], &[element])
    }

    pub fn tuple(fields: &[u32]) -> Vec<u8> {
        with_words(&with_words(&[STRUCT, 0, 0, 0, 0, 2], &[fields.len() as u32]), fields)
    }
}

/// Values and their widths, as a stream of bits.
pub fn bits(fields: &[(u64, u32)]) -> Vec<u8> {
    let bits = Vec::from_iter(fields.iter().flat_map(|&(value, width)| (0..width).map(move |bit| value >> bit & 1)));
    bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |sum, &bit| sum << 1 | bit as u8)).collect()
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, part: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(part), "{error:?}");
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn unhex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}
