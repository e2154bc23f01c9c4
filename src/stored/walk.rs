//! Walks a stored value, and sends its events to a visitor.

use super::events::{Fields, Group, Numbers, Scalar, Visitor};
use super::raw::{Raw, Rows};
use super::schema::{Body, Leaf, Record, Seq};
use crate::error::Result;
use crate::stack::Room;

/// Gives a visitor the events of a validated value.
pub(crate) fn walk<V: Visitor + ?Sized>(raw: Raw<'_>, visitor: &mut V, room: &Room) -> Result<()> {
    match *raw.body() {
        Body::Leaf(leaf) => return visitor.scalar(raw.scalar(leaf)),
        Body::Boxed(inner) => {
            let target = raw.target(inner);
            return target.descend(room, || walk(target, visitor, room));
        }
        Body::Option(inner) => {
            let Some(payload) = raw.payload(inner) else { return visitor.scalar(Scalar::None) };
            visitor.begin(Group::Some)?;
            walk(payload, visitor, room)?;
        }
        Body::Array(element, len) => {
            visitor.begin(Group::Array { len })?;
            rows(raw.array(element, len), visitor, room)?;
        }
        Body::Seq(seq, element) => {
            let elements = raw.list(element);
            elements.first.descend(room, || collection(seq, elements, visitor, room))?;
        }
        Body::Struct(ref record) => {
            visitor.begin(Group::Struct(Fields::new(record.style, record.members.len())))?;
            fields(raw, record, visitor, room)?;
        }
        Body::Enum(ref cases) => {
            let (index, case) = raw.case(cases);
            let kind = Fields::new(case.record.style, case.record.members.len());
            visitor.begin(Group::Variant { name: &case.name, index: index as u32, fields: kind })?;
            fields(raw, &case.record, visitor, room)?;
        }
    }
    visitor.end()
}

fn collection<V: Visitor + ?Sized>(seq: Seq, elements: Rows<'_>, visitor: &mut V, room: &Room) -> Result<()> {
    let len = elements.len;
    if seq == Seq::List {
        visitor.begin(Group::List { len })?;
        return rows(elements, visitor, room);
    }
    visitor.begin(if seq.is_map() { Group::Map { len } } else { Group::Set { len } })?;
    elements.iter().try_for_each(|element| match element.body() {
        Body::Struct(pair) if seq.is_map() => fields(element, pair, visitor, room),
        _ => walk(element, visitor, room),
    })
}

fn rows<V: Visitor + ?Sized>(elements: Rows<'_>, visitor: &mut V, room: &Room) -> Result<()> {
    match *elements.first.body() {
        Body::Leaf(Leaf::Num(num)) => visitor.numbers(Numbers::from_bytes(num, elements.bytes())),
        _ => elements.iter().try_for_each(|element| walk(element, visitor, room)),
    }
}

fn fields<V: Visitor + ?Sized>(raw: Raw<'_>, record: &Record, visitor: &mut V, room: &Room) -> Result<()> {
    for member in &record.members {
        if record.style.is_named() {
            visitor.field(&member.name)?;
        }
        walk(raw.member(member), visitor, room)?;
    }
    Ok(())
}
