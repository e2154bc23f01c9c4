//! Appends to the output of a serializer, and hands what is finished to its checksum and its sink.

use super::Serializer;
use crate::bytes::ALIGN;
use crate::error::Result;
use crate::limits::too_big;
use crate::typed::memory::copy_short;

/// How much is written before it is handed to a sink.
const CHUNK: usize = 256 << 10;
/// How much is written before it is added to the checksum, so that it is still in the processor's cache.
pub(super) const BLOCK: usize = 32 << 10;

impl Serializer<'_> {
    /// Makes room for `size` more bytes at once, so that the buffer does not grow in steps.
    pub(super) fn expect(&mut self, size: usize) -> Result<()> {
        self.check_size(size)?;
        if self.sink.is_none() {
            self.reserve(size)?;
        }
        Ok(())
    }

    /// How many of the `left` rows of this size to write into one claim.
    pub(super) fn rows_at_once(&self, size: usize, left: usize) -> usize {
        if self.is_watched() { (BLOCK / size.max(1)).clamp(1, left) } else { left }
    }

    /// Claims `size` bytes after padding to `align`, if that needs no call to [`make_room`](Self::make_room). Returns
    /// their address and position.
    #[inline(always)]
    pub(super) fn try_claim(&mut self, size: usize, align: usize) -> Option<(*mut u8, usize)> {
        let (len, padding) = (self.len, self.position().wrapping_neg() & (align - 1));
        // The sum cannot overflow, since `len` and `size` count bytes that are in memory, apart from each other.
        if len + padding + size >= self.room {
            return None;
        }
        let (start, position) = (self.start.wrapping_add(len), self.position() + padding);
        self.len = len + padding + size;
        // SAFETY: `len` is below `room`, so by the invariant `ALIGN` bytes of capacity follow it. No type has a larger
        // alignment, and the padding is shorter than that.
        unsafe { start.write_bytes(0, align & !1) };
        Some((start.wrapping_add(padding), position))
    }

    /// Whether anything takes the output while it is being written.
    #[inline(always)]
    fn is_watched(&self) -> bool {
        self.sink.is_some() || self.checksum.is_some()
    }

    #[inline(always)]
    pub(super) fn position(&self) -> usize {
        self.len.wrapping_add(self.bias)
    }

    /// Pads with zeros, and returns the position reached.
    #[inline(always)]
    pub(super) fn align(&mut self, align: usize) -> Result<usize> {
        if align > 1 {
            let padding = self.claim(self.position().wrapping_neg() & (align - 1))?;
            // SAFETY: `claim` leaves at least `ALIGN` bytes of capacity after each claim, so that many can be
            // written from its start. The padding is shorter than `ALIGN`, so this initialises all of it.
            unsafe { padding.write_bytes(0, ALIGN) };
        }
        Ok(self.position())
    }

    #[inline(always)]
    pub(super) fn put(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() > BLOCK && self.is_watched() {
            return self.put_in_pieces(bytes);
        }
        let claim = self.claim(bytes.len())?;
        // SAFETY: the claim is writable for `bytes.len()` bytes. The output is borrowed mutably, so `bytes` does
        // not overlap it.
        unsafe { copy_short(bytes.as_ptr(), claim, bytes.len()) };
        Ok(())
    }

    fn put_in_pieces(&mut self, bytes: &[u8]) -> Result<()> {
        self.expect(bytes.len())?;
        if self.sink.is_none() || bytes.len() <= CHUNK {
            return bytes.chunks(BLOCK).try_for_each(|block| self.put(block));
        }
        self.commit()?;
        self.bias = self.bias.wrapping_add(bytes.len());
        self.measure_room();
        bytes.chunks(CHUNK).try_for_each(|chunk| {
            self.checksum.iter_mut().for_each(|checksum| checksum.update(chunk));
            self.sink.as_mut().map_or(Ok(()), |sink| sink(chunk))
        })
    }

    /// Reserves the next `size` bytes of the output, which must be less than 2 GiB. The caller must initialise them
    /// before it claims again.
    #[inline(always)]
    pub(super) fn claim(&mut self, size: usize) -> Result<*mut u8> {
        if self.len + size >= self.room {
            self.make_room(size)?;
        }
        let claim = self.start.wrapping_add(self.len);
        self.len += size;
        Ok(claim)
    }

    #[cold]
    fn make_room(&mut self, size: usize) -> Result<()> {
        self.check_size(size)?;
        if self.sink.is_none() || self.len >= CHUNK {
            self.commit()?;
        }
        self.reserve(size.max(256))
    }

    fn reserve(&mut self, size: usize) -> Result<()> {
        // SAFETY: this is called only between claims, when by the invariant the first `len` bytes are initialised.
        unsafe { self.out.set_len(self.len) };
        self.out.reserve(size + ALIGN)?;
        self.measure_room();
        Ok(())
    }

    /// Works out how far claims may go before [`make_room`](Self::make_room) has something to do.
    #[inline]
    pub(super) fn measure_room(&mut self) {
        let allowed = self.len.saturating_add(self.limits.manager_bytes - self.position());
        let watched = match (&self.sink, &self.checksum) {
            (Some(_), _) => 2 * CHUNK,
            (None, Some(_)) => self.summed + 2 * BLOCK,
            (None, None) => usize::MAX,
        };
        self.room = self.out.capacity().saturating_sub(ALIGN).min(allowed).min(watched);
        self.start = self.out.start();
    }

    fn check_size(&self, more: usize) -> Result<()> {
        if more > self.limits.manager_bytes - self.position() {
            return Err(too_big(self.limits.manager_bytes));
        }
        Ok(())
    }

    /// Makes what was written part of the buffer, and hands it to the checksum and the sink.
    #[inline]
    pub(super) fn commit(&mut self) -> Result<()> {
        // SAFETY: this is called only between claims, when by the invariant the first `len` bytes are initialised.
        unsafe { self.out.set_len(self.len) };
        if let Some(checksum) = &mut self.checksum {
            checksum.update(&self.out[self.summed..]);
        }
        if let Some(sink) = &mut self.sink {
            sink(self.out)?;
            self.out.truncate(0);
            (self.bias, self.len) = (self.bias.wrapping_add(self.len), 0);
        }
        (self.summed, self.start) = (self.len, self.out.start());
        Ok(())
    }
}
