//! Keeps the buffers of a registry between calls.

use std::fmt;
use std::sync::{Mutex, PoisonError};

/// Buffers that one call after another works in. A call that finds them in use makes its own, so none waits for
/// another, and a hook may call the registry again. A clone starts with none.
pub(super) struct Spare<T>(Mutex<Option<Box<T>>>);

impl<T: Default> Spare<T> {
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut buffers = lock().take().unwrap_or_default();
        let result = work(&mut buffers);
        *lock() = Some(buffers);
        result
    }
}

impl<T> Default for Spare<T> {
    fn default() -> Self {
        Spare(Mutex::new(None))
    }
}

impl<T> Clone for Spare<T> {
    fn clone(&self) -> Self {
        Spare::default()
    }
}

impl<T> fmt::Debug for Spare<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
