//! The rules for arrays and collections.

use super::moves::within;
use super::state::{Edge, Planner, Role};
use crate::error::Result;
use crate::stored::{Body, Seq};
use crate::typed::{Form, Shape};
use crate::upgrade::plan::*;
use crate::upgrade::report::Action;

impl Planner<'_> {
    /// The step for a native array or collection of `element`s.
    pub fn elements(&mut self, id: StepId, element: &'static Shape) -> Result<Op> {
        let Step { node, shape, .. } = self.plan.steps[id];
        let (rows, body) = (Place::at(id).part("[]"), &self.schema.node(node).body);
        let role = match (body, shape.form) {
            _ if self.edges[id].role == Role::Key => Role::Key,
            (_, Form::Seq(seq, _)) if seq.is_map() => Role::Pair,
            (_, Form::Seq(Seq::Set | Seq::OrderedSet, _)) => Role::Key,
            (Body::Seq(seq, _), _) if seq.is_map() => Role::Pair,
            _ => Role::Free,
        };
        let edge = Edge::part(role);
        let source = match (body, shape.form) {
            (Body::Array(stored, _) | Body::Seq(_, stored), _) => {
                Elements::Rows(self.child(rows, *stored, element, edge)?)
            }
            (Body::Struct(record), Form::Array(_, len)) if record.members.len() == len => {
                self.hold::<(usize, StepId)>(len);
                let moved_out = self.moved_out_of(id);
                let fields = record.members.iter().map(|member| {
                    let moved_out = within(&moved_out, &self.bytes_of(member));
                    Ok((member.offset, self.child_without(moved_out, rows, member.node, element, edge)?))
                });
                Elements::Fields(fields.collect::<Result<_>>()?)
            }
            (Body::Option(inner), Form::Seq(Seq::List, _)) => {
                Elements::Optional(self.child(rows, *inner, element, edge)?)
            }
            (_, Form::Seq(Seq::List, _)) => {
                Elements::One(self.child(rows, node, element, Edge { idle: true, ..edge })?)
            }
            _ => return Ok(self.mismatch(node, shape)),
        };
        match (body, shape.form) {
            (Body::Array(_, a), Form::Array(_, b)) if *a == b => {}
            (Body::Seq(a, _), Form::Seq(b, _)) if *a == b => {}
            _ => self.converted(id),
        }
        let has_default = (element.default.exists)();
        let mut op = ElementsOp { source, reset: None, dropped: None, extended: None, resized: None };
        self.plan.steps[id].caveat = match shape.form {
            Form::Array(_, len) => self.fit_array(id, &mut op, element, len),
            Form::Seq(seq, _) => self.fit_collection(id, &mut op, seq),
            _ => None,
        };
        op.reset = self.reset_note(rows, role, has_default);
        Ok(Op::Elements(Box::new(op)))
    }

    /// Notes what an array of `len` does with more or fewer elements.
    fn fit_array(&mut self, id: StepId, op: &mut ElementsOp, element: &'static Shape, len: usize) -> Option<Caveat> {
        let stored_len = match self.schema.node(self.plan.steps[id].node).body {
            Body::Array(_, stored_len) => Some(stored_len),
            Body::Struct(ref record) => Some(record.members.len()),
            _ => None,
        };
        if stored_len == Some(len) {
            return None;
        }
        op.dropped = Some(self.note(Place::at(id), Action::Truncated, true));
        op.extended = Some(self.note(Place::at(id), Action::Extended, false));
        let fills = (element.default.exists)();
        match stored_len {
            None => return Some(Caveat::MayDifferInLength { len, fills }),
            Some(stored_len) if stored_len > len => op.resized = op.dropped,
            Some(_) if fills => op.resized = op.extended,
            Some(_) => return Some(Caveat::CannotGrow(element)),
        }
        None
    }

    /// Notes what a set or map does with elements that repeat.
    fn fit_collection(&mut self, id: StepId, op: &mut ElementsOp, seq: Seq) -> Option<Caveat> {
        let stored = match self.schema.node(self.plan.steps[id].node).body {
            Body::Seq(stored, _) => stored,
            _ => Seq::List,
        };
        match seq {
            Seq::List => None,
            Seq::Map | Seq::OrderedMap => (!stored.is_map()).then_some(Caveat::MayRepeatKeys),
            Seq::Set | Seq::OrderedSet => {
                op.dropped = Some(self.note(Place::at(id), Action::Deduplicated, true));
                (stored == Seq::List).then_some(Caveat::MayRepeatElements)
            }
        }
    }
}
