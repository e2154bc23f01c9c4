//! Recognises the keys of the crate `slotmap`, which have rules of their own in serde data.

use super::shape::Shape;

/// The name of the struct that a key is stored as.
pub(crate) const SLOT_KEY: &str = "KeyData";

impl Shape {
    /// Whether this is `KeyData` or `DefaultKey`.
    pub(crate) fn is_slot_key(&'static self) -> bool {
        self.is_handle && self.resolved().name == SLOT_KEY
    }
}
