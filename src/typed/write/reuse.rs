//! Writes the blobs of a world, and compares live values with stored ones, in buffers that are used again.

use std::mem::swap;
use std::slice;

use super::{Serializer, own_bytes};
use crate::bytes::Bytes;
use crate::context::Context;
use crate::error::Result;
use crate::limits::Limits;
use crate::typed::Relayout;

/// The side buffers of a [`Serializer`], between two blobs.
#[derive(Default)]
pub(crate) struct Buffers {
    links: Vec<*mut u8>,
    frames: Vec<Vec<u8>>,
    /// The bits of each Bevy entity that was written with these buffers.
    #[cfg(feature = "bevy-0_20")]
    pub mentions: Vec<u64>,
}

// SAFETY: only the raw pointers in `links` are not `Send`. That vector is kept for its capacity and is emptied
// before each use, so no pointer in it is ever followed on another thread.
unsafe impl Send for Buffers {}

impl Serializer<'_> {
    /// Does what [`root`](Self::root) does, and allocates nothing if `buffers` has served for a like value.
    pub(crate) fn root_reusing<T: Relayout>(mut self, value: &T, buffers: &mut Buffers) -> Result<u64> {
        self.using(buffers, |out| out.boxed(value))?;
        self.finish()
    }

    /// Writes the blob of the `Vec<T>` whose `len` rows are those that `rows_of` finds in each of `parts`.
    pub(crate) fn root_of_parts<T: Relayout, P>(
        mut self,
        len: usize,
        parts: impl Iterator<Item = P>,
        rows_of: impl Fn(&P) -> &[T],
        buffers: &mut Buffers,
    ) -> Result<u64> {
        let mut parts = parts.filter(|part| !rows_of(part).is_empty());
        // SAFETY: the closure does what `Vec<T>::__write` does: `parts` writes exactly `len` rows, and the slot is
        // linked to them. A list is not flat, so `each` gives it 8 bytes in the innermost frame, as `link_list` needs.
        self.using(buffers, |out| unsafe {
            out.each::<Vec<T>>(1, |_, slot, out| {
                out.parts(len, &mut parts, &rows_of).map(|start| out.link_list(slot, start, len))
            })
        })?;
        self.finish()
    }

    /// Notes that an entity is being written. It is noted only if the blob is written with [`Buffers`].
    #[cfg(feature = "bevy-0_20")]
    #[inline]
    pub(crate) fn mention(&mut self, bits: u64) {
        if let Some(mentions) = &mut self.mentions {
            mentions.push(bits);
        }
    }

    /// Writes `len` rows side by side, and returns the position of the first. No part may be empty.
    fn parts<T: Relayout, P>(
        &mut self,
        len: usize,
        parts: &mut impl Iterator<Item = P>,
        rows_of: &impl Fn(&P) -> &[T],
    ) -> Result<usize> {
        // Such rows point to nothing and cannot fail, so each part is written directly after the one before.
        if const { (T::SHAPE.plain || T::SHAPE.castable) && T::SHAPE.stored.size > 0 } {
            let (start, mut written) = (self.rows::<T>(&[])?, 0);
            for part in parts {
                let rows = rows_of(&part);
                self.rows_directly(rows)?;
                written += rows.len();
            }
            assert!(written == len, "the rows were counted");
            return Ok(start);
        }
        let (mut part, mut next) = (parts.next(), 0);
        // SAFETY: the closure passes the slot and the serializer to `T::__write` and does nothing else with them.
        // `each` gives it a slot that meets that function's contract.
        unsafe {
            self.each::<T>(len, |index, slot, out| {
                let rows = rows_of(part.as_ref().expect("the rows were counted"));
                T::__write(&rows[next], slot, out).map_err(|error| error.in_row(index))?;
                next += 1;
                if next == rows.len() {
                    (part, next) = (parts.next(), 0);
                }
                Ok(())
            })
        }
    }

    /// Does what [`rows`](Self::rows) does, but makes no `Copier`, since that allocates.
    #[inline]
    fn rows_directly<T: Relayout>(&mut self, rows: &[T]) -> Result<usize> {
        if const { T::SHAPE.castable && T::SHAPE.dense } {
            return self.rows(rows);
        }
        // SAFETY: the closure passes the slot and the serializer to `T::__write` and does nothing else with them.
        // `each` gives it a slot that meets that function's contract.
        unsafe { self.each::<T>(rows.len(), |index, slot, out| T::__write(&rows[index], slot, out)) }
    }

    fn using<R>(&mut self, buffers: &mut Buffers, write: impl FnOnce(&mut Self) -> R) -> R {
        buffers.links.clear();
        swap(&mut self.links, &mut buffers.links);
        swap(&mut self.frames, &mut buffers.frames);
        #[cfg(feature = "bevy-0_20")]
        let _ = self.mentions.insert(std::mem::take(&mut buffers.mentions));
        let result = write(self);
        swap(&mut self.links, &mut buffers.links);
        swap(&mut self.frames, &mut buffers.frames);
        #[cfg(feature = "bevy-0_20")]
        let _ = std::mem::replace(&mut buffers.mentions, self.mentions.take().unwrap_or_default());
        result
    }
}

/// Tells whether live values would be stored as others are. So floats are compared by their bits, and skipped
/// fields are not compared. A value that cannot be stored differs from every other.
#[derive(Default)]
pub(crate) struct Probe {
    blobs: [Bytes; 2],
    buffers: Buffers,
}

impl Probe {
    /// Whether two live values are stored alike.
    pub fn are_alike<T: Relayout>(&mut self, values: [&T; 2], limits: Limits, context: &Context<'_>) -> bool {
        let Probe { blobs: [first, second], buffers } = self;
        let mut is_written = |value, blob| write(slice::from_ref(value), blob, buffers, limits, context).is_some();
        is_written(values[0], first) && is_written(values[1], second) && self.blobs[0][..] == self.blobs[1][..]
    }

    /// Calls `each` with the index of every row of `live` that differs from the row of `stored` at that index.
    /// `T` must not be recursive, since the comparison does not count the stack that it uses.
    ///
    /// # Safety
    /// `stored` must lie in a blob, so that its padding is initialised.
    #[inline]
    pub unsafe fn differing<T: Relayout>(
        &mut self,
        live: &[T],
        stored: &[T::Archived],
        limits: Limits,
        context: &Context<'_>,
        mut each: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the pointer and the size are those of `rows`, which are either a part of `stored` or were written
        // by a serializer. Both have every byte initialised, and an archived type has no interior mutability.
        let bytes = |rows: &[T::Archived]| unsafe { slice::from_raw_parts(rows.as_ptr().cast(), size_of_val(rows)) };
        let size = size_of::<T::Archived>();
        if size == 0 {
            return Ok(());
        } else if const { T::SHAPE.castable && T::SHAPE.dense } {
            return differing_bytes::<T>(own_bytes(live), bytes(stored), each);
        }
        let batch = (BATCH / size).max(1);
        for ((live, stored), first) in live.chunks(batch).zip(stored.chunks(batch)).zip((0..).step_by(batch)) {
            match write(live, &mut self.blobs[0], &mut self.buffers, limits, context) {
                Some(written) if const { T::SHAPE.stored.flat } => {
                    differing_bytes::<T>(bytes(written), bytes(stored), |index| each(first + index))?;
                }
                Some(written) => {
                    let pairs = written.iter().zip(stored).zip(first..);
                    pairs.filter(|((a, b), _)| T::__compare(a, b).is_ne()).try_for_each(|(_, index)| each(index))?;
                }
                None => {
                    for ((row, stored), index) in live.iter().zip(stored).zip(first..) {
                        let alone = write(slice::from_ref(row), &mut self.blobs[0], &mut self.buffers, limits, context);
                        if alone.is_none_or(|written| T::__compare(&written[0], stored).is_ne()) {
                            each(index)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// About how many bytes of rows are written for one comparison, so that they stay in the processor's cache.
const BATCH: usize = 8 << 10;

/// Calls `each` with the index of every stored row of `T` whose bytes differ between `a` and `b`.
#[inline]
fn differing_bytes<T: Relayout>(a: &[u8], b: &[u8], mut each: impl FnMut(usize) -> Result<()>) -> Result<()> {
    let size = size_of::<T::Archived>();
    // Most rows are equal, so a block of them is compared at once.
    let rows = (512 / size).max(1);
    for (block, (a, b)) in a.chunks(rows * size).zip(b.chunks(rows * size)).enumerate() {
        if a != b {
            for (row, (a, b)) in a.chunks_exact(size).zip(b.chunks_exact(size)).enumerate() {
                if a != b {
                    each(block * rows + row)?;
                }
            }
        }
    }
    Ok(())
}

/// Overwrites `blob` with some rows, and returns their stored form, or `None` if they cannot be stored.
#[inline]
fn write<'b, T: Relayout>(
    rows: &[T],
    blob: &'b mut Bytes,
    buffers: &mut Buffers,
    limits: Limits,
    context: &Context<'_>,
) -> Option<&'b [T::Archived]> {
    blob.truncate(0);
    blob.reserve(1).ok()?;
    let mut out = Serializer::new(blob, None, limits, context);
    let written = out.using(buffers, |out| out.rows_directly(rows));
    #[cfg(feature = "bevy-0_20")]
    buffers.mentions.clear();
    let start = written.and_then(|start| out.commit().map(|()| start)).ok()?;
    drop(out);
    // SAFETY: `rows_directly` wrote that many valid values at the position `start`, which is also their index, since the buffer
    // started empty and has no sink. Both the buffer and `start` are aligned, and the result borrows the buffer.
    Some(unsafe { slice::from_raw_parts(blob.as_ptr().add(start).cast(), rows.len()) })
}
