//! From the nodes of a schema to the bytes that are stored.

use super::{Body, Digest, Node, Record, code};

/// The bytes of a schema with these nodes, and its digest. No name may have over 255 bytes.
pub(crate) fn encode(nodes: &[Node]) -> (Vec<u8>, Digest) {
    let mut bytes = Vec::new();
    put_count(&mut bytes, nodes.len());
    for node in nodes {
        put_label(&mut bytes, node);
        node.body.children().for_each(|child| put_count(&mut bytes, child.index()));
    }
    let digest = Digest::of_layout(&bytes);
    for node in nodes.iter().filter(|node| matches!(node.body, Body::Struct(_) | Body::Enum(_))) {
        put_name(&mut bytes, &node.name);
    }
    (bytes, digest)
}

impl Node {
    /// The bytes of this node that come before the numbers of its children.
    pub fn label(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        put_label(&mut bytes, self);
        bytes
    }
}

fn put_label(out: &mut Vec<u8>, node: &Node) {
    match &node.body {
        Body::Leaf(leaf) => out.push(leaf.code()),
        Body::Option(_) => out.push(code::OPTION),
        Body::Boxed(_) => out.push(code::BOX),
        Body::Seq(seq, _) => out.push(*seq as u8),
        Body::Array(_, len) => {
            out.push(code::ARRAY);
            put_count(out, *len);
        }
        Body::Struct(record) => {
            out.push(code::STRUCT);
            out.extend(node.revision.to_le_bytes());
            put_record(out, record);
        }
        Body::Enum(cases) => {
            out.push(code::ENUM);
            out.extend(node.revision.to_le_bytes());
            put_count(out, cases.len());
            for case in cases {
                put_name(out, &case.name);
                put_record(out, &case.record);
            }
        }
    }
}

fn put_record(out: &mut Vec<u8>, record: &Record) {
    out.push(record.style as u8);
    put_count(out, record.members.len());
    if record.style.is_named() {
        record.names().for_each(|name| put_name(out, name));
    }
}

fn put_count(out: &mut Vec<u8>, count: usize) {
    out.extend((count as u32).to_le_bytes());
}

fn put_name(out: &mut Vec<u8>, name: &str) {
    out.push(name.len() as u8);
    out.extend(name.as_bytes());
}
