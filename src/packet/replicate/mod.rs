//! Keyed state that converges under loss. `format-spec/replication.md` specifies what is sent.
//!
//! The table gives each key a small number, its *seat*. It takes each value apart into a *row* of 32-bit *words*,
//! and keeps the latest versions of that row. A link sends a row as a delta against the rows that its client has
//! acknowledged for the seat, which are the *baselines*.
//!
//! Both ends must agree on the baselines without naming them in each row. So each packet names the newest packet
//! that the link knows to have arrived, its *reference*. Both ends have then *committed* exactly the packets up to
//! that one which the replica stored.
//!
//! `server` and `client` both use `format`, and neither imports the other.

mod client;
mod format;
mod server;

pub use client::{Entries, KeyChange, Replica};
pub use server::{Link, Table};
