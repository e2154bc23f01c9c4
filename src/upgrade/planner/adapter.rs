//! The rules for a value that has the `Serde` adapter, or had it when it was stored.
//!
//! The adapter stores a struct around a list of bytes. Those bytes are no list of numbers, so no
//! other rule may look inside that struct, on either side.

use std::collections::BTreeSet;

use super::peel::{Peel, stored_chain};
use super::state::Planner;
use crate::error::Result;
use crate::stored::{Body, MESSAGE_PACK, NodeId};
use crate::typed::{Form, Shape};
use crate::upgrade::plan::*;
use crate::upgrade::policy::Policy;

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
                    return Ok(Some(self.hook_or_document(id, replaced)));
                }
            }
            // A struct that only held an adapted value has been taken away.
            (false, true, Body::Struct(record))
                if stored_chain(schema, node).any(|inner| schema.is_message_pack(inner)) =>
            {
                return self.peeled(id, record.members[0].node, shape, false).map(|step| Some(Op::Unwrap(step)));
            }
            (false, true, body) if !matches!(body, Body::Boxed(_)) => {
                if let Some(refusal) = self.unrevised(id)? {
                    return Ok(Some(refusal));
                }
            }
            _ => return Ok(None),
        }
        Ok(Some(self.through_document(id)))
    }

    #[cfg(feature = "serde")]
    fn through_document(&mut self, id: StepId) -> Op {
        self.converted(id);
        self.plan.has_serde_adapter = true;
        self.plan.steps[id].caveat = Some(Caveat::MayNotConvert);
        Op::Document { yields_to_hook: !self.only_wraps(id), hook: None }
    }

    /// The step for a type that has lost the adapter and has a `from_old` hook. Only running the hook shows whether
    /// it was written for this edit, so `replaced` becomes a step of its own that the run may take.
    #[cfg(feature = "serde")]
    fn hook_or_document(&mut self, id: StepId, replaced: Op) -> Op {
        let (hook, step) = (self.plan.steps.len(), &mut self.plan.steps[id]);
        let hook_step = Step { op: replaced, note: step.note.take(), migrate: None, place: Place::at(id), ..*step };
        self.hold::<(Step, super::state::Edge)>(1);
        self.plan.steps.push(hook_step);
        self.edges.push(self.edges[id]);
        self.plan.has_serde_adapter = true;
        self.plan.steps[id].caveat = Some(Caveat::MayNotConvert);
        Op::Document { yields_to_hook: false, hook: Some(hook) }
    }

    #[cfg(not(feature = "serde"))]
    fn hook_or_document(&mut self, _: StepId, replaced: Op) -> Op {
        replaced
    }

    /// Refuses to put the adapter on a value whose revisions may not be today's, since no hook runs inside it.
    fn unrevised(&mut self, id: StepId) -> Result<Option<Op>> {
        if let Some((node, shape)) = self.adapted_type(id).filter(|_| !self.is_adapter_trial) {
            let mut trial = Planner::new(self.schema, Policy::Standard, self.spare_memory());
            (trial.work, trial.is_adapter_trial) = (self.work, true);
            trial.run(node, shape, Planner::op)?;
            self.work = trial.work;
            for step in trial.plan.steps.iter().filter(|step| !self.schema.is_message_pack(step.node)) {
                if let Op::TooNew(reason) = &step.op {
                    return Ok(Some(Op::TooNew(self.keep(reason.clone()))));
                } else if step.migrate.is_some() || matches!(step.op, Op::Replace(_)) {
                    return Ok(Some(Op::Refuse(self.keep(format!(
                        "the stored {} needs the hook of revision {}, which cannot run inside the `Serde` adapter; \
                         load and save old files before you put it on, or give the field a `from_old` hook",
                        self.schema.type_name(step.node),
                        step.shape.revision
                    )))));
                }
            }
            if !trial.plan.refusals()[0] {
                return Ok(None);
            }
        }
        let Some(revised) = self.revised_part(self.plan.steps[id].node)? else { return Ok(None) };
        Ok(Some(Op::Refuse(self.keep(format!(
            "the stored {} is revision {}, and the `Serde` adapter cannot tell whether today's type is too; give the \
             field a `from_old` hook",
            self.schema.type_name(revised),
            self.schema.node(revised).revision
        )))))
    }

    /// The stored type and the Rust type of the adapted field that a step is a part of, if that type is `Relayout`.
    fn adapted_type(&self, id: StepId) -> Option<(NodeId, &'static Shape)> {
        let steps = &self.plan.steps;
        let mut outward = std::iter::successors(Some(&steps[id]), |step| step.place.step.map(|outer| &steps[outer]));
        let field = outward.find(|step| matches!(step.shape.form, Form::Via(_)) && step.shape.unstored.is_some())?;
        let mut own = None;
        field.shape.unstored?(&mut |part| _ = own.get_or_insert(part));
        Some((field.node, own?.shape?))
    }

    /// Finds a stored type that has a revision, at any depth of `node`.
    fn revised_part(&mut self, node: NodeId) -> Result<Option<NodeId>> {
        let (mut pending, mut seen) = (vec![node], BTreeSet::new());
        while let Some(node) = pending.pop() {
            let stored = self.schema.node(node);
            if stored.revision > 0 {
                return Ok(Some(node));
            }
            self.spend(1 + stored.body.children().count())?;
            pending.extend(stored.body.children().filter(|&child| seen.insert(child)));
        }
        Ok(None)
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
