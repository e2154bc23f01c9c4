//! Keeps managers under stable names, for engines that hold them as trait objects.

use std::any::{Any, type_name};
use std::{fmt, mem};

use crate::archive::{Archive, Writer};
use crate::bytes::Bytes;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::stored::Visitor;
use crate::typed::{Relayout, visit_with};
use crate::upgrade::{Action, Change, DefaultFrom, Report};

/// A manager that can be saved, restored and visited through a trait object.
///
/// Every type that is [`Relayout`] and [`Default`] has it. Make it a supertrait of your engine's
/// own trait, and keep those trait objects in a [`Registry`].
pub trait Persist: Any + sealed::Sealed {
    /// Adds it to an archive, as [`Writer::add`] does.
    fn save_as(&self, name: &str, writer: &mut Writer<'_>) -> Result<()>;

    /// Walks it, as [`visit`](crate::visit::visit) does.
    fn accept(&self, visitor: &mut dyn Visitor) -> Result<()> {
        self.accept_with(visitor, &Context::default())
    }

    /// Walks it, as [`visit_with`] does.
    fn accept_with(&self, visitor: &mut dyn Visitor, context: &Context<'_>) -> Result<()>;
}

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
    live: Vec<(String, Box<M>)>,
    /// Invariant: none of its managers has a name in `live`.
    carried: Option<Archive<'static>>,
}

impl<M: Persist + ?Sized> Registry<M> {
    /// A registry with no managers.
    pub const fn new() -> Registry<M> {
        Registry { live: Vec::new(), carried: None }
    }

    /// Registers a manager. If one of this name is being carried, that is loaded into it under
    /// [`Policy::Standard`](crate::Policy::Standard), and the report is of that load. That load has
    /// no context and the default limits: register a type that needs them before [`restore`](Registry::restore).
    ///
    /// Fails with [`Misuse`](ErrorKind::Misuse) if the name is registered already or
    /// [`Writer::add`] would refuse it, and as [`Archive::load`] does. The registry is then unchanged.
    pub fn insert(&mut self, name: &str, mut manager: Box<M>) -> Result<Report> {
        if let Ok(index) = self.position(name) {
            let (held, new) = (M::__type_name(&self.live[index].1), M::__type_name(&manager));
            let message = format_args!("`{name}` names a `{held}` already, so it cannot also name this `{new}`");
            return Err(Error::new(ErrorKind::Misuse, message));
        }
        // A bad name should fail here, and not at the first snapshot.
        Writer::new().add(name, &0u8)?;

        let mut report = Report::default();
        if let Some(carried) = self.carried.as_ref().filter(|carried| carried.contains(name)) {
            let mut loaded = M::__load(&manager, name, carried, &mut report)?;
            self.carried = copy_of(carried, |other| other != name)?;
            M::__swap(&mut manager, &mut *loaded);
        }
        self.live.push((name.to_owned(), manager));
        Ok(report)
    }

    /// Drops a manager, registered or carried, so that later snapshots do not have it. Fails with
    /// [`Missing`](ErrorKind::Missing).
    pub fn discard(&mut self, name: &str) -> Result<()> {
        match self.carried.as_ref().filter(|carried| carried.contains(name)) {
            Some(carried) => self.carried = copy_of(carried, |other| other != name)?,
            None => drop(self.live.remove(self.position(name)?)),
        }
        Ok(())
    }

    /// The manager of this name. Fails with [`Missing`](ErrorKind::Missing), or with
    /// [`Misuse`](ErrorKind::Misuse) if it is not a `T`.
    pub fn get<T: Persist>(&self, name: &str) -> Result<&T> {
        let manager: &M = &self.live[self.position(name)?].1;
        manager.__as_any().downcast_ref().ok_or_else(|| not_a::<T>(name, manager.__type_name()))
    }

    /// The manager of this name, to change. Fails as [`get`](Registry::get) does.
    pub fn get_mut<T: Persist>(&mut self, name: &str) -> Result<&mut T> {
        let index = self.position(name)?;
        downcast_mut(&mut self.live[index])
    }

    /// Two managers at once. Fails as [`get`](Registry::get) does, and with
    /// [`Misuse`](ErrorKind::Misuse) if the names are the same.
    pub fn get_pair_mut<A: Persist, B: Persist>(&mut self, a: &str, b: &str) -> Result<(&mut A, &mut B)> {
        let indices = [self.position(a)?, self.position(b)?];
        let twice = |_| Error::new(ErrorKind::Misuse, format_args!("`{a}` cannot be borrowed twice at once"));
        let [first, second] = self.live.get_disjoint_mut(indices).map_err(twice)?;
        Ok((downcast_mut(first)?, downcast_mut(second)?))
    }

    /// The registered managers, in the order they were registered.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &M)> {
        self.live.iter().map(|(name, manager)| (&**name, &**manager))
    }

    /// [`iter`](Registry::iter), to change them.
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = (&str, &mut M)> {
        self.live.iter_mut().map(|(name, manager)| (&**name, &mut **manager))
    }

    /// The names of the managers that are being carried.
    pub fn carried(&self) -> impl Iterator<Item = &str> {
        self.carried.iter().flat_map(Archive::managers).map(|manager| manager.name())
    }

    /// Every manager, registered or carried, as an archive in memory. Fails as [`Writer::add`] does.
    pub fn snapshot(&self) -> Result<Bytes> {
        let mut writer = Writer::new();
        self.save(&mut writer)?;
        writer.finish()
    }

    /// Adds every manager, registered or carried, to a writer of yours: one to a file, or with a
    /// context. A carried one is left out if the writer has that name already.
    ///
    /// Fails as [`Writer::add`] does. The writer then has only some of them, so do not finish it.
    pub fn save(&self, writer: &mut Writer<'_>) -> Result<()> {
        self.iter().try_for_each(|(name, manager)| manager.save_as(name, writer))?;
        self.carried.iter().try_for_each(|carried| writer.keep_rest(carried))
    }

    /// Makes the registry hold what the archive does, under the archive's policy, limits and context.
    ///
    /// A registered manager that the archive lacks becomes its [`Default`], under every policy, and
    /// the report says so. The archive's other managers replace those that were being carried.
    /// Skipped fields are reset, as in any load.
    ///
    /// Fails as [`Archive::load`] does. After an error, or a panic in a hook, nothing has changed:
    /// all managers are built aside before the first is replaced.
    pub fn restore(&mut self, archive: &Archive<'_>) -> Result<Report> {
        let mut report = Report::default();
        let loaded = self.iter().map(|(name, manager)| manager.__load(name, archive, &mut report));
        let mut loaded = loaded.collect::<Result<Vec<_>>>()?;
        let mut known: Vec<&str> = self.iter().map(|(name, _)| name).collect();
        known.sort_unstable();
        self.carried = copy_of(archive, |name| known.binary_search(&name).is_err())?;
        // Swapping runs none of the user's code, so it cannot panic halfway. The old values are dropped
        // only after all managers have been replaced.
        for ((_, manager), new) in self.iter_mut().zip(&mut loaded) {
            manager.__swap(&mut **new);
        }
        Ok(report)
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.live.iter().position(|(held, _)| held == name).ok_or_else(|| {
            let names = name_list(self.iter().map(|(name, _)| name));
            Error::new(ErrorKind::Missing, format_args!("no manager is registered as `{name}`; there are: {names}"))
        })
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

impl<T: Relayout + Default> Persist for T {
    fn save_as(&self, name: &str, writer: &mut Writer<'_>) -> Result<()> {
        writer.add(name, self)
    }

    fn accept_with(&self, visitor: &mut dyn Visitor, context: &Context<'_>) -> Result<()> {
        visit_with(self, visitor, context)
    }
}

mod sealed {
    use super::{Any, Archive, Report, Result};

    /// The names have a prefix so that they never clash with those of a user's subtrait.
    pub trait Sealed {
        fn __type_name(&self) -> &'static str;
        fn __as_any(&self) -> &dyn Any;
        fn __as_any_mut(&mut self) -> &mut dyn Any;
        /// Makes another value of this type: the stored one, or the default if none is stored.
        fn __load(&self, name: &str, archive: &Archive<'_>, report: &mut Report) -> Result<Box<dyn Any>>;
        /// Swaps this value with one that `__load` returned.
        fn __swap(&mut self, loaded: &mut dyn Any);
    }
}

impl<T: Relayout + Default> sealed::Sealed for T {
    fn __type_name(&self) -> &'static str {
        type_name::<T>()
    }

    fn __as_any(&self) -> &dyn Any {
        self
    }

    fn __as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn __load(&self, name: &str, archive: &Archive<'_>, report: &mut Report) -> Result<Box<dyn Any>> {
        let mut value = Box::<T>::default();
        if archive.contains(name) {
            report.append(archive.load_into(name, &mut *value)?);
        } else {
            let action = Action::Added(DefaultFrom::Type);
            report.changes.push(Change { path: name.to_owned(), action, is_loss: false, count: 1 });
        }
        Ok(value)
    }

    fn __swap(&mut self, loaded: &mut dyn Any) {
        mem::swap(self, loaded.downcast_mut().expect("`__load` gives a value of its own type"));
    }
}

/// Copies the chosen managers into a new archive. Returns `None` if none is chosen.
fn copy_of(archive: &Archive<'_>, chosen: impl Fn(&str) -> bool) -> Result<Option<Archive<'static>>> {
    let mut managers = archive.managers().filter(|manager| chosen(manager.name())).peekable();
    if managers.peek().is_none() {
        return Ok(None);
    }
    let mut writer = Writer::new();
    managers.try_for_each(|manager| writer.keep(manager))?;
    Archive::from_owned(writer.finish()?).map(Some)
}

fn downcast_mut<T: Any, M: Persist + ?Sized>((name, manager): &mut (String, Box<M>)) -> Result<&mut T> {
    let held = M::__type_name(manager);
    M::__as_any_mut(manager).downcast_mut().ok_or_else(|| not_a::<T>(name, held))
}

fn not_a<T>(name: &str, held: &str) -> Error {
    Error::new(ErrorKind::Misuse, format_args!("`{name}` is a `{held}`, not a `{}`", type_name::<T>()))
}
