//! Atomics and locks, which are stored as the value inside them.
//!
//! Another thread may change such a value during a save. So it is read through its own API, once for each
//! time that it is written, and its shape is never plain: no row that holds one is copied as bytes.

use std::sync::atomic::{self, Ordering::Acquire};
use std::sync::{Mutex, RwLock, TryLockError, TryLockResult};

use super::prelude::*;
use super::transparent::transparent;

/// The keys of a set or map are written once to sort them and once more to store them. If one changed in
/// between, the stored keys could be out of order, and the archive would not load.
#[inline]
fn outside_keys(out: &Serializer<'_>) -> Result<()> {
    if out.is_in_key() {
        return Err(Error::custom(
            "a key of a set or map cannot hold a lock or an atomic, since it could change while the keys are \
             sorted; move this field to the map's value, or mark it `#[relayout(skip)]`",
        ));
    }
    Ok(())
}

/// The guard of a lock that was free and is not poisoned.
fn acquired<Guard>(attempt: TryLockResult<Guard>, name: &str) -> Result<Guard> {
    attempt.map_err(|error| match error {
        TryLockError::WouldBlock => Error::custom(format_args!(
            "the `{name}` is locked, and waiting for it could deadlock; drop its guard before saving"
        )),
        TryLockError::Poisoned(_) => Error::custom(format_args!(
            "the `{name}` is poisoned, so a panic may have left its value half changed; call `clear_poison` to \
             save it as it is"
        )),
    })
}

transparent!([T: Relayout] Mutex<T>, T, |this| &*acquired(this.try_lock(), "Mutex")?, Mutex::new, guard: outside_keys);
transparent!([T: Relayout] RwLock<T>, T, |this| &*acquired(this.try_read(), "RwLock")?, RwLock::new, guard: outside_keys);

macro_rules! atomics {
    ($($width:literal: $($atomic:ident $inner:ty),+;)*) => {$($(
        #[cfg(target_has_atomic = $width)]
        transparent!([] atomic::$atomic, $inner, |this| &this.load(Acquire), atomic::$atomic::new, guard: outside_keys);
    )+)*};
}

atomics! {
    "8": AtomicBool bool, AtomicU8 u8, AtomicI8 i8;
    "16": AtomicU16 u16, AtomicI16 i16;
    "32": AtomicU32 u32, AtomicI32 i32;
    "64": AtomicU64 u64, AtomicI64 i64;
    "ptr": AtomicUsize usize, AtomicIsize isize;
}
