//! The latest versions of one key's row. All links take their baselines from here, so none keeps a copy.

use std::collections::VecDeque;
use std::sync::Arc;

use super::kernel::{BLOCK, Versions};
use crate::packet::replicate::format::row::Row;
use crate::typed::prefetch;

/// A history holds at most this many words, or else two versions.
const MAX_WORDS: usize = 1 << 16;

#[derive(Default)]
pub(super) struct History {
    /// A ring of `depth` places, each of `stride` words. `depth` is 0 or a power of two. A few more words
    /// follow, so that any version can be read in whole blocks.
    ring: Box<[u32]>,
    depth: u32,
    stride: u32,
    newest: u32,
    /// How many versions are kept.
    len: u32,
    /// The lanes of the newest version, and how many versions in a row have had them.
    lanes: Arc<[u32]>,
    alike: u32,
    /// The same for the versions before those, the newest first.
    earlier: VecDeque<(Arc<[u32]>, u32)>,
}

impl History {
    /// Returns the version that is `age` older than the newest, if it is still kept.
    #[inline(always)]
    pub fn row(&self, age: u32) -> Option<Row<'_>> {
        if age >= self.len {
            return None;
        }
        let lanes = if age < self.alike { &self.lanes } else { self.earlier_lanes(age - self.alike) };
        Some(Row { lanes, words: &self.ring[self.start(age) as usize..][..lanes.len()] })
    }

    /// Returns the versions of these rising ages, if they have the same lanes.
    #[inline(always)]
    pub fn alike(&self, ages: [u32; 3]) -> Option<Versions<'_>> {
        let starts = [self.start(ages[0]), self.start(ages[1]), self.start(ages[2])];
        (ages[2] < self.alike).then_some(Versions { lanes: &self.lanes, words: &self.ring, starts })
    }

    /// Starts to fetch the version of this age, or any other if it is not kept.
    #[inline(always)]
    pub fn prefetch(&self, age: u32) {
        prefetch(self.ring.as_ptr().wrapping_add(self.start(age) as usize));
    }

    #[inline(always)]
    fn start(&self, age: u32) -> u32 {
        (self.newest.wrapping_sub(age) & self.depth.wrapping_sub(1)).wrapping_mul(self.stride)
    }

    /// How many words the newest version has.
    #[inline(always)]
    pub fn width(&self) -> u32 {
        self.lanes.len() as u32
    }

    #[cold]
    fn earlier_lanes(&self, mut age: u32) -> &[u32] {
        let found =
            self.earlier.iter().find(|(_, versions)| age.checked_sub(*versions).map(|rest| age = rest).is_none());
        &found.expect("the lanes of each kept version are kept").0
    }

    /// Adds a version, unless it equals the newest. Returns whether it did. `shared` is the list of lanes that was
    /// last made for any key, which most rows of a table can share.
    pub fn push(&mut self, row: Row<'_>, shared: &mut Arc<[u32]>, wanted_depth: u32) -> bool {
        let is_alike = self.len > 0 && *self.lanes == *row.lanes;
        if is_alike && self.row(0).is_some_and(|newest| newest.words == row.words) {
            return false;
        }
        let widths = self.earlier.iter().map(|(lanes, _)| lanes.len());
        let widest = widths.fold(row.words.len().max(self.lanes.len()), usize::max);
        let is_short =
            self.len == self.depth && self.depth < wanted_depth && 2 * (self.depth * self.stride) as usize <= MAX_WORDS;
        if is_short || !(widest..=4 * widest).contains(&(self.stride as usize)) {
            self.resize(if is_short { (2 * self.depth).max(1) } else { self.depth }, widest);
        }
        if !is_alike {
            if **shared != *row.lanes {
                *shared = row.lanes.into();
            }
            let earlier = std::mem::replace(&mut self.lanes, Arc::clone(shared));
            if self.len > 0 {
                self.earlier.push_front((earlier, self.alike));
            }
            self.alike = 0;
        }
        self.newest = (self.newest + 1) & (self.depth - 1);
        (self.len, self.alike) = ((self.len + 1).min(self.depth), (self.alike + 1).min(self.depth));
        self.ring[self.newest as usize * self.stride as usize..][..row.words.len()].copy_from_slice(row.words);

        let mut newer = self.alike;
        self.earlier.retain(|(_, versions)| {
            newer += versions;
            newer - versions < self.len
        });
        true
    }

    /// Moves the versions to a ring of at most this depth.
    #[cold]
    fn resize(&mut self, depth: u32, stride: usize) {
        let depth = depth.min(1 << (MAX_WORDS / stride).max(2).ilog2());
        let (mut ring, len) = (vec![0; depth as usize * stride + BLOCK - 1], self.len.min(depth));
        for (place, age) in ring[..depth as usize * stride].chunks_exact_mut(stride).rev().zip(0..len) {
            let words = self.row(age).map_or(&[][..], |row| row.words);
            place[..words.len()].copy_from_slice(words);
        }
        (self.ring, self.depth, self.stride, self.newest, self.len) =
            (ring.into(), depth, stride as u32, depth - 1, len);
    }
}
