//! Recognises the saves that were taken of the running world, which alone can be restored in place.

use std::hash::{BuildHasher, RandomState};

use crate::archive::{Archive, Compression, Writer};
use crate::ecs::EntityId;
use crate::ecs::table::Table;
use crate::error::Result;
use crate::typed::Relayout;

/// The manager that holds a save's stamp.
const NAME: &str = "relayout.origin";

/// A random key. Each save has a *stamp*, which is a hash of its entity ids under that key.
///
/// The ids are hashed because a tool may load a save, write the world with new ids, and copy the stamp along.
#[derive(Default)]
pub(super) struct Origin(RandomState);

impl Origin {
    fn stamp(&self, ids: &[EntityId]) -> u64 {
        ids.iter().fold(self.0.hash_one(ids.len()), |sum, id| sum.wrapping_add(self.0.hash_one(id)))
    }

    pub fn write(&self, ids: &[EntityId], writer: &mut Writer<'_>) -> Result<()> {
        let stamp = self.stamp(ids);
        writer.add_blob(NAME, u64::SHAPE, Compression::None, &mut |out| out.root(&stamp)).map(drop)
    }

    pub fn has_written(&self, archive: &Archive<'_>) -> bool {
        archive
            .load::<u64>(NAME)
            .is_ok_and(|stamp| Table::read(archive).is_ok_and(|table| self.stamp(&table.entities) == stamp))
    }
}
