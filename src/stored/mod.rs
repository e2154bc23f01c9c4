//! Reads stored data by its stored schema alone. Nothing here names a user's Rust type.
//!
//! A [`Schema`] is parsed from untrusted bytes, [`validate`] checks a blob against it, and a [`Raw`] then
//! reads any part of that blob.

#[cfg(feature = "zstd")]
pub(crate) mod columns;
pub(crate) mod events;
mod input;
mod message_pack;
mod number;
mod raw;
mod schema;
mod seek;
pub(crate) mod text;
mod validate;
mod walk;

pub(crate) use events::{Fields, Group, Numbers, Scalar, Visitor};
pub(crate) use input::Input;
pub(crate) use message_pack::MESSAGE_PACK;
pub(crate) use number::{Number, Outcome};
pub(crate) use raw::{Raw, Rows};
pub(crate) use schema::{
    Body, Case, Leaf, MAX_HEIGHT, Measure, Member, Node, NodeId, Num, Record, Seq, encode, spell_collection,
    spell_tuple, tag_size,
};
pub use schema::{Digest, Kind, Schema, Style, Type, TypeFields};
#[cfg(any(feature = "packet", feature = "serde"))]
pub(crate) use validate::validate;
pub(crate) use validate::{root_of, validate_part, validate_rows};
pub(crate) use walk::walk;
