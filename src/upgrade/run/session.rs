//! The state of one load, which its hooks and the loads inside them share.

use std::any::TypeId;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::split::{Event, Split};
use super::taken::Taken;
use super::tally::{CounterId, Pending, Tally};
use super::trail::{Trail, Trails};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::limits::{FREE_OVERHEAD, Limits, too_deep};
use crate::stored::{Body, NodeId, Raw};
use crate::typed::{Reader, Shape, described};
use crate::upgrade::plan::{NoteId, Plan, extend_path};
use crate::upgrade::policy::Policy;
use crate::upgrade::program::RowProgram;
use crate::upgrade::report::{Action, Change, Hint, Report};

/// What the caller chose for reading an archive.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings<'a> {
    pub policy: Policy,
    pub limits: Limits,
    pub context: Context<'a>,
    /// How many threads a read may use. Both 0 and 1 mean only the caller's.
    pub threads: usize,
}

/// Where a [`Value`](super::Value) came from, and so how it is loaded.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub settings: &'a Settings<'a>,
    /// The memory that a load may allocate.
    pub budget: u64,
    /// The load that gave the value to a hook, if one did.
    pub session: Option<&'a Session<'a>>,
}

/// A plan, and what a session keeps for running it.
pub(super) struct ActivePlan {
    pub plan: Plan,
    /// The counter of the plan's first note. Those of the others follow it.
    pub first_counter: CounterId,
    /// The stack to keep free for defaults and hooks while it runs.
    pub reserve: usize,
    /// For each step, its program for rows, which is made when it is first needed.
    pub programs: Vec<OnceCell<Option<Box<RowProgram>>>>,
    #[cfg(feature = "serde")]
    pub adapted: super::adapter::AdaptedChanges,
}

/// Identifies a load by a hook: the note of the outermost hook and the path from there, the stored type, and the
/// native type. The flag says that the load is of a value that was handed back.
type HookLoad = (Option<NoteId>, Trail, NodeId, TypeId, bool);

pub(crate) struct Session<'a> {
    pub(super) policy: Policy,
    pub(super) reader: Reader<'a>,
    pub(super) tally: Tally,
    pub(super) taken: Taken,
    /// The plans for what hooks load.
    plans: RefCell<BTreeMap<HookLoad, Rc<ActivePlan>>>,
    /// The note of the outermost hook that is running. The paths of what it loads start at its own.
    site: Cell<Option<NoteId>>,
    /// The path from there to the value that this hook is loading.
    trail: Cell<Trail>,
    pub(super) trails: Trails,
    /// How many values with hooks are being built. What hooks have taken is forgotten when this falls to 0.
    open_scopes: Cell<u32>,
    /// The position and type of the stored value that the running hook was given.
    subject: Cell<Option<(usize, NodeId)>>,
    /// The same for the innermost `from_old` hook of a type that is running, and that type.
    replacing: Cell<Option<(usize, NodeId, TypeId)>>,
    /// The bytes of the subject that the hook's current load has no place for.
    passed_over: RefCell<Vec<Range<usize>>>,
    /// The innermost struct that is being built whose fields may each keep a part of one stored value.
    split: Cell<Option<Split>>,
    /// How many pending entries the memory has been charged for.
    pending_room: Cell<usize>,
    /// How many loads are running inside hooks, in this session and in the sessions around it.
    nested_loads: Cell<u32>,
    outer_loads: u32,
    /// How many more levels the native value may nest. It can nest deeper than the stored value does.
    levels: Cell<u32>,
    depth: u32,
    /// The bytes of programs and of the report that may still be held without counting them.
    free_overhead: Cell<u64>,
}

impl<'a> Session<'a> {
    pub(super) fn new(origin: Origin<'a>, policy: Policy) -> Result<Self> {
        let depth = origin.settings.limits.depth;
        let mut reader = Reader::new(&origin.settings.context, origin.budget).with_threads(origin.settings.threads);
        let outer_loads = origin.session.map_or(0, |outer| outer.loads_running() + 1);
        if let Some(outer) = origin.session {
            reader = reader.inside(&outer.reader);
            if outer_loads > max_nested_loads(depth) {
                return Err(too_deep(depth));
            }
        }
        Ok(Session {
            policy,
            reader,
            tally: Tally::default(),
            taken: Taken::default(),
            plans: RefCell::default(),
            site: Cell::new(None),
            trail: Cell::default(),
            trails: Trails::default(),
            open_scopes: Cell::new(0),
            subject: Cell::new(None),
            replacing: Cell::new(None),
            passed_over: RefCell::default(),
            split: Cell::new(None),
            pending_room: Cell::new(0),
            nested_loads: Cell::new(0),
            outer_loads,
            levels: Cell::new(depth),
            depth,
            free_overhead: Cell::new(FREE_OVERHEAD),
        })
    }

    /// Starts the session for a document inside this load. It continues at the present depth, under the same
    /// policy.
    #[cfg(feature = "serde")]
    pub(super) fn for_document(&'a self, origin: Origin<'a>) -> Result<Self> {
        let session = Session::new(Origin { session: Some(self), ..origin }, self.policy)?;
        Ok(Session { levels: self.levels.clone(), ..session })
    }

    #[cfg(feature = "serde")]
    pub(super) fn levels_left(&self) -> u32 {
        self.levels.get()
    }

    fn loads_running(&self) -> u32 {
        self.outer_loads + self.nested_loads.get()
    }

    /// Charges a plan to the memory budget, and gives each of its notes a counter.
    pub(super) fn activate(&self, plan: Plan) -> Result<ActivePlan> {
        self.reader.charge(plan.cost)?;
        let programs = plan.steps.iter().map(|_| OnceCell::new()).collect();
        Ok(ActivePlan {
            first_counter: self.tally.extend(plan.notes.len()),
            reserve: described(plan.steps[0].shape).reserve.upgrading,
            programs,
            plan,
            #[cfg(feature = "serde")]
            adapted: Default::default(),
        })
    }

    /// Charges memory that the pass holds for itself to the budget, once the free allowance is used up.
    pub(super) fn hold(&self, bytes: usize) -> Result<()> {
        let free = self.free_overhead.get().min(bytes as u64);
        self.free_overhead.update(|left| left - free);
        self.reader.charge(bytes as u64 - free)
    }

    /// Returns the plan for a value that the running hook loads.
    pub(super) fn plan_for_hook(
        &self,
        raw: Raw<'_>,
        shape: &'static Shape,
        trail: Option<Trail>,
        is_handed_back: bool,
    ) -> Result<Rc<ActivePlan>> {
        if self.nested_loads.get() == 0 {
            self.trail.set(trail.unwrap_or_default());
        }
        let key = (self.site.get(), self.trail.get(), raw.node, shape.id, is_handed_back);
        if let Some(plan) = self.plans.borrow().get(&key) {
            return Ok(Rc::clone(plan));
        }
        let plan = if is_handed_back { Plan::for_handed_back } else { Plan::new };
        let plan = plan(raw.schema, raw.node, shape, self.policy, self.reader.left())?;
        // One plan may be small enough not to be charged, but a forged schema can call for many.
        self.hold(plan.held.saturating_sub(plan.cost) as usize)?;
        let plan = Rc::new(self.activate(plan)?);
        self.plans.borrow_mut().insert(key, Rc::clone(&plan));
        Ok(plan)
    }

    /// Reports what the run of `root` has done. The paths start with `name`.
    pub(super) fn report(&self, root: &ActivePlan, name: &str) -> Result<Report> {
        let mut report = Report::default();
        self.add_to_report(root, name, &mut report)?;
        for (&(site, trail, ..), nested) in self.plans.borrow().iter() {
            let mut path = site.map_or_else(|| name.to_owned(), |site| root.plan.path_of(name, &root.plan.notes[site]));
            self.trails.extend(&mut path, trail);
            self.add_to_report(nested, &path, &mut report)?;
        }
        report.merge_repeats();
        Ok(report)
    }

    fn add_to_report(&self, active: &ActivePlan, prefix: &str, report: &mut Report) -> Result<()> {
        let plan = &active.plan;
        let count_of = |note: NoteId| self.tally.count(active.first_counter + note);
        for (note, counter) in plan.notes.iter().zip(active.first_counter..) {
            let whole = (String::new(), counter);
            for (part, counter) in [whole].into_iter().chain(self.tally.parts(counter)) {
                let count = self.tally.count(counter);
                if count == 0 {
                    continue;
                }
                let mut path = plan.path_of(prefix, note);
                extend_path(&mut path, &part);
                self.hold((4 * size_of::<Change>() + path.capacity()) * (1 + note.hints.len()))?;
                for hint in note.hints.iter().filter(|hint| hint.removal.is_none_or(|note| count_of(note) > 0)) {
                    let stored_name = plan.stored_name_of(hint).map(str::to_owned);
                    report.hints.push(Hint { path: path.clone(), kind: hint.kind, stored_name });
                }
                let reset = self.tally.reason(counter).map(|reason| Action::Reset { reason });
                let action = reset.unwrap_or_else(|| note.action.clone());
                report.changes.push(Change { path, action, is_loss: note.is_loss, count });
            }
        }
        #[cfg(feature = "serde")]
        active.adapted.add_to_report(plan, &self.tally, prefix, report);
        Ok(())
    }

    /// The trail for the value that a type's hook is given. Only the outermost hook has one, so that a recursive type
    /// is named where it first occurs.
    pub(super) fn first_trail(&self) -> Option<Trail> {
        (self.nested_loads.get() == 0).then(Trail::default)
    }

    /// Runs a hook that is given the stored value `subject`, and whose change is `note`.
    pub(super) fn hook<R>(
        &self,
        note: Option<NoteId>,
        subject: Raw<'_>,
        hook: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let outer = self.subject.replace(Some((subject.at, subject.node)));
        if self.nested_loads.get() == 0 {
            self.site.set(note);
        }
        let result = hook();
        self.subject.set(outer);
        result.map_err(Error::in_user_code)
    }

    /// Runs the `from_old` hook that makes a `shape` of the stored value `raw`.
    pub(super) fn replacing<R>(&self, raw: Raw<'_>, shape: &Shape, hook: impl FnOnce() -> R) -> R {
        let outer = self.replacing.replace(Some((raw.at, raw.node, shape.id)));
        let result = hook();
        self.replacing.set(outer);
        result
    }

    /// Whether the `from_old` hook of `shape` is running on this stored value.
    pub(super) fn is_replacing(&self, raw: Raw<'_>, shape: &Shape) -> bool {
        self.replacing.get() == Some((raw.at, raw.node, shape.id))
    }

    /// Runs `load`, which loads `raw` as a `shape` for a hook.
    /// If it succeeds, the hook has taken what it loaded.
    /// If it fails, nothing that it counted or took stands, since the hook may carry on without it.
    pub(super) fn load_for_hook(
        &self,
        raw: Raw<'_>,
        shape: &Shape,
        load: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        if self.loads_running() >= max_nested_loads(self.depth) {
            if self.is_replacing(raw, shape) {
                return Err(Error::limit(format_args!(
                    "the `from_old` hook of {0} loads its own value as {0}, which runs the hook again without end; \
                     call `load_matched` in place of `load`",
                    shape.type_name()
                )));
            }
            return Err(too_deep(self.depth));
        }
        let (attempt, checkpoint) = (self.tally.begin(), self.taken.checkpoint());
        let (outer, nested) = (self.passed_over.take(), self.nested_loads.get());
        self.nested_loads.set(nested + 1);
        // A load of the subject passes over some of its fields, so it does not answer for all that it reaches.
        let split = self.split.replace(self.split.get().filter(|_| !self.is_subject(raw)));
        let first_pending = self.tally.pending.borrow().len();
        let loaded = load();
        self.split.set(split);
        self.nested_loads.set(nested);
        self.tally.end(attempt, loaded.is_ok());
        let passed_over = self.passed_over.replace(outer);
        match loaded {
            Ok(()) if self.tally.pending.borrow().len() > first_pending => {
                self.tally.pending.borrow_mut().push(Pending::new(raw, Event::Loaded));
            }
            Ok(()) => {
                // The mark on a pointer does not show behind it, so what the rules drop there must wait to be counted.
                let has_parts_behind = !raw.info().measure.flat && !matches!(raw.body(), Body::Leaf(_));
                let is_first = |split: Split| split.scopes == self.open_scopes.get() && split.first == first_pending;
                if has_parts_behind && !self.is_subject(raw) && split.is_some_and(is_first) {
                    self.tally.pending.borrow_mut().push(Pending::new(raw, Event::Loaded));
                }
                self.take_except(raw.span(), passed_over);
            }
            Err(_) => self.taken.undo(checkpoint),
        }
        if nested == 0 {
            self.taken.settle();
        }
        loaded
    }

    /// Starts to postpone dropped fields for a struct. Returns the split around it, for `end_split`.
    pub(super) fn begin_split(&self) -> Option<Split> {
        let first = self.tally.pending.borrow().len();
        self.split.replace(Some(Split { scopes: self.open_scopes.get(), loads: self.nested_loads.get(), first }))
    }

    /// Goes back to the `outer` split, and returns what was postponed in this one.
    pub(super) fn end_split(&self, outer: Option<Split>) -> Vec<Pending> {
        self.split
            .replace(outer)
            .map_or_else(Vec::new, |split| self.tally.pending.borrow_mut().drain(split.first..).collect())
    }

    /// Whether a hook of the struct that is being split is loading a value.
    #[inline]
    pub(super) fn is_loading_for_split(&self) -> bool {
        self.split.get().is_some_and(|split| self.nested_loads.get() > split.loads)
    }

    /// Whether a field that is dropped now may be kept by another field of the struct that is being split. The rules
    /// run after the hooks, so what they drop can wait only if some hook's load is pending.
    #[inline]
    pub(super) fn may_postpone(&self) -> bool {
        self.split.get().is_some_and(|split| {
            split.scopes == self.open_scopes.get()
                && (self.is_loading_for_split() || self.tally.pending.borrow().len() > split.first)
        })
    }

    /// Writes an entry down. Returns `false` if that would take much of the memory that is left.
    pub(super) fn postpone(&self, entry: Pending) -> bool {
        let mut pending = self.tally.pending.borrow_mut();
        if pending.len() >= self.pending_room.get() {
            let more = pending.len().max(16);
            // The vector doubles, and its entries are copied when they are counted.
            let bytes = 3 * more * size_of::<Pending>();
            let spare = self.free_overhead.get().saturating_add(self.reader.left() / 4);
            if bytes as u64 > spare || self.hold(bytes).is_err() {
                return false;
            }
            self.pending_room.set(pending.len() + more);
        }
        pending.push(entry);
        true
    }

    /// Notes that the running hook has taken these bytes.
    pub(super) fn take(&self, bytes: Range<usize>) {
        self.taken.mark(bytes, self.nested_loads.get() > 0);
    }

    /// Notes that the running hook has taken these bytes, apart from the `exceptions`.
    pub(super) fn take_except(&self, bytes: Range<usize>, mut exceptions: Vec<Range<usize>>) {
        exceptions.sort_unstable_by_key(|exception| exception.start);
        let mut start = bytes.start;
        for exception in exceptions {
            self.take(start..exception.start.clamp(start, bytes.end));
            start = exception.end.clamp(start, bytes.end);
        }
        self.take(start..bytes.end);
    }

    /// Whether the running hook was given this value. If the hook loads it whole, what that load
    /// drops is not lost yet, since the hook's own type may still have a place for it.
    #[inline]
    pub(super) fn is_subject(&self, raw: Raw<'_>) -> bool {
        self.subject.get() == Some((raw.at, raw.node))
    }

    /// Notes that the hook's current load does not take this part of the subject.
    pub(super) fn pass_over(&self, part: Raw<'_>) {
        self.passed_over.borrow_mut().push(part.span());
    }

    /// Builds a value with hooks, and remembers what they take until it is done.
    #[inline]
    pub(super) fn scope<R>(&self, build: impl FnOnce() -> R) -> R {
        self.open_scopes.set(self.open_scopes.get() + 1);
        let result = build();
        self.open_scopes.set(self.open_scopes.get() - 1);
        if self.open_scopes.get() == 0 {
            self.taken.clear();
        }
        result
    }

    #[inline]
    pub(super) fn has_taken_any(&self) -> bool {
        self.open_scopes.get() > 0 && !self.taken.is_empty()
    }

    /// Counts a native pointer to `shape` against the depth limit, for as long as the result lives.
    #[inline]
    pub(super) fn deeper(&self, shape: &Shape) -> Result<Level<'_>> {
        let before = self.levels.get();
        self.levels.set(before.checked_sub(shape.stored.levels()).ok_or_else(|| too_deep(self.depth))?);
        Ok(Level { levels: &self.levels, before })
    }
}

/// How many loads may run inside one another through hooks. This stops a hook that loads its own value for
/// ever. One level of a stored value can hold three nested structs, and each of them can have a hook.
fn max_nested_loads(depth: u32) -> u32 {
    depth.saturating_add(1).saturating_mul(4)
}

/// Gives back the levels that [`Session::deeper`] took, when it is dropped.
pub(super) struct Level<'a> {
    levels: &'a Cell<u32>,
    before: u32,
}

impl Drop for Level<'_> {
    #[inline]
    fn drop(&mut self) {
        self.levels.set(self.before);
    }
}
