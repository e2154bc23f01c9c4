//! Writes a blob in one pass over the value.
//!
//! Children precede their parents. Rows that hold pointers are therefore staged in a frame while
//! their children go out, and are appended afterwards with their pointers mended. The bytes are
//! those of rkyv's two-pass writer; one pass reads each value once, so an adapter runs once.

#[cfg(feature = "packet")]
pub mod scratch;
#[cfg(any(feature = "bevy-0_20", feature = "hecs-0_11"))]
mod slices;

use std::{ptr, slice};

use super::copier::Copier;
use super::cost::{memory_of, work_of};
use super::relayout::Relayout;
use crate::bytes::{ALIGN, Bytes, allocate};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::limits::{Limits, over_budget, too_big, too_deep};
use crate::stack::{Pass, Room, SMALL};
use crate::stored::text::{MAX_INLINE, MAX_LONG, inline_slot, long_slot_head};

/// Takes the bytes of a blob, piece by piece.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// How much is written before it is handed to a sink.
const CHUNK: usize = 256 << 10;
/// How deep keys may hold collections with keys. Each level writes its keys twice.
const MAX_KEY_NESTING: u32 = 16;

/// The state of writing one blob.
//
// Invariant: between claims, the first `len` bytes of `out` are initialised, and `out` has room
// for `room + ALIGN` bytes unless `room` is 0. An error may break the first part, so nothing is
// committed after one: every error ends the blob.
pub struct Serializer<'a> {
    out: &'a mut Bytes,
    len: usize,
    room: usize,
    /// Added to an index of `out`, wrapping, it gives a position in the blob.
    bias: usize,
    sink: Option<Sink<'a>>,
    /// The pointers in the open frames. Each holds the position of its target for now.
    links: Vec<*mut u8>,
    frames: Vec<Vec<u8>>,
    levels: u32,
    key_nesting: u32,
    cost: u64,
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
            len: out.len(),
            room: 0,
            bias: out.len().wrapping_neg(),
            out,
            sink,
            links: Vec::new(),
            frames: Vec::new(),
            levels: limits.depth.saturating_add(1),
            key_nesting: 0,
            cost: 0,
            limits,
            context,
            stack: Room::new(),
        };
        serializer.measure_room();
        serializer
    }

    /// Writes the whole blob. Returns what loading it costs against the memory limit.
    pub(crate) fn root<T: Relayout>(mut self, value: &T) -> Result<u64> {
        self.boxed(value)?;
        self.finish()
    }

    /// Ends a blob whose root has been written.
    fn finish(mut self) -> Result<u64> {
        let budget = self.limits.budget(self.position());
        if self.cost > budget {
            return Err(over_budget(budget));
        }
        self.commit()?;
        Ok(self.cost)
    }

    /// What the caller lent.
    #[inline]
    pub fn context(&self) -> &'a Context<'a> {
        self.context
    }

    /// Writes a field.
    ///
    /// # Safety
    /// That of [`Relayout::__write`].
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

    /// Writes one value out of line, and returns its position.
    #[inline]
    pub(crate) fn boxed<T: Relayout>(&mut self, value: &T) -> Result<usize> {
        // SAFETY: the slot is for a `T`.
        unsafe { self.each::<T>(1, |_, slot, out| T::__write(value, slot, out)) }
    }

    /// Writes rows out of line, and returns the position of the first.
    #[inline]
    pub(crate) fn rows<T: Relayout>(&mut self, rows: &[T]) -> Result<usize> {
        if const { T::SHAPE.exact && T::SHAPE.dense } {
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
            // SAFETY: the copier was made for these rows.
            unsafe { self.copy_rows(&copier, rows.as_ptr().cast(), rows.len())? };
            return Ok(start);
        }
        // SAFETY: the slot is for a `T`.
        unsafe {
            self.each::<T>(rows.len(), |index, slot, out| {
                T::__write(&rows[index], slot, out).map_err(|error| error.in_row(index))
            })
        }
    }

    /// Writes `len` values of `T` out of line, and returns the position of the first.
    ///
    /// # Safety
    /// `write` treats its slot and the serializer as [`Relayout::__write`] of `T` must.
    #[inline]
    pub(crate) unsafe fn each<T: Relayout>(
        &mut self,
        len: usize,
        write: impl FnMut(usize, *mut u8, &mut Self) -> Result<()>,
    ) -> Result<usize> {
        if const { T::SHAPE.stored.flat && T::SHAPE.frames.borrowing <= SMALL } {
            // SAFETY: the caller vouches for `write`.
            return unsafe { self.write_each::<T>(len, write) };
        }
        // SAFETY: the caller vouches for `write`.
        self.descend(T::SHAPE.frames.borrowing, |out| unsafe { out.write_each::<T>(len, write) })
    }

    /// # Safety
    /// That of [`each`](Self::each).
    #[inline]
    unsafe fn write_each<T: Relayout>(
        &mut self,
        len: usize,
        mut write: impl FnMut(usize, *mut u8, &mut Self) -> Result<()>,
    ) -> Result<usize> {
        let size = size_of::<T::Archived>();
        let total = self.admit::<T>(len)?;
        let mut fill = |out: &mut Self, index: usize, slot: *mut u8| {
            // SAFETY: both callers below pass `size` bytes of their claim or frame.
            unsafe { slot.write_bytes(0, size) };
            write(index, slot, out)
        };

        if const { T::SHAPE.stored.flat } {
            let start = self.align(align_of::<T::Archived>())?;
            let mut done = 0;
            while done < len {
                let count = if total <= CHUNK { len } else { self.rows_at_once(size, len - done) };
                // A flat type claims nothing itself, so the claim stays where it is.
                let claim = self.claim(count * size)?;
                for index in 0..count {
                    fill(self, done + index, claim.wrapping_add(index * size))?;
                }
                done += count;
            }
            return Ok(start);
        }

        let mut frame = self.frames.pop().unwrap_or_default();
        if frame.capacity() < total {
            frame = allocate(total)?;
        }
        let (staged, first_link) = (frame.as_mut_ptr(), self.links.len());
        self.levels -= const { T::SHAPE.stored.levels() };
        for index in 0..len {
            fill(self, index, staged.wrapping_add(index * size))?;
        }
        self.levels += const { T::SHAPE.stored.levels() };
        // SAFETY: every row was zeroed and written, and inner frames took their own links away.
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
            // Refused before a loop over them: no size limit stops values that take no bytes.
            let (work, budget) = (work_of::<T>(len), self.limits.budget(self.limits.manager_bytes));
            if work > budget || u32::try_from(len).is_err() {
                return Err(over_budget(self.limits.budget(total)));
            }
            self.charge(work);
        }
        Ok(total)
    }

    /// # Safety
    /// `staged` holds `total` initialised bytes, and the links from `first_link` on lie in them.
    unsafe fn append_frame(&mut self, staged: *mut u8, total: usize, align: usize, first_link: usize) -> Result<usize> {
        let start = self.align(align)?;
        for link in self.links.drain(first_link..) {
            let position = start + (link.addr() - staged.addr());
            let link = link.cast::<u32>();
            // SAFETY: a link is the address of 4 written bytes in the frame.
            unsafe { link.write_unaligned(link.read_unaligned().wrapping_sub(position as u32)) };
        }
        // SAFETY: the caller's contract.
        self.put(unsafe { slice::from_raw_parts(staged, total) })?;
        Ok(start)
    }

    /// # Safety
    /// `rows` points to `len` values of the type that `copier` saves.
    unsafe fn copy_rows(&mut self, copier: &Copier, rows: *const u8, len: usize) -> Result<()> {
        let mut done = 0;
        while done < len {
            let count = self.rows_at_once(copier.target_size(), len - done);
            let claim = self.claim(count * copier.target_size())?;
            // SAFETY: `count` rows remain, the claim has room for them, and a saving copier
            // writes every byte of a row.
            unsafe { copier.copy(rows.wrapping_add(done * copier.source_size()), claim, count) };
            done += count;
        }
        Ok(())
    }

    fn rows_at_once(&self, size: usize, left: usize) -> usize {
        if self.sink.is_some() { (CHUNK / size.max(1)).clamp(1, left) } else { left }
    }

    /// Points `slot` at the position `target`.
    ///
    /// # Safety
    /// `slot` is 4 bytes of the slot of a type that is not flat.
    #[inline]
    pub(crate) unsafe fn link(&mut self, slot: *mut u8, target: usize) {
        // SAFETY: the caller's contract.
        unsafe { slot.cast::<u32>().write_unaligned(target as u32) };
        self.links.push(slot);
    }

    /// # Safety
    /// `slot` is 8 bytes of the slot of a type that is not flat.
    #[inline]
    pub(crate) unsafe fn link_list(&mut self, slot: *mut u8, start: usize, len: usize) {
        // SAFETY: the caller's contract. `admit` saw that the length fits.
        unsafe {
            self.link(slot, start);
            slot.add(4).cast::<u32>().write_unaligned(len as u32);
        }
    }

    /// # Safety
    /// `slot` is the slot of a string.
    #[inline]
    pub(crate) unsafe fn text(&mut self, slot: *mut u8, text: &str) -> Result<()> {
        let len = text.len();
        self.charge(len as u64);
        if len <= MAX_INLINE {
            // SAFETY: the caller gives the slot of a string, which has 8 bytes.
            unsafe { slot.cast::<u64>().write_unaligned(inline_slot(text.as_bytes())) };
            return Ok(());
        }
        if len > MAX_LONG {
            return Err(Error::limit("a string must be shorter than 1 GiB"));
        }
        let start = self.position();
        self.put(text.as_bytes())?;
        let len = len as u32;
        // SAFETY: the slot has 8 bytes. The offset counts from the slot, 4 bytes before the link.
        unsafe {
            slot.cast::<u32>().write_unaligned(long_slot_head(len));
            self.link(slot.add(4), start + 4);
        }
        Ok(())
    }

    /// The indices of `keys` in the format's order. Fails if two are stored alike.
    pub(crate) fn order<'k, K: Relayout>(&self, len: usize, key: impl Fn(usize) -> &'k K) -> Result<Vec<u32>> {
        if len <= 1 {
            return Ok(vec![0; len]);
        }
        if self.key_nesting == MAX_KEY_NESTING {
            return Err(Error::limit(format_args!("keys hold sets or maps more than {MAX_KEY_NESTING} deep")));
        }
        let mut scratch = Bytes::new();
        let mut side = Serializer::new(&mut scratch, None, self.limits, self.context);
        (side.levels, side.key_nesting, side.stack) = (self.levels, self.key_nesting + 1, self.stack.nested());
        let stored = side.into_archived(len, key)?;
        let compare = |&a: &u32, &b: &u32| K::__compare(&stored[a as usize], &stored[b as usize]);
        let mut order: Vec<u32> = (0..len as u32).collect();
        order.sort_unstable_by(compare);
        match order.array_windows().find(|[a, b]| compare(a, b).is_eq()) {
            None => Ok(order),
            Some(&[twin, _]) => Err(Error::custom(format_args!(
                "two keys are both stored as {:?}; keys must differ in a stored field",
                stored[twin as usize]
            ))),
        }
    }

    /// Writes some values to a buffer that started empty and has no sink, and shows them stored.
    pub(crate) fn into_archived<'v, T: Relayout>(
        mut self,
        len: usize,
        value: impl Fn(usize) -> &'v T,
    ) -> Result<&'a [T::Archived]> {
        assert!(self.len == 0 && self.sink.is_none());
        // SAFETY: the slot is for a `T`.
        let start = unsafe { self.each::<T>(len, |index, slot, out| T::__write(value(index), slot, out))? };
        self.commit()?;
        // SAFETY: `__write` made valid values there, aligned since the buffer is.
        Ok(unsafe { slice::from_raw_parts(self.out.as_ptr().add(start).cast(), len) })
    }

    #[inline(always)]
    fn position(&self) -> usize {
        self.len.wrapping_add(self.bias)
    }

    /// Pads with zeros, and returns the position reached.
    #[inline(always)]
    fn align(&mut self, align: usize) -> Result<usize> {
        if align > 1 {
            let padding = self.claim(self.position().wrapping_neg() & (align - 1))?;
            // SAFETY: `ALIGN` bytes of room follow every claim.
            unsafe { padding.write_bytes(0, ALIGN) };
        }
        Ok(self.position())
    }

    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() > CHUNK && self.sink.is_some() {
            return self.put_through(bytes);
        }
        let claim = self.claim(bytes.len())?;
        // SAFETY: the claim has room for the bytes, and they are not in the output.
        unsafe { copy_short(bytes.as_ptr(), claim, bytes.len()) };
        Ok(())
    }

    fn put_through(&mut self, bytes: &[u8]) -> Result<()> {
        self.check_size(bytes.len())?;
        self.commit()?;
        self.bias = self.bias.wrapping_add(bytes.len());
        self.measure_room();
        self.sink.as_mut().map_or(Ok(()), |sink| bytes.chunks(CHUNK).try_for_each(sink))
    }

    /// The next `size` bytes (under 2 GiB), which the caller initialises before it claims again.
    #[inline(always)]
    fn claim(&mut self, size: usize) -> Result<*mut u8> {
        if self.len + size >= self.room {
            self.make_room(size)?;
        }
        let claim = self.out.start().wrapping_add(self.len);
        self.len += size;
        Ok(claim)
    }

    #[cold]
    fn make_room(&mut self, size: usize) -> Result<()> {
        self.check_size(size)?;
        let flush = self.len >= CHUNK;
        // SAFETY: the invariant, as no claim is open.
        unsafe { self.out.set_len(self.len) };
        if flush {
            self.commit()?;
        }
        self.out.reserve(size.max(256) + ALIGN)?;
        self.measure_room();
        Ok(())
    }

    #[inline]
    fn measure_room(&mut self) {
        let allowed = self.len.saturating_add(self.limits.manager_bytes - self.position());
        let buffered = if self.sink.is_some() { 2 * CHUNK } else { usize::MAX };
        self.room = self.out.capacity().saturating_sub(ALIGN).min(allowed).min(buffered);
    }

    fn check_size(&self, more: usize) -> Result<()> {
        if more > self.limits.manager_bytes - self.position() {
            return Err(too_big(self.limits.manager_bytes));
        }
        Ok(())
    }

    /// Makes what was written part of the buffer, and hands it to the sink if there is one.
    #[inline]
    fn commit(&mut self) -> Result<()> {
        // SAFETY: the invariant, as no claim is open.
        unsafe { self.out.set_len(self.len) };
        if let Some(sink) = &mut self.sink {
            sink(self.out)?;
            self.out.truncate(0);
            (self.bias, self.len) = (self.bias.wrapping_add(self.len), 0);
        }
        Ok(())
    }
}

/// `memcpy`, without the call for the few bytes of a typical name.
///
/// # Safety
/// That of [`ptr::copy_nonoverlapping`].
#[inline(always)]
unsafe fn copy_short(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each arm copies the first and the last few bytes, all within `len`.
    unsafe {
        let ends = |width: usize| {
            ptr::copy_nonoverlapping(from, to, width);
            ptr::copy_nonoverlapping(from.add(len - width), to.add(len - width), width);
        };
        match len {
            4..8 => ends(4),
            8..=16 => ends(8),
            17..=32 => ends(16),
            _ => ptr::copy_nonoverlapping(from, to, len),
        }
    }
}

/// The memory of rows that are stored just as they lie in it.
#[inline(always)]
fn own_bytes<T: Relayout>(rows: &[T]) -> &[u8] {
    assert!(const { T::SHAPE.exact && T::SHAPE.dense });
    // SAFETY: an exact, dense type has no padding, so all its bytes are initialised.
    unsafe { slice::from_raw_parts(rows.as_ptr().cast(), size_of_val(rows)) }
}
