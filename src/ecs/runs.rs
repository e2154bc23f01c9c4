//! The runs of a column, which say which entity each of its rows belongs to.

use std::ops::Range;

use relayout_derive::Relayout;

use crate::error::{Error, Result};

/// Consecutive rows of a column. They belong to the entities at consecutive positions of the entity
/// table, starting at `first`, or to no entity if `first` is `None`.
///
/// The name of this type is stored in the schema of every world, so it must not change.
#[derive(Relayout, Clone, Copy)]
#[relayout(crate = crate)]
pub(super) struct Run {
    pub first: Option<u32>,
    pub len: u32,
}

impl Run {
    pub fn positions(self) -> Option<Range<usize>> {
        self.first.map(|first| first as usize..(first as usize).saturating_add(self.len as usize))
    }

    /// Appends rows to a column's runs, lengthening the last run where they continue it.
    #[inline]
    pub fn push(runs: &mut Vec<Run>, first: Option<u32>, len: u32) {
        match runs.last_mut() {
            _ if len == 0 => {}
            Some(last) if last.first.map(|first| first + last.len) == first => last.len += len,
            _ => runs.push(Run { first, len }),
        }
    }
}

/// The runs of one column, checked and sorted so that the row of a position can be looked up.
#[derive(Default)]
pub(super) struct Spans {
    /// The positions and the first row of each run that belongs to entities. The ranges are sorted and
    /// do not overlap.
    owned: Vec<(Range<usize>, usize)>,
    pub rows: usize,
}

impl Spans {
    pub fn new(runs: &[Run], entities: usize) -> Result<Spans> {
        let mut spans = Spans::default();
        spans.refill(runs, entities).map(|()| spans)
    }

    /// Makes these the spans of other runs, in the memory that they already have.
    pub fn refill(&mut self, runs: &[Run], entities: usize) -> Result<()> {
        let (owned, mut rows) = (&mut self.owned, 0u32);
        owned.clear();
        for run in runs {
            if run.len == 0 {
                return Err(Error::damaged("the entity table gives it an empty run"));
            }
            owned.extend(run.positions().map(|positions| (positions, rows as usize)));
            rows =
                rows.checked_add(run.len).ok_or_else(|| Error::damaged("the entity table gives it too many rows"))?;
        }
        owned.sort_unstable_by_key(|(positions, _)| positions.start);
        if owned.array_windows().any(|[(a, _), (b, _)]| a.end > b.start) {
            return Err(Error::damaged("the entity table gives two of its rows to one entity"));
        } else if owned.last().is_some_and(|(positions, _)| positions.end > entities) {
            return Err(Error::damaged("the entity table gives a row of it to an entity past the last"));
        }
        self.rows = rows as usize;
        Ok(())
    }

    /// Cuts some positions where a run starts or ends. Each piece comes with its first row, if it has rows.
    pub fn split(&self, mut positions: Range<usize>) -> impl Iterator<Item = (Range<usize>, Option<usize>)> {
        let mut rest = &self.owned[self.owned.partition_point(|(run, _)| run.end <= positions.start)..];
        std::iter::from_fn(move || {
            let start = positions.clone().next()?;
            let (end, row) = match rest {
                [(run, row), later @ ..] if run.start <= start => {
                    rest = later;
                    (run.end, Some(row + (start - run.start)))
                }
                [(run, _), ..] => (run.start, None),
                [] => (positions.end, None),
            };
            positions.start = end.min(positions.end);
            Some((start..positions.start, row))
        })
    }

    /// The positions at which a run starts or ends.
    pub fn edges(&self) -> impl Iterator<Item = usize> {
        self.owned.iter().flat_map(|(positions, _)| [positions.start, positions.end])
    }

    /// The row of the entity at a position, or `None` if that entity lacks this component.
    pub fn row(&self, position: usize) -> Option<usize> {
        let (positions, row) =
            self.owned.get(self.owned.partition_point(|(positions, _)| positions.end <= position))?;
        Some(row + position.checked_sub(positions.start)?)
    }
}
