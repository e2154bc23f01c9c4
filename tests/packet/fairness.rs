//! Large and old messages must not starve urgent ones, and must still arrive.

use fastrand::Rng;
use relayout::Relayout;
use relayout::packet::{Config, Options};

use crate::support::{Link, noise};

#[derive(Relayout, Debug, PartialEq)]
enum Traffic {
    Bulk(Vec<u8>),
    /// The tick at which it was pushed, and some padding.
    Urgent(u32, Vec<u8>),
}

/// What happened while the bulk of a link was sent.
struct Outcome {
    ticks: u32,
    longest_wait: u32,
}

/// Pushes urgent messages of these sizes on each tick, until `bulk` other messages have arrived.
fn race(link: &mut Link<Traffic>, mut bulk: usize, channel: u8, urgent: &[usize], budget: usize) -> Outcome {
    let (mut longest_wait, mut waiting) = (0, Vec::new());
    for tick in 0..8000 {
        for (&len, seed) in urgent.iter().zip(u64::from(tick) << 8..) {
            link.push(channel, 100.0, Traffic::Urgent(tick, noise(seed, len)));
            waiting.push(tick);
        }
        longest_wait = longest_wait.max(tick - waiting[0]);
        for message in link.tick(budget) {
            match message {
                Traffic::Bulk(_) => bulk -= 1,
                Traffic::Urgent(sent, _) => _ = waiting.remove(waiting.iter().position(|&at| at == sent).unwrap()),
            }
        }
        if bulk == 0 {
            return Outcome { ticks: tick + 1, longest_wait };
        }
    }
    panic!("{bulk} messages never arrived");
}

fn with_bulk(config: Config, count: usize, len: usize) -> Link<Traffic> {
    let mut link = Link::new(config);
    (0..count).for_each(|seed| link.push(0, 1.0, Traffic::Bulk(noise(!seed as u64, len))));
    link
}

#[test]
fn bulk_of_any_shape_leaves_urgent_messages_on_time() {
    for (count, len) in [(1, 400_000), (20, 20_000), (400, 1000), (8000, 50)] {
        for (config, channel) in [(Config::default(), 0), (Config::default(), 1), (Config::default().ordered(0), 1)] {
            let outcome = race(&mut with_bulk(config, count, len), count, channel, &[4], 2400);
            assert_eq!(outcome.longest_wait, 0, "{count} of {len}");
            assert!(outcome.ticks <= 201, "{count} of {len}: {}", outcome.ticks);
        }
    }
}

#[test]
fn bulk_does_not_fill_a_packet_with_budget_that_urgent_messages_need() {
    for (count, len) in [(1, 100_000), (2000, 50)] {
        let outcome = race(&mut with_bulk(Config::default(), count, len), count, 1, &[610; 3], 2600);
        assert!(outcome.longest_wait <= 1, "{count} of {len}: {}", outcome.longest_wait);
    }
}

#[test]
fn old_messages_that_never_fit_beside_urgent_ones_take_turns_with_them() {
    // The second backlog is longer than the sender looks ahead, and each message is larger than the budget.
    for (count, len, budget) in [(50, 1150, 1200), (1100, 330, 300)] {
        let outcome = race(&mut with_bulk(Config::default(), count, len), count, 1, &[60], budget);
        assert_eq!(outcome.longest_wait, 1, "{count} of {len}");
    }
}

#[test]
fn bulk_gets_a_quarter_of_a_link_that_urgent_messages_would_fill() {
    for (count, len) in [(1, 120_000), (1200, 100)] {
        let outcome = race(&mut with_bulk(Config::default(), count, len), count, 1, &[110; 11], 1200);
        // The bulk needs about 103 whole flushes. For its first 99 ticks it gets only what is left over.
        assert!((400..600).contains(&outcome.ticks), "{count} of {len}: {}", outcome.ticks);
    }
}

#[test]
fn a_top_priority_does_not_hide_that_a_middle_one_is_held_up() {
    let mut link = with_bulk(Config::default(), 1, 300_000);
    for tick in 0..250 {
        link.push(2, f32::INFINITY, Traffic::Urgent(tick, vec![]));
        link.push(1, 5.0, Traffic::Urgent(tick, vec![1]));
        assert_eq!(link.tick(1200), [Traffic::Urgent(tick, vec![]), Traffic::Urgent(tick, vec![1])]);
    }
}

#[test]
fn a_low_priority_on_an_ordered_channel_does_not_lower_later_ones_once_it_has_left() {
    let mut link = Link::<Vec<u8>>::new(Config::default().ordered(0).aging(0.0));
    link.push(0, 1.0, vec![0]);
    (0..20).for_each(|seed| link.push(0, 100.0, noise(seed, 90)));
    assert_eq!(link.tick(50), [[0]]);
    for seed in 0..20 {
        link.push(1, 50.0, noise(99, 90));
        assert_eq!(link.tick(100), [noise(seed, 90)]);
    }
}

#[test]
fn an_urgent_transfer_hurries_the_one_that_is_in_its_way() {
    let mut link = Link::<Vec<u8>>::new(Config::default().partials(1, 1 << 20).aging(0.0));
    link.push(0, 1.0, noise(0, 5000));
    assert!(link.tick(1200).is_empty());
    link.push(1, 100.0, noise(1, 3000));
    (0..100).for_each(|seed| link.push(2, 50.0, noise(seed, 1190)));
    assert_eq!(Vec::from_iter((0..6).flat_map(|_| link.tick(1200))), [noise(0, 5000), noise(1, 3000)]);
}

/// The backlog outlives many sweeps of the queue, under flushes in both orders.
#[test]
fn under_overload_each_message_leaves_once_and_ordered_channels_stay_in_order() {
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let config = Config::default().mtu(200).ordered(1).ordered(2).partials(rng.usize(1..4), 1 << 20);
        let mut link = Link::<(u32, Vec<u8>)>::new(config.partial_age(rng.u64(..40)));
        // For each message, whether it must arrive and whether it has.
        let (mut fates, mut latest) = (Vec::new(), [None; 4]);
        for tick in 0.. {
            for _ in 0..if tick < 300 { rng.usize(..30) } else { 0 } {
                let options = match rng.u8(..4) {
                    0 => Options::default().key(rng.u64(..30)),
                    1 => Options::default().expires_after(rng.u32(1..40)),
                    _ => Options::default(),
                };
                let message = (fates.len() as u32, noise(rng.u64(..), if rng.u8(..30) == 0 { 400 } else { 9 }));
                link.sender.push_with(rng.u8(..4), rng.u8(..3).pow(4).into(), &message, options).unwrap();
                fates.push((options == Options::default(), false));
            }
            for packet in link.packets(rng.usize(..500)) {
                for (channel, (serial, _)) in link.receiver.receive(&packet).unwrap() {
                    assert!(!std::mem::replace(&mut fates[serial as usize].1, true), "seed {seed}: sent twice");
                    let before = latest[usize::from(channel)].replace(serial);
                    assert!(before < Some(serial) || ![1, 2].contains(&channel), "seed {seed}: out of order");
                }
            }
            assert!(tick < 5000, "seed {seed}: the queue is stuck");
            if tick >= 300 && link.sender.queued() == 0 {
                break;
            }
        }
        assert!(fates.iter().all(|&(must, has)| has || !must), "seed {seed}: a message was lost");
        assert_eq!(link.receiver.partials(), 0, "seed {seed}");
    }
}
