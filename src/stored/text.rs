//! The slot of a stored string: its 8 bytes, taken as one little-endian word.
//!
//! A string of up to 8 bytes is *inline*: it lies in the slot, and bytes of 0xff fill the rest. A
//! *long* string lies elsewhere. Its slot is a *head* of 4 bytes, which holds its length, and then
//! the offset from the slot to the text. The first byte of a head has the form `10xxxxxx`, which no
//! UTF-8 text starts with.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;
use std::{ptr, slice};

use rkyv::string::ArchivedString;

/// The most bytes in an inline string.
pub(crate) const MAX_INLINE: usize = 8;
/// The most bytes in any string, since a head has 30 bits for the length.
pub(crate) const MAX_LONG: usize = (1 << 30) - 1;
/// The byte that fills the rest of an inline slot. UTF-8 never uses it.
const FILLER: u8 = 0xff;
const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

/// The slot of a string of at most [`MAX_INLINE`] bytes.
#[inline(always)]
pub(crate) fn inline_slot(text: &[u8]) -> u64 {
    debug_assert!(text.len() <= MAX_INLINE);
    let bits = 8 * text.len() as u32;
    let word = match (text.first_chunk(), text.last_chunk()) {
        // The two halves may overlap, and then they agree.
        (Some(&low), Some(&high)) => {
            u64::from(u32::from_le_bytes(low)) | u64::from(u32::from_le_bytes(high)) << (bits - 32)
        }
        _ if text.is_empty() => 0,
        // These three places cover any text of 1 to 3 bytes.
        _ => {
            let byte = |index: usize| u64::from(text[index]) << (8 * index);
            byte(0) | byte(text.len() / 2) | byte(text.len() - 1)
        }
    };
    word | u64::from_le_bytes([FILLER; 8]).unbounded_shl(bits)
}

/// The head of a long string of `len` bytes, which is at most [`MAX_LONG`].
#[inline(always)]
pub(crate) fn long_slot_head(len: u32) -> u32 {
    (len & 0x3f) | 0x80 | (len & !0x3f) << 2
}

/// Whether a slot is that of a long string.
#[inline(always)]
pub(crate) fn is_long(slot: u64) -> bool {
    slot & 0xc0 == 0x80
}

/// The length of a long string.
#[inline(always)]
pub(crate) fn long_text_len(slot: u64) -> usize {
    let head = slot as u32;
    (head & 0x3f | (head & !0xff) >> 2) as usize
}

/// The distance from the slot of a long string to its text.
#[inline(always)]
pub(crate) fn long_text_offset(slot: u64) -> isize {
    (slot >> 32) as i32 as isize
}

/// The length of an inline string, which is the position of the first filler byte.
#[inline(always)]
pub(crate) fn inline_text_len(slot: u64) -> usize {
    // This sets the high bit of the first filler byte, and perhaps of some bytes after it.
    let ends = (!slot).wrapping_sub(0x0101_0101_0101_0101) & slot & HIGH_BITS;
    ends.trailing_zeros() as usize / 8
}

/// Whether each byte of an inline slot is ASCII or filler. Such a string is valid.
#[inline(always)]
pub(crate) fn is_inline_ascii(slot: u64) -> bool {
    let not_ascii = ((slot & HIGH_BITS) >> 7) * u64::from(FILLER);
    slot & not_ascii == not_ascii
}

/// Whether these are 9 to 32 bytes of ASCII. Such a long string is valid.
#[inline(always)]
pub(crate) fn is_short_ascii(text: &[u8]) -> bool {
    (9..=32).contains(&text.len()) && is_ascii_up_to_32(text)
}

/// Whether a text of 8 to 32 bytes is ASCII.
#[inline(always)]
pub(crate) fn is_ascii_up_to_32(text: &[u8]) -> bool {
    let word = |from: usize| {
        text[from.min(text.len() - 8)..].first_chunk().map_or(HIGH_BITS, |word| u64::from_le_bytes(*word))
    };
    (word(0) | word(8) | word(16) | word(24)) & HIGH_BITS == 0
}

/// The same as `stored.as_str()`, but with no branch, since the lengths of names are hard to predict.
#[inline(always)]
pub(crate) fn text_of(stored: &ArchivedString) -> &str {
    let at = ptr::from_ref(stored).cast::<u8>();
    // SAFETY: an `ArchivedString` is 8 initialised bytes, and the reference lets us read them.
    let slot = unsafe { at.cast::<u64>().read_unaligned() };
    let offset = select_unpredictable(is_long(slot), long_text_offset(slot), 0);
    let len = select_unpredictable(is_long(slot), long_text_len(slot), inline_text_len(slot));
    // SAFETY: a reference to an `ArchivedString` exists only for a valid string, whose text lies in
    // the same blob and is UTF-8. These are the offset and the length that `as_str` works out.
    unsafe { str::from_utf8_unchecked(slice::from_raw_parts(at.offset(offset), len)) }
}
