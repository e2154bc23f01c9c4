//! The stored form of an entity.

use relayout_derive::Relayout;

/// How an entity is stored, and so what a [`View`](crate::View) shows in its place.
///
/// It has two fields, so an upgrade never makes one from a plain integer.
#[derive(Relayout, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[relayout(crate = crate)]
pub struct EntityId {
    /// Its slot in the world that was saved.
    #[relayout(rename = "entity_index")]
    pub index: u32,
    /// The number that distinguishes it from the other entities that have had this slot.
    #[relayout(rename = "entity_generation")]
    pub generation: u32,
}
