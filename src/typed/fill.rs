//! Lets code that is not generic, such as a plan, call a default or a hook that makes values of some type.

use std::any::TypeId;
use std::mem::MaybeUninit;

use super::frames::stack_to_move;
use super::read::Reader;
use super::relayout::Relayout;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::stack::Pass;

/// A function that writes values of one type, such as copies of its default.
pub type Maker = fn(Fill<'_>) -> Result<Filled>;

/// A request for values of one type.
//
// Invariant: `to` is writable room for `count` aligned values of the type `id`, `stride` bytes apart. The places do
// not overlap.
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
    /// The address of the first stored value, and the distance in bytes from each to the next. Only [`fill_stored`]
    /// uses it, and it may be set only for a call to [`fill`](MakerInput::fill).
    pub stored: Option<(*const u8, usize)>,
}

/// Proof that a [`Fill`] was answered. Only [`Fill::with`] makes one, after it has written every value.
pub struct Filled(());

impl<'a> MakerInput<'a> {
    pub fn new(reader: &'a Reader<'a>) -> Self {
        MakerInput { reader, rows: 0, stored: None }
    }

    /// Has `maker` make one value.
    #[inline]
    pub fn make<T: 'static>(self, maker: impl FnOnce(Fill<'_>) -> Result<Filled>) -> Result<T> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: `value` is aligned, writable room for one `T`, and the id is that of `T`. Callers of this
        // function leave `stored` unset, so `fill_stored` would panic before it read anything.
        unsafe { self.fill(maker, TypeId::of::<T>(), value.as_mut_ptr().cast(), 0, 1)? };
        // SAFETY: the maker returned a `Filled`. It can get one only by passing its `Fill` to `Fill::with`, which
        // has then written a `T` to `value`.
        Ok(unsafe { value.assume_init() })
    }

    /// Has `maker` write `count` values. After an error, those that were written have been dropped.
    ///
    /// # Safety
    /// `to` must be writable room for `count` aligned values of the type `id`, `stride` bytes apart and not
    /// overlapping. If `maker` is [`fill_stored`], `self.stored` must give `count` valid archived values of that
    /// type.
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
        // The loop uses no iterator, because a dev build compiles it unoptimised in the user's crate.
        while left > 0 {
            match make(context) {
                // SAFETY: `to` has moved on fewer than `count` times, so by the invariant it is aligned room for a
                // value of the type `id`. The assertion shows that this type is `T`.
                Ok(value) => unsafe { to.cast::<T>().write(value) },
                Err(error) => {
                    // SAFETY: the earlier turns of the loop wrote that many values of `T`, and nothing else owns
                    // them.
                    unsafe { self.unwind(self.count - left, drop_at::<T>) };
                    return Err(error.in_user_code());
                }
            }
            (to, left) = (to.wrapping_add(self.stride), left - 1);
        }
        Ok(Filled(()))
    }

    /// # Safety
    /// The first `written` places must hold values that nothing else will use or drop, and `drop` must be the
    /// function that drops their type.
    #[cold]
    unsafe fn unwind(&self, written: usize, drop: unsafe fn(*mut u8)) {
        // SAFETY: `index` is less than `written`, so the offset is that of a place which, as the caller promises,
        // holds a value that `drop` may drop. Each place is visited once.
        (0..written).for_each(|index| unsafe { drop(self.to.add(index * self.stride)) });
    }

    /// Answers with a new column: a list that is as long as its sibling, and whose elements come from `element`.
    pub fn column<C: FromIterator<C::Item> + IntoIterator, T: 'static>(
        self,
        wrap: fn(C) -> T,
        mut element: impl FnMut(&Context<'_>) -> Result<C::Item>,
    ) -> Result<Filled> {
        let MakerInput { reader, rows, .. } = self.input;
        self.with(|context| {
            reader.room().descend(const { stack_to_move(size_of::<C::Item>()) }, |_| {
                let mut column = reader.allocate(rows)?;
                for _ in 0..rows {
                    column.push(element(context)?);
                }
                Ok(wrap(C::from_iter(column)))
            })
        })
    }

    /// Returns the default of a type, or a refusal if it has none.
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
        // SAFETY: the caller of `MakerInput::fill` promises `count` valid archived values of the requested type,
        // `stride` bytes apart. `with` checks that this type is `T`, and calls this at most `count` times.
        let stored = unsafe { &*next.cast() };
        next = next.wrapping_add(stride);
        T::__read(stored, reader)
    })
}

/// # Safety
/// `value` must point to an aligned, valid `T` that nothing will use or drop afterwards.
pub(crate) unsafe fn drop_at<T>(value: *mut u8) {
    // SAFETY: the caller promises an aligned, valid `T` that is not used again, as `drop_in_place` needs.
    unsafe { value.cast::<T>().drop_in_place() };
}
