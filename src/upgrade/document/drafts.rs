//! Builds the schema of a document: that of the type, with just the fields that the document has.
//!
//! Each value of a struct or variant may name a different set of fields. So an enum gets one variant
//! for each set of fields that each of its variants was met with, and their names may repeat. A
//! struct that was met with several sets becomes such an enum too, with its own name for every variant.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::limits::{FREE_OVERHEAD, over_budget};
use crate::stored::{Body, Case, Leaf, Node, NodeId, Num, Record, Schema, Seq, Style, encode};
use crate::typed::{Shape, TypeGraph};

/// The most sets of fields, and types of unknown fields, in one document.
const MAX_SETS: usize = 4096;
/// About how many bytes it takes to fit one field of a value, or to keep one field of a set, with its name.
const FIELD_COST: u64 = 256;

/// The fields that one value of a struct or variant has.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FieldSet {
    /// The name of the variant, or nothing for a struct.
    pub variant: Box<str>,
    /// A [`Style`] as its number, which can be sorted.
    style: u8,
    pub members: Vec<(Box<str>, NodeId)>,
}

/// The type of a value that no Rust type describes, which is made up from the value.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Untyped {
    Leaf(Leaf),
    Option(NodeId),
    Array(NodeId, usize),
    Struct(FieldSet),
    /// A value that nothing will read, so that only its presence is kept. It takes a byte, which
    /// makes dropping it a loss, and no Rust type has its layout, so it is not taken for a rename.
    Unread,
    /// A value that did not fit this field of this struct or enum, and is unread too.
    Misfit(NodeId, &'static str),
}

/// The schema of a document, while the document is being fitted to its type.
pub(super) struct Drafts {
    graph: TypeGraph,
    /// The sets of fields that each struct and enum was met with, and the tag of each set.
    sets: BTreeMap<NodeId, BTreeMap<FieldSet, u32>>,
    untyped: BTreeMap<Untyped, NodeId>,
    /// How many entries the two maps above have in all.
    entries: usize,
    /// The bytes that those entries take, and the most that they may cost.
    held: u64,
    budget: u64,
}

impl FieldSet {
    pub fn new(style: Style, members: Vec<(Box<str>, NodeId)>) -> FieldSet {
        FieldSet { variant: Box::default(), style: style as u8, members }
    }

    fn into_record(self) -> Record {
        Record::new(Style::from_code(self.style).expect("`new` made the number from a style"), self.members)
    }
}

impl Drafts {
    pub fn new(root: &'static Shape, budget: u64) -> Drafts {
        let graph = TypeGraph::new(root);
        Drafts { graph, sets: BTreeMap::new(), untyped: BTreeMap::new(), entries: 0, held: 0, budget }
    }

    /// What the schema counts against the memory limit.
    pub fn cost(&self) -> u64 {
        self.held.saturating_sub(FREE_OVERHEAD)
    }

    /// Checks that there is memory to fit a value with this many fields.
    pub fn check_room(&self, fields: usize) -> Result<()> {
        let cost = (self.held + fields as u64 * FIELD_COST).saturating_sub(FREE_OVERHEAD);
        if cost > self.budget { Err(over_budget(self.budget)) } else { Ok(()) }
    }

    /// Stores every `f32` of the type as an `f64`, so that the upgrade reports each that it rounds.
    pub fn widen_floats(&mut self) {
        for node in self.graph.nodes.iter_mut().filter(|node| matches!(node.body, Body::Leaf(Leaf::Num(Num::F32)))) {
            node.body = Body::Leaf(Leaf::Num(Num::F64));
        }
    }

    /// The node of a type that the root reaches.
    pub fn node_of(&self, shape: &'static Shape) -> NodeId {
        self.graph.ids[&shape.resolved().id]
    }

    /// The number of a set of fields, among those of its struct or enum.
    pub fn tag_of(&mut self, owner: &'static Shape, set: FieldSet) -> Result<u32> {
        let sets = self.sets.entry(self.node_of(owner)).or_default();
        let (next, fields) = (sets.len() as u32, set.members.len());
        let tag = *sets.entry(set).or_insert(next);
        if tag == next {
            self.count_entry(fields)?;
        }
        Ok(tag)
    }

    /// The node of a made-up type.
    pub fn node_for(&mut self, untyped: Untyped) -> Result<NodeId> {
        if let Some(&known) = self.untyped.get(&untyped) {
            return Ok(known);
        }
        self.count_entry(if let Untyped::Struct(set) = &untyped { set.members.len() } else { 0 })?;
        let id = NodeId::new(self.graph.nodes.len());
        self.untyped.insert(untyped.clone(), id);
        let body = match untyped {
            Untyped::Leaf(leaf) => Body::Leaf(leaf),
            Untyped::Option(inner) => Body::Option(inner),
            Untyped::Array(element, len) => Body::Array(element, len),
            Untyped::Struct(set) => Body::Struct(set.into_record()),
            Untyped::Unread | Untyped::Misfit(..) => {
                Body::Enum(vec![Case { name: Box::default(), record: Record::new(Style::Unit, []) }])
            }
        };
        self.graph.nodes.push(Node::new(body, 0, ""));
        Ok(id)
    }

    fn count_entry(&mut self, fields: usize) -> Result<()> {
        self.check_room(fields + 1)?;
        self.held += (fields as u64 + 1) * FIELD_COST;
        self.entries += 1;
        if self.entries > MAX_SETS + self.graph.ids.len() {
            return Err(Error::limit(format_args!("the data has more than {MAX_SETS} different sets of fields")));
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Schema> {
        for &id in self.graph.ids.values() {
            let node = &mut self.graph.nodes[id.index()];
            let mut sets = Vec::from_iter(self.sets.remove(&id).unwrap_or_default());
            sets.sort_by_key(|&(_, tag)| tag);
            let is_struct = matches!(node.body, Body::Struct(_));
            let mut cases = sets.into_iter().map(|(set, _)| Case {
                name: if is_struct { node.name.clone() } else { set.variant.clone() },
                record: set.into_record(),
            });
            node.body = match node.body {
                Body::Struct(_) if cases.len() <= 1 => {
                    Body::Struct(cases.next().map_or_else(|| Record::new(Style::Named, []), |only| only.record))
                }
                Body::Struct(_) | Body::Enum(_) => Body::Enum(cases.collect()),
                // Sets and maps become lists, so that the upgrade sorts the keys and finds those that repeat.
                Body::Seq(_, element) => Body::Seq(Seq::List, element),
                _ => continue,
            };
        }
        let (_, digest) = encode(&self.graph.nodes);
        Schema::from_nodes(self.graph.nodes, digest)
    }
}
