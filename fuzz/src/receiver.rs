//! A receiver of packets, and the description that it is made from.
//!
//! The input is chunks, each after a `u16` length: a description, and then the bodies of packets.
//! An empty description stands for the receiver's own. Every checksum is repaired.

use std::collections::BTreeMap;
use std::time::Duration;

use relayout::packet::{Config, Receiver, Sender};
use relayout::{ErrorKind, Relayout};

use super::memory::{UPGRADE_OVERHEAD, within};

const PARTIALS: usize = 4;
const PARTIAL_BYTES: usize = 1 << 15;
const MESSAGE_BYTES: usize = 1 << 12;
/// What `for_peer` allows a protocol at least.
const PEER_MEMORY: usize = 4 << 20;
/// A packet may complete two messages besides its own batch. Each of the three has its decoded
/// bytes, and 32 times as much for its values, which are copied into the list that is returned.
const PACKET_MEMORY: usize = PARTIAL_BYTES + 3 * (1 + 2 * 32) * MESSAGE_BYTES;

#[derive(Relayout, Clone, Debug, PartialEq)]
enum Message {
    Ping,
    Moved(u32, #[relayout(step = 0.5)] [f32; 2], Option<i16>),
    Chat(String, char, bool),
    Chunk(Vec<u8>, Vec<()>),
    Scores(BTreeMap<String, i128>, Duration),
    Nested(Vec<Message>, Option<Box<Message>>),
}

/// What another build might send.
#[derive(Relayout)]
enum Older {
    Chunk(Vec<u8>),
    Moved(u16, #[relayout(step = 0.25)] [f64; 2], i8),
}

fn config() -> Config {
    Config::default().mtu(200).message_bytes(MESSAGE_BYTES).partials(PARTIALS, PARTIAL_BYTES).partial_age(20)
}

/// Checks one input.
pub fn run(mut input: &[u8]) {
    let mut chunks = std::iter::from_fn(|| {
        let (len, rest) = input.split_first_chunk()?;
        let chunk;
        (chunk, input) = rest.split_at(usize::from(u16::from_le_bytes(*len)).min(rest.len()));
        Some(chunk)
    });
    let Some(description) = chunks.next() else { return };
    let receiver = within(PEER_MEMORY, || match description {
        [] => Receiver::<Message>::new(config()),
        _ => Receiver::for_peer(config(), &[description, &crc32fast::hash(description).to_le_bytes()].concat()),
    });
    let limit = PACKET_MEMORY + if description.is_empty() { 0 } else { UPGRADE_OVERHEAD };
    let Ok(mut receiver) = receiver else { return assert!(!description.is_empty()) };
    let mut sender = Sender::<Message>::new(config()).expect("the settings are valid");
    let mut echo = Receiver::<Message>::new(config()).expect("the settings are valid");

    for body in chunks {
        let body = repair_whole_fragment(body);
        let checksum = crc32fast::hash(&[receiver.digest().as_bytes(), &body[..]].concat());
        match within(limit, || receiver.receive(&[&checksum.to_le_bytes(), &body[..]].concat())) {
            // What was accepted can be sent on.
            Ok(messages) if description.is_empty() => {
                messages.iter().take(20).for_each(|(_, message)| assert_arrives(&mut sender, &mut echo, message));
            }
            Ok(_) => {}
            Err(error) => assert!(error.kind() != ErrorKind::Incompatible || !description.is_empty(), "{error}"),
        }
        assert!(receiver.partials() <= PARTIALS);
    }
    if description.is_empty() {
        assert_arrives(&mut sender, &mut receiver, &Message::Chat("still usable".into(), '!', true));
    }
}

fn assert_arrives(sender: &mut Sender<Message>, receiver: &mut Receiver<Message>, message: &Message) {
    sender.push(9, 1.0, message).expect("a received message is refused");
    let packets = sender.flush(usize::MAX);
    let received = Vec::from_iter(packets.flat_map(|packet| receiver.receive(packet.bytes()).expect("it was sent")));
    assert_eq!(Vec::from_iter(received.iter().map(|(channel, _)| *channel)), [9]);
    // A forged float with a step need not be a multiple of it, and NaN is not equal to itself.
    if !matches!(message, Message::Moved(..) | Message::Nested(..)) {
        assert_eq!(received[0].1, *message);
    }
}

/// Mends the checksum of a fragment that starts a body, as if it were the whole payload.
fn repair_whole_fragment(body: &[u8]) -> Vec<u8> {
    let mut body = body.to_vec();
    if let Some((header, rest)) = body.split_first_chunk_mut::<18>()
        && header[0] & 3 == 2
        && header[8..10] == header[16..]
        && let Some(data) = rest.get(..usize::from(u16::from_le_bytes([header[16], header[17]])))
    {
        header[4..8].copy_from_slice(&crc32fast::hash(data).to_le_bytes());
    }
    body
}

/// Packets of few and of many messages, from this build and from another.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise = Vec::from_iter((0..500).map(|_| rng.u8(..)));
    let moved = |row: u8| Message::Moved(u32::from(row) + 500, [f32::from(row % 3), 1.0 / f32::from(row)], Some(-7));
    let chat = Message::Chat("a line of some length".into(), 'é', false);
    let samples = [
        vec![Message::Ping, chat.clone(), chat.clone()],
        (0..40).map(moved).collect(),
        vec![Message::Chunk(noise.clone(), vec![(); 3]), Message::Ping],
        vec![Message::Chunk(noise[..20].repeat(50), vec![])],
        vec![Message::Scores([("a".into(), -1), ("b".into(), 1 << 90)].into(), Duration::from_millis(1500))],
        vec![Message::Nested(vec![moved(1), chat], Some(Box::new(Message::Nested(vec![], None))))],
    ];
    let mut seeds = Vec::from_iter(samples.iter().map(|messages| seed(messages, false)));
    seeds.push(seed(&samples[5], true));
    seeds.push(seed(&[Older::Moved(1, [2.0, 3.0], 4), Older::Chunk(noise)], true));
    seeds
}

fn seed<T: Relayout>(messages: &[T], described: bool) -> Vec<u8> {
    let mut sender = Sender::<T>::new(config()).expect("the settings are valid");
    for message in messages {
        sender.push(1, 1.0, message).expect("the queue has room");
    }
    let chunk = |bytes: &[u8]| [&(bytes.len() as u16).to_le_bytes(), bytes].concat();
    let description = sender.description();
    let mut seed = chunk(&description[..if described { description.len() - 4 } else { 0 }]);
    seed.extend(sender.flush(usize::MAX).flat_map(|packet| chunk(&packet.bytes()[4..])));
    seed
}
