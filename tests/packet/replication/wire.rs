//! The wire format: the golden packets, and packets that are written from the specification.

use std::collections::BTreeMap;
use std::path::Path;

use relayout::Relayout;
use relayout::packet::KeyChange::{Added, Changed, Removed};
use relayout::packet::{Config, KeyChange, Replica};

use super::forge::{Forge, REMOVED, seal};
use super::session::Session;
use crate::support::{hex, unhex};

#[derive(Relayout, Clone, Debug, PartialEq)]
struct Golden {
    #[relayout(step = 0.25)]
    position: [f32; 2],
    clock: u64,
    name: String,
    cargo: Option<Vec<i16>>,
}

const TICKS: u64 = 150;

/// The table at a tick. Keys come, go and come back, and their rows change in shape and size.
fn state(tick: u64) -> BTreeMap<u64, Golden> {
    let value = |key: u64| {
        let (speed, tick) = (key % 7, if key == 5 { tick / 4 } else { tick });
        let y = if (key, tick) == (2, 9) { f32::INFINITY } else { (tick * tick % 11) as f32 / 4.0 };
        let len = if key == 1 && tick > 12 { 70 } else { tick / 6 % 4 };
        Golden {
            position: [(speed * tick) as f32 - 20.0, y],
            clock: (1 << 32) - 150 + 16 * tick,
            name: ["Åsa", "a longer name"][(key + tick / 10) as usize % 2].to_owned(),
            cargo: (len > 0).then(|| (0..len as i16).map(|index| index * index - 900).collect()),
        }
    };
    let keys = [1, 2, 3, 4, 5, 1 << 40].into_iter();
    keys.filter(|&key| key < 3 || !(tick / 3 + key).is_multiple_of(9)).map(|key| (key, value(key))).collect()
}

fn config() -> Config {
    Config::default().mtu(64).epoch(7)
}

/// A recording of today's link. It loses packets, and has an outage that makes the link abandon those in flight.
fn record() -> String {
    let mut session = Session::<Golden>::new(config());
    let (mut text, mut answers, mut sent) = (hex(session.link.description()) + "\n", Vec::new(), 0);
    for tick in 1..=TICKS {
        state(tick - 1)
            .keys()
            .filter(|key| !state(tick).contains_key(key))
            .for_each(|&key| _ = session.table.remove(key));
        state(tick).into_iter().for_each(|(key, value)| session.set(key, value));
        for packet in session.flush() {
            sent += 1;
            if sent % 11 != 0 && !(30..TICKS - 20).contains(&tick) {
                session.replica.receive(&packet).unwrap();
                text += &format!("{} {}\n", hex(&packet), hex(&session.replica.acknowledgement()));
            }
        }
        answers.push(session.replica.acknowledgement());
        answers.iter().nth_back(1).into_iter().for_each(|answer| session.link.acknowledge(answer).unwrap());
    }
    text
}

/// Replays a recording, checks each value and acknowledgement, and returns all the changes.
fn replay(text: &str) -> Vec<KeyChange> {
    let (description, lines) = text.split_once('\n').unwrap();
    let (mut replica, mut all) = (Replica::<Golden>::for_peer(config(), &unhex(description)).unwrap(), Vec::new());
    for (packet, answer) in lines.lines().map(|line| line.split_once(' ').unwrap()) {
        let changes = replica.receive(&unhex(packet)).unwrap();
        assert_eq!(hex(&replica.acknowledgement()), answer);
        for &change in &changes {
            let (Added(key) | Changed(key)) = change else { continue };
            // A row that is too large for a packet arrives late. Those of key 1 often are, and so are some named ones.
            let mut ticks = if key == 1 || change == Added(key) { 1 } else { replica.tick() }..=replica.tick();
            assert!(ticks.any(|tick| replica.get(key) == state(tick).get(&key)), "{change:?} at {}", replica.tick());
        }
        all.extend(changes);
    }
    assert!(replica.tick() == TICKS && replica.iter().map(|(key, _)| key).eq(state(TICKS).into_keys()));
    all
}

#[test]
fn the_golden_packets_are_read() {
    let changes = replay(include_str!("../../../format-spec/golden/replication.hex"));
    let removals = changes.iter().filter(|change| matches!(change, Removed(_))).count();
    assert_eq!((changes.len(), removals), (241, 11));
}

#[test]
fn a_recording_of_the_same_game_is_read() {
    let recording = record();
    // A new golden file can start from this. A test must never write beside the golden files.
    std::fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("replication.hex"), &recording).unwrap();
    let is_long = |line: &str| unhex(line)[4] & 1 == 1;
    assert!(recording.lines().skip(1).any(is_long), "packets were abandoned");
    assert!(replay(&recording).contains(&Removed(1 << 40)));
}

#[test]
fn packets_that_follow_the_specification_are_read() {
    let mut replica = Replica::<(u8, i64)>::new(Config::default()).unwrap();
    let mut receive = |sequence, packet: Forge| {
        let changes = replica.receive(&seal(replica.digest(), sequence, &packet.bytes())).unwrap();
        (changes, replica.get(9).copied(), replica.tick())
    };
    // R4: the wide number is a low word of -2 and a high word of 1.
    let named = Forge::rows(1, 0, 1).named(3, 9).whole().bits(10, 8).plain(3).plain(2);
    assert_eq!(receive(1, named), (vec![Added(9)], Some((10, (1 << 32) - 2)), 1));

    // R16 and R17: errors of 0, 4, -1 and 0. Lane 2 is to be linear and not quiet, with a parameter of 2.
    let styles = Forge::header(3, 1, 2, 1).rice(2, 2).rice(3, 4).bits(2 | 1 << 5 | 1 << 6, 7);
    // The words of that lane that have no counterpart are to take the Rice code with a parameter of 5.
    let styles = styles.rice(3, 0).bits(5 | 1 << 6, 7);
    let delta = styles.count(1).head(3, 3).rice(0, 0).rice(0, 8).rice(0, 1).rice(0, 0);
    assert_eq!(receive(3, delta), (vec![Changed(9)], Some((14, (1 << 32) - 3)), 3));

    // R6, R9, R13 and R18: a short header, 3 ticks after the newer baseline. 14 + 4 × 3 / 2 is predicted, and 1 added.
    let short = Forge::default().bits(4 << 1, 16).rice(2, 0).rice(0, 4).rice(0, 0);
    let calm = short.rice(0, 1).rice(1, 3).rice(3, 1).head(3, 0).rice(2, 0).rice(2, 2);
    assert_eq!(receive(4, calm), (vec![Changed(9)], Some((21, (1 << 32) - 3)), 6));

    // R11: packet 4 is abandoned, so it is no baseline, and 14 + 1 arrives.
    let after_floor = Forge::header(6, 3, 6, 0).count(1).head(3, 2).rice(2, 2);
    assert_eq!(receive(6, after_floor).1, Some((15, (1 << 32) - 3)));

    // R15: a whole row, with the style of lane 2.
    let whole = Forge::rows(7, 6, 1).head(3, 4).whole().rice(5, 40).plain(2).plain(0);
    assert_eq!(receive(7, whole).1, Some((40, 1)));

    // R19 to R21: the key moves to another seat, in two pieces. Its old seat then has nothing to remove.
    let row = Forge::default().count(1).named(0, 9).whole().bits(77, 8).plain(0).plain(0).bytes();
    let piece = |sequence, offset: usize, len| {
        let start = Forge::header(sequence, 6, 7, 2).plain(21).plain(row.len() as u64).plain(offset as u64).bytes();
        start.iter().chain(&row[offset..][..len]).fold(Forge::default(), |all, &byte| all.bits(byte.into(), 8))
    };
    assert_eq!(receive(8, piece(8, 2, row.len() - 2)).0, []);
    assert_eq!(receive(9, piece(9, 0, 2)), (vec![Removed(9), Added(9)], Some((77, 0)), 9));
    let last = Forge::rows(11, 6, 1).head(3, REMOVED);
    assert_eq!(receive(11, last.clone()), (vec![], Some((77, 0)), 11));

    // R23 and R24: packet 11 is stored, 10 is missing, and 9 to 7 are stored.
    let checksum = seal(replica.digest(), 11, &last.bytes());
    let start = Forge::default().plain(11).bits(checksum[0].into(), 8).bits(checksum[1].into(), 8);
    let answer = start.rice(0, 1).rice(0, 0).rice(0, 0).rice(0, 2);
    assert_eq!(replica.acknowledgement(), seal(replica.digest(), 0, &answer.bytes()));
}
