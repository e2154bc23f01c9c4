//! Spells a Rust type as it is stored, for messages.

use super::shape::{Form, Shape};
use crate::stored::{spell_collection, spell_tuple};

/// How deep a type is spelled out. Without a limit, the name of a recursive type would never end.
const MAX_DEPTH: u32 = 8;

impl Shape {
    /// The type as it is stored, in the words of a stored schema.
    pub(crate) fn type_name(&self) -> String {
        self.spell(MAX_DEPTH)
    }

    fn spell(&self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return "…".to_owned() };
        match self.form {
            Form::Leaf(leaf) => leaf.name(),
            Form::Via(inner) => inner.spell(depth),
            Form::Option(inner) => format!("Option<{}>", inner.spell(depth)),
            Form::Boxed(pointee) => format!("Box<{}>", pointee().spell(depth)),
            Form::Array(element, len) => format!("[{}; {len}]", element.spell(depth)),
            Form::Seq(seq, element) => match element().form {
                Form::Struct(_, pair) if seq.is_map() => {
                    spell_collection(seq.name(), pair.iter().map(|field| field.shape.spell(depth)))
                }
                _ => spell_collection(seq.name(), [element().spell(depth)].into_iter()),
            },
            Form::Struct(_, fields) if self.name.is_empty() => {
                spell_tuple(fields.iter().map(|field| field.shape.spell(depth)))
            }
            Form::Struct(..) | Form::Enum(_) => self.name.to_owned(),
        }
    }
}
