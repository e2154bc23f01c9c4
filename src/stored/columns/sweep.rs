//! Visits many rows of a table, one column at a time. Packing and unpacking share this order.

use super::plan::{Part, tag};
use crate::error::{Error, Result};

/// The most rows in one sweep.
pub(super) const BATCH: usize = 1024;
/// A run of this many rows is worth a sweep of its own.
pub(super) const LONG_RUN: usize = 64;
/// Up to this many variants with fields each pick out their rows. For more, the rows are sorted by tag.
const FEW_VARIANTS: usize = 12;

/// The positions of at most [`BATCH`] values. Each value lies wholly in the bytes that are swept.
#[derive(Clone, Copy)]
pub(super) enum Spots<'a> {
    Even { start: usize, stride: usize, len: usize },
    Listed { starts: &'a [u32], offset: usize },
}

impl Spots<'_> {
    /// Cuts a run of `len` rows into batches.
    pub fn batches(start: usize, stride: usize, len: usize) -> impl Iterator<Item = Spots<'static>> {
        let batch = move |done| Spots::Even { start: start + done * stride, stride, len: BATCH.min(len - done) };
        (0..len).step_by(BATCH).map(batch)
    }

    pub fn len(self) -> usize {
        match self {
            Spots::Even { len, .. } => len,
            Spots::Listed { starts, .. } => starts.len(),
        }
    }

    fn shifted(self, by: usize) -> Self {
        match self {
            Spots::Even { start, stride, len } => Spots::Even { start: start + by, stride, len },
            Spots::Listed { starts, offset } => Spots::Listed { starts, offset: offset + by },
        }
    }

    /// The position of the first value, if the values are `size` bytes each and lie side by side.
    pub fn adjoining(self, size: usize) -> Option<usize> {
        match self {
            Spots::Even { start, stride, .. } if stride == size => Some(start),
            _ => None,
        }
    }

    /// Calls `visit` with each position, and the item of `items` that belongs to it.
    #[inline(always)]
    pub fn zip<T>(self, items: impl IntoIterator<Item = T>, mut visit: impl FnMut(usize, T)) {
        match self {
            Spots::Even { start, stride, len } => {
                (0..len).zip(items).for_each(|(index, item)| visit(start + index * stride, item));
            }
            Spots::Listed { starts, offset } => {
                starts.iter().zip(items).for_each(|(&start, item)| visit(start as usize + offset, item));
            }
        }
    }

    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize)) {
        self.zip(0..self.len(), |at, _| visit(at));
    }
}

/// Moves values between rows and columns, in one direction or the other.
pub(super) trait Mover {
    /// The bytes that hold the rows.
    fn bytes(&self) -> &[u8];
    fn values(&mut self, column: usize, spots: Spots<'_>) -> Result<()>;
    fn padding(&mut self, len: usize, spots: Spots<'_>) -> Result<()>;
}

pub(super) fn sweep(mover: &mut impl Mover, parts: &[Part], rows: Spots<'_>) -> Result<()> {
    for part in parts {
        match *part {
            Part::Value { at, column } => mover.values(column, rows.shifted(at))?,
            Part::Padding { at, len } => mover.padding(len, rows.shifted(at))?,
            Part::Variants { at, ref variants } => sweep_variants(mover, variants, at, rows)?,
            Part::Repeat { at, len, stride, ref parts } => sweep_arrays(mover, parts, len, stride, rows.shifted(at))?,
        }
    }
    Ok(())
}

fn sweep_variants(mover: &mut impl Mover, variants: &[Vec<Part>], at: usize, rows: Spots<'_>) -> Result<()> {
    // Each item has a tag in its high half, and the position of its row in the low half.
    let (mut tagged, mut highest, bytes) = (vec![0u64; rows.len()], 0, mover.bytes());
    rows.zip(&mut tagged, |row, item| {
        let tag = tag(bytes, row + at, variants.len());
        highest = highest.max(tag);
        *item = (tag as u64) << 32 | row as u64;
    });
    if highest >= variants.len() {
        return Err(Error::damaged(format_args!("{highest} is not valid as the tag of a variant")));
    }
    let mut starts = vec![0u32; rows.len()];
    let with_parts = || variants.iter().enumerate().take(highest + 1).filter(|(_, parts)| !parts.is_empty());
    if highest < BATCH && with_parts().nth(FEW_VARIANTS).is_none() {
        for (tag, parts) in with_parts() {
            let mut found = 0;
            for &item in &tagged {
                starts[found] = item as u32;
                found += usize::from(item >> 32 == tag as u64);
            }
            if found > 0 {
                sweep(mover, parts, Spots::Listed { starts: &starts[..found], offset: 0 })?;
            }
        }
        return Ok(());
    }
    // Rows need not be listed in the order of their positions, so the sort goes by their place in the list.
    let mut order = Vec::from_iter((0u32..).zip(&tagged).map(|(index, item)| ((item >> 32) as u32) << 16 | index));
    order.sort_unstable();
    for group in order.chunk_by(|a, b| a >> 16 == b >> 16) {
        starts.iter_mut().zip(group).for_each(|(start, key)| *start = tagged[(key & 0xffff) as usize] as u32);
        sweep(
            mover,
            &variants[(group[0] >> 16) as usize],
            Spots::Listed { starts: &starts[..group.len()], offset: 0 },
        )?;
    }
    Ok(())
}

fn sweep_arrays(mover: &mut impl Mover, parts: &[Part], len: usize, stride: usize, arrays: Spots<'_>) -> Result<()> {
    let mut firsts = Vec::with_capacity(arrays.len());
    arrays.for_each(|at| firsts.push(at));
    if len >= LONG_RUN {
        for batch in firsts.into_iter().flat_map(|first| Spots::batches(first, stride, len)) {
            sweep(mover, parts, batch)?;
        }
        return Ok(());
    }
    let mut starts = Vec::with_capacity(BATCH.min(firsts.len() * len));
    for group in firsts.chunks(BATCH / len) {
        starts.clear();
        group.iter().for_each(|first| starts.extend((0..len).map(|index| (first + index * stride) as u32)));
        sweep(mover, parts, Spots::Listed { starts: &starts, offset: 0 })?;
    }
    Ok(())
}
