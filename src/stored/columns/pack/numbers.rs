//! Chooses the mode of a column of numbers, and writes the column.

use super::body::{Body, Run, reserve};
use super::dictionary::Dictionary;
use super::estimate::{in_dictionary, in_planes, sample};
use crate::bytes::allocate;
use crate::error::Result;
use crate::stored::columns::decimal::{DIVISORS, float_bits, units};
use crate::stored::columns::word::Word;
use crate::stored::columns::{ENTRY_COST, number_mode};

/// A column of fewer numbers than this is written whole, since planes have a header each.
const MIN_FOR_PLANES: usize = 8;
/// A column of fewer numbers than this gets no mode that holds further lists.
const MIN_FOR_LISTS: usize = 64;
/// The most entries in a dictionary. A larger one is slow to build and to read.
const MAX_ENTRIES: usize = 1 << 17;

pub(super) fn write<T: Word>(body: &mut Body, values: Vec<T>, is_float: bool) -> Result<()> {
    if values.len() < MIN_FOR_LISTS {
        return Planes::choose(&values, is_float).write(body, values);
    }
    if let Some((numbers, lengths)) = find_runs(&values) {
        body.byte(number_mode::RUNS);
        body.count(numbers.len());
        body.working_memory += 2 * numbers.len() as u64 * ENTRY_COST;
        Planes::choose(&numbers, is_float).write(body, numbers)?;
        return write_direct(body, lengths);
    }
    let direct = Planes::choose(&values, is_float);
    let decimals = if is_float { find_decimals(&values, direct.bits) } else { None };
    let bits = decimals.map_or(direct.bits, |(_, bits)| bits);
    if let Some((entries, picks)) = find_dictionary(&values, bits, direct.varying) {
        body.byte(number_mode::DICTIONARY);
        body.count(entries.len());
        body.working_memory += entries.len() as u64 * ENTRY_COST;
        write_direct(body, entries)?;
        return write_direct(body, picks);
    }
    let Some((places, _)) = decimals else { return direct.write(body, values) };
    body.pending.extend([number_mode::DECIMALS, places as u8]);
    let (units, corrections) = split_decimals(values, DIVISORS[places])?;
    write_direct(body, units)?;
    write_direct(body, corrections)
}

/// Writes numbers in one of the modes that hold no further lists.
pub(super) fn write_direct<T: Word>(body: &mut Body, values: Vec<T>) -> Result<()> {
    Planes::choose(&values, false).write(body, values)
}

/// Returns the number and the length of each run, if the runs are long. A single run needs no more than planes.
fn find_runs<T: Word>(values: &[T]) -> Option<(Vec<T>, Vec<u32>)> {
    let (mut sampled, mut changes, mut varying) = (0, 0, 0);
    for change in sample(values.len()).map(|at| (values[at] ^ values[at - 1]).widen()) {
        (sampled, changes, varying) = (sampled + 1, changes + usize::from(change != 0), varying | change);
    }
    // Numbers of one or two bits are small in a plane already, so their runs must be longer to pay.
    let mean_run = match varying.count_ones() {
        0 | 1 => 24,
        2 => 10,
        _ => 5,
    };
    if changes * mean_run > sampled {
        return None;
    }
    let (mut numbers, mut lengths, mut rest) = (Vec::new(), Vec::new(), values);
    while let Some(&number) = rest.first() {
        // Whole groups are compared with no branch inside, which takes few instructions.
        let is_same =
            |group: &&[T; 8]| group.iter().fold(T::default(), |seen, &other| seen | (other ^ number)).widen() == 0;
        let grouped = 8 * rest.as_chunks().0.iter().take_while(is_same).count();
        let len = grouped + rest[grouped..].iter().take_while(|&&other| other == number).count();
        numbers.push(number);
        lengths.push(len as u32);
        rest = &rest[len..];
        if numbers.len() > values.len() / 4 {
            return None;
        }
    }
    (numbers.len() > 1).then_some((numbers, lengths))
}

/// If most of these floats are short decimals, and take fewer than `bits` each that way, returns how many decimal places
/// they have and the bits that they take.
fn find_decimals<T: Word>(values: &[T], bits: f32) -> Option<(usize, f32)> {
    let sampled = Vec::from_iter(sample(values.len()).map(|at| values[at]));
    let probes = || sampled.iter().step_by(sampled.len() / 32);
    let places = DIVISORS.iter().position(|&divisor| {
        // Every float is a decimal of enough digits, which saves nothing.
        let is_short = |units: u32| units.cast_signed().unsigned_abs() < if T::SIZE == 4 { 1 << 22 } else { 1 << 30 };
        let fits = |bits: u64| {
            let units = units(bits, divisor, T::SIZE);
            is_short(units) && float_bits(units, divisor, T::SIZE) == bits
        };
        probes().filter(|value| !fits(value.widen())).nth(3).is_none()
    })?;
    let (units, corrections) = split_decimals(sampled, DIVISORS[places]).ok()?;
    let differences = units.windows(2).map(|pair| pair[1].minus(pair[0])).collect();
    let unit_bits = Planes::estimate(differences, true, false).bits.min(Planes::estimate(units, false, false).bits);
    let as_decimals = unit_bits + Planes::estimate(corrections, false, false).bits;
    (as_decimals < 0.95 * bits).then_some((places, as_decimals))
}

/// Returns the units of each float, and what to add to the bits that they give.
fn split_decimals<T: Word>(mut values: Vec<T>, divisor: f64) -> Result<(Vec<u32>, Vec<T>)> {
    let mut all_units = allocate(values.len())?;
    all_units.extend(values.iter().map(|value| units(value.widen(), divisor, T::SIZE)));
    for (value, &units) in values.iter_mut().zip(&all_units) {
        *value = value.minus(T::narrow(float_bits(units, divisor, T::SIZE)));
    }
    Ok((all_units, values))
}

/// Returns the entries and the picks of a dictionary, if that is likely to take fewer than `bits` for each value.
/// `varying` is how many bytes of the values vary.
fn find_dictionary<T: Word>(values: &[T], bits: f32, varying: usize) -> Option<(Vec<T>, Vec<u32>)> {
    if varying < 2 {
        return None;
    }
    let (distinct, pick_bits) = in_dictionary(&Vec::from_iter(sample(values.len()).map(|at| values[at])));
    let most = MAX_ENTRIES.min(values.len() / 2);
    // Sorting saves about a quarter of the bits of the entries.
    let entry_bits = distinct * (6 * varying) as f32 / values.len() as f32;
    if distinct > most as f32 || pick_bits + entry_bits > 0.85 * bits {
        return None;
    }
    let words = values.iter().map(|value| value.widen());
    let Dictionary { entries, mut picks } =
        Dictionary::new(words, |word| word, |a, b| a == b, |_, found| found > most)?;

    // With the entries in order, values that are close have picks that are close.
    let mut sorted = Vec::from_iter(entries.into_iter().zip(0..));
    sorted.sort_unstable();
    let mut ranks = vec![0; sorted.len()];
    (0..).zip(&sorted).for_each(|(rank, &(_, position))| ranks[position] = rank);
    picks.iter_mut().for_each(|pick| *pick = ranks[*pick as usize]);
    let entries = Vec::from_iter(sorted.into_iter().map(|(entry, _)| T::narrow(entry)));
    let entry_bits = Planes::choose(&entries, false).bits * entries.len() as f32 / values.len() as f32;
    (Planes::choose(&picks, false).bits + entry_bits < bits).then_some((entries, picks))
}

/// A way to write a column as planes.
struct Planes<T> {
    has_differences: bool,
    bias: T,
    /// The estimated bits for each value.
    bits: f32,
    /// How many planes vary in the sample.
    varying: usize,
}

impl<T: Word> Planes<T> {
    fn choose(values: &[T], is_float: bool) -> Planes<T> {
        let positions = sample(values.len());
        let plain = Planes::estimate(positions.clone().map(|at| values[at]).collect(), false, is_float);
        let differences = Planes::estimate(positions.map(|at| values[at].minus(values[at - 1])).collect(), true, false);
        if differences.bits < 0.95 * plain.bits { differences } else { plain }
    }

    fn estimate(mut sample: Vec<T>, has_differences: bool, is_float: bool) -> Planes<T> {
        let bias = if is_float { T::default() } else { bias(&sample) };
        sample.iter_mut().for_each(|value| *value = value.minus(bias));
        let (bits, varying) = in_planes(&sample);
        Planes { has_differences, bias, bits, varying }
    }

    fn write(&self, body: &mut Body, mut values: Vec<T>) -> Result<()> {
        let Some(&first) = values.first() else { return Ok(()) };
        if values.len() < MIN_FOR_PLANES {
            body.byte(number_mode::WHOLE);
            values.into_iter().for_each(|value| body.number(value));
            return Ok(());
        }
        if self.has_differences {
            // The first difference is made equal to the second, so that it is not an outlier.
            let mut previous = first.minus(values[1].minus(first));
            body.byte(number_mode::DIFFERENCES);
            body.number(previous);
            for value in &mut values {
                (*value, previous) = (value.minus(previous), *value);
            }
        } else {
            body.byte(number_mode::PLANES);
        }
        body.number(self.bias);
        let (first, mut varying) = (values[0].minus(self.bias), T::default());
        for value in &mut values {
            *value = value.minus(self.bias);
            varying = varying | (*value ^ first);
        }
        let mut plane = Vec::new();
        for index in 0..T::SIZE {
            if varying.byte(index) == 0 {
                body.pending.extend([0, first.byte(index)]);
                continue;
            }
            plane.clear();
            reserve(&mut plane, values.len())?;
            plane.extend(values.iter().map(|value| value.byte(index)));
            write_plane(body, &plane)?;
        }
        Ok(())
    }
}

/// The number to subtract from each value, so that few bytes vary. Without it, all bytes of a small number would
/// change with its sign.
fn bias<T: Word>(sample: &[T]) -> T {
    let signed = || sample.iter().map(|value| value.signed());
    let (low, high): (i64, i64) = (signed().min().map_or(0, Into::into), signed().max().map_or(0, Into::into));
    let bytes = |number: u64| (64 - number.leading_zeros()).div_ceil(8);
    let (range, needed) = (high.abs_diff(low), bytes(high.abs_diff(low)));
    if low >= 0 && bytes((low ^ high) as u64) == needed {
        return T::default();
    }
    if needed as usize >= T::SIZE {
        // This puts 0 in the middle of each byte.
        return T::default().minus(T::narrow(0x8080_8080_8080_8080));
    }
    // This puts the sample in the middle of the bytes that it needs, as the column may reach beyond it.
    let spare = (1 << (8 * needed)) - 1 - range;
    T::narrow((low as u64).wrapping_sub(spare / 2))
}

fn write_plane(body: &mut Body, plane: &[u8]) -> Result<()> {
    let (low, high) = plane.iter().fold((u8::MAX, 0), |(low, high), &byte| (low.min(byte), high.max(byte)));
    match high - low {
        0..2 => write_packed::<8>(body, plane, low),
        2..4 => write_packed::<4>(body, plane, low),
        4..16 => write_packed::<2>(body, plane, low),
        _ => {
            body.byte(8);
            body.run(Run::Plane, plane.len(), |out| out.extend_from_slice(plane))
        }
    }
}

/// Writes a plane with `N` of its bytes, each less `base`, in one byte.
fn write_packed<const N: usize>(body: &mut Body, plane: &[u8], base: u8) -> Result<()> {
    body.pending.extend([8 / N as u8, base]);
    let pack = |group: &[u8]| (0..).zip(group).fold(0, |byte, (at, field)| byte | (field - base) << (at * 8 / N));
    let (groups, rest) = plane.as_chunks::<N>();
    body.run(Run::Plane, plane.len().div_ceil(N), |out| {
        out.extend(groups.iter().map(|group| pack(group)));
        out.extend((!rest.is_empty()).then(|| pack(rest)));
    })
}
