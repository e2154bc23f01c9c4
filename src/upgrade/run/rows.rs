//! Upgrades the rows of a list a block at a time, by their [`RowProgram`].

use std::ops::Range;

use super::Run;
use crate::bytes::Prefault;
use crate::error::Result;
use crate::typed::{Copier, MakerInput, Reader, Relayout};
use crate::upgrade::plan::*;
use crate::upgrade::program::{Made, RowProgram};

/// For fewer rows than this, the generated code is as fast as a program.
const MIN_ROWS: usize = 4;

impl Run<'_> {
    /// Fills an empty `list` that has room for `len` rows, as far as a program can. It stops at a
    /// block with a number that does not convert exactly, since the policy must decide on that.
    ///
    /// # Safety
    /// The step must have been planned for `T`, and `len` validated values of its stored type must lie at `first`.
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
            // SAFETY: the program is that of the step, and the caller promises the `len` stored values. The step's
            // native type is `T`, and the assertion shows that the list is empty and has room for `len` of those.
            // `run_program` has initialised the first `done` rows, as `set_len` needs.
            unsafe {
                let done = self.run_program(program, step, first, len, list.as_mut_ptr().cast());
                list.set_len(done);
            }
            program.notes.iter().try_for_each(|&note| self.count(Some(note), list.len()))?;
        }
        Ok(())
    }

    pub(super) fn program(&self, step: StepId) -> Result<Option<&RowProgram>> {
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
        let has_loss = |program: &RowProgram| program.notes.iter().any(|&note| self.plan.notes[note].is_loss);
        // The same holds for whether another field keeps a dropped one.
        Ok(cell.get().and_then(Option::as_deref).filter(|program| !(self.session.may_postpone() && has_loss(program))))
    }

    /// Runs a program, and returns how many rows it has initialised. The rows after those hold nothing to drop.
    ///
    /// # Safety
    /// The program must be that of the step. `len` validated values of the step's stored type must lie at `first`,
    /// and `to` must be aligned room for as many values of its native type.
    unsafe fn run_program(&self, program: &RowProgram, step: StepId, first: usize, len: usize, to: *mut u8) -> usize {
        let (copier, node) = (&program.copier, self.plan.steps[step].node);
        let from = self.raw(node, first).array(node, len).bytes().as_ptr();
        let try_first = copier.can_stop() && !program.bases.is_empty();
        let (reader, mut pages) = (&self.session.reader, Prefault::new(to, len * copier.target_size()));
        let mut done = 0;
        for block in program.blocks(len) {
            let stored = from.wrapping_add(block.start * copier.source_size());
            let native = to.wrapping_add(block.start * copier.target_size());
            // SAFETY: `to` is the caller's room for the rows, and none has been made from this block on.
            unsafe { pages.reach(block.end * copier.target_size()) };
            // No default may be evaluated for a block that is then given up, so a copy that can stop is tried
            // first. A block that fails is left to the generated code, which names the row and the field.
            // SAFETY: `from` holds `len` initialised stored rows, `to` is room for as many native ones in
            // another allocation, and the block lies within them. `stored` and `native` are its first rows,
            // and nothing has been made in those yet.
            let is_copied = unsafe {
                (!try_first || copy_block(program, from, to, block.clone(), len))
                    && make_columns(reader, &program.bases, copier, stored, native, block.len()).is_ok()
                    && copy_block(program, from, to, block.clone(), len)
            };
            if !is_copied {
                break;
            }
            // SAFETY: the fields and the copier are of one program, and `stored` and `native` are the first rows of
            // the block, which lies within the `len` rows that the caller promises. Only plain data has been
            // written to the block, so it holds nothing to drop.
            if let Err(failed) = unsafe { make_columns(reader, &program.fields, copier, stored, native, block.len()) } {
                for (made, row) in
                    program.fields[..failed].iter().flat_map(|made| (0..block.len()).map(move |row| (made, row)))
                {
                    // SAFETY: this field comes before the one that failed, so it was written in every row of the
                    // block, and `shape` is its type. The block is not counted in `done`, so nothing else will drop
                    // it.
                    unsafe { (made.shape.drop)(native.add(made.offset + row * copier.target_size())) };
                }
                break;
            }
            done = block.end;
        }
        done
    }
}

/// Makes the given fields in each of `len` rows. The error is the index of the field that failed.
///
/// # Safety
/// `fields` and `copier` must belong to one program. If a field is read, `len` validated rows of the stored type must
/// lie at `stored`. `native` must be aligned room for `len` native rows, in which the fields hold nothing to drop.
#[inline(always)]
pub(super) unsafe fn make_columns(
    reader: &Reader<'_>,
    fields: &[Made],
    copier: &Copier,
    stored: *const u8,
    native: *mut u8,
    len: usize,
) -> Result<(), usize> {
    for (index, made) in fields.iter().enumerate() {
        let stored = Some((stored.wrapping_add(made.stored), copier.source_size()));
        let input = MakerInput { stored, ..MakerInput::new(reader) };
        let first = native.wrapping_add(made.offset);
        // SAFETY: the caller promises `len` aligned native rows, and the program took `made.offset` from the
        // row's shape, so each row has an aligned place for that type there. The program uses `fill_stored`
        // only for a stored field that has the layout of that type, at `made.stored` in each validated row.
        unsafe { input.fill(made.maker, made.shape.id, first, copier.target_size(), len) }.map_err(|_| index)?;
    }
    Ok(())
}

/// Copies the numbers of a block of rows, and returns whether all of them fitted.
///
/// # Safety
/// `from` must hold `len` initialised stored rows of the program. `to` must be room for as many native rows in
/// another allocation, and the block must end at or before `len`.
#[inline(always)]
pub(super) unsafe fn copy_block(
    program: &RowProgram,
    from: *const u8,
    to: *mut u8,
    block: Range<usize>,
    len: usize,
) -> bool {
    // SAFETY: the caller promises `len` initialised source rows and `len` writable target rows that do not overlap,
    // which is what the sweep needs. The copier needs the same for `block.end` rows, which is at most `len`.
    unsafe {
        let swept = program.sweep.as_ref().map_or(block.start, |sweep| sweep.run(from, to, block.clone(), len));
        swept == block.end || program.copier.run(from, to, swept..block.end)
    }
}
