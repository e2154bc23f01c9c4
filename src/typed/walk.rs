//! The walk over a live value, which generated code drives.

use std::slice;

use super::relayout::Relayout;
use super::write::Serializer;
use crate::bytes::Bytes;
use crate::context::Context;
use crate::error::Result;
use crate::limits::{Limits, too_deep};
use crate::stack::{Pass, Room};
use crate::stored::{Fields, Group, Numbers, Scalar, Style, Visitor};

/// Walks a live value, with static dispatch for a concrete visitor and dynamic dispatch for a
/// `dyn Visitor`.
///
/// Fails if the visitor or an adapter does, or if the value nests deeper than the default limit.
pub fn visit<T: Relayout, V: Visitor + ?Sized>(value: &T, visitor: &mut V) -> Result<()> {
    visit_with(value, visitor, &Context::default())
}

/// [`visit`], with a context for the value's adapters.
pub fn visit_with<T: Relayout, V: Visitor + ?Sized>(value: &T, visitor: &mut V, context: &Context<'_>) -> Result<()> {
    LiveWalk::new(visitor, context).deeper::<T>(|walk| T::__visit(value, walk))
}

/// The state of one walk over a live value.
pub struct LiveWalk<'a, V: ?Sized> {
    visitor: &'a mut V,
    context: &'a Context<'a>,
    levels: u32,
    room: Room,
}

impl<V: ?Sized> Pass for LiveWalk<'_, V> {
    #[inline(always)]
    fn room(&self) -> &Room {
        &self.room
    }
}

impl<'a, V: Visitor + ?Sized> LiveWalk<'a, V> {
    #[inline]
    pub(crate) fn new(visitor: &'a mut V, context: &'a Context<'a>) -> Self {
        LiveWalk { visitor, context, levels: Limits::DEFAULT_DEPTH + 1, room: Room::new() }
    }

    /// Begins a struct.
    #[inline(always)]
    pub fn record(&mut self, style: Style, len: usize) -> Result<()> {
        self.begin(Group::Struct(Fields::new(style, len)))
    }

    /// Begins a variant.
    #[inline(always)]
    pub fn variant(&mut self, name: &str, index: u32, style: Style, len: usize) -> Result<()> {
        self.begin(Group::Variant { name, index, fields: Fields::new(style, len) })
    }

    /// Walks a field.
    #[inline(always)]
    pub fn field<T: Relayout>(&mut self, style: Style, name: &str, value: &T) -> Result<()> {
        if style.is_named() {
            self.visitor.field(name)?;
        }
        T::__visit(value, self)
    }

    /// Ends the group that was begun last.
    #[inline(always)]
    pub fn end(&mut self) -> Result<()> {
        self.visitor.end()
    }

    #[inline(always)]
    pub(crate) fn begin(&mut self, group: Group<'_>) -> Result<()> {
        self.visitor.begin(group)
    }

    /// Names the field that is walked next.
    #[cfg(feature = "slotmap-1")]
    pub(crate) fn name(&mut self, name: &str) -> Result<()> {
        self.visitor.field(name)
    }

    #[inline(always)]
    pub(crate) fn scalar(&mut self, value: Scalar<'_>) -> Result<()> {
        self.visitor.scalar(value)
    }

    pub(crate) fn context(&self) -> &'a Context<'a> {
        self.context
    }

    /// Follows a pointer to values of `T`. The depth limit stops a cycle of `Rc`s from being walked for ever.
    #[inline(always)]
    pub(crate) fn deeper<T: Relayout>(&mut self, inside: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let levels = self.levels;
        let left = levels.checked_sub(const { T::SHAPE.stored.levels() });
        self.levels = left.ok_or_else(|| too_deep(Limits::DEFAULT_DEPTH))?;
        self.descend(T::SHAPE.frames.borrowing, inside)?;
        self.levels = levels;
        Ok(())
    }

    /// Walks a list or array whose elements are `front` and then `back`.
    #[inline(always)]
    pub(crate) fn rows<T: Relayout>(&mut self, group: Group<'_>, front: &[T], back: &[T]) -> Result<()> {
        self.begin(group)?;
        match const { T::SHAPE.num() } {
            Some(num) if const { T::SHAPE.plain } && back.is_empty() => {
                // SAFETY: the pointer and size are those of `front`. `T` is a primitive number, so it has no
                // padding, and all its bytes are initialised.
                #[allow(unsafe_code)]
                let bytes = unsafe { slice::from_raw_parts(front.as_ptr().cast(), size_of_val(front)) };
                self.visitor.numbers(Numbers::from_bytes(num, bytes))?;
            }
            Some(num) => {
                let mut stored = Bytes::new();
                let row = |index: usize| front.get(index).unwrap_or_else(|| &back[index - front.len()]);
                Serializer::new(&mut stored, None, Limits::new(), self.context)
                    .into_archived(front.len() + back.len(), row)?;
                self.visitor.numbers(Numbers::from_bytes(num, &stored))?;
            }
            None => {
                for part in [front, back] {
                    for row in part {
                        T::__visit(row, self)?;
                    }
                }
            }
        }
        self.end()
    }

    /// Returns the indices of some keys, sorted in the order in which they would be stored.
    pub(crate) fn order<'k, K: Relayout>(&self, len: usize, key: impl Fn(usize) -> &'k K) -> Result<Vec<u32>> {
        Serializer::new(&mut Bytes::new(), None, Limits::new().depth(self.levels), self.context).order(len, key)
    }
}
