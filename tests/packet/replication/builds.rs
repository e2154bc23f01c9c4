//! A server and a client of different builds.

use relayout::packet::KeyChange::{Added, Changed, Refused, Removed};
use relayout::packet::{Config, Replica};
use relayout::{ErrorKind, Relayout};

use super::session::Session;
use crate::support::assert_fails;

#[derive(Relayout)]
struct Theirs {
    health: u32,
    #[relayout(step = 0.5)]
    x: f32,
}

#[derive(Relayout, Debug, PartialEq)]
struct Ours {
    x: f64,
    health: u8,
    is_hidden: bool,
}

#[test]
fn rows_are_upgraded_and_one_that_is_refused_holds_up_no_other() {
    let mut session = Session::<Theirs, Ours>::plain();
    for (key, health) in [(1, 10), (2, 300), (3, 30)] {
        session.set(key, Theirs { health, x: 1.4 });
    }
    assert_eq!(session.tick(), [Added(1), Refused(2), Added(3)]);
    assert_eq!(session.replica.get(1), Some(&Ours { x: 1.5, health: 10, is_hidden: false }));
    assert!(session.replica.report().to_string().contains("is_hidden"));
    assert!(session.replica.refusal(2).unwrap().to_string().starts_with("health: 300 does not fit in u8"));
    assert!(session.replica.len() == 2 && session.flush().is_empty());

    // A refused row is a baseline like any other.
    for (key, health) in [(1, 256), (2, 255), (3, 31)] {
        session.set(key, Theirs { health, x: 2.0 });
    }
    assert_eq!(session.tick(), [Refused(1), Added(2), Changed(3)]);
    assert_eq!(Vec::from_iter(session.replica.iter().map(|(_, value)| value.health)), [10, 255, 31]);
    assert!(session.replica.refusal(1).is_some() && session.replica.refusal(2).is_none());

    session.table.remove(1);
    assert_eq!(session.tick(), [Removed(1)]);
    assert!(session.replica.refusal(1).is_none());
}

#[test]
fn without_the_description_another_type_is_refused() {
    let mut session = Session::<Theirs>::plain();
    session.set(1, Theirs { health: 1, x: 0.0 });
    let mut ours = Replica::<Ours>::new(Config::default()).unwrap();
    assert!(session.link.digest() == session.replica.digest() && session.link.digest() != ours.digest());
    assert_fails(ours.receive(&session.flush()[0]), ErrorKind::Damaged, "another protocol");
}
