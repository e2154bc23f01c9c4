//! The plan as it grows, and the bookkeeping that every rule uses.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::moves::Moves;
use crate::error::{Error, Result};
use crate::limits::{FREE_OVERHEAD, over_budget};
use crate::stored::{Body, NodeId, Record, Schema, Style};
use crate::typed::{Field, Form, Shape};
use crate::upgrade::plan::*;
use crate::upgrade::policy::Policy;
use crate::upgrade::report::Action;

/// About how many steps, fields and comparisons a plan may take.
const MAX_WORK: usize = 1 << 20;
/// A type gets a step at each place where it occurs, so that the report can name each place. But
/// their number can be exponential, so once this much work is done, places share steps.
const WORK_WITHOUT_SHARING: usize = 1 << 16;
/// Once this much work is done, a type that already has [`MAX_PLACES`] steps shares them too.
const WORK_WITH_ANY_PLACES: usize = 1 << 12;
const MAX_PLACES: usize = 64;

/// What an element of a growing vector may take: its capacity doubles, and the old copy lives on
/// while it is moved. The run's own table of that many entries fits in the same allowance.
const GROWTH: usize = 4;

/// What `Policy::Lenient` may do under a step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// The value may be reset.
    Free,
    /// It is the pair of a key and its value, of which only the value may be reset.
    Pair,
    /// It is a key or a part of one, so nothing is reset.
    Key,
}

/// How a stored type compares with a native one, at every depth.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layouts {
    Different,
    /// They are the same, but a part has the `Serde` adapter, inside which the type may have changed.
    /// Steps must lead to that part, so that a loss in it gets its path.
    SameAroundAdapter,
    Same,
}

/// How a step was reached from its parent.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub role: Role,
    /// It reads the same stored value as its parent.
    pub idle: bool,
    /// Its parent's note already names the whole conversion.
    pub quiet: bool,
    /// Whether the step suits this one place only, and so must not be shared. Memory safety rests on this:
    /// such a step may read fields of the stored struct around its own.
    pub is_unique: bool,
}

impl Edge {
    /// The edge to a part of the parent's stored value.
    pub fn part(role: Role) -> Edge {
        Edge { role, idle: false, quiet: false, is_unique: false }
    }
}

/// A stored field whose hook takes over if no rule converts its type. That is known only when the
/// whole plan is.
pub(super) struct Hookable {
    pub step: StepId,
    pub arm: usize,
    pub field: usize,
    /// What is left of the stored field, if parts of it have moved elsewhere.
    pub remainder: Option<Vec<Dropped>>,
}

/// An added field, and a dropped one beside it that it may have been renamed from.
pub(super) struct Suspect {
    pub added: NoteId,
    pub shape: &'static Shape,
    pub removed: NoteId,
    pub node: NodeId,
}

pub(super) struct Planner<'a> {
    pub schema: &'a Schema,
    pub lenient: bool,
    /// Whether the schema was made for a document, and so lacks what the document left out.
    pub is_document: bool,
    /// Whether the plan only compares the revisions in a value that gains the `Serde` adapter. Such plans do not nest.
    pub is_adapter_trial: bool,
    /// Whether the step that is being planned is between equal layouts, so that each part feeds its namesake.
    pub is_unchanged: bool,
    pub plan: Plan,
    /// There is one for each step.
    pub edges: Vec<Edge>,
    pub hookable: Vec<Hookable>,
    pub suspects: Vec<Suspect>,
    /// For a step that is yet to be planned, the fields that move into or out of its struct.
    pub moves: BTreeMap<StepId, Moves>,
    /// For a step, the bytes of its stored value that fields elsewhere keep. Dropping them is no loss, whatever the
    /// value becomes. Such a step is never shared.
    pub moved_out: BTreeMap<StepId, Vec<Range<usize>>>,
    /// The first step for a pair of types since counting began, and how many steps the pair has had.
    places: BTreeMap<(NodeId, TypeId, Role), (StepId, usize)>,
    pub work: usize,
    /// The most that the plan may cost.
    budget: u64,
}

impl<'a> Planner<'a> {
    pub fn new(schema: &'a Schema, policy: Policy, budget: u64) -> Self {
        Planner {
            schema,
            lenient: policy == Policy::Lenient,
            is_document: false,
            is_adapter_trial: false,
            is_unchanged: false,
            plan: Plan {
                steps: Vec::with_capacity(8),
                notes: Vec::with_capacity(8),
                held: 0,
                cost: 0,
                has_serde_adapter: false,
                is_handed_back: false,
            },
            edges: Vec::with_capacity(8),
            hookable: Vec::new(),
            suspects: Vec::new(),
            moves: BTreeMap::new(),
            moved_out: BTreeMap::new(),
            places: BTreeMap::new(),
            work: 0,
            budget,
        }
    }

    /// Counts work, and fails if planning has taken too much of that or of memory.
    pub fn spend(&mut self, work: usize) -> Result<()> {
        self.work = self.work.saturating_add(work);
        self.plan.cost = self.plan.held.saturating_sub(FREE_OVERHEAD);
        if self.work > MAX_WORK {
            Err(Error::limit("the stored schema is too intricate to match with this type"))
        } else if self.plan.cost > self.budget {
            Err(over_budget(self.budget))
        } else {
            Ok(())
        }
    }

    /// Counts the memory for `count` values of `T` in vectors. The next [`spend`](Self::spend) checks it.
    pub fn hold<T>(&mut self, count: usize) {
        self.plan.held = self.plan.held.saturating_add((count as u64).saturating_mul((GROWTH * size_of::<T>()) as u64));
    }

    /// Counts the memory for a text that the plan keeps.
    pub fn keep(&mut self, text: String) -> String {
        self.plan.held = self.plan.held.saturating_add(text.capacity() as u64);
        text
    }

    /// The memory that is left for other work.
    pub fn spare_memory(&self) -> u64 {
        self.budget.saturating_sub(self.plan.cost)
    }

    /// The step for a pair of types at a place. A new step is queued, and planned later.
    pub fn child(&mut self, place: Place, node: NodeId, shape: &'static Shape, edge: Edge) -> Result<StepId> {
        let mut op = Op::Same;
        // A step above for the same pair of types means that they are recursive.
        let (mut above, mut idle, mut walked) = (place.step.filter(|_| !edge.is_unique), edge.idle, 0);
        while let Some(id) = above {
            let step = &self.plan.steps[id];
            if (step.node, step.shape.id) == (node, shape.id) {
                if idle {
                    // The native type would wrap the same stored value for ever.
                    op = self.mismatch(node, shape);
                    break;
                } else if !edge.idle && self.edges[id].role == edge.role && !self.edges[id].is_unique {
                    return self.spend(walked / 16).map(|()| id);
                }
            }
            (above, idle, walked) = (step.place.step, idle && self.edges[id].idle, walked + 1);
        }
        self.spend(4 + walked / 16)?;
        // An idle edge always gets a step of its own, so every cycle of steps consumes stored data.
        let id = self.plan.steps.len();
        if self.work > WORK_WITH_ANY_PLACES && !edge.idle && !edge.is_unique {
            let (first, count) = self.places.entry((node, shape.id, edge.role)).or_insert((id, 0));
            if *count >= if self.work > WORK_WITHOUT_SHARING { 1 } else { MAX_PLACES } {
                return Ok(*first);
            }
            *count += 1;
        }
        self.hold::<(Step, Edge)>(1);
        self.plan.steps.push(Step { node, shape, op, note: None, caveat: None, migrate: None, place });
        self.edges.push(edge);
        if let Some(parent) = place.step.filter(|_| edge.idle) {
            self.set_moved_out(id, self.moved_out_of(parent));
        }
        Ok(id)
    }

    pub fn note(&mut self, place: Place, action: Action, is_loss: bool) -> NoteId {
        self.hold::<Note>(1);
        self.plan.notes.push(Note { place, stored_name: None, action, is_loss, remedy: None, hints: Vec::new() });
        self.plan.notes.len() - 1
    }

    /// The note for values that `Policy::Lenient` resets, if it may.
    pub fn reset_note(&mut self, place: Place, role: Role, has_default: bool) -> Option<NoteId> {
        let allowed = self.lenient && role == Role::Free && has_default;
        allowed.then(|| self.note(place, Action::Reset { reason: String::new() }, true))
    }

    /// Whether a stored type has the layout of a native one, at every depth.
    pub fn same(&mut self, node: NodeId, shape: &'static Shape) -> Result<bool> {
        Ok(self.layouts(node, shape)? != Layouts::Different)
    }

    pub fn layouts(&mut self, node: NodeId, shape: &'static Shape) -> Result<Layouts> {
        let before = self.plan.held;
        let layouts = self.compare(node, shape)?;
        self.plan.held = before;
        self.plan.has_serde_adapter |= layouts == Layouts::SameAroundAdapter;
        // The adapter's own struct is read as it is. The step for the adapter lies above it.
        Ok(if layouts == Layouts::SameAroundAdapter && shape.is_message_pack() { Layouts::Same } else { layouts })
    }

    fn compare(&mut self, node: NodeId, shape: &'static Shape) -> Result<Layouts> {
        let (mut next, mut pending, mut seen) = (Some((node, shape)), Vec::new(), BTreeSet::new());
        let mut layouts = Layouts::Same;
        while let Some((node, shape)) = next.take().or_else(|| pending.pop()) {
            let (stored, shape) = (self.schema.node(node), shape.resolved());
            if stored.measure != shape.stored || stored.revision != shape.revision {
                return Ok(Layouts::Different);
            }
            // A flat type of height 1 holds only leaves, so it is quicker to compare than to remember.
            let is_remembered = !shape.stored.flat || shape.stored.height > 1;
            let waiting = pending.len();
            let mut alike = |record: &Record, style: Style, fields: &'static [Field]| {
                pending.extend(record.members.iter().zip(fields).map(|(member, field)| (member.node, field.shape)));
                record.style == style && record.names().eq(fields.iter().map(|field| field.name))
            };
            let (equal, inner) = match (&stored.body, shape.form) {
                (Body::Leaf(a), Form::Leaf(b)) => (*a == b, None),
                (Body::Option(a), Form::Option(b)) => (true, Some((*a, b))),
                (Body::Array(a, a_len), Form::Array(b, b_len)) => (*a_len == b_len, Some((*a, b))),
                _ if is_remembered && !seen.insert((node, shape.id)) => continue,
                (Body::Boxed(a), Form::Boxed(b)) => (true, Some((*a, b()))),
                (Body::Seq(a_seq, a), Form::Seq(b_seq, b)) => (*a_seq == b_seq, Some((*a, b()))),
                (Body::Struct(record), Form::Struct(style, fields)) => (alike(record, style, fields), None),
                (Body::Enum(cases), Form::Enum(variants)) => {
                    let mut pairs = cases.iter().zip(variants());
                    let equal = cases.len() == variants().len()
                        && pairs.all(|(case, variant)| {
                            *case.name == *variant.name && alike(&case.record, variant.style, variant.fields)
                        });
                    (equal, None)
                }
                _ => (false, None),
            };
            if !equal {
                return Ok(Layouts::Different);
            }
            if shape.is_message_pack() {
                layouts = Layouts::SameAroundAdapter;
            }
            next = inner;
            if is_remembered {
                self.hold::<(NodeId, TypeId)>(1 + pending.len() - waiting);
                self.spend(1)?;
            }
        }
        Ok(layouts)
    }

    /// The step for two types that no rule converts.
    pub fn mismatch(&mut self, node: NodeId, shape: &'static Shape) -> Op {
        let or_variant = match shape.form {
            Form::Enum(_) => ", or mark the variant that holds such a value `#[relayout(from_old)]`",
            _ => "",
        };
        Op::Refuse(self.keep(format!(
            "the stored {} cannot become {}; convert it in a `from_old` hook{or_variant}",
            self.schema.type_name(node),
            shape.type_name()
        )))
    }

    /// Notes that the step's values change their type, unless its parent has said so.
    pub fn converted(&mut self, id: StepId) {
        let Step { node, shape, .. } = self.plan.steps[id];
        if !self.edges[id].quiet {
            let (from, to) = (self.keep(self.schema.type_name(node)), self.keep(shape.type_name()));
            self.plan.steps[id].note = Some(self.note(Place::at(id), Action::Converted { from, to }, false));
        }
    }

    /// The step that goes on after a wrapper was peeled from one side.
    pub fn peeled(&mut self, id: StepId, node: NodeId, shape: &'static Shape, idle: bool) -> Result<StepId> {
        self.converted(id);
        let edge = Edge { idle, quiet: true, is_unique: false, ..self.edges[id] };
        // The only field of a struct has all of its bytes.
        let is_field = !idle && matches!(self.schema.node(self.plan.steps[id].node).body, Body::Struct(_));
        let moved_out = if is_field { self.moved_out_of(id) } else { Vec::new() };
        self.child_without(moved_out, Place::at(id), node, shape, edge)
    }
}
