//! Carries the losses inside a `Serde` adapter out to the load that called it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::upgrade::{Action, Change, Report};

/// The losses in one adapted value. The upgrade pass lends it through the [`Context`], which is all
/// that an adapter gets, so it also reaches a `Serde` that another adapter calls.
pub(crate) struct LossSink {
    losses: Mutex<Losses>,
    /// Whether this load may have made the MessagePack from plain data, so that it holds hints.
    pub may_have_hints: bool,
}

#[derive(Default)]
struct Losses {
    /// Their paths start at the adapted value.
    changes: Vec<Change>,
    /// The path of the part that is being loaded, when adapters are nested in a list, map or tuple. It
    /// has a dot before each name.
    path: String,
}

/// The most entries for one value. Further losses are counted for the value as a whole.
const MAX_CHANGES: usize = 256;

impl LossSink {
    pub fn new(may_have_hints: bool) -> LossSink {
        LossSink { losses: Mutex::default(), may_have_hints }
    }

    fn losses(&self) -> MutexGuard<'_, Losses> {
        self.losses.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts one change, at a path from the part that is being loaded.
    pub fn add(&self, path: &str, action: Action, is_loss: bool) {
        let losses = &mut *self.losses();
        let position = |path: &str, action: &Action| {
            losses
                .changes
                .iter()
                .position(|change| change.path == path && change.action == *action && change.is_loss == is_loss)
        };
        let path = losses.path.clone() + path;
        let (mut path, mut action) = (path.strip_prefix('.').unwrap_or(&path).to_owned(), action);
        if losses.changes.len() >= MAX_CHANGES && position(&path, &action).is_none() {
            (path, action) = (String::new(), Action::Removed);
        }
        match position(&path, &action) {
            Some(known) => losses.changes[known].count += 1,
            None => losses.changes.push(Change { path, action, is_loss, count: 1 }),
        }
    }

    /// Returns what was counted. If `is_strict`, a loss is an error.
    pub fn into_report(self, is_strict: bool) -> Result<Report> {
        let changes = std::mem::take(&mut self.losses().changes);
        if let Some(Change { path, action, .. }) = changes.iter().find(|change| change.is_loss && is_strict) {
            let message = format_args!(
                "{action} inside the `Serde` adapter: a loss, which `Policy::Strict` forbids; keep it in the serde \
                 type, name it in a `#[serde(alias)]` if it was renamed, or use `Policy::Standard`"
            );
            return Err(Error::custom(message).in_path(path));
        }
        Ok(Report { changes, ..Report::default() })
    }

    /// Runs `load`, which loads the part of an adapted value that `step` leads to.
    pub fn in_part<R>(context: &Context<'_>, step: &str, load: impl FnOnce() -> R) -> R {
        let sink = context.find::<LossSink>();
        sink.inspect(|sink| sink.losses().path.push_str(step));
        let loaded = load();
        if let Some(mut losses) = sink.map(LossSink::losses) {
            let outer = losses.path.len().saturating_sub(step.len());
            losses.path.drain(outer..);
        }
        loaded
    }
}
