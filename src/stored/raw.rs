//! Reads the values in a blob by their stored schema.
//!
//! Nothing here is unsafe, whatever the bytes are. The results are meaningful only if the blob has been
//! validated, and the functions that ask for a validated value may panic on any other.

use std::cmp::Ordering;
use std::ops::Range;
use std::time::Duration;

use super::events::Scalar;
use super::number::Number;
use super::schema::{Body, Case, Leaf, Member, Node, NodeId, Num, Record, Schema, tag_size};
use super::text::{inline_text_len, is_long, long_text_len, long_text_offset};
use crate::error::Result;
use crate::stack::{Pass, Room};

/// The most stack that a pass takes for one level of a stored value, in a dev build.
pub(super) const FRAME: usize = 2048;

/// A stored value: the one of type `node` that starts at the offset `at` in the blob `bytes`.
#[derive(Clone, Copy)]
pub(crate) struct Raw<'a> {
    pub schema: &'a Schema,
    pub bytes: &'a [u8],
    pub node: NodeId,
    pub at: usize,
}

/// Stored values of one type that lie side by side, `stride` bytes apart.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub first: Raw<'a>,
    pub len: usize,
    pub stride: usize,
}

impl<'a> Raw<'a> {
    #[inline]
    pub fn info(self) -> &'a Node {
        self.schema.node(self.node)
    }

    #[inline]
    pub fn body(self) -> &'a Body {
        &self.info().body
    }

    /// Returns the range of the blob that the value itself takes up, without the bytes that it points to.
    #[inline]
    pub fn span(self) -> Range<usize> {
        self.at..self.at.wrapping_add(self.info().measure.size)
    }

    /// Returns the value of type `node` that starts `offset` bytes after the start of this one.
    #[inline]
    pub fn part(self, node: NodeId, offset: usize) -> Raw<'a> {
        Raw { node, at: self.at.wrapping_add(offset), ..self }
    }

    #[inline]
    pub fn member(self, member: &Member) -> Raw<'a> {
        self.part(member.node, member.offset)
    }

    /// Reads `N` bytes at `offset` from the start of this value. Returns zeros if they are not all in the
    /// blob.
    #[inline]
    pub fn read<const N: usize>(self, offset: usize) -> [u8; N] {
        let rest = self.bytes.get(self.at.wrapping_add(offset)..);
        rest.and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
    }

    #[inline]
    pub fn u32(self, offset: usize) -> u32 {
        u32::from_le_bytes(self.read(offset))
    }

    /// Follows the relative pointer at the start of this value. If the pointer is invalid, the result may lie
    /// outside the blob.
    #[inline]
    pub fn target(self, node: NodeId) -> Raw<'a> {
        self.part(node, self.u32(0).cast_signed() as usize)
    }

    /// Follows boxes until it reaches a value that is not a box.
    #[inline]
    pub fn unboxed(mut self) -> Raw<'a> {
        while let Body::Boxed(inner) = *self.body() {
            self = self.target(inner);
        }
        self
    }

    /// Returns the value inside this option, unless it is `None`.
    #[inline]
    pub fn payload(self, inner: NodeId) -> Option<Raw<'a>> {
        (self.read(0) != [0]).then(|| self.part(inner, self.schema.payload_offset(inner)))
    }

    #[inline]
    pub fn tag(self, variants: usize) -> usize {
        if tag_size(variants) == 1 {
            u8::from_le_bytes(self.read(0)).into()
        } else {
            u16::from_le_bytes(self.read(0)).into()
        }
    }

    /// Returns the position and the description of this enum's variant. The value must have been validated.
    #[inline]
    pub fn case(self, cases: &'a [Case]) -> (usize, &'a Case) {
        let tag = self.tag(cases.len());
        (tag, &cases[tag])
    }

    /// Returns the fields of this value, if it is a struct or a validated enum.
    pub fn record(self) -> Option<&'a Record> {
        match self.body() {
            Body::Struct(record) => Some(record),
            Body::Enum(cases) => Some(&self.case(cases).1.record),
            _ => None,
        }
    }

    #[inline]
    pub fn array(self, element: NodeId, len: usize) -> Rows<'a> {
        Rows { first: self.part(element, 0), len, stride: self.schema.node(element).measure.size }
    }

    #[inline]
    pub fn list(self, element: NodeId) -> Rows<'a> {
        self.target(element).array(element, self.u32(4) as usize)
    }

    /// Returns the elements of this value, if it is an array or a collection.
    #[inline]
    pub fn rows(self) -> Option<Rows<'a>> {
        match *self.body() {
            Body::Array(element, len) => Some(self.array(element, len)),
            Body::Seq(_, element) => Some(self.list(element)),
            _ => None,
        }
    }

    /// Returns the offset in the blob and the length of this string's text, unless the text is inline.
    #[inline]
    pub fn text_out_of_line(self) -> Option<(usize, usize)> {
        let slot = u64::from_le_bytes(self.read(0));
        is_long(slot).then(|| (self.at.wrapping_add_signed(long_text_offset(slot)), long_text_len(slot)))
    }

    #[inline]
    pub fn text_bytes(self) -> &'a [u8] {
        let inline = || (self.at, inline_text_len(u64::from_le_bytes(self.read(0))));
        let (start, len) = self.text_out_of_line().unwrap_or_else(inline);
        self.bytes.get(start..start.wrapping_add(len)).unwrap_or_default()
    }

    /// Returns the bits of this number in the low bytes, with zeros above.
    #[inline]
    pub fn bits(self, num: Num) -> u128 {
        match num.size() {
            1 => u8::from_le_bytes(self.read(0)).into(),
            2 => u16::from_le_bytes(self.read(0)).into(),
            4 => self.u32(0).into(),
            8 => u64::from_le_bytes(self.read(0)).into(),
            _ => u128::from_le_bytes(self.read(0)),
        }
    }

    #[inline]
    pub fn number(self, num: Num) -> Number {
        Number::from_bits(num, self.bits(num))
    }

    #[inline]
    pub fn scalar(self, leaf: Leaf) -> Scalar<'a> {
        macro_rules! numbers {
            ($num:expr, $($name:ident $type:ty),*) => {
                match $num { $(Num::$name => Scalar::$name(<$type>::from_le_bytes(self.read(0))),)* }
            };
        }
        match leaf {
            Leaf::Num(num) | Leaf::NonZero(num) => numbers!(num, U8 u8, U16 u16, U32 u32, U64 u64, U128 u128,
                I8 i8, I16 i16, I32 i32, I64 i64, I128 i128, F32 f32, F64 f64),
            Leaf::Bool => Scalar::Bool(self.read(0) != [0]),
            Leaf::Char => Scalar::Char(char::from_u32(self.u32(0)).unwrap_or_default()),
            Leaf::Str => Scalar::Str(str::from_utf8(self.text_bytes()).unwrap_or_default()),
            Leaf::Duration => Scalar::Duration(
                Duration::from_secs(u64::from_le_bytes(self.read(0)))
                    .saturating_add(Duration::from_nanos(self.u32(8).into())),
            ),
        }
    }

    /// Compares two validated values of one type, in the order in which the format sorts keys.
    ///
    /// The recursion uses plain loops and no iterator adapters, to keep its stack frames small.
    pub fn compare(&self, other: &Raw<'a>, room: &Room) -> Result<Ordering> {
        match *self.body() {
            _ if self.info().measure.size == 0 => Ok(Ordering::Equal),
            Body::Leaf(leaf) => Ok(self.compare_leaf(*other, leaf)),
            Body::Boxed(inner) => {
                let target = self.target(inner);
                target.descend(room, || target.compare(&other.target(inner), room))
            }
            Body::Option(inner) => match (&self.payload(inner), &other.payload(inner)) {
                (Some(a), Some(b)) => a.compare(b, room),
                (a, b) => Ok(a.is_some().cmp(&b.is_some())),
            },
            Body::Struct(ref record) => self.compare_fields(other, record, room),
            Body::Enum(ref cases) => match self.tag(cases.len()).cmp(&other.tag(cases.len())) {
                Ordering::Equal => self.compare_fields(other, &self.case(cases).1.record, room),
                order => Ok(order),
            },
            Body::Array(element, len) => self.array(element, len).compare(&other.array(element, len), room),
            Body::Seq(_, element) => {
                let rows = self.list(element);
                rows.first.descend(room, || rows.compare(&other.list(element), room))
            }
        }
    }

    /// Runs `work`, which recurses over this value as far as its pointers, on a stack that is large enough.
    #[inline]
    pub fn descend<R>(&self, mut room: &Room, work: impl FnOnce() -> Result<R>) -> Result<R> {
        room.descend((self.info().measure.height as usize + 1) * FRAME, |_| work())
    }

    fn compare_fields(&self, other: &Raw<'a>, record: &Record, room: &Room) -> Result<Ordering> {
        for member in &record.members {
            match self.member(member).compare(&other.member(member), room)? {
                Ordering::Equal => {}
                order => return Ok(order),
            }
        }
        Ok(Ordering::Equal)
    }

    fn compare_leaf(self, other: Raw<'a>, leaf: Leaf) -> Ordering {
        match leaf {
            Leaf::Num(num) | Leaf::NonZero(num) => match (self.number(num), other.number(num)) {
                (Number::F32(a), Number::F32(b)) => a.total_cmp(&b),
                (Number::F64(a), Number::F64(b)) => a.total_cmp(&b),
                (Number::Negative(a), Number::Negative(b)) => a.cmp(&b),
                (Number::Unsigned(a), Number::Unsigned(b)) => a.cmp(&b),
                (Number::Negative(_), _) => Ordering::Less,
                _ => Ordering::Greater,
            },
            Leaf::Bool => self.read::<1>(0).cmp(&other.read(0)),
            Leaf::Char => self.u32(0).cmp(&other.u32(0)),
            Leaf::Str => self.text_bytes().cmp(other.text_bytes()),
            Leaf::Duration => (self.bits(Num::U64), self.u32(8)).cmp(&(other.bits(Num::U64), other.u32(8))),
        }
    }
}

impl<'a> Rows<'a> {
    /// Returns the row at `index`. The caller must check that `index` is below the length.
    #[inline]
    pub fn at(self, index: usize) -> Raw<'a> {
        self.first.part(self.first.node, index.wrapping_mul(self.stride))
    }

    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Raw<'a>> + DoubleEndedIterator + Clone {
        (0..self.len).map(move |index| self.at(index))
    }

    fn compare(&self, other: &Rows<'a>, room: &Room) -> Result<Ordering> {
        for index in 0..if self.stride == 0 { 0 } else { self.len.min(other.len) } {
            match self.at(index).compare(&other.at(index), room)? {
                Ordering::Equal => {}
                order => return Ok(order),
            }
        }
        Ok(self.len.cmp(&other.len))
    }

    /// Returns the bytes of all the rows, which must have been validated.
    pub fn bytes(self) -> &'a [u8] {
        &self.first.bytes[self.first.at..][..self.len * self.stride]
    }
}
