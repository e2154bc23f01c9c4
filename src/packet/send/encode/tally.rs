//! Works out the exact size of a column in each form, without writing it.
//!
//! [`Tally::cheapest`] is the only cost function. Filling a packet asks it for the size, and writing
//! the packet uses the form that it chose.

use super::cell::{Cell, for_run};
use crate::packet::wire::bits::bit_len;
use crate::packet::wire::column::{
    ColumnForm, ColumnType, DIGITS_BITS, RICE_BITS, SELECTOR_BITS, fold_sign, number_bits, zigzag,
};

/// Statistics of a column's values, from which its exact size in every form follows.
#[derive(Clone)]
pub(crate) struct Tally {
    pub column: ColumnType,
    pub count: u32,
    first: i64,
    seen: Extremes,
    zeros: LeadingZeros,
}

/// The part of a tally that stays in registers while values are added.
#[derive(Clone, Copy)]
struct Extremes {
    last: i64,
    min: i64,
    max: i64,
}

#[derive(Clone)]
struct LeadingZeros {
    /// How many magnitudes have each number of leading zeros.
    values: [u32; 65],
    /// How many differences have each number of leading zeros. The first value counts as a difference of 0.
    differences: [u32; 65],
}

impl LeadingZeros {
    #[inline(always)]
    fn add(&mut self, seen: &mut Extremes, value: i64, sign: u32) {
        self.values[fold_sign(value, sign).leading_zeros() as usize] += 1;
        self.differences[zigzag(value.wrapping_sub(seen.last)).leading_zeros() as usize] += 1;
        *seen = Extremes { last: value, min: seen.min.min(value), max: seen.max.max(value) };
    }
}

/// The size in bits of one column, or the sum for several.
#[derive(Clone, Copy, Default)]
pub(crate) struct BitCost {
    /// The size in a plain batch.
    pub plain: u64,
    /// The size in the cheapest form, including the column's header.
    pub formed: u64,
}

impl Tally {
    /// Makes an empty tally. The caller must add `first` to it next.
    pub fn new(column: ColumnType, first: i64) -> Tally {
        let seen = Extremes { last: first, min: first, max: first };
        Tally { column, count: 0, first, seen, zeros: LeadingZeros { values: [0; 65], differences: [0; 65] } }
    }

    /// Adds the first of `cells`, or the run of bytes that it starts. Returns how many cells were added.
    #[inline(always)]
    pub fn add(&mut self, cells: &[Cell]) -> usize {
        let (mut seen, mut count, sign) = (self.seen, self.count, self.column.signed.into());
        let taken = for_run(cells, |value| {
            self.zeros.add(&mut seen, value, sign);
            count += 1;
        });
        (self.seen, self.count) = (seen, count);
        taken
    }

    /// Adds a column of a grid, which has `count` values.
    #[inline(always)]
    pub fn add_all(&mut self, values: impl Iterator<Item = i64> + Clone, count: u32) {
        let mut seen = self.seen;
        if values.clone().all(|value| value == seen.last) {
            self.zeros.values[self.column.magnitude(seen.last).leading_zeros() as usize] += count;
            self.zeros.differences[64] += count;
        } else if self.column.signed {
            for value in values {
                self.zeros.add(&mut seen, value, 1);
            }
        } else {
            for value in values {
                self.zeros.add(&mut seen, value, 0);
            }
        }
        (self.seen, self.count) = (seen, self.count + count);
    }

    /// Returns the smallest form and the exact size of the column. Of forms with equal sizes, the first one
    /// tried wins.
    #[inline(always)]
    pub fn cheapest(&self) -> (ColumnForm, BitCost) {
        let (column, count, Extremes { min, max, .. }) = (self.column, u64::from(self.count), self.seen);
        let span = max.wrapping_sub(min).cast_unsigned();
        let values = &self.zeros.values[(column.magnitude(min) | column.magnitude(max)).leading_zeros() as usize..];
        let plain = plain_size(column, values, count);

        let mut best = (ColumnForm::Plain, plain + 1);
        let mut offer = |form: ColumnForm, bits: u64| {
            if bits + u64::from(SELECTOR_BITS) < best.1 {
                best = (form, bits + u64::from(SELECTOR_BITS));
            }
            best.1
        };
        if span == 0 {
            offer(ColumnForm::Constant(min), column.plain_bits_of(min));
        }
        let (parameter, bits) = cheapest_rice(values, count);
        offer(ColumnForm::Values(parameter), u64::from(RICE_BITS) + bits);
        if span != 0 {
            let differences = &self.zeros.differences[span.leading_zeros().saturating_sub(1) as usize..];
            let (parameter, bits) = cheapest_rice(differences, count - 1);
            let header = u64::from(RICE_BITS) + column.plain_bits_of(self.first);
            let least = offer(ColumnForm::Differences(parameter), header + bits);

            let header = column.plain_bits_of(min) + column.plain_bits(bit_len(span)) + u64::from(DIGITS_BITS);
            // Grouping digits saves less than one bit for each value, which gives a lower bound on the size.
            let may_win = header + count * u64::from(bit_len(span) - 1) < least;
            for digits in (1..=1 << DIGITS_BITS).take_while(|_| may_win) {
                let Some(bits) = number_bits(span, digits) else { break };
                let numbers = u64::from(self.count.div_ceil(digits));
                offer(ColumnForm::Range { min, span, digits, bits }, header + numbers * u64::from(bits));
            }
        }
        (best.0, BitCost { plain, formed: best.1 })
    }
}

/// Returns the size of `count` numbers in the plain code. `lengths` says how many numbers have each bit
/// length, from the longest down to 0.
#[inline(always)]
fn plain_size(column: ColumnType, lengths: &[u32], count: u64) -> u64 {
    let (mut size, mut longer, mut counted) = (0, 0, 0);
    let mut pieces = (lengths.len() as u32 - 1).div_ceil(column.piece);
    // The code grows only where a length passes a whole number of pieces.
    while pieces > 1 {
        let end = lengths.len() - 1 - ((pieces - 1) * column.piece) as usize;
        let these = u64::from(lengths[counted..end].iter().sum::<u32>());
        (size, longer) = (size + these * column.bits_of_pieces(pieces), longer + these);
        (counted, pieces) = (end, pieces - 1);
    }
    size + (count - longer) * column.bits_of_pieces(1)
}

/// Returns the best Rice parameter for `count` numbers, the lowest if several tie, and their size with it.
/// `lengths` says how many numbers have each bit length, from the longest down to 0.
///
/// With parameter `k`, a number of `b` bits takes `k + 1` bits if `b <= k`, and otherwise `2b - k`. Lowering
/// `k` therefore saves a bit for each `b < k` and costs a bit for each `b > k`. The size is convex in `k`, so
/// the search stops as soon as it would rise.
#[inline(always)]
fn cheapest_rice(lengths: &[u32], count: u64) -> (u32, u64) {
    let mut parameter = lengths.len() as u32 - 1;
    let (mut bits, mut long) = (count * u64::from(parameter + 1), 0);
    for &equal in &lengths[..parameter as usize] {
        let short = count - long - u64::from(equal);
        if long > short {
            break;
        }
        (bits, long, parameter) = (bits + long - short, long + u64::from(equal), parameter - 1);
    }
    (parameter, bits)
}
