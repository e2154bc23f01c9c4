//! Reads a column of numbers, a batch at a time.

use super::body::{Body, unknown_mode};
use super::{fault, miscount};
use crate::bytes::allocate;
use crate::error::Result;
use crate::stored::columns::decimal::{DIVISORS, float_bits};
use crate::stored::columns::sweep::BATCH;
use crate::stored::columns::word::Word;
use crate::stored::columns::{ENTRY_COST, number_mode};

pub(super) struct Numbers<'a> {
    /// The bytes in each number.
    pub size: usize,
    len: usize,
    /// How many numbers have been read.
    done: usize,
    source: Source<'a>,
}

enum Source<'a> {
    Whole(&'a [u8]),
    /// `previous` is the last number that was read, if the planes hold differences.
    Planes {
        planes: Vec<Plane<'a>>,
        bias: u64,
        previous: Option<u64>,
    },
    Dictionary(Box<Dictionary<'a>>),
    Runs(Box<Runs>),
    Decimals(Box<Decimals<'a>>),
}

/// One byte of each number, less `base`, in `bits` bits.
struct Plane<'a> {
    /// Which byte of the numbers this is.
    index: u8,
    bits: u8,
    base: u8,
    bytes: &'a [u8],
}

/// A column whose values are picked from `entries`.
pub(super) struct Dictionary<'a> {
    pub entries: Vec<u64>,
    pub picks: Numbers<'a>,
}

/// A column of numbers that each repeat. The lengths add up to that of the column.
struct Runs {
    numbers: Vec<u64>,
    /// How much is left of each run.
    lengths: Vec<u64>,
    /// The run that is being read.
    next: usize,
}

/// A column of floats, each of which is a quotient whose bits are then corrected.
struct Decimals<'a> {
    divisor: f64,
    units: Numbers<'a>,
    corrections: Numbers<'a>,
}

impl<'a> Numbers<'a> {
    pub fn parse(body: &mut Body<'a>, len: usize, size: usize) -> Result<Numbers<'a>> {
        let mode = body.rest.first().copied().filter(|_| len > 0);
        let Some(mode @ number_mode::DICTIONARY..=number_mode::DECIMALS) = mode else {
            return Numbers::parse_direct(body, len, size);
        };
        body.byte()?;
        let source = match mode {
            number_mode::DICTIONARY => {
                let count = body.count_up_to(len)?;
                let entries = parse_list(body, count, size)?;
                Source::Dictionary(Box::new(Dictionary { entries, picks: Numbers::parse_direct(body, len, 4)? }))
            }
            number_mode::RUNS => Source::Runs(Box::new(Runs::parse(body, len, size)?)),
            _ => Source::Decimals(Box::new(Decimals::parse(body, len, size)?)),
        };
        Ok(Numbers { size, len, done: 0, source })
    }

    /// Parses numbers in one of the modes that hold no further lists.
    pub fn parse_direct(body: &mut Body<'a>, len: usize, size: usize) -> Result<Numbers<'a>> {
        let source = match if len == 0 { number_mode::WHOLE } else { body.byte()? } {
            number_mode::WHOLE => Source::Whole(body.take(len.saturating_mul(size))?),
            mode @ (number_mode::PLANES | number_mode::DIFFERENCES) => {
                let previous = (mode == number_mode::DIFFERENCES).then(|| body.number(size)).transpose()?;
                let (mut bias, mut planes) = (body.number(size)?, Vec::new());
                for index in 0..size as u8 {
                    let plane = Plane::parse(body, index, len)?;
                    match plane.bits {
                        0 => bias = bias.wrapping_add(u64::from_byte(plane.base, index.into())),
                        _ => planes.push(plane),
                    }
                }
                Source::Planes { planes, bias, previous }
            }
            number_mode::DICTIONARY..=number_mode::DECIMALS => return Err(fault("have a mode where it may not be")),
            mode => return Err(unknown_mode(mode)),
        };
        Ok(Numbers { size, len, done: 0, source })
    }

    pub fn is_finished(&self) -> bool {
        self.done == self.len
    }

    /// Fills `out`, which has room for at most [`BATCH`] numbers, with the next ones. If `T` is wider than the
    /// numbers, its further bytes have no meaning.
    pub fn read<T: Word>(&mut self, out: &mut [T]) -> Result<()> {
        let from = self.done;
        if out.len() > self.len - from {
            return Err(miscount());
        }
        self.done += out.len();
        match &mut self.source {
            Source::Whole(bytes) if T::SIZE == self.size => {
                out.iter_mut().zip(T::read_all(&bytes[from * T::SIZE..])).for_each(|(to, number)| *to = number);
            }
            Source::Whole(bytes) => {
                for (to, number) in out.iter_mut().zip(bytes[from * self.size..].chunks_exact(self.size)) {
                    *to = T::narrow(number.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)));
                }
            }
            Source::Planes { planes, bias, previous } => {
                out.fill(T::narrow(*bias));
                planes.iter().for_each(|plane| plane.add_to(out, from));
                if let Some(previous) = previous {
                    let mut sum = T::narrow(*previous);
                    for number in out {
                        sum = sum.plus(*number);
                        *number = sum;
                    }
                    *previous = sum.widen();
                }
            }
            Source::Dictionary(dictionary) => dictionary.read(out)?,
            Source::Runs(runs) => runs.read(out)?,
            Source::Decimals(decimals) => decimals.read(out)?,
        }
        Ok(())
    }
}

impl<'a> Plane<'a> {
    fn parse(body: &mut Body<'a>, index: u8, len: usize) -> Result<Plane<'a>> {
        let bits = body.byte()?;
        let base = match bits {
            0 | 1 | 2 | 4 => body.byte()?,
            8 => 0,
            _ => return Err(unknown_mode(bits)),
        };
        let bytes = body.take(8usize.checked_div(bits.into()).map_or(0, |per_byte| len.div_ceil(per_byte)))?;
        Ok(Plane { index, bits, base, bytes })
    }

    /// Adds this plane's bytes, from that of number `from` on, to the numbers in `out`.
    fn add_to<T: Word>(&self, out: &mut [T], from: usize) {
        let len = out.len();
        let mut add = |bytes: &[u8]| {
            for (number, byte) in out.iter_mut().zip(bytes) {
                *number = number.plus(T::from_byte(byte.wrapping_add(self.base), self.index.into()));
            }
        };
        match self.bits {
            1 => self.spread::<8>(from, len, &mut add),
            2 => self.spread::<4>(from, len, &mut add),
            4 => self.spread::<2>(from, len, &mut add),
            _ => add(&self.bytes[from..]),
        }
    }

    /// Calls `add` with at least `len` fields, from field `from` on, of a plane that has `N` to a byte.
    fn spread<const N: usize>(&self, from: usize, len: usize, add: &mut impl FnMut(&[u8])) {
        let table: &[[u8; N]; 256] = &const {
            let (mut table, mut at) = ([[0; N]; 256], 0);
            while at < 256 * N {
                table[at / N][at % N] = ((at / N) >> (at % N * 8 / N) & ((1 << (8 / N)) - 1)) as u8;
                at += 1;
            }
            table
        };
        let mut fields = [0; BATCH + 8];
        for (to, &byte) in fields.as_chunks_mut().0.iter_mut().zip(&self.bytes[from / N..(from + len).div_ceil(N)]) {
            *to = table[usize::from(byte)];
        }
        add(&fields[from % N..]);
    }
}

impl Dictionary<'_> {
    /// Fills `out`, which has room for at most [`BATCH`] values, with the next ones.
    #[inline(never)]
    pub fn read<T: Word>(&mut self, out: &mut [T]) -> Result<()> {
        let picks = &mut [0u32; BATCH][..out.len()];
        self.picks.read(picks)?;
        for (to, &mut pick) in out.iter_mut().zip(picks) {
            *to = T::narrow(*self.entries.get(pick as usize).ok_or_else(|| fault("pick an entry that is not there"))?);
        }
        Ok(())
    }
}

impl Runs {
    fn parse(body: &mut Body<'_>, len: usize, size: usize) -> Result<Runs> {
        let count = body.count_up_to(len)?;
        let (numbers, mut lengths) = (parse_list(body, count, size)?, parse_list(body, count, 4)?);
        lengths.iter_mut().for_each(|length| *length &= u64::from(u32::MAX));
        if lengths.iter().sum::<u64>() != len as u64 {
            return Err(fault("have runs that do not add up to their column"));
        }
        Ok(Runs { numbers, lengths, next: 0 })
    }

    fn read<T: Word>(&mut self, mut out: &mut [T]) -> Result<()> {
        while !out.is_empty() {
            let (&number, left) =
                self.numbers.get(self.next).zip(self.lengths.get_mut(self.next)).ok_or_else(miscount)?;
            let (run, rest) = out.split_at_mut(out.len().min(*left as usize));
            run.fill(T::narrow(number));
            *left -= run.len() as u64;
            self.next += usize::from(*left == 0);
            out = rest;
        }
        Ok(())
    }
}

impl<'a> Decimals<'a> {
    fn parse(body: &mut Body<'a>, len: usize, size: usize) -> Result<Decimals<'a>> {
        let divisor = DIVISORS.get(usize::from(body.byte()?)).filter(|_| size >= 4);
        let divisor = *divisor.ok_or_else(|| fault("have decimals that make no floats"))?;
        let units = Numbers::parse_direct(body, len, 4)?;
        Ok(Decimals { divisor, units, corrections: Numbers::parse_direct(body, len, size)? })
    }

    #[inline(never)]
    fn read<T: Word>(&mut self, out: &mut [T]) -> Result<()> {
        let units = &mut [0u32; BATCH][..out.len()];
        self.units.read(units)?;
        self.corrections.read(out)?;
        for (number, &mut units) in out.iter_mut().zip(units) {
            *number = number.plus(T::narrow(float_bits(units, self.divisor, T::SIZE)));
        }
        Ok(())
    }
}

/// Reads a whole list of numbers of `size` bytes. The further bytes of each result have no meaning.
fn parse_list(body: &mut Body<'_>, len: usize, size: usize) -> Result<Vec<u64>> {
    body.spend(len as u64 * ENTRY_COST)?;
    let (mut stored, mut list) = (Numbers::parse_direct(body, len, size)?, allocate(len)?);
    list.resize(len, 0);
    list.chunks_mut(BATCH).try_for_each(|batch| stored.read::<u64>(batch))?;
    Ok(list)
}
