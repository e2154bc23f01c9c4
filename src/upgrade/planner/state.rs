//! The plan as it grows, and the bookkeeping that every rule uses.

use std::any::TypeId;
use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, Result};
use crate::stored::{Body, NodeId, Record, Schema, Style};
use crate::typed::{Field, Form, Hook, Shape};
use crate::upgrade::plan::*;
use crate::upgrade::{Action, Policy};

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
    Pair,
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

/// A stored field whose hook takes over if no rule converts its type. That is known only when the
/// whole plan is.
pub(super) struct Hookable {
    pub step: StepId,
    pub arm: usize,
    pub field: usize,
    pub hook: Hook,
    pub hooked: NoteId,
    pub dropped: Dropped,
}

impl Edge {
    pub fn part(role: Role) -> Edge {
        Edge { role, idle: false, quiet: false }
    }
}

impl<'a> Planner<'a> {
    pub fn new(schema: &'a Schema, policy: Policy) -> Self {
        Planner {
            schema,
            lenient: policy == Policy::Lenient,
            plan: Plan { steps: Vec::with_capacity(8), notes: Vec::with_capacity(8) },
            edges: Vec::with_capacity(8),
            hookable: Vec::new(),
            shared: BTreeMap::new(),
            spent: 0,
        }
    }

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
}
