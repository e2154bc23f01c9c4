//! The program of a message type: its columns, and the operations that move a stored value to and from them.
//! The sender and the receiver run the same program.

use crate::error::{Error, Result};
use crate::limits::EMPTY_VALUE_COST;
use crate::packet::wire::bits::bit_len;
use crate::packet::wire::column::ColumnType;
use crate::stored::{Body, Leaf, Measure, NodeId, Num, Record, Schema, tag_size};

/// A small schema can unfold into any number of places, so these two limits bound the work.
const MAX_PLACES: usize = 1 << 17;
const MAX_DEPTH: u32 = 512;
/// An array within both of these bounds is treated as a vector, and each element gets its own columns.
const MAX_VECTOR_LEN: usize = 8;
const MAX_VECTOR_BYTES: usize = 64;

/// The column of the value that starts each message: its channel, plus [`ESCAPES`].
pub(crate) const HEAD: u32 = 0;
/// This bit of the head is set if a float in the message cannot be rounded. Each float with a step is then
/// preceded by a flag that says whether it is sent unrounded.
pub(crate) const ESCAPES: i64 = 256;
/// Each message counts for this many bytes against `Config::message_bytes`, on top of its content.
pub(crate) const MESSAGE_WEIGHT: u64 = 16;

/// The operation for one part of a row. That part lies `at` bytes into the row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WireOp {
    pub at: usize,
    /// The first of its columns, if it has any.
    pub column: u32,
    pub kind: WireOpKind,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum WireOpKind {
    Integer {
        size: usize,
        signed: bool,
    },
    /// A float has three columns: its bits, the escape flag, and the number of steps. A step of 0 means no
    /// rounding.
    Float {
        size: usize,
        index: usize,
        step: f64,
        inverse: f64,
    },
    /// A string has three columns: the number of an equal earlier string or 0, the length, and the bytes.
    Text,
    /// An enum or an option. The routines of its variants are consecutive, starting at `first`.
    Choice {
        size: usize,
        first: usize,
        variants: usize,
    },
    Array {
        routine: usize,
        len: usize,
    },
    Boxed {
        routine: usize,
    },
    List {
        routine: usize,
    },
}

/// The operations for one row: a message, an element, the value of a box, or a variant.
#[derive(Debug, Default)]
pub(crate) struct Routine {
    pub ops: Vec<WireOp>,
    pub size: usize,
    pub align: usize,
    pub levels: u32,
    /// The bytes that one row behind a pointer counts for against `Config::message_bytes`.
    pub weight: u64,
    /// Whether every operation is on an integer or a float.
    pub is_numbers: bool,
}

/// One occurrence of a type, with the places directly inside it in the schema's order.
#[derive(Default)]
pub(crate) struct WirePlace {
    pub children: Vec<usize>,
    pub float: Option<usize>,
}

/// How the messages of one schema are taken apart. The first routine is that of a message.
#[derive(Debug, Default)]
pub(crate) struct Program {
    pub columns: Vec<ColumnType>,
    pub routines: Vec<Routine>,
    pub floats: usize,
}

impl Program {
    /// Builds the program for messages of type `message`, with no steps set yet. Also returns its places, of
    /// which the first is the message itself.
    pub fn new(schema: &Schema, message: NodeId) -> Result<(Program, Vec<WirePlace>)> {
        let program = Program { columns: vec![ColumnType::varying(9, 4)], ..Program::default() };
        let mut builder = ProgramBuilder { schema, program, places: Vec::new(), nodes: Vec::new(), depth: 0 };
        builder.pointee(message)?;
        Ok((builder.program, builder.places))
    }

    /// Sets the step of each float.
    pub fn set_steps(&mut self, steps: &[f64]) {
        for op in self.routines.iter_mut().flat_map(|routine| &mut routine.ops) {
            if let WireOpKind::Float { index, step, inverse, .. } = &mut op.kind {
                (*step, *inverse) = (steps[*index], steps[*index].recip());
            }
        }
    }
}

/// Returns the width of the column that holds the number of steps, for a float of `size` bytes.
pub(crate) const fn steps_width(size: usize) -> u32 {
    if size == 4 { 32 } else { 51 }
}

/// Returns the float that a number of steps stands for. An `f32` is widened to an `f64`.
#[inline(always)]
pub(crate) fn stepped(steps: f64, step: f64, size: usize) -> f64 {
    if size == 4 { f64::from((steps * step) as f32) } else { steps * step }
}

#[derive(Clone, Copy, Default)]
struct NodeFacts {
    /// Whether the type is or holds a recursive type. It is also `Some(true)` while the search is inside the
    /// type, so that meeting the type again reveals a cycle.
    endless: Option<bool>,
    /// The routine and the place that all pointers to this type share, if it is endless.
    shared: Option<(usize, usize)>,
}

struct ProgramBuilder<'a> {
    schema: &'a Schema,
    program: Program,
    places: Vec<WirePlace>,
    nodes: Vec<NodeFacts>,
    depth: u32,
}

impl ProgramBuilder<'_> {
    fn known(&mut self, node: NodeId) -> &mut NodeFacts {
        self.nodes.resize(self.nodes.len().max(node.index() + 1), NodeFacts::default());
        &mut self.nodes[node.index()]
    }

    fn is_endless(&mut self, node: NodeId, depth: u32) -> Result<bool> {
        if let Some(endless) = self.known(node).endless {
            return Ok(endless);
        }
        if depth > MAX_DEPTH {
            return Err(too_complex());
        }
        self.known(node).endless = Some(true);
        let nodes = |record: &Record| Vec::from_iter(record.members.iter().map(|member| member.node));
        let children = match &self.schema.node(node).body {
            Body::Leaf(_) => Vec::new(),
            Body::Option(inner) | Body::Boxed(inner) | Body::Array(inner, _) | Body::Seq(_, inner) => vec![*inner],
            Body::Struct(record) => nodes(record),
            Body::Enum(cases) => cases.iter().flat_map(|case| nodes(&case.record)).collect(),
        };
        for child in children {
            if self.is_endless(child, depth + 1)? {
                return Ok(true);
            }
        }
        self.known(node).endless = Some(false);
        Ok(false)
    }

    /// Returns the routine and the place for the target of a pointer.
    fn pointee(&mut self, node: NodeId) -> Result<(usize, usize)> {
        if let Some(shared) = self.known(node).shared {
            return Ok(shared);
        }
        if self.is_endless(node, 0)? {
            self.known(node).shared = Some((self.program.routines.len(), self.places.len()));
        }
        self.row(node)
    }

    fn row(&mut self, node: NodeId) -> Result<(usize, usize)> {
        let routine = self.routine(self.schema.node(node).measure)?;
        Ok((routine, self.place(node, routine, 0)?))
    }

    fn routine(&mut self, measure: Measure) -> Result<usize> {
        if self.program.routines.len() == MAX_PLACES {
            return Err(too_complex());
        }
        let Measure { size, align, empties, .. } = measure;
        let weight = empties.saturating_mul(EMPTY_VALUE_COST).saturating_add(size as u64);
        self.program.routines.push(Routine {
            ops: Vec::new(),
            size,
            align,
            levels: measure.levels(),
            weight,
            is_numbers: true,
        });
        Ok(self.program.routines.len() - 1)
    }

    fn emit(&mut self, routine: usize, at: usize, kind: WireOpKind, columns: &[ColumnType]) {
        let column = self.program.columns.len() as u32;
        self.program.columns.extend(columns);
        let routine = &mut self.program.routines[routine];
        routine.is_numbers &= matches!(kind, WireOpKind::Integer { .. } | WireOpKind::Float { .. });
        routine.ops.push(WireOp { at, column, kind });
    }

    /// Adds the operations for a value that lies `at` bytes into the rows of `routine`.
    fn place(&mut self, node: NodeId, routine: usize, at: usize) -> Result<usize> {
        if self.places.len() == MAX_PLACES || self.depth == MAX_DEPTH {
            return Err(too_complex());
        }
        let place = self.places.len();
        self.places.push(WirePlace::default());
        if self.schema.node(node).measure.size != 0 {
            self.depth += 1;
            self.places[place].children = self.parts(node, routine, at)?;
            self.depth -= 1;
        }
        Ok(place)
    }

    fn parts(&mut self, node: NodeId, routine: usize, at: usize) -> Result<Vec<usize>> {
        let (schema, mut children) = (self.schema, Vec::new());
        let measure = schema.node(node).measure;
        match schema.node(node).body {
            Body::Leaf(leaf) => self.leaf(leaf, routine, at),
            Body::Struct(ref record) => self.fields(record, routine, at, &mut children)?,
            Body::Option(inner) => {
                let none = self.choice(2, measure, routine, at)?;
                children.push(self.place(inner, none + 1, schema.payload_offset(inner))?);
            }
            Body::Enum(ref cases) => {
                let first = self.choice(cases.len(), measure, routine, at)?;
                for (case, variant) in cases.iter().zip(first..) {
                    self.fields(&case.record, variant, 0, &mut children)?;
                }
            }
            Body::Array(element, len) if len <= MAX_VECTOR_LEN && measure.size <= MAX_VECTOR_BYTES => {
                for index in 0..len {
                    children.push(self.place(element, routine, at + index * (measure.size / len))?);
                }
            }
            Body::Array(element, len) => {
                let (rows, place) = self.row(element)?;
                self.emit(routine, at, WireOpKind::Array { routine: rows, len }, &[]);
                children.push(place);
            }
            Body::Boxed(inner) => {
                let (row, place) = self.pointee(inner)?;
                self.emit(routine, at, WireOpKind::Boxed { routine: row }, &[]);
                children.push(place);
            }
            Body::Seq(seq, element) => {
                let (rows, place) = self.pointee(element)?;
                self.emit(routine, at, WireOpKind::List { routine: rows }, &[LENGTH]);
                children.push(place);
                if seq.has_index() {
                    let index = self.routine(Leaf::Num(Num::U32).measure())?;
                    self.leaf(Leaf::Num(Num::U32), index, 0);
                    self.emit(routine, at + 8, WireOpKind::List { routine: index }, &[LENGTH]);
                }
            }
        }
        Ok(children)
    }

    fn fields(&mut self, record: &Record, routine: usize, at: usize, places: &mut Vec<usize>) -> Result<()> {
        for member in &record.members {
            places.push(self.place(member.node, routine, at + member.offset)?);
        }
        Ok(())
    }

    /// Adds the operation for an enum or an option, and a routine for each variant. Returns the first of
    /// those routines.
    fn choice(&mut self, variants: usize, measure: Measure, routine: usize, at: usize) -> Result<usize> {
        let first = self.program.routines.len();
        (0..variants).try_for_each(|_| self.routine(measure).map(drop))?;
        let tag = ColumnType::varying(bit_len(variants.saturating_sub(1) as u64), 7);
        self.emit(routine, at, WireOpKind::Choice { size: tag_size(variants), first, variants }, &[tag]);
        Ok(first)
    }

    /// Adds the operations for a leaf, whose place must be the one that was added last.
    fn leaf(&mut self, leaf: Leaf, routine: usize, at: usize) {
        let mut integer = |offset: usize, size: usize, column: ColumnType| {
            self.emit(routine, at + offset, WireOpKind::Integer { size, signed: column.signed }, &[column]);
        };
        match leaf {
            Leaf::Num(num) if num.is_float() => {
                let (size, index) = (num.size(), self.program.floats);
                let columns = [
                    ColumnType::fixed(8 * size as u32),
                    ColumnType::fixed(1),
                    ColumnType::integer(steps_width(size), true),
                ];
                self.emit(routine, at, WireOpKind::Float { size, index, step: 0.0, inverse: 0.0 }, &columns);
                self.program.floats += 1;
                self.places.last_mut().expect("a leaf is a place").float = Some(index);
            }
            Leaf::Num(num) | Leaf::NonZero(num) => {
                let size = num.size().min(8);
                for offset in (0..num.size()).step_by(8) {
                    integer(offset, size, ColumnType::integer(8 * size as u32, num.is_signed()));
                }
            }
            Leaf::Bool => integer(0, 1, ColumnType::fixed(1)),
            Leaf::Char => integer(0, 4, ColumnType::integer(21, false)),
            Leaf::Duration => {
                integer(0, 8, ColumnType::integer(64, false));
                integer(8, 4, ColumnType::integer(30, false));
            }
            Leaf::Str => self.emit(
                routine,
                at,
                WireOpKind::Text,
                &[ColumnType::varying(32, 1), STRING_LENGTH, ColumnType::fixed(8)],
            ),
        }
    }
}

const LENGTH: ColumnType = ColumnType::integer(32, false);
/// A string's length uses short pieces, to make up for the bits that mark the string as new.
const STRING_LENGTH: ColumnType = ColumnType::varying(32, 5);

#[cold]
fn too_complex() -> Error {
    Error::limit(format_args!(
        "a message type may have at most {MAX_PLACES} fields and variants in all, nested at most {MAX_DEPTH} deep"
    ))
}
