//! Reads a column of strings, as slots that are ready to be put in rows.

use std::borrow::Cow;

use super::body::{Body, unknown_mode};
use super::numbers::{Dictionary, Numbers};
use super::{fault, miscount, take_room};
use crate::bytes::allocate;
use crate::error::Result;
use crate::stored::columns::sweep::BATCH;
use crate::stored::columns::{ENTRY_COST, long_slot, text_mode};
use crate::stored::text::{MAX_INLINE, MAX_LONG, inline_slot, is_long};

pub(super) struct Strings<'a> {
    /// The slot of each long string has the position of its text in here.
    pub text: Cow<'a, [u8]>,
    slots: Slots<'a>,
}

enum Slots<'a> {
    Listed { slots: Vec<u64>, done: usize },
    Picked(Box<Dictionary<'a>>),
}

impl<'a> Strings<'a> {
    /// Parses a column of `len` strings, whose long ones must fit in the `room` that is left in the blob.
    pub fn parse(body: &mut Body<'a>, len: usize, room: &mut usize) -> Result<Strings<'a>> {
        if len == 0 || body.rest.first() != Some(&text_mode::DICTIONARY) {
            let (text, slots) = parse_direct(body, len, room)?;
            return Ok(Strings { text, slots: Slots::Listed { slots, done: 0 } });
        }
        body.byte()?;
        let count = body.count_up_to(len)?;
        let (text, entries) = parse_direct(body, count, room)?;
        let picks = Numbers::parse_direct(body, len, 4)?;
        Ok(Strings { text, slots: Slots::Picked(Box::new(Dictionary { entries, picks })) })
    }

    pub fn is_finished(&self) -> bool {
        match &self.slots {
            Slots::Listed { slots, done } => *done == slots.len(),
            Slots::Picked(dictionary) => dictionary.picks.is_finished(),
        }
    }

    /// Fills `out`, which has room for at most [`BATCH`] slots, with the next ones.
    pub fn read(&mut self, out: &mut [u64]) -> Result<()> {
        match &mut self.slots {
            Slots::Listed { slots, done } => {
                out.copy_from_slice(slots.get(*done..*done + out.len()).ok_or_else(miscount)?);
                *done += out.len();
                Ok(())
            }
            Slots::Picked(dictionary) => dictionary.read(out),
        }
    }
}

/// Parses a column that may not be a dictionary, and returns its text and its slots.
fn parse_direct<'a>(body: &mut Body<'a>, len: usize, room: &mut usize) -> Result<(Cow<'a, [u8]>, Vec<u64>)> {
    let mut prefixes = match if len == 0 { text_mode::WHOLE } else { body.byte()? } {
        text_mode::WHOLE => None,
        text_mode::PREFIXES => Some(Numbers::parse_direct(body, len, 1)?),
        text_mode::DICTIONARY => return Err(fault("have a mode where it may not be")),
        mode => return Err(unknown_mode(mode)),
    };
    let mut rests = Numbers::parse_direct(body, len, 4)?;
    body.spend(len as u64 * ENTRY_COST)?;

    // Until the text has been found, each slot holds the length of the prefix above the length of the rest.
    let (mut slots, mut stored, mut total) = (allocate::<u64>(len)?, 0usize, 0usize);
    let (mut prefix_batch, mut rest_batch) = ([0u8; BATCH], [0u32; BATCH]);
    while slots.len() < len {
        let count = BATCH.min(len - slots.len());
        prefixes.as_mut().map_or(Ok(()), |prefixes| prefixes.read(&mut prefix_batch[..count]))?;
        rests.read(&mut rest_batch[..count])?;
        for (&prefix, &rest) in prefix_batch.iter().zip(&rest_batch[..count]) {
            let whole = (rest as usize).saturating_add(prefix.into());
            if whole > MAX_LONG {
                return Err(fault("hold a string that is too long"));
            }
            take_room(room, usize::from(whole > MAX_INLINE), whole)?;
            (stored, total) = (stored.saturating_add(rest as usize), total.saturating_add(whole));
            slots.push(u64::from(prefix) << 32 | u64::from(rest));
        }
    }
    let stored = body.take(stored)?;
    let text = match prefixes {
        Some(_) => {
            body.spend(total as u64)?;
            Cow::Owned(expand(&slots, stored, total)?)
        }
        None => Cow::Borrowed(stored),
    };

    let mut start = 0;
    for slot in &mut slots {
        let len = (*slot >> 32) as usize + *slot as u32 as usize;
        *slot = if len > MAX_INLINE { long_slot(len, start) } else { inline_slot(&text[start..start + len]) };
        if len <= MAX_INLINE && is_long(*slot) {
            return Err(fault("hold a string that is not UTF-8"));
        }
        start += len;
    }
    Ok((text, slots))
}

/// Spells out strings that each start with a part of the one before. Their rests fill `stored` exactly.
fn expand(lengths: &[u64], mut stored: &[u8], total: usize) -> Result<Vec<u8>> {
    let (mut text, mut previous) = (allocate::<u8>(total)?, 0);
    for &lengths in lengths {
        let (prefix, start) = ((lengths >> 32) as usize, text.len());
        if prefix > start - previous {
            return Err(fault("hold a prefix that is longer than the string before it"));
        }
        text.extend_from_within(previous..previous + prefix);
        text.extend_from_slice(stored.split_off(..lengths as u32 as usize).ok_or_else(miscount)?);
        previous = start;
    }
    Ok(text)
}
