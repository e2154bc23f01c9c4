//! Game state that saves at the speed of memory, is read in place from a mapped file, and still
//! loads after you edit the structs.
//!
//! ```
//! use relayout::Relayout;
//!
//! #[derive(Relayout)]
//! struct Old { entity: u32, pos: [f32; 3] }
//!
//! #[derive(Relayout)]
//! struct New {
//!     #[relayout(alias = "pos")]
//!     position: [f32; 3],
//!     entity: u64,
//!     #[relayout(default = 1.0)]
//!     scale: f32,
//! }
//!
//! let bytes = relayout::to_bytes(&vec![Old { entity: 7, pos: [1.0, 2.0, 3.0] }])?;
//! let rows: Vec<New> = relayout::from_bytes(&bytes)?;
//! assert_eq!((rows[0].entity, rows[0].position[2], rows[0].scale), (7, 3.0, 1.0));
//! # Ok::<(), relayout::Error>(())
//! ```
//!
//! Start with the [tutorial](manual::tutorial), or with [`#[derive(Relayout)]`](macro@Relayout).
//! [`save`] and [`load`] keep one value in a file.
//!
//! A larger save is an *archive* of named parts, such as `"transforms"` and `"inventory"`. Each part is called a
//! *manager*, after the engine object that owns all the components of one kind. A [`Writer`] writes an archive, and an
//! [`Archive`] loads each manager, or gives a [`View`] of it with no copy.
//!
//! A [`SaveSlot`] keeps backups of a save and falls back to them, and a [`Saver`] writes it in the background.
//!
//! Loading data that an older struct wrote is an *upgrade*. A [`Policy`] says what an upgrade may lose, and a
//! [`Report`] says what it did. The [`manual`] has a page for each topic.

#[cfg(target_endian = "big")]
compile_error!("relayout reads little-endian data in place, so it needs a little-endian target");

mod archive;
mod bytes;
mod context;
#[cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]
pub mod ecs;
mod error;
mod impls;
mod limits;
#[cfg(any(doc, doctest))]
pub mod manual;
#[cfg(feature = "packet")]
pub mod packet;
mod registry;
pub mod reload;
#[cfg(feature = "serde")]
mod serde;
mod stack;
mod stored;
pub mod testing;
mod thread;
mod typed;
mod upgrade;
pub mod visit;

#[cfg(feature = "cli")]
#[doc(hidden)]
#[path = "command/mod.rs"]
pub mod __command;
#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use archive::{
    Archive, ArchiveFile, Compression, Manager, OpenedSlot, Part, SaveHandle, SaveOutcome, SaveSlot, Saver, Slice,
    SliceMut, Storable, View, Writer, from_archived, from_bytes, load, save, to_bytes,
};
pub use bytes::Bytes;
pub use context::Context;
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "bitflags-2")]
pub use impls::FlagNames;
#[cfg(feature = "mint-0_5")]
pub use impls::Mint;
#[cfg(feature = "serde")]
pub use impls::Serde;
pub use impls::{Adapted, Adapter, AsIs, stored_alike};
pub use limits::Limits;
pub use registry::{Persist, Registry};
#[doc = include_str!("../docs/derive.md")]
pub use relayout_derive::Relayout;
#[cfg(feature = "serde")]
pub use serde::{FromSerde, from_serde};
pub use stored::{Digest, Kind, Schema, Type, TypeFields};
pub use typed::{Archived, Relayout, clear_cache, digest};
#[cfg(feature = "serde")]
pub use upgrade::document::SafeNumbers;
pub use upgrade::{Action, Change, DefaultFrom, Hint, HintKind, Policy, Report, Value};
pub use visit::Visitor;

/// The types that a [`View`] is made of. [`Archived<T>`] names the one for any `T`.
pub mod archived {
    pub use rkyv::boxed::ArchivedBox;
    pub use rkyv::net::{
        ArchivedIpAddr, ArchivedIpv4Addr, ArchivedIpv6Addr, ArchivedSocketAddr, ArchivedSocketAddrV4,
        ArchivedSocketAddrV6,
    };
    pub use rkyv::ops::ArchivedBound;
    pub use rkyv::option::ArchivedOption;
    pub use rkyv::rend::{NonZeroI16_le, NonZeroI32_le, NonZeroI64_le, NonZeroI128_le};
    pub use rkyv::rend::{NonZeroU16_le, NonZeroU32_le, NonZeroU64_le, NonZeroU128_le};
    pub use rkyv::rend::{char_le, f32_le, f64_le, i16_le, i32_le, i64_le, i128_le, u16_le, u32_le, u64_le, u128_le};
    pub use rkyv::result::ArchivedResult;
    pub use rkyv::string::ArchivedString;
    pub use rkyv::time::ArchivedDuration;
    pub use rkyv::tuple::{
        ArchivedTuple1, ArchivedTuple2, ArchivedTuple3, ArchivedTuple4, ArchivedTuple5, ArchivedTuple6, ArchivedTuple7,
        ArchivedTuple8, ArchivedTuple9, ArchivedTuple10, ArchivedTuple11, ArchivedTuple12,
    };
    pub use rkyv::vec::ArchivedVec;

    #[cfg(feature = "bitvec-1")]
    pub use crate::impls::ArchivedBits;
    #[cfg(feature = "bitflags-2")]
    pub use crate::impls::ArchivedFlags;
    #[cfg(any(feature = "glam-0_33", feature = "glam-0_34", feature = "mint-0_5"))]
    pub use crate::impls::math::*;
    #[cfg(feature = "slotmap-1")]
    pub use crate::impls::slots::{ArchivedKeyData, ArchivedSecondaryMap, ArchivedSlotMap};
    pub use crate::impls::{
        ArchivedIndexMap, ArchivedIndexSet, ArchivedMap, ArchivedRange, ArchivedSet, ArchivedSystemTime, Key,
    };
}
