//! What the two ends allocate.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::VecDeque;

use relayout::ErrorKind::Limit;
use relayout::packet::{Config, Options, Receiver, Replica, Table};

use crate::support::{Link, Message, assert_fails, bits, describe, message, node, noise, schema, seal};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    /// The live bytes and their peak.
    static USAGE: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (live, peak) = USAGE.get();
        USAGE.set((live + layout.size() as isize, peak.max(live + layout.size() as isize)));
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        USAGE.set((USAGE.get().0 - layout.size() as isize, USAGE.get().1));
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn peak_of(work: impl FnOnce()) -> isize {
    USAGE.set((0, 0));
    work();
    USAGE.get().1
}

#[test]
fn a_warm_sender_does_not_allocate() {
    let mut rng = fastrand::Rng::with_seed(8);
    let mut messages = Vec::from_iter((0..600).map(|mood| message(&mut rng, mood)));
    messages.retain(|message| !matches!(message, Message::Scores(_) | Message::Nested(..)));
    messages.push(Message::Chunk(noise(0, 300).repeat(20)));
    let mut sender = Link::<Message>::plain().sender;
    let mut round = || {
        for (message, index) in messages.iter().zip(0..) {
            let options = if index % 3 == 0 { Options::default().key(index % 30) } else { Options::default() };
            sender.push_with(0, (index % 5) as f32, message, options).unwrap();
            if index % 50 == 0 {
                _ = sender.flush(1500);
            }
        }
        assert!(sender.flush(usize::MAX).len() > 0);
    };
    assert!(peak_of(|| (0..8).for_each(|_| round())) > 0);
    assert_eq!(peak_of(round), 0);
}

#[test]
fn a_link_for_2000_moving_entities_stays_small_and_its_warm_flush_does_not_allocate() {
    let (mut table, mut rng) = (Table::<[i32; 8]>::new().unwrap(), fastrand::Rng::with_seed(3));
    let mut replica = Replica::<[i32; 8]>::new(Config::default()).unwrap();
    let mut link = relayout::packet::Link::new(Config::default()).unwrap();
    let (mut answers, mut allocated) = (VecDeque::from(vec![replica.acknowledgement(); 6]), 0);
    for tick in 0..24 {
        (0..2000).for_each(|key| table.set(key, &[(); 8].map(|()| 90 * tick + rng.i32(0..500))).unwrap());
        let (answer, mut packets) = (answers.pop_front().unwrap(), None);
        let (link, slot, table) = (&mut link, &mut packets, &table);
        allocated = peak_of(move || {
            link.acknowledge(&answer).unwrap();
            *slot = Some({ link }.flush(table, usize::MAX, |_| 1.0));
        });
        packets.unwrap().for_each(|packet| _ = replica.receive(packet.bytes()).unwrap());
        answers.push_back(replica.acknowledgement());
    }
    peak_of(|| drop(link));
    let held = -USAGE.get().0;
    assert!(allocated == 0 && (50_000..200_000).contains(&held), "{allocated} bytes allocated, and {held} held");
}

#[test]
fn replacing_a_key_for_ever_takes_no_more_memory() {
    let mut sender = Link::<u32>::plain().sender;
    let push = |value| _ = sender.push_with(0, 1.0, &value, Options::default().key(1)).unwrap();
    assert!(peak_of(|| (0..100_000).for_each(push)) < 300_000);
}

#[test]
fn a_constant_column_cannot_claim_a_billion_rows() {
    // 2^30 in pieces of 4 bits and of 7, and the header of a constant 0.
    let (by_4, by_7, zero) =
        ([vec![(16, 5); 7], vec![(4, 4)]].concat(), [vec![(128, 8); 4], vec![(4, 4)]].concat(), (1, 11));
    let messages = [&[(1, 2)][..], &by_4, &[(1, 8), zero]].concat();
    let elements = [&[(1, 2), (0, 5), (1, 8), (1, 3)][..], &by_7, &[zero]].concat();
    let mut link = Link::<Vec<u8>>::plain();
    let mut empties = Link::<Vec<()>>::plain().receiver;
    let peak = peak_of(|| {
        for body in [messages, elements].map(|fields| bits(&fields)) {
            assert_fails(link.receiver.receive(&seal(link.receiver.digest(), &body)), Limit, "message_bytes");
            assert_fails(empties.receive(&seal(empties.digest(), &body)), Limit, "message_bytes");
        }
    });
    assert!(peak < 10_000, "{peak}");
    link.push(0, 1.0, vec![1]);
    assert_eq!(link.tick(100), [[1]]);
}

#[test]
fn ten_thousand_first_fragments_stay_within_the_caps() {
    for (len, kept) in [(2000u32, 64), (1_000_000, 7)] {
        let mut link = Link::<Vec<u8>>::plain();
        let peak = peak_of(|| {
            for sequence in 0..if kept == 64 { 10_000u16 } else { 100 } {
                let body = [&[2, 0][..], &sequence.to_le_bytes(), &[0; 4], &len.to_le_bytes(), &[0; 4], &[1, 0, 9]];
                assert!(link.receiver.receive(&seal(link.receiver.digest(), &body.concat())).unwrap().is_empty());
            }
        });
        assert!(peak <= 8 << 20 && link.receiver.partials() == kept, "{peak}");
        link.push(0, 1.0, noise(0, 5000));
        assert_eq!(link.tick(9000), [noise(0, 5000)]);
    }
}

#[test]
fn a_forged_description_stays_within_the_memory_limit() {
    let leaf = || [node::U8.to_vec()];
    let pairs = |levels: u32| (1..=levels).map(|level| node::tuple(&[level + 1; 2]));
    let options = (1..=16).flat_map(|level| [node::option(2 * level), node::tuple(&[2 * level + 1; 2])]);
    let bodies: [Vec<Vec<u8>>; 5] = [
        // Types nested by value, which double at each level.
        pairs(16).chain(leaf()).collect(),
        options.chain(leaf()).collect(),
        // A wide tuple, and one that points to itself.
        vec![node::tuple(&vec![2; 900_000]), node::U8.to_vec()],
        vec![node::tuple(&vec![2; 100_000]), node::boxed(1)],
        // Nodes of one byte each, which nothing refers to.
        vec![node::U8.to_vec(); 1_000_000],
    ];
    for (case, body) in bodies.into_iter().enumerate() {
        let description = describe(1, &schema([node::list(1)].into_iter().chain(body)), &[]);
        for limit in [4 << 20, 32 << 20] {
            let config = Config::default().message_bytes(limit / 32);
            let peak = peak_of(|| match Receiver::<u8>::for_peer(config, &description) {
                Ok(_) => assert_eq!(limit, 32 << 20, "case {case}"),
                refused => assert_fails(refused, Limit, "at most"),
            });
            assert!(peak <= limit as isize, "case {case}: {peak}");
        }
    }
}
