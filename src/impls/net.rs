//! IP and socket addresses, in the layouts that rkyv gives them.

use std::net::{self, IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use rkyv::net::*;

use super::option::choice;
use super::prelude::*;
use super::transparent::converted;

/// What a `std::net::SocketAddrV4` is stored as.
#[derive(relayout_derive::Relayout)]
#[relayout(crate = crate)]
struct SocketAddrV4 {
    ip: Ipv4Addr,
    port: u16,
}

/// What a `std::net::SocketAddrV6` is stored as. The defaults are for data from serde, which leaves
/// those two fields out.
#[derive(relayout_derive::Relayout)]
#[relayout(crate = crate)]
struct SocketAddrV6 {
    ip: Ipv6Addr,
    port: u16,
    #[relayout(default)]
    flowinfo: u32,
    #[relayout(default)]
    scope_id: u32,
}

// rkyv's IP addresses are transparent over their octets.
converted!([] Ipv4Addr, [u8; 4], ArchivedIpv4Addr, |this| &this.octets(), |octets| Ok(octets.into()),
    fallible: false, default: None, keeps_length: true);
converted!([] Ipv6Addr, [u8; 16], ArchivedIpv6Addr, |this| &this.octets(), |octets| Ok(octets.into()),
    fallible: false, default: None, keeps_length: true);

// rkyv's socket addresses are `repr(C)` structs with the fields of the two structs above, in that order.
converted!([] net::SocketAddrV4, SocketAddrV4, ArchivedSocketAddrV4,
    |this| &SocketAddrV4 { ip: *this.ip(), port: this.port() },
    |stored| Ok(Self::new(stored.ip, stored.port)),
    fallible: false, default: None);
converted!([] net::SocketAddrV6, SocketAddrV6, ArchivedSocketAddrV6,
    |this| &SocketAddrV6 { ip: *this.ip(), port: this.port(), flowinfo: this.flowinfo(), scope_id: this.scope_id() },
    |stored| Ok(Self::new(stored.ip, stored.port, stored.flowinfo, stored.scope_id)),
    fallible: false, default: None);

choice!([] IpAddr, "IpAddr", ArchivedIpAddr, { 0 V4(Ipv4Addr), 1 V6(Ipv6Addr) });
choice!([] SocketAddr, "SocketAddr", ArchivedSocketAddr, { 0 V4(net::SocketAddrV4), 1 V6(net::SocketAddrV6) });
