//! Which rule applies to a stored type and a native one that are not of the same kind.
//!
//! Either side may be a wrapper around the other's type: a one-field struct, an option, a list of
//! one. Peeling the wrong side would pair two unrelated structs, or skip the names and revision of
//! two related ones, so both are looked through first for the pair that is most alike.

use super::state::Planner;
use crate::error::Result;
use crate::stored::{Body, NodeId, Record, Schema, Seq, Style};
use crate::typed::{Field, Form, Shape};

/// How many wrappers are looked through.
const REACH: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Peel {
    Neither,
    Stored,
    /// `related` says that the stored type was recognised inside the native one.
    Native {
        related: bool,
    },
}

/// How alike two structs or two enums are; the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Same,
    Revised,
    SharedName,
    SameCount,
    /// Two named structs match by name or not at all, so they must meet even to be refused.
    BothNamed,
}

impl Planner<'_> {
    /// Neither side is a box or a cell.
    pub(super) fn peel(&mut self, node: NodeId, shape: &'static Shape) -> Result<Peel> {
        let schema = self.schema;
        let body = &schema.node(node).body;
        match (body, shape.form) {
            (Body::Leaf(_), Form::Leaf(_))
            | (Body::Option(_), Form::Option(_))
            | (Body::Enum(_), Form::Enum(_))
            | (Body::Array(..) | Body::Seq(..), Form::Array(..) | Form::Seq(..)) => return Ok(Peel::Neither),
            (Body::Struct(record), Form::Struct(style, fields))
                if schema.node(node).revision <= shape.revision && shares_name(record, style, fields) =>
            {
                return Ok(Peel::Neither);
            }
            _ => {}
        }

        let mut best = None;
        for (i, node) in stored_chain(schema, node).enumerate() {
            for (j, shape) in native_chain(shape).enumerate() {
                // A wrapper around a list is not the old form of a wrapper around one element.
                let is_list = j > 0 && stored_lists(schema, node) > native_lists(shape);
                let found = self.likeness(node, shape)?.filter(|&found| !is_list || found != Likeness::SameCount);
                let found = found.map(|likeness| (likeness, i + j, i, j));
                best = best.into_iter().chain(found).min();
            }
        }
        let is_empty = matches!((body, shape.form), (Body::Struct(record), Form::Struct(_, fields))
            if record.members.is_empty() || fields.is_empty());
        match best {
            Some((Likeness::Same, _, 0, _)) => return Ok(Peel::Native { related: true }),
            Some((Likeness::Same, _, _, 0)) => return Ok(Peel::Stored),
            _ if is_empty => return Ok(Peel::Neither),
            Some((_, _, 0, 0)) => return Ok(Peel::Neither),
            Some((likeness, _, 0, _)) => return Ok(Peel::Native { related: likeness != Likeness::BothNamed }),
            Some((_, _, _, 0)) => return Ok(Peel::Stored),
            _ => {}
        }

        // An array of one is a one-field struct by position, unless that field is a list itself.
        Ok(match (body, shape.form) {
            (Body::Struct(record), Form::Array(_, 1))
                if record.members.len() == 1 && stored_lists(schema, node) == 0 =>
            {
                Peel::Neither
            }
            (Body::Array(_, 1), Form::Struct(_, [_])) if native_lists(shape) == 0 => Peel::Neither,
            (Body::Struct(record), _) if record.members.len() == 1 => Peel::Stored,
            (_, Form::Struct(_, [_])) => Peel::Native { related: false },
            (Body::Option(_), Form::Seq(Seq::List, _)) if stored_lists(schema, node) < native_lists(shape) => {
                Peel::Neither
            }
            (Body::Option(_), _) => Peel::Stored,
            (_, Form::Option(_)) => Peel::Native { related: false },
            _ => Peel::Neither,
        })
    }

    fn likeness(&mut self, node: NodeId, shape: &'static Shape) -> Result<Option<Likeness>> {
        let stored = self.schema.node(node);
        let likeness = match (&stored.body, shape.form) {
            (Body::Struct(record), Form::Struct(style, fields)) => {
                self.spend(record.members.len())?;
                let both_named = record.style.is_named() && style.is_named();
                if both_named && (stored.revision > shape.revision || !shares_name(record, style, fields)) {
                    return Ok(Some(Likeness::BothNamed));
                }
                let by_position = record.members.len() == fields.len() || extends(record, style, fields);
                if both_named { Some(Likeness::SharedName) } else { by_position.then_some(Likeness::SameCount) }
            }
            (Body::Enum(cases), Form::Enum(variants)) => {
                self.spend(cases.len())?;
                let shared = cases.iter().any(|case| variants.iter().any(|variant| *variant.name == *case.name));
                shared.then_some(Likeness::SharedName)
            }
            _ => None,
        };
        Ok(match likeness {
            Some(_) if stored.revision > shape.revision => None,
            Some(_) if self.same(node, shape)? => Some(Likeness::Same),
            Some(_) if stored.revision > 0 => Some(Likeness::Revised),
            likeness => likeness,
        })
    }
}

/// Whether a native struct with named fields has a stored one's name, or an alias of it.
pub(super) fn shares_name(record: &Record, style: Style, fields: &[Field]) -> bool {
    style.is_named()
        && record.names().any(|name| fields.iter().any(|field| field.name == name || field.aliases.contains(&name)))
}

/// Whether unnamed fields were only added to, each with an attribute that says what it starts as.
pub(super) fn extends(record: &Record, style: Style, fields: &[Field]) -> bool {
    let added = fields.get(record.members.len()..).filter(|_| !record.style.is_named() && !style.is_named());
    added.is_some_and(|added| added.iter().all(|field| field.default.is_some() || field.from_old.is_some()))
}

/// A stored type, and what is inside its one-field structs and options.
pub(super) fn stored_chain(schema: &Schema, node: NodeId) -> impl Iterator<Item = NodeId> {
    std::iter::successors(Some(node), |&node| stored_inner(schema, node)).take(REACH)
}

fn stored_inner(schema: &Schema, node: NodeId) -> Option<NodeId> {
    match &schema.node(node).body {
        Body::Option(inner) | Body::Boxed(inner) => Some(*inner),
        Body::Struct(Record { members, .. }) if members.len() == 1 => Some(members[0].node),
        _ => None,
    }
}

/// A native type, and what is inside its one-field structs, options and lists.
fn native_chain(shape: &'static Shape) -> impl Iterator<Item = &'static Shape> {
    std::iter::successors(Some(shape), |shape| native_inner(shape)).take(REACH)
}

fn native_inner(shape: &Shape) -> Option<&'static Shape> {
    match shape.form {
        Form::Via(inner) | Form::Option(inner) => Some(inner),
        Form::Boxed(inner) | Form::Seq(Seq::List, inner) => Some(inner()),
        Form::Struct(_, [field]) => Some(field.shape),
        _ => None,
    }
}

/// How many lists deep a stored type goes before anything but a wrapper.
fn stored_lists(schema: &Schema, node: NodeId) -> usize {
    let element = |node| match schema.node(node).body {
        Body::Array(element, _) | Body::Seq(_, element) => Some(element),
        _ => None,
    };
    let chain = std::iter::successors(Some(node), |&node| element(node).or(stored_inner(schema, node)));
    chain.take(REACH).filter_map(element).count()
}

fn native_lists(shape: &'static Shape) -> usize {
    let element = |shape: &Shape| match shape.form {
        Form::Array(element, _) => Some(element),
        Form::Seq(_, element) => Some(element()),
        _ => None,
    };
    let chain = std::iter::successors(Some(shape), |shape| element(shape).or(native_inner(shape)));
    chain.take(REACH).filter_map(element).count()
}
