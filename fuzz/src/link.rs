//! A link whose game, network and acknowledgements the input chooses.
//!
//! Each step is a byte that picks an action, and a byte for its argument. Unless a forged acknowledgement has been
//! accepted, the replica must take every packet, hold only values that were set, and converge at the end.

use relayout::packet::{KeyChange, Replica};

use super::memory::within;
use super::replication::{Entity, Server, config, seal};

/// Checks one input.
pub fn run(mut input: &[u8]) {
    let (mut server, mut replica) = (Server::new(), Replica::<Entity>::new(config()).expect("the settings are valid"));
    let (mut packets, mut answers, mut history) = (Vec::new(), vec![replica.acknowledgement()], Vec::new());
    let (mut hidden, mut is_misled) = (0, false);
    while let [action, argument, rest @ ..] = input {
        let recent = |len: usize| len.saturating_sub(1 + usize::from(*argument));
        input = rest;
        match action % 8 {
            0 | 1 => {
                server.edit(*argument);
                let key = u64::from(argument % 8);
                history.extend(server.state.get(&key).map(|value| (key, value.clone())));
            }
            2 => packets.extend(server.flush(2 * usize::from(*argument), hidden)),
            3 => {
                // Up to four packets arrive, and the client answers.
                for packet in packets[recent(packets.len())..].iter().take(1 + usize::from(action / 64)) {
                    let changes = replica.receive(packet);
                    for change in if is_misled { Vec::new() } else { changes.expect("the link sent it") } {
                        let (KeyChange::Added(key) | KeyChange::Changed(key)) = change else { continue };
                        assert!(history.iter().rev().any(|set| (set.0, Some(&set.1)) == (key, replica.get(key))));
                    }
                }
                answers.push(replica.acknowledgement());
            }
            4 => server.link.acknowledge(&answers[recent(answers.len())]).expect("the replica sent it"),
            5 => hidden = *argument,
            // A long silence is costly to run, so few bytes ask for one.
            6 if *action == 6 && packets.len() < 1000 => {
                (0..70).for_each(|_| packets.extend(server.flush(400, hidden)))
            }
            6 => {}
            _ => {
                // The forgery is a real acknowledgement with some bits flipped, and perhaps cut or lengthened.
                let flips;
                (flips, input) = input.split_at(usize::from(action / 16).min(input.len()));
                let mut body = answers[recent(answers.len())][4..].to_vec();
                body.resize(flips.len(), 0);
                body.iter_mut().zip(flips).for_each(|(byte, flip)| *byte ^= flip);
                let forged = seal(server.link.digest(), 0, &body);
                is_misled |= within(4096, || server.link.acknowledge(&forged)).is_ok();
            }
        }
    }
    if is_misled {
        server.flush(usize::MAX, 0);
    } else {
        server.assert_converges(&mut replica);
    }
}

/// Games in which most packets arrive, with and without forgeries.
pub fn seeds() -> Vec<Vec<u8>> {
    let game = |seed: u8| {
        let mut rng = fastrand::Rng::with_seed(seed.into());
        let tick = |tick: u8| {
            let mut steps = vec![0, rng.u8(..), 1, rng.u8(..), 2, rng.u8(..), 195, rng.u8(..4), 4, rng.u8(..3)];
            match (seed % 4, tick % 8) {
                (1, 7) => steps.extend([5, rng.u8(..)]),
                (2, 7) => steps.extend([6, 0]),
                (3, 7) => steps.extend([4 * 16 + 7, 0, 0, 0, 0, rng.u8(..)]),
                _ => {}
            }
            steps
        };
        (0..4 + 3 * seed).flat_map(tick).collect()
    };
    (0..8).map(game).collect()
}
