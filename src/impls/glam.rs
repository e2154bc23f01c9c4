//! glam's types, stored as named structs of plain numbers whatever SIMD type they use.

use std::mem::offset_of;

use super::math::*;
use super::prelude::*;
use super::record::record;

/// Upgrades a field. A new one is taken from the type's default, so a `Vec2` that becomes a `Vec3` gets a `z` of 0.
///
/// # Safety
/// The contract is that of [`Old::field_or_lent`].
#[inline]
pub(super) unsafe fn upgraded<T: Default, F: Relayout + Copy>(
    old: Old<'_>,
    index: usize,
    get: fn(&T) -> Result<&F>,
) -> Result<F> {
    // SAFETY: the caller's contract.
    unsafe { old.field_or_lent(index)? }.map_or_else(|| get(&T::default()).copied(), Ok)
}

/// Implements `Relayout` for types whose fields all have the type `$part`. glam documents their layout as those
/// parts in order. `lanes` marks such a type as whole only if no hidden SIMD lane follows the parts.
macro_rules! uniform {
    ($archived:ident, $make:ident, $fields:tt: $($type:ident $part:ty),*) => {
        $(uniform!(@one $archived, $make, $type, $part, $fields);)*
    };
    (@one $archived:ident, $make:ident, $type:ident, $part:ty, [$($field:ident $index:tt),+]) => {
        record!([] $type, $archived<<$part as Relayout>::Archived>, stringify!($type), Style::Named,
            whole: lanes::<$type, $part>([$($index),+].len()), |this| {
            $($field $index stringify!($field), $part, .$field, &this.$field, $index * size_of::<$part>();)+
        } => $type::$make($($field),+), default: Some($type::default), fetch: upgraded, lends: true, {});
    };
}

const fn lanes<T, Part>(count: usize) -> bool {
    size_of::<T>() == count * size_of::<Part>()
}

macro_rules! affine {
    ($archived:ident, $matrix:ident: $($type:ident $matrix_type:ty, $vector:ty);*) => {$(
        record!([] $type, $archived<<$matrix_type as Relayout>::Archived, <$vector as Relayout>::Archived>,
            stringify!($type), Style::Named, whole: true, |this| {
            $matrix 0 stringify!($matrix), $matrix_type, .$matrix, &this.$matrix, offset_of!($type, $matrix);
            translation 1 "translation", $vector, .translation, &this.translation, offset_of!($type, translation);
        } => $type { $matrix, translation }, default: Some($type::default), fetch: upgraded, lends: true, {});
    )*};
}

macro_rules! version {
    ($glam:ident) => {
        const _: () = {
            use ::$glam::*;

    uniform!(ArchivedVec2, new, [x 0, y 1]: Vec2 f32, DVec2 f64, BVec2 bool,
                I8Vec2 i8, I16Vec2 i16, IVec2 i32, I64Vec2 i64, U8Vec2 u8, U16Vec2 u16, UVec2 u32, U64Vec2 u64);
    uniform!(ArchivedVec3, new, [x 0, y 1, z 2]: Vec3 f32, Vec3A f32, DVec3 f64, BVec3 bool,
                I8Vec3 i8, I16Vec3 i16, IVec3 i32, I64Vec3 i64, U8Vec3 u8, U16Vec3 u16, UVec3 u32, U64Vec3 u64);
    uniform!(ArchivedVec4, new, [x 0, y 1, z 2, w 3]: Vec4 f32, DVec4 f64, BVec4 bool,
                I8Vec4 i8, I16Vec4 i16, IVec4 i32, I64Vec4 i64, U8Vec4 u8, U16Vec4 u16, UVec4 u32, U64Vec4 u64);
    uniform!(ArchivedVec4, from_xyzw, [x 0, y 1, z 2, w 3]: Quat f32, DQuat f64);
    uniform!(ArchivedMat2, from_cols, [x_axis 0, y_axis 1]: Mat2 Vec2, DMat2 DVec2);
    uniform!(ArchivedMat3, from_cols, [x_axis 0, y_axis 1, z_axis 2]: Mat3 Vec3, Mat3A Vec3A, DMat3 DVec3);
    uniform!(ArchivedMat4, from_cols, [x_axis 0, y_axis 1, z_axis 2, w_axis 3]: Mat4 Vec4, DMat4 DVec4);
    affine!(ArchivedAffine2, matrix2: Affine2 Mat2, Vec2; DAffine2 DMat2, DVec2);
    affine!(ArchivedAffine3, matrix3: Affine3 Mat3, Vec3; Affine3A Mat3A, Vec3A; DAffine3 DMat3, DVec3);
        };
    };
}

#[cfg(feature = "glam-0_33")]
version!(glam_0_33);
#[cfg(feature = "glam-0_34")]
version!(glam_0_34);
