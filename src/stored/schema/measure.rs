//! The rules that give each stored type its size and alignment. The shapes of Rust types use this code at
//! compile time, and stored schemas use it at run time, so the two cannot disagree.

/// The size of a stored type, and the cost of walking one of its values. `format-spec/limits.md` defines
/// height, reach and empties.
///
/// The arithmetic saturates instead of overflowing, and a schema whose sizes are too large is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Measure {
    pub size: usize,
    pub align: usize,
    /// How deeply structs, enums, options and arrays nest in this type, without following a pointer.
    pub height: u32,
    /// How many of those levels lie around the type's most deeply nested pointer. It is 0 if there is no
    /// pointer.
    reach: u32,
    /// How many values of no size this type holds. Walking them takes time that the size of a file does not
    /// bound.
    pub empties: u64,
    /// Whether the type holds no pointer.
    pub flat: bool,
    /// Whether every bit pattern is a valid value of the type.
    pub any_bytes: bool,
}

/// A type that holds a pointer costs one level of the depth limit for each this much of its reach.
const REACH_PER_LEVEL: u32 = 3;
/// It costs one more level for each this many bytes of its size.
const BYTES_PER_LEVEL: usize = 256;
/// The most levels that a type's size may cost, so that a few large types can still nest inside one another.
const MAX_LEVELS_FOR_SIZE: usize = 31;

impl Measure {
    pub const BOX: Measure = Measure::pointer(4);

    pub const fn scalar(size: usize, align: usize, any_bytes: bool) -> Measure {
        Measure { size, align, height: 0, reach: 0, empties: 0, flat: true, any_bytes }
    }

    pub const fn pointer(size: usize) -> Measure {
        Measure { flat: false, ..Measure::scalar(size, 4, false) }
    }

    /// Starts to measure a struct or a variant, with no fields yet. A struct has a `tag_size` of 0.
    pub const fn open(tag_size: usize) -> Measure {
        Measure::scalar(tag_size, max(tag_size, 1), tag_size == 0)
    }

    /// Returns the offset at which `field` would follow the fields so far.
    pub const fn offset_of(self, field: Measure) -> usize {
        round_up(self.size, field.align)
    }

    /// Adds `field` after the fields so far.
    pub const fn then(self, field: Measure) -> Measure {
        Measure {
            size: self.offset_of(field).saturating_add(field.size),
            empties: self.empties.saturating_add(field.empties),
            ..self.or(field)
        }
    }

    /// Returns a measure that has room for either of two variants.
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

    /// Finishes a struct, enum or array: pads it to its alignment, and counts it as one level of nesting.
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

    /// Returns how many levels of the depth limit it costs to follow a pointer to this type.
    ///
    /// If the type holds a pointer too, the value around that pointer stays on the stack while the pointer is
    /// followed. So a deeply nested or large type costs more than one level.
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
