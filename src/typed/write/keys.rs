//! Puts the keys of a set or map in the format's order.

use super::Serializer;
use super::sort::{FEW, sort};
use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::typed::Relayout;

/// How deep keys may nest sets and maps of their own. It is limited because each level writes its keys twice.
const MAX_KEY_NESTING: u32 = 16;

impl Serializer<'_> {
    /// Returns the indices of `len` keys, sorted in the format's order. Fails if two keys are stored alike.
    pub(crate) fn order<'k, K: Relayout>(&self, len: usize, key: impl Fn(usize) -> &'k K) -> Result<Vec<u32>> {
        if len <= 1 {
            return Ok(vec![0; len]);
        }
        if self.key_nesting == MAX_KEY_NESTING {
            return Err(Error::limit(format_args!("keys hold sets or maps more than {MAX_KEY_NESTING} deep")));
        }
        let mut scratch = Bytes::new();
        let mut side = Serializer::new(&mut scratch, None, self.limits, self.context);
        (side.levels, side.key_nesting, side.stack) = (self.levels, self.key_nesting + 1, self.stack.nested());
        let stored = side.into_archived(len, key)?;
        let compare = |a: u32, b: u32| K::__compare(&stored[a as usize], &stored[b as usize]);
        let sorted = if len <= FEW {
            let mut order = Vec::from_iter(0..len as u32);
            order.sort_unstable_by(|&a, &b| compare(a, b));
            order
                .array_windows()
                .find(|&&[a, b]| compare(a, b).is_eq())
                .copied()
                .map_or(Ok(order), |[twin, _]| Err(twin))
        } else {
            // SAFETY: `stored` holds `len` valid archived values of `K`. Writing them checked that `len` fits in a `u32`.
            unsafe { sort(K::SHAPE, stored.as_ptr().cast(), len as u32, &compare) }
        };
        sorted.map_err(|twin| {
            let twin = &stored[twin as usize];
            Error::custom(format_args!("two keys are both stored as {twin:?}; keys must differ in a stored field"))
        })
    }
}
