//! Chooses the mode of a column of strings, and writes the column.

use super::body::{Body, Run};
use super::dictionary::{Dictionary, mix};
use super::estimate::sample;
use super::numbers;
use crate::bytes::allocate;
use crate::error::Result;
use crate::stored::columns::word::Word;
use crate::stored::columns::{ENTRY_COST, long_text, text_mode};
use crate::stored::text::{inline_text_len, is_long, long_text_len};

/// A column of fewer strings than this is written whole.
const MIN_FOR_CHOICE: usize = 8;

/// Writes the strings that have these slots. The text of the long ones is in `blob`.
pub(super) fn write(body: &mut Body, slots: &[u64], blob: &[u8]) -> Result<()> {
    let Some(Dictionary { entries, picks }) = find_dictionary(slots, blob) else {
        return write_direct(body, slots, blob);
    };
    body.byte(text_mode::DICTIONARY);
    body.count(entries.len());
    write_direct(body, &entries, blob)?;
    numbers::write_direct(body, picks)
}

fn find_dictionary(slots: &[u64], blob: &[u8]) -> Option<Dictionary> {
    if slots.len() < MIN_FOR_CHOICE {
        return None;
    }
    let hash = |slot| {
        if !is_long(slot) {
            return slot;
        }
        let text = long_text(slot, blob);
        u64::read_all(text).fold(u64::read(text, text.len() - 8), |hash, word| mix(hash) ^ word)
    };
    // Two long strings of one length have the same low half.
    let is_same =
        |a: u64, b: u64| a == b || (is_long(a) && a as u32 == b as u32 && long_text(a, blob) == long_text(b, blob));
    // If hardly any of the first strings repeat, too few of the rest will.
    let trial = (slots.len() / 16).max(256);
    let is_hopeless = |seen, distinct| distinct > slots.len() / 2 || (seen >= trial && distinct > seen - seen / 16);
    Dictionary::new(slots.iter().copied(), hash, is_same, is_hopeless)
}

/// Writes a column that may not be a dictionary.
fn write_direct(body: &mut Body, slots: &[u64], blob: &[u8]) -> Result<()> {
    if slots.is_empty() {
        return Ok(());
    }
    let mut rests = allocate(slots.len())?;
    rests.extend(slots.iter().map(|&slot| text_len(slot) as u32));
    let total: usize = rests.iter().map(|&len| len as usize).sum();
    body.working_memory += slots.len() as u64 * ENTRY_COST;

    let prefix = |at: usize| with_text(slots[at - 1], blob, |a| with_text(slots[at], blob, |b| shared_prefix(a, b)));
    let (shared, sampled) = sample(slots.len())
        .fold((0, 0), |(shared, all), at| (shared + usize::from(prefix(at)), all + rests[at] as usize));
    let mut stored = total;
    if slots.len() >= MIN_FOR_CHOICE && shared > sampled / 3 {
        let mut prefixes = allocate(slots.len())?;
        prefixes.push(0);
        prefixes.extend((1..slots.len()).map(prefix));
        for (rest, &prefix) in rests.iter_mut().zip(&prefixes) {
            (*rest, stored) = (*rest - u32::from(prefix), stored - usize::from(prefix));
        }
        body.byte(text_mode::PREFIXES);
        body.working_memory += total as u64;
        numbers::write_direct(body, prefixes)?;
    } else {
        body.byte(text_mode::WHOLE);
    }
    numbers::write_direct(body, rests.clone())?;
    body.run(Run::Whole, stored, |out| {
        for (&slot, rest) in slots.iter().zip(rests) {
            with_text(slot, blob, |text| out.extend_from_slice(&text[text.len() - rest as usize..]));
        }
    })
}

#[inline(always)]
fn text_len(slot: u64) -> usize {
    if is_long(slot) { long_text_len(slot) } else { inline_text_len(slot) }
}

#[inline(always)]
fn with_text<R>(slot: u64, blob: &[u8], read: impl FnOnce(&[u8]) -> R) -> R {
    let inline = slot.to_le_bytes();
    read(if is_long(slot) { long_text(slot, blob) } else { &inline[..inline_text_len(slot)] })
}

/// How many bytes two strings share at their start, up to 255.
#[inline(always)]
fn shared_prefix(a: &[u8], b: &[u8]) -> u8 {
    a.iter().zip(b).take(u8::MAX.into()).take_while(|(a, b)| a == b).count() as u8
}
