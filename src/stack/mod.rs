//! Keeps deep and large values from overflowing the caller's stack.
//!
//! Rust builds a value on the stack before it moves it to the heap, and a dev build copies it many
//! times on the way. So a boxed tile map, or a tree of wide structs, can need far more stack than
//! a thread has. Each pass therefore keeps count of the stack that it may be using, from estimates
//! that are made for each type at compile time. When the count runs out, the pass goes on in a
//! *segment*: a larger stack that the library maps, on the same thread. Ordinary data never needs one.

#[cfg(all(
    not(miri),
    any(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")), all(windows, target_arch = "x86_64"))
))]
mod segment;

/// Other targets, and Miri, cannot switch stacks, so the work runs where it is.
#[cfg(not(all(
    not(miri),
    any(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")), all(windows, target_arch = "x86_64"))
)))]
mod segment {
    pub(crate) fn free_spare_segments() {}

    pub(super) fn run(_: usize, work: &mut dyn FnMut()) -> crate::error::Result<()> {
        work();
        Ok(())
    }
}

use std::cell::Cell;

pub(crate) use segment::free_spare_segments;

use crate::error::{Error, Result};

/// The estimates are for unoptimised code. Optimised code needs this many times less, at least.
const OPTIMISED: usize = if cfg!(debug_assertions) { 1 } else { 4 };
/// How much of the caller's stack one pass may count on.
const BORROWED: usize = OPTIMISED * (192 << 10);
/// Work that needs no more than this may be inlined into its caller, and need not be counted if it
/// does not recurse.
pub(crate) const SMALL: usize = 32 << 10;
/// What a pass may count on in a segment, beyond the work that the segment was mapped for.
const SPARE: usize = 4 << 20;
/// What is left uncounted at the end of each segment, for hooks, adapters and destructors.
const MARGIN: usize = 2 << 20;

/// The bytes of stack that a pass may still count on.
pub(crate) struct Room(Cell<usize>);

impl Room {
    /// The room of a pass that has just been called.
    #[inline]
    pub const fn new() -> Room {
        Room(Cell::new(BORROWED))
    }

    /// The room of a pass that runs inside this one.
    #[inline]
    pub fn nested(&self) -> Room {
        Room(self.0.clone())
    }
}

/// The state of a pass that recurses over a value.
pub(crate) trait Pass: Sized {
    fn room(&self) -> &Room;

    /// Runs `work`, which needs up to `bytes` of stack until it calls this again.
    ///
    /// The caller must not hold a large value itself, since its frame is made before this is called.
    #[inline(always)]
    fn descend<R, E: From<Error>>(
        &mut self,
        bytes: usize,
        work: impl FnOnce(&mut Self) -> Result<R, E>,
    ) -> Result<R, E> {
        let before = self.room().0.get();
        if bytes > SMALL || bytes > before {
            return descend_far(self, bytes, work);
        }
        self.room().0.set(before - bytes);
        let result = work(self);
        self.room().0.set(before);
        result
    }
}

impl Pass for &Room {
    #[inline(always)]
    fn room(&self) -> &Room {
        self
    }
}

#[cold]
fn descend_far<P: Pass, R, E: From<Error>>(
    pass: &mut P,
    bytes: usize,
    work: impl FnOnce(&mut P) -> Result<R, E>,
) -> Result<R, E> {
    let before = pass.room().0.get();
    let left = before.checked_sub(bytes);
    pass.room().0.set(left.unwrap_or(SPARE));
    let restore = Restore { pass, before };
    let (mut work, mut result) = (Some(work), None);
    call(left.is_none().then_some(bytes), &mut || result = work.take().map(|work| work(restore.pass)))?;
    result.expect("the work has run")
}

/// Puts the room of a pass back when it is dropped. A hook may catch a panic and go on loading, and
/// the pass must not then count on the room of a segment that it has left.
struct Restore<'a, P: Pass> {
    pass: &'a mut P,
    before: usize,
}

impl<P: Pass> Drop for Restore<'_, P> {
    fn drop(&mut self) {
        self.pass.room().0.set(self.before);
    }
}

/// Runs `work` where it has `bytes` of stack, for callers that are not part of a pass.
///
/// Fails with [`Limit`](crate::ErrorKind::Limit) if the system refuses a stack of that size.
#[inline(always)]
pub(crate) fn with_room<R>(bytes: usize, work: impl FnOnce() -> R) -> Result<R> {
    if bytes <= SMALL { Ok(work()) } else { with_much_room(bytes, work) }
}

fn with_much_room<R>(bytes: usize, work: impl FnOnce() -> R) -> Result<R> {
    let (mut work, mut result) = (Some(work), None);
    call((bytes > BORROWED / 2).then_some(bytes), &mut || result = work.take().map(|work| work()))?;
    Ok(result.expect("the work has run"))
}

/// Calls `work` in a segment for that many bytes, or else on the stack at hand. Either way the
/// frame of `work` is made only here, since this function is never inlined.
#[inline(never)]
fn call(segment_for: Option<usize>, work: &mut dyn FnMut()) -> Result<()> {
    match segment_for {
        Some(bytes) => return segment::run(bytes.saturating_add(SPARE + MARGIN), work),
        None => std::hint::black_box(work)(),
    }
    Ok(())
}
