//! The server's side.
//!
//! The `table` keeps `rows`, with a `history` of each key. A `link` keeps a `ledger` of what it has sent for each `seat`.
//! In a `flush`, `choose` ranks the rows that wait, and `select` has `code` or its faster `kernel` write the best of
//! them on a `tape`. `pack` divides those among packets. Rows that no packet can hold go to `transfers`, and the
//! `tuner` watches the rows to propose better styles.

mod choose;
mod code;
mod flush;
mod history;
mod kernel;
mod ledger;
mod link;
mod pack;
mod rows;
mod seat;
mod select;
mod table;
mod tape;
mod transfers;
mod tuner;

pub use link::Link;
pub use table::Table;
