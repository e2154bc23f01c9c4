//! Deep, large and forged messages fit the stack of a Windows main thread, which is 1 MiB.

use relayout::ErrorKind::{Incompatible, Limit};
use relayout::Relayout;
use relayout::packet::{Config, Receiver};

use crate::support::{Link, assert_fails, bits, describe, node, schema, seal};

fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(work).unwrap().join().unwrap();
}

fn peer(nodes: impl IntoIterator<Item = Vec<u8>>) -> relayout::Result<Receiver<u8>> {
    Receiver::for_peer(Config::default(), &describe(1, &schema(nodes), &[]))
}

#[test]
fn the_deepest_description_is_accepted_and_a_deeper_one_is_refused() {
    on_a_small_stack(|| {
        let lists = |depth| (1..=depth).map(node::list).chain([node::U8.to_vec()]);
        assert!(peer(lists(512)).is_ok());
        assert_fails(peer(lists(513)), Limit, "512 deep");
    });
}

#[test]
fn a_forged_message_without_end_is_refused() {
    on_a_small_stack(|| {
        // Three options around a box are the most nesting that one level of the depth limit pays for.
        let options = [node::list(1), node::option(2), node::option(3), node::option(4), node::boxed(1)];
        let mut receiver = peer(options).unwrap();
        // One message on channel 0, in which every option is `Some`.
        let body = bits(&[vec![(0, 12)], vec![(1, 1); 2000]].concat());
        assert_fails(receiver.receive(&seal(receiver.digest(), &body)), Limit, "deep");
    });
}

#[test]
fn a_forged_message_that_is_tall_and_deep_is_decoded() {
    on_a_small_stack(|| {
        let mut receiver = peer(
            [node::list(1)]
                .into_iter()
                .chain((2..=251).map(node::boxed))
                .chain((252..=501).map(node::option))
                .chain([node::U8.to_vec()]),
        )
        .unwrap();
        let body = bits(&[vec![(0, 12)], vec![(1, 1); 249], vec![(0, 1)]].concat());
        // It passes decoding and validation, and only then turns out to have no value for a `u8`.
        assert_fails(receiver.receive(&seal(receiver.digest(), &body)), Incompatible, "`None`");
    });
}

#[test]
fn the_deepest_message_of_a_tall_type_arrives() {
    #[derive(Relayout)]
    struct Node((Option<Box<Node>>, u8), u8);
    on_a_small_stack(|| {
        let chain = (0..256).fold(Node((None, 0), 0), |rest, _| Node((Some(Box::new(rest)), 1), 2));
        let mut link = Link::plain();
        link.push(0, 1.0, chain);
        let received = link.tick(usize::MAX);
        assert_eq!(std::iter::successors(received.first(), |node| node.0.0.as_deref()).count(), 257);
    });
}

#[test]
fn messages_larger_than_the_stack_arrive() {
    const TILES: usize = 2 << 20;
    #[derive(Relayout)]
    enum Level {
        Empty,
        Map(Box<[u8; TILES]>),
    }
    on_a_small_stack(|| {
        let tiles: Box<[u8; TILES]> = vec![7; TILES].try_into().unwrap();
        let config = Config::default().message_bytes(2 * TILES);

        let mut inline = Link::<[u8; TILES]>::new(config.clone());
        inline.sender.push(0, 1.0, &tiles).unwrap();
        let packets = inline.packets(usize::MAX);
        let received = packets.iter().map(|packet| inline.receiver.receive(packet).unwrap()).last().unwrap();
        assert!(received.len() == 1 && received[0].1 == *tiles);

        let mut boxed = Link::new(config);
        boxed.push(0, 1.0, Level::Map(tiles.clone()));
        boxed.push(0, 1.0, Level::Empty);
        assert!(matches!(&boxed.tick(usize::MAX)[..], [Level::Map(map), Level::Empty] if *map == tiles));
    });
}
