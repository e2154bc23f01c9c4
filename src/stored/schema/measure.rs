//! The layout rules. Shapes apply them at compile time and stored schemas at run time, so the two
//! cannot disagree.

/// The size of a stored type, and what it takes to walk it. Sums saturate, and a schema whose
/// sizes are too large is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Measure {
    pub size: usize,
    pub align: usize,
    /// How deep structs, enums, options and arrays nest, short of following a pointer.
    pub height: u32,
    /// The same, down to its deepest pointer; 0 if it has none.
    reach: u32,
    /// How many values of no size it holds: work that the bytes of a file do not pay for.
    pub empties: u64,
    /// It holds no pointer.
    pub flat: bool,
    /// Every bit pattern is a valid value.
    pub any_bytes: bool,
}

/// What one level of the depth limit pays for: nesting above a pointer, and bytes beside it.
const REACH_PER_LEVEL: u32 = 3;
const BYTES_PER_LEVEL: usize = 256;
/// The most that size may add, so that a few large types still fit inside one another.
const MAX_LEVELS_FOR_SIZE: usize = 31;

impl Measure {
    pub const BOX: Measure = Measure::pointer(4);

    pub const fn scalar(size: usize, align: usize, any_bytes: bool) -> Measure {
        Measure { size, align, height: 0, reach: 0, empties: 0, flat: true, any_bytes }
    }

    pub const fn pointer(size: usize) -> Measure {
        Measure { flat: false, ..Measure::scalar(size, 4, false) }
    }

    /// The start of a struct (a tag of 0 bytes) or of a variant.
    pub const fn open(tag_size: usize) -> Measure {
        Measure::scalar(tag_size, max(tag_size, 1), tag_size == 0)
    }

    /// Where `field` goes, after the fields so far.
    pub const fn offset_of(self, field: Measure) -> usize {
        round_up(self.size, field.align)
    }

    /// The fields so far, and then `field`.
    pub const fn then(self, field: Measure) -> Measure {
        Measure {
            size: self.offset_of(field).saturating_add(field.size),
            empties: self.empties.saturating_add(field.empties),
            ..self.or(field)
        }
    }

    /// Room for either of two variants.
    pub const fn or(self, other: Measure) -> Measure {
        Measure {
            size: max(self.size, other.size),
            align: max(self.align, other.align),
            height: if self.height > other.height { self.height } else { other.height },
            reach: if self.reach > other.reach { self.reach } else { other.reach },
            empties: if self.empties > other.empties { self.empties } else { other.empties },
            flat: self.flat && other.flat,
            any_bytes: self.any_bytes && other.any_bytes,
        }
    }

    /// The finished struct or enum.
    pub const fn close(self) -> Measure {
        Measure {
            size: round_up(self.size, self.align),
            height: self.height.saturating_add(1),
            reach: self.reach.saturating_add(!self.flat as u32),
            any_bytes: self.any_bytes || self.size == 0,
            empties: self.empties.saturating_add((self.size == 0) as u64),
            ..self
        }
    }

    pub const fn option(self) -> Measure {
        Measure::open(1).then(self).close()
    }

    pub const fn array(self, len: usize) -> Measure {
        let size = self.size.saturating_mul(len);
        Measure { size, empties: self.empties.saturating_mul(len as u64), ..self }.close()
    }

    /// What following a pointer to this type costs against the depth limit. All that is around a
    /// further pointer stays on the stack while that one is followed, so a tall or large type
    /// counts for more than one level.
    pub const fn levels(self) -> u32 {
        if self.reach == 0 {
            return 1;
        }
        let for_size = self.size / BYTES_PER_LEVEL;
        let for_size = if for_size < MAX_LEVELS_FOR_SIZE { for_size } else { MAX_LEVELS_FOR_SIZE };
        self.reach.div_ceil(REACH_PER_LEVEL) + for_size as u32
    }
}

const fn max(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

const fn round_up(size: usize, align: usize) -> usize {
    size.saturating_add(align - 1) & !(align - 1)
}
