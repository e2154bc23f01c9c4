//! mint's types, and the adapter for the types of math crates that convert to them.
//!
//! They are stored as glam's types are, so a game can change its math crate and keep its digests.

use std::marker::PhantomData;
use std::mem::offset_of;

use mint::*;

use super::Adapter;
use super::math::*;
use super::prelude::*;
use super::record::{record, upgraded};
use super::transparent::converted;
use crate::context::Context;

/// The adapter for a vector, point, quaternion or matrix of any crate that converts to and from mint's.
///
/// Write `with = Mint` for a type that implements `mint::IntoMint`. For any other, name the type of mint to
/// store it as. The math crate needs its own feature `mint`.
///
/// ```
/// use relayout::{Mint, Relayout};
///
/// #[derive(Relayout, PartialEq, Debug)]
/// struct Route {
///     #[relayout(with = Vec<Mint<mint::Vector2<f32>>>)]
///     stops: Vec<vek::Vec2<f32>>,
/// }
///
/// let route = Route { stops: vec![vek::Vec2::new(1.0, 2.0)] };
/// assert_eq!(relayout::from_bytes::<Route>(&relayout::to_bytes(&route)?)?, route);
/// # Ok::<(), relayout::Error>(())
/// ```
#[derive(Debug)]
pub struct Mint<M = Inferred>(PhantomData<M>);

/// Stands for the type that `IntoMint` names.
#[derive(Debug)]
pub enum Inferred {}

impl<T: Clone + Into<M>, M: Relayout + Into<T>> Adapter<T> for Mint<M> {
    type Stored = M;

    #[inline]
    fn store(value: &T, _: &Context<'_>) -> Result<M> {
        Ok(value.clone().into())
    }

    #[inline]
    fn load(stored: M, _: &Context<'_>) -> Result<T> {
        Ok(stored.into())
    }
}

impl<T: Clone + IntoMint<MintType: Relayout + Into<T>>> Adapter<T> for Mint<Inferred> {
    type Stored = T::MintType;

    #[inline]
    fn store(value: &T, _: &Context<'_>) -> Result<T::MintType> {
        Ok(value.clone().into())
    }

    #[inline]
    fn load(stored: T::MintType, _: &Context<'_>) -> Result<T> {
        Ok(stored.into())
    }
}

/// Structs whose fields are all one `$part`. Each field has mint's name, its position and its stored name.
macro_rules! uniform {
    ($archived:ident, $fields:tt: $($type:ident $part:ty),+) => {
        $(uniform!(@one $archived, $type, $part, $fields);)+
    };
    (@one $archived:ident, $type:ident, $part:ty, [$($field:ident $index:tt $stored:ident),+]) => {
        record!([T: Relayout] $type<T>, $archived<<$part as Relayout>::Archived>, stringify!($type), Style::Named,
            whole: true, |this| {
            $($field $index stringify!($stored), $part, .$stored, &this.$field, offset_of!(Self, $field);)+
        } => $type { $($field),+ }, default: None, fetch: upgraded, lends: false, {});
    };
}

uniform!(ArchivedVec2, [x 0 x, y 1 y]: Vector2 T, Point2 T);
uniform!(ArchivedVec3, [x 0 x, y 1 y, z 2 z]: Vector3 T, Point3 T);
uniform!(ArchivedVec4, [x 0 x, y 1 y, z 2 z, w 3 w]: Vector4 T);
uniform!(ArchivedMat2, [x 0 x_axis, y 1 y_axis]:
    ColumnMatrix2 Vector2<T>, ColumnMatrix3x2 Vector3<T>, ColumnMatrix4x2 Vector4<T>);
uniform!(ArchivedMat3, [x 0 x_axis, y 1 y_axis, z 2 z_axis]:
    ColumnMatrix2x3 Vector2<T>, ColumnMatrix3 Vector3<T>, ColumnMatrix4x3 Vector4<T>);
uniform!(ArchivedMat4, [x 0 x_axis, y 1 y_axis, z 2 z_axis, w 3 w_axis]:
    ColumnMatrix2x4 Vector2<T>, ColumnMatrix3x4 Vector3<T>, ColumnMatrix4 Vector4<T>);

record!([T: Relayout] Quaternion<T>, ArchivedVec4<T::Archived>, "Quaternion", Style::Named, whole: true, |this| {
    x 0 "x", T, .x, &this.v.x, offset_of!(Self, v.x);
    y 1 "y", T, .y, &this.v.y, offset_of!(Self, v.y);
    z 2 "z", T, .z, &this.v.z, offset_of!(Self, v.z);
    w 3 "w", T, .w, &this.s, offset_of!(Self, s);
} => Quaternion { v: Vector3 { x, y, z }, s: w }, default: None, fetch: upgraded, lends: false, {});

/// A row-major matrix is stored by its columns too, so that a change of order never transposes it.
macro_rules! row_major {
    ($($rows:ident $columns:ident),+) => {$(
        converted!([T: Relayout + Clone] $rows<T>, $columns<T>, <$columns<T> as Relayout>::Archived,
            |this| &$columns::from(this.clone()), |columns| Ok(columns.into()), fallible: false, default: None);
    )+};
}

row_major!(RowMatrix2 ColumnMatrix2, RowMatrix2x3 ColumnMatrix2x3, RowMatrix2x4 ColumnMatrix2x4);
row_major!(RowMatrix3x2 ColumnMatrix3x2, RowMatrix3 ColumnMatrix3, RowMatrix3x4 ColumnMatrix3x4);
row_major!(RowMatrix4x2 ColumnMatrix4x2, RowMatrix4x3 ColumnMatrix4x3, RowMatrix4 ColumnMatrix4);
