//! Turns messages into bits. Nothing here decides which messages are sent.
//!
//! `flatten` takes a message apart into cells. A `batch` collects cells, measures them with a `tally`
//! for each column, and writes them with a `column_writer` or as a `grid`. A message that is too big
//! for a packet becomes a `payload`.

mod batch;
mod cell;
mod column_writer;
mod flatten;
mod grid;
mod payload;
mod tally;

pub(super) use batch::{BatchBuilder, MAX_BYTES_PER_CELL};
pub(crate) use cell::{Cell, Holds, for_run};
pub(crate) use flatten::{flatten, too_heavy};
pub(super) use payload::{Compressor, KEPT_CAPACITY, Payload};
