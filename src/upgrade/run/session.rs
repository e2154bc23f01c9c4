//! The state of one load, which its hooks share.

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::Run;
use super::value::Value;
use crate::context::Context;
use crate::error::Result;
use crate::limits::{Limits, too_deep};
use crate::stored::{NodeId, Raw};
use crate::typed::{Reader, Relayout, Shape};
use crate::upgrade::plan::{NoteId, Op, Plan, Source};
use crate::upgrade::{Policy, Report};

/// What the caller chose for reading an archive.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings<'a> {
    pub policy: Policy,
    pub limits: Limits,
    pub context: Context<'a>,
}

/// Where a [`Value`] came from, and so how it is loaded.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub settings: &'a Settings<'a>,
    /// The memory that a load may allocate.
    pub budget: u64,
    /// Set in a hook.
    pub session: Option<&'a Session<'a>>,
}

/// A stored value's position and type, which together tell it from all others.
type Spot = (usize, NodeId);
/// The note of an outermost hook, and a stored type and a native one that it loads.
type Load = (Option<NoteId>, NodeId, TypeId);

pub(crate) struct Session<'a> {
    pub policy: Policy,
    pub reader: Reader<'a>,
    /// The plans for what hooks load, each with the path of its hook.
    plans: RefCell<BTreeMap<Load, (Rc<Plan>, String)>>,
    /// The note of the outermost hook that is running. Only its path is known from the root.
    site: Cell<Option<NoteId>>,
    /// The stored fields that hooks have read, while a value with hooks is being built.
    taken: RefCell<BTreeSet<Spot>>,
    open_scopes: Cell<u32>,
    /// The stored struct whose hook is running. The plan of that hook accounts for its fields.
    subject: Cell<Option<Spot>>,
    nested_loads: Cell<u32>,
    /// The levels that the native value may still nest, which may be more than the stored one does.
    levels: Cell<u32>,
    depth: u32,
}

/// Loads a value through the upgrade pass. The report's paths start with `name`.
pub(crate) fn upgrade<T: Relayout>(value: Value<'_>, policy: Policy, name: &str) -> Result<(T, Report)> {
    let plan = Plan::new(value.raw.schema, value.raw.node, T::SHAPE, policy)?;
    let session = Session::new(value.origin, policy);
    session.reader.charge(size_of::<T>() as u64)?;
    let loaded = Run::new(&plan, name, value, &session).build::<T>(0, value.raw.at)?;
    Ok((loaded, session.report(&plan, name)))
}

impl Value<'_> {
    /// Loads the value as a `T`, by the rules of an upgrade, under the policy of the read that
    /// gave it. In a hook its changes join that read's report; elsewhere each loss is logged.
    pub fn load<T: Relayout>(&self) -> Result<T> {
        let Some(session) = self.origin.session else {
            let (loaded, report) = self.load_with(self.origin.settings.policy)?;
            report.log_losses();
            return Ok(loaded);
        };
        let (plan, depth) = (session.plan::<T>(self)?, session.nested_loads.get());
        if depth >= self.origin.settings.limits.depth {
            return Err(too_deep(depth));
        }
        session.nested_loads.set(depth + 1);
        let loaded = Run::new(&plan, "", *self, session).build::<T>(0, self.raw.at);
        session.nested_loads.set(depth);
        if loaded.is_ok() {
            session.note_loaded(&plan, self.raw);
        }
        loaded
    }

    /// Loads the value as a `T` under a policy, with a report whose paths start at this value.
    pub fn load_with<T: Relayout>(&self, policy: Policy) -> Result<(T, Report)> {
        upgrade(*self, policy, "")
    }
}

impl<'a> Origin<'a> {
    pub fn note_taken(&self, field: Raw<'_>) {
        if let Some(session) = self.session {
            session.note_taken(field);
        }
    }

    pub fn detached(self) -> Origin<'a> {
        Origin { session: None, ..self }
    }
}

impl<'a> Session<'a> {
    pub(super) fn new(origin: Origin<'a>, policy: Policy) -> Self {
        Session {
            policy,
            reader: Reader::new(&origin.settings.context, origin.budget),
            plans: RefCell::default(),
            site: Cell::new(None),
            taken: RefCell::default(),
            open_scopes: Cell::new(0),
            subject: Cell::new(None),
            nested_loads: Cell::new(0),
            levels: Cell::new(origin.settings.limits.depth),
            depth: origin.settings.limits.depth,
        }
    }

    fn plan<T: Relayout>(&self, value: &Value<'_>) -> Result<Rc<Plan>> {
        let key = (self.site.get(), value.raw.node, T::SHAPE.id);
        if let Some((plan, _)) = self.plans.borrow().get(&key) {
            return Ok(Rc::clone(plan));
        }
        let plan = Rc::new(Plan::new(value.raw.schema, value.raw.node, T::SHAPE, self.policy)?);
        self.plans.borrow_mut().insert(key, (Rc::clone(&plan), String::new()));
        Ok(plan)
    }

    pub(super) fn report(&self, plan: &Plan, name: &str) -> Report {
        let mut report = Report::default();
        plan.report(name, &mut report);
        for (plan, path) in self.plans.borrow().values() {
            plan.report(path, &mut report);
        }
        report.merge_repeats();
        report
    }

    /// Runs a hook. `subject` is the stored struct that it gets, unless it replaces matching.
    pub fn hook<R>(
        &self,
        note: Option<NoteId>,
        subject: Option<Raw<'_>>,
        path: impl Fn() -> String,
        hook: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let outer = self.subject.replace(subject.map(|raw| (raw.at, raw.node)));
        let (known, is_outermost) = (self.plans.borrow().len(), self.nested_loads.get() == 0);
        if is_outermost {
            self.site.set(note);
        }
        let result = hook();
        self.subject.set(outer);
        if is_outermost && self.plans.borrow().len() != known {
            let mut plans = self.plans.borrow_mut();
            plans.iter_mut().filter(|((site, ..), _)| *site == note).for_each(|(_, (_, name))| *name = path());
        }
        result.map_err(crate::Error::in_user_code)
    }

    /// Pays for a native pointer to `shape`, for as long as the result lives.
    #[inline]
    pub fn deeper(&self, shape: &Shape) -> Result<Level<'_>> {
        let before = self.levels.get();
        self.levels.set(before.checked_sub(shape.stored.levels()).ok_or_else(|| too_deep(self.depth))?);
        Ok(Level { levels: &self.levels, before })
    }

    /// Builds a value with hooks, remembering the fields they read until it is done.
    #[inline]
    pub fn scope<R>(&self, build: impl FnOnce() -> R) -> R {
        self.open_scopes.set(self.open_scopes.get() + 1);
        let result = build();
        self.open_scopes.set(self.open_scopes.get() - 1);
        if self.open_scopes.get() == 0 {
            self.taken.borrow_mut().clear();
        }
        result
    }

    #[inline]
    pub fn has_taken_any(&self) -> bool {
        self.open_scopes.get() > 0 && !self.taken.borrow().is_empty()
    }

    pub fn was_taken(&self, field: Raw<'_>) -> bool {
        self.taken.borrow().contains(&(field.at, field.node))
    }

    #[inline]
    pub fn is_subject(&self, raw: Raw<'_>) -> bool {
        self.subject.get() == Some((raw.at, raw.node))
    }

    fn note_taken(&self, field: Raw<'_>) {
        self.taken.borrow_mut().insert((field.at, field.node));
    }

    /// A hook that loads its whole stored struct has read the fields that the load used.
    fn note_loaded(&self, plan: &Plan, raw: Raw<'_>) {
        let used = |offset: usize| match &plan.steps[0].op {
            Op::Fields(op) => {
                !op.dropped.iter().any(|dropped| dropped.offset == offset)
                    || op.fields.iter().any(|op| matches!(op.source, Source::Stored { offset: at, .. } if at == offset))
            }
            _ => true,
        };
        let members = raw.record().filter(|_| self.is_subject(raw)).into_iter().flat_map(|record| &record.members);
        members.filter(|member| used(member.offset)).for_each(|member| self.note_taken(raw.member(member)));
    }
}

/// Gives back the levels that [`Session::deeper`] took.
pub(crate) struct Level<'a> {
    levels: &'a Cell<u32>,
    before: u32,
}

impl Drop for Level<'_> {
    #[inline]
    fn drop(&mut self) {
        self.levels.set(self.before);
    }
}
