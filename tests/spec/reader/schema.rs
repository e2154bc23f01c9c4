//! The S rules, and the sizes and measures that follow from a schema.

use std::collections::BTreeSet;

use super::{Cursor, Rule, require};

pub struct Schema<'a> {
    pub nodes: Vec<Node<'a>>,
    pub digest: blake3::Hash,
}

#[derive(Default)]
pub struct Node<'a> {
    pub kind: usize,
    /// Of an array.
    pub len: usize,
    /// Of a box, array or collection.
    pub child: usize,
    /// A struct is one variant with no name and no tag.
    pub variants: Vec<Variant<'a>>,
    pub tag_size: usize,
    pub layout: Layout,
}

#[derive(Default)]
pub struct Variant<'a> {
    pub name: &'a str,
    pub style: usize,
    pub fields: Vec<Field<'a>>,
}

#[derive(Clone, Copy, Default)]
pub struct Field<'a> {
    pub name: &'a str,
    pub child: usize,
    pub offset: usize,
}

/// The alignment is 0 until the node is laid out.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub size: usize,
    pub align: usize,
    pub height: usize,
    /// `None` if it holds no pointer.
    pub reach: Option<usize>,
    pub empties: u64,
}

impl<'a> Schema<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Schema<'a>, Rule> {
        let mut input = Cursor(bytes, "S1");
        let count = input.number(4)?;
        let nodes = (0..count).map(|_| node(&mut input, count)).collect::<Result<Vec<_>, _>>()?;
        let digest = blake3::hash(&[b"relayout layout 1", &bytes[..bytes.len() - input.0.len()]].concat());
        for _ in nodes.iter().filter(|node| node.kind >= 40) {
            input.name(1, "S1")?;
        }
        require(count > 0 && input.0.is_empty(), "S1")?;
        for entry in nodes.iter().filter(|node| matches!(node.kind, 37 | 39)).map(|map| &nodes[map.child]) {
            require(entry.kind == 40 && entry.variants[0].style == 2 && entry.variants[0].fields.len() == 2, "S6")?;
        }
        let mut schema = Schema { nodes, digest };
        (0..count).try_for_each(|id| schema.lay_out(id, 0).map(drop))?;
        Ok(schema)
    }

    /// B1 to B3.
    fn lay_out(&mut self, id: usize, depth: usize) -> Result<Layout, Rule> {
        require(depth <= 256, "S7")?;
        let Node { kind, len, child, tag_size, layout, .. } = self.nodes[id];
        if layout.align != 0 {
            return Ok(layout);
        }
        let leaf = |size, align| Layout { size, align, ..Layout::default() };
        let pointer = |size| Layout { reach: Some(0), ..leaf(size, 4) };
        let integer = |rank: usize| leaf(1 << (rank % 5), 1 << (rank % 5));
        let mut layout = match kind {
            1..=10 => integer(kind - 1),
            17..=26 => integer(kind - 17),
            13 => leaf(1, 1),
            11 | 14 => leaf(4, 4),
            33 => pointer(4),
            12 => leaf(8, 8),
            16 => leaf(16, 8),
            15 | 35..=37 => pointer(8),
            38 | 39 => pointer(16),
            34 => {
                let Layout { size, align, height, reach, empties } = self.lay_out(child, depth + 1)?;
                let empties = empties.saturating_mul(len as u64);
                Layout {
                    size: size.saturating_mul(len),
                    align,
                    height: height + 1,
                    reach: reach.map(|reach| reach + 1),
                    empties,
                }
            }
            _ => {
                let mut whole = Layout { height: 1, ..leaf(tag_size, tag_size.max(1)) };
                for variant in 0..self.nodes[id].variants.len() {
                    let (mut end, mut empties) = (tag_size, 0u64);
                    for field in 0..self.nodes[id].variants[variant].fields.len() {
                        let part = self.lay_out(self.nodes[id].variants[variant].fields[field].child, depth + 1)?;
                        let offset = end.next_multiple_of(part.align);
                        self.nodes[id].variants[variant].fields[field].offset = offset;
                        (end, empties) = (offset + part.size, empties.saturating_add(part.empties));
                        (whole.align, whole.height) = (whole.align.max(part.align), whole.height.max(part.height + 1));
                        whole.reach = whole.reach.max(part.reach.map(|reach| reach + 1));
                    }
                    (whole.size, whole.empties) = (whole.size.max(end), whole.empties.max(empties));
                }
                Layout { size: whole.size.next_multiple_of(whole.align), ..whole }
            }
        };
        layout.empties = layout.empties.saturating_add((layout.size == 0).into());
        require(layout.height <= 256 && layout.size < 1 << 31, "S7")?;
        self.nodes[id].layout = layout;
        Ok(layout)
    }
}

fn node<'a>(input: &mut Cursor<'a>, count: usize) -> Result<Node<'a>, Rule> {
    let mut node = Node { kind: input.number(1)?, ..Node::default() };
    match node.kind {
        1..=26 | 33 | 35..=39 => {}
        32 => {
            let some = Variant { name: "Some", style: 1, fields: vec![Field::default()] };
            (node.tag_size, node.variants) = (1, vec![Variant { name: "None", ..Variant::default() }, some]);
        }
        34 => node.len = input.number(4)?,
        40 => {
            let _revision = input.number(4)?;
            node.variants.push(variant("", input)?);
        }
        41 => {
            let (_revision, variants) = (input.number(4)?, input.number(4)?);
            require(variants <= 65_536, "S4")?;
            for _ in 0..variants {
                node.variants.push(variant(input.name(1, "S1")?, input)?);
            }
            distinct(node.variants.iter().map(|variant| variant.name))?;
            node.tag_size = if variants <= 256 { 1 } else { 2 };
        }
        _ => return Err("S2"),
    }
    let fields = node.variants.iter_mut().flat_map(|variant| &mut variant.fields).map(|field| &mut field.child);
    for child in fields.chain(matches!(node.kind, 33..=39).then_some(&mut node.child)) {
        *child = input.number(4)?;
        require(*child < count, "S3")?;
    }
    Ok(node)
}

fn variant<'a>(name: &'a str, input: &mut Cursor<'a>) -> Result<Variant<'a>, Rule> {
    let (style, count) = (input.number(1)?, input.number(4)?);
    require(style <= 4, "S2")?;
    require(!matches!((style, count), (0, 1..) | (1, 0 | 2..)), "S4")?;
    require(count <= input.0.len(), "S1")?;
    let mut fields = vec![Field::default(); count];
    if style >= 3 {
        for field in &mut fields {
            field.name = input.name(1, "S1")?;
        }
        distinct(fields.iter().map(|field| field.name))?;
    }
    Ok(Variant { name, style, fields })
}

fn distinct<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<(), Rule> {
    let mut seen = BTreeSet::from([""]);
    require(names.all(|name| seen.insert(name)), "S5")
}
