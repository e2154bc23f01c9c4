//! The types of a registry, by their stored names.

use std::any::{TypeId, type_name};
use std::collections::BTreeMap;
use std::fmt;

use crate::error::{Error, ErrorKind, Result};

/// The registered types by name, with a `V` for each. No type has two names.
#[derive(Clone)]
pub(super) struct Names<V>(BTreeMap<Box<str>, (TypeId, &'static str, V)>);

impl<V> Names<V> {
    /// Adds one of the user's types. Fails if the name is reserved, or the name or the type is taken.
    pub fn add<T: 'static>(&mut self, name: &str, value: V) -> Result<()> {
        let refuse = |why: fmt::Arguments<'_>| {
            let message = format_args!("cannot register `{}` as `{name}`: {why}", type_name::<T>());
            Err(Error::new(ErrorKind::Misuse, message))
        };
        if name.starts_with("relayout.") {
            return refuse(format_args!("names that start with `relayout.` are reserved"));
        } else if let Some((other, _)) = self.0.iter().find(|(_, (id, ..))| *id == TypeId::of::<T>()) {
            return refuse(format_args!("it is already registered as `{other}`"));
        } else if let Some((_, other, _)) = self.0.get(name) {
            return refuse(format_args!("that is the name of `{other}`"));
        }
        self.add_unchecked::<T>(name, value);
        Ok(())
    }

    pub fn add_unchecked<T: 'static>(&mut self, name: &str, value: V) {
        self.0.insert(name.into(), (TypeId::of::<T>(), type_name::<T>(), value));
    }

    pub fn get(&self, name: &str) -> Option<&V> {
        self.0.get(name).map(|(.., value)| value)
    }

    /// Lists the types in order of name, so that archives do not depend on the order of registration.
    pub fn iter(&self) -> impl Iterator<Item = (&str, TypeId, &V)> {
        self.0.iter().map(|(name, (id, _, value))| (&**name, *id, value))
    }
}

impl<V> Default for Names<V> {
    fn default() -> Self {
        Names(BTreeMap::new())
    }
}

impl<V> fmt::Debug for Names<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.0.iter().map(|(name, (_, type_name, _))| (name, type_name))).finish()
    }
}
