//! From the shape of a Rust type to its canonical schema bytes.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::shape::{Field, Form, Shape};
use crate::stored::{Digest, Style, code};

/// A type's schema as it is stored. It holds no address and no native offset.
pub(crate) struct Described {
    pub bytes: Vec<u8>,
    pub checksum: u32,
    pub digest: Digest,
    /// The digest of the archive that holds this type alone, under the name "root".
    pub lone_digest: OnceLock<Digest>,
}

/// One Rust type, before types of one structure are merged.
struct Vertex {
    shape: &'static Shape,
    label: Vec<u8>,
    children: Vec<usize>,
}

pub(super) fn describe(root: &'static Shape) -> Described {
    let graph = explore(root);
    let class = merge(&graph);

    // Depth-first, so that the numbering depends on the structure alone.
    let mut number = vec![None; graph.len()];
    let mut order = Vec::new();
    let mut pending = vec![0];
    while let Some(vertex) = pending.pop() {
        if number[class[vertex]].is_none() {
            number[class[vertex]] = Some(order.len());
            order.push(&graph[vertex]);
            pending.extend(graph[vertex].children.iter().rev());
        }
    }

    let mut bytes = Vec::new();
    put_count(&mut bytes, order.len());
    for vertex in &order {
        bytes.extend(&vertex.label);
        for node in vertex.children.iter().filter_map(|&child| number[class[child]]) {
            put_count(&mut bytes, node);
        }
    }
    let digest = Digest::of_layout(&bytes);
    for vertex in &order {
        if matches!(vertex.shape.form, Form::Struct(..) | Form::Enum(_)) {
            put_name(&mut bytes, vertex.shape.name);
        }
    }
    Described { checksum: crc32fast::hash(&bytes), bytes, digest, lone_digest: OnceLock::new() }
}

/// Every type that `root` reaches, with `root` first.
fn explore(root: &'static Shape) -> Vec<Vertex> {
    let mut shapes = vec![root.resolved()];
    let mut known = BTreeMap::from([(root.resolved().id, 0)]);
    let mut graph = Vec::new();
    while let Some(&shape) = shapes.get(graph.len()) {
        let mut children = Vec::new();
        shape.children(|child| {
            let child = child.resolved();
            children.push(*known.entry(child.id).or_insert_with(|| {
                shapes.push(child);
                shapes.len() - 1
            }));
        });
        graph.push(Vertex { shape, label: label(shape), children });
    }
    graph
}

/// Gives two vertices one class when no walk can tell them apart. Starts from equal labels, and
/// splits classes by their children until none splits.
fn merge(graph: &[Vertex]) -> Vec<usize> {
    let (mut class, mut count) = classify(graph.iter().map(|vertex| &vertex.label));
    loop {
        let signatures = graph
            .iter()
            .zip(&class)
            .map(|(vertex, &own)| (own, vertex.children.iter().map(|&child| class[child]).collect::<Vec<_>>()));
        let (split, split_count) = classify(signatures);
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

/// A node's bytes, up to the numbers of its children.
fn label(shape: &'static Shape) -> Vec<u8> {
    let mut out = Vec::new();
    match shape.form {
        Form::Via(inner) => return label(inner),
        Form::Leaf(leaf) => out.push(leaf.code()),
        Form::Option(_) => out.push(code::OPTION),
        Form::Boxed(_) => out.push(code::BOX),
        Form::Seq(seq, _) => out.push(seq as u8),
        Form::Array(_, len) => {
            out.push(code::ARRAY);
            put_count(&mut out, len);
        }
        Form::Struct(style, fields) => {
            out.push(code::STRUCT);
            out.extend(shape.revision.to_le_bytes());
            put_fields(&mut out, style, fields);
        }
        Form::Enum(variants) => {
            out.push(code::ENUM);
            out.extend(shape.revision.to_le_bytes());
            put_count(&mut out, variants.len());
            for variant in variants {
                put_name(&mut out, variant.name);
                put_fields(&mut out, variant.style, variant.fields);
            }
        }
    }
    out
}

fn put_fields(out: &mut Vec<u8>, style: Style, fields: &[Field]) {
    out.push(style as u8);
    put_count(out, fields.len());
    if style.is_named() {
        fields.iter().for_each(|field| put_name(out, field.name));
    }
}

fn put_count(out: &mut Vec<u8>, count: usize) {
    out.extend((count as u32).to_le_bytes());
}

/// The derive refuses a name of more than 255 bytes.
fn put_name(out: &mut Vec<u8>, name: &str) {
    out.push(name.len() as u8);
    out.extend(name.as_bytes());
}
