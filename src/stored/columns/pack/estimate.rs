//! Estimates from a sample how well the numbers of a column compress. The estimates use no function of the
//! platform's maths library, so that every machine makes the same choices.

use super::dictionary::mix;
use crate::stored::columns::word::Word;

/// A sample is made of runs of this many neighbours.
const RUN: usize = 16;

/// The positions of a sample of a column of `len` values. It leaves out the first, so each has one before it.
pub(super) fn sample(len: usize) -> impl Iterator<Item = usize> + Clone {
    let (len, wanted) = (len.saturating_sub(1), (len / 16).clamp(128, 2048));
    let (runs, run) = if len <= wanted { (1, len) } else { (wanted / RUN, RUN) };
    let gap = len / runs;
    // The runs are spaced unevenly, so that they do not all meet the same part of a repeating pattern.
    (0..runs).flat_map(move |index| {
        let start = 1 + index * gap + (mix(index as u64) >> 33) as usize % (gap - run + 1);
        start..start + run
    })
}

/// The bits that a value takes if each of its bytes goes to a plane, and how many of the planes vary.
pub(super) fn in_planes<T: Word>(sample: &[T]) -> (f32, usize) {
    let Some(&first) = sample.first() else { return (0.0, 0) };
    let varying = sample.iter().fold(T::default(), |varying, &value| varying | (value ^ first));
    let planes = || (0..T::SIZE).filter(|&index| varying.byte(index) != 0);
    let bits = planes().map(|index| {
        let (mut all, mut changed, mut previous) = ([0u32; 256], [0u32; 256], first.byte(index));
        for byte in sample.iter().map(|value| value.byte(index)) {
            all[usize::from(byte)] += 1;
            changed[usize::from(byte)] += u32::from(byte != previous);
            previous = byte;
        }
        // Zstandard stores a run of one byte cheaply, so only the changes may count.
        let changes: u32 = changed.iter().sum();
        let as_runs = entropy(&changed) + entropy(&[changes, sample.len() as u32 - changes]) + changes as f32;
        entropy(&all).min(as_runs)
    });
    (bits.sum::<f32>() / sample.len() as f32, planes().count())
}

/// Guesses how many distinct values a column has, and the bits that it takes to pick one of them.
pub(super) fn in_dictionary<T: Word>(sample: &[T]) -> (f32, f32) {
    let mut sorted = sample.to_vec();
    sorted.sort_unstable();
    let counts = Vec::from_iter(sorted.chunk_by(|a, b| a == b).map(|same| same.len() as u32));
    let [once, twice] = [1, 2].map(|times| counts.iter().filter(|&&count| count == times).count() as f32);
    // This is Chao's estimate of the values that a sample has missed.
    let missed = once * (once - 1.0) / (2.0 * (twice + 1.0));
    let rare_bits = once * log2((once + missed).max(1.0) / once.max(1.0));
    let (len, changes) = (sample.len() as u32, sample.windows(2).filter(|pair| pair[0] != pair[1]).count() as u32);
    let bits = (entropy(&counts) + rare_bits) / len as f32;
    let as_runs = (changes as f32 * (bits + 1.0) + entropy(&[changes, len - changes])) / len as f32;
    (counts.len() as f32 + missed, bits.min(as_runs))
}

/// The bits that an ideal code takes for symbols that occur so many times each.
fn entropy(counts: &[u32]) -> f32 {
    let weight = |count: u32| count as f32 * log2(count.max(1) as f32);
    weight(counts.iter().sum()) - counts.iter().filter(|&&count| count > 1).map(|&count| weight(count)).sum::<f32>()
}

/// The logarithm of a number of at least 1, to within 0.01.
fn log2(number: f32) -> f32 {
    let (exponent, fraction) =
        ((number.to_bits() >> 23) as f32 - 127.0, (number.to_bits() & 0x7f_ffff) as f32 / 8_388_608.0);
    exponent + fraction + 0.346 * fraction * (1.0 - fraction)
}
