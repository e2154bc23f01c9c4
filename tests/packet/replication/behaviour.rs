//! What a table, a link and a replica do in particular cases.

use relayout::packet::KeyChange::{Added, Changed, Removed};
use relayout::packet::{Config, Link, Replica, Table};
use relayout::{ErrorKind, Relayout};

use super::session::Session;
use crate::support::{assert_fails, noise};

fn bytes(packets: &[Vec<u8>]) -> usize {
    packets.iter().map(Vec::len).sum()
}

#[test]
fn a_value_that_changes_and_changes_back_is_sent_again() {
    let mut session = Session::<u8>::plain();
    session.set(1, 10);
    session.tick();
    session.set(1, 20);
    let packets = session.flush();
    assert_eq!(session.deliver(&packets), [Changed(1)]);
    session.set(1, 10);
    assert_eq!(session.tick(), [Changed(1)]);
    assert_eq!(session.replica.get(1), Some(&10));
}

#[test]
fn a_slow_link_learns_its_round_trip() {
    let mut session = Session::<u8>::plain();
    let (mut answers, mut copies) = (vec![session.replica.acknowledgement(); 100], 0);
    for tick in 0..500 {
        session.set(1, (tick / 250) as u8);
        let packets = session.flush();
        copies += if tick >= 250 { packets.len() } else { 0 };
        session.deliver(&packets);
        answers.push(session.replica.acknowledgement());
        session.link.acknowledge(&answers[tick]).unwrap();
    }
    assert_eq!((copies, session.replica.get(1)), (1, Some(&1)));
}

#[test]
fn what_has_not_changed_or_is_acknowledged_is_not_sent() {
    #[derive(Relayout)]
    struct Height(#[relayout(step = 1)] f32);
    let mut session = Session::<Height>::plain();
    assert!(session.flush().is_empty());
    session.set(1, Height(5.1));
    assert_eq!(session.tick(), [Added(1)]);
    session.set(1, Height(4.9));
    assert!(session.flush().is_empty());
}

#[test]
fn a_lost_row_or_removal_is_sent_until_it_is_acknowledged() {
    let mut session = Session::<u8>::plain();
    session.set(1, 10);
    (0..5).for_each(|_| assert_eq!(session.flush().len(), 1));
    assert_eq!(session.tick(), [Added(1)]);
    assert!(session.table.remove(1) && !session.table.remove(1) && session.table.is_empty());
    assert!((0..20).filter(|_| session.flush().len() == 1).count() > 5);
    assert_eq!(session.tick(), [Removed(1)]);
    assert!(session.flush().is_empty() && session.replica.is_empty());
}

#[test]
fn a_late_or_repeated_packet_is_ignored_and_brings_back_no_ghost() {
    let mut session = Session::<u8>::plain();
    session.set(1, 10);
    let early = session.flush();
    session.table.remove(1);
    session.set(2, 20);
    let late = session.flush();
    assert_eq!(session.deliver(&late), [Added(2)]);
    let answer = session.replica.acknowledgement();
    assert_eq!(session.deliver(&[early, late].concat()), []);
    assert_eq!((session.replica.acknowledgement(), session.replica.tick()), (answer, 2));
    assert_eq!(Vec::from_iter(&session.replica), [(2, &20)]);
}

#[test]
fn a_key_that_is_used_again_is_removed_and_added() {
    let mut session = Session::<u8>::plain();
    (1..4).for_each(|key| session.set(key, 10));
    session.tick();
    session.table.remove(2);
    session.set(2, 10);
    assert_eq!(session.tick(), [Removed(2), Added(2)]);
    // Key 3 comes back in the seat of key 1.
    assert!(session.table.remove(1) && session.table.remove(3));
    session.set(3, 10);
    assert!(session.table.contains(3) && !session.table.contains(1) && session.table.keys().sum::<u64>() == 5);
    assert_eq!(session.tick(), [Removed(1), Removed(3), Added(3)]);
}

#[test]
fn each_client_sees_only_the_keys_with_a_priority() {
    let mut session = Session::<String>::plain();
    (0..4).for_each(|key| session.set(key, format!("secret {key}")));
    assert_eq!(session.tick_with(1200, |key| [f32::INFINITY, 0.0, -1.0, f32::NAN][key as usize]), [Added(0)]);
    assert_eq!(session.tick_with(1200, |key| f32::from(key == 1)), [Removed(0), Added(1)]);
    session.set(0, "unseen".to_owned());
    assert!(session.flush_with(1200, |key| f32::from(key == 1)).is_empty());
}

#[test]
fn steady_motion_and_unchanged_fields_cost_next_to_nothing() {
    let mut session = Session::<(String, [i32; 3], Vec<u16>)>::plain();
    let mut sizes = Vec::new();
    for tick in 0..30 {
        for key in 0..100 {
            let position = [1000 * key * tick, 5_000_000 - 777 * tick, key];
            session.set(key as u64, (format!("wanderer number {key}"), position, vec![999; 20]));
        }
        let packets = session.flush();
        assert_eq!(session.deliver(&packets).len(), 100);
        session.acknowledge();
        sizes.push(bytes(&packets));
    }
    assert!(sizes[0] > 6000 && sizes[29] < 100, "{sizes:?}");
    assert_eq!(session.replica.get(2).unwrap().1, [58_000, 4_977_467, 2]);
}

#[test]
fn a_list_that_grows_does_not_disturb_the_fields_after_it() {
    let mut session = Session::<(Vec<u8>, Vec<u8>)>::plain();
    session.set(1, (vec![1], noise(1, 800)));
    session.tick();
    session.set(1, (vec![1, 2, 3], noise(1, 800)));
    let packets = session.flush();
    assert!(bytes(&packets) < 130, "{} bytes", bytes(&packets));
    session.deliver(&packets);
    assert_eq!(session.replica.get(1), Some(&(vec![1, 2, 3], noise(1, 800))));
}

#[test]
fn a_large_row_goes_in_pieces_and_is_then_a_baseline() {
    let mut session = Session::<(u32, Vec<u8>)>::plain();
    session.set(1, (0, noise(1, 60_000)));
    let mut ticks = 0;
    while session.replica.get(1).is_none() {
        ticks += 1;
        session.set(2, (ticks, Vec::new()));
        assert!(session.tick_with(4000, |_| 1.0).iter().any(|change| change.key() == 2), "small rows still flow");
    }
    assert_eq!((ticks, session.replica.get(1)), (16, Some(&(0, noise(1, 60_000)))));

    session.set(3, (0, noise(3, 5000)));
    assert_eq!(session.tick(), [Added(3)]);
    session.set(3, (1, noise(3, 5000)));
    assert!(bytes(&session.flush()) < 700);
}

#[test]
fn a_large_row_that_changes_on_every_tick_still_arrives() {
    let mut session = Session::<Vec<u8>>::plain();
    let changes = (0..40).flat_map(|tick| {
        session.set(1, noise(tick, 4000));
        session.tick_with(1200, |_| 1.0)
    });
    assert_eq!(changes.count(), 10);
}

#[test]
fn too_large_a_value_is_refused_and_the_table_is_unchanged() {
    let mut session = Session::<Vec<u8>>::plain();
    session.set(1, vec![7]);
    for key in [1, 2] {
        assert_fails(session.table.set(key, &vec![0; 70_000]), ErrorKind::Limit, "divide it among several keys");
    }
    assert_eq!((session.tick(), session.table.len(), session.replica.get(1)), (vec![Added(1)], 1, Some(&vec![7])));
}

#[test]
fn values_that_take_no_bytes_or_very_many_are_replicated() {
    let mut markers = Session::<()>::plain();
    (0..100_000).for_each(|key| markers.set(key, ()));
    markers.tick();
    assert_eq!(markers.replica.len(), 100_000);

    #[derive(Relayout)]
    struct Cached {
        id: u8,
        #[relayout(skip, default = [0; 1 << 20])]
        cache: [u8; 1 << 20],
    }
    #[derive(Relayout)]
    struct Bare {
        id: u8,
    }
    let on_a_small_stack = std::thread::Builder::new().stack_size(512 << 10).spawn(|| {
        let mut session = Session::<Bare, Cached>::plain();
        (0..3).for_each(|id| session.set(id.into(), Bare { id }));
        session.tick();
        session.replica.iter().map(|(_, value)| value.id + value.cache[9]).sum::<u8>()
    });
    assert_eq!(on_a_small_stack.unwrap().join().unwrap(), 3);
}

#[test]
fn another_table_replaces_the_state_of_the_client() {
    let mut session = Session::<u8>::plain();
    (1..4).for_each(|key| session.set(key, 10));
    session.tick();
    session.set(1, 11);
    let late = session.flush();
    session.deliver(&late);
    session.table = Table::new().unwrap();
    session.set(1, 50);
    session.set(7, 70);
    session.tick();
    session.set(1, 51);
    session.tick();
    assert_eq!(Vec::from_iter(&session.replica), [(1, &51), (7, &70)]);
}

#[test]
fn links_on_several_threads_share_a_table() {
    let mut table = Table::<u64>::new().unwrap();
    (0..500).for_each(|key| table.set(key, &(key * key)).unwrap());
    let client = || (Link::new(Config::default()).unwrap(), Replica::<u64>::new(Config::default()).unwrap());
    let mut clients = [client(), client(), client()];
    std::thread::scope(|scope| {
        for (link, replica) in &mut clients {
            scope.spawn(|| link.flush(&table, 9000, |_| 1.0).for_each(|packet| _ = replica.receive(packet.bytes())));
        }
    });
    assert!(clients.iter().all(|(_, replica)| replica.len() == 500 && replica.get(20) == Some(&400)));
}

#[test]
fn ties_are_rounded_and_what_cannot_be_arrives_bit_for_bit() {
    #[derive(Relayout)]
    struct Spot(#[relayout(step = 0.1)] f32);
    let mut session = Session::<Spot>::plain();
    for sent in (0..2000).map(|tenths| (3000.05 + f64::from(tenths) / 10.0) as f32) {
        session.set(1, Spot(sent));
        session.tick();
        let error = (session.replica.get(1).unwrap().0 - sent).abs();
        assert!((0.049..0.051).contains(&error), "{sent} is {error} off");
    }
    for sent in [f32::NAN, f32::NEG_INFINITY, 1e30] {
        session.set(1, Spot(sent));
        session.tick();
        assert_eq!(session.replica.get(1).unwrap().0.to_bits(), sent.to_bits());
    }
}
