//! The server's side.
//!
//! The `table` keeps a `history` of each key. A `link` keeps a `ledger` of what it has sent. In a flush, `choose`
//! picks rows by priority, `code` turns them into codes, and `pack` divides those among packets. Rows that no packet
//! can hold go to `transfers`, and the `tuner` watches the deltas to propose better styles.

mod choose;
mod code;
mod flush;
mod history;
mod ledger;
mod link;
mod pack;
mod rows;
mod seat;
mod table;
mod transfers;
mod tuner;

pub use link::Link;
pub use table::Table;
