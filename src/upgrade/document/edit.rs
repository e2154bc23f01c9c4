//! Replaces parts of a stored value by the value of a dump. It needs only the stored schema, and keeps that.
//!
//! This recurses as deep as the values nest. Only the command calls it, on a stack that is sized for the depth limit.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::Deserializer;
use serde::de::DeserializeSeed;

use super::Dialect;
use super::blob::{self, Item};
use super::leaf::leaf;
use super::tree::{Tree, TreeReader};
use crate::bytes::Bytes;
use crate::error::{Error, Result, name_list};
use crate::limits::{Limits, too_big, too_deep};
use crate::stack::Room;
use crate::stored::{Body, Case, NodeId, Raw, Record, Schema, Seq, Style};
use crate::upgrade::Value;

/// How many types deep a new value may nest. A forged schema can hold a box of itself, which no dump ends.
const MAX_NESTING: u32 = 1024;

/// Returns the blob of `root` with each of `targets` replaced. It has to be validated, since a key may have changed.
pub(crate) fn replace<'de>(
    root: Value<'_>,
    targets: &[Value<'_>],
    dump: impl Deserializer<'de>,
    limits: &Limits,
) -> Result<Bytes> {
    let (schema, mut reader) = (root.raw.schema, TreeReader::for_dump(limits));
    let tree = reader.deserialize(dump).map_err(Error::custom);
    let (tree, size) = reader.finish(tree, || too_big(limits.manager_bytes))?;
    let Some(node) = targets.first().map(|target| target.raw.node) else { return Bytes::copy_of(root.raw.bytes) };
    if targets.iter().any(|target| target.raw.node != node) {
        return Err(Error::custom("the path leads to values of different types"));
    }
    let limit = limits.budget(root.raw.bytes.len().saturating_add(size as usize));
    let mut fitter = Fitter { schema, limit, nesting: 0 };
    let new = blob::write_part(&fitter.fit(tree, node)?, node, schema, limit)?;
    let mut bytes = Bytes::copy_of(root.raw.bytes)?;
    if schema.node(node).measure.flat {
        targets.iter().for_each(|target| bytes[target.raw.span()].copy_from_slice(&new));
        return Ok(bytes);
    }
    if (new.len() as u64).saturating_mul(targets.len() as u64) > limit {
        return Err(too_big(usize::try_from(limit).unwrap_or(usize::MAX)));
    }
    let new = last_value(schema, &new, node);
    let copier = Copier(targets.iter().map(|target| ((node, target.raw.at), new)).collect());
    blob::write(copier.copy(last_value(schema, &bytes, NodeId::ROOT)), schema, u64::MAX)
}

/// The value of type `node` that ends a blob.
fn last_value<'a>(schema: &'a Schema, bytes: &'a [u8], node: NodeId) -> Raw<'a> {
    Raw { schema, bytes, node, at: bytes.len() - schema.node(node).measure.size }
}

/// Takes a valid value apart. The map gives what replaces the value of a type at an offset.
struct Copier<'a>(BTreeMap<(NodeId, usize), Raw<'a>>);

impl Copier<'_> {
    fn copy(&self, raw: Raw<'_>) -> Item {
        let raw = raw.unboxed();
        if let Some(new) = self.0.get(&(raw.node, raw.at)) {
            return Copier(BTreeMap::new()).copy(*new);
        }
        let fields = |record: &Record| record.members.iter().map(|member| self.copy(raw.member(member))).collect();
        match raw.body() {
            _ if raw.info().measure.flat => Item::Flat(1, raw.bytes[raw.span()].into()),
            Body::Leaf(_) | Body::Boxed(_) => Item::Text(String::from_utf8_lossy(raw.text_bytes()).into()),
            Body::Option(inner) => {
                raw.payload(*inner).map_or(Item::Bits([0; 16]), |payload| Item::Rows([self.copy(payload)].into()))
            }
            Body::Struct(record) => Item::Record(0, fields(record)),
            Body::Enum(cases) => Item::Record(raw.case(cases).0 as u32, fields(&raw.case(cases).1.record)),
            Body::Array(element, len) => {
                Item::Rows(raw.array(*element, *len).iter().map(|row| self.copy(row)).collect())
            }
            Body::Seq(seq, element) => {
                let rows = raw.list(*element);
                let copied = match rows.first.info().measure.flat {
                    true => Item::Flat(rows.len as u32, rows.bytes().into()),
                    false => Item::Rows(rows.iter().map(|row| self.copy(row)).collect()),
                };
                if !seq.has_index() {
                    return copied;
                }
                let index = raw.part(*element, 8).target(*element).at;
                Item::Indexed(Box::new((copied, raw.bytes[index..][..4 * rows.len].into())))
            }
        }
    }
}

/// Checks the value of a dump against a stored type. Nothing is defaulted or dropped.
struct Fitter<'a> {
    schema: &'a Schema,
    /// The bytes that the blobs of keys may still take.
    limit: u64,
    nesting: u32,
}

impl Fitter<'_> {
    fn fit(&mut self, tree: Tree, node: NodeId) -> Result<Item> {
        if self.nesting == MAX_NESTING {
            return Err(too_deep(MAX_NESTING));
        }
        self.nesting += 1;
        let item = match &self.schema.node(node).body {
            Body::Leaf(kind) => leaf(tree, *kind, Dialect::Dump { deny_unknown: true }),
            Body::Boxed(inner) => self.fit(tree, *inner),
            Body::Option(inner) => self.option(tree, *inner),
            Body::Array(element, len) => {
                self.rows(list(tree, Some(*len))?, *element).map(|rows| Item::Rows(rows.into()))
            }
            Body::Seq(seq, element) => self.collection(tree, *seq, *element),
            Body::Struct(record) => self.record(tree, record, 0),
            Body::Enum(cases) => self.variant(tree, cases),
        };
        self.nesting -= 1;
        item
    }

    fn option(&mut self, tree: Tree, inner: NodeId) -> Result<Item> {
        let payload = match tree {
            Tree::Null => return Ok(Item::Bits([0; 16])),
            tree if self.can_be_null(inner) => list(tree, Some(1))?.remove(0),
            tree => tree,
        };
        Ok(Item::Rows([self.fit(payload, inner)?].into()))
    }

    /// Whether a dump writes some value of this type as null, and so puts a `Some` of it in a list.
    fn can_be_null(&self, mut node: NodeId) -> bool {
        for _ in 0..MAX_NESTING {
            node = match &self.schema.node(node).body {
                Body::Boxed(inner) => *inner,
                Body::Struct(Record { style: Style::Newtype, members }) => members[0].node,
                body => return matches!(body, Body::Option(_) | Body::Struct(Record { style: Style::Unit, .. })),
            };
        }
        false
    }

    fn rows(&mut self, trees: Vec<Tree>, node: NodeId) -> Result<Vec<Item>> {
        trees
            .into_iter()
            .enumerate()
            .map(|(row, tree)| self.fit(tree, node).map_err(|error| error.in_row(row)))
            .collect()
    }

    fn collection(&mut self, tree: Tree, seq: Seq, element: NodeId) -> Result<Item> {
        let trees = match tree {
            Tree::Map(halves) if seq.is_map() => pairs(halves).map(|pair| Tree::List(pair.into())).collect(),
            tree => list(tree, None)?,
        };
        let rows = self.rows(trees, element)?;
        if seq == Seq::List {
            return Ok(Item::Rows(rows.into()));
        }
        let order = self.key_order(&rows, seq, element)?;
        if seq.has_index() {
            let index = order.iter().flat_map(|&row| (row as u32).to_le_bytes()).collect();
            return Ok(Item::Indexed(Box::new((Item::Rows(rows.into()), index))));
        }
        let mut rows = Vec::from_iter(rows.into_iter().map(Some));
        Ok(Item::Rows(order.into_iter().filter_map(|row| rows[row].take()).collect()))
    }

    /// The positions of the rows of a set or map, in the order of their keys. Fails if two keys are equal.
    fn key_order(&mut self, rows: &[Item], seq: Seq, element: NodeId) -> Result<Vec<usize>> {
        let (schema, node, room) = (self.schema, self.schema.key_of(seq, element), Room::new());
        let mut keys = Vec::new();
        for row in rows {
            let key = if let (Item::Record(_, pair), true) = (row, seq.is_map()) { &pair[0] } else { row };
            let key = blob::write_part(key, node, schema, self.limit)?;
            self.limit = self.limit.saturating_sub(key.len() as u64);
            keys.push(key);
        }
        // A comparison fails only for lack of stack. The order is then wrong, which validation finds.
        let key = |row: usize| last_value(schema, &keys[row], node);
        let compare = |a: usize, b: usize| key(a).compare(&key(b), &room).unwrap_or(Ordering::Equal);
        let mut order = Vec::from_iter(0..rows.len());
        order.sort_by(|&a, &b| compare(a, b));
        match order.array_windows().find(|&&[a, b]| compare(a, b).is_eq()) {
            Some(&[_, later]) => Err(Error::custom("the key is given twice").in_row(later)),
            None => Ok(order),
        }
    }

    fn record(&mut self, tree: Tree, record: &Record, tag: u32) -> Result<Item> {
        let trees = match (record.style, tree) {
            (Style::Unit, Tree::Null) => Vec::new(),
            (Style::Unit, tree) => return Err(tree.is_not("null")),
            (Style::Newtype, tree) => return Ok(Item::Record(tag, [self.fit(tree, record.members[0].node)?].into())),
            (Style::Tuple, tree) => list(tree, Some(record.members.len()))?,
            (_, Tree::Map(halves)) => named_fields(halves, record)?,
            (_, tree) => return Err(tree.is_not(format_args!("a map of the fields {}", name_list(record.names())))),
        };
        let fields = trees.into_iter().zip(&record.members);
        let fields =
            fields.map(|(tree, member)| self.fit(tree, member.node).map_err(|error| error.in_field(&member.name)));
        Ok(Item::Record(tag, fields.collect::<Result<_>>()?))
    }

    fn variant(&mut self, tree: Tree, cases: &[Case]) -> Result<Item> {
        let [name, content] = match tree {
            Tree::Map(halves) if halves.len() == 2 => pairs(halves).next().unwrap_or([Tree::Null, Tree::Null]),
            name => [name, Tree::Null],
        };
        let Some(tag) = cases.iter().position(|case| matches!(&name, Tree::Text(name) if *name == case.name)) else {
            let names = name_list(cases.iter().map(|case| &*case.name));
            return Err(name.is_not(format_args!("one of the variants {names}")));
        };
        self.record(content, &cases[tag].record, tag as u32).map_err(|error| error.in_field(&cases[tag].name))
    }
}

fn list(tree: Tree, len: Option<usize>) -> Result<Vec<Tree>> {
    match (tree, len) {
        (Tree::List(trees), _) if len.is_none_or(|len| len == trees.len()) => Ok(trees),
        (tree, Some(len)) => Err(tree.is_not(format_args!("a list of {len}"))),
        (tree, None) => Err(tree.is_not("a list")),
    }
}

fn pairs(halves: Vec<Tree>) -> impl Iterator<Item = [Tree; 2]> {
    let mut halves = halves.into_iter();
    std::iter::from_fn(move || Some([halves.next()?, halves.next()?]))
}

/// The value of each field of a record, in stored order.
fn named_fields(halves: Vec<Tree>, record: &Record) -> Result<Vec<Tree>> {
    let mut found = BTreeMap::new();
    for [name, value] in pairs(halves) {
        let position = if let Tree::Text(name) = &name { record.position(name) } else { None };
        let unknown = || name.is_not(format_args!("one of the fields {}", name_list(record.names())));
        match found.entry(position.ok_or_else(unknown)?) {
            Entry::Vacant(entry) => entry.insert(value),
            Entry::Occupied(entry) => {
                return Err(Error::custom("the field is given twice").in_field(&record.members[*entry.key()].name));
            }
        };
    }
    let take =
        |(position, name)| found.remove(&position).ok_or_else(|| Error::custom("the field is missing").in_field(name));
    record.names().enumerate().map(take).collect()
}
