//! Data of a known Rust type: the [`Relayout`] trait, the [`Shape`] that describes a type, and the
//! passes that write, check, read and visit its values.
#![allow(unsafe_code)]

mod cache;
mod cast;
mod check;
mod copier;
mod cost;
mod cursor;
mod describe;
mod fill;
mod frames;
mod memory;
mod message_pack;
mod print;
mod read;
mod relayout;
mod reserve;
mod shape;
mod slot_key;
mod source;
mod stream;
mod sweep;
pub(crate) mod walk;
mod write;

pub(crate) use cache::described;
pub use cache::{clear_cache, digest};
pub(crate) use cast::{Uncast, cast_rows, copy_rows, try_copy_rows};
pub(crate) use check::{Accessed, access};
pub use check::{Checked, Invalid, Validator};
pub(crate) use copier::Copier;
pub(crate) use cost::{COUNTS_COST, Table, memory_of, table_cost};
pub use cursor::Cursor;
pub(crate) use describe::Described;
#[cfg(feature = "serde")]
pub(crate) use describe::TypeGraph;
pub(crate) use fill::MakerInput;
pub use fill::{Fill, Filled, Maker};
pub(crate) use frames::{stack_to_build, stack_to_move, with_room_for};
pub(crate) use memory::{AHEAD, prefetch};
pub use read::Reader;
pub use relayout::{Archived, Hook, Migrate, Relayout};
pub use reserve::Unstored;
pub(crate) use reserve::{reserve_for, with_room_for_default};
pub use shape::{Field, Shape, Variant};
pub(crate) use shape::{Form, Obstacle};
#[cfg(feature = "slotmap-1")]
pub(crate) use slot_key::SLOT_KEY;
pub(crate) use source::{Source, checksum};
pub use stream::RowSupply;
pub(crate) use stream::{StoredRows, Stream};
pub(crate) use sweep::Sweep;
pub use walk::LiveWalk;
pub(crate) use walk::visit_with;
pub use write::Serializer;
pub(crate) use write::Sink;
#[cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]
pub(crate) use write::reuse::{Buffers, Probe};
#[cfg(feature = "packet")]
pub(crate) use write::scratch::Scratch;
