//! `SystemTime`, addresses and `Bound`.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use relayout::{Policy, Relayout, digest};

use crate::common::round_trip;
use crate::support::*;

/// Has the digest of `SystemTime`, and any numbers.
#[derive(Relayout, Debug, PartialEq)]
struct Time {
    secs_since_epoch: i64,
    nanos_since_epoch: u32,
}

fn times() -> [SystemTime; 5] {
    let (whole, odd) = (Duration::from_secs(86_400), Duration::new(1, 500));
    [UNIX_EPOCH - whole, UNIX_EPOCH - odd, UNIX_EPOCH, UNIX_EPOCH + odd, UNIX_EPOCH + whole * 30_000]
}

#[test]
fn times_come_back_and_sort_on_both_sides_of_1970() {
    round_trip(times());
    assert_eq!(kept::<Time>(&times()[1]), Time { secs_since_epoch: -2, nanos_since_epoch: 999_999_500 });
    let archive = archive(&BTreeSet::from(times()));
    let view = archive.view::<BTreeSet<SystemTime>>("root").unwrap();
    assert!(view.iter().map(|time| time.to_native().unwrap()).eq(times()) && view.contains(&times()[1]));
}

#[test]
fn a_stored_time_that_is_none_is_an_error() {
    assert_eq!(digest::<Time>(), digest::<SystemTime>());
    let bad = vec![Time { secs_since_epoch: i64::MAX, nanos_since_epoch: 1_000_000_000 }];
    assert_fails(upgrade::<Vec<SystemTime>>(&bad, Policy::Standard), "root[0]", "not less than a second");
    assert_fails(archive(&bad).view::<Vec<SystemTime>>("root").unwrap()[0].to_native(), "", "not less than a second");

    // Whether the extremes fit depends on the platform.
    for secs_since_epoch in [i64::MIN, i64::MAX] {
        let extreme = Time { secs_since_epoch, nanos_since_epoch: 999_999_900 };
        match upgrade::<SystemTime>(&extreme, Policy::Strict) {
            Ok((time, _)) => assert_eq!(kept::<Time>(&time), extreme),
            refused => assert_fails(refused, "root", "does not fit in this platform's `SystemTime`"),
        }
    }
}

fn sockets() -> [SocketAddr; 3] {
    let scoped = SocketAddrV6::new(Ipv6Addr::new(0x2001, 0xdb8, 3, 4, 5, 6, 7, 8), 513, 70_000, 80_000);
    ["192.0.2.1:258".parse().unwrap(), "[::1]:7".parse().unwrap(), scoped.into()]
}

#[test]
fn addresses_come_back_and_are_viewed() {
    round_trip((sockets(), sockets().map(|socket| socket.ip())));
    let archive = archive(&(sockets(), BTreeSet::from(sockets().map(|socket| socket.ip()))));
    let view = archive.view::<([SocketAddr; 3], BTreeSet<IpAddr>)>("root").unwrap();
    assert_eq!(view.0.map(|socket| socket.as_socket_addr()), sockets());
    assert!(view.1.iter().map(|ip| ip.as_ipaddr()).eq(sockets().map(|socket| socket.ip())));
    assert!(view.1.contains(&sockets()[2].ip()) && !view.1.contains(&IpAddr::from([192, 0, 2, 2])));
}

#[test]
fn addresses_upgrade_from_their_parts() {
    let ip = Ipv4Addr::new(192, 0, 2, 1);
    assert_eq!(digest::<(Ipv4Addr, Ipv6Addr)>(), digest::<([u8; 4], [u8; 16])>());
    assert_eq!(kept::<Ipv4Addr>(&(192u8, 0u16, 2u32, 1u64)), ip);
    assert_eq!(kept::<std::net::SocketAddrV4>(&(ip, 80u32)).to_string(), "192.0.2.1:80");
    assert_fails(upgrade::<Ipv4Addr>(&[1u16, 2, 3, 400], Policy::Standard), "root[3]", "400 does not fit");
}

#[test]
fn an_address_of_one_family_is_not_padded_or_cut_to_the_other() {
    assert_fails(upgrade::<Ipv6Addr>(&Ipv4Addr::LOCALHOST, Policy::Standard), "root", "cannot become [u8; ");
    assert_fails(upgrade::<Ipv4Addr>(&Ipv6Addr::LOCALHOST, Policy::Standard), "root", "cannot become [u8; ");
    assert_fails(upgrade::<Ipv4Addr>(&vec![1u8, 2], Policy::Standard), "root", "cannot become [u8; ");
}

#[test]
fn bounds_come_back_sort_and_upgrade() {
    round_trip([Included("a long name".to_owned()), Excluded(String::new()), Unbounded]);
    assert_eq!(
        kept::<[Bound<f64>; 3]>(&[Included(1u8), Excluded(2), Unbounded]),
        [Included(1.0), Excluded(2.0), Unbounded]
    );
    assert_fails(upgrade::<Bound<u8>>(&Excluded(300), Policy::Standard), "root.Excluded.0", "300 does not fit");

    let bounds = [Included(1u8), Included(2), Excluded(1), Unbounded];
    let archive = archive(&std::collections::HashSet::from(bounds));
    let view = archive.view::<std::collections::HashSet<Bound<u8>>>("root").unwrap();
    assert!(view.iter().map(|bound| bound.as_ref().cloned()).eq(bounds));
}

#[test]
#[cfg(feature = "serde")]
fn they_load_from_the_serde_adapter() {
    assert_eq!(after_serde::<SystemTime>(times()[3]), times()[3]);
    assert_eq!(after_serde::<[Bound<u16>; 2]>([Excluded(7u8), Unbounded]), [Excluded(7), Unbounded]);
    for socket in &sockets()[..2] {
        assert_eq!(after_serde::<(SocketAddr, IpAddr)>((*socket, socket.ip())), (*socket, socket.ip()));
    }
}
