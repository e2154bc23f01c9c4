//! Makes a plan from a stored schema and a shape, by choosing a rule for each pair of types.
//!
//! The stored schema is untrusted. So planning works through a queue and never recurses, and both
//! its work and its memory are limited.

mod adapter;
mod advice;
#[cfg(feature = "serde")]
mod document;
mod elements;
mod feeds;
mod fields;
mod moves;
mod names;
mod peel;
mod state;
mod variants;

use feeds::NativeFields;
use moves::Moves;
use peel::{Peel, stored_chain};
use state::{Edge, Layouts, Planner, Role, Suspect};

use super::plan::*;
use super::policy::Policy;
use super::report::{Action, HintKind};
use crate::error::Result;
use crate::stored::{Body, Leaf, NodeId, Num, Schema};
use crate::typed::{Form, Shape};

/// Plans one step whose layouts differ.
type Rule<'a> = fn(&mut Planner<'a>, StepId, NodeId, &'static Shape) -> Result<Op>;

impl Plan {
    /// The plan for making a `shape` from the stored type `node`. It may take `budget` bytes.
    pub(crate) fn new(
        schema: &Schema,
        node: NodeId,
        shape: &'static Shape,
        policy: Policy,
        budget: u64,
    ) -> Result<Plan> {
        Planner::new(schema, policy, budget).finish(node, shape)
    }

    /// The plan for a value that its type's `from_old` hook has handed back. It matches the value as if the type
    /// had no such hook.
    pub(crate) fn for_handed_back(
        schema: &Schema,
        node: NodeId,
        shape: &'static Shape,
        policy: Policy,
        budget: u64,
    ) -> Result<Plan> {
        let mut planner = Planner::new(schema, policy, budget);
        planner.plan.is_handed_back = true;
        planner.finish(node, shape)
    }
}

impl<'a> Planner<'a> {
    fn finish(mut self, node: NodeId, shape: &'static Shape) -> Result<Plan> {
        self.run(node, shape, Planner::op)?;
        self.apply_hooks();
        self.hint_at_renames();
        Ok(self.plan)
    }

    /// Queues the root, and works through the queue.
    fn run(&mut self, node: NodeId, shape: &'static Shape, rule: Rule<'a>) -> Result<()> {
        let edge = Edge { is_unique: self.plan.is_handed_back, ..Edge::part(Role::Free) };
        self.child(Place::ROOT, node, shape, edge)?;
        let mut id = 0;
        while let Some(&Step { node, shape, .. }) = self.plan.steps.get(id) {
            if matches!(self.plan.steps[id].op, Op::Same) {
                let layouts =
                    if self.moves.contains_key(&id) { Layouts::Different } else { self.layouts(node, shape)? };
                if layouts != Layouts::Same {
                    self.is_unchanged = layouts == Layouts::SameAroundAdapter;
                    self.plan.steps[id].op = rule(self, id, node, shape)?;
                    self.spend(0)?;
                }
            }
            id += 1;
        }
        Ok(())
    }

    /// Adds a hint to each added field that a lost one would have loaded into, given an alias.
    fn hint_at_renames(&mut self) {
        for Suspect { added, shape, removed, node } in std::mem::take(&mut self.suspects) {
            let mut trial = Planner::new(self.schema, Policy::Standard, self.spare_memory());
            // The trials share what is left of the limit on work. One that passes it gives no hint.
            trial.work = self.work;
            if trial.run(node, shape, Planner::op).is_ok() && !trial.plan.refusals()[0] {
                self.plan.notes[added].hints.push(PlannedHint { kind: HintKind::Rename, removal: Some(removed) });
            }
            self.work = trial.work;
        }
    }

    /// Chooses the rule for a stored type and a native one whose layouts differ.
    fn op(&mut self, id: StepId, node: NodeId, shape: &'static Shape) -> Result<Op> {
        if let Some(native) = NativeFields::of(shape).filter(|_| self.moves.get(&id).is_some_and(|moves| moves.is_new))
        {
            // The moved fields are from before the struct existed, so they count as its revision 0.
            return self.revise(id, Peel::Native { related: true }).map_or_else(|| self.new_struct(id, native), Ok);
        }
        if let Some(op) = self.adapter_change(id)? {
            return Ok(op);
        }
        let (here, edge, stored) = (Place::at(id), Edge { is_unique: false, ..self.edges[id] }, self.schema.node(node));
        match (&stored.body, shape.form) {
            (_, Form::Via(_)) if shape.is_handle && !self.holds_same(node, shape)? => {
                return Ok(self.not_a_handle(node, shape));
            }
            (_, Form::Via(inner)) if shape.keeps_length && self.may_differ_in_length(node, inner) => {
                return Ok(self.mismatch(node, shape));
            }
            (_, Form::Via(inner)) => return self.child(here, node, inner, Edge { idle: true, ..edge }).map(Op::Wrap),
            (Body::Boxed(a), Form::Boxed(b)) => return self.child(here, *a, b(), Edge::part(edge.role)).map(Op::Boxed),
            (Body::Boxed(inner), _) => return self.peeled(id, *inner, shape, false).map(Op::Unbox),
            (_, Form::Boxed(inner)) => return self.peeled(id, node, inner(), true).map(Op::Wrap),
            _ => {}
        }
        if let Some((position, variant)) = self.variant_for_old(node, shape)? {
            return match self.revise(id, Peel::Native { related: true }) {
                Some(op) => Ok(op),
                None => self.wrap_in_variant(id, position, variant),
            };
        }
        let peel = if self.is_unchanged || self.has_moves(id)? { Peel::Neither } else { self.peel(node, shape)? };
        if let Some(op) = self.revise(id, peel) {
            return Ok(op);
        }
        Ok(match (peel, &stored.body, shape.form) {
            (Peel::Stored, Body::Option(inner), _) => {
                self.plan.steps[id].caveat = Some(Caveat::MayBeNone);
                Op::Unoption(self.peeled(id, *inner, shape, false)?)
            }
            (Peel::Stored, Body::Struct(record), _) => {
                Op::Unwrap(self.peeled(id, record.members[0].node, shape, false)?)
            }
            (Peel::Native { .. }, _, Form::Option(inner)) => Op::Wrap(self.peeled(id, node, inner, true)?),
            (Peel::Native { .. }, _, Form::Struct(_, [field])) => self.wrapper(id, field)?,
            (_, Body::Leaf(from), Form::Leaf(to)) => self.leaf(id, *from, to),
            (_, Body::Option(a), Form::Option(b)) => Op::Option(self.child(here, *a, b, Edge::part(edge.role))?),
            (_, Body::Enum(cases), Form::Enum(variants)) => self.variants(id, cases, variants())?,
            (_, Body::Struct(_) | Body::Array(..), Form::Struct(style, fields)) => {
                self.record(id, NativeFields { style, fields, removed: shape.removed })?
            }
            (_, _, Form::Array(element, _)) => self.elements(id, element)?,
            (_, _, Form::Seq(_, element)) => self.elements(id, element())?,
            _ => self.mismatch(node, shape),
        })
    }

    /// Whether fields move into or out of the step's struct, which shows that it is the stored struct.
    fn has_moves(&mut self, id: StepId) -> Result<bool> {
        let Step { node, shape, .. } = self.plan.steps[id];
        let mut own = Moves::default();
        if let Some((record, native)) = self.named_struct(node).zip(NativeFields::of(shape)) {
            self.find_moves(record, native, &mut own)?;
        }
        Ok(self.moves.contains_key(&id) || !own.is_empty())
    }

    /// Whether the stored type is the native one, perhaps inside wrappers. A document has no types,
    /// so there any value with the right fields passes.
    fn holds_same(&mut self, node: NodeId, shape: &'static Shape) -> Result<bool> {
        for inner in stored_chain(self.schema, node) {
            if self.is_document || self.same(inner, shape)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the stored type, perhaps inside wrappers, is a collection, or an array of another length than `array`.
    fn may_differ_in_length(&self, node: NodeId, array: &Shape) -> bool {
        stored_chain(self.schema, node).any(|inner| match self.schema.node(inner).body {
            Body::Array(_, stored) => !matches!(array.form, Form::Array(_, len) if len == stored),
            Body::Seq(..) => true,
            _ => false,
        })
    }

    fn not_a_handle(&mut self, node: NodeId, shape: &'static Shape) -> Op {
        Op::Refuse(self.keep(format!(
            "the stored {} cannot become {}, since it was not saved as a reference; convert it in a `from_old` hook",
            self.schema.type_name(node),
            shape.type_name()
        )))
    }

    /// Compares revisions. Returns the whole step if they decide it.
    fn revise(&mut self, id: StepId, peel: Peel) -> Option<Op> {
        let (Step { node, shape, .. }, schema) = (&self.plan.steps[id], self.schema);
        let (node, shape, here) = (*node, *shape, Place::at(id));
        // When the stored type has been wrapped, its revision is not that of the new wrapper.
        let from = if peel == (Peel::Native { related: true }) { 0 } else { schema.node(node).revision };
        let to = shape.revision;
        if from > to && !matches!((peel, shape.form), (Peel::Native { .. }, _) | (_, Form::Seq(..))) {
            // The data cannot show whether a newer build added the wrapper, or this one took it away.
            let advice = if peel == Peel::Stored {
                "; if the wrapper was taken away, put it back, or give the field a new name and a `from_old` hook that \
                 loads what is inside the stored wrapper"
            } else {
                ""
            };
            return Some(Op::TooNew(self.keep(format!(
                "the stored {} is revision {from}, and this build's {} is revision {to}{advice}",
                schema.type_name(node),
                shape.type_name()
            ))));
        }
        let revised_inside =
            peel == Peel::Stored && stored_chain(schema, node).any(|node| schema.node(node).revision > 0);
        let action = Action::Migrated { from, to };
        // The plan that ran the hook has counted the migration of a value that is handed back.
        let is_handed_back = id == 0 && self.plan.is_handed_back;
        match (shape.from_old.filter(|_| !is_handed_back), shape.migrate) {
            (Some(hook), _) if from < to && (from > 0 || !revised_inside) => {
                self.plan.steps[id].note = Some(self.note(here, action, false));
                let left = self.note(here, Action::Removed, true);
                let moved_out = self.moved_out_of(id);
                return Some(Op::Replace(Box::new(ReplaceOp { hook, revision: from, left, moved_out })));
            }
            // Unwrapping would forget the stored revision, and the hook would run from 0 again.
            _ if peel == Peel::Stored && from > 0 => return Some(self.mismatch(node, shape)),
            (_, Some(hook)) if from < to && peel != Peel::Stored => {
                let note = (!is_handed_back).then(|| self.note(here, action, false));
                self.plan.steps[id].migrate = Some((hook, from, note));
            }
            _ => {}
        }
        None
    }

    /// The step between two types that have no parts.
    fn leaf(&mut self, id: StepId, from: Leaf, to: Leaf) -> Op {
        let number = |leaf| match leaf {
            Leaf::Num(num) => Some((num, Domain::Any)),
            Leaf::NonZero(num) => Some((num, Domain::NonZero)),
            Leaf::Bool => Some((Num::U8, Domain::Bool)),
            _ => None,
        };
        let op = match (number(from), number(to)) {
            (Some((from, stored)), Some((to, domain)))
                if !(from.is_float() || to.is_float()) || (stored != Domain::Bool && domain != Domain::Bool) =>
            {
                let rounds = (from, to) == (Num::F64, Num::F32);
                let in_range = stored == Domain::Bool || from.always_fits(to);
                self.plan.steps[id].caveat = match (rounds, in_range && (domain == Domain::Any || domain == stored)) {
                    (true, _) => Some(Caveat::MayRound),
                    (false, always_fits) => (!always_fits).then_some(Caveat::MayNotFit),
                };
                let rounded = rounds.then(|| self.note(Place::at(id), Action::Rounded, true));
                Op::Number(NumberOp { from, to, domain, rounded })
            }
            _ if (from, to) == (Leaf::Char, Leaf::Str) => Op::CharToText,
            _ => return self.mismatch(self.plan.steps[id].node, self.plan.steps[id].shape),
        };
        self.converted(id);
        op
    }
}
