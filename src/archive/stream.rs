//! Decides whether a manager can be loaded in one pass, as a large list of flat rows can.
#![allow(unsafe_code)]

use std::collections::VecDeque;

use super::compress::RAW;
use super::manager::Manager;
use crate::typed::{Described, Form, Relayout, Source, Stream};
use crate::upgrade::{Policy, Report, upgrade_stream};

/// Whether `T` is a collection that keeps its elements on the heap. Callers test this as a constant, so that a large
/// `T` takes no more stack in a dev build.
pub(super) const fn is_list<T: Relayout>() -> bool {
    matches!(T::SHAPE.form, Form::Seq(..)) && size_of::<T>() <= size_of::<VecDeque<u8>>()
}

impl Manager<'_> {
    /// Loads the manager from `source`, which holds its content. Returns `None` if it has to be loaded in the
    /// ordinary way, as it has to for every error.
    #[inline(never)]
    pub(super) fn streamed<T: Relayout>(
        &self,
        own: &Described,
        policy: Policy,
        source: Source<'_>,
        is_unchanged: &(dyn Fn() -> bool + Sync),
    ) -> Option<(T, Report)> {
        let (entry, limits) = (self.entry(), &self.settings.limits);
        let Form::Seq(_, row) = T::SHAPE.form else { return None };
        let len = usize::try_from(entry.content_len).ok().filter(|&len| len <= limits.manager_bytes)?;
        if entry.encoding != RAW || entry.blob_len != entry.content_len || !row().stored.flat {
            return None;
        }
        let (checksum, threads) = (self.unchecked_checksum(), self.settings.threads);
        let stream = Stream { source, len, checksum, threads, is_unchanged };
        let loaded = if own.loads_directly(self.digest()) {
            self.check_schema(Some(own)).ok().filter(|()| !own.reserve.reads_with_user_code)?;
            // SAFETY: the manager has the digest of `T`, and reading a `T` runs none of the user's code.
            (unsafe { stream.load(row().stored, limits.depth, limits.budget(len)) }?, Report::default())
        } else {
            upgrade_stream(&stream, self.parsed_schema().ok()?, self.settings, policy, self.name())?
        };
        self.mark_checked();
        Some(loaded)
    }
}
