//! Streams of bits, in which the lowest bit of each byte comes first.

use std::hint::select_unpredictable;

/// Returns the number of significant bits in `value`, which is 0 for 0.
#[inline(always)]
pub(crate) fn bit_len(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

#[inline(always)]
pub(crate) fn low_bits(value: u64, count: u32) -> u64 {
    value & !u64::MAX.unbounded_shl(count)
}

/// Runs `work`, compiled with the newer instructions for counting and shifting bits, also in vectors, if the
/// processor has them. Only code that is inlined into `work` uses those instructions.
#[inline(always)]
pub(crate) fn with_bit_instructions<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("lzcnt") && is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "lzcnt,bmi2,avx2")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor was just found to have all three features.
        #[allow(unsafe_code)]
        return unsafe { enabled(work) };
    }
    work()
}

/// An encoded value, ready to be appended to a stream: the lowest `len` bits of `bits`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Code {
    pub bits: u64,
    pub len: u32,
}

/// Writes a stream whose length is known in advance.
pub(crate) struct BitWriter<'a> {
    words: &'a mut [u64],
    pub position: usize,
}

impl<'a> BitWriter<'a> {
    pub fn new(words: &'a mut Vec<u64>, bits: usize) -> Self {
        words.clear();
        words.resize(bits / 64 + 2, 0);
        BitWriter { words, position: 0 }
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> BitWriter<'_> {
        BitWriter { words: self.words, position: self.position }
    }

    /// Appends `value`, which has at most `count` bits.
    #[inline(always)]
    pub fn put(&mut self, value: u64, count: u32) {
        self.add_at(self.position, value);
        self.position += count as usize;
    }

    /// Appends codes of at most 64 bits each. This is faster than calling `put` for each, because the current
    /// word stays in a register and is not loaded again after every store.
    #[inline(always)]
    pub fn put_all(&mut self, codes: &[Code]) {
        let mut position = self.position;
        let mut word = self.words[position / 64];
        for &Code { bits, len } in codes {
            let (index, used) = (position / 64, position % 64);
            word |= bits << used;
            self.words[index] = word;
            position += len as usize;
            word = select_unpredictable(position / 64 == index, word, bits >> 1 >> (63 - used));
        }
        self.words[position / 64] = word;
        self.position = position;
    }

    /// Adds `value` to the number that starts at bit `position`. The caller makes sure that the sum fits in
    /// the bits that were set aside for that number.
    #[inline(always)]
    pub fn add_at(&mut self, position: usize, value: u64) {
        let pair = &mut self.words[position / 64..position / 64 + 2];
        let (low, carry) = pair[0].overflowing_add(value << (position % 64));
        pair[0] = low;
        pair[1] += (value >> 1 >> (!position % 64)) + u64::from(carry);
    }

    /// Appends the stream to `out`, padded with zeros to whole bytes.
    pub fn finish(self, out: &mut Vec<u8>) {
        let end = out.len() + self.position.div_ceil(8);
        out.reserve(8 * self.words.len());
        self.words.iter().for_each(|word| out.extend_from_slice(&word.to_le_bytes()));
        out.truncate(end);
    }
}

/// Reads untrusted bits. Reading past the end gives zeros, so the caller must check
/// [`BitReader::is_overrun`].
#[derive(Clone)]
pub(crate) struct BitReader<'a> {
    bytes: &'a [u8],
    position: u64,
}

impl<'a> BitReader<'a> {
    /// How many of the bits that [`peek_short`](Self::peek_short) gives are valid.
    pub const SHORT: u32 = 57;

    pub fn new(bytes: &'a [u8]) -> Self {
        BitReader { bytes, position: 0 }
    }

    /// Returns the next 64 bits without consuming them.
    #[inline(always)]
    pub fn peek(&self) -> u64 {
        let rest = self.after(self.position / 8);
        let window = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        (u128::from_le_bytes(window) >> (self.position % 8)) as u64
    }

    /// Returns at least the next [`SHORT`](Self::SHORT) bits without consuming them. It is faster than `peek`.
    #[inline(always)]
    pub fn peek_short(&self) -> u64 {
        let start = self.position / 8;
        let window = if start + 8 <= self.bytes.len() as u64 {
            self.bytes[start as usize..start as usize + 8].try_into().map_or(0, u64::from_le_bytes)
        } else {
            last_bytes(self.bytes, start)
        };
        window >> (self.position % 8)
    }

    /// Reads up to [`SHORT`](Self::SHORT) bits.
    #[inline(always)]
    pub fn take_short(&mut self, count: u32) -> u64 {
        let value = self.peek_short() & !u64::MAX.wrapping_shl(count);
        self.skip(count);
        value
    }

    #[inline(always)]
    pub fn skip(&mut self, count: u32) {
        self.position += u64::from(count);
    }

    /// Moves to the position of a copy of this reader.
    #[inline(always)]
    pub fn catch_up(&mut self, copy: &BitReader<'_>) {
        self.position = copy.position;
    }

    /// Reads up to 64 bits.
    #[inline(always)]
    pub fn take(&mut self, count: u32) -> u64 {
        let value = low_bits(if count <= Self::SHORT { self.peek_short() } else { self.peek() }, count);
        self.skip(count);
        value
    }

    #[inline(always)]
    pub fn is_overrun(&self) -> bool {
        self.position > 8 * self.bytes.len() as u64
    }

    /// Ends the stream at the next whole byte, and returns the bytes after it. Returns `None` if the stream
    /// was read past its end or its padding is not zero.
    pub fn finish(&mut self) -> Option<&'a [u8]> {
        let padding = self.take((self.position.wrapping_neg() % 8) as u32);
        (padding == 0 && !self.is_overrun()).then(|| self.after(self.position / 8))
    }

    #[inline(always)]
    fn after(&self, bytes: u64) -> &'a [u8] {
        usize::try_from(bytes).ok().and_then(|start| self.bytes.get(start..)).unwrap_or_default()
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; 16] {
    let mut window = [0; 16];
    window[..rest.len()].copy_from_slice(rest);
    window
}

/// Returns the bytes from `start` on, of which there are fewer than 8, as a number.
#[cold]
fn last_bytes(bytes: &[u8], start: u64) -> u64 {
    let (last, before) = match bytes.last_chunk() {
        Some(&last) => (u64::from_le_bytes(last), bytes.len() as u64 - 8),
        None => (u128::from_le_bytes(padded(bytes)) as u64, 0),
    };
    last.unbounded_shr(8 * (start - before).min(8) as u32)
}
