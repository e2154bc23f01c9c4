//! The stored forms of vectors and matrices, which glam's types and mint's share.

use super::key::{archived_keys, equal_to_native};
use crate::typed::Relayout;

macro_rules! archived {
    ($($(#[$doc:meta])* $name:ident<$($param:ident),+> { $($field:ident: $type:ident),+ })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(C)]
        pub struct $name<$($param),+> {$(
            #[doc = concat!("The stored `", stringify!($field), "`.")]
            pub $field: $type
        ),+}

        archived_keys!([$($param: 'static),+] $name<$($param),+>);
        equal_to_native!([$($param),+] $name<$($param),+>);
    )*};
}

archived! {
    /// The stored form of vectors of two.
    ArchivedVec2<T> { x: T, y: T }
    /// The stored form of vectors of three.
    ArchivedVec3<T> { x: T, y: T, z: T }
    /// The stored form of vectors of four, and of quaternions.
    ArchivedVec4<T> { x: T, y: T, z: T, w: T }
    /// The stored form of matrices of two columns.
    ArchivedMat2<T> { x_axis: T, y_axis: T }
    /// The stored form of matrices of three columns.
    ArchivedMat3<T> { x_axis: T, y_axis: T, z_axis: T }
    /// The stored form of matrices of four columns.
    ArchivedMat4<T> { x_axis: T, y_axis: T, z_axis: T, w_axis: T }
    /// The stored form of glam's 2D affine transforms.
    ArchivedAffine2<M, T> { matrix2: M, translation: T }
    /// The stored form of glam's 3D affine transforms.
    ArchivedAffine3<M, T> { matrix3: M, translation: T }
}
