//! Keeps the schemas of recently used types, so that each is worked out once.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, PoisonError, RwLock};

use super::describe::{Described, describe};
use super::relayout::Relayout;
use super::shape::mix;
use super::shape::{Form, Shape};
use crate::error::Result;
use crate::stack::free_spare_segments;
use crate::stored::{Digest, Schema};

const CAPACITY: usize = 1024;

/// Hot patching keeps a type's id and changes its layout, so the key has a fingerprint too.
static CACHE: RwLock<BTreeMap<(u64, TypeId), Arc<Described>>> = RwLock::new(BTreeMap::new());

/// Frees all that the library keeps between calls: the schemas of the types used so far (at most
/// 1,024), and the few spare stacks that large or deep values have needed.
///
/// A dynamic library calls this before it is unloaded, or that memory is never freed. Later calls
/// into the crate still work.
pub fn clear_cache() {
    CACHE.write().unwrap_or_else(PoisonError::into_inner).clear();
    free_spare_segments();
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
    if !shape.stored.flat {
        follow_pointers(shape, &mut fingerprint, &mut Seen::default());
    }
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

/// Mixes in the stamp of every type behind a pointer. Each type is entered once, however often it
/// occurs, since types that nest by value can occur an exponential number of times.
fn follow_pointers(shape: &'static Shape, fingerprint: &mut u64, seen: &mut Seen) {
    shape.children(|child| {
        *fingerprint = mix(*fingerprint, child.stamp);
        if !child.stored.flat && !matches!(child.form, Form::Leaf(_)) && seen.insert(child.id) {
            follow_pointers(child, fingerprint, seen);
        }
    });
}

/// A set of types that allocates nothing while it is small, as it is for most types.
#[derive(Default)]
struct Seen {
    first: [Option<TypeId>; 16],
    rest: BTreeSet<TypeId>,
}

impl Seen {
    /// Returns whether the type is new.
    fn insert(&mut self, id: TypeId) -> bool {
        match self.first.iter_mut().find(|slot| slot.is_none_or(|seen| seen == id)) {
            Some(slot) => slot.replace(id).is_none(),
            None => self.rest.insert(id),
        }
    }
}
