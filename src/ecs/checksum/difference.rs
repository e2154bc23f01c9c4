//! Finds where two stored worlds differ.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::value::mix;
use super::{Colouring, ROUNDS, add_rows, checksum};
use crate::archive::Archive;
use crate::ecs::EntityId;
use crate::ecs::table::Table;
use crate::error::{Escaped, Result};

/// Trying one column as the cause of a difference takes a pass over the whole world, so only this many are tried.
const MAX_SUSPECTS: usize = 64;

/// A component or resource in which two worlds differ.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The name that it is stored under. It is `relayout.world` if no component is to blame, as when one world has an
    /// entity more that has no components.
    pub name: String,
    /// For each of the two worlds, an entity whose component has no match in the other. It is `None` for a resource,
    /// and where the world has no such entity.
    pub entities: [Option<EntityId>; 2],
}

/// The first component or resource in which the worlds of two archives differ, or `None` if they have the same
/// [`checksum`](super::checksum()).
///
/// The first is the first by name, but a value that differs comes before a reference that does. Entities are matched by
/// their components, and not by id. So if several differ, the two that are given need not be counterparts.
///
/// Fails as `checksum` does.
pub fn first_difference(a: &Archive<'_>, b: &Archive<'_>) -> Result<Option<Difference>> {
    if checksum(a)? == checksum(b)? {
        return Ok(None);
    }
    // One changed reference changes what refers to two entities, and with that every other reference to them. So
    // what refers to an entity is counted only if the difference cannot be found without it.
    let mut unexplained = None;
    for counts_incoming in [false, true] {
        let mut worlds = [Colouring::new(a)?, Colouring::new(b)?];
        for _ in 0..ROUNDS {
            worlds.iter_mut().try_for_each(|world| world.next_round(counts_incoming))?;
            if let Some(difference) = blame(&worlds) {
                return Ok(Some(difference));
            }
        }
        let colours = worlds.each_ref().map(|world| by_position(world.colours.iter().copied()));
        unexplained = unmatched(&colours).map(|found| difference(&worlds, Table::NAME, found, &[]));
        if unexplained.is_some() {
            break;
        }
    }
    Ok(unexplained)
}

/// Positions of entities, each with a hash. That of a resource is `None`.
type Keyed = Vec<(Option<u32>, u64)>;

fn by_position(hashes: impl IntoIterator<Item = u64>) -> Keyed {
    (0..).map(Some).zip(hashes).collect()
}

fn blame(worlds: &[Colouring<'_>; 2]) -> Option<Difference> {
    let rows = worlds.each_ref().map(|world| {
        BTreeMap::from_iter(world.members.iter().map(|it| (&*world.table.members[it.member].name, &it.rows)))
    });
    let names = BTreeSet::from_iter(rows.iter().flat_map(|rows| rows.keys().copied()));
    // For each entity, the sum of the hashes of its components, apart from any of the given name.
    let sums_without = |name: Option<&str>| {
        [0, 1].map(|side| {
            let mut sums = vec![0u64; worlds[side].colours.len()];
            rows[side]
                .iter()
                .filter(|(other, _)| Some(**other) != name)
                .for_each(|(_, rows)| add_rows(&mut sums, rows));
            sums
        })
    };
    let sums = sums_without(None);
    // Compares the rows of a member, by a key that is made from the hash of each and the sum of its entity.
    let compare = |name: &str, key: fn(u64, u64) -> u64| {
        unmatched(&[0, 1].map(|side| {
            let keyed = |&(at, hash): &(Option<u32>, u64)| (at, key(hash, at.map_or(0, |at| sums[side][at as usize])));
            Vec::from_iter(rows[side].get(name).into_iter().copied().flatten().map(keyed))
        }))
    };
    if let Some((name, found)) = names.iter().find_map(|name| Some((name, compare(name, |hash, _| hash)?))) {
        return Some(difference(worlds, name, found, &compare(name, mix).map_or(Vec::new(), Vec::from)));
    }
    // Each column has the same values in both worlds, but some are on other entities. The likeliest to blame is one
    // without which the entities match.
    let mut suspects = names.iter().filter_map(|name| Some((name, compare(name, mix)?)));
    let explains_all = |name: &str| unmatched(&sums_without(Some(name)).map(by_position)).is_none();
    let (name, found) =
        suspects.clone().take(MAX_SUSPECTS).find(|(name, _)| explains_all(name)).or_else(|| suspects.next())?;
    Some(difference(worlds, name, found, &[]))
}

/// For each side, the positions whose hash it has more often than the other side. It is `None` if there are none.
fn unmatched(sides: &[Keyed; 2]) -> Option<[BTreeSet<Option<u32>>; 2]> {
    let mut counts = BTreeMap::<u64, [usize; 2]>::new();
    for (side, rows) in sides.iter().enumerate() {
        rows.iter().for_each(|&(_, hash)| counts.entry(hash).or_default()[side] += 1);
    }
    let found = [0, 1].map(|side| {
        let surplus = sides[side].iter().filter(|(_, hash)| counts[hash][side] > counts[hash][1 - side]);
        BTreeSet::from_iter(surplus.map(|&(position, _)| position))
    });
    found.iter().any(|positions| !positions.is_empty()).then_some(found)
}

/// Picks an entity for each side from `found`, and if it can, one that is also in that side's `preferred`.
fn difference(
    worlds: &[Colouring<'_>; 2],
    name: &str,
    found: [BTreeSet<Option<u32>>; 2],
    preferred: &[BTreeSet<Option<u32>>],
) -> Difference {
    let entities = [0, 1].map(|side| {
        let best = preferred.get(side).and_then(|preferred| found[side].intersection(preferred).next());
        let position = (*best.or(found[side].first())?)?;
        Some(worlds[side].table.entities[position as usize])
    });
    Difference { name: name.to_owned(), entities }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` differs", Escaped(&self.name))?;
        for (entity, world) in self.entities.iter().zip(["first", "second"]) {
            if let Some(EntityId { index, generation }) = entity {
                write!(f, ", on entity {index}v{generation} of the {world} world")?;
            }
        }
        Ok(())
    }
}
