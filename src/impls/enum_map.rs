//! enum-map's `EnumMap`, stored as a struct with a field for each variant of its key.
//!
//! So the rules for fields make its values follow the names of the variants, and the schema holds those names
//! once. A key that is a `bool` or a `u8` has no names, and its map is stored as an array.

use std::fmt::Debug;
use std::marker::PhantomData;

use enum_map::{Array, Enum, EnumMap};

use super::prelude::*;
use crate::typed::{Fill, Form};

/// The size of the table of fields that most keys need, and of the largest. A constant's length cannot
/// depend on a type parameter, so each map takes the start of a table of one of these sizes.
const FEW: usize = 32;
const MOST: usize = 1024;

/// The constants that describe an `EnumMap<K, T>`.
struct Layout<K, T>(PhantomData<(K, T)>);

impl<K: Enum + Relayout, T: Relayout> Layout<K, T> {
    const LEN: usize = <K::Array<T> as Array>::LENGTH;
    const IS_ARRAY: bool = matches!(K::SHAPE.form, Form::Leaf(_));
    const FEW_FIELDS: &'static [Field] = &Self::table::<FEW>();
    const MOST_FIELDS: &'static [Field] = &Self::table::<MOST>();

    /// A field for each variant, as far as `N` goes, and then unused entries.
    const fn table<const N: usize>() -> [Field; N] {
        let mut fields = [const { Field::new("", <()>::SHAPE, 0) }; N];
        let mut index = 0;
        while index < N && index < K::__VARIANTS.len() {
            let Variant { name, aliases, fields: held, .. } = K::__VARIANTS[index];
            assert!(held.is_empty(), "relayout: the variants of an `EnumMap`'s key must have no fields");
            fields[index] = Field::new(name, T::SHAPE, index * size_of::<T>()).aliases(aliases, false);
            index += 1;
        }
        fields
    }

    const fn fields() -> &'static [Field] {
        assert!(
            K::__VARIANTS.len() == Self::LEN && Self::LEN <= MOST,
            "relayout: the key of an `EnumMap` must be `bool`, `u8`, or an enum of at most 1,024 unit variants"
        );
        (if Self::LEN <= FEW { Self::FEW_FIELDS } else { Self::MOST_FIELDS }).split_at(Self::LEN).0
    }

    /// Puts the place of the value at `index` in front of an error's path.
    #[cold]
    fn locate(index: usize, error: Error) -> Error {
        match K::__VARIANTS.get(index) {
            Some(variant) => error.in_field(variant.name),
            None => error.in_row(index),
        }
    }
}

/// Makes each value of a map in order. `make` is given every index below the map's length, and no other.
#[inline]
fn build<K: Enum, T>(mut make: impl FnMut(usize) -> Result<T>) -> Result<EnumMap<K, T>> {
    let mut made = 0;
    EnumMap::try_from_fn(|_| {
        made += 1;
        make(made - 1)
    })
}

// SAFETY: an `EnumMap<K, X>` is `repr(transparent)` over `K::Array<X>`, which a sealed trait limits to arrays of
// `X`. `SHAPE` checks that the native array and the archived one have the same length. Both an array of that
// length and a struct of that many fields of one type have its layout, and the fields have its offsets.
unsafe impl<K: Enum + Relayout + Debug, T: Relayout> Relayout for EnumMap<K, T> {
    type Archived = EnumMap<K, T::Archived>;
    const SHAPE: &'static Shape = &{
        let len = Layout::<K, T>::LEN;
        assert!(len == <K::Array<T::Archived> as Array>::LENGTH);
        if Layout::<K, T>::IS_ARRAY {
            Shape::array::<Self>(T::SHAPE, len)
        } else {
            let record = Shape::record::<Self>("EnumMap", Style::Named, Layout::<K, T>::fields(), true);
            Shape { lends_default: true, is_table: true, ..record }
        }
    };
    const DISTINCT: bool = T::DISTINCT;

    #[inline]
    unsafe fn __write(this: &Self, slot: *mut u8, out: &mut Serializer<'_>) -> Result<()> {
        let mut cursor = Cursor::new(slot, 0);
        this.values().enumerate().try_for_each(|(index, value)| {
            // SAFETY: the slot has room for one archived `T` for each value, and the cursor gives each its own.
            unsafe { T::__write(value, cursor.field::<T>(), out) }.map_err(|error| Layout::<K, T>::locate(index, error))
        })
    }

    #[inline]
    unsafe fn __check(at: *const u8, validator: &mut Validator<'_>) -> Checked {
        let mut cursor = Cursor::new(at, 0);
        // SAFETY: the caller's value is `LEN` archived `T`s, and the cursor gives each in turn.
        (0..Layout::<K, T>::LEN).try_for_each(|_| unsafe { T::__check(cursor.field::<T>(), validator) })
    }

    #[inline]
    fn __read(stored: &Self::Archived, reader: &Reader<'_>) -> Result<Self> {
        build(|index| {
            T::__read(&stored.as_slice()[index], reader).map_err(|error| Layout::<K, T>::locate(index, error))
        })
    }

    fn __read_into(this: &mut Self, stored: &Self::Archived, reader: &Reader<'_>) -> Result<()> {
        this.values_mut().zip(stored.values()).try_for_each(|(value, stored)| T::__read_into(value, stored, reader))
    }

    fn __compare(a: &Self::Archived, b: &Self::Archived) -> Ordering {
        compare_rows::<T>(a.as_slice(), b.as_slice())
    }

    unsafe fn __upgrade(old: Old<'_>) -> Result<Self> {
        if Layout::<K, T>::IS_ARRAY {
            let elements = old.array(Layout::<K, T>::LEN)?;
            // SAFETY: the step is for `Self`, whose shape is an array of `T`s.
            return build(|index| unsafe { elements.get::<T>(index) });
        }
        build(|index| {
            // SAFETY: the step is for `Self`, whose shape is a struct with a `T` at each of these indices.
            let value = unsafe { old.field_or_lent::<T>(index)? };
            value.map_or_else(|| Fill::default_of(T::__default()), Ok)
        })
    }

    fn __visit<V: Visitor + ?Sized>(this: &Self, walk: &mut LiveWalk<'_, V>) -> Result<()> {
        if Layout::<K, T>::IS_ARRAY {
            return walk.rows(Group::Array { len: this.len() }, this.as_slice(), &[]);
        }
        walk.record(Style::Named, this.len())?;
        for (variant, value) in K::__VARIANTS.iter().zip(this.values()) {
            walk.field(Style::Named, variant.name, value)?;
        }
        walk.end()
    }

    fn __default() -> Option<fn() -> Self> {
        T::__default().and(Some(|| EnumMap::from_fn(|_| default_of())))
    }
}
