//! Keeps deep and large values from overflowing the caller's stack.
//!
//! Rust builds a value on the stack before it moves it to the heap, and a dev build copies it many
//! times on the way. So a boxed tile map, or a tree of wide structs, can need far more stack than
//! a thread has. Each pass therefore keeps count of the stack that it may be using, from estimates
//! that are made for each type at compile time. When the count runs out, the pass goes on in a
//! *segment*: a larger stack that the library maps, on the same thread. Ordinary data never needs one.
//!
//! A load whose types hold a large value anywhere starts in a segment, since the user's defaults and hooks
//! may build such a value at any point. `typed/reserve.rs` works out how much stack to keep for them.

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

/// The stack that a pass has.
pub(crate) struct Room {
    /// The bytes that it may still count on.
    left: Cell<usize>,
    /// The bytes beyond those that are kept free for the user's code, here and in each further segment.
    reserve: Cell<usize>,
}

impl Room {
    /// The room of a pass that has just been called.
    #[inline]
    pub const fn new() -> Room {
        Room { left: Cell::new(BORROWED), reserve: Cell::new(0) }
    }

    /// The room of a pass that runs inside this one.
    #[inline]
    pub fn nested(&self) -> Room {
        Room { left: self.left.clone(), reserve: self.reserve.clone() }
    }

    #[inline(always)]
    pub fn has_reserve(&self, reserve: usize) -> bool {
        reserve <= self.reserve.get()
    }

    /// Runs `work`, which needs `bytes` of stack itself, in a segment that has `reserve` more for the user's code.
    #[cold]
    pub fn reserving<R>(mut self: &Self, reserve: usize, bytes: usize, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let restore = Restore::new(&mut self);
        restore.pass.left.set(0);
        restore.pass.reserve.set(reserve);
        descend_far(restore.pass, bytes.max(1), |_| work())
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
        let before = self.room().left.get();
        if bytes > SMALL || bytes > before {
            return descend_far(self, bytes, work);
        }
        self.room().left.set(before - bytes);
        let result = work(self);
        self.room().left.set(before);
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
    let (mut work, mut result) = (Some(work), None);
    let ran = run_far(pass, bytes, &mut |pass| {
        if let Some(work) = work.take() {
            result = Some(work(pass));
        }
    });
    match ran {
        Ok(()) => result.expect("the work has run"),
        Err(error) => Err(error.into()),
    }
}

/// The part of [`descend_far`] that is compiled once for each pass, and not again for each of the user's types.
#[inline(never)]
fn run_far<P: Pass>(pass: &mut P, bytes: usize, work: &mut dyn FnMut(&mut P)) -> Result<()> {
    let restore = Restore::new(pass);
    let left = restore.before.left.get().checked_sub(bytes);
    let segment_for = left.is_none().then(|| bytes.saturating_add(restore.before.reserve.get()));
    restore.pass.room().left.set(left.unwrap_or(SPARE));
    call(segment_for, &mut || work(restore.pass))
}

/// Puts the room of a pass back when it is dropped. A hook may catch a panic and go on loading, and
/// the pass must not then count on the room of a segment that it has left.
struct Restore<'a, P: Pass> {
    pass: &'a mut P,
    before: Room,
}

impl<'a, P: Pass> Restore<'a, P> {
    fn new(pass: &'a mut P) -> Self {
        Restore { before: pass.room().nested(), pass }
    }
}

impl<P: Pass> Drop for Restore<'_, P> {
    fn drop(&mut self) {
        self.pass.room().left.set(self.before.left.get());
        self.pass.room().reserve.set(self.before.reserve.get());
    }
}

/// Runs `work` where it has `bytes` of stack, for callers that are not part of a pass.
///
/// Fails with [`Limit`](crate::ErrorKind::Limit) if the system refuses a stack of that size.
#[inline(always)]
pub(crate) fn with_room<R>(bytes: usize, work: impl FnOnce() -> R) -> Result<R> {
    if bytes <= SMALL { Ok(work()) } else { with_much_room(bytes, work) }
}

/// Runs `work` in a frame of its own. Use it where the choice to switch stacks is made at run time. The compiler
/// could otherwise inline `work`, and make its large frame before that choice.
#[inline(never)]
pub(crate) fn apart<R>(work: impl FnOnce() -> R) -> R {
    work()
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
