//! The copier's fastest form: each row as a few 16-byte moves, in one pass over memory.
//!
//! A move writes its bytes and then zeros, up to 16. The moves run in order of target, so the next
//! one, or the next row, overwrites whatever spills over.

use std::ops::Range;

const WIDTH: usize = 16;
const MAX_MOVES: usize = 8;

/// Of the `written` bytes at `to`, the first `copied` come from `from`, and the rest are zero.
pub(super) struct Part {
    pub from: usize,
    pub to: usize,
    pub copied: usize,
    pub written: usize,
}

#[derive(Clone, Copy)]
struct Move {
    from: usize,
    to: usize,
    mask: [u32; 4],
}

/// Invariant: there are 1 to `MAX_MOVES` moves, each of which starts within its row on both sides.
pub(crate) struct Sweep {
    from_size: usize,
    to_size: usize,
    moves: Vec<Move>,
}

impl Sweep {
    /// The parts lie within their rows, and do not overlap in the target.
    pub(super) fn new(from_size: usize, to_size: usize, mut parts: Vec<Part>) -> Option<Sweep> {
        parts.sort_unstable_by_key(|part| part.to);
        let mut moves: Vec<Move> = Vec::with_capacity(MAX_MOVES);
        for part in parts {
            let is_zeroed = |last: &Move| part.copied == 0 && part.to + part.written <= last.to + WIDTH;
            if moves.last().is_some_and(is_zeroed) {
                continue;
            }
            for done in (0..part.written).step_by(WIDTH) {
                let copied = part.copied.saturating_sub(done).min(WIDTH);
                let mask = u128::MAX.unbounded_shr(8 * (WIDTH - copied) as u32);
                let from = if copied == 0 { 0 } else { part.from + done };
                moves.push(Move {
                    from,
                    to: part.to + done,
                    mask: [0, 32, 64, 96].map(|shift| (mask >> shift) as u32),
                });
                if moves.len() > MAX_MOVES {
                    return None;
                }
            }
        }
        (!moves.is_empty() && from_size > 0).then_some(Sweep { from_size, to_size, moves })
    }

    /// Copies the rows of `block`, but for the last few of all `len`, where a move would leave the
    /// buffers. Returns the row it stopped at. It may spoil the rows after that one, and any byte
    /// of the block's rows that belongs to no part.
    ///
    /// # Safety
    /// `from` points to `len` rows of initialised bytes and `to` to room for as many target rows,
    /// and they do not overlap.
    pub unsafe fn run(&self, from: *const u8, to: *mut u8, block: Range<usize>, len: usize) -> usize {
        let margin = WIDTH.div_ceil(self.from_size.min(self.to_size));
        let rows = block.start..block.end.min(len.saturating_sub(margin)).max(block.start);
        let end = rows.end;
        // SAFETY: the caller's contract, and at least `WIDTH` bytes follow these rows on both sides.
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

    /// # Safety
    /// That of [`run`](Sweep::run), and `WIDTH` bytes of each buffer follow `rows`.
    unsafe fn rows<const N: usize>(&self, from: *const u8, to: *mut u8, rows: Range<usize>) {
        let moves: [Move; N] = std::array::from_fn(|index| self.moves[index]);
        let (from_size, to_size) = (self.from_size, self.to_size);
        for row in rows {
            for step in &moves {
                // SAFETY: a move starts within its row, so it ends within the bytes that follow.
                unsafe {
                    let words = from.add(row * from_size + step.from).cast::<[u32; 4]>().read_unaligned();
                    let masked: [u32; 4] = std::array::from_fn(|index| words[index] & step.mask[index]);
                    to.add(row * to_size + step.to).cast::<[u32; 4]>().write_unaligned(masked);
                }
            }
        }
    }
}
