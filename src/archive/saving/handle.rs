//! The result of a save that runs in the background.

use std::fmt;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use crate::archive::order::lock;
use crate::error::{Error, Result};

/// How a save ended, if it did not fail. In both cases the slot on the disk is at least as new as that save.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SaveOutcome {
    /// The save was written and synced.
    Written,
    /// The save was left out, because a newer one has been written to its slot, or the slot has been deleted since.
    Superseded,
}

/// A save that a [`Saver`](crate::Saver) has taken on.
///
/// Dropping the handle does not cancel the save. An error that no handle has returned is logged through the `log` crate.
pub struct SaveHandle {
    progress: Arc<Progress>,
    /// How many saves the job had replaced before this one took its place.
    rank: u64,
}

/// What a job shares with its handles. A save that replaces a waiting one takes over its job, so that both learn the
/// one result.
#[derive(Default)]
pub(super) struct Progress {
    state: Mutex<State>,
    finished: Condvar,
}

#[derive(Default)]
struct State {
    handles: u64,
    result: Option<Result<SaveOutcome>>,
    is_seen: bool,
}

impl Progress {
    /// Returns the handle of a new save, which supersedes those that have a handle already.
    pub fn handle(self: &Arc<Self>) -> SaveHandle {
        let mut state = lock(&self.state);
        state.handles += 1;
        SaveHandle { progress: Arc::clone(self), rank: state.handles - 1 }
    }

    pub fn finish(&self, result: Result<SaveOutcome>) {
        lock(&self.state).result = Some(result);
        self.finished.notify_all();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let State { result: Some(Err(error)), is_seen: false, .. } = &*lock(&self.state) {
            log::error!("a save in the background failed: {error}");
        }
    }
}

impl SaveHandle {
    /// The handle of a save that failed before it could be queued.
    pub(super) fn failed(error: Error) -> SaveHandle {
        let progress = Arc::<Progress>::default();
        progress.finish(Err(error));
        progress.handle()
    }

    /// The result, or `None` while the save is under way. This never waits, and may be called again.
    ///
    /// A save that was replaced while it waited ends together with the newer save, and has its error if that fails.
    pub fn poll(&self) -> Option<Result<SaveOutcome>> {
        self.result(&mut lock(&self.progress.state))
    }

    /// Waits until the save has ended, and returns what [`poll`](SaveHandle::poll) then would.
    pub fn wait(&self) -> Result<SaveOutcome> {
        let mut state = lock(&self.progress.state);
        loop {
            if let Some(result) = self.result(&mut state) {
                return result;
            }
            state = self.progress.finished.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn result(&self, state: &mut State) -> Option<Result<SaveOutcome>> {
        let result = state.result.as_ref()?;
        state.is_seen = true;
        Some(match result {
            Ok(outcome) if self.rank + 1 == state.handles => Ok(*outcome),
            Ok(_) => Ok(SaveOutcome::Superseded),
            Err(error) => Err(error.duplicate()),
        })
    }
}

impl fmt::Debug for SaveHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_finished = lock(&self.progress.state).result.is_some();
        f.debug_struct("SaveHandle").field("is_finished", &is_finished).finish_non_exhaustive()
    }
}
