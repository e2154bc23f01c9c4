//! Runs the load of a serde document.

use super::load::run_plan;
use super::session::Origin;
use super::value::Value;
use crate::error::Result;
use crate::stored::Raw;
use crate::typed::Relayout;
use crate::upgrade::plan::Plan;
use crate::upgrade::report::{Action, Change, Report};

impl<'a> Origin<'a> {
    /// Loads the validated blob that was made of a document.
    pub(crate) fn load_document<T: Relayout>(self, root: Raw<'a>) -> Result<(T, Report)> {
        let policy = self.settings.policy;
        let plan = Plan::for_document(root.schema, root.node, T::SHAPE, policy, self.budget)?;
        // SAFETY: the plan was just made for this value and for `T`.
        let (loaded, mut report) =
            unsafe { run_plan(plan, Value { raw: root, origin: self, trail: None }, policy, "")? };
        report.changes.retain(tells_of_document);
        Ok((loaded, report))
    }
}

/// Whether a change is worth reporting for a document. A document has no order of fields and no types, so a change
/// to those says something only about the blob that was made from it.
pub(super) fn tells_of_document(change: &Change) -> bool {
    !matches!(change.action, Action::Reordered | Action::Converted { .. })
}
