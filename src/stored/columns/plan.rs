//! Works out the tables and columns of a schema.

use crate::error::{Error, Result};
use crate::limits::over_budget;
use crate::stack::with_room;
use crate::stored::raw::FRAME;
use crate::stored::schema::{Body, Leaf, MAX_HEIGHT, Measure, NodeId, Record, Schema, tag_size};

/// The most steps that a plan may take. A small schema can describe a type of very many leaves.
const MAX_STEPS: u64 = 1 << 18;
/// What a step costs in working memory. It covers the plan and the state of each column.
const STEP_COST: u64 = 1 << 10;
/// What each level of height costs in working memory, for the positions that a sweep lists there.
const HEIGHT_COST: u64 = 16 << 10;
/// The most bytes of a table's rows that a reader makes ahead of their use.
pub(super) const WINDOW: usize = 16 << 10;

pub(super) struct Plan {
    /// The first table holds the root.
    pub tables: Vec<Table>,
    pub columns: Vec<Kind>,
    /// The working memory that the plan costs, with that of sweeps by it.
    pub cost: u64,
}

pub(super) struct Table {
    /// The type of the rows, or `None` for the index of an ordered set or map.
    pub node: Option<NodeId>,
    pub measure: Measure,
    /// The table whose pointer was the first to lead here.
    pub parent: Option<usize>,
    pub parts: Vec<Part>,
    pub links: Vec<Link>,
}

/// What a column holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Integers of this many bytes.
    Integer(usize),
    /// The bits of floats of this many bytes.
    Float(usize),
    Text,
}

/// Some bytes of a row. `at` counts from the start of the row, or of the element of the nearest `Repeat`.
pub(super) enum Part {
    Value {
        at: usize,
        column: usize,
    },
    /// Bytes that are always 0.
    Padding {
        at: usize,
        len: usize,
    },
    /// The fields of an enum or option. Its tag is a `Value` that comes before this.
    Variants {
        at: usize,
        variants: Vec<Vec<Part>>,
    },
    /// An array whose elements share their columns.
    Repeat {
        at: usize,
        len: usize,
        stride: usize,
        parts: Vec<Part>,
    },
}

/// A place in a row that may point to a block. `at` counts as in a [`Part`].
pub(super) enum Link {
    Text {
        at: usize,
        column: usize,
    },
    /// A box, or with `is_counted` a pointer that a count follows.
    Rows {
        at: usize,
        table: usize,
        is_counted: bool,
    },
    Variants {
        at: usize,
        variants: Vec<Vec<Link>>,
    },
    Repeat {
        at: usize,
        len: usize,
        stride: usize,
        links: Vec<Link>,
    },
}

/// Makes the choices that the format leaves open. A writer records them in the body, and a reader follows those.
pub(super) trait Choices {
    /// Whether each element of an array gets its own columns.
    fn splits(&mut self, len: usize, element: Measure, is_in_repeat: bool) -> Result<bool>;

    /// The table for the rows of type `node` that a pointer in the table `from` leads to, or `None` for a new one.
    fn table(&mut self, tables: &[Table], from: usize, node: NodeId) -> Result<Option<usize>>;
}

impl Plan {
    /// Fails before it takes more than `budget` of working memory. A reader has no use for `Part::Padding`.
    pub fn new(schema: &Schema, choices: &mut dyn Choices, lists_padding: bool, budget: u64) -> Result<Plan> {
        let plan = Plan { tables: Vec::new(), columns: Vec::new(), cost: 0 };
        let mut planner = Planner { schema, choices, lists_padding, budget, plan, steps: 0, height: 0, table: 0 };
        planner.add_table(Some(NodeId::ROOT), None);
        while let Some(&Table { node, measure, .. }) = planner.plan.tables.get(planner.table) {
            let mut row = Row::default();
            planner.spend(u64::from(measure.height.saturating_sub(planner.height)) * HEIGHT_COST)?;
            planner.height = planner.height.max(measure.height);
            match node {
                Some(node) => with_room(stack_for(measure), || planner.value(node, 0, &mut row))??,
                None => planner.step().map(|()| planner.column(Kind::Integer(4), 0, &mut row))?,
            }
            planner.pad(measure.size, &mut row);
            let table = &mut planner.plan.tables[planner.table];
            (table.parts, table.links) = (row.parts, row.links);
            planner.table += 1;
        }
        Ok(planner.plan)
    }
}

impl Table {
    /// The working memory that a reader's window on this table costs, if the table has so many rows.
    pub fn window_cost(&self, rows: usize) -> u64 {
        rows.saturating_mul(self.measure.size).min(WINDOW) as u64
    }

    /// How many levels of the depth limit a block of this table costs.
    pub fn levels(&self) -> u32 {
        self.node.map_or(0, |_| self.measure.levels())
    }
}

/// The stack that a pass needs for the rows of one block.
pub(super) fn stack_for(measure: Measure) -> usize {
    (measure.height.min(MAX_HEIGHT) as usize + 2) * FRAME
}

/// Reads the tag at `at` of an enum with this many variants.
#[inline(always)]
pub(super) fn tag(bytes: &[u8], at: usize, variants: usize) -> usize {
    let low = usize::from(bytes[at]);
    if tag_size(variants) == 1 { low } else { low | usize::from(bytes[at + 1]) << 8 }
}

struct Planner<'a> {
    schema: &'a Schema,
    choices: &'a mut dyn Choices,
    lists_padding: bool,
    budget: u64,
    plan: Plan,
    steps: u64,
    /// The largest height of a table so far.
    height: u32,
    /// The table that is being planned.
    table: usize,
}

/// What has been planned of a row, a variant or a repeated element.
#[derive(Default)]
struct Row {
    parts: Vec<Part>,
    links: Vec<Link>,
    /// The end of the bytes that have been planned.
    end: usize,
    is_in_repeat: bool,
}

impl Planner<'_> {
    fn spend(&mut self, cost: u64) -> Result<()> {
        self.plan.cost += cost;
        if self.plan.cost > self.budget { Err(over_budget(self.budget)) } else { Ok(()) }
    }

    fn step(&mut self) -> Result<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(Error::limit("its type has too many parts to be stored in columns"));
        }
        self.spend(STEP_COST)
    }

    fn add_table(&mut self, node: Option<NodeId>, parent: Option<usize>) -> usize {
        let measure = node.map_or(Measure::scalar(4, 4, true), |node| self.schema.node(node).measure);
        self.plan.tables.push(Table { node, measure, parent, parts: Vec::new(), links: Vec::new() });
        self.plan.tables.len() - 1
    }

    /// Marks the bytes from the last part up to `to` as padding.
    fn pad(&self, to: usize, row: &mut Row) {
        if self.lists_padding && to > row.end {
            row.parts.push(Part::Padding { at: row.end, len: to - row.end });
        }
        row.end = to;
    }

    fn column(&mut self, kind: Kind, at: usize, row: &mut Row) {
        let column = self.plan.columns.len();
        self.plan.columns.push(kind);
        self.pad(at, row);
        row.parts.push(Part::Value { at, column });
        match kind {
            Kind::Integer(size) | Kind::Float(size) => row.end += size,
            Kind::Text => {
                row.links.push(Link::Text { at, column });
                row.end += 8;
            }
        }
    }

    fn value(&mut self, node: NodeId, at: usize, row: &mut Row) -> Result<()> {
        self.step()?;
        let node = self.schema.node(node);
        let end = at + node.measure.size;
        match node.body {
            _ if node.measure.size == 0 => {}
            Body::Leaf(leaf) => self.leaf(leaf, at, row),
            Body::Struct(ref record) => self.fields(record, at, row)?,
            Body::Option(inner) => self.variants(2, at..end, row, &|planner, tag, row| match tag {
                0 => Ok(()),
                _ => planner.value(inner, at + planner.schema.payload_offset(inner), row),
            })?,
            Body::Enum(ref cases) => self.variants(cases.len(), at..end, row, &|planner, tag, row| {
                planner.fields(&cases[tag].record, at, row)
            })?,
            Body::Array(element, len) => self.array(element, len, at, row)?,
            Body::Boxed(inner) => self.pointer(Some(inner), at, false, row)?,
            Body::Seq(seq, element) => {
                self.pointer(Some(element), at, true, row)?;
                if seq.has_index() {
                    self.pointer(None, at + 8, true, row)?;
                }
            }
        }
        Ok(())
    }

    fn leaf(&mut self, leaf: Leaf, at: usize, row: &mut Row) {
        let size = leaf.measure().size;
        match leaf {
            Leaf::Str => self.column(Kind::Text, at, row),
            Leaf::Num(num) if num.is_float() => self.column(Kind::Float(size), at, row),
            _ if size <= 8 => self.column(Kind::Integer(size), at, row),
            _ => {
                self.column(Kind::Integer(8), at, row);
                self.column(Kind::Integer(if leaf == Leaf::Duration { 4 } else { 8 }), at + 8, row);
            }
        }
    }

    fn fields(&mut self, record: &Record, at: usize, row: &mut Row) -> Result<()> {
        for member in &record.members {
            self.value(member.node, at + member.offset, row)?;
        }
        Ok(())
    }

    fn variants(
        &mut self,
        count: usize,
        bytes: std::ops::Range<usize>,
        row: &mut Row,
        fields: &dyn Fn(&mut Self, usize, &mut Row) -> Result<()>,
    ) -> Result<()> {
        let at = bytes.start;
        self.column(Kind::Integer(tag_size(count)), at, row);
        let (mut parts, mut links) = (Vec::new(), Vec::new());
        for tag in 0..count {
            self.step()?;
            let mut variant = Row { end: row.end, is_in_repeat: row.is_in_repeat, ..Row::default() };
            fields(self, tag, &mut variant)?;
            self.pad(bytes.end, &mut variant);
            parts.push(variant.parts);
            links.push(variant.links);
        }
        row.parts.push(Part::Variants { at, variants: parts });
        if links.iter().any(|links| !links.is_empty()) {
            row.links.push(Link::Variants { at, variants: links });
        }
        row.end = bytes.end;
        Ok(())
    }

    fn array(&mut self, element: NodeId, len: usize, at: usize, row: &mut Row) -> Result<()> {
        let measure = self.schema.node(element).measure;
        let stride = measure.size;
        if len == 1 || self.choices.splits(len, measure, row.is_in_repeat)? {
            for index in 0..len {
                self.value(element, at + index * stride, row)?;
            }
            return Ok(());
        }
        let mut each = Row { is_in_repeat: true, ..Row::default() };
        self.value(element, 0, &mut each)?;
        self.pad(stride, &mut each);
        self.pad(at, row);
        row.parts.push(Part::Repeat { at, len, stride, parts: each.parts });
        if !each.links.is_empty() {
            row.links.push(Link::Repeat { at, len, stride, links: each.links });
        }
        row.end += len * stride;
        Ok(())
    }

    fn pointer(&mut self, target: Option<NodeId>, at: usize, is_counted: bool, row: &mut Row) -> Result<()> {
        let shared = match target {
            Some(node) => self.choices.table(&self.plan.tables, self.table, node)?,
            None => None,
        };
        let table = shared.unwrap_or_else(|| self.add_table(target, Some(self.table)));
        self.pad(at, row);
        row.links.push(Link::Rows { at, table, is_counted });
        row.end += 4;
        if is_counted {
            self.column(Kind::Integer(4), at + 4, row);
        }
        Ok(())
    }
}
