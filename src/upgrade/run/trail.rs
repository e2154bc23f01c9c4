//! Remembers the paths along which the hook of a type finds the stored values that it loads.

use std::cell::RefCell;

use crate::upgrade::plan::extend_path;

/// The most paths that one load tells apart. A value beyond them has the path of the value that holds it.
const MAX_TRAILS: usize = 256;
/// The same holds for a field whose name is longer than this, so that the paths take little memory.
const MAX_NAME: usize = 128;

/// A path from the value that a hook was given.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Trail(usize);

/// The paths of one load. The default `Trail` is the empty one, and any other counts from 1.
#[derive(Default)]
pub(super) struct Trails {
    /// Each path is a shorter one and a further part.
    steps: RefCell<Vec<(Trail, Box<str>)>>,
}

impl Trails {
    /// The path that goes on from `trail` with a name, or with "[]".
    pub fn then(&self, trail: Trail, part: &str) -> Trail {
        let mut steps = self.steps.borrow_mut();
        match steps.iter().position(|(from, known)| *from == trail && **known == *part) {
            Some(index) => Trail(index + 1),
            None if steps.len() >= MAX_TRAILS || part.len() > MAX_NAME => trail,
            None => {
                steps.push((trail, part.into()));
                Trail(steps.len())
            }
        }
    }

    /// Adds the parts of a trail to a path.
    pub fn extend(&self, path: &mut String, trail: Trail) {
        let steps = self.steps.borrow();
        let step = |Trail(number)| steps.get(usize::checked_sub(number, 1)?);
        let parts = Vec::from_iter(std::iter::successors(step(trail), |&&(from, _)| step(from)));
        parts.iter().rev().for_each(|(_, part)| extend_path(path, part));
    }
}
