//! Turns a stored value into a document for a type that has gained or lost the `Serde` adapter.

use super::fit;
use super::message_pack::{Encoding, Packed, encode};
use super::tree::{Tree, TreeReader};
use super::write::{Spelling, Stored};
use super::{Allowance, Dialect, Document, resettable, stack_for};
use crate::error::{Error, Result};
use crate::limits::over_budget;
use crate::stack::{Room, with_room};
use crate::stored::{Raw, Style};
use crate::typed::{Form, Shape};

/// How the stored MessagePack reaches an adapter that now lies further inside the type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Inward {
    /// The adapter moved onto the parts of the same type, as from `Serde` to `Vec<Serde>`.
    Split,
    /// The type was wrapped in a list, option or struct, and the adapter still holds all of it.
    Whole,
}

impl Document {
    /// The plain value `raw` as the MessagePack that its type would have stored through the adapter.
    pub fn pack(raw: Raw<'_>, shape: &'static Shape, allowance: Allowance) -> Result<Document> {
        // The bytes are held up to four times: while they grow, as an item, in a block and in the blob.
        let write = |encoding| encode(&Stored(raw, Spelling::Serde, &Room::new()), encoding, allowance.memory / 4);
        let standard = write(Encoding::Standard)?;
        let bytes = if standard.needs_marks { write(Encoding::Marked)?.bytes } else { standard.bytes };
        Document::new(fit::message_pack(bytes, shape)?, allowance.memory / 3, allowance.memory)
    }

    /// The MessagePack that the adapter stored in `raw`, as a document for `shape`.
    pub fn unpack(raw: Raw<'_>, shape: &'static Shape, inward: Inward, allowance: Allowance) -> Result<Document> {
        let bytes = raw.message_pack().ok_or_else(|| Error::custom("this is no serde value"));
        let packed = bytes.and_then(Packed::parse).map_err(resettable)?;
        let Allowance { depth, memory, .. } = allowance;
        with_room(stack_for(depth), || {
            // The fitted items take about as much again as the tree does.
            let mut reader = TreeReader::for_adapter(memory / 2);
            let tree = packed.decode(&mut reader, &[]).map(|(tree, _)| tree);
            let (tree, size) = reader.finish(tree, || over_budget(memory)).map_err(resettable)?;
            let tree = if shape.wraps_message_pack() { wrap(tree, shape, inward) } else { tree };
            let dialect = Dialect::Adapter(packed.encoding);
            let fitted = fit::fit(tree, shape, dialect, Allowance { memory: memory - size, ..allowance })?;
            Document::new(fitted, (memory - size) / 3, memory)
        })?
    }
}

/// Puts the wrappers of a type for which [`Shape::wraps_message_pack`] holds around the stored value.
fn wrap(tree: Tree, shape: &Shape, inward: Inward) -> Tree {
    let Some(inner) = shape.wrapped() else { return tree };
    let has_wrapper = match (shape.form, &tree) {
        (Form::Option(_), Tree::Null | Tree::Some(_)) | (Form::Seq(..), Tree::List(_)) => true,
        (Form::Struct(_, [field]), Tree::Map(entries)) => {
            entries.iter().step_by(2).any(|key| matches!(key, Tree::Text(name) if fit::answers_to(field, name)))
        }
        _ => false,
    };
    if has_wrapper && inward == Inward::Split {
        return tree;
    }
    let tree = wrap(tree, inner, inward);
    match shape.form {
        Form::Option(_) => Tree::Some(Box::new(tree)),
        Form::Struct(Style::Newtype, _) | Form::Via(_) | Form::Boxed(_) => tree,
        _ => Tree::List(vec![tree]),
    }
}
