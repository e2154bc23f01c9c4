//! What a plan would do to data that is not at hand.

use std::fmt::Display;

use super::Policy;
use super::plan::*;
use crate::error::Result;
use crate::stored::{Body, Leaf, NodeId, Num, Schema, Seq};
use crate::typed::{Form, Shape};

/// What becomes of old data under the standard policy; the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Loads,
    LoadsWithLoss,
    /// Some values meet a loss, a refusal or a hook.
    DependsOnValues,
    /// Only data that holds no such value, as when a list is empty, can load.
    Refused,
}

/// One change, at one place in the type.
pub(crate) struct Finding {
    pub verdict: Verdict,
    pub path: String,
    pub what: String,
}

/// Every change that loading data of this schema as `shape` may make. Paths start with `name`.
pub(crate) fn forecast(schema: &Schema, shape: &'static Shape, name: &str) -> Result<Vec<Finding>> {
    let plan = Plan::new(schema, NodeId::ROOT, shape, Policy::Standard)?;
    let mut walk =
        Forecaster { schema, plan: &plan, name, pending: vec![(0, false)], in_variant: false, found: Vec::new() };
    // The plan keeps the steps that a hook took over from, so only those that are reached count.
    let (mut seen, mut keys) = (vec![[false; 2]; plan.steps.len()], Vec::new());
    while let Some((id, in_variant)) = walk.pending.pop() {
        if !std::mem::replace(&mut seen[id][usize::from(in_variant)], true) {
            walk.in_variant = in_variant;
            walk.step(id);
            if matches!(plan.steps[id].shape.form, Form::Seq(seq, _) if seq.is_map()) {
                keys.push(plan.path(name, Place::at(id).part("[]"), Some("key")));
            }
        }
    }
    let mut found = walk.found;
    for finding in found.iter_mut().filter(|finding| finding.verdict == Verdict::LoadsWithLoss) {
        if keys.iter().any(|key| finding.path.starts_with(key)) {
            finding.verdict = Verdict::DependsOnValues;
            finding.what.push_str("; refused if that makes two keys equal");
        }
    }
    found.sort_by(|a, b| (&a.path, &a.what, b.verdict).cmp(&(&b.path, &b.what, a.verdict)));
    found.dedup_by(|a, b| (&a.path, &a.what) == (&b.path, &b.what));
    Ok(found)
}

struct Forecaster<'a> {
    schema: &'a Schema,
    plan: &'a Plan,
    name: &'a str,
    /// Steps to visit, each with its `in_variant`.
    pending: Vec<(StepId, bool)>,
    /// The values of the step at hand are in a variant that the data need not use.
    in_variant: bool,
    found: Vec<Finding>,
}

impl Forecaster<'_> {
    fn add(&mut self, verdict: Verdict, place: Place, last: Option<&str>, what: impl Display) {
        let verdict = if self.in_variant && verdict != Verdict::Loads { Verdict::DependsOnValues } else { verdict };
        self.found.push(Finding { verdict, path: self.plan.path(self.name, place, last), what: what.to_string() });
    }

    fn depends(&mut self, place: Place, what: impl Display) {
        self.add(Verdict::DependsOnValues, place, None, what);
    }

    /// A note that counts every value.
    fn note(&mut self, note: Option<NoteId>) {
        let Some(note) = note.map(|note| &self.plan.notes[note]) else { return };
        let verdict = if note.is_loss { Verdict::LoadsWithLoss } else { Verdict::Loads };
        self.add(verdict, note.place, note.stored_name.as_deref(), &note.action);
        for hint in note.hints.iter().flatten() {
            self.add(Verdict::Loads, note.place, None, format_args!("hint: {}", hint.advice()));
        }
    }

    fn follow(&mut self, step: StepId) {
        self.pending.push((step, self.in_variant));
    }

    fn step(&mut self, id: StepId) {
        let (step, here) = (&self.plan.steps[id], Place::at(id));
        self.note(step.note);
        if let Some((_, from, _)) = step.migrate {
            self.depends(here, format_args!("its `migrate` hook runs on revision {from}, and may fail"));
        }
        match &step.op {
            Op::Same | Op::CharToText => {}
            Op::Refuse(reason) | Op::TooNew(reason) => self.add(Verdict::Refused, here, None, reason),
            Op::Unwrap(next) | Op::Unbox(next) | Op::Wrap(next) | Op::Boxed(next) | Op::Option(next) => {
                self.follow(*next);
            }
            Op::Unoption(next) => {
                self.depends(here, "a `None` takes the field's `default` attribute as a loss, or is refused");
                self.follow(*next);
            }
            Op::Number(op) if op.rounded.is_some() => {
                self.depends(here, "a number is rounded to the nearest f32 as a loss, or refused if it overflows");
            }
            Op::Number(op) => {
                if !matches!(self.schema.node(step.node).body, Body::Leaf(from) if always_fits(from, op)) {
                    self.depends(
                        here,
                        format_args!("a number that does not fit in {} is refused", step.shape.type_name()),
                    );
                }
            }
            Op::Elements(op) => self.elements(id, op),
            Op::Fields(op) => self.fields(id, op),
            Op::Variants(arms) => {
                let none_is_kept = arms.iter().all(|arm| matches!(arm, Arm::Refuse(_)));
                self.in_variant |= arms.len() > 1 && !none_is_kept;
                for arm in arms {
                    match arm {
                        Arm::To(_, op) => self.fields(id, op),
                        Arm::Refuse(reason) => self.add(Verdict::Refused, here, None, reason),
                    }
                }
            }
            Op::Replace(..) => self.depends(here, "its `from_old` hook makes it, and may fail"),
        }
    }

    fn fields(&mut self, id: StepId, op: &FieldsOp) {
        op.notes.iter().for_each(|&note| self.note(Some(note)));
        for field in &op.fields {
            let place = Place { step: Some(id), variant: op.variant, part: field.label };
            self.note(field.note.filter(|_| !matches!(field.source, Source::Hook(_))));
            match &field.source {
                Source::Stored { step, .. } => self.follow(*step),
                Source::Default(_) => {}
                Source::Hook(_) => self.depends(place, "its `from_old` hook makes it, and may fail"),
                Source::Refuse(reason) => self.add(Verdict::Refused, place, None, reason),
            }
        }
        for dropped in &op.dropped {
            let note = &self.plan.notes[dropped.removed];
            if note.is_loss && (op.hooked || self.plan.steps[id].migrate.is_some()) {
                let what = "removed: a loss unless a hook reads it";
                self.add(Verdict::DependsOnValues, note.place, note.stored_name.as_deref(), what);
            } else {
                self.note(Some(dropped.removed));
            }
        }
    }

    fn elements(&mut self, id: StepId, op: &ElementsOp) {
        match &op.source {
            Elements::Rows(step) | Elements::One(step) | Elements::Optional(step) => self.follow(*step),
            Elements::Fields(fields) => return fields.iter().for_each(|&(_, step)| self.follow(step)),
        }
        let (step, here) = (&self.plan.steps[id], Place::at(id));
        match (&self.schema.node(step.node).body, step.shape.form) {
            (&Body::Array(_, from), Form::Array(element, to)) => {
                if from > to {
                    self.note(op.dropped);
                } else if from < to && (element.default.exists)() {
                    self.note(op.extended);
                } else if from < to {
                    let what = format_args!("the array is longer, and {} has no default", element.type_name());
                    self.add(Verdict::Refused, here, None, what);
                }
            }
            (_, Form::Array(element, len)) => {
                let fewer = if (element.default.exists)() { "" } else { ", and fewer are refused" };
                self.depends(here, format_args!("more than {len} elements are a loss{fewer}"));
            }
            (Body::Seq(from, _), Form::Seq(to, _)) if from.is_map() && to.is_map() => {}
            (_, Form::Seq(to, _)) if to.is_map() => self.depends(here, "two equal keys are refused"),
            (Body::Array(..) | Body::Seq(Seq::List, _), Form::Seq(Seq::Set | Seq::OrderedSet, _)) => {
                self.depends(here, "duplicate elements are dropped, as a loss");
            }
            _ => {}
        }
    }
}

/// Whether every value of a stored number type has an exact one in the native type.
fn always_fits(from: Leaf, op: &NumberOp) -> bool {
    // The bits of magnitude up to which a type has every whole number.
    let digits = |num: Num| match num {
        Num::F32 => f32::MANTISSA_DIGITS as usize,
        Num::F64 => f64::MANTISSA_DIGITS as usize,
        _ => 8 * num.size() - usize::from(num.is_signed()),
    };
    let in_range = from == Leaf::Bool
        || (digits(op.from) <= digits(op.to)
            && (op.to.is_float() || !op.from.is_float() && (op.to.is_signed() || !op.from.is_signed())));
    match op.target {
        Target::Any => in_range,
        Target::NonZero => in_range && matches!(from, Leaf::NonZero(_)),
        Target::Bool => from == Leaf::Bool,
    }
}
