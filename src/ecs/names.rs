//! The types of a registry by their stored names, and which of them each stored member loads as.

use std::any::{TypeId, type_name};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::id::EntityId;
use super::table::{CheckedTable, Member, Table};
use crate::archive::{Archive, RESERVED, Renames, Suspects, manager_change};
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::typed::{Relayout, Shape};
use crate::upgrade::{Action, Report};

/// The registered types by name, with a `V` for each. No type has two names.
#[derive(Clone)]
pub(super) struct Names<V> {
    types: BTreeMap<Box<str>, NamedType<V>>,
    pub renames: Renames,
}

#[derive(Clone)]
struct NamedType<V> {
    id: TypeId,
    type_name: &'static str,
    stored: StoredAs,
    value: V,
}

/// How the manager of a registered type is stored.
#[derive(Clone, Copy)]
pub(super) struct StoredAs {
    shape: &'static Shape,
    is_resource: bool,
    holds_entities: bool,
    is_recursive: bool,
}

/// What a load does with a stored member.
pub(super) enum Fate<'a, V> {
    /// It is loaded as the type that is registered under this name.
    Load(&'a str, #[cfg_attr(not(feature = "hecs-0_11"), expect(dead_code, reason = "only hecs asks"))] &'a V),
    /// It has no type, and is carried along.
    Carry,
    /// It was declared as removed, or is no part of the world's state.
    Drop,
}

impl StoredAs {
    pub fn column<Row: Relayout>() -> StoredAs {
        StoredAs::new(Vec::<Row>::SHAPE, false)
    }

    #[cfg(feature = "bevy-0_20")]
    pub fn resource<R: Relayout>() -> StoredAs {
        StoredAs::new(R::SHAPE, true)
    }

    /// Whether a row must be loaded before it can be compared with a live value. `ids_differ` says that some stored
    /// entity has another id now.
    pub fn reads_all(self, ids_differ: bool) -> bool {
        self.is_recursive || (ids_differ && self.holds_entities)
    }

    fn new(shape: &'static Shape, is_resource: bool) -> StoredAs {
        // Each type is entered once, and is open until all that it holds has been seen.
        let (mut is_open, mut is_recursive, mut pending) = (BTreeMap::new(), false, vec![(shape, true)]);
        while let Some((shape, is_entering)) = pending.pop() {
            match is_open.get(&shape.id) {
                Some(&is_open) if is_entering => is_recursive |= is_open,
                _ if is_entering => {
                    is_open.insert(shape.id, true);
                    pending.push((shape, false));
                    shape.children(|child| pending.push((child, true)));
                }
                _ => drop(is_open.insert(shape.id, false)),
            }
        }
        StoredAs { shape, is_resource, holds_entities: is_open.contains_key(&TypeId::of::<EntityId>()), is_recursive }
    }
}

impl<V> Names<V> {
    /// Adds one of the user's types. Fails if the name is reserved, or the name or the type is taken.
    pub fn add<T: 'static>(&mut self, name: &str, stored: StoredAs, value: V) -> Result<()> {
        let refuse = |why: fmt::Arguments<'_>| {
            let message = format_args!("cannot register `{}` as `{name}`: {why}", type_name::<T>());
            Err(Error::new(ErrorKind::Misuse, message))
        };
        if name.starts_with(RESERVED) {
            return refuse(format_args!("names that start with `{RESERVED}` are reserved"));
        } else if let Some((other, _)) = self.types.iter().find(|(_, other)| other.id == TypeId::of::<T>()) {
            return refuse(format_args!("it is already registered as `{other}`"));
        } else if let Some(other) = self.types.get(name) {
            return refuse(format_args!("that is the name of `{}`", other.type_name));
        } else if let Some(renamed) = self.renames.new_name(name) {
            self.check_reuse(renamed, name)?;
        }
        self.add_unchecked::<T>(name, stored, value);
        Ok(())
    }

    pub fn add_unchecked<T: 'static>(&mut self, name: &str, stored: StoredAs, value: V) {
        self.types.insert(name.into(), NamedType { id: TypeId::of::<T>(), type_name: type_name::<T>(), stored, value });
    }

    /// Declares that the registered `name` was once called `old_name`.
    pub fn alias(&mut self, name: &str, old_name: &str) -> Result<()> {
        if !self.types.contains_key(name) {
            let names = name_list(self.iter().map(|(name, ..)| name));
            let message =
                format_args!("no type is registered as `{name}`, so it cannot have an alias; there are: {names}");
            return Err(Error::new(ErrorKind::Missing, message));
        } else if name != old_name && self.types.contains_key(old_name) {
            self.check_reuse(name, old_name)?;
        }
        self.renames.alias(name, old_name)
    }

    /// Fails if `name` is a resource, whose `old_name` is about to be in use again. An archive is
    /// taken to be from before a rename if it lacks the new name, and a world may lack a resource.
    fn check_reuse(&self, name: &str, old_name: &str) -> Result<()> {
        if !self.types.get(name).is_some_and(|renamed| renamed.stored.is_resource) {
            return Ok(());
        }
        let message = format_args!(
            "`{old_name}` cannot be both a registered name and an alias of the resource `{name}`, because a world \
             saved without that resource could not be told from one saved before the rename; use another name"
        );
        Err(Error::new(ErrorKind::Misuse, message))
    }

    /// Lists the types in order of name, so that archives do not depend on the order of registration.
    pub fn iter(&self) -> impl Iterator<Item = (&str, TypeId, &V)> + Clone {
        self.types.iter().map(|(name, named)| (&**name, named.id, &named.value))
    }

    /// Sets `sources` to the index of the member that each type is loaded from, in the order of
    /// [`iter`](Self::iter). Returns the members that are carried. It reports and fails as [`assign`](Self::assign)
    /// does, but allocates nothing for a world that this registry saved.
    pub fn find_sources(
        &self,
        archive: &Archive<'_>,
        stored: &CheckedTable,
        sources: &mut Vec<Option<usize>>,
        report: &mut Report,
    ) -> Result<Vec<usize>> {
        let members = &stored.table.members;
        sources.clear();
        sources.extend(self.types.keys().map(|name| stored.find(name)));
        let found = sources.iter().flatten().count() + usize::from(stored.find(Table::UNSAVED).is_some());
        let mut missing = self.types.keys().zip(&*sources).filter(|(_, source)| source.is_none());
        if found == members.len() && !missing.any(|(name, _)| self.renames.is_aliased(name)) {
            return Ok(Vec::new());
        }
        let (mut loaded, mut carried) = (BTreeMap::new(), Vec::new());
        for (index, fate) in self.assign(archive, members, report)?.into_iter().enumerate() {
            match fate {
                Fate::Load(name, _) => drop(loaded.insert(name, index)),
                Fate::Carry => carried.push(index),
                Fate::Drop => {}
            }
        }
        sources.clear();
        sources.extend(self.types.keys().map(|name| loaded.get(&**name).copied()));
        Ok(carried)
    }

    /// Decides the fate of each member. It reports those that are dropped, and each registered type
    /// that may have been renamed without an alias; under `Policy::Strict` it fails on such a type.
    pub fn assign(&self, archive: &Archive<'_>, members: &[Member], report: &mut Report) -> Result<Vec<Fate<'_, V>>> {
        let stored = BTreeSet::from_iter(members.iter().map(|member| &*member.name));
        let renamed = self.renames.resolve(&|name| stored.contains(name), &|name| self.types.contains_key(name))?;
        let (mut fates, mut found) = (Vec::with_capacity(members.len()), BTreeSet::new());
        for member in members {
            let name = renamed.get(&*member.name).copied().unwrap_or(&member.name);
            fates.push(match self.types.get_key_value(name) {
                Some((name, named)) => {
                    found.insert(&**name);
                    Fate::Load(name, &named.value)
                }
                None if member.name == Table::UNSAVED => Fate::Drop,
                None if self.renames.is_removed(name) => {
                    report.changes.push(manager_change(name, Action::Removed, false));
                    Fate::Drop
                }
                None => Fate::Carry,
            });
        }

        let is_missing = |name: &str| !found.contains(name) && !name.starts_with(RESERVED);
        let missing =
            Vec::from_iter(self.types.iter().filter(|(name, _)| is_missing(name) && !self.renames.is_added(name)));
        if missing.is_empty() {
            return Ok(fates);
        }
        // A column is never an earlier form of a resource, nor a resource of a column.
        let (mut columns, mut resources) = (Suspects::new(), Suspects::new());
        for (member, fate) in members.iter().zip(&fates) {
            if matches!(fate, Fate::Carry) && !self.renames.is_aliased(&member.name) {
                match &member.runs {
                    Some(runs) if runs.iter().all(|run| run.first.is_none()) => {}
                    Some(_) => columns.add(archive.manager(&member.name)?),
                    None => resources.add(archive.manager(&member.name)?),
                }
            }
        }
        let policy = archive.manager(Table::NAME)?.policy();
        for (name, NamedType { stored, .. }) in missing {
            let suspects = if stored.is_resource { &mut resources } else { &mut columns };
            suspects.check(name, stored.shape, &|name| archive.manager(name), policy, report)?;
        }
        Ok(fates)
    }
}

impl<V> Default for Names<V> {
    fn default() -> Self {
        Names { types: BTreeMap::new(), renames: Renames::new() }
    }
}

impl<V> fmt::Debug for Names<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.types.iter().map(|(name, named)| (name, named.type_name))).finish()
    }
}
