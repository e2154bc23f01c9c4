//! A stream of packets whose columns take various forms, with messages large enough for fragments.

use std::collections::BTreeMap;

use fastrand::Rng;
use relayout::Relayout;
use relayout::packet::{Config, Receiver, Sender};

use crate::text;

#[derive(Relayout, Debug, PartialEq)]
enum Message {
    Ping,
    Moved {
        entity: u32,
        #[relayout(step = 0.25)]
        position: [f32; 2],
        heading: Option<i16>,
    },
    Chat(String, bool),
    Wide(i128, f64, char),
    Scores(BTreeMap<String, Vec<i8>>),
    Group(Vec<Message>),
    Chunk(Vec<u8>),
}

/// The message type of a later build of the game.
#[derive(Relayout, Debug, PartialEq)]
enum Edited {
    #[relayout(other)]
    Other,
    Moved {
        position: [f64; 2],
        #[relayout(alias = "entity")]
        id: u64,
    },
}

const CHANNEL: u8 = 3;

fn config() -> Config {
    Config::default().ordered(CHANNEL)
}

/// The seed decides whether numbers are constant, rising, mostly small or spread evenly.
fn message(seed: u64, index: u32, rng: &mut Rng) -> Message {
    let mut number = || match seed % 4 {
        0 => 77,
        1 => index * 100 + rng.u32(..4),
        2 => rng.u32(..) >> rng.u32(..32),
        _ => rng.u32(..),
    };
    let (first, second) = (number(), number());
    match rng.u8(..12) {
        0 => Message::Ping,
        1 | 2 => Message::Chat(if rng.bool() { "a text that repeats".into() } else { text(rng) }, rng.bool()),
        3 => Message::Wide(-i128::from(first) << 70, rng.f64(), rng.char(..)),
        4 => Message::Scores((0..rng.usize(..4)).map(|len| (text(rng), vec![first as i8; len])).collect()),
        5 => Message::Group((0..rng.u8(..3)).map(|_| message(seed, index, rng)).collect()),
        _ => Message::Moved {
            entity: first,
            position: [f32::from(second as i16) / 4.0, if rng.u8(..50) == 0 { f32::INFINITY } else { 0.5 }],
            heading: rng.bool().then_some(second as i16),
        },
    }
}

fn messages(seed: u64) -> Vec<Message> {
    let mut rng = Rng::with_seed(seed);
    let mut messages = Vec::from_iter((0..seed as u32 * 20).map(|index| message(seed, index, &mut rng)));
    // Both need fragments, and only the second becomes smaller when it is compressed.
    let noise = Vec::from_iter((0..3000).map(|_| rng.u8(..)));
    let repeated = noise[..1500].repeat(8);
    messages.extend([Message::Chunk(noise), Message::Chunk(repeated)]);
    messages
}

/// Returns the description of the protocol, and the packets that carry the messages of a seed.
pub fn send(seed: u64) -> (Vec<u8>, Vec<Vec<u8>>) {
    let mut sender = Sender::new(config()).unwrap();
    let mut packets = Vec::new();
    for tick in messages(seed).chunks(1 + (seed * seed) as usize) {
        for message in tick {
            sender.push(CHANNEL, 1.0, message).unwrap();
        }
        packets.extend(sender.flush(usize::MAX).map(|packet| packet.bytes().to_vec()));
    }
    (sender.description().to_vec(), packets)
}

fn receive<T: Relayout>(mut receiver: Receiver<T>, packets: &[Vec<u8>]) -> Vec<(u8, T)> {
    packets.iter().flat_map(|packet| receiver.receive(packet).unwrap()).collect()
}

/// Panics unless the messages of the seed arrive. With no description, the protocols must be the same.
pub fn check(seed: u64, description: Option<&[u8]>, packets: &[Vec<u8>]) {
    let receiver = match description {
        Some(description) => Receiver::for_peer(config(), description),
        None => Receiver::new(config()),
    };
    let expected = Vec::from_iter(messages(seed).into_iter().map(|message| (CHANNEL, message)));
    assert_eq!(receive(receiver.unwrap(), packets), expected);
}

/// Panics unless the messages of the seed arrive as the edited type.
pub fn check_upgraded(seed: u64, description: &[u8], packets: &[Vec<u8>]) {
    let expected = messages(seed).into_iter().map(|message| match message {
        Message::Moved { entity, position, .. } => {
            Edited::Moved { position: position.map(f64::from), id: entity.into() }
        }
        _ => Edited::Other,
    });
    let receiver = Receiver::for_peer(config(), description).unwrap();
    assert_eq!(receive(receiver, packets), Vec::from_iter(expected.map(|message| (CHANNEL, message))));
}
