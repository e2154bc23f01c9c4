//! Flattens the steps for one row of a list into a program, which upgrades many rows at once.
//!
//! The program goes field by field over a block of rows, and writes straight into their places. The
//! copier moves the numbers and writes the constant defaults. Every other field has a loop of its own.

use std::ops::Range;

use super::plan::*;
use crate::context::Context;
use crate::stored::{Body, Leaf, Schema};
use crate::typed::{Copier, Form, Maker, MakerInput, Reader, Shape, Sweep};

/// How many steps of a plan one row may take.
const MAX_VISITS: usize = 1024;
/// The size of a block in bytes, if a sweep alone reads the stored rows. Only the native rows then have to stay in the
/// first-level cache, and larger blocks take fewer calls.
const SWEPT_BLOCK: usize = 8 << 10;
/// The size of the largest default that the copier writes as a constant.
const MAX_CONSTANT: usize = 64;

/// The work for one row. Together its parts write every field.
pub(super) struct RowProgram {
    pub copier: Copier,
    /// The faster form of the copier. There is none if it would overwrite what `bases` wrote.
    pub sweep: Option<Sweep>,
    /// Plain structs that start as their `Default`, outermost first. The copier then writes over them.
    pub bases: Vec<Made>,
    /// Fields that are read whole, and then those that come from a default.
    pub fields: Vec<Made>,
    /// How many of the fields are read.
    reads: usize,
    /// The changes that happen to every row.
    pub notes: Vec<NoteId>,
}

/// A value of `shape` at `offset` in each native row.
pub(super) struct Made {
    pub maker: Maker,
    pub shape: &'static Shape,
    pub offset: usize,
    /// Its offset in each stored row, if it is read from there.
    pub stored: usize,
}

struct Compiler<'a> {
    plan: &'a Plan,
    schema: &'a Schema,
    program: RowProgram,
    visits: usize,
}

impl RowProgram {
    /// Compiles the program for the rows that `step` makes. Returns `None` if they need the type's generated code.
    pub fn compile(plan: &Plan, schema: &Schema, step: StepId) -> Option<RowProgram> {
        let Step { node, shape, .. } = plan.steps[step];
        let copier = Copier::new(schema.node(node).measure.size, shape.native_size);
        let program =
            RowProgram { copier, sweep: None, bases: Vec::new(), fields: Vec::new(), reads: 0, notes: Vec::new() };
        let mut compiler = Compiler { plan, schema, program, visits: 0 };
        compiler.add(step, 0, 0)?;
        let program = compiler.program;
        Some(RowProgram { sweep: program.copier.sweep().filter(|_| program.bases.is_empty()), ..program })
    }

    /// Divides `len` rows into the blocks that the program takes at a time.
    pub fn blocks(&self, len: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        match self.sweep {
            Some(_) if self.reads == 0 => self.copier.blocks_of(SWEPT_BLOCK, len),
            _ => self.copier.blocks_of(Copier::BLOCK, len),
        }
    }

    /// The fields that are read from the stored row.
    pub fn reads(&self) -> &[Made] {
        &self.fields[..self.reads]
    }

    /// The fields whose default is evaluated for each row.
    pub fn defaults(&self) -> &[Made] {
        &self.fields[self.reads..]
    }

    /// Returns about how many bytes the program holds.
    pub fn size(&self) -> usize {
        let made = (self.bases.capacity() + self.fields.capacity()) * size_of::<Made>();
        size_of::<Self>() + self.copier.size() + made + self.notes.capacity() * size_of::<NoteId>()
    }
}

impl Compiler<'_> {
    /// Adds a step whose value is at `from` in a stored row and at `to` in a native one.
    fn add(&mut self, step: StepId, from: usize, to: usize) -> Option<()> {
        let (step, schema) = (&self.plan.steps[step], self.schema);
        self.visits += 1;
        if step.migrate.is_some() || self.visits > MAX_VISITS {
            return None;
        }
        let program = &mut self.program;
        program.notes.extend(step.note);
        match (&step.op, step.shape.form) {
            (Op::Same, _) if step.shape.plain => program.copier.add_shape(step.shape, from, to),
            (Op::Same, _) if !step.shape.fallible => {
                let read = Made { maker: step.shape.read, shape: step.shape, offset: to, stored: from };
                program.fields.insert(program.reads, read);
                program.reads += 1;
                Some(())
            }
            (Op::Unwrap(next), _) => self.add(*next, from, to),
            (Op::Number(op), _) if step.shape.plain => program.copier.add_conversion(from, to, op.from, op.to),
            (Op::Fields(op), _) if step.shape.whole => self.add_fields(step.shape, op, from, to),
            (Op::Elements(op), Form::Array(element, len @ 1..)) => (0..len).try_for_each(|index| {
                let (offset, step) = match (&op.source, &schema.node(step.node).body) {
                    (Elements::Fields(fields), _) => *fields.get(index)?,
                    (&Elements::Rows(step), &Body::Array(stored, stored_len)) if stored_len == len => {
                        (index * schema.node(stored).measure.size, step)
                    }
                    _ => return None,
                };
                self.add(step, from + offset, to + index * element.native_size)
            }),
            _ => None,
        }
    }

    fn add_fields(&mut self, shape: &'static Shape, op: &FieldsOp, from: usize, to: usize) -> Option<()> {
        self.visits += op.dropped.len();
        self.program.notes.extend(op.notes.iter().chain(op.dropped.iter().map(|dropped| &dropped.removed)));
        if op.fields.iter().any(|op| matches!(op.source, Source::Default(Fallback::Struct))) {
            let base = Made { maker: shape.default.make, shape, offset: to, stored: 0 };
            self.program.bases.push(shape.plain.then_some(base)?);
        }
        for FieldOp { field, source, note, .. } in &op.fields {
            self.program.notes.extend(note);
            let (shape, offset) = (field.shape, to + field.native_offset);
            match *source {
                Source::Stored { offset: stored, step } => self.add(step, from.wrapping_add(stored), offset)?,
                Source::Default(Fallback::Struct) => {}
                Source::Default(Fallback::Type(_)) if shape.plain && defaults_to_zero(shape) => {
                    self.program.copier.add_zero(offset, shape.native_size)?;
                }
                Source::Default(Fallback::Attribute(maker))
                    if field.has_constant_default && is_small_primitive(shape) =>
                {
                    self.program.copier.add_constant(offset, &constant(maker, shape)?[..shape.native_size])?;
                }
                Source::Default(Fallback::Attribute(maker) | Fallback::Type(maker)) if shape.boxed_size == 0 => {
                    self.program.fields.push(Made { maker, shape, offset, stored: 0 });
                }
                _ => return None,
            }
        }
        Some(())
    }
}

/// Whether it is a number, a `bool` or a `char`, or an array of those, and fits in a constant. Such a type has no
/// padding, and its `Default` is that of std.
fn is_small_primitive(shape: &Shape) -> bool {
    match shape.form {
        _ if !shape.castable || shape.native_size > MAX_CONSTANT => false,
        Form::Array(element, _) => is_small_primitive(element),
        form => matches!(form, Form::Leaf(_)),
    }
}

/// Evaluates the default of a small primitive, and returns its bytes with zeros after them.
#[allow(unsafe_code)]
fn constant(maker: Maker, shape: &Shape) -> Option<[u8; MAX_CONSTANT]> {
    #[repr(align(16))]
    struct Aligned([u8; MAX_CONSTANT]);

    let (mut bytes, context) = (Aligned([0; MAX_CONSTANT]), Context::default());
    is_small_primitive(shape).then_some(())?;
    // SAFETY: a small primitive fits in `bytes`, needs no greater alignment, and leaves no byte uninitialised. No
    // stored values are given, so `fill_stored` would panic before it read anything.
    unsafe { MakerInput::new(&Reader::new(&context, 0)).fill(maker, shape.id, bytes.0.as_mut_ptr(), 0, 1) }.ok()?;
    Some(bytes.0)
}

fn defaults_to_zero(shape: &Shape) -> bool {
    match shape.form {
        Form::Array(element, _) => defaults_to_zero(element),
        form => matches!(form, Form::Leaf(Leaf::Num(_))),
    }
}
