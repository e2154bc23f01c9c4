//! The rules for a value that has the `Serde` adapter, or had it when it was stored.
//!
//! The adapter stores a struct around a list of bytes. Those bytes are no list of numbers, so no
//! other rule may look inside that struct, on either side.

use super::peel::{Peel, stored_chain};
use super::state::Planner;
use crate::error::Result;
use crate::stored::{Body, MESSAGE_PACK};
use crate::typed::{Form, Shape};
use crate::upgrade::plan::*;

impl Planner<'_> {
    /// The step for a value that gained or lost the adapter, or `None` if it did neither.
    pub(super) fn adapter_change(&mut self, id: StepId) -> Result<Option<Op>> {
        if self.is_unchanged || self.is_document {
            return Ok(None);
        }
        let (Step { node, shape, .. }, schema) = (&self.plan.steps[id], self.schema);
        let (node, shape) = (*node, *shape);
        match (schema.is_message_pack(node), shape.is_message_pack(), &schema.node(node).body) {
            // Only loading the parts shows whether `with = Vec<Serde>` is to split a stored list or
            // to wrap it, so that load is made a part of the step.
            (true, ..) if is_adapter_around_parts(shape) => {}
            // Only the stored bytes show whether they hold a key.
            (true, ..) if shape.is_slot_key() => {}
            _ if matches!(shape.form, Form::Via(_) | Form::Boxed(_)) => return Ok(None),
            // A type that names the stored field asks for the bytes themselves.
            (true, false, _) if !names_message_pack(shape) => {
                if let Some(replaced) = shape.from_old.and_then(|_| self.revise(id, Peel::Neither)) {
                    return Ok(Some(replaced));
                }
            }
            // A struct that only held an adapted value has been taken away.
            (false, true, Body::Struct(record))
                if stored_chain(schema, node).any(|inner| schema.is_message_pack(inner)) =>
            {
                return self.peeled(id, record.members[0].node, shape, false).map(|step| Some(Op::Unwrap(step)));
            }
            (false, true, body) if !matches!(body, Body::Boxed(_)) => {}
            _ => return Ok(None),
        }
        Ok(Some(self.through_document(id)))
    }

    #[cfg(feature = "serde")]
    fn through_document(&mut self, id: StepId) -> Op {
        self.converted(id);
        self.plan.has_serde_adapter = true;
        self.plan.steps[id].caveat = Some(Caveat::MayNotConvert);
        Op::Document { yields_to_hook: !self.only_wraps(id) }
    }

    #[cfg(not(feature = "serde"))]
    fn through_document(&mut self, _: StepId) -> Op {
        let reason = "this value was stored with the `Serde` adapter, and converting it needs the feature `serde`";
        Op::Refuse(self.keep(reason.into()))
    }

    /// Whether a step only adds or removes wrappers around a value that keeps the adapter.
    #[cfg(feature = "serde")]
    fn only_wraps(&self, id: StepId) -> bool {
        let Step { node, shape, .. } = self.plan.steps[id];
        shape.wraps_message_pack() && stored_chain(self.schema, node).any(|inner| self.schema.is_message_pack(inner))
    }
}

fn is_adapter_around_parts(shape: &'static Shape) -> bool {
    matches!(shape.form, Form::Via(_)) && shape.wraps_message_pack() && !shape.resolved().is_message_pack()
}

fn names_message_pack(shape: &Shape) -> bool {
    matches!(shape.form, Form::Struct(_, fields)
        if fields.iter().any(|field| field.name == MESSAGE_PACK || field.aliases.contains(&MESSAGE_PACK)))
}
