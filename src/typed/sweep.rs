//! The fastest way to run a copier: each row is copied by a few 16-byte moves, in one pass over memory.
//!
//! A move always reads and writes 16 bytes. It keeps the bytes that it is meant to copy, and masks the rest
//! to zero. Those zeros may land on later fields or on the next rows. The moves run in order of their target
//! offset, so a later move writes the right bytes there.

use std::ops::Range;

pub(super) const WIDTH: usize = 16;
const MAX_MOVES: usize = 8;

/// One transfer of a copier, in the form that a sweep needs. It writes `written` bytes at the offset `to`.
/// The first `copied` of them come from the offset `from`, and the rest are zeros.
pub(super) struct Part {
    pub from: usize,
    pub to: usize,
    pub copied: usize,
    pub written: usize,
    /// The little-endian bytes to write instead of zeros, in a part that copies nothing and writes at most 16.
    pub constant: u128,
}

/// Reads 16 bytes at the offset `from`, keeps the bits that are set in `mask`, sets those of `constant`, and
/// writes all 16 at the offset `to`.
#[derive(Clone, Copy)]
struct Move {
    from: usize,
    to: usize,
    mask: u128,
    constant: u128,
}

/// The moves that copy one row.
///
/// Invariant: there are 1 to `MAX_MOVES` moves, and each starts within its row on both sides. So neither row
/// size is 0.
pub(crate) struct Sweep {
    from_size: usize,
    to_size: usize,
    moves: Vec<Move>,
}

impl Sweep {
    /// Builds a sweep, or returns `None` if it would need no move or too many, or if the source rows have no
    /// size. The parts must not overlap in the target. It panics if one does not lie within its rows.
    pub(super) fn new(from_size: usize, to_size: usize, mut parts: Vec<Part>) -> Option<Sweep> {
        parts.sort_unstable_by_key(|part| part.to);
        let mut moves: Vec<Move> = Vec::with_capacity(MAX_MOVES);
        for part in parts {
            assert!(part.from + part.copied <= from_size && part.to + part.written <= to_size);
            // A part that copies nothing needs no move if the zeros of the move before it cover it.
            if let Some(last) = moves.last_mut()
                && part.copied == 0
                && part.to + part.written <= last.to + WIDTH
            {
                last.constant |= part.constant.unbounded_shl(8 * (part.to - last.to) as u32);
                continue;
            }
            for done in (0..part.written).step_by(WIDTH) {
                let copied = part.copied.saturating_sub(done).min(WIDTH);
                let mask = u128::MAX.unbounded_shr(8 * (WIDTH - copied) as u32);
                let from = if copied == 0 { 0 } else { part.from + done };
                moves.push(Move { from, to: part.to + done, mask, constant: part.constant });
                if moves.len() > MAX_MOVES {
                    return None;
                }
            }
        }
        (!moves.is_empty() && from_size > 0).then_some(Sweep { from_size, to_size, moves })
    }

    /// Copies the rows of `block`, and returns the index of the first row that it did not copy. It leaves out
    /// the last few of all `len` rows, where a move would pass the end of a buffer.
    ///
    /// It may overwrite the target rows from the returned index on, and any byte of the copied rows that
    /// belongs to no part.
    ///
    /// # Safety
    /// `from` must be readable for `len` source rows whose bytes are all initialised. `to` must be writable
    /// for `len` target rows, and the two must not overlap.
    pub unsafe fn run(&self, from: *const u8, to: *mut u8, block: Range<usize>, len: usize) -> usize {
        let margin = WIDTH.div_ceil(self.from_size.min(self.to_size));
        let rows = block.start..block.end.min(len.saturating_sub(margin)).max(block.start);
        let end = rows.end;
        // SAFETY: the caller promises `len` initialised source rows and `len` writable target rows. Unless
        // `rows` is empty, it ends at least `margin` rows before `len`, and `margin` rows are at least
        // `WIDTH` bytes in either layout. So `WIDTH` bytes of both buffers follow these rows.
        unsafe {
            match self.moves.len() {
                1 => self.rows::<1>(from, to, rows),
                2 => self.rows::<2>(from, to, rows),
                3 => self.rows::<3>(from, to, rows),
                4 => self.rows::<4>(from, to, rows),
                5 => self.rows::<5>(from, to, rows),
                6 => self.rows::<6>(from, to, rows),
                7 => self.rows::<7>(from, to, rows),
                _ => self.rows::<8>(from, to, rows),
            }
        }
        end
    }

    /// Runs the first `N` moves on each of `rows`. `N` is a constant so that the compiler unrolls the inner
    /// loop.
    ///
    /// # Safety
    /// Unless `rows` is empty, `from` must be readable and initialised, and `to` must be writable, for
    /// `rows.end` rows and `WIDTH` more bytes.
    unsafe fn rows<const N: usize>(&self, from: *const u8, to: *mut u8, rows: Range<usize>) {
        // The compiler keeps arrays of words in vector registers, which it does not do for a `u128`.
        let words = |bits: u128| [0, 32, 64, 96].map(|shift| (bits >> shift) as u32);
        let moves: [_; N] = std::array::from_fn(|index| {
            let step = self.moves[index];
            (step.from, step.to, words(step.mask), words(step.constant))
        });
        let (from_size, to_size) = (self.from_size, self.to_size);
        for row in rows {
            for (source, target, mask, constant) in &moves {
                // SAFETY: by the invariant, the move starts within this row on both sides, so its `WIDTH`
                // bytes end less than `WIDTH` bytes after the row. The caller promises that the source is
                // readable and initialised, and the target writable, that far. Neither access needs
                // alignment, and any bits are a valid `[u32; 4]`.
                unsafe {
                    let words = from.add(row * from_size + source).cast::<[u32; 4]>().read_unaligned();
                    let masked: [u32; 4] = std::array::from_fn(|index| words[index] & mask[index] | constant[index]);
                    to.add(row * to_size + target).cast::<[u32; 4]>().write_unaligned(masked);
                }
            }
        }
    }
}
