//! Sorts stored entities by the components that they will have, so that each is built only once.

use std::collections::BTreeMap;
use std::ops::Range;

use super::column::Spans;
use crate::error::Result;
use crate::limits::over_budget;

/// About what an ECS spends on an archetype, and again on each of its columns, besides the rows.
const OVERHEAD: u64 = 256;
/// hecs makes room for this many rows at least.
const MIN_CAPACITY: usize = 64;

/// The entities of one archetype.
pub(super) struct Group {
    /// Indices of the columns that it was made from, ascending.
    pub columns: Vec<usize>,
    /// Ranges of positions, each within one run of every column.
    pub ranges: Vec<Range<usize>>,
}

impl Group {
    pub fn has(&self, column: usize) -> bool {
        self.columns.binary_search(&column).is_ok()
    }
}

/// Groups `entities` positions by `columns`, each of which comes with the size of its type. The
/// groups for `first` come first and in that order, even if they stay empty.
///
/// Fails if the archetypes would take more than `budget`: a few runs can describe very many.
pub(super) fn group(
    entities: usize,
    columns: &[(&Spans, usize)],
    first: Vec<Vec<usize>>,
    budget: u64,
) -> Result<Vec<Group>> {
    let mut edges: Vec<usize> = columns.iter().flat_map(|(spans, _)| spans.edges()).chain([0, entities]).collect();
    edges.sort_unstable();
    edges.dedup();
    let pieces = edges.array_windows().map(|&[start, end]| {
        ((0..columns.len()).filter(|&column| columns[column].0.row(start).is_some()).collect(), start..end)
    });

    let (mut groups, mut known, mut cost) = (Vec::<Group>::new(), BTreeMap::<Vec<usize>, usize>::new(), 0u64);
    for (set, range) in first.into_iter().map(|set| (set, 0..0)).chain(pieces) {
        let index = *known.entry(set).or_insert_with_key(|set| {
            cost += OVERHEAD * (1 + set.len() as u64);
            groups.push(Group { columns: set.clone(), ranges: Vec::new() });
            groups.len() - 1
        });
        let group = &mut groups[index];
        if !range.is_empty() {
            let rows = if group.ranges.is_empty() { range.len().max(MIN_CAPACITY) } else { range.len() };
            let row_size: u64 = group.columns.iter().map(|&column| columns[column].1 as u64).sum();
            cost = cost.saturating_add(row_size.saturating_mul(rows as u64));
            group.ranges.push(range);
        }
        if cost > budget {
            return Err(over_budget(budget));
        }
    }
    Ok(groups)
}
