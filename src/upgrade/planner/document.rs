//! Plans the load of a serde document, whose rows may each name different fields.
//!
//! The schema of a document mirrors the type, so no wrapper is peeled and no revision is compared.
//! A struct that was met with several sets of fields is an enum there, with one variant for each set.

use super::feeds::NativeFields;
use super::state::Planner;
use crate::error::Result;
use crate::stored::{Body, NodeId, Schema};
use crate::typed::{Form, Shape};
use crate::upgrade::plan::*;
use crate::upgrade::policy::Policy;

impl Plan {
    pub(crate) fn for_document(
        schema: &Schema,
        node: NodeId,
        shape: &'static Shape,
        policy: Policy,
        budget: u64,
    ) -> Result<Plan> {
        let mut planner = Planner::new(schema, policy, budget);
        planner.is_document = true;
        planner.run(node, shape, |planner, id, node, shape| {
            match (&planner.schema.node(node).body, shape.form, NativeFields::of(shape)) {
                (Body::Struct(_), _, Some(native)) => planner.record(id, native),
                (Body::Enum(sets), _, Some(native)) => planner.field_sets(id, sets, native),
                (Body::Enum(cases), Form::Enum(variants), _) => planner.variants(id, cases, variants()),
                _ => planner.op(id, node, shape),
            }
        })?;
        // A field that is present already has today's type, so no hook takes it over.
        Ok(planner.plan)
    }
}
