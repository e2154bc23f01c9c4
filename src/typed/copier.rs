//! Moves plain rows between their stored and native layouts.
//!
//! Nothing here is generic, so it stays optimised when the user's crate is not. Each transfer runs
//! over a block of rows that fits in the first-level cache, as a tight loop of one fixed width.

use std::ops::Range;
use std::ptr;

use super::shape::{Form, Shape};
use super::sweep::{Part, Sweep};
use crate::stored::{Measure, Num, Number, Outcome};

/// The bytes of a block, in the wider of the two layouts.
const BLOCK: usize = 2048;
/// A row that needs more transfers is left to the generated code.
const MAX_TRANSFERS: usize = 256;

/// How to turn rows of one layout into rows of another.
pub(crate) struct Copier {
    pub from_size: usize,
    pub to_size: usize,
    transfers: Vec<Transfer>,
}

#[derive(Clone, Copy)]
struct Transfer {
    from: usize,
    to: usize,
    work: Work,
}

#[derive(Clone, Copy)]
enum Work {
    Copy(usize),
    Zero(usize),
    Convert(Num, Num),
}

/// One field of each row of a block, on both sides.
#[derive(Clone, Copy)]
struct Strip {
    from: *const u8,
    from_size: usize,
    to: *mut u8,
    to_size: usize,
    rows: usize,
}

impl Copier {
    /// Whether this many bytes of rows repay the making of a copier.
    #[inline]
    pub fn pays(bytes: usize) -> bool {
        bytes >= 4096
    }

    pub fn new(from_size: usize, to_size: usize) -> Copier {
        Copier { from_size, to_size, transfers: Vec::new() }
    }

    /// From stored rows of a plain shape to native ones.
    pub fn for_loading(shape: &'static Shape) -> Option<Copier> {
        let mut copier = Copier::new(shape.stored.size, shape.native_size);
        copier.add_shape(shape, 0, 0)?;
        Some(copier)
    }

    /// From native rows of a plain shape to stored ones. It reads no padding, and zeroes the
    /// stored padding.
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

    /// Adds the loading of a plain value whose stored layout is that of `shape`.
    pub fn add_shape(&mut self, shape: &'static Shape, stored: usize, native: usize) -> Option<()> {
        runs(shape, stored, native, false, &mut |stored, native, len| self.add_copy(stored, native, len))
    }

    pub fn add_conversion(&mut self, from: usize, to: usize, from_type: Num, to_type: Num) -> Option<()> {
        self.add(Transfer { from, to, work: Work::Convert(from_type, to_type) }, from_type.size(), to_type.size())
    }

    pub fn add_zero(&mut self, to: usize, len: usize) -> Option<()> {
        self.add(Transfer { from: 0, to, work: Work::Zero(len) }, 0, len)
    }

    fn add_copy(&mut self, from: usize, to: usize, len: usize) -> Option<()> {
        let neighbour = self.transfers.iter().position(
            |transfer| matches!(transfer.work, Work::Copy(before) if (transfer.from + before, transfer.to + before) == (from, to)),
        );
        let before = neighbour.map_or(0, |index| from - self.transfers.remove(index).from);
        let len = before + len;
        self.add(Transfer { from: from - before, to: to - before, work: Work::Copy(len) }, len, len)
    }

    /// Every transfer passes here, which is what keeps `run` inside its rows.
    fn add(&mut self, transfer: Transfer, read: usize, written: usize) -> Option<()> {
        assert!(transfer.from + read <= self.from_size && transfer.to + written <= self.to_size);
        if written > 0 {
            self.transfers.push(transfer);
        }
        (self.transfers.len() <= MAX_TRANSFERS).then_some(())
    }

    /// Whether some stored value might stop [`run`](Copier::run).
    pub fn can_stop(&self) -> bool {
        self.transfers.iter().any(|transfer| matches!(transfer.work, Work::Convert(from, to) if !from.always_fits(to)))
    }

    /// The blocks that `len` rows are taken in.
    pub fn blocks(&self, len: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let rows = (BLOCK / self.from_size.max(self.to_size).max(1)).max(1);
        (0..len).step_by(rows).map(move |start| start..len.min(start + rows))
    }

    /// The same work as one pass of wide moves, if it is that simple. Only for a source whose bytes
    /// are all initialised, and a target whose other fields are written afterwards.
    pub fn sweep(&self) -> Option<Sweep> {
        let mut parts = Vec::with_capacity(self.transfers.len());
        for &Transfer { from, to, work } in &self.transfers {
            let (copied, written) = match work {
                Work::Copy(len) => (len, len),
                Work::Zero(len) => (0, len),
                Work::Convert(a, b) if !a.is_signed() && !b.is_float() && a.always_fits(b) => (a.size(), b.size()),
                Work::Convert(..) => return None,
            };
            parts.push(Part { from, to, copied, written });
        }
        Sweep::new(self.from_size, self.to_size, parts)
    }

    /// Copies `len` rows, for a copier with no conversion.
    ///
    /// # Safety
    /// That of [`run`](Copier::run).
    pub unsafe fn copy(&self, from: *const u8, to: *mut u8, len: usize) {
        for block in self.blocks(len) {
            // SAFETY: the block is within the caller's rows.
            let finished = unsafe { self.run(from, to, block) };
            debug_assert!(finished);
        }
    }

    /// [`copy`](Copier::copy), for a source of stored rows.
    ///
    /// # Safety
    /// That of [`run`](Copier::run), and every byte of the source is initialised.
    pub unsafe fn load(&self, from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller's contract; the copy takes the rows that the sweep left.
        unsafe {
            let done = self.sweep().map_or(0, |sweep| sweep.run(from, to, 0..len, len));
            self.copy(from.add(done * self.from_size), to.add(done * self.to_size), len - done);
        }
    }

    /// Runs every transfer on a block. Returns false, with the block partly written, if a number would
    /// not stay the same.
    ///
    /// # Safety
    /// `from` points to rows of the source layout and `to` to room for rows of the target layout,
    /// at least `block.end` of each, and they do not overlap.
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
            // SAFETY: `add` saw that the transfer stays within a row on both sides, and a transfer reads
            // only numbers, or stored bytes, which are initialised.
            unsafe {
                match transfer.work {
                    Work::Copy(len) => strip.copy(len),
                    Work::Zero(len) => strip.zero(len),
                    Work::Convert(from, to) => return strip.convert(from, to),
                }
            }
            true
        })
    }
}

/// Calls `each` with the stored offset, native offset and length of each run of numbers, in stored
/// order. Unless `dense`, a run may take in padding.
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
    #[inline(always)]
    fn each(self, mut row: impl FnMut(*const u8, *mut u8)) {
        for index in 0..self.rows {
            row(self.from.wrapping_add(index * self.from_size), self.to.wrapping_add(index * self.to_size));
        }
    }

    /// # Safety
    /// The strip is `len` bytes wide on both sides.
    unsafe fn copy(self, len: usize) {
        // SAFETY: every arm stays within `len` bytes.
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

    /// Copies the first and the last `N` bytes, which may overlap.
    ///
    /// # Safety
    /// The strip is `len` bytes wide on both sides, and `len` is at least `N`.
    #[inline(always)]
    unsafe fn copy_ends<const N: usize>(self, len: usize) {
        // SAFETY: the caller's contract.
        self.each(|from, to| unsafe {
            ptr::copy_nonoverlapping(from, to, N);
            if len > N {
                ptr::copy_nonoverlapping(from.add(len - N), to.add(len - N), N);
            }
        });
    }

    /// # Safety
    /// The target strip is `len` bytes wide.
    unsafe fn zero(self, len: usize) {
        // SAFETY: the caller's contract.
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

    /// # Safety
    /// The source strip holds `from`s, and the target strip has room for `to`s.
    unsafe fn convert(self, from: Num, to: Num) -> bool {
        macro_rules! integers {
            ($($name:ident $type:ty),*) => { integers!(@from [$($name $type),*] $($name $type),*) };
            (@from $all:tt $($name:ident $type:ty),*) => {
                match from { $(Num::$name => integers!(@to $type, $all),)* _ => {} }
            };
            (@to $from:ty, [$($name:ident $type:ty),*]) => {
                match to {
                    // SAFETY: the types are those that `from` and `to` name.
                    $(Num::$name => return unsafe { self.map(|n: $from| <$type>::try_from(n).ok()) },)*
                    _ => {}
                }
            };
        }
        integers!(U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64);
        if (from, to) == (Num::F32, Num::F64) {
            // SAFETY: the types are those that `from` and `to` name.
            return unsafe { self.map(|n: f32| Some(f64::from(n))) };
        }
        let mut exact = true;
        self.each(|source, target| {
            let mut bits = [0; 16];
            // SAFETY: the source is `from.size()` bytes wide, which is at most 16.
            unsafe { ptr::copy_nonoverlapping(source, bits.as_mut_ptr(), from.size()) };
            match Number::from_bits(from, u128::from_le_bytes(bits)).to(to) {
                // SAFETY: the target is `to.size()` bytes wide, which is at most 16.
                Outcome::Exact(bits) => unsafe { target.copy_from(bits.to_le_bytes().as_ptr(), to.size()) },
                _ => exact = false,
            }
        });
        exact
    }

    /// # Safety
    /// The source strip holds `A`s, and the target strip has room for `B`s.
    #[inline(always)]
    unsafe fn map<A, B: Default>(self, convert: impl Fn(A) -> Option<B>) -> bool {
        let mut exact = true;
        self.each(|from, to| {
            // SAFETY: the caller's contract.
            let converted = convert(unsafe { from.cast::<A>().read_unaligned() });
            exact &= converted.is_some();
            // SAFETY: the caller's contract.
            unsafe { to.cast::<B>().write_unaligned(converted.unwrap_or_default()) };
        });
        exact
    }
}
