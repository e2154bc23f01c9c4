//! A value together with its adapter, so that another crate's type can be a whole manager.

use std::ops::{Deref, DerefMut};
use std::{fmt, slice};

use super::adapter::With;

/// A `T` that is stored through the [`Adapter`](crate::Adapter) `A`. It does for a whole manager what
/// `#[relayout(with = A)]` does for a field.
///
/// It is [`Relayout`](crate::Relayout) and has the digest of the adapter's stored type, so any call that saves, loads
/// or views a manager takes it. Wrapping a borrowed value copies nothing.
///
/// ```
/// use relayout::{Adapted, Adapter, Context, Result};
/// use std::cmp::Ordering;
///
/// struct Sign;
///
/// impl Adapter<Ordering> for Sign {
///     type Stored = i8;
///
///     fn store(order: &Ordering, _: &Context) -> Result<i8> {
///         Ok(*order as i8)
///     }
///
///     fn load(sign: i8, _: &Context) -> Result<Ordering> {
///         Ok(sign.cmp(&0))
///     }
/// }
///
/// let bytes = relayout::to_bytes(Adapted::<_, Sign>::from_ref(&Ordering::Less))?;
/// let loaded: Adapted<Ordering, Sign> = relayout::from_bytes(&bytes)?;
/// assert_eq!(loaded.into_inner(), Ordering::Less);
/// # Ok::<(), relayout::Error>(())
/// ```
#[repr(transparent)]
pub struct Adapted<T, A>(pub(super) With<T, A>);

impl<T, A> Adapted<T, A> {
    /// Wraps a value that you own, as for a [`Registry`](crate::Registry).
    pub fn new(value: T) -> Self {
        Adapted(With::new(value))
    }

    /// Wraps a value where it is, to save it.
    pub fn from_ref(value: &T) -> &Self {
        &Self::from_slice(slice::from_ref(value))[0]
    }

    /// Wraps each value of a slice where it is. Saving the result converts one value at a time, where the adapter
    /// `Vec<A>` would first make a converted copy of the whole list. Load it as an `Adapted<Vec<T>, Vec<A>>`.
    pub fn from_slice(values: &[T]) -> &[Self] {
        // SAFETY: `Adapted` is transparent over `With`, which is transparent over `T`, and neither asks more of its
        // value than `T` does. So the same memory holds as many valid values of `Self`. The result borrows `values`.
        unsafe { slice::from_raw_parts(values.as_ptr().cast(), values.len()) }
    }

    /// Takes the value out.
    pub fn into_inner(self) -> T {
        self.0.0
    }
}

impl<T, A> Deref for Adapted<T, A> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.0
    }
}

impl<T, A> DerefMut for Adapted<T, A> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0.0
    }
}

impl<T: Default, A> Default for Adapted<T, A> {
    fn default() -> Self {
        Adapted::new(T::default())
    }
}

impl<T: fmt::Debug, A> fmt::Debug for Adapted<T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
