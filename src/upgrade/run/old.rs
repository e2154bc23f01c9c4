//! What a type's generated code asks of a plan.
//!
//! Nothing that returns a value is inlined in a dev build, where each copy would stay on the stack
//! through a recursion.

use super::Run;
use crate::context::Context;
use crate::error::{Error, Remedy, Result};
use crate::stored::{Outcome, Raw};
use crate::typed::{Fill, Maker, MakerInput, Relayout, table_cost};
use crate::upgrade::plan::*;

/// A stored value, and the step that turns it into a native one.
#[derive(Clone, Copy)]
pub struct Old<'a> {
    pub(super) run: &'a Run<'a>,
    pub(super) id: StepId,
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
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn field<T: Relayout>(&self, index: usize) -> Result<T> {
        match self.field_or_lent(index) {
            Ok(Some(value)) => Ok(value),
            Ok(None) => Err(self.unplanned()),
            Err(error) => Err(error),
        }
    }

    /// A field of a struct, or `None` to leave it as the struct's `Default` has it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn field_or_lent<T: Relayout>(&self, index: usize) -> Result<Option<T>> {
        let Some(op) = self.fields.and_then(|op| op.fields.get(index)) else { return Err(self.unplanned()) };
        match op.unchanged {
            // Most fields of an edited struct: as fast as a load in place.
            Some(offset) if const { !T::SHAPE.fallible } => {
                match T::__read(self.run.unchanged::<T>(op, self.at + offset), &self.run.session.reader) {
                    Ok(value) => Ok(Some(value)),
                    Err(error) => Err(self.in_field(op, error)),
                }
            }
            _ => self.changed_field(op),
        }
    }

    #[inline(never)]
    fn changed_field<T: Relayout>(&self, op: &FieldOp) -> Result<Option<T>> {
        let value = match op.source {
            Source::Stored { offset, step } => match self.run.build(step, self.at + offset) {
                Ok(value) => return self.run.count(op.note, 1).map(|()| Some(value)),
                Err(refusal) => self.made_up(op, Some(refusal)),
            },
            Source::Default(Fallback::Attribute(maker) | Fallback::Type(maker)) if const { T::SHAPE.boxed_size == 0 } => {
                self.run
                    .count(op.note, 1)
                    .and_then(|()| MakerInput::new(&self.run.session.reader).make(maker).map(Some))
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
            return self.run.field_hook(*self, op, hook).map(Some);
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
            (Source::Refuse(reason), _) => self.mend(op, Error::refusal(reason)),
            (_, refusal) => self.mend(op, refusal.unwrap_or_else(|| self.unplanned())),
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

    fn mend(&self, op: &FieldOp, refusal: Error) -> Result<Fallback> {
        let was_none = refusal.remedy() == Remedy::ExplicitDefault && refusal.path().is_empty();
        match (op.default, op.none_replaced, op.reset) {
            (Some(default), Some(note), _) if was_none => self.run.count(Some(note), 1).map(|()| default),
            (Some(default), _, Some(note)) if refusal.remedy() != Remedy::None => {
                self.run.count_reset(note, &refusal).map(|()| default)
            }
            _ => Err(refusal),
        }
    }

    /// The one value inside a cell or an adapter.
    #[inline]
    pub fn inner<T: Relayout>(&self) -> Result<T> {
        match self.step.op {
            Op::Wrap(step) => self.run.build(step, self.at),
            _ => Err(self.unplanned()),
        }
    }

    pub(crate) fn boxed<T: Relayout>(&self) -> Result<Box<T>> {
        let (step, at) = match self.step.op {
            Op::Wrap(step) => (step, self.at),
            Op::Boxed(step) => (step, self.raw().target(self.run.plan.steps[step].node).at),
            _ => return Err(self.unplanned()),
        };
        let reader = &self.run.session.reader;
        if let same @ Step { op: Op::Same, .. } = &self.run.plan.steps[step] {
            return reader.boxed(&self.run.archived::<T>(same, at, 1)[0]);
        }
        reader.charge(size_of::<T>() as u64)?;
        let _level = self.run.session.deeper(T::SHAPE)?;
        self.run.build(step, at).map(Box::new)
    }

    #[inline]
    pub(crate) fn option<T: Relayout>(&self) -> Result<Option<T>> {
        let Op::Option(step) = self.step.op else { return self.inner().map(Some) };
        match self.raw().payload(self.run.plan.steps[step].node) {
            Some(payload) => self.run.build(step, payload.at).map(Some),
            None => Ok(None),
        }
    }

    /// The bits of the number, as the native type stores them.
    pub(crate) fn number(&self) -> Result<u128> {
        let Op::Number(NumberOp { from, to, target, rounded }) = self.step.op else { return Err(self.unplanned()) };
        let number = self.raw().number(from);
        match (number.to(to), target) {
            (Outcome::Exact(bits), Target::Any) | (Outcome::Exact(bits @ 1..), Target::NonZero) => Ok(bits),
            (Outcome::Exact(bits @ (0 | 1)), Target::Bool) => Ok(bits),
            (Outcome::Rounded(bits), _) => self.run.count(rounded, 1).map(|()| bits),
            _ => {
                self.run.uncount(self.step.note);
                Err(Error::refusal(format_args!(
                    "{number} does not fit in {}; use a type that holds it, or convert it in a hook",
                    self.step.shape.type_name()
                )))
            }
        }
    }

    pub(crate) fn character(&self) -> Result<char> {
        let character = char::from_u32(self.raw().u32(0)).filter(|_| matches!(self.step.op, Op::CharToText));
        character.ok_or_else(|| self.unplanned())
    }

    /// The elements of a list, or the entries of a set or map.
    pub(crate) fn elements<T: Relayout>(&self) -> Result<Vec<T>> {
        let _level = self.run.session.deeper(T::SHAPE)?;
        let elements = self.stored_elements()?;
        let reader = &self.run.session.reader;
        let Elements::Rows(step) = elements.op.source else {
            let mut list = reader.allocate(elements.len)?;
            for index in 0..elements.len {
                list.push(elements.get(index)?);
            }
            return Ok(list);
        };
        if let same @ Step { op: Op::Same, .. } = &self.run.plan.steps[step] {
            return reader.rows(self.run.archived::<T>(same, elements.first, elements.len));
        }
        let mut list = reader.allocate(elements.len)?;
        if const { T::SHAPE.plain || T::SHAPE.whole } {
            self.run.copy_rows(elements.op, step, elements.first, elements.len, &mut list)?;
        }
        for index in list.len()..elements.len {
            // No default further out may answer this, as it would change the collection's length.
            list.push(elements.get(index).map_err(|error| error.with_remedy(Remedy::None))?);
        }
        Ok(list)
    }

    /// [`elements`](Old::elements), and the memory for the table that they go into.
    pub(crate) fn entries<T: Relayout>(&self) -> Result<Vec<T>> {
        self.run.session.reader.charge(table_cost::<T>(self.stored_elements()?.len))?;
        self.elements()
    }

    /// The elements for an array of `len`.
    pub(crate) fn array(&self, len: usize) -> Result<OldElements<'a>> {
        let elements = self.stored_elements()?;
        self.run.count(elements.op.dropped, elements.len.saturating_sub(len))?;
        self.run.count(elements.op.extended, len.saturating_sub(elements.len))?;
        Ok(elements)
    }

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

    /// For a step that does not suit the type, which the planner never makes.
    #[cold]
    pub fn unplanned(&self) -> Error {
        Error::custom(format_args!("no rule makes a {} from this value", self.step.shape.type_name()))
    }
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
    /// The element at `index`; past the stored ones, a default.
    #[inline]
    pub fn get<T: Relayout>(&self, index: usize) -> Result<T> {
        let built = match self.op.source {
            _ if index >= self.len => self.default(),
            Elements::Fields(ref fields) => self.run.build(fields[index].1, self.first + fields[index].0),
            Elements::Rows(step) | Elements::One(step) | Elements::Optional(step) => {
                self.run.build(step, self.first + index * self.stride)
            }
        };
        built.or_else(|refusal| self.reset(refusal).map_err(|error| error.in_row(index)))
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
