//! Makes a plan from a stored schema and a shape.
//!
//! The stored schema is untrusted, so planning works through a queue and never recurses, and all
//! its work is paid for from a fixed allowance.

#[cfg(feature = "serde")]
mod document;
mod fields;
mod peel;
mod state;

use std::cell::OnceCell;

use peel::{Peel, stored_chain};
use state::{Edge, Planner, Role};

use super::plan::*;
use super::{Action, Policy};
use crate::error::Result;
use crate::stored::{Body, Leaf, NodeId, Num, Schema, Seq};
use crate::typed::{Form, Shape};

impl Plan {
    pub(crate) fn new(schema: &Schema, node: NodeId, shape: &'static Shape, policy: Policy) -> Result<Plan> {
        let mut planner = Planner::run(schema, node, shape, policy, Planner::op)?;
        planner.apply_hooks();
        Ok(planner.plan)
    }
}

impl<'a> Planner<'a> {
    /// Works through the queue. `op` plans each step whose layouts differ.
    fn run(
        schema: &'a Schema,
        node: NodeId,
        shape: &'static Shape,
        policy: Policy,
        op: fn(&mut Self, StepId, NodeId, &'static Shape) -> Result<Op>,
    ) -> Result<Self> {
        let mut planner = Planner::new(schema, policy);
        planner.child(Place::ROOT, node, shape, Edge::part(Role::Free))?;
        let mut id = 0;
        while let Some(&Step { node, shape, .. }) = planner.plan.steps.get(id) {
            if matches!(planner.plan.steps[id].op, Op::Same) && !planner.same(node, shape)? {
                planner.plan.steps[id].op = op(&mut planner, id, node, shape)?;
            }
            id += 1;
        }
        Ok(planner)
    }
}

impl Planner<'_> {
    fn op(&mut self, id: StepId, node: NodeId, shape: &'static Shape) -> Result<Op> {
        let (here, edge, stored) = (Place::at(id), self.edges[id], self.schema.node(node));
        match (&stored.body, shape.form) {
            (_, Form::Via(inner)) => return self.child(here, node, inner, Edge { idle: true, ..edge }).map(Op::Wrap),
            (Body::Boxed(a), Form::Boxed(b)) => return self.child(here, *a, b(), Edge::part(edge.role)).map(Op::Boxed),
            (Body::Boxed(inner), _) => return self.peeled(id, *inner, shape, false).map(Op::Unbox),
            (_, Form::Boxed(inner)) => return self.peeled(id, node, inner(), true).map(Op::Wrap),
            _ => {}
        }
        let peel = self.peel(node, shape)?;
        if let Some(op) = self.revise(id, peel) {
            return Ok(op);
        }
        Ok(match (peel, &stored.body, shape.form) {
            (Peel::Stored, Body::Option(inner), _) => Op::Unoption(self.peeled(id, *inner, shape, false)?),
            (Peel::Stored, Body::Struct(record), _) => {
                Op::Unwrap(self.peeled(id, record.members[0].node, shape, false)?)
            }
            (Peel::Native { .. }, _, Form::Option(inner)) => Op::Wrap(self.peeled(id, node, inner, true)?),
            (Peel::Native { .. }, _, Form::Struct(_, [field])) => self.wrapper(id, field)?,
            (_, Body::Leaf(from), Form::Leaf(to)) => self.leaf(id, *from, to),
            (_, Body::Option(a), Form::Option(b)) => Op::Option(self.child(here, *a, b, Edge::part(edge.role))?),
            (_, Body::Enum(cases), Form::Enum(variants)) => self.variants(id, cases, variants)?,
            (_, Body::Struct(_) | Body::Array(..), Form::Struct(style, fields)) => self.record(id, style, fields)?,
            (_, _, Form::Array(element, _)) => self.elements(id, element)?,
            (_, _, Form::Seq(_, element)) => self.elements(id, element())?,
            _ => self.mismatch(node, shape),
        })
    }

    /// Compares revisions. Returns the whole step if they decide it.
    fn revise(&mut self, id: StepId, peel: Peel) -> Option<Op> {
        let (Step { node, shape, .. }, schema) = (&self.plan.steps[id], self.schema);
        let (node, shape) = (*node, *shape);
        // The revision of a type that was wrapped is its own affair, and not the wrapper's.
        let from = if peel == (Peel::Native { related: true }) { 0 } else { schema.node(node).revision };
        let to = shape.revision;
        if from > to && !matches!((peel, shape.form), (Peel::Native { .. }, _) | (_, Form::Seq(..))) {
            return Some(Op::TooNew(format!(
                "the stored {} is revision {from}, and this build's {} is revision {to}",
                schema.type_name(node),
                shape.type_name()
            )));
        }
        let revised_inside =
            peel == Peel::Stored && stored_chain(schema, node).any(|node| schema.node(node).revision > 0);
        let action = Action::Migrated { from, to };
        match (shape.from_old, shape.migrate) {
            (Some(hook), _) if from < to && (from > 0 || !revised_inside) => {
                self.plan.steps[id].note = Some(self.note(Place::at(id), action, false));
                return Some(Op::Replace(hook, from));
            }
            // Unwrapping would forget the stored revision, and the hook would run from 0 again.
            _ if peel == Peel::Stored && from > 0 => return Some(self.mismatch(node, shape)),
            (_, Some(hook)) if from < to && peel != Peel::Stored => {
                self.plan.steps[id].migrate = Some((hook, from, self.note(Place::at(id), action, false)));
            }
            _ => {}
        }
        None
    }

    fn leaf(&mut self, id: StepId, from: Leaf, to: Leaf) -> Op {
        let number = |leaf| match leaf {
            Leaf::Num(num) => Some((num, Target::Any)),
            Leaf::NonZero(num) => Some((num, Target::NonZero)),
            Leaf::Bool => Some((Num::U8, Target::Bool)),
            _ => None,
        };
        let op = match (number(from), number(to)) {
            (Some((from, kind)), Some((to, target)))
                if !(from.is_float() || to.is_float()) || (kind != Target::Bool && target != Target::Bool) =>
            {
                let rounds = (from, to) == (Num::F64, Num::F32);
                let rounded = rounds.then(|| self.note(Place::at(id), Action::Rounded, true));
                Op::Number(NumberOp { from, to, target, rounded })
            }
            _ if (from, to) == (Leaf::Char, Leaf::Str) => Op::CharToText,
            _ => return self.mismatch(self.plan.steps[id].node, self.plan.steps[id].shape),
        };
        self.converted(id);
        op
    }

    /// The step for a native array or collection.
    fn elements(&mut self, id: StepId, element: &'static Shape) -> Result<Op> {
        let Step { node, shape, .. } = self.plan.steps[id];
        let (here, body) = (Place::at(id), &self.schema.node(node).body);
        let rows = here.part("[]");
        let role = match (body, shape.form) {
            _ if self.edges[id].role == Role::Key => Role::Key,
            (_, Form::Seq(seq, _)) if seq.is_map() => Role::Pair,
            (_, Form::Seq(Seq::Set | Seq::OrderedSet, _)) => Role::Key,
            (Body::Seq(seq, _), _) if seq.is_map() => Role::Pair,
            _ => Role::Free,
        };
        let edge = Edge::part(role);
        let source = match (body, shape.form) {
            (Body::Array(stored, _) | Body::Seq(_, stored), _) => {
                Elements::Rows(self.child(rows, *stored, element, edge)?)
            }
            (Body::Struct(record), Form::Array(_, len)) if record.members.len() == len => {
                let fields = record
                    .members
                    .iter()
                    .map(|member| Ok((member.offset, self.child(rows, member.node, element, edge)?)));
                Elements::Fields(fields.collect::<Result<_>>()?)
            }
            (Body::Option(inner), Form::Seq(Seq::List, _)) => {
                Elements::Optional(self.child(rows, *inner, element, edge)?)
            }
            (_, Form::Seq(Seq::List, _)) => {
                Elements::One(self.child(rows, node, element, Edge { idle: true, ..edge })?)
            }
            _ => return Ok(self.mismatch(node, shape)),
        };
        match (body, shape.form) {
            (Body::Array(_, a), Form::Array(_, b)) if *a == b => {}
            (Body::Seq(a, _), Form::Seq(b, _)) if *a == b => {}
            _ => self.converted(id),
        }
        let (dropped, extended) = match (body, shape.form) {
            (Body::Array(_, a), Form::Array(_, b)) if *a == b => (None, None),
            (_, Form::Array(..)) => {
                (Some(self.note(here, Action::Truncated, true)), Some(self.note(here, Action::Extended, false)))
            }
            (_, Form::Seq(Seq::Set | Seq::OrderedSet, _)) => (Some(self.note(here, Action::Deduplicated, true)), None),
            _ => (None, None),
        };
        let reset = self.reset_note(rows, role, (element.default.exists)());
        Ok(Op::Elements(Box::new(ElementsOp { source, reset, dropped, extended, program: OnceCell::new() })))
    }
}
