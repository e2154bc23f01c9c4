//! Adds up the bytes that each field of a stored value takes.

use std::collections::BTreeMap;

use crate::stored::{Body, Leaf, Raw, Record, Style};
use crate::upgrade::Value;

/// The bytes that one field or variant takes, summed over all the values that have it.
#[derive(Default)]
pub struct Size<'a> {
    /// The name of the field or variant.
    pub name: &'a str,
    /// How many arrays or collections lie between the field above and this one.
    pub lists: usize,
    /// Its own bytes, and those that it points to.
    pub bytes: u64,
    /// Its fields or variants, by their position.
    pub parts: BTreeMap<usize, Size<'a>>,
}

/// Measures a value, and its fields down to `levels` levels. This recurses as deep as the value nests.
pub fn sizes(value: Value<'_>, levels: u32) -> Size<'_> {
    let mut size = Size::default();
    size.bytes = value.raw.span().len() as u64 + size.behind(value.raw, 1, Place { levels, lists: 0 });
    size
}

#[derive(Clone, Copy)]
struct Place {
    /// How many more levels of fields are listed.
    levels: u32,
    lists: usize,
}

impl<'a> Size<'a> {
    /// Adds the fields of `raw` to the parts, and returns the bytes that it points to. A value with no pointer may stand
    /// for `count` values of its type. Such a value is not divided by variant, since that differs from one to the next.
    fn behind(&mut self, raw: Raw<'a>, count: u64, place: Place) -> u64 {
        let measure = raw.info().measure;
        if measure.flat && (place.levels == 0 || measure.size == 0) {
            return 0;
        }
        match raw.body() {
            Body::Leaf(Leaf::Str) => raw.text_out_of_line().map_or(0, |(_, len)| len as u64),
            Body::Leaf(_) => 0,
            Body::Option(_) | Body::Enum(_) if measure.flat => 0,
            Body::Boxed(inner) => raw.target(*inner).span().len() as u64 + self.behind(raw.target(*inner), 1, place),
            Body::Option(inner) => raw.payload(*inner).map_or(0, |payload| self.behind(payload, 1, place)),
            Body::Struct(record) => self.fields(raw, record, count, place),
            Body::Enum(cases) => {
                let (tag, case) = raw.case(cases);
                self.part(tag, &case.name, measure.size as u64, place, |part, at| part.fields(raw, &case.record, 1, at))
            }
            Body::Array(..) => self.rows(raw, count, place),
            Body::Seq(seq, element) => {
                let rows = raw.list(*element);
                let index = if seq.has_index() { size_of::<u32>() } else { 0 };
                rows.len as u64 * (rows.stride + index) as u64 + self.rows(raw, 1, place)
            }
        }
    }

    fn rows(&mut self, raw: Raw<'a>, count: u64, place: Place) -> u64 {
        let Some(rows) = raw.rows().filter(|rows| rows.len > 0) else { return 0 };
        let place = Place { lists: place.lists + 1, ..place };
        if rows.first.info().measure.flat {
            return self.behind(rows.first, count.saturating_mul(rows.len as u64), place);
        }
        rows.iter().map(|row| self.behind(row, 1, place)).sum()
    }

    fn fields(&mut self, raw: Raw<'a>, record: &'a Record, count: u64, place: Place) -> u64 {
        let mut behind = 0;
        for (position, member) in record.members.iter().enumerate() {
            let field = raw.member(member);
            let own = field.span().len() as u64 * count;
            behind += match record.style {
                Style::Newtype => self.behind(field, count, place),
                _ => self.part(position, &member.name, own, place, |part, place| part.behind(field, count, place)),
            };
        }
        behind
    }

    /// Counts `own` bytes for a part, and those that `behind` finds. Returns the latter.
    fn part(
        &mut self,
        position: usize,
        name: &'a str,
        own: u64,
        place: Place,
        behind: impl FnOnce(&mut Size<'a>, Place) -> u64,
    ) -> u64 {
        let Some(levels) = place.levels.checked_sub(1) else { return behind(self, place) };
        let part = self.parts.entry(position).or_insert_with(|| Size { name, lists: place.lists, ..Size::default() });
        let behind = behind(part, Place { levels, lists: 0 });
        part.bytes += own + behind;
        behind
    }
}
