//! Notices a manager that was renamed without an alias: one name is missing from an archive, and a
//! manager of an unknown name would fit its type.

use std::collections::{BTreeMap, BTreeSet};

use super::manager::{Manager, ManagerState};
use super::renames::manager_change;
use crate::error::{Error, Result};
use crate::stored::{Digest, Kind, MESSAGE_PACK, Schema, Type};
use crate::typed::{Shape, described};
use crate::upgrade::{Action, Policy, Report, Verdict, forecast};

/// The most unknown names that one change lists.
const MAX_LISTED: usize = 4;
/// The most collections and wrappers that are looked through.
const MAX_LAYERS: usize = 16;

/// The unknown managers that a missing one may have been renamed from.
///
/// They are grouped by digest, so that each stored layout is compared with each type only once.
pub(crate) struct Suspects {
    /// Invariant: no set is empty.
    by_digest: BTreeMap<Digest, BTreeSet<String>>,
    /// For the digest of each type that was looked up, the other stored digests that fit it.
    fitting: BTreeMap<Digest, BTreeSet<Digest>>,
}

impl Suspects {
    pub const fn new() -> Suspects {
        Suspects { by_digest: BTreeMap::new(), fitting: BTreeMap::new() }
    }

    /// Adds an unknown manager. An empty collection is left out, since it has nothing to lose.
    pub fn add(&mut self, manager: Manager<'_>) {
        if without_keeping(manager, |manager| manager.rows()) != Some(0) {
            self.by_digest.entry(manager.digest()).or_default().insert(manager.name().to_owned());
            self.fitting.clear();
        }
    }

    pub fn remove(&mut self, name: &str, digest: Digest) {
        let Some(names) = self.by_digest.get_mut(&digest) else { return };
        if names.remove(name) && names.is_empty() {
            self.by_digest.remove(&digest);
            self.fitting.values_mut().for_each(|digests| _ = digests.remove(&digest));
        }
    }

    /// Checks the missing manager `name`, whose type is `shape`. If a suspect would fit it, this
    /// adds a loss to `report` and returns true, or fails under [`Policy::Strict`].
    ///
    /// `manager` must return the manager that was added under a name.
    pub fn check<'a>(
        &mut self,
        name: &str,
        shape: &'static Shape,
        manager: &dyn Fn(&str) -> Result<Manager<'a>>,
        policy: Policy,
        report: &mut Report,
    ) -> Result<bool> {
        if self.by_digest.is_empty() {
            return Ok(false);
        }
        let own = described(shape);
        if !self.fitting.contains_key(&own.digest) {
            let (today, mut digests) = (Schema::parse(&own.bytes)?, BTreeSet::new());
            for (&digest, names) in self.by_digest.iter().filter(|(digest, _)| **digest != own.digest) {
                let Some(first) = names.first() else { continue };
                let fits = |manager: Manager<'_>| manager.schema().is_ok_and(|stored| fits(stored, &today, shape));
                digests.extend(without_keeping(manager(first)?, fits).then_some(digest));
            }
            self.fitting.insert(own.digest, digests);
        }
        let digests = [&own.digest].into_iter().chain(&self.fitting[&own.digest]);
        let from = Vec::from_iter(digests.filter_map(|it| self.by_digest.get(it)).flatten().take(MAX_LISTED).cloned());
        if from.is_empty() {
            return Ok(false);
        }
        let action = Action::PossiblyRenamed { from };
        if policy == Policy::Strict {
            return Err(Error::custom(format_args!("a loss, which `Policy::Strict` forbids: {action}")).in_field(name));
        }
        report.changes.push(manager_change(name, action, true));
        Ok(true)
    }
}

impl Manager<'_> {
    /// The policy of the manager's archive, which decides whether a possible rename is an error.
    pub(crate) fn policy(&self) -> Policy {
        self.settings.policy
    }
}

/// Calls `read`, and then frees the schema that it parsed. An archive would keep that schema, and a
/// forged one may have thousands of unknown managers.
fn without_keeping<R>(manager: Manager<'_>, read: impl FnOnce(Manager<'_>) -> R) -> R {
    read(Manager { slot: &ManagerState::new(manager.slot.located.clone()), ..manager })
}

/// Whether data of the `stored` schema looks like an earlier form of `today`, the schema of `shape`.
///
/// That the data would load is not enough: a struct with a `Default` loads from any other struct, by
/// dropping every field. Nor is it needed, because a rename may come with an edit that is refused.
fn fits(stored: &Schema, today: &Schema, shape: &'static Shape) -> bool {
    let (old_names, new_names) = innermost_names(stored.root(), today.root());
    let kept = old_names.intersection(&new_names).count();
    if 2 * kept > old_names.len() {
        return true;
    }
    // The content of the `Serde` adapter may convert to or from anything, which shows no likeness.
    if is_marker(stored.root()) || is_marker(today.root()) || is_adapted(stored.root()) != is_adapted(today.root()) {
        return false;
    }
    let Ok(findings) = forecast(stored, shape, "") else { return false };
    let has = |verdict| findings.iter().any(|finding| finding.verdict == verdict);
    // Fields that were renamed with aliases share no name, but they load without loss.
    let drops_most_fields = 2 * kept < old_names.len() && has(Verdict::LoadsWithLoss);
    !has(Verdict::Refused) && !drops_most_fields
}

/// Looks through the collections and wrappers that two types have in common, and returns the names
/// of the fields or variants that each has there. The positions in a tuple do not count as names.
fn innermost_names<'a>(old: Type<'a>, new: Type<'a>) -> (BTreeSet<&'a str>, BTreeSet<&'a str>) {
    let (old, new) = layers(old).zip(layers(new)).last().unwrap_or((old, new));
    let names = |of: Type<'a>| {
        let names = of.fields().map(|(name, _)| name).chain(of.variants().map(|(name, _)| name));
        names.filter(|name| !name.starts_with(|first: char| first.is_ascii_digit())).collect()
    };
    (names(old), names(new))
}

/// Whether a type is a struct with no fields, or a collection of them. It holds no data that could
/// show it to be an earlier form of another type.
fn is_marker(of: Type<'_>) -> bool {
    layers(of).last().is_some_and(|inner| inner.kind() == Kind::Struct && inner.fields().len() == 0)
}

/// Whether a type is what the `Serde` adapter stores, inside any collections and structs of one field.
fn is_adapted(mut of: Type<'_>) -> bool {
    for _ in 0..MAX_LAYERS {
        let mut fields = layers(of).last().unwrap_or(of).fields();
        match (fields.next(), fields.next()) {
            (Some((MESSAGE_PACK, _)), None) => return true,
            (Some((_, only)), None) => of = only,
            _ => break,
        }
    }
    false
}

/// Lists a type, then what it is a collection or a wrapper of, and so on. For a map, that is its
/// values. The list is cut short, because a type may contain itself.
fn layers(outer: Type<'_>) -> impl Iterator<Item = Type<'_>> {
    let layers = std::iter::successors(Some(outer), |of| match (of.kind(), of.element()) {
        (Kind::Map, Some(entry)) => entry.fields().last().map(|(_, value)| value),
        (_, Some(element)) => Some(element),
        (_, None) => of.fields().next().filter(|(name, _)| *name == "0" && of.fields().len() == 1).map(|(_, it)| it),
    });
    layers.take(MAX_LAYERS)
}
