//! Runs a plan over a validated blob.

#[cfg(feature = "serde")]
mod document;
mod old;
mod rows;
mod session;
mod value;

use std::any::{Any, TypeId};

pub use old::Old;
use session::Session;
pub(crate) use session::{Origin, Settings, upgrade};
pub use value::Value;

use super::Policy;
use super::plan::*;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::stored::{NodeId, Raw};
use crate::typed::{Hook, MakerInput, Relayout};

/// A plan at work.
pub(super) struct Run<'a> {
    pub plan: &'a Plan,
    pub session: &'a Session<'a>,
    /// Invariant: the plan was made for this schema, and the blob was validated by it.
    root: Raw<'a>,
    origin: Origin<'a>,
    name: &'a str,
    strict: bool,
}

impl<'a> Run<'a> {
    pub fn new(plan: &'a Plan, name: &'a str, root: Value<'a>, session: &'a Session<'a>) -> Self {
        let origin = Origin { session: Some(session), ..root.origin };
        Run { plan, session, root: root.raw, origin, name, strict: session.policy == Policy::Strict }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn raw(&self, node: NodeId, at: usize) -> Raw<'a> {
        Raw { node, at, ..self.root }
    }

    /// Makes a `T` by a step for `T`, from the stored value at `at`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn build<T: Relayout>(&self, step: StepId, at: usize) -> Result<T> {
        match &self.plan.steps[step] {
            step @ Step { op: Op::Same, .. } => self.same(step, at),
            _ => self.changed(step, at),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn same<T: Relayout>(&self, step: &Step, at: usize) -> Result<T> {
        T::__read(&self.archived::<T>(step, at, 1)[0], &self.session.reader)
    }

    /// The stored values of a step that found the layouts equal.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn archived<T: Relayout>(&self, step: &Step, at: usize, len: usize) -> &'a [T::Archived] {
        debug_assert!(matches!(step.op, Op::Same) && step.shape.id == TypeId::of::<T>());
        self.stored::<T>(at, len)
    }

    /// Only for the two functions that check that the layouts are equal.
    #[inline(always)]
    #[allow(unsafe_code)]
    fn stored<T: Relayout>(&self, at: usize, len: usize) -> &'a [T::Archived] {
        debug_assert!(at + len * size_of::<T::Archived>() <= self.root.bytes.len());
        // SAFETY: plans lead only to values that validation accepted as the step's stored type.
        // That type has the layout of `T`, at every depth, and impls of `Relayout` ask each step
        // for the type that it was planned for.
        unsafe { std::slice::from_raw_parts(self.root.bytes.as_ptr().add(at).cast(), len) }
    }

    /// The stored value of a field that is [`unchanged`](FieldOp::unchanged).
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn unchanged<T: Relayout>(&self, op: &FieldOp, at: usize) -> &'a T::Archived {
        debug_assert!(op.unchanged.is_some() && op.field.shape.id == TypeId::of::<T>());
        &self.stored::<T>(at, 1)[0]
    }

    fn changed<T: Relayout>(&self, step: StepId, at: usize) -> Result<T> {
        let old = self.enter(step, at)?;
        match old.step.op {
            Op::Same => self.same(old.step, old.at),
            Op::Replace(hook, revision) if const { T::SHAPE.from_old.is_some() } => {
                self.session.scope(|| self.replace(old, hook, revision))
            }
            _ if const { T::SHAPE.has_hooks() }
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

    #[inline(never)]
    fn hooked<T: Relayout>(&self, old: Old<'_>) -> Result<T> {
        self.session.scope(|| {
            let mut value = T::__upgrade(old)?;
            self.migrate(old, &mut value)?;
            self.drop_fields(old).map(|()| value)
        })
    }

    /// Passes the stored wrappers that the type lacks, and finds the variant.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn enter<'r>(&'r self, mut id: StepId, mut at: usize) -> Result<Old<'r>> {
        loop {
            let step = &self.plan.steps[id];
            self.count(step.note, 1)?;
            let raw = self.raw(step.node, at);
            let (variant, fields) = match step.op {
                Op::Fields(ref op) => (0, Some(&**op)),
                Op::Variants(ref arms) => match &arms[raw.tag(arms.len())] {
                    Arm::To(variant, op) => (*variant, Some(op)),
                    Arm::Refuse(reason) => return Err(Error::refusal(reason)),
                },
                Op::Unwrap(next) | Op::Unbox(next) | Op::Unoption(next) => {
                    (id, at) = (next, self.inside(step, raw, self.plan.steps[next].node)?);
                    continue;
                }
                Op::Refuse(ref reason) => return Err(Error::refusal(reason)),
                Op::TooNew(ref reason) => return Err(Error::new(ErrorKind::TooNew, reason)),
                _ => (0, None),
            };
            for &note in fields.map_or(&[][..], |op| &op.notes) {
                self.count(Some(note), 1)?;
            }
            return Ok(Old { run: self, id, step, at, variant, fields });
        }
    }

    fn inside(&self, step: &Step, raw: Raw<'_>, inner: NodeId) -> Result<usize> {
        match step.op {
            Op::Unbox(_) => Ok(raw.target(inner).at),
            Op::Unoption(_) => raw.payload(inner).map(|payload| payload.at).ok_or_else(|| {
                let message = "a stored `None` has no place in a type that is not an `Option`; give the field a \
                               `#[relayout(default = …)]` to take its place";
                Error::refusal(message).with_remedy(Remedy::ExplicitDefault)
            }),
            _ => Ok(raw.at),
        }
    }

    /// Counts `values` under a note. Under the strict policy, a loss fails instead.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn count(&self, note: Option<NoteId>, values: usize) -> Result<()> {
        let Some(note) = note.map(|note| &self.plan.notes[note]) else { return Ok(()) };
        if self.forbids(note) && values > 0 {
            return Err(forbidden(note));
        }
        note.count.set(note.count.get().wrapping_add(values as u64));
        Ok(())
    }

    /// Takes back the count of a conversion that was then refused.
    #[cold]
    pub fn uncount(&self, note: Option<NoteId>) {
        if let Some(note) = note {
            self.plan.notes[note].count.update(|count| count.wrapping_sub(1));
        }
    }

    #[inline(always)]
    pub fn forbids(&self, note: &Note) -> bool {
        self.strict && note.is_loss
    }

    /// Counts a value that takes its default in answer to a refusal.
    pub fn count_reset(&self, note: NoteId, refusal: &Error) -> Result<()> {
        self.plan.notes[note].reason.get_or_init(|| match refusal.path() {
            "" => refusal.message().to_owned(),
            path => format!("at `{path}`, {}", refusal.message()),
        });
        self.count(Some(note), 1)
    }

    #[inline]
    fn drop_fields(&self, old: Old<'_>) -> Result<()> {
        let Some(op) = old.fields.filter(|op| !op.dropped.is_empty() && !self.session.is_subject(old.raw())) else {
            return Ok(());
        };
        op.dropped.iter().try_for_each(|dropped| {
            let taken =
                self.session.has_taken_any() && self.session.was_taken(old.raw().part(dropped.node, dropped.offset));
            let note = if taken { dropped.read_by_hook } else { dropped.removed };
            self.count(Some(note), 1).map_err(|error| error.in_field(op.variant))
        })
    }

    fn migrate(&self, old: Old<'_>, value: &mut dyn Any) -> Result<()> {
        let Some((hook, revision, note)) = old.step.migrate else { return Ok(()) };
        self.count(Some(note), 1)?;
        let path = || self.plan.path(self.name, Place::at(old.id), None);
        self.session
            .hook(Some(note), Some(old.raw()), path, || hook(value, Value::new(old.raw(), self.origin), revision))
    }

    fn replace<T: Relayout>(&self, old: Old<'_>, hook: Hook, revision: u32) -> Result<T> {
        let path = || self.plan.path(self.name, Place::at(old.id), None);
        self.session.hook(old.step.note, None, path, || self.call(hook, old, revision))
    }

    /// Runs a field's `from_old` hook.
    pub fn field_hook<T: Relayout>(&self, old: Old<'_>, op: &FieldOp, hook: Hook) -> Result<T> {
        let place = Place { step: Some(old.id), variant: old.fields.map_or("", |op| op.variant), part: op.label };
        let path = || self.plan.path(self.name, place, None);
        self.session.hook(op.note, Some(old.raw()), path, || self.call(hook, old, 0))
    }

    fn call<T: Relayout>(&self, hook: Hook, old: Old<'_>, revision: u32) -> Result<T> {
        MakerInput::new(&self.session.reader).make(|fill| hook(fill, Value::new(old.raw(), self.origin), revision))
    }
}

#[cold]
fn forbidden(note: &Note) -> Error {
    let message = format_args!(
        "{}: a loss, which `Policy::Strict` forbids; {}, or use `Policy::Standard`",
        note.action,
        note.action.remedy()
    );
    Error::custom(message).in_field(note.stored_name.as_deref().unwrap_or(""))
}
