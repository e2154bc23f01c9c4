//! Keeps managers under stable names, for engines that hold them as trait objects.

mod carried;
mod ordered;
mod persist;

use std::any::{Any, type_name};
use std::collections::BTreeMap;
use std::fmt;

pub use persist::Persist;

use crate::archive::{Archive, Renames, Writer, check_name, manager_change, report_as};
use crate::bytes::Bytes;
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::upgrade::{Action, DefaultFrom, Policy, Report};
use carried::Carried;
use ordered::OrderedMap;

/// An engine's managers, each under a name that stays the same from build to build.
///
/// `M` is the trait object that they are held as. A manager that an archive has and this build does
/// not know is *carried*: it stays in the registry as stored bytes, goes into every later snapshot,
/// and is loaded once a type is registered under its name.
///
/// ```
/// use relayout::{Archive, Persist, Registry, Relayout};
///
/// trait System: Persist {
///     fn update(&mut self);
/// }
///
/// #[derive(Relayout, Default)]
/// struct Clock { ticks: u64 }
///
/// impl System for Clock {
///     fn update(&mut self) { self.ticks += 1 }
/// }
///
/// let mut registry = Registry::<dyn System>::new();
/// registry.insert("clock", Box::new(Clock { ticks: 7 }))?;
/// let snapshot = registry.snapshot()?;
///
/// registry.iter_mut().for_each(|(_, system)| system.update());
/// assert_eq!(registry.get::<Clock>("clock")?.ticks, 8);
///
/// registry.restore(&Archive::from_bytes(&snapshot)?)?;
/// assert_eq!(registry.get::<Clock>("clock")?.ticks, 7);
/// # Ok::<(), relayout::Error>(())
/// ```
pub struct Registry<M: Persist + ?Sized = dyn Persist> {
    live: OrderedMap<Box<M>>,
    /// Invariant: no name is both here and in `live`.
    carried: Carried,
    renames: Renames,
}

impl<M: Persist + ?Sized> Registry<M> {
    /// A registry with no managers.
    ///
    /// For managers of any type, write `<Registry>::new()` or `let registry: Registry`. With neither, Rust takes `M`
    /// to be the type of the first manager that you insert, and the second does not compile.
    pub const fn new() -> Registry<M> {
        Registry { live: OrderedMap::new(), carried: Carried::new(Policy::Standard), renames: Renames::new() }
    }

    /// Registers a manager. If one of this name or of an [alias](Registry::alias) is being carried,
    /// that is loaded into it under [`Policy::Standard`], and the report is of that load. That load has
    /// no context and the default limits: register a type that needs them before [`restore`](Registry::restore).
    ///
    /// If none is, but a carried manager of another name would fit the type, the report has a
    /// [possible rename](Action::PossiblyRenamed) as a loss.
    ///
    /// Fails with [`Misuse`](ErrorKind::Misuse) if the name is registered already or
    /// [`Writer::add`] would refuse it, and as [`Archive::load`] does. It also fails on a possible
    /// rename if the last restore was under [`Policy::Strict`]. The registry is then unchanged.
    pub fn insert(&mut self, name: &str, mut manager: Box<M>) -> Result<Report> {
        if let Some(held) = self.live.get(name) {
            let (held, new) = (M::__type_name(held), M::__type_name(&manager));
            let message = format_args!("`{name}` names a `{held}` already, so it cannot also name this `{new}`");
            return Err(Error::new(ErrorKind::Misuse, message));
        }
        // A bad name should fail here, and not at the first snapshot.
        check_name(name)?;

        let mut report = Report::default();
        let carried_as = self.carried_as(name)?.unwrap_or(name).to_owned();
        if let Some((archive, stored_name)) = self.carried.get(&carried_as) {
            let (mut loaded, changes) = M::__load(&manager, archive, stored_name)?;
            report = report_as(name, stored_name, changes);
            self.carried.remove(&carried_as);
            M::__swap(&mut manager, &mut *loaded);
        } else if !self.renames.is_added(name) {
            self.carried.check_missing(name, M::__shape(&manager), &mut report)?;
        }
        self.live.push(name, manager);
        Ok(report)
    }

    /// Declares that the manager `name` was once called `old_name`. An archive that lacks `name`
    /// then gives it the manager `old_name`, and the report says that it was renamed.
    ///
    /// A name may have several aliases, and need not be registered yet. An old name may be in use
    /// again: it keeps its own data if the archive has both names. Declare the alias before you
    /// restore, or at least before you insert either name. If an archive has two old names of one name, the
    /// restore or insert fails, unless one of them is declared as [`removed`](Registry::removed).
    ///
    /// Fails with [`Misuse`](ErrorKind::Misuse) if `old_name` is the alias of another name, if
    /// aliases would form a circle, or if [`Writer::add`] would refuse either name.
    ///
    /// ```
    /// use relayout::{Archive, Registry};
    ///
    /// let mut old: Registry = Registry::new();
    /// old.insert("units", Box::new(vec![1u32, 2, 3]))?;
    ///
    /// let mut new: Registry = Registry::new();
    /// new.insert("troops", Box::new(Vec::<u32>::new()))?;
    /// new.alias("troops", "units")?;
    /// new.restore(&Archive::from_owned(old.snapshot()?)?)?;
    /// assert_eq!(new.get::<Vec<u32>>("troops")?, &[1, 2, 3]);
    /// # Ok::<(), relayout::Error>(())
    /// ```
    pub fn alias(&mut self, name: &str, old_name: &str) -> Result<&mut Registry<M>> {
        self.renames.alias(name, old_name)?;
        self.carried.stop_suspecting(name);
        self.carried.stop_suspecting(old_name);
        if self.live.contains(name) {
            return Ok(self);
        }
        // An earlier alias may have given this name to a carried manager that now has a rival.
        let stored_name = self.carried.get(name).map(|(_, stored_name)| stored_name.to_owned());
        if let Some(earlier) = stored_name.filter(|it| !self.carried.contains(it) && !self.live.contains(it)) {
            let is_stored = |it: &str| it == earlier || self.carried.contains(it);
            if self.renames.find_old_name(name, &is_stored, &|it| self.live.contains(it)).is_err() {
                self.carried.rename(name, &earlier);
            }
        }
        if let Some(carried_as) = self.carried_as(name).ok().flatten().filter(|&it| it != name).map(str::to_owned) {
            self.carried.rename(&carried_as, name);
        }
        Ok(self)
    }

    /// Declares that the manager `name` is new, and not a carried one under another name. An archive
    /// that lacks it then never gives a [possible rename](Action::PossiblyRenamed).
    pub fn added(&mut self, name: &str) -> &mut Registry<M> {
        self.renames.declare_added(name);
        self
    }

    /// Declares that the manager `name` was removed on purpose. It is dropped and not carried, now
    /// and in every later restore, and that is no loss. This does not affect a registered manager.
    pub fn removed(&mut self, name: &str) -> &mut Registry<M> {
        self.renames.declare_removed(name);
        self.carried.remove(name);
        self
    }

    /// Drops a manager, registered or carried, so that later snapshots do not have it. Fails with
    /// [`Missing`](ErrorKind::Missing).
    pub fn discard(&mut self, name: &str) -> Result<()> {
        let is_found = self.carried.remove(name).is_some() || self.live.remove(name).is_some();
        if is_found { Ok(()) } else { Err(self.missing(name)) }
    }

    /// The manager of this name. Fails with [`Missing`](ErrorKind::Missing), or with
    /// [`Misuse`](ErrorKind::Misuse) if it is not a `T`.
    pub fn get<T: Persist>(&self, name: &str) -> Result<&T> {
        let manager: &M = self.live.get(name).ok_or_else(|| self.missing(name))?;
        manager.__as_any().downcast_ref().ok_or_else(|| not_a::<T>(name, manager.__type_name()))
    }

    /// The manager of this name, to change. Fails as [`get`](Registry::get) does.
    pub fn get_mut<T: Persist>(&mut self, name: &str) -> Result<&mut T> {
        self.require(name)?;
        downcast_mut::<T, M>(name, self.live.get_mut(name).expect("`require` found the name"))
    }

    /// Two managers at once. Fails as [`get`](Registry::get) does, and with
    /// [`Misuse`](ErrorKind::Misuse) if the names are the same.
    pub fn get_pair_mut<A: Persist, B: Persist>(&mut self, a: &str, b: &str) -> Result<(&mut A, &mut B)> {
        self.require(a).and(self.require(b))?;
        let twice = || Error::new(ErrorKind::Misuse, format_args!("`{a}` cannot be borrowed twice at once"));
        let (first, second) = self.live.get_pair_mut(a, b).ok_or_else(twice)?;
        Ok((downcast_mut::<A, M>(a, first)?, downcast_mut::<B, M>(b, second)?))
    }

    /// The registered managers, in the order they were registered.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &M)> {
        self.live.iter().map(|(name, manager)| (name, &**manager))
    }

    /// [`iter`](Registry::iter), to change them.
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = (&str, &mut M)> {
        self.live.iter_mut().map(|(name, manager)| (name, &mut **manager))
    }

    /// The names of the managers that are being carried.
    pub fn carried(&self) -> impl Iterator<Item = &str> {
        self.carried.names()
    }

    /// Every manager, registered or carried, as an archive in memory. Fails as
    /// [`save`](Registry::save) does.
    pub fn snapshot(&self) -> Result<Bytes> {
        let mut writer = Writer::new();
        self.save(&mut writer)?;
        writer.finish()
    }

    /// Adds every manager, registered or carried, to a writer of yours: one to a file, or with a
    /// context. A carried one is left out if the writer has that name already.
    ///
    /// Fails as [`Writer::add`] does. The writer then has only some of them, so do not finish it.
    /// Fails with [`Misuse`](ErrorKind::Misuse) if the old name of an [alias](Registry::alias) is
    /// registered while its new name is absent, as a restore would then mistake one for the other.
    pub fn save(&self, writer: &mut Writer<'_>) -> Result<()> {
        let is_saved = |name: &str| self.live.contains(name) || self.carried.contains(name) || writer.has(name);
        let is_registered = |name: &str| self.live.contains(name);
        if let Some((old, new)) =
            self.renames.resolve(&is_saved, &is_registered)?.into_iter().find(|it| is_registered(it.0))
        {
            let message = format_args!("`{old}` is an alias of `{new}`, so it can be saved only together with `{new}`");
            return Err(Error::new(ErrorKind::Misuse, message));
        }
        self.iter().try_for_each(|(name, manager)| manager.save_as(name, writer))?;
        self.carried.save(writer)
    }

    /// Makes the registry hold what the archive does, under the archive's policy, limits and context.
    ///
    /// A registered manager that the archive lacks becomes its [`Default`], and the report says so.
    /// That is no loss, unless a manager that this build does not know would fit it: then it is a
    /// [possible rename](Action::PossiblyRenamed). The archive's other managers replace those that
    /// were being carried. Skipped fields are reset, as in any load.
    ///
    /// Fails as [`Archive::load`] does, and on a possible rename under [`Policy::Strict`]. After an
    /// error, or a panic in a hook, nothing has changed: all managers are built aside before the
    /// first is replaced.
    pub fn restore(&mut self, archive: &Archive<'_>) -> Result<Report> {
        let renamed = self.renames.resolve(&|name| archive.contains(name), &|name| self.live.contains(name))?;
        let policy = archive.managers().next().map_or(Policy::Standard, |manager| manager.policy());
        let (mut report, mut carried, mut stored_names) = (Report::default(), Carried::new(policy), BTreeMap::new());
        for manager in archive.managers() {
            let name = renamed.get(manager.name()).copied().unwrap_or(manager.name());
            if self.live.contains(name) {
                stored_names.insert(name, manager.name());
            } else if self.renames.is_removed(name) {
                report.changes.push(manager_change(name, Action::Removed, false));
            } else {
                carried.add(name, manager, !self.renames.is_aliased(name))?;
            }
        }

        let mut loaded = Vec::new();
        for (name, manager) in self.iter() {
            if let Some(stored_name) = stored_names.get(name) {
                let (value, changes) = manager.__load(archive, stored_name)?;
                report.append(report_as(name, stored_name, changes));
                loaded.push(value);
            } else {
                if self.renames.is_added(name) || !carried.check_missing(name, manager.__shape(), &mut report)? {
                    report.changes.push(manager_change(name, Action::Added(DefaultFrom::Type), false));
                }
                loaded.push(manager.__new()?);
            }
        }

        self.carried = carried;
        // Swapping runs none of the user's code, so it cannot panic halfway. The old values are
        // dropped only after all managers have been replaced.
        for ((_, manager), new) in self.iter_mut().zip(&mut loaded) {
            manager.__swap(&mut **new);
        }
        Ok(report)
    }

    /// The name under which the data for `name` is being carried: its own, or else an old one.
    fn carried_as<'a>(&'a self, name: &'a str) -> Result<Option<&'a str>> {
        if self.carried.contains(name) {
            return Ok(Some(name));
        }
        self.renames.find_old_name(name, &|name| self.carried.contains(name), &|name| self.live.contains(name))
    }

    fn require(&self, name: &str) -> Result<()> {
        if self.live.contains(name) { Ok(()) } else { Err(self.missing(name)) }
    }

    #[cold]
    fn missing(&self, name: &str) -> Error {
        let names = name_list(self.iter().map(|(name, _)| name));
        Error::new(ErrorKind::Missing, format_args!("no manager is registered as `{name}`; there are: {names}"))
    }
}

impl<M: Persist + ?Sized> Default for Registry<M> {
    fn default() -> Self {
        Registry::new()
    }
}

impl<M: Persist + ?Sized> fmt::Debug for Registry<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let managers: Vec<_> = self.iter().map(|(name, manager)| (name, manager.__type_name())).collect();
        let carried: Vec<_> = self.carried().collect();
        f.debug_struct("Registry").field("managers", &managers).field("carried", &carried).finish()
    }
}

fn downcast_mut<'a, T: Any, M: Persist + ?Sized>(name: &str, manager: &'a mut M) -> Result<&'a mut T> {
    let held = M::__type_name(manager);
    M::__as_any_mut(manager).downcast_mut().ok_or_else(|| not_a::<T>(name, held))
}

fn not_a<T>(name: &str, held: &str) -> Error {
    Error::new(ErrorKind::Misuse, format_args!("`{name}` is a `{held}`, not a `{}`", type_name::<T>()))
}
