//! Reads the keys and the secondary maps of the crate `slotmap` as its own serde impls write them.
//!
//! A slot map needs nothing here, since it is stored with the same structure that it has in serde.

use super::tree::Tree;
use crate::error::Result;
use crate::typed::{Form, Shape};

/// Refuses anything but what slotmap writes for a key. A list of two numbers would otherwise fit it by position.
pub(super) fn check_key(tree: &Tree) -> Result<()> {
    match tree {
        Tree::Map(fields)
            if matches!(&fields[..], [Tree::Text(a), Tree::Unsigned(0..=0xffff_ffff), Tree::Text(b), Tree::Unsigned(0..=0xffff_ffff)]
                if (&**a, &**b) == ("idx", "version")) =>
        {
            Ok(())
        }
        _ => Err(tree.is_not("the key of a slot map")),
    }
}

/// Whether a map with this `entry` has slotmap's keys, and `rows` are slots and not pairs.
pub(super) fn are_slots(rows: &[Tree], entry: &Shape) -> bool {
    matches!(entry.form, Form::Struct(_, [key, _]) if key.shape.is_slot_key())
        && matches!(rows.first(), Some(Tree::Map(_)))
}

/// Turns the list of all the slots of a secondary map into a pair of a key and a value for each occupied one.
pub(super) fn entries(slots: Vec<Tree>) -> Result<Vec<Tree>> {
    let entry = |(slot, index): (Tree, usize)| entry(slot, index).map_err(|error| error.in_row(index)).transpose();
    slots.into_iter().zip(0..).filter_map(entry).collect()
}

fn entry(mut slot: Tree, index: usize) -> Result<Option<Tree>> {
    if let Tree::Map(fields) = &mut slot
        && let [Tree::Text(first), value, Tree::Text(second), Tree::Unsigned(version)] = &mut fields[..]
        && (&**first, &**second) == ("value", "version")
    {
        match (version.is_multiple_of(2), &*value) {
            (true, Tree::Null) => return Ok(None),
            (true, _) => {}
            // A null is a value here: that of `()` or `None`.
            (false, _) => {
                // The slot is reused as the key, whose second field is the version too.
                *first = "idx".into();
                let value = match std::mem::replace(value, Tree::Unsigned(index as u64)) {
                    Tree::Some(marked) => *marked,
                    value => value,
                };
                return Ok(Some(Tree::List(vec![slot, value])));
            }
        }
    }
    Err(slot.is_not("a slot with a `value` and a `version`, which is odd if it has a value"))
}
