//! Messages that are too big for a packet.

use fastrand::Rng;
use relayout::packet::{Config, Options};

use crate::support::{Link, carry, noise};

type Bytes = Link<Vec<u8>>;

/// The data in a full fragment of 1200 bytes.
const DATA: usize = 1178;

#[test]
fn only_what_is_too_big_for_a_packet_is_fragmented() {
    for (len, packets) in [(1192, 1), (1193, 2)] {
        let mut link = Bytes::plain();
        link.push(0, 1.0, noise(0, len));
        let sent = link.packets(usize::MAX);
        assert_eq!((sent.len(), sent[0].len()), (packets, 1200));
        assert_eq!(link.deliver(&sent), [noise(0, len)]);
    }
}

#[test]
fn from_255_to_257_fragments_arrive_shuffled_and_doubled() {
    for count in 255..=257 {
        let (mut link, message) = (Bytes::plain(), noise(1, count * DATA - 100));
        link.push(0, 1.0, message.clone());
        let mut packets = link.packets(usize::MAX);
        assert_eq!(packets.len(), count);
        packets.extend(packets.clone());
        Rng::with_seed(2).shuffle(&mut packets);
        assert!(link.deliver(&packets) == [message]);
        assert_eq!(link.receiver.partials(), 0);
    }
}

#[test]
fn a_message_of_300_kb_arrives_and_is_compressed_where_that_helps() {
    for (message, bytes) in [(noise(0, 300_000), 300_000..306_000), (noise(0, 500).repeat(600), 500..2500)] {
        let (received, sent) = carry(std::slice::from_ref(&message));
        assert!(received == [message] && bytes.contains(&sent), "{sent}");
    }
}

#[test]
fn a_message_larger_than_each_budget_completes() {
    // The last two fit the MTU, and so wait for a larger budget at first.
    for (len, budget, ticks) in [(5000, 300, 18), (1000, 300, 7), (30, 23, 36)] {
        let mut link = Bytes::plain();
        link.push(0, 1.0, noise(0, len));
        let arrival = (1..100).find_map(|tick| Some((tick, link.tick(budget).pop()?)));
        assert_eq!(arrival, Some((ticks, noise(0, len))));
    }
}

#[test]
fn a_large_value_that_is_replaced_on_every_tick_still_arrives() {
    for len in [1000, 5000] {
        let mut link = Bytes::plain();
        let received = (0..40).flat_map(|tick| {
            link.sender.push_with(0, 1.0, &noise(tick, len), Options::default().key(1).expires_after(9)).unwrap();
            link.tick(300)
        });
        assert!(received.count() >= 2);
    }
}

#[test]
fn fragments_share_packets_and_each_packet_names_its_messages() {
    let mut link = Bytes::plain();
    let ids = [10, 2000, 20].map(|len| link.sender.push(0, 1.0, &noise(0, len)).unwrap());
    let listed = Vec::from_iter(link.sender.flush(9000).map(|packet| packet.messages().to_vec()));
    assert_eq!(listed, [&ids[..2], &ids[1..]]);
}

#[test]
fn a_stale_fragment_does_not_join_the_message_that_reuses_its_number() {
    let mut link = Bytes::new(Config::default().mtu(64).partial_age(u64::MAX));
    let send = |link: &mut Bytes, seed| {
        link.push(0, 1.0, noise(seed, 60));
        link.packets(usize::MAX)
    };
    let stale = send(&mut link, 0);
    assert!(link.deliver(&stale[..1]).is_empty());
    let filler = link.sender.prepare(&noise(1, 60)).unwrap();
    for _ in 1..1 << 16 {
        link.sender.push_prepared(0, 1.0, &filler, Options::default()).unwrap();
        assert_eq!(link.sender.flush(usize::MAX).len(), 2);
    }
    let fresh = send(&mut link, 2);
    assert_eq!(fresh[0][4..8], stale[0][4..8], "the sequence number has wrapped");
    assert_eq!(link.deliver(fresh.iter().rev()), [noise(2, 60)]);
    assert_eq!(link.deliver(&stale[1..]), [noise(0, 60)]);
}

#[test]
fn a_partial_message_is_dropped_at_its_age() {
    for (between, arrived) in [(5, 1), (6, 0)] {
        let mut link = Bytes::new(Config::default().partial_age(5));
        link.push(0, 1.0, noise(0, 2000));
        let halves = link.packets(9000);
        link.deliver(&halves[..1]);
        for _ in 0..between {
            link.push(0, 1.0, vec![]);
            link.tick(100);
        }
        assert_eq!(link.deliver(&halves[1..]).len(), arrived);
    }
}

#[test]
fn rising_priorities_open_no_more_messages_than_the_receiver_keeps() {
    let mut link = Bytes::new(Config::default().partials(2, 1 << 20));
    let received = (0..200).flat_map(|tick| {
        if tick < 10 {
            link.push(0, 10.0 * tick as f32, noise(tick, 3000));
        }
        link.tick(500)
    });
    assert_eq!(received.count(), 10);
}
