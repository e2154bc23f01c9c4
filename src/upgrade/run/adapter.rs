//! Loads a value that has the `Serde` adapter, or had it when it was stored, and counts the changes inside it.

use std::cell::RefCell;
use std::collections::{BTreeMap, btree_map};

use super::document::tells_of_document;
use super::session::{ActivePlan, Origin, Session};
use super::tally::{CounterId, Tally};
use super::value::Value;
use super::{Old, Run};
use crate::context::Context;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::stored::Body;
use crate::typed::{Relayout, Shape};
use crate::upgrade::document::{Allowance, Document, Inward, LossSink};
use crate::upgrade::plan::{Op, Place, Plan, StepId, extend_path};
use crate::upgrade::report::{Change, Hint, Report};

/// The changes that the run of one plan has met inside adapted values. The plan has no notes for them,
/// since no schema describes what the adapter stores.
#[derive(Default)]
pub(super) struct AdaptedChanges {
    /// The key is the step of the adapted value, the path from there, and the action as text.
    changes: RefCell<BTreeMap<(StepId, String, String), AdaptedChange>>,
}

struct AdaptedChange {
    /// Its path starts at the adapted value. Its count is that of `counter`.
    change: Change,
    counter: CounterId,
    hints: Vec<Hint>,
}

impl AdaptedChanges {
    /// Adds the changes to a report whose paths start with `prefix`.
    pub fn add_to_report(&self, plan: &Plan, tally: &Tally, prefix: &str, report: &mut Report) {
        for (&(step, ..), AdaptedChange { change, counter, hints }) in self.changes.borrow().iter() {
            let count @ 1.. = tally.count(*counter) else { continue };
            let mut path = plan.path(prefix, Place::at(step), None);
            extend_path(&mut path, &change.path);
            report.hints.extend(hints.iter().map(|hint| Hint { path: path.clone(), ..hint.clone() }));
            report.changes.push(Change { path, count, ..change.clone() });
        }
    }
}

/// Runs the plan for a document on its root, and keeps the value.
type Build<'a> = &'a mut dyn for<'r> FnMut(&'r ActivePlan, Value<'r>, &'r Session<'r>) -> Result<()>;

impl Run<'_> {
    /// Makes a `T` from a value that gained or lost the adapter.
    #[inline(never)]
    pub(super) fn through_document<T: Relayout>(&self, old: Old<'_>) -> Result<T> {
        let mut built = None;
        self.convert(old, T::SHAPE, &mut |active, root, session| {
            session.reader.building_for_hook::<T, _>(active.reserve, || {
                // SAFETY: `run_document` made the plan for the schema and the type of this root, which it
                // validated, and for the shape that `convert` was given, which is that of `T`.
                built = Some(unsafe { Run::start(active, root, session)? });
                Ok(())
            })
        })?;
        built.ok_or_else(|| old.unplanned())
    }

    fn convert(&self, old: Old<'_>, shape: &'static Shape, build: Build<'_>) -> Result<()> {
        let (raw, session) = (old.raw(), self.session);
        let allowance =
            Allowance { policy: session.policy, depth: session.levels_left(), memory: session.reader.left() };
        let mut attempt = |document: Result<Document>| match document {
            Ok(document) => self.run_document(old, &document, shape, build),
            // The lenient policy may answer a value that does not fit with a default.
            Err(error) if error.kind() == ErrorKind::Incompatible => Err(error.with_remedy(Remedy::LenientDefault)),
            Err(error) => Err(error),
        };
        if shape.is_message_pack() {
            return attempt(Document::pack(raw, shape, allowance));
        }
        attempt(Document::unpack(raw, shape, Inward::Split, allowance)).or_else(|error| {
            if error.kind() != ErrorKind::Incompatible || !shape.wraps_message_pack() {
                return Err(error);
            }
            attempt(Document::unpack(raw, shape, Inward::Whole, allowance)).map_err(|_| error)
        })
    }

    /// Runs a document in a session of its own, since a session's plans are for one schema.
    fn run_document(&self, old: Old<'_>, document: &Document, shape: &'static Shape, build: Build<'_>) -> Result<()> {
        let (root, budget) = document.root()?;
        let mut plan = Plan::for_document(root.schema, root.node, shape, self.session.policy, budget)?;
        for step in &mut plan.steps {
            if let Some(reason) = document.misfits.get(&step.node) {
                step.op = Op::Refuse(reason.clone());
            }
        }
        let origin = Origin { budget, ..self.origin };
        let session = self.session.for_document(origin)?;
        let active = session.activate(plan)?;
        let before = session.reader.left();
        build(&active, Value { raw: root, origin }, &session)?;
        // Only what the new value holds outlives this call.
        let kept = before - session.reader.left();
        let mut report = session.report(&active, "")?;
        report.changes.retain(tells_of_document);
        self.session.reader.charge(kept)?;
        self.count_inside(old, report)
    }

    /// Counts the changes inside one adapted value. Their paths start at that value.
    fn count_inside(&self, old: Old<'_>, Report { changes, hints }: Report) -> Result<()> {
        let step = self.plan.steps.element_offset(old.step).ok_or_else(|| old.unplanned())?;
        let mut hints_by_path = BTreeMap::<_, Vec<_>>::new();
        hints.into_iter().for_each(|hint| hints_by_path.entry(hint.path.clone()).or_default().push(hint));
        let (mut known, tally) = (self.active.adapted.changes.borrow_mut(), &self.session.tally);
        for change in changes {
            let (count, hints) = (change.count, hints_by_path.remove(&change.path).unwrap_or_default());
            let counter = match known.entry((step, change.path.clone(), change.action.to_string())) {
                btree_map::Entry::Occupied(entry) => entry.get().counter,
                btree_map::Entry::Vacant(entry) => {
                    // The key, the entry and the report each hold the texts, in tables with room to grow.
                    let texts = entry.key().1.len() + entry.key().2.len();
                    self.session.hold(4 * (size_of::<AdaptedChange>() + texts) * (2 + hints.len()))?;
                    entry.insert(AdaptedChange { change, counter: tally.extend(1), hints }).counter
                }
            };
            tally.add(counter, count);
        }
        Ok(())
    }
}

impl Old<'_> {
    /// Runs an adapter's `load` with the context. What a `Serde` adapter loses in it joins the report.
    #[inline]
    pub(crate) fn adapt<R>(&self, load: impl FnOnce(&Context<'_>) -> Result<R>) -> Result<R> {
        if !self.run.plan.has_serde_adapter {
            return load(self.context());
        }
        let sink = LossSink::default();
        let loaded = load(&self.context().clone().with(&sink)).map_err(|error| self.adapter_failed(error))?;
        self.count_losses(sink.take()).map(|()| loaded)
    }

    /// A stored `None` that the adapted type does not accept may take the field's default, as it
    /// may where there is no adapter.
    #[cold]
    fn adapter_failed(&self, error: Error) -> Error {
        let raw = self.raw().unboxed();
        let was_none = matches!(*raw.body(), Body::Option(inner) if raw.payload(inner).is_none());
        let is_packed = self.step.shape.resolved().is_message_pack() && error.kind() == ErrorKind::Incompatible;
        if was_none && is_packed { error.with_remedy(Remedy::ExplicitDefault) } else { error }
    }

    fn count_losses(&self, changes: Vec<Change>) -> Result<()> {
        let Some(Change { path, action, .. }) = changes.first() else { return Ok(()) };
        if self.run.strict {
            let message = format_args!(
                "{action} inside the `Serde` adapter: a loss, which `Policy::Strict` forbids; keep it in the serde \
                 type, name it in a `#[serde(alias)]` if it was renamed, or use `Policy::Standard`"
            );
            return Err(Error::custom(message).in_path(path));
        }
        self.run.count_inside(*self, Report { changes, ..Report::default() })
    }
}
