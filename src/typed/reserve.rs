//! Works out how much stack to keep free for the user's defaults, hooks and adapters.
//!
//! What such code needs cannot be known. But the large values that it builds are nearly always parts of the type that
//! is loaded, or of the stored one, so the largest of those parts gives the estimate.

use std::collections::BTreeSet;

use super::cache::described;
use super::frames::stack_to_build;
use super::relayout::Relayout;
use super::shape::Shape;
use crate::error::Result;
use crate::stack::{apart, with_room};

/// How often the user's code may copy one value on the stack.
const COPIES: usize = 16;
/// Values up to this size need no reserve, since the caller's stack has room for their copies.
const MAX_SMALL: usize = 8 << 10;
/// The largest value to allow for. It bounds the stack that a forged schema can ask for.
const MAX_SIZE: usize = 16 << 20;

/// A Rust type that is not stored as itself: that of a field that is skipped or has an adapter, or a part of it.
#[derive(Clone, Copy)]
pub struct Unstored {
    pub(crate) size: usize,
    /// Its shape, if the derive can see that it has one.
    pub(crate) shape: Option<&'static Shape>,
}

/// Calls its argument for each of some [`Unstored`] types. A field's own type comes before its parts.
pub type ListUnstored = fn(&mut dyn FnMut(Unstored));

/// The bytes of stack that loads of one type keep free for the user's code. They are 0 for ordinary types.
#[derive(Clone, Copy)]
pub(crate) struct Reserve {
    /// For an upgrade, or a call of the type's `Default`.
    pub upgrading: usize,
    /// For a load with an equal digest, which runs the user's code only if the type has some for that.
    pub reading: usize,
    /// Whether the type has such code.
    pub reads_with_user_code: bool,
}

impl Reserve {
    pub(super) fn of(root: &'static Shape) -> Reserve {
        let (mut pending, mut seen) = (vec![root], BTreeSet::new());
        let (mut largest, mut reads_with_user_code) = (0, false);
        while let Some(shape) = pending.pop() {
            if !seen.insert(shape.id) {
                continue;
            }
            largest = largest.max(shape.native_size);
            reads_with_user_code |= shape.fallible || shape.unstored.is_some();
            shape.children(|child| pending.push(child));
            if let Some(list) = shape.unstored {
                list(&mut |part| {
                    largest = largest.max(part.size);
                    pending.extend(part.shape);
                });
            }
        }
        let upgrading = reserve_for(largest);
        Reserve { upgrading, reading: if reads_with_user_code { upgrading } else { 0 }, reads_with_user_code }
    }
}

/// The reserve for code that may build values of up to `size` bytes.
pub(crate) fn reserve_for(size: usize) -> usize {
    if size <= MAX_SMALL { 0 } else { size.min(MAX_SIZE) * COPIES }
}

/// Runs `work`, which calls the `Default` of `T`, on a stack that is large enough.
pub(crate) fn with_room_for_default<T: Relayout, R>(work: impl FnOnce() -> R) -> Result<R> {
    with_room(const { stack_to_build::<T>() }.saturating_add(described(T::SHAPE).reserve.upgrading), || apart(work))
}
