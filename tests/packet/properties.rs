//! What holds for any messages, settings and budgets. In these builds the writer also asserts that
//! each batch takes exactly the bits that were predicted.

use std::collections::BTreeMap;

use fastrand::Rng;
use relayout::Relayout;
use relayout::packet::{Config, Options};

use crate::support::{Link, Message, carry, message};

#[test]
fn every_message_arrives_once_within_the_mtu_and_the_budget() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let mtu = [64, 65, 200, 1200, 9000][rng.usize(..5)];
        let config =
            Config::default().mtu(mtu).ordered(1).ordered(200).weight(2, 3.0).partials(rng.usize(1..4), 1 << 20);
        let mut link =
            Link::<Message>::new(config.aging([0.0, 1.0][rng.usize(..2)]).message_bytes(rng.usize(9000..30_000)));
        let (mut waiting, mut last_ordered, mut listed) = (BTreeMap::new(), [None; 256], Vec::new());
        let (mood, budgets) = (rng.u32(..100), 23..rng.usize(24..6000));
        for tick in 0.. {
            for _ in 0..if tick < 8 { rng.usize(..60) } else { 0 } {
                let (channel, priority) = ([0, 1, 2, 200][rng.usize(..4)], rng.i8(-3..5).into());
                let message = message(&mut rng, mood);
                let id = match rng.bool() {
                    true => link.sender.push(channel, priority, &message),
                    false => (link.sender.prepare(&message))
                        .and_then(|ready| link.sender.push_prepared(channel, priority, &ready, Options::default())),
                };
                assert!(waiting.insert(id.unwrap(), (channel, message)).is_none());
            }
            let mut budget = rng.usize(budgets.clone());
            for packet in link.sender.flush(budget) {
                assert!(packet.bytes().len() <= mtu.min(budget), "seed {seed}");
                budget -= packet.bytes().len();
                listed.clear();
                listed.extend(packet.messages());
                for received in link.receiver.receive(packet.bytes()).unwrap() {
                    let at = listed.iter().position(|id| waiting.get(id) == Some(&received));
                    let id = listed.remove(at.unwrap_or_else(|| panic!("seed {seed}: {received:?} was not sent")));
                    waiting.remove(&id);
                    let before = last_ordered[usize::from(received.0)].replace(id);
                    assert!(before < Some(id) || ![1, 200].contains(&received.0), "seed {seed}: out of order");
                }
            }
            assert_eq!(link.sender.queued(), waiting.len(), "seed {seed}");
            assert!(tick < 100_000, "seed {seed}: the queue is stuck");
            if tick >= 8 && waiting.is_empty() {
                break;
            }
        }
        assert_eq!(link.receiver.partials(), 0);
    }
}

/// Were the prediction low, the second flush would pass its budget; were it high, the first would
/// leave a message behind.
#[test]
fn the_predicted_size_is_the_written_size() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mood = rng.u32(..100);
        let messages = Vec::from_iter((0..rng.usize(1..80)).map(|_| message(&mut rng, mood)));
        let flush = |budget| {
            let mut link = Link::<Message>::new(Config::default().mtu(65_535).ordered(0));
            messages.iter().for_each(|message| link.push(0, 1.0, message.clone()));
            (link.packets(budget), link.sender.queued())
        };
        let (packets, _) = flush(usize::MAX);
        let [packet] = &packets[..] else { panic!("seed {seed}: {} packets", packets.len()) };
        assert_eq!(flush(packet.len()), (packets.clone(), 0), "seed {seed}");
        assert!(flush(packet.len() - 1).1 > 0, "seed {seed}");
    }
}

/// Numbers that suit one form or another: constant, in a range, drifting, or with outliers.
fn numbers(rng: &mut Rng, len: usize) -> Vec<u64> {
    let (kind, span, mut last) = (rng.u8(..4), u64::MAX >> rng.u32(..64), rng.u64(..) >> rng.u32(..64));
    let next = |_| match kind {
        0 => last,
        1 => last.wrapping_add(rng.u64(..=span)),
        2 => {
            last = last.wrapping_add(rng.u64(..=span.min(5))).wrapping_sub(2);
            last
        }
        _ => rng.u64(..=span) >> if rng.u8(..20) == 0 { 0 } else { span.count_ones() - 1 },
    };
    (0..len).map(next).collect()
}

/// Messages that all have the same columns are written by other code than mixed ones.
#[test]
fn messages_of_one_shape_arrive_in_every_form() {
    #[derive(Relayout, Clone, Debug, PartialEq)]
    struct Row(u64, i64, u32, i16, u8, bool, #[relayout(step = 0.5)] f32);

    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let len = [3, 4, 5, rng.usize(6..400)][rng.usize(..4)];
        let [a, b, c, d, e, f, g] = [(); 7].map(|()| numbers(&mut rng, len));
        let unroundable = rng.usize(..8 * len);
        let float = |at: usize| if at == unroundable { f32::INFINITY } else { f32::from(g[at] as i16) / 2.0 };
        let row =
            |at: usize| Row(a[at], b[at] as i64, c[at] as u32, d[at] as i16, e[at] as u8, f[at] % 2 == 1, float(at));
        let rows = Vec::from_iter((0..len).map(row));
        assert_eq!(carry(&rows).0, rows, "seed {seed}");
        let variants = Vec::from_iter(rows.into_iter().map(|row| (rng.usize(..4 * len) > 0).then_some(row)));
        assert_eq!(carry(&variants).0, variants, "seed {seed}");
    }
}

#[test]
fn bytes_of_every_length_arrive_in_every_form() {
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let bytes = Vec::from_iter(numbers(&mut rng, 300).into_iter().map(|number| number as u8));
        let lists = Vec::from_iter(bytes.chunks(1 + seed as usize % 25).map(<[u8]>::to_vec));
        assert_eq!(carry(&lists).0, lists, "seed {seed}");
        let texts =
            Vec::from_iter(lists.iter().map(|list| String::from_iter(list.iter().map(|byte| char::from(byte / 2)))));
        assert_eq!(carry(&texts).0, texts, "seed {seed}");
    }
}

#[test]
fn packets_are_full_under_backlog() {
    for mood in 0..4 {
        let (mut rng, mut link) = (Rng::with_seed(1), Link::<Message>::plain());
        (0..6000).for_each(|_| link.push(rng.u8(..3), rng.f32(), message(&mut rng, mood)));
        let sent: usize = (0..10)
            .map(|_| link.packets(1200))
            .inspect(|tick| assert_eq!(tick.len(), 1))
            .map(|tick| tick[0].len())
            .sum();
        assert!(link.sender.queued() > 0 && sent * 100 >= 12_000 * 98, "mood {mood}: {sent}");
    }
}

/// Against a model that keeps a plain list.
#[test]
fn keys_expiry_and_aging_agree_with_a_model() {
    for seed in 0..8 {
        let (mut rng, mut link) = (Rng::with_seed(seed), Link::<u32>::new(Config::default().mtu(64)));
        // Each is a message, its priority, key, first tick of waiting, and last tick.
        let mut model: Vec<(u32, i64, Option<u64>, i64, i64)> = Vec::new();
        let mut serial = 0;
        for tick in 0..400 {
            for _ in 0..rng.usize(..30) {
                let (key, life) = (rng.bool().then(|| rng.u64(..50)), rng.u32(1..60));
                let (priority, options) = (rng.i64(0..20), Options::default().expires_after(life));
                link.sender
                    .push_with(0, priority as f32, &serial, key.map_or(options, |key| options.key(key)))
                    .unwrap();
                let replaced = model.iter().position(|old| key.is_some() && old.2 == key);
                let since = replaced.map_or(tick, |at| model.remove(at).3);
                model.push((serial, priority, key, since, tick + i64::from(life) - 1));
                serial += 1;
            }
            model.sort_by_key(|&(serial, priority, _, since, _)| (since - priority, serial));
            let received = link.tick(rng.usize(..24));
            let ranks = Vec::from_iter(received.iter().map(|got| model.iter().position(|own| own.0 == *got).unwrap()));
            assert!(ranks.is_sorted(), "seed {seed}, tick {tick}");
            model.retain(|own| !received.contains(&own.0) && own.4 > tick);
            assert_eq!(link.sender.queued(), model.len(), "seed {seed}, tick {tick}");
        }
    }
}
