//! Streams of bits, lowest first.

use std::hint::select_unpredictable;

/// The bits that `value` needs: 0 for 0.
#[inline(always)]
pub(super) fn bit_len(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

#[inline(always)]
pub(super) fn low_bits(value: u64, count: u32) -> u64 {
    value & !u64::MAX.unbounded_shl(count)
}

/// Runs `work`, compiled with the newer instructions for counting and shifting bits if the
/// processor has them. All that it calls must be inlined into it to gain.
#[inline(always)]
pub(super) fn with_bit_instructions<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("lzcnt") && is_x86_feature_detected!("bmi2") {
        #[target_feature(enable = "lzcnt,bmi2")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor was just found to have both features.
        #[allow(unsafe_code)]
        return unsafe { enabled(work) };
    }
    work()
}

/// Some bits of a stream.
#[derive(Clone, Copy, Default)]
pub(super) struct Code {
    pub bits: u64,
    pub len: u32,
}

/// Writes a stream whose length is known in advance.
pub(super) struct BitWriter<'a> {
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

    /// Appends codes of at most 64 bits. Unlike `put`, it never waits for its own last store.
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

    /// Adds to the number at `position`. The sum fits the bits that were set aside for it.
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

/// Reads untrusted bits. Past the end it gives zeros, and the caller asks [`BitReader::is_overrun`].
pub(super) struct BitReader<'a> {
    bytes: &'a [u8],
    position: u64,
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        BitReader { bytes, position: 0 }
    }

    /// The next 64 bits.
    #[inline(always)]
    pub fn peek(&self) -> u64 {
        let rest = self.after(self.position / 8);
        let window = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        (u128::from_le_bytes(window) >> (self.position % 8)) as u64
    }

    #[inline(always)]
    pub fn skip(&mut self, count: u32) {
        self.position += u64::from(count);
    }

    /// Reads up to 64 bits.
    #[inline(always)]
    pub fn take(&mut self, count: u32) -> u64 {
        let value = low_bits(self.peek(), count);
        self.skip(count);
        value
    }

    #[inline(always)]
    pub fn is_overrun(&self) -> bool {
        self.position > 8 * self.bytes.len() as u64
    }

    /// The bytes after the stream, unless it was overrun or its padding is not zero.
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
