//! Finds the fields that have moved into or out of nested structs, from aliases that are paths.
//!
//! `stats.health` leads down into a stored struct, and `super.health` leads up to the struct that holds
//! this one. A move is found where the outermost struct that it touches is planned. That struct then
//! tells the steps of the structs inside it which fields arrive in them, and which have left them.

use std::ops::Range;

use super::feeds::{Feed, NativeFields};
use super::names::Naming;
use super::state::{Edge, Planner};
use crate::error::Result;
use crate::stored::{Body, Member, NodeId, Record};
use crate::typed::{Field, Shape};
use crate::upgrade::plan::{Place, StepId};

/// The moves that concern one struct. Offsets count from the start of its stored value.
#[derive(Default)]
pub(super) struct Moves {
    pub arriving: Vec<Arrival>,
    /// The stored bytes that go to fields elsewhere.
    pub leaving: Vec<Range<usize>>,
    /// Whether the struct is not stored at all. Its step then reads the stored struct around it.
    pub is_new: bool,
}

/// A stored field, and the native one that it has moved to.
pub(super) struct Arrival {
    /// The positions of the native fields that lead to it, outermost first.
    pub route: Vec<usize>,
    pub alias: &'static str,
    pub node: NodeId,
    /// It wraps around if the stored field lies before the struct.
    pub offset: usize,
}

impl Moves {
    pub fn is_empty(&self) -> bool {
        self.arriving.is_empty() && self.leaving.is_empty()
    }

    /// The stored field that has moved to the native one at `index`.
    pub fn to(&self, index: usize) -> Option<&Arrival> {
        self.arriving.iter().find(|arrival| arrival.route == [index])
    }

    /// The moves that concern the struct in the native field at `index`. `stored` gives the bytes of its
    /// stored value, if it has one.
    pub fn inside(&self, index: usize, stored: Option<Range<usize>>) -> Moves {
        let (is_new, stored) = (stored.is_none(), stored.unwrap_or(0..0));
        let arriving = self.arriving.iter().filter_map(|arrival| match arrival.route[..] {
            [first, _, ..] if first == index => {
                let offset = arrival.offset.wrapping_sub(stored.start);
                Some(Arrival { route: arrival.route[1..].to_vec(), offset, ..*arrival })
            }
            _ => None,
        });
        Moves { arriving: arriving.collect(), leaving: within(&self.leaving, &stored), is_new }
    }

    /// Whether all of a stored field goes elsewhere.
    pub fn take(&self, field: &Range<usize>) -> bool {
        self.leaving.iter().any(|bytes| holds(bytes, field))
    }
}

/// The ranges that lie in `outer`, counted from its start.
pub(super) fn within(ranges: &[Range<usize>], outer: &Range<usize>) -> Vec<Range<usize>> {
    let inside = ranges.iter().filter(|bytes| holds(outer, bytes));
    inside.map(|bytes| bytes.start - outer.start..bytes.end - outer.start).collect()
}

fn holds(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end && !inner.is_empty()
}

impl<'a> Planner<'a> {
    /// The bytes of a step's stored value that fields elsewhere keep.
    pub fn moved_out_of(&self, step: StepId) -> Vec<Range<usize>> {
        self.moved_out.get(&step).cloned().unwrap_or_default()
    }

    pub fn set_moved_out(&mut self, step: StepId, moved_out: Vec<Range<usize>>) {
        if !moved_out.is_empty() {
            self.hold::<Range<usize>>(moved_out.len() + 2);
            self.edges[step].is_unique = true;
            self.moved_out.insert(step, moved_out);
        }
    }

    /// The step for a stored value from which these bytes have moved out.
    pub fn child_without(
        &mut self,
        moved_out: Vec<Range<usize>>,
        place: Place,
        node: NodeId,
        shape: &'static Shape,
        edge: Edge,
    ) -> Result<StepId> {
        let step =
            self.child(place, node, shape, Edge { is_unique: edge.is_unique || !moved_out.is_empty(), ..edge })?;
        self.set_moved_out(step, moved_out);
        Ok(step)
    }

    /// Adds the moves whose outermost struct is this one.
    pub fn find_moves(&mut self, record: &Record, native: NativeFields, moves: &mut Moves) -> Result<()> {
        if self.is_document || self.is_unchanged || !native.has_paths() {
            return Ok(());
        }
        self.find_inside(record, Some(record), native, &mut Vec::new(), moves)
    }

    /// Looks through the native struct at the end of `route`, which was `stored` as this record, if at all.
    /// It recurses only as deep as the native structs nest by value.
    fn find_inside(
        &mut self,
        outermost: &Record,
        stored: Option<&Record>,
        native: NativeFields,
        route: &mut Vec<usize>,
        moves: &mut Moves,
    ) -> Result<()> {
        self.spend(native.fields.len())?;
        let feeds = stored.map(|record| native.by_name(record, Naming::Fields)).unwrap_or_default();
        for (index, field) in native.fields.iter().enumerate() {
            let member = stored.and_then(|record| {
                match feeds[index] {
                    Feed::Member(at) => return Some(&record.members[at]),
                    Feed::Nothing => return None,
                    Feed::Ambiguous(_) => {}
                }
                let position = [field.name].iter().chain(field.aliases).find_map(|name| record.position(name));
                position.map(|position| &record.members[position])
            });
            route.push(index);
            let has_arrived = moves.arriving.iter().any(|arrival| arrival.route == *route);
            let is_unfed = member.is_none() && !has_arrived;
            let mut aliases = field.aliases.iter().filter(|_| is_unfed);
            if let Some((alias, (node, offset))) =
                aliases.find_map(|&alias| Some((alias, self.follow(outermost, alias, route.len() - 1)?)))
            {
                self.hold::<(Arrival, Range<usize>)>(route.len());
                moves.arriving.push(Arrival { route: route.clone(), alias, node, offset });
                moves.leaving.push(offset..offset + self.schema.node(node).measure.size);
            } else if let Some(inner) = receiving_struct(field).filter(|inner| inner.has_paths() && !has_arrived) {
                // A stored number or collection of the struct's name is not its old form, but may move into it.
                let is_plain = |node| matches!(self.schema.node(node).body, Body::Leaf(_) | Body::Seq(..));
                match member.filter(|member| !is_plain(member.node)).map(|member| self.named_struct(member.node)) {
                    Some(None) => {}
                    stored => self.find_inside(outermost, stored.flatten(), inner, route, moves)?,
                }
            }
            route.pop();
        }
        Ok(())
    }

    /// The type and offset of the stored field that an alias leads to, if it goes up exactly `depth` structs.
    fn follow(&self, outermost: &Record, alias: &str, depth: usize) -> Option<(NodeId, usize)> {
        let path = (0..depth).try_fold(alias, |path, _| path.strip_prefix("super."))?;
        if depth == 0 && !path.contains('.') {
            return None;
        }
        let (mut record, mut found) = (Some(outermost), (NodeId::ROOT, 0));
        for name in path.split('.') {
            let member = &record?.members[record?.position(name)?];
            (record, found) = (self.stored_struct(member.node), (member.node, found.1 + member.offset));
        }
        Some(found)
    }

    /// The fields of a stored struct. The one that the `Serde` adapter stores has none to offer.
    fn stored_struct(&self, node: NodeId) -> Option<&'a Record> {
        match &self.schema.node(node).body {
            Body::Struct(record) if !self.schema.is_message_pack(node) => Some(record),
            _ => None,
        }
    }

    pub fn named_struct(&self, node: NodeId) -> Option<&'a Record> {
        self.stored_struct(node).filter(|record| record.style.is_named())
    }

    pub fn bytes_of(&self, member: &Member) -> Range<usize> {
        member.offset..member.offset + self.schema.node(member.node).measure.size
    }

    /// Adds to `left` what remains of a stored field when the parts that have moved are gone. A part is
    /// named by its path. It recurses only as deep as an alias leads.
    pub fn remainder(&mut self, member: Member, moved_out: &[Range<usize>], left: &mut Vec<Member>) -> Result<()> {
        let bytes = self.bytes_of(&member);
        match self.stored_struct(member.node) {
            _ if moved_out.iter().any(|moved| holds(moved, &bytes)) => {}
            Some(record) if moved_out.iter().any(|moved| holds(&bytes, moved)) => {
                self.hold::<Member>(record.members.len());
                self.spend(record.members.len())?;
                for part in &record.members {
                    let name = self.keep(format!("{}.{}", member.name, part.name)).into();
                    self.remainder(
                        Member { name, node: part.node, offset: member.offset + part.offset },
                        moved_out,
                        left,
                    )?;
                }
            }
            _ => left.push(member),
        }
        Ok(())
    }
}

/// The fields of a field's struct, if other fields can move into it. A `from_old` hook might make the struct
/// without them, so it must have none.
pub(super) fn receiving_struct(field: &Field) -> Option<NativeFields> {
    let has_hook = field.from_old.is_some() || field.shape.from_old.is_some();
    NativeFields::of(field.shape).filter(|inner| inner.style.is_named() && !has_hook)
}
