//! Messages as the sender holds them: a value after a value, each marked with its column.

/// What one column gets next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cell {
    pub value: i64,
    pub column: u32,
    pub holds: Holds,
}

/// What the value of a [`Cell`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Holds(u32);

impl Holds {
    pub const NUMBER: Holds = Holds(0);
    /// The hash of a string. A cell with its length follows, and then cells of its bytes.
    pub const TEXT: Holds = Holds(u32::MAX);

    /// From 1 to 8 numbers of a byte each, the first lowest.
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

    /// The first number here, and a cell of the others.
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

/// The length and the bytes of the string that starts `cells`.
#[inline(always)]
pub(super) fn spelling(cells: &[Cell]) -> &[Cell] {
    &cells[1..2 + (cells[1].value as usize).div_ceil(8)]
}

/// Calls `each` with the number in the first cell, or with all of the run of bytes that it starts.
/// Returns how many cells that was.
#[inline(always)]
pub(super) fn for_run(cells: &[Cell], mut each: impl FnMut(i64)) -> usize {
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
