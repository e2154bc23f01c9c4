//! The receiving end.
//!
//! The `receiver` splits a packet into sections. Fragments go to `reassembly`. Each batch goes to `decode`, which
//! reads it with a `column_reader` for each column, and has `rebuild` make a blob of it. `flat` is a faster way
//! for messages of numbers. `load` then loads or upgrades that blob like a value in an archive.

mod column_reader;
mod decode;
mod flat;
mod load;
mod reassembly;
mod rebuild;
mod receiver;

pub(super) use load::{Loader, check_blob, peer_protocol};
pub(super) use rebuild::{Rebuilder, Source, Workshop};
pub use receiver::Receiver;
