//! The schema that is stored beside each blob, and the layout rules that it implies.

mod digest;
mod encode;
mod kind;
mod measure;
mod parse;
mod print;
mod reflect;

use std::collections::BTreeSet;

pub use digest::Digest;
pub(crate) use encode::encode;
pub use kind::Style;
pub(crate) use kind::{Leaf, MAX_VARIANTS, Num, Seq, code, tag_size};
pub(crate) use measure::Measure;
pub(crate) use print::{spell_collection, spell_tuple};
pub use reflect::{Kind, Type, TypeFields};

/// How deeply a type may nest without a pointer. The format sets this limit.
pub(crate) const MAX_HEIGHT: u32 = 256;

/// The stored description of a manager's type. `Display` prints it as Rust-like source.
//
// `parse` and `from_nodes` establish these invariants:
// - Every `NodeId` in the schema is in range.
// - A type contains itself only through a pointer.
// - Every size is below 2 GiB.
// - Offsets and measures follow from the layout rules.
#[derive(Clone, Debug)]
pub struct Schema {
    nodes: Vec<Node>,
    digest: Digest,
    /// What it costs against the memory limit of each read that uses it.
    pub(crate) cost: u64,
    /// The stored size of its largest type.
    pub(crate) largest: usize,
}

/// The position of a node in its schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(u32);

/// One stored type in a schema.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub body: Body,
    pub measure: Measure,
    pub revision: u32,
    /// The name of a struct or enum, which is used only for display. It is empty for tuples and all other
    /// types.
    pub name: Box<str>,
    pub check: Check,
}

/// How to validate a value of a type. The common cases have a shortcut that avoids walking the type.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Check {
    /// Any bytes are valid.
    Nothing,
    /// The value is valid if its first byte is at most this number.
    Tag(u8),
    /// The value is a string.
    Text,
    /// The value is a list whose elements have this size and alignment, and need no check.
    List { size: usize, align: usize },
    /// Each part of the value has to be checked in turn.
    Full,
}

/// The kind of a stored type, and the types inside it.
#[derive(Clone, Debug)]
pub(crate) enum Body {
    Leaf(Leaf),
    Option(NodeId),
    Boxed(NodeId),
    Array(NodeId, usize),
    Seq(Seq, NodeId),
    Struct(Record),
    Enum(Vec<Case>),
}

/// The fields of a stored struct or variant.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub style: Style,
    pub members: Vec<Member>,
}

/// A stored field. An unnamed field takes its position as its name: "0", "1" and so on.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub name: Box<str>,
    pub node: NodeId,
    pub offset: usize,
}

/// A stored variant.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub name: Box<str>,
    pub record: Record,
}

impl NodeId {
    pub const ROOT: NodeId = NodeId(0);

    pub fn new(index: usize) -> NodeId {
        NodeId(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Schema {
    /// The layout digest of the type it describes.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    #[inline]
    pub(crate) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    pub(crate) fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// Whether the type `node` would have the digest of `other` if it were stored alone.
    pub(crate) fn has_type(&self, node: NodeId, other: &Schema) -> bool {
        let (mut pending, mut seen) = (vec![(node, NodeId::ROOT)], BTreeSet::new());
        while let Some(pair) = pending.pop() {
            let (ours, theirs) = (self.node(pair.0), other.node(pair.1));
            if seen.insert(pair) {
                if ours.label() != theirs.label() {
                    return false;
                }
                pending.extend(ours.body.children().zip(theirs.body.children()));
            }
        }
        true
    }

    /// Returns the offset of the value inside an option of `inner`.
    #[inline]
    pub(crate) fn payload_offset(&self, inner: NodeId) -> usize {
        self.node(inner).measure.align
    }

    /// Returns the type of the keys of a set or map. The key lies at the start of each element.
    pub(crate) fn key_of(&self, seq: Seq, element: NodeId) -> NodeId {
        match &self.node(element).body {
            Body::Struct(entry) if seq.is_map() => entry.members.first().map_or(element, |key| key.node),
            _ => element,
        }
    }
}

impl Body {
    /// The types directly inside this one, in the order in which a schema stores them.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = NodeId> {
        let (only, members, cases): (_, &[Member], &[Case]) = match self {
            Body::Leaf(_) => (None, &[], &[]),
            Body::Option(id) | Body::Boxed(id) | Body::Array(id, _) | Body::Seq(_, id) => (Some(*id), &[], &[]),
            Body::Struct(record) => (None, &record.members, &[]),
            Body::Enum(cases) => (None, &[], cases),
        };
        let members = members.iter().chain(cases.iter().flat_map(|case| &case.record.members));
        only.into_iter().chain(members.map(|member| member.node))
    }

    /// Replaces the number of each type directly inside this one.
    pub fn renumber(&mut self, new: impl Fn(NodeId) -> NodeId) {
        if let Body::Option(id) | Body::Boxed(id) | Body::Array(id, _) | Body::Seq(_, id) = self {
            *id = new(*id);
        }
        parse::records(self).flat_map(|record| &mut record.members).for_each(|member| member.node = new(member.node));
    }
}

impl Record {
    /// Fields with these names and types. [`Schema::from_nodes`] works out their offsets.
    pub fn new(style: Style, members: impl IntoIterator<Item = (Box<str>, NodeId)>) -> Record {
        Record { style, members: members.into_iter().map(|(name, node)| Member { name, node, offset: 0 }).collect() }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.members.iter().position(|member| *member.name == *name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.members.iter().map(|member| &*member.name)
    }
}
