//! Later versions of the transform.
#![allow(missing_docs, reason = "the names say it all")]

use rkyv::rend::{f32_le, u32_le};

use crate::workloads::Transform;

/// [`Transform`] without `repr(C)`: rustc moves `rotation` to the front.
#[derive(Clone, Copy, Debug, PartialEq, relayout::Relayout)]
pub struct Reordered {
    pub entity: u32,
    pub position: [f32; 3],
    pub rotation: [f32; 4],
    pub scale: [f32; 3],
}

/// [`Transform`] after four edits: `scale` dropped, `layer` added, `entity` widened, and a new order.
#[derive(Clone, Copy, Debug, PartialEq, relayout::Relayout, serde::Deserialize)]
pub struct Edited {
    pub rotation: [f32; 4],
    #[relayout(default)]
    #[serde(default)]
    pub layer: u32,
    pub position: [f32; 3],
    pub entity: u64,
}

impl From<&Transform> for Reordered {
    fn from(&Transform { entity, position, rotation, scale }: &Transform) -> Reordered {
        Reordered { entity, position, rotation, scale }
    }
}

impl From<&Transform> for Edited {
    fn from(old: &Transform) -> Edited {
        Edited { rotation: old.rotation, layer: 0, position: old.position, entity: old.entity.into() }
    }
}

impl Edited {
    /// What a user of rkyv writes for each archived row, having kept the old type.
    #[inline]
    pub fn by_hand(entity: u32_le, position: [f32_le; 3], rotation: [f32_le; 4]) -> Edited {
        let entity = entity.to_native().into();
        Edited { rotation: rotation.map(f32::from), layer: 0, position: position.map(f32::from), entity }
    }
}
