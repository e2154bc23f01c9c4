//! Codes the usual row, which is a calm delta against two baselines with the same lanes as its own.
//!
//! It takes eight words at a time, in steps with no branches, so that the compiler uses vector instructions. The bits
//! are exactly those that `code` would write.

use std::array::from_fn;

use super::tape::{SHORT_CODE, Tape};
use crate::packet::replicate::format::tuning::{Style, error_of, extrapolate, style_index};
use crate::packet::wire::bits::Code;

pub(super) const BLOCK: usize = 8;
type Block = [u32; BLOCK];

/// A row and its two baselines.
pub(super) struct Versions<'a> {
    pub lanes: &'a [u32],
    /// The words of each start at one of `starts`, and may be read in whole blocks.
    pub words: &'a [u32],
    pub starts: [u32; 3],
}

/// The styles of a block of words. A mask is all ones or all zeros, and is zero for the words past the row's end.
struct BlockStyles {
    parameters: Block,
    linear: Block,
    quiet: Block,
    busy: Block,
    /// Whether only the first half has busy words.
    is_half: bool,
}

#[derive(Default)]
pub(super) struct Kernel {
    /// The address of the list of lanes that `blocks` was made for, or 0.
    lanes: usize,
    blocks: Vec<BlockStyles>,
}

impl Kernel {
    /// Must be called whenever the styles or the table may have changed.
    pub fn forget(&mut self) {
        self.lanes = 0;
    }

    #[cold]
    fn prepare(&mut self, lanes: &[u32], styles: &[Style]) {
        self.lanes = lanes.as_ptr().addr();
        self.blocks.clear();
        self.blocks.extend(lanes.chunks(BLOCK).map(|lanes| {
            let styles: [_; BLOCK] = from_fn(|at| lanes.get(at).map(|&lane| styles[style_index(lane, true)]));
            let mask = |is: fn(Style) -> bool| styles.map(|style| u32::from(style.is_some_and(is)).wrapping_neg());
            BlockStyles {
                parameters: styles.map(|style| style.map_or(0, Style::parameter)),
                linear: mask(Style::is_linear),
                quiet: mask(Style::is_quiet),
                busy: mask(|style| !style.is_quiet()),
                is_half: styles[BLOCK / 2..].iter().flatten().all(|style| style.is_quiet()),
            }
        }));
    }

    /// Appends the codes of a row. Returns false if the row is not calm or has a long code. The caller must then take
    /// back what was appended.
    #[inline(always)]
    pub fn run(&mut self, versions: Versions<'_>, stretch: u32, styles: &[Style], tape: &mut Tape) -> bool {
        let Versions { lanes, words, mut starts } = versions;
        if self.lanes != lanes.as_ptr().addr() {
            self.prepare(lanes, styles);
        }
        for styles in &self.blocks {
            let block = |start: u32| &words[start as usize..start as usize + BLOCK];
            let (row, newer, older) = (block(starts[0]), block(starts[1]), block(starts[2]));
            starts = starts.map(|start| start + BLOCK as u32);
            let (mut bits, mut lens, mut unusual) = ([0; BLOCK], [0; BLOCK], 0);
            for at in 0..BLOCK {
                let error = error_of(row[at], extrapolate([newer[at], older[at]], stretch & styles.linear[at]));
                // This is the Rice code, for numbers and codes that leave a few of 32 bits unused.
                let (significant, parameter) = (bit_len_near(error), styles.parameters[at]);
                let (zeros, rest) = (significant.saturating_sub(parameter), significant.max(parameter + 1));
                let code = ((error << 1 | 1) & !u32::MAX.unbounded_shl(rest)).unbounded_shl(zeros);
                (bits[at], lens[at]) = (code & styles.busy[at], (zeros + rest) & styles.busy[at]);
                unusual |= error & styles.quiet[at] | u32::from(lens[at] > SHORT_CODE / 2);
            }
            if unusual != 0 {
                return false;
            }
            let pair = |pair: usize| {
                let (first, second) = (2 * pair, 2 * pair + 1);
                let joined = u64::from(bits[first]) | u64::from(bits[second]) << (lens[first] % 64);
                Code { bits: joined, len: lens[first] + lens[second] }
            };
            if styles.is_half {
                tape.put_short([pair(0), pair(1)]);
            } else {
                tape.put_short([pair(0), pair(1), pair(2), pair(3)]);
            }
        }
        true
    }
}

/// Returns the number of significant bits, from the exponent of a float, since few processors count bits in vectors.
/// It is too large for a number whose highest bit is set.
#[inline(always)]
fn bit_len_near(number: u32) -> u32 {
    // Clearing each bit that follows a one keeps the conversion from rounding up to the next power of two.
    let thinned = (number & !(number >> 1)).cast_signed();
    ((thinned as f32).to_bits() >> 23).saturating_sub(126)
}
