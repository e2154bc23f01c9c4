//! Priorities, budgets, keys, expiry and the cap on the queue.

use relayout::ErrorKind::{Limit, Misuse};
use relayout::packet::{Config, Options, Prepared, Receiver, Sender};

use crate::support::{Link, assert_fails, carry, noise};

#[test]
fn a_thousand_one_byte_messages_share_a_packet() {
    let messages = noise(1, 1000);
    let (received, bytes) = carry(&messages);
    assert_eq!(received, messages);
    assert!(bytes <= 1008, "{bytes}");
}

#[test]
fn counts_at_the_edges_of_a_code_arrive() {
    for count in [1, 16, 17, 63, 64, 127, 128, 255, 256, 257, 4096, 4097] {
        let messages = Vec::from_iter(0..count);
        assert_eq!(carry::<u16>(&messages).0, messages);
        assert_eq!(carry(&vec![(); count.into()]).0.len(), count.into());
    }
}

#[test]
fn the_highest_weighted_priority_comes_first_and_channels_share_a_packet() {
    let mut link = Link::<char>::new(Config::default().weight(7, 10.0));
    let pushes =
        [(0, 5.0, 'c'), (7, 1.0, 'b'), (255, -1.0, 'f'), (3, f32::INFINITY, 'a'), (1, -0.0, 'd'), (1, 0.0, 'e')];
    pushes.into_iter().for_each(|(channel, priority, message)| link.push(channel, priority, message));
    let [packet] = &link.packets(1200)[..] else { panic!("not one packet") };
    let expected = [(3, 'a'), (7, 'b'), (0, 'c'), (1, 'd'), (1, 'e'), (255, 'f')];
    assert_eq!(link.receiver.receive(packet).unwrap(), expected);
}

#[test]
fn priority_1_gets_past_a_steady_priority_100() {
    for (per_tick, deadline) in [(1, 100), (2, 200)] {
        let mut link = Link::<Vec<u8>>::plain();
        let meek = noise(0, 100);
        link.push(0, 1.0, meek.clone());
        let arrival = (1..=deadline).find(|&tick| {
            (0..per_tick).for_each(|_| link.push(0, 100.0, noise(tick, 100)));
            link.tick(150).contains(&meek)
        });
        assert!(arrival.is_some_and(|tick| tick >= 100), "{arrival:?}");
    }
}

#[test]
fn what_does_not_fit_is_skipped_except_on_an_ordered_channel() {
    for (config, lens) in [(Config::default(), vec![700, 5, 6]), (Config::default().ordered(0), vec![700, 6])] {
        let mut link = Link::<Vec<u8>>::new(config);
        (0..100).for_each(|seed| link.push(0, 9.0, noise(seed, 700)));
        link.push(0, 2.0, noise(0, 5));
        link.push(1, 1.0, noise(0, 6));
        assert_eq!(Vec::from_iter(link.tick(1200).iter().map(Vec::len)), lens);
    }
}

#[test]
fn the_last_packet_shrinks_to_the_budget() {
    let mut link = Link::<u8>::plain();
    noise(3, 5000).into_iter().for_each(|byte| link.push(0, 1.0, byte));
    assert_eq!(Vec::from_iter(link.packets(2700).iter().map(Vec::len)), [1200, 1200, 300]);
    let queued = link.sender.queued();
    (0..7).for_each(|budget| assert!(link.packets(budget).is_empty()));
    assert_eq!(link.sender.queued(), queued);
}

#[test]
fn a_key_replaces_on_its_own_channel_even_in_a_full_queue() {
    let mut link = Link::<u32>::new(Config::default().queue(2, 1 << 20));
    let key = Options::default().key(9);
    link.sender.push_with(0, 1.0, &1, key).unwrap();
    let other = link.sender.push_with(1, 1.0, &2, key).unwrap();
    assert_fails(link.sender.push(0, 1.0, &3), Limit, "Config::queue");
    let newer = link.sender.push_with(0, 1.0, &4, key).unwrap();
    let packet = link.sender.flush(100).next().unwrap();
    assert_eq!(packet.messages(), [other, newer]);
    assert_eq!(link.receiver.receive(packet.bytes()).unwrap(), [(1, 2), (0, 4)]);
}

#[test]
fn a_refused_replacement_keeps_the_old_message() {
    let mut link = Link::<Vec<u8>>::new(Config::default().queue(10, 2000));
    let key = Options::default().key(1);
    link.sender.push_with(0, 1.0, &vec![1], key).unwrap();
    assert_fails(link.sender.push_with(0, 1.0, &noise(0, 1100), key), Limit, "Config::queue");
    assert_fails(link.sender.push_with(0, 1.0, &noise(0, 5000), key), Limit, "Config::queue");
    assert_eq!(link.tick(9000), [[1]]);
}

#[test]
fn a_message_expires_after_its_flushes() {
    let mut link = Link::<u8>::plain();
    (1..=3).for_each(|life| _ = link.sender.push_with(0, 1.0, &life, Options::default().expires_after(life.into())));
    assert!(link.tick(0).is_empty() && link.tick(0).is_empty());
    assert_eq!(link.tick(100), [3]);
}

#[test]
fn what_can_never_be_sent_is_an_error_at_push() {
    let mut link = Link::<Vec<u8>>::new(Config::default().message_bytes(10_024).partials(4, 9000));
    assert_fails(link.sender.push(0, f32::NAN, &vec![]), Misuse, "NaN");
    assert_fails(link.sender.push_with(0, 1.0, &vec![], Options::default().expires_after(0)), Misuse, "never");
    assert_fails(link.sender.push(0, 1.0, &vec![0; 10_001]), Limit, "Config::message_bytes");
    assert_fails(link.sender.push(0, 1.0, &noise(0, 9000)), Limit, "Config::partials");
    let prepared = Link::<Vec<u8>>::plain().sender.prepare(&vec![0; 10_001]).unwrap();
    assert_fails(link.sender.push_prepared(0, 1.0, &prepared, Options::default()), Limit, "Config::message_bytes");
    (0..2).for_each(|_| link.push(0, 1.0, vec![0; 10_000]));
    assert_eq!(link.tick(1200), [[0; 10_000]; 2]);
}

#[test]
fn a_prepared_message_suits_senders_of_any_mtu() {
    let message = noise(0, 3000);
    let prepared = Link::<Vec<u8>>::plain().sender.prepare(&message).unwrap();
    for (mtu, packets) in [(64, 72), (1200, 3), (4000, 1)] {
        let mut link = Link::<Vec<u8>>::new(Config::default().mtu(mtu));
        link.sender.push_prepared(5, 1.0, &prepared, Options::default()).unwrap();
        let sent = link.packets(usize::MAX);
        let received = Vec::from_iter(sent.iter().flat_map(|packet| link.receiver.receive(packet).unwrap()));
        assert_eq!((sent.len(), received), (packets, vec![(5, message.clone())]));
    }
}

#[test]
fn settings_out_of_range_are_named() {
    let base = Config::default;
    for (config, name) in [
        (base().mtu(63), "mtu"),
        (base().mtu(65_536), "mtu"),
        (base().weight(0, 0.0), "weight"),
        (base().weight(0, f32::NAN), "weight"),
        (base().aging(-1.0), "aging"),
        (base().queue(0, 1), "queue"),
        (base().message_bytes(usize::MAX), "message_bytes"),
        (base().partials(0, 1 << 20), "partials"),
        (base().partials(1, 2399), "partials"),
    ] {
        assert_fails(Sender::<u8>::new(config.clone()), Misuse, name);
        assert_fails(Receiver::<u8>::new(config), Misuse, name);
    }
}

#[test]
fn both_ends_can_move_to_another_thread() {
    let mut link = Link::<String>::plain();
    let prepared: Prepared<String> = link.sender.prepare(&"across".to_owned()).unwrap();
    let work = || link.sender.push_prepared(0, 1.0, &prepared, Options::default()).map(|_| link.tick(100));
    assert_eq!(std::thread::scope(|scope| scope.spawn(work).join()).unwrap().unwrap(), ["across"]);
}

#[test]
fn a_keyed_message_can_be_cancelled_until_it_starts_to_leave() {
    for config in [Config::default(), Config::default().ordered(0)] {
        let mut link = Link::<Vec<u8>>::new(config);
        for (channel, key, len) in [(0, 1, 1), (0, 2, 2), (1, 2, 3), (0, 3, 4000), (0, 4, 5000)] {
            link.sender.push_with(channel, 1.0, &noise(1, len), Options::default().key(key)).unwrap();
        }
        assert_eq!([2, 2, 9, 3].map(|key| link.sender.cancel(0, key)), [true, false, false, true]);
        let mut received = link.tick(1200);
        assert!(!link.sender.cancel(0, 4) && link.sender.queued() == 1);
        received.extend(link.tick(usize::MAX));
        assert_eq!(Vec::from_iter(received.iter().map(Vec::len)), [1, 3, 5000]);
    }
}
