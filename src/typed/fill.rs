//! Lets code that knows no types call a default or a hook.

use std::any::TypeId;
use std::mem::MaybeUninit;

use super::read::Reader;
use super::relayout::Relayout;
use crate::context::Context;
use crate::error::{Error, Result};

/// Writes values of one type, such as its default.
pub type Maker = fn(Fill<'_>) -> Result<Filled>;

/// A request for values of one type.
//
// Invariant: `to` is room for `count` aligned values of the type `id`, `stride` bytes apart.
pub struct Fill<'a> {
    to: *mut u8,
    stride: usize,
    count: usize,
    id: TypeId,
    input: MakerInput<'a>,
}

/// What a default or a hook is given.
#[derive(Clone, Copy)]
pub(crate) struct MakerInput<'a> {
    pub reader: &'a Reader<'a>,
    /// The length of a new column.
    pub rows: usize,
    /// The first of the stored values, and the bytes from each to the next, for [`fill_stored`].
    pub stored: Option<(*const u8, usize)>,
}

/// Proof that a [`Fill`] was answered.
pub struct Filled(());

impl<'a> MakerInput<'a> {
    pub fn new(reader: &'a Reader<'a>) -> Self {
        MakerInput { reader, rows: 0, stored: None }
    }

    /// Has `maker` make one value.
    #[inline]
    pub fn make<T: 'static>(self, maker: impl FnOnce(Fill<'_>) -> Result<Filled>) -> Result<T> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: there is room for one `T`.
        unsafe { self.fill(maker, TypeId::of::<T>(), value.as_mut_ptr().cast(), 0, 1)? };
        // SAFETY: a maker gets its `Filled` by writing the value.
        Ok(unsafe { value.assume_init() })
    }

    /// Has `maker` write many values. After an error, none is left.
    ///
    /// # Safety
    /// The invariant of [`Fill`]. If `maker` is [`fill_stored`], `stored` gives `count` valid
    /// archived values of its type.
    #[inline]
    pub unsafe fn fill(
        self,
        maker: impl FnOnce(Fill<'_>) -> Result<Filled>,
        id: TypeId,
        to: *mut u8,
        stride: usize,
        count: usize,
    ) -> Result<Filled> {
        maker(Fill { to, stride, count, id, input: self })
    }
}

impl<'a> Fill<'a> {
    /// Answers by calling `make` once for each value.
    #[inline]
    pub fn with<T: 'static>(self, mut make: impl FnMut(&Context<'_>) -> Result<T>) -> Result<Filled> {
        assert!(self.id == TypeId::of::<T>());
        let context = self.input.reader.context();
        let (mut to, mut left) = (self.to, self.count);
        // Written plainly, as this loop is compiled unoptimised in a dev build.
        while left > 0 {
            match make(context) {
                // SAFETY: the invariant, and the assertion that `T` is the type.
                Ok(value) => unsafe { to.cast::<T>().write(value) },
                Err(error) => {
                    // SAFETY: that many were written just above.
                    unsafe { self.unwind(self.count - left, drop_at::<T>) };
                    return Err(error.in_user_code());
                }
            }
            (to, left) = (to.wrapping_add(self.stride), left - 1);
        }
        Ok(Filled(()))
    }

    /// # Safety
    /// The first `written` values are, and `drop` is for their type.
    #[cold]
    unsafe fn unwind(&self, written: usize, drop: unsafe fn(*mut u8)) {
        // SAFETY: the caller's contract.
        (0..written).for_each(|index| unsafe { drop(self.to.add(index * self.stride)) });
    }

    /// Answers with a new column, whose elements come from `element`.
    pub fn column<C: FromIterator<C::Item> + IntoIterator, T: 'static>(
        self,
        wrap: fn(C) -> T,
        mut element: impl FnMut(&Context<'_>) -> Result<C::Item>,
    ) -> Result<Filled> {
        let MakerInput { reader, rows, .. } = self.input;
        self.with(|context| {
            let mut column = reader.allocate(rows)?;
            for _ in 0..rows {
                column.push(element(context)?);
            }
            Ok(wrap(C::from_iter(column)))
        })
    }

    /// The default of a type, or a refusal if it has none.
    pub fn default_of<T: 'static>(make: Option<fn() -> T>) -> Result<T> {
        make.map(|make| make()).ok_or_else(|| {
            let name = std::any::type_name::<T>();
            Error::refusal(format_args!("`{name}` has no default; write `#[relayout(default = …)]`"))
        })
    }
}

pub(crate) fn fill_default<T: Relayout>(fill: Fill<'_>) -> Result<Filled> {
    fill.with(|_| Fill::default_of(T::__default()))
}

pub(crate) fn fill_stored<T: Relayout>(fill: Fill<'_>) -> Result<Filled> {
    let (reader, (mut next, stride)) = (fill.input.reader, fill.input.stored.expect("the caller gives stored values"));
    fill.with(|_| {
        // SAFETY: the contract of `MakerInput::fill`, and `with` calls this once for each value.
        let stored = unsafe { &*next.cast() };
        next = next.wrapping_add(stride);
        T::__read(stored, reader)
    })
}

/// # Safety
/// That of `drop_in_place`, for a `T`.
pub(crate) unsafe fn drop_at<T>(value: *mut u8) {
    // SAFETY: the caller's contract.
    unsafe { value.cast::<T>().drop_in_place() };
}
