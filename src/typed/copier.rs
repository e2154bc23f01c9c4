//! Copies plain rows, which hold only numbers, between their stored and native layouts.
//!
//! A copier is a list of *transfers*, each of which copies, sets or converts one range of bytes in a row.
//! The rows are taken in *blocks* that fit in the first-level cache. Each transfer runs over a whole block
//! before the next one starts, so its loop always moves the same number of bytes.
//!
//! Nothing here depends on the user's types, so this code stays optimised when the user's crate is not.

use std::ops::Range;
use std::ptr;

use super::shape::{Form, Shape};
use super::sweep::{CONSTANT, Part, Sweep};
use crate::stored::{Measure, Num, Number, Outcome};

/// The most transfers in a copier. A type that needs more is handled by its derived code instead.
const MAX_TRANSFERS: usize = 256;

/// Turns rows of a source layout into rows of a target layout.
///
/// Invariant: every transfer lies within one row on both sides. [`add`](Copier::add) checks this.
pub(crate) struct Copier {
    from_size: usize,
    to_size: usize,
    transfers: Vec<Transfer>,
}

/// One piece of work on each row, at the offset `from` in the source row and `to` in the target row.
#[derive(Clone, Copy)]
struct Transfer {
    from: usize,
    to: usize,
    work: Work,
}

#[derive(Clone, Copy)]
enum Work {
    /// Copies this many bytes.
    Copy(usize),
    /// Writes this many zeros, and reads nothing.
    Zero(usize),
    /// Writes the first so many of these bytes, and reads nothing.
    Constant([u8; CONSTANT], u8),
    /// Converts a number of the first type to the second.
    Convert(Num, Num),
}

/// The bytes that one transfer touches in a block: the same range of each row, in the source and in the
/// target.
///
/// The unsafe methods need a strip that is *valid* for a source width and a target width. That means that for
/// each `row` below `rows`:
/// - `from + row * from_size` can be read for the source width;
/// - `to + row * to_size` can be written for the target width;
/// - those two ranges do not overlap.
#[derive(Clone, Copy)]
struct Strip {
    from: *const u8,
    from_size: usize,
    to: *mut u8,
    to_size: usize,
    rows: usize,
}

impl Copier {
    /// The size of a block in bytes, measured in the layout whose rows are larger. A block has at least one row.
    pub const BLOCK: usize = 2048;

    /// Whether copying this many bytes of rows saves more time than it takes to build a copier.
    #[inline]
    pub fn pays(bytes: usize) -> bool {
        bytes >= 4096
    }

    pub fn new(from_size: usize, to_size: usize) -> Copier {
        Copier { from_size, to_size, transfers: Vec::new() }
    }

    /// Returns the size of a source row.
    #[inline]
    pub fn source_size(&self) -> usize {
        self.from_size
    }

    /// Returns the size of a target row.
    #[inline]
    pub fn target_size(&self) -> usize {
        self.to_size
    }

    /// Builds a copier from stored rows to native ones. Returns `None` if the shape is not plain, or needs
    /// too many transfers.
    pub fn for_loading(shape: &'static Shape) -> Option<Copier> {
        let mut copier = Copier::new(shape.stored.size, shape.native_size);
        copier.add_shape(shape, 0, 0)?;
        Some(copier)
    }

    /// Builds a copier from native rows to stored ones, or returns `None` as
    /// [`for_loading`](Copier::for_loading) does. The copier reads no native padding, which may be
    /// uninitialised, and writes zeros to the stored padding.
    pub fn for_saving(shape: &'static Shape) -> Option<Copier> {
        let mut copier = Copier::new(shape.native_size, shape.stored.size);
        let mut written = 0;
        runs(shape, 0, 0, true, &mut |stored, native, len| {
            copier.add_zero(written, stored - written)?;
            written = stored + len;
            copier.add_copy(native, stored, len)
        })?;
        copier.add_zero(written, shape.stored.size - written)?;
        Some(copier)
    }

    /// Adds the transfers that load one plain value of `shape`, from the offset `stored` in the source row to
    /// the offset `native` in the target row.
    pub fn add_shape(&mut self, shape: &'static Shape, stored: usize, native: usize) -> Option<()> {
        runs(shape, stored, native, false, &mut |stored, native, len| self.add_copy(stored, native, len))
    }

    pub fn add_conversion(&mut self, from: usize, to: usize, from_type: Num, to_type: Num) -> Option<()> {
        self.add(Transfer { from, to, work: Work::Convert(from_type, to_type) }, from_type.size(), to_type.size())
    }

    pub fn add_zero(&mut self, to: usize, len: usize) -> Option<()> {
        self.add(Transfer { from: 0, to, work: Work::Zero(len) }, 0, len)
    }

    /// Adds the transfers that write `bytes` at the offset `to` in each row.
    pub fn add_constant(&mut self, to: usize, bytes: &[u8]) -> Option<()> {
        bytes.chunks(CONSTANT).zip((to..).step_by(CONSTANT)).try_for_each(|(chunk, to)| {
            let mut padded = [0; CONSTANT];
            padded[..chunk.len()].copy_from_slice(chunk);
            self.add(Transfer { from: 0, to, work: Work::Constant(padded, chunk.len() as u8) }, 0, chunk.len())
        })
    }

    /// Builds a copier between target rows, which copies just the bytes that this one writes.
    pub fn restorer(&self) -> Option<Copier> {
        let mut restorer = Copier::new(self.to_size, self.to_size);
        for &Transfer { to, work, .. } in &self.transfers {
            let len = match work {
                Work::Copy(len) | Work::Zero(len) => len,
                Work::Constant(_, len) => len.into(),
                Work::Convert(_, number) => number.size(),
            };
            restorer.add_copy(to, to, len)?;
        }
        Some(restorer)
    }

    /// Adds a copy. If an earlier copy ends where this one starts on both sides, the two are merged.
    fn add_copy(&mut self, from: usize, to: usize, len: usize) -> Option<()> {
        let neighbour = self.transfers.iter().position(
            |transfer| matches!(transfer.work, Work::Copy(before) if (transfer.from + before, transfer.to + before) == (from, to)),
        );
        let before = neighbour.map_or(0, |index| from - self.transfers.remove(index).from);
        let len = before + len;
        self.add(Transfer { from: from - before, to: to - before, work: Work::Copy(len) }, len, len)
    }

    /// Adds a transfer that reads `read` bytes and writes `written` bytes. Returns `None` if there are now
    /// too many.
    ///
    /// Every transfer is added by this function, and the unsafe code relies on its assertion to stay inside
    /// each row.
    fn add(&mut self, transfer: Transfer, read: usize, written: usize) -> Option<()> {
        assert!(transfer.from + read <= self.from_size && transfer.to + written <= self.to_size);
        if written > 0 {
            self.transfers.push(transfer);
        }
        (self.transfers.len() <= MAX_TRANSFERS).then_some(())
    }

    /// Returns the number of bytes that the copier holds on the heap.
    pub fn size(&self) -> usize {
        self.transfers.capacity() * size_of::<Transfer>()
    }

    /// Whether some stored number might not convert exactly, which would make [`run`](Copier::run) return
    /// false.
    pub fn can_stop(&self) -> bool {
        self.transfers.iter().any(|transfer| matches!(transfer.work, Work::Convert(from, to) if !from.always_fits(to)))
    }

    /// Divides `len` rows into blocks.
    pub fn blocks(&self, len: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        self.blocks_of(Copier::BLOCK, len)
    }

    /// Divides `len` rows into blocks of about `bytes`.
    pub fn blocks_of(&self, bytes: usize, len: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let rows = (bytes / self.from_size.max(self.to_size).max(1)).max(1);
        (0..len).step_by(rows).map(move |start| start..len.min(start + rows))
    }

    /// Returns a [`Sweep`] that does the same work faster, if the transfers are simple enough.
    ///
    /// A sweep reads and writes more bytes than the transfers name. So every byte of its source must be
    /// initialised, and any other field of the target must be written after it has run.
    pub fn sweep(&self) -> Option<Sweep> {
        let mut parts = Vec::with_capacity(self.transfers.len());
        for &Transfer { from, to, work } in &self.transfers {
            let (copied, written) = match work {
                Work::Copy(len) => (len, len),
                Work::Zero(len) => (0, len),
                Work::Constant(_, len) => (0, len.into()),
                // In little-endian order, an unsigned integer is widened by putting zeros after it.
                Work::Convert(a, b) if !a.is_signed() && !b.is_float() && a.always_fits(b) => (a.size(), b.size()),
                Work::Convert(..) => return None,
            };
            let constant = if let Work::Constant(bytes, _) = work { bytes } else { [0; CONSTANT] };
            parts.push(Part { from, to, copied, written, constant });
        }
        Sweep::new(self.from_size, self.to_size, parts)
    }

    /// Copies `len` rows. The copier must have no conversion.
    ///
    /// # Safety
    /// `from` must be readable for `len` source rows, `to` must be writable for `len` target rows, and the
    /// two must not overlap.
    pub unsafe fn copy(&self, from: *const u8, to: *mut u8, len: usize) {
        for block in self.blocks(len) {
            // SAFETY: `block.end` is at most `len`, and the caller promises that many readable source rows
            // and writable target rows, which do not overlap. There is no conversion, so no source byte has
            // to be initialised.
            let finished = unsafe { self.run(from, to, block) };
            debug_assert!(finished);
        }
    }

    /// Does what [`copy`](Copier::copy) does, and is faster for a source of stored rows.
    ///
    /// # Safety
    /// `from` must be readable for `len` source rows whose bytes are all initialised. `to` must be writable
    /// for `len` target rows, and the two must not overlap.
    pub unsafe fn load(&self, from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller promises `len` initialised source rows and `len` writable target rows that do
        // not overlap, which is all that the sweep needs. It returns at most `len`, so both offsets stay
        // within those rows or at their end, and `copy` gets the `len - done` rows that remain.
        unsafe {
            let done = self.sweep().map_or(0, |sweep| sweep.run(from, to, 0..len, len));
            self.copy(from.add(done * self.from_size), to.add(done * self.to_size), len - done);
        }
    }

    /// Runs every transfer on the rows of `block`. Returns false if a conversion would change a number, and
    /// the block is then partly written.
    ///
    /// # Safety
    /// `from` must be readable for `block.end` source rows, `to` must be writable for `block.end` target
    /// rows, and the two must not overlap. The source bytes that a conversion reads must be initialised.
    pub unsafe fn run(&self, from: *const u8, to: *mut u8, block: Range<usize>) -> bool {
        let from = from.wrapping_add(block.start * self.from_size);
        let to = to.wrapping_add(block.start * self.to_size);
        self.transfers.iter().all(|transfer| {
            let strip = Strip {
                from: from.wrapping_add(transfer.from),
                from_size: self.from_size,
                to: to.wrapping_add(transfer.to),
                to_size: self.to_size,
                rows: block.len(),
            };
            // SAFETY: the caller promises that the rows of the block can be read at `from` and written at
            // `to`, and do not overlap. `add` checked that this transfer lies within a row on both sides, for
            // the widths used here. So the strip is valid for those widths. The caller also promises that the
            // bytes a conversion reads are initialised.
            unsafe {
                match transfer.work {
                    Work::Copy(len) => strip.copy(len),
                    Work::Zero(len) => strip.zero(len),
                    // Every row copies from the same bytes, which are a local and so overlap no row.
                    Work::Constant(bytes, len) => {
                        Strip { from: bytes.as_ptr(), from_size: 0, ..strip }.copy(len.into())
                    }
                    Work::Convert(from, to) => return strip.convert(from, to),
                }
            }
            true
        })
    }
}

/// Finds the runs of bytes in a value that are the same in its stored and native layouts. Calls `each` with
/// the stored offset, native offset and length of each run, in stored order.
///
/// If `dense` is true, a run holds only numbers. Otherwise it may include padding. Returns `None` if the
/// shape is not plain, or if `each` does.
fn runs(
    shape: &'static Shape,
    stored: usize,
    native: usize,
    dense: bool,
    each: &mut dyn FnMut(usize, usize, usize) -> Option<()>,
) -> Option<()> {
    if shape.plain && (shape.stored.size == 0 || shape.exact && (shape.dense || !dense)) {
        return each(stored, native, shape.stored.size);
    }
    match shape.form {
        Form::Array(element, len) if shape.plain => (0..len).try_for_each(|index| {
            let (stored, native) = (stored + index * element.stored.size, native + index * element.native_size);
            runs(element, stored, native, dense, each)
        }),
        Form::Struct(_, fields) if shape.plain => {
            let mut so_far = Measure::open(0);
            fields.iter().try_for_each(|field| {
                let offset = so_far.offset_of(field.shape.stored);
                so_far = so_far.then(field.shape.stored);
                runs(field.shape, stored + offset, native + field.native_offset, dense, each)
            })
        }
        _ => None,
    }
}

impl Strip {
    /// Calls `row` with the source and target address of the strip in each row.
    #[inline(always)]
    fn each(self, mut row: impl FnMut(*const u8, *mut u8)) {
        for index in 0..self.rows {
            row(self.from.wrapping_add(index * self.from_size), self.to.wrapping_add(index * self.to_size));
        }
    }

    /// Copies `len` bytes of each row. Short lengths use moves of a fixed size, which need no call to
    /// `memcpy`.
    ///
    /// # Safety
    /// The strip must be valid for `len` bytes on both sides.
    unsafe fn copy(self, len: usize) {
        // SAFETY: the caller promises that the strip is valid for `len` bytes on both sides, which is what
        // `copy_nonoverlapping` needs in the last arm. Each other arm passes that same length to `copy_ends`,
        // with an `N` that is at most the length.
        unsafe {
            match len {
                1 => self.copy_ends::<1>(1),
                2 => self.copy_ends::<2>(2),
                4 => self.copy_ends::<4>(4),
                8 => self.copy_ends::<8>(8),
                16 => self.copy_ends::<16>(16),
                3 => self.copy_ends::<2>(len),
                5..8 => self.copy_ends::<4>(len),
                9..16 => self.copy_ends::<8>(len),
                17..=32 => self.copy_ends::<16>(len),
                33..=64 => self.copy_ends::<32>(len),
                _ => self.each(|from, to| ptr::copy_nonoverlapping(from, to, len)),
            }
        }
    }

    /// Copies the first `N` and the last `N` of `len` bytes in each row. That covers all of them if `len` is
    /// at most `2 * N`.
    ///
    /// # Safety
    /// The strip must be valid for `len` bytes on both sides, and `len` must be at least `N`.
    #[inline(always)]
    unsafe fn copy_ends<const N: usize>(self, len: usize) {
        // SAFETY: `N` is at most `len`, so both `0..N` and `len - N..len` lie within the `len` bytes that the
        // caller promises can be read at `from` and written at `to`, without overlap. Bytes need no
        // alignment.
        self.each(|from, to| unsafe {
            ptr::copy_nonoverlapping(from, to, N);
            if len > N {
                ptr::copy_nonoverlapping(from.add(len - N), to.add(len - N), N);
            }
        });
    }

    /// Writes `len` zeros to each row. Common lengths are passed as constants, so that they need no call to
    /// `memset`.
    ///
    /// # Safety
    /// The strip must be valid for `len` bytes in the target.
    unsafe fn zero(self, len: usize) {
        // SAFETY: every arm below passes the value of the outer `len`, and the caller promises that so many
        // bytes can be written at `to`. Bytes need no alignment.
        let zero = |len| self.each(|_, to| unsafe { to.write_bytes(0, len) });
        match len {
            1 => zero(1),
            2 => zero(2),
            3 => zero(3),
            4 => zero(4),
            8 => zero(8),
            12 => zero(12),
            _ => zero(len),
        }
    }

    /// Converts the number in each row, and returns whether every number stayed the same.
    ///
    /// # Safety
    /// The strip must be valid for `from.size()` initialised bytes in the source, and for `to.size()` bytes
    /// in the target.
    unsafe fn convert(self, from: Num, to: Num) -> bool {
        macro_rules! integers {
            ($($name:ident $type:ty),*) => { integers!(@from [$($name $type),*] $($name $type),*) };
            (@from $all:tt $($name:ident $type:ty),*) => {
                match from { $(Num::$name => integers!(@to $type, $all),)* _ => {} }
            };
            (@to $from:ty, [$($name:ident $type:ty),*]) => {
                match to {
                    // SAFETY: the two Rust types are the integers that `from` and `to` name, so they have the
                    // sizes for which the caller promises a valid strip with an initialised source. Any bits
                    // are a valid integer.
                    $(Num::$name => return unsafe { self.map(|n: $from| <$type>::try_from(n).ok()) },)*
                    _ => {}
                }
            };
        }
        integers!(U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64);
        if (from, to) == (Num::F32, Num::F64) {
            // SAFETY: `from` is `F32` and `to` is `F64`, so the caller promises a strip that is valid for an
            // initialised `f32` and for an `f64`. Any bits are a valid `f32`.
            return unsafe { self.map(|n: f32| Some(f64::from(n))) };
        }
        let mut exact = true;
        self.each(|source, target| {
            let mut bits = [0; 16];
            // SAFETY: the caller promises `from.size()` readable, initialised bytes at `source`. No number
            // has more than 16 bytes, so they fit in `bits`, which is a local and cannot overlap them.
            unsafe { ptr::copy_nonoverlapping(source, bits.as_mut_ptr(), from.size()) };
            match Number::from_bits(from, u128::from_le_bytes(bits)).to(to) {
                // SAFETY: the caller promises `to.size()` writable bytes at `target`. No number has more than
                // 16 bytes, so the array that is read is long enough.
                Outcome::Exact(bits) => unsafe { target.copy_from(bits.to_le_bytes().as_ptr(), to.size()) },
                _ => exact = false,
            }
        });
        exact
    }

    /// Converts an `A` to a `B` in each row, and returns whether `convert` accepted them all.
    ///
    /// # Safety
    /// The strip must be valid for the size of `A` in the source, and for the size of `B` in the target. The
    /// source bytes of each row must be a valid `A`.
    #[inline(always)]
    unsafe fn map<A, B: Default>(self, convert: impl Fn(A) -> Option<B>) -> bool {
        let mut exact = true;
        self.each(|from, to| {
            // SAFETY: the caller promises a readable, valid `A` at `from`, and this read needs no alignment.
            let converted = convert(unsafe { from.cast::<A>().read_unaligned() });
            exact &= converted.is_some();
            // SAFETY: the caller promises writable room for a `B` at `to`, and this write needs no alignment.
            unsafe { to.cast::<B>().write_unaligned(converted.unwrap_or_default()) };
        });
        exact
    }
}
