//! The impls of [`Relayout`] for the types of std and of other crates, and adapters.
#![allow(unsafe_code)]

mod adapted;
mod adapter;
#[cfg(feature = "bevy-app-0_20")]
mod bevy;
#[cfg(feature = "bitvec-1")]
mod bitvec;
#[cfg(feature = "enum-map-3")]
mod enum_map;
#[cfg(feature = "bitflags-2")]
mod flags;
#[cfg(any(feature = "glam-0_33", feature = "glam-0_34"))]
mod glam;
mod key;
mod keyed;
mod list;
mod lookup;
#[cfg(any(feature = "glam-0_33", feature = "glam-0_34", feature = "mint-0_5"))]
pub mod math;
#[cfg(feature = "mint-0_5")]
mod mint;
mod net;
mod option;
mod pointer;
mod record;
mod scalar;
#[cfg(feature = "serde")]
mod serde;
#[cfg(feature = "slotmap-1")]
pub mod slots;
mod sync;
mod time;
mod transparent;

use std::cmp::Ordering;

pub use adapted::Adapted;
pub use adapter::{Adapter, AsIs, DirectWrite, With, WriteFn};
#[cfg(feature = "bitvec-1")]
pub use bitvec::ArchivedBits;
#[cfg(feature = "bitflags-2")]
pub use flags::{ArchivedFlags, FlagNames};
pub(crate) use key::bisect;
pub use key::{Key, Search, is_stored_alike, stored_alike};
pub use lookup::{ArchivedIndexMap, ArchivedIndexSet, ArchivedMap, ArchivedSet};
#[cfg(feature = "mint-0_5")]
pub use mint::Mint;
pub use record::ArchivedRange;
#[cfg(feature = "serde")]
pub use serde::Serde;
pub use time::ArchivedSystemTime;

use crate::typed::Relayout;

/// Returns the default of a type, and panics if it has none.
fn default_of<T: Relayout>() -> T {
    T::__default().expect("the caller saw that there is a default")()
}

/// Compares two lists by their first difference, and then by length.
fn compare_rows<T: Relayout>(a: &[T::Archived], b: &[T::Archived]) -> Ordering {
    let compared = if size_of::<T::Archived>() == 0 { 0 } else { a.len() };
    let difference = a.iter().zip(b).take(compared).map(|(a, b)| T::__compare(a, b)).find(|order| order.is_ne());
    difference.unwrap_or(a.len().cmp(&b.len()))
}

/// What every file of impls uses.
mod prelude {
    pub(super) use std::cmp::Ordering;

    pub(super) use super::{compare_rows, default_of};
    pub(super) use crate::error::{Error, Result};
    pub(super) use crate::stored::{Group, Leaf, Num, Scalar, Seq, Style, Visitor};
    pub(super) use crate::typed::{
        Checked, Cursor, Field, Invalid, LiveWalk, Reader, Relayout, Serializer, Shape, Validator, Variant,
    };
    pub(super) use crate::upgrade::Old;
}
