//! The schema that is stored beside each blob, and the layout rules that it implies.

mod digest;
mod encode;
mod kind;
mod measure;
mod parse;
mod print;
mod reflect;

pub use digest::Digest;
pub(crate) use encode::encode;
pub use kind::Style;
pub(crate) use kind::{Leaf, MAX_VARIANTS, Num, Seq, code, tag_size};
pub(crate) use measure::Measure;
pub(crate) use print::{spell_collection, spell_tuple};
pub use reflect::{Kind, Type, TypeFields};

/// How deep a type may nest without a pointer. Set by the format.
pub(crate) const MAX_HEIGHT: u32 = 256;

/// The stored description of a manager's type. `Display` prints it as Rust-like source.
//
// Invariants, which `parse` and `from_nodes` establish: every `NodeId` in it is in range, every cycle passes a
// pointer, sizes are below 2 GiB, and offsets and measures follow from the layout rules.
#[derive(Clone, Debug)]
pub struct Schema {
    nodes: Vec<Node>,
    digest: Digest,
}

/// The position of a node in its schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(u32);

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub body: Body,
    pub measure: Measure,
    pub revision: u32,
    /// For display only; empty for tuples and for all but structs and enums.
    pub name: Box<str>,
    pub check: Check,
}

/// How much it takes to validate a type. The common cases need no walk.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Check {
    Nothing,
    /// Its first byte is at most this.
    Tag(u8),
    Text,
    /// A list of elements that need no check.
    List {
        size: usize,
        align: usize,
    },
    /// Every part of it is checked in turn.
    Full,
}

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

/// A stored field. Unnamed ones are named for their position.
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

    /// Where an option's payload starts.
    #[inline]
    pub(crate) fn payload_offset(&self, inner: NodeId) -> usize {
        self.node(inner).measure.align
    }

    /// The type that a set or map is sorted by. It lies at the start of each element.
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
