//! From untrusted bytes to a checked [`Schema`].

use super::{
    Body, Case, Check, Digest, Leaf, MAX_HEIGHT, MAX_VARIANTS, Measure, Member, Node, NodeId, Record, Schema, Seq,
    Style, code, tag_size,
};
use crate::bytes::allocate;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{FREE_OVERHEAD, Limits, over_budget, too_big};
use crate::stored::input::Input;

impl Schema {
    /// [`parse_within`](Schema::parse_within) the default memory limit.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Schema> {
        Schema::parse_within(bytes, Limits::new().budget(bytes.len()))
    }

    /// Checks the bytes, and works out the offsets and the digest from them. It fails before it
    /// allocates more than `budget`, beyond the little that is free.
    pub(crate) fn parse_within(bytes: &[u8], budget: u64) -> Result<Schema> {
        // The names take no more than the bytes that they are read from.
        let memory = &mut Memory { held: bytes.len() as u64, budget };
        let mut input = Input::new(bytes, "schema");
        let count = input.count()?;
        if count == 0 {
            return Err(input.fault("has no type"));
        }
        let mut nodes = memory.allocate(count)?;
        for _ in 0..count {
            nodes.push(node(&mut input, count, memory)?);
        }
        let digest = Digest::of_layout(&bytes[..bytes.len() - input.rest.len()]);
        for node in &mut nodes {
            if matches!(node.body, Body::Struct(_) | Body::Enum(_)) {
                node.name = input.name()?;
            }
        }
        input.finish()?;

        let schema = Schema { cost: memory.cost(), ..Schema::from_nodes(nodes, digest)? };
        for node in &schema.nodes {
            if let Body::Seq(seq, entry) = node.body
                && seq.is_map()
                && !matches!(&schema.node(entry).body,
                    Body::Struct(pair) if pair.style == Style::Tuple && pair.members.len() == 2)
            {
                return Err(input.fault("has a map whose entries are not pairs"));
            }
        }
        Ok(schema)
    }

    /// Lays out nodes that [`Node::new`] made. Every child must be one of them.
    pub(crate) fn from_nodes(mut nodes: Vec<Node>, digest: Digest) -> Result<Schema> {
        for index in 0..nodes.len() {
            lay_out(&mut nodes, index, 0)?;
        }
        for index in 0..nodes.len() {
            nodes[index].check = check(&nodes, &nodes[index]);
        }
        let largest = nodes.iter().map(|node| node.measure.size).max().unwrap_or(0);
        Ok(Schema { nodes, digest, cost: 0, largest })
    }
}

impl Node {
    /// A node that is not laid out yet.
    pub fn new(body: Body, revision: u32, name: &str) -> Node {
        Node { body, measure: UNMEASURED, revision, name: name.into(), check: Check::Full }
    }
}

/// Counts what a schema allocates while it is parsed.
struct Memory {
    held: u64,
    budget: u64,
}

impl Memory {
    /// What each entry may take beside itself: the digits of its position, and a place in the list
    /// that finds repeated names.
    const EXTRA: usize = 24;

    fn allocate<T>(&mut self, count: usize) -> Result<Vec<T>> {
        self.held = self.held.saturating_add((count as u64).saturating_mul((size_of::<T>() + Memory::EXTRA) as u64));
        if self.cost() > self.budget {
            return Err(over_budget(self.budget));
        }
        allocate(count)
    }

    fn cost(&self) -> u64 {
        self.held.saturating_sub(FREE_OVERHEAD)
    }
}

/// Stands in a node until it is laid out; no real type has this alignment.
const UNMEASURED: Measure = Measure::scalar(0, 0, false);

fn node(input: &mut Input<'_>, nodes: usize, memory: &mut Memory) -> Result<Node> {
    let child = |input: &mut Input<'_>| match NodeId(input.u32()?) {
        id if id.index() < nodes => Ok(id),
        _ => Err(input.fault("refers to a type that it does not hold")),
    };
    let mut revision = 0;
    let mut body = match input.u8()? {
        code::OPTION => Body::Option(child(input)?),
        code::BOX => Body::Boxed(child(input)?),
        code::ARRAY => {
            let len = input.u32()? as usize;
            Body::Array(child(input)?, len)
        }
        code::STRUCT => {
            revision = input.u32()?;
            Body::Struct(record(input, &mut 0, memory)?)
        }
        code::ENUM => {
            revision = input.u32()?;
            Body::Enum(cases(input, memory)?)
        }
        other => match (Leaf::from_code(other), Seq::from_code(other)) {
            (Some(leaf), _) => Body::Leaf(leaf),
            (_, Some(seq)) => Body::Seq(seq, child(input)?),
            _ => return Err(unknown("kind of type", other)),
        },
    };
    for member in records(&mut body).flat_map(|record| &mut record.members) {
        member.node = child(input)?;
    }
    Ok(Node::new(body, revision, ""))
}

pub(super) fn records(body: &mut Body) -> impl Iterator<Item = &mut Record> {
    let (own, cases) = match body {
        Body::Struct(record) => (Some(record), &mut [][..]),
        Body::Enum(cases) => (None, &mut cases[..]),
        _ => (None, &mut [][..]),
    };
    own.into_iter().chain(cases.iter_mut().map(|case| &mut case.record))
}

fn cases(input: &mut Input<'_>, memory: &mut Memory) -> Result<Vec<Case>> {
    let count = input.count()?;
    if count > MAX_VARIANTS {
        return Err(input.fault("has an enum with too many variants"));
    }
    let (mut cases, mut fields) = (memory.allocate(count)?, 0);
    for _ in 0..count {
        cases.push(Case { name: input.name()?, record: record(input, &mut fields, memory)? });
    }
    check_distinct(input, cases.iter().map(|case| &*case.name))?;
    Ok(cases)
}

/// `fields` counts the fields of this node so far, each of which is owed 4 bytes further on.
fn record(input: &mut Input<'_>, fields: &mut usize, memory: &mut Memory) -> Result<Record> {
    let style = input.u8()?;
    let style = Style::from_code(style).ok_or_else(|| unknown("style of fields", style))?;
    let count = input.count()?;
    *fields = fields.saturating_add(count);
    if *fields > input.rest.len() / 4 {
        return Err(input.fault("counts more fields than it has bytes for"));
    }
    if (style == Style::Unit && count != 0) || (style == Style::Newtype && count != 1) {
        return Err(input.fault("has a struct with the wrong number of fields for its style"));
    }
    let mut members = memory.allocate(count)?;
    for position in 0..count {
        let name = if style.is_named() { input.name()? } else { position.to_string().into() };
        members.push(Member { name, node: NodeId::ROOT, offset: 0 });
    }
    let record = Record { style, members };
    if style.is_named() {
        check_distinct(input, record.names())?;
    }
    Ok(record)
}

fn check_distinct<'a>(input: &Input<'_>, names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    if names.first() == Some(&"") || names.array_windows().any(|[a, b]| a == b) {
        return Err(input.fault("has an empty or repeated field or variant name"));
    }
    Ok(())
}

/// A type that contains itself without a pointer runs into the height limit too.
fn lay_out(nodes: &mut [Node], index: usize, depth: u32) -> Result<Measure> {
    let too_tall =
        || Error::limit(format_args!("the schema nests types more than {MAX_HEIGHT} deep without a pointer"));
    if nodes[index].measure != UNMEASURED {
        return Ok(nodes[index].measure);
    }
    if depth > MAX_HEIGHT {
        return Err(too_tall());
    }
    // Lent out while the children are laid out. The stand-in keeps a cycle going until the limit.
    let mut body = std::mem::replace(&mut nodes[index].body, Body::Option(NodeId(index as u32)));
    let mut child = |id: NodeId| lay_out(nodes, id.index(), depth + 1);
    let tag = Measure::open(if let Body::Enum(cases) = &body { tag_size(cases.len()) } else { 0 });
    let measure = match body {
        Body::Leaf(leaf) => leaf.measure(),
        Body::Boxed(_) => Measure::BOX,
        Body::Seq(seq, _) => seq.measure(),
        Body::Option(inner) => child(inner)?.option(),
        Body::Array(element, len) => child(element)?.array(len),
        Body::Struct(_) | Body::Enum(_) => {
            let mut whole = tag;
            for record in records(&mut body) {
                let mut so_far = tag;
                for member in &mut record.members {
                    let field = child(member.node)?;
                    member.offset = so_far.offset_of(field);
                    so_far = so_far.then(field);
                }
                whole = whole.or(so_far);
            }
            whole.close()
        }
    };
    if measure.height > MAX_HEIGHT {
        return Err(too_tall());
    }
    if measure.size > Limits::MAX_MANAGER_BYTES {
        return Err(too_big(Limits::MAX_MANAGER_BYTES));
    }
    (nodes[index].body, nodes[index].measure) = (body, measure);
    Ok(measure)
}

fn check(nodes: &[Node], node: &Node) -> Check {
    let measure = |id: NodeId| nodes[id.index()].measure;
    let is_free = |record: &Record| record.members.iter().all(|member| measure(member.node).any_bytes);
    match node.body {
        _ if node.measure.any_bytes => Check::Nothing,
        Body::Leaf(Leaf::Bool) => Check::Tag(1),
        Body::Leaf(Leaf::Str) => Check::Text,
        Body::Option(inner) if measure(inner).any_bytes => Check::Tag(1),
        Body::Enum(ref cases) if cases.iter().all(|case| is_free(&case.record)) => {
            u8::try_from(cases.len().wrapping_sub(1)).map_or(Check::Full, Check::Tag)
        }
        Body::Seq(Seq::List, element) => match measure(element) {
            Measure { size, align, any_bytes: true, empties: 0, .. } => Check::List { size, align },
            _ => Check::Full,
        },
        _ => Check::Full,
    }
}

#[cold]
fn unknown(what: &str, code: u8) -> Error {
    Error::new(
        ErrorKind::TooNew,
        format_args!("the schema uses a {what} ({code}) that needs a newer version of relayout"),
    )
}
