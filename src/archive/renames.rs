//! What the user of a registry has declared about names: which were renamed, added or removed.

use std::collections::{BTreeMap, BTreeSet};

use super::writer::check_name;
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::upgrade::{Action, Change, Report};

/// The declarations of one registry.
#[derive(Clone)]
pub(crate) struct Renames {
    /// The old names of each name, in the order they were declared.
    old_names: BTreeMap<String, Vec<String>>,
    /// The reverse of `old_names`. Invariant: following it from name to name never leads in a circle.
    new_names: BTreeMap<String, String>,
    added: BTreeSet<String>,
    removed: BTreeSet<String>,
}

/// Answers whether a name is in some set, such as the stored names or the registered ones.
type HasName<'a> = &'a dyn Fn(&str) -> bool;

impl Renames {
    pub const fn new() -> Renames {
        Renames {
            old_names: BTreeMap::new(),
            new_names: BTreeMap::new(),
            added: BTreeSet::new(),
            removed: BTreeSet::new(),
        }
    }

    /// Declares that `name` was once called `old_name`. Declaring the same again does nothing.
    pub fn alias(&mut self, name: &str, old_name: &str) -> Result<()> {
        check_name(name).and(check_name(old_name))?;
        let why = match self.new_name(old_name) {
            Some(other) if other == name => return Ok(()),
            Some(other) => format!("it is already an alias of `{other}`"),
            None if std::iter::successors(Some(name), |name| self.new_name(name)).any(|later| later == old_name) => {
                "the aliases would form a circle, so old archives could not be told from new ones".to_owned()
            }
            None => {
                self.old_names.entry(name.to_owned()).or_default().push(old_name.to_owned());
                self.new_names.insert(old_name.to_owned(), name.to_owned());
                return Ok(());
            }
        };
        Err(Error::new(ErrorKind::Misuse, format_args!("`{old_name}` cannot be an alias of `{name}`: {why}")))
    }

    pub fn declare_added(&mut self, name: &str) {
        self.added.insert(name.to_owned());
    }

    pub fn declare_removed(&mut self, name: &str) {
        self.removed.insert(name.to_owned());
    }

    pub fn is_added(&self, name: &str) -> bool {
        self.added.contains(name)
    }

    pub fn is_removed(&self, name: &str) -> bool {
        self.removed.contains(name)
    }

    /// Whether a name is on either side of an alias. Such a manager is never suspected of being the
    /// old form of another.
    pub fn is_aliased(&self, name: &str) -> bool {
        self.old_names.contains_key(name) || self.new_names.contains_key(name)
    }

    /// The name that `old_name` is an alias of.
    pub fn new_name(&self, old_name: &str) -> Option<&str> {
        self.new_names.get(old_name).map(String::as_str)
    }

    /// Finds the old name under which the data of `name` is stored. Fails if it may be either of two.
    ///
    /// The aliases of an old name count too, unless that name is registered again. If several old
    /// names are stored, those that are registered again or declared as removed give way to the others.
    pub fn find_old_name(
        &self,
        name: &str,
        is_stored: HasName<'_>,
        is_registered: HasName<'_>,
    ) -> Result<Option<&str>> {
        only_one(name, &self.stored_old_names(name, is_stored, is_registered))
    }

    fn stored_old_names(&self, name: &str, is_stored: HasName<'_>, is_registered: HasName<'_>) -> Vec<&str> {
        let old_names = |name: &str| self.old_names.get(name).into_iter().flatten().rev().map(String::as_str);
        let (mut pending, mut found) = (Vec::from_iter(old_names(name)), Vec::new());
        while let Some(old) = pending.pop() {
            match (is_stored(old), is_registered(old)) {
                (true, _) => found.push(old),
                (false, false) => pending.extend(old_names(old)),
                (false, true) => {}
            }
        }
        let rank = |old: &str| (is_registered(old), self.is_removed(old));
        let best = found.iter().map(|old| rank(old)).min();
        found.retain(|old| Some(rank(old)) == best);
        found
    }

    /// Returns today's name for each stored name that an alias applies to.
    ///
    /// An alias applies only if its new name is not stored. The archive is then from before the
    /// rename, so the old name has its old meaning even if it is registered again today.
    ///
    /// Fails if two old names of a registered name are stored. Those of any other name keep their names.
    pub fn resolve(&self, is_stored: HasName<'_>, is_registered: HasName<'_>) -> Result<BTreeMap<&str, &str>> {
        let mut renamed = BTreeMap::new();
        let is_current = |name: &str| is_registered(name) || self.new_name(name).is_none();
        for mut name in self.old_names.keys().map(String::as_str).filter(|name| is_current(name) && !is_stored(name)) {
            loop {
                let found = self.stored_old_names(name, is_stored, is_registered);
                if found.len() > 1 && !is_registered(name) && !found.iter().any(|old| is_registered(old)) {
                    break;
                }
                let Some(old) = only_one(name, &found)? else { break };
                renamed.insert(old, name);
                if !is_registered(old) {
                    break;
                }
                // The type that is registered as `old` now has nothing stored, so its aliases apply.
                name = old;
            }
        }
        Ok(renamed)
    }
}

fn only_one<'a>(name: &str, old_names: &[&'a str]) -> Result<Option<&'a str>> {
    if old_names.len() < 2 {
        return Ok(old_names.first().copied());
    }
    let message = format_args!(
        "its aliases {} are each stored, so it cannot be told which holds its data; call `removed` with each that \
         does not, or remove that alias",
        name_list(old_names.iter().copied())
    );
    Err(Error::custom(message).in_field(name))
}

/// Makes a change that concerns a whole manager.
pub(crate) fn manager_change(name: &str, action: Action, is_loss: bool) -> Change {
    Change { path: name.to_owned(), action, is_loss, count: 1 }
}

/// Takes the report of loading the manager `stored_name`, and returns that of loading it as `name`.
/// If the names differ, it starts with the rename, and its paths use the new name.
pub(crate) fn report_as(name: &str, stored_name: &str, mut report: Report) -> Report {
    if name != stored_name {
        let changes = report.changes.iter_mut().map(|change| &mut change.path);
        for path in changes.chain(report.hints.iter_mut().map(|hint| &mut hint.path)) {
            if let Some(rest) = path.strip_prefix(stored_name) {
                *path = format!("{name}{rest}");
            }
        }
        report.changes.insert(0, manager_change(name, Action::Renamed { from: stored_name.to_owned() }, false));
    }
    report
}
