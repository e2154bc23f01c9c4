//! The entry points of the upgrade pass: from an archive, and from a [`Value`].

use super::Run;
use super::session::{ActivePlan, Session};
use super::value::Value;
use crate::error::{Error, Result};
use crate::typed::{Relayout, reserve_for, with_room_for};
use crate::upgrade::plan::Plan;
use crate::upgrade::policy::Policy;
use crate::upgrade::report::{Action, Report};

/// Loads a value through the upgrade pass. The report's paths start with `name`.
pub(crate) fn upgrade<T: Relayout>(value: Value<'_>, policy: Policy, name: &str) -> Result<(T, Report)> {
    let plan = Plan::new(value.raw.schema, value.raw.node, T::SHAPE, policy, value.origin.budget)?;
    // SAFETY: the plan was just made for this value and for `T`.
    unsafe { run_plan(plan, value, policy, name) }
}

/// Runs a plan in a session of its own.
///
/// # Safety
/// The plan must have been made for the schema and the stored type of `value`, and for the shape of `T`.
pub(super) unsafe fn run_plan<T: Relayout>(
    plan: Plan,
    value: Value<'_>,
    policy: Policy,
    name: &str,
) -> Result<(T, Report)> {
    let session = Session::new(value.origin, policy)?;
    let mut active: ActivePlan = session.activate(plan)?;
    // A hook may load any stored value onto its own stack.
    active.reserve = active.reserve.max(reserve_for(value.raw.schema.largest));
    session.reader.charge(size_of::<T>() as u64)?;
    // SAFETY: `active` holds the plan, which the caller promises was made for `value` and for `T`.
    let start = || unsafe { Run::start(&active, value, &session) };
    let loaded = session.reader.reserving::<T, _>(active.reserve, start)?;
    Ok((loaded, session.report(&active, name)?))
}

impl<'a> Value<'a> {
    /// Loads the value as a `T`, by the rules of an upgrade and under the policy of the read that
    /// gave it. In a hook, its changes join the report of that read. Elsewhere each loss is logged.
    ///
    /// Fails as [`Archive::load`](crate::Archive::load) does.
    pub fn load<T: Relayout>(&self) -> Result<T> {
        let Some(session) = self.origin.session else {
            let (loaded, report) = self.load_with(self.origin.settings.policy)?;
            report.log_losses();
            return Ok(loaded);
        };
        self.load_in(session, false)
    }

    /// In the `from_old` hook of `T`, hands the hook's value back: it is loaded by the ordinary rules, as if `T`
    /// had no such hook, and `T`'s `migrate` hook then runs on it. There, [`load`](Value::load) would call the
    /// hook again. Anywhere else the two are the same.
    ///
    /// ```
    /// use relayout::{Kind, Relayout, Result, Value};
    ///
    /// #[derive(Relayout, PartialEq, Debug)]
    /// #[relayout(revision = 2, from_old = from_number)]
    /// enum Lives { Endless, Left(u8) }
    ///
    /// fn from_number(old: Value<'_>, _revision: u32) -> Result<Lives> {
    ///     if old.kind() == Kind::Enum {
    ///         return old.load_matched();
    ///     }
    ///     Ok(match old.load::<i8>()? { ..0 => Lives::Endless, left => Lives::Left(left as u8) })
    /// }
    ///
    /// assert_eq!(relayout::from_bytes::<Lives>(&relayout::to_bytes(&-1i8)?)?, Lives::Endless);
    /// # Ok::<(), relayout::Error>(())
    /// ```
    pub fn load_matched<T: Relayout>(&self) -> Result<T> {
        match self.origin.session {
            Some(session) => self.load_in(session, session.is_replacing(self.raw, T::SHAPE)),
            None => self.load(),
        }
    }

    /// Loads the value for a hook, in the session that this value carries.
    #[inline]
    fn load_in<T: Relayout>(&self, session: &'a Session<'a>, is_handed_back: bool) -> Result<T> {
        let (active, mut loaded) = (session.plan_for_hook(self.raw, T::SHAPE, self.trail, is_handed_back)?, None);
        session
            .load_for_hook(self.raw, T::SHAPE, &mut || {
                session.reader.building_for_hook::<T, _>(active.reserve, || {
                    // SAFETY: the session keeps each plan under the stored type and the native type that it was made
                    // for, so this one is for the type of this value and for `T`. It is for the same schema too,
                    // because a value carries only the session that loads its own blob.
                    loaded = Some(unsafe { Run::start(&active, *self, session)? });
                    Ok(())
                })
            })
            .map_err(|error| self.locate(session, error))?;
        Ok(loaded.expect("the load succeeded"))
    }

    /// Puts the path from the hook's value to this one in front of an error's path.
    #[cold]
    fn locate(&self, session: &Session<'_>, error: Error) -> Error {
        let mut path = String::new();
        session.trails.extend(&mut path, self.trail.unwrap_or_default());
        error.in_path(&path)
    }

    /// Loads the value as a `T` under a policy, with a report whose paths start at this value.
    ///
    /// In a hook, that report does not join the one of the read that runs the hook. So if this load
    /// loses more than whole fields of the value, the hook does not count as having taken the value.
    pub fn load_with<T: Relayout>(&self, policy: Policy) -> Result<(T, Report)> {
        let Some(session) = self.origin.session else {
            return with_room_for::<T, _>(|| upgrade(*self, policy, ""))?;
        };
        let (loaded, report) = session.reader.building_for_hook::<T, _>(0, || upgrade(*self, policy, ""))?;
        self.take_unless_lost(session, &report);
        Ok((loaded, report))
    }

    fn take_unless_lost(&self, session: &Session<'_>, report: &Report) {
        let dropped = report.losses().map(|loss| {
            let record = self.raw.record().filter(|_| loss.action == Action::Removed)?;
            Some(self.raw.member(&record.members[record.position(&loss.path)?]).span())
        });
        if let Some(dropped) = dropped.collect() {
            session.take_except(self.raw.span(), dropped);
        }
    }
}
