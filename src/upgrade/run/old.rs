//! The calls through which a type's `__upgrade` gets each of its parts from the plan, as a native value.
//!
//! In a dev build, no function here that returns a value is inlined. Each inlined copy of the value would stay on
//! the stack throughout a recursion.

use super::Run;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::stored::{Outcome, Raw};
use crate::typed::{Form, Maker, MakerInput, Reader, Relayout};
use crate::upgrade::plan::*;

/// A stored value, and the step that turns it into a native one.
//
// Invariant: a validated value of the step's stored type lies at `at`, and `fields` is the step's
// plan for that value's variant. If the step reads moved fields outside that value, then the value lies in the
// stored struct that has them, since only that struct's step leads to this one.
#[derive(Clone, Copy)]
pub struct Old<'a> {
    pub(super) run: &'a Run<'a>,
    pub(super) step: &'a Step,
    pub(super) at: usize,
    pub(super) variant: usize,
    pub(super) fields: Option<&'a FieldsOp>,
}

impl<'a> Old<'a> {
    /// The position of the native variant to build.
    #[inline(always)]
    pub fn variant(&self) -> usize {
        self.variant
    }

    /// Returns the context that the caller passed to the load.
    pub fn context(&self) -> &'a Context<'a> {
        self.run.session.reader.context()
    }

    /// Makes a field that cannot be taken from a struct's `Default`, such as a field of a variant.
    ///
    /// # Safety
    /// The contract is that of [`field_or_lent`](Old::field_or_lent).
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn field<T: Relayout>(&self, index: usize) -> Result<T> {
        // SAFETY: the caller's contract.
        match unsafe { self.field_or_lent(index) } {
            Ok(Some(value)) => Ok(value),
            Ok(None) => Err(self.unplanned()),
            Err(error) => Err(error),
        }
    }

    /// Makes a field of a struct. Returns `None` if the field is to be taken from the struct's `Default`.
    ///
    /// # Safety
    /// In the shape that the step was planned for, the field at `index` of the struct, or of
    /// [`variant`](Old::variant), must be a `T`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn field_or_lent<T: Relayout>(&self, index: usize) -> Result<Option<T>> {
        let Some(op) = self.fields.and_then(|op| op.fields.get(index)) else { return Err(self.unplanned()) };
        debug_assert!(op.field.shape.id == T::SHAPE.id);
        match op.unchanged {
            // Most fields of an edited struct come this way, which is as fast as a load in place.
            // SAFETY: the planner sets `unchanged` only to the offset of a stored field with the layout of the
            // native field, which the caller promises is a `T`. It is part of the validated value at `at`.
            Some(offset) if const { !T::SHAPE.fallible } => match unsafe { self.run.read(self.at + offset) } {
                Ok(value) => Ok(Some(value)),
                Err(error) => Err(self.in_field(op, error)),
            },
            // SAFETY: `op` is the plan for this value's field at `index`, which the caller promises is a `T`.
            _ => unsafe { self.changed_field(op) },
        }
    }

    /// # Safety
    /// `op` must be the plan for one of this value's fields, and that field must be a `T`.
    #[inline(never)]
    unsafe fn changed_field<T: Relayout>(&self, op: &FieldOp) -> Result<Option<T>> {
        let value = match op.source {
            Source::Stored { offset, step } => {
                let tally = &self.run.session.tally;
                let attempt = (op.reset.is_some() || op.rescue.is_some()).then(|| tally.begin());
                // SAFETY: the step was planned for the field's type, which the caller promises is `T`, and for the
                // stored field at `offset`. By the invariant, that field is part of the validated value at
                // `at`, or of the validated struct around it.
                let built = unsafe { self.run.build(step, self.at.wrapping_add(offset)) };
                if let Some(attempt) = attempt {
                    tally.end(attempt, built.as_ref().err().is_none_or(|refusal| replaces_none(op, refusal)));
                }
                match built {
                    Ok(value) => return self.run.count(op.note, 1).map(|()| Some(value)),
                    Err(refusal) => self.after_refusal(op, refusal),
                }
            }
            Source::Default(Fallback::Attribute(maker) | Fallback::Type(maker)) if const { T::SHAPE.boxed_size == 0 } =>
            {
                let input = MakerInput::new(&self.run.session.reader);
                self.run.count(op.note, 1).and_then(|()| input.make(maker).map(Some))
            }
            _ => self.made_up(op, None),
        };
        value.map_err(|error| self.in_field(op, error))
    }

    /// Answers the refusal of a stored field: with its hook if it has one, and otherwise perhaps with its default.
    #[cold]
    #[inline(never)]
    fn after_refusal<T: Relayout>(&self, op: &FieldOp, refusal: Error) -> Result<Option<T>> {
        let mut made = None;
        let answer = self.ask_hook(op, refusal, &mut |rescue| {
            made = Some(self.run.call(rescue.hook, Some(rescue.hooked), *self, 0)?);
            Ok(())
        });
        match answer {
            None => Ok(made),
            Some(refusal) => self.made_up(op, Some(refusal)),
        }
    }

    /// Lets `call` run the field's hook, if it has one for this refusal. Returns the error that is left to answer.
    fn ask_hook(&self, op: &FieldOp, refusal: Error, call: &mut dyn FnMut(&Rescue) -> Result<()>) -> Option<Error> {
        let may_answer = refusal.remedy() != Remedy::None && !replaces_none(op, &refusal);
        let Some(rescue) = op.rescue.as_ref().filter(|_| may_answer) else { return Some(refusal) };
        let failure = self.run.rescue(*self, rescue, call).err()?;
        if failure.kind() != ErrorKind::Incompatible {
            return Some(failure);
        }
        // The hook may have been written for another old layout, so its failure does not rule out a default.
        let message = format_args!("{}; the field's hook failed too: {failure}", refusal.message());
        Some(Error::custom(message).in_path(refusal.path()).with_remedy(refusal.remedy()))
    }

    /// Makes a field that is not stored, or whose stored value was refused, from a hook or a default.
    #[inline(never)]
    fn made_up<T: Relayout>(&self, op: &FieldOp, refusal: Option<Error>) -> Result<Option<T>> {
        if let Source::Hook(hook) = op.source {
            self.run.count(op.note, 1)?;
            return self.run.call(hook, op.note, *self, 0).map(Some);
        }
        let fallback = self.fallback(op, refusal)?;
        self.run.session.reader.charge(T::SHAPE.default_cost())?;
        fallback.map(|(input, maker)| input.make(maker)).transpose()
    }

    #[cold]
    fn in_field(&self, op: &FieldOp, error: Error) -> Error {
        error.in_field(op.label).in_field(self.fields.map_or("", |op| op.variant))
    }

    /// Counts the default that a field takes, and returns how to make it. Returns `None` if it comes from the
    /// struct's `Default`.
    fn fallback(&self, op: &FieldOp, refusal: Option<Error>) -> Result<Option<(MakerInput<'a>, Maker)>> {
        let fallback = match (&op.source, refusal) {
            (Source::Default(fallback), _) => self.run.count(op.note, 1).map(|()| *fallback),
            (Source::Refuse(reason), _) => self.answer(op, Error::refusal(reason)),
            (_, refusal) => self.answer(op, refusal.unwrap_or_else(|| self.unplanned())),
        };
        let input = MakerInput::new(&self.run.session.reader);
        Ok(match fallback? {
            Fallback::Struct => None,
            Fallback::Attribute(maker) | Fallback::Type(maker) => Some((input, maker)),
            Fallback::Column(maker, node, offset) => {
                let sibling = self.raw().part(node, offset).unboxed().rows();
                let rows =
                    sibling.ok_or_else(|| Error::refusal("the field that `len_of` names is not stored as a list"))?;
                if let Form::Seq(_, element) = op.field.shape.resolved().form {
                    input.reader.charge(element().default_cost().saturating_mul(rows.len as u64))?;
                }
                Some((MakerInput { rows: rows.len, ..input }, maker))
            }
        })
    }

    /// Answers a refusal with the field's default, if the field and the policy allow that.
    fn answer(&self, op: &FieldOp, refusal: Error) -> Result<Fallback> {
        match (op.default, op.reset) {
            (Some(default), _) if replaces_none(op, &refusal) => self.run.count(op.none_replaced, 1).map(|()| default),
            (Some(default), Some(note)) if refusal.remedy().allows_reset() => {
                self.run.count_reset(note, &refusal).map(|()| default)
            }
            _ => Err(refusal),
        }
    }

    /// Makes the one value inside a cell or an adapter.
    ///
    /// # Safety
    /// The shape that the step was planned for must hold exactly one value, which is a `T`.
    #[inline]
    pub unsafe fn inner<T: Relayout>(&self) -> Result<T> {
        match self.step.op {
            // SAFETY: the step in `Op::Wrap` was planned for the type inside, which the caller promises is `T`, and
            // for the same stored value, which by the invariant is validated and lies at `at`.
            Op::Wrap(step) => unsafe { self.run.build(step, self.at) },
            _ => Err(self.unplanned()),
        }
    }

    /// # Safety
    /// The step must have been planned for a pointer to a `T`.
    pub(crate) unsafe fn boxed<T: Relayout>(&self) -> Result<Box<T>> {
        let (step, at) = match self.step.op {
            Op::Wrap(step) => (step, self.at),
            Op::Boxed(step) => (step, self.raw().target(self.run.plan.steps[step].node).at),
            _ => return Err(self.unplanned()),
        };
        let reader = &self.run.session.reader;
        if let Op::Same = self.run.plan.steps[step].op {
            // SAFETY: `at` is this validated value, or the target of its box. The inner step was planned for that
            // value and for `T`, and `Op::Same` means that the two have one layout.
            return reader.boxed(unsafe { &self.run.archived::<T>(at, 1)[0] });
        }
        reader.charge(size_of::<T>() as u64)?;
        let _level = self.run.session.deeper(T::SHAPE)?;
        // SAFETY: the inner step was planned for the type behind the pointer, which the caller promises is `T`, and
        // for the validated value at `at`.
        reader.building::<T, _>(|| unsafe { self.run.build(step, at) }.map(Box::new))
    }

    /// # Safety
    /// The step must have been planned for an `Option<T>`.
    #[inline]
    pub(crate) unsafe fn option<T: Relayout>(&self) -> Result<Option<T>> {
        // SAFETY: the caller promises an `Option<T>`, which holds one `T`, as `inner` needs. The step in
        // `Op::Option` was planned for `T` and for the payload of the stored option, which was validated with it.
        unsafe {
            let Op::Option(step) = self.step.op else { return self.inner().map(Some) };
            match self.raw().payload(self.run.plan.steps[step].node) {
                Some(payload) => self.run.build(step, payload.at).map(Some),
                None => Ok(None),
            }
        }
    }

    /// Converts the stored number, and returns its bits as the native type would store them.
    pub(crate) fn number(&self) -> Result<u128> {
        let Op::Number(NumberOp { from, to, domain, rounded }) = self.step.op else { return Err(self.unplanned()) };
        let number = self.raw().number(from);
        match (number.to(to), domain) {
            (Outcome::Exact(bits), Domain::Any) | (Outcome::Exact(bits @ 1..), Domain::NonZero) => Ok(bits),
            (Outcome::Exact(bits @ (0 | 1)), Domain::Bool) => Ok(bits),
            (Outcome::Rounded(bits), _) => self.run.count(rounded, 1).map(|()| bits),
            _ => Err(Error::refusal(format_args!(
                "{number} does not fit in {}; use a type that holds it, or convert it in a `from_old` hook",
                self.step.shape.type_name()
            ))),
        }
    }

    pub(crate) fn character(&self) -> Result<char> {
        let character = char::from_u32(self.raw().u32(0)).filter(|_| matches!(self.step.op, Op::CharToText));
        character.ok_or_else(|| self.unplanned())
    }

    /// Returns the reader of this load, which counts the memory and the stack that it uses.
    pub(crate) fn reader(&self) -> &'a Reader<'a> {
        &self.run.session.reader
    }

    /// Makes the elements of a list, or the entries of a set or map.
    ///
    /// # Safety
    /// The step must have been planned for a collection of `T`s.
    pub(crate) unsafe fn elements<T: Relayout>(&self) -> Result<Vec<T>> {
        let _level = self.run.session.deeper(T::SHAPE)?;
        let (elements, reader) = (self.stored_elements()?, self.reader());
        let rows = if let Elements::Rows(step) = elements.op.source { Some(step) } else { None };
        if let Some(Op::Same) = rows.map(|step| &self.run.plan.steps[step].op) {
            // SAFETY: these are the rows of a validated list or array. Their step was planned for the element type,
            // which the caller promises is `T`, and `Op::Same` means that they have its layout.
            return reader.rows(unsafe { self.run.archived::<T>(elements.first, elements.len) });
        }
        reader.building::<T, _>(|| {
            let mut list = reader.allocate(elements.len)?;
            if const { T::SHAPE.plain || T::SHAPE.whole }
                && let Some(step) = rows
            {
                // SAFETY: these are the rows of a validated list or array, and `step` was planned for them and for
                // the element type, which the caller promises is `T`.
                unsafe { self.run.copy_rows(step, elements.first, elements.len, &mut list)? };
            }
            for index in list.len()..elements.len {
                // SAFETY: `elements` belongs to this step, which the caller promises is for a collection of `T`s.
                match unsafe { elements.get(index) } {
                    Ok(element) => list.push(element),
                    // The refusal is made final, because a default for the whole collection would change its
                    // length.
                    Err(error) if rows.is_some() && error.remedy().allows_reset() => {
                        return Err(error.with_remedy(Remedy::Hook));
                    }
                    Err(error) => return Err(error),
                }
            }
            Ok(list)
        })
    }

    /// Returns the source of the elements for an array of `len`, and counts those that are cut off or added.
    pub(crate) fn array(&self, len: usize) -> Result<OldElements<'a>> {
        let elements = self.stored_elements()?;
        self.run.count(elements.op.dropped, elements.len.saturating_sub(len))?;
        self.run.count(elements.op.extended, len.saturating_sub(elements.len))?;
        Ok(elements)
    }

    /// Counts elements that were lost because the set already had an equal one.
    pub(crate) fn deduplicated(&self, lost: usize) -> Result<()> {
        self.run.count(self.stored_elements()?.op.dropped, lost)
    }

    #[inline]
    fn stored_elements(&self) -> Result<OldElements<'a>> {
        let Op::Elements(op) = &self.step.op else { return Err(self.unplanned()) };
        let (first, len, stride) = match op.source {
            Elements::Rows(_) => {
                let rows = self.raw().rows().ok_or_else(|| self.unplanned())?;
                (rows.first.at, rows.len, rows.stride)
            }
            Elements::One(_) => (self.at, 1, 0),
            Elements::Optional(step) => match self.raw().payload(self.run.plan.steps[step].node) {
                Some(payload) => (payload.at, 1, 0),
                None => (self.at, 0, 0),
            },
            Elements::Fields(ref fields) => (self.at, fields.len(), 0),
        };
        Ok(OldElements { run: self.run, op, first, len, stride })
    }

    #[inline(always)]
    pub(super) fn raw(&self) -> Raw<'a> {
        self.run.raw(self.step.node, self.at)
    }

    /// The error for a step that does not suit the type. The planner never makes such a step.
    #[cold]
    pub fn unplanned(&self) -> Error {
        Error::custom(format_args!("no rule makes a {} from this value", self.step.shape.type_name()))
    }
}

/// Whether the refusal is of the field's own stored `None`, and its `default` attribute answers that.
fn replaces_none(op: &FieldOp, refusal: &Error) -> bool {
    op.none_replaced.is_some() && refusal.remedy() == Remedy::ExplicitDefault && refusal.path().is_empty()
}

/// The stored values that become the elements of an array or collection.
pub(crate) struct OldElements<'a> {
    run: &'a Run<'a>,
    op: &'a ElementsOp,
    first: usize,
    len: usize,
    stride: usize,
}

impl OldElements<'_> {
    /// Makes the element at `index`, or a default if that is past the stored elements.
    ///
    /// # Safety
    /// The step must have been planned for an array or collection of `T`s.
    #[inline]
    pub unsafe fn get<T: Relayout>(&self, index: usize) -> Result<T> {
        let (step, offset) = match self.op.source {
            _ if index >= self.len => return self.default().map_err(|error| error.in_row(index)),
            Elements::Fields(ref fields) => (fields[index].1, fields[index].0),
            Elements::Rows(step) | Elements::One(step) | Elements::Optional(step) => (step, index * self.stride),
        };
        // SAFETY: `step` was planned for the element type, which the caller promises is `T`. `index` is less than
        // `len`, so the position is that of a validated value of the step's stored type.
        let built = unsafe {
            match self.op.reset {
                None => self.run.build(step, self.first + offset),
                Some(_) => self.build_or_reset(step, self.first + offset),
            }
        };
        built.map_err(|error| error.in_row(index))
    }

    /// # Safety
    /// The contract is that of [`Run::build`].
    #[inline(never)]
    unsafe fn build_or_reset<T: Relayout>(&self, step: StepId, at: usize) -> Result<T> {
        let tally = &self.run.session.tally;
        let attempt = tally.begin();
        // SAFETY: the caller's contract.
        let built = unsafe { self.run.build(step, at) };
        tally.end(attempt, built.is_ok());
        built.or_else(|refusal| self.reset(refusal))
    }

    #[cold]
    fn reset<T: Relayout>(&self, refusal: Error) -> Result<T> {
        match self.op.reset {
            Some(note) if refusal.remedy().allows_reset() => {
                self.run.count_reset(note, &refusal).and_then(|()| self.default())
            }
            _ => Err(refusal),
        }
    }

    fn default<T: Relayout>(&self) -> Result<T> {
        self.run.session.reader.charge(T::SHAPE.default_cost())?;
        T::__default().map(|make| make()).ok_or_else(|| {
            Error::refusal(format_args!(
                "the array is longer than the stored one, and {} has no default; implement `Default` for it, or \
                 make the array in a `from_old` hook",
                T::SHAPE.type_name()
            ))
        })
    }
}
