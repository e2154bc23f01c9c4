//! Compares the states of stored worlds, whatever ids their entities have and whatever order they are in.
//!
//! Each entity gets a hash, its *colour*, from its components and from the values that refer to it. A reference is
//! hashed as the colour of its target. That is circular, so it is done in rounds: all entities start with the same
//! colour, and each round uses the colours of the one before.

mod difference;
mod value;

pub use difference::{Difference, first_difference};
use value::{Hasher, NodeKinds, mix, mix_bytes};

use super::id::EntityId;
use super::table::{Member, Table, damaged};
use crate::archive::Archive;
use crate::error::{Error, Result};
use crate::stack::Room;
use crate::stored::{Body, NodeId, Raw, Seq};

/// The first round sees no reference, and each later one sees one step further along them.
const ROUNDS: usize = 4;

/// A checksum of the state of the world in an archive, to compare with that of another peer or another run.
///
/// It covers every entity, and every stored component and resource by its name, even those that are
/// [`Unknown`](super::Unknown). It does not depend on ids, on the order of entities or archetypes, or on compression.
/// A reference counts as the entity that it points to. [The manual](crate::manual::rollback#checksums) has the details.
///
/// It is the same on every platform, but compare only those that one version of this library gave. It is made to
/// notice accidents, and someone who wants two worlds with one checksum can find them.
///
/// Fails with [`Missing`](crate::ErrorKind::Missing) if the archive has no world, and as [`Archive::value`] does.
pub fn checksum(archive: &Archive<'_>) -> Result<u64> {
    let mut world = Colouring::new(archive)?;
    (0..ROUNDS).try_for_each(|_| world.next_round(true))?;
    Ok(world.checksum())
}

/// A stored world, with the hashes of the last round.
struct Colouring<'a> {
    archive: &'a Archive<'a>,
    table: Table,
    /// The ids in order, each with its position.
    by_id: Vec<(EntityId, u32)>,
    /// The members that have any state, in order of name.
    members: Vec<Hashed>,
    /// The colour of the entity at each position.
    colours: Vec<u64>,
}

struct Hashed {
    /// Its index in the entity table.
    member: usize,
    /// Whether the next round can give other hashes.
    is_open: bool,
    /// The position of each row that has an entity, and its hash. A resource has one row, with no position.
    rows: Vec<(Option<u32>, u64)>,
}

impl<'a> Colouring<'a> {
    fn new(archive: &'a Archive<'a>) -> Result<Colouring<'a>> {
        let table = Table::read(archive)?;
        let by_id = sorted(table.entities.iter().copied().zip(0..))?;
        let stateful = (0..table.members.len()).filter(|&member| table.members[member].name != Table::UNSAVED);
        let mut members = Vec::from_iter(stateful.map(|member| Hashed { member, is_open: true, rows: Vec::new() }));
        members.sort_unstable_by_key(|hashed| &table.members[hashed.member].name);
        Ok(Colouring { archive, colours: vec![0; by_id.len()], table, by_id, members })
    }

    /// With `counts_incoming`, the values that refer to an entity are part of its colour.
    fn next_round(&mut self, counts_incoming: bool) -> Result<()> {
        let mut sums = vec![0u64; self.colours.len()];
        for hashed in &mut self.members {
            if hashed.is_open {
                let member = &self.table.members[hashed.member];
                let carried = member.references.as_ref().map(|all| sorted(all.iter().map(|it| (it.id, it.position))));
                let carried = carried.transpose()?;
                self.archive.manager(&member.name)?.briefly(|manager| {
                    let root = manager.value()?.raw;
                    let (kinds, by_id) = (NodeKinds::new(root.schema), carried.as_ref().unwrap_or(&self.by_id));
                    let mut hasher =
                        Hasher { kinds: &kinds, by_id, colours: &self.colours, incoming: &mut sums, holder: 0 };
                    hashed.is_open = kinds.holds_entities(NodeId::ROOT);
                    hash_rows(member, root, &mut hasher, &mut hashed.rows).map_err(|error| error.in_field(&member.name))
                })?;
            }
        }
        if !counts_incoming {
            sums.fill(0);
        }
        self.members.iter().for_each(|hashed| add_rows(&mut sums, &hashed.rows));
        self.colours.iter_mut().zip(sums).for_each(|(colour, sum)| *colour = mix(1, sum));
        Ok(())
    }

    fn checksum(&self) -> u64 {
        let resources =
            self.members.iter().flat_map(|hashed| hashed.rows.first()).filter(|(position, _)| position.is_none());
        resources.map(|(_, hash)| hash).chain(&self.colours).fold(0, |sum, &hash| sum.wrapping_add(hash))
    }
}

/// Adds the hash of each row to the sum of its entity.
fn add_rows(sums: &mut [u64], rows: &[(Option<u32>, u64)]) {
    for (position, hash) in rows.iter().filter_map(|&(position, hash)| Some((position? as usize, hash))) {
        sums[position] = sums[position].wrapping_add(hash);
    }
}

fn hash_rows(
    member: &Member,
    root: Raw<'_>,
    hasher: &mut Hasher<'_>,
    rows: &mut Vec<(Option<u32>, u64)>,
) -> Result<()> {
    let (seed, room) = (mix_bytes(0, member.name.as_bytes()), Room::new());
    rows.clear();
    let Some(runs) = &member.runs else {
        rows.push((None, root.descend(&room, || hasher.hash(seed, root, &room))?));
        return Ok(());
    };
    let count: usize = runs.iter().map(|run| run.len as usize).sum();
    let list = root.rows().filter(|list| list.len == count && matches!(root.body(), Body::Seq(Seq::List, _)));
    let list = list.ok_or_else(|| {
        Error::damaged(format_args!("it is not the list of {count} rows that the entity table gives"))
    })?;
    let positions = runs.iter().flat_map(|run| (0..run.len).map(|offset| run.first.map(|first| first + offset)));
    // The children of one parent are consecutive rows, and their order is part of the state.
    let (is_hierarchy, mut parent, mut rank) = (member.name == Table::CHILD_OF, None, 0);
    list.first.descend(&room, || {
        for (position, row) in positions.zip(list.iter()) {
            let Some(position) = position else { continue };
            if is_hierarchy {
                let this = hasher.target(row);
                rank = if this.is_some() && std::mem::replace(&mut parent, this) == this { rank + 1 } else { 0 };
            }
            hasher.holder = hasher.colours[position as usize];
            rows.push((Some(position), hasher.hash(seed.wrapping_add(rank), row, &room)?));
        }
        Ok(())
    })
}

fn sorted(ids: impl Iterator<Item = (EntityId, u32)>) -> Result<Vec<(EntityId, u32)>> {
    let mut ids = Vec::from_iter(ids);
    ids.sort_by_key(|&(id, _)| id);
    match ids.array_windows().find(|[(a, _), (b, _)]| a.index == b.index) {
        Some([(id, _), _]) => Err(damaged(format_args!("entity {} is listed twice", id.index))),
        None => Ok(ids),
    }
}
