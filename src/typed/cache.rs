//! The schemas of recently used types: the crate's only global state.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, PoisonError, RwLock};

use super::describe::{Described, describe};
use super::relayout::Relayout;
use super::shape::mix;
use super::shape::{Form, Shape};
use crate::error::Result;
use crate::stored::{Digest, Schema};

const CAPACITY: usize = 1024;

/// Hot patching keeps a type's id and changes its layout, so the key has a fingerprint too.
static CACHE: RwLock<BTreeMap<(u64, TypeId), Arc<Described>>> = RwLock::new(BTreeMap::new());

/// Frees the cached schemas of the types used so far (at most 1,024).
///
/// A dynamic library calls this before it is unloaded, or that memory is never freed. Later calls
/// into the crate still work.
pub fn clear_cache() {
    CACHE.write().unwrap_or_else(PoisonError::into_inner).clear();
}

/// The layout digest of `T`. Data stored under the same digest is read in place.
///
/// ```
/// #[derive(relayout::Relayout)]
/// struct Position { x: f32, y: f32 }
/// #[derive(relayout::Relayout)]
/// struct Renamed { x: f32, y: f32 }
/// #[derive(relayout::Relayout)]
/// struct Reordered { y: f32, x: f32 }
///
/// assert_eq!(relayout::digest::<Position>(), relayout::digest::<Renamed>());
/// assert_ne!(relayout::digest::<Position>(), relayout::digest::<Reordered>());
/// ```
pub fn digest<T: Relayout>() -> Digest {
    described(T::SHAPE).digest
}

impl Schema {
    /// The schema that a value of `T` is stored with.
    ///
    /// Fails with [`Limit`](crate::ErrorKind::Limit) if one `T` takes 2 GiB or more.
    pub fn of<T: Relayout>() -> Result<Schema> {
        Schema::parse(&described(T::SHAPE).bytes)
    }
}

pub(crate) fn described(shape: &'static Shape) -> Arc<Described> {
    let mut fingerprint = shape.stamp;
    follow_pointers(shape, &mut fingerprint, &mut BTreeSet::new());
    let key = (fingerprint, shape.id);
    if let Some(found) = CACHE.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
        return Arc::clone(found);
    }
    let fresh = Arc::new(describe(shape));
    let mut cache = CACHE.write().unwrap_or_else(PoisonError::into_inner);
    if cache.len() >= CAPACITY {
        cache.clear();
    }
    cache.insert(key, Arc::clone(&fresh));
    fresh
}

/// Mixes in the stamp of every type behind a pointer.
fn follow_pointers(shape: &'static Shape, fingerprint: &mut u64, seen: &mut BTreeSet<TypeId>) {
    if shape.stored.flat {
        return;
    }
    let is_pointer = matches!(shape.form, Form::Boxed(_) | Form::Seq(..));
    shape.children(|child| {
        *fingerprint = mix(*fingerprint, child.stamp);
        if !child.stored.flat && (!is_pointer || seen.insert(child.id)) {
            follow_pointers(child, fingerprint, seen);
        }
    });
}
