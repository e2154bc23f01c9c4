//! The unsigned integers that columns hold. Code that is generic over them is compiled once for each width, which
//! lets the compiler use vector instructions.

use std::ops::{BitOr, BitXor};

pub(super) trait Word: Copy + Default + Ord + BitOr<Output = Self> + BitXor<Output = Self> {
    const SIZE: usize;
    type Signed: Copy + Ord + Into<i64>;

    /// Keeps the low bytes of `value`.
    fn narrow(value: u64) -> Self;
    fn widen(self) -> u64;
    fn signed(self) -> Self::Signed;
    /// Adds, and wraps around.
    fn plus(self, other: Self) -> Self;
    /// Subtracts, and wraps around.
    fn minus(self, other: Self) -> Self;
    /// The byte at `index`, counted from the least significant.
    fn byte(self, index: usize) -> u8;
    /// The word that has `byte` at `index`, and 0 elsewhere.
    fn from_byte(byte: u8, index: usize) -> Self;
    /// Reads the word at `at`, which the caller has checked to lie in `bytes`.
    fn read(bytes: &[u8], at: usize) -> Self;
    /// Writes the word at `at`, which the caller has checked to lie in `bytes`.
    fn write(self, bytes: &mut [u8], at: usize);
    /// The words that lie side by side in `bytes`.
    fn read_all(bytes: &[u8]) -> impl Iterator<Item = Self>;
    /// Writes `words` side by side from the start of `bytes`.
    fn write_all(words: &[Self], bytes: &mut [u8]);
}

macro_rules! words {
    ($($word:ident $signed:ident),*) => {$(
        impl Word for $word {
            const SIZE: usize = size_of::<$word>();
            type Signed = $signed;

            #[inline(always)]
            fn narrow(value: u64) -> Self {
                value as $word
            }

            #[inline(always)]
            fn widen(self) -> u64 {
                self.into()
            }

            #[inline(always)]
            fn signed(self) -> $signed {
                self.cast_signed()
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn byte(self, index: usize) -> u8 {
                (self >> (8 * index)) as u8
            }

            #[inline(always)]
            fn from_byte(byte: u8, index: usize) -> Self {
                $word::from(byte) << (8 * index)
            }

            #[inline(always)]
            fn read(bytes: &[u8], at: usize) -> Self {
                let mut word = [0; Self::SIZE];
                word.copy_from_slice(&bytes[at..at + Self::SIZE]);
                $word::from_le_bytes(word)
            }

            #[inline(always)]
            fn write(self, bytes: &mut [u8], at: usize) {
                bytes[at..at + Self::SIZE].copy_from_slice(&self.to_le_bytes());
            }

            #[inline(always)]
            fn read_all(bytes: &[u8]) -> impl Iterator<Item = Self> {
                bytes.as_chunks().0.iter().map(|word| $word::from_le_bytes(*word))
            }

            #[inline(always)]
            fn write_all(words: &[Self], bytes: &mut [u8]) {
                bytes.as_chunks_mut().0.iter_mut().zip(words).for_each(|(to, word)| *to = word.to_le_bytes());
            }
        }
    )*};
}

words!(u8 i8, u16 i16, u32 i32, u64 i64);
