//! Transforms, rotations, rectangles and directions.

use bevy_math_0_20::{Affine3A, Dir2, Dir3, Dir3A, IRect, IVec2, Quat, Rect, Rot2, URect, UVec2, Vec2, Vec3, Vec3A};
use bevy_transform_0_20::components::{GlobalTransform, Transform};

use super::public_fields;
use crate::impls::glam::upgraded;
use crate::impls::prelude::*;
use crate::impls::transparent::{converted, transparent};

public_fields! {
    Transform ArchivedTransform { translation 0: Vec3, rotation 1: Quat, scale 2: Vec3 }
    Rot2 ArchivedRot2 { cos 0: f32, sin 1: f32 }
    Rect ArchivedRect { min 0: Vec2, max 1: Vec2 }
    IRect ArchivedIRect { min 0: IVec2, max 1: IVec2 }
    URect ArchivedURect { min 0: UVec2, max 1: UVec2 }
}

transparent!([] GlobalTransform, Affine3A, |this| &this.affine(), GlobalTransform::from);

/// Fails for the lengths at which Bevy's `new_unchecked` panics in a debug build.
fn check_length(squared: f32) -> Result<()> {
    if (squared - 1.0).abs() <= 2e-2 {
        return Ok(());
    }
    Err(Error::refusal(format_args!("a direction has the length {}, which is not 1", squared.sqrt())))
}

/// A direction is stored as its vector, and is shown as one. `new` would normalise it again, and so change its last bits.
macro_rules! directions {
    ($($type:ident $vector:ty),*) => {$(
        converted!([] $type, $vector, <$vector as Relayout>::Archived,
            |this| check_length(this.length_squared()).map(|()| &**this)?,
            |vector| check_length(vector.length_squared()).map(|()| $type::new_unchecked(vector)),
            fallible: true, default: None);
    )*};
}

directions!(Dir2 Vec2, Dir3 Vec3, Dir3A Vec3A);
