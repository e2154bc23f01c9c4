//! Plans the load of a serde document, whose rows may each name different fields.
//!
//! The schema that `crate::serde` makes up for a document mirrors the type, so no wrapper is peeled
//! and no revision is compared. It differs from an archive's in two ways:
//!
//! - A struct that was met with several sets of fields is an enum, with two variants for each set.
//!   Those of the first half have the fields, and hold the values. Those of the second half are
//!   never used, and each names a plain struct of the same fields, after one in place of the tag.
//! - A variant that was met with several sets of fields is repeated, with a NUL and a number after its name.

use super::Planner;
use crate::error::Result;
use crate::stored::{Body, Case, NodeId, Record, Schema, Style};
use crate::typed::{Field, Form, Shape};
use crate::upgrade::Policy;
use crate::upgrade::plan::*;

impl Plan {
    pub(crate) fn for_document(schema: &Schema, node: NodeId, shape: &'static Shape, policy: Policy) -> Result<Plan> {
        let planner = Planner::run(schema, node, shape, policy, |planner, id, node, shape| {
            match (&planner.schema.node(node).body, shape.form) {
                (Body::Struct(_), Form::Struct(style, fields)) => planner.record(id, style, fields),
                (Body::Enum(cases), Form::Struct(style, fields)) => planner.mixed(id, cases, style, fields),
                (Body::Enum(cases), Form::Enum(variants)) => {
                    planner.variants(id, &Vec::from_iter(cases.iter().map(unnumbered)), variants)
                }
                _ => planner.op(id, node, shape),
            }
        })?;
        // A field that is present already has today's type, so no hook takes it over.
        Ok(planner.plan)
    }
}

impl Planner<'_> {
    /// Plans each set of fields as its plain struct, and runs that plan on its variant.
    fn mixed(&mut self, id: StepId, cases: &[Case], style: Style, fields: &'static [Field]) -> Result<Op> {
        let own_node = self.plan.steps[id].node;
        let (holding, naming) = cases.split_at(cases.len() / 2);
        let mut arms = Vec::with_capacity(cases.len());
        for (held, naming) in holding.iter().zip(naming) {
            let plain = naming.record.members[0].node;
            // The run trusts the plan's offsets.
            assert!(matches!(&self.schema.node(plain).body, Body::Struct(record)
                if places(record).skip(1).eq(places(&held.record))));
            self.plan.steps[id].node = plain;
            let op = self.record(id, style, fields);
            self.plan.steps[id].node = own_node;
            arms.push(match op? {
                Op::Fields(mut op) => {
                    op.dropped.retain(|dropped| dropped.offset != 0);
                    Arm::To(0, *op)
                }
                Op::Refuse(reason) => Arm::Refuse(reason),
                _ => unreachable!("two structs are matched by their fields or refused"),
            });
        }
        arms.resize_with(cases.len(), || Arm::Refuse(String::new()));
        Ok(Op::Variants(arms))
    }
}

fn places(record: &Record) -> impl Iterator<Item = (NodeId, usize)> {
    record.members.iter().map(|member| (member.node, member.offset))
}

fn unnumbered(case: &Case) -> Case {
    let name = case.name.split_once('\0').map_or(&*case.name, |(name, _)| name);
    Case { name: name.into(), record: case.record.clone() }
}
