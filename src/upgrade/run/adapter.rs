//! Loads a value that has the `Serde` adapter, or had it when it was stored, and counts the changes inside it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, btree_map};
use std::sync::atomic::{AtomicBool, Ordering};

use super::document::tells_of_document;
use super::session::{ActivePlan, Origin, Session, Settings};
use super::taken::Left;
use super::tally::{CounterId, Tally};
use super::value::Value;
use super::{Old, Run};
use crate::context::Context;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::stored::Body;
use crate::typed::{Relayout, Shape};
use crate::upgrade::document::{Allowance, Document, Inward, LossSink, resettable};
use crate::upgrade::plan::{Op, Place, Plan, StepId, extend_path};
use crate::upgrade::report::{Action, Change, Hint, Report};

/// The changes that the run of one plan has met inside adapted values. The plan has no notes for them,
/// since no schema describes what the adapter stores.
#[derive(Default)]
pub(super) struct AdaptedChanges {
    /// The key is the step of the adapted value, the path from there, and the action as text.
    changes: RefCell<BTreeMap<(StepId, String, String), AdaptedChange>>,
    /// Whether the run has put the adapter on some value.
    has_packed: Cell<bool>,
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

/// Is lent to a hook through the context, and is set when the hook loads an adapter's value as plain data.
#[derive(Default)]
struct Unpacked(AtomicBool);

/// Runs the plan for a document on its root, and keeps the value.
type Build<'a> = &'a mut dyn for<'r> FnMut(&'r ActivePlan, Value<'r>, &'r Session<'r>) -> Result<()>;

impl Run<'_> {
    /// Makes a `T` from a value that gained or lost the adapter.
    ///
    /// # Safety
    /// The step of `old` must have been planned for `T`.
    #[inline(never)]
    pub(super) unsafe fn through_document<T: Relayout>(&self, old: Old<'_>) -> Result<T> {
        if const { T::SHAPE.from_old.is_some() }
            && let Op::Document { hook: Some(hook), .. } = old.step.op
        {
            let mut made = None;
            let stands = self.try_hook(old, hook, &mut |run| {
                // SAFETY: the planner gave the hook's step the stored type and the shape of the step of `old`. The
                // caller promises that this step was planned for `T`, and `old.at` is a validated value of its type.
                unsafe { run.build(hook, old.at) }.map(|value| made = Some(value))
            })?;
            if let Some(value) = made.filter(|_| stands) {
                return Ok(value);
            }
        }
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

    /// Has `make` run the `from_old` hook of a type that has lost the adapter, and returns whether its result stands.
    ///
    /// The adapter's data counts as being of today's revision. So a hook that loads it as plain data, or fails without
    /// reading it, was written for an earlier revision and not for this edit. Nothing that it did is then counted.
    fn try_hook(&self, old: Old<'_>, hook: StepId, make: &mut dyn FnMut(&Run<'_>) -> Result<()>) -> Result<bool> {
        let (session, unpacked, step) = (self.session, Unpacked::default(), &self.plan.steps[hook]);
        let Op::Replace(op) = &step.op else { return Err(old.unplanned()) };
        let settings = Settings { context: old.context().clone().with(&unpacked), ..*self.origin.settings };
        // What the hook leaves behind must not fail it before it is known whether its result stands.
        let trial = Run { origin: Origin { settings: &settings, ..self.origin }, strict: false, ..*self };
        let attempt = session.tally.begin();
        let stands = session.scope(|| {
            let made = make(&trial);
            let has_read =
                !matches!(session.taken.left(old.raw(), &|_| false, session.reader.room())?, Left::Everything);
            match made {
                _ if unpacked.0.load(Ordering::Relaxed) => Ok(false),
                Err(error) if has_read || error.kind() == ErrorKind::Limit => Err(error),
                Err(_) => Ok(false),
                Ok(()) if self.strict => self.count_unreplaced(Old { step, ..old }, op).map(|()| true),
                Ok(()) => Ok(true),
            }
        });
        session.tally.end(attempt, matches!(stands, Ok(true)));
        if let Ok(false) = stands {
            let (from, to) = (old.raw().schema.type_name(step.node), step.shape.type_name());
            let change =
                Change { path: String::new(), action: Action::Converted { from, to }, is_loss: false, count: 1 };
            self.count_inside(old, Report { changes: vec![change], ..Report::default() })?;
        }
        stands
    }

    fn convert(&self, old: Old<'_>, shape: &'static Shape, build: Build<'_>) -> Result<()> {
        let (raw, session) = (old.raw(), self.session);
        let allowance =
            Allowance { policy: session.policy, depth: session.levels_left(), memory: session.reader.left() };
        let mut attempt = |document: Result<Document>| self.run_document(old, &document?, shape, build);
        if shape.is_message_pack() {
            self.active.adapted.has_packed.set(true);
            return attempt(Document::pack(raw, shape, allowance).map_err(resettable));
        }
        if let Some(Unpacked(flag)) = self.origin.settings.context.find().filter(|_| !shape.wraps_message_pack()) {
            flag.store(true, Ordering::Relaxed);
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
        build(&active, Value { raw: root, origin, trail: None }, &session)?;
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
        let sink = LossSink::new(self.run.active.adapted.has_packed.get());
        let loaded = load(&self.context().clone().with(&sink)).map_err(|error| self.adapter_failed(error))?;
        let report = sink.into_report(self.run.strict)?;
        if !report.is_empty() {
            self.run.count_inside(*self, report)?;
        }
        Ok(loaded)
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
}
