//! What a writer takes as a manager.

use super::{Slice, SliceMut};
use crate::error::Result;
use crate::typed::{Relayout, Serializer, Shape};

/// A value that can be saved as a manager: any [`Relayout`] type, or a slice of one. A [`Slice`] and a
/// [`SliceMut`] count as slices.
///
/// A slice gives the same bytes as a `Vec` of its rows, and is loaded or viewed as one. You cannot implement this
/// trait. For another crate's type, use [`Adapted`](crate::Adapted).
///
/// ```
/// let scores = [900u32, 750, 20];
/// let bytes = relayout::to_bytes(&scores[..2])?;
/// assert_eq!(relayout::from_bytes::<Vec<u32>>(&bytes)?, [900, 750]);
/// # Ok::<(), relayout::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "relayout cannot store `{Self}`",
    label = "not `Relayout`, nor a slice of a type that is",
    note = "if the type is yours, add `#[derive(Relayout)]` to it",
    note = "otherwise wrap the value in `relayout::Adapted` to store it through an adapter"
)]
pub trait Storable: Sealed {}

impl<T: Relayout> Storable for T {}

impl<T: Relayout> Storable for [T] {}

impl<T: Relayout> Storable for Slice<'_, T> {}

impl<T: Relayout> Storable for SliceMut<T> {}

/// The names have a prefix so that they never clash with a user's methods.
pub trait Sealed {
    const __ROOT_SHAPE: &'static Shape;

    /// Writes the whole blob, and returns what loading it costs against the memory limit.
    fn __write_root(&self, out: Serializer<'_>) -> Result<u64>;
}

impl<T: Relayout> Sealed for T {
    const __ROOT_SHAPE: &'static Shape = T::SHAPE;

    #[inline]
    fn __write_root(&self, out: Serializer<'_>) -> Result<u64> {
        out.root(self)
    }
}

macro_rules! stored_as_list {
    ($($rows:ty),*) => {$(
        impl<T: Relayout> Sealed for $rows {
            const __ROOT_SHAPE: &'static Shape = Vec::<T>::SHAPE;

            fn __write_root(&self, out: Serializer<'_>) -> Result<u64> {
                out.root_of_slices::<T>(&[self])
            }
        }
    )*};
}

stored_as_list!([T], Slice<'_, T>, SliceMut<T>);
