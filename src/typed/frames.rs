//! Estimates how much stack the code for a type needs, up to the next pointer that it follows.
//!
//! The figures are for a dev build, where every temporary has a place of its own in the frame.
//! They err on the large side. tests/stack/ runs the most demanding shapes of data on a small stack.

use super::relayout::Relayout;
use crate::error::Result;
use crate::stack::with_room;

/// The frames of the library's own functions, for each type that the work passes through.
const PER_TYPE: usize = 2048;
/// The temporaries for each field, apart from the copies of its value.
const PER_FIELD: usize = 256;
/// How often a value is copied on its way into the value that holds it.
const COPIES: usize = 32;
/// How often an enum is copied for each of its variants.
const COPIES_PER_VARIANT: usize = 4;
/// A `Default` may build the content of a box on the stack. This is the largest content to allow for.
const MAX_BOXED: u64 = 8 << 20;

/// The bytes of stack that the code for a type needs.
#[derive(Clone, Copy)]
pub(crate) struct Frames {
    /// For the passes that borrow the value: writing, checking and visiting.
    pub borrowing: usize,
    /// For the passes that build it: reading and upgrading.
    pub building: usize,
}

impl Frames {
    pub const NONE: Frames = Frames { borrowing: 0, building: 0 };

    /// Returns enough for either of two parts of a type, since one is finished before the other starts.
    pub const fn or(self, other: Frames) -> Frames {
        Frames {
            borrowing: if self.borrowing > other.borrowing { self.borrowing } else { other.borrowing },
            building: if self.building > other.building { self.building } else { other.building },
        }
    }

    /// Adds the frames of a type of `size` bytes that holds these parts.
    pub const fn inside(self, size: usize) -> Frames {
        self.plus(PER_TYPE / 2, size.saturating_mul(COPIES).saturating_add(PER_TYPE))
    }

    /// Adds the temporaries for `count` fields that take `size` bytes together.
    pub const fn with_fields(self, count: usize, size: usize) -> Frames {
        let fixed = count.saturating_mul(PER_FIELD);
        self.plus(fixed, size.saturating_mul(COPIES_PER_VARIANT).saturating_add(fixed))
    }

    /// Adjusts the figures for a type with an adapter. Even writing such a type builds a value: its stored form.
    pub const fn converting(self) -> Frames {
        Frames { borrowing: self.building, ..self }
    }

    /// The stack for building a value whose boxes hold `boxed_size` bytes.
    pub const fn building_with(self, boxed_size: u64) -> usize {
        let boxed = if boxed_size < MAX_BOXED { boxed_size } else { MAX_BOXED };
        self.building.saturating_add(boxed as usize * (COPIES / 4))
    }

    const fn plus(self, borrowing: usize, building: usize) -> Frames {
        Frames { borrowing: self.borrowing.saturating_add(borrowing), building: self.building.saturating_add(building) }
    }
}

/// The stack for building one `T`, and for moving it to where it will live.
pub(crate) const fn stack_to_build<T: Relayout>() -> usize {
    T::SHAPE.frames.inside(size_of::<T>()).building_with(T::SHAPE.boxed_size)
}

/// The stack for moving a value of `size` bytes about.
pub(crate) const fn stack_to_move(size: usize) -> usize {
    Frames::NONE.inside(size).building
}

/// Runs `work`, which builds or moves values of `T`, on a stack that is large enough. It costs
/// nothing for a small `T`.
#[inline(always)]
pub(crate) fn with_room_for<T: Relayout, R>(work: impl FnOnce() -> R) -> Result<R> {
    with_room(const { stack_to_build::<T>() }, work)
}
