//! Runs the load of a serde document.

use super::{Origin, Session};
use crate::error::Result;
use crate::types::Relayout;
use crate::upgrade::plan::Plan;
use crate::upgrade::run::Run;
use crate::upgrade::{Action, Report};
use crate::value::{Raw, Value};

impl<'a> Origin<'a> {
    /// Loads the blob that `crate::serde` made of a document.
    pub(crate) fn load_document<T: Relayout>(self, root: Raw<'a>) -> Result<(T, Report)> {
        let policy = self.settings.policy;
        let plan = Plan::for_document(root.schema, root.node, T::SHAPE, policy)?;
        let session = Session::new(self, policy);
        session.reader.charge(size_of::<T>() as u64)?;
        let loaded = Run::new(&plan, "", Value::new(root, self), &session).build::<T>(0, root.at)?;
        let mut report = session.report(&plan, "");
        // A document has no order of fields and no types, so these tell of the blob alone.
        report.changes.retain(|change| !matches!(change.action, Action::Reordered | Action::Converted { .. }));
        Ok((loaded, report))
    }
}
