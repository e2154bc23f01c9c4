//! The client's side.
//!
//! The `store` holds the baselines and the packets that may become baselines. `read` decodes rows against those,
//! after `pieces` has put any large row together. The `roster` knows which key each seat shows. `state` takes a packet
//! through all of them, and the `replica` loads and holds the values.

mod pieces;
mod read;
mod replica;
mod roster;
mod seat_map;
mod state;
mod store;

pub use replica::{Entries, KeyChange, Replica};
