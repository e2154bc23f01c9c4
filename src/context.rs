//! Values that the caller lends to hooks and adapters.

use std::any::{Any, type_name};
use std::fmt;

use crate::error::{Error, Result};

/// The values lent by [`Archive::context`](crate::Archive::context) or
/// [`Writer::context`](crate::Writer::context), looked up by type.
///
/// They are shared references, so put what a hook must change behind a lock or an atomic.
#[derive(Clone, Default)]
pub struct Context<'a> {
    lent: Vec<&'a (dyn Any + Sync)>,
}

impl<'a> Context<'a> {
    /// Returns the value of type `T` that was lent last. If there is none, it fails with an error that names
    /// `T`.
    pub fn get<T: Any>(&self) -> Result<&'a T> {
        self.find().ok_or_else(|| {
            Error::custom(format_args!("the context holds no `{}`; lend one with `.context(&value)`", type_name::<T>()))
        })
    }

    /// Lends one more value. Use this to build the context for a function that takes one as an argument.
    #[must_use]
    pub fn with<T: Any + Sync>(mut self, value: &'a T) -> Context<'a> {
        self.lend(value);
        self
    }

    pub(crate) fn find<T: Any>(&self) -> Option<&'a T> {
        self.lent.iter().rev().find_map(|&value| (value as &dyn Any).downcast_ref())
    }

    pub(crate) fn lend(&mut self, value: &'a (dyn Any + Sync)) {
        self.lent.push(value);
    }
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("values", &self.lent.len()).finish()
    }
}
