//! Turns the shape of a Rust type into its canonical schema.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::reserve::Reserve;
use super::shape::{Field, Form, Shape};
use crate::stored::{Body, Case, Digest, Node, NodeId, Record, Style, encode};

/// A type's schema as it is stored. It holds no address and no native offset.
pub(crate) struct Described {
    pub bytes: Vec<u8>,
    pub checksum: u32,
    pub digest: Digest,
    /// Whether some part of the type has the `Serde` adapter.
    holds_message_pack: bool,
    pub reserve: Reserve,
    /// The digest of the archive that holds this type alone, under the name "root".
    pub lone_digest: OnceLock<Digest>,
}

/// One schema node for each Rust type that a root type reaches, with the root first.
pub(crate) struct TypeGraph {
    pub nodes: Vec<Node>,
    /// The node of each type that is [resolved](Shape::resolved).
    #[cfg_attr(not(feature = "serde"), expect(dead_code, reason = "only documents look types up"))]
    pub ids: BTreeMap<TypeId, NodeId>,
}

pub(super) fn describe(root: &'static Shape) -> Described {
    let graph = TypeGraph::new(root).nodes;
    let class = merge(&graph);

    // The numbering is depth-first, so that it depends on the structure alone.
    let mut number = vec![None; graph.len()];
    let mut nodes = Vec::new();
    let mut pending = vec![NodeId::ROOT];
    while let Some(id) = pending.pop() {
        if number[class[id.index()]].is_none() {
            number[class[id.index()]] = Some(NodeId::new(nodes.len()));
            nodes.push(graph[id.index()].clone());
            pending.extend(graph[id.index()].body.children().rev());
        }
    }
    for node in &mut nodes {
        node.body.renumber(|child| number[class[child.index()]].expect("the walk has numbered every child"));
    }
    let (bytes, digest) = encode(&nodes);
    Described {
        checksum: crc32fast::hash(&bytes),
        bytes,
        digest,
        holds_message_pack: root.holds_message_pack(),
        reserve: Reserve::of(root),
        lone_digest: OnceLock::new(),
    }
}

impl Described {
    /// Whether data with this digest can be loaded without the upgrade pass. A type with the `Serde`
    /// adapter always needs it, since the digest does not show what changed inside the adapter.
    #[inline]
    pub fn loads_directly(&self, stored: Digest) -> bool {
        stored == self.digest && !self.holds_message_pack
    }
}

impl TypeGraph {
    pub fn new(root: &'static Shape) -> TypeGraph {
        let mut shapes = vec![root.resolved()];
        let mut ids = BTreeMap::from([(root.resolved().id, NodeId::ROOT)]);
        let mut nodes = Vec::new();
        while let Some(&shape) = shapes.get(nodes.len()) {
            let body = body(shape, &mut |child| {
                *ids.entry(child.resolved().id).or_insert_with(|| {
                    shapes.push(child.resolved());
                    NodeId::new(shapes.len() - 1)
                })
            });
            nodes.push(Node::new(body, shape.revision, shape.name));
        }
        TypeGraph { nodes, ids }
    }
}

fn body(shape: &Shape, id_of: &mut impl FnMut(&'static Shape) -> NodeId) -> Body {
    let mut record = |style: Style, fields: &[Field]| {
        Record::new(style, fields.iter().map(|field| (field.name.into(), id_of(field.shape))))
    };
    match shape.form {
        Form::Struct(style, fields) => Body::Struct(record(style, fields)),
        Form::Enum(variants) => Body::Enum(Vec::from_iter(
            variants().iter().map(|case| Case { name: case.name.into(), record: record(case.style, case.fields) }),
        )),
        Form::Via(inner) => body(inner, id_of),
        Form::Leaf(leaf) => Body::Leaf(leaf),
        Form::Option(inner) => Body::Option(id_of(inner)),
        Form::Boxed(inner) => Body::Boxed(id_of(inner())),
        Form::Seq(seq, element) => Body::Seq(seq, id_of(element())),
        Form::Array(element, len) => Body::Array(id_of(element), len),
    }
}

/// Puts two nodes in one class if they describe the same layout at every depth. It starts with a class for each
/// label, and splits classes whose members' children differ until no class splits.
fn merge(graph: &[Node]) -> Vec<usize> {
    let (mut class, mut count) = classify(graph.iter().map(Node::label));
    loop {
        let children = |node: &Node| Vec::from_iter(node.body.children().map(|child| class[child.index()]));
        let (split, split_count) = classify(graph.iter().zip(&class).map(|(node, &own)| (own, children(node))));
        if split_count == count {
            return class;
        }
        (class, count) = (split, split_count);
    }
}

fn classify<K: Ord>(keys: impl Iterator<Item = K>) -> (Vec<usize>, usize) {
    let mut classes = BTreeMap::new();
    let class = keys.map(|key| {
        let next = classes.len();
        *classes.entry(key).or_insert(next)
    });
    (class.collect(), classes.len())
}
