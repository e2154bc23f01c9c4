//! Runs the load of a serde document.

use super::Run;
use super::session::{Origin, Session};
use super::value::Value;
use crate::error::Result;
use crate::stored::Raw;
use crate::typed::Relayout;
use crate::upgrade::plan::Plan;
use crate::upgrade::{Action, Report};

impl<'a> Origin<'a> {
    /// Loads the blob that was made of a document.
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
