//! Tells what a plan would do to data that is not at hand.
//!
//! The forecast has no rules of its own. It lists the notes, caveats and refusals of the steps that data can reach.

use std::fmt::Display;

use super::plan::*;
use super::policy::Policy;
use crate::error::Result;
use crate::limits::Limits;
use crate::stored::{NodeId, Schema};
use crate::typed::{Form, Shape};

/// What becomes of old data under the standard policy. The best outcome comes first.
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
    let plan = Plan::new(schema, NodeId::ROOT, shape, Policy::Standard, Limits::DEFAULT_MEMORY_BASE)?;
    let mut forecaster =
        Forecaster { plan: &plan, name, pending: vec![(0, false)], in_variant: false, found: Vec::new() };
    // A plan still holds the steps that a hook has replaced, so only the steps that the root reaches are listed.
    let (mut seen, mut keys) = (vec![[false; 2]; plan.steps.len()], Vec::new());
    while let Some((id, in_variant)) = forecaster.pending.pop() {
        if !std::mem::replace(&mut seen[id][usize::from(in_variant)], true) {
            forecaster.in_variant = in_variant;
            forecaster.step(id);
            if matches!(plan.steps[id].shape.form, Form::Seq(seq, _) if seq.is_map()) {
                keys.push(plan.path(name, Place::at(id).part("[]"), Some("key")));
            }
        }
    }
    let mut found = forecaster.found;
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

const HOOKED: &str = "its `from_old` hook makes it, and may fail";

struct Forecaster<'a> {
    plan: &'a Plan,
    name: &'a str,
    /// The steps still to visit, each with its `in_variant`.
    pending: Vec<(StepId, bool)>,
    /// Whether the values of the step at hand are in a variant that the data need not use.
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

    /// Adds a change that happens to every value.
    fn note(&mut self, note: Option<NoteId>) {
        let plan = self.plan;
        let Some(note) = note.map(|note| &plan.notes[note]) else { return };
        let verdict = if note.is_loss { Verdict::LoadsWithLoss } else { Verdict::Loads };
        self.add(verdict, note.place, note.stored_name.as_deref(), &note.action);
        for hint in &note.hints {
            let advice = hint.kind.advice(plan.stored_name_of(hint));
            self.add(Verdict::Loads, note.place, None, format_args!("hint: {advice}"));
        }
    }

    fn step(&mut self, id: StepId) {
        let (step, here) = (&self.plan.steps[id], Place::at(id));
        self.note(step.note);
        if let Some((_, from, _)) = step.migrate {
            self.depends(here, format_args!("its `migrate` hook runs on revision {from}, and may fail"));
        }
        if let Some(caveat) = step.caveat {
            self.caveat(here, caveat, step.shape);
        }
        self.pending.extend(step.op.inner_steps().map(|inner| (inner, self.in_variant)));
        match &step.op {
            Op::Refuse(reason) | Op::TooNew(reason) => self.add(Verdict::Refused, here, None, reason),
            Op::Elements(op) => self.note(op.resized),
            Op::Replace(_) => self.depends(here, HOOKED),
            Op::Variants(arms) => {
                self.in_variant |= arms.len() > 1 && step.op.records().next().is_some();
                for arm in arms {
                    if let Arm::Refuse(reason) = arm {
                        self.add(Verdict::Refused, here, None, reason);
                    }
                }
            }
            _ => {}
        }
        step.op.records().for_each(|op| self.fields(id, op));
    }

    fn fields(&mut self, id: StepId, op: &FieldsOp) {
        op.notes.iter().for_each(|&note| self.note(Some(note)));
        for field in &op.fields {
            let place = Place { step: Some(id), variant: op.variant, part: field.label };
            self.note(field.note.filter(|_| !matches!(field.source, Source::Hook(_))));
            match &field.source {
                Source::Stored { step, .. } => self.pending.push((*step, self.in_variant)),
                Source::Default(_) => {}
                Source::Hook(_) => self.depends(place, HOOKED),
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

    fn caveat(&mut self, here: Place, caveat: Caveat, shape: &Shape) {
        match caveat {
            Caveat::MayBeNone => {
                self.depends(here, "a `None` takes the field's `default` attribute as a loss, or is refused");
            }
            Caveat::MayRound => {
                self.depends(here, "a number is rounded to the nearest f32 as a loss, or refused if it overflows");
            }
            Caveat::MayNotFit => {
                self.depends(here, format_args!("a number that does not fit in {} is refused", shape.type_name()));
            }
            Caveat::MayDifferInLength { len, fills } => {
                let fewer = if fills { "" } else { ", and fewer are refused" };
                self.depends(here, format_args!("more than {len} elements are a loss{fewer}"));
            }
            Caveat::MayRepeatKeys => self.depends(here, "two equal keys are refused"),
            Caveat::MayRepeatElements => self.depends(here, "duplicate elements are dropped, as a loss"),
            #[cfg(feature = "serde")]
            Caveat::MayNotConvert => {
                self.depends(here, "it gained or lost the `Serde` adapter, so each value may meet a loss or a refusal");
            }
            Caveat::CannotGrow(element) => {
                let what = format_args!("the array is longer, and {} has no default", element.type_name());
                self.add(Verdict::Refused, here, None, what);
            }
        }
    }
}
