//! Validates a blob by walking its schema, and says what is wrong and where.

use std::cmp::Ordering;
use std::ops::Range;

use crate::error::{Error, Result};
use crate::limits::{EMPTY_VALUE_COST, over_budget, too_deep};
use crate::stack::{Pass, Room};
use crate::stored::raw::{FRAME, Raw, Rows};
use crate::stored::schema::{Body, Check, Leaf, Measure, NodeId, Num, Record, Seq};
use crate::stored::text::{MAX_INLINE, is_inline_ascii, is_short_ascii};

pub(super) struct Validation {
    /// The range of the blob in which the next pointer's target must lie. It starts after the last target and
    /// ends before the value that holds the pointer, so targets never overlap or form a cycle.
    pub window: Range<usize>,
    /// How many levels of the depth limit are left.
    pub levels: u32,
    /// How much of the budget is left. Values of no size spend it, because the size of the blob does not
    /// bound their number.
    pub work_left: u64,
    /// The depth limit, for error messages.
    depth: u32,
    /// The whole budget, for error messages.
    budget: u64,
    room: Room,
}

impl Pass for Validation {
    #[inline(always)]
    fn room(&self) -> &Room {
        &self.room
    }
}

impl Validation {
    /// Starts on a blob of `len` bytes.
    pub fn new(len: usize, depth: u32, budget: u64) -> Validation {
        Validation {
            window: 0..len,
            levels: depth.saturating_add(1),
            work_left: budget,
            depth,
            budget,
            room: Room::new(),
        }
    }

    /// Checks the values that a pointer leads to. If `indexed` is true, the path in an error includes the
    /// row.
    pub fn pointee(&mut self, rows: Rows<'_>, indexed: bool) -> Result<()> {
        let measure = rows.first.info().measure;
        self.behind_pointer(rows.first.at, rows.len, &measure, |validation| {
            validation.descend((measure.height as usize + 1) * FRAME, |validation| {
                validation.rows(rows).map_err(|(index, error)| if indexed { error.in_row(index) } else { error })
            })
        })
    }

    /// Claims `len` values at `start` and checks the limits for them. Calls `check` unless any bytes are valid there.
    #[inline(always)]
    pub fn behind_pointer<E: From<Error>>(
        &mut self,
        start: usize,
        len: usize,
        measure: &Measure,
        check: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let end = self.claim(start, len.saturating_mul(measure.size), measure.align)?;
        let levels = self.levels.checked_sub(measure.levels()).ok_or_else(|| too_deep(self.depth))?;
        if measure.empties != 0 {
            let work = measure.empties.saturating_mul(EMPTY_VALUE_COST).saturating_mul(len as u64);
            self.work_left = self.work_left.checked_sub(work).ok_or_else(|| over_budget(self.budget))?;
        }
        if !measure.any_bytes {
            let outer = (self.window.end, self.levels);
            (self.window.end, self.levels) = (start, levels);
            check(self)?;
            (self.window.end, self.levels) = outer;
        }
        self.window.start = end;
        Ok(())
    }

    fn rows(&mut self, rows: Rows<'_>) -> Result<(), (usize, Error)> {
        let body = rows.first.body();
        for index in 0..rows.len {
            let checked = match body {
                Body::Struct(record) => self.fields(rows.at(index), record),
                _ => self.value(rows.at(index)),
            };
            checked.map_err(|error| (index, error))?;
        }
        Ok(())
    }

    /// Checks that `size` bytes at `start` are aligned and lie in the window. Returns the offset of their
    /// end.
    #[inline]
    fn claim(&self, start: usize, size: usize, align: usize) -> Result<usize> {
        let end = start.saturating_add(size);
        if start < self.window.start || end > self.window.end {
            return Err(stray_pointer());
        }
        if start & (align - 1) != 0 {
            return Err(Error::damaged("a value is not aligned"));
        }
        Ok(end)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, raw: Raw<'_>) -> Result<()> {
        let node = raw.info();
        if self.is_plainly_valid(raw, node.check) { Ok(()) } else { self.body(raw, &node.body) }
    }

    /// Accepts the most common valid values quickly. False does not mean that the value is invalid: it means
    /// that [`body`](Validation::body) has to check it in full.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_plainly_valid(&mut self, raw: Raw<'_>, check: Check) -> bool {
        let (start, size) = match check {
            Check::Nothing => return true,
            Check::Full => return false,
            Check::Tag(last) => return raw.read(0) <= [last],
            Check::Text => match raw.text_out_of_line() {
                None => return is_inline_ascii(u64::from_le_bytes(raw.read(0))),
                Some((start, len)) if raw.bytes.get(start..start.wrapping_add(len)).is_some_and(is_short_ascii) => {
                    (start, len)
                }
                Some(_) => return false,
            },
            Check::List { size, align } => match raw.target(raw.node).at {
                start if start & (align - 1) == 0 && self.levels > 0 => {
                    (start, (raw.u32(4) as usize).saturating_mul(size))
                }
                _ => return false,
            },
        };
        self.take(start, size)
    }

    /// Claims `size` bytes at `start` if they lie in the window, and returns whether they do.
    #[inline(always)]
    pub fn take(&mut self, start: usize, size: usize) -> bool {
        let end = start.saturating_add(size);
        let is_free = start >= self.window.start && end <= self.window.end;
        if is_free {
            self.window.start = end;
        }
        is_free
    }

    pub fn body(&mut self, raw: Raw<'_>, body: &Body) -> Result<()> {
        match *body {
            Body::Leaf(leaf) => self.leaf(raw, leaf),
            Body::Boxed(inner) => self.pointee(raw.target(inner).array(inner, 1), false),
            Body::Option(inner) => match raw.read(0) {
                [0 | 1] => raw.payload(inner).map_or(Ok(()), |payload| self.value(payload)),
                [tag] => Err(invalid(tag.into(), "the tag of an option")),
            },
            Body::Array(element, len) => {
                self.rows(raw.array(element, len)).map_err(|(index, error)| error.in_row(index))
            }
            Body::Seq(Seq::List, element) => self.pointee(raw.list(element), true),
            Body::Seq(seq, element) => {
                self.pointee(raw.list(element), true)?;
                self.keys(raw, seq, element)
            }
            Body::Struct(ref record) => self.fields(raw, record),
            Body::Enum(ref cases) => {
                let tag = raw.tag(cases.len());
                let case = cases.get(tag).ok_or_else(|| invalid(tag as u32, "the tag of a variant"))?;
                self.fields(raw, &case.record).map_err(|error| error.in_field(&case.name))
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn fields(&mut self, raw: Raw<'_>, record: &Record) -> Result<()> {
        for member in &record.members {
            self.value(raw.member(member)).map_err(|error| error.in_field(&member.name))?;
        }
        Ok(())
    }

    #[inline]
    pub fn leaf(&mut self, raw: Raw<'_>, leaf: Leaf) -> Result<()> {
        match leaf {
            Leaf::NonZero(num) if raw.bits(num) == 0 => Err(invalid(0, "a `NonZero`")),
            Leaf::Bool if raw.read(0) > [1] => Err(invalid(raw.read::<1>(0)[0].into(), "a `bool`")),
            Leaf::Char if char::from_u32(raw.u32(0)).is_none() => Err(invalid(raw.u32(0), "a `char`")),
            Leaf::Duration if raw.u32(8) >= 1_000_000_000 => Err(invalid(raw.u32(8), "a count of nanoseconds")),
            Leaf::Str => {
                if let Some((start, len)) = raw.text_out_of_line() {
                    if len <= MAX_INLINE {
                        return Err(Error::damaged("a short string is not inline"));
                    }
                    self.window.start = self.claim(start, len, 1)?;
                }
                let text = raw.text_bytes();
                if text.is_ascii() || str::from_utf8(text).is_ok() {
                    Ok(())
                } else {
                    Err(Error::damaged("a string is not UTF-8"))
                }
            }
            _ => Ok(()),
        }
    }

    /// Checks that the keys of a set or map strictly ascend, and checks its index if it has one. The elements
    /// must have been validated already.
    pub fn keys(&mut self, raw: Raw<'_>, seq: Seq, element: NodeId) -> Result<()> {
        let entries = raw.list(element);
        let index = raw.part(element, 8).list(element);
        if seq.has_index() {
            self.window.start = self.claim(index.first.at, index.len.saturating_mul(4), 4)?;
            if index.len != entries.len {
                return Err(Error::damaged("an index is not as long as its entries"));
            }
        }
        let key_node = raw.schema.key_of(seq, element);
        let mut before: Option<Raw<'_>> = None;
        for rank in 0..entries.len {
            let row = if seq.has_index() { index.first.u32(4 * rank) as usize } else { rank };
            if row >= entries.len {
                return Err(Error::damaged("an index names an entry that is not there"));
            }
            let key = entries.at(row).part(key_node, 0);
            let order = match (before, key.body()) {
                (None, _) => Ordering::Less,
                (Some(before), Body::Leaf(Leaf::Num(num @ (Num::U32 | Num::U64)))) => {
                    before.bits(*num).cmp(&key.bits(*num))
                }
                (Some(before), _) => before.compare(&key, self.room())?,
            };
            if order.is_ge() {
                return Err(Error::damaged("the keys are out of order, or repeat").in_row(row));
            }
            before = Some(key);
        }
        Ok(())
    }
}

#[cold]
pub(crate) fn invalid(found: u32, what: &str) -> Error {
    Error::damaged(format_args!("{found} is not valid as {what}"))
}

#[cold]
pub(crate) fn stray_pointer() -> Error {
    Error::damaged("a pointer or length leads outside the bytes that are free for it")
}
