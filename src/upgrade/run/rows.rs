//! Upgrades the rows of a list a block at a time, by their [`RowProgram`].

use super::Run;
use crate::error::Result;
use crate::typed::{MakerInput, Relayout};
use crate::upgrade::plan::*;
use crate::upgrade::program::{Made, RowProgram};

/// With fewer rows, the generated code is as fast.
const MIN_ROWS: usize = 4;

impl Run<'_> {
    /// Fills an empty `list` that has room for `len` rows, as far as a program can. It stops at a
    /// block with a number that does not convert exactly, since the policy must decide on that.
    ///
    /// # Safety
    /// The step was planned for `T`, and `len` validated values of its stored type lie at `first`.
    pub(super) unsafe fn copy_rows<T: Relayout>(
        &self,
        step: StepId,
        first: usize,
        len: usize,
        list: &mut Vec<T>,
    ) -> Result<()> {
        assert!(list.is_empty() && list.capacity() >= len);
        if len >= MIN_ROWS
            && let Some(program) = self.program(step)?
        {
            // SAFETY: the caller's contract, and the list has room for `len` values of the step's
            // native type. The program has written all of the first `done`.
            unsafe {
                let done = self.run_program(program, step, first, len, list.as_mut_ptr().cast());
                list.set_len(done);
            }
            program.notes.iter().try_for_each(|&note| self.count(Some(note), list.len()))?;
        }
        Ok(())
    }

    fn program(&self, step: StepId) -> Result<Option<&RowProgram>> {
        // Whether a hook has taken a dropped field differs from row to row, so such rows take the slow path.
        if self.session.has_taken_any() {
            return Ok(None);
        }
        let cell = &self.active.programs[step];
        if cell.get().is_none() {
            let program = RowProgram::compile(self.plan, self.root.schema, step);
            // Only the generated code can name the row that a forbidden loss is in.
            let program = program.filter(|program| !program.notes.iter().any(|&note| self.forbids(note)));
            self.session.hold(program.as_ref().map_or(0, RowProgram::size))?;
            cell.get_or_init(|| program.map(Box::new));
        }
        Ok(cell.get().and_then(Option::as_deref))
    }

    /// Returns how many rows it wrote.
    ///
    /// # Safety
    /// The program is that of the step. `len` validated values of the step's stored type lie at
    /// `first`, and `to` is aligned room for as many values of its native type.
    unsafe fn run_program(&self, program: &RowProgram, step: StepId, first: usize, len: usize, to: *mut u8) -> usize {
        let (copier, node) = (&program.copier, self.plan.steps[step].node);
        let from = self.raw(node, first).array(node, len).bytes().as_ptr();
        let try_first = copier.can_stop() && !program.bases.is_empty();
        let mut done = 0;
        for block in copier.blocks(len) {
            // SAFETY: `from` holds `len` initialised stored rows, `to` is room for as many native
            // ones in another allocation, and the block lies within them.
            let copy = || unsafe {
                let swept = program.sweep.as_ref().map_or(block.start, |sweep| sweep.run(from, to, block.clone(), len));
                swept == block.end || copier.run(from, to, swept..block.end)
            };
            let first = |made: &Made| to.wrapping_add(block.start * copier.target_size() + made.offset);
            let make = |made: &Made| {
                let stored =
                    (from.wrapping_add(block.start * copier.source_size() + made.stored), copier.source_size());
                let input = MakerInput { stored: Some(stored), ..MakerInput::new(&self.session.reader) };
                // SAFETY: each row of the block has a place for that type at that offset, which holds
                // nothing to drop. A maker that reads was chosen for a stored field of its layout.
                unsafe { input.fill(made.maker, made.shape.id, first(made), copier.target_size(), block.len()) }.is_ok()
            };
            // No default may be evaluated for a block that is then given up.
            if try_first && !copy() {
                break;
            }
            // A block that fails is left to the generated code too, which names the row and the field.
            if !(program.bases.iter().all(make) && copy()) {
                break;
            }
            if let Some(failed) = program.fields.iter().position(|made| !make(made)) {
                for (made, row) in
                    program.fields[..failed].iter().flat_map(|made| (0..block.len()).map(move |row| (made, row)))
                {
                    // SAFETY: this field was written in every row of the block. The block is given
                    // up, so nothing else will drop the field.
                    unsafe { (made.shape.drop)(first(made).add(row * copier.target_size())) };
                }
                break;
            }
            done = block.end;
        }
        done
    }
}
