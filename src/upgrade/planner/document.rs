//! Plans the load of a serde document, whose rows may each name different fields.
//!
//! The schema of a document mirrors the type, so no wrapper is peeled and no revision is compared.
//! A struct that was met with several sets of fields is an enum there, with one variant for each set.

use super::Planner;
use crate::error::Result;
use crate::stored::{Body, NodeId, Schema};
use crate::typed::{Form, Shape};
use crate::upgrade::Policy;
use crate::upgrade::plan::*;

impl Plan {
    pub(crate) fn for_document(schema: &Schema, node: NodeId, shape: &'static Shape, policy: Policy) -> Result<Plan> {
        let planner = Planner::run(schema, node, shape, policy, |planner, id, node, shape| {
            match (&planner.schema.node(node).body, shape.form) {
                (Body::Struct(_), Form::Struct(style, fields)) => planner.record(id, style, fields),
                (Body::Enum(sets), Form::Struct(style, fields)) => planner.field_sets(id, sets, style, fields),
                (Body::Enum(cases), Form::Enum(variants)) => planner.variants(id, cases, variants),
                _ => planner.op(id, node, shape),
            }
        })?;
        // A field that is present already has today's type, so no hook takes it over.
        Ok(planner.plan)
    }
}
