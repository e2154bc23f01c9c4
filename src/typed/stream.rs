//! Loads a blob that is one large list of flat rows in a single pass. Each block of rows is read, added to the
//! checksum, validated and put in its place while it is in the cache.
//!
//! The checksum is known only at the end, so the pass runs none of the user's code. It gives no reason when it fails.
//! The caller then loads the blob in the ordinary way, which finds the error.

use std::mem::needs_drop;
use std::slice;

use crc32fast::Hasher;

use super::check::{access, are_valid_rows};
use super::copier::Copier;
use super::fill::MakerInput;
use super::frames::with_room_for;
use super::read::Reader;
use super::relayout::Relayout;
use super::shape::Shape;
use super::source::{Checksums, Source, steps};
use crate::bytes::{ALIGN, Bytes, Prefault, SHARE, Shared, share};
use crate::context::Context;
use crate::stored::Measure;

/// The size of a block in bytes, measured in the layout whose rows are larger. A block fits in the second-level cache
/// in both layouts at once.
const BLOCK: usize = 128 << 10;

/// The size of a stored list, which is a relative pointer and a length.
const LIST: usize = 8;

/// A blob whose root is a list, and of which nothing has been checked.
pub(crate) struct Stream<'a> {
    /// If this is in memory, it is aligned as a blob is.
    pub source: Source<'a>,
    pub len: usize,
    /// The checksum that the blob must have, if that is still to be checked.
    pub checksum: Option<u32>,
    pub threads: usize,
    /// Says whether the source is still what it was. It is called after the last byte has been read.
    pub is_unchanged: &'a (dyn Fn() -> bool + Sync),
}

/// A [`Stream`] whose rows have been found. They start at the start of the blob.
pub(crate) struct StoredRows<'a> {
    stream: &'a Stream<'a>,
    /// The size of a row, which is not 0.
    size: usize,
    pub len: usize,
    /// The checksum of the bytes after the rows.
    tail: Hasher,
}

/// Turns a block of stored rows into native ones, given the bytes, the place for the native rows, and their number.
/// It returns false if it cannot.
pub(crate) type Convert<'a> = &'a (dyn Fn(&[u8], *mut u8, usize) -> bool + Sync);

/// Initialises this many native rows of the given shape at an address, or returns false.
pub(crate) type FillRows<'a> = &'a dyn Fn(&'static Shape, *mut u8) -> bool;

/// The rows of a list that is loaded in one pass. A list type [collects](RowSupply::collect) them.
pub struct RowSupply<'a> {
    rows: &'a StoredRows<'a>,
    reader: &'a Reader<'a>,
    /// What makes the rows, if their layout has changed.
    upgrade: Option<FillRows<'a>>,
}

impl Stream<'_> {
    /// A smaller blob stays in the cache from one pass to the next, so it gains nothing.
    pub const MIN_LEN: usize = 1 << 20;

    /// Finds rows of this measure. Returns `None` unless they are flat, and lie where a writer puts them.
    pub fn rows(&self, row: Measure) -> Option<StoredRows<'_>> {
        let root = self.len.checked_sub(LIST).filter(|root| root.is_multiple_of(4))?;
        let (start, mut buffer) = (root.checked_sub(ALIGN)?, Bytes::new());
        let last = self.source.skip(start).first(ALIGN + LIST, &mut buffer)?;
        let (pointer, len) = last.last_chunk::<LIST>()?.split_first_chunk()?;
        let len = usize::try_from(u32::from_le_bytes(len.try_into().ok()?)).ok()?;
        let end = len.checked_mul(row.size).filter(|&end| end <= root)?;
        let first = root.checked_add_signed(i32::from_le_bytes(*pointer).try_into().ok()?)?;
        let mut tail = Hasher::new();
        tail.update(last.get(end.checked_sub(start)?..)?);
        let is_simple = first == 0 && row.flat && row.size > 0 && row.empties == 0;
        is_simple.then_some(StoredRows { stream: self, size: row.size, len, tail })
    }

    /// Loads a list whose rows have not changed.
    ///
    /// # Safety
    /// `T` must have the digest of the blob. Reading a `T` must run none of the user's code.
    pub unsafe fn load<T: Relayout>(&self, row: Measure, depth: u32, budget: u64) -> Option<T> {
        // A list with no rows counts against the depth limit as any other does.
        let mut empty = Bytes::new();
        let found = access::<T>(empty.extend_zeroed(LIST).ok()?, depth, budget).ok()?;
        let budget = found.budget.checked_sub(found.memory)?;
        let context = Context::default();
        T::__from_rows(&RowSupply { rows: &self.rows(row)?, reader: &Reader::new(&context, budget), upgrade: None })
    }
}

impl StoredRows<'_> {
    /// Passes every block to `convert`, and returns whether all of them converted and the blob is sound. Each block
    /// is aligned as a blob is. If `is_verbatim`, it is copied to its place first, and `convert` is shown the copy.
    ///
    /// # Safety
    /// `to` must be writable room for `self.len` rows of `to_size` bytes, which nothing else uses during the call. If
    /// `is_verbatim`, then `to_size` must be the stored size, and `convert` must write nothing. The blocks are then
    /// aligned only as `to` is.
    pub unsafe fn pump(&self, to: *mut u8, to_size: usize, is_verbatim: bool, convert: Convert<'_>) -> bool {
        let Stream { source, checksum, threads, is_unchanged, .. } = *self.stream;
        let (size, to, checksums) = (self.size, Shared::new(to), Checksums::default());
        let aligning = ALIGN >> size.trailing_zeros().min(ALIGN.ilog2());
        let block = (BLOCK / size.max(to_size)).max(1).next_multiple_of(aligning);
        let is_done = share(threads, self.len, block * (SHARE / BLOCK), &|part| {
            let (mut hasher, mut buffer) = (Hasher::new(), Bytes::new());
            let mut pages = Prefault::new(to.at(part.start * to_size), part.len() * to_size);
            let is_done = steps(part.clone(), block).all(|rows| {
                let (source, count) = (source.skip(rows.start * size), rows.len() * size);
                let place = to.at(rows.start * to_size);
                // SAFETY: the part lies in the caller's room, and no other call is given it. Nothing has been written
                // to it from these rows on.
                unsafe { pages.reach((rows.end - part.start) * to_size) };
                // Bytes in memory are hashed before they are copied, which brings them into the cache for the copy.
                let is_read_in_place = is_verbatim && matches!(source, Source::File(..));
                // SAFETY: this is called only if `is_verbatim`, so `count` bytes at `place` are the room for these
                // rows, which only this thread uses. It is called once, and `convert` does not write.
                let copy = || unsafe { copied(source, place, count) };
                let Some(stored) = (if is_read_in_place { copy() } else { source.first(count, &mut buffer) }) else {
                    return false;
                };
                if checksum.is_some() {
                    hasher.update(stored);
                }
                let stored = if is_verbatim && !is_read_in_place { copy() } else { Some(stored) };
                stored.is_some_and(|stored| convert(stored, place, rows.len()))
            });
            checksums.add(part.start, hasher);
            is_done
        });
        checksums.add(self.len, self.tail.clone());
        is_done && checksum.is_none_or(|expected| checksums.total() == expected) && is_unchanged()
    }

    /// Initialises `self.len` rows at `to` from stored rows of the same type, or returns false.
    ///
    /// # Safety
    /// The stored rows must have the layout of `T`, and reading one must run none of the user's code. `to` must be
    /// aligned, writable room for `self.len` values of `T`, which nothing else uses during the call.
    unsafe fn read<T: Relayout>(&self, to: *mut u8) -> bool {
        // The stored rows are validated in their new place, so that must be aligned for them too.
        let is_verbatim = T::SHAPE.castable && to.addr().is_multiple_of(align_of::<T::Archived>());
        let copier = if T::SHAPE.plain && !is_verbatim { Copier::for_loading(T::SHAPE) } else { None };
        let convert = |stored: &[u8], place: *mut u8, len: usize| {
            if !are_valid_rows::<T>(stored, len) {
                return false;
            }
            if is_verbatim {
                return true;
            }
            if let Some(copier) = &copier {
                // SAFETY: `pump` gives `len` initialised stored rows, and room for as many native ones elsewhere. The
                // copier writes every number of a row, which is all that a plain type needs.
                unsafe { copier.load(stored.as_ptr(), place, len) };
                return true;
            }
            let context = Context::default();
            let reader = Reader::new(&context, 0);
            let input = MakerInput { stored: Some((stored.as_ptr(), self.size)), ..MakerInput::new(&reader) };
            // SAFETY: `pump` gives aligned room for `len` values of `T`, and as many stored ones were just validated.
            let fill = || unsafe { input.fill(T::SHAPE.read, T::SHAPE.id, place, size_of::<T>(), len) };
            with_room_for::<T, _>(fill).flatten().is_ok()
        };
        // SAFETY: the caller promises the room. A castable type has its stored size and its valid bytes, and `convert`
        // writes nothing for it.
        unsafe { self.pump(to, size_of::<T>(), is_verbatim, &convert) }
    }
}

/// Copies the first `count` bytes of a source to `place`, and returns the copy.
///
/// # Safety
/// `place` must be writable for `count` bytes, which nothing else uses while the result lives.
unsafe fn copied<'a>(source: Source<'_>, place: *mut u8, count: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller promises the room, and `MaybeUninit` bytes need no alignment and no content.
    let room = unsafe { slice::from_raw_parts_mut(place.cast(), count) };
    source.copy_to(room).ok()?;
    // SAFETY: `copy_to` has succeeded, so it has initialised all of `room`.
    Some(unsafe { room.assume_init_ref() })
}

impl<'a> RowSupply<'a> {
    /// # Safety
    /// When `upgrade` is given a shape and aligned room for `rows.len` values of it, and returns true, it must have
    /// initialised them all.
    pub(crate) unsafe fn upgrading(rows: &'a StoredRows<'a>, reader: &'a Reader<'a>, upgrade: FillRows<'a>) -> Self {
        RowSupply { rows, reader, upgrade: Some(upgrade) }
    }

    /// Returns the state of the load that these rows belong to.
    #[inline]
    pub(crate) fn reader(&self) -> &'a Reader<'a> {
        self.reader
    }

    /// Returns the rows, or `None` if the list has to be loaded in the ordinary way.
    ///
    /// # Safety
    /// `T` must be the row type of the list that was given this supply.
    #[inline]
    pub(crate) unsafe fn collect<T: Relayout>(&self) -> Option<Vec<T>> {
        // Rows with nothing to drop can be abandoned at any point.
        if const { !T::SHAPE.stored.flat || needs_drop::<T>() } {
            return None;
        }
        let mut list = self.reader.allocate::<T>(self.rows.len).ok()?;
        let to = list.as_mut_ptr().cast();
        // SAFETY: `list` is new, aligned room for all the rows. A supply with no upgrade comes from `Stream::load`,
        // whose caller promises that the list has the stored digest and reads with none of the user's code, so the
        // same is true of `T`. Either way of filling has initialised every row if it returns true.
        unsafe {
            let is_filled = match self.upgrade {
                Some(upgrade) => upgrade(T::SHAPE, to),
                None => self.rows.read::<T>(to),
            };
            is_filled.then(|| list.set_len(self.rows.len))?;
        }
        Some(list)
    }
}
