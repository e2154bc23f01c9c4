//! Builds the program of a message type, by unfolding its schema into places.
//!
//! The schema may be forged, so the unfolding uses a list of its own in place of recursion, and counts
//! the memory that it takes.

use super::allowance::ProtocolAllowance;
use super::program::{Program, Routine, WireOp, WireOpKind, steps_width};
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

/// One occurrence of a type, with the places directly inside it in the schema's order.
#[derive(Default)]
pub(crate) struct WirePlace {
    pub children: Vec<usize>,
    pub float: Option<usize>,
}

/// Builds the program for messages of type `message`, with no steps set yet. Also returns its places, of
/// which the first is the message itself.
pub(super) fn build_program(
    schema: &Schema,
    message: NodeId,
    allowance: &mut ProtocolAllowance,
) -> Result<(Program, Vec<WirePlace>)> {
    let program = Program { columns: vec![ColumnType::varying(9, 4)], ..Program::default() };
    let (places, pending, nodes) = Default::default();
    let mut builder = ProgramBuilder { schema, allowance, program, places, pending, nodes, parent: None, depth: 0 };
    builder.pointee(message)?;
    while let Some(next) = builder.pending.pop() {
        builder.unfold(next)?;
    }
    Ok((builder.program, builder.places))
}

/// A value whose place is still to be added. It lies `at` bytes into the rows of `routine`.
struct PendingPlace {
    node: NodeId,
    routine: usize,
    at: usize,
    parent: Option<usize>,
    depth: u32,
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
    allowance: &'a mut ProtocolAllowance,
    program: Program,
    places: Vec<WirePlace>,
    /// The last of these is unfolded next, so places are added depth first.
    pending: Vec<PendingPlace>,
    nodes: Vec<NodeFacts>,
    /// The place that is being unfolded, and the depth of the places inside it.
    parent: Option<usize>,
    depth: u32,
}

impl ProgramBuilder<'_> {
    /// Adds a place and its operations, and queues the places directly inside it.
    fn unfold(&mut self, PendingPlace { node, routine, at, parent, depth }: PendingPlace) -> Result<()> {
        let (schema, place, first_child) = (self.schema, self.places.len(), self.pending.len());
        self.places.push(WirePlace::default());
        if let Some(parent) = parent {
            self.places[parent].children.push(place);
        }
        (self.parent, self.depth) = (Some(place), depth + 1);
        let measure = schema.node(node).measure;
        match schema.node(node).body {
            _ if measure.size == 0 => {}
            Body::Leaf(leaf) => self.leaf(leaf, routine, at)?,
            Body::Struct(ref record) => self.fields(record, routine, at)?,
            Body::Option(inner) => {
                let none = self.choice(2, measure, routine, at)?;
                self.child(inner, none + 1, schema.payload_offset(inner))?;
            }
            Body::Enum(ref cases) => {
                let first = self.choice(cases.len(), measure, routine, at)?;
                cases.iter().zip(first..).try_for_each(|(case, variant)| self.fields(&case.record, variant, 0))?;
            }
            Body::Array(element, len) if len <= MAX_VECTOR_LEN && measure.size <= MAX_VECTOR_BYTES => {
                (0..len).try_for_each(|index| self.child(element, routine, at + index * (measure.size / len)))?;
            }
            Body::Array(element, len) => {
                let rows = self.row(element)?;
                self.emit(routine, at, WireOpKind::Array { routine: rows, len }, &[])?;
            }
            Body::Boxed(inner) => {
                let row = self.pointee(inner)?;
                self.emit(routine, at, WireOpKind::Boxed { routine: row }, &[])?;
            }
            Body::Seq(seq, element) => {
                let rows = self.pointee(element)?;
                self.emit(routine, at, WireOpKind::List { routine: rows }, &[LENGTH])?;
                if seq.has_index() {
                    let index = self.routine(Leaf::Num(Num::U32).measure())?;
                    self.leaf(Leaf::Num(Num::U32), index, 0)?;
                    self.emit(routine, at + 8, WireOpKind::List { routine: index }, &[LENGTH])?;
                }
            }
        }
        self.pending[first_child..].reverse();
        Ok(())
    }

    /// Queues a place inside the one that is being unfolded.
    fn child(&mut self, node: NodeId, routine: usize, at: usize) -> Result<()> {
        if self.places.len() + self.pending.len() == MAX_PLACES || self.depth == MAX_DEPTH {
            return Err(too_complex());
        }
        self.allowance.spend_on::<(PendingPlace, WirePlace, usize)>(1)?;
        self.pending.push(PendingPlace { node, routine, at, parent: self.parent, depth: self.depth });
        Ok(())
    }

    fn fields(&mut self, record: &Record, routine: usize, at: usize) -> Result<()> {
        record.members.iter().try_for_each(|member| self.child(member.node, routine, at + member.offset))
    }

    /// Returns the routine for the target of a pointer. All pointers to one endless type share a routine.
    fn pointee(&mut self, node: NodeId) -> Result<usize> {
        if self.is_endless(node, 0)? {
            if let Some(((routine, place), parent)) = self.nodes[node.index()].shared.zip(self.parent) {
                self.places[parent].children.push(place);
                return Ok(routine);
            }
            // The target is the only place inside a pointer, so it is the next to be added.
            self.nodes[node.index()].shared = Some((self.program.routines.len(), self.places.len()));
        }
        self.row(node)
    }

    /// Whether a type is or holds a recursive one. This recurses at most `MAX_DEPTH` deep, in small frames.
    fn is_endless(&mut self, node: NodeId, depth: u32) -> Result<bool> {
        let unseen = (node.index() + 1).saturating_sub(self.nodes.len());
        self.allowance.spend_on::<NodeFacts>(unseen)?;
        self.nodes.resize(self.nodes.len() + unseen, NodeFacts::default());
        if let Some(endless) = self.nodes[node.index()].endless {
            return Ok(endless);
        }
        if depth > MAX_DEPTH {
            return Err(too_complex());
        }
        self.nodes[node.index()].endless = Some(true);
        let nodes = |record: &Record| Vec::from_iter(record.members.iter().map(|member| member.node));
        let children = match &self.schema.node(node).body {
            Body::Leaf(_) => Vec::new(),
            Body::Option(inner) | Body::Boxed(inner) | Body::Array(inner, _) | Body::Seq(_, inner) => vec![*inner],
            Body::Struct(record) => nodes(record),
            Body::Enum(cases) => cases.iter().flat_map(|case| nodes(&case.record)).collect(),
        };
        self.allowance.spend_on::<NodeId>(children.len())?;
        for child in children {
            if self.is_endless(child, depth + 1)? {
                return Ok(true);
            }
        }
        self.nodes[node.index()].endless = Some(false);
        Ok(false)
    }

    /// Adds a routine whose rows are values of this type, and returns it.
    fn row(&mut self, node: NodeId) -> Result<usize> {
        let routine = self.routine(self.schema.node(node).measure)?;
        self.child(node, routine, 0)?;
        Ok(routine)
    }

    fn routine(&mut self, measure: Measure) -> Result<usize> {
        if self.program.routines.len() == MAX_PLACES {
            return Err(too_complex());
        }
        // A vector of operations starts with room for four, which is one more than `emit` counts.
        self.allowance.spend_on::<Routine>(1)?;
        self.allowance.spend(size_of::<WireOp>() as u64)?;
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

    fn emit(&mut self, routine: usize, at: usize, kind: WireOpKind, columns: &[ColumnType]) -> Result<()> {
        self.allowance.spend_on::<WireOp>(1)?;
        self.allowance.spend_on::<ColumnType>(columns.len())?;
        let column = self.program.columns.len() as u32;
        self.program.columns.extend(columns);
        let routine = &mut self.program.routines[routine];
        routine.is_numbers &= matches!(kind, WireOpKind::Integer { .. } | WireOpKind::Float { .. });
        routine.ops.push(WireOp { at, column, kind });
        Ok(())
    }

    /// Adds the operation for an enum or an option, and a routine for each variant. Returns the first of
    /// those routines.
    fn choice(&mut self, variants: usize, measure: Measure, routine: usize, at: usize) -> Result<usize> {
        let first = self.program.routines.len();
        (0..variants).try_for_each(|_| self.routine(measure).map(drop))?;
        let tag = ColumnType::varying(bit_len(variants.saturating_sub(1) as u64), 7);
        self.emit(routine, at, WireOpKind::Choice { size: tag_size(variants), first, variants }, &[tag])?;
        Ok(first)
    }

    /// Adds the operations for a leaf. If it is a float, its place must be the one that was added last.
    fn leaf(&mut self, leaf: Leaf, routine: usize, at: usize) -> Result<()> {
        let mut integer = |offset: usize, size: usize, column: ColumnType| {
            self.emit(routine, at + offset, WireOpKind::Integer { size, signed: column.signed }, &[column])
        };
        match leaf {
            Leaf::Num(num) if num.is_float() => {
                let (size, index) = (num.size(), self.program.floats);
                let columns = [
                    ColumnType::fixed(8 * size as u32),
                    ColumnType::fixed(1),
                    ColumnType::integer(steps_width(size), true),
                ];
                self.program.floats += 1;
                self.places.last_mut().expect("a leaf is a place").float = Some(index);
                self.emit(routine, at, WireOpKind::Float { size, index, step: 0.0, inverse: 0.0, reach: 0.0 }, &columns)
            }
            Leaf::Num(num) | Leaf::NonZero(num) => {
                let size = num.size().min(8);
                let column = ColumnType::integer(8 * size as u32, num.is_signed());
                (0..num.size()).step_by(8).try_for_each(|offset| integer(offset, size, column))
            }
            Leaf::Bool => integer(0, 1, ColumnType::fixed(1)),
            Leaf::Char => integer(0, 4, ColumnType::integer(21, false)),
            Leaf::Duration => {
                integer(0, 8, ColumnType::integer(64, false))?;
                integer(8, 4, ColumnType::integer(30, false))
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
