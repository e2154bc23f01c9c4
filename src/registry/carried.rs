//! The stored managers that a registry has no type for.

use super::ordered::OrderedMap;
use crate::archive::{Archive, Manager, Suspects, Writer, copy_alone};
use crate::error::{Error, ErrorKind, Result};
use crate::typed::Shape;
use crate::upgrade::{Policy, Report};

/// The carried managers, under the names that they have today.
pub(super) struct Carried {
    /// Each has an archive of its own, so that taking one out frees it and copies no other.
    archives: OrderedMap<Archive<'static>>,
    suspects: Suspects,
    /// The policy of the restore that they came from.
    policy: Policy,
}

impl Carried {
    pub const fn new(policy: Policy) -> Carried {
        Carried { archives: OrderedMap::new(), suspects: Suspects::new(), policy }
    }

    /// Copies a manager, to be carried under `name`. If it `is_suspect`, a missing manager that it
    /// would fit is reported as a possible rename.
    pub fn add(&mut self, name: &str, manager: Manager<'_>, is_suspect: bool) -> Result<()> {
        self.archives.push(name, copy_alone(manager)?);
        if is_suspect {
            self.suspects.add(manager);
        }
        Ok(())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.archives.contains(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.archives.iter().map(|(name, _)| name)
    }

    /// Returns the archive that holds the manager carried as `name`, and its name in that archive.
    pub fn get(&self, name: &str) -> Option<(&Archive<'static>, &str)> {
        let archive = self.archives.get(name)?;
        Some((archive, only_manager(archive).name()))
    }

    pub fn remove(&mut self, name: &str) -> Option<Archive<'static>> {
        self.stop_suspecting(name);
        self.archives.remove(name)
    }

    /// Carries a manager under another name, which the caller has checked is not carried.
    pub fn rename(&mut self, old_name: &str, name: &str) {
        if let Some(archive) = self.remove(old_name) {
            self.archives.push(name, archive);
        }
    }

    pub fn stop_suspecting(&mut self, name: &str) {
        if let Some(archive) = self.archives.get(name) {
            self.suspects.remove(name, only_manager(archive).digest());
        }
    }

    /// Checks whether the missing manager `name` may be a carried one, as [`Suspects::check`] does.
    pub fn check_missing(&mut self, name: &str, shape: &'static Shape, report: &mut Report) -> Result<bool> {
        let not_carried = || Error::new(ErrorKind::Missing, "the manager is not carried");
        let manager = |name: &str| self.archives.get(name).map(only_manager).ok_or_else(not_carried);
        self.suspects.check(name, shape, &manager, self.policy, report)
    }

    /// Copies each manager to a writer, unless the writer has its name already.
    pub fn save(&self, writer: &mut Writer<'_>) -> Result<()> {
        for (name, archive) in self.archives.iter() {
            if !writer.has(name) {
                writer.keep_as(name, only_manager(archive))?;
            }
        }
        Ok(())
    }
}

fn only_manager<'a>(archive: &'a Archive<'_>) -> Manager<'a> {
    archive.managers().next().expect("`copy_alone` makes an archive of one manager")
}
