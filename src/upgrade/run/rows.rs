//! Upgrades the rows of a list a block at a time, field by field, straight into their places:
//! numbers with the copier, and other unchanged fields and defaults in a loop of their own each.
#![allow(unsafe_code)]

use super::Run;
use crate::error::Result;
use crate::stored::{Body, Leaf};
use crate::typed::{Copier, Form, MakerInput, Relayout, Shape};
use crate::upgrade::plan::*;

/// With fewer rows, the generated code is as fast.
const MIN_ROWS: usize = 4;
/// How many steps of a plan one row may take.
const MAX_VISITS: usize = 1024;

impl Run<'_> {
    /// Fills an empty `list` that has room for `len` rows, as far as the copier can. It stops at a
    /// block with a number that does not convert exactly, which needs the policy's say.
    pub fn copy_rows<T: Relayout>(
        &self,
        op: &ElementsOp,
        step: StepId,
        first: usize,
        len: usize,
        list: &mut Vec<T>,
    ) -> Result<()> {
        assert!(list.is_empty() && list.capacity() >= len && self.plan.steps[step].shape.id == T::SHAPE.id);
        if len >= MIN_ROWS {
            // SAFETY: there is room for `len` rows of the step's type, and that many are written.
            unsafe {
                let done = self.run_program(op, step, first, len, list.as_mut_ptr().cast())?;
                list.set_len(done);
            }
        }
        Ok(())
    }

    /// Returns how many rows it wrote.
    ///
    /// # Safety
    /// `to` is aligned room for `len` values of the step's native type.
    unsafe fn run_program(
        &self,
        op: &ElementsOp,
        step: StepId,
        first: usize,
        len: usize,
        to: *mut u8,
    ) -> Result<usize> {
        // A field that a hook has read is told from a dropped one row by row.
        let program = op.program.get_or_init(|| self.compile(step)).as_ref();
        let Some(program) = program.filter(|_| !self.session.has_taken_any()) else { return Ok(0) };
        let copier = &program.copier;
        let from = self.raw(self.plan.steps[step].node, first).array(self.plan.steps[step].node, len).bytes().as_ptr();
        let try_first = copier.can_stop() && !program.bases.is_empty();
        let mut done = 0;
        for block in copier.blocks(len) {
            // SAFETY: `from` holds `len` stored rows, and the caller has room for as many.
            let copy = || unsafe {
                let swept = program.sweep.as_ref().map_or(block.start, |sweep| sweep.run(from, to, block.clone(), len));
                swept == block.end || copier.run(from, to, swept..block.end)
            };
            let first = |made: &Made| to.wrapping_add(block.start * copier.to_size + made.offset);
            let make = |made: &Made| {
                let stored = (from.wrapping_add(block.start * copier.from_size + made.stored), copier.from_size);
                let input = MakerInput { stored: Some(stored), ..MakerInput::new(&self.session.reader) };
                // SAFETY: each row of the block has a place for that type at that offset, which holds
                // nothing to drop. A maker that reads was chosen for a stored field of its layout.
                unsafe { input.fill(made.maker, made.shape.id, first(made), copier.to_size, block.len()) }.is_ok()
            };
            // No default may be evaluated for a block that is then given up.
            if try_first && !copy() {
                break;
            }
            // A block that fails is left to the generated code too, which names the row and field.
            if !(program.bases.iter().all(make) && copy()) {
                break;
            }
            if let Some(failed) = program.fields.iter().position(|made| !make(made)) {
                for (made, row) in
                    program.fields[..failed].iter().flat_map(|made| (0..block.len()).map(move |row| (made, row)))
                {
                    // SAFETY: this field was written, and its row is given up.
                    unsafe { (made.shape.drop)(first(made).add(row * copier.to_size)) };
                }
                break;
            }
            done = block.end;
        }
        program.notes.iter().try_for_each(|&note| self.count(Some(note), done))?;
        Ok(done)
    }

    fn compile(&self, step: StepId) -> Option<RowProgram> {
        let Step { node, shape, .. } = self.plan.steps[step];
        let copier = Copier::new(self.raw(node, 0).info().measure.size, shape.native_size);
        let mut program =
            RowProgram { copier, sweep: None, bases: Vec::new(), fields: Vec::new(), notes: Vec::new(), visits: 0 };
        self.add(&mut program, step, 0, 0)?;
        program.sweep = program.copier.sweep().filter(|_| program.bases.is_empty());
        // The generated code names the row that a forbidden loss is in.
        (!program.notes.iter().any(|&note| self.forbids(&self.plan.notes[note]))).then_some(program)
    }

    fn add(&self, program: &mut RowProgram, step: StepId, from: usize, to: usize) -> Option<()> {
        let step = &self.plan.steps[step];
        program.visits += 1;
        if step.migrate.is_some() || program.visits > MAX_VISITS {
            return None;
        }
        program.notes.extend(step.note);
        match (&step.op, step.shape.form) {
            (Op::Same, _) if step.shape.plain => program.copier.add_shape(step.shape, from, to),
            (Op::Same, _) if !step.shape.fallible => {
                program.fields.push(Made { maker: step.shape.read, shape: step.shape, offset: to, stored: from });
                Some(())
            }
            (Op::Unwrap(next), _) => self.add(program, *next, from, to),
            (Op::Number(op), _) if step.shape.plain => program.copier.add_conversion(from, to, op.from, op.to),
            (Op::Fields(op), _) if step.shape.whole => self.add_fields(program, step.shape, op, from, to),
            (Op::Elements(op), Form::Array(element, len @ 1..)) => (0..len).try_for_each(|index| {
                let (offset, step) = match (&op.source, self.raw(step.node, 0).body()) {
                    (Elements::Fields(fields), _) => *fields.get(index)?,
                    (&Elements::Rows(step), &Body::Array(stored, stored_len)) if stored_len == len => {
                        (index * self.raw(stored, 0).info().measure.size, step)
                    }
                    _ => return None,
                };
                self.add(program, step, from + offset, to + index * element.native_size)
            }),
            _ => None,
        }
    }

    fn add_fields(
        &self,
        program: &mut RowProgram,
        shape: &'static Shape,
        op: &FieldsOp,
        from: usize,
        to: usize,
    ) -> Option<()> {
        program.notes.extend(op.notes.iter().chain(op.dropped.iter().map(|dropped| &dropped.removed)));
        if op.fields.iter().any(|op| matches!(op.source, Source::Default(Fallback::Struct))) {
            program.bases.push(shape.plain.then_some(Made {
                maker: shape.default.make,
                shape,
                offset: to,
                stored: 0,
            })?);
        }
        for FieldOp { field, source, note, .. } in &op.fields {
            program.notes.extend(note);
            let (shape, offset) = (field.shape, to + field.native_offset);
            match *source {
                Source::Stored { offset: stored, step } => self.add(program, step, from + stored, offset)?,
                Source::Default(Fallback::Struct) => {}
                Source::Default(Fallback::Type(_)) if shape.plain && defaults_to_zero(shape) => {
                    program.copier.add_zero(offset, shape.native_size)?;
                }
                Source::Default(Fallback::Attribute(maker) | Fallback::Type(maker)) if shape.boxed_size == 0 => {
                    program.fields.push(Made { maker, shape, offset, stored: 0 });
                }
                _ => return None,
            }
        }
        Some(())
    }
}

fn defaults_to_zero(shape: &Shape) -> bool {
    match shape.form {
        Form::Array(element, _) => defaults_to_zero(element),
        form => matches!(form, Form::Leaf(Leaf::Num(_))),
    }
}
