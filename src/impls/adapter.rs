//! Storing a type that cannot derive, as another type that can.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::ptr;

use super::prelude::*;
use crate::context::Context;
use crate::error::Remedy;
use crate::stack::with_room;
use crate::typed::stack_to_move;

/// Stores a `T` as another type, for `#[relayout(with = Adapter)]`.
///
/// The stored type evolves by the usual rules. Adapters nest in `Option`, `Box`, arrays, tuples,
/// lists, sets and maps: `with = Vec<Option<A>>`, `with = HashMap<AsIs, A>`.
///
/// ```
/// use relayout::{Adapter, Context, Relayout, Result};
/// use std::ffi::CString;
///
/// struct CBytes;
///
/// impl Adapter<CString> for CBytes {
///     type Stored = Vec<u8>;
///
///     fn store(text: &CString, _: &Context) -> Result<Vec<u8>> {
///         Ok(text.as_bytes().to_vec())
///     }
///
///     fn load(bytes: Vec<u8>, _: &Context) -> Result<CString> {
///         CString::new(bytes).map_err(relayout::Error::custom)
///     }
/// }
///
/// #[derive(Relayout, PartialEq, Debug)]
/// struct Shader {
///     #[relayout(with = Vec<CBytes>)]
///     uniforms: Vec<CString>,
/// }
///
/// let shader = Shader { uniforms: vec![c"tint".into()] };
/// assert_eq!(relayout::from_bytes::<Shader>(&relayout::to_bytes(&shader)?)?, shader);
/// # Ok::<(), relayout::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an adapter for `{T}`",
    note = "implement `relayout::Adapter<{T}>` for it, or nest it as the field's type is nested: `with = Vec<Option<A>>`"
)]
pub trait Adapter<T>: 'static {
    /// What is stored in place of a `T`.
    type Stored: Relayout;

    /// Saves a value without making a `Stored` of it first. The derive sets this for `remote`.
    #[doc(hidden)]
    const __WRITE: Option<DirectWrite<T, Self::Stored>> = None;

    /// Converts a value for saving. For a key of a set or map it runs twice, and must agree.
    fn store(value: &T, context: &Context<'_>) -> Result<Self::Stored>;

    /// Converts a loaded value back.
    fn load(stored: Self::Stored, context: &Context<'_>) -> Result<T>;
}

/// A function that writes a `T` in the stored form of an `S`.
pub struct DirectWrite<T, S>(WriteFn<T>, PhantomData<fn(S) -> S>);

/// The signature of [`Relayout::__write`].
pub type WriteFn<T> = unsafe fn(&T, *mut u8, &mut Serializer<'_>) -> Result<()>;

impl<T, S> DirectWrite<T, S> {
    /// Wraps the function.
    ///
    /// # Safety
    /// `write` must ask no more of its caller than `S::__write` does, and must uphold all that it does.
    pub const unsafe fn new(write: WriteFn<T>) -> Self {
        DirectWrite(write, PhantomData)
    }
}

/// The adapter that changes nothing, for the parts of a nested adapter that need none.
#[derive(Debug)]
pub enum AsIs {}

impl<T: Relayout + Clone> Adapter<T> for AsIs {
    type Stored = T;

    fn store(value: &T, _: &Context<'_>) -> Result<T> {
        Ok(value.clone())
    }

    fn load(stored: T, _: &Context<'_>) -> Result<T> {
        Ok(stored)
    }
}

impl<T, A: Adapter<T>> Adapter<Option<T>> for Option<A> {
    type Stored = Option<A::Stored>;

    fn store(value: &Option<T>, context: &Context<'_>) -> Result<Self::Stored> {
        value.as_ref().map(|value| A::store(value, context)).transpose()
    }

    fn load(stored: Self::Stored, context: &Context<'_>) -> Result<Option<T>> {
        stored.map(|stored| A::load(stored, context)).transpose()
    }
}

impl<T, A: Adapter<T>> Adapter<Box<T>> for Box<A> {
    type Stored = Box<A::Stored>;

    fn store(value: &Box<T>, context: &Context<'_>) -> Result<Self::Stored> {
        moving::<(T, A::Stored), _>(|| A::store(value, context).map(Box::new))
    }

    fn load(stored: Self::Stored, context: &Context<'_>) -> Result<Box<T>> {
        moving::<(T, A::Stored), _>(|| A::load(*stored, context).map(Box::new))
    }
}

impl<T, A: Adapter<T>, const N: usize> Adapter<[T; N]> for [A; N] {
    type Stored = [A::Stored; N];

    fn store(value: &[T; N], context: &Context<'_>) -> Result<Self::Stored> {
        each(value, |value| A::store(value, context)).map(into_array)
    }

    fn load(stored: Self::Stored, context: &Context<'_>) -> Result<[T; N]> {
        in_part(context, "[]", || each(stored, |stored| A::load(stored, context))).map(into_array)
    }
}

fn into_array<T, const N: usize>(elements: Vec<T>) -> [T; N] {
    elements.try_into().ok().expect("made from an array of this length")
}

/// Runs `work`, which moves values of `T` that lie behind a pointer, on a stack that is large enough.
#[inline(always)]
fn moving<T, R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    with_room(const { stack_to_move(size_of::<T>()).saturating_mul(2) }, work)?
}

/// Converts each item of a collection. An error names the row.
fn each<A, B, C: FromIterator<B>>(from: impl IntoIterator<Item = A>, convert: impl Fn(A) -> Result<B>) -> Result<C> {
    moving::<(A, B), _>(|| {
        from.into_iter().enumerate().map(|(row, value)| convert(value).map_err(|error| error.in_row(row))).collect()
    })
}

fn under(field: &'static str) -> impl Fn(Error) -> Error {
    move |error| error.in_field(field)
}

fn entry<K, V>(key: Result<K>, value: impl FnOnce() -> Result<V>) -> Result<(K, V)> {
    Ok((key.map_err(under("key"))?, value().map_err(under("value"))?))
}

fn load_entry<K, V, A: Adapter<K>, B: Adapter<V>>(
    key: A::Stored,
    value: B::Stored,
    context: &Context<'_>,
) -> Result<(K, V)> {
    entry(in_part(context, ".key", || A::load(key, context)), || in_part(context, ".value", || B::load(value, context)))
}

/// Loads the part of an adapted value that `step` leads to, so that a loss in it gets its whole path.
#[cfg_attr(not(feature = "serde"), expect(unused_variables, reason = "only the `Serde` adapter reports losses"))]
fn in_part<R>(context: &Context<'_>, step: &str, load: impl FnOnce() -> R) -> R {
    #[cfg(feature = "serde")]
    let load = || crate::upgrade::document::LossSink::in_part(context, step, load);
    load()
}

macro_rules! tuples {
    ($($($type:ident $adapter:ident $index:tt),+;)*) => {$(
        impl<$($type, $adapter: Adapter<$type>),+> Adapter<($($type,)+)> for ($($adapter,)+) {
            type Stored = ($($adapter::Stored,)+);

            fn store(value: &($($type,)+), context: &Context<'_>) -> Result<Self::Stored> {
                Ok(($($adapter::store(&value.$index, context).map_err(under(stringify!($index)))?,)+))
            }

            fn load(stored: Self::Stored, context: &Context<'_>) -> Result<($($type,)+)> {
                Ok(($(in_part(context, concat!(".", $index), || $adapter::load(stored.$index, context)).map_err(under(stringify!($index)))?,)+))
            }
        }
    )*};
}

tuples! {
    T0 A0 0, T1 A1 1;
    T0 A0 0, T1 A1 1, T2 A2 2;
    T0 A0 0, T1 A1 1, T2 A2 2, T3 A3 3;
}

/// Implements `Adapter` for a collection, by converting each item. Either direction fails if two keys become equal.
macro_rules! collection {
    ([$($generics:tt)*] $adapter:ty, $type:ty, $stored:ty, |$item:pat_param, $context:ident| $store:expr, $load:expr) => {
        impl<$($generics)*> Adapter<$type> for $adapter {
            type Stored = $stored;

            fn store(value: &$type, $context: &Context<'_>) -> Result<$stored> {
                let stored: $stored = each(value, |$item| $store)?;
                same_len(value.len(), stored.len()).map(|()| stored)
            }

            fn load(stored: $stored, $context: &Context<'_>) -> Result<$type> {
                let len = stored.len();
                let value: $type = in_part($context, "[]", || each(stored, |$item| $load))?;
                same_len(len, value.len()).map(|()| value)
            }
        }
    };
}

fn same_len(before: usize, after: usize) -> Result<()> {
    if before == after { Ok(()) } else { Err(Error::custom("the adapter made two keys equal")) }
}

collection!([T, A: Adapter<T>] Vec<A>, Vec<T>, Vec<A::Stored>,
    |item, context| A::store(item, context), A::load(item, context));
collection!([T, A: Adapter<T>] VecDeque<A>, VecDeque<T>, Vec<A::Stored>,
    |item, context| A::store(item, context), A::load(item, context));
collection!([K: Ord, A: Adapter<K, Stored: Ord>]
    BTreeSet<A>, BTreeSet<K>, BTreeSet<A::Stored>, |key, context| A::store(key, context), A::load(key, context));
collection!([K: Hash + Eq, S: BuildHasher + Default, A: Adapter<K, Stored: Hash + Eq>]
    HashSet<A>, HashSet<K, S>, HashSet<A::Stored>, |key, context| A::store(key, context), A::load(key, context));
collection!([K: Ord, T, A: Adapter<K, Stored: Ord>, B: Adapter<T>]
    BTreeMap<A, B>, BTreeMap<K, T>, BTreeMap<A::Stored, B::Stored>,
    |(key, value), context| entry(A::store(key, context), || B::store(value, context)),
    load_entry::<K, T, A, B>(key, value, context));
collection!([K: Hash + Eq, T, S: BuildHasher + Default, A: Adapter<K, Stored: Hash + Eq>, B: Adapter<T>]
    HashMap<A, B>, HashMap<K, T, S>, HashMap<A::Stored, B::Stored>,
    |(key, value), context| entry(A::store(key, context), || B::store(value, context)),
    load_entry::<K, T, A, B>(key, value, context));

/// A `T` that is stored through the adapter `A`. The derive sees an adapted field as one of these.
#[repr(transparent)]
pub struct With<T, A>(pub T, PhantomData<fn() -> A>);

impl<T, A> With<T, A> {
    /// Wraps a value.
    #[inline]
    pub fn new(value: T) -> Self {
        With(value, PhantomData)
    }

    /// Views a reference to a value as a reference to its wrapper.
    #[inline]
    pub fn from_ref(value: &T) -> &Self {
        // SAFETY: `With` is `repr(transparent)` over `T` and has no invariant of its own, so a valid `T` is a valid
        // `With`. The result keeps the lifetime of `value`.
        unsafe { &*ptr::from_ref(value).cast() }
    }
}

/// Marks the error of an adapter's `load`. A field's hook may still answer a value that `try_from` rejected.
#[cold]
fn load_failed(error: Error) -> Error {
    if error.remedy() == Remedy::Hook { error } else { error.in_user_code() }
}

// SAFETY: the archived type and the stored layout are those of `A::Stored`, whose impl writes, checks and compares
// every stored byte. The adapter only converts values, and never sees the serializer.
unsafe impl<T: 'static, A: Adapter<T>> Relayout for With<T, A> {
    type Archived = <A::Stored as Relayout>::Archived;
    const SHAPE: &'static Shape = &Shape::via::<Self>(A::Stored::SHAPE).fallible();

    #[inline]
    unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
        if let Some(DirectWrite(write, _)) = A::__WRITE {
            // SAFETY: whoever made the `DirectWrite` promised that it acts as `A::Stored::__write`, and the caller
            // provides a slot for that type's stored form.
            return unsafe { write(&this.0, slot, out) };
        }
        let stored = A::store(&this.0, out.context()).map_err(Error::in_user_code)?;
        // SAFETY: `A::Stored` has the same archived type and layout as `Self`, so the caller's slot suits it too.
        unsafe { A::Stored::__write(&stored, slot, out) }
    }

    #[inline]
    unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
        // SAFETY: `A::Stored` has the same archived type as `Self`, so the caller's `at` suits it too.
        unsafe { A::Stored::__check(at, validator) }
    }

    #[inline]
    fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
        A::load(A::Stored::__read(stored, reader)?, reader.context()).map(With::new).map_err(load_failed)
    }

    fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
        A::Stored::__compare(a, b)
    }

    unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
        // SAFETY: the caller promises a step that was planned for `Self`, whose shape holds one `A::Stored`.
        let stored = unsafe { old.inner()? };
        let load = |context: &Context<'_>| A::load(stored, context).map(With::new).map_err(load_failed);
        #[cfg(feature = "serde")]
        return old.adapt(load);
        #[cfg(not(feature = "serde"))]
        load(old.context())
    }

    fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
        A::Stored::__visit(&A::store(&this.0, walk.context())?, walk)
    }
}
