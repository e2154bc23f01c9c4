//! Sorts stored entities by the components that they will have, so that each is built only once.

use std::collections::BTreeMap;
use std::ops::Range;

use super::runs::Spans;
use crate::error::Result;
use crate::limits::over_budget;

/// Roughly how many bytes an ECS allocates for an archetype, and again for each of its columns, not
/// counting the rows.
const OVERHEAD: u64 = 256;

/// The ECS that the groups are for.
pub(super) enum Grouping {
    /// The sets of columns become the first groups, in that order, even if no entity has them.
    Hecs(Vec<Vec<usize>>),
    Bevy,
}

/// The entities of one archetype.
pub(super) struct EntityGroup {
    /// The indices of the columns that these entities have, in ascending order.
    pub columns: Vec<usize>,
    /// The positions of the entities. Each range lies within a single run of each of those columns.
    pub ranges: Vec<Range<usize>>,
    /// How many entities there are.
    pub len: usize,
}

impl EntityGroup {
    #[cfg(feature = "hecs-0_11")]
    pub fn has(&self, column: usize) -> bool {
        self.columns.binary_search(&column).is_ok()
    }
}

/// Groups the positions `0..entities` by which of `columns` have a row for them. Each column comes
/// with the size of its type. Also returns how many bytes the archetypes will take.
///
/// Fails if that is more than `budget`. A small file can describe very many archetypes.
pub(super) fn group(
    entities: usize,
    columns: &[(&Spans, usize)],
    grouping: Grouping,
    budget: u64,
) -> Result<(Vec<EntityGroup>, u64)> {
    // An archetype with any entity has room for at least `min_rows`.
    let (first, min_rows) = match grouping {
        Grouping::Hecs(first) => (first, 64),
        Grouping::Bevy => (Vec::new(), 4),
    };
    let capacity = |len: usize| if len == 0 { 0 } else { len.max(min_rows) };
    let mut edges: Vec<usize> = columns.iter().flat_map(|(spans, _)| spans.edges()).chain([0, entities]).collect();
    edges.sort_unstable();
    edges.dedup();
    let pieces = edges.array_windows().map(|&[start, end]| {
        ((0..columns.len()).filter(|&column| columns[column].0.row(start).is_some()).collect(), start..end)
    });

    let (mut groups, mut known, mut cost) = (Vec::<EntityGroup>::new(), BTreeMap::<Vec<usize>, usize>::new(), 0u64);
    for (set, range) in first.into_iter().map(|set| (set, 0..0)).chain(pieces) {
        let index = *known.entry(set).or_insert_with_key(|set| {
            cost += OVERHEAD * (1 + set.len() as u64);
            groups.push(EntityGroup { columns: set.clone(), ranges: Vec::new(), len: 0 });
            groups.len() - 1
        });
        let group = &mut groups[index];
        if !range.is_empty() {
            let rows = capacity(group.len + range.len()) - capacity(group.len);
            group.len += range.len();
            let row_size: u64 = group.columns.iter().map(|&column| columns[column].1 as u64).sum();
            cost = cost.saturating_add(row_size.saturating_mul(rows as u64));
            group.ranges.push(range);
        }
        if cost > budget {
            return Err(over_budget(budget));
        }
    }
    Ok((groups, cost))
}
