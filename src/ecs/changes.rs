//! What has to change in a live world for it to match an archive. All of it is read before any of it is done.

use super::groups::{Grouping, group};
use super::runs::Spans;
use super::table::budget;
use crate::archive::Archive;
use crate::error::Result;

/// The positions of the entities that gain or lose a component of one type.
#[derive(Default)]
pub(super) struct Edits {
    pub added: Vec<u32>,
    pub removed: Vec<u32>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }

    pub fn clear(&mut self) {
        self.added.clear();
        self.removed.clear();
    }
}

/// The components of one type that are waiting to go into the world.
pub(super) struct Values<T> {
    /// There is one for each of [`Edits::added`], until it is taken.
    pub added: Vec<Option<T>>,
    /// These take the place of the component that the entity at their position has.
    pub replaced: Vec<(u32, T)>,
}

impl<T> Values<T> {
    pub fn new() -> Values<T> {
        Values { added: Vec::new(), replaced: Vec::new() }
    }

    pub fn take(&mut self, index: usize) -> T {
        self.added[index].take().expect("each added component is taken once")
    }

    pub fn clear(&mut self) {
        self.added.clear();
        self.replaced.clear();
    }
}

/// The added components by entity, so that each entity gets all of its own at once.
#[derive(Default)]
pub(super) struct Bundles {
    /// For each position, the index of its first link.
    firsts: Vec<Option<u32>>,
    links: Vec<Link>,
}

struct Link {
    column: u32,
    /// The index in that column's [`Edits::added`].
    index: u32,
    next: Option<u32>,
}

impl Bundles {
    pub fn refill<'e>(&mut self, entities: usize, columns: impl DoubleEndedIterator<Item = (usize, &'e Edits)>) {
        self.firsts.clear();
        self.firsts.resize(entities, None);
        self.links.clear();
        for (column, edits) in columns.rev() {
            for (&position, index) in edits.added.iter().zip(0..) {
                let next = self.firsts[position as usize].replace(self.links.len() as u32);
                self.links.push(Link { column: column as u32, index, next });
            }
        }
    }

    /// The positions of the entities that gain anything.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.firsts.iter().enumerate().filter_map(|(position, first)| first.map(|_| position))
    }

    /// The column of each component that an entity gains, and its index among the added ones of that column.
    pub fn of(&self, position: usize) -> impl Iterator<Item = (usize, usize)> {
        let link = |index: Option<u32>| index.map(|index| &self.links[index as usize]);
        let links = std::iter::successors(link(self.firsts[position]), move |last| link(last.next));
        links.map(|link| (link.column as usize, link.index as usize))
    }
}

/// Fails if the archetypes of a stored world pass its memory limit. Each column comes with the size of its type.
///
/// The check is left out if a restore adds only a few components, since those can make only a few archetypes.
pub(super) fn check_archetypes<'s>(
    archive: &Archive<'_>,
    added: usize,
    entities: usize,
    columns: impl Iterator<Item = (&'s Spans, usize)>,
    grouping: Grouping,
) -> Result<()> {
    const FEW: usize = 256;
    if added <= FEW { Ok(()) } else { group(entities, &Vec::from_iter(columns), grouping, budget(archive)?).map(drop) }
}
