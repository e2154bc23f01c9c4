//! Makes a plan from a stored schema and a shape.
//!
//! The stored schema is untrusted, so planning works through a queue and never recurses, and all
//! its work is paid for from a fixed allowance.

#[cfg(feature = "serde")]
mod document;

use std::any::TypeId;
use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};

use super::fields::Hookable;
use super::plan::*;
use super::rule::{Peel, stored_chain};
use super::{Action, Policy};
use crate::error::{Error, Result};
use crate::schema::{Body, Field, Form, Leaf, NodeId, Num, Record, Schema, Seq, Shape, Style};

/// About how many steps, fields and comparisons a plan may take.
const ALLOWANCE: usize = 1 << 20;
/// Until this much is spent, a type gets a step at each place where it occurs, so that the report
/// names each. From then on places share steps, since their number can be exponential.
const UNSHARED: usize = 1 << 16;

/// What `Policy::Lenient` may do under a step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Free,
    /// The pair of a key and its value.
    Entry,
    /// A key, or a part of one: nothing is reset.
    Key,
}

/// How a step was reached.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub role: Role,
    /// It reads the same stored value as its parent.
    pub idle: bool,
    /// Its parent's note already names the whole conversion.
    pub quiet: bool,
}

pub(super) struct Planner<'a> {
    pub schema: &'a Schema,
    pub lenient: bool,
    pub plan: Plan,
    pub edges: Vec<Edge>,
    pub hookable: Vec<Hookable>,
    shared: BTreeMap<(NodeId, TypeId, Role), StepId>,
    spent: usize,
}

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
        let mut planner = Planner {
            schema,
            lenient: policy == Policy::Lenient,
            plan: Plan { steps: Vec::with_capacity(8), notes: Vec::with_capacity(8) },
            edges: Vec::with_capacity(8),
            hookable: Vec::new(),
            shared: BTreeMap::new(),
            spent: 0,
        };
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

impl Edge {
    pub fn part(role: Role) -> Edge {
        Edge { role, idle: false, quiet: false }
    }
}

impl Planner<'_> {
    pub fn spend(&mut self, work: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(work);
        if self.spent > ALLOWANCE {
            return Err(Error::limit("the stored schema is too intricate to match with this type"));
        }
        Ok(())
    }

    /// The step for a pair of types at a place; a new one is queued.
    pub fn child(&mut self, place: Place, node: NodeId, shape: &'static Shape, edge: Edge) -> Result<StepId> {
        let key = (node, shape.id, edge.role);
        let mut op = Op::Same;
        let (mut above, mut idle, mut walked) = (place.step, edge.idle, 0);
        while let Some(id) = above {
            let step = &self.plan.steps[id];
            if (step.node, step.shape.id) == (node, shape.id) {
                if idle {
                    op = self.mismatch(node, shape);
                    break;
                } else if !edge.idle && self.edges[id].role == edge.role {
                    return self.spend(walked / 16).map(|()| id);
                }
            }
            (above, idle, walked) = (step.place.step, idle && self.edges[id].idle, walked + 1);
        }
        self.spend(4 + walked / 16)?;
        // An idle edge always gets a step of its own, so every cycle of steps consumes stored data.
        let id = self.plan.steps.len();
        if self.spent > UNSHARED && !edge.idle && *self.shared.entry(key).or_insert(id) != id {
            return Ok(self.shared[&key]);
        }
        self.plan.steps.push(Step { node, shape, op, note: None, migrate: None, place });
        self.edges.push(edge);
        Ok(id)
    }

    pub fn note(&mut self, place: Place, action: Action, is_loss: bool) -> NoteId {
        let (count, reason) = (Cell::new(0), OnceCell::new());
        self.plan.notes.push(Note { place, stored_name: None, action, is_loss, hints: [None; 2], count, reason });
        self.plan.notes.len() - 1
    }

    /// The note for values that `Policy::Lenient` resets, if it may.
    pub fn reset_note(&mut self, place: Place, role: Role, has_default: bool) -> Option<NoteId> {
        let allowed = self.lenient && role == Role::Free && has_default;
        allowed.then(|| self.note(place, Action::Reset { reason: String::new() }, true))
    }

    /// Whether a stored type has the layout of a native one, at every depth.
    pub fn same(&mut self, node: NodeId, shape: &'static Shape) -> Result<bool> {
        let (mut next, mut pending, mut seen) = (Some((node, shape)), Vec::new(), BTreeSet::new());
        while let Some((node, shape)) = next.take().or_else(|| pending.pop()) {
            let (stored, shape) = (self.schema.node(node), shape.resolved());
            if stored.measure != shape.stored || stored.revision != shape.revision {
                return Ok(false);
            }
            let mut alike = |record: &Record, style: Style, fields: &'static [Field]| {
                pending.extend(record.members.iter().zip(fields).map(|(member, field)| (member.node, field.shape)));
                record.style == style && record.names().eq(fields.iter().map(|field| field.name))
            };
            let (equal, inner) = match (&stored.body, shape.form) {
                (Body::Leaf(a), Form::Leaf(b)) => (*a == b, None),
                (Body::Option(a), Form::Option(b)) => (true, Some((*a, b))),
                (Body::Array(a, a_len), Form::Array(b, b_len)) => (*a_len == b_len, Some((*a, b))),
                _ if !shape.stored.flat && !seen.insert((node, shape.id)) => continue,
                (Body::Boxed(a), Form::Boxed(b)) => (true, Some((*a, b()))),
                (Body::Seq(a_seq, a), Form::Seq(b_seq, b)) => (*a_seq == b_seq, Some((*a, b()))),
                (Body::Struct(record), Form::Struct(style, fields)) => (alike(record, style, fields), None),
                (Body::Enum(cases), Form::Enum(variants)) => {
                    let mut pairs = cases.iter().zip(variants);
                    let equal = cases.len() == variants.len()
                        && pairs.all(|(case, variant)| {
                            *case.name == *variant.name && alike(&case.record, variant.style, variant.fields)
                        });
                    (equal, None)
                }
                _ => (false, None),
            };
            if !equal {
                return Ok(false);
            }
            next = inner;
            self.spend(usize::from(!shape.stored.flat))?;
        }
        Ok(true)
    }

    pub fn mismatch(&self, node: NodeId, shape: &'static Shape) -> Op {
        Op::Refuse(format!(
            "the stored {} cannot become {}; convert it in a `from_old` hook",
            self.schema.type_name(node),
            shape.type_name()
        ))
    }

    /// Notes that the step's values change their type, unless its parent has said so.
    pub fn converted(&mut self, id: StepId) {
        let Step { node, shape, .. } = self.plan.steps[id];
        if !self.edges[id].quiet {
            let action = Action::Converted { from: self.schema.type_name(node), to: shape.type_name() };
            self.plan.steps[id].note = Some(self.note(Place::at(id), action, false));
        }
    }

    /// The step that goes on after one side was peeled.
    pub fn peeled(&mut self, id: StepId, node: NodeId, shape: &'static Shape, idle: bool) -> Result<StepId> {
        self.converted(id);
        self.child(Place::at(id), node, shape, Edge { idle, quiet: true, ..self.edges[id] })
    }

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
            (_, Form::Seq(seq, _)) if seq.is_map() => Role::Entry,
            (_, Form::Seq(Seq::Set | Seq::OrderedSet, _)) => Role::Key,
            (Body::Seq(seq, _), _) if seq.is_map() => Role::Entry,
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
