//! From a schema to its columns, and the operations that move a stored value to and from them.

use super::bits::bit_len;
use super::form::Column;
use crate::error::{Error, Result};
use crate::limits::EMPTY_VALUE_COST;
use crate::stored::{Body, Leaf, Measure, NodeId, Num, Record, Schema, tag_size};

/// A few nodes of a schema can stand for any number of places, so these bound the work.
const MAX_PLACES: usize = 1 << 17;
const MAX_DEPTH: u32 = 512;
/// An array within both bounds is taken for a vector, and has columns for each element.
const MAX_VECTOR_LEN: usize = 8;
const MAX_VECTOR_BYTES: usize = 64;

/// The column of the value that starts each message: its channel, plus [`ESCAPES`].
pub(super) const HEAD: u32 = 0;
/// Says that each float with a step comes after a flag, as one of them cannot be rounded.
pub(super) const ESCAPES: i64 = 256;
/// What a message counts for against `Config::message_bytes`, beyond its content.
pub(super) const MESSAGE_WEIGHT: u64 = 16;

/// One part of a row, which lies `at` bytes into it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Op {
    pub at: usize,
    /// The first of its columns, if it has any.
    pub column: u32,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Integer {
        size: usize,
        signed: bool,
    },
    /// Its columns: the bits, the escape flag, and the number of steps. A step of 0 is none.
    Float {
        size: usize,
        index: usize,
        step: f64,
        inverse: f64,
    },
    /// Its columns: the number of an earlier string or 0, the length, and the bytes.
    Text,
    /// An enum or option. The routines of its variants lie side by side.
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
pub(super) struct Routine {
    pub ops: Vec<Op>,
    pub size: usize,
    pub align: usize,
    pub levels: u32,
    /// What a row behind a pointer counts for against `Config::message_bytes`.
    pub weight: u64,
    /// Each operation is on an integer or a float.
    pub is_numbers: bool,
}

/// One occurrence of a type, with the places directly inside it in the schema's order.
#[derive(Default)]
pub(super) struct Place {
    pub children: Vec<usize>,
    pub float: Option<usize>,
}

/// How the messages of one schema are taken apart. The first routine is that of a message.
#[derive(Debug, Default)]
pub(super) struct Program {
    pub columns: Vec<Column>,
    pub routines: Vec<Routine>,
    pub floats: usize,
}

impl Program {
    /// The program for messages of type `message`, with no steps, and its places, the message's first.
    pub fn new(schema: &Schema, message: NodeId) -> Result<(Program, Vec<Place>)> {
        let program = Program { columns: vec![Column::varying(9, 4)], ..Program::default() };
        let mut builder = Builder { schema, program, places: Vec::new(), nodes: Vec::new(), depth: 0 };
        builder.pointee(message)?;
        Ok((builder.program, builder.places))
    }

    /// Takes a step for each float.
    pub fn set_steps(&mut self, steps: &[f64]) {
        for op in self.routines.iter_mut().flat_map(|routine| &mut routine.ops) {
            if let Kind::Float { index, step, inverse, .. } = &mut op.kind {
                (*step, *inverse) = (steps[*index], steps[*index].recip());
            }
        }
    }
}

/// The bits in the magnitude of a number of steps.
pub(super) const fn steps_width(size: usize) -> u32 {
    if size == 4 { 32 } else { 51 }
}

/// The float that a number of steps stands for, widened if it is an `f32`.
#[inline(always)]
pub(super) fn stepped(steps: f64, step: f64, size: usize) -> f64 {
    if size == 4 { f64::from((steps * step) as f32) } else { steps * step }
}

#[derive(Clone, Copy, Default)]
struct Known {
    /// It is or holds a recursive type. True too while that is being found out.
    endless: Option<bool>,
    /// The one routine and place of an endless type behind a pointer.
    shared: Option<(usize, usize)>,
}

struct Builder<'a> {
    schema: &'a Schema,
    program: Program,
    places: Vec<Place>,
    nodes: Vec<Known>,
    depth: u32,
}

impl Builder<'_> {
    fn known(&mut self, node: NodeId) -> &mut Known {
        self.nodes.resize(self.nodes.len().max(node.index() + 1), Known::default());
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

    /// The routine and the place of what a pointer leads to.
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

    fn emit(&mut self, routine: usize, at: usize, kind: Kind, columns: &[Column]) {
        let column = self.program.columns.len() as u32;
        self.program.columns.extend(columns);
        let routine = &mut self.program.routines[routine];
        routine.is_numbers &= matches!(kind, Kind::Integer { .. } | Kind::Float { .. });
        routine.ops.push(Op { at, column, kind });
    }

    /// Adds the operations for a value that lies `at` bytes into the rows of `routine`.
    fn place(&mut self, node: NodeId, routine: usize, at: usize) -> Result<usize> {
        if self.places.len() == MAX_PLACES || self.depth == MAX_DEPTH {
            return Err(too_complex());
        }
        let place = self.places.len();
        self.places.push(Place::default());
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
                self.emit(routine, at, Kind::Array { routine: rows, len }, &[]);
                children.push(place);
            }
            Body::Boxed(inner) => {
                let (row, place) = self.pointee(inner)?;
                self.emit(routine, at, Kind::Boxed { routine: row }, &[]);
                children.push(place);
            }
            Body::Seq(seq, element) => {
                let (rows, place) = self.pointee(element)?;
                self.emit(routine, at, Kind::List { routine: rows }, &[LENGTH]);
                children.push(place);
                if seq.has_index() {
                    let index = self.routine(Leaf::Num(Num::U32).measure())?;
                    self.leaf(Leaf::Num(Num::U32), index, 0);
                    self.emit(routine, at + 8, Kind::List { routine: index }, &[LENGTH]);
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

    /// Returns the routine of the first variant.
    fn choice(&mut self, variants: usize, measure: Measure, routine: usize, at: usize) -> Result<usize> {
        let first = self.program.routines.len();
        (0..variants).try_for_each(|_| self.routine(measure).map(drop))?;
        let tag = Column::varying(bit_len(variants.saturating_sub(1) as u64), 7);
        self.emit(routine, at, Kind::Choice { size: tag_size(variants), first, variants }, &[tag]);
        Ok(first)
    }

    /// Adds the operations for a leaf, which is the latest place.
    fn leaf(&mut self, leaf: Leaf, routine: usize, at: usize) {
        let mut integer = |offset: usize, size: usize, column: Column| {
            self.emit(routine, at + offset, Kind::Integer { size, signed: column.signed }, &[column]);
        };
        match leaf {
            Leaf::Num(num) if num.is_float() => {
                let (size, index) = (num.size(), self.program.floats);
                let columns =
                    [Column::fixed(8 * size as u32), Column::fixed(1), Column::integer(steps_width(size), true)];
                self.emit(routine, at, Kind::Float { size, index, step: 0.0, inverse: 0.0 }, &columns);
                self.program.floats += 1;
                self.places.last_mut().expect("a leaf is a place").float = Some(index);
            }
            Leaf::Num(num) | Leaf::NonZero(num) => {
                let size = num.size().min(8);
                for offset in (0..num.size()).step_by(8) {
                    integer(offset, size, Column::integer(8 * size as u32, num.is_signed()));
                }
            }
            Leaf::Bool => integer(0, 1, Column::fixed(1)),
            Leaf::Char => integer(0, 4, Column::integer(21, false)),
            Leaf::Duration => {
                integer(0, 8, Column::integer(64, false));
                integer(8, 4, Column::integer(30, false));
            }
            Leaf::Str => self.emit(routine, at, Kind::Text, &[Column::varying(32, 1), STRING_LENGTH, Column::fixed(8)]),
        }
    }
}

const LENGTH: Column = Column::integer(32, false);
/// Short pieces make up for the bits that say a string is new.
const STRING_LENGTH: Column = Column::varying(32, 5);

#[cold]
fn too_complex() -> Error {
    Error::limit(format_args!(
        "a message type may have at most {MAX_PLACES} fields and variants in all, nested at most {MAX_DEPTH} deep"
    ))
}
