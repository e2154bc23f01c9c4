//! What a type's `__upgrade` asks of the plan: each of its parts, as a native value.
//!
//! In a dev build nothing that returns a value is inlined, since each copy would stay on the stack
//! throughout a recursion.

use super::Run;
use crate::context::Context;
use crate::error::{Error, Remedy, Result};
use crate::stored::{Outcome, Raw};
use crate::typed::{Fill, Maker, MakerInput, Reader, Relayout};
use crate::upgrade::plan::*;

/// A stored value, and the step that turns it into a native one.
//
// Invariant: a validated value of the step's stored type lies at `at`, and `fields` is the step's
// plan for that value's variant.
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

    /// What the caller lent.
    pub fn context(&self) -> &'a Context<'a> {
        self.run.session.reader.context()
    }

    /// A field of a type that does not lend its default.
    ///
    /// # Safety
    /// That of [`field_or_lent`](Old::field_or_lent).
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn field<T: Relayout>(&self, index: usize) -> Result<T> {
        // SAFETY: the caller's contract.
        match unsafe { self.field_or_lent(index) } {
            Ok(Some(value)) => Ok(value),
            Ok(None) => Err(self.unplanned()),
            Err(error) => Err(error),
        }
    }

    /// A field of a struct, or `None` to leave it as the struct's `Default` has it.
    ///
    /// # Safety
    /// In the shape that the step was planned for, the field at `index` of the struct, or of
    /// [`variant`](Old::variant), is a `T`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn field_or_lent<T: Relayout>(&self, index: usize) -> Result<Option<T>> {
        let Some(op) = self.fields.and_then(|op| op.fields.get(index)) else { return Err(self.unplanned()) };
        debug_assert!(op.field.shape.id == T::SHAPE.id);
        match op.unchanged {
            // Most fields of an edited struct come this way, which is as fast as a load in place.
            // SAFETY: the planner found a stored field with the layout of `T` at that offset.
            Some(offset) if const { !T::SHAPE.fallible } => match unsafe { self.run.read(self.at + offset) } {
                Ok(value) => Ok(Some(value)),
                Err(error) => Err(self.in_field(op, error)),
            },
            // SAFETY: the caller says that this is the plan for a `T`.
            _ => unsafe { self.changed_field(op) },
        }
    }

    /// # Safety
    /// `op` is the plan for one of this value's fields, which is a `T`.
    #[inline(never)]
    unsafe fn changed_field<T: Relayout>(&self, op: &FieldOp) -> Result<Option<T>> {
        let value = match op.source {
            Source::Stored { offset, step } => {
                let tally = &self.run.session.tally;
                let attempt = op.reset.map(|_| tally.begin());
                // SAFETY: the step was planned for the field's type and the stored field at that offset.
                let built = unsafe { self.run.build(step, self.at + offset) };
                if let Some(attempt) = attempt {
                    tally.end(attempt, built.as_ref().err().is_none_or(|refusal| replaces_none(op, refusal)));
                }
                match built {
                    Ok(value) => return self.run.count(op.note, 1).map(|()| Some(value)),
                    Err(refusal) => self.made_up(op, Some(refusal)),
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

    /// A field that is not stored, or whose stored value was refused.
    #[inline(never)]
    fn made_up<T: Relayout>(&self, op: &FieldOp, refusal: Option<Error>) -> Result<Option<T>> {
        if let Source::Hook(hook) = op.source {
            self.run.count(op.note, 1)?;
            return self.run.call(hook, op.note, *self, 0).map(Some);
        }
        let fallback = self.fallback(op, refusal)?;
        self.run.session.reader.charge(T::SHAPE.boxed_size)?;
        fallback.map(|(input, maker)| input.make(maker)).transpose()
    }

    #[cold]
    fn in_field(&self, op: &FieldOp, error: Error) -> Error {
        error.in_field(op.label).in_field(self.fields.map_or("", |op| op.variant))
    }

    /// Counts the default that a field takes, and says how to make it, unless the struct lends it.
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
                Some((MakerInput { rows: rows.len, ..input }, maker))
            }
        })
    }

    /// Answers a refusal with the field's default, if the field and the policy allow that.
    fn answer(&self, op: &FieldOp, refusal: Error) -> Result<Fallback> {
        match (op.default, op.reset) {
            (Some(default), _) if replaces_none(op, &refusal) => self.run.count(op.none_replaced, 1).map(|()| default),
            (Some(default), Some(note)) if refusal.remedy() != Remedy::None => {
                self.run.count_reset(note, &refusal).map(|()| default)
            }
            _ => Err(refusal),
        }
    }

    /// The one value inside a cell or an adapter.
    ///
    /// # Safety
    /// The shape that the step was planned for holds one value, which is a `T`.
    #[inline]
    pub unsafe fn inner<T: Relayout>(&self) -> Result<T> {
        match self.step.op {
            // SAFETY: that step was planned for the type inside, and for the same stored value.
            Op::Wrap(step) => unsafe { self.run.build(step, self.at) },
            _ => Err(self.unplanned()),
        }
    }

    /// # Safety
    /// The step was planned for a pointer to a `T`.
    pub(crate) unsafe fn boxed<T: Relayout>(&self) -> Result<Box<T>> {
        let (step, at) = match self.step.op {
            Op::Wrap(step) => (step, self.at),
            Op::Boxed(step) => (step, self.raw().target(self.run.plan.steps[step].node).at),
            _ => return Err(self.unplanned()),
        };
        let reader = &self.run.session.reader;
        if let Op::Same = self.run.plan.steps[step].op {
            // SAFETY: the step found that the stored value at `at` has the layout of `T`.
            return reader.boxed(unsafe { &self.run.archived::<T>(at, 1)[0] });
        }
        reader.charge(size_of::<T>() as u64)?;
        let _level = self.run.session.deeper(T::SHAPE)?;
        // SAFETY: the step was planned for `T`, and for the stored value at `at`.
        reader.building::<T, _>(|| unsafe { self.run.build(step, at) }.map(Box::new))
    }

    /// # Safety
    /// The step was planned for an `Option<T>`.
    #[inline]
    pub(crate) unsafe fn option<T: Relayout>(&self) -> Result<Option<T>> {
        // SAFETY: the inner step of either kind was planned for `T`, and for the value that it is given.
        unsafe {
            let Op::Option(step) = self.step.op else { return self.inner().map(Some) };
            match self.raw().payload(self.run.plan.steps[step].node) {
                Some(payload) => self.run.build(step, payload.at).map(Some),
                None => Ok(None),
            }
        }
    }

    /// The bits of the number, as the native type stores them.
    pub(crate) fn number(&self) -> Result<u128> {
        let Op::Number(NumberOp { from, to, domain, rounded }) = self.step.op else { return Err(self.unplanned()) };
        let number = self.raw().number(from);
        match (number.to(to), domain) {
            (Outcome::Exact(bits), Domain::Any) | (Outcome::Exact(bits @ 1..), Domain::NonZero) => Ok(bits),
            (Outcome::Exact(bits @ (0 | 1)), Domain::Bool) => Ok(bits),
            (Outcome::Rounded(bits), _) => self.run.count(rounded, 1).map(|()| bits),
            _ => Err(Error::refusal(format_args!(
                "{number} does not fit in {}; use a type that holds it, or convert it in a hook",
                self.step.shape.type_name()
            ))),
        }
    }

    pub(crate) fn character(&self) -> Result<char> {
        let character = char::from_u32(self.raw().u32(0)).filter(|_| matches!(self.step.op, Op::CharToText));
        character.ok_or_else(|| self.unplanned())
    }

    /// The reader of this load, for paying for memory and for stack.
    pub(crate) fn reader(&self) -> &'a Reader<'a> {
        &self.run.session.reader
    }

    /// The elements of a list, or the entries of a set or map.
    ///
    /// # Safety
    /// The step was planned for a collection of `T`s.
    pub(crate) unsafe fn elements<T: Relayout>(&self) -> Result<Vec<T>> {
        let _level = self.run.session.deeper(T::SHAPE)?;
        let (elements, reader) = (self.stored_elements()?, self.reader());
        let rows = if let Elements::Rows(step) = elements.op.source { Some(step) } else { None };
        if let Some(Op::Same) = rows.map(|step| &self.run.plan.steps[step].op) {
            // SAFETY: the step found that these stored rows have the layout of `T`.
            return reader.rows(unsafe { self.run.archived::<T>(elements.first, elements.len) });
        }
        reader.building::<T, _>(|| {
            let mut list = reader.allocate(elements.len)?;
            if const { T::SHAPE.plain || T::SHAPE.whole }
                && let Some(step) = rows
            {
                // SAFETY: the step was planned for `T`, and for these stored rows.
                unsafe { self.run.copy_rows(step, elements.first, elements.len, &mut list)? };
            }
            for index in list.len()..elements.len {
                // SAFETY: the caller says that the elements are `T`s.
                match unsafe { elements.get(index) } {
                    Ok(element) => list.push(element),
                    // No default further out may answer this, as it would change the collection's length.
                    Err(error) if rows.is_some() => return Err(error.with_remedy(Remedy::None)),
                    Err(error) => return Err(error),
                }
            }
            Ok(list)
        })
    }

    /// The elements for an array of `len`.
    pub(crate) fn array(&self, len: usize) -> Result<OldElements<'a>> {
        let elements = self.stored_elements()?;
        self.run.count(elements.op.dropped, elements.len.saturating_sub(len))?;
        self.run.count(elements.op.extended, len.saturating_sub(elements.len))?;
        Ok(elements)
    }

    /// Counts elements that a set already had.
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
    /// The element at `index`, or a default if that is past the stored ones.
    ///
    /// # Safety
    /// The step was planned for an array or collection of `T`s.
    #[inline]
    pub unsafe fn get<T: Relayout>(&self, index: usize) -> Result<T> {
        let (step, offset) = match self.op.source {
            _ if index >= self.len => return self.default().map_err(|error| error.in_row(index)),
            Elements::Fields(ref fields) => (fields[index].1, fields[index].0),
            Elements::Rows(step) | Elements::One(step) | Elements::Optional(step) => (step, index * self.stride),
        };
        // SAFETY: the step was planned for `T`, and the index is that of one of its stored values.
        let built = unsafe {
            match self.op.reset {
                None => self.run.build(step, self.first + offset),
                Some(_) => self.build_or_reset(step, self.first + offset),
            }
        };
        built.map_err(|error| error.in_row(index))
    }

    /// # Safety
    /// That of [`Run::build`].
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
            Some(note) if refusal.remedy() != Remedy::None => {
                self.run.count_reset(note, &refusal).and_then(|()| self.default())
            }
            _ => Err(refusal),
        }
    }

    fn default<T: Relayout>(&self) -> Result<T> {
        self.run.session.reader.charge(T::SHAPE.boxed_size)?;
        Fill::default_of(T::__default())
    }
}
