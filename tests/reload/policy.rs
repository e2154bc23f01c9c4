//! A host chooses the policy under which a new build takes over the state.

use std::ffi::c_void;
use std::sync::OnceLock;

use libloading::Library;
use relayout::reload::{Entry, Game, Host};
use relayout::{Archive, Bytes, Error, ErrorKind, Policy, Relayout, Report, Result, Writer};

use crate::builds::{Builds, load, open};
use crate::{ask, builds, has};

/// A host whose 100,000 stars each have a velocity of 1.
fn with_stars(builds: &Builds) -> Host<Library> {
    let mut host = Host::new();
    load(&mut host, &builds.get(&["stars"])).unwrap();
    ask(&mut host, "step");
    host
}

#[track_caller]
fn assert_velocities(host: &mut Host<Library>, expected: f32) {
    #[derive(Relayout)]
    struct Star {
        #[relayout(alias = "vel")]
        velocity: f32,
    }
    let stars: Vec<Star> = Archive::from_bytes(host.snapshot().unwrap()).unwrap().load("stars").unwrap();
    assert_eq!(stars.iter().filter(|star| star.velocity == expected).count(), 100_000);
}

#[test]
fn a_rename_with_no_alias_is_refused_and_the_values_are_kept() {
    let builds = builds();
    for policy in [Policy::Standard, Policy::Strict] {
        let mut host = with_stars(&builds);
        host.set_policy(policy);
        let error = load(&mut host, &builds.get(&["stars", "vel"])).unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::Incompatible, "stars[0].vel"), "{error}");
        has(&error, r#"alias = "velocity""#);

        // Only the old build's step changes the velocities.
        ask(&mut host, "step");
        assert!(!load(&mut host, &builds.get(&["stars", "vel", "vel_alias"])).unwrap().has_loss());
        assert_velocities(&mut host, 2.0);
    }
}

#[test]
fn a_host_is_lenient_at_first_and_can_be_again() {
    let builds = builds();
    let (mut unchanged, mut forced) = (with_stars(&builds), with_stars(&builds));
    forced.set_policy(Policy::Strict);
    load(&mut forced, &builds.get(&["stars", "vel"])).unwrap_err();
    forced.set_policy(Policy::Lenient);
    for host in [&mut unchanged, &mut forced] {
        has(&load(host, &builds.get(&["stars", "vel"])).unwrap(), "LOSS stars[].vel: reset");
        assert_velocities(host, 0.0);
    }
}

#[test]
fn only_a_strict_host_refuses_a_loss() {
    let builds = builds();
    let (mut host, lighter) = (with_stars(&builds), builds.get(&["stars", "no_mass"]));
    host.set_policy(Policy::Strict);
    assert_eq!(load(&mut host, &lighter).unwrap_err().path(), "stars[0].mass");
    host.set_policy(Policy::Standard);
    has(&load(&mut host, &lighter).unwrap(), "LOSS stars[].mass: removed");
    assert_velocities(&mut host, 1.0);
}

#[test]
fn a_library_that_cannot_be_told_a_policy_serves_only_a_lenient_host() {
    static REAL: OnceLock<Entry> = OnceLock::new();
    /// The first release knows the commands 0 to 4. This turns any other into one that no library knows.
    unsafe extern "C" fn as_first_released(version: u32, request: *mut c_void) -> u32 {
        // SAFETY: the host's request starts with its command, a `u32`, and is ours during the call.
        let command = unsafe { &mut *request.cast::<u32>() };
        if *command > 4 {
            *command = u32::MAX;
        }
        // SAFETY: the library is loaded, and the request is a host's but for the number of its command.
        unsafe { REAL.get().unwrap()(version, request) }
    }

    let builds = builds();
    let renamed = builds.get(&["stars", "vel"]);
    // This keeps the library at one address, however often it is opened again.
    let (_library, entry) = open(&renamed);
    REAL.set(entry).unwrap();
    let mut host = with_stars(&builds);
    let mut load_under = |policy| {
        host.set_policy(policy);
        // SAFETY: it forwards to the exported function, and `_library` outlives the host.
        unsafe { host.load(open(&renamed).0, as_first_released) }
    };
    for policy in [Policy::Standard, Policy::Strict] {
        let error = load_under(policy).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TooNew, "{error}");
        has(&error, "restores only under `Policy::Lenient`");
    }
    has(&load_under(Policy::Lenient).unwrap(), "(100000 values)");
}

/// A game that ignores the policy of the archive that it is given.
struct AlwaysLenient;

impl Game for AlwaysLenient {
    fn save(&self, writer: Writer<'_>) -> Result<Bytes> {
        writer.finish()
    }

    fn restore(&mut self, archive: Archive<'_>) -> Result<Report> {
        #[derive(Relayout)]
        struct Hero {
            level: u8,
        }
        Ok(archive.load_with::<Hero>("root", Policy::Lenient)?.1)
    }

    fn call(&mut self, _: &[u8], _: &mut Vec<u8>) -> Result<()> {
        Err(Error::custom("no frame").with_source(&std::io::Error::other("no window")))
    }
}

relayout::export_game!(|| Ok(AlwaysLenient));

#[test]
fn a_game_cannot_be_laxer_than_its_host() {
    #[derive(Relayout)]
    struct Old {
        level: u32,
        title: String,
    }
    let failed_at = |level, policy| {
        let mut host = Host::resuming(relayout::to_bytes(&Old { level, title: "Sir".into() }).unwrap());
        host.set_policy(policy);
        // SAFETY: the macro made this function, and it is part of the program.
        unsafe { host.load((), relayout_reload) }.err().map(|error| error.path().to_owned())
    };
    assert_eq!(failed_at(300, Policy::Lenient), None);
    assert_eq!(failed_at(300, Policy::Standard).unwrap(), "root.level");
    assert_eq!(failed_at(3, Policy::Standard), None);
    assert_eq!(failed_at(3, Policy::Strict).unwrap(), "root.title");
}

#[test]
fn the_source_of_an_error_reaches_the_host_as_text() {
    let mut host = Host::new();
    // SAFETY: the macro made this function, and it is part of the program.
    unsafe { host.load((), relayout_reload) }.unwrap();
    assert_eq!(host.call(&[]).unwrap_err().to_string(), "no frame: no window");
}
