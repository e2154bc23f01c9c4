//! The form in which the sender holds messages: a sequence of cells, each a value and the column that it
//! belongs to.

/// One value of a message, or up to 8 bytes of it, together with its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cell {
    pub value: i64,
    pub column: u32,
    pub holds: Holds,
}

/// Says how to read the value of a [`Cell`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Holds(u32);

impl Holds {
    pub const NUMBER: Holds = Holds(0);
    /// The value is the hash of a string. A cell with the string's length follows, and then the cells that
    /// hold its bytes.
    pub const TEXT: Holds = Holds(u32::MAX);

    /// The value packs `count` bytes, from 1 to 8, with the first in its lowest bits.
    #[inline(always)]
    pub fn bytes(count: usize) -> Holds {
        Holds(count as u32)
    }
}

impl Cell {
    #[inline(always)]
    pub fn number(column: u32, value: i64) -> Cell {
        Cell { value, column, holds: Holds::NUMBER }
    }

    /// Returns the first number in this cell, and a cell of the remaining numbers if there are any.
    #[inline]
    pub fn split_first(self) -> (i64, Option<Cell>) {
        match self.holds.0 {
            0 => (self.value, None),
            count => {
                let rest = Cell { value: self.value >> 8, holds: Holds(count - 1), ..self };
                (self.value & 0xff, (count > 1).then_some(rest))
            }
        }
    }
}

/// Returns the cells that hold the length and the bytes of the string whose hash is in `cells[0]`.
#[inline(always)]
pub(crate) fn spelling(cells: &[Cell]) -> &[Cell] {
    &cells[1..2 + (cells[1].value as usize).div_ceil(8)]
}

/// Calls `each` with the number in the first cell. If that cell packs bytes, calls `each` with every byte in
/// it and in the following cells of the same column. Returns how many cells were read.
#[inline(always)]
pub(crate) fn for_run(cells: &[Cell], mut each: impl FnMut(i64)) -> usize {
    let (mut cell, mut count) = (&cells[0], 0);
    if cell.holds == Holds::NUMBER {
        each(cell.value);
        return 1;
    }
    loop {
        let mut bytes = cell.value;
        for _ in 0..cell.holds.0 {
            each(bytes & 0xff);
            bytes >>= 8;
        }
        count += 1;
        match cells.get(count) {
            Some(next) if next.column == cell.column => cell = next,
            _ => return count,
        }
    }
}
