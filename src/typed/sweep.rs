//! The fastest way to run a copier: each row is copied by a few wide moves, in one pass over memory.
//!
//! A move always reads and writes its whole width, of 16 or 32 bytes. It keeps the bytes that it is meant to copy, and masks the rest
//! to zero. Those zeros may land on later fields or on the next rows. The moves run in order of their target
//! offset, so a later move writes the right bytes there.

use std::ops::Range;

/// The width of a move that every processor has.
const NARROW: usize = 16;
/// The width of a move with AVX2.
const WIDE: usize = 32;
const MAX_MOVES: usize = 8;
/// The most bytes in a constant, which fits in one move.
pub(super) const CONSTANT: usize = NARROW;

/// One transfer of a copier, in the form that a sweep needs. It writes `written` bytes at the offset `to`.
/// The first `copied` of them come from the offset `from`, and the rest are zeros.
pub(super) struct Part {
    pub from: usize,
    pub to: usize,
    pub copied: usize,
    pub written: usize,
    /// The bytes to write instead of the first zeros, in a part that copies nothing.
    pub constant: [u8; CONSTANT],
}

/// Reads its width at the offset `from`, keeps the bits that are set in `mask`, sets those of `constant`, and
/// writes the whole width at the offset `to`.
#[derive(Clone, Copy)]
struct Move {
    from: usize,
    to: usize,
    mask: [u8; WIDE],
    constant: [u8; WIDE],
}

/// The moves that copy one row.
///
/// Invariant: there are 1 to `MAX_MOVES` moves, and each starts within its row on both sides. So neither row
/// size is 0. The width is `NARROW`, or else it is `WIDE` and the processor has AVX2.
pub(crate) struct Sweep {
    from_size: usize,
    to_size: usize,
    width: usize,
    moves: Vec<Move>,
}

impl Sweep {
    /// Builds a sweep, or returns `None` if it would need no move or too many, or if the source rows have no
    /// size. The parts must not overlap in the target. It panics if one does not lie within its rows.
    pub(super) fn new(from_size: usize, to_size: usize, mut parts: Vec<Part>) -> Option<Sweep> {
        parts.sort_unstable_by_key(|part| part.to);
        let with_width = |width| Some(Sweep { from_size, to_size, width, moves: moves(&parts, width)? });
        for part in &parts {
            assert!(part.from + part.copied <= from_size && part.to + part.written <= to_size);
        }
        // A wide move costs more than a narrow one, so it is used only where it saves some.
        let wide = (has_wide_moves() && parts.iter().any(|part| part.written > NARROW)).then_some(WIDE);
        with_width(wide.unwrap_or(NARROW)).filter(|sweep| !sweep.moves.is_empty() && from_size > 0)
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
        let margin = self.width.div_ceil(self.from_size.min(self.to_size));
        let rows = block.start..block.end.min(len.saturating_sub(margin)).max(block.start);
        let end = rows.end;
        // SAFETY: the caller promises `len` initialised source rows and `len` writable target rows. Unless
        // `rows` is empty, it ends at least `margin` rows before `len`, and `margin` rows are at least
        // the width in either layout. So that many bytes of both buffers follow these rows. By the invariant, the
        // processor has AVX2 if the width is `WIDE`.
        unsafe {
            match self.width {
                #[cfg(target_arch = "x86_64")]
                WIDE => self.wide_rows(from, to, rows),
                _ => self.any_rows::<{ NARROW / 4 }>(from, to, rows),
            }
        }
        end
    }

    /// # Safety
    /// The processor must have AVX2. The rest of the contract is that of [`rows`](Sweep::rows), for `WIDE` bytes.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    unsafe fn wide_rows(&self, from: *const u8, to: *mut u8, rows: Range<usize>) {
        // SAFETY: the caller promises what `rows` needs for this many words.
        unsafe { self.any_rows::<{ WIDE / 4 }>(from, to, rows) }
    }

    /// # Safety
    /// The contract is that of [`rows`](Sweep::rows).
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn any_rows<const WORDS: usize>(&self, from: *const u8, to: *mut u8, rows: Range<usize>) {
        // SAFETY: each arm has the contract of this function.
        unsafe {
            match self.moves.len() {
                1 => self.rows::<1, WORDS>(from, to, rows),
                2 => self.rows::<2, WORDS>(from, to, rows),
                3 => self.rows::<3, WORDS>(from, to, rows),
                4 => self.rows::<4, WORDS>(from, to, rows),
                5 => self.rows::<5, WORDS>(from, to, rows),
                6 => self.rows::<6, WORDS>(from, to, rows),
                7 => self.rows::<7, WORDS>(from, to, rows),
                _ => self.rows::<8, WORDS>(from, to, rows),
            }
        }
    }

    /// Runs the first `N` moves on each of `rows`. `N` is a constant so that the compiler unrolls the inner
    /// loop.
    ///
    /// # Safety
    /// Unless `rows` is empty, `from` must be readable and initialised, and `to` must be writable, for
    /// `rows.end` rows and `WORDS` more words of 4 bytes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn rows<const N: usize, const WORDS: usize>(&self, from: *const u8, to: *mut u8, rows: Range<usize>) {
        let words = |bytes: &[u8; WIDE]| -> [u32; WORDS] {
            std::array::from_fn(|index| u32::from_ne_bytes(bytes.as_chunks().0[index]))
        };
        let moves: [_; N] = std::array::from_fn(|index| {
            let step = &self.moves[index];
            (step.from, step.to, words(&step.mask), words(&step.constant))
        });
        let (from_size, to_size) = (self.from_size, self.to_size);
        for row in rows {
            for (source, target, mask, constant) in &moves {
                // SAFETY: by the invariant, the move starts within this row on both sides, so its `WORDS`
                // words end less than that many after the row. The caller promises that the source is
                // readable and initialised, and the target writable, that far. Neither access needs
                // alignment, and any bits are valid words.
                unsafe {
                    let words = from.add(row * from_size + source).cast::<[u32; WORDS]>().read_unaligned();
                    let masked: [u32; WORDS] =
                        std::array::from_fn(|index| words[index] & mask[index] | constant[index]);
                    to.add(row * to_size + target).cast::<[u32; WORDS]>().write_unaligned(masked);
                }
            }
        }
    }
}

/// Returns the moves of this width for parts that are sorted by their target, or `None` if there are too many.
fn moves(parts: &[Part], width: usize) -> Option<Vec<Move>> {
    let mut moves: Vec<Move> = Vec::with_capacity(MAX_MOVES);
    for part in parts {
        // A part that copies nothing needs no move if the zeros of the move before it cover it.
        let is_covered = |last: &Move| part.copied == 0 && part.to + part.written <= last.to + width;
        if !moves.last().is_some_and(is_covered) {
            for done in (0..part.written).step_by(width) {
                let copied = part.copied.saturating_sub(done).min(width);
                let from = if copied == 0 { 0 } else { part.from + done };
                let mut mask = [0; WIDE];
                mask[..copied].fill(u8::MAX);
                (moves.len() < MAX_MOVES).then_some(())?;
                moves.push(Move { from, to: part.to + done, mask, constant: [0; WIDE] });
            }
        }
        if part.constant != [0; CONSTANT] {
            let last = moves.last_mut()?;
            last.constant[part.to - last.to..][..part.written].copy_from_slice(&part.constant[..part.written]);
        }
    }
    Some(moves)
}

fn has_wide_moves() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
