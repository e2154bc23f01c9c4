//! Calls hooks, and accounts for the stored data that they take or leave behind.

use std::any::Any;
use std::ops::Range;

use super::taken::Left;
use super::{Old, Run, Value, forbidden};
use crate::error::Result;
use crate::stored::Raw;
use crate::typed::{Form, Hook, MakerInput, Relayout, Shape};
use crate::upgrade::plan::*;

impl Run<'_> {
    /// Makes a value that has a `migrate` hook, or a field that a hook makes.
    ///
    /// # Safety
    /// The step of `old` must have been planned for `T`.
    #[inline(never)]
    pub(super) unsafe fn hooked<T: Relayout>(&self, old: Old<'_>) -> Result<T> {
        self.session.scope(|| {
            let outer = self.begin_split(old);
            // SAFETY: the caller's contract.
            let mut made = unsafe { T::__upgrade(old) };
            self.end_split(old, outer, made.is_ok())?;
            if let Ok(value) = &mut made {
                self.migrate(old, value)?;
                self.drop_fields(old)?;
            }
            made
        })
    }

    fn migrate(&self, old: Old<'_>, value: &mut dyn Any) -> Result<()> {
        let Some((hook, revision, note)) = old.step.migrate else { return Ok(()) };
        self.count(note, 1)?;
        self.session.hook(note, old.raw(), || hook(value, self.for_type_hook(old), revision))
    }

    fn for_type_hook<'v>(&'v self, old: Old<'v>) -> Value<'v> {
        Value { trail: self.session.first_trail(), ..Value::new(old.raw(), self.origin) }
    }

    /// Has the type's `from_old` hook make the value.
    #[inline(never)]
    pub(super) fn replaced<T: Relayout>(&self, old: Old<'_>, op: &ReplaceOp) -> Result<T> {
        self.session.scope(|| {
            let value =
                self.session.replacing(old.raw(), T::SHAPE, || self.call(op.hook, old.step.note, old, op.revision))?;
            self.count_unreplaced(old, op).map(|()| value)
        })
    }

    /// Has a `from_old` hook make a value from the stored value of `old`.
    pub(super) fn call<T: Relayout>(&self, hook: Hook, note: Option<NoteId>, old: Old<'_>, revision: u32) -> Result<T> {
        let input = MakerInput::new(&self.session.reader);
        // What the hook of a field loads is reported under that field's name.
        let is_for_type = matches!(old.step.op, Op::Replace(_));
        let value = if is_for_type { self.for_type_hook(old) } else { Value::new(old.raw(), self.origin) };
        self.session.hook(note, old.raw(), || input.make(|fill| hook(fill, value, revision)))
    }

    /// Counts what the type's `from_old` hook did not take.
    pub(super) fn count_unreplaced(&self, old: Old<'_>, op: &ReplaceOp) -> Result<()> {
        if self.session.is_subject(old.raw()) {
            self.session.pass_over(old.raw());
            return Ok(());
        }
        self.take_moved(old.raw(), &op.moved_out);
        let is_declared = |name: &str| declares_removed(old.step.shape, name);
        self.count_left(op.left, self.session.taken.left(old.raw(), &is_declared, self.session.reader.room())?)
    }

    /// Counts dropped fields while hooks are at work. A hook may have taken some of them, or may still do so.
    #[inline(never)]
    pub(super) fn drop_fields_beside_hooks(&self, old: Old<'_>, op: &FieldsOp) -> Result<()> {
        for dropped in &op.dropped {
            let field = old.raw().part(dropped.node, dropped.offset);
            let is_loss = self.plan.notes[dropped.removed].is_loss;
            if self.session.is_subject(old.raw()) {
                if is_loss {
                    self.session.pass_over(field);
                }
                continue;
            }
            match self.session.taken.left(field, &|_| false, self.session.reader.room())? {
                Left::Everything if is_loss && self.postpone(field, dropped) => {}
                Left::Everything => self.count(Some(dropped.removed), 1)?,
                _ if field.span().is_empty() => self.count(Some(dropped.removed), 1)?,
                left => {
                    self.count(Some(dropped.read_by_hook), 1)?;
                    self.count_left(dropped.removed, if is_loss { left } else { Left::Nothing })?;
                }
            }
        }
        Ok(())
    }

    /// Has a field's hook make the value that the rules refused, and counts what it leaves of the stored field.
    pub(super) fn rescue(
        &self,
        old: Old<'_>,
        rescue: &Rescue,
        call: &mut dyn FnMut(&Rescue) -> Result<()>,
    ) -> Result<()> {
        let Rescue { hooked, left, dropped, moved_out, .. } = rescue;
        let attempt = self.session.tally.begin();
        // What hooks took for the refused value was given up with it, so only this hook's marks count.
        let earlier = self.session.taken.set_aside();
        let rescued = self.session.scope(|| {
            call(rescue)?;
            let field = old.raw().part(dropped.node, dropped.offset);
            self.take_moved(field, moved_out);
            self.count_left(*left, self.session.taken.left(field, &|_| false, self.session.reader.room())?)?;
            self.count(Some(*hooked), 1)
        });
        self.session.taken.restore(earlier);
        self.session.tally.end(attempt, rescued.is_ok());
        rescued
    }

    /// Marks the parts of a value that fields elsewhere keep, so that its hook need not take them.
    fn take_moved(&self, raw: Raw<'_>, moved_out: &[Range<usize>]) {
        moved_out.iter().for_each(|bytes| self.session.take(raw.at + bytes.start..raw.at + bytes.end));
    }

    fn count_left(&self, note: NoteId, left: Left) -> Result<()> {
        let parts = match left {
            Left::Nothing => return Ok(()),
            Left::Everything => return self.count(Some(note), 1),
            Left::Parts(parts) => parts,
        };
        let tally = &self.session.tally;
        for (path, count) in parts {
            if self.forbids(note) {
                return Err(forbidden(&self.plan.notes[note], &path));
            }
            tally.add(tally.part(self.active.first_counter + note, path), count);
        }
        Ok(())
    }
}

/// Whether a struct, or any variant of an enum, declares a stored field as removed.
fn declares_removed(shape: &Shape, name: &str) -> bool {
    match shape.form {
        Form::Enum(variants) => variants().iter().any(|variant| variant.removed.contains(&name)),
        _ => shape.removed.contains(&name),
    }
}
