//! What arrives, how small it is, and talking to another build.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::time::Duration;

use fastrand::Rng;
use relayout::ErrorKind::{Damaged, Incompatible, Limit, Misuse};
use relayout::packet::{Config, Receiver, Sender};
use relayout::{Policy, Relayout};

use crate::support::{Link, assert_fails, carry, noise};

#[track_caller]
fn assert_arrive<T: Relayout>(messages: Vec<T>) {
    let stored = |messages: &Vec<T>| relayout::to_bytes(messages).unwrap();
    assert!(stored(&carry(&messages).0) == stored(&messages));
}

#[test]
fn every_kind_arrives_bit_for_bit() {
    assert_arrive(vec![
        (u8::MAX, u16::MAX, u32::MAX, u64::MAX, u128::MAX),
        (0, 0, 0, 1 << 63, 1 << 64),
        (1, 1, 1, 0, 0),
    ]);
    assert_arrive([(i8::MIN, i16::MIN, i32::MIN, i64::MIN, i128::MIN), (127, -1, i32::MAX, i64::MAX, -1)].repeat(30));
    assert_arrive(vec![(f32::from_bits(0xffc0_1234), -0.0f64), (f32::MIN_POSITIVE, f64::NEG_INFINITY)]);
    assert_arrive(vec![(char::MAX, Duration::MAX, NonZero::new(-3i16), Ok::<_, ()>(1..=2u8), vec![(); 9])]);
    assert_arrive(vec![([[7u8; 16]; 16], [(); 3], [0u32; 0], [Some(Box::new(1u128)), None], [true; 9])]);
    assert_arrive(Vec::from_iter((0..300).map(|len| ["é".repeat(len % 70), "x".repeat(len % 10)])));
    assert_arrive(vec![BTreeMap::from([(String::from("b"), BTreeSet::from([2, -1])), ("a".into(), [].into())])]);
    assert_arrive(vec![Vec::from_iter((0..20_000).map(|number| (number % 15_000).to_string()))]);
    #[cfg(feature = "indexmap-2")]
    assert_arrive(vec![indexmap::IndexMap::from([(9u8, String::from("nine, at length")), (5, "five".into())])]);
}

#[derive(Relayout, Clone, Debug)]
struct Body {
    #[relayout(step = 0.01)]
    fine: [f32; 2],
    #[relayout(step = 2)]
    coarse: [f32; 2],
    exact: [f32; 2],
    #[relayout(step = 0.001)]
    far: Vec<Option<f64>>,
}

#[test]
fn a_float_arrives_within_half_its_own_step_or_bit_for_bit() {
    let mut rng = Rng::with_seed(4);
    let mut float = || match rng.u8(..4) {
        0 => f32::from_bits(rng.u32(..)),
        1 => [f32::NAN, f32::INFINITY, f32::MAX, -0.0][rng.usize(..4)],
        _ => rng.i32(-999_999..999_999) as f32 / 200.0,
    };
    let body = |pair: [f32; 2]| Body { fine: pair, coarse: pair, exact: pair, far: vec![Some(pair[0].into()), None] };
    let sent = Vec::from_iter((0..5000).map(|_| body([float(), float()])));
    let (received, _) = carry(&sent);
    assert_eq!(received.len(), sent.len());
    for (sent, got) in sent.iter().zip(&received) {
        assert_eq!(got.exact.map(f32::to_bits), sent.exact.map(f32::to_bits));
        for (got, step) in [(got.fine[0].into(), 0.01), (got.coarse[0].into(), 2.0), (got.far[0].unwrap(), 0.001)] {
            let sent = f64::from(sent.exact[0]);
            assert!(got.to_bits() == sent.to_bits() || (got - sent).abs() <= step / 2.0, "{sent} became {got}");
        }
    }
    let got = &carry(&[body([1.2345, 1e30])]).0[0];
    assert_eq!((got.fine, got.coarse), ([1.23, 1e30], [2.0, 1e30]));
}

#[test]
fn a_step_reaches_into_a_field_but_not_into_its_keys() {
    #[derive(Relayout, Debug, PartialEq)]
    struct Inner(f32, #[relayout(step = 0.5)] f32);
    #[derive(Relayout, Debug, PartialEq, PartialOrd)]
    struct Key(f32);
    impl Eq for Key {}
    #[expect(clippy::derive_ord_xor_partial_ord)]
    impl Ord for Key {
        fn cmp(&self, other: &Key) -> std::cmp::Ordering {
            self.0.total_cmp(&other.0)
        }
    }
    #[derive(Relayout, Debug, PartialEq)]
    struct Tree {
        #[relayout(step = 1)]
        map: BTreeMap<Key, Inner>,
        children: Vec<Tree>,
    }
    let tree = |a, b, children| Tree { map: [(Key(0.1), Inner(a, b)), (Key(0.2), Inner(0.0, 0.0))].into(), children };
    assert_eq!(
        carry(&[tree(1.4, 1.4, vec![tree(2.6, 2.6, vec![])])]).0,
        [tree(1.0, 1.5, vec![tree(3.0, 2.5, vec![])])]
    );
}

#[cfg(feature = "glam-0_34")]
#[test]
fn a_step_rounds_glam_types() {
    use glam_0_34::{Quat, Vec3A};
    #[derive(Relayout, Debug, PartialEq)]
    struct Pose(#[relayout(step = 0.5)] Vec3A, #[relayout(step = 0.25)] Quat);
    let pose = |a, b| Pose(Vec3A::splat(a), Quat::from_array([b; 4]));
    assert_eq!(carry(&[pose(0.7, 0.7)]).0, [pose(0.5, 0.75)]);
}

#[test]
fn a_wrong_step_is_an_error_at_new() {
    #[derive(Relayout)]
    struct NoFloat(#[relayout(step = 0.1)] Vec<u32>);
    #[derive(Relayout)]
    struct Endless(#[relayout(step = f64::INFINITY)] f32);
    assert_fails(Sender::<Option<NoFloat>>::new(Config::default()), Misuse, "`0` of `NoFloat`");
    assert_fails(Receiver::<Endless>::new(Config::default()), Misuse, "finite");
}

#[test]
fn each_form_reaches_its_size() {
    let mut rng = Rng::with_seed(5);
    let mut size = |value: fn(&mut Rng, u32) -> u32| carry(&Vec::from_iter((0..800).map(|row| value(&mut rng, row)))).1;
    // Each bound is 800 times the bits of a value, and 16 bytes for headers.
    assert!(size(|_, _| 123_456) <= 16);
    assert!(size(|rng, _| 70_000 + rng.u32(..256)) <= 816);
    assert!(size(|rng, _| 70_000 + rng.u32(..3)) <= 160 + 16);
    assert!(size(|_, row| if row % 100 == 0 { 1 << 20 } else { 0 }) <= 142 + 16);
    assert!(size(|rng, row| 1_000_000 + row + rng.u32(..2)) <= 350 + 16);
    let names = Vec::from_iter((0..800).map(|row| ["the first name", "the second name"][row % 2].to_owned()));
    assert!(carry(&names).1 <= 160 + 29 + 16);
}

#[test]
fn nesting_is_limited_alike_at_both_ends() {
    #[derive(Relayout)]
    struct Chain(Option<Box<Chain>>);
    let chain = |len| (0..len).fold(Chain(None), |rest, _| Chain(Some(Box::new(rest))));
    let received = carry(&[chain(256)]).0;
    assert_eq!(std::iter::successors(received.first(), |link| link.0.as_deref()).count(), 257);
    assert_fails(Link::plain().sender.push(0, 1.0, &chain(257)), Limit, "deep");
}

/// A field after the option makes the sender recurse there too.
#[test]
fn the_deepest_message_fits_the_stack_of_a_thread() {
    #[derive(Relayout)]
    struct Node(Option<Box<Node>>, u8);
    let chain = |len| (0..len).fold(Node(None, 0), |rest, _| Node(Some(Box::new(rest)), 1));
    let deepest = move || {
        let len = (1..=256).rfind(|&len| relayout::to_bytes(&chain(len)).is_ok()).unwrap();
        let received = carry(&[chain(len)]).0;
        assert_eq!(std::iter::successors(received.first(), |node| node.0.as_deref()).count(), len + 1);
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(deepest).unwrap().join().unwrap();
}

#[derive(Relayout)]
enum Old {
    Hit {
        #[relayout(step = 0.5)]
        at: f32,
        damage: u8,
        unused: bool,
    },
    Map(Vec<u8>),
    Retired,
}

#[derive(Relayout, Debug, PartialEq)]
enum New {
    Map(Vec<u16>),
    Hit {
        damage: u32,
        #[relayout(alias = "at", step = 4)]
        place: f32,
        #[relayout(default = 7)]
        added: u8,
    },
}

#[test]
fn another_build_is_upgraded() {
    let mut old = Link::<Old>::plain();
    let peer = |config| Receiver::<New>::for_peer(config, old.sender.description()).unwrap();
    let (mut receiver, mut strict) = (peer(Config::default()), peer(Config::default().policy(Policy::Strict)));
    assert_eq!(receiver.digest(), old.sender.digest());

    old.push(1, 1.0, Old::Retired);
    assert_fails(receiver.receive(&old.packets(1200)[0]), Incompatible, "Retired");
    old.push(1, 1.0, Old::Hit { at: 1.4, damage: 9, unused: true });
    let packet = &old.packets(1200)[0];
    assert_eq!(receiver.receive(packet).unwrap(), [(1, New::Hit { damage: 9, place: 1.5, added: 7 })]);
    assert!(receiver.report().has_loss());
    assert_fails(strict.receive(packet), Incompatible, "unused");
    assert_fails(Link::<New>::plain().receiver.receive(packet), Damaged, "another protocol");

    old.push(2, 1.0, Old::Map(noise(0, 5000)));
    let received = Vec::from_iter(old.packets(9000).iter().flat_map(|packet| receiver.receive(packet).unwrap()));
    assert_eq!(received, [(2, New::Map(noise(0, 5000).into_iter().map(u16::from).collect()))]);
}

#[test]
fn the_digest_covers_the_steps() {
    #[derive(Relayout, Debug, PartialEq)]
    struct Fine(#[relayout(step = 0.5)] f32);
    #[derive(Relayout, Debug, PartialEq)]
    struct Coarse(#[relayout(step = 2)] f32);
    let mut fine = Link::<Fine>::plain();
    fine.push(0, 1.0, Fine(1.4));
    let packet = &fine.packets(100)[0];
    assert_fails(Link::<Coarse>::plain().receiver.receive(packet), Damaged, "another protocol");
    let mut told = Receiver::<Coarse>::for_peer(Config::default(), fine.sender.description()).unwrap();
    assert_eq!(told.receive(packet).unwrap(), [(0, Coarse(1.5))]);
}

#[test]
fn ties_are_rounded_on_request() {
    #[derive(Relayout)]
    struct Spot(#[relayout(step = 0.1)] f32);
    let sent = Vec::from_iter((0..200).map(|tenths| (3000.05 + f64::from(tenths) / 10.0) as f32));
    let unrounded = |config| {
        let mut link = Link::new(config);
        sent.iter().for_each(|&x| link.push(0, 1.0, Spot(x)));
        let errors = Vec::from_iter(link.tick(usize::MAX).iter().zip(&sent).map(|(got, sent)| (got.0 - sent).abs()));
        assert!(errors.len() == sent.len() && errors.iter().all(|&error| error <= 0.051));
        errors.iter().filter(|&&error| error == 0.0).count()
    };
    assert!(unrounded(Config::default()) > 20);
    assert_eq!(unrounded(Config::default().round_ties(true)), 0);
}
