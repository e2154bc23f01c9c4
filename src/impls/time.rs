//! `SystemTime`, stored as its distance from the start of 1970.

use std::time::{self, Duration, UNIX_EPOCH};

use rkyv::rend::{i64_le, u32_le};

use super::prelude::*;
use super::transparent::converted;

const NANOS_PER_SECOND: u32 = 1_000_000_000;

/// What a `std::time::SystemTime` is stored as. The names are those of serde, so that its data loads.
#[derive(relayout_derive::Relayout)]
#[relayout(crate = crate)]
struct SystemTime {
    secs_since_epoch: i64,
    nanos_since_epoch: u32,
}

/// The stored form of a `SystemTime`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub struct ArchivedSystemTime {
    /// The whole seconds since the start of 1970, rounded down. They are negative for an earlier time.
    pub secs_since_epoch: i64_le,
    /// The nanoseconds after that second.
    pub nanos_since_epoch: u32_le,
}

impl ArchivedSystemTime {
    /// The time. It fails if the nanoseconds are a second or more, or if this platform cannot hold the time.
    pub fn to_native(&self) -> Result<time::SystemTime> {
        join(self.secs_since_epoch.into(), self.nanos_since_epoch.into())
    }
}

fn split(time: time::SystemTime) -> Result<SystemTime> {
    let nanos = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos().cast_signed(),
        Err(before) => -before.duration().as_nanos().cast_signed(),
    };
    let second = i128::from(NANOS_PER_SECOND);
    match (nanos.div_euclid(second).try_into(), nanos.rem_euclid(second).try_into()) {
        (Ok(secs_since_epoch), Ok(nanos_since_epoch)) => Ok(SystemTime { secs_since_epoch, nanos_since_epoch }),
        _ => Err(Error::custom("this time is too far from 1970 to store: its seconds do not fit in i64")),
    }
}

fn join(secs: i64, nanos: u32) -> Result<time::SystemTime> {
    if nanos >= NANOS_PER_SECOND {
        return Err(Error::refusal(format_args!("a time has {nanos} nanoseconds, which is not less than a second")));
    }
    let whole = Duration::from_secs(secs.unsigned_abs());
    let second = if secs < 0 { UNIX_EPOCH.checked_sub(whole) } else { UNIX_EPOCH.checked_add(whole) };
    second.and_then(|second| second.checked_add(Duration::new(0, nanos))).ok_or_else(|| {
        Error::refusal(format_args!("{secs} seconds from 1970 does not fit in this platform's `SystemTime`"))
    })
}

// `ArchivedSystemTime` is a `repr(C)` struct of the stored struct's fields, in their order.
converted!([] time::SystemTime, SystemTime, ArchivedSystemTime, |this| &split(*this)?,
    |stored| join(stored.secs_since_epoch, stored.nanos_since_epoch), fallible: true, default: None);
