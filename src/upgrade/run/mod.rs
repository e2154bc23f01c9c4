//! Runs a plan over a validated blob.
//!
//! The run and a type's generated code call each other: [`Run::build`] calls the type's `__upgrade`,
//! which asks its [`Old`] for each part, which calls `build` again. A hook joins in through its
//! [`Value`]. Unchanged parts are read as their archived types with no further check, so the
//! functions that are told a step and a type are `unsafe`: the step must have been planned for it.
#![allow(unsafe_code)]

#[cfg(feature = "serde")]
mod adapter;
#[cfg(feature = "serde")]
mod document;
mod hooks;
mod load;
mod old;
mod rows;
mod session;
mod split;
mod stream;
mod taken;
mod tally;
mod trail;
mod value;

use std::any::TypeId;

pub(crate) use load::upgrade;
pub use old::Old;
use session::{ActivePlan, Session};
pub(crate) use session::{Origin, Settings};
pub(crate) use stream::upgrade_stream;
pub use value::Value;

use super::plan::*;
use super::policy::Policy;
use super::report::Action;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::stored::{NodeId, Raw};
use crate::typed::{Relayout, Shape};

/// One run of a plan over one stored value.
struct Run<'a> {
    active: &'a ActivePlan,
    plan: &'a Plan,
    session: &'a Session<'a>,
    /// Invariant: the plan was made for this value's type, and its schema validated the blob.
    root: Raw<'a>,
    origin: Origin<'a>,
    strict: bool,
}

impl<'a> Run<'a> {
    #[inline]
    fn new(active: &'a ActivePlan, root: Raw<'a>, origin: Origin<'a>, session: &'a Session<'a>) -> Self {
        let (origin, strict) = (Origin { session: Some(session), ..origin }, session.policy == Policy::Strict);
        Run { active, plan: &active.plan, session, root, origin, strict }
    }

    /// Makes a `T` from a stored value.
    ///
    /// # Safety
    /// The plan must have been made for the schema and the stored type of `root`, and for the shape of `T`.
    #[inline]
    unsafe fn start<T: Relayout>(active: &'a ActivePlan, root: Value<'a>, session: &'a Session<'a>) -> Result<T> {
        let run = Run::new(active, root.raw, root.origin, session);
        // SAFETY: step 0 is the root's, which the caller promises was planned for `T` and for the stored type of
        // `root`. Every `Value` has been validated.
        unsafe {
            if const { T::SHAPE.from_old.is_some() } && active.plan.is_handed_back {
                run.changed(0, root.raw.at, false)
            } else {
                run.build(0, root.raw.at)
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn raw(&self, node: NodeId, at: usize) -> Raw<'a> {
        Raw { node, at, ..self.root }
    }

    /// Makes a `T` from the stored value at `at`.
    ///
    /// # Safety
    /// The step must have been planned for `T`, and a validated value of its stored type must lie at `at`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn build<T: Relayout>(&self, step: StepId, at: usize) -> Result<T> {
        debug_assert!(self.plan.steps[step].shape.id == TypeId::of::<T>());
        // SAFETY: the caller promises a validated value of the step's stored type at `at`. `Op::Same` means that
        // this type has the layout of `T`, as `read` needs. `changed` has the same contract as this function.
        unsafe {
            match self.plan.steps[step].op {
                Op::Same => self.read(at),
                _ => self.changed(step, at, true),
            }
        }
    }

    /// # Safety
    /// A validated value must lie at `at`, and its stored type must have the layout of `T` at every depth.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn read<T: Relayout>(&self, at: usize) -> Result<T> {
        // SAFETY: the caller promises what `archived` needs for one value.
        T::__read(unsafe { &self.archived::<T>(at, 1)[0] }, &self.session.reader)
    }

    /// Returns stored values that need no upgrade, as their archived type.
    ///
    /// # Safety
    /// `len` validated values must lie side by side at `at`, and their stored type must have the layout of `T` at
    /// every depth.
    #[inline(always)]
    unsafe fn archived<T: Relayout>(&self, at: usize, len: usize) -> &'a [T::Archived] {
        debug_assert!(at + len * size_of::<T::Archived>() <= self.root.bytes.len());
        // SAFETY: the caller promises that the values were validated, so they are aligned and inside the blob,
        // which is borrowed for `'a`. Validation by schema accepts nothing that `T::__check` refuses for the same
        // layout, so they are valid as `T::Archived`.
        unsafe { std::slice::from_raw_parts(self.root.bytes.as_ptr().add(at).cast(), len) }
    }

    /// Makes a value whose layout has changed.
    ///
    /// Unless the value `is_final`, it goes to its type's `from_old` hook, and its `after_load` hook runs later.
    ///
    /// # Safety
    /// The contract is that of [`build`](Run::build).
    unsafe fn changed<T: Relayout>(&self, step: StepId, at: usize, is_final: bool) -> Result<T> {
        let old = self.enter(step, at)?;
        // SAFETY: `enter` peels only the stored side, so the step of `old` is still one for `T`, and
        // its position is that of the validated value inside the wrappers.
        unsafe {
            match old.step.op {
                Op::Same => self.read(old.at),
                #[cfg(feature = "serde")]
                Op::Document { .. } => self.through_document(old),
                _ if const { T::SHAPE.has_after_load } && is_final => self.session.reader.finish(self.rebuilt(old)),
                _ => self.rebuilt(old),
            }
        }
    }

    /// Makes a value from its parts, or has its hook make it.
    ///
    /// # Safety
    /// The step of `old` was planned for `T`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn rebuilt<T: Relayout>(&self, old: Old<'_>) -> Result<T> {
        // SAFETY: both calls require just what the caller promises.
        unsafe {
            match old.step.op {
                Op::Replace(ref op) if const { T::SHAPE.from_old.is_some() } => self.replaced(old, op),
                _ if const { Shape::has_hooks::<T>() }
                    && (old.step.migrate.is_some() || old.fields.is_some_and(|op| op.hooked)) =>
                {
                    self.hooked(old)
                }
                _ => {
                    self.drop_fields(old)?;
                    T::__upgrade(old)
                }
            }
        }
    }

    /// Steps through the stored wrappers that the native type lacks, and finds the variant to build.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn enter<'r>(&'r self, mut id: StepId, mut at: usize) -> Result<Old<'r>> {
        loop {
            let step = &self.plan.steps[id];
            self.count(step.note, 1)?;
            let raw = self.raw(step.node, at);
            let (variant, fields) = match step.op {
                Op::Fields(ref op) => (op.position, Some(&**op)),
                Op::Variants(ref arms) => match &arms[raw.tag(arms.len())] {
                    Arm::To(variant, op) => (*variant, Some(op)),
                    Arm::Refuse(reason) => return Err(Error::refusal(reason)),
                },
                Op::Unwrap(next) | Op::Unbox(next) | Op::Unoption(next) => {
                    (id, at) = (next, inside(step, raw, self.plan.steps[next].node)?);
                    continue;
                }
                Op::Refuse(ref reason) => return Err(Error::refusal(reason)),
                Op::TooNew(ref reason) => return Err(Error::new(ErrorKind::TooNew, reason)),
                _ => (0, None),
            };
            for &note in fields.map_or(&[][..], |op| &op.notes) {
                self.count(Some(note), 1)?;
            }
            return Ok(Old { run: self, step, at, variant, fields });
        }
    }

    /// Adds `values` to the count of a note. Fails if the note is a loss and the policy is strict.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn count(&self, note: Option<NoteId>, values: usize) -> Result<()> {
        let Some(note) = note else { return Ok(()) };
        if self.forbids(note) && values > 0 {
            return Err(forbidden(&self.plan.notes[note], ""));
        }
        self.session.tally.add(self.active.first_counter + note, values as u64);
        Ok(())
    }

    #[inline(always)]
    fn forbids(&self, note: NoteId) -> bool {
        self.strict && self.plan.notes[note].is_loss
    }

    /// Counts a value that takes its default in answer to a refusal.
    fn count_reset(&self, note: NoteId, refusal: &Error) -> Result<()> {
        self.session.tally.explain(self.active.first_counter + note, || match refusal.path() {
            "" => refusal.message().to_owned(),
            path => format!("at `{path}`, {}", refusal.message()),
        });
        self.count(Some(note), 1)
    }

    /// Counts the stored fields that the struct or variant has no place for.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop_fields(&self, old: Old<'_>) -> Result<()> {
        match old.fields {
            Some(op) if !op.dropped.is_empty() => self.count_dropped(old, op),
            _ => Ok(()),
        }
    }

    fn count_dropped(&self, old: Old<'_>, op: &FieldsOp) -> Result<()> {
        let counted =
            if self.session.has_taken_any() || self.session.may_postpone() || self.session.is_subject(old.raw()) {
                self.drop_fields_beside_hooks(old, op)
            } else {
                op.dropped.iter().try_for_each(|dropped| self.count(Some(dropped.removed), 1))
            };
        counted.map_err(|error| error.in_field(op.variant))
    }
}

/// The position of the value inside a stored wrapper.
fn inside(step: &Step, raw: Raw<'_>, inner: NodeId) -> Result<usize> {
    match step.op {
        Op::Unbox(_) => Ok(raw.target(inner).at),
        Op::Unoption(_) => raw.payload(inner).map(|payload| payload.at).ok_or_else(|| {
            let message = "a stored `None` has no place in a type that is not an `Option`; convert it in a `from_old` \
                           hook, or, if the whole field was the `Option`, give the field a \
                           `#[relayout(default = …)]` to take its place";
            Error::refusal(message).with_remedy(Remedy::ExplicitDefault)
        }),
        _ => Ok(raw.at),
    }
}

/// The error for a loss under the strict policy. `part` is the path of what is lost inside the value.
#[cold]
fn forbidden(note: &Note, part: &str) -> Error {
    let mut path = note.stored_name.as_deref().unwrap_or_default().to_owned();
    extend_path(&mut path, part);
    strict_error(&note.action, note.remedy.unwrap_or(note.action.remedy())).in_path(&path)
}

fn forbidden_removal() -> Error {
    strict_error(&Action::Removed, Action::Removed.remedy())
}

#[cold]
fn strict_error(action: &Action, remedy: &str) -> Error {
    Error::custom(format_args!("{action}: a loss, which `Policy::Strict` forbids; {remedy}, or use `Policy::Standard`"))
}
