//! Maps stacks, runs work on them, and keeps a few for the next call.

use std::sync::{Mutex, MutexGuard, PoisonError};

use corosensei::stack::DefaultStack;

use crate::error::{Error, Result};

/// A segment is address space, and takes memory only where it has been used.
struct Segment {
    stack: DefaultStack,
    size: usize,
}

/// Mapping a segment takes microseconds, which a small value that needs one would pay at every call.
static SPARES: Mutex<Vec<Segment>> = Mutex::new(Vec::new());
const MAX_SPARES: usize = 4;
const MAX_SPARE_SIZE: usize = 32 << 20;
/// Sizes are rounded up to a multiple of this, so that one segment serves many types.
const GRAIN: usize = 8 << 20;

fn spares() -> MutexGuard<'static, Vec<Segment>> {
    SPARES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn free_spare_segments() {
    *spares() = Vec::new();
}

/// Runs `work` on a stack of at least `size` bytes. A panic in it unwinds into the caller.
pub(super) fn run(size: usize, work: &mut dyn FnMut()) -> Result<()> {
    let spare = spares().pop().filter(|spare| spare.size >= size);
    let mut segment = spare.map_or_else(|| map(size), Ok)?;
    corosensei::on_stack(&mut segment.stack, work);
    let mut spares = spares();
    if segment.size <= MAX_SPARE_SIZE && spares.len() < MAX_SPARES {
        spares.push(segment);
    }
    Ok(())
}

fn map(wanted: usize) -> Result<Segment> {
    let size = wanted.checked_next_multiple_of(GRAIN).filter(|&size| isize::try_from(size).is_ok());
    let segment = size.and_then(|size| Some(Segment { stack: DefaultStack::new(size).ok()?, size }));
    segment.ok_or_else(|| {
        Error::limit(format_args!(
            "cannot reserve {wanted} bytes of stack for a value this large; hold its arrays as `Vec`s or `Box<[T]>`s"
        ))
    })
}
