//! A plan: for each place in a type, how to make its value from the stored bytes.

use std::cell::{Cell, OnceCell};

use super::{Action, Change, Hint, HintKind, Report};
use crate::stored::{NodeId, Num};
use crate::typed::{Copier, Field, Hook, Maker, Migrate, Shape, Sweep};

pub(crate) type StepId = usize;
pub(crate) type NoteId = usize;

/// The steps of one load, with the root's first, and counts of what they have done.
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
}

/// Makes a `shape` from a stored `node`.
pub(crate) struct Step {
    pub node: NodeId,
    pub shape: &'static Shape,
    pub op: Op,
    /// Counts each value that passes.
    pub note: Option<NoteId>,
    /// The hook that runs on the finished value, the stored revision, and its count.
    pub migrate: Option<(Migrate, u32, NoteId)>,
    /// Where the step was first needed.
    pub place: Place,
}

/// A place in a type, relative to a step.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub step: Option<StepId>,
    pub variant: &'static str,
    /// A field's name, "[]" for elements, or nothing.
    pub part: &'static str,
}

pub(crate) enum Op {
    /// The layouts are equal: read it as its archived type.
    Same,
    Refuse(String),
    TooNew(String),
    /// Go on with the field of a stored one-field struct.
    Unwrap(StepId),
    /// Go on behind a stored box.
    Unbox(StepId),
    /// Go on with the value in a stored option, and refuse `None`.
    Unoption(StepId),
    /// The type holds one value, made from the same stored one.
    Wrap(StepId),
    /// A box on both sides.
    Boxed(StepId),
    /// An option on both sides.
    Option(StepId),
    Number(NumberOp),
    CharToText,
    Elements(Box<ElementsOp>),
    Fields(Box<FieldsOp>),
    /// One arm for each stored variant.
    Variants(Vec<Arm>),
    /// The type's `from_old` hook, and the stored revision.
    Replace(Hook, u32),
}

pub(crate) struct NumberOp {
    pub from: Num,
    pub to: Num,
    pub target: Target,
    pub rounded: Option<NoteId>,
}

/// Which numbers of its stored type a native type can hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    Any,
    NonZero,
    Bool,
}

pub(crate) struct ElementsOp {
    pub source: Elements,
    /// Set if a refused element may take its default.
    pub reset: Option<NoteId>,
    /// Counts the elements dropped: past the end of an array, or repeated in a set.
    pub dropped: Option<NoteId>,
    pub extended: Option<NoteId>,
    /// The copier for these rows, if they allow one; made at first need.
    pub program: OnceCell<Option<RowProgram>>,
}

/// The steps under one list, flattened. Together they write every field of a row.
pub(crate) struct RowProgram {
    pub copier: Copier,
    /// Its faster form, unless that would spoil `bases`.
    pub sweep: Option<Sweep>,
    /// Plain structs that start as their `Default`, outermost first. The copier then overwrites them.
    pub bases: Vec<Made>,
    /// Fields that are read whole, or come from a default.
    pub fields: Vec<Made>,
    /// What each row counts for.
    pub notes: Vec<NoteId>,
    pub visits: usize,
}

/// A value of `shape` at `offset` in each native row.
pub(crate) struct Made {
    pub maker: Maker,
    pub shape: &'static Shape,
    pub offset: usize,
    /// Where it is in each stored row, if it is read from there.
    pub stored: usize,
}

pub(crate) enum Elements {
    /// Those of a stored array or collection.
    Rows(StepId),
    /// The stored value itself.
    One(StepId),
    /// The value in a stored option, if any.
    Optional(StepId),
    /// The fields of a stored struct, by offset.
    Fields(Vec<(usize, StepId)>),
}

pub(crate) struct FieldsOp {
    /// The name of the variant, or nothing for a struct.
    pub variant: &'static str,
    /// One for each field of the type.
    pub fields: Vec<FieldOp>,
    pub dropped: Vec<Dropped>,
    /// Counts each value: a change of order, or the renaming of the variant.
    pub notes: Vec<NoteId>,
    /// Some field is made by a hook.
    pub hooked: bool,
}

pub(crate) struct FieldOp {
    pub field: &'static Field,
    /// What the field is called in paths.
    pub label: &'static str,
    pub source: Source,
    /// The stored offset of a field that has its name and layout still, and so needs no step.
    pub unchanged: Option<usize>,
    /// Counts each value: its renaming, default or hook.
    pub note: Option<NoteId>,
    pub default: Option<Fallback>,
    /// Set if a refusal may be answered with the default.
    pub reset: Option<NoteId>,
    /// Set if a stored `None` may be answered with the default.
    pub none_replaced: Option<NoteId>,
}

pub(crate) enum Source {
    Stored { offset: usize, step: StepId },
    Default(Fallback),
    Hook(Hook),
    Refuse(String),
}

/// Where a field's default comes from.
#[derive(Clone, Copy)]
pub(crate) enum Fallback {
    Attribute(Maker),
    /// As many elements as the stored sibling at this offset has.
    Column(Maker, NodeId, usize),
    Struct,
    Type(Maker),
}

/// A stored field that feeds no field of the type.
pub(crate) struct Dropped {
    pub node: NodeId,
    pub offset: usize,
    pub removed: NoteId,
    pub read_by_hook: NoteId,
}

pub(crate) enum Arm {
    /// The position of the variant in the type, and how to make its fields.
    To(usize, FieldsOp),
    Refuse(String),
}

/// A change that may happen, and how often it has.
pub(crate) struct Note {
    pub place: Place,
    /// The stored name of a field that the type lacks; it extends the place.
    pub stored_name: Option<Box<str>>,
    pub action: Action,
    pub is_loss: bool,
    pub hints: [Option<HintKind>; 2],
    pub count: Cell<u64>,
    /// Why the first value was reset.
    pub reason: OnceCell<String>,
}

impl Place {
    pub const ROOT: Place = Place { step: None, variant: "", part: "" };

    pub fn at(step: StepId) -> Place {
        Place { step: Some(step), ..Place::ROOT }
    }

    pub fn part(self, part: &'static str) -> Place {
        Place { part, ..self }
    }
}

impl Plan {
    /// The path of a place, after `prefix`.
    pub fn path(&self, prefix: &str, mut place: Place, last: Option<&str>) -> String {
        let mut parts = Vec::from_iter(last);
        loop {
            parts.extend([place.part, place.variant]);
            match place.step {
                Some(step) => place = self.steps[step].place,
                None => break,
            }
        }
        let mut path = String::with_capacity(prefix.len() + 32);
        path.push_str(prefix);
        for part in parts.into_iter().rev().filter(|part| !part.is_empty()) {
            if part != "[]" && !path.is_empty() {
                path.push('.');
            }
            path.push_str(part);
        }
        path
    }

    /// Adds what has happened so far to a report.
    pub fn report(&self, prefix: &str, report: &mut Report) {
        for note in self.notes.iter().filter(|note| note.count.get() > 0) {
            let path = self.path(prefix, note.place, note.stored_name.as_deref());
            report.hints.extend(note.hints.iter().flatten().map(|&kind| Hint { path: path.clone(), kind }));
            let action = match note.reason.get() {
                Some(reason) => Action::Reset { reason: reason.clone() },
                None => note.action.clone(),
            };
            report.changes.push(Change { path, action, is_loss: note.is_loss, count: note.count.get() });
        }
    }

    /// For each step, whether its types cannot be converted, whatever the values: it or a step
    /// under it refuses. A field with a hook answers for itself, and a removed variant may be unused.
    pub fn refusals(&self) -> Vec<bool> {
        let mut users = vec![Vec::new(); self.steps.len()];
        let mut found = Vec::new();
        for (id, step) in self.steps.iter().enumerate() {
            let mut needs = |step: StepId| users[step].push(id);
            let mut fields = |op: &FieldsOp| {
                op.fields.iter().filter(|op| op.field.from_old.is_none()).fold(false, |refused, op| {
                    if let Source::Stored { step, .. } = op.source {
                        needs(step);
                    }
                    refused || matches!(op.source, Source::Refuse(_))
                })
            };
            let refused = match &step.op {
                Op::Refuse(_) => true,
                Op::Fields(op) => fields(op),
                Op::Variants(arms) => {
                    let kept = arms.iter().filter_map(|arm| if let Arm::To(_, op) = arm { Some(op) } else { None });
                    kept.map(fields).reduce(|a, b| a || b).unwrap_or(!arms.is_empty())
                }
                Op::Unwrap(step)
                | Op::Unbox(step)
                | Op::Unoption(step)
                | Op::Wrap(step)
                | Op::Boxed(step)
                | Op::Option(step) => {
                    needs(*step);
                    false
                }
                Op::Elements(op) => {
                    match &op.source {
                        Elements::Rows(step) | Elements::One(step) | Elements::Optional(step) => needs(*step),
                        Elements::Fields(fields) => fields.iter().for_each(|&(_, step)| needs(step)),
                    }
                    false
                }
                Op::Same | Op::TooNew(_) | Op::Number(_) | Op::CharToText | Op::Replace(..) => false,
            };
            found.extend(refused.then_some(id));
        }
        let mut refuses = vec![false; self.steps.len()];
        while let Some(step) = found.pop() {
            if !std::mem::replace(&mut refuses[step], true) {
                found.append(&mut users[step]);
            }
        }
        refuses
    }
}
