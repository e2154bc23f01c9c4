//! No call of the library may leave a thread-local with a destructor in a reloaded library.
//!
//! Such a thread-local does one of two things. Either glibc keeps the library loaded, or the library
//! holds on to a key of `pthread_key_create`. A key's destructor then crashes the thread when it
//! exits, and the process aborts when it has used up its 1,024 keys.

use std::path::Path;
use std::{env, thread};

use relayout::reload::Host;

use crate::builds::{load, mapped};
use crate::{ask, builds, run_alone};

/// More than a process has keys. On `windows-gnu` std itself takes a key for each of its thread-locals in each
/// build, and never gives it back, so there the test stops well before they run out. It stops as early
/// under qemu, which translates the library again at each load.
const RELOADS: usize = if cfg!(any(emulated, all(windows, target_env = "gnu"))) { 100 } else { 1100 };

/// How many more keys for thread-specific data this process can create.
#[cfg(unix)]
fn free_keys() -> usize {
    let (mut keys, mut key) = (Vec::new(), 0);
    // SAFETY: the pointer is to a local, and the key has no destructor.
    while unsafe { libc::pthread_key_create(&mut key, None) } == 0 {
        keys.push(key);
    }
    // SAFETY: each key was just created, and nothing else knows it.
    keys.iter().for_each(|&key| assert_eq!(unsafe { libc::pthread_key_delete(key) }, 0));
    keys.len()
}

fn tour_on_this_thread(library: &Path) {
    let (folder, mut host) = (tempfile::tempdir().unwrap(), Host::new());
    load(&mut host, library).unwrap();
    let parts = ask(&mut host, "");
    assert!(parts.lines().any(|part| part == "files"), "{parts}");

    // Each part runs in a fresh library, so that a failure names it.
    #[cfg(unix)]
    let keys_before = free_keys();
    for part in parts.lines().cycle().take(RELOADS) {
        ask(&mut host, &format!("{part} {}", folder.path().display()));
        host.unload().unwrap();
        assert!(mapped().is_empty(), "`{part}` keeps the library loaded");
        #[cfg(unix)]
        assert_eq!(free_keys(), keys_before, "`{part}` leaves a key for thread-specific data behind");
        load(&mut host, library).unwrap();
    }
}

#[test]
fn the_whole_api_leaves_nothing_on_the_thread() {
    // A failure may end the process, so the test runs itself again in a new one.
    let Some(library) = env::var_os("TOUR_BUILD") else {
        let library = builds().tour();
        let variables = [("TOUR_BUILD", library.as_os_str()), ("RELAYOUT_ACCEPT", "1".as_ref())];
        return run_alone("thread_locals::the_whole_api_leaves_nothing_on_the_thread", &variables);
    };
    // Joining the thread runs the destructors of its thread-locals, after the library is gone.
    thread::spawn(move || tour_on_this_thread(library.as_ref())).join().unwrap();
}
