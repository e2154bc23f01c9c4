//! Damaged and forged packets and descriptions.

use fastrand::Rng;
use relayout::ErrorKind::{Damaged, Limit, TooNew};
use relayout::packet::{Config, Receiver, Sender};

use crate::support::{Link, Message, assert_fails, describe, message, seal};

fn samples(link: &mut Link<Message>) -> Vec<Vec<u8>> {
    let mut rng = Rng::with_seed(6);
    (0..200).for_each(|index| link.push(0, 1.0, message(&mut rng, index / 25)));
    link.packets(usize::MAX)
}

#[test]
fn any_flipped_bit_or_cut_is_an_error_and_the_receiver_goes_on() {
    let mut link = Link::new(Config::default().mtu(200));
    let packets = samples(&mut link);
    for packet in &packets[..4] {
        for bit in 0..8 * packet.len() {
            let mut flipped = packet.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_fails(link.receiver.receive(&flipped), Damaged, "checksum");
            assert_fails(link.receiver.receive(&packet[..bit / 8]), Damaged, "checksum");
        }
    }
    assert_eq!(link.deliver(&packets).len(), 200);
}

#[test]
fn a_forged_packet_gives_messages_or_an_error() {
    let mut link = Link::new(Config::default().mtu(200).message_bytes(20_000));
    let (packets, mut rng, mut accepted) = (samples(&mut link), Rng::with_seed(7), 0);
    for _ in 0..10_000 {
        let mut body = packets[rng.usize(..packets.len())][4..].to_vec();
        let at = rng.usize(..body.len()) >> rng.u32(..4);
        body[at] ^= rng.u8(1..);
        match link.receiver.receive(&seal(link.receiver.digest(), &body)) {
            Ok(_) => accepted += 1,
            Err(error) => assert!([Damaged, Limit, TooNew].contains(&error.kind()), "{error:?}"),
        }
    }
    assert!((1000..9000).contains(&accepted), "{accepted}");
}

#[test]
fn a_bad_description_is_an_error() {
    let peer = |description: &[u8]| Receiver::<f32>::for_peer(Config::default(), description);
    let floats = [2, 0, 0, 0, 35, 1, 0, 0, 0, 11];
    let good = describe(1, &floats, &[0.0]);
    assert_eq!(good, Sender::<f32>::new(Config::default()).unwrap().description());
    for at in 0..good.len() {
        let mut altered = good.clone();
        altered[at] ^= 0x10;
        assert!(peer(&altered).is_err() && peer(&good[..at]).is_err());
    }
    assert_fails(peer(&describe(2, &floats, &[0.0])), TooNew, "version 2");
    assert_fails(peer(&describe(1, &floats, &[])), Damaged, "one step for each");
    assert_fails(peer(&describe(1, &floats, &[f64::NAN])), Damaged, "not finite");
    assert_fails(peer(&describe(1, &[1, 0, 0, 0, 11], &[0.0])), Damaged, "list of messages");
}

#[test]
fn a_schema_that_unfolds_without_end_is_refused() {
    let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let list = |of: u32| [vec![35], words(&[of])].concat();
    let pair = |of: u32| [vec![40, 0, 0, 0, 0, 2], words(&[2, of, of])].concat();
    let chain = [words(&[100_001]), (1..=100_000).flat_map(list).collect(), vec![1]].concat();
    let pairs = (0..60).flat_map(|level| [list(2 * level + 1), pair(2 * level + 2)].concat());
    let doubling = [words(&[121]), pairs.collect(), vec![1], vec![0; 60]].concat();
    for schema in [chain, doubling] {
        assert_fails(Receiver::<u8>::for_peer(Config::default(), &describe(1, &schema, &[])), Limit, "at most");
    }
}
