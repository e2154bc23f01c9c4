//! Writes a blob in one pass over the value.
//!
//! In a blob, the data behind a pointer comes before the pointer. So rows that hold pointers are first written to a
//! side buffer, called a *frame*, while the data that they point to goes to the output. Then their pointers are
//! made relative, and the frame is appended. The result is what rkyv's two-pass writer gives, but each value is
//! read only once, so an adapter runs only once.
//!
//! A *slot* is the place that one stored value is written to. A *claim* is a range at the end of the output that
//! has been reserved, and must be initialised before the next one is made. A *flat* type holds no pointer.

mod keys;
mod output;
#[cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]
pub mod reuse;
#[cfg(feature = "packet")]
pub mod scratch;
mod slices;
mod sort;

use std::slice;

use output::BLOCK;

use super::copier::Copier;
use super::cost::{memory_of, work_of};
use super::memory::{AHEAD, copy_short};
use super::relayout::Relayout;
use crate::bytes::{Bytes, allocate};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::limits::{Limits, over_budget, too_big, too_deep};
use crate::stack::{Pass, Room, SMALL};
use crate::stored::text::{MAX_INLINE, MAX_LONG, inline_slot, long_slot_head};

/// Takes the bytes of a blob, piece by piece.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// The state of writing one blob.
//
// Invariant: between claims, the first `len` bytes of `out` are initialised. Unless `room` is 0, `out` has a
// capacity of at least `room + ALIGN` bytes. An error may leave a claim uninitialised, so every error ends the
// blob, and nothing is committed after one.
pub struct Serializer<'a> {
    out: &'a mut Bytes,
    /// The start of `out`, which is taken again after each other use of it.
    start: *mut u8,
    len: usize,
    room: usize,
    /// Adding this to an index of `out`, with wrapping, gives a position in the blob.
    bias: usize,
    sink: Option<Sink<'a>>,
    checksum: Option<&'a mut crc32fast::Hasher>,
    /// The index of the first byte of `out` that the checksum lacks.
    summed: usize,
    /// The addresses of the pointers in the open frames. Until its frame is appended, each pointer holds the
    /// absolute position of its target.
    links: Vec<*mut u8>,
    frames: Vec<Vec<u8>>,
    /// The entities that have been written, if anyone asks for them.
    #[cfg(feature = "bevy-0_20")]
    mentions: Option<Vec<u64>>,
    levels: u32,
    key_nesting: u32,
    /// Whether the value being written is a key of a set or map, or a part of one.
    in_key: bool,
    cost: u64,
    /// The part of the cost that is for bytes that were copied as they are. It cannot overflow, so it is quick to count.
    copied: u64,
    limits: Limits,
    context: &'a Context<'a>,
    stack: Room,
}

impl Pass for Serializer<'_> {
    #[inline(always)]
    fn room(&self) -> &Room {
        &self.stack
    }
}

impl<'a> Serializer<'a> {
    /// Starts a blob at the end of `out`, which is aligned. With a sink, `out` is only a buffer.
    #[inline]
    pub(crate) fn new(out: &'a mut Bytes, sink: Option<Sink<'a>>, limits: Limits, context: &'a Context<'a>) -> Self {
        let mut serializer = Serializer {
            start: out.start(),
            len: out.len(),
            checksum: None,
            summed: out.len(),
            room: 0,
            bias: out.len().wrapping_neg(),
            out,
            sink,
            links: Vec::new(),
            frames: Vec::new(),
            #[cfg(feature = "bevy-0_20")]
            mentions: None,
            levels: limits.depth.saturating_add(1),
            key_nesting: 0,
            in_key: false,
            cost: 0,
            copied: 0,
            limits,
            context,
            stack: Room::new(),
        };
        serializer.measure_room();
        serializer
    }

    /// Has every byte of the blob added to `checksum`, if there is one.
    #[inline]
    pub(crate) fn summing(mut self, checksum: Option<&'a mut crc32fast::Hasher>) -> Self {
        self.checksum = checksum;
        self.measure_room();
        self
    }

    /// Writes the whole blob. Returns what loading it costs against the memory limit.
    pub(crate) fn root<T: Relayout>(mut self, value: &T) -> Result<u64> {
        self.boxed(value)?;
        self.finish()
    }

    /// Ends a blob whose root has been written.
    fn finish(mut self) -> Result<u64> {
        self.charge(self.copied);
        let budget = self.limits.budget(self.position());
        if self.cost > budget {
            return Err(over_budget(budget));
        }
        self.commit()?;
        Ok(self.cost)
    }

    /// Returns the context that the caller passed to the save.
    #[inline]
    pub fn context(&self) -> &'a Context<'a> {
        self.context
    }

    /// Writes a field, and adds its name to the path of any error.
    ///
    /// # Safety
    /// The contract is that of [`Relayout::__write`] for `T`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn field<T: Relayout>(&mut self, value: &T, slot: *mut u8, name: &str) -> Result<()> {
        // SAFETY: the caller's contract.
        match unsafe { T::__write(value, slot, self) } {
            Ok(()) => Ok(()),
            Err(error) => Err(error.in_field(name)),
        }
    }

    /// Counts memory that a load of this blob will allocate.
    #[inline]
    pub(crate) fn charge(&mut self, bytes: u64) {
        self.cost = self.cost.saturating_add(bytes);
    }

    /// Writes the value behind a pointer, and returns its position.
    #[inline]
    pub(crate) fn boxed<T: Relayout>(&mut self, value: &T) -> Result<usize> {
        // SAFETY: the closure passes the slot and the serializer to `T::__write` and does nothing else. `each`
        // gives it a slot that meets that function's contract.
        unsafe { self.each::<T>(1, |_, slot, out| T::__write(value, slot, out)) }
    }

    /// Writes the rows behind a pointer, and returns the position of the first.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn rows<T: Relayout>(&mut self, rows: &[T]) -> Result<usize> {
        // Room in the output shows that the rows are within the limit on size.
        if const { T::SHAPE.castable && T::SHAPE.dense && T::SHAPE.stored.empties == 0 }
            && self.levels > 0
            && let Some((claim, start)) = self.try_claim(size_of_val(rows), align_of::<T::Archived>())
        {
            self.copied = self.copied.wrapping_add(size_of_val(rows) as u64);
            // SAFETY: the claim is writable for the bytes of the rows. The output is borrowed mutably, so they do not
            // overlap it.
            unsafe { copy_short(own_bytes(rows).as_ptr(), claim, size_of_val(rows)) };
            return Ok(start);
        }
        self.any_rows(rows)
    }

    fn any_rows<T: Relayout>(&mut self, rows: &[T]) -> Result<usize> {
        if const { T::SHAPE.castable && T::SHAPE.dense } {
            self.admit::<T>(rows.len())?;
            let start = self.align(align_of::<T::Archived>())?;
            self.put(own_bytes(rows))?;
            return Ok(start);
        }
        if const { T::SHAPE.plain }
            && Copier::pays(size_of_val(rows))
            && let Some(copier) = Copier::for_saving(T::SHAPE)
        {
            self.admit::<T>(rows.len())?;
            let start = self.align(align_of::<T::Archived>())?;
            // SAFETY: the copier was made for saving `T`, and the pointer and length are those of a slice of `T`.
            // A dense type of its stored size has no padding in memory either.
            unsafe {
                let is_initialised = const { T::SHAPE.dense && size_of::<T>() == size_of::<T::Archived>() };
                self.copy_rows(&copier, rows.as_ptr().cast(), rows.len(), is_initialised)?;
            }
            return Ok(start);
        }
        // SAFETY: the closure passes the slot and the serializer to `T::__write` and does nothing else with them.
        // `each` gives it a slot that meets that function's contract.
        unsafe {
            self.each::<T>(rows.len(), |index, slot, out| {
                T::__write(&rows[index], slot, out).map_err(|error| error.in_row(index))
            })
        }
    }

    /// Writes `len` values of `T` behind a pointer, and returns the position of the first. It calls `write` with
    /// the index of each value, and a slot that meets the contract of [`Relayout::__write`] for `T`.
    ///
    /// # Safety
    /// `write` must do to its slot and to the serializer only what `T::__write` may do. Unless it fails, it must
    /// leave a valid `T::Archived` in the slot.
    #[inline]
    pub(crate) unsafe fn each<T: Relayout>(
        &mut self,
        len: usize,
        write: impl FnMut(usize, *mut u8, &mut Self) -> Result<()>,
    ) -> Result<usize> {
        if const { T::SHAPE.stored.flat && T::SHAPE.frames.borrowing <= SMALL } {
            // SAFETY: `write_each` has the same contract as this function.
            return unsafe { self.write_each::<T>(len, write) };
        }
        // SAFETY: `write_each` has the same contract as this function.
        self.descend(T::SHAPE.frames.borrowing, |out| unsafe { out.write_each::<T>(len, write) })
    }

    /// # Safety
    /// The contract is that of [`each`](Self::each).
    #[inline]
    unsafe fn write_each<T: Relayout>(
        &mut self,
        len: usize,
        mut write: impl FnMut(usize, *mut u8, &mut Self) -> Result<()>,
    ) -> Result<usize> {
        let size = size_of::<T::Archived>();
        let total = self.admit::<T>(len)?;
        let mut fill = |out: &mut Self, index: usize, slot: *mut u8| {
            // SAFETY: both calls below pass a slot of `size` writable bytes, inside a claim or a frame.
            unsafe { slot.write_bytes(0, size) };
            write(index, slot, out)
        };

        if const { T::SHAPE.stored.flat } {
            let start = self.align(align_of::<T::Archived>())?;
            if total > BLOCK {
                self.expect(total)?;
            }
            let mut done = 0;
            while done < len {
                let count = if total <= BLOCK { len } else { self.rows_at_once(size, len - done) };
                // Writing a flat type makes no claim, so the buffer cannot move while this claim is filled.
                let claim = self.claim(count * size)?;
                for index in 0..count {
                    fill(self, done + index, claim.wrapping_add(index * size))?;
                }
                done += count;
            }
            return Ok(start);
        }

        if len == 0 {
            return self.align(align_of::<T::Archived>());
        }
        let mut frame = self.frames.pop().unwrap_or_default();
        if frame.capacity() < total {
            frame = allocate(total)?;
        }
        let (staged, first_link) = (frame.as_mut_ptr(), self.links.len());
        self.links.reserve(len);
        self.levels -= const { T::SHAPE.stored.levels() };
        for index in 0..len {
            fill(self, index, staged.wrapping_add(index * size))?;
        }
        self.levels += const { T::SHAPE.stored.levels() };
        // SAFETY: the loop zeroed and wrote all `total` bytes at `staged`. Each inner frame removed its own links
        // when it was appended, so the links from `first_link` on all lie in this frame.
        let start = unsafe { self.append_frame(staged, total, align_of::<T::Archived>(), first_link)? };
        self.frames.push(frame);
        Ok(start)
    }

    /// Checks the limits for `len` values behind a pointer, and returns their stored size.
    #[inline(always)]
    fn admit<T: Relayout>(&mut self, len: usize) -> Result<usize> {
        if self.levels < const { T::SHAPE.stored.levels() } {
            return Err(too_deep(self.limits.depth));
        }
        let total = len.saturating_mul(size_of::<T::Archived>());
        if total > self.limits.manager_bytes {
            return Err(too_big(self.limits.manager_bytes));
        }
        self.charge(memory_of::<T>(len));
        if const { T::SHAPE.stored.empties != 0 } {
            // Values of no size pass every size limit, so their number is checked before a loop runs over them.
            let (work, budget) = (work_of::<T>(len), self.limits.budget(self.limits.manager_bytes));
            if work > budget || u32::try_from(len).is_err() {
                return Err(over_budget(self.limits.budget(total)));
            }
            self.charge(work);
        }
        Ok(total)
    }

    /// # Safety
    /// `staged` must point to `total` initialised, writable bytes outside the output. Each link from `first_link`
    /// on must be the address of 4 of those bytes.
    unsafe fn append_frame(&mut self, staged: *mut u8, total: usize, align: usize, first_link: usize) -> Result<usize> {
        let start = self.align(align)?;
        for link in self.links.drain(first_link..) {
            let position = start + (link.addr() - staged.addr());
            let link = link.cast::<u32>();
            // SAFETY: the caller promises that the link is the address of 4 initialised, writable bytes. Neither
            // access needs alignment.
            unsafe { link.write_unaligned(link.read_unaligned().wrapping_sub(position as u32)) };
        }
        // SAFETY: the caller promises `total` initialised bytes at `staged`. They are outside the output, so `put`
        // does not change them.
        self.put(unsafe { slice::from_raw_parts(staged, total) })?;
        Ok(start)
    }

    /// # Safety
    /// `copier` must come from [`Copier::for_saving`], and `rows` must point to `len` values of its type.
    /// `is_initialised` may be true only if that type has no padding in either layout.
    unsafe fn copy_rows(&mut self, copier: &Copier, rows: *const u8, len: usize, is_initialised: bool) -> Result<()> {
        self.expect(len * copier.target_size())?;
        let mut done = 0;
        while done < len {
            let count = self.rows_at_once(copier.target_size(), len - done);
            let claim = self.claim(count * copier.target_size())?;
            // SAFETY: the caller promises `len` source rows, of which at least `count` remain after `done`. The
            // claim is room for `count` target rows in the output, which they cannot overlap. A saving copier
            // writes every byte of a row, so the claim is initialised afterwards.
            // `load` also needs initialised source bytes, which the caller promises with `is_initialised`.
            unsafe {
                let rows = rows.wrapping_add(done * copier.source_size());
                if is_initialised { copier.load(rows, claim, count) } else { copier.copy(rows, claim, count) }
            }
            done += count;
        }
        Ok(())
    }

    /// Points `slot` at the position `target`.
    ///
    /// # Safety
    /// `slot` must point to 4 writable bytes in the innermost frame. The slot of a type that is not flat is there.
    #[inline]
    pub(crate) unsafe fn link(&mut self, slot: *mut u8, target: usize) {
        // SAFETY: the caller promises 4 writable bytes, and this write needs no alignment.
        unsafe { slot.cast::<u32>().write_unaligned(target as u32) };
        self.links.push(slot);
    }

    /// # Safety
    /// `slot` must point to 8 writable bytes in the innermost frame, and `len` rows must have been written at
    /// `start`.
    #[inline]
    pub(crate) unsafe fn link_list(&mut self, slot: *mut u8, start: usize, len: usize) {
        // SAFETY: the caller promises 8 writable bytes in the innermost frame. `link` takes the first four, and the
        // length takes the rest. The number of rows fits in a `u32`: they lie in a blob of less than 2 GiB, or they
        // have no size and `admit` has checked it.
        unsafe {
            self.link(slot, start);
            slot.add(4).cast::<u32>().write_unaligned(len as u32);
        }
    }

    /// # Safety
    /// `slot` must point to 8 writable bytes in the innermost frame.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) unsafe fn text(&mut self, slot: *mut u8, text: &str) -> Result<()> {
        let len = text.len();
        self.copied = self.copied.wrapping_add(len as u64);
        if len <= MAX_INLINE {
            // SAFETY: the caller promises 8 writable bytes, and this write needs no alignment.
            unsafe { slot.cast::<u64>().write_unaligned(inline_slot(text.as_bytes())) };
            return Ok(());
        }
        let (head, start) = match if len <= 32 { self.try_claim(len, 1) } else { None } {
            Some((claim, start)) => {
                // SAFETY: the claim is writable for `len` bytes, and the text cannot overlap the output, which is
                // borrowed mutably. Each move takes 8 bytes that end at or before `len`, which is more than 8. The
                // four cover any text of up to 32 bytes, with no branch on its length.
                unsafe {
                    let word = |at: usize| claim.add(at).copy_from_nonoverlapping(text.as_ptr().add(at), 8);
                    word(0);
                    word(8.min(len - 8));
                    word(16.min(len - 8));
                    word(len - 8);
                }
                (long_slot_head(len as u32), start)
            }
            None => (long_slot_head(len as u32), self.long_text(text)?),
        };
        // The format counts a string's offset from the start of its slot, which is 4 bytes before the link. Adding
        // 4 to the target makes up for that.
        // SAFETY: the caller promises 8 writable bytes in the innermost frame. The length takes the first four, and
        // `link` takes the rest.
        unsafe {
            slot.cast::<u32>().write_unaligned(head);
            self.link(slot.add(4), start + 4);
        }
        Ok(())
    }

    /// Writes text that is not inline, and returns its position.
    #[inline(never)]
    fn long_text(&mut self, text: &str) -> Result<usize> {
        if text.len() > MAX_LONG {
            return Err(Error::limit("a string must be shorter than 1 GiB"));
        }
        let start = self.position();
        self.put(text.as_bytes()).map(|()| start)
    }

    /// Runs `write`, which writes a key of a set or map.
    #[inline(always)]
    pub(crate) fn key(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outer = std::mem::replace(&mut self.in_key, true);
        let written = write(self);
        self.in_key = outer;
        written
    }

    /// Whether the value being written is a key of a set or map, or a part of one.
    #[inline]
    pub(crate) fn is_in_key(&self) -> bool {
        self.in_key
    }

    /// Writes some values, and returns them in their stored form. The buffer must be empty and have no sink.
    pub(crate) fn into_archived<'v, T: Relayout>(
        mut self,
        len: usize,
        value: impl Fn(usize) -> &'v T,
    ) -> Result<&'a [T::Archived]> {
        assert!(self.len == 0 && self.sink.is_none());
        // SAFETY: the closure passes the slot and the serializer to `T::__write` and does nothing else with them.
        // `each` gives it a slot that meets that function's contract.
        let start = unsafe {
            self.each::<T>(len, |index, slot, out| {
                if const { !T::SHAPE.stored.flat } && index + AHEAD < len {
                    T::__prefetch(value(index + AHEAD));
                }
                T::__write(value(index), slot, out)
            })?
        };
        self.commit()?;
        // SAFETY: `each` wrote `len` valid values at the position `start`, which is also their index, since the
        // buffer started empty and has no sink. Both the buffer and `start` are aligned. The serializer is
        // consumed, so nothing changes the buffer during `'a`.
        Ok(unsafe { slice::from_raw_parts(self.out.as_ptr().add(start).cast(), len) })
    }
}

/// Returns the bytes of rows whose stored form is the same as their form in memory.
#[inline(always)]
fn own_bytes<T: Relayout>(rows: &[T]) -> &[u8] {
    assert!(const { T::SHAPE.castable && T::SHAPE.dense });
    // SAFETY: the pointer and size are those of `rows`. A castable, dense type has no padding and no cell,
    // so all its bytes are initialised, and none can change while it is borrowed.
    unsafe { slice::from_raw_parts(rows.as_ptr().cast(), size_of_val(rows)) }
}
