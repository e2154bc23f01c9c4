//! What values cost against the memory limit. The writer, the validator and the reader all count
//! with these functions, so that what was saved under some limits loads under them.

use super::relayout::Relayout;
use super::shape::{Form, Shape};
use crate::limits::EMPTY_VALUE_COST;

/// What `len` values cost against the memory limit for their parts of no size, which take time but no memory.
#[inline(always)]
pub(super) fn work_of<T: Relayout>(len: usize) -> u64 {
    const { T::SHAPE.stored.empties.saturating_mul(EMPTY_VALUE_COST) }.saturating_mul(len as u64)
}

/// What `len` native values cost against the memory limit.
#[inline(always)]
pub(crate) fn memory_of<T>(len: usize) -> u64 {
    (size_of::<T>() as u64).saturating_mul(len as u64)
}

/// How many boxes deep [`Shape::default_cost`] looks. A type that always boxes itself has no value, but it compiles.
const MAX_NESTED_BOXES: u32 = 16;

impl Shape {
    /// What a default of this type costs: the content of each box that every value has.
    #[inline]
    pub(crate) fn default_cost(&self) -> u64 {
        if self.boxed_size == 0 { 0 } else { self.cost_of_boxes(MAX_NESTED_BOXES) }
    }

    fn cost_of_boxes(&self, depth: u32) -> u64 {
        match self.form {
            _ if self.boxed_size == 0 || depth == 0 => 0,
            Form::Boxed(inner) => self.boxed_size.saturating_add(inner().cost_of_boxes(depth - 1)),
            Form::Via(inner) => inner.cost_of_boxes(depth),
            Form::Array(element, len) => element.cost_of_boxes(depth).saturating_mul(len as u64),
            Form::Struct(_, fields) => {
                fields.iter().map(|field| field.shape.cost_of_boxes(depth)).fold(0, u64::saturating_add)
            }
            _ => self.boxed_size,
        }
    }
}

/// The two counts that an `Rc` or an `Arc` allocates in front of its value, and the padding after it.
pub(crate) const COUNTS_COST: u64 = 24;

/// How a set or map holds its elements.
#[derive(Clone, Copy)]
pub(crate) enum Table {
    Hash,
    Tree,
}

/// What the table of a set or map costs, beyond the list of `len` elements that it is built from.
#[inline]
pub(crate) fn table_cost<T>(table: Table, len: usize) -> u64 {
    let (size, len) = (size_of::<T>() as u64, len as u64);
    // A small table has room for more elements than it holds, and a hash table grows in powers of two.
    let rounded_up = match (table, len) {
        (_, 0) => 0,
        (Table::Hash, _) => (len + len / 7 + 1).next_power_of_two().max(4).saturating_mul(size + 9).saturating_add(32),
        (Table::Tree, ..=11) => 11 * size + 16,
        (Table::Tree, _) => 48 * size + 160,
    };
    (2 * size + 16).saturating_mul(len).max(rounded_up)
}
