//! bitvec's collections, stored as packed bytes whatever their word type and bit order.

use std::fmt;

use bitvec::prelude::{BitArray, BitBox, BitOrder, BitSlice, BitStore, BitVec};
use bitvec::view::BitViewSized;
use rkyv::rend::u64_le;
use rkyv::vec::ArchivedVec;

use super::prelude::*;
use super::transparent::converted;

/// What the collections are stored as. Bit `i` is bit `i % 8` of byte `i / 8`, and the spare bits are zero.
#[derive(relayout_derive::Relayout)]
#[relayout(crate = crate)]
struct Bits {
    bit_count: u64,
    bit_bytes: Vec<u8>,
}

/// The stored form of a `BitVec`, `BitBox` or `BitArray`.
#[repr(C)]
pub struct ArchivedBits {
    bit_count: u64_le,
    bit_bytes: ArchivedVec<u8>,
}

impl ArchivedBits {
    /// The number of bits.
    pub fn len(&self) -> usize {
        // Only a load compares the count with the bytes. A view of forged data shows the bits that are there.
        usize::try_from(self.bit_count.to_native()).unwrap_or(usize::MAX).min(self.bit_bytes.len().saturating_mul(8))
    }

    /// Whether it has no bits.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bit at `index`, or `None` if that is past the end.
    pub fn get(&self, index: usize) -> Option<bool> {
        (index < self.len()).then(|| bit(&self.bit_bytes, index))
    }

    /// The bits in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = bool> + DoubleEndedIterator {
        (0..self.len()).map(|index| bit(&self.bit_bytes, index))
    }
}

impl fmt::Debug for ArchivedBits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(u8::from)).finish()
    }
}

#[inline]
fn bit(bytes: &[u8], index: usize) -> bool {
    bytes.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1)
}

impl Bits {
    fn pack<T: BitStore, O: BitOrder>(bits: &BitSlice<T, O>) -> Bits {
        let mut bit_bytes = vec![0; bits.len().div_ceil(8)];
        for (index, is_set) in bits.iter().by_vals().enumerate() {
            bit_bytes[index / 8] |= u8::from(is_set) << (index % 8);
        }
        Bits { bit_count: bits.len() as u64, bit_bytes }
    }

    /// The number of bits, if the bytes hold exactly that many and bitvec can address them.
    fn checked_len(&self) -> Result<usize> {
        let (count, bytes) = (self.bit_count, self.bit_bytes.len());
        let Some(len) = usize::try_from(count).ok().filter(|&len| len <= BitSlice::<u8>::MAX_BITS) else {
            return Err(Error::refusal(format_args!("{count} bits are more than bitvec can hold on this platform")));
        };
        if len.div_ceil(8) != bytes {
            return Err(Error::refusal(format_args!("{count} bits take {} bytes, not {bytes}", len.div_ceil(8))));
        }
        if (len..len.next_multiple_of(8)).any(|index| bit(&self.bit_bytes, index)) {
            return Err(Error::refusal(format_args!("a bit is set past the end of these {count} bits")));
        }
        Ok(len)
    }

    /// Copies the stored bits to `bits`, which has the checked length.
    fn unpack<T: BitStore, O: BitOrder>(&self, bits: &mut BitSlice<T, O>) {
        bits.fill_with(|index| bit(&self.bit_bytes, index));
    }

    fn into_vec<T: BitStore, O: BitOrder>(self) -> Result<BitVec<T, O>> {
        let mut bits = BitVec::repeat(false, self.checked_len()?);
        self.unpack(&mut bits);
        Ok(bits)
    }

    fn into_array<A: BitViewSized, O: BitOrder>(self) -> Result<BitArray<A, O>> {
        let (mut bits, len) = (BitArray::<A, O>::ZERO, self.checked_len()?);
        if len != bits.len() {
            return Err(Error::refusal(format_args!(
                "{len} bits are stored, and this `BitArray` has {}; load them as a `BitVec`",
                bits.len()
            )));
        }
        self.unpack(bits.as_mut_bitslice());
        Ok(bits)
    }
}

// `ArchivedBits` is a `repr(C)` struct of the fields of `Bits`, in their order.
converted!([T: BitStore, O: BitOrder] BitVec<T, O>, Bits, ArchivedBits, |this| &Bits::pack(this), Bits::into_vec,
    fallible: true, default: Some(Self::new));
converted!([T: BitStore, O: BitOrder] BitBox<T, O>, Bits, ArchivedBits, |this| &Bits::pack(this),
    |bits| bits.into_vec().map(BitVec::into_boxed_bitslice), fallible: true, default: Some(Self::default));
converted!([A: BitViewSized + 'static, O: BitOrder] BitArray<A, O>, Bits, ArchivedBits,
    |this| &Bits::pack(this.as_bitslice()), Bits::into_array, fallible: true, default: Some(|| Self::ZERO));
