//! A receiver takes whatever a sender with the same `Config` emits.

use std::collections::{BTreeMap, HashSet};

use relayout::ErrorKind::Limit;
use relayout::Relayout;
use relayout::packet::{Config, Options, Receiver};

use crate::support::{Link, assert_fails, noise};

/// It takes one byte in a packet, and over a thousand in memory.
#[derive(Relayout, Clone, Debug, PartialEq)]
struct Cached(u8, #[relayout(skip, default = [0; 1024])] [u8; 1024]);

const CACHED: Cached = Cached(1, [0; 1024]);

fn small() -> Config {
    Config::default().message_bytes(4096)
}

/// Sends many copies of a message, pushed in both ways, and checks that all arrive.
#[track_caller]
fn assert_many_arrive<T: Relayout + PartialEq>(message: T) {
    let mut link = Link::<T>::new(small());
    let prepared = link.sender.prepare(&message).unwrap();
    (0..500).for_each(|_| _ = link.sender.push(0, 1.0, &message).unwrap());
    (0..500).for_each(|_| _ = link.sender.push_prepared(0, 1.0, &prepared, Options::default()).unwrap());
    assert_eq!(link.tick(usize::MAX).iter().filter(|&received| *received == message).count(), 1000);
}

#[test]
fn a_packet_holds_no_more_than_fits_the_memory_of_its_receiver() {
    assert_many_arrive(CACHED);
    assert_many_arrive(Some(Box::new(CACHED)));
    assert_many_arrive((vec![CACHED; 7], [(); 30], vec![(); 20]));
    assert_many_arrive(BTreeMap::from([(1u8, CACHED)]));
    assert_many_arrive(vec![HashSet::from([1u8]); 9]);
}

#[test]
fn a_message_that_its_receiver_could_not_hold_is_refused_at_push() {
    let mut link = Link::<Vec<Cached>>::new(small());
    let most = (32 * 4096 - size_of::<Vec<Cached>>()) / size_of::<Cached>();
    let too_many = vec![CACHED; most + 1];
    assert_fails(link.sender.push(0, 1.0, &too_many), Limit, "Config::message_bytes");
    assert_fails(link.sender.prepare(&too_many), Limit, "Config::message_bytes");
    let prepared = Link::plain().sender.prepare(&too_many).unwrap();
    assert_fails(link.sender.push_prepared(0, 1.0, &prepared, Options::default()), Limit, "Config::message_bytes");
    link.push(0, 1.0, vec![CACHED; most]);
    assert!(link.tick(1200) == [vec![CACHED; most]]);
}

#[test]
fn a_transfer_that_must_wait_is_not_left_to_grow_too_old() {
    for age in [0, 1, 2, 5, 30] {
        let mut link = Link::<Vec<u8>>::new(Config::default().partial_age(age).aging(0.0));
        let mut received = Vec::new();
        for seed in 0..8 {
            link.push(0, seed as f32, noise(seed, 5000));
            received.extend(link.tick(1200));
        }
        (0..200).for_each(|seed| link.push(1, 100.0, noise(seed, 1190)));
        received.extend(link.tick(usize::MAX));
        assert_eq!((received.len(), link.sender.queued(), link.receiver.partials()), (208, 0, 0), "{age}");
    }
}

#[test]
fn a_peer_with_a_vast_type_like_its_own_is_accepted_under_any_limit() {
    type Eight<T> = (T, T, T, T, T, T, T, Option<T>);
    type Vast = Box<Eight<Box<Eight<Box<Eight<Box<Eight<Box<Eight<u8>>>>>>>>>>;
    let config = Config::default().message_bytes(64);
    let sender = Link::<Vast>::new(config.clone()).sender;
    assert_eq!(Receiver::<Vast>::for_peer(config.clone(), sender.description()).unwrap().digest(), sender.digest());
    assert_fails(Receiver::<u8>::for_peer(config, sender.description()), Limit, "Config::message_bytes");
}
