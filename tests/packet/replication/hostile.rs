//! Bad packets and acknowledgements are errors, and leave both ends as they were.

use relayout::ErrorKind::{Damaged, Limit, Misuse, TooNew};
use relayout::packet::KeyChange::{Added, Changed, Removed};
use relayout::packet::{Config, Link, Replica, Sender};

use super::forge::{Forge, REMOVED, seal};
use super::session::Session;
use crate::support::{assert_fails, noise};

#[test]
fn any_flipped_bit_or_cut_is_an_error() {
    let mut session = Session::<(u32, String)>::plain();
    for tick in 0..6 {
        (0..3).for_each(|key| session.set(key, (tick * 9, "abc".repeat(key as usize))));
        let packet = session.flush().remove(0);
        let spoilt = |bytes: Vec<u8>| {
            let flipped = (0..8 * bytes.len()).map(|bit| {
                let mut bytes = bytes.clone();
                bytes[bit / 8] ^= 1 << (bit % 8);
                bytes
            });
            Vec::from_iter(flipped.chain((0..bytes.len()).map(|len| bytes[..len].to_vec())))
        };
        spoilt(packet.clone()).iter().for_each(|bad| assert_fails(session.replica.receive(bad), Damaged, "checksum"));
        assert_eq!(session.deliver(std::slice::from_ref(&packet)).len(), 3);
        let answer = session.replica.acknowledgement();
        spoilt(answer.clone()).iter().for_each(|bad| assert_fails(session.link.acknowledge(bad), Damaged, "checksum"));
        assert_fails(session.link.acknowledge(&packet), Damaged, "checksum");
        assert_fails(session.replica.receive(&answer), Damaged, "checksum");
        session.acknowledge();
        assert_eq!(session.replica.get(2), Some(&(tick * 9, "abcabc".to_owned())));
    }
}

#[test]
fn what_belongs_to_another_connection_is_refused() {
    let [mut earlier, mut now, mut twin] = [1, 2, 2].map(|epoch| Session::<u8>::new(Config::default().epoch(epoch)));
    for (session, value) in [(&mut earlier, 1), (&mut now, 2), (&mut twin, 3)] {
        session.set(1, value);
    }
    let packets = earlier.flush();
    earlier.deliver(&packets);
    assert_fails(now.replica.receive(&packets[0]), Damaged, "epoch");
    assert_fails(now.link.acknowledge(&earlier.replica.acknowledgement()), Damaged, "epoch");

    let mut sender = Sender::<u8>::new(Config::default()).unwrap();
    sender.push(0, 1.0, &1).unwrap();
    assert_fails(now.replica.receive(sender.flush(99).next().unwrap().bytes()), Damaged, "protocol");

    // With the same epoch, a link still knows its own packets, and a replica what it has stored.
    twin.tick();
    for _ in 0..2 {
        assert_fails(now.link.acknowledge(&twin.replica.acknowledgement()), Damaged, "has not sent");
        now.flush();
    }
    twin.set(1, 4);
    assert_fails(now.replica.receive(&twin.flush()[0]), Damaged, "new link and replica");
    assert_eq!((now.tick(), now.replica.get(1)), (vec![Added(1)], Some(&2)));
}

#[test]
fn a_packet_that_breaks_a_rule_changes_nothing_even_after_its_commit() {
    let mut session = Session::<char>::plain();
    session.set(1, 'a');
    session.tick();
    session.set(1, 'b');
    let unanswered = session.flush();
    session.deliver(&unanswered);

    // Each of these refers to packet 2, which the link does not know to have arrived.
    let one = Forge::rows(9, 2, 1);
    let piece = |size, offset| Forge::header(9, 2, 3, 2).plain(0).plain(size).plain(offset).bytes();
    let cases = [
        (Forge::header(9, 5, 6, 0).bytes(), Damaged, "does not have"),
        (Forge::header(9, 2, 2, 0).bytes(), Damaged, "out of range"),
        (Forge::header(9, 2, 3, 3).bytes(), TooNew, "newer version"),
        (Forge::header(9, 2, 3, 0).rice(0, 32).bytes(), Damaged, "out of range"),
        (
            Forge::header(9, 2, 3, 0).rice(0, 0).rice(1, 1).rice(3, 2).head(0, 2).rice(0, 2).bytes(),
            Damaged,
            "out of range",
        ),
        (Forge::header(9, 2, 3, 1).rice(2, 1).rice(3, 8).bits(0, 7).bytes(), Damaged, "lane"),
        (Forge::rows(9, 2, 60_000).bytes(), Damaged, "ends early"),
        (one.clone().head(0, 7).bytes(), TooNew, "newer version"),
        (one.clone().head(1, 2).bytes(), Damaged, "baseline"),
        (Forge::rows(9, 2, 2).head(u32::MAX.into(), REMOVED).rice(0, 0).form(REMOVED).bytes(), Damaged, "seat"),
        (one.clone().named(1, 5).bytes(), Damaged, "ends early"),
        (one.clone().head(0, REMOVED).bits(0, 8).bytes(), Damaged, "goes on"),
        (one.clone().named(1, 5).whole().plain(0xd800).bytes(), Damaged, "char"),
        (one.head(0, 3).rice(0, 0).rice(0, 1 << 30).bytes(), Damaged, "outside its column"),
        (piece(5, 0), Damaged, "empty"),
        ([piece(5, 4), vec![0; 2]].concat(), Damaged, "outside"),
        ([piece(1 << 20, 0), vec![0]].concat(), Damaged, "too large"),
        ([piece(1, 0), Forge::default().count(0).bytes()].concat(), Damaged, "one named row"),
    ];
    let (digest, answer) = (session.link.digest(), session.replica.acknowledgement());
    for (body, kind, part) in cases {
        assert_fails(session.replica.receive(&seal(digest, 9, &body)), kind, part);
        assert_eq!((session.replica.acknowledgement(), session.replica.get(1)), (answer.clone(), Some(&'b')));
    }
    assert_fails(session.replica.receive(&seal(digest, 5000, &Forge::rows(5000, 2, 0).bytes())), Damaged, "in flight");
    session.set(1, 'z');
    assert_eq!((session.tick(), session.replica.get(1)), (vec![Changed(1)], Some(&'z')));
}

#[test]
fn an_acknowledgement_that_breaks_a_rule_is_an_error() {
    let mut session = Session::<u8>::plain();
    session.set(1, 1);
    let packet = session.flush().remove(0);
    let answer = |newest| Forge::default().plain(newest).bits(u16::from_le_bytes([packet[0], packet[1]]).into(), 16);
    let cases = [
        (answer(2).rice(0, 0).rice(0, 0), "has not sent"),
        (answer(1 << 55).rice(0, 0).rice(0, 4096), "run"),
        (answer(1).rice(0, 0).rice(0, 1), "run"),
        (answer(1).rice(0, u64::MAX), "run"),
        (answer(1).rice(0, 0).rice(0, 0).bits(0, 8), "length"),
        (answer(1), "length"),
    ];
    let digest = session.link.digest();
    for (body, part) in cases {
        assert_fails(session.link.acknowledge(&seal(digest, 0, &body.bytes())), Damaged, part);
        assert_eq!(session.flush().len(), 1);
    }
    session.link.acknowledge(&seal(digest, 0, &answer(1).rice(0, 0).rice(0, 0).bytes())).unwrap();
    assert!(session.flush().is_empty());
}

#[test]
fn a_few_bytes_cannot_claim_a_large_row() {
    let mut replica = Replica::<Vec<()>>::new(Config::default()).unwrap();
    for len in [9000, 1 << 27] {
        let body = Forge::rows(1, 0, 1).named(0, 1).whole().plain(len).bytes();
        assert_fails(replica.receive(&seal(replica.digest(), 1, &body)), Limit, "limit");
    }
}

#[test]
fn a_replica_stays_within_its_limits_and_goes_on_when_there_is_room() {
    let mut session = Session::<u8>::new(Config::default().replica(3, 1 << 20));
    (0..3).for_each(|key| session.set(key, 0));
    session.tick();
    session.set(3, 0);
    let packet = session.flush().remove(0);
    assert_fails(session.replica.receive(&packet), Limit, "`Config::replica`");
    session.table.remove(0);
    assert_eq!(session.tick(), [Removed(0), Added(3)]);

    let mut session = Session::<Vec<u8>>::new(Config::default().replica(1000, 1 << 20));
    let error = (0..1000).find_map(|key| {
        session.set(key, noise(key, 1000));
        let packets = session.flush();
        let error = packets.iter().find_map(|packet| session.replica.receive(packet).err());
        session.acknowledge();
        error
    });
    assert_eq!(error.unwrap().kind(), Limit);
    assert!((30..100).contains(&session.replica.len()), "{} keys", session.replica.len());
    assert_fails(Link::<u8>::new(Config::default().replica(0, 1 << 20)), Misuse, "`replica`");
}

#[test]
fn a_link_that_hears_nothing_does_not_overfill_its_replica() {
    let mut session = Session::<[u64; 8]>::new(Config::default().replica(100, 1 << 20));
    for tick in 0..300 {
        (0..100).for_each(|key| session.set(key, [tick; 8]));
        let packets = session.flush();
        session.deliver(&packets);
    }
    (0..70).for_each(|_| _ = session.tick());
    assert_eq!(session.replica.get(99), Some(&[299; 8]));
}

#[test]
fn a_full_replica_gets_the_removals_that_make_room_whatever_else_is_waiting() {
    let mut session = Session::<u32>::new(Config::default().replica(10_000, 1 << 20));
    let mut refused = 0;
    for tick in 0..160 {
        match tick {
            ..12 => (0..3000).for_each(|key| session.set(key, tick)),
            20 => {
                (0..3000).for_each(|key| if key < 500 { session.set(key, 99) } else { _ = session.table.remove(key) })
            }
            _ => {}
        }
        refused += session.flush().iter().filter(|packet| session.replica.receive(packet).is_err()).count();
        session.acknowledge();
    }
    assert!(refused > 0 && session.replica.iter().eq((0..500).map(|key| (key, &99))));
}
