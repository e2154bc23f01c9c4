//! How a budget that is too small is shared.

use std::collections::VecDeque;

use relayout::packet::Config;
use relayout::packet::KeyChange::{Added, Removed};

use super::session::Session;
use crate::support::noise;

/// Returns how often the keys of each priority arrive, beside those of the first. Every key changes on every tick.
fn rates(priorities: &[f32], keys_each: usize, budget: usize) -> Vec<f32> {
    let (mut session, mut rng) = (Session::<[f32; 5]>::plain(), fastrand::Rng::with_seed(1));
    let mut counts = vec![0.0; priorities.len()];
    for tick in 0..600 {
        (0..(priorities.len() * keys_each) as u64).for_each(|key| session.set(key, [(); 5].map(|()| rng.f32())));
        for change in session.tick_with(budget, |key| priorities[key as usize % priorities.len()]) {
            counts[change.key() as usize % priorities.len()] += f32::from(tick >= 100);
        }
    }
    counts.iter().map(|count| count / counts[0]).collect()
}

#[test]
fn rates_follow_the_ratios_of_the_priorities() {
    for (keys_each, budget) in [(1, 37), (10, 60), (10, 200), (40, 700)] {
        for scale in [1.0, 1e-6, 1e9] {
            let rates = rates(&[scale, 2.0 * scale, 10.0 * scale], keys_each, budget);
            assert!((rates[1] - 2.0).abs() < 0.2 && (rates[2] - 10.0).abs() < 1.0, "{keys_each}, {budget}: {rates:?}");
        }
    }
}

#[test]
fn keys_that_are_sent_on_every_tick_leave_the_rest_to_the_others() {
    for urgent in [1000.0, f32::INFINITY] {
        let rates = rates(&[1.0, 3.0, urgent], 20, 540);
        assert!((rates[1] - 3.0).abs() < 0.3 && rates[2] > 5.0, "{rates:?}");
    }
}

#[test]
fn rows_in_pieces_go_by_priority_too() {
    let (mut session, mut counts) = (Session::<Vec<u8>>::plain(), [0, 0]);
    for tick in 0..150 {
        (0..6).for_each(|key| session.set(key, noise(6 * tick + key, 1500)));
        let changes = session.tick_with(1200, |key| if key < 3 { 1.0 } else { 4.0 });
        changes.iter().for_each(|change| counts[change.key() as usize / 3] += 1);
    }
    assert!(counts[0] > 10 && counts[1] > 2 * counts[0], "{counts:?}");
}

#[test]
fn a_full_budget_is_nearly_used_up() {
    let (mut session, mut rng) = (Session::<[u16; 4]>::plain(), fastrand::Rng::with_seed(2));
    for tick in 0..30 {
        (0..1000).for_each(|key| session.set(key, [(); 4].map(|()| rng.u16(..500))));
        let packets = session.flush_with(2400, |_| 1.0);
        let bytes: usize = packets.iter().map(Vec::len).sum();
        assert!(bytes > 2300, "{bytes} bytes in tick {tick}");
        session.deliver(&packets);
        session.acknowledge();
    }
}

#[test]
fn a_removal_does_not_wait_for_the_turn_of_the_key_that_takes_its_place() {
    for lost in 0..4 {
        let mut session = Session::<u64>::plain();
        session.set(0, 0);
        session.tick();
        for tick in 0..7 + lost {
            if tick == 5 {
                session.table.remove(0);
                session.set(1000, 0);
            }
            (1..100).for_each(|key| session.set(key, (tick * key).wrapping_mul(0x9e37_79b9_7f4a_7c15)));
            let packets = session.flush_with(100, |key| if key == 1000 { 1e-9 } else { 1.0 });
            session.deliver(if (5..5 + lost).contains(&tick) { &[] } else { &packets });
            session.acknowledge();
        }
        assert!(session.replica.get(0).is_none() && session.replica.get(1000).is_none(), "{lost} lost");
    }
}

#[test]
fn a_removal_does_not_wait_for_the_pieces_of_the_key_that_takes_its_place() {
    let mut session = Session::<Vec<u8>>::plain();
    session.set(0, vec![]);
    session.tick();
    session.table.remove(0);
    session.set(1, noise(1, 9000));
    let changes = Vec::from_iter((0..40).map(|_| session.tick_with(300, |_| 1.0)));
    assert_eq!((changes[..2].concat(), changes[2..].concat()), (vec![Removed(0)], vec![Added(1)]));
}

#[test]
fn priorities_decide_when_the_memory_of_the_replica_is_what_limits_a_flush() {
    let mut session = Session::<u32>::new(Config::default().replica(1000, 1 << 20));
    let (mut answers, mut counts) = (VecDeque::from(vec![session.replica.acknowledgement(); 5]), [0, 0]);
    for tick in 0..60 {
        (0..1000).for_each(|key| session.set(key, tick));
        let packets = session.flush_with(usize::MAX, |key| if key < 900 { 1.0 } else { 100.0 });
        session.deliver(&packets).iter().for_each(|change| counts[usize::from(change.key() >= 900)] += 1);
        answers.push_back(session.replica.acknowledgement());
        session.link.acknowledge(&answers.pop_front().unwrap()).unwrap();
    }
    assert!(counts[1] / 100 > counts[0] / 900 * 3 / 2, "{counts:?}");
}
