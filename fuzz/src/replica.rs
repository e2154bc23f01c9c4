//! A replica that is given forged packets.
//!
//! The input is a byte that picks the replica's type, and then bodies of packets, each after a byte of length. Every
//! checksum is repaired. Packets that were refused must leave no trace.

use relayout::Relayout;
use relayout::packet::Replica;

use super::memory::{UPGRADE_OVERHEAD, within};
use super::replication::{Entity, KEYS, Server, config, seal};

/// The rows of a packet weigh at most 1 MiB. They are held as a blob, as words, and as values.
const PACKET_MEMORY: usize = 48 << 20;

/// What another build might have. It refuses most clocks, and has no parts.
#[derive(Relayout, Debug)]
struct Narrow {
    position: [f64; 2],
    clock: u32,
}

/// Checks one input.
pub fn run(input: &[u8]) {
    match input.split_first() {
        Some((choice, bodies)) if choice % 2 == 0 => feed::<Entity>(bodies),
        Some((_, bodies)) => feed::<Narrow>(bodies),
        None => {}
    }
}

fn feed<T: Relayout + std::fmt::Debug>(mut input: &[u8]) {
    let link = Server::new().link;
    // The twin is given only the packets that the first accepts.
    let [mut replica, mut twin] =
        [(); 2].map(|()| Replica::<T>::for_peer(config(), link.description()).expect("valid"));
    while let Some((&len, rest)) = input.split_first() {
        let body;
        (body, input) = rest.split_at(usize::from(len).min(rest.len()));
        let packet = seal(link.digest(), sequence(body), body);
        if let Ok(changes) = within(PACKET_MEMORY + UPGRADE_OVERHEAD, || replica.receive(&packet)) {
            assert_eq!(twin.receive(&packet).expect("the other replica took it"), changes);
        }
        assert!(replica.len() <= KEYS && replica.acknowledgement() == twin.acknowledgement());
    }
    assert_eq!(format!("{:?}", replica.iter()), format!("{:?}", twin.iter()));
}

/// The sequence number that a body starts with, if that is small.
fn sequence(body: &[u8]) -> u64 {
    let start = body.iter().take(3).rev().fold(0, |start, &byte| start << 8 | u64::from(byte));
    match (start & 1, start >> 8 & 1) {
        (0, _) => start >> 1 & 0x7fff,
        (_, 0) => start >> 1 & 0x7f,
        _ => start >> 1 & 0x7f | (start >> 9 & 0x7f) << 7,
    }
}

/// Recordings of short games, with late acknowledgements and some loss.
pub fn seeds() -> Vec<Vec<u8>> {
    let record = |seed: u8| {
        let (mut server, mut rng) = (Server::new(), fastrand::Rng::with_seed(seed.into()));
        let mut replica = Replica::<Entity>::new(config()).expect("the settings are valid");
        let mut recording = vec![seed];
        for _ in 0..3 + 3 * seed {
            (0..4).for_each(|_| server.edit(rng.u8(..)));
            let (packets, answer) = (server.flush(300, 0), replica.acknowledgement());
            for packet in packets.iter().filter(|_| rng.u8(..10) > 0) {
                replica.receive(packet).expect("the link sent it");
                recording.extend([&[packet.len() as u8 - 4], &packet[4..]].concat());
            }
            server.link.acknowledge(&answer).expect("the replica sent it");
        }
        recording
    };
    (0..8).map(record).collect()
}
