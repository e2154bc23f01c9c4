//! Quick looks at stored strings, a word at a time. Most are short ASCII names.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;
use std::{ptr, slice};

use rkyv::string::ArchivedString;

const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

/// The length of an inline string: the position of the first byte 0xff in its 8 bytes.
#[inline(always)]
pub(crate) fn inline_text_len(word: u64) -> usize {
    // Marks the lowest zero byte of the complement, and perhaps some above it.
    let ends = (!word).wrapping_sub(0x0101_0101_0101_0101) & word & HIGH_BITS;
    ends.trailing_zeros() as usize / 8
}

/// Whether each byte of an inline string is ASCII or 0xff, which makes it valid.
#[inline(always)]
pub(crate) fn is_inline_ascii(word: u64) -> bool {
    let not_ascii = ((word & HIGH_BITS) >> 7) * 0xff;
    word & not_ascii == not_ascii
}

/// Whether these are 9 to 32 bytes of ASCII, which makes them a valid string out of line.
#[inline(always)]
pub(crate) fn is_short_ascii(text: &[u8]) -> bool {
    let word = |from: usize| {
        text[from.min(text.len() - 8)..].first_chunk().map_or(HIGH_BITS, |word| u64::from_le_bytes(*word))
    };
    (9..=32).contains(&text.len()) && (word(0) | word(8) | word(16) | word(24)) & HIGH_BITS == 0
}

/// The length of a string out of line, from its first 4 bytes.
#[inline(always)]
pub(crate) fn long_text_len(word: u32) -> usize {
    (word & 0x3f | (word & !0xff) >> 2) as usize
}

/// `stored.as_str()`, with no branch: the lengths of names are too mixed to predict.
#[inline(always)]
pub(crate) fn text_of(stored: &ArchivedString) -> &str {
    let at = ptr::from_ref(stored).cast::<u8>();
    // SAFETY: a stored string is 8 initialised bytes.
    let word = unsafe { at.cast::<u64>().read_unaligned() };
    let is_long = word & 0xc0 == 0x80;
    let offset = select_unpredictable(is_long, (word >> 32) as i32 as isize, 0);
    let len = select_unpredictable(is_long, long_text_len(word as u32), inline_text_len(word));
    // SAFETY: these are the bytes that `as_str` gives, and a valid string's are UTF-8.
    unsafe { str::from_utf8_unchecked(slice::from_raw_parts(at.offset(offset), len)) }
}
