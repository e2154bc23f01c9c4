//! A model of the types of std that are converted when they are stored.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};
use std::ops::Bound;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, RwLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use arbitrary::{Arbitrary, Unstructured};
use relayout::{Archived, Relayout};

use super::model::Model;

#[derive(Relayout, Arbitrary)]
pub struct Standard {
    #[arbitrary(with = time)]
    time: SystemTime,
    sockets: Vec<SocketAddr>,
    keys: HashSet<Bound<IpAddr>>,
    atomics: (AtomicBool, AtomicUsize),
    queue: Mutex<Vec<Bound<String>>>,
    #[arbitrary(with = |bytes: &mut Unstructured<'_>| bytes.arbitrary().map(RwLock::new))]
    letter: RwLock<Option<char>>,
}

fn time(bytes: &mut Unstructured<'_>) -> arbitrary::Result<SystemTime> {
    let (distance, is_early): (Duration, bool) = bytes.arbitrary()?;
    Ok(if is_early { UNIX_EPOCH.checked_sub(distance) } else { UNIX_EPOCH.checked_add(distance) }.unwrap_or(UNIX_EPOCH))
}

impl Model for Standard {
    /// A valid blob may hold no valid time.
    const EXACT: bool = false;

    fn probe(view: &Archived<Standard>, loaded: &Standard) {
        assert_eq!(view.time.to_native().ok(), Some(loaded.time));
        assert!(view.sockets.iter().map(|socket| socket.as_socket_addr()).eq(loaded.sockets.iter().copied()));
        assert!(loaded.keys.iter().all(|key| view.keys.contains(key)));
    }
}
