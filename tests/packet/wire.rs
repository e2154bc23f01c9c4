//! The wire format: the golden packets, and the table of bytes in its specification.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::Path;
use std::time::Duration;

use relayout::Relayout;
use relayout::packet::{Config, Receiver};

use crate::support::{Link, hex, seal, unhex};

#[derive(Relayout, Clone, Debug, PartialEq)]
enum Golden {
    Unit,
    Numbers(u8, i16, u32, i64, u128, f32, f64),
    Others(bool, char, Duration, Option<Box<Golden>>),
    Moved {
        entity: u32,
        #[relayout(step = 0.01)]
        position: [f32; 2],
        #[relayout(step = 0.5)]
        time: f64,
    },
    Named(String, BTreeMap<u8, String>),
    Bytes([u8; 9], Vec<u8>),
}

fn golden_messages() -> Vec<(u8, Golden)> {
    let moved = |row: u32, x| Golden::Moved { entity: 900 + row, position: [x, (row % 3) as f32], time: -2.5 };
    let scramble = |row: u32| (row.wrapping_mul(row).wrapping_mul(2_654_435_761) >> 24) as u8;
    let mut messages = vec![
        (0, Golden::Unit),
        (255, Golden::Numbers(200, -300, 70_000, i64::MIN, 1 << 100, 1.5, -0.1)),
        (1, Golden::Others(true, 'é', Duration::new(3, 4), Some(Box::new(Golden::Unit)))),
        (1, moved(0, f32::INFINITY)),
    ];
    messages.extend((0..40).map(|row| (1, moved(row, if row % 9 == 0 { 5000.0 } else { 0.0 }))));
    let name = |row: usize| ["wolf", "a longer name"][row % 2].to_owned();
    messages.extend((0..6).map(|row| (2, Golden::Named(name(row), [(1, name(row / 2))].into()))));
    messages.push((3, Golden::Bytes([7; 9], (0..500).map(scramble).collect())));
    messages.push((4, Golden::Bytes([8; 9], (0..2000).map(|row| scramble(row % 20)).collect())));
    messages.push((0, Golden::Unit));
    messages
}

/// Each line of the file is a description or a packet, in hex.
#[test]
fn the_golden_packets_are_read_and_written() {
    let mut link = Link::<Golden>::new(Config::default().mtu(300));
    let mut written = vec![link.sender.description().to_vec()];
    for (row, (channel, message)) in golden_messages().into_iter().enumerate() {
        link.push(channel, 1.0, message);
        if !(3..49).contains(&row) {
            written.extend(link.packets(usize::MAX));
        }
    }
    let written = String::from_iter(written.iter().map(|bytes| hex(bytes) + "\n"));
    let golden = include_str!("../../format-spec/golden/packets.hex");
    if written != golden {
        // Never beside the golden file: a test must not be able to mend what it checks.
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("packets.hex");
        std::fs::write(&path, written).unwrap();
        panic!("today's packets, in {}, are not the golden ones", path.display());
    }

    let lines = Vec::from_iter(golden.lines().map(unhex));
    for mut receiver in [link.receiver, Receiver::for_peer(Config::default(), &lines[0]).unwrap()] {
        let received = Vec::from_iter(lines[1..].iter().flat_map(|packet| receiver.receive(packet).unwrap()));
        assert_eq!(received, golden_messages());
    }
}

fn outcome<T: Relayout + Debug>(body: &[u8]) -> String {
    let mut receiver = Link::<T>::plain().receiver;
    match receiver.receive(&seal(receiver.digest(), body)) {
        Ok(messages) => format!("`{messages:?}`"),
        Err(error) => format!("{:?}", error.kind()),
    }
}

#[test]
fn the_table_in_the_specification_holds() {
    let (_, table) = include_str!("../../format-spec/packets.md").split_once("## Accepted and rejected").unwrap();
    let rows = Vec::from_iter(table.lines().filter(|line| line.starts_with("| `")));
    assert!(rows.len() >= 20);
    for row in rows {
        let [_, kind, body, expected, ..] = Vec::from_iter(row.split('|').map(str::trim))[..] else { panic!("{row}") };
        let outcome = match kind.trim_matches('`') {
            "u8" => outcome::<u8>,
            "i32" => outcome::<i32>,
            "char" => outcome::<char>,
            "String" => outcome::<String>,
            "Option<u8>" => outcome::<Option<u8>>,
            other => panic!("no type `{other}`"),
        };
        assert_eq!(outcome(&unhex(body.trim_matches('`'))), expected, "{row}");
    }
}

#[test]
fn the_digest_is_as_specified() {
    let steps = [0.0, 0.0, 0.01, 0.01, 0.5].map(f64::to_le_bytes).concat();
    let input = [&b"relayout packets\x01\x00"[..], relayout::digest::<Vec<Golden>>().as_bytes(), &steps].concat();
    assert_eq!(Link::<Golden>::plain().sender.digest().as_bytes(), blake3::hash(&input).as_bytes());
}
