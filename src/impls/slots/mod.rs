//! The maps and keys of the crate `slotmap`.

mod bridge;
mod key;
mod primary;
mod secondary;
mod slot;
mod view;

pub use key::ArchivedKeyData;
pub use view::{ArchivedSecondaryMap, ArchivedSlotMap};
