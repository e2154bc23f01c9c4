//! Upgrades the rows of a list a block at a time, by their [`RowProgram`].

use std::ops::Range;

use super::Run;
use crate::error::Result;
use crate::typed::{Copier, MakerInput, Relayout};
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
            let stored = from.wrapping_add(block.start * copier.source_size());
            let native = to.wrapping_add(block.start * copier.target_size());
            // No default may be evaluated for a block that is then given up, so a copy that can stop is tried
            // first. A block that fails is left to the generated code, which names the row and the field.
            // SAFETY: `from` holds `len` initialised stored rows, `to` is room for as many native ones in
            // another allocation, and the block lies within them. `stored` and `native` are its first rows,
            // and nothing has been made in those yet.
            let is_copied = unsafe {
                (!try_first || copy_block(program, from, to, block.clone(), len))
                    && self.make_columns(&program.bases, copier, stored, native, block.len()).is_ok()
                    && copy_block(program, from, to, block.clone(), len)
            };
            if !is_copied {
                break;
            }
            // SAFETY: as above, and the places of these fields hold nothing to drop.
            if let Err(failed) = unsafe { self.make_columns(&program.fields, copier, stored, native, block.len()) } {
                for (made, row) in
                    program.fields[..failed].iter().flat_map(|made| (0..block.len()).map(move |row| (made, row)))
                {
                    // SAFETY: this field was written in every row of the block. The block is given
                    // up, so nothing else will drop the field.
                    unsafe { (made.shape.drop)(native.add(made.offset + row * copier.target_size())) };
                }
                break;
            }
            done = block.end;
        }
        done
    }

    /// Makes each of some fields in each of `len` rows. An error is the index of the field that failed.
    ///
    /// # Safety
    /// `fields` and `copier` are of one program. `len` validated rows of its stored type lie at `stored`, and
    /// `native` is aligned room for as many native rows, where the fields hold nothing to drop.
    #[inline(always)]
    unsafe fn make_columns(
        &self,
        fields: &[Made],
        copier: &Copier,
        stored: *const u8,
        native: *mut u8,
        len: usize,
    ) -> Result<(), usize> {
        for (index, made) in fields.iter().enumerate() {
            let stored = Some((stored.wrapping_add(made.stored), copier.source_size()));
            let input = MakerInput { stored, ..MakerInput::new(&self.session.reader) };
            let first = native.wrapping_add(made.offset);
            // SAFETY: each native row has a place for that type at that offset, which holds nothing to drop.
            // A maker that reads was chosen for a stored field of its layout.
            unsafe { input.fill(made.maker, made.shape.id, first, copier.target_size(), len) }.map_err(|_| index)?;
        }
        Ok(())
    }
}

/// Copies the numbers of a block of rows, and returns whether all of them fitted.
///
/// # Safety
/// `from` holds `len` initialised stored rows of the program, `to` is room for as many native ones in another
/// allocation, and the block lies within them.
#[inline(always)]
unsafe fn copy_block(program: &RowProgram, from: *const u8, to: *mut u8, block: Range<usize>, len: usize) -> bool {
    // SAFETY: the caller's contract is that of both calls.
    unsafe {
        let swept = program.sweep.as_ref().map_or(block.start, |sweep| sweep.run(from, to, block.clone(), len));
        swept == block.end || program.copier.run(from, to, swept..block.end)
    }
}
