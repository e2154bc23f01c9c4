//! Finds the struct that the `Serde` adapter stores in the shape of a type.

use std::any::TypeId;
use std::collections::BTreeSet;

use super::shape::{Form, Shape};
use crate::stored::{MAX_HEIGHT, MESSAGE_PACK, Seq};

impl Shape {
    /// Whether this is the struct that the `Serde` adapter stores.
    pub(crate) fn is_message_pack(&self) -> bool {
        cfg!(feature = "serde")
            && self.name == "MessagePack"
            && matches!(self.form, Form::Struct(_, [field]) if field.name == MESSAGE_PACK
                && field.shape.id == TypeId::of::<Vec<u8>>())
    }

    /// Whether this type or any part of it is the adapter's struct.
    pub(crate) fn holds_message_pack(&self) -> bool {
        let (mut next, mut pending, mut seen) = (cfg!(feature = "serde").then_some(self), Vec::new(), BTreeSet::new());
        while let Some(shape) = next.filter(|shape| !shape.is_message_pack()) {
            shape.children(|child| pending.extend((!child.stored.flat && seen.insert(child.id)).then_some(child)));
            next = pending.pop();
        }
        next.is_some()
    }

    /// Whether this type is the adapter's struct, inside any number of wrappers.
    pub(crate) fn wraps_message_pack(&self) -> bool {
        std::iter::successors(Some(self), |shape| shape.wrapped()).take(MAX_HEIGHT as usize).any(Shape::is_message_pack)
    }

    /// The one type inside a box, option, list or struct of one field. The adapter's struct is no wrapper.
    pub(crate) fn wrapped(&self) -> Option<&'static Shape> {
        match self.form {
            Form::Via(inner) | Form::Option(inner) => Some(inner),
            Form::Boxed(inner) | Form::Seq(Seq::List, inner) => Some(inner()),
            Form::Struct(_, [field]) if !self.is_message_pack() => Some(field.shape),
            _ => None,
        }
    }
}
