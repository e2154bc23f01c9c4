//! The receiving end.
//!
//! The `receiver` splits a packet into sections. Fragments go to `reassembly`. Each batch goes to
//! `decode`, which rebuilds a blob with a `column_reader` for each column. That blob is then loaded
//! or upgraded like a value in an archive.

mod column_reader;
mod decode;
mod reassembly;
mod receiver;

pub use receiver::Receiver;
