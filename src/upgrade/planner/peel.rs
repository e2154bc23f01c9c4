//! Decides whether one side is a wrapper around the other side's type, which must be *peeled* off.
//!
//! A wrapper is a one-field struct, an option, or a list of one. Peeling the wrong side would pair
//! two unrelated structs, or skip the names and the revision of two related ones. So both sides
//! are looked through first, for the pair of types that are most alike.

use super::feeds::NativeFields;
use super::state::Planner;
use crate::error::Result;
use crate::stored::{Body, NodeId, Record, Schema, Seq};
use crate::typed::{Form, Shape};

/// How many wrappers are looked through.
const REACH: usize = 8;

/// Which side loses its outermost wrapper.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Peel {
    Neither,
    Stored,
    /// `related` says that the stored type was recognised inside the native one.
    Native {
        related: bool,
    },
}

/// How alike two structs or two enums are. The best comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Same,
    /// The stored one has a revision, and they are alike in one of the two ways below.
    Revised,
    SharedName,
    /// Their fields can be matched by position.
    SameCount,
    /// Two structs with named fields share no name. They match by name or not at all, so they must
    /// meet even if only to be refused.
    BothNamed,
    /// Each has one field, and only one of the two is named. That says little, as any two wrappers
    /// are alike in this way.
    OneField,
}

/// The most alike pair, and how many wrappers deep it lies on the stored side and on the native one.
type Match = (Likeness, usize, usize);

impl Planner<'_> {
    /// Decides for two types of which neither is a box or a cell.
    pub(super) fn peel(&mut self, node: NodeId, shape: &'static Shape) -> Result<Peel> {
        let schema = self.schema;
        let body = &schema.node(node).body;
        let records = if let Body::Struct(record) = body { Some(record).zip(NativeFields::of(shape)) } else { None };
        match (body, shape.form) {
            (Body::Leaf(_), Form::Leaf(_))
            | (Body::Option(_), Form::Option(_))
            | (Body::Enum(_), Form::Enum(_))
            | (Body::Array(..) | Body::Seq(..), Form::Array(..) | Form::Seq(..)) => return Ok(Peel::Neither),
            _ if schema.node(node).revision <= shape.revision
                && records.is_some_and(|(record, native)| native.shares_name(record)) =>
            {
                return Ok(Peel::Neither);
            }
            _ => {}
        }

        let is_empty = records.is_some_and(|(record, native)| record.members.is_empty() || native.fields.is_empty());
        // Peeling both sides would pass by the attributes of the native side's only field.
        let is_explicit = records.is_some_and(|(record, native)| {
            record.members.len() == 1 && native.fields.len() == 1 && native.are_explicit_from(0)
        });
        match self.best_match(node, shape)? {
            Some((Likeness::Same, 0, _)) => return Ok(Peel::Native { related: true }),
            Some((Likeness::Same, _, 0)) => return Ok(Peel::Stored),
            _ if is_empty => return Ok(Peel::Neither),
            Some((_, 0, 0)) => return Ok(Peel::Neither),
            Some((likeness, 0, _)) => return Ok(Peel::Native { related: likeness != Likeness::BothNamed }),
            Some((_, _, 0)) => return Ok(Peel::Stored),
            Some(_) if is_explicit && schema.node(node).revision <= shape.revision => return Ok(Peel::Neither),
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
            // A newtype that gained fields. If it holds a struct or an array, the fields may be those inside.
            (Body::Struct(record), Form::Struct(_, [_, _, ..]))
                if records.is_some_and(|(_, native)| native.extend_tuple(record))
                    && shape.migrate.is_none()
                    && !stored_chain(schema, node).skip(1).any(|inner| has_parts(schema, inner)) =>
            {
                Peel::Neither
            }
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

    fn best_match(&mut self, node: NodeId, shape: &'static Shape) -> Result<Option<Match>> {
        let schema = self.schema;
        let is_named = |node| matches!(&schema.node(node).body, Body::Struct(record) if record.style.is_named());
        let stored_names = stored_chain(schema, node).position(is_named);
        let native_names = native_chain(shape).enumerate().find_map(|(depth, shape)| {
            Some((depth, NativeFields::of(shape).filter(|native| native.style.is_named())?))
        });

        let mut best = None;
        for (i, node) in stored_chain(schema, node).enumerate() {
            for (j, shape) in native_chain(shape).enumerate() {
                let Some(likeness) = self.likeness(node, shape)? else { continue };
                let by_position = matches!(likeness, Likeness::SameCount | Likeness::OneField);
                // A wrapper around a list is not the old form of a wrapper around one element.
                if by_position && j > 0 && stored_lists(schema, node) > native_lists(shape) {
                    continue;
                }
                // Where both sides have named fields, a value may get past those names only if that is no guess.
                if let (Some(stored_at), Some((native_at, native))) = (stored_names, native_names) {
                    let is_guess = match (i > stored_at, j > native_at) {
                        (false, false) => false,
                        // The value would leave a field of one name for a field of another.
                        (true, true) => true,
                        // The native struct itself was stored, inside a wrapper that is now gone.
                        (true, false) if likeness == Likeness::Same && *schema.node(node).name == *shape.name => false,
                        // Each native field says what it is when it is new, and nothing says otherwise.
                        _ => native.are_explicit_from(0) && (by_position || native.has_hook()),
                    };
                    if is_guess {
                        continue;
                    }
                }
                best = best.into_iter().chain([(likeness, i + j, i, j)]).min();
            }
        }
        Ok(best.map(|(likeness, _, i, j)| (likeness, i, j)))
    }

    fn likeness(&mut self, node: NodeId, shape: &'static Shape) -> Result<Option<Likeness>> {
        let stored = self.schema.node(node);
        let likeness = match (&stored.body, shape.form, NativeFields::of(shape)) {
            (Body::Struct(record), _, Some(native)) => {
                self.spend(record.members.len())?;
                match (record.style.is_named(), native.style.is_named()) {
                    (true, true) if stored.revision > shape.revision || !native.shares_name(record) => {
                        return Ok(Some(Likeness::BothNamed));
                    }
                    (true, true) => Some(Likeness::SharedName),
                    (a, b) if a != b && record.members.len() == 1 && native.fields.len() == 1 => {
                        Some(Likeness::OneField)
                    }
                    _ => native.by_position(record).map(|_| Likeness::SameCount),
                }
            }
            (Body::Enum(cases), Form::Enum(variants), _) => {
                self.spend(cases.len())?;
                let shared = cases.iter().any(|case| variants().iter().any(|variant| *variant.name == *case.name));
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

/// A stored type, and what is inside its one-field structs and options.
pub(super) fn stored_chain(schema: &Schema, node: NodeId) -> impl Iterator<Item = NodeId> {
    std::iter::successors(Some(node), |&node| stored_inner(schema, node)).take(REACH)
}

fn has_parts(schema: &Schema, node: NodeId) -> bool {
    match &schema.node(node).body {
        Body::Struct(record) => record.members.len() != 1 || record.style.is_named(),
        body => matches!(body, Body::Array(..)),
    }
}

fn stored_inner(schema: &Schema, node: NodeId) -> Option<NodeId> {
    match &schema.node(node).body {
        Body::Option(inner) | Body::Boxed(inner) => Some(*inner),
        Body::Struct(Record { members, .. }) if members.len() == 1 && !schema.is_message_pack(node) => {
            Some(members[0].node)
        }
        _ => None,
    }
}

/// A native type, and what is inside its one-field structs, options and lists.
fn native_chain(shape: &'static Shape) -> impl Iterator<Item = &'static Shape> {
    std::iter::successors(Some(shape), |shape| shape.wrapped()).take(REACH)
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

/// The same for a native type.
fn native_lists(shape: &'static Shape) -> usize {
    let element = |shape: &Shape| match shape.form {
        Form::Array(element, _) => Some(element),
        Form::Seq(_, element) => Some(element()),
        _ => None,
    };
    let chain = std::iter::successors(Some(shape), |shape| element(shape).or(shape.wrapped()));
    chain.take(REACH).filter_map(element).count()
}
